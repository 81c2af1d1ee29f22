"""Deciding when a live row has waited long enough for its signals."""

from affectune.core.items import MAX_WAIT_SECONDS, Chunk, owned_name
from affectune.core.kinds import SPARSE


class Pacer:
    def __init__(self) -> None:
        self.ends: dict[str, float] = {}

    def saw(self, chunk: Chunk) -> None:
        self.ends[owned_name(chunk.signal, chunk.person)] = chunk.end

    def ready(self, now: float = 0.0) -> float:
        """The time that every living signal has reached: never more than MAX_WAIT_SECONDS before `now`."""
        newest = max(self.ends.values(), default=0.0)
        overdue = max(now, newest) - MAX_WAIT_SECONDS
        awaited = [end for name, end in self.ends.items() if end > overdue and not name.endswith(SPARSE)]
        return max(min(awaited, default=newest), overdue)
