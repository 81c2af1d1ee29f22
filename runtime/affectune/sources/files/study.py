"""Finding a recording's ratings: where the user says, beside its signals, or in its study's sheet."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES
from affectune.core.labels import Labels
from affectune.core.units import parse_scale, parse_span
from affectune.sources.files.corpus import SHEET_NAMES, list_corpus, person_name, recordings_of
from affectune.sources.files.paths import File
from affectune.sources.files.ratings import Named, open_sheet, participants, read_labels
from affectune.sources.files.roles import LABELS, split_file
from affectune.sources.files.sheet import participant_key
from affectune.sources.names import as_names, listed

# How far a recording may lie below its person's folder, as a run does in BIDS.
DEEPEST = 3


def _study_sheet(folder: Path) -> Path | None:
    return next((folder / name for name in SHEET_NAMES if (folder / name).is_file()), None)


def _whose(recording: Path, person: Path) -> str:
    """PERSON, or PERSON/RECORDING for one who has several."""
    several = person != recording and len(recordings_of(person)) > 1
    return f"{person_name(person)}/{person_name(recording)}" if several else person_name(person)


def places_of(recording: Path) -> list[Path]:
    """The recording and the folders above it, one of which has its person's name."""
    recording = Path(os.path.abspath(recording))  # noqa: PTH100 (a link keeps its own name)
    return [recording, *recording.parents[:DEEPEST]]


def _in_sheet(sheet: File, recording: Path) -> str | None:
    """Whose rows of a sheet of several people belong to a recording, if its place leaves no doubt."""
    rated, places = participants(sheet), places_of(recording)
    people = [place for place in places if participant_key(person_name(place)) in rated]
    if len(rated) < 2 or len(people) != 1:
        return None
    log.info("the ratings are those of %s in %s", person_name(people[0]), sheet)
    return _whose(places[0], people[0])


def _rates_another(sheet: File, recording: Path) -> bool:
    """Whether a sheet of one participant is another's: their folder lies beside this one, or p1 is not p2."""
    rated, places = participants(sheet), places_of(recording)
    names = [participant_key(person_name(place)) for place in places]
    if len(rated) != 1 or (key := next(iter(rated))) in names:
        return False
    numbered = not key.isdigit() and re.sub(r"\d+", "0", key) in (re.sub(r"\d+", "0", name) for name in names)
    beside = (place.with_name(name) for place in places if place.name for name in _names_in(place.parent))
    if numbered or any(participant_key(person_name(path)) == key and recordings_of(path) for path in beside):
        log.warning(
            "%s has no rows for %s; if those of %s are meant, give --labels %s:%s",
            sheet,
            recording,
            rated[key],
            sheet,
            rated[key],
        )
        return True
    return False


def _names_in(folder: Path) -> list[str]:
    return os.listdir(folder) if os.access(folder, os.R_OK) else []  # noqa: PTH208


def _in_study(recording: Path) -> tuple[Path | None, str | None]:
    """The sheet beside the person's folder that names them, and whose rows to take."""
    places = places_of(recording)
    for person in places:
        try:
            sheet = _study_sheet(person.parent)
            if sheet and participant_key(person_name(person)) in participants(sheet):
                return sheet, _whose(places[0], person)
        except AffectuneError as error:  # It may have nothing to do with this recording.
            log.warning("%s", error)
    return None, None


@dataclass(frozen=True)
class RatingOptions:
    """What the user says of the ratings: `labels=SHEET[:WHOSE]`, `--scale` and `--span`."""

    sheet: Path | None = None
    whose: str | None = None
    scale: tuple[float, float] | None = None
    span: float | None = None
    time: tuple[str, ...] = ()
    named: Named = ()

    def read(
        self, utc: float | None, own: File | None = None, recording: Path | None = None
    ) -> Labels | None:
        """The ratings of a recording that began at `utc`, and may have its `own` file of them."""
        sheet, whose = self.sheet or own, self.whose
        if recording and not sheet:
            sheet, whose = _in_study(recording)
        elif recording and sheet and not whose:
            if self.sheet and _rates_another(sheet, recording):
                return None
            whose = _in_sheet(sheet, recording)
        labels = (
            read_labels(sheet, self.scale, utc, self.span, whose, self.time, self.named) if sheet else None
        )
        return labels if labels and len(labels.start) else None

    def timed_by(self, own: File | None, recording: Path | None) -> str:
        """The --time that names a column of the recording's ratings, if one does."""
        sheet = self.sheet or own or (_in_study(recording)[0] if recording else None)
        named = open_sheet(sheet, self.time, self.named).table.named_time if sheet else None
        return named.given if named else ""


def split_ratings(
    specs: Sequence[str | Path],
    scale: tuple[float, float] | None,
    span: float | None,
    time: Sequence[str] = (),
) -> tuple[list[str | Path], RatingOptions]:
    """The sources that are not `labels=SHEET[:WHOSE]` or `valence=SHEET:COLUMN`, and what those say."""
    signals, sheets, parts = [], set(), {}
    for spec in specs:
        role, equals, text = str(spec).partition("=")
        if not equals or role not in (LABELS, *AXES):
            signals.append(spec)
        elif role not in parts:
            sheet, parts[role] = split_file(text)
            sheets.add(sheet)
    if len({sheet.resolve() for sheet in sheets}) > 1:
        raise AffectuneError(f"{listed(sorted(map(str, sheets)))} both give ratings; join them in one table")
    named = tuple((axis, parts[axis] or axis) for axis in AXES if axis in parts)
    try:  # A program may give these as they are typed on the command line.
        scale, span = scale and parse_scale(scale), None if span is None else parse_span(span)
    except ValueError as error:
        raise AffectuneError(str(error)) from None
    return signals, RatingOptions(
        min(sheets, default=None), parts.get(LABELS), scale, span, as_names(time), named
    )


class StudyRecording(NamedTuple):
    person: str
    name: str
    path: Path
    # What `open_sources` takes, to give the recording with its ratings.
    specs: list[str | Path]


def list_study(folder: str | Path, sheet: Path | None = None) -> list[StudyRecording]:
    """Every participant's recordings. A `sheet` replaces their own ratings, and the study's own sheet."""
    people, recordings = list_corpus(folder), []
    rating = sheet or _study_sheet(Path(folder))
    rated = participants(rating) if rating else {}
    if rating and not rated and (not sheet or open_sheet(sheet).axes):
        raise AffectuneError(f"{rating} does not say whose each row is; add a `participant` column")
    named: dict[str, str] = {}
    for person in people:
        if (key := participant_key(person)) in rated and named.setdefault(key, person) != person:
            raise AffectuneError(f"{rating} cannot tell {named[key]} from {person}; rename one of them")
    if strangers := [rated[key] for key in rated.keys() - set(map(participant_key, people))]:
        log.warning("%s rates %s, who have no recording in %s", rating, listed(sorted(strangers)), folder)
    if rated and (unrated := [person for person in people if participant_key(person) not in rated]):
        log.warning("%s has no rows for %s", rating, listed(unrated))
    for person, paths in people.items():
        for path in paths:
            specs: list[str | Path] = [path]
            if sheet and not rated:  # One timetable of conditions for everyone.
                specs.append(f"{LABELS}={sheet}")
            elif sheet and participant_key(person) in rated:
                specs.append(
                    f"{LABELS}={sheet}:{person}" + (f"/{person_name(path)}" if len(paths) > 1 else "")
                )
            recordings.append(StudyRecording(person, path.name, path, specs))
    return recordings
