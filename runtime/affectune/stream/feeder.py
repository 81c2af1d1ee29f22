"""Feeding an engine from a host's pushes: they become the chunks and Ticks that a source would give."""

import math
import time

from affectune.core.items import ROW_SECONDS, Estimate, Tick
from affectune.stream.engine import Engine
from affectune.stream.inbox import PushInbox

# The silence after a clip, which ends its turn.
CLIP_PAUSE_SECONDS = 3.0


class Feeder:
    """Holds pushes until their row is due, and rows until they are polled. Callers hold the engine's lock."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.inbox = engine, PushInbox()
        self._unpolled: list[Estimate] = []
        self._clip_start = 0.0

    @property
    def now(self) -> float:
        engine = self.engine
        live = 0.0 if engine.zero is None else time.monotonic() - engine.zero
        return max(self.inbox.due(engine.clock.time, flush=True), engine.newest, live)

    def catch_up(self, now: float = 0.0, flush: bool = False) -> None:
        """Make the rows that pushed samples complete; with `flush`, take in the samples after them too."""
        self.engine.require_open()
        due = math.floor(self.inbox.due(now, flush) / ROW_SECONDS + 1e-6) * ROW_SECONDS
        has_rows = due > self.engine.clock.time
        if flush or has_rows:
            for chunk in self.inbox.take(math.inf if flush else due):
                self.engine.take_chunk(chunk)
        if has_rows:
            for rows in self.engine.take(Tick(due)):
                self._unpolled += rows

    def hand_over(self) -> list[Estimate]:
        """Give the rows that `catch_up` has made since the last call."""
        rows, self._unpolled = self._unpolled, []
        return rows

    def end_clip(self) -> list[Estimate]:
        """With `turns`, answer all the sound that has come, and go on after a pause."""
        engine, start, end = self.engine, self._clip_start, self.engine.newest
        if not engine.turns or end <= start:
            return []
        after_pause = math.ceil(end / ROW_SECONDS) * ROW_SECONDS + CLIP_PAUSE_SECONDS
        rows = [row for rows in engine.take(Tick(after_pause)) for row in rows]
        self._clip_start = engine.clock.time
        self.inbox.go_on_from(self._clip_start)
        return rows + engine.turns.end_clip(start, end)
