"""A table's column of times: seconds or another unit, Unix time, clock times, or dates."""

import re
import shlex
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.kinds import SECONDS
from affectune.sources.files.tables import cells
from affectune.sources.files.tables.cells import CLOCK, DATE, DAY_ALONE, DAY_SECONDS, is_missing
from affectune.sources.files.tables.reader import HEAD_ROWS, Parser, Table
from affectune.sources.ingest import median
from affectune.sources.names import split_time

# How a spreadsheet numbers the days of this century, and the longest step between samples, in days.
SPREADSHEET_DAYS, SPREADSHEET_STEP = (36_526, 73_051), 9e-4
# Clock times that begin earlier than this are taken to count from the start.
TIME_OF_DAY_SECONDS = 3600
# How many dates are searched for one that shows whether the day comes first.
DATES_SEARCHED = 5000
UNIX_TIME = re.compile(r"1\d{9}(\d{3})*(\.\d+)?")


class TimeColumn(NamedTuple):
    """How to read a column of times."""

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
    # A question for the user, if a signal's samples could as well be timed in milliseconds.
    doubt: str = ""


def time_option(table: Table) -> str:
    """Suggest a --time for a message: the last column of dates, if there is one."""
    first = zip(table.header, table.head[0] if table.head else (), strict=False)
    dated = [name for name, cell in first if name and (DATE.fullmatch(cell) or UNIX_TIME.fullmatch(cell))]
    return f"--time {shlex.quote(dated[-1])}" if dated else "--time COLUMN[:UNIT]"


def _filled(table: Table, at: int, count: int) -> Iterator[tuple[int, str]]:
    return islice(((line, row[at]) for line, row in table.rows() if not is_missing(row[at])), count)


def time_column(table: Table, at: int) -> TimeColumn:
    """Judge a column of times by its unit and its first cells."""
    line, cell = next(_filled(table, at, 1), (0, ""))
    clock = CLOCK.fullmatch(cell)
    days = (day for day, key in enumerate(table.keys) if key in ("date", "day"))
    day = next((day for day in days if any(DAY_ALONE.fullmatch(row[day]) for row in table.head)), None)
    # 0:01:30 and 01:30.5 count from the start, whatever the date beside them.
    if clock and day is not None and not (clock[1] == "0" or (clock[4] and not clock[3])):
        table.day_of[at] = day
        line, cell = next(_filled(table, at, 1))
    elif clock:
        late = table.number(cell, line, at, cells.parse_clock) >= TIME_OF_DAY_SECONDS
        return TimeColumn(at, {at: cells.parse_clock}, time_of_day=late and bool(clock[3] or clock[5]))
    elif not DATE.fullmatch(cell):
        return _numbers(table, at, table.number(cell, line, at))
    utc, dates = "utc" in table.header[at].lower(), (date for _, date in _filled(table, at, DATES_SEARCHED))
    order = cells.is_day_first(dates) if cells.EITHER_ORDER.search(cell) else None
    parser: Parser = cells.parse_unix
    if utc or order is not None:
        parser = partial(cells.parse_unix, day_first=order, utc=utc)
    local = cells.is_local(cell) and not utc
    return TimeColumn(at, {at: parser}, 1.0, table.number(cell, line, at, parser), local)


def _numbers(table: Table, at: int, first: float) -> TimeColumn:
    # A sheet's `end` is in the unit that --time gives for its `start`.
    named = split_time(table.named_time)[1] if at == table.time or not table.units[at] else ""
    unit = named or table.units[at] or (table.keys[at] if table.keys[at] in SECONDS else "")
    filled = [(line, cell) for line, cell in _filled(table, at, HEAD_ROWS) if cells.NUMBER.fullmatch(cell)]
    option = f"--time {shlex.quote(table.header[at])}"
    for factor in [SECONDS[unit]] if unit in SECONDS else [1.0, 1e-3, 1e-6, 1e-9]:
        if cells.is_unix(first * factor):
            return TimeColumn(at, {}, factor, first * factor)
    if unit in SECONDS:
        return TimeColumn(at, {}, SECONDS[unit])
    if unit:
        raise table.error(f"does not make the unit of {table.header[at]!r} clear; give it: {option}:ms")
    steps = np.diff(np.clip([table.number(cell, line, at) for line, cell in filled], -1e15, 1e15))
    if SPREADSHEET_DAYS[0] < first < SPREADSHEET_DAYS[1] and 0 < steps.sum() < SPREADSHEET_STEP * len(steps):
        raise days_error(table, first)
    step = round(median(steps)) if len(filled) == HEAD_ROWS else 0
    # The manual promises seconds for a column called `time`, so that is doubted only at longer steps.
    odd = step > (20 if table.keys[at] == "time" else 3) and step not in (5, 15, 30) and step % 60
    if odd and np.mean(np.abs(steps - step) <= step / 4) > 0.75:
        return TimeColumn(at, {}, doubt=f"has times that step by {step}; say {option}:ms, or {option}:s")
    return TimeColumn(at, {})


def days_error(table: Table, time: float) -> AffectuneError:
    remedy = "save dates as 2024-01-31T14:05:09, or name the column `time (s)`"
    return table.error(f"has the time {time:.12g}, which may be a spreadsheet's count of days; {remedy}")


def past_midnight(times: np.ndarray, before: float) -> np.ndarray:
    """Let times of day go on rising into the next day. `before` is the last one that was given out."""
    known, times = ~np.isnan(times), times.copy()
    steps = np.diff(times[known], prepend=before % DAY_SECONDS)
    # Back by over half a day is a new day. On by nearly a day is a late stamp of the old one.
    days = np.cumsum((steps < -DAY_SECONDS / 2) * 1 - (steps > DAY_SECONDS - 60)) + before // DAY_SECONDS
    times[known] += days * DAY_SECONDS
    return times
