"""From a sender's clock to the stream's."""

from collections import deque
from typing import Any

from affectune.sources.stamps import JUMP_SECONDS, WINDOW_SECONDS

# Twice the error of an Arduino's ceramic resonator.
MAX_DRIFT = 0.01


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
        if (
            self._newest is None
            or paused
            or offset < self.offset - JUMP_SECONDS
            or stamp < self._newest - 2 * JUMP_SECONDS
        ):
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
