"""Reading JSON lines such as {"time": 1.25, "eda": 3.2} into samples and markers."""

import json
import os
import select
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import COMMANDS, TABLE_SUFFIX
from affectune.core.kinds import BODY_SIGNALS, KINDS
from affectune.sources.names import identify, split_unit
from affectune.sources.recording.recorder import file_name

NAME = "standard input"
READ_BYTES = 1 << 18
MAX_LINE_BYTES = 1 << 20
MAX_TABLES = 32
# The keys that name no signal, and what each stands for.
OWN_KEYS = {"time": "time", "timestamp": "time", "t": "time", "marker": "marker"}
EXAMPLE = '{"time": 1.25, "eda": 3.2}'
SINGLE = {signal for signal in BODY_SIGNALS if not KINDS[signal].channels}
MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)


@dataclass
class Batch:
    """The lines of one read. Without times, every stamp is NaN."""

    stamps: list[float] = field(default_factory=list)
    # Each signal's stamps and values.
    samples: dict[str, tuple[list[float], list[Any]]] = field(default_factory=dict)
    markers: list[tuple[float, str]] = field(default_factory=list)
    # Each one's name and value. They came before the samples.
    commands: list[tuple[str, Any]] = field(default_factory=list)
    malformed: int = 0


class LineReader:
    """Reads JSON lines from a file descriptor into batches, without blocking beyond a time-out."""

    def __init__(self, descriptor: int, rate: float | None = None, commands: Collection[str] = ()) -> None:
        """With `rate`, lines that have no time come that many to a second. Only `commands` are read."""
        self.count, self._rate, self._commands = 0, rate, commands
        self.timed: bool | None = None
        self.closed = self.behind = False
        # The seconds from the first line's time to the latest line's.
        self.span = self._first_stamp = 0.0
        self.columns: dict[str, tuple[str, ...]] = {name: kind.channels for name, kind in KINDS.items()}
        self.waiting: deque[Batch] = deque()
        self._descriptor, self._pending = descriptor, b""
        self._signals: dict[str, str] = {}

    @property
    def ended(self) -> bool:
        return self.closed and not self.waiting

    def signals_waiting(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(signal for batch in self.waiting for signal in batch.samples))

    def wait_for_lines(self) -> None:
        while not self.count:
            if self.closed:
                raise AffectuneError(f"{NAME} is empty; send JSON lines such as {EXAMPLE}")
            self.fill(None)

    def read(self, timeout: float | None) -> Batch:
        """What has come, or an empty batch after `timeout` seconds."""
        if not self.waiting:
            self.fill(timeout)
        return self.waiting.popleft() if self.waiting else Batch()

    def fill(self, timeout: float | None) -> None:
        """Add what comes within `timeout` seconds to `waiting`."""
        self.behind = False
        if self.closed or (os.name == "posix" and not select.select([self._descriptor], [], [], timeout)[0]):
            return
        data = os.read(self._descriptor, READ_BYTES)
        self.closed, self.behind = not data, len(data) > READ_BYTES // 8
        *lines, self._pending = (self._pending + (data or b"\n")).split(b"\n")
        if len(self._pending) > MAX_LINE_BYTES:
            raise AffectuneError(f"a line on {NAME} is over 1 MB; send one object a line, as {EXAMPLE}")
        if not self.waiting:
            self.waiting.append(Batch())
        for line in filter(bytes.strip, lines):
            try:
                self._add(json.loads(line))
            except MALFORMED as error:
                # The first line shows the format; one bad line hours later must not end the stream.
                if self.timed is None and not self._commands:
                    raise AffectuneError(
                        f"{NAME} starts with {line[:60].decode(errors='replace')!r}; "
                        f"send JSON lines of numbers, with time in seconds, such as {EXAMPLE}"
                    ) from error
                self.waiting[-1].malformed += 1

    def _add(self, fields: dict[str, Any]) -> None:
        found = {}
        for key, value in fields.items():
            if key in self._commands:
                if self.waiting[-1].stamps:
                    self.waiting.append(Batch())
                self.waiting[-1].commands.append((key, value))
            elif (signal := self._signals.get(key) or self._identify(key)) != "other" and value is not None:
                found[signal] = value
        if found or not any(key in self._commands for key in fields):
            self._add_samples(found, self.waiting[-1])

    def _add_samples(self, found: dict[str, Any], batch: Batch) -> None:
        if self._rate:
            found.setdefault("time", self.count / self._rate)
        timed = "time" in found
        stamp = float(found.pop("time", np.nan))
        if (timed and not abs(stamp) < 1e11) or self.timed not in (None, timed):
            raise ValueError
        marker = found.pop("marker", None)
        values = [
            (signal, float(value) if signal in SINGLE else self._vector(signal, value))
            for signal, value in found.items()
        ]
        if not self.count:
            self._first_stamp = stamp
        self.timed, self.span = timed, stamp - self._first_stamp
        self.count += 1
        batch.stamps.append(stamp)
        if marker is not None:
            batch.markers.append((stamp, str(marker)))
        for signal, value in values:
            stamps, column = batch.samples.setdefault(signal, ([], []))
            stamps.append(stamp)
            column.append(value)

    def _identify(self, key: str) -> str:
        """The signal that a key stands for, or `time`, `marker` or `other`. The last is told once."""
        name, unit = split_unit(key)
        signal = "other" if unit else OWN_KEYS.get(name) or identify(key) or "other"
        if key.endswith(TABLE_SUFFIX):
            signal = file_name(key).removesuffix(".csv")
        if len(self._signals) < 1000:
            self._signals[key] = signal
            if key in COMMANDS:
                log.warning("%s: ignoring %r; to allow it as a command, add --commands %s", NAME, key, key)
            elif signal == "other":
                known = ", ".join(["time", *BODY_SIGNALS, "NAME.features", "marker"])
                log.warning("standard input: ignoring %r; the keys are %s", key[:40], known)
        return signal

    def _vector(self, signal: str, value: list[Any] | dict[str, Any]) -> np.ndarray:
        if isinstance(value, dict):
            columns = self.columns.get(signal) or tuple(value)
            vector = np.array([value[name] for name in columns], float)
        else:
            vector = np.array(value, float)
            columns = self.columns.get(signal) or tuple(map(str, range(len(vector))))
        if not columns or vector.shape != (len(columns),):
            raise ValueError
        self.columns[signal] = columns
        if len(self.columns) > len(KINDS) + MAX_TABLES:
            raise AffectuneError(f"standard input has over {MAX_TABLES} feature tables; join some of them")
        return vector
