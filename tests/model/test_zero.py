import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.model.zero import Zero

SPREAD = 0.2


def left_over(*stretches, zero=None):
    """What remains of stretches of (seconds, valence, arousal), which scatter as real rows do."""
    levels = np.vstack([np.tile(level, (round(2 * seconds), 1)) for seconds, *level in stretches])
    readings = levels + np.random.default_rng(0).normal(0, 0.15, levels.shape)
    return levels - (zero or Zero(SPREAD)).follow(readings, np.ones(len(levels)))


@given(st.floats(-0.25, 0.25), st.floats(-0.25, 0.25))
def test_an_ordinary_offset_is_mostly_gone_in_twenty_seconds(valence, arousal):
    assert np.abs(left_over((20, valence, arousal))[-1]).max() < 0.1


def test_a_mood_of_ten_minutes_stays_visible():
    rows = left_over((60, 0.1, -0.1), (600, -0.25, 0.15))
    assert np.linalg.norm(rows[-1] - rows[119]) > 0.7 * np.linalg.norm([0.35, 0.25])


def test_someone_who_is_angry_from_the_start_stays_so():
    assert left_over((600, -0.5, 0.65))[-1] == pytest.approx([-0.5, 0.65], abs=0.1)


def test_a_later_run_starts_from_the_stored_zero_and_a_mood_at_its_start_shows():
    first, later = Zero(SPREAD), Zero(SPREAD)
    left_over((3600, 0.2, 0.0), zero=first)
    later.resume(first.memory())
    rows = left_over((30, -0.1, 0.2), zero=later)
    assert rows[0] == pytest.approx([-0.27, 0.2], abs=0.05) and rows[-1, 0] < -0.13
