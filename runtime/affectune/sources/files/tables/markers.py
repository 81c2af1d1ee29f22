"""A table of markers: `markers.csv`, or BIDS events."""

from collections.abc import Sequence
from dataclasses import replace

from affectune.core.errors import AffectuneError, log
from affectune.core.units import SECONDS
from affectune.sources.files.channels import Channel, marker_channel
from affectune.sources.files.paths import File
from affectune.sources.files.tables.cells import is_missing
from affectune.sources.files.tables.clock import find_time, time_column, time_option
from affectune.sources.files.tables.columns import TABLE
from affectune.sources.files.tables.dates import UNIX_SECONDS
from affectune.sources.files.tables.reader import Table

LABELS = ("label", "marker", "trial type", "condition", "event", "name", "value", "stim file")


def read_markers(path: File, kind: str = TABLE, time: Sequence[str] = ()) -> Channel:
    table = Table(path, expect=("time", "onset", *LABELS), time=time)
    table.name_spans()
    places = {key: table.keys.index(key) for key in table.keys}
    when = places["onset"] if "onset" in places and not table.named_time else find_time(table)
    if (when := places.get("start") if when is None else when) is None:
        raise AffectuneError(
            f"{path} has the columns {table.names()}; "
            f"markers need a `label`, and `time` or {time_option(table)}"
        )
    clock = time_column(table, when)
    labels = [places[name] for name in LABELS if name in places]
    lasting, ending = places.get("duration"), places.get("end")

    def mark(line: int, cells: list[str]) -> tuple[float, str, float | None]:
        time = table.number(cells[when], line, when, clock.parsers.get(when)) * clock.factor
        label = next((cells[at] for at in labels if not is_missing(cells[at])), "event")
        seconds = None
        if lasting is not None:
            seconds = table.number(cells[lasting], line, lasting) * SECONDS.get(table.units[lasting], 1)
        elif ending is not None:
            seconds = table.number(cells[ending], line, ending, clock.parsers.get(when)) * clock.factor - time
        if not abs(time) < UNIX_SECONDS[1]:
            lacking = f"{path}, line {line}: {label[:40]!r} has no usable time"
            if seconds is None:  # The marker before it would last through its stretch.
                raise AffectuneError(f"{lacking}; give it one, or remove the line")
            log.warning("%s, and is left out", lacking)
        return time - (clock.start or 0), label, seconds

    channel = marker_channel(path, kind, (mark(*row) for row in table.rows()), clock.start, clock.local)
    return replace(
        channel, time_of_day=clock.time_of_day, timed_by=table.named_time.given if table.named_time else ""
    )
