"""Other people's rated points in int8, and the search for those most like a person.

This is Distance Weighting Augmentation (DWA); docs/methods.md lists the departures from the paper.
"""

import math
from dataclasses import dataclass

import numpy as np

from affectune.head.examples import Examples

# So that searching and fitting take a bounded time.
MAX_QUERIES, MAX_BORROWED = 64, 160
# Ratings count as alike by exp(-this * their squared distance).
RATING_SHARPNESS = 10.0
# The search turns this many points into floats at a time, so that they stay in the processor's cache.
BLOCK_POINTS = 1024


@dataclass(frozen=True)
class Pool:
    """Each entry is one person's mean in one region of the plane. Any first part is a pool too."""

    # Shape (entries, dimensions). Times `step`, they are points of the head's space.
    centroids: np.ndarray
    step: np.ndarray
    # Shape (entries, 2): what the person said, and what the generic model said.
    ratings: np.ndarray
    generic: np.ndarray
    # A number for whose each is.
    people: np.ndarray

    @classmethod
    def quantise(
        cls, points: np.ndarray, ratings: np.ndarray, generic: np.ndarray, people: np.ndarray
    ) -> "Pool":
        """Make a pool from points in floats."""
        step = (np.abs(points).max(axis=0, initial=1e-6) / 126).astype(np.float32)
        centroids = np.rint(points / step).astype(np.int8)
        return cls(centroids, step, ratings.astype(np.float32), generic.astype(np.float32), people)

    def __len__(self) -> int:
        return len(self.centroids)

    def select(self, which: slice | np.ndarray) -> "Pool":
        return Pool(
            self.centroids[which], self.step, self.ratings[which], self.generic[which], self.people[which]
        )

    def within(self, budget_bytes: int) -> "Pool":
        """Give the first entries, as many as fit."""
        entry_bytes = sum(
            part[:1].nbytes for part in (self.centroids, self.ratings, self.generic, self.people)
        )
        return self.select(slice(budget_bytes // max(1, entry_bytes)))

    def like_rated(self, ratings: np.ndarray) -> np.ndarray:
        """Give weights for the entries, summing to 1, under which their ratings resemble these."""
        alike = _alike(self.ratings, ratings)
        return (alike / alike.sum(axis=0)).mean(axis=1).astype(np.float32)

    def nearest_people(self, own: Examples, mask: np.ndarray, count: int, at_random: bool = False) -> "Pool":
        """Give every region of the `count` people who were most like this one when they gave like ratings.

        That supplies what a short calibration lacks: the feelings which the person has not rated yet.
        `own` holds projected points, in the dimensions that `mask` keeps.
        """
        queries = own.select(slice(None, None, math.ceil(len(own.times) / MAX_QUERIES)))
        people = np.unique(self.people, return_inverse=True)[1]
        distances, likeness = np.zeros((2, people.max() + 1, len(queries.times)))
        for first in range(0, len(self), BLOCK_POINTS):
            block = slice(first, first + BLOCK_POINTS)
            points, whose = self.centroids[block] * (self.step * mask), people[block]
            # The person's own squared length is the same for everyone, so it is left out.
            squared = np.einsum("pd,pd->p", points, points)[:, None] - 2 * points @ queries.embedding.T
            alike = _alike(self.ratings[block], queries.ratings)
            starts = np.flatnonzero(np.diff(whose, prepend=-1))
            np.add.at(distances, whose[starts], np.add.reduceat(alike * squared, starts))
            np.add.at(likeness, whose[starts], np.add.reduceat(alike, starts))
        order = (distances / likeness).sum(axis=1).argsort()
        if at_random:
            order = np.random.default_rng(order).permutation(len(order))
        rank = order.argsort()[people]
        return self.select(rank.argsort(kind="stable")[: min(np.count_nonzero(rank < count), MAX_BORROWED)])


def _alike(ratings: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Give the likeness of each pair, over the axes that both have: shape (ratings, others)."""
    valence, arousal = (np.fmax((ratings[:, [axis]] - others[:, axis]) ** 2, 0) for axis in range(2))
    return np.exp(-RATING_SHARPNESS * (valence + arousal), dtype=float)
