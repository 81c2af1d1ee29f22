"""Sound as made-up rooms, microphones and noise would bring it, for calibration and for training."""

import numpy as np

# The taps of a microphone's or a noise's filter, and the samples that are convolved at once.
_TAPS, _BLOCK = 512, 1 << 15
# About 1 kHz.
OCTAVES = np.arange(-4, 4)


def in_room(
    samples: np.ndarray, rate: float, decay_seconds: float, direct_db: float, rng: np.random.Generator
) -> np.ndarray:
    """Add echoes that fall by 60 dB in `decay_seconds` and sum to `direct_db` below the direct sound."""
    length = round(decay_seconds * rate)
    response = rng.standard_normal(length) * np.logspace(0, -3, length)
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return _convolve(samples, response)


def through_microphone(samples: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Filter by a random response: a low cut, a high cut, a tilt and bumps of a few decibels."""
    decibels = rng.normal(0, 3, len(OCTAVES)) + rng.uniform(-2, 2) * OCTAVES
    return coloured(samples, rate, decibels, rng.uniform(40, 300), rng.uniform(3400, 12_000))


def coloured(samples: np.ndarray, rate: float, decibels: np.ndarray, low: float, high: float) -> np.ndarray:
    """Filter by a response with these decibels at the OCTAVES, and cuts at `low` and `high` hertz."""
    hertz = np.maximum(np.fft.rfftfreq(_TAPS, 1 / rate), 20)
    gain = 10 ** (np.interp(np.log2(hertz / 1000), OCTAVES, decibels) / 20)
    gain /= np.sqrt((1 + (low / hertz) ** 4) * (1 + (hertz / high) ** 8))
    return _convolve(samples, np.fft.fftshift(np.fft.irfft(gain)) * np.hanning(_TAPS), lead=_TAPS // 2)


def with_noise(
    samples: np.ndarray, rate: float, snr_db: float, slope: float, rng: np.random.Generator
) -> np.ndarray:
    """Add steady noise `snr_db` below the mean power. Slope 0 is white, 1 pink and 2 brown."""
    colour = np.maximum(np.fft.rfftfreq(_TAPS, 1 / rate), 60) ** (-slope / 2)
    white = rng.standard_normal(len(samples), np.float32)
    noise = _convolve(white, np.fft.fftshift(np.fft.irfft(colour)), lead=_TAPS // 2)
    return samples + noise * np.float32(10 ** (-snr_db / 20) * samples.std() / (noise.std() + 1e-20))


def _convolve(samples: np.ndarray, response: np.ndarray, lead: int = 0) -> np.ndarray:
    """Filter by overlap and add, keeping the length. `lead` is the response's delay, in samples."""
    size = _BLOCK
    while size < 2 * len(response):
        size *= 2
    spectrum, step = np.fft.rfft(response.astype(np.float32), size), size - len(response)
    filtered = np.zeros(len(samples) + size, np.float32)
    for first in range(0, len(samples), step):
        block = np.fft.rfft(samples[first : first + step], size)
        filtered[first : first + size] += np.fft.irfft(block * spectrum)
    return filtered[lead : lead + len(samples)]
