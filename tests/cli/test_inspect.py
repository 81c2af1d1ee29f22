import re

import numpy as np

from helpers.bodies import held, wrist
from helpers.reading import START, e4_folder, table, write


def test_inspect_reports_and_draws_a_recording(tmp_path, quick_cli):
    times = np.arange(130 * 60) / 130
    times = times[(times < 30) | (times >= 40)]
    ecg = np.exp(-(((times % 0.8 - 0.4) / 0.01) ** 2) / 2)
    table(tmp_path / "ecg.csv", "time,ecg,X\x1b", times, ecg.round(4), times)
    table(tmp_path / "hr.csv", "time,hr", range(60), [0] * 60)
    table(tmp_path / "labels.csv", "start,end,valence", [0], [15], [9])
    plot = tmp_path / "plot.svg"
    text = quick_cli("inspect", tmp_path, "--scale", "1:9", "--plot", plot).stdout
    for fact in (
        "6,500 samples at 130 Hz",
        "the longest 10.0 s at 30.0 s",
        "60 samples without a value",
        "never usable",
        "heart rate where usable: median 75 a minute",
        "unusable: no signal (100%)",
        "valence: 1.00 to 1.00, for 15.0 s (25% of rows)",
        "arousal: never rated",
        "not identified: 'X\\x1b'",
    ):
        assert fact in text
    beats = [line for line in plot.read_text().splitlines() if "<use" in line and "fill: #d1495b" in line]
    assert 11 <= len(beats) <= 14 + 1  # Ten seconds at 75 a minute, and the legend.
    assert "--force" in quick_cli("inspect", tmp_path, "--plot", plot, fails=True).stderr


def test_inspect_goes_through_a_corpus(tmp_path, quick_cli):
    e4_folder(tmp_path / "ann" / "day1")
    write(tmp_path / "bo" / "day1" / "eda.csv", "GSR\n2\n3\n4\n")
    text = quick_cli("inspect", tmp_path, "--rate", "8").stdout
    assert "(Empatica E4)" in text and "3 samples at 8 Hz" in text
    assert "is no scale" in quick_cli("inspect", tmp_path, "--scale", "9", fails=True).stderr


def test_inspect_accounts_for_everyone_in_a_study(tmp_path, quick_cli):
    write(tmp_path / "p1" / "eda.csv", "time,eda\n0,3\n1,oops\n2,3\n")
    e4_folder(tmp_path / "p2")
    (tmp_path / "p3").mkdir()
    write(tmp_path / "p4.zip", "cut off")
    done = quick_cli("inspect", tmp_path, fails=True)
    corrupt, whole, empty, cut = re.split("(?m)^recording ", done.stdout)[1:]
    assert "'oops' is not a number" in corrupt and "no samples" in empty and "as a zip" in cut
    assert "(Empatica E4)" in whole and "failed" not in whole
    assert "'p1', 'p3', 'p4.zip' could not be read" in done.stderr


def test_inspect_takes_ratings_from_elsewhere(tmp_path, quick_cli):
    recording = e4_folder(tmp_path / "day1")
    ratings = table(tmp_path / "mine.csv", "start,end,valence", [0], [15], [0.5])
    assert "labels    none" in quick_cli("inspect", recording).stdout
    assert "for 15.0 s" in quick_cli("inspect", recording, "--labels", ratings).stdout


def test_a_study_is_shown_with_its_sheet_of_self_reports_and_its_markers(tmp_path, quick_cli):
    for person in ("p1", "p2"):
        write(e4_folder(tmp_path / "study" / person) / "tags.csv", f"{START + 5}\n")
    sheet = write(tmp_path / "sheet.csv", "participant,time,valence\np1,30,9\n")
    shown = quick_cli(
        "inspect", tmp_path / "study", "--labels", sheet, "--scale", "1:9", "--span", "0.4min"
    ).stdout
    first, second = shown.split("recording ")[1:]
    assert "80%" in first and "labels    none" in second and "markers   1: 'tag 1'" in second


def test_inspect_says_why_rows_are_unusable(tmp_path, quick_cli):
    rate, acc = held("hr", (200, 120)), wrist((200, 0.2, 1.5))
    table(tmp_path / "hr.csv", "time,hr", rate.times, rate.values)
    table(tmp_path / "acc.csv", "time,x,y,z", acc.times, *acc.values.T)
    table(tmp_path / "eda.csv", "time,eda", range(10), [0.03] * 10)
    text = quick_cli("inspect", tmp_path, "--plot", tmp_path / "plot.png").stdout
    assert re.search(r"unusable: exercising \((8\d|90)%\)", text)
    assert "no skin contact" in text and "movement where usable: median 0.14 g" in text


def test_inspect_does_not_take_a_dog_for_speech(data, quick_cli):
    text = quick_cli("inspect", data / "sounds" / "dog-bark.ogg").stdout
    assert int(re.search(r"not speech \((\d+)%", text)[1]) > 60


def test_inspect_keeps_two_peoples_signals_apart(tmp_path, quick_cli):
    for name, level in (("left", 3), ("right", 7)):
        table(tmp_path / name / "eda.csv", "time,eda", np.arange(80) / 4, [level] * 80)
    text = quick_cli("inspect", "left,person=ann", "right,person=bob", cwd=tmp_path).stdout
    assert re.findall(r"(?s)(\w+)/eda +(\w+).*?80 samples at 4 Hz.*?median (\d)", text) == [
        ("ann", "left", "3"),
        ("bob", "right", "7"),
    ]


def test_an_output_that_takes_only_ascii_is_no_failure(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    table(tmp_path / "eda.csv", "time,eda", range(10), [3] * 10)
    assert "median 3 \\xb5S" in cli("inspect", tmp_path).stdout
