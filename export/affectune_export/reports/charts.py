"""The report's pictures, as SVG that `chart.css` styles. They do not grow with a recording's length."""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from html import escape
from itertools import accumulate, cycle, islice
from typing import Any
from unicodedata import east_asian_width

import numpy as np

from affectune.core.files import checksum
from affectune.core.items import AXES, MEASURES, ROW_SECONDS
from affectune.core.records import STATES
from affectune.core.text import name_key, printable
from affectune_export.reports.conditions import Difference
from affectune_export.reports.report import Chart
from affectune_export.reports.timeline import Timeline, codes_of, commonest_by, means_by, stretches

# In pixels: a page's width, a phone's and a small chart's, the margins, a line of text, and the lanes.
WIDE, NARROW, DIFFERENCES, LEFT, RIGHT, LINE = 880, 360, 440, 40, 24, 17
STRIP, READING, MEASURE, GAP = 16, 96, 40, 5
# The widths of a letter, and of the room for each tick of time.
LETTER, TICK = 7.0, 70
# An 80% interval, in standard deviations.
Z_80 = 1.2816
DAY = 86_400
SVG = "http://www.w3.org/2000/svg"
TICK_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY)
MOST_MARKER_LINES, MOST_KEYS, MOST_COLOURED = 60, 12, 64
# For conditions. The states have green, yellow, orange, blue and grey.
HUES = ("#a99be0", "#c9cc5c", "#ef9fca", "#b8937a", "#c878d8", "#d9737f", "#8a96a8", "#e6c9f2")


def condition_class(name: str) -> str:
    """Name a condition's CSS class, alike in every recording, so that the page can give it one colour."""
    return "c" + checksum(name_key(name).encode(errors="replace"))[:8]


def condition_colours(names: Iterable[str]) -> str:
    """Give the CSS that colours these conditions."""
    pairs = islice(zip(names, cycle(HUES)), MOST_COLOURED)
    return "".join(f".{condition_class(name)}{{fill:{hue}}}" for name, hue in pairs)


def local(utc: float | None, spelling: str = "%Y-%m-%d %H:%M") -> str:
    """Spell Unix seconds in this computer's zone; "" if they are unknown."""
    return datetime.fromtimestamp(round(utc, 2)).astimezone().strftime(spelling) if utc and utc > 0 else ""


def moment(timeline: Timeline, time: float, spelling: str = "%H:%M:%S") -> str:
    """Spell a time, given in seconds from the start: as a time of day if the recording is dated."""
    if not timeline.utc:
        return duration(time)
    day = "%d %b " if timeline.times[-1] - timeline.start > DAY else ""
    return local(timeline.utc + time, day + spelling)


def duration(seconds: float) -> str:
    """Spell seconds as M:SS or H:MM:SS."""
    minutes, second = divmod(math.ceil(seconds - 1e-6), 60)
    return f"{minutes}:{second:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def _escaped(text: str) -> str:
    return escape(printable(" ".join(text.split())))


def _widths(text: str) -> list[float]:
    """Estimate in pixels where each letter ends. Capitals are wider, and Japanese twice as wide."""
    letters = (1 + (east_asian_width(each) in "WF") + 0.3 * each.isupper() for each in text)
    return list(accumulate(LETTER * each for each in letters))


def _shortened(text: str, pixels: float) -> str:
    ends = _widths(text)
    if max(ends, default=0) <= pixels:
        return text
    room = sum(end <= pixels - 2 * LETTER for end in ends)
    return text[:room] + "…" if room > 1 else ""


class Drawing:
    """A picture that grows downward from its title. `top` is where the next part goes."""

    def __init__(self, title: str, width: int) -> None:
        self.title, self.width, self.right, self.top = title, width, width - RIGHT, 0.0
        self.parts: list[str] = []
        self.caption(title, "title")

    def text(self, x: float, y: float, text: str, style: str = "") -> None:
        self.parts.append(f'<text x="{x:.0f}" y="{y:.0f}" class="{style}">{_escaped(text)}</text>')

    def path(self, path: str, style: str, name: str = "") -> None:
        self.parts.append(f'<path class="{style}" d="{path}"><title>{_escaped(name)}</title></path>')

    def line(self, x1: float, y1: float, x2: float, y2: float, style: str) -> None:
        self.path(f"M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}", style)

    def box(self, x: float, y: float, width: float, height: float, style: str, name: str = "") -> None:
        place = f'x="{x:.1f}" y="{y:.0f}" width="{width:.1f}" height="{height:.0f}"'
        self.parts.append(f'<rect class="{style}" {place}><title>{_escaped(name)}</title></rect>')

    def caption(self, text: str, style: str = "") -> None:
        """Add a line of text; with the style `middle`, an axis's title."""
        x = (LEFT + self.right) / 2 if style == "middle" else 0
        self.text(x, self.top + 13, _shortened(text, self.width - LEFT), style)
        self.top += LINE

    def key(self, styles: Mapping[str, str]) -> None:
        """Add a swatch for each name, in its style."""
        x = float(LEFT)
        for name, style in islice(styles.items(), MOST_KEYS):
            shown = _shortened(name, self.right - 2 * LEFT)
            if x + (room := max(_widths(shown), default=0) + 28) > self.width:
                x, self.top = LEFT, self.top + LINE
            self.box(x, self.top + 3, 12, 11, style, name)
            self.text(x + 17, self.top + 12, shown, "faint")
            x += room
        self.top += LINE + GAP

    def svg(self) -> str:
        size = f'viewBox="0 0 {self.width} {self.top:.0f}" width="{self.width}" height="{self.top:.0f}"'
        parts = "".join(['<rect class="paper" width="100%" height="100%"/>', *self.parts])
        return f'<svg xmlns="{SVG}" {size} role="img" aria-label="{_escaped(self.title)}">{parts}</svg>'


class Lanes(Drawing):
    """Lanes under one another on one time axis. Each point is the mean of the rows in its bin."""

    def __init__(self, timeline: Timeline, title: str, width: int, most_bins: int) -> None:
        super().__init__(title, width)
        self.timeline, self.start, self.end = timeline, timeline.start, timeline.times[-1]
        rows = round((self.end - self.start) / ROW_SECONDS)
        rows_a_bin = math.ceil(rows / most_bins)
        self.bins = np.round((timeline.times - timeline.times[0]) / ROW_SECONDS).astype(int) // rows_a_bin
        self.count = self.bins[-1] + 1
        self.edges = self.x(self.start + np.arange(self.count + 1) * rows_a_bin * ROW_SECONDS)

    def x(self, time: Any) -> Any:
        return np.interp(time, (self.start, self.end), (LEFT, self.right))

    def strip(self, title: str, names: np.ndarray, style: Callable[[str], str], named: bool = True) -> None:
        """Show each bin's commonest name. Unless `named`, its height is the share of rows that have any."""
        known, codes = codes_of(names)
        if len(known) == 1:
            return
        self.caption(title)
        shares = np.nan_to_num(means_by(self.bins, codes > 0, self.count, self.timeline.seconds))
        heights = np.full(self.count, STRIP) if named else STRIP * np.ceil(4 * shares) / 4
        commonest = commonest_by(self.bins, known, codes, self.count)
        for first, after in stretches(commonest, heights):
            name, height = commonest[first], heights[first]
            left, width = self.edges[first], self.edges[after] - self.edges[first]
            self.box(left, self.top + STRIP - height, width, height, style(name), name)
            if named and (shown := _shortened(name, width - 4)):
                self.text(left + 3, self.top + 12, shown, "name")
        self.top += STRIP
        if named:
            self.key({name: style(name) for name in dict.fromkeys(commonest) if name})

    def reading(self, axis: str) -> None:
        values, margin = self.timeline.rows[axis], Z_80 * self.timeline.rows[f"{axis}_sd"]
        self._frame(axis.capitalize(), READING, "-1", "+1")
        upper, lower = (self._points(edge, -1, 1, READING) for edge in (values + margin, values - margin))
        outlines = (" ".join([*above, *below[::-1]]) for above, below in zip(upper, lower, strict=True))
        self.path("".join(f"M{each}Z" for each in outlines), "interval")
        self.line(LEFT, self.top + READING / 2, self.right, self.top + READING / 2, "grid")
        self._trace(self.timeline.values(f"rated_{axis}"), -1, 1, READING, "rating")
        self._trace(values, -1, 1, READING, "reading")
        self.top += READING + GAP

    def measure(self, name: str) -> None:
        values = self.timeline.rows[name]
        if not np.isfinite(values).any():
            return
        title, spelling = MEASURES[name]
        number, _, unit = spelling.partition(" ")
        means = means_by(self.bins, values, self.count)
        low, high = np.nanmin(means), np.nanmax(means)
        self._frame(f"{title} ({unit})", MEASURE, number.format(low), number.format(high))
        self._trace(values, low - 1e-6, high + 1e-6, MEASURE, "measure")
        self.top += MEASURE + GAP

    def markers(self) -> None:
        """Show the markers; of several in one pixel, the first."""
        places = {round(self.x(marker.time)): marker for marker in reversed(self.timeline.markers)}
        if not places:
            return
        self.caption("Markers")
        for x, marker in places.items():
            title = f"{moment(self.timeline, marker.time)} {marker.label}"
            self.path(f"M{x} {self.top:.0f}l5 11h-10z", "marker", title)
            if len(places) <= MOST_MARKER_LINES:
                self.line(x, 2 * LINE, x, self.top, "marked")
        self.top += STRIP

    def time_axis(self) -> None:
        span, utc = self.end - self.start, self.timeline.utc
        most = (self.right - LEFT) / (TICK * (1.3 if utc and span > DAY else 1))
        step = next((each for each in TICK_SECONDS if span / each < most), DAY * math.ceil(span / DAY / most))
        # Ticks fall on round times of day, if those are told.
        then = datetime.fromtimestamp(utc or 0)
        shift = (then - datetime(then.year, then.month, then.day)).total_seconds() if utc else 0.0
        spelling = "%H:%M:%S" if step < 60 else "%H:%M" if step < DAY else ""
        for time in np.arange(math.ceil((self.start + shift) / step) * step - shift, self.end + 1e-6, step):
            self.line(self.x(time), self.top - GAP, self.x(time), self.top, "axis")
            self.text(self.x(time), self.top + 12, moment(self.timeline, time, spelling), "middle faint")
        self.top += LINE
        dated = local(utc and utc + self.start, "Time of day, from %Y-%m-%d (UTC%z)")
        self.caption(dated or f"Time since the start ({'h:' * int(self.end >= 3600)}min:s)", "middle")

    def _frame(self, title: str, height: int, low: str, high: str) -> None:
        self.caption(title)
        self.box(LEFT, self.top, self.right - LEFT, height, "lane")
        self.text(LEFT - 4, self.top + 9, high, "end faint")
        self.text(LEFT - 4, self.top + height, low, "end faint")

    def _points(self, values: np.ndarray, low: float, high: float, height: int) -> list[list[str]]:
        """Give the points of each unbroken stretch of bins; a lone bin is drawn from edge to edge."""
        means = means_by(self.bins, values, self.count).clip(low, high)
        ys = (self.top + height * (high - means) / (high - low)).tolist()
        xs = ((self.edges[:-1] + self.edges[1:]) / 2).tolist()
        return [
            [f"{xs[at]:.0f} {ys[at]:.0f}" for at in range(first, last)]
            if last - first > 1
            else [f"{x:.0f} {ys[first]:.0f}" for x in self.edges[first : last + 1]]
            for first, last in stretches(np.isfinite(means))
        ]

    def _trace(self, values: np.ndarray, low: float, high: float, height: int, style: str) -> None:
        if path := "".join("M" + " ".join(points) for points in self._points(values, low, high, height)):
            self.path(path, style)


def timeline_chart(timeline: Timeline, title: str, most_bins: int) -> Chart:
    """Draw a recording, with at most so many points to a line."""
    title, reasons, conditions = f"{title}: the reading over time", timeline.reasons(), timeline.conditions()
    drawn = []
    for width in (WIDE, NARROW):
        lanes = Lanes(timeline, title, width, math.ceil(most_bins * width / WIDE))
        if conditions:
            lanes.strip("Condition", conditions.conditions_at(timeline.times), condition_class)
        lanes.strip("Calibration", np.where(timeline.calibration, "calibration", ""), str, named=False)
        lanes.strip("State", timeline.rows["state"], lambda state: state if state in STATES else "")
        for axis in AXES:
            lanes.reading(axis)
        lanes.key({"reading": "reading", "80% interval": "interval", "own rating": "rating"})
        lanes.strip("No reading", reasons, lambda _: "missing", named=False)
        for name in MEASURES:
            lanes.measure(name)
        lanes.markers()
        lanes.time_axis()
        drawn.append(lanes.svg())
    return Chart(title, *drawn)


def differences_chart(title: str, differences: Mapping[str, Difference], comparisons: int) -> Chart:
    """Draw a line for each condition: every person's difference, and their mean with its two intervals."""
    drawing = Drawing(title, DIFFERENCES)
    reach = math.ceil(10 * max(np.abs(own.each).max(initial=0.05) for own in differences.values())) / 10

    def x(value: float) -> float:
        return np.interp(value, (-reach, reach), (LEFT, drawing.right))

    for name, own in differences.items():
        drawing.caption(f"{_shortened(name, NARROW - LEFT)} (n = {len(own.each)})")
        y, jitter = drawing.top + 13, np.random.default_rng(0)
        drawing.line(x(0), y - 13, x(0), y + 13, "axis")
        for each in own.each:
            place = f'cx="{x(each):.0f}" cy="{y + jitter.uniform(-9, 9):.0f}" r="4"'
            drawing.parts.append(f'<circle class="{condition_class(name)}" {place}/>')
        drawing.line(x(own.mean), y - 7, x(own.mean), y + 7, "bounds")
        for style, count in (("bounds", 1), ("corrected", comparisons)) if len(own.each) > 1 else ():
            low, high = own.interval(count)
            drawing.line(x(low), y, x(high), y, style)
            # An arrow says that the interval goes on.
            for end, back in ((low, 6), (high, -6)):
                if abs(end) > reach:
                    drawing.path(f"M{x(end) + back:.0f} {y - 4}l{-back} 4l{back} 4", style)
        drawing.top += 26
    drawing.line(LEFT, drawing.top, drawing.right, drawing.top, "grid")
    for at in np.linspace(-reach, reach, 5):
        drawing.text(x(at), drawing.top + 14, f"{at:+.2f}" if abs(at) > 1e-9 else "0", "middle faint")
    drawing.top += LINE
    drawing.caption(drawing.title, "middle")
    drawing.caption(f"Dots: people. Bar: 95%. Line: corrected for {comparisons}.", "faint")
    return Chart(title, drawing.svg(), drawing.svg())
