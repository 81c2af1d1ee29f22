import shutil

import numpy as np
import pytest

from affectune import AffectuneError, Stream
from affectune.core.items import ANOTHER_VOICE
from affectune.features.extractor import Rows
from affectune.features.table import FeatureTable
from affectune.people import corrections, fitting
from affectune.people.store import Person
from helpers.streams import calibrate, numbers, push, read


@pytest.fixture
def ann():
    calibrate(seconds=30)
    return Person("ann")


@pytest.mark.parametrize("rating", [(0.9, 0.9), (-0.9, 0.2), (0.1, -0.9), (None, 0.7)])
@pytest.mark.parametrize("only", [("audio",), ("ecg", "eda")])
def test_a_correction_moves_the_next_reading_towards_it_and_not_past_it(ann, rating, only):
    uncorrected = numbers(read("ann", (0, 20, 21), only=only))[-2, :2]
    with Stream("ann") as stream:
        push(stream, 0, 20, only=only)
        stream.poll(20, flush=True)
        stream.rate(*rating)
        push(stream, 20, 21, only=only)
        corrected = numbers(stream.poll(21, flush=True))[0, :2]
    for wanted, before, after in zip(rating, uncorrected, corrected, strict=True):
        if wanted is not None:
            assert abs(wanted - after) < max(0.6 * abs(wanted - before), 0.15)


def test_a_rating_that_raises_is_not_stored(ann, monkeypatch):
    def fail(*_):
        raise AffectuneError("the model is damaged")

    with Stream("ann") as stream:
        push(stream, 0, 20)
        monkeypatch.setattr(fitting, "fit_head", fail)
        with pytest.raises(AffectuneError, match="damaged"):
            stream.rate(0.5, 0.5)
        assert not stream.undo() and len(ann.recordings()) == 1


def test_only_the_newest_corrections_are_read_and_all_are_kept(ann, monkeypatch):
    with Stream("ann") as stream:
        push(stream, 0, 20)
        stream.rate(0.5, 0.5)
    for number in range(200):
        shutil.copytree(ann.recordings()[-1], ann.folder / f"correction-0-{number}")
    opened, read_recording = set(), fitting.read_recording
    monkeypatch.setattr(
        fitting, "read_recording", lambda path, **options: opened.add(path) or read_recording(path, **options)
    )
    with Stream("ann") as stream:
        push(stream, 0, 20)
        stream.rate(-0.5, 0.5)
    assert len(opened) == 1 + fitting.MAX_CORRECTIONS and len(ann.recordings()) == 203


@pytest.mark.parametrize(
    ("heard", "rated"),
    [
        ("mmmmmmmm....", [2.5, 3, 3.5, 4]),
        # The first rows of a turn are read before it is clear whose it is.
        ("mmmmmm....mmxxxx", [1.5, 2, 2.5, 3]),
        ("mmxxxxmm", [3.5, 4]),
        ("....mmxxxx", []),
    ],
)
def test_a_correction_never_rates_another_voice(heard, rated):
    times = np.arange(1, len(heard) + 1) / 2
    reasons = [{"m": "", "x": ANOTHER_VOICE, ".": "no speech"}[row] for row in heard]
    rows = Rows(np.zeros((len(heard), 1)), np.array([row == "m" for row in heard]) * 1.0, [], reasons)
    start, end = corrections.last_phrase(FeatureTable(times, {"voice": rows}, {}), times[-1])
    assert times[(times > start) & (times <= end)].tolist() == rated
