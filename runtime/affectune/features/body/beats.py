"""Beats in ECG and PPG, and breaths in respiration.

Each signal is searched afresh in a short window of its latest samples. No threshold is carried along, so a
burst of noise or a change of gain is forgotten as soon as it leaves the window.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import Samples
from affectune.features.body.artefacts import KnownRate, MotionArtefact
from affectune.features.body.extractor import NOISY, STARTING
from affectune.features.body.inbox import Inbox
from affectune.features.body.peaks import NO_PEAKS, Peaks, breath_peaks, pulse_peaks, qrs_peaks

# A longer hole in the samples starts a new window.
MAX_GAP_SECONDS = 1.0
WINDOWS_AT_ONCE = 64
FEWEST_LEVELS = 6
# A window is clipped with more than these parts of its samples at its limits.
AT_EACH_RAIL, AT_BOTH_RAILS = 0.03, 0.3


def _faults(windows: np.ndarray) -> list[str]:
    """Fault the windows that are flat, within a few steps of the converter, or often against its rails."""
    lows, highs = windows.min(axis=1, keepdims=True), windows.max(axis=1, keepdims=True)
    steps = np.abs(windows[:, 1:] - windows[:, :-1])
    graded = ((steps > 0) & (steps < (highs - lows) / FEWEST_LEVELS)).any(axis=1)
    each = zip(graded.tolist(), windows, lows.ravel().tolist(), highs.ravel().tolist(), strict=True)
    return ["" if fine and not _is_clipped(*window) else "flat or clipped" for fine, *window in each]


def _is_clipped(values: np.ndarray, low: float, high: float) -> bool:
    if (at_low := np.count_nonzero(values == low) / len(values)) <= AT_EACH_RAIL:
        return False
    at_high = np.count_nonzero(values == high) / len(values)
    return bool(at_high > AT_EACH_RAIL and at_low + at_high > AT_BOTH_RAILS)


class Window(NamedTuple):
    """What was found in one window. Its `samples` and the peaks' positions are at the working rate."""

    times: np.ndarray
    fault: str = ""
    peaks: Peaks = NO_PEAKS
    samples: np.ndarray = np.empty(0)
    # How many of the signal's own samples make one of those.
    group: int = 1


class Detector(NamedTuple):
    """How one signal is searched. Rates are in hertz, and the rest in seconds."""

    # Takes windows as the rows of an array, and their rate.
    peaks: Callable[[np.ndarray, float], list[Peaks]]
    lowest_rate: float
    # Faster samples are averaged down to between this rate and twice it.
    working_rate: float
    shortest_window: float
    window: float
    # A peak counts once this much signal follows it. No two are closer.
    settle: float


DETECTORS = {
    "ecg": Detector(qrs_peaks, 45, 160, 2.5, 5, 0.25),
    "ppg": Detector(pulse_peaks, 9, 30, 5.5, 8, 0.3),
    "resp": Detector(breath_peaks, 1.8, 8, 15.5, 32, 1.2),
}


class BeatFinder:
    """Finds the beats of one signal as it streams."""

    def __init__(self, signal: str) -> None:
        self._detector = DETECTORS[signal]
        self.inbox, self._known_rate, self.artefact = Inbox(signal), KnownRate(), MotionArtefact()
        self._searched: dict[float, Window] = {}
        self._last_beat = -math.inf
        # Of the last window: the time of its last sample, its quality or its fault, and its samples.
        self.end = -math.inf
        self.quality, self.fault = 0.0, STARTING
        self.window = np.empty(0)

    def search(self, ends: list[float]) -> None:
        """Search the windows that end at these times, alike ones together. Then `advance` to each in turn."""
        detector = self._detector
        times, values, spans = self.inbox.windows(ends, detector.window)
        after_gaps = ((times[1:] - times[:-1] > MAX_GAP_SECONDS).nonzero()[0] + 1).tolist()
        alike: dict[tuple[int, float], dict[float, slice]] = {}
        for end, span in spans.items():
            first = max([span.start, *(place for place in after_gaps if place < span.stop)])
            count, seconds = span.stop - first, times.item(span.stop - 1) - times.item(first)
            if seconds < detector.shortest_window:
                self._searched[end] = Window(times[span], STARTING)
            elif (rate := (count - 1) / seconds) < detector.lowest_rate:
                self._searched[end] = Window(times[span], "sampled too slowly")
            else:
                alike.setdefault((count, rate), {})[end] = slice(first, span.stop)
        for (count, rate), own in alike.items():
            windows = np.array([values[span] for span in own.values()])
            faults, group = _faults(windows), max(1, int(rate / detector.working_rate))
            if group > 1:
                strands = (windows[:, count % group + at :: group] for at in range(group))
                windows = reduce(np.add, strands) / group
            found = zip(own.items(), faults, detector.peaks(windows, rate / group), windows, strict=True)
            for (end, span), fault, peaks, samples in found:
                self._searched[end] = Window(times[span], fault, peaks, samples, group)

    def advance(self, until: float) -> list[tuple[float, float]]:
        """Give each new beat's time, with the seconds since the beat before it (NaN if that was not seen)."""
        if until not in self._searched:
            return []
        detector = self._detector
        times, self.fault, peaks, self.window, group = self._searched.pop(until)
        self.end, self.quality = times.item(-1), 0.0
        if not self.fault and not (peaks.quality > 0 and self._known_rate.admits(peaks)):
            self.fault = NOISY
        if self.fault == STARTING:  # After a break, the sensor may sit elsewhere.
            self._known_rate, self.artefact = KnownRate(), MotionArtefact()
        if peaks.size > 0:
            self.artefact.add(peaks)
        if self.fault:
            return []
        self.quality = min(peaks.quality, 1.0)
        # Times come from the stamps, so lost samples and a drifting clock shift no beat.
        shift = len(times) % group + (group - 1) / 2
        places = [at * group + shift for at in peaks.positions]
        beats = np.interp(places, np.arange(len(times)), times).tolist()
        found = []
        for before, beat in zip([math.nan, *beats], beats, strict=False):
            # Windows may disagree on where in its cycle a beat lies: it still counts only once.
            nearest = max(0.8 * detector.settle, 0.6 * (beat - before))
            if self._last_beat + nearest < beat <= self.end - detector.settle:
                found.append((beat, beat - before))
                self._last_beat = beat
        return found


def find_beats(signal: str, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Find the beats in a whole signal, exactly as they are found live, and give their times in seconds.

    signal: "ecg", "ppg", or "resp" for breaths.
    times, values: each sample's time in seconds, and its value in any unit and polarity.
    """
    if signal not in DETECTORS:
        raise AffectuneError(f"cannot find beats in {signal!r}; choose from {', '.join(DETECTORS)}")
    finder = BeatFinder(signal)
    finder.inbox.push(Samples(signal, times, values))
    seconds = np.unique(np.ceil(times)).tolist()
    beats = []
    for first in range(0, len(seconds), WINDOWS_AT_ONCE):
        finder.search(ends := seconds[first : first + WINDOWS_AT_ONCE])
        beats += [beat for end in ends for beat, _ in finder.advance(end)]
    return np.array(beats)
