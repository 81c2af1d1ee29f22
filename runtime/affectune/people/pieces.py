"""A recording's features, stored ten minutes to a file, so that its length never decides the memory."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from affectune.core.labels import Labels
from affectune.features.table import FeatureTable, join, read_table

PIECE_ROWS = 1200
# A head sees no more of one recording than this: of a longer one, evenly spread stretches that are rated.
EXCERPT_ROWS, STRETCH_ROWS = 3600, 40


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
            self.write()
            self._waiting, self._rows, self._pieces = [], 0, self._pieces + 1

    def write(self) -> None:
        """Put the last piece on disk as far as it has come."""
        if self._waiting:
            (self._folder / piece_file(self._pieces + 1)).write_bytes(self._last_piece().to_bytes())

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
    """The whole recording if it is short, and else at most EXCERPT_ROWS of it."""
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
