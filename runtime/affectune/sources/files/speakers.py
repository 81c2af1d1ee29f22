"""Who spoke when, from someone else's diarisation: RTTM, or a table of start, end and speaker."""

from collections.abc import Iterator
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.sources.files.paths import first_lines, open_text
from affectune.sources.files.tables.clock import time_column
from affectune.sources.files.tables.reader import Table
from affectune.sources.limits import MAX_MARKERS, MAX_SECONDS

COLUMNS = ("start", "end", "speaker")


def read_speakers(path: Path) -> list[tuple[float, float, str]]:
    """Give each turn's start and end, in seconds from the recording's start, and its speaker's name."""
    is_rttm = any(line.startswith(("SPEAKER ", "SPEAKER\t", "SPKR-INFO")) for line in first_lines(path, 20))
    turns = []
    for line, start, end, name in _rttm(path) if is_rttm else _table(path):
        if not (0 <= start <= end <= MAX_SECONDS and name):
            raise AffectuneError(
                f"{path}, line {line}: give a start and a later end, in seconds, and a speaker"
            )
        turns.append((start, end, name))
        if len(turns) > MAX_MARKERS:
            raise AffectuneError(f"{path} is over the limit of {MAX_MARKERS:,} turns; split it")
    if not turns:
        raise AffectuneError(
            f"{path} holds no turns; give RTTM, or a table with the columns start,end,speaker"
        )
    return turns


def _rttm(path: Path) -> Iterator[tuple[int, float, float, str]]:
    recordings = set()
    with open_text(path) as file:
        for line, fields in enumerate(map(str.split, file), 1):
            if fields[:1] != ["SPEAKER"]:
                continue
            try:
                recordings.add(fields[1])
                turn = line, float(fields[3]), float(fields[3]) + float(fields[4]), fields[7]
            except (ValueError, IndexError):
                raise AffectuneError(f"{path}, line {line} is not RTTM; write the file again") from None
            if len(recordings) > 1:
                raise AffectuneError(f"{path} is about several recordings; keep the lines of one")
            yield turn


def _table(path: Path) -> Iterator[tuple[int, float, float, str]]:
    table = Table(path, COLUMNS)
    table.name_spans()
    keys = ["speaker" if key == "condition" else key for key in table.keys]
    start, end, speaker = (keys.index(key) if key in keys else None for key in COLUMNS)
    if start is None or end is None or speaker is None:
        raise table.error(f"has the columns {table.names()}; name them start,end,speaker")
    clocks = time_column(table, start), time_column(table, end)
    if clocks[0].time_of_day:
        raise table.error("has times of day; give seconds from the recording's start")
    for line, cells in table.rows():
        first, last = (
            each.factor * table.number(cells[each.at], line, each.at, each.parsers.get(each.at))
            for each in clocks
        )
        yield line, first, last, cells[speaker].strip()
