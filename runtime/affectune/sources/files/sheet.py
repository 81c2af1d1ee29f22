"""A table of ratings and conditions, for one person or for a whole study."""

import re
import shlex
import unicodedata
from functools import cached_property, partial

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES
from affectune.core.text import name_key
from affectune.sources.files.paths import File
from affectune.sources.files.refused import refuse_other_formats
from affectune.sources.files.tables.clock import (
    SPREADSHEET_DAYS,
    TIME_OF_DAY_SECONDS,
    days_error,
    find_time,
    past_midnight,
    time_column,
    time_option,
)
from affectune.sources.files.tables.dates import UNIX_SECONDS, time_of_day
from affectune.sources.files.tables.reader import Parser, Table
from affectune.sources.limits import MAX_RATINGS
from affectune.sources.names import PERSON, STARTS, listed, split_unit

NAMES = {
    "start": STARTS,
    "end": ("end", "end time", "endtime", "offset", "stop", "to"),
    "duration": ("duration",),
    "span": ("span",),
    "encoder": ("encoder",),
    "condition": ("condition", "category", "trial type"),
    "recording": ("recording",),
    **{axis: (axis, f"{axis} rating", f"{axis} score") for axis in AXES},
}
EXPECTED = {"time", "timestamp", "participant", *(name for names in NAMES.values() for name in names)}
TEXTS = ("encoder", "condition", "recording", "participant")
# A rating that is shorter than this holds for no row.
SHORTEST_STEP = 0.25
# One person gives no more self-reports than this in a recording; more come from a joystick.
MOST_REPORTS = 50
LEADING_ZEROS = re.compile(r"(?<![\d.])0+(?=\d)")
SCALE = re.compile(r"(-?\d+(?:\.\d+)?)(?:\.\.|to|[:,\u2013-])\+?(-?\d+(?:\.\d+)?)")


def participant_key(name: str) -> str:
    """A spreadsheet turns `007` into `7`, BIDS into `sub-007`, and people type `p7` for `P07`."""
    return LEADING_ZEROS.sub("", name_key(name).removeprefix("sub-"))


def _code(codes: dict[str, int], cell: str) -> float:
    """Text as a number, to lie in a block of them. The mark that `spreadsheet_text` adds is taken off."""
    text = unicodedata.normalize("NFC", cell.strip())
    return codes.setdefault(re.sub(r"^'(?=[-=+@])", "", text), len(codes))


class Sheet:
    """A table of ratings. `found` has the column for each of its roles."""

    def __init__(
        self, path: File, time: tuple[str, ...] = (), named: tuple[tuple[str, str], ...] = ()
    ) -> None:
        """`time` is as --time gives it, and `named` has the column that the user names for each axis."""
        refuse_other_formats(path)
        self.table = table = Table(path, EXPECTED | {split_unit(name)[0] for _, name in named}, time=time)
        table.name_spans()
        self.found: dict[str, int] = {}
        for role, names in NAMES.items():
            matches = [at for at, key in enumerate(table.keys) if key in names]
            if len(matches) > 1 and role in AXES and role not in dict(named):
                raise AffectuneError(f"{path} has {len(matches)} columns for {role}; keep one")
            if matches:
                self.found[role] = min(matches, key=lambda at: names.index(table.keys[at]))
        for axis, name in named:
            if (column := table.column(name)) is None:
                raise AffectuneError(
                    f"{path} has no column {name!r}, only {table.names()}; name one of those"
                )
            self.found[axis] = column
        if people := [at for at, key in enumerate(table.keys) if PERSON.fullmatch(key)]:
            self.found["participant"] = people[0]
        self.axes = [axis for axis in AXES if axis in self.found]
        # For each column of text, the number that stands for each of its texts. 0 is an empty cell.
        self.codes = {role: {"": 0} for role in TEXTS if role in self.found}

    @cached_property
    def edges(self) -> tuple[str, ...]:
        """The roles of the columns that place a rating in time."""
        found, table = self.found, self.table
        if (moment := find_time(table)) is not None:
            found["time"] = moment
        pairs = [(first, second) for first in ("start", "time") for second in ("end", "duration")]
        choices = [*pairs, ("time", "span"), ("time",)] if self.axes else pairs
        if table.named_time:
            choices.sort(key=lambda roles: roles[0] != "time")
        edges = next((roles for roles in choices if found.keys() >= set(roles)), ())
        if not edges or not (self.axes or "condition" in found):
            raise AffectuneError(
                f"{table.path} has the columns {table.names()}; ratings need `time` (or `start` and `end`), "
                "and `valence` or `arousal`; a `condition` needs `start` and `end`; "
                f"name the columns, as in: {self._naming()}"
            )
        for axis in set(AXES) - set(self.axes):
            self._refuse_misspelt(axis)
        return edges

    def _naming(self) -> str:
        """The arguments that would name the columns which were not found."""
        table = self.table
        words = (
            []
            if self.found.keys() & {"time"} or self.found.keys() >= {"start", "end"}
            else [time_option(table)]
        )
        for axis in () if self.axes else AXES:
            likely = next((name for name in table.header if axis in name.lower()), "COLUMN")
            words.append(shlex.quote(f"{axis}={table.path}:{likely}"))
        return " ".join(words)

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Times in seconds, ratings on their own scale, and the codes of texts."""
        table, roles = self.table, [*self.edges, *self.axes, *self.codes]
        self.clocks = {role: time_column(table, self.found[role]) for role in self.edges}
        parsers: dict[int, Parser] = {
            self.found[role]: partial(_code, codes) for role, codes in self.codes.items()
        }
        for clock in self.clocks.values():
            parsers |= clock.parsers
        blocks, count = [np.empty((0, len(roles)))], 0
        for block in table.blocks([self.found[role] for role in roles], parsers):
            blocks.append(block)
            if (count := count + len(block)) > MAX_RATINGS:
                raise AffectuneError(
                    f"{table.path} is over the limit of {MAX_RATINGS:,} ratings; thin them out"
                )
        columns = dict(zip(roles, np.concatenate(blocks).clip(-1e300, 1e300).T, strict=True))
        for role, clock in self.clocks.items():
            columns[role] = (columns[role] * clock.factor).clip(-1e15, 1e15)
        self._refuse_spreadsheet_days(columns)
        if (people := columns.get("participant")) is not None:  # A name holds for the empty cells below it.
            columns["participant"] = people[np.maximum.accumulate(np.arange(count) * (people > 0))]
        return columns

    @cached_property
    def participants(self) -> dict[str, str]:
        """Those whom it names, by `participant_key`. They are known even if its other columns are not."""
        if (at := self.found.get("participant")) is None:
            return {}
        codes = {"": 0}
        for _ in self.table.blocks([at], {at: partial(_code, codes)}):
            if len(codes) > MAX_RATINGS:
                break
        return {participant_key(name): name for name in codes if name}

    def _names(self, role: str, rows: np.ndarray) -> dict[str, str]:
        """Who or what a column names, by `participant_key`."""
        if role not in self.codes:
            return {}
        used = set(np.unique(self.columns[role][rows]).tolist())
        return {
            participant_key(name): name for name, code in self.codes[role].items() if name and code in used
        }

    def rows_of(self, whose: str | None) -> np.ndarray:
        """The rows of PERSON or PERSON/RECORDING. Those of several are never given as one's."""
        rows = np.arange(len(self.columns[self.edges[0]]))
        person, _, recording = (whose or "").partition("/")
        people = self.participants
        if person:
            rows = self._narrow(rows, "participant", person, whose)
        if (person and not len(rows)) or (not person and len(people) > 1):
            raise self._undecided(people, "")
        # Dates tell a person's recordings apart by themselves.
        if not person or self.clocks[self.edges[0]].start is not None:
            return rows
        if recording:
            return self._narrow(rows, "recording", recording, whose)
        if len(recordings := self._names("recording", rows)) > 1:
            raise self._undecided(recordings, f"{person}/")
        return rows

    def _narrow(self, rows: np.ndarray, role: str, name: str, whose: str | None) -> np.ndarray:
        if role not in self.codes:
            raise AffectuneError(
                f"{self.table.path} does not say which rows are {whose}'s; add a `{role}` column"
            )
        key = participant_key(name)
        codes = [code for text, code in self.codes[role].items() if text and participant_key(text) == key]
        return rows[np.isin(self.columns[role][rows], codes)]

    def _undecided(self, names: dict[str, str], prefix: str) -> AffectuneError:
        if not (choices := list(names.values())):
            return AffectuneError(f"{self.table.path} names no participant; fill in that column")
        return AffectuneError(
            f"{self.table.path} rates {listed(choices)}; "
            f"say which, as in --labels {self.table.path}:{prefix}{choices[0]}"
        )

    def ratings(self, rows: np.ndarray, scale: tuple[float, float] | None) -> np.ndarray:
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

    def spans(self, rows: np.ndarray, utc: float | None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's start and end, in seconds from `utc`."""
        times = {role: self.columns[role][rows] for role in self.edges}
        known = times[self.edges[0]][~np.isnan(times[self.edges[0]])]
        by_wall_clock = self.clocks[self.edges[0]].time_of_day and len(known)
        for role in times.keys() - {"duration", "span"}:
            if self.clocks[role].start is not None:
                if utc is None:
                    raise AffectuneError(
                        f"{self.table.path} has dates, but the signals have none; "
                        "give seconds from their start"
                    )
                if (late := times[role] > UNIX_SECONDS[1]).any():
                    raise AffectuneError(
                        f"{self.table.path}: row {rows[late.argmax()] + 1} is dated after 2127; correct it"
                    )
                times[role] = times[role] - utc
                if (
                    role == self.edges[0]
                    and self.clocks[role].local
                    and len(known)
                    and known.max() < utc - TIME_OF_DAY_SECONDS / 2
                ):
                    log.warning(
                        "%s ends well before the signals begin; if its dates are in another zone, "
                        "state it, as in TZ=America/Denver affectune ...",
                        self.table.path,
                    )
            elif by_wall_clock:
                times[role] = past_midnight(times[role], known[0])
                # Clock times well before the recording began can only count from its start.
                if utc and known[0] > time_of_day(utc) - TIME_OF_DAY_SECONDS:
                    times[role] -= time_of_day(utc)
        first = times[self.edges[0]].round(6)
        if "span" in times:
            return first - times["span"], first
        return first, first + times["duration"].round(6) if "duration" in times else times[
            self.edges[-1]
        ].round(6)

    def texts(self, role: str, rows: np.ndarray) -> tuple[str, ...]:
        names = list(self.codes.get(role, ()))
        return tuple(names[int(code)] for code in self.columns[role][rows]) if len(names) > 1 else ()

    def _refuse_spreadsheet_days(self, columns: dict[str, np.ndarray]) -> None:
        """As seconds, such times are a few moments of no length, 10 to 20 hours into the recording."""
        role = self.edges[0]
        times = columns[role][~np.isnan(columns[role])]
        continuous = len(times) > MOST_REPORTS and "participant" not in columns
        if self.table.units[self.found[role]] or continuous or not len(times):
            return
        lengths = columns["end"] - columns[role] if "end" in columns else np.diff(np.unique(times))
        brief = np.count_nonzero((lengths > 0) & (lengths < SHORTEST_STEP)) * 2 >= len(lengths)
        if (
            brief
            and (times % 0.125).any()
            and SPREADSHEET_DAYS[0] < times.min() <= times.max() < SPREADSHEET_DAYS[1]
        ):
            raise days_error(self.table, times[0])

    def _refuse_misspelt(self, axis: str) -> None:
        """An axis may be left out, but not by a slip of the keys."""
        from difflib import get_close_matches

        if close := get_close_matches(axis, self.table.keys, 1, 0.8):
            name = self.table.header[self.table.keys.index(close[0])]
            raise AffectuneError(
                f"{self.table.path} has the column {name!r}, but no {axis}; rename or remove it, "
                f"or name it: {shlex.quote(f'{axis}={self.table.path}:{name}')}"
            )
