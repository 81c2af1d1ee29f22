"""What training learnt about calibrating one encoder."""

from dataclasses import dataclass

import numpy as np

from affectune.personal.pool import Pool


@dataclass(frozen=True)
class Recipe:
    """The head's freedom. The first five are variances, relative to that of a rating's slow error."""

    offset: float = 0.3
    gain: float = 1.0
    linear: float = 0.3
    local: float = 1.0
    jitter: float = 0.3
    # How far a rating's influence reaches in the embedding, where two rows lie about 1.4 apart.
    reach: float = 1.0
    # The seconds over which a rating's error stays the same.
    memory: float = 2.0
    # Least squares shrinks the spread of estimates; this widens it again.
    spread: float = 1.25
    distance: str = "l2"
    neighbours: int = 2
    # What a pool segment at distance zero counts for, beside one of the person's own ratings.
    pool_weight: float = 0.1


@dataclass(frozen=True)
class Prior:
    recipe: Recipe
    # Embeddings are compared as (embedding - centre) * metric.
    centre: np.ndarray
    metric: np.ndarray
    # For each axis, on people held out of training: concordance without calibration, and with it.
    skill: np.ndarray
    # The coefficients of the log standard deviation, without calibration and with it: shape (2, terms, axes).
    doubt: np.ndarray
    pool: Pool | None = None

    def place(self, embedding: np.ndarray) -> np.ndarray:
        return (embedding - self.centre) * self.metric
