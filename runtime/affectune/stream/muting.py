"""Spans of a signal that are left out, such as a robot's own speech."""

import dataclasses
import heapq
import math
from typing import NamedTuple

import numpy as np

from affectune.core.items import Audio, Chunk
from affectune.features.table import FeatureTable

# The end of a span that lasts until it is ended. JSON has no infinity.
OPEN_END = 1e12
MUTED = "muted"


class Span(NamedTuple):
    start: float
    end: float
    signal: str
    cut: bool


class Mutes:
    def __init__(self) -> None:
        # A heap, so that a whole script of spans given ahead costs nothing until each is due.
        self._ahead: list[Span] = []
        self._spans: list[Span] = []
        self._open: set[tuple[str, float]] = set()

    def add(self, signal: str, start: float, end: float, cut: bool) -> None:
        """Without `cut` only the rows are emptied: a recording's samples were cut before they were stored."""
        # An open span gets its end by being stated again.
        if (signal, start) in self._open:
            self._open.remove((signal, start))
            stated = Span(start, OPEN_END, signal, cut)
            self._spans = [span for span in self._begun(start) if span != stated]
        if end == OPEN_END:
            self._open.add((signal, start))
        heapq.heappush(self._ahead, Span(start, end, signal, cut))

    def _begun(self, time: float) -> list[Span]:
        while self._ahead and self._ahead[0].start <= time:
            self._spans.append(heapq.heappop(self._ahead))
        return self._spans

    def spare(self, chunk: Chunk) -> list[Chunk]:
        """The parts of a chunk that are not muted."""
        parts = [chunk]
        for start, end, signal, cut in self._begun(chunk.end):
            if cut and signal == chunk.signal:
                parts = [piece for part in parts for piece in _outside(part, start, end)]
        return parts

    def blank(self, table: FeatureTable) -> list[tuple[str, np.ndarray]]:
        """Mark the rows inside a span unusable, since an extractor holds its last values for a while.

        Gives each span's signal and the numbers of its rows.
        """
        blanked = []
        for start, end, signal, _ in self._begun(table.times[-1]):
            during = (table.times > start) & (table.times <= end)
            blanked.append((signal, np.flatnonzero(during)))
            for name, rows in table.features.items():
                muted = during & (np.array(rows.signals) == signal)
                if muted.any():
                    table.features[name] = rows.emptied(muted, MUTED)
        self._spans = [span for span in self._spans if span.end > table.times[-1] - 60]
        return blanked


def _outside(chunk: Chunk, start: float, end: float) -> list[Chunk]:
    if chunk.end < start or chunk.start > end:
        return [chunk]
    pieces: list[Chunk]
    if isinstance(chunk, Audio):
        first = math.floor(max(start - chunk.start, 0) * chunk.rate)
        last = math.ceil((min(end, chunk.end) - chunk.start) * chunk.rate)
        after = Audio(chunk.start + last / chunk.rate, chunk.rate, chunk.values[last:])
        pieces = [Audio(chunk.start, chunk.rate, chunk.values[:first]), after]
    else:
        sides = (chunk.times < start, chunk.times > end)
        pieces = [
            dataclasses.replace(chunk, times=chunk.times[side], values=chunk.values[side]) for side in sides
        ]
    return [piece for piece in pieces if len(piece.values)]
