"""Excel and OpenDocument workbooks, through python-calamine, as the text of a table."""

import csv
import io
import re
from datetime import date, timedelta
from functools import lru_cache
from typing import Any, TextIO

from affectune.core.errors import AffectuneError, log, require
from affectune.sources.files.paths import File, check_file, open_bytes, open_zip, reading, seekable
from affectune.sources.limits import MAX_SPREADSHEET_CELLS, MAX_UNPACKED_BYTES
from affectune.sources.names import listed

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
# A sheet of data has a number or a date in its first rows.
FIRST_ROWS = 100
FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>')


def open_workbook(path: File) -> TextIO:
    """Open a workbook's first sheet of numbers, with tabs between its cells."""
    check_file(path, MAX_UNPACKED_BYTES)
    with open_bytes(path) as file:
        return io.TextIOWrapper(io.BytesIO(_text(path, hash(file.read()))), "utf-8")


@lru_cache(maxsize=2)
def _text(path: File, _content: int) -> bytes:
    calamine, text = require("python_calamine", "files"), io.StringIO()
    with reading(path, "a spreadsheet", 'save the sheet as "CSV UTF-8"'):
        if path.suffix.lower() != ".xls":
            _check_size(path)
        book, shown = calamine.load_workbook(seekable(path)), calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == shown]
        sheet = book.get_sheet_by_name(_choose_sheet(path, book, names) if names[1:] else names[0])
        _check_cells(path, sheet.height * sheet.width)
        rows = (map(_cell, row) for row in sheet.iter_rows()) if sheet.height else ()
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _choose_sheet(path: File, book: Any, names: list[str]) -> str:
    tops = {name: book.get_sheet_by_name(name).to_python(nrows=FIRST_ROWS) for name in names}
    numeric = [name for name in names if any(not isinstance(cell, str) for row in tops[name] for cell in row)]
    first, *others = numeric or names[:1]
    if twins := [name for name in others if tops[name][0] == tops[first][0]]:
        alike = f"the same columns in the sheets {listed([first, *twins])}"
        raise AffectuneError(f"{path} has {alike}; join them, or save each in its own file")
    if others:
        log.warning("%s: the sheet %r is read, and not %s", path, first, listed(others))
    return first


def _check_size(path: File) -> None:
    """Refuse a sheet that is too large, before calamine fills the whole rectangle up to its last cell."""
    top = open_zip(path)
    if sum(info.file_size for info in top.members.values()) > MAX_UNPACKED_BYTES:
        raise AffectuneError(f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 20} MB; save the sheet as CSV")
    for member in top.members:
        rows = columns = 0
        with open_bytes(top / str(member)) as file:
            while cells := file.read(1 << 20):
                found = FILLED_CELL.findall(cells)
                rows = max([rows, *(int(row) for _, row in found)])
                for letters in {letters for letters, _ in found}:
                    column = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
                    columns = max(columns, column)
                _check_cells(path, rows * columns)


def _check_cells(path: File, count: int) -> None:
    if count > MAX_SPREADSHEET_CELLS:
        remedy = "delete stray cells far from the table, or save the sheet as CSV"
        raise AffectuneError(f"{path} is over the limit of {MAX_SPREADSHEET_CELLS:,} cells; {remedy}")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if type(value) is date:  # calamine drops the time of one that lies at midnight.
        return f"{value} 00:00:00"
    return _cell(value.total_seconds()) if isinstance(value, timedelta) else " ".join(str(value).split())
