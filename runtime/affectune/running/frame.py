"""`affectune.read`: a whole recording's rows as a pandas DataFrame."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from affectune.core.errors import AffectuneError, require
from affectune.core.items import AXES, MEASURES, Estimate, Event
from affectune.core.labels import Labels
from affectune.core.records import WORDS, number_names, numbers
from affectune.model.folder import Model
from affectune.running.arrays import pushes
from affectune.running.conditions import Marker, conditions_of, markers_among
from affectune.running.session import Options, Session, rest_of
from affectune.stream.markers import Rest

if TYPE_CHECKING:
    from pandas import DataFrame

Sources = str | Path | Sequence[str | Path]


def read(
    source: Sources | Mapping[str, Any],
    person: str | None = None,
    *,
    model: str | Path | Model | None = None,
    engine: str | None = None,
    device: str | None = None,
    rate: float | None = None,
    scale: tuple[float, float] | None = None,
    span: float | None = None,
    time: Sequence[str] = (),
    rest: Rest = None,
    any_voice: bool = False,
    seconds: float | None = None,
) -> "DataFrame":
    """The rows of a source as `affectune run` takes it, or of arrays: {signal: (values, rate or times)}.

    In place of a pair, a pandas Series or DataFrame may have its times as its index, or in a column `time`.
    Its names and units are read as a file's are, and `time` names another column as COLUMN[:UNIT].
    A live source needs `seconds`, which also cuts a recording short. A gap has rows for its first ten
    minutes only.
    """
    pandas = require("pandas", "pandas")
    if isinstance(source, np.ndarray):
        raise AffectuneError('an array does not say which signal it is; give it as {"eda": (values, rate)}')
    options = Options(person, False, any_voice, rest, model, engine, device, rate, scale, span, time)
    with Session(options) as session:
        stream, labels = session.stream, None
        if isinstance(source, Mapping | pandas.DataFrame | pandas.Series):
            stream.rest(rest_of(rest, labels))
            arrays, start = pushes(source, rate, time)
            stream.feed(Event(0.0, "start", {"utc": start}))
            for arguments in arrays:
                stream.push(**arguments)
            rows = (row for row in stream.poll(flush=True) if seconds is None or row.time <= seconds)
        elif session.open(source).live and seconds is None:
            raise AffectuneError("a live source never ends; give seconds=, or use a Stream")
        else:
            rows, labels = (row for rows in session.rows(seconds) for row in rows), session.source.labels()
        columns, markers = _columns(rows, stream.encoders), markers_among(session.events)
        stream.require_rest()
        frame = pandas.DataFrame(columns | _ratings(labels, markers, columns["time"]))
        frame["utc"] = pandas.to_datetime(frame["utc"].round(3), unit="s", utc=True).dt.round("ms")
        frame.attrs["model"] = stream.model.fingerprint
        return frame


def _columns(rows: Iterable[Estimate], encoders: Sequence[str]) -> dict[str, Any]:
    figures, texts = [], []
    for row in rows:
        figures.append((row.time, *numbers(row, encoders), row.utc, *map(row.measures.get, MEASURES)))
        reasons = "; ".join(f"{signal}: {reason}" for signal, reason in row.reasons.items())
        texts.append(("+".join(row.signals) or None, row.state, row.marker, row.person, reasons or None))
    leading = ["time", *number_names(encoders)]
    names = [*leading, "utc", *MEASURES]
    found: dict[str, Any] = dict(zip(names, np.array(figures, float).reshape(-1, len(names)).T, strict=True))
    words = ["signals", *WORDS, "reasons"]
    found |= zip(words, np.array(texts, object).reshape(-1, len(words)).T, strict=True)
    return {name: found[name] for name in (*leading, "signals", "utc", *WORDS, *MEASURES, "reasons")}


def _ratings(labels: Labels | None, markers: Sequence[Marker], times: np.ndarray) -> dict[str, Any]:
    labels = labels or Labels(np.empty(0), np.empty(0), np.empty(0))
    conditions = (conditions_of(labels, markers, times.max(initial=0)) or labels).conditions_at(times)
    conditions[conditions == ""] = None
    rated = {f"rated_{axis}": values for axis, values in zip(AXES, labels.at(times).T, strict=True)}
    return {"condition": conditions, **rated}
