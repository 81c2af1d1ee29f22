"""A table's columns as channels of signals or markers."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from affectune.core.errors import log
from affectune.core.items import TABLE_SUFFIX
from affectune.core.kinds import FACE, KINDS, SECONDS
from affectune.core.text import name_key
from affectune.sources.files.channels import Channel, Mark, Reading, marker_channel
from affectune.sources.files.tables.cells import DAY_SECONDS, NUMBER, UNIX_SECONDS, is_missing
from affectune.sources.files.tables.clock import TimeColumn, past_midnight, time_column, time_option
from affectune.sources.files.tables.reader import Table
from affectune.sources.names import PERSON, find_axes, identify, is_time

# The format's name, for a table that no device is known to have written.
TABLE = "table"
# The columns that may hold a marker's label, the best first.
LABELS = ("label", "marker", "trial type", "condition", "event", "name", "value", "stim file")
MARKER_KEYS = ("time", "onset", *LABELS)
# A table's column of times, or its samples a second.
Timing = TimeColumn | float | None


def _same_person(first: str, cell: str) -> float:
    if cell.strip() and cell != first and name_key(cell) != name_key(first):
        raise ValueError(f"is another person than {first[:40]!r}; save each person's rows in their own file")
    return 0.0


def read_columns(table: Table, columns: Sequence[int], timing: Timing, needs_times: bool = True) -> Reading:
    """Read one person's values, shape (rows, columns). They come with times if `timing` is a column."""
    clock = timing if isinstance(timing, TimeColumn) else None
    if clock and clock.doubt:
        raise table.error(clock.doubt)
    if needs_times and not timing:
        remedy = f"name it with {time_option(table)}, or give the samples a second with --rate HZ"
        raise table.error(f"has no time column among {table.names()}; {remedy}")
    people = [at for at, key in enumerate(table.keys) if PERSON.fullmatch(key)]
    checks = {at: partial(_same_person, row[at]) for at in people for row in table.head[::-1] if row[at]}
    wanted, before = [*columns, *checks, *([clock.at] if clock else [])], DAY_SECONDS / 2
    for block in table.blocks(wanted, {**checks, **(clock.parsers if clock else {})}, logged=True):
        if not clock:
            yield None, block[:, : len(columns)]
            continue
        times = np.where(np.isinf(block[:, -1]), np.nan, block[:, -1].clip(-1e300, 1e300) * clock.factor)
        if clock.time_of_day:
            times = past_midnight(times, before)
            before = np.append(before, times[~np.isnan(times)])[-1]
        yield times - (clock.start or 0), block[:, : len(columns)]


def _read_features(table: Table, columns: list[int], timing: Timing) -> Reading:
    """Read a feature table. Where a tracker says `success` 0, the zeros beside that are no features."""
    flag = np.array([table.keys[at] == "success" for at in columns])
    for times, values in read_columns(table, columns, timing):
        values[np.ix_((values[:, flag] == 0).any(axis=1), ~flag)] = np.nan
        yield times, values


def column_channels(
    table: Table, kind: str, meanings: Mapping[int, str], timing: Timing, signal: str = "", **fields: Any
) -> list[Channel]:
    """Make a channel of each column in `meanings`, which gives the name by which to identify it.

    kind: the format's name.
    signal: what the file is said to hold, by its name or by the user.
    fields: for each Channel, such as a `start` that the file states above its table.
    """
    columns = list(meanings)
    if isinstance(timing, TimeColumn):
        fields = {"start": timing.start, "local": timing.local, "time_of_day": timing.time_of_day, **fields}
    elif timing:
        fields["rate"] = timing
    channel: Callable[..., Channel] = partial(Channel, table.path, kind, **fields)
    if signal.endswith((TABLE_SUFFIX, FACE)):
        names = tuple(table.header[column] for column in columns)
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise table.error(f"has {count} columns named {name!r}; give each its own name")
        return [channel("", signal, partial(_read_features, table, columns, timing), columns=names)]
    axes, found = [columns[at] for at in find_axes(list(meanings.values()), expected=signal == "acc")], []
    for at in (column for column in columns if column not in axes):
        held = identify(meanings[at]) or (signal if len(columns) == 1 else "")
        read = partial(read_columns, table, [at], timing, needs_times=(held or signal) != "rr")
        found.append(channel(table.header[at], "" if held == "acc" else held, read, table.units[at]))
    if axes:
        name = "+".join(dict.fromkeys(table.header[at] for at in axes))
        read = partial(read_columns, table, axes, timing)
        found.append(channel(name, "acc", read, table.units[axes[0]], columns=KINDS["acc"].channels))
    return found


def _holds_values(table: Table, at: int) -> bool:
    name, key = table.header[at], table.keys[at]
    if at == table.time or not name or is_time(key) or PERSON.fullmatch(key):
        return False
    cells = [row[at] for row in table.head if not is_missing(row[at])] or ["0"]
    return any(map(NUMBER.fullmatch, cells)) or bool(identify(table.header[at]) and cells[0][0].isdigit())


def table_channels(table: Table, rate: float | None, signal: str) -> list[Channel]:
    """Make a channel of every column of numbers. `rate`, in Hz, is for a table without times."""
    if not table.head:
        log.warning("%s is empty", table.path)
        return []
    if table.time is None and not rate and table.header == tuple("1234" if signal == "acc" else "12"):
        table.time = 0
    timing = rate if table.time is None else time_column(table, table.time)
    if not (names := {at: name for at, name in enumerate(table.header) if _holds_values(table, at)}):
        raise table.error(f"has no column of values, only {table.names()}; add one")
    return column_channels(table, TABLE, names, timing, signal)


def table_markers(table: Table, kind: str = TABLE) -> Channel:
    """Make the channel of a table of markers: `markers.csv`, BIDS events or Audacity labels."""
    table.name_spans()
    places = {key: table.keys.index(key) for key in table.keys}
    when = table.time if table.named_time else places.get("onset", table.time)
    if (when := places.get("start") if when is None else when) is None:
        raise table.error(f"has the columns {table.names()}; markers need `time`, or {time_option(table)}")
    clock = time_column(table, when)
    channel = marker_channel(table.path, kind, _marks(table, places, clock), clock.start, clock.local)
    channel.time_of_day = clock.time_of_day
    return channel


def _marks(table: Table, places: dict[str, int], clock: TimeColumn) -> Iterator[Mark]:
    parser, labels = clock.parsers.get(clock.at), [places[name] for name in LABELS if name in places]
    for line, cells in table.rows():
        time, seconds = table.number(cells[clock.at], line, clock.at, parser) * clock.factor, None
        label = next((cells[at] for at in labels if not is_missing(cells[at])), "event")
        if (at := places.get("duration")) is not None:
            seconds = table.number(cells[at], line, at) * SECONDS.get(table.units[at], 1)
        elif (at := places.get("end")) is not None:
            seconds = table.number(cells[at], line, at, parser) * clock.factor - time
        if not abs(time) < UNIX_SECONDS[1]:
            error = table.error(f"{label[:40]!r} has no usable time; give it one, or remove the line", line)
            if seconds is None:  # The marker before it would last through its stretch.
                raise error
            log.warning("%s", error)
        yield time - (clock.start or 0), label, seconds
