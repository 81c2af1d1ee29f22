"""What training learnt about calibrating one encoder."""

from dataclasses import dataclass

import numpy as np

from affectune.head.pool import Pool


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
