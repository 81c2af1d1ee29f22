"""Acceleration: how much the sensor moves, in what rhythm, and whether that is exercise. It is no input."""

import math
from typing import NamedTuple

import numpy as np

from affectune.core.items import NO_SIGNAL
from affectune.features.body.baselines import Averages
from affectune.features.body.extractor import STARTING, RowByRow, Surroundings, Usability
from affectune.features.body.inbox import Inbox
from affectune.features.extractor import Context

MOVEMENT_SECONDS = 2.0
# The spectrum is of this many seconds, brought to this many points. Slower samples show no rhythm.
WINDOW_SECONDS, POINTS, LOWEST_RATE = 8.0, 128, 8.0
EDGES = np.linspace(-WINDOW_SECONDS, 0, POINTS + 1)
# Scaled so that a sine's line has its amplitude's height.
TAPER = 2 * np.hanning(POINTS) / np.hanning(POINTS).sum()
# Strides and pedal turns lie between these lines, 0.75 and 4 Hz. Each is compared with those FLANK away.
FIRST_LINE, LAST_LINE, FLANK = 6, 32, 3
NOISE_G = 0.002
# A cadence is a line this high, in g, and this many times its flanks.
CADENCE_G, CADENCE_RATIO = 0.025, 2.5
# Exercise is a lesser line that survives in the mean log spectrum, where gestures leave none, or else
# vigorous movement of any kind.
MEAN_SECONDS, EXERCISE_G, EXERCISE_RATIO, VIGOROUS_G = 15.0, 0.01, 1.6, 0.45
# It begins when that has lasted so long, and a pause this short does not end it.
ONSET_SECONDS, PAUSE_SECONDS = 20.0, 20.0
# Larger values are faults.
LARGEST_G = 200.0


class Motion(NamedTuple):
    """What the window that ends at `end` shows. Too few samples give a movement of NaN, or no spectrum."""

    end: float
    movement: float
    cadence: float
    spectrum: np.ndarray | None


def _movements(axes: np.ndarray, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Give the root of the axes' summed variances, over each span."""
    bounds, counts = np.array([firsts, stops]).T.ravel(), stops - firsts
    means, squares = (np.add.reduceat(each, bounds, axis=1)[:, ::2] / counts for each in (axes, axes * axes))
    return np.sqrt(np.maximum((squares - means * means).sum(axis=0), 0))


def _log_spectra(times: np.ndarray, axes: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Give the log amplitudes in g, of all axes together, for the window before each end."""
    bounds = times.searchsorted(ends[:, None] + EDGES)
    # Where no sample lies between two edges, this takes the next one.
    sums = np.add.reduceat(axes, bounds.ravel(), axis=1).reshape(len(axes), *bounds.shape)[..., :-1]
    means = sums / np.maximum(bounds[:, 1:] - bounds[:, :-1], 1)
    centred = means - means.sum(axis=2, keepdims=True) / POINTS
    lines = np.fft.rfft(centred * TAPER)[..., : LAST_LINE + FLANK + 1]
    return 0.5 * np.log((lines.real**2 + lines.imag**2).sum(axis=0) + NOISE_G**2)


def _standing_out(spectra: np.ndarray, least_g: float, least_ratio: float) -> np.ndarray:
    """Mark which lines from FIRST_LINE to LAST_LINE stand out from their flanks."""
    flanks = np.maximum(spectra[..., FIRST_LINE - FLANK : -2 * FLANK], spectra[..., FIRST_LINE + FLANK :])
    return spectra[..., FIRST_LINE:-FLANK] > np.maximum(flanks + math.log(least_ratio), math.log(least_g))


def _cadences(spectra: np.ndarray) -> np.ndarray:
    """Give the frequency in hertz of the highest line that stands out, or zero."""
    lines = _standing_out(spectra, CADENCE_G, CADENCE_RATIO)
    highest = np.where(lines, spectra[:, FIRST_LINE:-FLANK], -np.inf).argmax(axis=1)
    return np.where(lines.any(axis=1), (FIRST_LINE + highest) / WINDOW_SECONDS, 0.0)


class Movement(RowByRow):
    measures = ("movement",)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.columns = {"movement": ("movement", "cadence", "exercising")}
        self._inbox = Inbox("acc")
        self._motions: dict[float, Motion] = {}
        self._movement, self._cadence = math.nan, 0.0
        self._end = self._exercised_at = -math.inf
        self._restart(0.0)

    def _restart(self, time: float) -> None:
        self._mean_spectrum = np.full(LAST_LINE + FLANK + 1, math.log(NOISE_G))
        self._spectra = 0.0
        self._log_movements = Averages(MEAN_SECONDS, step=1)
        self._idle_at = time

    def _look_ahead(self, seconds: list[float]) -> None:
        times, values, spans = self._inbox.windows(seconds, WINDOW_SECONDS)
        if not spans:
            return
        # One more sample, so that the last span's end is a place too.
        samples = values.reshape(len(times), -1)
        axes = np.zeros((samples.shape[1], len(times) + 1))
        axes[:, :-1] = samples.T.clip(-LARGEST_G, LARGEST_G)
        stops = np.array([span.stop for span in spans.values()])
        ends = times[stops - 1]
        firsts = times.searchsorted(ends - MOVEMENT_SECONDS)
        spectra = _log_spectra(times, axes, ends)
        movements = np.where(stops - firsts > 1, _movements(axes, firsts, stops), np.nan)
        rhythmic = stops - firsts >= LOWEST_RATE * MOVEMENT_SECONDS
        shown = [own if fast else None for own, fast in zip(spectra, rhythmic.tolist(), strict=True)]
        cadences = _cadences(spectra) * rhythmic
        motions = map(Motion, ends.tolist(), movements.tolist(), cadences.tolist(), shown)
        self._motions.update(zip(spans, motions, strict=True))

    def _judge(self, time: float, around: Surroundings) -> Usability:
        max_age = self._inbox.max_age
        if motion := self._motions.pop(time, None):
            if time - self._end > 2 * max_age:
                self._restart(time)
            self._end, self._movement, self._cadence, spectrum = motion
            if not math.isnan(self._movement):
                self._follow_exercise(time, spectrum)
        if time - self._end > max_age:
            return Usability("acc", reason=NO_SIGNAL)
        return Usability("acc", reason=STARTING) if math.isnan(self._movement) else Usability("acc", 1.0)

    def _follow_exercise(self, time: float, spectrum: np.ndarray | None) -> None:
        (log_movement,) = self._log_movements.add(math.log(self._movement + NOISE_G))
        active = log_movement > math.log(VIGOROUS_G)
        if spectrum is not None:
            self._spectra = self._spectra * math.exp(-1 / MEAN_SECONDS) + 1
            self._mean_spectrum += (spectrum - self._mean_spectrum) / self._spectra
            active = active or any(_standing_out(self._mean_spectrum, EXERCISE_G, EXERCISE_RATIO).tolist())
        if not active:
            self._idle_at = time
        elif time - self._idle_at >= ONSET_SECONDS or time - self._exercised_at <= PAUSE_SECONDS:
            self._exercised_at = time

    def _describe(self, time: float) -> list[float]:
        exercising = time - self._exercised_at <= PAUSE_SECONDS
        return [self._movement, self._cadence, float(exercising), self._movement]
