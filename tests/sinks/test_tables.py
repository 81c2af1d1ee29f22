import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.core.errors import AffectuneError
from affectune.sinks import open_sinks
from helpers.readings import STREAM, empty_row, row, rows

EXPECTED = """\
time,valence,arousal,valence_sd,arousal_sd,voice_valence,voice_arousal,body_valence,body_arousal,signals,utc,\
state,marker,person,marker_spans,mood
0.5,,,,,,,,,,,,,,,
1.0,0.33333,-0.50000,0.10000,0.20000,,,0.12500,-0.37500,ecg+eda,2023-11-14T22:13:21.250Z,calm,\
"go; stop",ann,,low
"""


def write(targets, batch, live=False, force=False):
    with open_sinks([*map(str, targets)], STREAM, live, force=force) as sinks:
        sinks.write(batch)


@pytest.mark.parametrize("live", [False, True])
def test_every_table_holds_the_same_rows(tmp_path, capfd, live):
    more = {
        "state": "calm",
        "marker": "go; stop",
        "person": "ann",
        "mood": "low",
        "reasons": {"audio": "no speech"},
    }
    batch = [empty_row(0.5), row(1.0, 1 / 3, signals={"ecg": 0.9, "eda": 1.0}, utc=1_700_000_001.25, **more)]
    write([tmp_path / "new" / "a.CSV", tmp_path / "a.jsonl", "-"], batch, live)
    assert (tmp_path / "new" / "a.CSV").read_text() == capfd.readouterr().out == EXPECTED
    empty, full = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    assert empty["valence"] is empty["arousal_sd"] is empty["utc"] is None
    assert full == {
        "time": 1.0,
        "valence": 0.33333,
        "arousal": -0.5,
        "valence_sd": 0.1,
        "arousal_sd": 0.2,
        "encoders": {"body": {"valence": 0.125, "arousal": -0.375}},
        "signals": {"ecg": 0.9, "eda": 1.0},
        "utc": "2023-11-14T22:13:21.250Z",
        **more,
    }


def test_measures_come_only_when_asked_for(tmp_path):
    with open_sinks([str(tmp_path / "a.csv"), str(tmp_path / "a.jsonl")], STREAM, measures=True) as sinks:
        sinks.write([row(0.5, measures={"movement": 0.02, "heart_rate": 61.5})])
    header, line = (tmp_path / "a.csv").read_text().splitlines()
    assert header.endswith(",person,heart_rate,rmssd,conductance,breath_rate,movement,marker_spans,mood")
    assert line.endswith(",61.50000,,,,0.02000,,")
    record = json.loads((tmp_path / "a.jsonl").read_text())
    assert (record["heart_rate"], record["rmssd"]) == (61.5, None)


def test_a_spoken_turn_has_its_span_and_any_reason(tmp_path):
    turns = [
        row(3.0, person="ann", start=0.25, end=2.1),
        empty_row(6.0, start=4, end=5.5, reasons={"audio": "another voice"}),
    ]
    stream = SimpleNamespace(column_groups=([], []), turns=True)
    with open_sinks([str(tmp_path / "a.csv"), str(tmp_path / "a.jsonl")], stream) as sinks:
        sinks.write(turns)
    lines = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    found = [[line[name] for name in ("person", "start", "end", "reasons")] for line in lines]
    assert found == [["ann", "0.25", "2.10", ""], ["", "4.00", "5.50", "audio: another voice"]]
    records = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    assert [(record["start"], record["end"]) for record in records] == [(0.25, 2.1), (4, 5.5)]


def test_a_run_without_rows_leaves_the_header(capfd):
    write([], [])
    assert capfd.readouterr().out == EXPECTED.splitlines(keepends=True)[0]


@given(st.text('=+-@,;"\t\r\n aé', min_size=1))
def test_names_stay_text_in_a_spreadsheet(tmp_path_factory, name):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    with open_sinks([str(path)], SimpleNamespace(column_groups=([name], []), turns=False)) as sinks:
        sinks.write([row(0.5, signals={name: 1.0}, encoders=[name], marker=name, person=name)])
    text = path.read_bytes().decode()
    header, cells = csv.reader(io.StringIO(text, newline=""))
    assert len(header) == len(cells) == 14
    assert {cells[at].removeprefix("'") for at in (7, 10, 11)} == {name}
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in [*header, *cells[7:]])


def test_a_file_is_replaced_only_by_force_and_only_once_there_are_rows(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("precious")
    with pytest.raises(AffectuneError, match="--force"):
        write([path], rows(1))
    with pytest.raises(ZeroDivisionError), open_sinks([str(path)], STREAM, True, force=True):
        raise ZeroDivisionError
    assert path.read_text() == "precious"
    write([path], rows(1), force=True)
    assert len(path.read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        ("a.xlsx", "what kind of output"),
        ("./a.csv", "same file"),
        ("/dev/null/a.csv", "not writable"),
        ("terminal", "needs a terminal"),
        ("web:", "nothing after its colon"),
        ("osc://127.0.0.1", "HOST:PORT"),
        ("osc://127.0.0.1:99999", "HOST:PORT"),
        ("osc://127.0.0.1:9/a*", "no OSC address"),
        ("mqtt://127.0.0.1:9/a/#", "without"),
        ("mqtt://ann:secret@127.0.0.1:9", "AFFECTUNE_MQTT_PASSWORD"),
        ("amqp://ann:secret@127.0.0.1:9", "what kind of output"),
    ],
)
def test_a_failed_start_says_why_and_leaves_nothing(tmp_path, monkeypatch, second, complaint):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AffectuneError, match=complaint) as raised:
        write(["a.csv", second], rows(1), live=True)
    assert "secret" not in str(raised.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("live", [False, True])
def test_a_full_disk_is_an_error(live):
    with pytest.raises(AffectuneError, match="No space left"):
        write(["/dev/full"], rows(1), live)


def test_a_blocked_standard_output_stalls_neither_the_reading_nor_the_exit(tmp_path):
    script = f"""
import logging
from affectune.sinks import open_sinks
from helpers.readings import *
logging.basicConfig()
with open_sinks(["-", {str(tmp_path / "all.csv")!r}], STREAM, live=True) as sinks:
    sinks.write(rows(5000))
"""
    never_read, pipe = os.pipe()
    options = {"stderr": subprocess.PIPE, "text": True, "timeout": 60, "cwd": Path(__file__).parents[1]}
    done = subprocess.run([sys.executable, "-c", script], stdout=pipe, check=True, **options)
    os.close(pipe)
    with os.fdopen(never_read) as unread:
        arrived = unread.read().count("\n") - 1
    dropped = int(done.stderr.partition("standard output: ")[2].split()[0])
    assert arrived < 5000 <= arrived + dropped <= 5050
    assert len((tmp_path / "all.csv").read_text().splitlines()) == 5001
