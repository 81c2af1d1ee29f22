"""Which columns of a table are signals, and how they are read."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import TABLE_SUFFIX
from affectune.core.kinds import KINDS
from affectune.core.text import name_key
from affectune.sources.files.channels import Channel, Reading, at_rate
from affectune.sources.files.tables.cells import NUMBER, is_missing
from affectune.sources.files.tables.clock import (
    TimeColumn,
    check_unit,
    find_time,
    past_midnight,
    time_column,
    time_option,
)
from affectune.sources.files.tables.dates import DAY_SECONDS
from affectune.sources.files.tables.reader import Parser, Table
from affectune.sources.names import PERSON, find_axes, identify, is_time

# The format's name, for a table that no device is known to have written.
TABLE = "table"


def _same_person(first: str, cell: str) -> float:
    if cell.strip() and cell != first and name_key(cell) != name_key(first):
        raise ValueError(f"is another person than {first[:40]!r}; save each person's rows in their own file")
    return 0.0


def _one_persons_blocks(
    table: Table, columns: list[int], parsers: Mapping[int, Parser]
) -> Iterator[np.ndarray]:
    checks: dict[int, Parser] = {
        at: partial(_same_person, first)
        for at, key in enumerate(table.keys)
        if PERSON.fullmatch(key) and (first := next(filter(None, (row[at] for row in table.head)), None))
    }
    blocks = table.blocks([*columns, *checks], {**parsers, **checks}, logged=True)
    return (block[:, : len(columns)] for block in blocks)


def read_columns(
    table: Table,
    columns: int | Sequence[int],
    clock: TimeColumn | None = None,
    rate: float | None = None,
    intervals: bool = False,
) -> Reading:
    """One column or several, timed by `clock` or else by `rate`. Beat `intervals` need neither."""
    wanted, pick = ([columns], 0) if isinstance(columns, int) else ([*columns], slice(len(columns)))
    if clock:
        check_unit(table, clock)
        before = DAY_SECONDS / 2
        for block in _one_persons_blocks(table, [*wanted, clock.at], clock.parsers):
            times = np.where(np.isinf(block[:, -1]), np.nan, block[:, -1].clip(-1e300, 1e300) * clock.factor)
            if clock.time_of_day:
                times = past_midnight(times, before)
                before = np.append(before, times[~np.isnan(times)])[-1]
            yield times - (clock.start or 0), block[:, pick]
        return
    parts = (block[:, pick] for block in _one_persons_blocks(table, wanted, {}))
    if intervals:
        yield from ((None, part) for part in parts)
    elif rate:
        yield from at_rate(parts, rate)
    else:
        raise AffectuneError(
            f"{table.path} has no time column among {table.names()}; "
            f"name it with {time_option(table)}, or give the samples a second with --rate HZ"
        )


def _without_lost_frames(read: Callable[[], Reading], names: Sequence[str]) -> Reading:
    """Where a tracker says `success` 0, the zeros that it writes beside that are no features."""
    flag = np.array([name.lower() == "success" for name in names])
    for times, values in read():
        if flag.any():
            values[np.ix_((values[:, flag] == 0).any(axis=1), ~flag)] = np.nan
        yield times, values


def _holds_values(table: Table, at: int) -> bool:
    if not table.header[at] or is_time(table.keys[at]) or PERSON.fullmatch(table.keys[at]):
        return False
    cells = [row[at] for row in table.head if not is_missing(row[at])]
    return (
        not cells
        or any(map(NUMBER.fullmatch, cells))
        or bool(identify(table.header[at]) and cells[0][0].isdigit())
    )


def column_channels(
    table: Table,
    format: str,
    meanings: Mapping[int, str],
    clock: TimeColumn | None = None,
    rate: float | None = None,
    signal: str | None = None,
) -> list[Channel]:
    """A channel for each column in `meanings`, which gives the name by which to identify it.

    `signal` is what the file is said to hold, by its name or by the user.
    """
    channel = partial(
        Channel,
        table.path,
        format,
        steady=not clock,
        timed_by=table.named_time.given if table.named_time else "",
    )
    if clock:
        channel = partial(channel, start=clock.start, local=clock.local, time_of_day=clock.time_of_day)
    columns = list(meanings)
    if signal and signal.endswith(TABLE_SUFFIX):
        names = tuple(table.header[column] for column in columns)
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise AffectuneError(f"{table.path} has {count} columns named {name!r}; give each its own name")
        read = partial(read_columns, table, columns, clock, rate)
        return [channel("", signal, partial(_without_lost_frames, read, names), columns=names)]
    channels = []
    axes = [columns[at] for at in find_axes(list(meanings.values()), expected=signal == "acc")]
    for column in columns:
        held = identify(meanings[column]) or (signal if len(columns) == 1 else None)
        if column not in axes:
            read = partial(read_columns, table, column, clock, rate, (held or signal) == "rr")
            channels.append(
                channel(table.header[column], None if held == "acc" else held, read, table.units[column])
            )
    if axes:
        name, read = (
            "+".join(table.header[at] for at in axes),
            partial(read_columns, table, axes, clock, rate),
        )
        channels.append(channel(name, "acc", read, table.units[axes[0]], columns=KINDS["acc"].channels))
    return channels


def table_channels(table: Table, rate: float | None, signal: str | None = None) -> list[Channel]:
    """Every column of numbers."""
    if not table.head:
        return []
    at = find_time(table)
    headless = ("1", "2", "3", "4") if signal == "acc" else ("1", "2")
    if at is None and table.header == headless and not rate:
        at = 0
    clock = None if at is None else time_column(table, at)
    names = {
        column: name
        for column, name in enumerate(table.header)
        if column != at and _holds_values(table, column)
    }
    if not names:
        raise AffectuneError(f"{table.path} has no column of values, only {table.names()}; add one")
    return column_channels(table, TABLE, names, clock, rate, signal)
