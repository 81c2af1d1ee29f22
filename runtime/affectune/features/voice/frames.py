"""What each 20 ms of sound holds once steady noise is taken out: band powers, pitch and harmonics."""

from typing import NamedTuple

import numpy as np

from affectune.core.items import ROW_SECONDS
from affectune.features.voice.audio import RATE

HOP, WINDOW = 320, 768
BLOCK = round(ROW_SECONDS * RATE)
FRAMES = BLOCK // HOP
BANDS = 32
# A power 140 dB below full scale, which keeps logarithms and ratios finite.
TINY = 1e-14

_HERTZ = np.arange(0, 7000, RATE / WINDOW)
_HANN = np.hanning(WINDOW + 1)[:-1]
_TAPER = (4 * _HANN).astype(np.float32)
_TAPER_ECHO = np.correlate(_HANN, _HANN, "full")[WINDOW - 1 :] / (_HANN @ _HANN)
# Pitch is read below 2.5 kHz, and with little weight on rumble.
_LOW = _HERTZ[_HERTZ < 2500]
_LOW_RADIANS = (2 * np.pi * _LOW).astype(np.float32)
_LOW_CUT = (_LOW**6 / (_LOW**6 + 90**6)).astype(np.float32)
_LOW_HALVES = np.column_stack([(_LOW > 80) & (_LOW < 1000), _LOW >= 1000]).astype(np.float32)
# Pitch candidates in semitones above 55 Hz: 62 to 740 Hz.
_STEP = 1 / 3
_SEMITONES = np.arange(2, 45, _STEP)
_NOISE_ROWS, _QUIET_FRAMES = 10, 5
_MEAN_OF_QUIET = np.full(_QUIET_FRAMES, 1 / _QUIET_FRAMES, np.float32)


def mel_bank(hertz: np.ndarray, bands: int) -> np.ndarray:
    """Triangular filters from 60 Hz to 7 kHz."""
    mel = np.log1p(hertz / 700)
    edges = np.linspace(np.log1p(60 / 700), np.log1p(7000 / 700), bands + 2)
    return np.maximum(0, 1 - np.abs(mel[:, None] - edges[1:-1]) / (edges[1] - edges[0]))


def _combs() -> np.ndarray:
    """For each candidate, teeth on the first and the prime harmonics, after Camacho's SWIPE'."""
    harmonic = _LOW[:, None] / (55 * 2 ** (_SEMITONES / 12))
    teeth = np.zeros_like(harmonic)
    for tooth in (1, 2, 3, 5, 7, 11, 13, 17, 19, 23):
        away = np.abs(harmonic - tooth)
        teeth += 0.5 * (away < 0.25) + 0.5 * (away < 0.75)
    combs = teeth * np.cos(2 * np.pi * harmonic) * ((_LOW > 50) / np.sqrt(1 + _LOW / 300))[:, None]
    return combs / np.linalg.norm(np.maximum(combs, 0), axis=0) * _LOW_CUT[:, None] ** 0.25


_MEL, _COMBS = mel_bank(_HERTZ, BANDS).astype(np.float32), _combs().astype(np.float32)
_HEARD = _MEL.sum(axis=1)


class Frames(NamedTuple):
    """One entry a frame. Powers are relative to a full-scale sine."""

    # Power above the noise in each mel band, and the noise's own.
    bands: np.ndarray
    noise: np.ndarray
    # Semitones above 55 Hz, and the power there.
    pitch: np.ndarray
    fundamental: np.ndarray
    # Autocorrelation at the pitch period: near 1 for a clear vowel.
    voicing: np.ndarray
    # How far the harmonics stand out, below and above 1 kHz.
    contrast: np.ndarray


class Spectra(NamedTuple):
    """By row and frame: the power in each bin, and above the noise in each band. The noise is by row."""

    power: np.ndarray
    bands: np.ndarray
    noise: np.ndarray
    band_noise: np.ndarray


class Analyser:
    """Turns blocks of sound into spectra, following the noise floor as it goes."""

    def __init__(self) -> None:
        self._quiet = np.zeros((_NOISE_ROWS, len(_HERTZ)))
        self._trust = [0.0] * _NOISE_ROWS
        self._row = -1

    def spectra(self, sound: np.ndarray) -> Spectra:
        """`sound` is float32: whole blocks, after the WINDOW - HOP samples that came before them."""
        rows, step = len(sound) // BLOCK, sound.itemsize
        windows = np.ndarray((rows, FRAMES, WINDOW), np.float32, sound, 0, (BLOCK * step, HOP * step, step))
        power = np.empty((rows, FRAMES, len(_HERTZ)), np.float32)
        noise = np.empty((rows, 1, len(_HERTZ)), np.float32)
        # Row by row, the work stays in the cache and asks the system for no fresh memory.
        for row in range(rows):
            # NumPy stays in single precision only when it also scales the result.
            magnitude = np.abs(np.fft.rfft(windows[row] * _TAPER, norm="forward"))
            noise[row] = self._noise(np.square(magnitude[:, : len(_HERTZ)], out=power[row]))
        # Rows stay apart in every product, so that rounding never depends on how many came at once.
        band_noise = noise @ _MEL + TINY
        # Noise swings about its mean, so more than the mean is taken out.
        return Spectra(power, np.maximum(power @ _MEL - 1.5 * band_noise, 0).astype(float), noise, band_noise)

    def _noise(self, power: np.ndarray) -> np.ndarray:
        """Take in a row's frames, and give the spectrum of the quietest moments of the last five seconds."""
        totals = power.dot(_HEARD).tolist()
        quietest = sorted(range(FRAMES), key=totals.__getitem__)[:_QUIET_FRAMES]
        # The first row begins before the sound does, so the second takes its place.
        slot = max(self._row, 0) % _NOISE_ROWS
        self._row += 1
        self._quiet[slot] = _MEAN_OF_QUIET.dot(power.take(quietest, axis=0))
        self._trust[slot] = (sum([totals[frame] for frame in quietest]) / _QUIET_FRAMES + TINY) ** -3
        return np.dot(self._trust, self._quiet) / sum(self._trust)


def frames_of(spectra: Spectra) -> Frames:
    power, low_noise = spectra.power, spectra.noise[..., : len(_LOW)]
    low = np.maximum(power[..., : len(_LOW)] - 2 * low_noise, 0)
    magnitude = np.sqrt(low + 0.3 * low_noise)
    pitch = _best_pitch((np.sqrt(magnitude) @ _COMBS).reshape(-1, len(_SEMITONES)))
    hertz = 55 * np.exp2(pitch / 12)
    ripple = np.cos(_LOW_RADIANS / hertz.astype(np.float32).reshape(-1, FRAMES, 1))
    voicing = (low * ripple) @ _LOW_CUT / (low @ _LOW_CUT + (0.1 * low_noise @ _LOW_CUT + TINY))
    contrast = (magnitude * ripple) @ _LOW_HALVES / (magnitude @ _LOW_HALVES + TINY)
    return Frames(
        spectra.bands.reshape(-1, BANDS),
        spectra.band_noise[:, 0].astype(float).repeat(FRAMES, axis=0),
        pitch,
        power.reshape(len(pitch), -1)[np.arange(len(pitch)), (hertz / _HERTZ[1] + 0.5).astype(int)],
        np.minimum(voicing.ravel() / _TAPER_ECHO[(RATE / hertz).astype(int)], 1),
        contrast.reshape(-1, 2),
    )


def _best_pitch(fit: np.ndarray) -> np.ndarray:
    """The best candidate of each frame, refined by a parabola through its neighbours."""
    best = fit[:, 1:-1].argmax(axis=1) + 1
    below, peak, above = fit[np.arange(len(fit)), best + np.array([[-1], [0], [1]])]
    peak = np.maximum(peak, np.maximum(above, below))
    return _SEMITONES[best] + _STEP * (above - below) / (4 * peak - 2 * (above + below) + TINY)
