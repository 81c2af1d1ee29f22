"""Gaussian process regression of one axis's ratings on the generic estimate g and the projected embedding x.

    rating = a * g + f(x, g) + noise
    k(i, j) = offset_variance + gain_variance * g_i * g_j + linear_variance * x_i . x_j
              + rbf_variance * exp(-|x_i - x_j|^2 / (2 * length_scale^2))
    cov(noise_i, noise_j) = exp(-|t_i - t_j| / noise_seconds) + JITTER * [i = j]

The mean function's scale a is 1 unless `mean_decay`, `pool_share` or `scale_matching` moves it. The offset
and the gain are the person's own, so borrowed points lack those terms; their noise has variance 1 / weight.
A copy of a row, as heard in another room, has noise of its own, of variance COPY_NOISE.
The posterior mean, a * g + k(x, X) (K + noise)^-1 (ratings - a * g), is inflated about the mean rating.
See Rasmussen and Williams, Gaussian Processes for Machine Learning (2006), sections 2.2 and 2.7.
"""

import math
from typing import NamedTuple

import numpy as np

from affectune.core.items import ROW_SECONDS
from affectune.head.examples import APART_SECONDS, Examples
from affectune.head.prior import Hyperparameters, Prior

# Longer calibrations are thinned to this, so that fitting and running take a bounded time.
MAX_OWN_ROWS = 256
# A block of features is used if this share of the rated rows has it: more gaps cost more than it adds.
LEAST_PRESENT = 0.85
# Past this many seconds of ratings, the pool's say falls.
FEW_SECONDS = 15.0
# Cross-validation holds out blocks of at least this long, and a margin, since neighbouring rows are alike.
BLOCK_SECONDS, MARGIN_SECONDS = 5.0, 1.6
MIN_BLOCKS, MAX_BLOCKS = 3, 12
JITTER, COPY_NOISE = 0.05, 5.0
# A whole calibration. The mean function's scale has settled by half of it.
FULL_SECONDS = 120.0
SETTLED_SECONDS = FULL_SECONDS / 2
# Scale matching answers a weak generic response by this power only, and keeps within these bounds.
RESPONSE_POWER, MIN_SCALE, MAX_SCALE = 0.6, 0.3, 2.0
# It starts where the generic estimate varies by the first share of the typical, and is whole at the second.
VARIETY_RAMP = (0.3, 0.8)
# Smaller exponents would give subnormal numbers, which are slow.
LEAST_EXPONENT = -30


class TrainingSet(NamedTuple):
    """A head's training points: the person's own rows, their copies, and those borrowed from the pool."""

    points: np.ndarray
    generic: np.ndarray
    ratings: np.ndarray
    # Of the person's own rows and their copies only; and how many of those are not copies.
    times: np.ndarray
    originals: int
    # The precision of a borrowed point, where that of one of the person's own rows is 1.
    pool_weight: float
    # What each dimension of a projected embedding is multiplied by: zero for a block that is not used.
    mask: np.ndarray


def training_set(examples: Examples, prior: Prior, copies: Examples | None = None) -> TrainingSet:
    """Project and thin the person's rows, and add their copies and what they borrow from the pool."""
    hyper, pool = prior.hyperparameters, prior.pool
    points, mask = _points(examples.embedding, prior)
    whole = examples._replace(embedding=points)
    own = _thinned(whole)
    originals = len(own.times)
    if copies:
        copies = copies.select(np.isin(copies.times, own.times))
        copies = copies._replace(embedding=prior.project(copies.embedding) * mask)
        own = Examples(*map(np.concatenate, zip(own, copies, strict=True)))
    if not (pool and hyper.pool_weight):
        return TrainingSet(own.embedding, own.generic, own.ratings, own.times, originals, 1.0, mask)
    borrowed = pool.nearest_people(whole, mask, hyper.neighbours, hyper.retrieval == "random")
    like_rated = borrowed.like_rated(own.ratings)

    def aligned(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return np.vstack([ours, theirs + hyper.pool_alignment * (ours.mean(axis=0) - like_rated @ theirs)])

    return TrainingSet(
        aligned(own.embedding, borrowed.centroids * (pool.step * mask)),
        aligned(own.generic, borrowed.generic),
        np.vstack([own.ratings, borrowed.ratings]),
        own.times,
        originals,
        hyper.pool_weight * min(1.0, FEW_SECONDS / (len(points) * ROW_SECONDS)),
        mask,
    )


def _points(embedding: np.ndarray, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
    """Give the projected rows and the mask, from whichever blocks the person's recordings have."""
    points = prior.project(embedding)
    if not len(prior.flags):
        return points, np.ones(points.shape[1], np.float32)
    present = embedding[:, prior.flags] > 0
    share = present.mean(axis=0)
    used = share >= min(LEAST_PRESENT, share.max())
    # Each block has an equal part in a distance, so those that are left are stretched to keep its size.
    mask = used * np.sqrt(len(np.unique(prior.flags)) / len(np.unique(prior.flags[used])), dtype=np.float32)
    means = (points * present).sum(axis=0) / present.sum(axis=0, dtype=np.float32).clip(min=1)
    return np.where(present, points, means) * mask, mask


def _thinned(examples: Examples) -> Examples:
    """Pick evenly spread rows, with room for every recording, since a correction is only ten rows long."""
    if len(examples.times) <= MAX_OWN_ROWS:
        return examples
    recording = np.cumsum(np.diff(examples.times, prepend=-np.inf) >= APART_SECONDS) - 1
    worth = np.cumsum(np.bincount(recording)[recording] ** -0.5)
    return examples.select(np.unique(np.searchsorted(worth, np.linspace(worth[0], worth[-1], MAX_OWN_ROWS))))


class Solution(NamedTuple):
    """One axis: estimate = offset + gain * generic + point @ slope + rbf_kernel @ weights."""

    offset: float
    gain: float
    slope: np.ndarray
    weights: np.ndarray


def rbf_kernel(
    points: np.ndarray, others: np.ndarray, squares: np.ndarray, length_scale: float
) -> np.ndarray:
    """Give the Gaussian kernel, of shape (points, others). `squares` holds the others' squared lengths."""
    squared_distances = (points * points).sum(axis=1, keepdims=True) + squares - 2 * points @ others.T
    return np.exp(squared_distances * (-0.5 / length_scale**2))


def _rms(values: np.ndarray) -> float:
    return math.sqrt(values @ values / len(values) + 1e-4)


def _matched_scale(
    ratings: np.ndarray, generic: np.ndarray, prior: Prior, axis: int, seconds: float
) -> float:
    """Scale the generic estimate up for someone who rates boldly, or whose signals move less."""
    if not prior.hyperparameters.scale_matching:
        return 1.0
    typical_rating, typical_generic = prior.typical_rms[:, axis]
    boldness, response = _rms(ratings) / typical_rating, _rms(generic) / typical_generic
    # One long mood says little about that, however many rows it has.
    variety = (
        ratings.var() / _rms(ratings) ** 2 * np.interp(generic.std() / typical_generic, VARIETY_RAMP, (0, 1))
    )
    power = prior.hyperparameters.scale_matching * variety * min(1.0, seconds / SETTLED_SECONDS)
    return min(max((boldness / response**RESPONSE_POWER) ** power, MIN_SCALE), MAX_SCALE)


class Covariance(NamedTuple):
    """The costly part of a fit, which two axes share if they are rated on the same points."""

    rated: np.ndarray
    # How many of those are the person's own, with their copies and without.
    own: int
    originals: int
    centre: np.ndarray
    centred: np.ndarray
    # K, without the gain's term, which differs between the axes; and (K + noise)^-1.
    kernel: np.ndarray
    inverse: np.ndarray


def covariance_of(training: TrainingSet, hyper: Hyperparameters, rated: np.ndarray) -> Covariance:
    """Build and invert the covariance of the training points with these numbers."""
    originals, own = np.searchsorted(rated, [training.originals, len(training.times)]).tolist()
    points, times = training.points[rated], training.times[rated[:originals]]
    centre = points[:own].mean(axis=0)
    centred = points - centre

    rbf = rbf_kernel(points, points, (points**2).sum(axis=1), hyper.length_scale)
    kernel = hyper.rbf_variance * rbf.astype(float)
    if hyper.linear_variance:
        kernel += hyper.linear_variance * (centred @ centred.T)
    kernel[:own, :own] += hyper.offset_variance
    counts = originals, own - originals, len(rated) - own
    noise = np.diag(np.repeat([JITTER, COPY_NOISE, 1 / training.pool_weight], counts))
    noise[:originals, :originals] += np.exp(
        np.maximum(-np.abs(times[:, None] - times) / hyper.noise_seconds, LEAST_EXPONENT)
    )
    return Covariance(rated, own, originals, centre, centred, kernel, np.linalg.inv(kernel + noise))


def _blocks(ratings: np.ndarray, count: int) -> list[np.ndarray]:
    """Split the rows into about `count` blocks. None ends within a rating, whose rest would give it away."""
    rows = np.arange(len(ratings))
    changes = 1 + np.flatnonzero(np.diff(np.nan_to_num(ratings), axis=0).any(axis=1))
    even = [block[0] for block in np.array_split(rows, min(count, len(rows)))[1:]]
    return np.split(rows, sorted({changes[np.abs(changes - edge).argmin()] for edge in even}))


def solve(
    covariance: Covariance, training: TrainingSet, prior: Prior, axis: int, seconds: float, check: bool
) -> tuple[Solution, np.ndarray]:
    """Give the posterior mean, and each own row's estimate without its block of time (NaN where unrated)."""
    hyper = prior.hyperparameters
    rated, own, originals, centre, centred, kernel, inverse = covariance
    times, is_own = training.times[rated[:own]], np.arange(len(rated)) < own
    generic, ratings = training.generic[rated, axis].astype(float), training.ratings[rated, axis]
    if hyper.gain_variance:  # A term of rank one needs no new inverse (Sherman and Morrison).
        term = math.sqrt(hyper.gain_variance) * generic * is_own
        solved = inverse @ term
        kernel = kernel + np.outer(term, term)
        inverse = inverse - np.outer(solved, solved / (1 + term @ solved))

    decayed = 1 - hyper.mean_decay * min(1.0, seconds / SETTLED_SECONDS)
    if len(rated) > own:
        decayed *= 1 - hyper.pool_share

    def mean_function(seen: np.ndarray) -> tuple[float, float, np.ndarray]:
        """From the own rows that are seen: the mean rating, the scale a, and the residuals."""
        scale = decayed * _matched_scale(ratings[seen], generic[seen], prior, axis, seconds)
        return ratings[seen].mean(), scale, ratings - np.where(is_own, scale, decayed) * generic

    rows = np.arange(originals)
    held_out = np.full(training.originals, np.nan)
    if check:
        count = int(seconds / max(BLOCK_SECONDS, hyper.noise_seconds / 2))
        for block in _blocks(training.ratings[rated[rows]], min(max(count, MIN_BLOCKS), MAX_BLOCKS)):
            near = (times > times[block[0]] - MARGIN_SECONDS) & (times < times[block[-1]] + MARGIN_SECONDS)
            level, scale, residuals = mean_function(rows if near.all() else rows[~near[rows]])
            alpha, hidden = inverse @ residuals, np.flatnonzero(near)
            # Leaving a block out needs no new inverse.
            alpha -= inverse[:, hidden] @ np.linalg.solve(inverse[np.ix_(hidden, hidden)], alpha[hidden])
            estimates = scale * generic[block] + kernel[block] @ alpha
            held_out[rated[block]] = level + hyper.inflation * (estimates - level)
    level, scale, residuals = mean_function(rows)
    alpha = inverse @ residuals

    slope = hyper.linear_variance * (alpha @ centred)
    offset = hyper.offset_variance * alpha[:own].sum() - centre @ slope
    gain = scale + hyper.gain_variance * (alpha[:own] @ generic[:own])
    weights = np.zeros(len(training.points))
    weights[rated] = hyper.rbf_variance * alpha
    inflation = hyper.inflation
    solution = Solution(
        level + inflation * (offset - level), inflation * gain, inflation * slope, inflation * weights
    )
    return solution, held_out.clip(-1, 1)
