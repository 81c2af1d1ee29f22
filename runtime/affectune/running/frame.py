"""`affectune.read`: a whole recording's rows as a pandas DataFrame, with what the person was doing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from affectune.core import records
from affectune.core.errors import AffectuneError, log, require
from affectune.core.items import MEASURES, TABLE_SUFFIX, Estimate, Event
from affectune.core.kinds import SECONDS, kind_of
from affectune.core.labels import Labels
from affectune.core.text import name_key
from affectune.model.folder import Model
from affectune.running.session import Options, Session, rest_of
from affectune.sources.files.tables.cells import CLOCK, UNIX_SECONDS, parse_clock, parse_unix
from affectune.sources.ingest import conversion, refuse_resistance
from affectune.sources.names import as_names, find_axes, find_time, identify, listed, split_time, split_unit
from affectune.stream.annotations import Rest

if TYPE_CHECKING:
    from pandas import DataFrame

Sources = str | Path | Sequence[str | Path]
TEXTS = ("signals", *records.WORDS, "reasons", "mood")


class Marker(NamedTuple):
    time: float
    label: str
    # Without one, it lasts until the next marker.
    duration: float | None = None


def markers_among(events: Iterable[Event]) -> list[Marker]:
    return [
        Marker(event.time, str(event.data.get("label", "")), event.data.get("duration"))
        for event in events
        if event.kind == "marker"
    ]


def spelt_alike(names: Iterable[str]) -> tuple[str, ...]:
    """Spell each name as it first comes, so that `Rest` is `rest`."""
    spellings: dict[str, str] = {}
    return tuple(spellings.setdefault(name_key(name), name) for name in names)


def conditions_of(labels: Labels | None, markers: Sequence[Marker], end: float) -> Labels | None:
    """Give the conditions that the labels name, or else that the markers open. `end` is in seconds."""
    if labels and labels.conditions:
        return replace(labels, conditions=spelt_alike(labels.conditions))
    if not markers:
        return None
    markers = sorted(markers, key=lambda marker: marker.time)
    starts = [marker.time for marker in markers]
    ends = [
        marker.time + marker.duration if marker.duration else following
        for marker, following in zip(markers, [*starts[1:], end], strict=True)
    ]
    unrated = np.full((len(markers), 2), np.nan)
    names = spelt_alike(marker.label for marker in markers)
    return Labels(np.array(starts), np.array(ends), unrated, conditions=names)


def read(
    source: Sources | Mapping[str, Any],
    person: str | Sequence[str] | None = None,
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
    speakers: str | Path | None = None,
    turns: bool = False,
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
    in_memory = isinstance(source, Mapping | pandas.DataFrame | pandas.Series)
    sources = [] if in_memory else [source] if isinstance(source, str | Path) else list(source)
    with Session(replace(options, speakers=speakers, turns=turns), sources) as session:
        stream = session.stream
        if in_memory:
            session.name_speakers()
            stream.rest(rest_of(rest, None))
            arrays, start = pushes(source, rate, time)
            stream.feed(Event(0.0, "start", {"utc": start}))
            for arguments in arrays:
                stream.push(**arguments)
            rows = (row for row in stream.poll(flush=True) if seconds is None or row.time <= seconds)
        elif session.open().live and seconds is None:
            raise AffectuneError("a live source never ends; give seconds=, or use a Stream")
        else:
            rows = (row for rows in session.rows(seconds) for row in rows)
        frame = pandas.DataFrame(_columns(rows, *stream.column_groups))
        stream.require_rest()
        people = list(filter(None, stream.people)) if len(stream.people) > 1 else [""]
        labels = {name: None if in_memory else session.source.labels(name) for name in people}
    moments = (frame["start"] + frame["end"]) / 2 if turns else frame["time"]
    for name, values in _ratings(labels, markers_among(session.events), moments, frame["person"]).items():
        frame.insert(frame.columns.get_loc("mood"), name, values)
    frame["utc"] = pandas.to_datetime(frame["utc"].round(3), unit="s", utc=True).dt.round("ms")
    frame.attrs["model"] = stream.model.fingerprint
    return frame if turns else frame.drop(columns=["start", "end"])


def _columns(rows: Iterable[Estimate], encoders: Sequence[str], last: Sequence[str]) -> dict[str, np.ndarray]:
    """Give the rows by column, with the `last` encoders after `mood`, as in a CSV file."""
    names = ["time", *records.number_names(encoders), "signals", "utc", *records.WORDS, *MEASURES, "reasons"]
    names += ["mood", *records.encoder_names(last), "start", "end"]
    cells: list[Any] = []
    for row in rows:
        cells += [row.time, *records.numbers(row, encoders), "+".join(row.signals) or None, row.utc]
        cells += [*records.words(row).values(), *map(row.measures.get, MEASURES)]
        cells += [records.reasons_text(row) or None, row.mood]
        cells += [*records.encoder_numbers(row, last), row.start, row.end]
    columns = zip(names, np.array(cells, object).reshape(-1, len(names)).T, strict=True)
    return {name: values if name in TEXTS else values.astype(float) for name, values in columns}


def _ratings(labels: Mapping[str, Labels | None], markers: Sequence[Marker], times: Any, people: Any) -> dict:
    """Give each row's condition and ratings: its person's, or those under the empty name."""
    conditions, ratings = np.full(len(times), "", object), np.full((len(times), 2), np.nan)
    for name, given in labels.items():
        rows, own = (people == name).to_numpy() | (not name), given or Labels(*np.empty((3, 0)))
        named = conditions_of(own, markers, times.max()) or own
        conditions[rows], ratings[rows] = named.conditions_at(times[rows]), own.at(times[rows])
    conditions[conditions == ""] = None
    return {"condition": conditions, "rated_valence": ratings[:, 0], "rated_arousal": ratings[:, 1]}


def pushes(source: Any, rate: float | None, time: Sequence[str]) -> tuple[list[dict[str, Any]], float | None]:
    """The arguments of a `push` for each signal, the earliest first, and the Unix seconds of time 0 if dated.

    `source` is a Series, a DataFrame with a column for each signal, or {signal: values or (values, timing)}.
    """
    if hasattr(source, "columns"):
        named = list(_signal_columns(_indexed_by_time(source, time, required=True)))
    else:
        named = [(source.name, source)] if hasattr(source, "iloc") else list(source.items())
    found = [_push(str(name), given, rate, time) for name, given in named]
    dated = [push for push in found if len(push.get("times", ())) and push["times"][0] > UNIX_SECONDS[0]]
    start = min((float(push["times"][0]) for push in dated), default=None)
    for push in dated:
        push["times"] = (push["times"] - start).round(6)
    return sorted(found, key=lambda push: tuple(push.get("times", ())[:1])), start


def _signal_columns(table: Any) -> Iterator[tuple[str, Any]]:
    names = list(map(str, table.columns))
    axes = find_axes(names)
    known = [at for at, name in enumerate(names) if at not in axes and (identify(name) or name == "audio")]
    if others := [name for at, name in enumerate(names) if at not in (*axes, *known)]:
        message = f'the columns {listed(others)} are not identified; give one as {{"eda": table[COLUMN]}}'
        if not (axes or known):
            raise AffectuneError(message)
        log.info("%s", message)
    yield from ((names[at], table.iloc[:, at]) for at in known)
    yield from [("acc", table.iloc[:, axes])] if axes else []


def _indexed_by_time(table: Any, time: Sequence[str], required: bool = False) -> Any:
    """Make the table's column of times its index. If `required`, a column that `time` names must be there."""
    header = list(map(str, table.columns))
    at, named = find_time(header, [split_unit(name)[0] for name in header], as_names(time))
    if required and time and not named:
        raise AffectuneError(f"the table has no column {time!r} to give its times; it has {listed(header)}")
    if at is None:
        return table
    return table.drop(columns=table.columns[at]).set_axis(_seconds(table.iloc[:, at], split_time(named)[1]))


def _seconds(times: Any, unit: str = "") -> np.ndarray:
    """Times as seconds, and dates as Unix seconds. Those without a zone are in this computer's."""
    import pandas

    index = pandas.Index(times)
    if not len(index) or index.dtype.kind == "m":
        return np.asarray(index.total_seconds() if len(index) else [])
    if index.dtype.kind == "M":
        return np.asarray((index - index[0]).total_seconds()) + _parsed(index[0])
    if index.dtype.kind not in "fiu":
        return np.array(list(map(_parsed, index)))
    key, stated = split_unit(str(index.name or ""))
    if stated and stated not in SECONDS and not unit:
        raise AffectuneError(f'the unit of {index.name!r} is unknown; state it, as in time="{index.name}:ms"')
    unix = (factor for factor in (1e-3, 1e-6, 1e-9) if UNIX_SECONDS[0] < index[0] * factor < UNIX_SECONDS[1])
    return index.to_numpy(float) * (SECONDS.get(unit or stated or key) or next(unix, 1.0))


def _parsed(time: Any) -> float:
    try:
        return parse_clock(str(time)) if CLOCK.fullmatch(str(time)) else parse_unix(str(time))
    except ValueError as error:
        raise AffectuneError(f"the time {str(time)[:40]!r} {error}") from None


def _push(name: str, given: Any, rate: float | None, time: Sequence[str]) -> dict[str, Any]:
    signal = name if name.endswith(TABLE_SUFFIX) else identify(name) or name
    values, timing = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
    if hasattr(values, "columns"):
        values = _indexed_by_time(values, time)
    if timing is None and hasattr(values, "iloc") and values.index.dtype.kind in "fmM":
        # A slow signal in a fast table has a value in only some rows.
        values = values.dropna(how="all")
        timing = values.index
    if (timing := rate if timing is None else timing) is None:
        raise AffectuneError(f"{signal} has no times; give it as (values, rate) or (values, times)")
    when: dict[str, Any] = {"times": _seconds(timing)} if np.ndim(timing) else {"rate": timing}
    columns = tuple(map(str, getattr(values, "columns", ())))
    label = columns[0] if columns else str(getattr(values, "name", None) or name)
    remedy = f'give it as {{"{signal} (UNIT)": ...}}'
    if kind_of(signal).unit and (unit := split_unit(name)[1] or split_unit(label)[1]):
        values = conversion(signal, unit, label, remedy)(np.asarray(values, float))
    elif signal == "eda" and np.size(timing) in (1, np.size(values)):
        levels = np.asarray(values, float).ravel()
        times = when["times"] if np.ndim(timing) else np.arange(len(levels)) / (timing or 1)
        in_kilohms = remedy.replace("UNIT", "kOhm")
        refuse_resistance(np.resize(times, len(levels)), levels, label, label, in_kilohms)
    return {"signal": signal, "values": values, "columns": columns, **when}
