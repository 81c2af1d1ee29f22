"""From movement and temperature: is the sensor worn, and is its wearer exercising or recovering?"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from affectune.core.items import ROW_SECONDS
from affectune.features.extractor import Rows

# A sensor lies still while it moves less than this, in g, and has for this long.
STILL_G, STILL_SECONDS = 0.03, 30.0
# Degrees Celsius. A still sensor is off if it is colder than skin, or has cooled so much since it moved.
COLDEST_SKIN, COOLING = 25.0, 2.0
# A thermometer may be in the room's air, so the cold needs witnesses: an accelerometer that lies still, and
# that it was once as warm as skin. Conductance shows its own contact, so it takes both to overrule it.
# An ECG and a breath cannot come from a sensor that is off.
WITNESSES = {"ecg": math.inf, "resp": math.inf, "eda": 2}
# Recovery lasts while a signal stays raised, for at most this many times the exercise and these seconds.
RECOVERY_RATIO, LONGEST_RECOVERY_SECONDS = 3.0, 1800.0
# It is over once the signal has been back at its level for this long.
SETTLED_SECONDS = 20.0
OFF_THE_WRIST, EXERCISING, RECOVERING = "off the wrist", "exercising", "recovering from exercise"


class Surroundings(NamedTuple):
    """The columns of `movement` and `temperature` at one row; NaN where unknown."""

    movement: float = math.nan
    cadence: float = math.nan
    exercising: float = math.nan
    celsius: float = math.nan


UNKNOWN = Surroundings()


def surroundings(earlier: Mapping[str, Rows], count: int) -> list[Surroundings]:
    """Give each of `count` rows what the earlier extractors found."""
    if "movement" not in earlier and "temperature" not in earlier:
        return [UNKNOWN] * count
    movements = _known(earlier.get("movement"), count, 3)
    temperatures = _known(earlier.get("temperature"), count, 1)
    return [Surroundings(*moved, *warm) for moved, warm in zip(movements, temperatures, strict=True)]


def _known(rows: Rows | None, count: int, width: int) -> list[list[float]]:
    unknown = [math.nan] * width
    if rows is None:
        return [unknown] * count
    pairs = zip(rows.values.tolist(), rows.quality.tolist(), strict=True)
    return [values if quality else unknown for values, quality in pairs]


class Wear:
    """Follows exercise and wear for one extractor, since the heart recovers sooner than the skin."""

    def __init__(self) -> None:
        # For how many more seconds a raised signal is put down to exercise.
        self.recovery = 0.0
        self._time = self._settled = 0.0
        self._moved_at = self._warmest = -math.inf
        self._was_warm = False

    def advance(self, time: float, around: Surroundings, signal: str) -> str:
        """Give the reason to withhold this row of a signal, if any."""
        if around is UNKNOWN and not self.recovery:
            return ""
        elapsed, self._time = time - self._time if self._time else 0.0, time
        if around.exercising > 0:
            self.recovery = min(self.recovery + RECOVERY_RATIO * ROW_SECONDS, LONGEST_RECOVERY_SECONDS)
            return EXERCISING
        self.recovery = max(self.recovery - elapsed, 0.0)
        if self._is_off(time, around, signal):
            return OFF_THE_WRIST
        return RECOVERING if self.recovery else ""

    def has_recovered(self, settled: bool) -> bool:
        """Tell whether a recovery is over. Call it at each row: is the signal back at its level?"""
        self._settled = self._settled + ROW_SECONDS if settled else 0.0
        if self._settled >= SETTLED_SECONDS:
            self.recovery = self._settled = 0.0
        return not self.recovery

    def _is_off(self, time: float, around: Surroundings, signal: str) -> bool:
        if around.movement > STILL_G:
            self._moved_at = time
        if not around.movement <= STILL_G or around.celsius > self._warmest:
            self._warmest = -math.inf if math.isnan(around.celsius) else around.celsius
        cold = around.celsius < max(COLDEST_SKIN, self._warmest - COOLING)
        self._was_warm |= around.celsius >= COLDEST_SKIN
        witnesses = self._was_warm + (around.movement <= STILL_G)
        return cold and witnesses >= WITNESSES.get(signal, 1) and time - self._moved_at >= STILL_SECONDS
