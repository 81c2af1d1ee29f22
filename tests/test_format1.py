"""`format1/` was made from simulated data by the first release. Never rebuild it: it must always open."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from affectune import Stream, open_sources
from affectune.model.folder import Model
from affectune.people.fitting import Tuner
from affectune.people.store import Person
from affectune.sources.sim import SimulatedWearer
from helpers.streams import contents

STORED = Path(__file__).parent / "format1"
CORRECTED_AT = 12


@pytest.fixture(autouse=True)
def person(home):
    shutil.copytree(STORED / "people", home / "people")
    return Person("simulated").require()


@pytest.mark.parametrize("engine", ["onnx", "tflite"])
def test_the_model_reads_the_recording_as_it_did(engine, person):
    [take] = [path for path in person.recordings() if (path / "eda.csv").exists()]
    with Stream(model=STORED / "model", engine=engine) as stream, open_sources([take]) as source:
        last = [row for rows in stream.play(source.items()) for row in rows][-1]
    assert (last.time, last.valence, last.arousal) == pytest.approx((20, 0.7491, 0.5708), abs=1e-3)


@pytest.mark.parametrize("model", [STORED / "model", None])
def test_the_person_opens_whole_under_that_model_and_the_starter(model, person, caplog):
    heads = Tuner(Model(model)).heads(person, person.recordings())
    assert heads["voice"].seconds.min() >= 42 and heads["body"].seconds.min() >= 64
    assert heads["voice"].tuned.any() and not caplog.text


def read(items, person=None):
    with Stream(person, STORED / "model") as stream:
        rows = [row for rows in stream.play(items) for row in rows]
    return np.array([[r.time, r.valence, r.arousal, r.valence_sd, r.arousal_sd] for r in rows], float)


def released_rows(name):
    return np.genfromtxt(STORED / "rows" / f"{name}.csv", delimiter=",", skip_header=1)


def test_uncalibrated_rows_are_those_of_the_release():
    np.testing.assert_allclose(read(SimulatedWearer(3, 200).items(30)), released_rows("generic"), atol=1e-5)


@pytest.mark.parametrize("name", ["simulated", "with sound"])
def test_a_stored_person_is_read_as_the_release_read_them(name):
    assert np.abs(read(SimulatedWearer(3, 200).items(30), name) - released_rows(name)).mean() < 0.03


def test_a_recording_with_a_correction_and_a_mute_replays_as_it_did():
    with open_sources([STORED / "recording"]) as source:
        rows, released = read(source.items()), released_rows("recording")
    # A correction now moves the reading in another way, which changes the estimates after it only.
    pulled = np.zeros(rows.shape, bool)
    pulled[rows[:, 0] > CORRECTED_AT, 1:3] = True
    np.testing.assert_allclose(rows[~pulled], released[~pulled], atol=1e-5)
    assert np.nanmean(np.abs(rows - released)[pulled]) < 0.1


def test_the_zip_brings_the_whole_person(quick_cli, person):
    quick_cli("people", "import", STORED / "simulated.zip", "--name", "copy")
    for original, copy in zip(person.recordings(), Person("copy").recordings(), strict=True):
        assert contents(copy) == contents(original)
