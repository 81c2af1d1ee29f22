"""Exact cosine nearest neighbours, a block of rows at a time."""

import numpy as np

BLOCK_CELLS = 1 << 22
# The search runs in single precision, so a few more are kept and ranked again in double.
SPARE = 3


def directions(scaled: np.ndarray) -> np.ndarray:
    """Make unit rows. A constant coordinate is added, or a lone feature's cosine could only be 1 or -1."""
    lifted = np.column_stack([scaled, np.ones(len(scaled))])
    return lifted / np.linalg.norm(lifted, axis=1, keepdims=True)


def nearest(queries: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
    """Find for each unit row of `queries` the `count` most alike unit `points`, nearest first."""
    kept = min(count + SPARE, len(points))
    # The best points lie in the groups with the best maxima, and maxima are far cheaper than a selection.
    size = max(1, int((len(points) / max(kept, 1)) ** 0.5 / 2))
    groups = -(-len(points) // size)
    padded = np.zeros((points.shape[1], groups * size), np.float32)
    padded[:, : len(points)] = points.T
    found = np.empty((len(queries), min(count, kept)), np.intp)
    step = max(1, BLOCK_CELLS // max(groups * size, 2 * kept * points.shape[1], 1))
    for start in range(0, len(queries) if kept else 0, step):
        block = queries[start : start + step]
        cosines = block.astype(np.float32) @ padded
        cosines[:, len(points) :] = -2
        best_groups = _largest(cosines.reshape(len(block), size, groups).max(axis=1), kept)
        members = (best_groups[:, :, None] + groups * np.arange(size)).reshape(len(block), -1)
        best = np.take_along_axis(members, _largest(np.take_along_axis(cosines, members, 1), kept), 1)
        best.sort(axis=1)
        order = np.argsort(-np.einsum("qkd,qd->qk", points[best], block), axis=1, kind="stable")
        found[start : start + step] = np.take_along_axis(best, order[:, :count], 1)
    return found


def neighbourhoods(points: np.ndarray, count: int) -> np.ndarray:
    """Give each point's own row, then those of its `count` nearest others."""
    found = nearest(points, points, count + 1)
    own = np.arange(len(points))[:, None]
    others = np.take_along_axis(found, np.argsort(found == own, axis=1, kind="stable"), 1)[:, :-1]
    return np.hstack([own, others])


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(values, -count, axis=1)[:, -count:]
