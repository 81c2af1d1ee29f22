"""How people and devices spell units, and what each is worth."""

import re
import unicodedata
from collections.abc import Sequence

NUMBER = r"([-+]?\d+(?:\.\d+)?)"
SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
}
MILLISECONDS = {unit: 1000 * seconds for unit, seconds in SECONDS.items()}
MICROSIEMENS = {
    **dict.fromkeys(
        ("us", "usiemens", "microsiemens", "microsiemen", "micros", "umho", "umhos", "micromho"), 1.0
    ),
    **dict.fromkeys(("s", "siemens"), 1e6),
    "ms": 1e3,
    "ns": 1e-3,
}
OHMS = {
    **dict.fromkeys(("ohm", "ohms"), 1.0),
    **dict.fromkeys(("kohm", "kohms", "kilohm", "kilohms", "kiloohm", "kiloohms"), 1e3),
    **dict.fromkeys(("mohm", "mohms", "megohm", "megohms"), 1e6),
}
BEATS_A_MINUTE = dict.fromkeys(("bpm", "/min", "1/min", "beats/min", "count/min"), 1.0)
GRAVITIES = {
    **dict.fromkeys(("g", "gs"), 1.0),
    "g/64": 1 / 64,
    **dict.fromkeys(("mg", "millig"), 1e-3),
    **dict.fromkeys(("m/s2", "m/s^2", "m/(s^2", "m/s/s", "ms-2"), 1 / 9.80665),
}
CELSIUS = dict.fromkeys(("c", "°c", "degc", "celsius", "degreesc", "degreescelsius"), 1.0)
FAHRENHEIT = ("f", "°f", "degf", "fahrenheit")
# All that a name may end in, with those of signals that can be in any unit.
UNITS = {*SECONDS, *MICROSIEMENS, *OHMS, *BEATS_A_MINUTE, *GRAVITIES, *CELSIUS, *FAHRENHEIT}
UNITS |= {"v", "mv", "uv", "counts", "adc", "no_units"}


def clean_unit(unit: str) -> str:
    """Spell a unit as the tables above do."""
    plain = unicodedata.normalize("NFKC", unit).lower().replace("\u03bc", "u")
    return plain.replace("\u03c9", "ohm").strip("()[] ").removeprefix("in ").replace(" ", "")


def parse_scale(given: str | Sequence[float]) -> tuple[float, float]:
    """Parse a rating scale's two ends, from a pair or as typed."""
    text = ":".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    ends = re.fullmatch(rf"{NUMBER}\s*(?:\.\.|to|[:,-])\s*{NUMBER}", text.strip())
    if not ends or float(ends[1]) == float(ends[2]):
        raise ValueError(f"{given!r} is no scale: give its two ends, such as 1:9")
    return float(ends[1]), float(ends[2])


def parse_span(given: str | float) -> float:
    """Parse a length of time into seconds, from a number of them or as typed with a unit."""
    span = re.fullmatch(rf"{NUMBER}\s*([a-z]*)", str(given).strip().lower())
    if not span or span[2] not in ("", *SECONDS) or not 0 < float(span[1]) < 1e9:
        raise ValueError(f"{given!r} is no span: give seconds, or a unit as in 10min")
    return float(span[1]) * SECONDS.get(span[2], 1)
