"""Reading a person's ratings: their own file, or their rows of a study's sheet."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.labels import Labels
from affectune.sources.files.paths import File
from affectune.sources.files.sheet import Sheet

# The longest that a rating given at one moment reaches back, unless its span is stated.
POINT_SECONDS = 15.0
# A sheet this large is parsed once for all of its participants.
CACHED_BYTES = 20_000
# Each axis, and the column that the user names for it.
Named = tuple[tuple[str, str], ...]


@lru_cache(maxsize=1)
def _cached(path: Path, time: tuple[str, ...], named: Named, *_identity: int) -> Sheet:
    return Sheet(path, time, named)


def open_sheet(path: File, time: tuple[str, ...] = (), named: Named = ()) -> Sheet:
    if isinstance(path, Path) and path.is_file() and (status := path.stat()).st_size > CACHED_BYTES:
        return _cached(path, time, named, status.st_ino, status.st_size, status.st_mtime_ns)
    return Sheet(path, time, named)


def participants(path: File) -> dict[str, str]:
    """Those whom a sheet names, by `participant_key`."""
    return open_sheet(path).participants


def _reach_back(times: np.ndarray) -> np.ndarray:
    """Where each rating of a moment begins: at the one before, or after a gap, one usual step earlier."""
    moments, index = np.unique(times, return_inverse=True)
    steps = np.diff(moments, prepend=-np.inf)
    usual = min(np.sort(steps)[max(len(steps) - 2, 0) // 2], POINT_SECONDS)
    return (moments - np.where(steps <= min(2.5 * usual, POINT_SECONDS), steps, usual))[index]


def read_labels(
    path: str | File,
    scale: tuple[float, float] | None = None,
    utc: float | None = None,
    span: float | None = None,
    whose: str | None = None,
    time: tuple[str, ...] = (),
    named: Named = (),
) -> Labels:
    """`scale` is the two ends of the rating scale, and `utc` places ratings that are stamped with dates.

    `span` is the seconds that a rating of one moment looks back on. `whose` is PERSON or PERSON/RECORDING.
    """
    sheet = open_sheet(Path(path) if isinstance(path, str) else path, time, named)
    rows = sheet.rows_of(whose)
    values = sheet.ratings(rows, scale)
    start, end = sheet.spans(rows, utc)
    if span and sheet.table.named_time and sheet.edges[-1] == "duration":  # Of filling in a survey.
        end = start
    rated = ~np.isnan(values).all(axis=1)
    sound = (start <= end) & (np.abs(start) < 1e14) & (np.abs(end) < 1e14)
    if (rated & ~sound).any():
        row = rows[np.argmax(rated & ~sound)] + 1
        raise AffectuneError(
            f"{path}: row {row} lacks a time, or ends before it starts; correct or remove it"
        )
    start, end, rows = start[sound], end[sound], rows[sound]
    encoders, conditions = (sheet.texts(role, rows) for role in ("encoder", "condition"))
    if not (rated.any() or any(conditions) or whose):
        raise AffectuneError(f"{path} holds no ratings; fill in valence or arousal")
    if len(end) and (start == end).all():
        if not sheet.axes:
            raise AffectuneError(f"{path} holds moments, and no spans; give it as markers={path}")
        start = end - span if span else _reach_back(end)
    return Labels(start, end, values[sound], encoders, conditions)
