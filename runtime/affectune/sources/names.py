"""What the names that people give to columns and channels mean."""

import re
import unicodedata

SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
}
MICROSIEMENS = {
    **dict.fromkeys(("us", "usiemens", "microsiemens", "micros", "umho", "umhos", "micromho"), 1.0),
    **dict.fromkeys(("s", "siemens"), 1e6),
    "ms": 1e3,
    "ns": 1e-3,
}
OHMS = {"ohm": 1.0, "ohms": 1.0, "kohm": 1e3, "kohms": 1e3, "mohm": 1e6, "mohms": 1e6}
BEATS_A_MINUTE = dict.fromkeys(("bpm", "/min", "1/min", "beats/min", "count/min"), 1.0)
UNITS = {*SECONDS, *MICROSIEMENS, *OHMS, *BEATS_A_MINUTE, "v", "mv", "uv", "counts", "adc"}

TIME = re.compile(
    r"(elapsed|unix|epoch|utc|local|phone|relative|iso)?(time|timestamps?|datetime)(unix|utc|elapsed)?"
    r"|t|ts|elapsed|unix|utc|date|sec|secs|seconds|ms|millis|milliseconds|micros|minutes"
)
SIGNALS = {
    "ecg": "ecg|ekg|electrocardiogram",
    "ppg": "ppg|bvp|pleth|photoplethysmogram|bloodvolumepulse",
    "rr": "rr|rri|ibi|ppi|(rr|pp|nn|interbeat|beat)intervals?",
    "hr": "hr|bpm|heartrate|pulserate",
    "eda": "eda|gsr|scl|(gsr)?(skin)?conductance|electrodermalactivity|galvanicskinresponse",
    "resp": "resp|rsp|respiration|breath|breathing",
}
PERSON = re.compile(r"(person|participant|subject)( id| name| number)?")
# Names under which numbers can look like a signal's, and are not.
OTHER_QUANTITY = re.compile(r"resistance|impedance|volt|temp|spo2", re.IGNORECASE)
# Words that leave a signal what it is, unlike the last in "ECG quality" or "EDA phasic".
FILLER = re.compile(
    r"\d+|i+|raw|clean|signal|data|value|ch|channel|lead|sensor|chest|thorax|abdomen|belt|wrist|finger|left|right"
)


def clean_unit(unit: str) -> str:
    # A micro sign saved in a Windows code page arrives as the replacement character.
    plain = re.sub("[\u03bc\ufffd]", "u", unicodedata.normalize("NFKC", unit).lower())
    return plain.replace("\u03c9", "ohm").strip("()[] ").replace(" ", "")


def split_unit(name: str) -> tuple[str, str]:
    """`Heart Rate (bpm)` or `heartRate_bpm` becomes ("heart rate", "bpm")."""
    name = unicodedata.normalize("NFKC", name[:200]).strip()
    if bracketed := re.fullmatch(r"(.+?)[(\[]([^()\[\]]*)[)\]]", name):
        name, unit = bracketed[1], clean_unit(bracketed[2])
    elif (last := re.fullmatch(r"(.+?)(?:[ _/.-]+|(?<=[a-z])(?=[A-Z]))([^ _/.-]+)", name)) and (
        clean_unit(last[2]) in UNITS
    ):
        name, unit = last[1], clean_unit(last[2])
    else:
        unit = ""
    return " ".join(re.findall(r"[^\W\d_]+|\d+", name.lower())), unit


def identify(name: str) -> str | None:
    """The body signal that a name stands for, if it is a usual one."""
    word = "".join(word for word in split_unit(name)[0].split() if not FILLER.fullmatch(word))
    return next((signal for signal, usual in SIGNALS.items() if re.fullmatch(usual, word)), None)


def identify_lead(name: str) -> str | None:
    """As `identify`, for clinical formats, which name an ECG by its lead."""
    lead = r"(e[ck]g\W*)?((ml)?i{1,3}|av[rlf]|v[1-6]?|mcl[1-6]?)"
    return "ecg" if re.fullmatch(lead, name.strip().lower()) else identify(name)


def is_time(key: str) -> bool:
    return bool(TIME.fullmatch(key.replace(" ", "")))
