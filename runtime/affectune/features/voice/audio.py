"""Sound at any rate, with gaps, laid on one 16 kHz timeline."""

from collections import deque
from typing import Any

import numpy as np

from affectune.core.items import Audio

RATE = 16_000
# Rows stop this far short of their time, at every rate, because soxr holds back up to 60 ms.
DELAY = 1024
# A chunk that starts within this many seconds of the last one's end goes on from it.
_JITTER = 0.01
# Far above full scale, yet small enough that no power overflows.
_LOUDEST = 1e6


class SoundTimeline:
    """Holds chunks until they are read. Positions count 16 kHz samples from the stream's start."""

    def __init__(self) -> None:
        self._chunks: deque[Audio] = deque()
        self._pieces: deque[tuple[int, np.ndarray]] = deque()
        self._resampler: Any = None
        self._rate = 0.0
        self._end = -np.inf
        self._position = 0

    def push(self, chunk: Audio) -> None:
        self._chunks.append(chunk)

    def oldest(self) -> int | None:
        """The position of the first sample not yet read."""
        while self._chunks:
            self._place(self._chunks.popleft())
        return self._pieces[0][0] if self._pieces else None

    def read(self, start: int, out: np.ndarray) -> None:
        """Copy what `oldest` has seen from `start` on into `out`, and forget everything before its end."""
        stop = start + len(out)
        while self._pieces and self._pieces[0][0] < stop:
            position, values = self._pieces.popleft()
            first, last = max(position, start), min(position + len(values), stop)
            if last > first:
                out[first - start : last - start] = values[first - position : last - position]
            if position + len(values) > stop:
                self._pieces.appendleft((stop, values[stop - position :]))

    def _place(self, chunk: Audio) -> None:
        if chunk.rate != self._rate or abs(chunk.start - self._end) > _JITTER:
            self._restart(chunk)
        self._end += len(chunk.values) / chunk.rate
        values = _mended(chunk.values)
        if self._resampler:
            values = self._resampler.resample_chunk(values.astype(np.float32, copy=False))
        if len(values):
            self._pieces.append((self._position, values))
            self._position += len(values)

    def _restart(self, chunk: Audio) -> None:
        # The old resampler's tail is dropped: a row that came before this chunk could not have had it.
        self._rate, self._end, self._resampler = chunk.rate, chunk.start, None
        self._position = round(chunk.start * RATE)
        if chunk.rate != RATE:
            import soxr

            self._resampler = soxr.ResampleStream(chunk.rate, RATE, 1, quality="MQ")
            # Below 16 kHz soxr holds back longer, so the sound is laid that much later.
            self._position += max(0, round(DELAY * (RATE / chunk.rate - 1)))


def _mended(values: np.ndarray) -> np.ndarray:
    """With silence in place of NaN, infinite and absurd samples."""
    if np.vdot(values, values) <= _LOUDEST**2:
        return values
    return np.where(np.abs(values) <= _LOUDEST, values, 0)
