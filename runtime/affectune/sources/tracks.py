"""Stored signals, handed out in rounds that each end in a Tick."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator

from affectune.core.items import Chunk, Event, Item, Tick
from affectune.sources.realtime import count_until, cut

ROUND_SECONDS = 10.0
# Without sound a round takes little memory, and longer ones take less time.
SOUNDLESS_ROUND_SECONDS = 60.0
# A round without samples may last this long, so that a gap takes few of them.
EMPTY_ROUND_SECONDS = 3600.0


class Track:
    """Hands out one signal's samples up to a time, and no more than `limit` of them in all."""

    def __init__(self, chunks: Iterator[Chunk]) -> None:
        self._chunks = chunks
        self._next = next(chunks, None)
        self._count = 0
        self.limit = math.inf
        self.end = 0.0

    @property
    def start(self) -> float:
        """The time of the next sample; infinite if there is none to hand out."""
        return self._next.start if self._next and self._count < self.limit else math.inf

    def take(self, until: float) -> Iterator[Chunk]:
        while self._next:
            head, tail = cut(self._next, int(min(count_until(self._next, until), self.limit - self._count)))
            if head is None:
                return
            self._count += len(head.values)
            self.end = head.end
            yield head
            self._next = tail or next(self._chunks, None)


def rounds(
    tracks: Collection[Track],
    reached: float = 0.0,
    until: float = math.inf,
    markers: Iterable[Event] = (),
    seconds: float = ROUND_SECONDS,
) -> Iterator[Item]:
    """Yield the tracks' samples and the markers in rounds of `seconds`, each closed by a Tick.

    The rounds run from the time `reached` to `until`, or else to the last sample. All are in seconds.
    """
    waiting = deque(sorted(markers, key=lambda marker: marker.time))
    while reached < until:
        first = min([until, reached + EMPTY_ROUND_SECONDS, *(track.start for track in tracks)])
        empty_rounds = math.ceil((first - reached) / seconds) - 1
        reached = min(reached + max(empty_rounds, 1) * seconds, until)
        for track in tracks:
            yield from track.take(reached)
        if until == math.inf and all(track.start == math.inf for track in tracks):
            reached = until = max((track.end for track in tracks), default=0.0)
        while waiting and waiting[0].time <= reached + 1e-6:
            yield waiting.popleft()
        yield Tick(reached)
