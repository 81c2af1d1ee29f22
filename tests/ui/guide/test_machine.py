from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.ui import sensors
from affectune.ui.guide.machine import ACTIONS
from affectune.ui.guide.plan import make_plan
from affectune.ui.guide.wording import NO_SPEECH, scene_of
from helpers.readings import Rehearsal


def started(*signals):
    rehearsal = Rehearsal(signals)
    assert rehearsal.press("start")
    return rehearsal


def quadrants(prompts):
    return Counter(tuple(np.sign(prompt.aim)) for prompt in prompts if any(prompt.aim))


@pytest.mark.parametrize(
    "encoders",
    [{"voice"}, {"body"}, {"face"}, {"pose"}, {"face", "body"}, {"voice", "body"}, {"voice", "body", "face"}],
)
def test_every_plan_covers_the_plane_in_its_first_round_and_again_later(encoders):
    prompts, first_round = make_plan(encoders)
    assert len(quadrants(prompts[:first_round])) == len(quadrants(prompts[first_round:])) == 4
    assert 120 <= sum(prompt.seconds for prompt in prompts) <= 155
    assert {encoder for prompt in prompts for encoder in prompt.encoders} == encoders
    assert all(bool(prompt.sentence) == ("voice" in prompt.encoders) for prompt in prompts)
    actors = encoders & {"voice", "face"}
    assert all(set(each.encoders) == (actors if each.manner.acted else encoders - actors) for each in prompts)
    if actors:
        assert prompts[0].manner.acted and prompts[0].aim == (0, 0)
        assert sum(prompt.seconds for prompt in prompts[:first_round]) == 30


def test_a_spoken_step_teaches_the_face_too_but_needs_the_voice():
    rehearsal = started("audio", "face")
    rehearsal.rate_steps(1)
    assert rehearsal.guide.labels().encoders == ("voice", "face")
    rehearsal.signals, rehearsal.reasons = ("face",), {"audio": "no speech"}
    rehearsal.record()
    assert rehearsal.guide.phase == "missed" and "keep" not in rehearsal.guide.actions()


def test_a_camera_alone_is_asked_for_faces():
    rehearsal = started("face")
    rehearsal.rate_steps(1)
    rehearsal.record()
    scene = scene_of(rehearsal.guide)
    assert (scene.text, scene.suggestion) == ("How did you look?", rehearsal.guide.prompt.aim)
    assert rehearsal.guide.prompt.text.startswith("Look as if") and not rehearsal.guide.prompt.sentence


def test_it_offers_to_stop_after_the_first_round():
    rehearsal = started("audio", "ecg")
    for _ in range(5):
        rehearsal.rate_steps(1)
    scene = scene_of(rehearsal.guide)
    assert (scene.phase, scene.actions) == (
        "enough",
        {"resume": "Go on", "save": "Stop here", "back": "Redo last"},
    )
    assert "body reading is tuned only if you go on" in scene.notes[1]
    assert rehearsal.press("resume")
    assert scene_of(rehearsal.guide).step == 6


def test_a_skip_leaves_the_offer_to_stop():
    rehearsal = started("audio")
    rehearsal.rate_steps(2)
    rehearsal.press("skip")
    rehearsal.rate_steps(2)
    scene = scene_of(rehearsal.guide)
    assert (scene.text, "save" in scene.actions) == ("4 of its 5 steps are rated.", True)
    assert "other 8 prompts" in scene.notes[0]


@pytest.mark.parametrize(("first", "rest"), [(-1, -1), (-1, 1), (1, -1)])
def test_a_round_that_is_rated_opposite_is_doubted_beside_a_right_one(first, rest):
    rehearsal = started("audio")
    rehearsal.rate_steps(5, first)
    offer = scene_of(rehearsal.guide)
    assert ("opposite to the prompts" in offer.warning) == ("restart" in offer.actions) == (first == -1)
    rehearsal.rate_steps(8, rest)
    assert "opposite to the prompts" in rehearsal.guide.doubt()


def test_rating_again_drops_every_doubted_rating_but_only_at_the_first_new_one():
    rehearsal = started("audio")
    guide = rehearsal.guide
    rehearsal.rate_steps(13, -1)
    guide.enter("doubted")
    assert rehearsal.press("restart")
    assert len(guide.ratings) == 13 and guide.doubt()
    rehearsal.rate_steps(5)
    assert guide.labels().values.tolist() == [list(prompt.aim) for prompt in guide.prompts[:5]]
    assert (guide.phase, guide.doubt()) == ("enough", None)


def test_the_check_is_ready_only_while_the_sensors_work(monkeypatch):
    rehearsal = Rehearsal()
    rehearsal.signals, rehearsal.reasons = ("ecg",), {"audio": "no speech"}
    rehearsal.wait(10)
    assert "Ready: 13" in scene_of(rehearsal.guide).notes[0]
    rehearsal.reasons = {}
    rehearsal.wait(0.5)
    assert "Nothing usable from: Microphone" in scene_of(rehearsal.guide).warning
    with monkeypatch.context() as patch:
        patch.setattr(sensors, "STALE_SECONDS", 0)
        assert not rehearsal.press("start")
    rehearsal.signals, rehearsal.reasons = (), {"ecg": "no skin contact"}
    rehearsal.wait(0.5)
    assert scene_of(rehearsal.guide).warning == "Waiting for a usable signal."
    assert not rehearsal.press("start")
    rehearsal.signals = ("ecg",)
    rehearsal.wait(0.5)
    assert rehearsal.press("start")
    assert (rehearsal.guide.prompts, rehearsal.guide.first_round) == make_plan({"body"})


def test_acted_speech_never_labels_the_body():
    rehearsal, spoken = started("audio", "ecg"), []
    while rehearsal.guide.phase != "saving":
        rehearsal.press("rate")
        rehearsal.press("resume")
        speaking = rehearsal.guide.phase == "record" and rehearsal.guide.prompt.sentence
        rehearsal.wait(0.5)
        if speaking:
            spoken.append(rehearsal.time)
    times, labels = np.arange(0.5, rehearsal.time + 0.5, 0.5), rehearsal.guide.labels()
    voice, body = (set(times[~np.isnan(labels.at(times, name)[:, 0])]) for name in ("voice", "body"))
    assert (len(voice), len(body)) == (2 * (5 * 5 + 4 * 9), 2 * 4 * 15)
    assert voice <= set(spoken)
    assert not body & set(spoken)


def test_pause_restarts_a_step_and_redo_replaces_its_rating():
    rehearsal = started("audio")
    guide = rehearsal.guide
    rehearsal.wait(8)
    rehearsal.press("pause")
    rehearsal.wait(90)
    rehearsal.press("resume")
    rehearsal.record()
    assert rehearsal.press("pause", "finish", "resume", "rate")
    assert (guide.labels().start.tolist(), guide.labels().end.tolist()) == ([105], [110])
    rehearsal.press("back")
    rehearsal.record()
    rehearsal.press("rate", rating=(-1, 0))
    assert (guide.labels().start.tolist(), guide.labels().values.tolist()) == ([115], [[-1, 0]])


def test_a_confirmed_rating_stands_through_redo_last_and_skip():
    rehearsal = started("audio")
    rehearsal.record()
    assert rehearsal.press("rate", "back")
    assert "earlier rating of this step stands" in scene_of(rehearsal.guide).notes[-1]
    assert rehearsal.press("skip")
    assert rehearsal.guide.labels().values.tolist() == [[0.5, -0.25]]


def test_a_press_that_was_meant_for_another_step_does_nothing():
    rehearsal = started("audio")
    rehearsal.record()
    stale = rehearsal.guide.turn
    rehearsal.press("rate")
    assert not any(rehearsal.guide.act(action, stale) for action in ("back", "skip", "finish"))
    rehearsal.record()
    assert not rehearsal.guide.act("rate", stale)
    assert len(rehearsal.guide.ratings) == 1


def test_finishing_early_asks_first():
    rehearsal = started("audio")
    assert not rehearsal.press("save")
    assert rehearsal.press("finish")
    assert scene_of(rehearsal.guide).text == "0 of 13 steps are rated."
    assert scene_of(rehearsal.guide).keys["Enter"] == "resume"


@pytest.mark.parametrize(
    ("signal", "reasons", "warning"),
    [
        ("audio", {}, "Microphone: no signal."),
        ("audio", {"audio": "no speech"}, NO_SPEECH),
        ("ecg", {}, "ECG: no signal."),
        ("ecg", {"ecg": "no skin contact"}, "ECG: no skin contact."),
    ],
)
def test_a_step_whose_sensor_is_lost_cannot_be_rated(signal, reasons, warning):
    rehearsal = started(signal)
    rehearsal.wait(4 + 2)
    rehearsal.signals, rehearsal.reasons = (), reasons
    rehearsal.record()
    scene = scene_of(rehearsal.guide)
    assert (scene.warning, list(scene.actions)) == (warning, ["redo", "skip", "finish"])
    assert scene.keys["Enter"] == "redo"


def test_the_values_that_a_stopped_strap_holds_on_to_earn_no_rating():
    rehearsal = started("rr")
    rehearsal.wait(4 + 14)
    rehearsal.signals = ()
    rehearsal.record()
    assert rehearsal.guide.actions() == ["redo", "skip", "finish"]


def test_a_step_that_loses_one_sensor_of_two_can_be_rated_anyway_and_then_asks_no_more():
    rehearsal = started("ecg", "eda")
    rehearsal.wait(4 + 2)
    rehearsal.signals = ("eda",)
    rehearsal.wait(6)
    assert scene_of(rehearsal.guide).warning == "ECG: no signal."
    rehearsal.record()
    assert list(scene_of(rehearsal.guide).actions)[:2] == ["redo", "keep"]
    assert rehearsal.press("keep", "rate")
    rehearsal.record()
    assert rehearsal.guide.phase == "rate"


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 5, 25]), st.booleans()), min_size=30))
def test_any_presses_give_separate_spans_and_lose_no_rating(presses):
    rehearsal, rated = started("audio", "ecg"), 0
    for choice, seconds, plugged in presses:
        actions = [
            action for action in rehearsal.guide.actions() if action not in ("save", "restart")
        ] or list(ACTIONS)
        rehearsal.press(actions[choice % len(actions)])
        rehearsal.signals = ("audio", "ecg") if plugged else ()
        rehearsal.wait(seconds)
        scene = scene_of(rehearsal.guide)
        assert 0 <= scene.progress <= 1
        assert set(scene.keys.values()) == scene.actions.keys()
        assert len(rehearsal.guide.ratings) >= rated
        rated = len(rehearsal.guide.ratings)
    labels = rehearsal.guide.labels()
    edges = np.column_stack([labels.start, labels.end])[np.argsort(labels.start)].ravel()
    assert (np.diff([0, *edges, rehearsal.time + 0.5]) > 0).all()
