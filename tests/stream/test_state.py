import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from affectune import Stream
from affectune.core.items import Event
from affectune.people.state import State
from affectune.stream.annotations import Markers
from helpers.streams import push, read

FEELINGS = {"excited": (0.4, 0.4), "low": (-0.4, -0.4), "tense": (-0.4, 0.4), "content": (0.4, -0.4)}


def words(readings, sd=0.3, encoder="voice"):
    state, found = State(), []
    for number, (valence, arousal) in enumerate(readings):
        row = {"time": number / 2, "valence": valence, "arousal": arousal, "valence_sd": sd, "arousal_sd": sd}
        found.append(state.follow({**row, "encoders": {encoder: (valence, arousal)}}))
    return found


def runs(found):
    return [word for word, _ in itertools.groupby(found)]


@given(seed=st.integers(0, 1000))
def test_a_held_feeling_keeps_its_word_although_the_quadrant_flips(seed):
    held = np.repeat(list(FEELINGS.values()), 90, axis=0)
    found = words((held + np.random.default_rng(seed).normal(0, 0.3, held.shape)).tolist())
    assert len(runs(found)) <= len(FEELINGS) + 3
    for number, word in enumerate(FEELINGS):
        assert found[90 * number + 20 : 90 * number + 90].count(word) >= 0.8 * 70


def test_a_wider_interval_needs_longer_to_change_the_word():
    readings = [(0.0, 0.0)] + [(0.4, 0.4)] * 100
    assert words(readings, sd=0.3).index("excited") < words(readings, sd=0.7).index("excited")


def test_without_a_reading_there_is_no_word_and_a_pause_does_not_lose_it():
    pause = [(None, None)] * 10
    assert runs(words([(0.4, 0.4)] * 20 + pause + [(-0.4, -0.4)])) == [None, "excited", None, "excited"]
    after_a_long_one = words([(0.4, 0.4)] * 20 + pause * 10 + [(-0.4, -0.4)] * 20)
    assert runs(after_a_long_one) == [None, "excited", None, "low"]


def test_one_wild_first_row_gives_no_word():
    assert runs(words([(-0.9, 0.9)] + [(0.0, 0.0)] * 30)) == [None, "neutral"]


def test_the_body_alone_is_calm_or_activated():
    found = words([(0.4, -0.4)] * 20 + [(-0.6, 0.6)] * 20, encoder="body")
    assert runs(found) == [None, "calm", "activated"]
    assert {row.state for row in read(only=["eda"])} <= {None, "calm", "activated"}


def test_markers_fall_in_their_rows():
    with Stream() as stream:
        for time, label in ((1.2, "b"), (1.1, "a"), (2.0, "c")):
            stream.feed(Event(time, "marker", {"label": label}))
        push(stream, 0, 3, only=["eda"])
        rows = stream.poll(flush=True)
    assert {row.time: row.marker for row in rows if row.marker} == {1.5: "a; b", 2.0: "c"}


def test_a_named_marker_opens_the_rest_period_and_the_next_closes_it():
    markers = Markers()
    markers.set_rest("rest")
    for time, label in ((1, "arrive"), (5, "Rest"), (65, "task"), (90, "rest")):
        markers.add(Event(time, "marker", {"label": label}))
    assert markers.rest == (5, 65)
