import errno
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from affectune.core.errors import AffectuneError, DoubtfulRatings
from affectune.people.store import Person, list_people, people_folder
from affectune.sources.files.ratings import read_labels
from affectune.sources.files.study import list_corpus
from affectune.sources.playback import by_rows
from affectune.sources.sim import SimulatedWearer
from affectune.stream.stream import Stream
from affectune.ui import sensors
from affectune.ui.guide import conduct
from affectune.ui.guide.machine import Guide
from affectune.ui.guide.wording import scene_of
from helpers.readings import CrankedWearer
from helpers.rigs import wait_for
from helpers.streams import calibrate, numbers, read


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
def sitting(monkeypatch):
    """At the start of step 1: the guide, its source, and the verdict to come."""
    monkeypatch.setattr(sensors, "STALE_SECONDS", 600)
    guide, wearer = Guide(CrankedWearer.signals), CrankedWearer()
    with Stream() as stream, ThreadPoolExecutor() as pool:
        conductor = conduct.Conductor(guide, stream, stream.calibrate("ann"), lambda rows: None)
        verdict = pool.submit(conductor.run, wearer.items())
        try:
            wearer.play(12)
            assert guide.act("start", guide.turn)
            yield guide, wearer, verdict
        finally:
            guide.stop(unattended=True)
            wearer.close()


@pytest.fixture
def one_step_rated(sitting):
    guide, wearer, _ = sitting
    wearer.play(10)
    assert guide.act("rate", guide.turn) and guide.act("finish", guide.turn)
    return sitting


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


def rate_opposite(guide, wearer):
    """The neutral step, which is skipped, and the next three."""
    assert guide.act("skip", guide.turn)
    for _ in range(3):
        wearer.play(10)
        assert guide.act("rate", guide.turn, [-value for value in guide.prompt.aim])
    assert guide.act("finish", guide.turn)


@pytest.fixture
def doubted(sitting):
    guide, wearer, _ = sitting
    rate_opposite(guide, wearer)
    assert guide.act("save", guide.turn)
    wait_for(lambda: guide.phase == "doubted")
    assert "opposite to the prompts" in scene_of(guide).warning
    return sitting


def test_doubted_ratings_can_be_kept(doubted):
    guide, _, verdict = doubted
    assert guide.act("trust", guide.turn)
    verdict.result(60)
    assert (len(rated_spans()), Person("ann").undecided()) == (3, [])


def test_doubted_ratings_can_be_given_up(doubted, home):
    guide, _, verdict = doubted
    assert guide.act("discard", guide.turn)
    assert "given up" in str(verdict.exception(60))
    assert (scene_of(guide).heading, list(home.glob("people/*"))) == ("Cancelled", [])


@pytest.mark.parametrize("decision", ["accept", "delete"])
def test_ratings_that_are_set_aside_teach_nothing_until_they_are_accepted(doubted, decision, quick_cli):
    guide, _, verdict = doubted
    assert guide.act("later", guide.turn)
    assert isinstance(verdict.exception(60), DoubtfulRatings)
    assert scene_of(guide).heading == "Set aside"
    assert quick_cli("people", "list").stdout == "ann\t0 recordings, doubted ratings\n"
    assert "affectune people decide ann accept" in quick_cli("people", "show", "ann").stdout
    for name in ("ann", "bob"):
        calibrate(name, seconds=30)
    assert [len(recordings) for recordings in list_corpus(people_folder()).values()] == [1, 1]
    assert np.array_equal(numbers(read("ann")), numbers(read("bob")), equal_nan=True)
    assert "not exported" in quick_cli("people", "export", "ann", people_folder().parent).stderr
    assert "decide ann accept" in quick_cli("calibrate", "ann", "sim", fails=True).stderr

    quick_cli("people", "decide", "ann", decision)
    assert "people decide" not in quick_cli("people", "show", "ann").stdout
    assert len(Person("ann").recordings()) == (2 if decision == "accept" else 1)
    assert "no doubted ratings" in quick_cli("people", "decide", "ann", decision, fails=True).stderr


def test_deleting_the_only_ratings_leaves_nothing_of_the_person(doubted, quick_cli, home):
    guide, _, verdict = doubted
    guide.stop(unattended=True)
    assert isinstance(verdict.exception(60), DoubtfulRatings)
    quick_cli("people", "decide", "ann", "delete")
    assert not list(home.glob("people/*"))


@pytest.mark.parametrize(("spoken", "phase"), [(4, "missed"), (4.5, "missed"), (8, "rate")])
def test_speech_counts_only_once_the_recording_has_begun(sitting, spoken, phase):
    """Getting ready takes 4 s, and the step 6 s."""
    guide, wearer, _ = sitting
    wearer.play(spoken)
    wearer.play(10 - spoken, hushed=True)
    assert guide.phase == phase
