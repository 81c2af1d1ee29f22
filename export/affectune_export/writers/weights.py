"""A network's weights as the writers take them, and as int8."""

from typing import NamedTuple

import numpy as np

# A matrix and its bias.
Pair = tuple[np.ndarray, np.ndarray]


class Weights(NamedTuple):
    """An encoder's weights. Gates go reset, update, new, as in torch."""

    embed: Pair
    # For each layer, the pair on its input and the pair on its state.
    layers: list[tuple[Pair, Pair]]
    output: Pair


def quantise_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round a matrix to whole numbers, with a step for each row that turns them back.

    Both engines multiply the two out in float: tflite-runtime's per-row int8 arithmetic is silently wrong.
    """
    step = (np.abs(matrix).max(axis=-1, keepdims=True, initial=1e-12) / 127).astype(np.float32)
    return np.rint(matrix / step).astype(np.int8), step
