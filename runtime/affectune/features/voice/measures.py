"""What is measured of the voice in each frame, and its means from a word to the usual voice."""

import itertools
from typing import NamedTuple

import numpy as np

from affectune.features.voice.audio import RATE
from affectune.features.voice.frames import BANDS, FRAMES, HOP, TINY, Frames, Spectra, frames_of

SHAPES = 18
MEASURES = (
    *("level", "pitch", "rise", "glide", "jitter", "swell", "shimmer", "motion"),
    *("voicing", "fundamental", "clarity", "harmonics_low", "harmonics_high"),
    *(f"shape{n + 1}" for n in range(SHAPES)),
)
_COSINES = np.cos(np.pi * np.outer(np.arange(BANDS) + 0.5, np.arange(1, SHAPES + 1)) / BANDS) / BANDS
# Level is read from 100 Hz to 3 kHz, where speech stands furthest above most noise.
_CORE = ((np.arange(BANDS) >= 1) & (np.arange(BANDS) < 22)).astype(float)
# The recent peak falls by 9 dB a second. Levels are natural logarithms of power.
_PEAK_FALL = 0.04
_MOVING_SHAPES = 8
# A row with more than this many frames like speech may hold a word.
SPOKEN_FRAMES = 1.2
# The seconds in which each span forgets (to 1/e), during a phrase and in a pause.
_SPANS = {"word": (0.5, 0.1), "phrase": (2.0, 0.1), "turn": (2.0, 1.2), "usual": (120.0, np.inf)}
WORD, PHRASE, TURN, USUAL = range(len(_SPANS))
_SPEAKING, _PAUSING = HOP / RATE / np.array([*_SPANS.values()]).T[..., None]
# A phrase ends after this many unvoiced frames, and forgetting stops after this many.
_PHRASE_END, _PAUSE_END = 10, 40
_TILTS = 4


class Measured(NamedTuple):
    """One entry a frame, but for `spoken`, which has one a row."""

    values: np.ndarray
    bands: np.ndarray
    # How surely the frame is voiced speech, 0 to 1, and that with louder frames counting more.
    voiced: np.ndarray
    weight: np.ndarray
    # Frames since the last that was clearly voiced.
    pause: np.ndarray
    spoken: np.ndarray


class Meter:
    """Measures frames, carrying what it needs of earlier ones from call to call."""

    def __init__(self) -> None:
        self._last = np.zeros((2, 2 + _MOVING_SHAPES))
        self._peak = -np.inf
        self._pause = np.inf
        # The last rows that were passed over, with their levels.
        self._passed_over: tuple[Spectra, np.ndarray] | None = None

    def pass_over(self, spectra: Spectra) -> bool:
        """Whether too few frames stand clear of the noise for a word. Such rows need no measuring."""
        power, noise = spectra.bands @ _CORE + TINY, spectra.band_noise @ _CORE
        clear = power > noise
        if (
            np.count_nonzero(clear)
            and ((clear & _broad(spectra.bands, power)).sum(axis=1) > SPOKEN_FRAMES).any()
        ):
            return False
        if self._passed_over:
            self._peak, self._pause = self._peaks(self._passed_over[1])[-1], np.inf
        self._passed_over = spectra, _level(power, noise).ravel()
        return True

    def measure(self, spectra: Spectra) -> Measured:
        if self._passed_over:
            # The first frames are measured against the last ones before them.
            self._measure(frames_of(self._passed_over[0]))
            self._passed_over = None
        return self._measure(frames_of(spectra))

    def _measure(self, frames: Frames) -> Measured:
        power, noise = frames.bands @ _CORE + TINY, frames.noise @ _CORE
        level = _level(power, noise)
        shape = shape_of(frames.bands + 0.15 * frames.noise, power)

        track = np.empty((2 + len(level), 2 + _MOVING_SHAPES))
        track[:2], track[2:, 0], track[2:, 1] = self._last, level, frames.pitch
        track[2:, 2:] = shape[:, :_MOVING_SHAPES]
        self._last = track[-2:]
        steps = track[1:] - track[:-1]
        rise, size = steps[1:, 1], np.abs(steps[1:])
        swell, glide = size[:, 0], size[:, 1]
        shimmer, jitter = np.sqrt(np.minimum(np.abs(steps[1:, :2] - steps[:-1, :2]), 2)).T
        clarity = power / (power + noise)
        # What is left of the noise makes a voice seem less steady and less periodic than it is.
        blur = 0.3 * (1 - clarity)
        scalars = (
            level,
            frames.pitch,
            _within(rise, -2, 2),
            np.sqrt(glide) * (1 - blur),
            jitter * (1 - blur),
            np.minimum(swell, 2),
            shimmer,
            size[:, 2:].sum(axis=1) * (1 - blur),
            frames.voicing + blur,
            np.log(frames.fundamental + 1e-3 * power) - level,
            clarity,
        )
        values = np.concatenate([np.array(scalars).T, frames.contrast, shape], axis=1)

        clock, peak = np.arange(1.0, len(level) + 1), self._peaks(level)
        # Periodic, in step with the last frame's pitch, and within about 26 dB of the recent peak.
        cues = np.array([4 * frames.voicing - 1.8, 2.5 - glide, 3.1 + 0.434 * (level - peak)])
        voiced = _within(cues, 0, 1).prod(axis=0)
        pause = clock - np.maximum.accumulate(np.where(voiced > 0.4, clock, -self._pause))
        self._peak, self._pause = peak[-1], pause[-1]
        # Unlike a tone or hum, a voice slides in pitch and level; unlike rumble, it has several harmonics.
        sliding = (glide > 0.08) & (rise * steps[:-1, 1] > 0) & (np.abs(level - track[:-2, 0]) > 0.3)
        telling = sliding & _broad(frames.bands, power) & (frames.contrast[:, 0] > 0.25) & (power > noise)
        spoken = (voiced * telling).reshape(-1, FRAMES).sum(axis=1) > SPOKEN_FRAMES
        return Measured(values, frames.bands, voiced, voiced * np.exp(0.2 * (level - peak)), pause, spoken)

    def _peaks(self, level: np.ndarray) -> np.ndarray:
        fall = _PEAK_FALL * np.arange(1.0, len(level) + 1)
        return np.maximum(np.maximum.accumulate(level + fall), self._peak) - fall


def _level(power: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.log(power + 0.1 * noise)


def _broad(bands: np.ndarray, power: np.ndarray) -> np.ndarray:
    return np.sort(bands)[..., :-3].sum(axis=-1) > 0.02 * power


def shape_of(bands: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Mel cepstra, floored 32 dB below `power` so that valleys, which noise fills first, count little."""
    return np.log(bands + 6e-4 * power[:, None]) @ _COSINES


def _within(values: np.ndarray, low: float, high: float) -> np.ndarray:
    # np.clip takes several times as long on arrays this small.
    return np.minimum(np.maximum(values, low), high)


def _shapes(first: int, last: int) -> list[str]:
    return [f"shape{n}" for n in range(first, last + 1)]


# The measures that become columns, by statistic and span. `change` is the mean less the usual mean.
# The rest add nothing to a person's score, or move with noise or the microphone.
_CHOSEN = [
    ("mean", "phrase", ["pitch", "rise", "glide", "jitter", "swell", "motion", "voicing", "fundamental"]),
    ("mean", "phrase", ["harmonics_low", "harmonics_high", *_shapes(2, 14)]),
    ("spread", "phrase", ["pitch", "fundamental", "harmonics_low", "harmonics_high"]),
    ("spread", "phrase", [*_shapes(6, 10), *_shapes(15, 18)]),
    ("change", "word", ["shape1"]),
    ("change", "phrase", ["shape1"]),
    ("change", "turn", ["motion", "shimmer", *_shapes(6, 10)]),
]
_PICKS = [(statistic, span, name) for statistic, span, names in _CHOSEN for name in names]
_EVERY = list(itertools.product(("mean", "spread", "change"), _SPANS, MEASURES))
_PLACES = np.array([_EVERY.index(pick) for pick in _PICKS])
_LEVEL, _PITCH, _FUNDAMENTAL, _CLARITY = map(MEASURES.index, ("level", "pitch", "fundamental", "clarity"))
COLUMNS = (
    *(f"{name}_{statistic}_{span}" for statistic, span, name in _PICKS),
    *(f"tilt{n + 1}_phrase" for n in range(_TILTS)),
    "voiced_share_phrase",
    "loudness_word",
)
# Each span sums its frames in a phrase, voiced frames and weight, then weighted measures, squares and bands.
_IN_PHRASE, _VOICED, WEIGHT, _WEIGHTED = range(4)
SUMS_SHAPE = (len(_SPANS), _WEIGHTED + 2 * len(MEASURES) + BANDS)


def row_sums(measured: Measured) -> tuple[np.ndarray, np.ndarray]:
    """For each row and span: what the row adds to the sums, and the share of earlier sums that it keeps."""
    values, bands, voiced, weight, pause, spoken = measured
    speaking = pause < _PHRASE_END
    terms = np.concatenate([np.array([speaking, voiced, weight]).T, values, values * values, bands], 1)
    terms[:, _WEIGHTED:] *= weight[:, None]
    fading = np.where(speaking, _SPEAKING, _PAUSING * (pause < _PAUSE_END))
    age = fading.reshape(len(_SPANS), -1, FRAMES).swapaxes(0, 1).cumsum(axis=2)
    return np.exp(age - age[..., -1:]) @ terms.reshape(len(spoken), FRAMES, -1), np.exp(-age[..., -1:])


def noise_share(sums: np.ndarray) -> float:
    """Give the noise's share of the power of the speech in these sums."""
    return float(1 - sums[PHRASE, _WEIGHTED + _CLARITY] / (sums[PHRASE, WEIGHT] + TINY))


def columns_of(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's columns, and the speech's share of its power."""
    size = len(MEASURES)
    means = sums[..., _WEIGHTED:] / (sums[..., WEIGHT, None] + TINY)
    mean, spectrum = means[..., :size], means[:, PHRASE, 2 * size :]
    spread = np.sqrt(np.maximum(means[..., size : 2 * size] - mean**2, 1e-6))
    usual = mean[:, USUAL]
    statistics = np.concatenate([mean, spread, mean - usual[:, None]], axis=1).reshape(len(sums), -1)
    # The usual level stands for the gain, once the effort heard in its pitch and timbre is taken out.
    gain = usual[:, _LEVEL] - 0.15 * usual[:, _PITCH] + 0.7 * usual[:, _FUNDAMENTAL]
    values = np.empty((len(sums), len(COLUMNS)))
    values[:, : len(_PLACES)] = statistics.take(_PLACES, axis=1)
    values[:, len(_PLACES) : -2] = shape_of(spectrum, spectrum.sum(axis=1) + TINY)[:, :_TILTS]
    values[:, -2] = sums[:, PHRASE, _VOICED] / (sums[:, PHRASE, _IN_PHRASE] + 1)
    values[:, -1] = mean[:, WORD, _LEVEL] - gain
    return values, mean[:, PHRASE, _CLARITY]
