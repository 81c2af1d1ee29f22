import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from affectune.core.items import Samples, Tick
from affectune.features.bank import extract


def rows_of(times, values, cuts=(), until=20):
    items = []
    for part in filter(len, np.split(np.arange(len(times)), sorted(cuts))):
        items += [Samples("face.features", times[part], values[part]), Tick(times[part[-1]])]
    return extract([*items, Tick(until)]).features["face.features"]


def test_fast_vectors_are_averaged_slow_ones_held_and_stale_or_broken_ones_dropped():
    times, values = np.array([0.1, 0.5, 1.2, 1.4]), np.array([[1.0], [3], [7], [np.nan]])
    rows = rows_of(times, values, until=7)
    assert rows.values[:, 0].tolist() == [2, 3] + [7] * 10 + [0, 0]
    assert rows.quality.tolist() == [1] * 12 + [0, 0]


@given(st.integers(0, 99), st.lists(st.integers(0, 60), max_size=20))
def test_chunks_change_nothing(seed, cuts):
    random = np.random.default_rng(seed)
    times, values = random.exponential(0.3, 60).cumsum(), random.normal(size=(60, 3))
    values[random.random(60) < 0.1] = np.nan
    np.testing.assert_allclose(rows_of(times, values, cuts, 40).values, rows_of(times, values, (), 40).values)


def test_rows_whose_frames_a_tracker_lost_are_unusable():
    success = np.array([1, 1, 0, 0, 1, 0, 1.0])
    chunk = Samples(
        "face.features", np.arange(1, 8) / 2, np.column_stack([success, success]), ("success", "AU01")
    )
    rows = extract([chunk, Tick(4.0)]).features["face.features"]
    assert rows.quality.tolist() == [*success, 1]
