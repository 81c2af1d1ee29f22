"""The published method, for one feature set and one axis, since it trains one model for each.

The network and its training are the MuSe 2023 baseline's (Christ et al., 2023; github.com/EIHW/MuSe-2023).
Distance Weighting Augmentation (DWA) is by Nwadike, Li and Salam, 2024.
"""

import copy
import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.optim.lr_scheduler import ReduceLROnPlateau

from affectune.core.settings import checked, choice, number, read_toml
from affectune.head.scores import ccc
from affectune_export.training.network import ccc_loss

DISTANCE_NAMES = {"dot": "centroid DP", "l2": "centroid L2", "cosine": "cosine"}
BATCH_WINDOWS = 256
HEAD_WIDTH, HEAD_DROPOUT = 64, 0.5
FIRST_SEED = 101
# The learning rate is halved after more than so many epochs without a better development score.
PLATEAU_EPOCHS, LEAST_RATE = 5, 1e-5
_score = attrgetter("score")
# A distance, and how many pool segments join each of the person's own. None is plain fine-tuning.
Augmentation = tuple[str, int] | None


class Shape(NamedTuple):
    """A generic network, and how it is trained."""

    width: int
    layers: int
    learning_rate: float
    window: int
    dropout: float
    directions: int


@dataclass(frozen=True)
class Search:
    """What the published method searches over. docs/evaluate.md lists the keys.

    The defaults suit folds on a CPU: one network and one seed, and all nine forms of DWA.
    """

    widths: tuple[int, ...] = number((32,), 1, 2048)
    layers: tuple[int, ...] = number((1,), 1, 16)
    learning_rates: tuple[float, ...] = number((0.005,), 1e-7, 0.999)
    # Rows in a training window of the generic network; the dropout between its layers; 2 for bidirectional.
    windows: tuple[int, ...] = number((200,), 4, 10_000)
    dropouts: tuple[float, ...] = number((0.2,), 0.0, 0.9)
    directions: tuple[int, ...] = number((1,), 1, 2)
    tuning_windows: tuple[int, ...] = number((20,), 4, 10_000)
    tuning_rates: tuple[float, ...] = number((0.002,), 1e-7, 0.999)
    distances: tuple[str, ...] = choice(tuple(DISTANCE_NAMES), *DISTANCE_NAMES)
    neighbours: tuple[int, ...] = number((1, 2, 3), 1, 100)
    seeds: int = number(1, 1, 100)
    epochs: int = number(100, 1, 10_000)
    patience: int = number(15, 1, 10_000)
    tuning_patience: int = number(10, 1, 10_000)

    def shapes(self) -> list[Shape]:
        choices = self.widths, self.layers, self.learning_rates, self.windows, self.dropouts, self.directions
        grid = map(Shape._make, itertools.product(*choices))
        # Dropout lies between layers, so one layer has none.
        shapes = (shape if shape.layers > 1 else shape._replace(dropout=0.0) for shape in grid)
        return list(dict.fromkeys(shapes))

    def augmentations(self) -> list[Augmentation]:
        return list(itertools.product(self.distances, self.neighbours))


def read_search(path: str | Path | None, defaults: Search) -> Search:
    """Change the defaults by a TOML file, if one is given."""
    return dataclasses.replace(defaults, **checked(Search, read_toml(Path(path)), path)) if path else defaults


PAPER_SEARCH = read_search(Path(__file__).with_name("paper_search.toml"), Search())


class Run(NamedTuple):
    """Consecutive rows: scaled inputs (rows, columns), and ratings (rows,) that are NaN where unrated."""

    inputs: np.ndarray
    ratings: np.ndarray


Runs = Sequence[Run]


class Network(nn.Module):
    """A linear layer, a GRU, a two-layer head and tanh."""

    def __init__(self, columns: int, shape: Shape) -> None:
        super().__init__()
        self.embed = nn.Linear(columns, shape.width, bias=False)
        options = {"batch_first": True, "dropout": shape.dropout, "bidirectional": shape.directions == 2}
        self.gru = nn.GRU(shape.width, shape.width, shape.layers, **options)
        hidden, last = nn.Linear(shape.directions * shape.width, HEAD_WIDTH), nn.Linear(HEAD_WIDTH, 1)
        nn.init.zeros_(last.bias)
        self.head = nn.Sequential(hidden, nn.ReLU(), nn.Dropout(HEAD_DROPOUT), last, nn.Tanh())

    def forward(self, inputs: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        embedded = self.embed(inputs)
        if not self.gru.bidirectional:
            return self.head(self.gru(embedded)[0])[..., 0]
        # Backwards, the padding would come first.
        packed = pack_padded_sequence(embedded, lengths, batch_first=True, enforce_sorted=False)
        hidden, _ = pad_packed_sequence(self.gru(packed)[0], batch_first=True, total_length=inputs.shape[1])
        return self.head(hidden)[..., 0]

    @torch.no_grad()
    def estimate(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """Estimate several runs, end to end. Each starts from a blank state."""
        self.eval()
        if not inputs:
            return np.empty(0)
        estimates = self(*_padded(inputs, 0.0)).numpy()
        return np.concatenate([own[: len(rows)] for own, rows in zip(estimates, inputs, strict=True)])


def _padded(arrays: Sequence[np.ndarray], padding: float) -> tuple[torch.Tensor, torch.Tensor]:
    tensors = [torch.tensor(rows, dtype=torch.float32) for rows in arrays]
    return pad_sequence(tensors, True, padding), torch.tensor([len(rows) for rows in arrays])


class Fitted(NamedTuple):
    network: Network
    # On the development rows, which chose it.
    score: float


def ratings_of(runs: Runs) -> np.ndarray:
    return np.concatenate([np.empty(0), *(run.ratings for run in runs)])


def windows(runs: Runs, length: int) -> list[Run]:
    """Cut windows that have ratings, each half a window after the last. A run's last may be short."""
    hop = length // 2
    found = (
        Run(run.inputs[first : first + length], run.ratings[first : first + length])
        for run in runs
        for first in range(0, max(len(run.ratings) - hop, 1), hop)
    )
    return [window for window in found if np.isfinite(window.ratings).sum() > 1]


def fit(network: Network, train: Runs, development: Runs, rate: float, epochs: int, patience: int) -> Fitted:
    """Train a copy to its best epoch on `development`. The network stays unless an epoch beats it."""
    inputs, ratings = [run.inputs for run in development], ratings_of(development)
    best = Fitted(network, ccc(network.estimate(inputs), ratings))
    if not train or np.isnan(best.score):
        return best
    x, lengths = _padded([window.inputs for window in train], 0.0)
    y, _ = _padded([window.ratings for window in train], np.nan)
    network, kept, best_epoch = copy.deepcopy(network), copy.deepcopy(network), 0
    optimiser = torch.optim.Adam(network.parameters(), rate, foreach=True)
    schedule = ReduceLROnPlateau(optimiser, factor=0.5, patience=PLATEAU_EPOCHS, min_lr=LEAST_RATE)
    for epoch in range(1, epochs + 1):
        network.train()
        for batch in torch.randperm(len(x)).tensor_split(math.ceil(len(x) / BATCH_WINDOWS)):
            optimiser.zero_grad()
            ccc_loss(network(x[batch], lengths[batch]).T, y[batch].T).backward()
            optimiser.step()
        if (latest := ccc(network.estimate(inputs), ratings)) > best.score:
            kept.load_state_dict(network.state_dict())
            best, best_epoch = Fitted(kept, latest), epoch
        elif epoch - best_epoch >= patience:
            break
        schedule.step(1 - latest)
    return best


def train_generic(train: Runs, development: Runs, shape: Shape, seed: int, search: Search) -> Fitted:
    """Train a network from nothing."""
    torch.manual_seed(FIRST_SEED + seed)
    network = Network(train[0].inputs.shape[1], shape)
    batches = windows(train, shape.window)
    return fit(network, batches, development, shape.learning_rate, search.epochs, search.patience)


class Halves(NamedTuple):
    """A person's ratings: the first part trains, and the second selects."""

    first: Runs
    second: Runs


class Personalised(NamedTuple):
    """Each person's tuned network, and what the search chose for them all."""

    networks: dict[str, Network]
    # One CCC over everyone's second part, which chose the networks.
    score: float
    form: Augmentation = None
    tuning_rate: float = 0.0
    tuning_window: int = 0


class Generic:
    """A generic network, its development score, and the augmentation pool of everyone behind it."""

    def __init__(self, network: Network, score: float, everyone: Runs, search: Search) -> None:
        self.network, self.score, self.search = network, score, search
        # By the length of a window.
        self.segments = {length: windows(everyone, length) for length in search.tuning_windows}
        self._pools = {length: _frames(own, length) for length, own in self.segments.items() if own}

    def augmented(self, runs: Runs, length: int, augmentation: Augmentation) -> list[Run]:
        """Give the person's segments, then the nearest to each from the pool, drawn with replacement."""
        own, segments = windows(runs, length), self.segments[length]
        if not (augmentation and own and segments):
            return own
        distance, count = augmentation
        nearest = nearest_segments(_frames(own, length), self._pools[length], count, distance)
        return [*own, *(segments[index] for index in nearest.ravel())]

    def personalise(self, people: Mapping[str, Halves], form: Augmentation = None) -> Personalised:
        """Tune to each person. Their second part chooses the epoch and seed; everyone's, rate and window."""

        def attempt(length: int, rate: float) -> Personalised:
            networks = {}
            for person, own in people.items():
                train = self.augmented(own.first, length, form)
                tried = (self._tune(train, own.second, rate, seed) for seed in range(self.search.seeds))
                networks[person] = max(tried, key=_score).network
            return Personalised(networks, development_score(networks, people), form, rate, length)

        grid = itertools.product(self.search.tuning_windows, self.search.tuning_rates)
        return max(itertools.starmap(attempt, grid), key=_score)

    def _tune(self, train: Runs, development: Runs, rate: float, seed: int) -> Fitted:
        torch.manual_seed(FIRST_SEED + seed)
        return fit(self.network, train, development, rate, self.search.epochs, self.search.tuning_patience)


def search_generic(train: Runs, development: Runs, search: Search) -> Generic:
    """Find the best generic network. The first seed chooses the shape, and the others then try it."""
    tried = ((train_generic(train, development, shape, 0, search), shape) for shape in search.shapes())
    first, shape = max(tried, key=lambda pair: pair[0].score)
    others = [train_generic(train, development, shape, seed, search) for seed in range(1, search.seeds)]
    return Generic(*max([first, *others], key=_score), [*train, *development], search)


def development_score(networks: Mapping[str, Network], people: Mapping[str, Halves]) -> float:
    """Give one CCC over everyone's second part."""
    estimates = [networks[name].estimate([run.inputs for run in own.second]) for name, own in people.items()]
    ratings = ratings_of([run for own in people.values() for run in own.second])
    return ccc(np.concatenate(estimates), ratings)


def late_fusion(estimates: Sequence[np.ndarray], scores: Sequence[float]) -> np.ndarray:
    """Average the estimates present, weighted by development CCC. Without any skill, they count alike."""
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


def _frames(segments: Runs, length: int) -> np.ndarray:
    """Stack segments at one length, as the distances need, by repeating a short one's rows."""
    steps = np.arange(length)
    return np.stack([inputs[steps * len(inputs) // length] for inputs, _ in segments])
