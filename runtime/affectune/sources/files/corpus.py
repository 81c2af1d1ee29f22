"""A corpus: CORPUS/PERSON/RECORDING, or simply one folder, zip or device's file for each person."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from affectune.core.errors import AffectuneError, log
from affectune.sources.files.devices import export_format, named_format
from affectune.sources.files.discover import Found, exports_below, own_files
from affectune.sources.files.paths import File, on_disk, visible
from affectune.sources.files.roles import LABELS, TABLE_SUFFIXES, is_zip, lone_sound, role
from affectune.sources.names import listed

SHEET_NAMES = [name + suffix for name in (LABELS, "ratings") for suffix in TABLE_SUFFIXES]
PERSONALITY_FILE = "personality.csv"


def person_name(entry: File) -> str:
    return entry.name if entry.is_dir() else entry.stem


def _is_whole(path: File) -> bool:
    """Tell by a file's name whether it can be a whole recording."""
    return is_zip(path) or (path.is_file() and bool(named_format(path)))


def _loose(folder: File) -> list[File]:
    """List the files that only make a recording together with the rest of their folder."""
    return [path for path in own_files(folder) if not _is_whole(path)]


def _exports(folder: File) -> list[File]:
    return [path for path in own_files(folder) if _is_whole(path)] + exports_below(folder)


def _repeat_a_signal(exports: Sequence[File]) -> bool:
    """Tell whether two of these give one signal in one format, as only two recordings do."""
    seen: set[tuple[str | None, str]] = set()
    for export in exports if len(exports) > 1 else ():
        with suppress(AffectuneError):
            channels = Found(rate=1).offers(on_disk(export))
            gives = {(each.signal, each.kind) for each in channels if each.signal and not each.optional}
            if gives & seen:
                return True
            seen |= gives
    return False


def _runs(folder: File) -> list[File]:
    """List a folder's exports if each is a recording of its own, as BIDS runs and Apple ECGs are."""
    files = [path for path in own_files(folder) if role(path) != LABELS] + exports_below(folder)
    whole = all(is_zip(path) or ((export := export_format(path)) and export.whole) for path in files)
    return files if whole and _repeat_a_signal(files) else []


def _has_own_layout(folder: File) -> bool:
    """Tell whether a folder holds more than a device's export, and so cannot be part of a recording."""
    return bool(lone_sound(folder) and _exports(folder)) or not all(map(export_format, _loose(folder)))


def _is_one_recording(folder: File) -> bool:
    """Tell whether a folder's exports are of several devices, and not of several days or people."""
    exports = _exports(folder)
    return bool(exports) and not any(map(_has_own_layout, visible(folder))) and not _repeat_a_signal(exports)


def _entries(folder: File) -> list[File]:
    """List what may be recordings. A zip is left out where it has been unpacked beside itself."""
    bare = not own_files(folder)
    return [
        path
        for path in visible(folder)
        if (_is_whole(path) or own_files(path) or exports_below(path) or (bare and lone_sound(path)))
        and not (is_zip(path) and own_files(folder / path.stem))
    ]


def recordings_of(person: Path) -> list[Path]:
    """List the recordings in one person's folder, which may be the only one itself."""
    entries, loose = _entries(person), [*_loose(person), *filter(None, [lone_sound(person)])]
    if entries and not ((loose or len(entries) > 1) and _is_one_recording(person)):
        return [on_disk(run) for entry in entries for run in _runs(entry) or [entry]]
    if entries or _is_whole(person) or any(role(path) != LABELS for path in loose):
        return [*map(on_disk, [] if entries else _runs(person))] or [person]
    return []


def _people(folder: Path) -> dict[str, list[Path]]:
    if not _entries(folder) and (runs := [*map(on_disk, _runs(folder))]):
        # A Health export is one person's, and names each ECG by its day.
        dated = all(re.match(r"ecg_\d{4}-", path.name) for path in runs)
        return {folder.resolve().name: runs} if dated else {path.stem: [path] for path in runs}
    people: dict[str, list[Path]] = {}
    for entry in visible(folder):
        unpacked = is_zip(entry) and entry.stem in people
        if not unpacked and (recordings := recordings_of(on_disk(entry))):
            people.setdefault(person_name(entry), []).extend(recordings)
    return people


def list_corpus(folder: str | Path) -> dict[str, list[Path]]:
    """List each person's recordings, in the order of their names, and log what lies between them."""
    people = _people(folder := Path(folder))
    recordings = {path for paths in people.values() for path in paths}
    if len(recordings) < 2 and all(path.parent == folder for path in recordings):
        layouts = "a folder or a zip in it, or lay recordings out as CORPUS/PERSON/RECORDING/FILES"
        raise AffectuneError(f"{folder} is no corpus; give each person {layouts}")
    known = {above for path in recordings for above in (path, *path.parents)}
    known |= {folder / name for name in (*SHEET_NAMES, PERSONALITY_FILE)}
    holders = sorted({folder, *(folder / person for person in people)} - recordings)
    if rest := [on_disk(path) for holder in holders for path in visible(holder) if path not in known]:
        names = listed([str(path.relative_to(folder)) for path in rest])
        log.info("not part of any recording in %s: %s", folder, names)
    return people


def is_corpus(path: str | Path) -> bool:
    """Tell whether a path holds several recordings, or one under its person's name."""
    folder = Path(path)
    if any(role(file) != LABELS for file in _loose(folder)):
        return not _entries(folder) and bool(_runs(folder))
    people = _people(folder)
    nested = any(path.parent != folder for paths in people.values() for path in paths)
    if nested and not own_files(folder):
        return True
    return (nested or len(people) > 1) and not _is_one_recording(folder)
