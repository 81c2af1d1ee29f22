"""Playing stored signals: cut at any time, in rounds that end in a Tick, and as fast as they happened."""

import math
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator

from affectune.core.items import ROW_SECONDS, Audio, Chunk, Event, Item, Samples, Tick
from affectune.core.labels import Labels
from affectune.sources.source import Source

ROUND_SECONDS = 10.0
# Without sound a round takes little memory, and longer ones take less time.
SOUNDLESS_ROUND_SECONDS = 60.0
# A round without samples may last this long, so that a gap takes few of them.
EMPTY_ROUND_SECONDS = 3600.0


def count_until(chunk: Chunk, until: float) -> int:
    """How many of the chunk's samples a row at `until` may use."""
    if isinstance(chunk, Audio):
        return int(min(max((until - chunk.start) * chunk.rate + 1 + 1e-6, 0), len(chunk.values)))
    return int(chunk.times.searchsorted(until + 1e-6, "right"))


def cut(chunk: Chunk, count: int) -> tuple[Chunk | None, Chunk | None]:
    """The first `count` samples and the rest; None for a part that is empty."""
    if count <= 0:
        return None, chunk
    if count >= len(chunk.values):
        return chunk, None
    head, tail = chunk.values[:count], chunk.values[count:]
    if isinstance(chunk, Audio):
        start, rate = chunk.start, chunk.rate
        return Audio(start, rate, head, chunk.person), Audio(start + count / rate, rate, tail, chunk.person)
    return (
        Samples(chunk.signal, chunk.times[:count], head, chunk.columns, chunk.person),
        Samples(chunk.signal, chunk.times[count:], tail, chunk.columns, chunk.person),
    )


def by_rows(items: Iterable[Item]) -> Iterator[tuple[float, list[Item]]]:
    """Regroup rounds of any length into one for each row: its time, and its items with their Tick."""
    held: list[Chunk | Event] = []
    reached = 0.0
    for item in items:
        if not isinstance(item, Tick):
            held.append(item)
            continue
        while (row := (math.floor(reached / ROW_SECONDS) + 1) * ROW_SECONDS) < item.time:
            parts = [_divide(waiting, row) for waiting in held]
            held = [tail for _, tail in parts if tail]
            reached = row
            yield row, [*(head for head, _ in parts if head), Tick(row)]
        reached = max(reached, item.time)
        yield reached, [*held, item]
        held = []
    yield reached, [*held]


def _divide(item: Chunk | Event, row: float) -> tuple[Chunk | Event | None, Chunk | Event | None]:
    if isinstance(item, Event):
        # A recorded correction acts between the same two rows as it did live, whatever its own time.
        return (None, item) if item.kind == "marker" and item.time > row else (item, None)
    return cut(item, count_until(item, row))


def paced(items: Iterable[Item]) -> Iterator[Item]:
    start = time.monotonic()
    for due, group in by_rows(items):
        time.sleep(max(start + due - time.monotonic(), 0))
        yield from (Tick(item.time, start) if isinstance(item, Tick) else item for item in group)


class Paced(Source):
    """A source that could be read at any speed, played at its own."""

    live = True

    def __init__(self, source: Source) -> None:
        self.signals, self.paths, self._source = source.signals, source.paths, source

    def items(self) -> Iterator[Item]:
        return paced(self._source.items())

    def labels(self, person: str = "") -> Labels | None:
        return self._source.labels(person)


def stop_at(items: Iterable[Item], seconds: float) -> Iterator[Item]:
    """The items up to a time, which may be infinite."""
    for item in items:
        if isinstance(item, Tick):
            yield Tick(min(item.time, seconds), item.zero)
            if item.time >= seconds:
                return
        elif isinstance(item, Event):
            if item.time <= seconds:
                yield item
        elif head := cut(item, count_until(item, seconds))[0]:
            yield head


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
