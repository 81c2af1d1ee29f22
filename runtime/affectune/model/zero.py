"""A person's own zero: their usual reading, found without ratings.

It is a running mean whose past weighs ever more: the first seconds settle it, and later it takes hours to
move, so that a mood stays visible. A reading outside the range of people's offsets is a feeling, and by
Tukey's biweight it teaches nothing.
"""

import math
from collections.abc import Sequence

import numpy as np

from affectune.core.items import ROW_SECONDS

# Seconds of readings: what the model's own zero counts for, when the mean settles, and its longest memory.
PRIOR_SECONDS, SETTLING_SECONDS, LONGEST_SECONDS = 2.0, 20.0, 7200.0
# The mean of the last seconds teaches nothing from so many standard deviations of people's offsets on.
RANGE_DEVIATIONS, RECENT_SECONDS = 3.5, 4.0


class Zero:
    """Follows one encoder's usual reading. `spread` is the standard deviation of people's offsets."""

    def __init__(self, spread: float) -> None:
        self._range = RANGE_DEVIATIONS * spread
        # As complex numbers, valence + arousal i: one sum serves both axes.
        self._zero = self._recent = 0j
        # The seconds that have taught the zero, and those behind the recent mean.
        self.seconds = self._recent_seconds = 0.0

    def memory(self) -> list[float]:
        """Give valence, arousal and the seconds behind them, for a later run."""
        return [self._zero.real, self._zero.imag, self.seconds]

    def resume(self, memory: Sequence[float]) -> None:
        valence, arousal, self.seconds = memory
        self._zero = complex(valence, arousal)

    def follow(self, readings: np.ndarray, quality: np.ndarray) -> np.ndarray:
        """Take in rows of shape (rows, 2), each counting by its quality, and give the zero at each."""
        zeros = []
        for (valence, arousal), share in zip(readings.tolist(), quality.tolist(), strict=True):
            reading, seconds = complex(valence, arousal), share * ROW_SECONDS
            self._recent_seconds = self._recent_seconds * math.exp(-seconds / RECENT_SECONDS) + seconds
            self._recent += (reading - self._recent) * seconds / self._recent_seconds
            seconds *= max(1 - (abs(self._recent) / self._range) ** 2, 0) ** 2
            self.seconds += seconds
            past = PRIOR_SECONDS + self.seconds * (1 + (self.seconds / SETTLING_SECONDS) ** 2)
            self._zero += (reading - self._zero) * seconds / min(past, LONGEST_SECONDS)
            zeros.append((self._zero.real, self._zero.imag))
        return np.array(zeros)
