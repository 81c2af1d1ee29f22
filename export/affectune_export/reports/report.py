"""A report of experiments: built once, then shown as terminal text, JSON or one self-contained HTML page."""

import dataclasses
import io
import json
import logging
import math
import os
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, Literal

from affectune import __version__
from affectune.core.errors import log, require
from affectune.core.files import refuse_overwrite, write_atomic
from affectune.core.text import printable

FORMAT_VERSION = 2
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#999999")
TIME = re.compile(r"[\d:]+")
HERE = Path(__file__).parent
PAGE, STYLE, CHART_STYLE = ((HERE / name).read_text() for name in ("page.html", "style.css", "chart.css"))


@dataclass(frozen=True)
class ResultTable:
    """A table, for the terminal, the page and JSON."""

    title: str
    columns: Sequence[str]
    # Text, whole numbers or floats. None and NaN show as a dash, and are null in JSON.
    rows: Sequence[Sequence[Any]]
    # How floats are shown: one format for all, or one for each column. JSON keeps every digit.
    formats: str | Sequence[str] = ".2f"

    def cells(self) -> list[list[str]]:
        """Spell the header and the rows."""
        formats = [self.formats] * len(self.columns) if isinstance(self.formats, str) else self.formats
        rows = [[_shown(*pair) for pair in zip(row, formats, strict=True)] for row in _plain(self.rows)]
        return [list(self.columns), *rows]

    def text(self) -> str:
        cells = [[printable(cell) for cell in row] for row in self.cells()]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells]
        return "\n".join([printable(self.title), *lines] if self.title else lines)

    def html(self) -> str:
        # Words go to the left, and numbers, times among them, to the right.
        first = self.rows[0] if self.rows else self.columns
        words = [isinstance(cell, str) and not TIME.fullmatch(cell) for cell in first]
        styles = [' class="words"' if left else "" for left in (True, *words[1:])]
        rows = []
        for number, row in enumerate(self.cells()):
            tag = "td" if number else "th"
            cells = (f"<{tag}{style}>{escape(cell)}</{tag}>" for cell, style in zip(row, styles, strict=True))
            rows.append(f"<tr>{''.join(cells)}</tr>")
        return f"<table><thead>{rows[0]}</thead>" + "\n".join(rows[1:]) + "</table>"


@dataclass(frozen=True)
class Plot:
    """Series of numbers, drawn on the page and kept in JSON. The terminal skips it."""

    title: str
    kind: Literal["line", "bar", "scatter"]
    x_label: str
    y_label: str
    # Each series' name, with its x and y values. Bars share one list of names as x.
    series: Mapping[str, tuple[Any, Any]]
    log_x: bool = False
    # Draw the line y = x, to show on which side a point falls.
    diagonal: bool = False

    def html(self) -> str:
        matplotlib = require("matplotlib", "plot")
        settings = {"svg.fonttype": "none", "svg.hashsalt": self.title, "text.parse_math": False}
        with matplotlib.rc_context({**settings, "font.size": 9}):
            figure = require("matplotlib.figure", "plot").Figure((4.7, 3.3), layout="constrained")
            self._draw(figure)
            page = io.StringIO()
            figure.savefig(page, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return "<svg" + page.getvalue().partition("<svg")[2]

    def _draw(self, figure: Any) -> None:
        axes = figure.subplots()
        drawn = []
        for number, (x, y) in enumerate(self.series.values()):
            colour = COLOURS[number % len(COLOURS)]
            if self.kind == "bar":
                width = 0.8 / len(self.series)
                places = [place - 0.4 + width * (number + 0.5) for place in range(len(x))]
                drawn.append(axes.bar(places, y, width, color=colour))
                slant = {"rotation": 35, "ha": "right"} if sum(len(str(name)) for name in x) > 40 else {}
                axes.set_xticks(range(len(x)), [printable(str(name)) for name in x], **slant)
            else:
                drawn += axes.plot(x, y, "o-" if self.kind == "line" else "o", color=colour, markersize=4)
        if self.log_x:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
        if self.diagonal:
            start = axes.get_xlim()[0]
            axes.axline((start, start), slope=1, color="#999999", linewidth=0.8)
        axes.set(xlabel=printable(self.x_label), ylabel=printable(self.y_label))
        axes.spines[["top", "right"]].set_visible(False)
        if len(self.series) > 1:
            names = [printable(name) for name in self.series]
            figure.legend(drawn, names, loc="outside upper center", ncols=2, frameon=False)


@dataclass(frozen=True)
class Chart:
    """A picture that is already drawn: for a page's width and for a phone's, each as SVG without a style."""

    title: str
    wide: str
    narrow: str

    def svg(self, style: str = "", narrow: bool = False) -> str:
        """Give SVG that stands alone. `style` is further CSS."""
        drawn = self.narrow if narrow else self.wide
        return drawn.replace(">", f"><style>{CHART_STYLE}{style}</style>", 1)


class Bold(str):
    """A paragraph that a page shows in bold."""


# A string is a paragraph.
Part = str | ResultTable | Plot | Chart


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Report:
    """Sections under a title."""

    title: str
    sections: Sequence[Section]

    def text(self) -> str:
        blocks = [printable(self.title)]
        for section in self.sections:
            parts = [part for part in section.parts if isinstance(part, str | ResultTable)]
            blocks += [f"== {printable(section.title)} =="] if parts else []
            blocks += [textwrap.fill(printable(p), 100) if isinstance(p, str) else p.text() for p in parts]
        return "\n\n".join(blocks)

    def json(self) -> str:
        content = {"version": FORMAT_VERSION, "affectune": __version__, **_plain(self)}
        return json.dumps(content, indent=1, ensure_ascii=False) + "\n"

    def html(self, style: str = "") -> str:
        """Give the page, with `style` as further CSS for its charts. It runs no script and loads nothing."""
        lines = []
        for section in self.sections:
            lines += [f"<h2>{escape(section.title)}</h2>", *(_html(part, style) for part in section.parts)]
        return PAGE.format(title=escape(self.title), style=STYLE, sections="\n".join(lines))

    def save(self, paths: tuple[Path, Path]) -> None:
        """Write to the paths from `report_paths`."""
        write_atomic(paths[1], self.json().encode(errors="replace"))
        write_atomic(paths[0], self.html().encode(errors="replace"))


def _html(part: Part, style: str) -> str:
    """Give a paragraph, or a figure under its title."""
    if isinstance(part, str):
        return f"<p><b>{escape(part)}</b></p>" if isinstance(part, Bold) else f"<p>{escape(part)}</p>"
    if isinstance(part, Chart):
        return f'<div class="wide">{part.svg(style)}</div><div class="narrow">{part.svg(style, True)}</div>'
    return f"<figure><figcaption>{escape(part.title)}</figcaption>{part.html()}</figure>"


@contextmanager
def noted(*sources: str | Path, held_back: bool = False) -> Iterator[Collection[str]]:
    """Gather for a page what is logged meanwhile, once each and without the folders above `sources`."""
    notes: dict[str, None] = {}
    level, shown = log.level, math.inf if held_back else log.getEffectiveLevel()

    def keep(record: logging.LogRecord) -> bool:
        # Training only tells its progress, unless it warns.
        if record.levelno >= logging.WARNING or "affectune_export" not in Path(record.pathname).parts:
            notes[without_folders(record.getMessage(), *sources)] = None
        return record.levelno >= shown

    log.addFilter(keep)
    log.setLevel(logging.INFO)
    try:
        yield notes
    finally:
        log.removeFilter(keep)
        log.setLevel(level)


def without_folders(text: str, *sources: str | Path) -> str:
    """Take the folders above some sources out of a message, since pages are passed on."""
    paths = [Path(str(source).removeprefix("labels=")) for source in sources]
    folders = {folder for path in paths for folder in (*path.absolute().parents[:-1], *path.parents[:-1])}
    for folder in sorted(folders, reverse=True):
        text = re.sub(rf"(?<![\w./]){re.escape(f'{folder}{os.sep}')}", "", text)
    return text


def report_paths(name: Path, force: bool = False) -> tuple[Path, Path]:
    """Give NAME.html and NAME.json, checked to be free. Call it first, so that a refusal costs no work."""
    require("matplotlib", "plot")
    if name.is_dir():
        name /= "report"
    stem = name.stem if name.suffix.lower() in (".html", ".json") else name.name
    paths = name.with_name(f"{stem}.html"), name.with_name(f"{stem}.json")
    for path in paths:
        refuse_overwrite(path, force)
    return paths


def _plain(value: Any) -> Any:
    """Give the same data in JSON's types."""
    if dataclasses.is_dataclass(value):
        return {"type": type(value).__name__.lower().removeprefix("result"), **_plain(vars(value))}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _shown(cell: Any, float_format: str) -> str:
    return "-" if cell is None else format(cell, float_format) if isinstance(cell, float) else str(cell)
