"""Other people's rated segments in int8, and the search for those most like a person's own."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

# Centroid L2, centroid dot product and per-frame cosine: the three of Distance Weighting Augmentation.
DISTANCES = ("l2", "dot", "cosine")
SEGMENT_ROWS = 4
# The search turns this many numbers into floats at a time, so that they stay in the processor's cache.
BLOCK_VALUES = 1 << 17


@dataclass(frozen=True)
class Pool:
    """Ordered so that any first part still covers the people and the ratings."""

    # Shape (segments, rows, columns). Times `step`, they are the embeddings.
    frames: np.ndarray
    # Each segment's mean frame, shape (segments, columns), on the same steps.
    centroids: np.ndarray
    step: np.ndarray
    # Shape (segments, 2): what the person said, and what the generic model said.
    ratings: np.ndarray
    generic: np.ndarray

    @classmethod
    def quantise(cls, segments: np.ndarray, ratings: np.ndarray, generic: np.ndarray) -> "Pool":
        step = (np.abs(segments).max(axis=(0, 1), initial=1e-6) / 127).astype(np.float32)
        frames, centroids = (
            np.rint(part / step).astype(np.int8) for part in (segments, segments.mean(axis=1))
        )
        return cls(frames, centroids, step, ratings.astype(np.float32), generic.astype(np.float32))

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(self.frames)

    def select(self, which: slice | np.ndarray) -> "Pool":
        return Pool(
            self.frames[which], self.centroids[which], self.step, self.ratings[which], self.generic[which]
        )

    def within(self, budget_bytes: int) -> "Pool":
        parts = (self.frames, self.centroids, self.ratings, self.generic)
        return self.select(slice(budget_bytes // max(1, sum(part[:1].nbytes for part in parts))))

    @cached_property
    def _half_squares(self) -> np.ndarray:
        squares = np.empty(len(self), np.float32)
        size = max(1, BLOCK_VALUES // len(self.step))
        for first in range(0, len(self), size):
            block = self.centroids[first : first + size].astype(np.float32)
            squares[first : first + size] = (block * block) @ (self.step**2 / 2)
        return squares

    def nearest(
        self, segments: np.ndarray, count: int, distance: str = "l2"
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each of `segments` (n, rows, columns), the `count` nearest here and their distances, nearest first."""
        segments = segments.astype(np.float32)
        centroids = segments.mean(axis=1)
        queries = _directions(segments) if distance == "cosine" else centroids * self.step
        size = max(count, BLOCK_VALUES // queries.shape[1])
        each = np.arange(len(queries))
        found, likeness = [], []
        for first in range(0, len(self), size):
            block = slice(first, first + size)
            if distance == "cosine":
                alike = queries @ _directions(self.frames[block] * self.step).T
            else:
                alike = queries @ self.centroids[block].astype(np.float32).T
                if distance == "l2":
                    alike -= self._half_squares[block]
            # For so few neighbours, repeated argmax is far quicker than a partition.
            for _ in range(min(count, alike.shape[1])):
                best = alike.argmax(axis=1)
                found.append(best + first)
                likeness.append(alike[each, best])
                alike[each, best] = -np.inf
        order = np.argsort(-np.array(likeness), axis=0, kind="stable")[:count]
        indices, closeness = (np.take_along_axis(np.array(part), order, 0).T for part in (found, likeness))
        if distance == "l2":
            return indices, np.sqrt(np.maximum((centroids**2).sum(axis=1, keepdims=True) - 2 * closeness, 0))
        return indices, segments.shape[1] - closeness if distance == "cosine" else -closeness


def _directions(segments: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("src,src->sr", segments, segments))[..., None]
    return (segments / np.maximum(lengths, 1e-9)).reshape(len(segments), -1)
