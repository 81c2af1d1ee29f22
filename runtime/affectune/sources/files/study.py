"""A study: a folder, zip or device's file for each person, and where each recording's ratings are found."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES
from affectune.core.kinds import parse_scale, parse_span
from affectune.core.labels import Labels
from affectune.sources.files.devices import export_format, named_format
from affectune.sources.files.discover import Found, exports_below, own_files
from affectune.sources.files.paths import File, on_disk, visible
from affectune.sources.files.ratings import Named, Scale, open_sheet, participant_key, participants
from affectune.sources.files.roles import LABELS, PLAYED, TABLE_SUFFIXES, is_zip, lone_sound, role, split_file
from affectune.sources.files.whose import bare_name, is_known, person_at, person_name, places_of
from affectune.sources.names import as_names, listed

SHEET_NAMES = [name + suffix for name in (LABELS, "ratings") for suffix in TABLE_SUFFIXES]
PERSONALITY_FILE = "personality.csv"
# Recordings, by the folder or file of a study that holds them, and by person.
Places = dict[Path, list[Path]]
People = dict[str, list[Path]]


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


def _places(folder: Path) -> Places:
    if not _entries(folder) and (runs := [*map(on_disk, _runs(folder))]):
        return {path: [path] for path in runs}
    places: Places = {}
    for entry in map(on_disk, visible(folder)):
        if not (is_zip(entry) and places.get(folder / entry.stem)):  # Else it has been unpacked.
            places[entry] = recordings_of(entry)
    return places


def named_in(folder: Path, sheet: Path | None = None) -> set[str]:
    """Give the `participant_key` of those whom a `sheet` or the folder's own names, and of its owner."""
    named = {_key(folder)} if _in_study(places_of(folder)[:1])[0] else set()
    with suppress(AffectuneError):  # Reading the ratings says what is wrong.
        named |= set(participants(rating) if (rating := sheet or study_sheet(folder)) else ())
    return named


def list_places(folder: Path, named: Collection[str], unreadable: bool = False) -> Places:
    """List a study's folders and files with their recordings, and log what lies between them.

    With `unreadable`, a folder that seems a participant's and holds no recording stands as its own, so that
    opening it tells why. `named` is from `named_in`.
    """
    found = _places(folder)
    places = {place: own for place, own in found.items() if own}
    # Among p1 and p2, `scripts` is nobody. Among ann and bo, it could be anybody.
    seeming = {place for place in found if not (name := bare_name(place, named)) or is_known(name, named)}
    if not seeming >= places.keys():
        seeming = {place for place in found if not PLAYED.match(place.name)}
    wanted = places.keys() | filter(Path.is_dir, seeming)
    everyone = {place: own or [place] for place, own in found.items() if place in wanted}
    if not places or (len(everyone) < 2 and all(own == [place] for place, own in places.items())):
        layouts = "a folder or a zip in it, or lay recordings out as CORPUS/PERSON/RECORDING/FILES"
        raise AffectuneError(f"{folder} is no corpus; give each person {layouts}")
    places = everyone if unreadable else places
    recordings = {path for paths in places.values() for path in paths}
    known = {above for path in recordings for above in (path, *path.parents)}
    known |= {study_sheet(folder) or folder, folder / PERSONALITY_FILE}
    holders = sorted({folder, *places} - recordings)
    if rest := [on_disk(path) for holder in holders for path in visible(holder) if path not in known]:
        names = listed([str(path.relative_to(folder)) for path in rest])
        log.info("not part of any recording in %s: %s", folder, names)
    return places


def by_person(places: Places, people: Sequence[str]) -> People:
    """Gather the recordings under the name that `people` gives each place."""
    gathered: People = {}
    for person, own in zip(people, places.values(), strict=True):
        gathered.setdefault(person, []).extend(own)
    return gathered


def list_corpus(folder: str | Path, unreadable: bool = False, sheet: Path | None = None) -> People:
    """List each person's recordings, in the order of their names. See `list_places` for `unreadable`."""
    named = named_in(folder := Path(folder), sheet)
    places = list_places(folder, named, unreadable)
    return by_person(places, [person_at(place, named) for place in places])


def is_corpus(path: str | Path) -> bool:
    """Tell whether a path holds several recordings, or one under its person's name."""
    folder = Path(path)
    if any(role(file) != LABELS for file in _loose(folder)):
        return not _entries(folder) and bool(_runs(folder))
    found = _places(folder)
    places = {place: own for place, own in found.items() if own}
    nested = any(own != [place] for place, own in places.items())
    # p1 and p2 are two people, even if their devices differ or one's folder is empty.
    named = named_in(folder) if places else ()
    people = [place for place in found if place.is_dir() and is_known(place.name, named)]
    if (nested and not own_files(folder)) or (places and len(people) > 1):
        return True
    return (nested or len(places) > 1) and not _is_one_recording(folder)


def _key(place: File) -> str:
    return participant_key(person_name(place))


def study_sheet(folder: Path) -> Path | None:
    """Find the sheet of ratings at a study's top, in any letter case."""
    files = folder.iterdir() if folder.is_dir() and os.access(folder, os.R_OK) else ()
    return min((path for path in files if path.name.lower() in SHEET_NAMES and path.is_file()), default=None)


def _whose(recording: Path, person: Path) -> str:
    """Give PERSON, or PERSON/RECORDING for one who has several."""
    several = person != recording and len(recordings_of(person)) > 1
    return f"{person_name(person)}/{person_name(recording)}" if several else person_name(person)


def _in_study(places: list[Path]) -> tuple[Path | None, str | None]:
    """Find the sheet beside the person's folder that names them, and whose rows to take."""
    for person in places:
        try:
            if (sheet := study_sheet(person.parent)) and _key(person) in participants(sheet):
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
        self, utc: float | None, own: File | None = None, recording: Path | None = None, person: str = ""
    ) -> Labels | None:
        """Read the ratings of a `recording` that began at `utc`, and may have its `own` file of them.

        Where several people share the recording, `person` is the one whose rows to take.
        """
        sheet, whose = self._find(own, recording)
        if person and sheet and (rated := participants(sheet)):
            if participant_key(person) not in rated:
                log.warning("%s has no rows for %s", sheet, person)
                return None
            whose = f"{person}/{(whose or '').partition('/')[2]}"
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


def with_ratings(people: People, sheet: Path | None) -> list[StudyRecording]:
    """Give each person's recordings their own rows of a sheet. One that names nobody is for everyone."""
    rated = participants(sheet) if sheet and sheet.is_file() else {}  # FILE:NAME says whose rows to take.
    recordings = []
    for person, paths in people.items():
        is_rated = participant_key(person) in rated
        applies = sheet and (is_rated or not rated or len(people) == 1)
        for path in paths:
            whose = f":{person}" + f"/{person_name(path)}" * (len(paths) > 1) if is_rated else ""
            specs: list[str | Path] = [path, f"{LABELS}={sheet}{whose}"] if applies else [path]
            recordings.append(StudyRecording(person, path.name, path, specs))
        if sheet and not applies:
            log.warning("%s has no rows for %r", sheet, person)
    return recordings


def list_study(
    folder: str | Path, sheet: Path | None = None, people: People | None = None
) -> list[StudyRecording]:
    """List the recordings of `people`, by default `list_corpus`. A `sheet` replaces all other ratings."""
    people, rating = people or list_corpus(folder, sheet=sheet), sheet or study_sheet(Path(folder))
    rated = participants(rating) if rating else {}
    if rating and not rated and (not sheet or open_sheet(sheet).axes):
        raise AffectuneError(f"{rating} does not say whose each row is; add a `participant` column")
    named: dict[str, str] = {}
    for person in people:
        if (key := participant_key(person)) in rated and named.setdefault(key, person) != person:
            raise AffectuneError(f"{rating} cannot tell {named[key]} from {person}; rename one of them")
    if strangers := [rated[key] for key in rated.keys() - named.keys()]:
        log.warning("%s rates %s, who have no recording in %s", rating, listed(sorted(strangers)), folder)
    if rated and not sheet and (unrated := [person for person in people if person not in named.values()]):
        log.warning("%s has no rows for %s", rating, listed(unrated))
    # A recording finds its study's sheet by its folder's name, which `p1_day2` does not match.
    renamed = any(person not in map(person_name, places_of(people[person][0])) for person in named.values())
    return with_ratings(people, rating if renamed else sheet)
