"""MuSe-Personalisation (Ulm-TSST) folders, as they are released."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import ROW_SECONDS, TABLE_SUFFIX, Samples, Tick
from affectune.core.labels import Labels
from affectune.features.bank import extract
from affectune.sources.files.paths import open_text
from affectune.sources.files.tables.reader import Table
from affectune_export.data.corpus import Corpus, RatedRecording, mark_counters, recordings_in
from affectune_export.wording import counted

PARTITION = Path("metadata", "partition.csv")
FEATURES, LABELS = "feature_segments", "label_segments"
ROLES = ("train", "devel", "test")
# The label folders, in the order of the axes.
TARGETS = ("valence", "physio-arousal")
# One feature set in the paper, which may come as three folders.
BIOSIGNALS = ("bpm", "ecg", "resp")


class PartitionRow(NamedTuple):
    """A row of the partition file: a whole person, or one of a test person's three parts."""

    id: str
    person: str
    role: str


def is_muse(folder: Path) -> bool:
    """Tell whether a folder has the release's layout."""
    return (folder / PARTITION).is_file() and (folder / FEATURES).is_dir()


def read_partition(folder: Path) -> tuple[list[PartitionRow], list[PartitionRow]]:
    """List the people who train the generic model, and the test people's parts in their recorded order."""
    entries = {}
    # Its columns go by position and hold no numbers, so only the place of the header tells it from a row.
    with open_text(folder / PARTITION) as file:
        rows = [(line, re.findall(r'[^\s,;"]+', text)) for line, text in enumerate(file, 1)]
    for number, (line, cells) in enumerate(row for row in rows if row[1]):
        name, role = cells[0], cells[-1].lower()
        if not number and role not in ROLES:
            continue
        if role not in ROLES or Path(name).name != name:
            raise AffectuneError(
                f"{folder / PARTITION}, line {line}: give a file's name first, and last {' or '.join(ROLES)}"
            )
        person, _, part = name.rpartition("_")
        entries[name] = PartitionRow(name, person if person and part.lower() in ROLES else name, role)
    tested = {each.person for each in entries.values() if each.role == "test" or each.id != each.person}
    parts = [each for each in entries.values() if each.person in tested]
    parts.sort(key=lambda each: (each.person, ROLES.index(each.role)))
    return [each for each in entries.values() if each.person not in tested], parts


def feature_sets(folder: Path, wanted: Collection[str] = ()) -> dict[str, list[Path]]:
    """Find each set's folders, under its name in lower case."""
    found = {path.name.lower(): [path] for path in sorted((folder / FEATURES).glob("[!.]*")) if path.is_dir()}
    if set(BIOSIGNALS) <= set(found):
        found.setdefault("biosignals", [found.pop(name)[0] for name in BIOSIGNALS])
    if not found:
        raise AffectuneError(f"{folder / FEATURES} is empty; unpack a feature set into it")
    if unknown := [name for name in wanted if name.lower() not in found]:
        raise AffectuneError(f"{folder} has no feature set {unknown[0]!r}; choose from {', '.join(found)}")
    return {name.lower(): found[name.lower()] for name in wanted} or found


def read_targets(folder: Path, entry: PartitionRow) -> tuple[np.ndarray, np.ndarray]:
    """Read the labels' timestamps, and ratings of shape (rows, 2) that are NaN where hidden or absent."""
    found = {}
    for axis, target in enumerate(TARGETS):
        if (path := folder / LABELS / target / f"{entry.id}.csv").is_file():
            table = Table(path, expect=("timestamp", "value"))
            if "value" not in table.keys:
                raise AffectuneError(f"{path} has no column `value`; copy it from the release again")
            found[axis] = _numbers(table, [0, table.keys.index("value")])
            if (np.abs(found[axis][:, 1]) > 1 + 1e-6).any():
                log.warning("%s has ratings outside -1 to 1, which are clipped.", path)
    stamps = max((numbers[:, 0] for numbers in found.values()), key=len, default=np.empty(0))
    ratings = np.full((len(stamps), 2), np.nan)
    for axis, numbers in found.items():
        ratings[: len(numbers), axis] = numbers[:, 1].clip(-1, 1)
    return stamps, ratings


def read_entry(folder: Path, entry: PartitionRow, sets: dict[str, list[Path]]) -> RatedRecording:
    """Read features and labels, joined by row as in the baseline. They go the way of live vectors."""
    _, ratings = read_targets(folder, entry)
    chunks = [_vectors(name, [path / f"{entry.id}.csv" for path in paths]) for name, paths in sets.items()]
    end = len(ratings) * ROW_SECONDS or max(chunk.end for chunk in chunks)
    table = extract([*chunks, Tick(end)])
    labels = Labels(table.times - ROW_SECONDS, table.times, ratings) if np.isfinite(ratings).any() else None
    return RatedRecording(**vars(table), name=entry.id, path=folder / entry.id, labels=labels)


def load_people(folder: Path, entries: Sequence[PartitionRow], sets: dict[str, list[Path]]) -> Corpus:
    """Load these entries as a corpus."""
    people: Corpus = {}
    for entry in entries:
        people.setdefault(entry.person, []).append(read_entry(folder, entry, sets))
    if not any(recording.labels for recording in recordings_in(people)):
        raise AffectuneError(f"{folder} has no ratings; put them in {LABELS}/{' or '.join(TARGETS)}")
    return mark_counters(people)


def load_muse(folder: Path) -> Corpus:
    """Load every feature set, for the people who may train a model: never a test person."""
    entries, sets = read_partition(folder)[0], feature_sets(folder)
    who = counted(len(entries), "person", "people")
    log.info("%s: reading %s for %s; test people are left out", folder, ", ".join(sets), who)
    return load_people(folder, entries, sets)


def _numbers(table: Table, columns: Sequence[int]) -> np.ndarray:
    return np.concatenate([np.empty((0, len(columns))), *table.blocks(columns)])


def _vectors(name: str, paths: Sequence[Path]) -> Samples:
    parts, columns = [], []
    for path in paths:
        table = Table(path, expect=("timestamp",))
        parts.append(_numbers(table, range(2, len(table.header))) if table.header[2:] else np.empty(0))
        if not parts[-1].size:
            raise AffectuneError(f"{path} holds no features; copy it from the release again")
        columns += [f"{path.parent.name}.{own}" if len(paths) > 1 else own for own in table.header[2:]]
    count = min(map(len, parts))
    values = np.hstack([part[:count] for part in parts])
    return Samples(name + TABLE_SUFFIX, np.arange(1, count + 1) * ROW_SECONDS, values, tuple(columns))
