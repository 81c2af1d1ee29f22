"""The live view in a terminal: a block of text that is redrawn in place, with the plane and meters."""

import logging
import os
import shutil
import sys
import textwrap
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import zip_longest

from affectune.core.errors import AffectuneError, log
from affectune.core.files import write_all
from affectune.core.items import AXES, Estimate
from affectune.core.text import printable
from affectune.ui.sensors import STALE_SECONDS, Sensors, SensorStatus

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"
ERASE_BELOW = "\r\x1b[J"
PLANE_COLUMNS, PLANE_ROWS = 27, 11
PLANE_WIDTH = PLANE_COLUMNS + 2
# Below the plane, where no mark can print over it.
SIDES = " ← unpleasant     pleasant →"
TITLE_WIDTH, BAR_WIDTH = 16, 10
GRADE_STYLES = {"good": GREEN, "weak": YELLOW, "unusable": YELLOW, "lost": RED}
BOLD_CYAN = f"{BOLD};{CYAN}"
TRACE_ROWS, TRAIL_ROWS = 120, 20
FRAME_SECONDS = 0.1
LEVELS = "▁▂▃▄▅▆▇█"


def styled(text: str, style: str) -> str:
    return text if os.environ.get("NO_COLOR") else f"\x1b[{style}m{text}\x1b[0m"


def plane(marks: Iterable[tuple[float, float, str]]) -> list[str]:
    """The framed valence-arousal plane, with one-character marks at (valence, arousal); later ones on top."""
    grid = [list(f"{'│':^{PLANE_COLUMNS}}") for _ in range(PLANE_ROWS)]
    grid[PLANE_ROWS // 2] = list(f"{'┼':─^{PLANE_COLUMNS}}")
    for valence, arousal, mark in marks:
        grid[step(-arousal, PLANE_ROWS)][step(valence, PLANE_COLUMNS)] = mark
    top, bottom = f"╭{' energetic ':─^{PLANE_COLUMNS}}╮", f"╰{' quiet ':─^{PLANE_COLUMNS}}╯"
    return [top, *(f"│{''.join(line)}│" for line in grid), bottom, SIDES]


def step(value: float, steps: int) -> int:
    """Which of `steps` places stands for a value from -1 to 1."""
    return round((min(max(value, -1), 1) + 1) / 2 * (steps - 1))


def meters(sensors: Sequence[SensorStatus], width: int) -> list[str]:
    """A line for each sensor: its quality, or why it is unusable. A long reason takes more lines."""
    titles = [printable(sensor.title)[:TITLE_WIDTH] for sensor in sensors]
    indent = max(map(len, titles), default=0) + 2
    lines = []
    for title, sensor in zip(titles, sensors, strict=True):
        text = printable(f"{sensor.word}. {sensor.advice}" if sensor.advice else sensor.word)
        if sensor.quality:
            text = f"{'■' * round(BAR_WIDTH * sensor.quality):·<{BAR_WIDTH}} {text}"
        for at, line in enumerate(textwrap.wrap(text, max(width - indent, BAR_WIDTH + 5))):
            lines.append(("" if at else title).ljust(indent) + styled(line, GRADE_STYLES[sensor.grade]))
    return lines


def packed(phrases: Iterable[str], width: int) -> list[str]:
    """As few lines as hold the phrases, none of which is split."""
    lines: list[str] = []
    for phrase in phrases:
        if lines and len(joined := f"{lines[-1]} · {phrase}") <= width:
            lines[-1] = joined
        else:
            lines.append(phrase)
    return lines


def beside(left: Sequence[str], right: Sequence[str]) -> list[str]:
    """A plane with text to its right."""
    return [f"{first:<{PLANE_WIDTH}}  {second}" for first, second in zip_longest(left, right, fillvalue="")]


def size() -> tuple[int, int]:
    """Columns and rows. A serial console reports zeros, which Python 3.10 passes on."""
    columns, rows = shutil.get_terminal_size()
    return columns or 80, rows or 24


class Screen:
    """Redraws a block of lines in place. The cursor rests above it, so that messages pile up over it."""

    def __init__(self) -> None:
        self._shown: Sequence[str] = ()
        log.addFilter(self._make_room)

    def show(self, lines: Sequence[str]) -> None:
        lines = lines[: max(size()[1] - 1, 1)]
        if lines != self._shown:
            self._shown = lines
            # Wrapping is off meanwhile, since it would spoil the count of lines to go back up.
            block = "".join(f"\r\n\x1b[2K{line}" for line in lines)
            self._send(f"\x1b[?7l\r\x1b[2K{block}\x1b[J\x1b[?7h\r\x1b[{len(lines)}A")

    def close(self, keep: bool = True) -> None:
        log.removeFilter(self._make_room)
        self._send("\r\n" * (len(self._shown) + 1) if keep and self._shown else ERASE_BELOW)

    def _make_room(self, record: logging.LogRecord) -> bool:
        if self._shown and sys.stderr.isatty():
            self._shown = ()
            self._send(ERASE_BELOW)
        return True

    def _send(self, text: str) -> None:
        write_all(sys.stdout.fileno(), text.encode(sys.stdout.encoding, "replace"))


class TerminalView:
    """Shows each person's reading as a point on the plane, with its traces, sensors and measures."""

    def __init__(self, _target: str = "", _delivery: object = None) -> None:
        if not sys.stdout.isatty():
            raise AffectuneError("the live view needs a terminal; use --out - or --out FILE.csv")
        self._screen, self._drawn = Screen(), 0.0
        # The rows and sensors of those who were in the last row.
        self._people: dict[str | None, tuple[deque[Estimate], Sensors]] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._watch_age, name="terminal", daemon=True).start()

    def write(self, rows: Sequence[Estimate]) -> None:
        with self._lock:
            names = [row.person for row in rows if row.time == rows[-1].time] or self._people
            self._people = {
                name: self._people.get(name) or (deque(maxlen=TRACE_ROWS), Sensors()) for name in names
            }
            for name, (trace, sensors) in self._people.items():
                trace.extend(own := [row for row in rows if row.person == name])
                sensors.update(own)
            if time.monotonic() - self._drawn >= FRAME_SECONDS:
                self._draw()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self._draw()
            self._screen.close()

    def _watch_age(self) -> None:
        """Redraw when rows stop coming: the last one must not stay on show as the present."""
        while not self._closed.wait(STALE_SECONDS / 2):
            with self._lock, suppress(OSError):
                if not self._closed.is_set():
                    self._draw()

    def _draw(self) -> None:
        self._drawn, several = time.monotonic(), len(self._people) > 1
        marks, text = [], []
        for number, (name, (trace, sensors)) in enumerate(self._people.items(), 1):
            rows, now, mark = list(trace), sensors.present, str(number % 10) if several else "●"
            marks += [
                (row.valence, row.arousal, styled(mark, BOLD_CYAN) if row is now else styled("·", CYAN))
                for row in rows[-1 if several else -TRAIL_ROWS :]
                if row.valence is not None and row.arousal is not None
            ]
            whose = printable(name or "generic model")
            text += [f"{mark} {whose}  " * several + _words(now), *_details(rows, sensors, brief=several)]
        if text:
            minutes, seconds = divmod(int(rows[-1].time), 60)
            heading = f"{minutes}:{seconds:02} · {'' if several else f'{whose} · '}Ctrl-C stops"
            self._screen.show(beside(plane(marks), [styled(heading, DIM), *text]))


def _words(row: Estimate | None) -> str:
    """Give the state and the mood. The state needs some seconds of evidence, so it lags the point."""
    if not row:
        return ""
    state = f"lately {styled(row.state, BOLD)}" if row.state else "no word yet" if row.encoders else ""
    return f"{state}  mood: {row.mood}".lstrip() if row.mood else state


def _details(rows: Sequence[Estimate], sensors: Sensors, brief: bool) -> list[str]:
    """Lay out one person's numbers, sensors and measures, and unless it must be `brief`, their traces."""
    width, text = max(size()[0] - PLANE_WIDTH - 3, 1), []
    for axis, colour in zip(AXES, (CYAN, YELLOW), strict=True):
        text.append(f"{axis}  {styled(_reading(sensors.present, axis), BOLD)}")
        if not brief:
            trace = [getattr(row, axis) for row in rows[-width:]]
            levels = (" " if past is None else LEVELS[step(past, len(LEVELS))] for past in trace)
            text.append(styled("".join(levels), colour))
    return [
        *text,
        *meters(sensors.listed(), width),
        *packed(map(" ".join, sensors.measures().items()), width),
        "",
    ]


def _reading(row: Estimate | None, axis: str) -> str:
    if not row or not row.encoders:
        return "no usable signal"
    if (value := getattr(row, axis)) is None:
        return "not read by this model"
    return f"{value:+.2f}  sd {getattr(row, f'{axis}_sd'):.2f}"
