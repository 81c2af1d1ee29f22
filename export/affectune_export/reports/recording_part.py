"""What the page says of one recording."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from affectune.core.items import AXES, MEASURES
from affectune_export.reports.charts import duration, moment, timeline_chart
from affectune_export.reports.conditions import QUANTITIES, ConditionMeans
from affectune_export.reports.report import Part, ResultTable
from affectune_export.reports.timeline import RATINGS, Timeline, stretches

# Beyond these, a list is cut short and says so.
MOST_LINES, MOST_PLACES = 40, 3
LEAST_SHARE = 0.005
TITLES = {name: name.replace("_", " ") for name in (*AXES, *RATINGS)}
FORMATS = dict.fromkeys(TITLES, "+.2f")
for _name, (_title, _spelling) in MEASURES.items():
    _number, _, _unit = _spelling.partition(" ")
    TITLES[_name], FORMATS[_name] = f"{_title.lower()} ({_unit})", _number.strip("{:}")


def recording_parts(timeline: Timeline, lines: Sequence[ConditionMeans], title: str, bins: int) -> list[Part]:
    """Give a recording's chart, with `bins` points to a line, and its tables."""
    parts: list[Part] = [timeline_chart(timeline, title, bins)]
    if found := stretches(timeline.calibration):
        parts.append(
            f"Calibration rows: {duration(timeline.seconds[timeline.calibration].sum())} in all, from "
            f"{_span(timeline, found[0][0], found[-1][1])}; the head was fitted on their ratings."
        )
    shown = lines[:MOST_LINES]
    means = [([line.condition, duration(line.seconds), line.usable], line.means) for line in shown]
    markers = [[marker.label, moment(timeline, marker.time)] for marker in timeline.markers[:MOST_LINES]]
    tables = [
        means_table(_first("Means", len(lines)), {"condition": "", "length": "", "usable": ".0%"}, means),
        _gaps(timeline),
        _signals(timeline),
        ResultTable(_first("Markers", len(timeline.markers)), ["marker", "time"], markers),
    ]
    return parts + [table for table in tables if table.rows]


def means_table(
    title: str, leading: Mapping[str, str], rows: Sequence[tuple[list[Any], np.ndarray]]
) -> ResultTable:
    """Tabulate the known QUANTITIES. `leading` has the columns before them, and their formats."""
    known = np.isfinite([means for _, means in rows]).reshape(-1, len(QUANTITIES)).any(axis=0)
    columns = {**leading, **{TITLES[name]: FORMATS[name] for name in np.array(QUANTITIES)[known]}}
    cells = [[*first, *means[known]] for first, means in rows]
    return ResultTable(title, list(columns), cells, list(columns.values()))


def _span(timeline: Timeline, first: int, after: int) -> str:
    start, end = timeline.times[first] - timeline.seconds[first], timeline.times[after - 1]
    return f"{moment(timeline, start)} to {moment(timeline, end)}"


def _first(title: str, count: int) -> str:
    return f"{title}: the first {MOST_LINES} of {count:,}" if count > MOST_LINES else title


def _gaps(timeline: Timeline) -> ResultTable:
    reasons, passed = timeline.reasons(), np.append(0, timeline.seconds.cumsum())
    # By reason, the seconds of each stretch.
    found: dict[str, dict[tuple[int, int], float]] = {}
    for first, after in stretches(reasons):
        found.setdefault(reasons[first], {})[first, after] = passed[after] - passed[first]
    rows = []
    for reason, own in sorted(found.items(), key=lambda pair: -sum(pair[1].values()))[:MOST_LINES]:
        longest, total = sorted(own, key=lambda place: -own[place])[:MOST_PLACES], sum(own.values())
        places = ", ".join(_span(timeline, *place) for place in sorted(longest))
        others = f", and {len(own) - MOST_PLACES:,} shorter" if len(own) > MOST_PLACES else ""
        rows.append([reason, duration(total), total / passed[-1], places + others])
    return ResultTable("No reading", ["why", "length", "share", "where"], rows, ".0%")


def _signals(timeline: Timeline) -> ResultTable:
    used = timeline.shares("signals")
    reasons: dict[str, list[str]] = {signal: [] for signal in used}
    for (signal, reason), share in timeline.shares("reasons").most_common():
        reasons.setdefault(signal, []).extend([f"{reason} ({share:.0%})"] if share >= LEAST_SHARE else [])
    rows = [[signal, float(used[signal]), ", ".join(own[:MOST_PLACES])] for signal, own in reasons.items()]
    return ResultTable("Signals", ["signal", "used", "left out for"], rows, ".0%")
