"""Each person's mean in each condition, and the paired differences between conditions."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import AXES, MEASURES
from affectune.core.text import name_key
from affectune_export.reports.timeline import RATINGS, Timeline, codes_of, commonest_by, means_by

QUANTITIES = (*AXES, *RATINGS, *MEASURES)
# The condition of a recording that has none.
WHOLE = "all"
USUAL_REFERENCES = ("baseline", "rest", "neutral", "control")
ALPHA = 0.05


class ConditionMeans(NamedTuple):
    """One condition of one recording, however often it came."""

    condition: str
    seconds: float
    # The share of that time which has a reading.
    usable: float
    # For each of QUANTITIES, its mean, and the seconds behind that.
    means: np.ndarray
    known: np.ndarray
    state: str
    calibration_seconds: float
    # The Unix seconds at which it first began; NaN if unknown.
    utc: float


class Difference(NamedTuple):
    """A condition's difference from the reference, for each of the people who have both."""

    each: np.ndarray
    mean: float
    deviation: float

    def interval(self, comparisons: int = 1) -> tuple[float, float]:
        """Give Student's 95% interval of the mean, with Bonferroni's correction for so many comparisons."""
        count = max(len(self.each), 2)
        margin = student(count - 1, 1 - ALPHA / comparisons) * self.deviation / np.sqrt(count)
        return self.mean - margin, self.mean + margin


# Each person's name beside their ConditionMeans.
Lines = Sequence[tuple[str, ConditionMeans]]


def condition_means(timeline: Timeline) -> list[ConditionMeans]:
    """Average a recording in each condition, in order of onset. A row counts in each that covers it."""
    spans, times = timeline.conditions(), timeline.times
    found = spans.condition_rows(times) if spans else {WHOLE: np.arange(len(times))}
    # One that lies outside the signals comes last, with no seconds.
    names = sorted(found, key=lambda name: not len(found[name]))
    count, rows = len(names), np.concatenate([np.empty(0, int), *map(found.__getitem__, names)])
    groups = np.repeat(np.arange(count), [len(found[name]) for name in names])
    lengths = timeline.seconds[rows]
    means, known = np.empty((2, count, len(QUANTITIES)))
    for at, name in enumerate(QUANTITIES):
        values = timeline.values(name)[rows]
        means[:, at] = means_by(groups, values, count, lengths)
        known[:, at] = np.bincount(groups, lengths * np.isfinite(values), count)
    seconds = np.bincount(groups, lengths, count)
    usable = means_by(groups, timeline.usable[rows], count, lengths)
    words, codes = codes_of(timeline.rows["state"])
    states = commonest_by(groups, words, codes[rows], count)
    fitted = np.nan if timeline.fitted is None else timeline.calibration[rows]
    calibration = np.bincount(groups, lengths * fitted, count)
    begins = times - timeline.seconds + (timeline.utc or np.nan)
    utc = [begins[found[name][0]] if len(found[name]) else np.nan for name in names]
    lines = zip(names, seconds, usable, means, known, states, calibration, utc, strict=True)
    return [ConditionMeans(*line) for line in lines]


def by_condition(lines: Lines, conditions: Sequence[str]) -> dict[str, np.ndarray]:
    """Give each condition's means, of shape (people, QUANTITIES). Every second of a person counts alike."""
    places = {person: at for at, person in enumerate(dict(lines))}
    totals = {name: np.zeros((2, len(places), len(QUANTITIES))) for name in conditions}
    for person, line in lines:
        if line.condition in totals:
            totals[line.condition][:, places[person]] += np.nan_to_num(line.means) * line.known, line.known
    return {name: sums / np.where(known, known, np.nan) for name, (sums, known) in totals.items()}


def reference_of(lines: Lines, asked: str | None, rest: str | None) -> str:
    """Choose the one asked for, the rest period, one named like a baseline, or the one most begin with."""
    conditions = {name_key(line.condition): line.condition for _, line in lines}
    if asked and name_key(asked) not in conditions:
        found = ", ".join(list(conditions.values())[:20])
        raise AffectuneError(f"there is no condition {asked!r}; give --against one of: {found}")
    for name in (asked, rest, *USUAL_REFERENCES):
        if name and name_key(name) in conditions:
            return conditions[name_key(name)]
    firsts = {person: line.condition for person, line in reversed(lines)}
    return Counter(reversed(firsts.values())).most_common(1)[0][0]


def paired_difference(condition: np.ndarray, reference: np.ndarray) -> Difference:
    """Subtract each person's mean in the reference. People are the unit: their rows are not independent."""
    each = (condition - reference)[np.isfinite(condition - reference)]
    return Difference(each, each.sum() / max(len(each), 1), each.std(ddof=1) if len(each) > 1 else np.nan)


@cache
def student(freedom: int, level: float) -> float:
    """Give the bound on Student's |t| that holds with this chance.

    It needs no SciPy, since arctan(t / sqrt(n)) has the density cos^(n - 1).
    """
    edges = np.linspace(0, np.pi / 2, 20_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(level * mass[-1], mass, edges[1:])))
