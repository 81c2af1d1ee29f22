"""Building the pool: each training person's mean point in each region of the plane that they rated."""

from collections.abc import Mapping

import numpy as np

from affectune.head.examples import Examples
from affectune.head.pool import Pool
from affectune.head.prior import Prior

RATING_BINS = np.array([-0.5, -0.15, 0.15, 0.5])
# The mean of fewer rows is mostly noise.
LEAST_ROWS = 4


def regions(ratings: np.ndarray) -> list[np.ndarray]:
    """The rows in each cell of the valence-arousal plane that has any. An unrated axis has its own bin."""
    bins = np.where(np.isnan(ratings), -1, np.digitize(ratings, RATING_BINS))
    cells = bins @ [1, len(RATING_BINS) + 2]
    return [np.flatnonzero(cells == cell) for cell in np.unique(cells)]


def build_pool(people: Mapping[str, Examples], prior: Prior, budget_bytes: int, seed: int) -> Pool | None:
    """People come whole and in a random order, so that any first part is a pool too, and names nobody."""
    rated, entries = list(people.values()), []
    for number, index in enumerate(np.random.default_rng(seed).permutation(len(rated))):
        own = rated[index]
        parts = prior.project(own.embedding), own.ratings, own.generic
        entries += [
            (number, *(part[rows].mean(axis=0) for part in parts))
            for rows in regions(own.ratings)
            if len(rows) >= LEAST_ROWS
        ]
    if not entries:
        return None
    numbers, points, ratings, generic = map(np.array, zip(*entries, strict=True))
    return Pool.quantise(points, ratings, generic, numbers.astype(np.int32)).within(budget_bytes) or None
