"""A person's rated rows, as a head learns from them."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

import numpy as np

# Recordings are put this far apart on one clock, so that nothing carries from one to the next.
APART_SECONDS = 1e4
# Two recordings hold the same signal if their moves have this mean cosine over at least so many rows.
LEAST_COSINE, LEAST_SHARED_ROWS = 0.5, 16
# The rows that vote on the lag between them.
PROBES = 64


class Examples(NamedTuple):
    times: np.ndarray
    embedding: np.ndarray
    # Shape (rows, 2). A rating is NaN where that axis was not rated.
    generic: np.ndarray
    ratings: np.ndarray
    quality: np.ndarray

    def select(self, rows: slice | np.ndarray) -> "Examples":
        return Examples(*(part[rows] for part in self))

    def rated(self) -> "Examples":
        return self.select(~np.isnan(self.ratings).all(axis=1))


def chain(recordings: Sequence[Examples], originals: Sequence[Examples] = ()) -> Examples:
    """Put recordings on one clock. Copies go where their `originals` do."""
    placed, end = [], 0.0
    for examples, original in zip(recordings, originals or recordings, strict=True):
        placed.append(examples._replace(times=examples.times + end))
        end += original.times.max(initial=0) + APART_SECONDS
    return Examples(*map(np.concatenate, zip(*placed, strict=True)))


def once_each(recordings: Mapping[str, Examples], live: Container[str] = ()) -> dict[str, Examples]:
    """Keep a row that several recordings share in the last only: twins would pass the check by copying.

    Those heard `live` are not searched for each other's sound, which would cost their number squared.
    """
    seen: set[tuple[float, float]] = set()
    kept: dict[str, Examples] = {}
    long: dict[str, Examples] = {}
    for name, examples in reversed(list(recordings.items())):
        sums = examples.embedding.sum(axis=1).round(4)
        marks = list(zip(examples.times.tolist(), sums.tolist(), strict=True))
        fresh = np.array([mark not in seen for mark in marks], bool)
        seen.update(marks)
        if len(marks) >= LEAST_SHARED_ROWS:
            for later in (other for other in long if not (name in live and other in live)):
                fresh &= ~_heard_again(examples, long[later])
            long[name] = examples
        kept[name] = examples.select(fresh)
    return kept


def _heard_again(earlier: Examples, later: Examples) -> np.ndarray:
    """The rows of `earlier` whose signal is in `later` too, though in another format or cut elsewhere.

    From row to row, two recordings of one sound move alike at some lag. Two sounds do not, even if one person
    reads the same script twice.
    """
    # One of them may lack a block of features.
    shared = (np.ptp(earlier.embedding, axis=0) > 0) & (np.ptp(later.embedding, axis=0) > 0)
    ours, theirs = _moves(earlier.embedding[:, shared]), _moves(later.embedding[:, shared])
    probes = slice(None, None, 1 + len(ours) // PROBES)
    nearest = (ours[probes] @ theirs.T).argmax(axis=1)
    lags, votes = np.unique(later.times[1:][nearest] - earlier.times[1:][probes], return_counts=True)
    times = earlier.times + lags[votes.argmax()]
    _, here, there = np.intersect1d(times[1:], later.times[1:], return_indices=True)
    if len(here) < LEAST_SHARED_ROWS or (ours[here] * theirs[there]).sum(axis=1).mean() < LEAST_COSINE:
        return np.zeros(len(times), bool)
    return np.isin(times, later.times)


def _moves(embedding: np.ndarray) -> np.ndarray:
    """The direction from each row to the next, with every column given the same say."""
    moves = np.diff(embedding, axis=0)
    moves /= moves.std(axis=0) + 1e-6
    return moves / (np.linalg.norm(moves, axis=1, keepdims=True) + 1e-6)
