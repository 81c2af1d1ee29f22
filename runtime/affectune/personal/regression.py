"""The correction to the generic estimate: a Gaussian process on its residual, solved in closed form."""

import math
from typing import NamedTuple

import numpy as np

from affectune.personal.examples import Examples
from affectune.personal.pool import SEGMENT_ROWS
from affectune.personal.prior import Prior
from affectune.signals import ROW_SECONDS

# Beyond this many, neighbouring rows are averaged, so fitting and running take a bounded time.
MAX_ANCHORS = 256
MAX_QUERIES = 48
# The check holds out blocks of at least this long, with a margin on each side, as neighbouring rows are alike.
BLOCK_SECONDS, MARGIN_SECONDS, MAX_BLOCKS = 5.0, 1.6, 12
# The share of a rating's error that is new at every row.
JITTER = 0.05
# Two minutes are a full calibration; past a quarter of a minute, the pool's say falls as ratings grow.
FULL_SECONDS, FEW_SECONDS = 120.0, 15.0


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
    weight = recipe.pool_weight * min(1.0, FEW_SECONDS / (len(examples.times) * ROW_SECONDS)) ** 2
    chosen, which = np.unique(found.ravel(), return_inverse=True)
    weights = np.bincount(which, weight * np.exp(-0.5 * apart.ravel() / recipe.reach**2))
    return Anchors(
        np.vstack([anchors.places, pool.centroids[chosen] * pool.step]),
        np.vstack([own.generic, pool.generic[chosen]]),
        np.vstack([own.ratings, pool.ratings[chosen]]),
        own.times,
        np.maximum(weights, 1e-9),
    )


def _size(values: np.ndarray) -> float:
    return math.sqrt(values @ values / len(values) + 1e-4)


def _amplitude(ratings: np.ndarray, generic: np.ndarray, prior: Prior, axis: int, seconds: float) -> float:
    """People who rate more boldly than most get a larger reading, as do those whose signals move less."""
    boldness, response = _size(ratings) / prior.usual[0, axis], _size(generic) / prior.usual[1, axis]
    # One long mood says little about that, however many rows it has.
    variety = (
        ratings.var() / _size(ratings) ** 2 * min(max(2 * generic.std() / prior.usual[1, axis] - 0.6, 0), 1)
    )
    power = prior.recipe.match * variety * min(1.0, 2 * seconds / FULL_SECONDS)
    return min(max((boldness / response**0.6) ** power, 0.3), 2.0)


def solve(
    anchors: Anchors, prior: Prior, axis: int, seconds: float, check: bool
) -> tuple[Solution, np.ndarray]:
    """The solution, and each own anchor's estimate made without its block of time (NaN where unrated)."""
    recipe = prior.recipe
    rated = np.flatnonzero(~np.isnan(anchors.ratings[:, axis]))
    own = int(np.searchsorted(rated, len(anchors.times)))
    places, times = anchors.places[rated], anchors.times[rated[:own]]
    generic, ratings = anchors.generic[rated, axis].astype(float), anchors.ratings[rated, axis]
    centre = places[:own].mean(axis=0)
    centred = places - centre

    kernel = recipe.local * likeness(places, places, (places**2).sum(axis=1), recipe.reach).astype(float)
    kernel += recipe.linear * (centred @ centred.T)
    # An offset and a gain belong to the person, so the pool says nothing of them.
    kernel[:own, :own] += recipe.offset + recipe.gain * np.outer(generic[:own], generic[:own])
    noisy = kernel + np.diag(
        np.append(np.full(own, JITTER), 1 / anchors.weights[rated[own:] - len(anchors.times)])
    )
    noisy[:own, :own] += np.exp(np.maximum(-np.abs(times[:, None] - times) / recipe.memory, -30))

    keep = 1 - recipe.release * min(1.0, seconds / 60)

    def start(seen: np.ndarray) -> tuple[float, float, np.ndarray]:
        """From the own anchors that are seen: the mean rating, the amplitude, and what is left to explain."""
        amplitude = keep * _amplitude(ratings[seen], generic[seen], prior, axis, seconds)
        scale = np.where(np.arange(len(rated)) < own, amplitude, keep)
        return ratings[seen].mean(), amplitude, ratings - scale * generic

    everyone = np.arange(own)
    unseen = np.full(len(anchors.times), np.nan)
    if check:
        inverse = np.linalg.inv(noisy)
        blocks = min(max(int(seconds / max(BLOCK_SECONDS, recipe.memory / 2)), 3), MAX_BLOCKS)
        for block in np.array_split(everyone, min(blocks, own)):
            near = (times > times[block[0]] - MARGIN_SECONDS) & (times < times[block[-1]] + MARGIN_SECONDS)
            level, amplitude, residual = start(everyone if near.all() else everyone[~near])
            weights, hidden = inverse @ residual, everyone[near]
            # Leaving a block out needs no new inverse.
            weights -= inverse[:, hidden] @ np.linalg.solve(inverse[np.ix_(hidden, hidden)], weights[hidden])
            estimates = amplitude * generic[block] + kernel[block] @ weights
            unseen[rated[block]] = level + recipe.spread * (estimates - level)
    level, amplitude, residual = start(everyone)
    weights = inverse @ residual if check else np.linalg.solve(noisy, residual)

    slope = recipe.linear * (weights @ centred)
    offset = recipe.offset * weights[:own].sum() - centre @ slope
    gain = amplitude + recipe.gain * (weights[:own] @ generic[:own])
    local = np.zeros(len(anchors.places))
    local[rated] = recipe.local * weights
    spread = recipe.spread
    return Solution(
        level + spread * (offset - level), spread * gain, spread * slope, spread * local
    ), unseen.clip(-1, 1)
