"""What each 20 ms of sound holds once steady noise is taken out: band powers, pitch and voicing."""

from typing import NamedTuple

import numpy as np

from affectune.features.voice_audio import RATE
from affectune.signals import ROW_SECONDS

HOP, WINDOW = 320, 768
BLOCK = round(ROW_SECONDS * RATE)
FRAMES = BLOCK // HOP
BANDS = 20
# The power of a band at 120 dB below full scale.
TINY = 1e-12

_HERTZ = np.fft.rfftfreq(WINDOW, 1 / RATE)
_TAPER = np.hanning(WINDOW + 1)[:-1] * 4 / WINDOW
_PITCH_BINS = 120
_STEP = 1 / 3
# Pitch candidates in semitones above 55 Hz: 62 to 740 Hz.
_SEMITONES = np.arange(2, 45, _STEP)
_NOISE_ROWS, _QUIET_FRAMES = 10, 5


def _mel_bank() -> np.ndarray:
    mel = np.log1p(_HERTZ / 700)
    edges = np.linspace(np.log1p(60 / 700), np.log1p(7000 / 700), BANDS + 2)
    return np.maximum(0, 1 - np.abs(mel[:, None] - edges[1:-1]) / (edges[1] - edges[0]))


def _combs() -> np.ndarray:
    """For each candidate, teeth on the first and the prime harmonics, as in Camacho's SWIPE'."""
    hertz = _HERTZ[:_PITCH_BINS, None]
    harmonic = hertz / (55 * 2 ** (_SEMITONES / 12))
    combs = np.zeros_like(harmonic)
    for tooth in (1, 2, 3, 5, 7, 11, 13, 17, 19, 23):
        away = np.abs(harmonic - tooth)
        combs += np.cos(2 * np.pi * harmonic) * np.where(away < 0.25, 1, 0.5 * (away < 0.75))
    combs *= _PITCH_WEIGHT[:, None]
    return combs / np.linalg.norm(np.maximum(combs, 0), axis=0)


_PITCH_WEIGHT = (_HERTZ[:_PITCH_BINS] > 50) / np.sqrt(1 + _HERTZ[:_PITCH_BINS] / 300)
_LAGS = 1 / (55 * 2 ** (_SEMITONES / 12))
# Autocorrelation at each candidate's period, less the fall that the taper alone causes.
_COSINES = np.cos(2 * np.pi * _LAGS[:, None] * _HERTZ[:_PITCH_BINS]) * (_PITCH_WEIGHT > 0)
_COSINES /= np.interp(_LAGS * RATE, range(WINDOW), np.correlate(_TAPER, _TAPER, "full")[WINDOW - 1 :])[
    :, None
]
_COSINES *= _TAPER @ _TAPER
_MEL, _COMBS = _mel_bank(), _combs()
_HEARD = _MEL.sum(axis=1)


class Frames(NamedTuple):
    """Each array starts with the axes (rows, FRAMES)."""

    # Power above the noise in each mel band, and the noise's own, which has one frame a row.
    bands: np.ndarray
    noise: np.ndarray
    # Semitones above 55 Hz, and how well the harmonics of that pitch fit, up to 1.
    pitch: np.ndarray
    voicing: np.ndarray


class Analyser:
    """Turns blocks of sound into frames, following the noise floor as it goes."""

    def __init__(self) -> None:
        self._quiet = np.zeros((_NOISE_ROWS, len(_HERTZ)))
        self._quiet_power = np.full(_NOISE_ROWS, np.inf)
        self._slot = 0

    def frames(self, sound: np.ndarray) -> Frames:
        """`sound` is whole blocks, after the WINDOW - HOP samples that came before them."""
        count, step = len(sound) // BLOCK, sound.itemsize
        windows = np.ndarray((count, FRAMES, WINDOW), float, sound, 0, (BLOCK * step, HOP * step, step))
        power = np.abs(np.fft.rfft(windows * _TAPER))
        power *= power
        noise = self._noise(power)
        low = np.maximum(power[..., :_PITCH_BINS] - 2 * noise[..., :_PITCH_BINS], 0)
        pitch, voicing = _pitch(low, noise[..., :_PITCH_BINS])
        noise = noise @ _MEL + TINY
        return Frames(np.maximum(power @ _MEL - noise, 0), noise, pitch, voicing)

    def _noise(self, power: np.ndarray) -> np.ndarray:
        """For each row, the spectrum of the quietest moments of the last five seconds."""
        total = power @ _HEARD
        quietest = total <= np.sort(total)[:, _QUIET_FRAMES - 1, None]
        quiet = quietest[:, None] / _QUIET_FRAMES @ power
        for spectrum, level in zip(quiet[:, 0], quiet[:, 0] @ _HEARD + TINY, strict=True):
            self._slot = (self._slot + 1) % _NOISE_ROWS
            self._quiet[self._slot], self._quiet_power[self._slot] = spectrum, level
            weights = self._quiet_power**-3
            spectrum[:] = weights @ self._quiet / weights.sum()
        return quiet


def _pitch(power: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shape = power.shape[:2]
    fit = np.sqrt(np.sqrt(power + 0.3 * noise)).reshape(-1, _PITCH_BINS) @ _COMBS
    best = fit[:, 1:-1].argmax(axis=1) + 1
    below, peak, above = fit[np.arange(len(fit)), best + np.array([[-1], [0], [1]])]
    shift = (above - below) / (4 * np.maximum(peak, np.maximum(above, below)) - 2 * (above + below) + TINY)
    periodic = np.einsum("rfb,rfb->rf", power, _COSINES[best.reshape(shape)])
    total = power[..., 3:].sum(axis=2) + 0.1 * noise[..., 3:].sum(axis=2) + TINY
    return (_SEMITONES[best] + _STEP * shift).reshape(shape), periodic / total
