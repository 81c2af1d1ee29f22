"""Skin conductance: its level and its responses, in logarithms so that the electrodes' gain drops out."""

import math

from ..signals import Samples
from .body import Averages, BodyExtractor, Inbox

MAX_AGE_SECONDS = 5.0
# Microsiemens. Electrodes off the skin read less, and shorted ones more.
LOWEST, HIGHEST = 0.01, 200.0


class Skin(BodyExtractor):
    columns = ("level_4s", "level_15s", "level_60s", "level_240s", "rise_3s", "rise_10s", "rise_40s")

    def __init__(self) -> None:
        super().__init__()
        self._inbox = Inbox()
        self._level = 0.0
        self._read_at = -math.inf

    def push(self, chunk: Samples) -> None:
        self._inbox.push(chunk)

    def _read(self, time: float) -> tuple[str, float]:
        times, values = self._inbox.take(time)
        if len(values):
            conductance = float(values.sum()) / len(values)
            if LOWEST < conductance < HIGHEST:
                self._level, self._read_at = math.log(conductance), float(times[-1])
        return "eda", float(time - self._read_at <= MAX_AGE_SECONDS)

    def _restart(self) -> None:
        self._levels = Averages(1, 4, 15, 60, 240)
        self._rises = Averages(3, 10, 40)
        self._last = self._level

    def _describe(self) -> list[float]:
        now, *baselines = self._levels.add(self._level)
        rises = self._rises.add(max(now - self._last, 0.0))
        self._last = now
        return [math.asinh(20 * (now - base)) for base in baselines] + [math.log1p(1000 * x) for x in rises]
