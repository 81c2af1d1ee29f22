"""Every kind of signal, declared once, and how people and devices spell its units."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from affectune.core.errors import AffectuneError
from affectune.core.items import TABLE_SUFFIX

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
# The encoders that read the built-in signals.
VOICE, BODY, FACE = "voice", "body", "face"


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


@dataclass(frozen=True)
class Kind:
    name: str
    # As a display shows it.
    title: str
    extractor: str
    # What files and senders call it, in lower case without spaces: a regular expression.
    aliases: str = ""
    # The unit that its samples are in, and the factor to it from each other one. Empty if any unit will do.
    unit: str = ""
    factors: Mapping[str, float] = field(default_factory=dict)
    # What a body can give, in that unit, and the usual remedy for a source that gives something else.
    plausible: tuple[float, float] | None = None
    remedy: str = ""
    # The names of its channels, if it has several.
    channels: tuple[str, ...] = ()
    # Samples a second. Anything slower is nearly always milliseconds taken for seconds.
    slowest: float = 1 / 400
    # The most seconds after its last sample for which it gives a reading. A quick sender is missed sooner.
    max_age: float = 3.0
    # It comes about once a second and in bursts, so no row waits for it.
    sparse: bool = False
    # It only judges other signals, so a source whose values cannot be it goes on without it.
    auxiliary: bool = False


KINDS = {
    kind.name: kind
    for kind in (
        Kind("audio", "Microphone", "voice"),
        Kind("ecg", "ECG", "heart", "ecg|ekg|electrocardiogram", slowest=20.0),
        Kind("ppg", "Pulse", "heart", "ppg|bvp|pleth|photoplethysmogram|bloodvolumepulse", slowest=5.0),
        Kind(
            "rr",
            "Beat intervals",
            "heart",
            aliases="rr|rri|ibi|ppi|(rr|pp|nn|interbeat|beat)intervals?",
            unit="milliseconds",
            factors=MILLISECONDS,
            plausible=(200.0, 3000.0),
            remedy="for seconds, name the column `rr (s)`, or give rr:s=FILE",
            max_age=12.0,
            sparse=True,
        ),
        Kind(
            "hr",
            "Heart rate",
            "heart",
            aliases="hr|bpm|heartrate|pulserate",
            unit="beats a minute",
            factors=BEATS_A_MINUTE,
            plausible=(20.0, 250.0),
            remedy="for beat intervals, name the column `rr`",
            slowest=1 / 600,
            max_age=150.0,
            sparse=True,
        ),
        Kind(
            "eda",
            "Skin conductance",
            "skin",
            aliases="eda(scl)?|gsr|scl|(gsr)?(skin)?conductance|electrodermalactivity|galvanicskinresponse",
            unit="microsiemens",
            factors=MICROSIEMENS,
            plausible=(1e-4, 100.0),
            remedy="convert raw counts as the maker says, or state a unit: eda:kohm=FILE",
            slowest=0.15,
            max_age=6.0,
        ),
        Kind("resp", "Breathing", "breath", "resp|rsp|respiration|breath|breathing", slowest=1.5),
        Kind(
            "acc",
            "Movement",
            "movement",
            aliases="acc|accel|acceleration|accelerometer",
            unit="g",
            factors=GRAVITIES,
            # Of the vector's length, which gravity keeps near 1.
            plausible=(0.0, 4.0),
            remedy="divide raw counts by the counts in one g, or state a unit: acc:mg=FILE",
            channels=("x", "y", "z"),
            auxiliary=True,
            slowest=0.9,
        ),
        Kind(
            "temp",
            "Skin temperature",
            "temperature",
            aliases="skt|(skin)?temp(erature)?",
            unit="degrees Celsius",
            factors=CELSIUS,
            plausible=(0.0, 50.0),
            remedy="for Fahrenheit, give temp:f=FILE",
            auxiliary=True,
            slowest=1 / 600,
            max_age=120.0,
            sparse=True,
        ),
        # Its samples are the measures in `core.face`.
        Kind(FACE, "Camera", FACE, max_age=1.5),
    )
}
BODY_SIGNALS = tuple(name for name in KINDS if name not in ("audio", FACE))
SPARSE = tuple(name for name, kind in KINDS.items() if kind.sparse)


def kind_of(signal: str) -> Kind:
    """Ready-made vectors, `NAME.features`, are a kind of their own."""
    if signal in KINDS:
        return KINDS[signal]
    if not signal.endswith(TABLE_SUFFIX) or "/" in signal:
        raise AffectuneError(f"there is no signal {signal!r}; use {', '.join(KINDS)} or NAME{TABLE_SUFFIX}")
    return Kind(signal, signal.removesuffix(TABLE_SUFFIX), extractor=signal, max_age=5.0)
