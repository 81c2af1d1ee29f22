"""What every feature extractor is given, and what it offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from affectune.core.labels import Labels


class Rows(NamedTuple):
    """One block of features at consecutive row times."""

    # Shape (n, columns), float32, always finite; zero where the quality is zero.
    values: np.ndarray
    # Shape (n,), 0 to 1. Zero means unusable: absent, too old, or not a real signal.
    quality: np.ndarray
    # The signal behind each row, since several can end in the same features.
    signals: Sequence[str]
    # For each row, why it is unusable, in plain words; "" where it is usable.
    reasons: Sequence[str] = ()
    # Physical quantities that a user can check, such as `heart_rate`: shape (n,), NaN where unknown.
    measures: Mapping[str, np.ndarray] = MappingProxyType({})

    def emptied(self, which: np.ndarray, reason: str) -> "Rows":
        """The same block, with the rows that are true in `which` unusable and blank."""
        reasons = np.where(which, reason, self.reasons or "").tolist()
        measures = {name: np.where(which, np.nan, values) for name, values in self.measures.items()}
        return Rows(self.values * ~which[:, None], self.quality * ~which, self.signals, reasons, measures)


class FrontEnd(NamedTuple):
    """A graph in the model that turns sound into vectors. Its name is that of the block it gives."""

    # From a batch of inputs to their vectors.
    run: Callable[[np.ndarray], np.ndarray]
    # Tells it from any other graph: vectors stored under another version mean nothing to this model.
    version: str
    # What was stored beside the graph, and its entry in the manifest.
    arrays: Mapping[str, np.ndarray]
    facts: Mapping[str, Any]


FrontEnds = Mapping[str, FrontEnd]


@dataclass
class Context:
    """What one person's extractors know besides their samples. A model's own is shared: change a copy."""

    front_ends: FrontEnds = field(default_factory=dict)
    # What `Extractor.traits` found in the person's calibrations.
    traits: Mapping[str, np.ndarray] = field(default_factory=dict)
    # What `Extractor.memory` gave as earlier runs ended, and for each key how many seconds ago.
    memory: Mapping[str, Any] = field(default_factory=dict)
    memory_ages: Mapping[str, float] = field(default_factory=dict)
    # The start and end of a study's rest period, to which the long baselines are then fixed.
    rest: tuple[float, float] | None = None


class Extractor(ABC):
    """The row for time t uses no sample after t, however samples and rows are split between calls."""

    # The columns of each block that it gives.
    columns: Mapping[str, tuple[str, ...]]

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def push(self, chunk: Any) -> None:
        """Only buffer. Samples may run ahead of the rows, or come late: then later rows use them."""

    @abstractmethod
    def rows(self, times: np.ndarray, earlier: Mapping[str, Rows]) -> dict[str, Rows]:
        """Each block at the next row times: one or more, ROW_SECONDS apart, going on from the last call.

        `earlier` holds the blocks at the same times from the extractors that are declared before this one.
        """

    def memory(self) -> dict[str, Any]:
        """The baselines that should outlive a restart, as JSON holds them."""
        return {}

    @classmethod
    def traits(cls, calibrations: Sequence["Rated"], context: Context) -> dict[str, np.ndarray]:
        """What a person's calibrations show of them, such as their resting heart rate."""
        return {}


class Rated(NamedTuple):
    """A recording's blocks, with its ratings."""

    times: np.ndarray
    features: Mapping[str, Rows]
    labels: Labels | None
    # 0 as it was recorded; else the made-up room through which its sound was played.
    room: int = 0
