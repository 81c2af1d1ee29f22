"""A signal's samples as they wait for their row, and whether its sender is still there."""

import math
from collections import deque

import numpy as np

from affectune.core.items import Samples
from affectune.core.kinds import KINDS

# What a sender is allowed until it has sent twice.
FIRST_WAIT_SECONDS = 12.0
# Later it may keep the rows waiting for this many times as long as usual, and these seconds more.
PATIENCE, GRACE_SECONDS = 1.5, 2.5
REMEMBERED_WAITS = 24


class Inbox:
    """The finite samples of one signal that are still needed. Read it by `take` or by `windows`."""

    def __init__(self, signal: str) -> None:
        self.signal, self.max_age = signal, KINDS[signal].max_age
        # The stamp of the last sample that was handed out.
        self.newest = -math.inf
        self._pushed: list[Samples] = []
        self._times = self._values = np.empty(0)
        self._waits: deque[float] = deque(maxlen=REMEMBERED_WAITS)

    def push(self, chunk: Samples) -> None:
        self._pushed.append(chunk)

    def take(self, time: float) -> tuple[list[float], list[float]]:
        """Hand out the stamps and values up to this row."""
        times, values = self._cut(time)
        if len(times):
            if self.newest > -math.inf:
                self._waits.append(time - self.newest)
            self.newest = times.item(-1)
        return times.tolist(), values.tolist()

    def is_silent(self, time: float) -> bool:
        """Judge silence by the sender's habit: a strap is missed within seconds, a watch after minutes."""
        waited = time - self.newest
        if waited <= min(GRACE_SECONDS, self.max_age):
            return False
        # One long wait is a dropout, and two are a habit.
        usual = sorted(self._waits)[-2:]
        allowed = PATIENCE * usual[0] + GRACE_SECONDS if usual else FIRST_WAIT_SECONDS
        return waited > min(allowed, self.max_age)

    def windows(self, ends: list[float], seconds: float) -> tuple[np.ndarray, np.ndarray, dict[float, slice]]:
        """Hand out the samples; and for each of these rising times with new ones, their last `seconds`."""
        times, values = self._cut(ends[-1], seconds)
        spans = {}
        for end in ends:
            stop = int(times.searchsorted(end + 1e-9, "right"))
            if stop and (newest := times.item(stop - 1)) > self.newest:
                spans[end], self.newest = slice(int(times.searchsorted(newest - seconds)), stop), newest
        return times, values, spans

    def _cut(self, until: float, keep: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """Cut off the samples up to `until`. Those within `keep` seconds of the last come again next time."""
        if self._pushed:
            self._gather()
        # The margin keeps a stamp that should fall on a row from slipping past it by a rounding error.
        first = stop = self._times.searchsorted(until + 1e-9, "right")
        times, values = self._times[:stop], self._values[:stop]
        if keep and stop:
            first = times.searchsorted(times[-1] - keep)
        self._times, self._values = self._times[first:], self._values[first:]
        return times, values

    def _gather(self) -> None:
        parts = [(self._times, self._values)] if len(self._times) else []
        parts += [(chunk.times, chunk.values.astype(float, copy=False)) for chunk in self._pushed]
        times, values = map(np.concatenate, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
        finite = np.isfinite(values)
        if np.count_nonzero(finite) < values.size:
            whole = finite.reshape(len(times), -1).all(axis=1)
            times, values = times[whole], values[whole]
        self._times, self._values, self._pushed = times, values, []
