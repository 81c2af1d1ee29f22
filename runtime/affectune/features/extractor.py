"""What every feature extractor offers."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np


class Rows(NamedTuple):
    """One extractor's features at consecutive row times."""

    # Shape (n, columns), float32, always finite; zero where the quality is zero.
    values: np.ndarray
    # Shape (n,), 0 to 1. Zero means unusable: absent, too old, or not a real signal.
    quality: np.ndarray
    # The signal behind each row, since several can end in the same features.
    signals: Sequence[str]


class Extractor(Protocol):
    """The row for time t uses no sample after t, however samples and rows are split between calls."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    def push(self, chunk: Any) -> None:
        """Only buffer. Samples may run ahead of the rows, or come late: then later rows use them."""

    def rows(self, times: np.ndarray) -> Rows:
        """Features at the next row times: one or more, ROW_SECONDS apart, going on from the last call."""
