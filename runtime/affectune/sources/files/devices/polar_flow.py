"""A Polar Flow session: two lines about it, then a table whose times count from its start."""

import csv
from dataclasses import replace

from affectune.sources.files.channels import Channel
from affectune.sources.files.devices import reading
from affectune.sources.files.paths import File, first_lines
from affectune.sources.files.tables.clock import time_column
from affectune.sources.files.tables.columns import column_channels
from affectune.sources.files.tables.dates import parse_unix
from affectune.sources.files.tables.reader import Table

KIND = "Polar Flow session"


def channels(path: File) -> list[Channel]:
    table = Table(path)
    with reading(path, KIND):
        stated = next(csv.DictReader(first_lines(path, 2)))
        start = parse_unix(f"{stated['Date']} {stated['Start time']}", day_first=True)
        found = column_channels(
            table, KIND, {table.keys.index("hr"): "hr"}, time_column(table, table.keys.index("time"))
        )
    return [replace(channel, start=start, local=True) for channel in found]
