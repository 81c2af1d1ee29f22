"""Tables as people save them, read in blocks."""

import csv
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.sources.files.paths import File, first_lines
from affectune.sources.files.spreadsheet import open_table
from affectune.sources.files.tables.cells import is_missing, parse_number
from affectune.sources.files.tables.dates import DAY_ALONE
from affectune.sources.files.tables.decimals import parse_decimals
from affectune.sources.files.tables.layout import Layout, find_layout, is_remark, is_value
from affectune.sources.limits import MAX_BLANK_LINES, MAX_COLUMNS, MAX_FILE_BYTES, MAX_LINE_CHARS
from affectune.sources.names import STARTS, column_key, identify, is_time, listed, split_time, split_unit

BLOCK_CHARS = 1 << 16
HEAD_LINES, HEAD_ROWS = 100, 20
# Empty cells at the end of a row need no separators, up to this many.
MOST_LEFT_OUT = 64
Parser = Callable[[str], float]


class NamedTime(NamedTuple):
    """A column of times that the user has named."""

    given: str
    at: int
    unit: str


class Table:
    """`header` has the names as written, `keys` their lower-case words, and `units` what followed them."""

    def __init__(
        self,
        path: File,
        expect: Collection[str] = (),
        layout: Layout | None = None,
        recorded: bool = False,
        time: Sequence[str] = (),
    ) -> None:
        """The header is the row that names the `expect`ed keys, or else a time and signals.

        `time` has what the user gave as --time. The first that this table has becomes its `named_time`.

        The recorder ends every line, so in a `recorded` table a line without its end was cut off.
        """
        self.path, self._recorded, self._warned = path, recorded, False
        # For each column of clock times that has one, the column of its dates.
        self.day_of: dict[int, int] = {}
        if layout is None:
            head = self._whole("".join(first_lines(path, HEAD_LINES, BLOCK_CHARS, open_table)), 1)
            named = {split_unit(split_time(given)[0])[0] for given in time}

            def known(key: str) -> bool:
                return key in named or (key in expect if expect else is_time(key) or bool(identify(key)))

            try:
                layout = find_layout(head.removesuffix("\n").split("\n"), known)
            except csv.Error as error:
                raise AffectuneError(f"{path} is no table ({error}); save it as CSV") from None
            except ValueError as error:
                raise AffectuneError(f"{path}: {error}") from None
        if len(layout.header) > MAX_COLUMNS:
            raise AffectuneError(f"{path} is over the limit of {MAX_COLUMNS:,} columns; leave some out")
        self.layout, self.header = layout, layout.header
        names = [split_unit(name) for name in self.header]
        below = dict(enumerate(layout.units))
        self.keys = tuple(key for key, _ in names)
        self.units = tuple(
            unit or ("" if is_missing(below.get(at, "")) else below[at]) for at, (_, unit) in enumerate(names)
        )
        self.named_time: NamedTime | None = None
        for given in time:
            column, unit = split_time(given)
            if (at := self._time_column(column)) is not None:
                self.named_time = NamedTime(given, at, unit)
                break

    def name_spans(self) -> None:
        """Name the columns of a list without a header whose rows are a start, an end and a text."""
        texts = (row[-1] for row in self.head)
        if self.header == ("1", "2", "3") and not all(map(is_value, texts)) and not self.named_time:
            self.header = self.keys = ("start", "end", "condition")

    def column(self, name: str) -> int | None:
        """The place of the column with this name, or else with this number, counted from 1."""
        names = list(map(column_key, self.header))
        if column_key(name) in names:
            return names.index(column_key(name))
        return int(name) - 1 if name.isdecimal() and 0 < int(name[:9]) <= len(names) else None

    def _time_column(self, name: str) -> int | None:
        """Every table has a column 2, so a number is not meant for one whose times are in another."""
        at = self.column(name)
        own = [place for place, key in enumerate(self.keys) if is_time(key) or key in STARTS]
        return None if name.isdecimal() and own and at not in own else at

    @cached_property
    def head(self) -> list[list[str]]:
        """The first rows, to tell what a column holds."""
        return [cells for _, cells in islice(self.rows(), HEAD_ROWS)]

    def names(self) -> str:
        return listed([name for name in self.header if name])

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank: its line number, and a cell for each column."""
        blank = 0
        for line, text in self._texts():
            count = 0
            for count, row in enumerate(self._split(text, line), 1):  # noqa: B007
                yield row
            blank = self._count_blank(blank, text, count)

    def _count_blank(self, before: int, text: str, rows: int) -> int:
        """The lines without a row so far, where a long one counts as several."""
        blank = before + max(text.count("\n") - rows, 0 if rows else len(text) // 64)
        if blank > MAX_BLANK_LINES:
            raise AffectuneError(
                f"{self.path} is over the limit of {MAX_BLANK_LINES:,} blank lines; remove them"
            )
        return blank

    def number(self, cell: str, line: int, column: int, parser: Parser | None = None) -> float:
        """NaN for an empty cell."""
        try:
            return parser(cell) if parser else parse_number(cell, self.layout.decimal)
        except ValueError as error:
            where = f"{self.path}, line {line}, column {self.header[column][:40]!r}"
            raise AffectuneError(f"{where}: {cell[:40]!r} {error}") from None

    def blocks(
        self, columns: Sequence[int], parsers: Mapping[int, Parser] | None = None, logged: bool = False
    ) -> Iterator[np.ndarray]:
        """These columns as numbers, never empty. A `logged` table may have been cut off in its last row."""
        read = partial(self._numbers, columns=list(columns), parsers=dict(parsers or {}))
        blank = 0
        for line, text in self._texts():
            last = ""
            if logged and not text.endswith("\n"):
                whole, end, last = text.rpartition("\n")
                text = whole + end
            block = read(text, line)
            blank = self._count_blank(blank, text, len(block))
            if last.strip():
                line += text.count("\n")
                try:
                    if len(self.header) > 1 and self.layout.separator not in last:
                        raise AffectuneError("only the first cell was written")
                    block = np.concatenate([block, read(last, line)])
                except AffectuneError:
                    self._warn_cut(line)
            if len(block):
                yield block

    def _warn_cut(self, line: int) -> None:
        if not self._warned:
            log.warning("%s: the last line, %d, is unfinished and is left out", self.path, line)
        self._warned = True

    def _whole(self, text: str, line: int) -> str:
        """The text without a last line that a power cut filled with zero bytes. Any others are refused."""
        if text.endswith("\0") or (self._recorded and text[-1:] not in "\n"):
            whole, end, last = text.rpartition("\n")
            if "\0" not in last.rstrip("\0"):
                text = whole + end
                self._warn_cut(line + text.count("\n"))
        if (zero := text.find("\0")) >= 0:
            line += text.count("\n", 0, zero)
            raise AffectuneError(
                f"{self.path}, line {line}: a zero byte, so this is damaged or no UTF-8 text; "
                'remove that line, or save the file again as "CSV UTF-8"'
            )
        return text

    def _texts(self) -> Iterator[tuple[int, str]]:
        """Runs of whole rows, each with the number of its first line."""
        with open_table(self.path) as file:
            for _ in range(self.layout.skip):
                file.readline(MAX_LINE_CHARS)
            line, done = self.layout.skip + 1, 0
            while text := file.read(BLOCK_CHARS):
                text += file.readline(MAX_LINE_CHARS)
                if '"' in text and text.count('"') % 2:  # A quoted cell may hold line ends.
                    for _ in range(HEAD_LINES):
                        text += (more := file.readline(BLOCK_CHARS))
                        if more.count('"') % 2:
                            break
                if len(text) > MAX_LINE_CHARS and max(map(len, text.split("\n"))) >= MAX_LINE_CHARS:
                    raise AffectuneError(
                        f"{self.path} has a line over the limit of {MAX_LINE_CHARS:,} characters; "
                        "save one row on each line"
                    )
                if (done := done + len(text)) > MAX_FILE_BYTES:
                    raise AffectuneError(f"{self.path} unpacks to over {MAX_FILE_BYTES >> 20:,} MB; split it")
                yield line, self._whole(text, line)
                line += text.count("\n")

    def _split(self, text: str, first: int) -> Iterator[tuple[int, list[str]]]:
        width, separator = len(self.header), self.layout.separator
        if text.isspace():
            return
        lines = ("" if is_remark(line) else line.strip(" ") + "\n" for line in text.split("\n"))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        line = first
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells[width:]) or (any(cells) and width - len(cells) > MOST_LEFT_OUT):
                    raise AffectuneError(
                        f"{self.path}, line {line}: {len(cells)} cells under {width} column names; "
                        f"give each column a name and a cell, and quote any cell that holds {separator!r}"
                    )
                if any(cells):
                    yield line, self._dated(cells[:width] + [""] * (width - len(cells)))
                line = first + reader.line_num
        except csv.Error as error:
            raise AffectuneError(f"{self.path}, line {line}: {error}; check its quotation marks") from None

    def _dated(self, cells: list[str]) -> list[str]:
        for clock, day in self.day_of.items():
            if not is_missing(cells[clock]):
                date = DAY_ALONE.fullmatch(cells[day])
                cells[clock] = f"{date[1] if date else cells[day]} {cells[clock]}"
        return cells

    def _numbers(self, text: str, first: int, columns: list[int], parsers: dict[int, Parser]) -> np.ndarray:
        if not text.strip():
            return np.empty((0, len(columns)))
        with suppress(ValueError):
            return self._clean_numbers(text, columns, parsers)
        rows = [
            [self.number(cells[column], line, column, parsers.get(column)) for column in columns]
            for line, cells in self._split(text, first)
        ]
        return np.array(rows, float).reshape(-1, len(columns))

    def _clean_numbers(self, text: str, columns: list[int], parsers: dict[int, Parser]) -> np.ndarray:
        """NumPy's parser, many times faster. A ValueError where it could differ from reading cell by cell."""
        separator, comma = self.layout.separator, self.layout.decimal == ","
        marked = any(mark in text for mark in ("# ", "```", ' "'))
        if self.day_of or marked or (comma and ("." in text or separator == ",")):
            raise ValueError
        text = text.replace(",", ".") if comma else text
        if not parsers and (plain := parse_decimals(text, separator, len(self.header))) is not None:
            return plain[:, columns]
        block = np.loadtxt(
            text.split("\n"),
            delimiter=None if separator == " " else separator,
            usecols=columns,
            converters=cast(Any, parsers),
            encoding="utf-8",
            comments=None,
            quotechar='"',
            ndmin=2,
        )
        if separator == " ":
            extra = len(text.split()) - len(block) * len(self.header)
        else:
            extra = text.count(separator) - len(block) * (len(self.header) - 1)
        trailing = extra == len(block) == text.count(separator + "\n") if extra else True
        if not trailing or ('"' in text and len(block) != text.count("\n")):
            raise ValueError
        return block
