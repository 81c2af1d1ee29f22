"""A simulated wearer through the Python API."""

import functools
import itertools

import numpy as np

from affectune import Stream
from affectune.core.items import Audio, Samples
from affectune.sources.sim import SimulatedWearer


@functools.cache
def signals(seconds=30, start=0, seed=0):
    """Each signal's values and rate."""
    chunks = [
        item for item in SimulatedWearer(seed, start).items(seconds) if isinstance(item, Audio | Samples)
    ]
    joined = {
        name: np.concatenate([c.values for c in chunks if c.signal == name])
        for name in SimulatedWearer.signals
    }
    return {name: (values, round(len(values) / seconds)) for name, values in joined.items()}


def push(stream, start, end, given=None, only=SimulatedWearer.signals):
    for name in only:
        values, rate = (given or signals())[name]
        first = round(start * rate)
        stream.push(name, values[first : round(end * rate)], first / rate, rate)


def numbers(rows):
    return np.array([[row.valence, row.arousal, row.valence_sd, row.arousal_sd] for row in rows], float)


def read(person=None, edges=(0, 30), given=None, only=SimulatedWearer.signals, **options):
    rows = []
    with Stream(person, **options) as stream:
        for start, end in itertools.pairwise(edges):
            push(stream, start, end, given, only)
            rows += stream.poll()
        return rows + stream.poll(edges[-1], flush=True)


def calibrate(name="ann", seconds=60, start=100, seed=0, features_only=True, **options):
    with Stream(**options) as stream, stream.calibrate(name, features_only) as calibration:
        wearer = SimulatedWearer(seed, start)
        for item in wearer.items(seconds):
            stream.feed(item)
        return calibration.finish(wearer.labels(seconds))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def melody(seconds):
    """A sliding, wavering instrument: without the front end it passes for speech."""
    time = np.arange(seconds * 16_000) / 16_000
    notes = np.random.default_rng(0).integers(0, 12, 2 * seconds)[(2 * time).astype(int)]
    phase = 2 * np.pi * np.cumsum(330 * 2 ** ((notes + 0.6 * np.sin(2 * np.pi * 4 * time)) / 12)) / 16_000
    return 0.1 * sum(np.sin(n * phase) / n for n in range(1, 10)) * np.exp(-10 * (time % 0.5))
