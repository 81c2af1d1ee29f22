"""Made-up music, cries and bursts, since the recorded sounds are of few kinds."""

from collections.abc import Callable

import numpy as np
from scipy import signal

from affectune.features.voice.audio import RATE

_CYCLE_POINTS = 512
_HIGHEST_HERTZ = 7500
# Octaves above the root, of the notes that a chord is drawn from.
_CHORD = np.array([0, 3, 4, 7, 10, 12, 16, -12, -5]) / 12


def synthetic_sound(length: int, rng: np.random.Generator) -> np.ndarray:
    """Make up `length` samples of a random kind of sound."""
    kind = rng.choice(["solo", "band", "cries", "bursts"], p=[0.2, 0.3, 0.35, 0.15])
    if kind == "solo":
        return _melody(length, rng, voices=1)
    if kind == "band":
        parts = [_melody(length, rng, int(rng.integers(1, 4))) for _ in range(rng.integers(1, 4))]
        parts.append(_repeated(length, rng, lambda size: _burst(size, rng)))
        return np.sum([part * rng.uniform(0.1, 1) / (part.std() + 1e-9) for part in parts], axis=0)
    event = _cry if kind == "cries" else _burst
    return _repeated(length, rng, lambda size: event(size, rng))


def _repeated(length: int, rng: np.random.Generator, event: Callable[[int], np.ndarray]) -> np.ndarray:
    sound, start, usual = np.zeros(length), 0, np.exp(rng.uniform(np.log(0.1), np.log(1.2)))
    while start < length:
        made = event(round(usual * rng.uniform(0.7, 1.4) * RATE))[: length - start]
        sound[start : start + len(made)] = made
        start += len(made) + round(rng.uniform(0, 0.4) ** 2 * RATE)
    return sound


def _melody(length: int, rng: np.random.Generator, voices: int) -> np.ndarray:
    """Play notes of one instrument, plucked or held, that may slide and waver."""
    root, slope, decay = rng.uniform(6.3, 9.8), rng.uniform(0.3, 2.5), rng.choice([0, 0, 2, 5, 12])
    partials = np.arange(1, 100) ** -slope * np.exp(rng.normal(0, 0.7, 99))
    vibrato, slide = rng.uniform(0, 0.22) ** 2, rng.choice([0, 0, 0.1])

    def chord(size: int) -> np.ndarray:
        times = np.arange(size) / RATE
        bend = vibrato * np.sin(2 * np.pi * rng.uniform(4, 7) * times) - slide * np.exp(-times / 0.05)
        notes = root + rng.integers(-6, 7) / 12 + rng.choice(_CHORD, voices, replace=False)
        sound = np.sum([_tone(2 ** (note + bend), partials) for note in notes], axis=0)
        return sound * np.exp(-decay * times) * signal.windows.tukey(size, rng.uniform(0.02, 0.3))

    return _repeated(length, rng, chord)


def _cry(size: int, rng: np.random.Generator) -> np.ndarray:
    """Imitate an animal, a bird or a siren: a gliding pitch through resonances that hardly move."""
    octaves = rng.uniform(8.2, 11) if rng.random() < 0.75 else rng.uniform(6, 8.2)
    contour = _wander(size, int(rng.integers(2, 5)), rng) * rng.uniform(0.03, 0.3)
    roughness = _wander(size, size // 100, rng) * rng.uniform(0, 0.2) ** 2
    sound = _tone(2 ** (octaves + contour + roughness), np.arange(1, 100) ** -rng.uniform(0, 2))
    sound += rng.standard_normal(size) * sound.std() * rng.uniform(0, 0.8) ** 2
    swell = signal.windows.tukey(size, rng.uniform(0.1, 1)) * np.exp(0.4 * _wander(size, 6, rng))
    return _resonate(sound, rng) * swell


def _burst(size: int, rng: np.random.Generator) -> np.ndarray:
    """Imitate a drum, knock, bark or cough: a sharp start, then noise and a falling tone that die away."""
    along = np.linspace(0, 1, size)
    pitch = 2 ** (rng.uniform(6, 9.3) - rng.uniform(0, 1) * along + 0.04 * _wander(size, size // 100, rng))
    tone = _tone(pitch, np.arange(1, 100) ** -rng.uniform(0.5, 3))
    sound = rng.standard_normal(size) * rng.uniform(0.2, 1) + tone / tone.std() * rng.uniform(0, 1.5)
    return _resonate(sound, rng) * np.exp(-rng.uniform(2, 9) * along)


def _wander(size: int, knots: int, rng: np.random.Generator) -> np.ndarray:
    return np.interp(np.linspace(0, knots - 1, size), np.arange(knots), rng.standard_normal(knots))


def _tone(hertz: np.ndarray, partials: np.ndarray) -> np.ndarray:
    audible = partials[: max(1, int(_HIGHEST_HERTZ / hertz.max()))]
    cycle = np.fft.irfft(np.r_[0, audible], _CYCLE_POINTS)
    phase = np.cumsum(hertz) * _CYCLE_POINTS / RATE % _CYCLE_POINTS
    return np.interp(phase, np.arange(_CYCLE_POINTS + 1), np.r_[cycle, cycle[0]])


def _resonate(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    peaks = [signal.iirpeak(2 ** rng.uniform(8, 12.3), rng.uniform(1.5, 8), RATE) for _ in range(3)]
    return 0.05 * sound + np.sum([signal.lfilter(*peak, sound) for peak in peaks], axis=0)
