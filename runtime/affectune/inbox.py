"""Pushed samples, held until their row is due, so that a span can be muted before it is read or stored."""

import threading
from collections import deque
from collections.abc import Iterator

from affectune.errors import AffectuneError
from affectune.pacing import Pacer
from affectune.signals import Chunk
from affectune.sources.realtime import count_until, cut

MAX_BYTES = 1 << 30


class Inbox:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._pacer = Pacer()
        self._waiting: dict[str, deque[Chunk]] = {}
        self._bytes = 0

    def put(self, chunk: Chunk) -> None:
        with self.lock:
            if self._bytes > MAX_BYTES:
                raise AffectuneError(f"over {MAX_BYTES:,} bytes are waiting; call poll() between pushes")
            self._waiting.setdefault(chunk.signal, deque()).append(chunk)
            self._bytes += chunk.values.nbytes
            self._pacer.saw(chunk)

    def due(self, now: float, flush: bool) -> float:
        """The time up to which rows can be made."""
        with self.lock:
            return max([now, *self._pacer.ends.values()]) if flush else self._pacer.ready(now)

    def take(self, until: float) -> Iterator[Chunk]:
        for signal in list(self._waiting):
            while chunk := self._next(self._waiting[signal], until):
                yield chunk

    def _next(self, chunks: deque[Chunk], until: float) -> Chunk | None:
        with self.lock:
            if not chunks:
                return None
            first = chunks.popleft()
            head, rest = (first, None) if first.end <= until else cut(first, count_until(first, until))
            if rest:
                chunks.appendleft(rest)
            self._bytes -= head.values.nbytes if head else 0
            return head
