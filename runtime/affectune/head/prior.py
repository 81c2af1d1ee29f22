"""What training learnt about calibrating one encoder: the head's settings, and an int8 pool of other people.

Searching the pool is Distance Weighting Augmentation (DWA); docs/methods.md lists the departures.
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


@dataclass(frozen=True)
class Hyperparameters:
    """The settings of the Gaussian process in `regression`. Variances are relative to a rating's noise."""

    offset_variance: float = 0.3
    gain_variance: float = 1.0
    linear_variance: float = 2.0
    rbf_variance: float = 10.0
    # Of the RBF kernel, where two of a person's rows lie about 1.4 apart.
    length_scale: float = 0.85
    # The time constant with which the noise in ratings decorrelates.
    noise_seconds: float = 0.1
    # From 0 to 1: how far the mean function is scaled to the size of the person's ratings.
    scale_matching: float = 0.0
    # The share of the mean function that has gone by the time a minute is rated.
    mean_decay: float = 0.5
    # A posterior mean varies less than its target, which concordance punishes; this widens it again.
    inflation: float = 1.4
    # With less than this rated, the generic model stays.
    least_seconds: float = 8.0
    # How far a person's check may fall before the generic estimate outweighs the head.
    check_allowance: float = 0.7
    # How many people are borrowed.
    neighbours: int = 8
    # "nearest", or "random", which shows what the search adds.
    retrieval: str = "nearest"
    # The precision of a borrowed point, where that of one of the person's own rows is 1.
    pool_weight: float = 0.1
    # The share of the mean function that borrowed points stand in for.
    pool_share: float = 0.0
    # How far borrowed points are moved to the person, from 0 to 1, where the metric tells people apart.
    pool_alignment: float = 0.0
    # The standard deviation of people's usual readings. With it, each person finds their own zero.
    zero_spread: float = 0.0


@dataclass(frozen=True)
class Prior:
    """What training learnt about calibrating one encoder: a metric, the skill to expect, and the pool."""

    hyperparameters: Hyperparameters
    # See `project`. The projection has shape (columns, dimensions).
    origin: np.ndarray
    projection: np.ndarray
    # For each dimension, the embedding's column that is 1 where its block is usable.
    flags: np.ndarray
    # For each axis, the typical root mean square of a calibration's ratings, and of its generic estimates.
    typical_rms: np.ndarray
    # For each axis, on people held out of training: concordance without calibration, and with it.
    # NaN for an axis whose ratings were absent or constant.
    skill: np.ndarray
    # Of the log standard deviation, without calibration and with it: shape (2, terms, axes).
    sd_coefficients: np.ndarray
    pool: Pool | None = None

    def project(self, embedding: np.ndarray) -> np.ndarray:
        """Turn embeddings into points of the space in which the kernels measure distance."""
        return (embedding - self.origin) @ self.projection


# The fields that a model stores as arrays.
ARRAYS = ("origin", "projection", "flags", "typical_rms", "skill", "sd_coefficients")
