"""Tables that are read once the user names their columns, and the refusals that show how."""

import shlex

import numpy as np
import pytest

from affectune.core.errors import AffectuneError
from affectune.sources.open import open_sources
from helpers.reading import START, read, refusal, table, write

ROWS = np.arange(200)


def ratings(*specs, **options):
    labels = open_sources(specs, scale=(1, 9), **options).labels()
    return labels.end.tolist(), labels.values.tolist()


@pytest.fixture
def pulse(tmp_path):
    return table(tmp_path / "hr.csv", "time,hr", START + ROWS, [70] * 200)


@pytest.mark.parametrize("time", ["Zeit:ms", "zeit:MS", "2:ms", ["Zeit:ms"]])
def test_a_time_column_is_named_or_numbered(tmp_path, time):
    path = table(tmp_path / "a.csv", "Row,Zeit,eda", ROWS, ROWS * 250, [3] * 200)
    assert "--time COLUMN[:UNIT]" in refusal(path)
    np.testing.assert_allclose(read(path, time=time)["eda"][0], ROWS / 4)


def test_a_table_without_a_header_is_told_its_column_of_dates(tmp_path, pulse):
    path = write(tmp_path / "a.txt", "".join(f"0\t4.5\t33\t{START + 5 + row / 4}\t0\n" for row in ROWS))
    assert "--time COLUMN" in refusal(path) and "--time 4" in refusal(f"eda={path}:2")
    signals = read(pulse, f"eda={path}:2", time=4)
    assert (signals["hr"][0][1], signals["eda"][0][1], signals["eda"][1][1]) == (1, 5.25, 4.5)


def test_a_time_option_that_fits_no_table_is_refused(pulse):
    for time in ("Tiem:ms", "time:ticks", "2"):
        assert f"--time {time} names no time column" in refusal(pulse, time=time)


@pytest.mark.parametrize(("name", "step"), [("Timestamp", 31.25), ("t", 7.8125), ("time", 250), ("ts", 10)])
def test_steps_that_may_be_milliseconds_ask_for_their_unit(tmp_path, name, step):
    path = table(tmp_path / "hr.csv", f"{name},hr", (12 + ROWS * step).round(), [70] * 200)
    assert f"--time {name}:ms, or --time {name}:s" in refusal(path)
    for unit, seconds in (("ms", 1e-3), ("s", 1)):
        assert read(path, time=f"{name}:{unit}")["hr"][0][0] == pytest.approx(12 * seconds)


@pytest.mark.parametrize(("name", "step"), [("time", 10), ("Timestamp", 5), ("Timestamp", 300), ("sec", 31)])
def test_usual_periods_in_seconds_need_no_unit(tmp_path, name, step):
    assert read(table(tmp_path / "hr.csv", f"{name},hr", ROWS * step, [70] * 200))["hr"][0][1] == step


def test_lines_that_describe_a_table_are_not_its_header(tmp_path):
    head = "#Category,Timestamp,GSR,PPG\n#Unit,Millisecond,kOhm,bpm\n#DATA,,,\nRow,Timestamp,Skin,Beats"
    path = table(tmp_path / "a.csv", head, ROWS, ROWS * 125, [4] * 200, [70] * 200)
    assert "'Skin', 'Beats'; name one as SIGNAL=FILE:CHANNEL" in refusal(path)
    assert read(f"hr={path}:Beats", time="Timestamp:ms")["hr"][0][8] == 1


SURVEYS = {
    "other names": f"id;sent;stop;valence_slider;arousal_slider\n1;{START};{START + 50};9;1\n",
    "another time": "record,mood_timestamp,valence,arousal\n1,2024-03-15T10:00:50Z,9,1\n",
    "questions below the names": (
        "Begun,Recorded,valence,arousal\nBegun at,Recorded at,How pleasant?,How awake?\n"
        '"{""id"":1}","{""id"":2}","{""id"":3}","{""id"":4}"\n2024-03-15T10:00:20Z,2024-03-15T10:00:50Z,9,1\n'
    ),
}


@pytest.mark.parametrize("text", SURVEYS.values(), ids=SURVEYS)
def test_ratings_are_read_by_the_command_that_their_refusal_shows(tmp_path, pulse, text):
    sheet = write(tmp_path / "my survey.csv", text)
    with pytest.raises(AffectuneError) as error:
        ratings(pulse, f"labels={sheet}")
    flag, time, *named = shlex.split(str(error.value).rpartition("as in: ")[2])
    assert flag == "--time"
    assert ratings(pulse, f"labels={sheet}", *named, time=time) == ([50], [[1, -1]])


def test_each_table_takes_the_time_option_that_fits_it(tmp_path):
    pulse = table(tmp_path / "hr.csv", "clock,hr", ROWS * 1000, [70] * 200)
    sheet = write(tmp_path / "s.csv", "answered,Q1\n1.5,9\n")
    ends, _ = ratings(pulse, f"arousal={sheet}:Q1", time=["clock:ms", "answered:min"])
    assert ends == [90]


def test_commands_pass_the_time_option_on(tmp_path, quick_cli):
    day = table(tmp_path / "day" / "eda.csv", "Zeit,eda", ROWS * 250, 3 + ROWS / 200).parent
    assert "from 0.0 to 49.8 s" in quick_cli("inspect", day, "--time", "Zeit:ms").stdout
    assert quick_cli("run", day, "--time", "Zeit:ms").stdout.splitlines()[-1].startswith("49.5,")
    quick_cli("report", day, "--time", "Zeit:ms", "--out", tmp_path / "r.html")
    assert "--time Zeit:ms" in (tmp_path / "r.html").read_text()
