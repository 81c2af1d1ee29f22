import itertools

import numpy as np

from affectune.people.state import Mood
from helpers.streams import read, signals


def moods(*stretches):
    """The mood at the end of each (state, seconds)."""
    mood, steps = Mood(), itertools.count(1)
    return [
        [mood.follow(next(steps) / 2, state) for _ in range(round(2 * seconds))][-1]
        for state, seconds in stretches
    ]


def test_a_mood_needs_enough_signal():
    assert moods(("tense", 25), ("tense", 10)) == [None, "tense"]
    assert not any(moods(*[("tense", 3), (None, 300)] * 20))
    assert moods(*[("low", 10), (None, 50)] * 10)[-1] == "low"


def test_it_outlasts_pauses_and_outbursts_but_not_an_hour():
    found = moods(("content", 600), ("tense", 120), (None, 900), ("low", 20), (None, 2700))
    assert found == ["content"] * 4 + [None]


def test_a_lasting_change_takes_over_within_ten_minutes():
    assert moods(("content", 7200), ("tense", 240), ("tense", 180)) == ["content", "content", "tense"]


def test_two_states_that_alternate_do_not_make_it_flicker():
    lengths = np.random.default_rng(0).uniform(5, 40, 300)
    found = moods(*zip(itertools.cycle(["neutral", "low"]), lengths))
    assert sum(before != after for before, after in itertools.pairwise(found)) <= 6


def test_a_streams_rows_carry_it():
    rows = read(edges=(0, 150), given=signals(seconds=150), only=["ecg", "eda"])
    assert not any(row.mood for row in rows[:60]) and rows[-1].mood in {row.state for row in rows} - {None}
