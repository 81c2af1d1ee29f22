"""JSON lines on standard input: a source with its own clock, or a sensor like any other."""

import math
import threading
import time
from collections.abc import Iterator

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import MAX_WAIT_SECONDS, ROW_SECONDS, Chunk, Event, Item, Tick
from affectune.core.pacing import Pacer
from affectune.sources.ingest import check_stamps
from affectune.sources.live.hub import Hub, Played
from affectune.sources.live.lines import EXAMPLE, NAME, Batch, LineReader
from affectune.sources.live.port import Port
from affectune.sources.source import Source

# How far lines that are not sent in real time may be out of order.
DISORDER_SECONDS = 10.0
# A first time beyond this counts from another origin, and one beyond UNIX_SECONDS from 1970.
ORIGIN_SECONDS, UNIX_SECONDS = 600.0, 1e9
MAX_GAP_SECONDS = 7 * 86400
# While we start, more lines a second or more time than this betray a file in place of a sensor.
OPENING_SECONDS, MAX_LINE_RATE, MAX_BACKLOG_SECONDS = 5.0, 5000, 30.0
# So does more time than this during a short look.
LOOK_SECONDS, MAX_ADVANCE_SECONDS = 0.5, 3.0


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


def open_alone(reader: LineReader, watched: bool) -> Source:
    """Someone who watches needs rows from the start, and each sample at the moment when it was sent."""
    reader.fill(0)
    if reader.closed or not watched:
        reader.wait_for_lines()
    if reader.timed and (not watched or holds_a_file(reader)):
        return Piped(reader, watched)
    return Hub([Sender(reader)]).start()


def holds_a_file(reader: LineReader) -> bool:
    """Whether timed lines come faster than a sensor could take them."""
    deadline, backlog = time.monotonic() + LOOK_SECONDS, reader.span
    while not reader.closed and reader.span <= MAX_BACKLOG_SECONDS:
        if reader.count > MAX_LINE_RATE * MAX_BACKLOG_SECONDS:
            break
        if reader.behind:
            reader.fill(0)
            backlog = reader.span
        elif (left := deadline - time.monotonic()) > 0:
            reader.fill(left)
        else:
            return reader.span - backlog > MAX_ADVANCE_SECONDS
    return True


class Sender:
    name = NAME

    def __init__(self, reader: LineReader) -> None:
        self._reader, self.signals = reader, reader.signals_waiting()
        self._began = False

    def capture(self, port: Port) -> None:
        port.connected("JSON lines")
        reader = self._reader
        while not (reader.count or reader.ended or port.stop.is_set()):
            reader.fill(0.25)
            if not reader.count:
                self._deliver(reader.read(0), port)
        if reader.timed and holds_a_file(reader):
            piped = Piped(reader, watched=True, delay=port.now() // ROW_SECONDS * ROW_SECONDS)
            return Played(NAME, piped).capture(port)
        while not (reader.ended or port.stop.is_set()):
            self._deliver(reader.read(0.25), port)
            if self._began:  # Markers and commands may be hours apart.
                port.notice_silence()
            if not (reader.behind or reader.waiting):
                port.rest()
        if self._began and not port.ends and reader.ended:
            raise _too_fast()

    def _deliver(self, batch: Batch, port: Port) -> None:
        timed = self._reader.timed
        if batch.malformed:
            port.drop("malformed lines", batch.malformed)
        for name, value in batch.commands:
            port.event("command", name=name, value=value)
        opening = port.now() < OPENING_SECONDS and not timed
        if opening and self._reader.count > MAX_LINE_RATE * (1 + port.now()):
            raise _too_fast()
        if timed and batch.stamps:
            port.observe(max(stamp for stamp in batch.stamps if stamp < batch.stamps[-1] + DISORDER_SECONDS))
        for signal, (stamps, values) in batch.samples.items():
            columns = self._reader.columns.get(signal, ())
            port.send(signal, np.array(values), np.array(stamps) if timed else None, columns)
        for stamp, label in batch.markers:
            port.event("marker", None if math.isnan(stamp) else port.clock.times(stamp), label=label)
        self._began |= bool(batch.samples)


def _too_fast() -> AffectuneError:
    return AffectuneError(
        f"{NAME} comes faster than real time; add --rate, or give each line a time: {EXAMPLE}"
    )
