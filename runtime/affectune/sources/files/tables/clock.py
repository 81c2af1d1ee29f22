"""A table's column of times: seconds or another unit, Unix time, clock times, or dates."""

import re
import shlex
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.units import SECONDS
from affectune.sources.files.tables.cells import is_missing
from affectune.sources.files.tables.dates import (
    CLOCK,
    DATE,
    DAY_ALONE,
    DAY_SECONDS,
    EITHER_ORDER,
    UNIX_SECONDS,
    is_day_first,
    parse_clock,
    parse_unix,
)
from affectune.sources.files.tables.reader import HEAD_ROWS, Parser, Table
from affectune.sources.names import is_time
from affectune.sources.validator import median

# How a spreadsheet numbers the days of this century, and the longest step between samples, in days.
SPREADSHEET_DAYS, SPREADSHEET_STEP = (36_526, 73_051), 9e-4
# Clock times that begin earlier than this are taken to count from the start.
TIME_OF_DAY_SECONDS = 3600
# How many dates are searched for one that shows whether the day comes first.
DATES_SEARCHED = 5000


class TimeColumn(NamedTuple):
    at: int
    # For dates and clock times; plain numbers need none.
    parsers: dict[int, Parser]
    # Seconds in each unit.
    factor: float = 1.0
    # The first time in Unix seconds, if these are dates.
    start: float | None = None
    # They name no time zone.
    local: bool = False
    # Clock times without a date, such as 14:05:09.
    time_of_day: bool = False


def find_time(table: Table) -> int | None:
    """The column that the user names, the one called `time`, or else the first with a usual name for it."""
    if table.named_time:
        return table.named_time.at
    found = [at for at, key in enumerate(table.keys) if is_time(key)]
    return min(found, key=lambda at: (table.keys[at] != "time", table.keys[at] == "date"), default=None)


def time_option(table: Table) -> str:
    """The --time that is most likely meant, for a message: the last column of dates, if there is one."""
    dated = [
        name
        for name, cell in zip(table.header, table.head[0] if table.head else (), strict=False)
        if name and (DATE.fullmatch(cell) or re.fullmatch(r"1\d{9}(\d{3})*(\.\d+)?", cell))
    ]
    return f"--time {shlex.quote(dated[-1])}" if dated else "--time COLUMN[:UNIT]"


def check_unit(table: Table, clock: TimeColumn) -> None:
    """Refuse steady steps that are an odd period in seconds, and a usual one in milliseconds."""
    if clock.parsers or clock.start or _unit(table, clock.at) in SECONDS or len(table.head) < HEAD_ROWS:
        return
    steps = np.diff(
        [table.number(cell, line, clock.at) for line, cell in islice(_filled(table, clock.at), HEAD_ROWS)]
    )
    if not len(steps) or not (np.abs(steps) < 1e6).all():
        return
    step = round(median(steps))
    # The manual promises seconds for a column called `time`, so that is doubted only at longer steps.
    odd = step > (20 if table.keys[clock.at] == "time" else 3) and step not in (5, 15, 30) and step % 60
    if odd and np.mean(np.abs(steps - step) <= step / 4) > 0.75:
        name = shlex.quote(table.header[clock.at])
        raise AffectuneError(
            f"{table.path}: {table.header[clock.at]!r} steps by {step}, in seconds or in milliseconds; "
            f"say which: --time {name}:ms, or --time {name}:s"
        )


def _unit(table: Table, at: int) -> str:
    """What --time states, or the column's name. A sheet's `end` is in the unit given for its `start`."""
    named = table.named_time
    stated = named.unit if named and (named.at == at or not table.units[at]) else ""
    return stated or table.units[at] or (table.keys[at] if table.keys[at] in SECONDS else "")


def _filled(table: Table, at: int) -> Iterator[tuple[int, str]]:
    return ((line, cells[at]) for line, cells in table.rows() if not is_missing(cells[at]))


def _day_column(table: Table) -> int | None:
    days = (at for at, key in enumerate(table.keys) if key in ("date", "day"))
    return next((at for at in days if any(DAY_ALONE.fullmatch(row[at]) for row in table.head)), None)


def time_column(table: Table, at: int) -> TimeColumn:
    """How to read a column of times, judged by its unit and its first cell."""
    line, cell = next(_filled(table, at), (0, ""))
    clock = CLOCK.fullmatch(cell)
    # 0:01:30 and 01:30.5 count from the start, whatever the date beside them.
    elapsed = clock and (clock[1] == "0" or (clock[4] and not clock[3]))
    if clock and not elapsed and (day := _day_column(table)) is not None:
        table.day_of[at] = day
        return _dates(table, at, *next(_filled(table, at)))
    if clock:
        late = table.number(cell, line, at, parse_clock) >= TIME_OF_DAY_SECONDS
        return TimeColumn(at, {at: parse_clock}, time_of_day=late and bool(clock[3] or clock[5]))
    return (_dates if DATE.fullmatch(cell) else _numbers)(table, at, line, cell)


def _dates(table: Table, at: int, line: int, cell: str) -> TimeColumn:
    zone = "Z" if "utc" in table.header[at].lower() else ""
    dates = (date for _, date in islice(_filled(table, at), DATES_SEARCHED))
    order = is_day_first(dates) if EITHER_ORDER.search(cell) else None
    parser = partial(parse_unix, day_first=order, zone=zone) if zone or order is not None else parse_unix
    start = table.number(cell, line, at, parser)
    date = DATE.fullmatch(cell)
    return TimeColumn(at, {at: parser}, 1.0, start, local=not (zone or (date and date["zone"])))


def days_error(table: Table, time: float) -> AffectuneError:
    return AffectuneError(
        f"{table.path}: the time {time:.12g} may be a spreadsheet's count of days; "
        "save dates as 2024-01-31T14:05:09, or name the column `time (s)`"
    )


def _numbers(table: Table, at: int, line: int, cell: str) -> TimeColumn:
    unit = _unit(table, at)
    first = table.number(cell, line, at)
    for factor in [SECONDS[unit]] if unit in SECONDS else [1.0, 1e-3, 1e-6, 1e-9]:
        if UNIX_SECONDS[0] < first * factor < UNIX_SECONDS[1]:
            return TimeColumn(at, {}, factor, first * factor)
    if unit not in SECONDS and SPREADSHEET_DAYS[0] < first < SPREADSHEET_DAYS[1]:
        days = [table.number(text, row, at) for row, text in islice(_filled(table, at), 20)]
        if 0 < days[-1] - first < SPREADSHEET_STEP * (len(days) - 1):
            raise days_error(table, first)
    if unit and unit not in SECONDS:
        raise AffectuneError(
            f"{table.path}: the unit of {table.header[at]!r} is unknown; "
            f"state it, as in --time {shlex.quote(table.header[at])}:ms"
        )
    return TimeColumn(at, {}, SECONDS.get(unit, 1.0))


def past_midnight(times: np.ndarray, before: float) -> np.ndarray:
    """Times of day that go on rising into the next day. `before` is the last one that was given out."""
    known = ~np.isnan(times)
    steps = np.diff(times[known], prepend=before % DAY_SECONDS)
    # Back by over half a day is a new day. On by nearly a day is a late stamp of the old one.
    days = np.cumsum((steps < -DAY_SECONDS / 2) * 1 - (steps > DAY_SECONDS - 60)) + before // DAY_SECONDS
    times = times.copy()
    times[known] += days * DAY_SECONDS
    return times
