"""Cutting speech and other sounds into the pieces that the front end learns from."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch

from affectune.core.items import Audio
from affectune.features.voice.audio import RATE
from affectune.features.voice.mel import HOP, WINDOW, mel_power
from affectune.features.voice.rooms import in_room
from affectune.sources.sim import SimulatedWearer
from affectune_export.progress import progress
from affectune_export.training.front_end.material import PIECE_FRAMES, STEP_FRAMES, Sounds, Speech
from tools.front_end.synthetic import synthetic_sound

PIECE = WINDOW + (PIECE_FRAMES - 1) * HOP
# Played slower or faster, a person is another speaker (Yamamoto et al., Interspeech 2019).
SPEEDS = (0.89, 1.0, 1.12)
# A corpus shorter than this is heard at more than one speed.
_AMPLE_SECONDS = 6000
_UNRATED_SECONDS = 4
_MARGIN_FRAMES = 20
_SHORTEST_SPEECH_FRAMES = 30
# The end of each file is left for choosing the threshold of speech.
TRAINED_SHARE = 0.8
_SOUND_SPEEDS = (0.6, 0.75, 0.87, 1.0, 1.15, 1.35)
_SYNTHETIC_PIECES, _HISS_PIECES = 6000, 200
_WEARERS, _WEARER_SECONDS = 24, 30
# A piece this far below its file's power is a gap between sounds.
_GAP = 0.003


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


def cut_sounds(files: Sequence[Path], share: float, rng: np.random.Generator) -> Sounds:
    """Cut these files into pieces, and make this share of the other sounds."""

    def powers(pieces: Iterable[np.ndarray], in_rooms: float) -> torch.Tensor:
        placed = (reverberate(piece, rng) if rng.random() < in_rooms else piece for piece in pieces)
        return compact([mel_power(np.ascontiguousarray(piece, np.float32)) for piece in placed])

    return Sounds(
        powers((piece for file in files for piece in _recorded(file)), 0.25),
        powers((synthetic_sound(PIECE, rng) for _ in range(int(share * _SYNTHETIC_PIECES))), 0.6),
        powers(rng.standard_normal((_HISS_PIECES, PIECE)), 0),
        powers((piece for seed in range(max(int(share * _WEARERS), 1)) for piece in _simulated(seed)), 0.1),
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
