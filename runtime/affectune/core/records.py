"""A row as the outputs spell it."""

from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any

from affectune.core.items import AXES, MEASURES, Estimate

DECIMALS = 5
# Every word of `state`. Where only numbers go, a state is its place here, so new ones come last.
STATES = ("neutral", "content", "excited", "tense", "low", "calm", "activated")
WORDS = ("state", "marker", "person")
# The column of a CSV table that keeps markers exactly, for `report`.
SPANS = "marker_spans"


def encoder_names(encoders: Sequence[str]) -> list[str]:
    """The names of each encoder's own estimates."""
    return [f"{encoder}_{axis}" for encoder in encoders for axis in AXES]


def encoder_numbers(row: Estimate, encoders: Sequence[str]) -> list[float | None]:
    return [value for encoder in encoders for value in row.encoders.get(encoder, (None, None))]


def number_names(encoders: Sequence[str]) -> list[str]:
    """The names of the estimates: the fused ones, then each encoder's own."""
    return [*AXES, "valence_sd", "arousal_sd", *encoder_names(encoders)]


def numbers(row: Estimate, encoders: Sequence[str]) -> list[float | None]:
    """A row's estimates, in the order of `number_names`."""
    return [row.valence, row.arousal, row.valence_sd, row.arousal_sd, *encoder_numbers(row, encoders)]


def words(row: Estimate) -> dict[str, str | None]:
    return {"state": row.state, "marker": row.marker, "person": row.person}


def reasons_text(row: Estimate) -> str:
    return "; ".join(f"{signal}: {reason}" for signal, reason in row.reasons.items())


def as_record(row: Estimate, measures: bool = False) -> dict[str, Any]:
    """A row as JSON holds it."""
    return {
        "time": float(row.time),
        **dict(zip(number_names(()), map(_rounded, numbers(row, ())), strict=True)),
        "encoders": {
            name: {"valence": _rounded(valence), "arousal": _rounded(arousal)}
            for name, (valence, arousal) in row.encoders.items()
        },
        "signals": {name: _rounded(quality) for name, quality in row.signals.items()},
        "utc": iso_time(row.utc) or None,
        **words(row),
        "reasons": dict(row.reasons),
        **{name: _rounded(row.measures.get(name)) for name in (MEASURES if measures else ())},
        "mood": row.mood,
        **({} if row.start is None else {"start": row.start, "end": row.end}),
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), DECIMALS)


def iso_time(utc: float | None) -> str:
    """Spell Unix seconds in ISO 8601, to the millisecond; empty for None."""
    if utc is None:
        return ""
    return datetime.fromtimestamp(round(utc, 3), timezone.utc).isoformat(timespec="milliseconds")[:-6] + "Z"
