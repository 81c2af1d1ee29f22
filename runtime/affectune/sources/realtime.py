"""Cutting chunks at a time, and playing stored items as fast as they happened."""

import math
import time
from collections.abc import Iterable, Iterator

from affectune.core.items import ROW_SECONDS, Audio, Chunk, Event, Item, Samples, Tick
from affectune.core.labels import Labels
from affectune.sources.source import Source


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
        return Audio(chunk.start, chunk.rate, head), Audio(chunk.start + count / chunk.rate, chunk.rate, tail)
    return (
        Samples(chunk.signal, chunk.times[:count], head, chunk.columns),
        Samples(chunk.signal, chunk.times[count:], tail, chunk.columns),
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

    def labels(self) -> Labels | None:
        return self._source.labels()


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
