"""Running means, against which a reading is described."""

import math
from collections import deque

from affectune.core.items import ROW_SECONDS

HOUR_SECONDS = 3600.0
# An hour baseline can take back what it was given in the last one to two of these.
CHECKPOINT_SECONDS = 100.0


class Averages:
    """Exponential means of one value each `step`, over several time scales.

    Each is a true mean of what it has seen, so none creeps up from zero and tells the time since the start.
    """

    def __init__(self, *scales: float, step: float = ROW_SECONDS) -> None:
        self._decays = [math.exp(-step / scale) for scale in scales]
        self._weights = [0.0] * len(scales)
        self._means = [0.0] * len(scales)

    def add(self, value: float) -> list[float]:
        """Add a value, and give the means, in a list that the next call changes."""
        weights, means = self._weights, self._means
        for scale, decay in enumerate(self._decays):
            weights[scale] = weight = weights[scale] * decay + 1
            means[scale] += (value - means[scale]) / weight
        return means


class HourBaseline:
    """A true exponential mean over about an hour. It fades with the clock, so no break erases it at once."""

    def __init__(self) -> None:
        self.mean = self.weight = self._time = 0.0
        self._checkpoints: deque[tuple[float, float, float]] = deque(maxlen=2)
        self._rest_start: float | None = None

    @property
    def is_fixed(self) -> bool:
        """Tell whether it is fixed to a rest period."""
        return self._rest_start is not None

    def add(self, time: float, value: float, rest: tuple[float, float] | None) -> float:
        """Add a value, and give the baseline. From the start of `rest` it is the plain mean of that time."""
        if rest and rest[0] < time <= rest[1]:
            if rest[0] != self._rest_start:
                self._rest_start, self.weight = rest[0], 0.0
                self._checkpoints.clear()
        elif self._rest_start is not None:
            self._checkpoints.clear()
            return self.mean
        weight = self.weight_at(time)
        if not self._checkpoints or time - self._checkpoints[-1][2] >= CHECKPOINT_SECONDS:
            self._checkpoints.append((self.mean, weight, time))
        self.weight, self._time = weight + 1, time
        self.mean += (value - self.mean) / self.weight
        return self.mean

    def weight_at(self, time: float) -> float:
        """Give the number of rows that the mean is still worth at this time."""
        return self.weight if self.is_fixed else self.weight * math.exp((self._time - time) / HOUR_SECONDS)

    def take_back(self) -> None:
        """Forget the last minutes."""
        if self._checkpoints:
            self.mean, self.weight, self._time = self._checkpoints[0]
            self._checkpoints.clear()

    def resume(self, mean: float, weight: float, time: float) -> None:
        """Go on from an earlier run, which ended at `time` on this one's clock."""
        self.mean, self.weight, self._time = mean, weight, time
