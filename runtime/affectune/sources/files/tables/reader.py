"""Tables as people save them, read in blocks."""

import csv
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial
from itertools import islice
from typing import Any, TextIO

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.sources.files.paths import File, open_text
from affectune.sources.files.tables.cells import DAY_ALONE, is_missing, is_value, parse_number
from affectune.sources.files.tables.layout import REMARKS, Layout, find_layout
from affectune.sources.files.tables.workbook import WORKBOOKS, open_workbook
from affectune.sources.limits import MAX_BLANK_LINES, MAX_COLUMNS, MAX_FILE_BYTES, MAX_LINE_CHARS
from affectune.sources.names import find_time, identify, is_time, listed, split_time, split_unit

BLOCK_CHARS = 1 << 16
HEAD_LINES, HEAD_ROWS = 100, 20
# Empty cells at the end of a row need no separators, up to this many.
MOST_LEFT_OUT = 64
Parser = Callable[[str], float]
_load = partial(np.loadtxt, encoding="utf-8", comments=None, quotechar='"', ndmin=2)


class Table:
    """A table in a text file or a workbook.

    `header` has its columns' names as written, `keys` their lower-case words, and `units` what followed them.

    path: the file.
    expect: the keys that its header should have; by default, those of a time and of signals.
    layout: for a format whose layout is known; otherwise it is found.
    recorded: the recorder wrote it, which ends every line, so a line without its end was cut off.
    time: what the user gave as --time. The first that fits becomes `named_time`, and its column `time`.
    """

    def __init__(
        self,
        path: File,
        expect: Collection[str] = (),
        layout: Layout | None = None,
        recorded: bool = False,
        time: Sequence[str] = (),
    ) -> None:
        self.path, self._recorded, self._warned = path, recorded, False
        # For each column of clock times that has one, the column of its dates.
        self.day_of: dict[int, int] = {}
        self.layout = layout or self._find_layout(expect, time)
        self.header = self.layout.header
        if len(self.header) > MAX_COLUMNS:
            raise self.error(f"is over the limit of {MAX_COLUMNS:,} columns; leave some out")
        names = [split_unit(name) for name in self.header]
        below = {at: unit for at, unit in enumerate(self.layout.units) if not is_missing(unit)}
        self.keys = tuple(key for key, _ in names)
        self.units = [unit or below.get(at, "") for at, (_, unit) in enumerate(names)]
        self.time, self.named_time = find_time(self.header, self.keys, time)

    def _find_layout(self, expect: Collection[str], time: Sequence[str]) -> Layout:
        named = {split_unit(split_time(given)[0])[0] for given in time}

        def known(key: str) -> bool:
            return key in named or (key in expect if expect else is_time(key) or bool(identify(key)))

        with self._open() as file:
            lines = (file.read(BLOCK_CHARS) + file.readline(MAX_LINE_CHARS)).split("\n", HEAD_LINES)
        head = self._whole("\n".join(lines[:HEAD_LINES]) + "\n" * len(lines[HEAD_LINES:]), 1)
        try:
            return find_layout(head.removesuffix("\n").split("\n"), known)
        except csv.Error as error:
            raise self.error(f"is no table ({error}); save it as CSV") from None
        except ValueError as error:
            raise AffectuneError(f"{self.path}: {error}") from None

    def error(self, problem: str, line: int = 0) -> AffectuneError:
        """Make the error that names this file, and perhaps a line of it."""
        return AffectuneError(f"{self.path}, line {line}: {problem}" if line else f"{self.path} {problem}")

    def name_spans(self) -> None:
        """Name the columns of a list without a header whose rows are a start, an end and a text."""
        unnamed = self.header == ("1", "2", "3") and self.time is None
        if unnamed and not all(is_value(row[2]) for row in self.head):
            self.header = self.keys = ("start", "end", "condition")

    @cached_property
    def head(self) -> list[list[str]]:
        """The first rows, to tell what a column holds."""
        return [cells for _, cells in islice(self.rows(), HEAD_ROWS)]

    def names(self) -> str:
        """List the columns for a message."""
        return listed([name for name in self.header if name])

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that is not blank: its line number, and a cell for each column."""
        blank = 0
        for line, text in self._texts():
            count = 0
            for count, row in enumerate(self._split(text, line), 1):  # noqa: B007
                yield row
            blank = self._count_blank(blank, text, count)

    def number(self, cell: str, line: int, column: int, parser: Parser | None = None) -> float:
        """Parse one cell, or give NaN for an empty one. An error names its line and column."""
        try:
            return parser(cell) if parser else parse_number(cell, self.layout.decimal)
        except ValueError as error:
            where = f"{self.path}, line {line}, column {self.header[column][:40]!r}"
            raise AffectuneError(f"{where}: {cell[:40]!r} {error}") from None

    def blocks(
        self, columns: Sequence[int], parsers: Mapping[int, Parser] | None = None, logged: bool = False
    ) -> Iterator[np.ndarray]:
        """Yield these columns as numbers, shape (rows, columns), never empty.

        `parsers` are for columns that hold no plain numbers. A `logged` table may be cut off in its last row.
        """
        blank = 0
        for line, text in self._texts():
            end = text.rfind("\n") + 1 if logged else len(text)
            block, last = self._numbers(text[:end], line, columns, parsers or {}), text[end:]
            blank = self._count_blank(blank, text, len(block))
            if last.strip():
                line += text.count("\n")
                try:
                    if len(self.header) > 1 and self.layout.separator not in last:
                        raise AffectuneError("only the first cell was written")
                    block = np.concatenate([block, self._numbers(last, line, columns, parsers or {})])
                except AffectuneError:
                    self._warn_cut(line)
            if len(block):
                yield block

    def _open(self) -> AbstractContextManager[TextIO]:
        is_workbook = self.path.suffix.lower() in WORKBOOKS
        return open_workbook(self.path) if is_workbook else open_text(self.path)

    def _count_blank(self, before: int, text: str, rows: int) -> int:
        """Add up the lines without a row, where a long one counts as several."""
        blank = before + max(text.count("\n") - rows, 0 if rows else len(text) // 64)
        if blank > MAX_BLANK_LINES:
            raise self.error(f"is over the limit of {MAX_BLANK_LINES:,} blank lines; remove them")
        return blank

    def _warn_cut(self, line: int) -> None:
        if not self._warned:
            log.warning("%s: the last line, %d, is unfinished and is left out", self.path, line)
        self._warned = True

    def _whole(self, text: str, line: int) -> str:
        """Drop a last line that a power cut filled with zero bytes, and refuse any others."""
        cut, end = text.endswith("\0") or (self._recorded and text[-1:] not in "\n"), text.rfind("\n") + 1
        if cut and "\0" not in text[end:].rstrip("\0"):
            text = text[:end]
            self._warn_cut(line + text.count("\n"))
        if (zero := text.find("\0")) >= 0:
            remedy = 'remove that line, or save the file again as "CSV UTF-8"'
            line += text.count("\n", 0, zero)
            raise self.error(f"a zero byte, so this is damaged or no UTF-8 text; {remedy}", line)
        return text

    def _texts(self) -> Iterator[tuple[int, str]]:
        """Yield runs of whole rows, each with the number of its first line."""
        with self._open() as file:
            for _ in range(self.layout.skip):
                file.readline(MAX_LINE_CHARS)
            line, done = self.layout.skip + 1, 0
            while text := file.read(BLOCK_CHARS) + file.readline(MAX_LINE_CHARS):
                if '"' in text and text.count('"') % 2:  # A quoted cell may hold line ends.
                    for _ in range(HEAD_LINES):
                        text += (more := file.readline(BLOCK_CHARS))
                        if more.count('"') % 2:
                            break
                if len(text) > MAX_LINE_CHARS and max(map(len, text.split("\n"))) >= MAX_LINE_CHARS:
                    raise self.error(f"has a line of over {MAX_LINE_CHARS:,} characters; save a row a line")
                if (done := done + len(text)) > MAX_FILE_BYTES:
                    raise self.error(f"unpacks to over {MAX_FILE_BYTES >> 20:,} MB; split it")
                yield line, self._whole(text, line)
                line += text.count("\n")

    def _split(self, text: str, first: int) -> Iterator[tuple[int, list[str]]]:
        if text.isspace():
            return
        width, separator, line = len(self.header), self.layout.separator, first
        lines = ("" if each.startswith(REMARKS) else each.strip(" ") + "\n" for each in text.split("\n"))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells[width:]) or (any(cells) and width - len(cells) > MOST_LEFT_OUT):
                    remedy = f"give each column a name and a cell, and quote cells that hold {separator!r}"
                    raise self.error(f"{len(cells)} cells under {width} column names; {remedy}", line)
                if any(cells):
                    yield line, self._dated(cells[:width] + [""] * (width - len(cells)))
                line = first + reader.line_num
        except csv.Error as error:
            raise self.error(f"{error}; check its quotation marks", line) from None

    def _dated(self, cells: list[str]) -> list[str]:
        for clock, day in self.day_of.items():
            if not is_missing(cells[clock]):
                date = DAY_ALONE.fullmatch(cells[day])
                cells[clock] = f"{date[1] if date else cells[day]} {cells[clock]}"
        return cells

    def _numbers(self, text: str, first: int, columns: Sequence[int], parsers: Any) -> np.ndarray:
        with suppress(ValueError):
            return self._clean_numbers(text, columns, parsers)
        rows = [
            [self.number(cells[column], line, column, parsers.get(column)) for column in columns]
            for line, cells in self._split(text, first)
        ]
        return np.array(rows, float).reshape(-1, len(columns))

    def _clean_numbers(self, text: str, columns: Sequence[int], parsers: Any) -> np.ndarray:
        """Parse with NumPy, many times faster. A ValueError where that could differ from cell by cell."""
        separator, comma = self.layout.separator, self.layout.decimal == ","
        # Looking for one character is many times faster than for two.
        marked = any(mark[0] in text and mark in text for mark in (*REMARKS, ' "'))
        if self.day_of or marked or not text.strip() or (comma and ("." in text or separator == ",")):
            raise ValueError
        text = text.replace(",", ".") if comma else text
        lines, delimiter = text.split("\n"), separator.strip(" ") or None
        block = _load(lines, delimiter=delimiter, usecols=columns, converters=parsers)
        if separator == " ":
            extra = len(text.split()) - len(block) * len(self.header)
        else:
            extra = text.count(separator) - len(block) * (len(self.header) - 1)
        trailing = extra == len(block) == text.count(separator + "\n") if extra else True
        if not trailing or ('"' in text and len(block) != text.count("\n")):
            raise ValueError
        return block
