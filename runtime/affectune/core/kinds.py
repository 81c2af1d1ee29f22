"""Every kind of signal, declared once. Files, sensors, `push`, features and displays all read this."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from affectune.core.errors import AffectuneError
from affectune.core.items import TABLE_SUFFIX
from affectune.core.units import BEATS_A_MINUTE, CELSIUS, GRAVITIES, MICROSIEMENS, MILLISECONDS

# The encoders that read the built-in signals.
VOICE, BODY, FACE = "voice", "body", "face"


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
