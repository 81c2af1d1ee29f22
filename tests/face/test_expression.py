"""From looks to rows, on made-up measures."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.core.face import COLUMNS
from affectune.core.items import Samples, Tick
from affectune.features.bank import extract

PLAIN = {"faces": 1, "width": 80, "turn": 0, "light": 150, "y13": 0.7, "y14": 0.7}


def rows_of(looks, edges=(), until=None):
    values = np.array([[{**PLAIN, **look}.get(name, 0.0) for name in COLUMNS] for look in looks])
    times, items = np.arange(len(looks)) / 4, []
    for part in filter(len, np.split(np.arange(len(looks)), sorted(edges))):
        items += [Samples("face", times[part], values[part], COLUMNS), Tick(times[part[-1]])]
    table = extract([*items, Tick(until or times[-1])])
    return table.features["face"], table.columns["face"]


def test_speaking_and_blinking_change_nothing():
    vowel, blink = {"y14": 0.85, "jawOpen": 0.4, "mouthStretchLeft": 0.3}, {"eyeBlinkLeft": 0.8, "y159": 0.05}
    busy, _ = rows_of([{}, {}, {}] + [vowel, {}, blink, vowel, vowel, {}] * 5)
    np.testing.assert_array_equal(busy.values, rows_of([{}] * 33)[0].values)


def test_a_smile_that_is_held_is_read_within_a_second_and_a_half():
    rows, columns = rows_of([{}] * 9 + [{"y14": 0.85, "mouthSmileLeft": 0.81}] * 8)
    assert rows.values[:, columns.index("mouthSmileLeft")].tolist() == pytest.approx([0] * 6 + [0.9] * 2)


def test_where_the_eyes_look_is_no_feature():
    np.testing.assert_array_equal(
        rows_of([{"eyeLookDownLeft": 0.9}] * 5)[0].values, rows_of([{}] * 5)[0].values
    )


@pytest.mark.parametrize(
    ("look", "reason"),
    [
        ({"faces": 0}, "no face"),
        ({"x61": np.nan}, "no face"),
        ({"faces": 0, "light": 5}, "too dark"),
        ({"light": 20}, "too dark"),
        ({"width": 15}, "too small"),
        ({"turn": 60}, "turned away"),
        ({"unchanged": 5}, "frozen picture"),
    ],
)
def test_a_faulty_look_is_withheld_at_once_and_leaves_no_trace(look, reason):
    rows, _ = rows_of([{}] * 3 + [{**look, "jawLeft": 1}] * 4 + [{}] * 2)
    assert list(rows.reasons) == ["", reason, reason, ""]
    assert 0 < rows.quality[3] < rows.quality[0] and (rows.values[3] == rows.values[0]).all()


def test_a_second_face_is_remembered_between_its_sightings():
    rows, _ = rows_of([{}, {"faces": 2}, *[{}] * 7])
    assert list(rows.reasons) == ["several faces"] * 3 + [""]


def test_a_camera_that_stops_is_missed():
    assert list(rows_of([{}] * 3, until=2.5)[0].reasons) == ["", "", "", "no signal", "no signal"]


@given(st.lists(st.integers(1, 39), max_size=6), st.integers(0, 99))
def test_chunk_sizes_change_no_row(edges, seed):
    random = np.random.default_rng(seed)
    looks = [
        {"y14": random.random(), "turn": 60 * random.random(), "x61": random.random()} for _ in range(40)
    ]
    whole, parts = rows_of(looks)[0], rows_of(looks, edges)[0]
    assert (whole.values == parts.values).all() and (whole.quality == parts.quality).all()
