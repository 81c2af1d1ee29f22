"""Peaks in windows of a signal: an ECG's QRS complexes, and the steepest point of each pulse or breath.

The windows are the rows of one array, so that a file costs few NumPy calls. No result depends on the others.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

# The slowest and the fastest.
PULSE_HERTZ, BREATH_HERTZ = (0.6, 3.5), (0.08, 0.8)
# A wave's quality is 0 at this autocorrelation, and 1 at twice it.
NOISE_CORRELATION = 0.3
NEARLY_BEST, NEAREST_CYCLE = 0.75, 0.65
# A dicrotic wave rises less steeply than this part of its pulse. Even intervals differ by under this ratio.
SECOND_WAVE, EVEN_RATIO = 0.7, 1.45
# Steps make a line of their own in the spectrum, further than this from the pulse's.
LINE_HERTZ, SLOWEST_STEPS_HERTZ = 0.2, 0.8
# Another line matters from this part of the pulse's own.
LEAST_LINE = 0.12


class Peaks(NamedTuple):
    """The beats of one window. The quality is at most 0 for noise, and at least 1 when clean."""

    # In samples.
    positions: Sequence[float]
    quality: float
    # Of a pulse: its rate, its spectrum's other lines with their heights as parts of its own, and its size.
    hertz: float = math.nan
    lines: Sequence[tuple[float, float]] = ()
    size: float = math.nan
    # And its shape: the third moment of its limited slope, and its second harmonic's part of the first two.
    skew: float = math.nan
    overtone: float = math.nan


NO_PEAKS = Peaks((), 0.0)
# Parts of the typical peak. Normal beats can be this small among tall ectopic ones, and count if they are so
# many times the noise floor.
SURE_BEAT, SMALL_BEAT, ABOVE_NOISE = 0.4, 0.18, 5.0
# Noise alone has peaks of about 3.5 times its floor. The quality is 0 at this ratio, and 1 at twice it.
NOISE_CONTRAST = 5.0
# No two beats are closer than the first. P and T waves lie within the others, and have under this part of the
# complex's envelope.
REFRACTORY_SECONDS, P_WAVE_SECONDS, T_WAVE_SECONDS, LESSER_WAVE = 0.25, 0.33, 0.39, 0.62
# That part falls to nothing here, where a small ectopic beat is likelier than a late T wave.
LATEST_T_SECONDS = 0.55


def qrs_peaks(windows: np.ndarray, rate: float) -> list[Peaks]:
    return [_qrs_peaks(values, rate) for values in windows]


def _qrs_peaks(values: np.ndarray, rate: float) -> Peaks:
    """Find the peaks of the envelope around 15 Hz, which is blind to polarity, drift and mains hum."""
    wavelet = _qrs_wavelet(round(rate))
    envelope = np.abs(np.convolve(values, wavelet, "valid"))
    peaks = is_maximum(envelope).nonzero()[0] + 1
    if len(peaks) < 2:
        return NO_PEAKS
    heights = envelope[peaks]
    # The tallest is passed over: it may be an artefact or an ectopic beat.
    typical = float(np.sort(heights)[-2])
    quartile = len(envelope) // 4
    floor = max(float(np.partition(envelope, quartile)[quartile]), 1e-3 * typical)
    peaks = peaks[heights > min(max(SMALL_BEAT * typical, ABOVE_NOISE * floor), SURE_BEAT * typical)]
    seconds = (peaks / rate).tolist()
    found = _complexes(seconds, envelope[peaks].tolist(), SURE_BEAT * typical, len(envelope) / rate)
    positions = peaks[found] + vertex_offsets(envelope, peaks[found]) + len(wavelet) // 2
    return Peaks(positions.tolist(), typical / floor / NOISE_CONTRAST - 1)


def _complexes(seconds: list[float], heights: list[float], sure: float, end: float) -> list[int]:
    """Pick the peaks that are QRS complexes, and not the P or T wave of one, or another part of it."""
    beaten = set()
    for first, height in enumerate(heights):
        for later in range(first + 1, len(heights)):
            apart, other = seconds[later] - seconds[first], heights[later]
            if apart >= LATEST_T_SECONDS:
                break
            lateness = max(apart - T_WAVE_SECONDS, 0) / (LATEST_T_SECONDS - T_WAVE_SECONDS)
            part = 1.0 if apart < REFRACTORY_SECONDS else LESSER_WAVE * (1 - lateness)
            if other < part * height:
                beaten.add(later)
            elif height < part * other and apart < P_WAVE_SECONDS:
                beaten.add(first)
        # The complex that this may belong to could lie outside the window.
        if height < sure and not T_WAVE_SECONDS < seconds[first] < end - P_WAVE_SECONDS:
            beaten.add(first)
    return [peak for peak in range(len(heights)) if peak not in beaten]


@lru_cache(maxsize=32)
def _qrs_wavelet(rate: int) -> np.ndarray:
    half = round(0.11 * rate)
    seconds = np.arange(-half, half + 1) / rate
    bell = np.exp(-0.5 * (seconds / 0.025) ** 2)
    wave = np.exp(2j * np.pi * 15 * seconds)
    return bell * (wave - wave @ bell / bell.sum())


def is_maximum(curves: np.ndarray) -> np.ndarray:
    """Mark the local maxima among every point of the last axis but the first and the last."""
    rising = curves[..., 1:] > curves[..., :-1]
    return rising[..., :-1] > rising[..., 1:]


def vertex_offsets(curve: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Find how far from its sample each peak lies, by a parabola through it."""
    top = curve[peaks]
    left, right = top - curve[peaks - 1], top - curve[peaks + 1]
    return 0.5 * (left - right) / (left + right)


class Rise(NamedTuple):
    """A maximum of the slope: its sample, its position between samples, and its height."""

    sample: int
    position: float
    height: float


def breath_peaks(windows: np.ndarray, rate: float) -> list[Peaks]:
    """Find the breaths in each window."""
    slopes, _, delay = _slopes(windows, rate, BREATH_HERTZ[1])
    cycles = _cycles(slopes, rate, BREATH_HERTZ)
    return [Peaks([rise.position + delay for rise in rises], quality) for rises, quality in cycles]


def pulse_peaks(windows: np.ndarray, rate: float) -> list[Peaks]:
    """Find the beats in each window, with the shape and spectrum that may show a motion artefact."""
    slopes, sizes, delay = _slopes(windows, rate, PULSE_HERTZ[1])
    found = {}
    for row, (rises, quality) in enumerate(_cycles(slopes, rate, PULSE_HERTZ)):
        if quality > 0 and len(rises) >= 3:
            positions = [rise.position + delay for rise in _without_second_waves(rises, rate)]
            intervals = sorted([later - earlier for earlier, later in pairwise(positions)])
            found[row] = positions, quality, rate / intervals[len(intervals) // 2]
    peaks = [NO_PEAKS] * len(windows)
    if found:
        slopes, pulse_hertz = slopes[list(found)], np.array([[own[2]] for own in found.values()])
        points = 2 * slopes.shape[1]
        spectra = np.abs(np.fft.rfft(slopes * _taper(slopes.shape[1]), points))[:, 1:]
        hertz = np.arange(1, spectra.shape[1] + 1) * rate / points
        lines = _other_lines(spectra, hertz, pulse_hertz)
        shapes = np.hstack([_skews(np.tanh(slopes)), _overtones(spectra, hertz, pulse_hertz)]).tolist()
        for (row, own), others, shape in zip(found.items(), lines, shapes, strict=True):
            peaks[row] = Peaks(*own, others, sizes.item(row), *shape)
    return peaks


def _slopes(windows: np.ndarray, rate: float, fastest: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Give the smoothed slopes over three times their median size, that size, and their lag in samples."""
    bell = _bell(round(0.18 * rate / fastest, 1))
    steps = windows[:, 1:] - windows[:, :-1]
    # All rows in one call; the points that mix two rows are dropped.
    slopes = np.convolve(steps.ravel(), bell)[: steps.size].reshape(steps.shape)[:, len(bell) - 1 :]
    slopes = slopes - _means(slopes)
    middle = slopes.shape[1] // 2
    typical = np.partition(np.abs(slopes), middle)[:, middle, None]
    only_leaks = typical <= 0.002 * _means(np.abs(steps))  # From hum or a ramp.
    return slopes / np.where(only_leaks, np.inf, 3 * typical), typical, len(bell) / 2


def _means(curves: np.ndarray) -> np.ndarray:
    return curves.sum(axis=1, keepdims=True) / curves.shape[1]


def _skews(curves: np.ndarray) -> np.ndarray:
    return _means(curves * curves * curves)


def _cycles(slopes: np.ndarray, rate: float, hertz: tuple[float, float]) -> list[tuple[list[Rise], float]]:
    """Find the steepest rise in each period, which is the first lag with nearly the best autocorrelation."""
    count, length = slopes.shape
    limited = np.tanh(slopes)
    # A pulse rises faster than it falls, whichever way up the sensor gives it.
    slopes = slopes * np.where(_skews(limited) < 0, -1.0, 1.0)
    padded = np.zeros((count, length + min(int(rate / hertz[0]) + 2, length // 2)))
    padded[:, :length] = limited - _means(limited)
    correlations = np.array([np.correlate(own, own[:length]) for own in padded])
    shortest = max(math.ceil(rate / hertz[1] - 1), 1)
    tops = (correlations[:, 1:-1] * is_maximum(correlations))[:, shortest - 1 :]
    best = tops.max(axis=1, initial=0.0)
    periods = shortest + (tops >= NEARLY_BEST * best[:, None]).argmax(axis=1)

    rows, samples = (is_maximum(slopes) & (slopes[:, 1:-1] > 0)).nonzero()
    flat, places = slopes.ravel(), rows * length + samples + 1
    positions = samples + 1 + vertex_offsets(flat, places)
    columns = samples.tolist(), positions.tolist(), flat[places].tolist()
    rises = list(map(Rise._make, zip(*columns, strict=True)))
    bounds = pairwise(rows.searchsorted(np.arange(count + 1)).tolist())
    figures = zip(bounds, periods.tolist(), best.tolist(), correlations[:, 0].tolist(), strict=True)
    return [
        (_tallest(rises[first:stop], NEAREST_CYCLE * period), top / whole / NOISE_CORRELATION - 1)
        if top > NOISE_CORRELATION * whole
        else ([], 0.0)
        for (first, stop), period, top, whole in figures
    ]


def _tallest(rises: list[Rise], distance: float) -> list[Rise]:
    """Keep the rises with no taller one nearby."""
    beaten = set()
    for first, (sample, _, height) in enumerate(rises):
        for later in range(first + 1, len(rises)):
            other_sample, _, other = rises[later]
            if other_sample - sample >= distance:
                break
            if other != height:
                beaten.add(later if other < height else first)
    return [rise for at, rise in enumerate(rises) if at not in beaten]


def _without_second_waves(rises: list[Rise], rate: float) -> list[Rise]:
    """Drop dicrotic waves: the lesser rises between steep ones that keep a slower rhythm of their own."""
    least = SECOND_WAVE * sorted([rise.height for rise in rises])[-3]
    steep = [rise for rise in rises if rise.height > least]
    if len(rises) - len(steep) < len(steep) - 1:
        return rises
    intervals = [later.sample - earlier.sample for earlier, later in pairwise(steep)]
    regular = max(intervals) < min(EVEN_RATIO * min(intervals), 1.1 * rate / PULSE_HERTZ[0])
    return steep if regular else rises


def _overtones(spectra: np.ndarray, hertz: np.ndarray, pulse_hertz: np.ndarray) -> np.ndarray:
    """Give the second harmonic's part of the first two, in each slope's spectrum."""
    near = (np.abs(hertz - harmonic * pulse_hertz) < LINE_HERTZ for harmonic in (1, 2))
    first, second = ((spectra * lines).max(axis=1, keepdims=True) for lines in near)
    return second / (first + second + 1e-9)


def _other_lines(spectra: np.ndarray, hertz: np.ndarray, pulse_hertz: np.ndarray) -> list[list]:
    """List the hertz and height of the lines that are no harmonic of the pulse, and high enough to matter."""
    hertz = hertz[hertz <= PULSE_HERTZ[1]]
    spectra = spectra[:, : len(hertz)] / hertz
    harmonic = np.maximum((hertz / pulse_hertz).round(), 1)
    own = np.abs(hertz - harmonic * pulse_hertz) < LINE_HERTZ * np.sqrt(harmonic)
    heights = spectra / (spectra * own).max(axis=1, keepdims=True, initial=1e-9)
    others = ~own & (hertz > SLOWEST_STEPS_HERTZ) & (heights > LEAST_LINE)
    lines: list[list[tuple[float, float]]] = [[] for _ in spectra]
    for row, line in np.argwhere(is_maximum(spectra) & others[:, 1:-1]).tolist():
        lines[row].append((hertz.item(line + 1), heights.item(row, line + 1)))
    return lines


_taper = lru_cache(maxsize=8)(np.hanning)


@lru_cache(maxsize=32)
def _bell(width: float) -> np.ndarray:
    half = math.ceil(3.5 * width)
    bell = np.exp(-0.5 * (np.arange(-half, half + 1) / width) ** 2)
    return bell / bell.sum()
