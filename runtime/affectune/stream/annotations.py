"""What the user lays over a stream's time: markers, the rest period, and muted spans."""

import dataclasses
import heapq
import math
from typing import Any, NamedTuple

import numpy as np

from affectune.core.items import Audio, Chunk, Event
from affectune.core.text import name_key
from affectune.features.extractor import Rows
from affectune.features.table import FeatureTable
from affectune.sources.playback import cut

Rest = str | tuple[float, float] | None
# The end of a span that lasts until it is ended. JSON has no infinity.
OPEN_END = 1e12
MUTED = "muted"
# A span is remembered for this long after its end, for samples that come late.
LATE_SECONDS = 60.0


class Markers:
    def __init__(self) -> None:
        self._waiting: list[tuple[float, str, float]] = []
        self.set_rest(None)

    def set_rest(self, rest: Rest) -> None:
        """A span, or the name of the marker that opens one; the next marker then closes it."""
        self.rest_name = rest if isinstance(rest, str) else None
        self.rest = None if rest is None or isinstance(rest, str) else (float(rest[0]), float(rest[1]))

    def add(self, marker: Event) -> None:
        label = str(marker.data.get("label", ""))
        heapq.heappush(self._waiting, (float(marker.time), label, float(marker.data.get("duration") or 0)))
        if self.rest_name is None:
            return
        if self.rest is None and name_key(label) == name_key(self.rest_name):
            self.rest = marker.time, marker.time + (marker.data.get("duration") or math.inf)
        elif self.rest and self.rest[0] < marker.time and self.rest[1] == math.inf:
            self.rest = self.rest[0], marker.time

    def until(self, time: float) -> dict[str, Any]:
        """Give the markers up to a row's time that no earlier row has had, as the fields of an `Estimate`."""
        spans = []
        while self._waiting and self._waiting[0][0] <= time + 1e-6:
            spans.append(heapq.heappop(self._waiting))
        return {"marker": "; ".join(span[1] for span in spans) or None, "marker_spans": tuple(spans)}


class Span(NamedTuple):
    start: float
    end: float
    signal: str
    cut: bool


class Mutes:
    """The muted spans of one stream."""

    def __init__(self) -> None:
        # A heap, so that a whole script of spans given ahead costs nothing until each is due.
        self._ahead: list[Span] = []
        self._spans: list[Span] = []
        self._open: set[tuple[str, float]] = set()

    def add(self, signal: str, start: float, end: float, cut: bool) -> None:
        """Add a span. Without `cut` only its rows are emptied: a recording's samples are cut already."""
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
        """Give the parts of a chunk that are not muted."""
        parts = [chunk]
        for start, end, signal, cuts in self._begun(chunk.end):
            if cuts and signal == chunk.signal:
                parts = [piece for part in parts for piece in _outside(part, start, end)]
        return parts

    def blank(self, table: FeatureTable) -> FeatureTable:
        """Give the table with its muted rows unusable: an extractor holds its last values for a while."""
        count = len(table.times)
        for start, end, signal, _ in self._begun(table.times[-1]):
            during = (table.times > start) & (table.times <= end)
            if not during.any():
                continue
            blocks = {
                name: rows.emptied(during & (np.array(rows.signals) == signal), MUTED)
                for name, rows in table.features.items()
            }
            # A signal that was muted from the start has no block, so one without columns gives the reason.
            signals = [signal if muted else "" for muted in during]
            blocks[f"{signal} {start}"] = Rows(
                np.zeros((count, 0)), np.zeros(count), signals, [MUTED] * count
            )
            table = dataclasses.replace(table, features=blocks)
        self._spans = [span for span in self._spans if span.end > table.times[-1] - LATE_SECONDS]
        return table


def _outside(chunk: Chunk, start: float, end: float) -> list[Chunk]:
    if chunk.end < start or chunk.start > end:
        return [chunk]
    pieces: list[Chunk | None]
    if isinstance(chunk, Audio):
        first = math.floor(max(start - chunk.start, 0) * chunk.rate)
        last = math.ceil((min(end, chunk.end) - chunk.start) * chunk.rate)
        pieces = [cut(chunk, first)[0], cut(chunk, last)[1]]
    else:
        sides = (chunk.times < start, chunk.times > end)
        pieces = [
            dataclasses.replace(chunk, times=chunk.times[side], values=chunk.values[side]) for side in sides
        ]
    return [piece for piece in pieces if piece and len(piece.values)]
