"""Who is in a report, and whether saved rows give what their recording gives."""

import csv
import gzip
import html
import json
import re
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import soundfile

from affectune.core.errors import AffectuneError
from affectune_export import evaluate, report
from helpers.corpora import write_csv
from helpers.streams import calibrate, signals

HEADER = "time,valence,arousal,valence_sd,arousal_sd,utc,marker,person\n"
PLAN = "start,end,condition\n0,20,rest\n20,40,task\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    monkeypatch.chdir(tmp_path / "lab")


def write(name, content=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def pulse(folder, rise=10, times=range(41)):
    write(
        f"{folder}/hr.csv", "time,hr\n" + "".join(f"{at},{65 + at % 3 + rise * (at > 20)}\n" for at in times)
    )
    return folder


def saved(name, *rows):
    """Each row is (time, arousal, utc, marker, person), or the beginning of that."""
    cells = [(*row, "", "", "")[:5] for row in rows]
    return write(name, HEADER + "".join("{},,{},,0.1,{},{},{}\n".format(*row) for row in cells))


def lines(sources, **options):
    report(sources, "page.html", "table.csv", force=True, **options)
    return table()


def table():
    return list(csv.DictReader(Path("table.csv").read_text().splitlines()))


def people(sources, **options):
    return [line["person"] for line in lines(sources, **options)]


def text(name="page.html"):
    words = re.sub(r"<style>.*?</style>|<[^>]*>", " ", Path(name).read_text(), flags=re.S)
    return html.unescape(" ".join(words.split()))


@pytest.mark.parametrize(
    ("folders", "sources", "expected"),
    [
        (["ann/monday", "ann/Tuesday"], "ann", ["ann", "ann"]),
        (["ann/2027-03-01", "ann/2027-03-02_14-30"], "ann", ["ann", "ann"]),
        (["ann/day1", "ann/day2"], ["ann/day1", "ann/day2"], ["ann", "ann"]),
        (["p01/talk", "p01/walk"], "p01", ["p01", "p01"]),
        (["s/ann_day1", "s/ann_day2", "s/bo session 1"], "s", ["ann", "ann", "bo"]),
        (["s/Sun Li", "s/test_1", "s/dayna"], "s", ["Sun Li", "dayna", "test_1"]),
        (["ann/talk", "ann/walk", "bo/run"], ["ann/talk", "ann/walk", "bo/run"], ["ann", "ann", "bo"]),
        (["york/p1", "york/p2", "hull/p3"], ["york/p1", "york/p2", "hull/p3"], ["p1", "p2", "p3"]),
    ],
)
def test_a_person_is_a_name_without_its_occasion(folders, sources, expected):
    list(map(pulse, folders))
    assert people(sources) == expected


def test_one_person_is_not_tested_against_themselves_and_the_page_gives_the_rule():
    pulse("ann/monday"), pulse("ann/tuesday", 20)
    lines("ann", labels=write("plan.csv", PLAN))
    assert "1 person, 2 recordings" in text() and "against rest" not in text() and "--people each" in text()
    assert people("ann", people="each") == ["monday", "tuesday"]


def test_a_head_makes_nobody_one_person_and_a_doubt_is_asked():
    calibrate("ann", seconds=20)
    three = [pulse(f"s/p{number}") for number in (1, 2, 3)]
    assert people(three, person="ann") == people("s", person="ann") == ["p1", "p2", "p3"]
    pulse("ann/talk"), pulse("ann/walk"), pulse("x/talk"), pulse("x/walk")
    assert people("ann", person="ann") == ["ann", "ann"]
    with pytest.raises(AffectuneError, match=r"'talk', 'walk' different people.*--people each"):
        people("x", person="ann")
    assert people("x", person="ann", people="one") == ["ann", "ann"]
    pulse("x/monday")
    with pytest.raises(AffectuneError, match="--people one"):
        people("x")


def test_a_bids_subject_is_named_from_any_depth():
    described = {"SamplingFrequency": 4, "StartTime": 0, "Columns": ["skin_conductance"]}
    for run in (1, 2):
        name = f"bids/sub-07/func/sub-07_task-film_run-{run}_physio"
        write(f"{name}.json", json.dumps(described))
        write(f"{name}.tsv.gz", gzip.compress(b"3\n3.1\n" * 40))
    write("bids/derivatives/notes.txt")
    for source in ("bids", "bids/sub-07", "bids/sub-07/func", f"{name}.tsv.gz"):
        assert set(people(source)) == {"sub-07"}


def test_the_differences_have_counts_an_effect_size_and_a_corrected_interval():
    for person, rise in enumerate([0.1, 0.2, 0.3, 0.4, 0.5, -0.05]):
        saved(f"p{person}.csv", (0.5, 0), (1, rise), (1.5, 0.3 + rise / 10))
    lines(
        sorted(Path().glob("p?.csv")),
        labels=write("plan.csv", "start,end,condition\n0,0.5,rest\n0.5,1,a\n1,1.5,b"),
    )
    # By SciPy, for one comparison and for two.
    assert "a +0.24 +0.03 to +0.45 -0.02 to +0.50 +1.20 6 5 1" in text()
    assert (
        "reads higher in b (6 of 6 people). Only before correction is it higher in a (5 of 6 people)"
        in text()
    )


def test_everyone_found_is_accounted_for():
    pulse("s/p1"), pulse("s/p2", 20), pulse("s/p3", times=range(20)), pulse("s/p8", 15)
    write("s/p4/mystery.csv", "a,b\n1,2\n"), write("s/p5/labels.csv", PLAN), Path("s/p6").mkdir()
    write("s/p7/ecg.xlsx", "no workbook"), write("s/scripts/plot.R")
    rated = [f"P{number},{row}" for number in (1, 2, 3, 9) for row in PLAN.splitlines()[1:]]
    write("s/Ratings.CSV", "\n".join(["participant,start,end,condition", *rated]))
    with pytest.raises(AffectuneError, match="4 of 8 recordings are left out"):
        lines(Path("s").absolute())
    for words in (
        "could not be read: p4; p5; p6; p7.",
        "mystery.csv",
        "p3 no reading in task",
        "p8 no reading in rest, task",
        "rates 'P9', who have no recording",
        "not part of any recording in s: 'scripts'",
    ):
        assert words in text()
    assert re.search(r"Means over .* rest 3 .* task 2 ", text()) and str(Path.cwd()) not in text()


@pytest.mark.parametrize("sources", ["s", ["s/p1", "s/p2"]])
def test_one_of_two_people_may_have_nothing(sources):
    pulse("s/p1"), Path("s/p2").mkdir()
    with pytest.raises(AffectuneError, match="1 of 2 recordings"):
        lines(sources)


def test_a_studys_sheet_reaches_a_person_whose_folders_are_days():
    pulse("s/p1_day1"), pulse("s/p1_day2"), pulse("s/p2_day1")
    rows = "p1,p1_day1,0,9,a\np1,p1_day2,0,9,b\np2,,0,9,c\n"
    write("s/ratings.csv", "participant,recording,start,end,condition\n" + rows)
    assert [(line["person"], line["condition"]) for line in lines("s")] == [
        ("p1", "a"),
        ("p1", "b"),
        ("p2", "c"),
    ]


def test_evaluate_goes_on_without_the_unreadable_and_says_so(quick_cli):
    for person in ("p1", "p2", "p3", "p4"):
        pulse(f"s/{person}", times=range(81))
        write(f"s/{person}/labels.csv", "start,end,arousal\n0,20,-1\n20,40,1\n40,60,0\n60,80,1\n")
    write("s/p3/hr.csv", "time,hr\n1,60\n2,sixty\n"), Path("s/p4/labels.csv").unlink(), Path("s/p5").mkdir()
    write("s/p1/notes.txt")
    assert "== Verdict ==" in quick_cli("evaluate", "s", "--model", "starter", fails=True).stdout
    page = text("evaluation.html")
    for words in (
        "2 people",
        "read: p3 (s/p3/hr.csv, line 3",
        "read: p5",
        "ratings: p4",
        "notes.txt",
        "Version: aff",
    ):
        assert words in page
    assert str(Path.cwd()) not in page
    assert evaluate("s", model="starter", force=True).sections[0].title == "Verdict"


def test_a_head_that_read_nothing_is_not_claimed(quick_cli):
    soundfile.write(write("voice/audio.wav"), *signals()["audio"])
    write("voice/labels.csv", "start,end,arousal\n0,15,-0.5\n15,30,0.5\n")
    quick_cli("calibrate", "ann", "voice", "--trust-ratings")
    (line,) = lines(pulse("walk"), person="ann")
    assert line["head"] == "" and "tuned to ann" not in text() and "ann is not tuned for these" in text()


def test_one_name_in_two_spellings_is_one_condition():
    write("ann/markers.csv", "time,label\n0,rest\n10,task\n30,Rest\n")
    assert [(line["condition"], line["seconds"]) for line in lines(pulse("ann"))] == [
        ("rest", "20.0"),
        ("task", "20.0"),
    ]


def test_saved_rows_equal_their_recording(quick_cli):
    times = np.r_[np.arange(0.25, 60.1, 0.25), np.arange(7260.25, 7320.1, 0.25)]
    write_csv(Path("ann/eda.csv"), ["time", "eda"], times, 4 + np.sin(times / 5))
    write(
        "ann/markers.csv",
        'time,label,duration\n5.2,"eyes shut; then, ""open""",20\n5.4,b,3\n50,away,\n7300,=x,\n',
    )
    direct, page = lines("ann"), text()
    assert [float(line["seconds"]) for line in direct] == [20, 3, 7250, 20]
    quick_cli("run", "ann", "--measures", "--out", "ann.csv")
    for first, second in zip(direct, lines("ann.csv"), strict=True):
        assert [first[name] for name in ("condition", "seconds", "usable", "state")] == [
            second[name] for name in ("condition", "seconds", "usable", "state")
        ]
        assert float(second["arousal"]) == pytest.approx(float(first["arousal"]), abs=2e-5)
    assert "2:02:00, 2% usable" in page and "2:02:00, 2% usable" in text()


def test_a_week_is_one_persons_in_order_of_date_by_a_clock_that_was_set_late():
    for name, day in (("friday", 5), ("monday", 1), ("tuesday", 2)):
        utc = datetime(2027, 3, day, 9, 30, 1).astimezone().isoformat()
        saved(f"week/{name}.csv", (0.5, 0.1, "1970-01-01T00:00:20Z"), (1, 0.1, utc))
    write("week/wednesday.csv"), saved("week/thursday.csv")
    with pytest.raises(AffectuneError, match="2 of 5 recordings"):
        lines("week")
    found = [(line["person"], line["date"], line["time_of_day"]) for line in table()]
    assert found == [("week", f"2027-03-0{day}", "09:30:00") for day in (1, 2, 5)]
    assert "wednesday.csv holds no rows" in text() and "Time of day, from 2027-03-01" in text()
    with pytest.raises(AffectuneError, match="1 of 2 recordings"):
        lines(["week/monday.csv", "week/wednesday.csv"])


def test_rows_whose_person_changes_are_kept_apart():
    rows = [
        (0.5, 0.2, "", "", "ann"),
        (1, 0.6, "", "", "bo"),
        (11, 0.8, "", "", "bo"),
        (11.5, 0.4, "", "", "ann"),
    ]
    found = [(line["person"], line["seconds"], line["arousal"]) for line in lines(saved("rows.csv", *rows))]
    assert found == [("ann", "1.0", "0.3"), ("bo", "10.5", "0.7")]


def test_an_interview_with_two_wristbands_is_two_participants(quick_cli):
    sound, rate = signals(40)["audio"]
    soundfile.write("talk.wav", sound, rate)
    write("turns.csv", "start,end,speaker\n0,20,ann\n20,40,bo\n")
    write(
        "plan.csv",
        "participant,start,end,condition\nann,0,20,asks\nann,20,40,listens\nbo,0,20,listens\nbo,20,40,asks\n",
    )
    sources = [
        "talk.wav",
        f"{pulse('left', 0)},person=ann",
        f"{pulse('right', 30)},person=bo",
        "--speakers",
        "turns.csv",
    ]
    outputs = ["--labels", "plan.csv", "--out", "page.html", "--table", "table.csv", "--force"]
    quick_cli("report", *sources, *outputs)
    direct = table()
    assert [(line["person"], line["condition"], line["head"]) for line in direct] == [
        ("ann", "asks", ""),
        ("ann", "listens", ""),
        ("bo", "listens", ""),
        ("bo", "asks", ""),
    ]
    assert [float(line["heart_rate"]) for line in direct] == pytest.approx([66, 66, 66, 93], abs=4)
    assert "2 people" in text() and len(re.findall("audio [45]\\d%", text())) == 2
    quick_cli("run", *sources, "--out", "rows.csv")
    quick_cli("report", "rows.csv", *outputs)
    for first, second in zip(direct, table(), strict=True):
        assert [*first.values()][:3:2] == [*second.values()][:3:2]
        assert float(second["arousal"]) == pytest.approx(float(first["arousal"]), abs=2e-5)
