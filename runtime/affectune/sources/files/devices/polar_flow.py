"""A Polar Flow session: two lines about it, then a table whose times count from its start."""

import csv
from dataclasses import replace
from itertools import pairwise

from affectune.sources.files.channels import Channel
from affectune.sources.files.devices import reading
from affectune.sources.files.paths import File, first_lines
from affectune.sources.files.tables.clock import time_column
from affectune.sources.files.tables.columns import column_channels
from affectune.sources.files.tables.dates import parse_unix
from affectune.sources.files.tables.reader import Table
from affectune.sources.names import column_key

KIND = "Polar Flow session"


def channels(path: File) -> list[Channel]:
    table = Table(path)
    with reading(path, KIND):
        rows = csv.reader(first_lines(path, table.layout.skip), delimiter=table.layout.separator)
        cells = [[column_key(cell) for cell in row] for row in rows if any(row)]
        stated = next(dict(zip(*pair, strict=False)) for pair in pairwise(cells) if "start time" in pair[0])
        start = parse_unix(f"{stated['date']} {stated['start time']}", day_first=True)
        found = column_channels(
            table, KIND, {table.keys.index("hr"): "hr"}, time_column(table, table.keys.index("time"))
        )
    return [replace(channel, start=start, local=True) for channel in found]
