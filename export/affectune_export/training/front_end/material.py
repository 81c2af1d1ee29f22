"""What the student learns from, in pieces of a second.

Speech comes as recorded, in a room, and as the teacher hears it. The other sounds are what is not speech,
steady noise, and the simulated wearer.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
import torch

from affectune.core.items import Audio
from affectune.features.voice.audio import RATE
from affectune.features.voice.frames import mel_bank
from affectune.features.voice.mel import BANDS, FRAMES, HOP, WINDOW, log_mel, mel_power
from affectune.features.voice.rooms import in_room
from affectune.sources.sim import SimulatedWearer
from affectune_export.progress import progress
from affectune_export.training.front_end.synthetic import synthetic_sound

PIECE_FRAMES = 100
PIECE = WINDOW + (PIECE_FRAMES - 1) * HOP
# The teacher and the student both give a vector for every so many frames.
STEP_FRAMES = 4
# Played slower or faster, a person is another speaker (Yamamoto et al., Interspeech 2019).
SPEEDS = (0.89, 1.0, 1.12)
# A corpus shorter than this is heard at more than one speed.
_AMPLE_SECONDS = 6000
_UNRATED_SECONDS = 4
_MARGIN_FRAMES = 20
_SHORTEST_SPEECH_FRAMES = 30
_HERTZ = mel_bank(np.arange(8000.0), BANDS).argmax(axis=0)
_OCTAVES = np.log2(_HERTZ / 1000)
_BUMPS = np.maximum(0, 1 - np.abs(_OCTAVES - np.arange(-4, 4)[:, None]))
# The share of rows that get each.
IN_ROOM, _STEADY_NOISE, _OTHER_SOUND, _MICROPHONE, _TELEPHONE = 0.33, 0.55, 0.15, 0.6, 0.18
# The end of each file is left for choosing the threshold of speech.
TRAINED_SHARE = 0.8
_SOUND_SPEEDS = (0.6, 0.75, 0.87, 1.0, 1.15, 1.35)
_SYNTHETIC_PIECES, _HISS_PIECES = 6000, 200
_WEARERS, _WEARER_SECONDS = 24, 30
# A piece this far below its file's power is a gap between sounds.
_GAP = 0.003


class Speech(NamedTuple):
    """Pieces of speech, one entry a piece."""

    # Mel power, (pieces, PIECE_FRAMES, bands).
    dry: torch.Tensor
    reverberant: torch.Tensor
    # For each step: how surely someone speaks, and the teacher's vector.
    active: torch.Tensor
    taught: torch.Tensor
    speaker: torch.Tensor
    utterance: torch.Tensor
    corpus: torch.Tensor


def cut_speech(corpora: Sequence[Sequence[Path]], teacher: Callable, rng: np.random.Generator) -> Speech:
    """Cut speech into pieces and ask the teacher. Each corpus is a list of files, PERSON/RECORDING/FILE."""
    parts: list[Speech] = []
    speakers: dict[tuple[Path, float], int] = {}
    numbers = itertools.count()
    for corpus, files in enumerate(corpora):
        seconds = sum(soundfile.info(file).duration for file in files)
        copies = int(np.clip(round(_AMPLE_SECONDS / seconds), 1, len(SPEEDS)))
        for file in progress(files, "asking the teacher"):
            pieces = []
            for utterance in _utterances(file):
                for speed in rng.choice(SPEEDS, copies, replace=False):
                    speaker = speakers.setdefault((file.parents[1], speed), len(speakers))
                    played, number = soxr.resample(utterance, RATE * speed, RATE, "MQ"), next(numbers)
                    pieces += [(*piece, speaker, number, corpus) for piece in _pieces(played, rng)]
            if pieces:
                sounds, dry, reverberant, active, *who = zip(*pieces, strict=True)
                taught = torch.cat([teacher(sounds[at : at + 16]) for at in range(0, len(sounds), 16)])
                heard = compact(dry), compact(reverberant), compact(active)
                parts.append(Speech(*heard, taught, *map(torch.tensor, who)))
    return Speech(*map(torch.cat, zip(*parts, strict=True)))


def read_sound(file: Path) -> np.ndarray:
    sound, rate = soundfile.read(file, dtype="float32", always_2d=True)
    return sound.mean(axis=1) if rate == RATE else soxr.resample(sound.mean(axis=1), rate, RATE)


def reverberate(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return in_room(sound, RATE, rng.uniform(0.2, 0.9), rng.uniform(-6, 10), rng).astype(np.float32)


def compact(arrays: Sequence[np.ndarray]) -> torch.Tensor:
    """Stack arrays in half the memory. Unlike float16, bfloat16 has the range for powers."""
    return torch.from_numpy(np.stack(arrays)).bfloat16()


def activity(power: np.ndarray) -> np.ndarray:
    """Give each frame its voice activity: within about 27 dB of the loudest, and clear of the quietest."""
    level = 10 * np.log10(power[:, 2:].sum(axis=1) + 1e-14)
    threshold = max(level.max() - 27, min(np.quantile(level, 0.05) + 8, level.max() - 12))
    return np.clip(0.5 + (level - threshold) / 8, 0, 1)


def _utterances(file: Path) -> list[np.ndarray]:
    """Cut a file at its labels, of which only the times are read."""
    sound, labels = read_sound(file), file.with_name("labels.csv")
    if not labels.exists():
        return np.array_split(sound, max(1, len(sound) // (_UNRATED_SECONDS * RATE)))
    spans = np.loadtxt(labels, delimiter=",", skiprows=1, usecols=(0, 1), ndmin=2)
    return [sound[first:last] for first, last in (spans * RATE).astype(int)]


def _pieces(sound: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
    sound = np.pad(sound, (0, max(0, PIECE - len(sound))))
    dry, reverberant = mel_power(sound), mel_power(reverberate(sound, rng))
    active = activity(dry)
    spoken = np.flatnonzero(active > 0.5)
    if len(spoken) < _SHORTEST_SPEECH_FRAMES:
        return
    first, last = spoken[0] - _MARGIN_FRAMES, spoken[-1] + _MARGIN_FRAMES
    starts = np.linspace(first, last - PIECE_FRAMES, max(1, round((last - first) / PIECE_FRAMES)))
    for start in starts.astype(int).clip(0, len(dry) - PIECE_FRAMES):
        frames = slice(start, start + PIECE_FRAMES)
        if active[frames].sum() >= _SHORTEST_SPEECH_FRAMES:
            steps = active[frames].reshape(-1, STEP_FRAMES).mean(axis=1)
            yield sound[start * HOP : start * HOP + PIECE], dry[frames], reverberant[frames], steps


class Sounds(NamedTuple):
    """Pieces that the teacher does not hear, as mel power."""

    recorded: torch.Tensor
    synthetic: torch.Tensor
    hiss: torch.Tensor
    # It is taught as speech, and as one speaker, so that the demonstration and the tests are read.
    simulated: torch.Tensor


def cut_sounds(files: Sequence[Path], rng: np.random.Generator) -> Sounds:
    """Cut these files into pieces, and make the other sounds."""

    def powers(pieces: Iterable[np.ndarray], in_rooms: float) -> torch.Tensor:
        placed = (reverberate(piece, rng) if rng.random() < in_rooms else piece for piece in pieces)
        return compact([mel_power(np.ascontiguousarray(piece, np.float32)) for piece in placed])

    return Sounds(
        powers((piece for file in files for piece in _recorded(file)), 0.25),
        powers((synthetic_sound(PIECE, rng) for _ in range(_SYNTHETIC_PIECES)), 0.6),
        powers(rng.standard_normal((_HISS_PIECES, PIECE)), 0),
        powers((piece for seed in range(_WEARERS) for piece in _simulated(seed)), 0.1),
    )


def _recorded(file: Path) -> Iterable[np.ndarray]:
    sound = read_sound(file)
    sound = sound[: round(TRAINED_SHARE * len(sound))]
    for speed in _SOUND_SPEEDS:
        pieces = _split(soxr.resample(sound, RATE * speed, RATE, "MQ"))
        yield from pieces[pieces.var(axis=1) > _GAP * sound.var()]


def _simulated(seed: int) -> np.ndarray:
    chunks = [item.values for item in SimulatedWearer(seed).items(_WEARER_SECONDS) if isinstance(item, Audio)]
    return _split(np.concatenate(chunks))


def _split(sound: np.ndarray) -> np.ndarray:
    return sound[: len(sound) // PIECE * PIECE].reshape(-1, PIECE)


def crop(pieces: torch.Tensor, chosen: np.ndarray, starts: np.ndarray, length: int) -> torch.Tensor:
    """Take `length` frames of each chosen piece, from its start."""
    places = (chosen * pieces.shape[1] + starts)[:, None] + np.arange(length)
    flat = pieces.flatten(0, 1).index_select(0, torch.from_numpy(places.ravel()))
    return flat.unflatten(0, places.shape).float()


def any_rows(pieces: torch.Tensor, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw rows' worth of frames at random."""
    starts = rng.integers(PIECE_FRAMES - FRAMES + 1, size=count)
    return crop(pieces, rng.integers(len(pieces), size=count), starts, FRAMES).numpy()


def speech_rows(speech: Speech, chosen: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Draw a row from each chosen piece: its mel power, the teacher's step at its start, its first frame."""
    steps = rng.integers(1, (PIECE_FRAMES - FRAMES) // STEP_FRAMES + 1, size=len(chosen))
    starts = steps * STEP_FRAMES - rng.integers(1, STEP_FRAMES, size=len(chosen))
    power = crop(speech.dry, chosen, starts, FRAMES).numpy()
    in_room = rng.random(len(chosen)) < IN_ROOM
    power[in_room] = crop(speech.reverberant, chosen[in_room], starts[in_room], FRAMES).numpy()
    return power, steps, starts


def heard(power: np.ndarray, sounds: Sounds, rng: np.random.Generator) -> torch.Tensor:
    """Give the student's input for rows of mel power: with noise, and through a microphone.

    The teacher heard them clean. Doing this to mel power costs a hundredth of doing it to sound.
    """
    power = _unit(power)
    noisy = np.flatnonzero(rng.random(len(power)) < _STEADY_NOISE)
    colour = 2 ** (-_OCTAVES * rng.uniform(0, 2, (len(noisy), 1))) * _bumps(len(noisy), 3, rng)
    noise = any_rows(sounds.hiss, len(noisy), rng) * colour[:, None].astype(np.float32)
    power[noisy] += _below(noise, rng.uniform(0, 32, len(noisy)))
    busy = np.flatnonzero(rng.random(len(power)) < _OTHER_SOUND)
    power[busy] += _below(any_rows(sounds.recorded, len(busy), rng), rng.uniform(10, 30, len(busy)))
    return torch.from_numpy(log_mel(power * _responses(len(power), rng)[:, None]))


def _responses(count: int, rng: np.random.Generator) -> np.ndarray:
    def uniform(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, (count, 1))

    microphone = _bumps(count, 2.5, rng) * 10 ** (uniform(-0.15, 0.15) * _OCTAVES)
    microphone /= (1 + (uniform(30, 250) / _HERTZ) ** 4) * (1 + (_HERTZ / uniform(4000, 14_000)) ** 8)
    telephone = 1 / (1 + (uniform(200, 350) / _HERTZ) ** uniform(4, 12))
    telephone /= 1 + (_HERTZ / uniform(3200, 3900)) ** uniform(8, 60)
    response = np.where(uniform(0, 1) < _MICROPHONE, microphone, 1)
    return (response * np.where(uniform(0, 1) < _TELEPHONE, telephone, 1)).astype(np.float32)


def _bumps(count: int, decibels: float, rng: np.random.Generator) -> np.ndarray:
    return 10 ** (rng.normal(0, decibels / 10, (count, len(_BUMPS))) @ _BUMPS)


def _unit(power: np.ndarray) -> np.ndarray:
    return power / (power.sum(axis=(1, 2), keepdims=True) + 1e-20)


def _below(noise: np.ndarray, decibels: np.ndarray) -> np.ndarray:
    return _unit(noise) * (10 ** (-decibels / 10)).astype(np.float32)[:, None, None]
