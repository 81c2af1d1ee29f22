"""Scores over people, with 95% intervals from a bootstrap over people."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from affectune.head.scores import axis_ccc, mean_ccc
from affectune_export.evaluation.scoring import Outcome
from affectune_export.training.cross_validation import Z_80, interval_score

DRAWS = 2000
HARM = 0.05
# People are dealt into this many groups, and each group's constant width comes from the others.
CONSTANT_GROUPS = 10
People = Mapping[str, Outcome]


class Figure(NamedTuple):
    """A figure, with the ends of its 95% interval."""

    value: float
    low: float
    high: float


class Intervals(NamedTuple):
    """How 80% intervals did: the share of ratings inside, and their score beside a constant width's."""

    coverage: Figure
    score: float
    constant_score: float
    # Constant minus own, for each person: above zero, the intervals are the better.
    gain: Figure


def bootstrap(values: np.ndarray, statistic: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Figure:
    """Resample people, who are the rows of `values`. `statistic` takes their means, many draws at once."""
    count = len(values)
    if not count:
        return Figure(np.nan, np.nan, np.nan)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), DRAWS)
    value, *drawn = statistic(np.tensordot(np.vstack([np.ones(count), draws]) / count, values, 1))
    low, high = np.percentile(drawn, [2.5, 97.5]) if count > 1 else (np.nan, np.nan)
    return Figure(float(value), float(low), float(high))


def scores(people: People) -> np.ndarray:
    """Give each person's CCC, averaged over the axes that they rated."""
    # Rounded, so that a constant scores 0 and not -0.
    return np.round([mean_ccc(own.estimates, own.ratings) for own in people.values()], 12) + 0.0


def axis_scores(people: People) -> list[float]:
    """Give each axis's CCC, averaged over the people who rated it."""
    each = np.array([axis_ccc(own.estimates, own.ratings) for own in people.values()]).round(12) + 0.0
    return [float(np.nanmean(axis)) if np.isfinite(axis).any() else np.nan for axis in each.T]


def pooled(people: People) -> Figure:
    """Give one CCC over everyone's rows, as the papers report."""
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
    """Give the mean of people's root mean square errors."""
    errors = (np.nan_to_num(own.estimates) - own.ratings for own in people.values())
    return bootstrap(np.array([np.sqrt(np.nanmean(own**2)) for own in errors]))


def harmed(people: People, uncalibrated: People) -> Figure:
    """Give the share of people whose CCC is over HARM below their uncalibrated one."""
    return bootstrap(1.0 * (scores(people) < scores(uncalibrated) - HARM))


def effect(people: People, without: People) -> Figure:
    """Give the paired difference in CCC."""
    return bootstrap(scores(people) - scores(without))


def intervals(people: People) -> Intervals:
    """Score the intervals of the rows with an estimate. A constant width covers 80% of others' errors."""
    errors = [np.abs(own.estimates - own.ratings) for own in people.values()]
    constants = [_constant_deviation(errors, group) for group in range(min(len(errors), CONSTANT_GROUPS))]
    rows = []
    for number, (own, (_, deviations, _)) in enumerate(zip(errors, people.values(), strict=True)):
        constant = constants[number % CONSTANT_GROUPS]
        parts = own <= Z_80 * deviations, interval_score(own, deviations), interval_score(own, constant)
        if (known := np.isfinite(own)).any():
            rows.append([part[known].mean() for part in parts])
    inside, score, constant_score = np.reshape(rows, (-1, 3)).T
    means = bootstrap(score).value, bootstrap(constant_score).value
    return Intervals(bootstrap(inside), *means, bootstrap(constant_score - score))


def _constant_deviation(errors: Sequence[np.ndarray], group: int) -> np.ndarray:
    """Size each axis's constant interval on the people outside a group; on all, if those have no errors."""
    everyone = np.vstack(errors)
    outside = np.repeat(np.arange(len(errors)) % CONSTANT_GROUPS != group, list(map(len, errors)))
    half_width = np.zeros(2)
    for axis, known in enumerate(np.isfinite(everyone).T):
        if known.any():
            others = known & outside if known[outside].any() else known
            half_width[axis] = np.quantile(everyone[others, axis], 0.8)
    return half_width / Z_80
