"""A corpus: CORPUS/PERSON/RECORDING, or simply one folder, zip or device's file for each person."""

import re
from collections.abc import Sequence
from pathlib import Path

from affectune.core.errors import AffectuneError, log
from affectune.sources.files.devices import ONE_FILE, export_format, stands_alone
from affectune.sources.files.discover import Found, exports_below, is_optional, is_zip, own_files
from affectune.sources.files.paths import File, on_disk, visible
from affectune.sources.files.roles import LABELS, TABLE_SUFFIXES, lone_sound, role
from affectune.sources.names import listed

SHEET_NAMES = [name + suffix for name in (LABELS, "ratings") for suffix in TABLE_SUFFIXES]
PERSONALITY_FILE = "personality.csv"


def _is_whole(path: File) -> bool:
    """Whether one file can be a whole recording."""
    return is_zip(path) or (path.is_file() and stands_alone(path))


def _loose(folder: File) -> list[File]:
    """The files that only make a recording together with the rest of their folder."""
    return [path for path in own_files(folder) if not _is_whole(path)]


def _has_own_layout(folder: File) -> bool:
    """Whether a folder holds more than a device's export, and so cannot be part of a recording."""
    if not folder.is_dir():
        return False
    has_memo = bool(lone_sound(folder) and _exports(folder))
    return has_memo or any(not export_format(path) for path in _loose(folder))


def _repeat_a_signal(exports: Sequence[File]) -> bool:
    """Whether two of these give one signal in one format, as only two recordings do."""
    seen: set[tuple[str | None, str]] = set()
    for export in exports if len(exports) > 1 else ():
        try:
            channels = [channel for _, channel in Found(rate=1).offers(on_disk(export))]
        except AffectuneError:
            continue
        gives = {
            (each.signal, each.kind) for each in channels if each.signal and not is_optional(each.signal)
        }
        if gives & seen:
            return True
        seen |= gives
    return False


def _separate_exports(folder: Path) -> list[Path]:
    """A folder's files, if each is a whole export in text and they repeat a signal."""
    files = [path for path in own_files(folder) if role(path) != LABELS] if folder.is_dir() else []
    whole = all(export_format(path) in ONE_FILE for path in files)
    return [on_disk(path) for path in files] if whole and _repeat_a_signal(files) else []


def _exports(folder: File) -> list[File]:
    return [path for path in own_files(folder) if _is_whole(path)] + exports_below(folder)


def _is_one_recording(folder: File) -> bool:
    """For a folder of exports, which may be those of several devices, days or people."""
    exports = _exports(folder)
    return bool(exports) and not any(map(_has_own_layout, visible(folder))) and not _repeat_a_signal(exports)


def _entries(folder: File) -> list[File]:
    """Those that may be recordings. A zip is left out where it has been unpacked beside itself."""
    bare = not own_files(folder)
    return [
        path
        for path in visible(folder)
        if (
            own_files(path) or exports_below(path) or (bare and lone_sound(path))
            if path.is_dir()
            else _is_whole(path)
        )
        and not (is_zip(path) and (folder / path.stem).is_dir() and own_files(folder / path.stem))
    ]


def person_name(entry: File) -> str:
    return entry.name if entry.is_dir() else entry.stem


def recordings_of(person: Path) -> list[Path]:
    """The recordings in one person's folder, which may be the only one itself."""
    if not person.is_dir():
        return [person] if _is_whole(person) else []
    entries, loose = _entries(person), [*_loose(person), *filter(None, [lone_sound(person)])]
    if not entries:
        separate = _separate_exports(person)
        return separate or ([person] if any(role(path) != LABELS for path in loose) else [])
    if (loose or len(entries) > 1) and _is_one_recording(person):
        return [person]
    recordings: list[File] = []
    for entry in entries:
        # BIDS keeps several runs in one folder.
        runs = _exports(entry) if entry.is_dir() and not _loose(entry) else []
        several = all(map(_is_whole, runs)) and _repeat_a_signal(runs)
        recordings += runs if several else _separate_exports(on_disk(entry)) or [entry]
    return [on_disk(path) for path in recordings]


def _people(folder: Path) -> dict[str, list[Path]]:
    people: dict[str, list[Path]] = {}
    if (separate := _separate_exports(folder)) and not _entries(folder):
        # A Health export is one person's, and names each ECG by its day.
        dated = all(re.match(r"ecg_\d{4}-", path.name) for path in separate)
        return {folder.resolve().name: separate} if dated else {path.stem: [path] for path in separate}
    for entry in visible(folder) if folder.is_dir() else ():
        unpacked = is_zip(entry) and entry.stem in people
        if not unpacked and (recordings := recordings_of(on_disk(entry))):
            people.setdefault(person_name(entry), []).extend(recordings)
    return people


def _is_nested(folder: Path, people: dict[str, list[Path]]) -> bool:
    return any(path.parent != folder for paths in people.values() for path in paths)


def _name_the_rest(folder: Path, people: dict[str, list[Path]]) -> None:
    """What lies between the recordings may be a participant's data under a name that is not known."""
    recordings = {path for paths in people.values() for path in paths}
    holders = {folder, *(folder / person for person in people)} - recordings
    known = {
        *recordings,
        *(above for path in recordings for above in path.parents),
        *(folder / name for name in (*SHEET_NAMES, PERSONALITY_FILE)),
    }
    rest = [
        path for holder in sorted(holders) if holder.is_dir() for path in visible(holder) if path not in known
    ]
    if rest:
        names = [str(on_disk(path).relative_to(folder)) for path in rest]
        log.info("not part of any recording in %s: %s", folder, listed(names))


def list_corpus(folder: str | Path) -> dict[str, list[Path]]:
    """Each person's recordings, in the order of their names."""
    people = _people(folder := Path(folder))
    if sum(map(len, people.values())) < 2 and not _is_nested(folder, people):
        raise AffectuneError(
            f"{folder} is no corpus; give each person a folder or a zip in it, "
            "or lay recordings out as CORPUS/PERSON/RECORDING/FILES"
        )
    _name_the_rest(folder, people)
    return people


def is_corpus(path: str | Path) -> bool:
    folder = Path(path)
    if _separate_exports(folder) and not _entries(folder):
        return True
    if not folder.is_dir() or any(role(file) != LABELS for file in _loose(folder)):
        return False
    people = _people(folder)
    nested = _is_nested(folder, people)
    return (nested and not own_files(folder)) or (
        (nested or len(people) > 1) and not _is_one_recording(folder)
    )
