"""A calibration's speech as it would sound elsewhere, so that a head and a voiceprint hold in other rooms."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import Audio, Item, Tick
from affectune.core.labels import Labels
from affectune.features.bank import extract
from affectune.features.extractor import Context
from affectune.features.table import FeatureTable
from affectune.features.voice.audio import RATE, SoundTimeline
from affectune.features.voice.rooms import OCTAVES, coloured, in_room, through_microphone, with_noise

# Only so much is copied, from the first rating on: two minutes of ratings, and the pauses between them.
COPIED_SECONDS = 240


def heard_elsewhere(recording: Path, context: Context) -> Iterator[tuple[FeatureTable, Labels]]:
    """Give the voice's features in each made-up room, with the ratings. Nothing, where no sound was kept."""
    from affectune.sources.open import open_sources

    with suppress(AffectuneError), open_sources(recording) as source:
        if not (labels := source.labels()):
            return
        start = max(int(labels.start.min()), 0)
        end = min(labels.end.max() + 1, start + COPIED_SECONDS)
        sound, rng = _sound(source.items(), start, end), np.random.default_rng(0)
        places = _far_away, _on_another_microphone, _in_hiss, _on_the_telephone, _on_a_small_microphone
        for place in places if sound.any() else ():
            yield extract([Audio(start, RATE, place(sound, rng)), Tick(end)], context), labels


def _far_away(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    echoing = in_room(sound, RATE, decay_seconds=0.6, direct_db=-2, rng=rng)
    return with_noise(echoing, RATE, snr_db=20, slope=1.5, rng=rng)


def _on_another_microphone(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    echoing = in_room(sound, RATE, decay_seconds=0.45, direct_db=0, rng=rng)
    return with_noise(through_microphone(echoing, RATE, rng), RATE, snr_db=14, slope=1, rng=rng)


def _in_hiss(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return with_noise(sound, RATE, snr_db=12, slope=0, rng=rng)


def _on_the_telephone(sound: np.ndarray, _: np.random.Generator) -> np.ndarray:
    return coloured(sound, RATE, decibels=2 * OCTAVES, low=350, high=4000)


def _on_a_small_microphone(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    echoing = in_room(sound, RATE, decay_seconds=0.45, direct_db=0, rng=rng)
    thin = coloured(echoing, RATE, decibels=3 * OCTAVES, low=300, high=5000)
    return with_noise(thin, RATE, snr_db=22, slope=0.5, rng=rng)


def _sound(items: Iterable[Item], start: float, end: float) -> np.ndarray:
    timeline, sound = SoundTimeline(), np.zeros(round((end - start) * RATE), np.float32)
    for item in items:
        if isinstance(item, Audio) and item.end > start:
            timeline.push(item)
            if item.end > end:
                break
    timeline.oldest()
    timeline.read(round(start * RATE), sound)
    return sound
