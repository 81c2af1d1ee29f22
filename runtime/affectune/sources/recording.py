"""Files, opened as one recording on one clock."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from affectune.errors import AffectuneError
from affectune.labels import Labels
from affectune.signals import BODY_SIGNALS, TABLE_SUFFIX, Audio, Chunk, Item, Samples, Tick
from affectune.sources.ratings import read_labels

BLOCK_SECONDS = 20.0
AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")


def _chunks(signal: str, path: Path) -> Iterator[Chunk | None]:
    if signal == "audio":
        import soundfile

        with soundfile.SoundFile(path) as file:
            blocks = file.blocks(int(BLOCK_SECONDS * file.samplerate), dtype="float32", always_2d=True)
            for index, block in enumerate(blocks):
                yield Audio(index * BLOCK_SECONDS, file.samplerate, block.mean(axis=1))
        return
    with path.open() as text:
        header, *rows = csv.reader(text)
    table = np.array([[float(cell or "nan") for cell in row] for row in rows])
    edges = np.arange(BLOCK_SECONDS, table[-1, 0], BLOCK_SECONDS)
    for part in np.split(table, np.searchsorted(table[:, 0], edges, "right")):
        if not len(part):
            yield None
        elif signal in BODY_SIGNALS:
            yield Samples(signal, part[:, 0], part[:, 1])
        else:
            yield Samples(signal, part[:, 0], part[:, 1:], tuple(header[1:]))


class Recording:
    def __init__(self, files: dict[str, Path], scale: tuple[float, float] | None) -> None:
        self.paths = tuple(files.values())
        self._labels, self._files, self._scale = files.pop("labels", None), files, scale
        self.signals = tuple(files)
        self.utc: float | None = None

    def labels(self) -> Labels | None:
        return read_labels(self._labels, self._scale) if self._labels else None

    def items(self) -> Iterator[Item]:
        from itertools import zip_longest

        for index, chunks in enumerate(zip_longest(*(_chunks(*pair) for pair in self._files.items()))):
            present = [chunk for chunk in chunks if chunk]
            yield from present
            yield Tick(max([index * BLOCK_SECONDS, *(chunk.end for chunk in present)]))


def open_files(
    specs: Sequence[str | Path], rate: float | None = None, scale: tuple[float, float] | None = None
) -> Recording:
    files = {}
    for spec in specs:
        signal, _, name = str(spec).rpartition("=")
        path = Path(name)
        if not path.exists():
            raise AffectuneError(f"{path} does not exist; check the name")
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            if signal:
                files[signal] = file
            elif file.suffix in AUDIO_SUFFIXES:
                files["audio"] = file
            elif file.stem in (*BODY_SIGNALS, "labels") or file.stem.endswith(TABLE_SUFFIX):
                files[file.stem] = file
    return Recording(files, scale)
