import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.sources.stamps import SLACK_SECONDS, mend_stamps

TRUE = np.arange(130 * 200) / 130
NOISE = np.random.default_rng(0).random(len(TRUE))


def mended(stamps, size=8000, values=None):
    order = np.arange(len(stamps), dtype=float) if values is None else values
    blocks = ((stamps[at : at + size], order[at : at + size]) for at in range(0, len(stamps), size))
    times, kept = map(np.concatenate, zip(*mend_stamps(blocks, "x", values is not None), strict=True))
    assert (kept == order).all() and (np.diff(times) > 0).all()
    return times


def in_bursts(count, late=0.0):
    last = np.minimum(np.arange(len(TRUE)) // count * count + count - 1, len(TRUE) - 1)
    return TRUE[last] + late * NOISE[last]


def test_clean_stamps_stay_as_they_are():
    uneven = np.cumsum(0.2 + NOISE[:999] + 60 * (NOISE[:999] > 0.99))
    assert (mended(TRUE) == TRUE).all() and (mended(uneven, 100) == uneven).all()


@pytest.mark.parametrize(
    "stamps",
    [
        in_bursts(13),
        in_bursts(73, late=0.05),
        in_bursts(73, late=0.05) + np.arange(len(TRUE)) % 73 * 1e-6,
        TRUE.round(2),
        np.ceil(TRUE),
        TRUE + 0.03 * NOISE,
    ],
    ids=["bursts", "late bursts", "stamped one by one on arrival", "rounded", "whole seconds", "jitter"],
)
def test_disordered_stamps_give_the_true_beat_intervals(stamps):
    times = mended(stamps)
    assert np.abs(times - TRUE)[130:-130].max() < 0.03
    beats = times[130:-130:104]
    assert np.abs(np.diff(beats) - 0.8).mean() < 0.001


def test_lost_packets_stay_gaps():
    packet = np.arange(len(TRUE)) // 73
    kept = (packet % 40 != 20) & ((packet < 100) | (packet > 150))
    assert np.abs(mended(in_bursts(73, late=0.02)[kept]) - TRUE[kept]).max() < 0.03


def test_a_stray_repeat_moves_no_other_stamp():
    stamps = TRUE.copy()
    stamps[500] = stamps[501]
    assert np.flatnonzero(np.abs(mended(stamps) - stamps) > 1e-9).tolist() == [500]


def test_intervals_that_arrive_together_go_back_to_their_beats():
    intervals = 600 + 200 * NOISE[:300]
    beats = np.cumsum(intervals) / 1000
    assert np.percentile(np.abs(mended(np.ceil(beats), 100, intervals) - beats), 90) < 0.1


@given(st.lists(st.tuples(st.floats(0, 30), st.floats(0, 4)), min_size=1, max_size=50), st.integers(1, 20))
def test_any_slight_disorder_ends_in_rising_times_nearby(rows, size):
    steps, back = np.array(rows).T
    stamps = np.cumsum(steps) - back
    assert np.abs(mended(stamps, size) - stamps).max() < 4.1 + SLACK_SECONDS
