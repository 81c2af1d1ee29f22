"""Distance Weighting Augmentation (Nwadike, Li and Salam, 2024), for one feature set and one axis."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from affectune.head.scores import ccc
from affectune_export.evaluation.baseline import (
    FIRST_SEED,
    Fitted,
    Network,
    Run,
    fit,
    ratings_of,
    train_generic,
    windows,
)
from affectune_export.evaluation.search import Augmentation, Search, Shape


class Halves(NamedTuple):
    """A person's ratings: the first part trains, and the second selects."""

    first: Sequence[Run]
    second: Sequence[Run]


class Personalised(NamedTuple):
    networks: dict[str, Network]
    # One CCC over everyone's second part, which chose the networks.
    score: float
    tuning_rate: float = 0.0
    tuning_window: int = 0


def search_generic(train: Sequence[Run], development: Sequence[Run], search: Search) -> tuple[Fitted, Shape]:
    """The first seed chooses the shape; the others then try that shape."""
    tried = ((train_generic(train, development, shape, 0, search), shape) for shape in search.shapes())
    first, shape = max(tried, key=lambda pair: pair[0].score)
    others = [train_generic(train, development, shape, seed, search) for seed in range(1, search.seeds)]
    return max([first, *others], key=lambda each: each.score), shape


class Generic:
    """A generic network, and the augmentation pool of everyone behind it."""

    def __init__(self, fitted: Fitted, everyone: Sequence[Run], search: Search) -> None:
        self.search = search
        self.network, self.score = fitted
        # By the length of a window.
        self.segments = {length: windows(everyone, length) for length in search.tuning_windows}
        self._pools = {length: _frames(own, length) for length, own in self.segments.items() if own}

    def augmented(self, runs: Sequence[Run], length: int, augmentation: Augmentation) -> list[Run]:
        """The person's segments, then the nearest to each from the pool, drawn with replacement."""
        own, segments = windows(runs, length), self.segments[length]
        if not (augmentation and own and segments):
            return own
        distance, count = augmentation
        nearest = nearest_segments(_frames(own, length), self._pools[length], count, distance)
        return [*own, *(segments[index] for index in nearest.ravel())]

    def personalise(self, people: Mapping[str, Halves], augmentation: Augmentation = None) -> Personalised:
        """A person's second part chooses their epoch and seed; everyone's, the rate and the window."""

        def attempts() -> Iterator[Personalised]:
            for length, rate in itertools.product(self.search.tuning_windows, self.search.tuning_rates):
                networks = {
                    person: self._tune(self.augmented(own.first, length, augmentation), own.second, rate)
                    for person, own in people.items()
                }
                yield Personalised(networks, development_score(networks, people), rate, length)

        return max(attempts(), key=lambda each: each.score)

    def _tune(self, train: Sequence[Run], development: Sequence[Run], rate: float) -> Network:
        def attempt(seed: int) -> Fitted:
            torch.manual_seed(FIRST_SEED + seed)
            return fit(
                self.network, train, development, rate, self.search.epochs, self.search.tuning_patience
            )

        return max(map(attempt, range(self.search.seeds)), key=lambda each: each.score).network


def development_score(networks: Mapping[str, Network], people: Mapping[str, Halves]) -> float:
    estimates = [
        networks[person].estimate([run.inputs for run in own.second]) for person, own in people.items()
    ]
    ratings = ratings_of([run for own in people.values() for run in own.second])
    return ccc(np.concatenate(estimates), ratings)


def late_fusion(estimates: Sequence[np.ndarray], scores: Sequence[float]) -> np.ndarray:
    """The mean of the estimates present, weighted by development CCC. Without any skill, they count alike."""
    weights = np.fmax(scores, 1e-6)[:, None] * np.isfinite(estimates)
    total = weights.sum(axis=0)
    return (weights * np.nan_to_num(estimates)).sum(axis=0) / np.where(total > 0, total, np.nan)


def nearest_segments(own: np.ndarray, pool: np.ndarray, count: int, distance: str) -> np.ndarray:
    """Give the numbers of the pool's `count` segments nearest to each own one, of shape (rows, columns).

    `distance` is one of the paper's three: centroid "l2", centroid "dot" product or per-frame "cosine".
    """
    if distance == "cosine":
        lengths = [np.linalg.norm(each, axis=2, keepdims=True).clip(1e-9) for each in (own, pool)]
        likeness = np.tensordot(own / lengths[0], pool / lengths[1], axes=([1, 2], [1, 2]))
    else:
        centroids = pool.mean(axis=1)
        likeness = own.mean(axis=1) @ centroids.T - (distance == "l2") * (centroids**2).sum(axis=1) / 2
    return np.argsort(-likeness, axis=1, kind="stable")[:, :count]


def _frames(segments: Sequence[Run], length: int) -> np.ndarray:
    """The distances need segments of one length, so a short one has its rows repeated."""
    steps = np.arange(length)
    return np.stack([inputs[steps * len(inputs) // length] for inputs, _ in segments])
