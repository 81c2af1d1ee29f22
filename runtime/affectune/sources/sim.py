"""A simulated wearer, whose voice, ECG and skin follow a known path. It shows plumbing, never accuracy."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import ROW_SECONDS, Audio, Item, Samples, Tick, owned_name
from affectune.core.labels import Labels
from affectune.sources.source import Source, Spec, owned

AUDIO_RATE, ECG_RATE, EDA_RATE = 16000, 130, 8
BLOCK_SECONDS = 4
# Seconds for one swing of valence and of arousal: two minutes visit each quadrant more than once.
PERIODS = np.array([37.0, 59.0])
# The first three formants of five vowels, in hertz.
VOWELS = np.array(
    [[730, 1090, 2440], [530, 1840, 2480], [300, 2200, 2950], [570, 840, 2410], [330, 900, 2250]]
)
# The P, Q, R, S and T waves: seconds from the beat, width in seconds, millivolts.
WAVES = np.array(
    [[-0.17, 0.025, 0.12], [-0.03, 0.01, -0.12], [0, 0.012, 1.1], [0.03, 0.011, -0.25], [0.24, 0.045, 0.28]]
)
CYCLE_POINTS = 1024


class SimulatedWearer:
    """The seed picks the person. `start` picks a later stretch of their path, with fresh noise."""

    signals = ("audio", "ecg", "eda")

    def __init__(self, seed: int = 0, start: float = 0.0) -> None:
        self.seed, self.start = seed, start
        traits = np.random.default_rng(seed)
        self._phases = traits.uniform(0, 2 * np.pi, 2)
        self._pitch, self._pulse, self._conductance = traits.uniform([110, 62, 3], [210, 78, 8])

    def feeling(self, times: np.ndarray | float) -> np.ndarray:
        """Valence and arousal, in the last dimension."""
        return 0.75 * np.sin(2 * np.pi * (np.asarray(times)[..., None] + self.start) / PERIODS + self._phases)

    def labels(self, seconds: float) -> Labels:
        ends = ROW_SECONDS * np.arange(1, int(seconds / ROW_SECONDS) + 1)
        return Labels(ends - ROW_SECONDS, ends, self.feeling(ends))

    def items(self, seconds: float = math.inf) -> Iterator[Item]:
        noise = np.random.default_rng([self.seed, round(self.start)]).spawn(3)
        blocks = zip(self._voice(noise[0]), self._ecg(noise[1]), self._skin(noise[2]), strict=True)
        for index, (voice, *body) in enumerate(blocks):
            begin = index * BLOCK_SECONDS
            length = min(BLOCK_SECONDS, seconds - begin)
            if length <= 0:
                return
            yield Audio(float(begin), AUDIO_RATE, voice[: math.ceil(length * AUDIO_RATE)])
            for signal, rate, values in zip(("ecg", "eda"), (ECG_RATE, EDA_RATE), body, strict=True):
                # Up to the Tick's own time, since its row may use that sample.
                times = (begin + np.arange(1, int(length * rate) + 1) / rate).round(6)
                if len(times):
                    yield Samples(signal, times, values[: len(times)].round(4))
            yield Tick(float(begin + length))

    def _voice(self, noise: np.random.Generator) -> Iterator[np.ndarray]:
        size, spoken = BLOCK_SECONDS * AUDIO_RATE, 0
        parts: list[np.ndarray] = []
        while True:
            while sum(map(len, parts)) < size:
                parts.append(self._syllable(spoken / AUDIO_RATE, noise))
                spoken += len(parts[-1])
            sound = np.concatenate(parts)
            parts = [sound[size:]]
            room = 4e-4 * noise.standard_normal(size, np.float32)
            yield (np.round((sound[:size] + room) * 32768) / 32768).astype(np.float32)

    def _syllable(self, time: float, noise: np.random.Generator) -> np.ndarray:
        """Arousal makes it higher, louder, quicker and harsher; valence lifts its formants and its tune."""
        valence, arousal = self.feeling(time)
        pitch = self._pitch * 2 ** (0.45 * arousal + 0.1 * valence + noise.normal(0, 0.05))
        harmonics = pitch * np.arange(1, int(6000 / pitch))
        formants = VOWELS[noise.integers(len(VOWELS))] * (1 + 0.12 * valence)
        gains = 0.1 + (1 / (1 + ((harmonics[:, None] - formants) / 110) ** 2)).sum(axis=1)
        gains *= (harmonics / pitch) ** (-1.0 + 0.35 * arousal + 0.3 * valence)
        cycle = np.fft.irfft(np.r_[0, gains], CYCLE_POINTS)
        along = np.linspace(0, 1, int(AUDIO_RATE * noise.uniform(0.16, 0.26) * (1 - 0.25 * arousal)))
        phase = np.cumsum(pitch * (1 + 0.18 * valence * (along - 0.5))) * CYCLE_POINTS / AUDIO_RATE
        level = 0.2 * 2 ** (1.2 * arousal) / np.abs(cycle).max()
        sound = level * cycle[phase.astype(int) % CYCLE_POINTS] * np.sqrt(4 * along * (1 - along))
        pause = noise.uniform(0.2, 0.35) if noise.random() < 0.12 else 0.03
        return np.r_[sound, np.zeros(int(pause * AUDIO_RATE))]

    def _ecg(self, noise: np.random.Generator) -> Iterator[np.ndarray]:
        times = np.arange(BLOCK_SECONDS * ECG_RATE) / ECG_RATE
        beats = [0.4]
        while True:
            while beats[-1] < times[-1] + 1:
                valence, arousal = self.feeling(beats[-1])
                breathing = (0.03 + 0.02 * valence) * math.sin(beats[-1] * 1.5)
                usual = 60 / (self._pulse + 18 * arousal)
                beats.append(beats[-1] + usual + breathing + noise.normal(0, 0.008))
            beats = [beat for beat in beats if beat > times[0] - 1]
            since = (times[:, None] - beats)[..., None]
            waves = WAVES[:, 2] * np.exp(-0.5 * np.minimum(((since - WAVES[:, 0]) / WAVES[:, 1]) ** 2, 50))
            yield waves.sum(axis=(1, 2)) + 0.05 * np.sin(times * 1.5) + noise.normal(0, 0.01, len(times))
            times = times + BLOCK_SECONDS

    def _skin(self, noise: np.random.Generator) -> Iterator[np.ndarray]:
        times = np.arange(BLOCK_SECONDS * EDA_RATE) / EDA_RATE
        onsets = np.empty(0)
        while True:
            arousal = self.feeling(times)[:, 1]
            fresh = noise.random(len(times)) < 0.25 * (arousal + 0.8) / EDA_RATE
            onsets = np.r_[onsets[onsets > times[0] - 40], times[fresh]]
            since = np.maximum(times[:, None] - onsets, 0)
            responses = (np.exp(-since / 4) - np.exp(-since / 0.8)).sum(axis=1)
            level = self._conductance * (1 + 0.15 * arousal + 0.06 * responses)
            yield level + noise.normal(0, 0.002, len(times))
            times = times + BLOCK_SECONDS


class Simulated(Source):
    """The source `sim[:SEED][,seconds=N]`."""

    def __init__(self, spec: Spec) -> None:
        if spec.name and not spec.name.isdecimal():
            raise AffectuneError(f"{spec}: the seed must be a whole number, as in sim:3")
        self.seconds = spec.number("seconds", math.inf)
        self._wearer, self._person = SimulatedWearer(int(spec.name or 0)), spec.person
        self.signals = tuple(owned_name(signal, spec.person) for signal in SimulatedWearer.signals)

    def labels(self, person: str = "") -> Labels | None:
        return self._wearer.labels(self.seconds) if self.seconds < math.inf else None

    def items(self) -> Iterator[Item]:
        return (owned(item, self._person) for item in self._wearer.items(self.seconds))
