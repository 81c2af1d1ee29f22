"""Another day's sound, imitated: levels, noise, microphones and a room."""

import numpy as np
from scipy import signal

from affectune import Labels

RATE, SNR_DB = 16_000, 15
WHITE, PINK = f"white noise, {SNR_DB} dB SNR", f"pink noise, {SNR_DB} dB SNR"
MICROPHONE, TELEPHONE, ROOM = "small microphone", "telephone band", "reverberant room"
# The room's echoes fall by 60 dB in this long, and are as strong as the direct sound.
ROOM_SECONDS = 0.6
# As a home is: its echoes and noise.
NOISY_ROOM, NOISY_ROOM_SECONDS, NOISY_ROOM_DIRECT_DB, NOISY_ROOM_SNR_DB = "noisy room", 0.4, 2, 20


def speech_level(sound: np.ndarray, rate: float, labels: Labels) -> float:
    """Give the level of the utterances, without the silence between them.

    >>> speech_level(np.array([0, 0, 2, -2, 0, 0]), 1, Labels([1], [3], [(0, 0)]))
    2.0
    """
    spoken = np.isfinite(labels.at(np.arange(len(sound)) / rate)).any(axis=1)
    return float(sound[spoken].std())


def changed(sound: np.ndarray, rate: float, level: float) -> dict[str, np.ndarray]:
    """Give the sound under each change, by name. Noise lies SNR_DB below `level`.

    >>> sounds = changed(np.zeros(160_000), 16_000, 1.0)
    >>> [round(-20 * np.log10(sounds[name].std()).item(), 1) for name in (WHITE, PINK)]
    [15.0, 15.0]
    """
    rng = np.random.default_rng(len(sound))
    white = rng.standard_normal(len(sound))
    noise_level = level * 10 ** (-SNR_DB / 20)
    echoing = in_room(sound, rate, NOISY_ROOM_SECONDS, NOISY_ROOM_DIRECT_DB, rng)
    hum = level * 10 ** (-NOISY_ROOM_SNR_DB / 20) * pink(white, rate)
    telephone = signal.butter(4, [300, 3400], "bandpass", fs=rate, output="sos")
    return {
        "12 dB louder, clipped at full scale": (sound * 10 ** (12 / 20)).clip(-1, 1),
        "12 dB quieter": sound * 10 ** (-12 / 20),
        WHITE: sound + noise_level * white,
        PINK: sound + noise_level * pink(white, rate),
        MICROPHONE: _small_microphone(sound, rate),
        TELEPHONE: signal.sosfilt(telephone, sound),
        ROOM: in_room(sound, rate, ROOM_SECONDS, 0, np.random.default_rng(len(sound))),
        NOISY_ROOM: echoing + hum,
        f"{NOISY_ROOM}, {MICROPHONE}": _small_microphone(echoing + hum, rate),
    }


def pink(white: np.ndarray, rate: float) -> np.ndarray:
    """Shape noise to equal power in each octave from 20 Hz up, and unit power in all."""
    hertz = np.fft.rfftfreq(len(white), 1 / rate)
    shaped = np.fft.irfft(np.fft.rfft(white) * (hertz >= 20) / np.sqrt(np.maximum(hertz, 1)), len(white))
    return shaped / shaped.std()


def _small_microphone(sound: np.ndarray, rate: float) -> np.ndarray:
    """Imitate a capsule behind a port: second-order cuts at 250 Hz and 6 kHz, and 9 dB more at 2.8 kHz."""
    band = signal.sosfilt(signal.butter(2, [250, 6000], "bandpass", fs=rate, output="sos"), sound)
    return band + (10 ** (9 / 20) - 1) * signal.lfilter(*signal.iirpeak(2800, 2, fs=rate), band)


def in_room(
    sound: np.ndarray, rate: float, seconds: float, direct_db: float, rng: np.random.Generator
) -> np.ndarray:
    """Add echoes. This is apart from the product's own rooms, so that it also measures other checkouts."""
    length = round(seconds * rate)
    response = rng.standard_normal(length) * np.logspace(0, -3, length)
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return signal.fftconvolve(sound, response)[: len(sound)]
