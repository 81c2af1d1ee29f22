"""Weights as int8."""

import numpy as np


def quantise_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and a step for each row that turns them back.

    Both engines multiply the two out in float: tflite-runtime's per-row int8 arithmetic is silently wrong.
    """
    step = (np.abs(matrix).max(axis=-1, keepdims=True, initial=1e-12) / 127).astype(np.float32)
    return np.rint(matrix / step).astype(np.int8), step
