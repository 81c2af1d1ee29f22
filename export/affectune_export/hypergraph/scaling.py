"""Putting features on one scale, with each person's own level taken out. No rating is used."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

TAIL = 0.01
LARGEST_SCORE = 4


class Standardiser:
    """Z-scores of columns whose outer 1% is clipped, so that one artefact cannot flatten a feature."""

    def __init__(self, values: np.ndarray) -> None:
        ordered = np.sort(_finite(values), axis=0)
        count = np.maximum(np.isfinite(ordered).sum(axis=0), 1)
        tail = (TAIL * count).astype(int)
        low, high = np.take_along_axis(ordered, np.array([tail, count - 1 - tail]), 0)
        self.low, self.width = low, np.where(high > low, high - low, np.inf)
        unit = self._unit(ordered)
        self.mean = np.nansum(unit, axis=0) / count
        self.spread = _spread(unit - self.mean)

    def _unit(self, values: np.ndarray) -> np.ndarray:
        return np.clip((_finite(values) - self.low) / self.width, 0, 1)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (self._unit(values) - self.mean) / self.spread


class Scaled(NamedTuple):
    # Zero where a value is missing.
    values: np.ndarray
    # Whether each trial has any value of this modality.
    present: np.ndarray
    # Each person's level, which was taken out of their values; NaN if they have none.
    levels: np.ndarray


class Scaler:
    """One modality's scale, learned from a study and reusable for later trials."""

    def __init__(self, values: np.ndarray, people: sparse.csr_array) -> None:
        """`people` has a row of zeros and ones for each person, marking their trials."""
        self.standardise = Standardiser(values)
        scores = self.standardise(values)
        self.spread = _spread(scores - people.T @ np.nan_to_num(group_means(people, scores, 1)))

    def __call__(
        self, values: np.ndarray, people: sparse.csr_array, known: np.ndarray | None = None
    ) -> Scaled:
        """`known` holds levels found earlier, and NaN for those to be taken from these trials."""
        scores = self.standardise(values)
        # One imagined trial at the study's mean keeps a person's few trials from cancelling themselves.
        levels = group_means(people, scores, 1)
        if known is not None:
            levels = np.where(np.isnan(known), levels, known)
        centred = np.nan_to_num((scores - people.T @ np.nan_to_num(levels)) / self.spread, copy=False)
        return Scaled(centred.clip(-LARGEST_SCORE, LARGEST_SCORE), np.isfinite(scores).any(axis=1), levels)


def group_means(groups: sparse.csr_array, values: np.ndarray, zeros: int = 0) -> np.ndarray:
    """Each group's mean of its finite values and so many extra zeros; NaN where it has no value."""
    known = np.isfinite(values)
    counts = groups @ known
    return groups @ np.where(known, values, 0) / np.where(counts > 0, counts + zeros, np.nan)


def _finite(values: np.ndarray) -> np.ndarray:
    values = np.asarray(values, float)
    return np.where(np.abs(values) < 1e300, values, np.nan)


def _spread(centred: np.ndarray) -> np.ndarray:
    spread = np.sqrt(np.nansum(centred**2, axis=0) / np.maximum(np.isfinite(centred).sum(axis=0), 1))
    return np.where(spread > 0, spread, 1)
