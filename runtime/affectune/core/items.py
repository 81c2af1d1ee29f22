"""What flows between sources, the pipeline and sinks. Every time is in seconds from the stream's start."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import numpy as np

ROW_SECONDS = 0.5
AXES = ("valence", "arousal")
TABLE_SUFFIX = ".features"
# The longest that a row waits for a late signal.
MAX_WAIT_SECONDS = 1.0
# What `Estimate.measures` may hold, each with its title and its format on a display.
MEASURES = {
    "heart_rate": ("Heart rate", "{:.0f} a minute"),
    "rmssd": ("Variability", "{:.0f} ms"),
    "conductance": ("Conductance", "{:.2f} µS"),
    "breath_rate": ("Breaths", "{:.0f} a minute"),
    "movement": ("Movement", "{:.2f} g"),
}
# What another program may ask of a running reading, where the user allows it.
COMMANDS = ("mute", "person", "rating")
# The reason for an unusable row when no sample has come. Extractors word the other reasons.
NO_SIGNAL = "no signal"
# The reason when the speaker is not the calibrated person.
ANOTHER_VOICE = "another voice"


@dataclass(frozen=True, slots=True)
class Samples:
    """Stamped samples of a body signal, shape (n,); with several channels or columns, shape (n, k).

    Never empty. Times rise strictly, from one chunk of a signal to the next too. A value may be NaN.
    Units are those of `kinds.KINDS`. A beat interval is stamped at its closing beat.
    """

    signal: str
    times: np.ndarray
    values: np.ndarray
    columns: tuple[str, ...] = ()
    # Whose sensor it is, where the user has said so.
    person: str | None = None

    @property
    def start(self) -> float:
        return self.times.item(0)

    @property
    def end(self) -> float:
        return self.times.item(-1)


@dataclass(frozen=True, slots=True)
class Audio:
    """Mono float32 sound, full scale 1. Never empty. A start later than the last chunk's end is a gap."""

    signal: ClassVar[str] = "audio"
    start: float
    rate: float
    values: np.ndarray
    # Whose microphone it is; None for one that all share.
    person: str | None = None

    @property
    def end(self) -> float:
        return self.start + len(self.values) / self.rate


@dataclass(frozen=True, slots=True)
class Event:
    """Anything on the clock that is no sample, such as `start` (with `utc`), `marker` or `rating`."""

    time: float
    kind: str
    data: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Tick:
    """Rows up to this time need wait for nothing more."""

    time: float
    # From a live source: what `time.monotonic` read at time 0. The present lies ahead of the samples.
    zero: float | None = field(default=None, compare=False)


Chunk = Samples | Audio
Item = Chunk | Event | Tick


def owned_name(signal: str, person: str | None) -> str:
    """Name one person's signal apart from another's: `ann/eda`, or `eda` without an owner."""
    return f"{person}/{signal}" if person else signal


def split_owned(name: str) -> tuple[str, str | None]:
    """Give the signal and the person of an `owned_name`."""
    person, _, signal = name.rpartition("/")
    return signal, person or None


@dataclass(frozen=True, slots=True)
class Estimate:
    """One row of output. An axis is None with no usable signal, or if the model was never taught it."""

    time: float
    valence: float | None
    arousal: float | None
    valence_sd: float | None
    arousal_sd: float | None
    # Each encoder that had a usable signal, with its own (valence, arousal).
    encoders: Mapping[str, tuple[float | None, float | None]]
    # Each signal used, with its quality above 0 and up to 1.
    signals: Mapping[str, float]
    # Unix seconds, when the source knows them.
    utc: float | None = None
    # A steady word for the reading; None when unknown.
    state: str | None = None
    # The markers that fell in the row, joined by "; ".
    marker: str | None = None
    # Whose row it is; None for anyone, as the generic model reads them.
    person: str | None = None
    # Each signal that has come but is unusable now, with the reason in plain words.
    reasons: Mapping[str, str] = field(default_factory=dict)
    # Those of MEASURES that are known.
    measures: Mapping[str, float] = field(default_factory=dict)
    # The row's markers in full: each one's own time, its label, and its duration or 0.
    marker_spans: tuple[tuple[float, str, float], ...] = ()
    # Of a row that stands for a spoken turn: when it began and ended.
    start: float | None = None
    end: float | None = None
    # A slow word, for the last ten minutes or so; None until enough has been read.
    mood: str | None = None
