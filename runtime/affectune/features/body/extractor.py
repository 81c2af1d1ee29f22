"""What the body's extractors share: a reading once a row, and the judgement of wear and exercise.

Samples are handled in NumPy. What happens once a row or once a beat is plain Python on floats: at two rows a
second that costs less than NumPy's calls would, and no split between calls can change it.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from affectune.core.items import NO_SIGNAL, ROW_SECONDS, Samples
from affectune.features.body.baselines import HourBaseline
from affectune.features.body.inbox import Inbox
from affectune.features.extractor import Context, Extractor, Rows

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
# After this long without a usable signal the sensor may have moved, so the short baselines start again.
STALE_SECONDS = 60.0
# Noise looks faintly like a signal now and then, so one that is unusable must reach this quality to return.
RETURN_QUALITY = 0.6
# Reasons that several signals have for being unusable, in the words that users see.
STARTING, NOISY, STUCK = "just started", "too noisy", "stuck at one value"
# These take a while to notice, so the rows just before them were wrong too.
NOTICED_LATE = (STUCK, OFF_THE_WRIST, EXERCISING)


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


class Usability(NamedTuple):
    """How usable a signal is at one row: a quality above zero, or else the reason."""

    signal: str
    quality: float = 0.0
    reason: str = ""


class RowByRow(Extractor):
    """An extractor that reads its signal once a row. Its blocks are usable in the same rows."""

    measures: tuple[str, ...] = ()
    _inbox: Inbox

    def push(self, chunk: Samples) -> None:
        self._inbox.push(chunk)

    def rows(self, times: np.ndarray, earlier: Mapping[str, Rows]) -> dict[str, Rows]:
        width = sum(map(len, self.columns.values()))
        blank = [0.0] * width + [math.nan] * len(self.measures)
        if seconds := [time for time in times.tolist() if time % 1 == 0]:
            self._look_ahead(seconds)
        verdicts, numbers = [], []
        for time, around in zip(times.tolist(), surroundings(earlier, len(times)), strict=True):
            verdict = self._judge(time, around)
            described = self._describe(time) if verdict.quality else blank
            if verdict.quality and (reason := self._artefact(around)):
                verdict, described = Usability(verdict.signal, reason=reason), blank
            verdicts.append(verdict)
            numbers.append(described)
        signals, qualities, reasons = zip(*verdicts, strict=True)
        table, quality = np.array(numbers, np.float32), np.array(qualities)
        measures = {name: table[:, column] for column, name in enumerate(self.measures, width)}
        blocks, first = {}, 0
        for block, names in self.columns.items():
            blocks[block] = Rows(table[:, first : first + len(names)], quality, signals, reasons, measures)
            first, measures = first + len(names), {}
        return blocks

    def _look_ahead(self, seconds: list[float]) -> None:
        """Work on the windows of samples that end at these whole seconds, for all coming rows in one go."""

    def _artefact(self, around: Surroundings) -> str:
        """Give the reason to withhold the row that was just described after all, if there is one.

        Such a row has moved the baselines, so the rows that stay are those that stored models learnt from.
        """
        return ""

    @abstractmethod
    def _judge(self, time: float, around: Surroundings) -> Usability:
        """Take in the samples up to this row, and judge it."""

    @abstractmethod
    def _describe(self, time: float) -> Sequence[float]:
        """Give a usable row's values: every block's columns, and then the measures."""


class BodyExtractor(RowByRow):
    """Describes a signal against its own baselines, while it is worn by someone who is not exercising."""

    # The names of its hour baselines.
    hourly: tuple[str, ...] = ()

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._wear = Wear()
        self._hours = {name: HourBaseline() for name in self.hourly}
        self._time = self._usable_at = -math.inf
        self._recovery_key = f"{next(iter(self.columns))}_recovery"

    def memory(self) -> dict[str, Any]:
        if self._time == -math.inf:
            return {}
        hours = {name: [hour.mean, hour.weight_at(self._time)] for name, hour in self._hours.items()}
        return {**hours, self._recovery_key: self._wear.recovery}

    def _resume(self, time: float) -> None:
        memory, ages = self.context.memory, self.context.memory_ages
        for name in self._hours.keys() & memory.keys():
            mean, weight = memory[name]
            self._hours[name].resume(mean, weight, time - ages[name])
        if self._recovery_key in memory:
            self._wear.recovery = max(memory[self._recovery_key] - ages[self._recovery_key], 0.0)

    def _judge(self, time: float, around: Surroundings) -> Usability:
        if self._time == -math.inf:
            self._resume(time)
        self._time = time
        verdict = self._read(time, around)
        reason = self._wear.advance(time, around, verdict.signal)
        if reason == RECOVERING and verdict.quality and self._wear.has_recovered(not self._is_raised()):
            reason = ""
        if reason and verdict.reason != NO_SIGNAL:
            verdict = Usability(verdict.signal, reason=reason)
        if 0 < verdict.quality < RETURN_QUALITY and time - self._usable_at > 1.5 * ROW_SECONDS:
            return Usability(verdict.signal, reason=NOISY)
        if verdict.quality:
            if time - self._usable_at > STALE_SECONDS:
                self._restart()
            self._usable_at = time
        elif verdict.reason in NOTICED_LATE and time - self._usable_at <= STALE_SECONDS:
            for hour in self._hours.values():
                hour.take_back()
        return verdict

    def _hour(self, name: str, value: float) -> float:
        """Add this row's value to an hour baseline, and give that."""
        return self._hours[name].add(self._time, value, self.context.rest)

    @abstractmethod
    def _read(self, time: float, around: Surroundings) -> Usability:
        """Take in the samples up to this row, and judge them as they are, whatever the wearer does."""

    @abstractmethod
    def _is_raised(self) -> bool:
        """Tell whether the last reading is still above its level before exercise."""

    @abstractmethod
    def _restart(self) -> None:
        """Begin new short baselines."""
