"""Body signals with a known truth, for the tests of the heart, skin and breath features."""

import numpy as np

from affectune.core.items import Samples, Tick
from affectune.features.bank import extract
from affectune.features.extractor import Context


def beat_times(seconds, bpm=70):
    """Beats whose rate swings by 10 a minute, once a minute."""
    beats = [0.4]
    while beats[-1] < seconds - 0.5:
        beats.append(beats[-1] + 60 / (bpm + 10 * np.sin(beats[-1] * 2 * np.pi / 60)))
    return np.array(beats[:-1])


def bumps(times, centres, width):
    after = np.searchsorted(centres, times).clip(1, len(centres) - 1)
    return sum(np.exp(-0.5 * ((times - centres[side]) / width) ** 2) for side in (after - 1, after))


def make(signal, seconds=120, rate=None, bpm=70):
    rate = rate or {"ecg": 250, "ppg": 64, "hr": 1, "rr": 1, "eda": 10, "resp": 25}[signal]
    times = np.arange(1, seconds * rate + 1) / rate
    beats = beat_times(seconds, bpm)
    noise = np.random.default_rng(0).normal(0, 0.01, len(times))
    drift = 0.3 * np.sin(times)
    if signal == "rr":
        return Samples(signal, beats[1:], 1000 * np.diff(beats))
    if signal == "hr":
        values = np.interp(times, beats[1:], 60 / np.diff(beats))
    elif signal == "ecg":
        values = bumps(times, beats, 0.012) + 0.3 * bumps(times, beats + 16 / bpm, 0.045) + drift + noise
    elif signal == "ppg":
        values = bumps(times, beats + 0.1, 0.08) + 0.5 * bumps(times, beats + 0.28, 0.13) + drift + noise
    elif signal == "resp":
        values = np.sin(2 * np.pi * times / 4) + noise
    else:
        since = (times[:, None] - [20, 50, 57, 63, 100]).clip(0)
        values = 5 - times / 500 + 0.5 * ((1 - np.exp(-since / 1.5)) ** 2 * np.exp(-since / 6)).sum(axis=1)
    return Samples(signal, times, values)


def with_values(samples, values):
    return Samples(samples.signal, samples.times, values)


def between(samples, start, end, shift=0):
    kept = (samples.times > start) & (samples.times <= end)
    return Samples(samples.signal, samples.times[kept] + shift, samples.values[kept])


def row_times(seconds):
    return np.arange(1, 2 * seconds + 1) / 2


def rows_of(kind, *chunks, seconds=120):
    """The extractor's first block."""
    extractor = kind(Context())
    for chunk in chunks:
        extractor.push(chunk)
    return next(iter(extractor.rows(row_times(seconds), {}).values()))


def blocks_of(*chunks, context=None):
    """Every block, up to the last sample."""
    return extract([*chunks, Tick(max(chunk.end for chunk in chunks))], context).features


def held(signal, *stages, rate=1):
    """A signal that wavers a little about each (seconds, level) in turn."""
    levels = np.concatenate([np.full(round(seconds * rate), float(level)) for seconds, level in stages])
    times = np.arange(1, len(levels) + 1) / rate
    return Samples(signal, times, levels * (1 + 0.01 * np.sin(times * 0.9)))


def wrist(*stages, rate=32):
    """Acceleration that swings by each (seconds, g, hertz) in turn."""
    sizes, hertz = np.repeat([stage[1:] for stage in stages], [stage[0] * rate for stage in stages], axis=0).T
    times = np.arange(1, len(sizes) + 1) / rate
    noise = np.random.default_rng(0).normal(0, 0.004, (len(times), 3))
    return Samples(
        "acc",
        times,
        np.eye(3)[2] + np.outer(sizes * np.sin(2 * np.pi * hertz * times), (0.8, 0.6, 0)) + noise,
    )
