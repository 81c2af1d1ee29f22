import errno
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from affectune.core.errors import AffectuneError, DoubtfulRatings
from affectune.people.store import Person, list_people
from affectune.sources.files.ratings import read_labels
from affectune.sources.playback import by_rows
from affectune.sources.sim import SimulatedWearer
from affectune.stream.stream import Stream
from affectune.ui import sensors
from affectune.ui.guide import conduct
from affectune.ui.guide.machine import Guide
from affectune.ui.guide.wording import scene_of
from helpers.readings import CrankedWearer
from helpers.rigs import wait_for


def sit_through(presses, seconds, failure=None, show=lambda rows: None):
    """A real calibration, with each press made at its time."""

    def items():
        for due, group in by_rows(SimulatedWearer(0).items(seconds)):
            yield from group
            if due in presses:
                assert guide.act(presses[due], guide.turn)
        if failure:
            raise failure

    guide = Guide(["audio", "ecg", "eda"])
    with Stream() as stream:
        conduct.Conductor(guide, stream, stream.calibrate("ann"), show).run(items())


def rated_spans():
    (folder,) = Person("ann").recordings()
    labels = read_labels(folder / "labels.csv")
    return list(zip(labels.start, labels.end, strict=True))


def test_only_a_rated_step_keeps_its_sound_and_a_failing_source_loses_no_rating():
    sit_through({12: "start", 23: "rate", 32: "pause", 42: "resume"}, 48, OSError("unplugged"))
    assert rated_spans() == [(17, 22)]
    (folder,) = Person("ann").recordings()
    heard = 0
    for path in folder.glob("audio*"):
        sound, rate = soundfile.read(path)
        heard += np.count_nonzero(sound) / rate
    assert 4.5 < heard <= 5


def test_nothing_is_stored_without_a_rating(monkeypatch):
    with pytest.raises(AffectuneError, match="no step was rated"):
        sit_through({12: "start", 14: "finish", 15: "save"}, 20)
    monkeypatch.setattr(conduct, "MAX_SECONDS", 5)
    with pytest.raises(AffectuneError, match="at most"):
        sit_through({}, 20)
    assert not list_people()


def test_an_interrupt_while_storing_loses_nothing():
    def interrupt(rows):
        if not rows and not list_people():
            os.kill(os.getpid(), signal.SIGINT)

    sit_through({12: "start", 23: "rate"}, 24, show=interrupt)
    assert rated_spans() == [(17, 22)]


@pytest.fixture
def one_step_rated(monkeypatch):
    """The guide, its calibration and the verdict to come, with a source that has gone silent."""
    monkeypatch.setattr(sensors, "STALE_SECONDS", 600)
    guide, wearer = Guide(CrankedWearer.signals), CrankedWearer()
    with Stream() as stream, ThreadPoolExecutor() as pool:
        calibration = stream.calibrate("ann")
        verdict = pool.submit(
            conduct.Conductor(guide, stream, calibration, lambda rows: None).run, wearer.items()
        )
        try:
            for seconds, action in [(12, "start"), (10, "rate"), (0, "finish")]:
                wearer.play(seconds)
                assert guide.act(action, guide.turn)
            yield guide, calibration, verdict
        finally:
            guide.stop(unattended=True)
            wearer.close()


def fill_the_disk(patch):
    def fsync(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    patch.setattr(os, "fsync", fsync)


def failure_after(guide, action):
    assert guide.act(action, guide.turn)
    wait_for(lambda: guide.phase == "failed")
    return scene_of(guide)


def test_a_full_disk_is_named_and_the_sitting_can_be_saved_again(one_step_rated, monkeypatch):
    guide, _, verdict = one_step_rated
    with monkeypatch.context() as patch:
        fill_the_disk(patch)
        assert "No space left" in failure_after(guide, "save").warning
        assert list(failure_after(guide, "retry").actions) == ["retry", "discard"]
    assert not list_people()
    assert guide.act("retry", guide.turn)
    assert verdict.result(60).person == "ann"
    assert rated_spans() == [(17, 22)]


def test_a_failure_is_not_left_waiting_for_someone_who_has_gone(one_step_rated, monkeypatch):
    guide, _, verdict = one_step_rated
    fill_the_disk(monkeypatch)
    failure_after(guide, "save")
    guide.stop(unattended=True)
    assert "No space left" in str(verdict.exception(60))


def test_doubted_ratings_can_be_given_again_or_kept(one_step_rated):
    guide, calibration, verdict = one_step_rated

    def finish(labels, trust_ratings, really=calibration.finish):
        if not trust_ratings:
            raise DoubtfulRatings("the ratings look reversed; add --trust-ratings")
        return really(labels, trust_ratings)

    calibration.finish = finish
    assert failure_after(guide, "save").warning == "The ratings look reversed."
    assert guide.act("restart", guide.turn)
    assert scene_of(guide).step == 1
    assert guide.act("finish", guide.turn)
    failure_after(guide, "save")
    assert guide.act("trust", guide.turn)
    verdict.result(60)
    assert rated_spans() == [(17, 22)]
