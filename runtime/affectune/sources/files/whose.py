"""The one rule that tells, from the names on its path, whose a recording is."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from affectune.sources.files.paths import File
from affectune.sources.files.ratings import participant_key

RULE = (
    "Each folder or file of a study is a person, named without its date, weekday or session number. It "
    "belongs to the folder above if no name is left, or if only that folder is known to be a person: from "
    "the ratings, from --person, or as p01 is. Rows that name several people are kept apart."
)
# How far a recording may lie below its person's folder, as a run does in BIDS.
DEEPEST = 3
PARTICIPANT = re.compile(r"sub-[^\W_]+|(p|s|pp|vp|id|subj|subject|participant)[-_ ]?\d+$", re.IGNORECASE)
DATE = r"(19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d([-_T ]\d\d([-_.:]?\d\d){1,2}(-\d+)?)?|\d\d[-.]\d\d[-.]20\d\d"
DAY = "(mon|tues|wednes|thurs|fri|satur|sun)day|morning|afternoon|evening"
SESSION = r"ses-[a-z\d]+|(ses|session|day|night|week|visit|run|take|trial|rec|recording|rows)[-_ ]?\d{1,3}"
# These tell an occasion only as a whole name. Apple's Health names each ECG by its day.
WHOLE = r"mon|tue|wed|thu|fri|sat|sun|pre|post|before|after|calibration|test|recording|ecg_\d{4}-[\d_-]+"
OCCASION = re.compile(rf"^({WHOLE})$|(^|[-_ .]+)({DATE}|{DAY}|{SESSION})(?![^\W_])", re.IGNORECASE)


def person_name(entry: File) -> str:
    return entry.name if entry.is_dir() else entry.stem


def places_of(recording: Path) -> list[Path]:
    """List the recording and the folders above it, one of which has its person's name."""
    recording = Path(os.path.abspath(recording))  # noqa: PTH100 (a link keeps its own name)
    return [recording, *recording.parents[:DEEPEST]]


def is_known(name: str, named: Collection[str]) -> bool:
    """Tell whether a name is surely a person's. `named` has the `participant_key` of those who are."""
    return participant_key(name) in named or bool(PARTICIPANT.fullmatch(name))


def bare_name(place: File, named: Collection[str]) -> str:
    """Give a folder's or file's name without what tells the occasion: `ann` for `ann_day2`; or nothing."""
    if participant_key(name := person_name(place)) in named:
        return name
    participant, bare = PARTICIPANT.match(name), OCCASION.sub("", name)
    return participant[0] if participant else name if bare == name else bare.lstrip("-_ .")


def person_at(place: Path, named: Collection[str]) -> str:
    """Name the person whom a folder or file of a study belongs to, by RULE."""
    names = [name for each in places_of(place) if (name := bare_name(each, named))] or [person_name(place)]
    return next((name for name in names[:2] if is_known(name, named)), names[0])
