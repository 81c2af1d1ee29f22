"""Timed JSON lines as their own clock."""

import math
import threading
import time
from collections.abc import Iterator

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import MAX_WAIT_SECONDS, ROW_SECONDS, Chunk, Event, Item, Tick
from affectune.core.pacing import Pacer
from affectune.sources.live.lines import EXAMPLE, NAME, Batch, LineReader
from affectune.sources.live.port import Port
from affectune.sources.source import Source
from affectune.sources.validator import check_stamps

# How far lines that are not sent in real time may be out of order.
DISORDER_SECONDS = 10.0
# A first time beyond this counts from another origin, and one beyond UNIX_SECONDS from 1970.
ORIGIN_SECONDS, UNIX_SECONDS = 600.0, 1e9
MAX_GAP_SECONDS = 7 * 86400


class Piped(Source):
    """Lines are read only as fast as they are used, so none is lost, and their speed changes no row.

    Rows go on through a silence only if the sender has kept pace with the wall clock, or if they are
    `watched`: the caller then plays them in real time, from `delay` seconds on.
    """

    def __init__(self, reader: LineReader, watched: bool = False, delay: float = 0.0) -> None:
        self._reader, self._watched = reader, watched
        self._out: list[Chunk | Event] = []
        self._port = Port(NAME, self._out.append, lambda: self._now, threading.Event())
        self._pacer = Pacer()
        first = next(batch for batch in reader.waiting if batch.stamps)
        start = min(stamp for stamp in first.stamps if stamp > first.stamps[0] - DISORDER_SECONDS)
        self._origin = (0.0 if 0 <= start < ORIGIN_SECONDS else start) - delay
        self.utc = start if start > UNIX_SECONDS else None
        self.signals = reader.signals_waiting()
        self._now = self._newest = self._released = 0.0
        self._heard = time.monotonic()
        # The newest time and the wall clock when the pace was last judged, and what was found.
        self._mark = (max(first.stamps) - self._origin, self._heard)
        self._realtime = False
        for signal, (stamps, _) in first.samples.items():
            if len(stamps) > 10:
                check_stamps(signal, np.asarray(stamps), NAME, "give time in seconds")

    def items(self) -> Iterator[Item]:
        if self.utc:
            yield Event(0.0, "start", {"utc": self.utc})
        while True:
            batch = self._reader.read(0.25)
            silence = time.monotonic() - self._heard
            self._now = self._newest + (silence if self._realtime else 0)
            for name, value in batch.commands:
                yield from self._release(self._pacer.ready(self._now) if self._realtime else self._newest)
                yield Event(self._released, "command", {"name": name, "value": value})
            if batch.stamps:
                self._take(batch)
            elif self._realtime:
                self._port.notice_silence()
            if batch.malformed:
                self._port.drop("malformed lines", batch.malformed)
            if self._reader.ended:
                self._finish()
            yield from self._out
            self._out.clear()
            if self._reader.ended:
                yield Tick(max(self._newest, self._released))
                return
            yield from self._release(self._ready(idle=not batch.stamps and silence > MAX_WAIT_SECONDS))
            if self._realtime and not (self._reader.behind or self._reader.waiting):
                self._port.rest()

    def _ready(self, idle: bool) -> float:
        if self._realtime:
            return self._pacer.ready(self._now)
        if not idle:
            return self._newest - DISORDER_SECONDS
        return max(self._newest, self._released + ROW_SECONDS) if self._watched else self._newest

    def _release(self, ready: float) -> Iterator[Tick]:
        if ready >= self._released + ROW_SECONDS:
            self._released = ready // ROW_SECONDS * ROW_SECONDS
            yield Tick(self._released)

    def _finish(self) -> None:
        self._port.flush()
        self._port.note_drops()
        if not (self._port.ends or self._watched):  # Beside a sensor, it may hold only markers.
            raise AffectuneError(f"{NAME} held no samples; send lines such as {EXAMPLE}")

    def _take(self, batch: Batch) -> None:
        times = np.array(batch.stamps) - self._origin
        if self._realtime and abs(times[-1] - self._now) > 3 * MAX_WAIT_SECONDS:
            times = self._shift(times, self._now - times[-1])  # It has restarted, or its clock has jumped.
        elif self._watched and self._released > max(self._newest, times[0]):
            times = self._shift(times, self._released + ROW_SECONDS - times[0])
        reached = np.maximum.accumulate(np.r_[self._newest, times])[:-1]
        wild = (times < reached - DISORDER_SECONDS) | (times > reached + MAX_GAP_SECONDS)
        if wild.any() and not self._realtime:
            at = wild.argmax()
            raise AffectuneError(
                f"on {NAME}, time goes from {reached[at] + self._origin:.12g} "
                f"to {batch.stamps[at]:.12g}; give seconds, and sort the lines by time"
            )
        self._now = self._newest = max(self._newest, times[-1] if self._realtime else times.max())
        latest = self._newest + (MAX_WAIT_SECONDS if self._realtime else math.inf)
        for signal, (stamps, values) in batch.samples.items():
            spread = self._port.ingest.spread(signal, np.array(stamps) - self._origin, np.array(values))
            self._port.deliver(signal, *spread, self._reader.columns.get(signal, ()), latest)
        for stamp, label in batch.markers:
            self._port.event("marker", stamp - self._origin, label=label)
        for item in self._out:
            if not isinstance(item, Event):
                self._pacer.saw(item)
        self.signals = tuple(dict.fromkeys([*self.signals, *batch.samples]))
        self._port.heard()
        self._heard = time.monotonic()
        if not (self._realtime or self._watched):  # Played in real time, any file would seem to keep pace.
            self._judge_pace()

    def _judge_pace(self) -> None:
        advanced, elapsed = self._newest - self._mark[0], self._heard - self._mark[1]
        if elapsed > 2 or advanced > elapsed + DISORDER_SECONDS:
            self._realtime = abs(advanced - elapsed) < 0.2 * elapsed
            self._mark = (self._newest, self._heard)

    def _shift(self, times: np.ndarray, seconds: float) -> np.ndarray:
        """Go on from the present."""
        self._origin -= seconds
        self._port.event("offset", seconds=-self._origin)
        return times + seconds
