"""A corpus's speech again, as other rooms, microphones and voices would give it."""

import dataclasses
import itertools
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from affectune.core.items import Audio, Item, Tick
from affectune.core.kinds import VOICE
from affectune.features.bank import extract
from affectune.features.extractor import Context
from affectune.sources.open import open_sources
from affectune_export.data.augment import augment_audio, elsewhere
from affectune_export.data.corpus import Corpus, RatedRecording, corpus_of
from affectune_export.progress import progress

# From sound and its rate to other sound, and its length over the original's.
Change = Callable[[np.ndarray, float, np.random.Generator], tuple[np.ndarray, float]]
PIECE_SECONDS = 300
# A corpus is copied until it is this long, and at least twice.
AMPLE_SECONDS = 3 * 3600


def varied(corpus: Corpus, most: int, seed: int, context: Context) -> list[Corpus]:
    """Up to `most` copies. Within one, all of a person's recordings are varied alike.

    Every other copy keeps its pace, so that its rows pair up with the original's.
    """
    speech = [(person, each) for person, own in corpus.items() for each in own if _has_audio(each)]
    seconds: dict[str, float] = defaultdict(float)
    for person, recording in speech:
        seconds[corpus_of(person)] += recording.times[-1]
    copies: dict[int, Corpus] = defaultdict(dict)
    for person, recording in progress(speech, "Varied copies"):
        with open_sources([str(recording.path)], rate=recording.rate, time=recording.time) as source:
            pieces = list(_pieces(source.items()))
        for copy in range(min(most, max(2, round(AMPLE_SECONDS / seconds[corpus_of(person)])))):
            change = augment_audio if copy % 2 else _heard_elsewhere
            own_seed = [seed, copy, zlib.crc32(person.encode())]
            copies[copy].setdefault(person, []).append(_vary(recording, pieces, change, own_seed, context))
    return list(copies.values())


def _heard_elsewhere(samples: np.ndarray, rate: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    return elsewhere(np.nan_to_num(samples, posinf=0, neginf=0), rate, rng), 1.0


def _has_audio(recording: RatedRecording) -> bool:
    only_features = (recording.path / "features.npz").exists() and not any(recording.path.glob("audio.*"))
    return VOICE in recording.features and recording.labels is not None and not only_features


def _vary(
    recording: RatedRecording, pieces: Sequence[Audio], change: Change, seed: list[int], context: Context
) -> RatedRecording:
    stretch = 1.0

    def items() -> Iterator[Item]:
        nonlocal stretch
        for piece in pieces:
            samples, stretch = change(piece.values, piece.rate, np.random.default_rng(seed))
            sound = Audio(piece.start * stretch, piece.rate, samples)
            yield from (sound, Tick(sound.end))

    table = extract(items(), context)
    # The rows go back onto the original clock, where its ratings and clips are.
    return dataclasses.replace(
        recording, times=table.times / stretch, features=table.features, columns=table.columns
    )


def _pieces(items: Iterable[Item]) -> Iterator[Audio]:
    held: list[Audio] = []
    for item in itertools.chain((item for item in items if isinstance(item, Audio)), [None]):
        if held and (
            item is None or abs(item.start - held[-1].end) > 0.01 or item.end - held[0].start > PIECE_SECONDS
        ):
            yield Audio(held[0].start, held[0].rate, np.concatenate([chunk.values for chunk in held]))
            held = []
        if item:
            held.append(item)
