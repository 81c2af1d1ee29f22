"""Ratings that were written down wrongly: on another scale or clock, swapped, reversed or shifted.

Each repair is weighed by a likelihood ratio, `scores.evidence`. A model with little skill, or a handful of
ratings, refuses nobody.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from affectune.core.labels import Labels
from affectune.head.examples import Examples
from affectune.head.scores import evidence, independent_ratings, informative_rows, mean_ccc

# The log likelihood ratios by which a repair must beat unrelated ratings, and the ratings as they are.
OVER_UNRELATED, OVER_GIVEN = 1.5, 3.0
# So many shifts are tried that one must gain this much more, and that few ratings fit one of them by chance.
SHIFT_PENALTY, LEAST_RATINGS_FOR_SHIFT = 0.5, 10
# Shifts up to the first are tolerated, since features and people both lag.
TOLERATED_SECONDS, MAX_SHIFT_SECONDS = 1, 30
# A shift is tried only if it keeps this share of the rated rows on the signals.
LEAST_OVERLAP = 0.7
# Ratings that reach this far through the signals once they are taken as minutes are in minutes.
MINUTES_REACH = (0.5, 1.1)
# Fewer different ratings than this can all be pleasant and aroused by chance.
LEAST_RATINGS_FOR_SCALE = 5
MAX_ROWS = 2400
# In the guide, how much better a repair must suit the prompts' aims, summed over the steps as a dot product.
OVER_AIMS = 0.75
# What the plane calls the ends of each axis.
POLES = (("unpleasant", "pleasant"), ("quiet", "energetic"))


class Mixup(NamedTuple):
    """A way to confuse the axes. It is worded twice: for a ratings file, and for the guide."""

    order: list[int]
    signs: list[int]
    in_a_file: str
    on_the_plane: str

    def repaired(self, ratings: np.ndarray) -> np.ndarray:
        return ratings[:, self.order] * self.signs


SWAPPED = Mixup(
    [1, 0], [1, 1], "valence and arousal look swapped; exchange the two columns", "exchange across and up"
)
REVERSED = Mixup(
    [0, 1],
    [-1, -1],
    "both signs look reversed; give +1 for pleasant and for aroused",
    "lie opposite to the prompts",
)
MIXUPS = (
    SWAPPED,
    REVERSED,
    Mixup(
        [0, 1], [-1, 1], "the sign of valence looks reversed; give +1 for pleasant", "exchange left and right"
    ),
    Mixup(
        [0, 1],
        [1, -1],
        "arousal looks reversed, and valence may be too; give +1 for aroused and for pleasant",
        "exchange up and down",
    ),
)


class Witness(NamedTuple):
    """What one encoder's generic model read at a recording's usable rows, and its skill on each axis."""

    encoder: str
    times: np.ndarray
    generic: np.ndarray
    skill: np.ndarray


def likely_mistake(labels: Labels, seconds: float, witnesses: Sequence[Witness]) -> str | None:
    """Name the cause and the remedy, if the `seconds` of signals clearly suit repaired ratings better."""
    if MINUTES_REACH[0] * seconds < 60 * labels.end.max() < MINUTES_REACH[1] * seconds:
        return (
            f"the ratings end at {labels.end.max():.3g} and the signals at {seconds:g} s, "
            "so their times look like minutes; give them in seconds"
        )
    comparisons = [_Comparison(labels.settled(), witness) for witness in witnesses]
    comparisons = [each for each in comparisons if each.rated_rows]
    if comparisons and _on_unit_scale(labels, comparisons):
        return "the ratings look like a scale of 0 to 1, where -1 to 1 is expected; give --scale 0:1"
    tolerated = range(-TOLERATED_SECONDS, TOLERATED_SECONDS + 1)
    as_given = max(sum(each.evidence(each.shifted(shift)) for each in comparisons) for shift in tolerated)
    best, cause = max([*_axis_repairs(comparisons), *_shifts(comparisons)])
    return cause if best > max(OVER_UNRELATED, as_given + OVER_GIVEN) else None


def belief_in(examples: Examples, skill: np.ndarray) -> float:
    """Give the weight, up to 1, of one recording's ratings: their likelihood over that of the likeliest slip.

    It answers evidence that is too weak to refuse anyone. A slip must also beat unrelated ratings, or those
    whom the generic model cannot read would lose most. One reversed axis is not weighed, since a weak one
    often runs against honest ratings.
    """
    generic, ratings = examples.generic, examples.ratings
    rows = max(map(informative_rows, generic.T, ratings.T))
    forms = ratings, SWAPPED.repaired(ratings), REVERSED.repaired(ratings)
    as_given, *repaired = (_both_axes(generic, form, skill, rows) for form in forms)
    return float(np.exp(min(max(as_given, 0) - max(repaired), 0)))


def against_aims(aims: ArrayLike, ratings: ArrayLike) -> str | None:
    """Say, in the plane's own words, how the guide's ratings run against its prompts; None if they do not.

    Both hold a (valence, arousal) for each rated step. Ratings that are merely weak or scattered pass, since
    a feeling need not come when it is asked for.
    """
    aims, ratings = np.reshape(aims, (-1, 2)), np.reshape(ratings, (-1, 2))
    mixup = max(MIXUPS, key=lambda each: np.sum(aims * each.repaired(ratings)))
    as_given, repaired = (aims * ratings).sum(axis=1), (aims * mixup.repaired(ratings)).sum(axis=1)
    if repaired.sum() < max(as_given.sum(), 0) + OVER_AIMS:
        return None
    clearest = np.argmax(repaired - as_given)
    return (
        f"Your ratings seem to {mixup.on_the_plane}: a prompt that was {_place(aims[clearest])} is rated "
        f"{_place(ratings[clearest])}. Unpleasant is left and pleasant right; quiet is down and energetic up."
    )


def _place(point: np.ndarray) -> str:
    """Name a point by the poles of the plane, such as "unpleasant and energetic"."""
    return " and ".join(poles[int(value > 0)] for value, poles in zip(point, POLES, strict=True) if value)


class _Comparison:
    """One witness beside the ratings, at every shift."""

    def __init__(self, labels: Labels, witness: Witness) -> None:
        first, last = labels.start.min() - MAX_SHIFT_SECONDS, labels.end.max() + MAX_SHIFT_SECONDS
        rows = np.flatnonzero((witness.times > first) & (witness.times <= last))
        rows = rows[:: 1 + len(rows) // MAX_ROWS]
        self.generic = witness.generic[rows]
        wanted = witness.times[rows] + np.arange(-MAX_SHIFT_SECONDS, MAX_SHIFT_SECONDS + 1)[:, None]
        moments, positions = np.unique(wanted, return_inverse=True)
        self._ratings = labels.at(moments, witness.encoder)[positions.reshape(wanted.shape)]
        self.ratings = self.shifted(0)
        self.rated_rows = _rated_rows(self.ratings)
        self.independent = max(map(independent_ratings, self.ratings.T))
        self._skill, self._rows = witness.skill, max(map(informative_rows, self.generic.T, self.ratings.T))

    def shifted(self, seconds: int) -> np.ndarray:
        """The rows' ratings, if the ratings' times are this late."""
        return self._ratings[MAX_SHIFT_SECONDS + seconds]

    def evidence(self, ratings: np.ndarray) -> float:
        """Give the log likelihood ratio of these ratings, on both axes."""
        return _both_axes(self.generic, ratings, self._skill, self._rows)


def _both_axes(generic: np.ndarray, ratings: np.ndarray, skill: np.ndarray, rows: float) -> float:
    return sum(evidence(*axis, rows) for axis in zip(generic.T, ratings.T, skill, strict=True))


def _axis_repairs(comparisons: Sequence[_Comparison]) -> Iterator[tuple[float, str]]:
    for mixup in MIXUPS:
        yield sum(each.evidence(mixup.repaired(each.ratings)) for each in comparisons), mixup.in_a_file


def _shifts(comparisons: Sequence[_Comparison]) -> Iterator[tuple[float, str]]:
    if all(each.independent < LEAST_RATINGS_FOR_SHIFT for each in comparisons):
        return
    for shift in range(-MAX_SHIFT_SECONDS, MAX_SHIFT_SECONDS + 1):
        kept = sum(_rated_rows(each.shifted(shift)) for each in comparisons)
        if kept >= LEAST_OVERLAP * sum(each.rated_rows for each in comparisons):
            cause = (
                f"the ratings look shifted, about {abs(shift)} s {'late' if shift > 0 else 'early'}; "
                "count their times from the recording's start"
            )
            yield sum(each.evidence(each.shifted(shift)) for each in comparisons) - SHIFT_PENALTY, cause


def _on_unit_scale(labels: Labels, comparisons: Sequence[_Comparison]) -> bool:
    """Never negative, on both sides of a half on each axis, and closer to the reading once stretched."""
    values = labels.values[np.isfinite(labels.values).all(axis=1)]
    if (values < 0).any() or len(np.unique(values, axis=0)) < LEAST_RATINGS_FOR_SCALE:
        return False
    gain = sum(
        mean_ccc(each.generic, 2 * each.ratings - 1) - mean_ccc(each.generic, each.ratings)
        for each in comparisons
    )
    return bool((values.min(axis=0) < 0.5).all() and (values.max(axis=0) > 0.5).all() and gain > 0)


def _rated_rows(ratings: np.ndarray) -> int:
    return int(np.isfinite(ratings).any(axis=1).sum())
