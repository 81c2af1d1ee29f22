import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.ui.page.state import POINTS, Trace
from helpers.readings import empty_row, row, rows


def test_a_point_is_the_mean_of_its_usable_rows_with_their_commonest_state():
    hour = Trace(3600)
    for each in [row(1, 0.2, state="low"), row(2, 0.4, state="tense"), row(14, 0.9, state="tense")]:
        hour.add(each)
    hour.add(empty_row(15))
    hour.add(empty_row(15.5))
    assert hour.since(1) == [(1, 0.5, 0.1, -0.5, 0.2, "tense"), (2, None, None, None, None, None)]


def test_three_days_keep_the_last_one():
    day = Trace(86400)
    for time in range(60, 3 * 86400 + 1, 60):
        day.add(row(time))
    assert [point[0] for point in day.since(0)] == list(range(2 * POINTS, 3 * POINTS + 1))


@pytest.mark.parametrize("seconds", [120, 3600])
@given(looks=st.sets(st.integers(1, 200)))
def test_a_viewer_ends_with_the_same_points_however_often_it_looks(seconds, looks):
    trace, seen, number = Trace(seconds), {}, 0
    for count, each in enumerate(rows(200), 1):
        trace.add(row(each.time, count / 200))
        if count in looks or count == 200:
            seen |= {point[0]: point for point in trace.since(number)}
            number = trace.number
    assert list(seen.values()) == trace.since(0)
