"""Skin conductance: its level and its responses, in logarithms so that the electrodes' gain drops out."""

import math

from affectune.core.items import NO_SIGNAL
from affectune.features.body.baselines import Averages
from affectune.features.body.extractor import NOISY, STUCK, BodyExtractor, Surroundings, Usability
from affectune.features.body.inbox import Inbox
from affectune.features.extractor import Context

# Microsiemens. Electrodes off the skin read less, and shorted ones more.
LOWEST, HIGHEST = 0.05, 200.0
# Living skin moves by more than these microsiemens within these seconds, in its mean over a few seconds.
LEAST_MOVE, STUCK_SECONDS, MOVE_SMOOTHING_SECONDS = 0.001, 90.0, 4.0
# Below these microsiemens it could be leakage, so it must also move by this many times its own jitter.
LEAKAGE, JITTERS, JITTER_SECONDS = 0.2, 1.6, 30.0
# A larger step in the logarithm, from one reading to the next, is a change of contact and no response.
LARGEST_STEP = 0.25
# A floating electrode gives white noise: the last reading foretells the next one worse than the mean over
# these seconds does. Quiet skin shows the converter's noise too, but in smaller steps of the logarithm.
NOISE_SECONDS, LEAST_NOISE = 40.0, 0.01
# The bounds of one row's activity, which keep its logarithm steady.
LEAST_ACTIVITY, MOST_ACTIVITY = 1e-4, 0.05
# After exercise the skin has recovered when its log conductance is within this of its baseline.
RECOVERED = 0.2
# Each scales a height above one baseline to about 1.
LEVEL_GAINS, RISING_GAINS, HOUR_GAIN = (20, 10, 5, 3), (200, 50, 20), 2
# And this, one row's rise.
CLIMBING_GAIN = 200


class WhiteNoise:
    """Finds readings that scatter about their mean without following on from each other."""

    def __init__(self) -> None:
        self.is_found = False
        self._readings, self._steps, self._deviations = (Averages(NOISE_SECONDS) for _ in range(3))
        self._last = self._mean = math.nan

    def add(self, reading: float) -> None:
        if not math.isnan(self._last):
            (step,) = self._steps.add(abs(reading - self._last))
            (deviation,) = self._deviations.add(abs(reading - self._mean))
            self.is_found = step > max(deviation, LEAST_NOISE) or step > LARGEST_STEP
        self._last, (self._mean,) = reading, self._readings.add(reading)


class Skin(BodyExtractor):
    measures = ("conductance",)
    hourly = ("skin_level", "skin_activity", "skin_climbing")

    def __init__(self, context: Context) -> None:
        self.columns = {
            "skin": (
                *("level_4s", "level_15s", "level_60s", "level_240s"),
                *("rising_4s", "rising_15s", "rising_60s"),
                *("activity_4s", "activity_15s", "activity_45s", "activity_90s"),
            ),
            "skin_long": ("level", "activity_15s", "activity_45s", "climbing_45s"),
        }
        super().__init__(context)
        self._inbox, self._fault = Inbox("eda"), ""
        # The log conductance; and the sum of its steps, without the changes of contact.
        self._reading = self._level = 0.0
        self._smoothed = Averages(MOVE_SMOOTHING_SECONDS)
        self._jitters = Averages(JITTER_SECONDS)
        self._moved_to, self._moved_at = math.inf, -math.inf
        self._noise = WhiteNoise()

    def _read(self, time: float, around: Surroundings) -> Usability:
        if conductances := self._inbox.take(time)[1]:
            self._fault = self._add(time, conductances)
        fault = NO_SIGNAL if self._inbox.is_silent(time) else self._fault
        return Usability("eda", float(not fault), fault)

    def _add(self, time: float, conductances: list[float]) -> str:
        """Take in one row's conductances, and say what is wrong with them, if anything."""
        if min(conductances) <= LOWEST:
            return "no skin contact"
        if max(conductances) >= HIGHEST:
            return "electrodes shorted"
        conductance = sum(conductances) / len(conductances)
        step, self._reading = math.log(conductance) - self._reading, math.log(conductance)
        self._noise.add(self._reading)
        if abs(step) < LARGEST_STEP:
            self._level += step
        else:
            self._smoothed = Averages(MOVE_SMOOTHING_SECONDS)
        (smoothed,) = self._smoothed.add(conductance)
        least = LEAST_MOVE
        if smoothed < LEAKAGE:
            (jitter,) = self._jitters.add(min(abs(step), LARGEST_STEP) * conductance)
            least = max(least, JITTERS * jitter)
        if abs(smoothed - self._moved_to) > least:
            self._moved_to, self._moved_at = smoothed, time
        return STUCK if time - self._moved_at >= STUCK_SECONDS else ""

    def _artefact(self, around: Surroundings) -> str:
        return NOISY if self._noise.is_found else ""

    def _is_raised(self) -> bool:
        hour = self._hours["skin_level"]
        return not hour.weight or self._reading > hour.mean + RECOVERED

    def _restart(self) -> None:
        self._levels = Averages(1, 4, 15, 60, 240)
        self._rising = Averages(15), Averages(20), Averages(30)
        self._activity = Averages(4, 15, 45, 90, 300)
        self._climbing = Averages(45)
        self._past = self._level, self._level, self._level

    def _describe(self, time: float) -> list[float]:
        now, *baselines = self._levels.add(self._level)
        above = [now - baseline for baseline in baselines]
        # How far the slope moved in a second: large while responses come, and nil on any steady drift.
        last, second, third = self._past
        self._past = now, last, second
        bend = min(abs(now - last - second + third), MOST_ACTIVITY) + LEAST_ACTIVITY
        *activity, usual = map(math.log, self._activity.add(bend))
        hour_activity = self._hour("skin_activity", activity[1])
        (climbing,) = self._climbing.add(math.tanh(CLIMBING_GAIN * max(now - last, 0.0)))
        rising = zip(self._rising, RISING_GAINS, above, strict=False)
        return [
            *[math.asinh(gain * height) for gain, height in zip(LEVEL_GAINS, above, strict=True)],
            *[mean.add(math.tanh(gain * height))[0] for mean, gain, height in rising],
            *[mean - usual for mean in activity],
            math.asinh(HOUR_GAIN * (self._reading - self._hour("skin_level", self._reading))),
            activity[1] - hour_activity,
            activity[2] - hour_activity,
            climbing - self._hour("skin_climbing", climbing),
            math.exp(self._reading),
        ]
