"""Numbers, clock times and dates as people and devices spell them. A ValueError says what is wrong."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache

DAY_SECONDS = 86_400
# Times from 1985 to 2128 are dates, since no recording is as long.
UNIX_SECONDS = (4.7e8, 5e9)
# A clock that was never set begins in 1970.
YEARS = range(1970, 2128)

MISSING = {
    *("", "-", "--", "?", ".", "na", "n/a", "nan", "inf", "-inf", "infinity", "null", "none"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!"),
}
NUMBER = re.compile(r"[-+\u2212]?[.,]?\d(?:[\d.,]|['\s]\d{3})*([eE][-+]?\d+)?")
ONE_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
CLOCK = re.compile(r"(\d{1,4}):(\d\d)(?::(\d\d))?([.,]\d+)?(?:\s?([ap])m)?", re.IGNORECASE)
# dateutil fills in whatever a text leaves out, so it is only given whole dates, in zones that it knows.
DAY = r"(?:[a-z]{3,9},? )?(?:\d{1,4}[-/. ](?:\d\d?|[a-z]{3,9})[-/. ]\d{1,4}|[a-z]{3,9}\.? \d\d?,? \d{4})"
HOUR = r"(\d\d?:\d\d)(?::([0-6]\d(?:[.,]\d+)?))?\s?([ap]m)?"
DATE = re.compile(rf"({DAY}),?[t_ ]+{HOUR} ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?", re.IGNORECASE)
DAY_ALONE = re.compile(rf"({DAY})(?:[t ]0?0:00(?::00)?)?", re.IGNORECASE)
# The day and the month as numbers, in either order.
EITHER_ORDER = re.compile(r"(?<![\d/.-])(\d\d?)([-/. ])(\d\d?)\2\d{4}")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_value(cell: str) -> bool:
    """Tell whether a cell looks like a number or a time, and so not like a name."""
    return bool(NUMBER.fullmatch(cell) or CLOCK.fullmatch(cell) or DATE.fullmatch(cell))


def is_unix(seconds: float) -> bool:
    return UNIX_SECONDS[0] < seconds < UNIX_SECONDS[1]


def parse_number(cell: str, decimal: str = ".") -> float:
    """Parse a number, or give NaN for a missing one. `decimal` is the mark that the rest of the file uses."""
    if decimal == "." or "." not in cell:
        try:
            return float(cell)
        except ValueError:
            pass
    if is_missing(cell):
        return math.nan
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    group = ONE_GROUP.fullmatch(cell)
    if group and group[1] != decimal:
        raise ValueError("may be a fraction or thousands; save numbers without a thousands mark")
    if not group and (groups := GROUPS.fullmatch(cell)):
        cell = cell.replace(groups[1], "")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise ValueError("is not a number; correct it or leave it empty") from None


def parse_clock(cell: str) -> float:
    """Parse H:MM:SS or M:SS.F into seconds."""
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
    """Find the order that dates show, as 28/05/2024 does for 03/06/2024. None if they show none."""
    dates = filter(None, map(EITHER_ORDER.search, cells))
    orders = {int(date[1]) > 12 for date in dates if max(int(date[1]), int(date[3])) > 12}
    return orders.pop() if len(orders) == 1 else None


@lru_cache(maxsize=64)
def _parse_minute(day: str, clock: str, day_first: bool | None) -> float:
    """Parse the part that a minute's rows share, since dateutil takes 50 microseconds a date."""
    from dateutil.parser import parse

    numbers = EITHER_ORDER.search(day)
    if numbers and numbers[2] == ".":
        day_first = True
    if numbers and day_first is None and is_day_first([day]) is None and int(numbers[1]) != int(numbers[3]):
        raise ValueError("may have the day or the month first; write dates as 2024-01-31")
    with suppress(ValueError, OverflowError, OSError):
        date = parse(f"{day} {clock}", dayfirst=bool(numbers and day_first))
        if date.year in YEARS and str(date.year) in day:
            return date.timestamp()
    raise ValueError("is no real date of a recording; write it as 2024-01-31T14:05:09")


def parse_unix(cell: str, day_first: bool | None = None, utc: bool = False) -> float:
    """Parse a date and time into Unix seconds. Without a zone it is in `utc`, or else in this computer's."""
    if cell[13:14] == ":" and "20" < cell < "21":
        try:
            iso = datetime.fromisoformat(cell.replace("Z", "+00:00"))
            return (iso.replace(tzinfo=timezone.utc) if utc and not iso.tzinfo else iso).timestamp()
        except ValueError:
            pass
    if is_missing(cell):
        return math.nan
    if not (date := DATE.fullmatch(cell)):
        raise ValueError("is no date and time; write it as 2024-01-31T14:05:09")
    day, minute, second, half, zone = date.groups("")
    clock = f"{minute} {half} {zone.upper() or ('Z' if utc else '')}"
    return _parse_minute(day, clock, day_first) + float(second.replace(",", ".") or 0)


def is_local(cell: str) -> bool:
    """Tell whether a cell is a date that names no time zone."""
    date = DATE.fullmatch(cell)
    return bool(date and not date["zone"])


def time_of_day(unix: float) -> float:
    """Give the seconds after midnight, on this computer's clock."""
    moment = datetime.fromtimestamp(unix)
    return (moment - datetime.combine(moment, datetime.min.time())).total_seconds()
