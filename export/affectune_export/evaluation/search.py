"""What the published method searches over, and its TOML file."""

import dataclasses
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from affectune.core.settings import checked, choice, number, read_toml

DISTANCE_NAMES = {"dot": "centroid DP", "l2": "centroid L2", "cosine": "cosine"}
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
    """The defaults suit folds on a CPU: one network and one seed, and all nine forms of DWA."""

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
        grid = itertools.product(
            self.widths, self.layers, self.learning_rates, self.windows, self.dropouts, self.directions
        )
        # Dropout lies between layers, so one layer has none.
        shapes = (
            shape if shape.layers > 1 else shape._replace(dropout=0.0) for shape in map(Shape._make, grid)
        )
        return list(dict.fromkeys(shapes))

    def augmentations(self) -> list[Augmentation]:
        return list(itertools.product(self.distances, self.neighbours))


# Every value among the best models of the official baseline (github.com/EIHW/MuSe-2023).
PAPER_SEARCH = Search(
    widths=(32, 64, 128, 256),
    layers=(1, 2, 4),
    learning_rates=(0.001, 0.002, 0.005),
    windows=(50, 100, 200),
    dropouts=(0.0, 0.5),
    directions=(1, 2),
    tuning_windows=(10, 20),
    tuning_rates=(0.001, 0.002, 0.005, 0.01),
    seeds=5,
)


def read_search(path: Path | None, defaults: Search) -> Search:
    return dataclasses.replace(defaults, **checked(Search, read_toml(path), path)) if path else defaults
