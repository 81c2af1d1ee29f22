"""Where a sensor hands in its samples: they leave checked, rising and on the stream's clock."""

import math
import threading
from collections import Counter, deque
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from affectune.core.errors import log
from affectune.core.items import ROW_SECONDS, Chunk, Event
from affectune.sources.ingest import Ingest
from affectune.sources.stamps import JUMP_SECONDS, WINDOW_SECONDS

# Twice the error of an Arduino's ceramic resonator.
MAX_DRIFT = 0.01
SILENCE_SECONDS = 3.0
NOTE_SECONDS = 60.0
UNIT_REMEDY = "send that unit, or for a serial port or LSL add ,convert=UNIT"
# For one outage.
MAX_REASONS = 4


class Clock:
    """Follows a sender's clock through drift and jumps.

    Nothing arrives before it is sent, so the least delay of the last seconds shows the true offset.
    """

    def __init__(self) -> None:
        self.offset = self._slope = 0.0
        self._newest: float | None = None
        self._least: deque[tuple[float, float]] = deque()
        self._behind_since: float | None = None

    def observe(self, stamp: float, arrival: float) -> bool:
        """Note when a packet's newest stamp came. True if the offset had to be set afresh."""
        offset = arrival - stamp
        if offset < self.offset + JUMP_SECONDS:
            self._behind_since = None
        elif self._behind_since is None:
            self._behind_since = arrival
        # A backlog catches up within moments; a clock that was paused stays behind.
        paused = self._behind_since is not None and arrival - self._behind_since > JUMP_SECONDS
        leapt = offset < self.offset - JUMP_SECONDS
        if self._newest is None or paused or leapt or stamp < self._newest - 2 * JUMP_SECONDS:
            self.offset, self._slope, self._newest, self._behind_since = offset, 0.0, stamp, None
            self._least = deque([(arrival, offset)])
            return True
        while self._least and self._least[-1][1] >= offset:
            self._least.pop()
        self._least.append((arrival, offset))
        while self._least[0][0] < arrival - WINDOW_SECONDS:
            self._least.popleft()
        if (elapsed := stamp - self._newest) > 0:
            slope = (self._least[0][1] - self.offset) / max(WINDOW_SECONDS, elapsed)
            self._slope = min(max(slope, -MAX_DRIFT), MAX_DRIFT)
            self.offset += self._slope * elapsed
            self._newest = stamp
        return False

    def times(self, stamps: Any) -> Any:
        """Put one stamp, or an array of them, on the stream's clock."""
        return stamps + self.offset + self._slope * (stamps - self._newest)


class Sensor(Protocol):
    """A driver, which the hub runs in a thread of its own."""

    name: str
    # Those known before any sample has come.
    signals: tuple[str, ...]

    def capture(self, port: "Port") -> None:
        """Connect and deliver until `port.is_open()` is false or the input ends.

        An AffectuneError stops the stream. After any other error, this is called again.
        """


class Port:
    """One sensor's connection to a hub: its state, its clock and its counts of what was dropped."""

    def __init__(
        self, name: str, put: Callable[[Chunk | Event], None], now: Callable[[], float], stop: threading.Event
    ) -> None:
        self.name, self.put, self.now, self.stop = name, put, now, stop
        self.was_connected = False
        self.dropped: Counter[str] = Counter()
        # Set once the first attempt to connect has an outcome.
        self.tried = threading.Event()
        self.strap: str | None = None
        # For a driver that cannot wait on `stop`: closing the stream calls this, from another thread.
        self.interrupt: Callable[[], object] | None = None
        self._lost: list[str] = []
        self._heard = self._interval = self._offset_noted = 0.0
        self._drops_noted = -math.inf
        self._totals_noted: dict[str, int] = {}
        self.clock = Clock()
        self.ingest = Ingest(name, UNIT_REMEDY, self.drop)
        self.ends = self.ingest.ends

    def event(self, kind: str, time: float | None = None, **data: Any) -> None:
        self.put(Event(round(self.now() if time is None else time, 6), kind, {"source": self.name, **data}))

    def connected(self, what: str, regular: bool = False) -> None:
        """Note a new connection, which gives `what`. `regular` is a sender's promise of a steady rate."""
        self.clock = Clock()
        self.ingest.restart(regular)
        self._heard = self.now()
        if not self.was_connected:
            log.info("%s: reading %s", self.name, what)
            self._lost.clear()
        self.was_connected = True
        self.event("connected", what=what)
        self.tried.set()

    def lost(self, reason: str) -> None:
        """Say each reason once, not at each attempt to connect."""
        if reason not in self._lost and len(self._lost) < MAX_REASONS:
            log.warning("%s: %s; waiting for it", self.name, reason)
            if not self._lost:
                self.event("lost", reason=reason)
            self._lost.append(reason)
        self.tried.set()

    def heard(self) -> None:
        now = self.now()
        self._interval, self._heard = now - self._heard, now
        if self._lost:
            log.info("%s: back", self.name)
            self._lost.clear()

    def notice_silence(self) -> float:
        """Give the seconds of silence, if they are more than is usual for this sender; else zero."""
        silence = self.now() - self._heard
        if silence <= max(SILENCE_SECONDS, min(2.5 * self._interval, 15.0)):
            return 0.0
        if not self._lost:
            self.lost(f"nothing has come for {silence:.0f} s")
        return silence

    def is_open(self, patience: float = SILENCE_SECONDS) -> bool:
        """False once the stream closes. Raises, so as to reconnect, after `patience` seconds of silence."""
        if patience < math.inf and self.notice_silence() > patience:
            raise TimeoutError("it stays silent, and is opened again")
        return not self.stop.is_set()

    def rest(self, timed: bool = False) -> None:
        """Let samples gather until a row needs them: waking for each costs more than its features.

        Unless they are `timed` on our own clock, their arrival dates them, so the rest is short.
        """
        next_row = (max(self.ends.values(), default=0.0) // ROW_SECONDS + 1) * ROW_SECONDS
        self.stop.wait(min(max(next_row - self.now(), 0.005), ROW_SECONDS if timed else 0.1))

    def drop(self, what: str, count: int) -> None:
        self.dropped[what] += count
        if self.now() - self._drops_noted >= NOTE_SECONDS:
            self._drops_noted = self.now()
            self.note_drops()

    def note_drops(self) -> None:
        if (totals := dict(self.dropped)) != self._totals_noted:
            self._totals_noted = totals
            log.warning(
                "%s: dropped so far: %s", self.name, ", ".join(f"{n} {what}" for what, n in totals.items())
            )
            self.event("dropped", totals=totals)

    def observe(self, stamp: float, arrival: float | None = None) -> None:
        """Note the newest stamp that the sender has given, and when it came."""
        arrival = self.now() if arrival is None else arrival
        if self.clock.observe(stamp, arrival) or arrival - self._offset_noted >= NOTE_SECONDS:
            self._offset_noted = arrival
            self.event("offset", seconds=round(self.clock.offset, 6))

    def send(
        self, signal: str, values: np.ndarray, stamps: np.ndarray | None = None, columns: tuple[str, ...] = ()
    ) -> None:
        """Hand in samples, stamped on the clock last observed. Without stamps, they are from now."""
        self.heard()
        now = self.now()
        if stamps is None:
            times, values = self.ingest.spread(signal, np.full(len(values), now), values)
        else:
            stamps, values = self.ingest.spread(signal, stamps, values)
            times = self.clock.times(stamps)
        self.deliver(signal, times, values, columns, latest=now + JUMP_SECONDS)

    def send_frame(self, signal: str, values: np.ndarray, last_stamp: float, period: float) -> None:
        """Hand in evenly spaced samples, `period` seconds apart on the sender's clock."""
        self.observe(last_stamp)
        end = self.clock.times(last_stamp)
        start = self.clock.times(last_stamp - period * (len(values) - 1))
        step = (end - start) / max(len(values) - 1, 1)
        self.send_few(signal, start + step * np.arange(len(values)), values)

    def send_few(self, signal: str, times: ArrayLike, values: ArrayLike) -> None:
        """Hand in samples whose times are already even, and on the stream's clock."""
        self.heard()
        self.deliver(signal, np.asarray(times), np.asarray(values, float), (), self._heard + JUMP_SECONDS)

    def flush(self) -> None:
        """Deliver what is held back, with its stamps as they are."""
        for signal, held in self.ingest.held_back().items():
            self.deliver(signal, *held, (), math.inf)

    def deliver(
        self, signal: str, times: np.ndarray, values: np.ndarray, columns: tuple[str, ...], latest: float
    ) -> None:
        """Pass the samples up to the time `latest` through the ingest, and on to the hub."""
        if chunk := self.ingest.samples(signal, times.round(6), values, columns, latest):
            self.put(chunk)
