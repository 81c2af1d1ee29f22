"""A table of ratings and conditions, for one person or for a whole study."""

import re
import shlex
import unicodedata
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES
from affectune.core.labels import Labels
from affectune.core.text import name_key
from affectune.sources.files.paths import File
from affectune.sources.files.roles import refuse_other_formats
from affectune.sources.files.tables import clock
from affectune.sources.files.tables.cells import UNIX_SECONDS, time_of_day
from affectune.sources.files.tables.reader import Parser, Table
from affectune.sources.limits import MAX_RATINGS
from affectune.sources.names import PERSON, STARTS, find_column, listed, split_unit

# The usual names of the column for each role, the best first.
NAMES = {
    "start": STARTS,
    "end": ("end", "end time", "endtime", "offset", "stop", "to"),
    "condition": ("condition", "category", "trial type"),
    **{role: (role,) for role in ("duration", "span", "encoder", "recording")},
    **{axis: (axis, f"{axis} rating", f"{axis} score") for axis in AXES},
}
EXPECTED = {"time", "timestamp", "participant", *(name for names in NAMES.values() for name in names)}
TEXTS = ("encoder", "condition", "recording", "participant")
# A rating that is shorter than this holds for no row.
SHORTEST_STEP = 0.25
# One person gives no more self-reports than this in a recording; more come from a joystick.
MOST_REPORTS = 50
# The longest that a rating given at one moment reaches back, unless its span is stated.
POINT_SECONDS = 15.0
# A sheet this large is parsed once for all of its participants.
CACHED_BYTES = 20_000
LEADING_ZEROS = re.compile(r"(?<![\d.])0+(?=\d)")
SCALE = re.compile(r"(-?\d+(?:\.\d+)?)(?:\.\.|to|[:,\u2013-])\+?(-?\d+(?:\.\d+)?)")
# Each axis, and the column that the user names for it.
Named = tuple[tuple[str, str], ...]
Scale = tuple[float, float] | None


def participant_key(name: str) -> str:
    """Give the same for each spelling of a participant: `007`, `7` and `sub-007`, or `P07` and `p7`."""
    return LEADING_ZEROS.sub("", name_key(name).removeprefix("sub-"))


def _code(codes: dict[str, int], cell: str) -> float:
    """Number a text, to lie in a block of numbers. The mark of `spreadsheet_text` is taken off."""
    text = unicodedata.normalize("NFC", cell.strip())
    return codes.setdefault(re.sub(r"^'(?=[-=+@])", "", text), len(codes))


def _reach_back(times: np.ndarray) -> np.ndarray:
    """Find where each rating of a moment begins: at the one before, or after a gap, a usual step earlier."""
    moments, index = np.unique(times, return_inverse=True)
    steps = np.diff(moments, prepend=-np.inf)
    usual = min(np.sort(steps)[max(len(steps) - 2, 0) // 2], POINT_SECONDS)
    return (moments - np.where(steps <= min(2.5 * usual, POINT_SECONDS), steps, usual))[index]


class Sheet:
    """A table of ratings. `found` has the column for each of its roles.

    time: what the user gave as --time.
    named: the columns that the user names for the axes.
    """

    def __init__(self, path: File, time: tuple[str, ...] = (), named: Named = ()) -> None:
        refuse_other_formats(path)
        self.table = table = Table(path, EXPECTED | {split_unit(name)[0] for _, name in named}, time=time)
        table.name_spans()
        people = [at for at, key in enumerate(table.keys) if PERSON.fullmatch(key)]
        found = {"time": table.time, "participant": min(people, default=None)}
        for role, names in NAMES.items():
            matches = [at for name in names for at, key in enumerate(table.keys) if key == name]
            if len(matches) > 1 and role in AXES and role not in dict(named):
                raise table.error(f"has {len(matches)} columns for {role}; keep one")
            found[role] = next(iter(matches), None)
        for axis, name in named:
            found[axis] = find_column(table.header, name)
            if found[axis] is None:
                raise table.error(f"has no column {name!r}, only {table.names()}; name one of those")
        self.found = {role: at for role, at in found.items() if at is not None}
        self.axes = [axis for axis in AXES if axis in self.found]
        # For each column of text, the number that stands for each of its texts. 0 is an empty cell.
        self.codes = {role: {"": 0} for role in TEXTS if role in self.found}

    def _read(self, roles: list[str], parsers: dict[int, Parser]) -> dict[str, np.ndarray]:
        parsers = {**parsers, **{self.found[role]: partial(_code, own) for role, own in self.codes.items()}}
        columns, blocks, count = [self.found[role] for role in roles], [np.empty((0, len(roles)))], 0
        for block in self.table.blocks(columns, {at: parsers[at] for at in columns if at in parsers}):
            blocks.append(block)
            if (count := count + len(block)) > MAX_RATINGS:
                raise self.table.error(f"is over the limit of {MAX_RATINGS:,} ratings; thin them out")
        return dict(zip(roles, np.concatenate(blocks).clip(-1e300, 1e300).T, strict=True))

    @cached_property
    def participants(self) -> dict[str, str]:
        """Those whom it names, by `participant_key`. They are known even if its other columns are not."""
        if "participant" in self.found:
            self._read(["participant"], {})
        return {participant_key(name): name for name in self.codes.get("participant", ()) if name}

    @cached_property
    def clocks(self) -> dict[str, clock.TimeColumn]:
        """The one or two columns that place a rating in time, by their roles."""
        found, table = self.found, self.table
        choices = [[first, second] for first in ("start", "time") for second in ("end", "duration")]
        choices += [["time", "span"], ["time"]] if self.axes else []
        choices.sort(key=lambda roles: bool(table.named_time) and roles[0] != "time")
        edges = next((roles for roles in choices if found.keys() >= set(roles)), None)
        if not edges or not (self.axes or "condition" in found):
            timed = "time" in found or found.keys() >= {"start", "end"}
            naming = [] if timed else [clock.time_option(table)]
            naming += [] if self.axes else map(self._naming, AXES)
            raise table.error(
                f"has the columns {table.names()}; ratings need `time` (or `start` and `end`), and `valence` "
                f"or `arousal`; a `condition` needs `start` and `end`; "
                f"name the columns, as in: {' '.join(naming)}"
            )
        # An axis may be left out, but not by a slip of the keys.
        for axis in set(AXES) - set(self.axes):
            from difflib import get_close_matches

            if close := get_close_matches(axis, table.keys, 1, 0.8):
                name = table.header[table.keys.index(close[0])]
                raise table.error(f"has {name!r}, but no {axis}; name it: {self._naming(axis, name)}")
        return {role: clock.time_column(table, found[role]) for role in edges}

    def _naming(self, axis: str, column: str = "") -> str:
        likely = (name for name in self.table.header if axis in name.lower())
        return shlex.quote(f"{axis}={self.table.path}:{column or next(likely, 'COLUMN')}")

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Times in seconds, ratings on their own scale, and the codes of texts."""
        parsers = {at: parser for each in self.clocks.values() for at, parser in each.parsers.items()}
        columns = self._read([*self.clocks, *self.axes, *self.codes], parsers)
        for role, each in self.clocks.items():
            columns[role] = (columns[role] * each.factor).clip(-1e15, 1e15)
        self._refuse_spreadsheet_days(columns)
        if (people := columns.get("participant")) is not None:  # A name holds for the empty cells below it.
            columns["participant"] = people[np.maximum.accumulate(np.arange(len(people)) * (people > 0))]
        return columns

    def _refuse_spreadsheet_days(self, columns: dict[str, np.ndarray]) -> None:
        """Refuse times that, as seconds, are a few moments of no length, 10 to 20 hours after the start."""
        role, (first_day, last_day) = next(iter(self.clocks)), clock.SPREADSHEET_DAYS
        times = columns[role][~np.isnan(columns[role])]
        reports = len(times) <= MOST_REPORTS or "participant" in columns
        lengths = columns["end"] - columns[role] if "end" in columns else np.diff(np.unique(times))
        brief = np.count_nonzero((lengths > 0) & (lengths < SHORTEST_STEP)) * 2 >= len(lengths)
        days = (times % 0.125).any() and first_day < times.min() <= times.max() < last_day
        if reports and brief and days and not self.table.units[self.found[role]]:
            raise clock.days_error(self.table, times[0])

    def _rows_of(self, whose: str) -> np.ndarray:
        """Find the rows of PERSON or PERSON/RECORDING. Those of several are never given as one's."""
        lead = next(iter(self.clocks))
        rows = np.arange(len(self.columns[lead]))
        person, _, recording = whose.partition("/")
        for role, name, prefix in (("participant", person, ""), ("recording", recording, f"{person}/")):
            if name and role not in self.codes:
                raise self.table.error(f"does not say which rows are {whose}'s; add a `{role}` column")
            if role not in self.codes:
                break
            texts, codes = list(self.codes[role]), self.columns[role][rows].astype(int)
            keys = np.array(list(map(participant_key, texts)))
            choices = list({keys[code]: texts[code] for code in np.unique(codes) if code}.values())
            if name:
                rows = rows[(keys == participant_key(name))[codes]]
            if (not name and len(choices) > 1) or (name and role == "participant" and not len(rows)):
                remedy = f"say which, as in --labels {self.table.path}:{prefix}{next(iter(choices), 'NAME')}"
                raise self.table.error(f"rates {listed(choices) or 'nobody by name'}; {remedy}")
            # Dates tell a person's recordings apart by themselves.
            if not person or self.clocks[lead].start is not None:
                break
        return rows

    def _values(self, rows: np.ndarray, scale: Scale) -> np.ndarray:
        values = np.full((len(rows), len(AXES)), np.nan)
        for axis in self.axes:
            at, given = self.found[axis], self.columns[axis][rows]
            stated = SCALE.fullmatch(self.table.units[at])
            low, high = (float(stated[1]), float(stated[2])) if stated else scale or (-1.0, 1.0)
            outside = (given < min(low, high) - 1e-6) | (given > max(low, high) + 1e-6)
            if outside.any() or (low == high and len(given)):
                every = [self.columns[each] for each in self.axes]
                raise AffectuneError(
                    f"{self.table.path}: {self.table.header[at]} has {given[outside.argmax()]:g}, "
                    f"outside {low:g} to {high:g}; correct it, or state the scale, as in --scale 1:9 "
                    f"(the ratings run from {np.nanmin(every):g} to {np.nanmax(every):g})"
                )
            values[:, AXES.index(axis)] = ((given - (low + high) / 2) / ((high - low) / 2)).clip(-1, 1)
        return values

    def _spans(self, rows: np.ndarray, utc: float | None) -> tuple[np.ndarray, np.ndarray]:
        """Give each row's start and end, in seconds from `utc`."""
        times, roles = {role: self.columns[role][rows] for role in self.clocks}, [*self.clocks]
        known, lead = times[roles[0]][~np.isnan(times[roles[0]])], self.clocks[roles[0]]
        for role in times.keys() - {"duration", "span"}:
            if self.clocks[role].start is not None:
                if utc is None:
                    raise self.table.error("has dates, but the signals have none; give seconds instead")
                if (late := times[role] > UNIX_SECONDS[1]).any():
                    raise self.table.error(f"dates row {rows[late.argmax()] + 1} after 2127; correct it")
                times[role] = times[role] - utc
            elif lead.time_of_day and len(known):
                times[role] = clock.past_midnight(times[role], known[0])
                # Clock times well before the recording began can only count from its start.
                if utc and known[0] > time_of_day(utc) - clock.TIME_OF_DAY_SECONDS:
                    times[role] -= time_of_day(utc)
        if lead.local and utc and len(known) and known.max() < utc - clock.TIME_OF_DAY_SECONDS / 2:
            remedy = "if its dates are in another zone, state it, as in TZ=America/Denver affectune ..."
            log.warning("%s ends well before the signals begin; %s", self.table.path, remedy)
        first, last = times[roles[0]].round(6), times[roles[-1]].round(6)
        if "span" in times:
            return first - last, first
        return first, first + last if "duration" in times else last

    def _texts(self, role: str, rows: np.ndarray) -> tuple[str, ...]:
        names = list(self.codes.get(role, ()))
        return tuple(names[int(code)] for code in self.columns[role][rows]) if names[1:] else ()

    def labels(self, scale: Scale, utc: float | None, span: float | None, whose: str | None) -> Labels:
        """Give one person's ratings.

        scale: the two ends of the rating scale; by default -1 and 1.
        utc: the Unix seconds of time 0, which place ratings that are stamped with dates.
        span: the seconds that a rating of one moment looks back on.
        whose: PERSON or PERSON/RECORDING, in a sheet of several.
        """
        rows, table = self._rows_of(whose or ""), self.table
        values = self._values(rows, scale)
        start, end = self._spans(rows, utc)
        if span and table.named_time and "duration" in self.clocks:  # That of filling in a survey.
            end = start
        rated = ~np.isnan(values).all(axis=1)
        sound = (start <= end) & (np.abs(start) < 1e14) & (np.abs(end) < 1e14)
        if len(wrong := rows[rated & ~sound]):
            raise table.error(f"row {wrong[0] + 1} lacks a time, or ends before it starts; correct it")
        start, end = start[sound], end[sound]
        encoders, conditions = self._texts("encoder", rows[sound]), self._texts("condition", rows[sound])
        if not (rated.any() or any(conditions) or whose):
            raise table.error("holds no ratings; fill in valence or arousal")
        if len(end) and (start == end).all():
            if not self.axes:
                raise table.error(f"holds moments, and no spans; give it as markers={table.path}")
            start = end - span if span else _reach_back(end)
        return Labels(start, end, values[sound], encoders, conditions)


@lru_cache(maxsize=2)
def _cached(path: Path, time: tuple[str, ...], named: Named, *_identity: int) -> Sheet:
    return Sheet(path, time, named)


def open_sheet(path: File, time: tuple[str, ...] = (), named: Named = ()) -> Sheet:
    """Open a Sheet, or give the large one that is open already."""
    if isinstance(path, Path) and path.is_file() and (status := path.stat()).st_size > CACHED_BYTES:
        return _cached(path, time, named, status.st_ino, status.st_size, status.st_mtime_ns)
    return Sheet(path, time, named)


def participants(path: File) -> dict[str, str]:
    """List those whom a sheet names, by `participant_key`."""
    return open_sheet(path).participants


def read_labels(path: File) -> Labels:
    """Read one person's ratings as we store them: from -1 to 1, and timed in seconds."""
    return open_sheet(path).labels(None, None, None, None)
