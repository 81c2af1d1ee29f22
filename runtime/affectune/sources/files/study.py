"""A study: a folder, zip or device's file for each person, and where each recording's ratings are found."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES
from affectune.core.labels import Labels
from affectune.core.units import parse_scale, parse_span
from affectune.sources.files.devices import export_format, named_format
from affectune.sources.files.discover import Found, exports_below, own_files
from affectune.sources.files.paths import File, on_disk, visible
from affectune.sources.files.ratings import Named, Scale, open_sheet, participant_key, participants
from affectune.sources.files.roles import LABELS, TABLE_SUFFIXES, is_zip, lone_sound, role, split_file
from affectune.sources.names import as_names, listed

SHEET_NAMES = [name + suffix for name in (LABELS, "ratings") for suffix in TABLE_SUFFIXES]
PERSONALITY_FILE = "personality.csv"
# How far a recording may lie below its person's folder, as a run does in BIDS.
DEEPEST = 3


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


def places_of(recording: Path) -> list[Path]:
    """List the recording and the folders above it, one of which has its person's name."""
    recording = Path(os.path.abspath(recording))  # noqa: PTH100 (a link keeps its own name)
    return [recording, *recording.parents[:DEEPEST]]


def _key(place: File) -> str:
    return participant_key(person_name(place))


def _study_sheet(folder: Path) -> Path | None:
    return next((folder / name for name in SHEET_NAMES if (folder / name).is_file()), None)


def _whose(recording: Path, person: Path) -> str:
    """Give PERSON, or PERSON/RECORDING for one who has several."""
    several = person != recording and len(recordings_of(person)) > 1
    return f"{person_name(person)}/{person_name(recording)}" if several else person_name(person)


def _in_study(places: list[Path]) -> tuple[Path | None, str | None]:
    """Find the sheet beside the person's folder that names them, and whose rows to take."""
    for person in places:
        try:
            if (sheet := _study_sheet(person.parent)) and _key(person) in participants(sheet):
                return sheet, _whose(places[0], person)
        except AffectuneError as error:  # It may have nothing to do with this recording.
            log.warning("%s", error)
    return None, None


def _is_anothers(key: str, places: list[Path]) -> bool:
    """Tell whether a participant is not this recording's: their folder lies beside it, or p1 is not p2."""
    if not key.isdigit() and re.sub(r"\d+", "0", key) in (re.sub(r"\d+", "0", _key(each)) for each in places):
        return True
    beside = (path for place in places if os.access(place.parent, os.R_OK) for path in visible(place.parent))
    return any(_key(path) == key and recordings_of(on_disk(path)) for path in beside)


@dataclass(frozen=True)
class RatingOptions:
    """What the user says of the ratings: `labels=SHEET[:WHOSE]`, --scale, --span, --time and `valence=`."""

    sheet: Path | None = None
    whose: str | None = None
    scale: Scale = None
    span: float | None = None
    time: tuple[str, ...] = ()
    named: Named = ()

    def _find(self, own: File | None, recording: Path | None) -> tuple[File | None, str | None]:
        """Find a recording's sheet, and whose rows to take if its place leaves no doubt."""
        sheet, places = self.sheet or own, places_of(recording) if recording else []
        if not sheet:
            return _in_study(places)
        rated = participants(sheet) if places and not self.whose else {}
        people = [place for place in places if _key(place) in rated]
        if len(rated) > 1 and len(people) == 1:
            log.info("the ratings are those of %s in %s", person_name(people[0]), sheet)
            return sheet, _whose(places[0], people[0])
        if len(rated) == 1 and self.sheet and not people and _is_anothers(min(rated), places):
            remedy = f"to use its ratings, give --labels {sheet}:{min(rated.values())}"
            log.warning("%s has no rows for %s; %s", sheet, recording, remedy)
            return None, None
        return sheet, self.whose

    def read(
        self, utc: float | None, own: File | None = None, recording: Path | None = None
    ) -> Labels | None:
        """Read the ratings of a `recording` that began at `utc`, and may have its `own` file of them."""
        sheet, whose = self._find(own, recording)
        labels = sheet and open_sheet(sheet, self.time, self.named).labels(self.scale, utc, self.span, whose)
        return labels if labels and len(labels.start) else None

    def named_time(self, own: File | None, recording: Path | None) -> str:
        """Give the --time that names a column of a recording's ratings, if one does."""
        sheet = self.sheet or self._find(own, recording)[0]
        return open_sheet(sheet, self.time, self.named).table.named_time if sheet else ""


def split_ratings(
    specs: Sequence[str | Path], scale: Scale, span: float | None, time: Sequence[str] = ()
) -> tuple[list[str | Path], RatingOptions]:
    """Part the sources of signals from `labels=SHEET[:WHOSE]` and `valence=SHEET:COLUMN`.

    `scale`, `span` and `time` are the options of those names, parsed or as typed.
    """
    signals, sheets, parts = [], {}, {}
    for spec in specs:
        role, equals, text = str(spec).partition("=")
        if not equals or role not in (LABELS, *AXES):
            signals.append(spec)
        elif role not in parts:
            sheets[role], parts[role] = split_file(text)
    if len({sheet.resolve() for sheet in sheets.values()}) > 1:
        raise AffectuneError("ratings are named in several files; join them in one table")
    try:
        scale, span = scale and parse_scale(scale), None if span is None else parse_span(span)
    except ValueError as error:
        raise AffectuneError(str(error)) from None
    sheet = next(iter(sheets.values()), None)
    named = tuple((axis, parts[axis] or axis) for axis in AXES if axis in parts)
    return signals, RatingOptions(sheet, parts.get(LABELS), scale, span, as_names(time), named)


class StudyRecording(NamedTuple):
    person: str
    name: str
    path: Path
    # What `open_sources` takes, to give the recording with its ratings.
    specs: list[str | Path]


def list_study(folder: str | Path, sheet: Path | None = None) -> list[StudyRecording]:
    """List every participant's recordings. A `sheet` replaces their own ratings, and the study's."""
    people, recordings, rating = list_corpus(folder), [], sheet or _study_sheet(Path(folder))
    rated = participants(rating) if rating else {}
    if rating and not rated and (not sheet or open_sheet(sheet).axes):
        raise AffectuneError(f"{rating} does not say whose each row is; add a `participant` column")
    named: dict[str, str] = {}
    for person, paths in people.items():
        if (key := participant_key(person)) in rated and named.setdefault(key, person) != person:
            raise AffectuneError(f"{rating} cannot tell {named[key]} from {person}; rename one of them")
        for path in paths:
            # A sheet that names nobody is one timetable of conditions for everyone.
            whose = f":{person}" + f"/{person_name(path)}" * (len(paths) > 1) if rated else ""
            labels = [f"{LABELS}={sheet}{whose}"] if sheet and (key in rated or not rated) else []
            recordings.append(StudyRecording(person, path.name, path, [path, *labels]))
    if strangers := [rated[key] for key in rated.keys() - named.keys()]:
        log.warning("%s rates %s, who have no recording in %s", rating, listed(sorted(strangers)), folder)
    if rated and (unrated := [person for person in people if person not in named.values()]):
        log.warning("%s has no rows for %s", rating, listed(unrated))
    return recordings
