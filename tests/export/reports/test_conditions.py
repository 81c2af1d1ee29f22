import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.core.items import Estimate
from affectune.core.labels import Labels
from affectune.running.frame import Marker
from affectune_export.reports.charts import timeline_chart
from affectune_export.reports.conditions import (
    QUANTITIES,
    by_condition,
    condition_means,
    paired_difference,
    reference_of,
    student,
)
from affectune_export.reports.timeline import AllRows, cells_of, gather


def rows_of(arousal):
    rows = [
        Estimate(
            (at + 1) / 2,
            None,
            value,
            None,
            0.1,
            {},
            {},
            reasons={} if value is not None else {"eda": "stuck"},
        )
        for at, value in enumerate(arousal)
    ]
    return AllRows(gather(map(cells_of, rows))).timeline()


def arousal_of(lines):
    return [(line.condition, line.seconds, line.usable, line.means[1]) for line in lines]


def test_a_marker_opens_a_condition_until_the_next_or_for_its_duration():
    timeline = rows_of([9, 9, 0.1, 0.3, None, 0.5, 9, 9, 0.5, 0.7])
    timeline.markers = [Marker(1, "rest"), Marker(2, "task", 1), Marker(4, "rest")]
    assert arousal_of(condition_means(timeline)) == [
        ("rest", 2, 1, pytest.approx(0.4)),
        ("task", 1, 0.5, 0.5),
    ]


def test_labels_name_the_conditions_before_markers_and_one_outside_the_signals_keeps_its_line():
    timeline = rows_of([0.1, 0.3, 0.5, 0.7])
    timeline.markers = [Marker(0, "tag 1")]
    timeline.labels = Labels([1, 50], [2, 60], [[0.5, np.nan]] * 2, conditions=("film", "late"))
    film, late = condition_means(timeline)
    assert (
        arousal_of([film]) == [("film", 1, 1, 0.6)] and film.means[QUANTITIES.index("rated_valence")] == 0.5
    )
    assert (late.condition, late.seconds) == ("late", 0) and np.isnan(late.means).all()


def lines_of(person, **conditions):
    timeline = rows_of([value for own in conditions.values() for value in own])
    starts = np.cumsum([0, *map(len, conditions.values())]) / 2
    timeline.markers = list(map(Marker, starts, conditions))
    return [(person, line) for line in condition_means(timeline)]


def test_differences_pair_each_person_with_themselves_over_all_their_rows():
    stats = pytest.importorskip("scipy.stats")
    lines = [
        *lines_of("a", film=[0.0], talk=[0.2, 0.2, 0.2]),
        *lines_of("a", talk=[0.6]),
        *lines_of("b", film=[0.5], talk=[0.6]),
        *lines_of("c", talk=[0.0], film=[-0.5]),
        *lines_of("unpaired", film=[None], talk=[0.9]),
    ]
    means = by_condition(lines, ["film", "talk"])
    found = paired_difference(means["talk"][:, 1], means["film"][:, 1])
    assert found.each == pytest.approx([0.3, 0.1, 0.5])
    test = stats.ttest_rel([0.3, 0.6, 0], [0, 0.5, -0.5])
    for comparisons in (1, 24):
        bounds = tuple(test.confidence_interval(1 - 0.05 / comparisons))
        assert found.interval(comparisons) == pytest.approx(bounds, abs=1e-4)
    assert reference_of(lines, None, None) == "film" and reference_of(lines, "TALK", None) == "talk"
    assert reference_of([*lines, *lines_of("d", Baseline=[0.0])], None, None) == "Baseline"


@pytest.mark.parametrize(
    ("freedom", "point"), [(1, 12.706), (2, 4.303), (7, 2.365), (199, 1.972), (10_000, 1.960)]
)
def test_students_t_is_the_tables(freedom, point):
    assert student(freedom, 0.95) == pytest.approx(point, abs=1e-3)


@given(st.lists(st.none() | st.floats(-1, 1), min_size=1, max_size=60), st.integers(1, 50))
def test_any_rows_make_a_chart(arousal, bins):
    chart = timeline_chart(rows_of(arousal), "", bins).wide
    assert "nan" not in chart and ("stuck" in chart) == (None in arousal)
    assert (chart.count('class="reading"') > 1) == any(value is not None for value in arousal)


def test_a_chart_does_not_grow_with_the_recording():
    hour, day = (timeline_chart(rows_of([0.5, None, -0.5] * count), "", 400).wide for count in (2400, 24_000))
    assert len(day) < 1.1 * len(hour)
