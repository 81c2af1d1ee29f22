"""Any number of sensors on one clock. Each captures in its own thread, which never waits for the reader."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from affectune.core.errors import AffectuneError, log
from affectune.core.items import MAX_WAIT_SECONDS, ROW_SECONDS, Chunk, Event, Item, Tick, owned_name
from affectune.core.kinds import kind_of
from affectune.core.pacing import Pacer
from affectune.sources.live.port import Port, Sensor
from affectune.sources.playback import by_rows
from affectune.sources.source import Source, owned

PASSED_ON = ("marker", "command")
RETRY_SECONDS = 1.0
# Long enough to scan for straps, and to let go of one.
OPENING_SECONDS = CLOSING_SECONDS = 6.0
# For each sensor: about a minute and a half of 48 kHz sound.
QUEUE_BYTES = 16 << 20
ITEM_BYTES = 1024
WALL_JUMP_SECONDS = 0.25
# A sensor whose first packet was slow runs a little ahead of the clock, and so may its rows.
EARLY_SECONDS = 0.25


class Played:
    def __init__(self, name: str, source: Source) -> None:
        self.name, self.signals, self._source = name, source.signals, source

    def capture(self, port: Port) -> None:
        if not port.was_connected:
            port.connected(", ".join(self.signals))
        try:
            for due, items in by_rows(self._source.items()):
                if port.stop.wait(due - port.now()):
                    return
                for item in items:
                    # A recording's other events were about its own run.
                    if isinstance(item, Chunk) or (isinstance(item, Event) and item.kind in PASSED_ON):
                        port.put(item)
        except OSError as error:  # Trying again would play them from the start.
            raise AffectuneError(f"cannot read {self.name} ({error}); check the disk") from error


def _slept() -> float:
    """The seconds that this computer has spent asleep, which the monotonic clock leaves out."""
    # On macOS the clock of that name is the one that goes on. On Windows, Python's own does.
    clock = getattr(time, "CLOCK_BOOTTIME", getattr(time, "CLOCK_MONOTONIC", None))
    return 0.0 if clock is None else time.clock_gettime(clock) - time.monotonic()


def _size(item: Chunk | Event) -> int:
    return ITEM_BYTES if isinstance(item, Event) else ITEM_BYTES + item.values.nbytes


class Hub(Source):
    live = True
    utc: float
    # The clocks, which a subclass may move by hand.
    _monotonic, _wall = staticmethod(time.monotonic), staticmethod(time.time)

    def __init__(self, sensors: Sequence[Sensor], people: Sequence[str | None] = ()) -> None:
        self._sensors = sensors
        self._zero, self.utc, self._slept = self._monotonic(), self._wall(), _slept()
        # Whose each sensor is, and which sensor gives each signal.
        self._people = people or [None] * len(sensors)
        self._givers: dict[str, int] = {}
        self._stop = threading.Event()
        self._lock = threading.Lock()
        # Holds a token whenever the reader has work.
        self._alarm: SimpleQueue[None] = SimpleQueue()
        self._queues: list[deque[Chunk | Event]] = [deque() for _ in sensors]
        self._bytes = [0 for _ in sensors]
        self._error: AffectuneError | None = None
        self._threads: list[threading.Thread] = []
        self._running, self._rung = len(sensors), False
        self._pacer = Pacer()
        self._next_row = ROW_SECONDS
        self.ports = [
            Port(sensor.name, partial(self._put, index), self.now, self._stop)
            for index, sensor in enumerate(sensors)
        ]
        givers: dict[str, Sensor] = {}
        for sensor, person in zip(sensors, self._people, strict=True):
            for signal in (owned_name(signal, person) for signal in sensor.signals):
                if givers.setdefault(signal, sensor) is not sensor:
                    raise AffectuneError(
                        f"{givers[signal].name} and {sensor.name} both give {signal}; leave one of them out, "
                        "or say whose each is with ,person=NAME"
                    )
        self.signals = tuple(givers)
        self.worn = not all(isinstance(sensor, Played) for sensor in sensors)

    def now(self) -> float:
        return self._monotonic() - self._zero

    def start(self) -> "Hub":
        """Begin to capture, and give each sensor a moment to show a mistake."""
        for sensor, port in zip(self._sensors, self.ports, strict=True):
            thread = threading.Thread(target=self._attend, args=(sensor, port), name=sensor.name, daemon=True)
            self._threads.append(thread)
            thread.start()
        for port in self.ports:
            port.tried.wait(max(OPENING_SECONDS - self.now(), 0))
            if self._error:
                self.close()
                raise self._error
        return self

    def items(self) -> Iterator[Item]:
        yield Event(0.0, "start", {"utc": self.utc})
        while not self._stop.is_set():
            with self._lock:
                complete = self._pacer.ready() >= self._next_row
            with suppress(Empty):
                self._alarm.get(
                    timeout=max(self._next_row + (0 if complete else MAX_WAIT_SECONDS) - self.now(), 0)
                )
            ended = not self._running
            if self._error:
                raise self._error
            yield from self.take()
            if ended:
                yield Tick(max(self._pacer.ends.values(), default=0.0))
                return

    def take(self) -> list[Item]:
        """All that has come, then a Tick if a row is due."""
        with self._lock:
            now, self._rung = self.now(), False
            items: list[Item] = [item for queue in self._queues for item in queue]
            for index, queue in enumerate(self._queues):
                queue.clear()
                self._bytes[index] = 0
            ready = self._pacer.ready(now)
        if ready >= self._next_row and now + EARLY_SECONDS >= self._next_row:
            # A board without a real-time clock learns the date some time after it boots.
            utc = self._wall() - self.now()
            if abs(utc - self.utc) > WALL_JUMP_SECONDS:
                self.utc = utc
                items.append(Event(now, "start", {"utc": utc, "slept": round(_slept() - self._slept)}))
            self._next_row = (min(ready, now + EARLY_SECONDS) // ROW_SECONDS + 1) * ROW_SECONDS
            items.append(Tick(self._next_row - ROW_SECONDS, self._zero))
        return items

    def close(self) -> None:
        if self._stop.is_set():
            return
        self._stop.set()
        self._alarm.put(None)
        holding = [port for port in self.ports if port.was_connected or port.interrupt]
        for port in holding:
            with suppress(RuntimeError):  # Its event loop has ended.
                if interrupt := port.interrupt:
                    interrupt()
        deadline = time.monotonic() + CLOSING_SECONDS
        for thread, port in zip(self._threads, self.ports, strict=False):
            if port in holding:
                thread.join(max(deadline - time.monotonic(), 0))
            port.note_drops()

    def _attend(self, sensor: Sensor, port: Port) -> None:
        while not self._stop.is_set():
            try:
                sensor.capture(port)
                break
            except AffectuneError as error:
                self._error = error
                break
            except Exception as error:  # Drivers raise anything, and none of it may end the other sensors.
                log.debug("%s failed", sensor.name, exc_info=True)
                port.lost(str(error).rstrip(".") or type(error).__name__)
                self._stop.wait(RETRY_SECONDS)
        port.tried.set()
        with self._lock:
            self._running = 0 if self._error else self._running - 1
        self._alarm.put(None)

    def _put(self, index: int, item: Chunk | Event) -> None:
        overflow, item = [], owned(item, self._people[index])
        with self._lock:
            if isinstance(item, Event):
                if strap := self.ports[index].strap:
                    self.straps = {**self.straps, self._people[index]: strap}
            elif not self._adopt(index, owned_name(item.signal, item.person)):
                return
            queue = self._queues[index]
            queue.append(item)
            self._bytes[index] += _size(item)
            while self._bytes[index] > QUEUE_BYTES and len(queue) > 1:
                overflow.append(queue.popleft())
                self._bytes[index] -= _size(overflow[-1])
            # Waking the reader costs more than a block does, so it sleeps until a row is complete.
            if (isinstance(item, Event) or self._completes_a_row(item)) and not self._rung:
                self._rung = True
                self._alarm.put(None)
        for oldest in overflow:
            if isinstance(oldest, Event):
                self.ports[index].drop("events not read in time", 1)
            else:
                self.ports[index].drop(f"{oldest.signal} samples not read in time", len(oldest.values))

    def _adopt(self, index: int, signal: str) -> bool:
        """A signal belongs to the first sensor that gives it."""
        if (owner := self._givers.setdefault(signal, index)) == index:
            self.signals += () if signal in self.signals else (signal,)
        else:
            message = f"{self.ports[index].name}: ignoring its {signal}, which {self.ports[owner].name} gives"
            self.ports[index].ingest.warn_once(f"{signal} twice", message)
        return owner == index

    def _completes_a_row(self, chunk: Chunk) -> bool:
        kind, now = kind_of(chunk.signal), self.now()
        # Movement comes in long frames, and a strap's beats are placed only to within a second.
        if kind.auxiliary or (kind.sparse and chunk.end > now):
            return False
        self._pacer.saw(chunk)
        return chunk.end >= self._next_row and self._pacer.ready(now) >= self._next_row
