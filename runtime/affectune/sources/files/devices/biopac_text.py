"""AcqKnowledge's text export: the step, each channel's name and unit, a row of counts, then samples."""

import re
from functools import partial

from affectune.core.units import clean_unit
from affectune.sources.files.channels import Channel, join_axes
from affectune.sources.files.devices import reading
from affectune.sources.files.devices.biopac import identify_channel
from affectune.sources.files.paths import File, first_lines
from affectune.sources.files.tables.columns import read_columns
from affectune.sources.files.tables.dates import DATE, parse_unix
from affectune.sources.files.tables.layout import Layout
from affectune.sources.files.tables.reader import Table

KIND = "AcqKnowledge text"
HEAD_LINES = 300


def channels(path: File) -> list[Channel]:
    with reading(path, KIND):
        lines = [line.rstrip() for line in first_lines(path, HEAD_LINES)]
        step = next(line for line in lines if "msec/sample" in line)
        rate = 1000 / float(step.split()[0].replace(",", "."))
        dates = (line.partition(":")[2].strip() for line in lines if line.startswith("Recording on:"))
        start = next((parse_unix(date) for date in dates if DATE.fullmatch(date)), None)
        top = next(at for at, line in enumerate(lines) if re.match(r"\d+ channels?", line)) + 1
        count = int(lines[top - 1].split()[0])
        described, (names, counts, *rows) = lines[top : top + 2 * count], lines[top + 2 * count :]
        separator = next((mark for mark in "\t, " if mark in names), "\t")
        header = tuple(filter(None, names.split(separator)))
        # The row of counts has no time. Without a column of times, only its whole numbers show it.
        timed = len(header) - count
        counted = counts.startswith(separator) if timed else bool(re.fullmatch(r"[\d\s,]+", counts))
        if timed not in (0, 1) or not (counted or (timed and counts[:1].isdigit())):
            raise ValueError("its header is not whole")
        decimal = "," if separator != "," and "," in "".join(rows) else "."
        table = Table(path, layout=Layout(header, separator, top + 2 * count + 1 + counted, decimal))
    found = []
    for column, (name, unit) in enumerate(zip(described[::2], described[1::2], strict=True), timed):
        read = partial(read_columns, table, column, rate=rate)
        found.append(
            Channel(
                path, KIND, name, identify_channel(name), read, clean_unit(unit), start, True, steady=True
            )
        )
    return join_axes(found)
