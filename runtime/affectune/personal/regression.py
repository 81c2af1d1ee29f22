"""The correction to the generic estimate: a Gaussian process on its residual, solved in closed form."""

import math
from typing import NamedTuple

import numpy as np

from affectune.personal.examples import Examples
from affectune.personal.pool import SEGMENT_ROWS
from affectune.personal.prior import Prior, Recipe

# Beyond this many, neighbouring rows are averaged, so fitting and running take a bounded time.
MAX_ANCHORS = 256
MAX_QUERIES = 48
CHECK_BLOCKS = 10


class Anchors(NamedTuple):
    """Rated points that the correction rests on: the person's own, and then those from the pool."""

    places: np.ndarray
    generic: np.ndarray
    ratings: np.ndarray
    # Of the person's own only.
    times: np.ndarray
    # Of those from the pool only: what each counts for.
    weights: np.ndarray


class Solution(NamedTuple):
    """One axis: estimate = offset + gain * generic + place @ slope + likeness @ weights."""

    offset: float
    gain: float
    slope: np.ndarray
    weights: np.ndarray


def likeness(places: np.ndarray, anchors: np.ndarray, squares: np.ndarray, reach: float) -> np.ndarray:
    """Between 0 and 1 for each place and anchor; `squares` holds the anchors' squared lengths."""
    apart = np.einsum("rc,rc->r", places, places)[:, None] + squares - 2 * places @ anchors.T
    return np.exp(apart * (-0.5 / reach**2))


def _averaged(examples: Examples) -> Examples:
    size = math.ceil(len(examples.times) / MAX_ANCHORS)
    if size == 1:
        return examples
    # A short mean keeps each anchor like a row; the mean of a long stretch would be like none.
    firsts = np.arange(0, len(examples.times), size)
    seconds = np.minimum(firsts + 1, len(examples.times) - 1)
    together = examples.times[seconds] - examples.times[firsts] < 1
    seconds = np.where(together, seconds, firsts)
    mean = Examples(*((part[firsts] + part[seconds]) / 2 for part in examples))
    return mean._replace(ratings=np.where(np.isnan(mean.ratings), examples.ratings[firsts], mean.ratings))


def gather(examples: Examples, prior: Prior) -> Anchors:
    """The person's rated rows, and for each of their segments the nearest in the pool."""
    own, recipe, pool = _averaged(examples), prior.recipe, prior.pool
    anchors = Anchors(prior.place(own.embedding), own.generic, own.ratings, own.times, np.empty(0))
    count = len(examples.times) // SEGMENT_ROWS
    if not (pool and recipe.pool_weight and count):
        return anchors
    firsts = np.arange(0, count, math.ceil(count / MAX_QUERIES)) * SEGMENT_ROWS
    segments = prior.place(examples.embedding[firsts[:, None] + np.arange(SEGMENT_ROWS)])
    found, _ = pool.nearest(segments, recipe.neighbours, recipe.distance)
    # Whichever distance found it, a segment counts for less the further it lies.
    apart = ((pool.centroids[found] * pool.step - segments.mean(axis=1, keepdims=True)) ** 2).sum(axis=2)
    chosen, which = np.unique(found.ravel(), return_inverse=True)
    weights = np.bincount(which, recipe.pool_weight * np.exp(-0.5 * apart.ravel() / recipe.reach**2))
    return Anchors(
        np.vstack([anchors.places, pool.centroids[chosen] * pool.step]),
        np.vstack([own.generic, pool.generic[chosen]]),
        np.vstack([own.ratings, pool.ratings[chosen]]),
        own.times,
        np.maximum(weights, 1e-9),
    )


def solve(anchors: Anchors, recipe: Recipe, axis: int, check: bool = True) -> tuple[Solution, np.ndarray]:
    """The solution, and for each own anchor the estimate made without its block of time (NaN where unrated)."""
    rated = np.flatnonzero(~np.isnan(anchors.ratings[:, axis]))
    own = int(np.searchsorted(rated, len(anchors.times)))
    places, generic, ratings = (
        anchors.places[rated],
        anchors.generic[rated, axis],
        anchors.ratings[rated, axis],
    )
    times = anchors.times[rated[:own]]
    centre = places[:own].mean(axis=0)
    centred = places - centre

    kernel = recipe.local * likeness(places, places, (places**2).sum(axis=1), recipe.reach).astype(float)
    kernel += recipe.linear * (centred @ centred.T)
    # An offset and a gain belong to the person, so the pool says nothing of them.
    kernel[:own, :own] += recipe.offset + recipe.gain * np.outer(generic[:own], generic[:own])
    noisy = kernel + np.diag(
        np.append(np.full(own, recipe.jitter), 1 / anchors.weights[rated[own:] - len(anchors.times)])
    )
    noisy[:own, :own] += np.exp(-np.abs(times[:, None] - times) / recipe.memory)

    level, residual = ratings[:own].mean(), ratings - generic
    unseen = np.full(len(anchors.times), np.nan)
    if check:
        inverse = np.linalg.inv(noisy)
        weights = inverse @ residual
        for block in np.array_split(np.arange(own), min(CHECK_BLOCKS, own)):
            without = weights - inverse[:, block] @ np.linalg.solve(
                inverse[np.ix_(block, block)], weights[block]
            )
            unseen[rated[block]] = generic[block] + kernel[block] @ without
    else:
        weights = np.linalg.solve(noisy, residual)

    slope = recipe.linear * (weights @ centred)
    offset = recipe.offset * weights[:own].sum() - centre @ slope
    gain = 1 + recipe.gain * (weights[:own] @ generic[:own])
    everywhere = np.zeros(len(anchors.places))
    everywhere[rated] = recipe.local * weights
    spread = recipe.spread
    solution = Solution(level + spread * (offset - level), spread * gain, spread * slope, spread * everywhere)
    return solution, level + spread * (unseen - level)
