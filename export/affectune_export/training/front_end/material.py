"""What the student learns from, in pieces of a second, and how rows are drawn from them.

Speech comes as recorded, in a room, and as the teacher hears it. The other sounds are what is not speech,
steady noise, and the simulated wearer.
"""

from typing import NamedTuple

import numpy as np
import torch

from affectune.features.voice.frames import mel_bank
from affectune.features.voice.mel import BANDS, FRAMES, log_mel

PIECE_FRAMES = 100
# The teacher and the student both give a vector for every so many frames.
STEP_FRAMES = 4
_HERTZ = mel_bank(np.arange(8000.0), BANDS).argmax(axis=0)
_OCTAVES = np.log2(_HERTZ / 1000)
_BUMPS = np.maximum(0, 1 - np.abs(_OCTAVES - np.arange(-4, 4)[:, None]))
# The share of rows that get each.
IN_ROOM, _STEADY_NOISE, _OTHER_SOUND, _MICROPHONE, _TELEPHONE = 0.33, 0.55, 0.15, 0.6, 0.18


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


class Sounds(NamedTuple):
    """Pieces that the teacher does not hear, as mel power."""

    recorded: torch.Tensor
    synthetic: torch.Tensor
    hiss: torch.Tensor
    # It is taught as speech, and as one speaker, so that the demonstration and the tests are read.
    simulated: torch.Tensor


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
