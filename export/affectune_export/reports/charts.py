"""The report's pictures, as SVG that `style.css` styles. They do not grow with a recording's length."""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from html import escape
from itertools import cycle
from typing import Any

import numpy as np

from affectune.core.files import checksum
from affectune.core.items import AXES, MEASURES, ROW_SECONDS
from affectune.core.records import STATES
from affectune.core.text import name_key
from affectune_export.reports.conditions import Difference
from affectune_export.reports.report import COLOURS, Chart
from affectune_export.reports.timeline import Timeline, codes_of, commonest_by, means_by, stretches

# In pixels, at full size.
WIDTH, LEFT, RIGHT = 960, 130, 940
STRIP, READING, MEASURE, GAP = 16, 110, 46, 10
LETTER = 6.8
# An 80% interval, in standard deviations.
Z_80 = 1.2816
TICK_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
MOST_TICKS, DAY = 9, 86_400
# A longer recording with a date is told by the clock.
CLOCK_FROM_SECONDS = 4 * 3600
MOST_MARKER_LINES = 60


def condition_class(name: str) -> str:
    """Name a condition's CSS class, alike in every recording, so that the page can give it one colour."""
    return "c" + checksum(name_key(name).encode(errors="replace"))[:8]


def condition_colours(names: Iterable[str]) -> str:
    """Give the CSS that colours these conditions."""
    pairs = zip(names, cycle(COLOURS[:6]))
    return "".join(f".{condition_class(name)}{{--colour:{colour}}}" for name, colour in pairs)


def by_the_clock(timeline: Timeline) -> bool:
    return timeline.utc is not None and timeline.times[-1] - timeline.times[0] > CLOCK_FROM_SECONDS


def moment(timeline: Timeline, time: float, spelling: str = "%H:%M:%S") -> str:
    """Spell a time, given in seconds from the start: as a time of day if the recording is told so."""
    if timeline.utc is None or not by_the_clock(timeline):
        return duration(time)
    day = "%d %b " if timeline.times[-1] - timeline.times[0] > DAY else ""
    return datetime.fromtimestamp(timeline.utc + time).strftime(day + spelling)


def duration(seconds: float) -> str:
    """Spell seconds as M:SS or H:MM:SS."""
    minutes, second = divmod(math.ceil(seconds - 1e-6), 60)
    return f"{minutes}:{second:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}">{escape(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<path class="{style}" d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}"/>'


def _shortened(name: str, pixels: float) -> str:
    room = int(pixels / LETTER)
    if len(name) <= room:
        return name
    return name[: room - 1] + "…" if room > 3 else ""


def _chart(title: str, parts: list[str], width: int, height: float) -> Chart:
    size = f'viewBox="0 0 {width} {height:.0f}" width="{width}"'
    return Chart(title, f'<svg {size} role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>')


class Lanes:
    """Lanes under one another on one time axis. Each point is the mean of the rows in its bin."""

    def __init__(self, timeline: Timeline, most_bins: int) -> None:
        self.timeline, self.top = timeline, 4.0
        self.parts: list[str] = []
        self.start, self.end = timeline.times[0] - ROW_SECONDS, timeline.times[-1]
        rows = round((self.end - self.start) / ROW_SECONDS)
        rows_a_bin = math.ceil(rows / most_bins)
        self.bins = np.round((timeline.times - timeline.times[0]) / ROW_SECONDS).astype(int) // rows_a_bin
        self.count = self.bins[-1] + 1
        self.edges = self.x(self.start + np.arange(self.count + 1) * rows_a_bin * ROW_SECONDS)

    def x(self, time: Any) -> Any:
        return np.interp(time, (self.start, self.end), (LEFT, RIGHT))

    def strip(self, title: str, names: np.ndarray, style: Callable[[str], str], named: bool = True) -> None:
        """Show each bin's commonest name. Unless `named`, its height is the share of rows that have any."""
        if (names == "").all():
            return
        shares = np.nan_to_num(means_by(self.bins, names != "", self.count, self.timeline.seconds))
        heights = np.full(self.count, STRIP) if named else STRIP * np.ceil(4 * shares) / 4
        commonest = commonest_by(self.bins, *codes_of(names), self.count)
        for first, after in stretches(commonest, heights):
            name, height = commonest[first], heights[first]
            left, width = self.edges[first], self.edges[after] - self.edges[first]
            self.parts.append(
                f'<rect class="{style(name)}" x="{left:.1f}" y="{self.top + STRIP - height:.0f}" '
                f'width="{width:.1f}" height="{height:.0f}"><title>{escape(name)}</title></rect>'
            )
            if named and (shown := _shortened(name, width - 4)):
                self.parts.append(_text(left + 3, self.top + 12, shown, "name"))
        self.parts.append(_text(0, self.top + 12, title))
        self.top += STRIP + GAP / 2

    def reading(self, axis: str) -> None:
        values, margin = self.timeline.rows[axis], Z_80 * self.timeline.rows[f"{axis}_sd"]
        self._frame(axis.capitalize(), READING, "-1", "+1")
        self.parts.append(_line(LEFT, self.top + READING / 2, RIGHT, self.top + READING / 2, "grid"))
        upper, lower = (self._points(edge, -1, 1, READING) for edge in (values + margin, values - margin))
        outlines = (" ".join([*above, *below[::-1]]) for above, below in zip(upper, lower, strict=True))
        self.parts.append(f'<path class="interval" d="{"".join(f"M{each}Z" for each in outlines)}"/>')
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
        self._frame(title, MEASURE, number.format(low), number.format(high))
        self.parts.append(_text(0, self.top + MEASURE / 2 + 17, unit, "faint"))
        self._trace(values, low - 1e-6, high + 1e-6, MEASURE, "measure")
        self.top += MEASURE + GAP

    def markers(self) -> None:
        """Show the markers; of several in one pixel, the first."""
        places = {round(self.x(marker.time)): marker for marker in reversed(self.timeline.markers)}
        for x, marker in places.items():
            title = escape(f"{moment(self.timeline, marker.time)} {marker.label}")
            self.parts.append(
                f'<path class="marker" d="M{x} {self.top + 2:.0f}l5 11h-10z"><title>{title}</title></path>'
            )
            if len(places) <= MOST_MARKER_LINES:
                self.parts.append(_line(x, 4, x, self.top, "marked"))
        if places:
            self.parts.append(_text(0, self.top + 12, "Markers"))
            self.top += STRIP

    def time_axis(self) -> None:
        span, clock = self.end - self.start, by_the_clock(self.timeline)
        whole_days = DAY * math.ceil(span / DAY / MOST_TICKS)
        step = next((each for each in TICK_SECONDS if span / each < MOST_TICKS), whole_days)
        # Ticks fall on round times of day, if those are told.
        then = datetime.fromtimestamp(self.timeline.utc or 0)
        shift = (then - datetime(then.year, then.month, then.day)).total_seconds() if clock else 0.0
        for time in np.arange(math.ceil((self.start + shift) / step) * step - shift, self.end + 1e-6, step):
            x = self.x(time)
            self.parts.append(_line(x, self.top - 4, x, self.top + 2, "axis"))
            self.parts.append(_text(x, self.top + 15, moment(self.timeline, time, "%H:%M"), "middle faint"))
        self.parts.append(_text(0, self.top + 15, "Time of day" if clock else "Since the start", "faint"))
        self.top += 22

    def _frame(self, title: str, height: int, low: str, high: str) -> None:
        self.parts += [
            f'<rect class="lane" x="{LEFT}" y="{self.top:.0f}" width="{RIGHT - LEFT}" height="{height}"/>',
            _text(0, self.top + height / 2 + 3, title),
            _text(LEFT - 5, self.top + 9, high, "end faint"),
            _text(LEFT - 5, self.top + height, low, "end faint"),
        ]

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
            self.parts.append(f'<path class="{style}" d="{path}"/>')


def timeline_chart(timeline: Timeline, most_bins: int) -> Chart:
    """Draw a recording, with at most so many points to a line."""
    lanes = Lanes(timeline, most_bins)
    if conditions := timeline.conditions():
        lanes.strip("Condition", conditions.conditions_at(timeline.times), condition_class)
    lanes.strip("Calibration", np.where(timeline.calibration, "calibration", ""), str, named=False)
    lanes.strip("State", timeline.rows["state"], lambda state: state if state in STATES else "")
    for axis in AXES:
        lanes.reading(axis)
    lanes.strip("No reading", timeline.reasons(), lambda _: "missing", named=False)
    for name in MEASURES:
        lanes.measure(name)
    lanes.markers()
    lanes.time_axis()
    return _chart("The reading and the measures over time", lanes.parts, WIDTH, lanes.top)


def differences_chart(title: str, differences: Mapping[str, Difference]) -> Chart:
    """Draw a line for each condition: every person's difference, and their mean with its interval."""
    width, left, right, pitch = 460, 130, 445, 34
    reach = max(np.abs(each.each).max(initial=0.05) for each in differences.values())
    reach = math.ceil(reach * 10) / 10

    def x(value: float) -> float:
        return np.interp(value, (-reach, reach), (left, right))

    bottom = pitch * len(differences) + 4
    parts = [_line(x(0), 0, x(0), bottom, "axis"), _line(left, bottom, right, bottom, "grid")]
    for at in (-reach, 0, reach):
        parts.append(_text(x(at), bottom + 15, f"{at:+.1f}" if at else "0", "middle faint"))
    for row, (name, difference) in enumerate(differences.items()):
        y, jitter = pitch * (row + 0.5), np.random.default_rng(0)
        parts.append(_text(0, y + 4, _shortened(name, left - 10)))
        dots = "".join(f"M{x(each):.0f} {y + jitter.uniform(-10, 10):.0f}h0" for each in difference.each)
        parts.append(f'<path class="people {condition_class(name)}" d="{dots}"/>')
        if np.isfinite(difference.low):
            parts.append(_line(x(difference.low), y, x(difference.high), y, "bounds"))
        # An arrow says that the interval goes on.
        for end, back in ((difference.low, 6), (difference.high, -6)):
            if abs(end) > reach:
                parts.append(f'<path class="bounds" d="M{x(end) + back:.0f} {y - 4}l{-back} 4l{back} 4"/>')
        if np.isfinite(difference.mean):
            parts.append(_line(x(difference.mean), y - 7, x(difference.mean), y + 7, "bounds"))
    return _chart(title, parts, width, bottom + 22)
