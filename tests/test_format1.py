"""`format1/` was made from simulated data by the first release. Never rebuild it: it must always open."""

import shutil
from pathlib import Path

import pytest

from affectune import Stream, open_sources
from affectune.model.folder import Model
from affectune.people import Person
from affectune.tuning import Tuner

STORED = Path(__file__).parent / "format1"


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
