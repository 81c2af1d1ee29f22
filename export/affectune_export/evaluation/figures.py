"""Scores over people, with 95% intervals from a bootstrap over people."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from affectune.personal.scores import axis_ccc, mean_ccc
from affectune_export.evaluation.subjects import Outcome
from affectune_export.rehearsal import REACH_80, interval_score

DRAWS = 2000
HARM = 0.05
People = Mapping[str, Outcome]


class Figure(NamedTuple):
    value: float
    low: float
    high: float


class Intervals(NamedTuple):
    """Of 80% intervals: the share of ratings inside, and the interval score beside a constant width's."""

    coverage: Figure
    score: float
    constant_score: float
    # Constant minus own, for each person: above zero, the intervals are the better.
    gain: Figure


def bootstrap(
    values: np.ndarray, statistic: Callable[[np.ndarray], np.ndarray] = lambda means: means
) -> Figure:
    """`values` has a row for each person, and `statistic` takes their means, for many draws at once."""
    count = len(values)
    if not count:
        return Figure(np.nan, np.nan, np.nan)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), DRAWS)
    value, *drawn = statistic(np.tensordot(np.vstack([np.ones(count), draws]) / count, values, 1))
    low, high = np.percentile(drawn, [2.5, 97.5]) if count > 1 else (np.nan, np.nan)
    return Figure(float(value), float(low), float(high))


def scores(people: People) -> np.ndarray:
    """Each person's CCC, averaged over the axes that they rated."""
    return np.array([mean_ccc(own.estimates, own.ratings) for own in people.values()])


def axis_scores(people: People) -> list[float]:
    each = np.array([axis_ccc(own.estimates, own.ratings) for own in people.values()])
    return [float(np.nanmean(axis)) if np.isfinite(axis).any() else np.nan for axis in each.T]


def pooled(people: People) -> Figure:
    """One CCC over everyone's rows, as the papers report."""
    sums = []
    for estimates, _, ratings in people.values():
        rated = np.isfinite(ratings)
        x, y = np.nan_to_num(estimates) * rated, np.nan_to_num(ratings)
        sums.append(np.sum([rated, x, y, x * y, x * x + y * y], axis=1))

    def concordance(means: np.ndarray) -> np.ndarray:
        rated = means[:, 0] > 0
        x, y, product, squares = (means[:, 1:] / np.maximum(means[:, :1], 1e-12)).swapaxes(0, 1)
        each = 2 * (product - x * y) / np.maximum(squares - 2 * x * y, 1e-12)
        return each.sum(axis=1) / rated.sum(axis=1)

    return bootstrap(np.array(sums), concordance)


def rmse(people: People) -> Figure:
    errors = (np.nan_to_num(own.estimates) - own.ratings for own in people.values())
    return bootstrap(np.array([np.sqrt(np.nanmean(own**2)) for own in errors]))


def harmed(people: People, uncalibrated: People) -> Figure:
    return bootstrap(1.0 * (scores(people) < scores(uncalibrated) - HARM))


def effect(people: People, without: People) -> Figure:
    """The paired difference in CCC."""
    return bootstrap(scores(people) - scores(without))


def intervals(people: People) -> Intervals:
    """Over the rows with an estimate. A person's constant width covers 80% of the other people's errors."""
    errors = {person: np.abs(own.estimates - own.ratings) for person, own in people.items()}
    rows = []
    for person, own in errors.items():
        known = np.isfinite(own)
        if not known.any():
            continue
        others = np.vstack(
            [np.empty((0, 2)), *(theirs for other, theirs in errors.items() if other != person)]
        )
        constant = np.zeros(2)
        for axis in np.flatnonzero(known.any(axis=0)):
            sample = others if np.isfinite(others[:, axis]).any() else own
            constant[axis] = np.nanquantile(sample[:, axis], 0.8) / REACH_80
        deviations = people[person].deviations
        parts = own <= REACH_80 * deviations, interval_score(own, deviations), interval_score(own, constant)
        rows.append([part[known].mean() for part in parts])
    inside, score, constant_score = np.reshape(rows, (-1, 3)).T
    return Intervals(
        bootstrap(inside),
        bootstrap(score).value,
        bootstrap(constant_score).value,
        bootstrap(constant_score - score),
    )
