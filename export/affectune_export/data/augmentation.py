"""A corpus's speech as another day would bring it: another voice, room, microphone, noise and gain."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import soxr

from affectune.core.items import Audio, Item, Tick
from affectune.core.kinds import VOICE
from affectune.features.bank import extract
from affectune.features.extractor import Context
from affectune.features.voice.rooms import in_room, through_microphone, with_noise
from affectune.sources.open import open_sources
from affectune_export.data.corpus import Corpus, RatedRecording, corpus_of
from affectune_export.progress import progress

PIECE_SECONDS = 300
# A corpus is copied until it is this long, and at least twice.
AMPLE_SECONDS = 3 * 3600


def varied(corpus: Corpus, most: int, seed: int, context: Context) -> list[Corpus]:
    """Make up to `most` varied copies of the speech. In one, all of a person's recordings are varied alike.

    Every other copy keeps its pace, so that its rows pair up with the original's.
    """
    speech = [(person, each) for person, own in corpus.items() for each in own if _has_audio(each)]
    seconds: dict[str, float] = defaultdict(float)
    for person, recording in speech:
        seconds[corpus_of(person)] += recording.times[-1]
    copies: dict[int, Corpus] = defaultdict(dict)
    for person, recording in progress(speech, "Varied copies"):
        with open_sources([str(recording.path)], **recording.reading) as source:
            pieces = _pieces(source.items())
        for copy in range(min(most, max(2, round(AMPLE_SECONDS / seconds[corpus_of(person)])))):
            own_seed = [seed, copy, zlib.crc32(person.encode())]
            another = _vary(recording, pieces, copy % 2 == 0, own_seed, context)
            copies[copy].setdefault(person, []).append(another)
    return list(copies.values())


def _has_audio(recording: RatedRecording) -> bool:
    only_features = (recording.path / "features.npz").exists() and not any(recording.path.glob("audio.*"))
    return VOICE in recording.features and recording.labels is not None and not only_features


def _vary(
    recording: RatedRecording, pieces: Sequence[Audio], keep_pace: bool, seed: list[int], context: Context
) -> RatedRecording:
    items: list[Item] = []
    stretch = 1.0
    for piece in pieces:
        samples, stretch = augment_audio(piece.values, piece.rate, np.random.default_rng(seed), keep_pace)
        sound = Audio(piece.start * stretch, piece.rate, samples)
        items += [sound, Tick(sound.end)]
    table = extract(items, context)
    # The rows go back onto the original clock, where its ratings and clips are.
    return replace(recording, times=table.times / stretch, features=table.features, columns=table.columns)


def _pieces(items: Iterable[Item]) -> list[Audio]:
    """Join a recording's sound into long pieces, which end at each gap."""
    pieces: list[list[Audio]] = []
    for chunk in (item for item in items if isinstance(item, Audio)):
        follows = pieces and abs(chunk.start - pieces[-1][-1].end) <= 0.01
        if not follows or chunk.end - pieces[-1][0].start > PIECE_SECONDS:
            pieces.append([])
        pieces[-1].append(chunk)
    return [Audio(own[0].start, own[0].rate, np.concatenate([each.values for each in own])) for own in pieces]


def augment_audio(
    samples: np.ndarray, rate: float, rng: np.random.Generator, keep_pace: bool = False
) -> tuple[np.ndarray, float]:
    """Vary mono sound at random. Also gives its length over the original's, by which label times grow."""
    sound, gain = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0), 1.0
    if not keep_pace:
        # Playing faster or slower moves pitch, formants and tempo together, by up to two semitones.
        sound = soxr.resample(sound, rate, rate * 2 ** rng.uniform(-1 / 6, 1 / 6), "LQ")
        gain = 10 ** (rng.uniform(-18, 6) / 20)
    if rng.random() < 0.4:
        sound = in_room(sound, rate, rng.uniform(0.15, 0.8), rng.uniform(-3, 12), rng)
    if rng.random() < 0.7:
        sound = through_microphone(sound, rate, rng)
    if rng.random() < 0.75:
        sound = with_noise(sound, rate, rng.uniform(8, 30), rng.uniform(0, 2), rng)
    return sound * np.float32(gain), len(sound) / len(samples)
