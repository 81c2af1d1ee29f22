"""Ready-made feature tables, brought onto the rows."""

from collections.abc import Mapping

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import NO_SIGNAL, ROW_SECONDS, Samples
from affectune.core.kinds import kind_of
from affectune.features.extractor import Context, Extractor, Rows

# Past this a value is a fault, and its square would overflow.
LARGEST_VALUE = 1e15


class Vectors(Extractor):
    """Each row is the mean of the vectors since the last row, or else the newest one while it is fresh."""

    def __init__(self, context: Context, first: Samples) -> None:
        super().__init__(context)
        self.signal, self._width = first.signal, first.values.shape[1]
        self.columns = {self.signal: first.columns or tuple(map(str, range(self._width)))}
        self._max_age = kind_of(self.signal).max_age
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []
        self._newest = (np.array([-np.inf]), np.zeros((1, self._width)))
        self._success = [at for at, name in enumerate(first.columns) if name.lower() == "success"]
        # The times of the frames that a tracker lost, from the last one that a row has passed.
        self._lost = np.array([-np.inf])

    def push(self, chunk: Samples) -> None:
        if chunk.values.shape[1] != self._width:
            raise AffectuneError(
                f"{self.signal} went from {self._width} to {chunk.values.shape[1]} columns; "
                "send the same columns each time"
            )
        lost = (chunk.values[:, self._success] == 0).any(axis=1)
        self._lost = np.append(self._lost, chunk.times[lost])
        whole = (np.abs(chunk.values) < LARGEST_VALUE).all(axis=1) & ~lost
        self._waiting.append((chunk.times[whole], chunk.values[whole]))

    def rows(self, times: np.ndarray, earlier: Mapping[str, Rows]) -> dict[str, Rows]:
        edges = np.append(times[0] - ROW_SECONDS, times) + 1e-6
        due = [self._newest]
        while self._waiting and not (self._waiting[0][0][:1] > edges[-1]).any():
            stamps, vectors = self._waiting.pop(0)
            cut = np.searchsorted(stamps, edges[-1], "right")
            due.append((stamps[:cut], vectors[:cut]))
            if cut < len(stamps):
                self._waiting.insert(0, (stamps[cut:], vectors[cut:]))
        stamps, vectors = (np.concatenate(part) for part in zip(*due, strict=True))
        self._newest = (stamps[-1:], vectors[-1:])

        bounds = np.searchsorted(stamps, edges, "right")
        values = vectors[bounds[1:] - 1]
        for row in np.flatnonzero(np.diff(bounds) > 1):
            values[row] = vectors[bounds[row] : bounds[row + 1]].mean(axis=0)
        fresh = times - stamps[bounds[1:] - 1] <= self._max_age
        # A vector is not held past a lost frame.
        passed = np.searchsorted(self._lost, edges[1:], "right") - 1
        fresh &= (np.diff(bounds) > 0) | (self._lost[passed] < stamps[bounds[1:] - 1])
        self._lost = self._lost[passed[-1] :]
        values[~fresh] = 0
        reasons = ["" if usable else NO_SIGNAL for usable in fresh.tolist()]
        rows = Rows(values.astype(np.float32), fresh.astype(float), [self.signal] * len(times), reasons)
        return {self.signal: rows}
