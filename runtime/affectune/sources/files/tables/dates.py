"""Dates and clock times as people and devices spell them. A ValueError says what is wrong with a cell."""

import math
import re
from collections.abc import Iterable
from datetime import datetime, time, timedelta
from functools import lru_cache

from affectune.sources.files.tables.cells import is_missing

DAY_SECONDS = 86_400
# Times from 1985 to 2128 are dates, since no recording is as long.
UNIX_SECONDS = (4.7e8, 5e9)
# A clock that was never set begins in 1970.
YEARS = ("1970", "2127")

CLOCK = re.compile(r"(\d{1,4}):(\d\d)(?::(\d\d))?([.,]\d+)?(?:\s?([ap])m)?", re.IGNORECASE)
# dateutil fills in whatever a text leaves out, so it is only given whole dates, in zones that it knows.
DAY = r"(?:[a-z]{3,9},? )?(?:\d{1,4}[-/. ](?:\d\d?|[a-z]{3,9})[-/. ]\d{1,4}|[a-z]{3,9}\.? \d\d?,? \d{4})"
DATE = re.compile(
    rf"(?P<day>{DAY}),?[t_ ]+(?P<minute>\d\d?:\d\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r"\s?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)
DAY_ALONE = re.compile(rf"({DAY})(?:[t ]0?0:00(?::00)?)?", re.IGNORECASE)
# The day and the month as numbers, in either order.
EITHER_ORDER = re.compile(r"(?<![\d/.-])(\d\d?)([-/. ])(\d\d?)\2\d{4}")


def parse_clock(cell: str) -> float:
    """Seconds, from H:MM:SS or M:SS.F."""
    if is_missing(cell):
        return math.nan
    clock = CLOCK.fullmatch(cell)
    if not clock or not (clock[3] or clock[4] or clock[5]):
        raise ValueError("is no clear time; write seconds, or hours, minutes and seconds as 0:01:30")
    first, second, third, fraction, half = clock.groups("")
    hours, minutes, seconds = (first, second, third) if third or half else ("0", first, second)
    whole_hours = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
    return 3600 * whole_hours + 60 * int(minutes) + float("0" + seconds + fraction.replace(",", "."))


def is_day_first(cells: Iterable[str]) -> bool | None:
    """The order that a column's dates show, as 28/05/2024 does for 03/06/2024. None if they show none."""
    dates = filter(None, map(EITHER_ORDER.search, cells))
    orders = {int(date[1]) > 12 for date in dates if max(int(date[1]), int(date[3])) > 12}
    return orders.pop() if len(orders) == 1 else None


@lru_cache(maxsize=64)
def _parse_minute(day: str, clock: str, day_first: bool | None) -> datetime:
    """dateutil takes 50 microseconds a date, and the rows of one minute share this part."""
    from dateutil.parser import parse

    numbers = EITHER_ORDER.search(day)
    if numbers and numbers[2] == ".":
        day_first = True
    if numbers and day_first is None:
        low, high = sorted([int(numbers[1]), int(numbers[3])])
        if low != high <= 12:
            raise ValueError("may have the day or the month first; write dates as 2024-01-31")
    try:
        if not re.search(r"\d{4}", day):
            raise ValueError
        date = parse(f"{day} {clock}", dayfirst=bool(numbers and day_first))
        date.timestamp()  # Fails for a year or a zone that cannot be.
    except (ValueError, OverflowError, OSError):
        raise ValueError("is no real date; write it as 2024-01-31T14:05:09") from None
    return date


def parse_date(cell: str, day_first: bool | None = None) -> datetime:
    if not (date := DATE.fullmatch(cell)):
        raise ValueError("is no date and time; write it as 2024-01-31T14:05:09")
    day, minute, second, half, zone = date.groups("")
    if any(not YEARS[0] <= year <= YEARS[1] for year in re.findall(r"\d{4}", day)):
        raise ValueError("is no date of a recording; correct it")
    if not half and day[4:5] == "-":
        try:
            return datetime.fromisoformat(cell.replace("Z", "+00:00"))
        except ValueError:
            pass
    start = _parse_minute(day, f"{minute} {half} {zone.upper()}", day_first)
    return start + timedelta(seconds=float(second.replace(",", ".") or 0))


def parse_unix(cell: str, day_first: bool | None = None, zone: str = "") -> float:
    """Unix seconds, from a date and time. Without a zone it is in `zone`, or else in this computer's."""
    if not zone and cell[:2] == "20" and cell[4:5] == "-" and cell[13:14] == ":":
        try:
            return datetime.fromisoformat(cell).timestamp()
        except ValueError:
            pass
    if is_missing(cell):
        return math.nan
    date = DATE.fullmatch(cell)
    return parse_date(cell + zone if date and not date["zone"] else cell, day_first).timestamp()


def time_of_day(unix: float) -> float:
    """Seconds after midnight, on this computer's clock."""
    moment = datetime.fromtimestamp(unix)
    return (moment - datetime.combine(moment, time())).total_seconds()
