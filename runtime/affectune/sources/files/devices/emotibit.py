"""EmotiBit, after its DataParser: NAME_TAG.csv for each stream, with the value in the last column."""

import re
from dataclasses import replace

from affectune.core.errors import AffectuneError
from affectune.core.units import SECONDS
from affectune.sources.files.channels import Channel, join_axes, marker_channel
from affectune.sources.files.devices import reading
from affectune.sources.files.paths import File, first_lines
from affectune.sources.files.tables.clock import time_column
from affectune.sources.files.tables.columns import column_channels
from affectune.sources.files.tables.reader import Table
from affectune.sources.limits import MAX_MARKERS

KIND = "EmotiBit"
CLOCKS = ("LocalTimestamp", "EpochTimestamp", "EmotiBitTimestamp")
# Each signal's unit, and the streams that can give it, the best first.
STREAMS = {
    "eda": ("us", ("EA",)),
    "ppg": ("", ("PG", "PI", "PR")),
    "hr": ("bpm", ("HR",)),
    "rr": ("ms", ("BI",)),
    "temp": ("c", ("TH", "T1", "T0")),
}
AXES, NOTES = ("AX", "AY", "AZ"), ("UN", "LM")


def _table(path: File) -> tuple[Table, int]:
    """The table, and its column of times."""
    table = Table(path, expect=[name.lower() for name in CLOCKS])
    if not (clocks := [table.header.index(name) for name in CLOCKS if name in table.header]):
        raise AffectuneError(f"{path} has no column of times; parse the recording again")
    table.units = tuple("ms" if name == "EmotiBitTimestamp" else "" for name in table.header)
    return table, clocks[0]


def _tag(table: Table) -> str:
    """The stream's name, which is also that of its column of values."""
    named = table.path.stem.rpartition("_")[2]
    return named if named in table.header else next(filter(None, reversed(table.header)))


def _stream(path: File, signal: str = "", unit: str = "") -> Channel:
    table, at = _table(path)
    (channel,) = column_channels(
        table, KIND, {table.header.index(_tag(table)): signal}, time_column(table, at)
    )
    return replace(channel, unit=unit)


def _notes(table: Table, at: int) -> Channel:
    """A note may hold commas, and is not quoted. A marker from LSL follows its clocks' readings, after LD."""
    rows = [
        line.strip().split(",", len(table.header) - 1) for line in first_lines(table.path, MAX_MARKERS)[1:]
    ]
    with reading(table.path, KIND):
        times = [
            (float(cells[at]) * SECONDS.get(table.units[at], 1), cells[-1]) for cells in rows if any(cells)
        ]
    times = [(time, re.sub(r"^L[RMC],.*?,LD,", "", note)) for time, note in times]
    start = times[0][0] if times and not table.units[at] else None
    return marker_channel(
        table.path, KIND, ((time - (start or 0), note, None) for time, note in times), start
    )


def channels(path: File) -> list[Channel]:
    table, at = _table(path)
    tag = _tag(table)

    def beside(other: str) -> File:
        return path.parent / f"{path.stem.removesuffix(tag)}{other}{path.suffix}"

    if tag in NOTES:
        return [_notes(table, at)]
    if tag in AXES and all(beside(axis).is_file() for axis in AXES):
        return join_axes([_stream(beside(axis), unit="g") for axis in AXES]) if tag == AXES[0] else []
    for signal, (unit, tags) in STREAMS.items():
        if tag in tags and not any(beside(better).is_file() for better in tags[: tags.index(tag)]):
            return [_stream(path, signal, unit)]
    try:
        return [_stream(path)]
    except AffectuneError:  # The logs of commands and messages hold rows of any width.
        return [Channel(path, KIND, tag, None)]
