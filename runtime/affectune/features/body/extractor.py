"""What the body's extractors share.

Samples are handled in NumPy. What happens once a row or once a beat is plain Python on floats: at two rows a
second that costs less than NumPy's calls would, and no split between calls can change it.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from affectune.core.items import NO_SIGNAL, ROW_SECONDS
from affectune.features.body.baselines import HourBaseline
from affectune.features.body.reasons import NOISY, NOTICED_LATE, RECOVERING
from affectune.features.body.wear import Surroundings, Wear, surroundings
from affectune.features.extractor import Context, Extractor, Rows

# After this long without a usable signal the sensor may have moved, so the short baselines start again.
STALE_SECONDS = 60.0
# Noise looks faintly like a signal now and then, so one that is unusable must reach this quality to return.
RETURN_QUALITY = 0.6


class Usability(NamedTuple):
    """On a signal at one row: a quality above zero, or else the reason."""

    signal: str
    quality: float = 0.0
    reason: str = ""


class RowByRow(Extractor):
    """An extractor that reads its signal once a row. Its blocks are usable in the same rows."""

    measures: tuple[str, ...] = ()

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
        """Work on windows of samples, done once a second, and for all the coming rows in one go."""

    def _artefact(self, around: Surroundings) -> str:
        """Why the row that was just described is withheld after all, if it is.

        Such a row has moved the baselines, so the rows that stay are those that stored models learnt from.
        """
        return ""

    @abstractmethod
    def _judge(self, time: float, around: Surroundings) -> Usability:
        """Use the samples up to this row."""

    @abstractmethod
    def _describe(self, time: float) -> Sequence[float]:
        """Of a usable row: every block's columns, and then the measures."""


class BodyExtractor(RowByRow):
    """Describes a signal against its own baselines, while it is worn by someone who is not exercising."""

    # The names of its hour baselines.
    hourly: tuple[str, ...] = ()

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._wear = Wear()
        self._hours = {name: HourBaseline() for name in self.hourly}
        self._time = self._usable_at = -math.inf

    def memory(self) -> dict[str, Any]:
        if self._time == -math.inf:
            return {}
        hours = {name: [hour.mean, hour.weight_at(self._time)] for name, hour in self._hours.items()}
        return {**hours, self._recovery_key: self._wear.recovery}

    @property
    def _recovery_key(self) -> str:
        return f"{next(iter(self.columns))}_recovery"

    def _resume(self, time: float) -> None:
        memory, ages = self.context.memory, self.context.memory_ages
        for name in self._hours.keys() & memory.keys():
            mean, weight = memory[name]
            self._hours[name].resume(mean, weight, time - ages[name])
        self._wear.recovery = max(
            memory.get(self._recovery_key, 0.0) - ages.get(self._recovery_key, 0.0), 0.0
        )

    def _judge(self, time: float, around: Surroundings) -> Usability:
        if self._time == -math.inf:
            self._resume(time)
        self._time = time
        verdict = self._read(time, around)
        verdict = self._overrule(verdict, self._wear.advance(time, around, verdict.signal))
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

    def _overrule(self, own: Usability, reason: str) -> Usability:
        if not reason or own.reason == NO_SIGNAL:
            return own
        if reason == RECOVERING and own.quality and self._wear.has_recovered(not self._is_raised()):
            return own
        return Usability(own.signal, reason=reason)

    def _hour(self, name: str, value: float) -> float:
        """Add this row's value to an hour baseline, and give that."""
        return self._hours[name].add(self._time, value, self.context.rest)

    @abstractmethod
    def _read(self, time: float, around: Surroundings) -> Usability:
        """Use the samples up to this row, and judge them as they are."""

    @abstractmethod
    def _is_raised(self) -> bool:
        """Whether the last reading is still above its level before exercise."""

    @abstractmethod
    def _restart(self) -> None:
        """Begin new short baselines."""
