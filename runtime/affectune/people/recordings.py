"""A stored recording's features: as kept if they still hold, else from its signals; and in made-up rooms.

They are kept ten minutes to a file, so that a recording's length never decides the memory.
"""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.files import make_private, publish, write_atomic
from affectune.core.items import Audio, Item, Tick
from affectune.core.labels import Labels, labels_csv
from affectune.features.bank import extract, feature_tables
from affectune.features.catalogue import EXTRACTORS, extractor_of, version_of
from affectune.features.extractor import Context
from affectune.features.table import FeatureTable, join, read_table
from affectune.features.voice.audio import RATE, SoundTimeline
from affectune.features.voice.rooms import OCTAVES, coloured, in_room, through_microphone, with_noise
from affectune.people.store import FEATURES_FILE, LABELS_FILE

# Only so much is copied, from the first rating on: two minutes of ratings, and the pauses between them.
COPIED_SECONDS = 240
PIECE_ROWS = 1200
# A head sees no more of one recording than this: of a longer one, evenly spread stretches that are rated.
EXCERPT_ROWS, STRETCH_ROWS = 3600, 40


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


def piece_file(number: int) -> str:
    return "features.npz" if number == 1 else f"features.{number}.npz"


def read_pieces(folder: Path) -> Iterator[FeatureTable]:
    paths = (folder / piece_file(number) for number in itertools.count(1))
    return map(read_table, itertools.takewhile(Path.is_file, paths))


class Spool:
    """Writes features to a folder as they come, with their times counted from `start`."""

    def __init__(self, folder: Path, start: float) -> None:
        self._folder, self._start = folder, start
        self._waiting: list[FeatureTable] = []
        self._rows = self._pieces = 0

    def add(self, table: FeatureTable) -> None:
        self._waiting.append(table)
        self._rows += len(table.times)
        if self._rows >= PIECE_ROWS:
            (self._folder / piece_file(self._pieces + 1)).write_bytes(self._last_piece().to_bytes())
            self._waiting, self._rows, self._pieces = [], 0, self._pieces + 1

    def rewrite(self, change: Callable[[FeatureTable], FeatureTable]) -> None:
        """Put every piece on disk, as `change` gives it."""
        for number, piece in enumerate(self.pieces(), 1):
            if len(piece.times):
                (self._folder / piece_file(number)).write_bytes(change(piece).to_bytes())

    def pieces(self) -> Iterator[FeatureTable]:
        yield from itertools.islice(read_pieces(self._folder), self._pieces)
        yield self._last_piece()

    def _last_piece(self) -> FeatureTable:
        table = join(self._waiting)
        return replace(table, times=table.times - self._start)


def excerpt(tables: Iterable[FeatureTable], labels: Labels | None) -> FeatureTable:
    """Give the whole recording if it is short, and else at most EXCERPT_ROWS of it."""
    tables = iter(tables)
    beginning, rows = [], 0
    for table in tables:
        beginning.append(table)
        rows += len(table.times)
        if rows > EXCERPT_ROWS:
            break
    else:
        return join(beginning)
    kept: list[FeatureTable] = []
    stride = 1
    for number, stretch in enumerate(_rated_stretches(itertools.chain(beginning, tables), labels)):
        if number % stride == 0:
            kept.append(stretch)
        if len(kept) * STRETCH_ROWS > EXCERPT_ROWS:
            kept, stride = kept[::2], 2 * stride
    return join(kept)


def _rated_stretches(tables: Iterable[FeatureTable], labels: Labels | None) -> Iterator[FeatureTable]:
    for table in tables:
        usable = np.any([rows.quality > 0 for rows in table.features.values()], axis=0)
        rated = usable & ~np.isnan(labels.at(table.times)).all(axis=1) if labels else usable
        for first in np.unique(np.flatnonzero(rated) // STRETCH_ROWS) * STRETCH_ROWS:
            # Joining makes a copy, which lets the rest of the piece go.
            yield join([table.cut(slice(first, first + STRETCH_ROWS))])


def read_recording(
    folder: Path, context: Context | None = None, whole: bool = True, **reading: Any
) -> tuple[FeatureTable, Labels | None]:
    """Read a recording's features and ratings; `reading` holds keywords of `open_sources`.

    Where the signals were not kept, it gives the stored blocks that are still current.
    Unless `whole`, a long recording gives only an excerpt of what is rated.
    """
    from affectune.sources.files.ratings import read_labels
    from affectune.sources.open import open_sources

    def gathered(tables: Iterable[FeatureTable], labels: Labels | None) -> tuple[FeatureTable, Labels | None]:
        return join(list(tables)) if whole else excerpt(tables, labels), labels

    context = context or Context()
    stored, damage = None, None
    if (folder / FEATURES_FILE).is_file():
        try:
            stored = gathered(read_pieces(folder), read_labels(folder / LABELS_FILE))
        except AffectuneError as error:
            damage = error
    if stored and _current_blocks(stored[0], context).items() <= stored[0].versions.items():
        return stored
    try:
        with open_sources([str(folder)], **reading) as source:
            return gathered(feature_tables(source.items(), context), source.labels())
    except AffectuneError as error:
        if not stored:
            raise damage or error from None
    table, labels = stored
    outdated = [name for name, version in table.versions.items() if version_of(name) not in (None, version)]
    return table.without(outdated), labels


def merge_recording(new: Path, stored: Path, new_is_newer: bool = False) -> None:
    """Two recordings of the same signals become one. Where their ratings overlap, the newer hold."""
    from affectune.sources.files.ratings import read_labels

    files = stored / LABELS_FILE, new / LABELS_FILE
    if all(file.is_file() for file in files) and files[0].read_bytes() != files[1].read_bytes():
        older, newer = files if new_is_newer else sorted(files, key=os.path.getmtime)
        changed = newer.stat().st_mtime
        write_atomic(files[0], labels_csv(read_labels(older).then(read_labels(newer))), private=True)
        os.utime(files[0], (changed, changed))
    # Pieces of features from two recordings may be cut at other rows, so they are never mixed.
    has_features = (stored / FEATURES_FILE).exists()
    for part in sorted(new.iterdir()):
        if not (stored / part.name).exists() and not (has_features and part.match("features.*.npz")):
            make_private(part)
            publish(part, stored / part.name)


def _current_blocks(table: FeatureTable, context: Context) -> dict[str, int | str]:
    """Give the blocks, with their versions, that the signals behind a table would give today."""
    extractors = set(map(extractor_of, table.features))
    blocks: dict[str, int | str] = {
        name: front_end.version
        for name, front_end in context.front_ends.items()
        if extractor_of(name) in extractors
    }
    for name in extractors & EXTRACTORS.keys():
        blocks |= EXTRACTORS[name].versions
    return blocks
