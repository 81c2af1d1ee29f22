"""Each person's mean in each condition, and the paired differences between conditions."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import AXES, MEASURES, ROW_SECONDS
from affectune.core.text import name_key, spreadsheet_text
from affectune_export.reports.timeline import RATINGS, Timeline, codes_of, commonest_by, means_by

QUANTITIES = (*AXES, *RATINGS, *MEASURES)
COLUMNS = (
    "person",
    "recording",
    "condition",
    "seconds",
    "usable",
    *QUANTITIES,
    "state",
    "head",
    "calibration_seconds",
)
# The condition of a recording that has none.
WHOLE = "all"
USUAL_REFERENCES = ("baseline", "rest", "neutral", "control")


@dataclass(frozen=True)
class ConditionMeans:
    """One condition of one recording, however often it came."""

    person: str
    recording: str
    condition: str
    seconds: float
    # The share of its rows that have a reading.
    usable: float
    # For each of QUANTITIES, its mean, and the number of rows behind that.
    means: np.ndarray
    counts: np.ndarray
    state: str
    head: str
    calibration_seconds: float


class Difference(NamedTuple):
    """Of a condition from the reference, over the people who have both."""

    each: np.ndarray
    mean: float
    low: float
    high: float


def condition_means(timeline: Timeline, person: str, recording: str) -> list[ConditionMeans]:
    conditions = timeline.conditions()
    found = (
        conditions.condition_rows(timeline.times) if conditions else {WHOLE: np.arange(len(timeline.times))}
    )
    # One that lies outside the signals keeps its line, with no seconds. A row counts in each that covers it.
    names = sorted(found, key=lambda name: not len(found[name]))
    count, rows = len(names), np.concatenate([np.empty(0, int), *map(found.__getitem__, names)])
    codes = np.repeat(np.arange(count), [len(found[name]) for name in names])
    columns, lengths = timeline.columns | timeline.ratings(), timeline.seconds[rows]
    means = np.column_stack([means_by(codes, columns[name][rows], count, lengths) for name in QUANTITIES])
    known = [lengths * np.isfinite(columns[name][rows]) for name in QUANTITIES]
    counts = np.column_stack([np.bincount(codes, each, count) for each in known]) / ROW_SECONDS
    seconds = np.bincount(codes, lengths, count)
    usable = means_by(codes, timeline.usable[rows], count, lengths)
    states, state_codes = codes_of(timeline.states)
    state = commonest_by(codes, state_codes[rows], count)
    head = "; ".join(name for name in timeline.heads if name)
    calibration = np.full(count, np.nan)
    if timeline.calibration is not None:
        calibration = np.bincount(codes, lengths * timeline.calibration[rows], count)
    return [
        ConditionMeans(
            person,
            recording,
            names[at],
            seconds[at],
            usable[at],
            means[at],
            counts[at],
            states[state[at]],
            head,
            calibration[at],
        )
        for at in range(count)
    ]


def table_csv(lines: Sequence[ConditionMeans]) -> bytes:
    def number(value: float) -> str:
        return "" if np.isnan(value) else str(round(float(value), 5) + 0.0)

    content = io.StringIO()
    table = csv.writer(content, lineterminator="\n")
    table.writerow(COLUMNS)
    for line in lines:
        names = map(spreadsheet_text, (line.person, line.recording, line.condition))
        words = map(spreadsheet_text, (line.state, line.head))
        numbers = map(number, (line.seconds, line.usable, *line.means))
        table.writerow([*names, *numbers, *words, number(line.calibration_seconds)])
    return content.getvalue().encode(errors="replace")


def by_condition(lines: Sequence[ConditionMeans]) -> dict[str, dict[str, np.ndarray]]:
    """By condition, then person: the means of QUANTITIES over all of that person's rows in it."""
    grouped: dict[str, dict[str, list[ConditionMeans]]] = {}
    for line in lines:
        grouped.setdefault(line.condition, {}).setdefault(line.person, []).append(line)

    def joined(own: list[ConditionMeans]) -> np.ndarray:
        counts = np.sum([line.counts for line in own], axis=0)
        totals = np.nansum([line.means * line.counts for line in own], axis=0)
        return totals / np.where(counts, counts, np.nan)

    return {
        condition: {person: joined(own) for person, own in people.items()}
        for condition, people in grouped.items()
    }


def reference_of(lines: Sequence[ConditionMeans], asked: str | None, rest: str | None) -> str:
    """The one asked for, the rest period, one named like a baseline, or the one that most begin with."""
    conditions = {name_key(line.condition): line.condition for line in lines}
    if asked and name_key(asked) not in conditions:
        found = ", ".join(list(conditions.values())[:20])
        raise AffectuneError(f"there is no condition {asked!r}; give --against one of: {found}")
    for name in (asked, rest, *USUAL_REFERENCES):
        if name and name_key(name) in conditions:
            return conditions[name_key(name)]
    firsts = {line.person: line.condition for line in reversed(lines)}
    return Counter(reversed(firsts.values())).most_common(1)[0][0]


def paired_difference(
    condition: dict[str, np.ndarray], reference: dict[str, np.ndarray], quantity: str
) -> Difference:
    """With Student's 95% interval. People are the unit: their rows are far from independent."""
    at = QUANTITIES.index(quantity)
    each = np.array(
        [condition[person][at] - reference[person][at] for person in condition if person in reference]
    )
    each = each[np.isfinite(each)]
    mean = each.mean() if len(each) else np.nan
    margin = student_975(len(each) - 1) * each.std(ddof=1) / np.sqrt(len(each)) if len(each) > 1 else np.nan
    return Difference(each, mean, mean - margin, mean + margin)


def student_975(freedom: int) -> float:
    """The 97.5% point of Student's t, without SciPy: arctan(t / sqrt(n)) has the density cos^(n - 1)."""
    edges = np.linspace(0, np.pi / 2, 20_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(0.95 * mass[-1], mass, edges[1:])))
