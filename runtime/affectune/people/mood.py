"""A slow word for the last ten minutes or so: the state that has lately lasted longest."""

import math
from collections import defaultdict

from affectune.core.items import ROW_SECONDS

# The time constant with which the seconds spent in a state fade.
FADING_SECONDS = 360.0
# A state becomes the mood with so many of those seconds, and so many times the present mood's.
ENOUGH_SECONDS, LEAD = 30.0, 1.5
# The mood ends when its own have faded to this: a quarter to half an hour after it was last read.
FADED_SECONDS = 2.5


class Mood:
    def __init__(self) -> None:
        self._seconds: dict[str | None, float] = defaultdict(float)
        self._word: str | None = None
        self._time = 0.0

    def follow(self, time: float, state: str | None) -> str | None:
        """The mood after a row with this state, or with none."""
        left, self._time = math.exp((self._time - time) / FADING_SECONDS), time
        for word in self._seconds:
            self._seconds[word] *= left
        if self._seconds[self._word] < FADED_SECONDS:
            self._word = None
        if state:
            self._seconds[state] += ROW_SECONDS
            if self._seconds[state] >= max(ENOUGH_SECONDS, LEAD * self._seconds[self._word]):
                self._word = state
        return self._word
