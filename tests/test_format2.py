"""`format2/` was made from simulated data by 0.2.0. Never rebuild it: it must always open.

The model's front end has random weights and tells no voices apart, so its rows are read with `any_voice`.
"""

import csv
import json
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from affectune import Stream, open_sources
from affectune.model.folder import Model
from affectune.people.fitting import Tuner
from affectune.people.store import Person
from helpers.streams import contents, numbers

STORED = Path(__file__).parent / "format2"
MODEL, RECORDING = STORED / "model", STORED / "recording"
# Named one by one, they are read without the recording's events.
PLAIN_FILES = [RECORDING / name for name in ("audio.wav", "ecg.csv", "eda.csv")]
CORRECTED_AT, SWITCHED_AT = 9.5, 12
# The seconds of rated voice and body in each person, as 0.2.0 counted them.
RATED_SECONDS = {"simulated": (47.5, 52.5), "with sound": (9, 10), "on the starter": (15, 16)}


@pytest.fixture(autouse=True)
def people(home):
    shutil.copytree(STORED / "people", home / "people")


def read(sources, person=None, **options):
    with Stream(person, MODEL, any_voice=True, **options) as stream, open_sources(sources) as source:
        return [row for rows in stream.play(source.items()) for row in rows]


def released(name):
    """The numbers of the rows that 0.2.0 gave, and each row's person and signals."""
    _, *lines = csv.reader((STORED / "rows" / f"{name}.csv").read_text().splitlines())
    return np.array([line[1:5] for line in lines], float), [line[5:] for line in lines]


def words(rows):
    return [[row.person or "", "+".join(row.signals)] for row in rows]


@pytest.mark.parametrize("engine", ["onnx", "tflite"])
def test_uncalibrated_rows_are_those_of_the_release(engine):
    rows, (then, said) = read(PLAIN_FILES, engine=engine), released("generic")
    np.testing.assert_allclose(numbers(rows), then, atol=1e-5)
    assert words(rows) == said


@pytest.mark.parametrize("engine", ["onnx", "tflite"])
def test_the_models_int8_networks_open_too(engine):
    rows = read(PLAIN_FILES, engine=engine, device="pi-zero-2w")
    np.testing.assert_allclose(numbers(rows), released("generic")[0], atol=0.05)


@pytest.mark.parametrize("model", [MODEL, None])
@pytest.mark.parametrize("name", RATED_SECONDS)
def test_a_person_opens_whole_under_that_model_and_the_starter(name, model, caplog):
    person = Person(name).require()
    heads = Tuner(Model(model)).heads(person, person.recordings())
    assert (heads["voice"].seconds.min(), heads["body"].seconds.min()) == RATED_SECONDS[name]
    assert not caplog.text


# Stored sound is now also fitted through made-up rooms, which moves the rows a little further.
@pytest.mark.parametrize(("name", "most"), [("simulated", 0.03), ("with sound", 0.04)])
def test_a_stored_person_is_read_as_the_release_read_them(name, most):
    rows, (then, said) = read(PLAIN_FILES, name), released(name)
    assert np.abs(numbers(rows) - then).mean() < most < np.abs(released("generic")[0] - then).mean()
    assert words(rows) == said


def test_a_recording_replays_its_baselines_mute_correction_and_switch():
    rows, (then, said) = read([RECORDING]), released("recording")
    times, apart = np.array([row.time for row in rows]), np.abs(numbers(rows) - then)
    assert words(rows) == said
    # Heads and corrections are fitted in another way now, so only the rows before them are exact.
    assert apart[times <= CORRECTED_AT].max() < 1e-5
    assert apart[(times > CORRECTED_AT) & (times <= SWITCHED_AT)].mean() < 0.06
    assert apart[times > SWITCHED_AT].mean() < 0.06


def test_stored_baselines_are_taken_up():
    file = Person("simulated").folder / ".baselines.json"
    stored = json.loads(file.read_text())
    # They fade with age, so they are dated now.
    file.write_text(json.dumps({**stored, "utc": time.time()}))
    with Stream("simulated", MODEL) as stream:
        stream.keep_baselines()
        stream.push("hr", np.full(10, 100), rate=1)
        stream.push("eda", np.linspace(20, 21, 40), rate=4)
        stream.poll(flush=True)
        now = stream.baselines()
    for key in ("heart_rate", "skin_level"):
        assert now[key] == pytest.approx(stored["memory"][key], rel=0.15)


def test_the_zip_brings_the_whole_person(quick_cli):
    quick_cli("people", "import", STORED / "simulated.zip", "--name", "copy")
    originals = Person("simulated").recordings()
    assert list(map(contents, Person("copy").recordings())) == list(map(contents, originals))
    assert [path.name.partition("-")[0] for path in originals] == ["calibration", "correction"]
