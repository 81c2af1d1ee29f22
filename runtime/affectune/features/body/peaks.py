"""The QRS complexes in windows of an ECG."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np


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
