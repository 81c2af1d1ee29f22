"""Each person's mean in each condition, and the paired differences between conditions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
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


class Difference(NamedTuple):
    """A condition's difference from the reference, over the people who have both."""

    each: np.ndarray
    mean: float
    low: float
    high: float


# By condition, then person: the means of QUANTITIES.
Means = dict[str, dict[str, np.ndarray]]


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
    lines = zip(names, seconds, usable, means, known, states, calibration, strict=True)
    return [ConditionMeans(*line) for line in lines]


def by_condition(lines: Iterable[tuple[str, ConditionMeans]]) -> Means:
    """Join each person's recordings, given as (person, line), so that every second counts alike."""
    totals: Means = {}
    for person, line in lines:
        own = totals.setdefault(line.condition, {}).setdefault(person, np.zeros((2, len(QUANTITIES))))
        own += np.nan_to_num(line.means) * line.known, line.known
    return {
        condition: {person: sums / np.where(known, known, np.nan) for person, (sums, known) in people.items()}
        for condition, people in totals.items()
    }


def reference_of(lines: Sequence[tuple[str, ConditionMeans]], asked: str | None, rest: str | None) -> str:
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


def paired_difference(
    condition: Mapping[str, np.ndarray], reference: Mapping[str, np.ndarray], quantity: str
) -> Difference:
    """Subtract each person's mean in the reference, and give Student's 95% interval.

    People are the unit, since their rows are far from independent.
    """
    at = QUANTITIES.index(quantity)
    paired = [person for person in condition if person in reference]
    each = np.array([condition[person][at] - reference[person][at] for person in paired])
    each = each[np.isfinite(each)]
    mean = each.mean() if len(each) else np.nan
    margin = student_975(len(each) - 1) * each.std(ddof=1) / np.sqrt(len(each)) if len(each) > 1 else np.nan
    return Difference(each, mean, mean - margin, mean + margin)


def student_975(freedom: int) -> float:
    """Give the 97.5% point of Student's t, without SciPy: arctan(t / sqrt(n)) has the density cos^(n - 1)."""
    edges = np.linspace(0, np.pi / 2, 20_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(0.95 * mass[-1], mass, edges[1:])))
