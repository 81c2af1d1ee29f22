"""What the names that people give to columns and channels mean."""

import re
import unicodedata
from collections.abc import Sequence

from affectune.core.kinds import BODY_SIGNALS, KINDS, SECONDS, UNITS, clean_unit

# After other names than a temperature's or an acceleration's, these letters are no units: `ppg_g`, `lead_c`.
LETTERS = {"c": "temp|skt", "f": "temp|skt", "g": "acc|^a?[xyz]$", "gs": "acc"}

TIME = re.compile(
    r"(elapsed|unix|epoch|utc|local|phone|relative|iso)?(time|timestamps?|datetime)(unix|utc|elapsed)?"
    r"|t|ts|elapsed|unix|utc|date|secs?|seconds?|ms|millis|milliseconds|micros|minutes"
)
STARTS = ("start", "start time", "starttime", "onset", "begin", "begin time", "from")
PERSON = re.compile(r"(person|participant|subject) ?(id|name|number|code)?")
# Names under which numbers can look like a signal's, and are not.
OTHER_QUANTITY = re.compile(r"resistance|impedance|volt|temp|spo2", re.IGNORECASE)
# Words that leave a signal what it is, unlike the last in "ECG quality" or "EDA phasic".
FILLER = re.compile(
    r"\d+|i+|raw|clean|signal|data|value|ch|channel|lead|sensor|chest|thorax|abdomen|belt|wrist|finger|left|right"
    r"|ir|infrared|red|grn|green"
)
# How ELAN names its columns of seconds.
ELAN_SECONDS = re.compile(r"(.+) - (ss\.msec|hh:mm:ss\.ms)")
AXIS = re.compile(
    rf"(?:{KINDS['acc'].aliases}|a)(?P<after>[xyz])(?:axis)?|(?P<before>[xyz])(?:axis)?(?:{KINDS['acc'].aliases})"
)
# A Biopac channel's name often ends in its amplifier's: `EDA - GSR100C`, `ECG100C`, `RSP, X, RSPEC-R`.
AMPLIFIER = re.compile(r"( - [A-Z]+)? ?100[A-D](-MRI)?$|, [XYZ], [A-Z0-9]+-R$")
MOST_LISTED = 30


def split_unit(name: str) -> tuple[str, str]:
    """Split a name from its unit: `Heart Rate (bpm)` or `heartRate_bpm` becomes ("heart rate", "bpm")."""
    name = unicodedata.normalize("NFKC", name[:200]).strip()
    if bracketed := re.fullmatch(r"(.+?)[(\[]([^()\[\]]*)[)\]]", name):
        name, unit = bracketed[1], clean_unit(bracketed[2])
    elif elan := ELAN_SECONDS.fullmatch(name):
        name, unit = elan[1], "s"
    elif (
        (last := re.fullmatch(r"(.+?)(?:[ _/.-]+|(?<=[a-z])(?=[A-Z]))([^ _/.-]+)", name))
        and (unit := clean_unit(last[2])) in UNITS
        and re.search(LETTERS.get(unit, ""), last[1].lower())
    ):
        name = last[1]
    else:
        unit = ""
    return " ".join(re.findall(r"[^\W\d_]+|\d+", name.lower())), unit


def _plain(name: str) -> str:
    words = "".join(word for word in split_unit(name)[0].split() if not FILLER.fullmatch(word))
    return re.sub("bit(rev)?$", "", words)  # How OpenSignals marks BITalino's sensors.


def identify(name: str) -> str | None:
    """Find the body signal that a name stands for, if it is a usual one."""
    word = _plain(name)
    return next((signal for signal in BODY_SIGNALS if re.fullmatch(KINDS[signal].aliases, word)), None)


def identify_lead(name: str) -> str | None:
    """Identify a signal in clinical formats, which name an ECG by its lead."""
    lead = r"(e[ck]g\W*)?((ml)?i{1,3}|av[rlf]|v[1-6]?|mcl[1-6]?)"
    return "ecg" if re.fullmatch(lead, name.strip().lower()) else identify(name)


def without_amplifier(name: str) -> str:
    """Take the amplifier's name off a Biopac channel's."""
    return AMPLIFIER.sub("", name[:200])


def find_axes(names: Sequence[str], expected: bool = False) -> list[int]:
    """Find an accelerometer's x, y and z among these names; empty unless all three are there.

    Where acceleration is `expected`, a bare x, y and z will do, and so will three numbered columns.
    """
    found: dict[str, int] = {}
    for at, word in enumerate(map(_plain, names)):
        if axis := AXIS.fullmatch(word) or (expected and AXIS.fullmatch("a" + word)):
            found.setdefault(axis["after"] or axis["before"], at)
    if len(found) == 3:
        return [found[axis] for axis in "xyz"]
    alike = [at for at, name in enumerate(names) if identify(name) == "acc" or (expected and name.isdigit())]
    return alike if len(alike) == 3 else []


def listed(names: Sequence[str]) -> str:
    """List names for a message, quoted and cut short."""
    shown = ", ".join(repr(name[:60]) for name in names[:MOST_LISTED])
    return shown + (f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else "")


def as_names(given: Sequence[str] | int | None) -> tuple[str, ...]:
    """Make a tuple of a repeatable option, which a program may give as nothing, one value or a list."""
    return (str(given),) if isinstance(given, str | int) else tuple(map(str, given or ()))


def column_key(name: str) -> str:
    """Give the same for a column's name in any letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def split_time(given: str) -> tuple[str, str]:
    """Split COLUMN[:UNIT], where the column's name may hold a colon."""
    column, _, unit = given.rpartition(":")
    return (column, clean_unit(unit)) if column and clean_unit(unit) in SECONDS else (given, "")


def is_time(key: str) -> bool:
    return bool(TIME.fullmatch(key.replace(" ", "")))


def find_column(header: Sequence[str], name: str) -> int | None:
    """Find the column with this name, or else with this number, counted from 1."""
    names = [*map(column_key, header), *map(str, range(1, len(header) + 1))]
    return names.index(column_key(name)) % len(header) if column_key(name) in names else None


def find_time(header: Sequence[str], keys: Sequence[str], given: Sequence[str]) -> tuple[int | None, str]:
    """Find a table's column of times, and the first of the `given` --time options that fits, if one does.

    A number is not meant for a table whose times are in another column.
    """
    usual = [at for at, key in enumerate(keys) if is_time(key)]
    own = usual + [at for at, key in enumerate(keys) if key in STARTS]
    for option in given:
        at = find_column(header, name := split_time(option)[0])
        if at is not None and (not name.isdecimal() or not own or at in own):
            return at, option
    return min(usual, key=lambda at: (keys[at] != "time", keys[at] == "date"), default=None), ""
