"""Finding the separator and the header in the first lines of a table.

The last of these lines that holds numbers shows which columns do. The data begin at the first row that
fills those columns and has no word in them. The header lies above that row, and nothing below the header
is skipped but units, descriptions or a ruled line. A ValueError says why no header can be chosen.
"""

import csv
import re
from collections.abc import Callable
from typing import NamedTuple

from affectune.core.kinds import UNITS, clean_unit
from affectune.sources.files.tables.cells import NUMBER, ONE_GROUP, is_missing, is_value
from affectune.sources.limits import MAX_COLUMNS
from affectune.sources.names import split_unit

# Enough cells of a row to tell what kind of row it is.
GLANCE = 32
RULED = re.compile(r"(:?([%=_*~-])\2{2,}:?)?")
# Excel's way to state the separator.
SEPARATOR_HINT = re.compile(r'"?sep=')
# How a line begins that is no row.
REMARKS = ("# ", "```")


class Layout(NamedTuple):
    """Where a table's cells are. Without a header row, its columns are named 1, 2 and so on."""

    header: tuple[str, ...]
    separator: str
    # Lines above the data.
    skip: int
    decimal: str = "."
    # From a row of units below the header.
    units: tuple[str, ...] = ()


def _separator(lines: list[str]) -> str:
    lines = [line.strip() for line in lines if not line.startswith(REMARKS)]
    votes = {mark: sum(mark in line for line in lines) for mark in "\t;,|"}
    spaced = (line.split(maxsplit=2)[:2] for line in lines if not any(mark in line for mark in votes))
    votes[" "] = sum(len(cells) == 2 and all(map(is_value, cells)) for cells in spaced)
    return max(votes, key=votes.__getitem__)


def _split(line: str, separator: str) -> list[str]:
    line = line.removeprefix("# ").strip(" \n")
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _is_units(cells: list[str]) -> bool:
    units = [clean_unit(cell) for cell in cells[:GLANCE]]
    stated, empty = sum(unit in UNITS or unit == "-" for unit in units), sum(map(is_missing, units))
    return stated > 0 and 2 * (stated + empty) >= len(units) and not any(map(is_value, units))


def _describes(cells: list[str], data: list[str]) -> bool:
    """Tell whether a row has words in place of all of the data's numbers, as a survey's questions do."""
    above = [cell for cell, value in zip(cells[:GLANCE], data, strict=False) if is_value(value)]
    worded = all(re.search(r"[^\W\d]", cell) for cell in above)
    return len(above) > 1 and worded and not any(map(is_value, cells[:GLANCE]))


def _header_line(
    rows: dict[int, list[str]], remarks: set[int], known: Callable[[str], bool], lone_column: bool
) -> int | None:
    """Choose the row that names the columns; None for a table that has none."""
    values, words = {}, {}
    for at, cells in rows.items():
        filled = {column for column, cell in enumerate(cells[:GLANCE]) if not is_missing(cell)}
        values[at] = {column for column in filled if is_value(cells[column])}
        words[at] = filled - values[at]

    def known_names(at: int) -> int:
        cells = rows[at][:GLANCE] + rows[at][GLANCE:][-GLANCE:]
        names = [cell for cell in cells if cell[:1] not in "-0123456789" and clean_unit(cell) not in UNITS]
        return sum(known(split_unit(name)[0]) for name in names)

    def names_each_column(at: int) -> bool:
        # pandas leaves the first column without a name.
        return numeric <= words[at] or (not rows[at][0] and {0} < numeric <= words[at] | {0})

    def likeness(at: int) -> tuple[int, bool, bool, bool]:
        return known_names(at), names_each_column(at), not values[at], not _is_units(rows[at])

    if not (body := [at for at in rows if at not in remarks and values[at]]):
        return max(rows, key=lambda at: (known_names(at), len(words[at])))
    numeric = values[body[-1]]
    unworded = (at for at in body if not words[at] & numeric)
    first = next(at for at in unworded if 2 * len(values[at] & numeric) > len(numeric))
    above = [at for at in reversed(rows) if at < first]
    plain = [at for at in above if not rows[at][0].startswith("#") and at not in remarks]
    if above and above[:1] == plain[:1] and all(likeness(above[0])[1:]):
        above = plain  # The lines marked # only describe the table.
    top = max(above, key=likeness, default=None)
    if top is not None and known_names(top):
        return top
    if later := next((at for at in rows if at > first and not values[at] and known_names(at)), None):
        cause = f"line {first + 1} looks like data, but the columns are named in line {later + 1}"
        raise ValueError(f"{cause}; remove the lines above the names")
    if top is None or top in remarks:
        return top if top is not None and len(rows[top]) == len(rows[first]) else None
    if values[top] and len(rows[top]) > 1:
        raise ValueError(f"line {top + 1} may be data or names; put the columns' names in the first line")
    twin = top - 1 in rows.keys() - remarks and len(rows[top - 1]) == len(rows[top])
    if twin and likeness(top - 1) == likeness(top) and names_each_column(top):
        raise ValueError(f"line {top} or line {top + 1} may name the columns; correct or remove the other")
    return top if len(rows[top]) > 1 or lone_column else None


def find_layout(lines: list[str], known: Callable[[str], bool]) -> Layout:
    """Find a table's layout. Of rows that could be the header, it is the one with the most `known` names."""
    separator = _separator(lines)
    rows = {at: _split(line, separator) for at, line in enumerate(lines) if not SEPARATOR_HINT.match(line)}
    rows = {at: cells for at, cells in rows.items() if not all(map(RULED.fullmatch, cells[:MAX_COLUMNS]))}
    if not rows:
        return Layout((), separator, len(lines))
    remarks, last = {at for at in rows if lines[at].startswith(REMARKS)}, rows[max(rows)]
    lone_column = len(last) == 1 or (separator in ", " and bool(NUMBER.fullmatch(separator.join(last))))
    top = _header_line(rows, remarks, known, lone_column)
    below = [at for at in rows if (top is None or at > top) and at not in remarks]
    units: tuple[str, ...] = ()
    if top is None:
        below = below[next(place for place, at in enumerate(below) if any(map(is_value, rows[at]))) :]
        header = [str(column + 1) for column in range(len(rows[below[0]]) - (not rows[below[0]][-1]))]
    else:
        header = rows[top]
        if len(header) == 1 and separator in ", ":  # In a lone column, a comma is a decimal mark.
            separator, rows = ";", {at: _split(lines[at], ";") for at in below}
        if below and _is_units(rows[below[0]]):
            units = tuple(map(clean_unit, rows[below.pop(0)][:MAX_COLUMNS]))
        while len(below) > 1 and _describes(rows[below[0]], rows[below[-1]]):
            del below[0]
    commas = (cell for at in below for cell in rows[at][:GLANCE] if "," in cell)
    decimal = any(re.fullmatch(r"-?[\d.]*\d,\d+", cell) and not ONE_GROUP.fullmatch(cell) for cell in commas)
    return Layout(tuple(header), separator, below[0] if below else len(lines), "," if decimal else ".", units)
