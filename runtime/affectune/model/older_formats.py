"""Brings what models of formats 1 and 2 stored into today's form, as they are loaded."""

from typing import Any

import numpy as np

HYPERPARAMETERS = {
    "offset": "offset_variance",
    "gain": "gain_variance",
    "linear": "linear_variance",
    "local": "rbf_variance",
    "reach": "length_scale",
    "memory": "noise_seconds",
    "match": "scale_matching",
    "release": "mean_decay",
    "spread": "inflation",
}
ARRAYS = {"middle": "origin", "usual": "typical_rms", "doubt": "sd_coefficients"}
# Today's check holds out whole ratings, and scores lower. A head that gained so much in training is spared.
CLEAR_GAIN, SMALL_ALLOWANCE = 0.05, 0.03
# A pool of format 1 does not say whose each segment is, so each is a donor. The nearest are all alike.
SEGMENT_BORROWING = {"neighbours": 96, "retrieval": "random", "pool_weight": 0.03, "pool_alignment": 1.0}


def upgrade_prior(
    entry: dict[str, Any], arrays: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Give an encoder's hyperparameters and arrays, from its entry in a manifest of any format."""
    stored = entry.get("hyperparameters") or entry["recipe"]
    hyperparameters = {HYPERPARAMETERS.get(name, name): value for name, value in stored.items()}
    arrays = {ARRAYS.get(name, name): array for name, array in arrays.items()}
    hyperparameters.pop("distance", None)
    if "projection" not in arrays:
        # Each column was scaled, and the result shortened along the directions in which noise moves it.
        metric, nuisance = arrays["metric"], arrays["nuisance"]
        shortening = np.eye(len(metric), dtype=np.float32) - nuisance @ nuisance.T
        arrays |= {"projection": metric[:, None] * shortening, "flags": np.empty(0, int)}
        hyperparameters |= SEGMENT_BORROWING
        if (gain := np.nanmean(arrays["skill"][1] - arrays["skill"][0])) <= CLEAR_GAIN:
            hyperparameters["check_allowance"] = SMALL_ALLOWANCE + gain
    return {name: value for name, value in hyperparameters.items() if value is not None}, arrays


def upgrade_pool(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Give a pool's arrays, from those of any format."""
    kept = {name: array for name, array in arrays.items() if name != "frames"}
    return {"people": np.arange(len(arrays["centroids"]), dtype=np.int32), **kept}
