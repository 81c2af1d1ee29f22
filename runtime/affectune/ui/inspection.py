"""What a recording holds, in words and as a plot: each signal's rate, gaps and quality, and what is rated."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import numpy as np

from affectune.core.errors import require
from affectune.core.items import AXES, MEASURES, NO_SIGNAL, ROW_SECONDS, Audio, Chunk, Item, Tick, owned_name
from affectune.core.kinds import BODY_SIGNALS, kind_of
from affectune.core.labels import Labels
from affectune.features.bank import FeatureBank
from affectune.features.body.beats import find_beats
from affectune.model.folder import Model
from affectune.sources.files.open import Recording
from affectune.sources.names import listed

UNITS = {"eda": "µS", "hr": "a minute", "rr": "ms", "temp": "°C", "acc": "g"}
# A gap is a step longer than this, and than three usual steps.
GAP_SECONDS, SOUND_GAP_SECONDS = 1.0, 0.04
CLOSE_UP_SECONDS = 10
MOST_STROKES = 2000
ZONE_NOTE = " (dates without a zone are read in this computer's; set TZ to change it)"
Headed = tuple[str, Iterable[str]]
INK, ACCENT, SHADE = "#1f5f8b", "#d1495b", "#e4e4e4"


class Signal:
    """Gathers one signal's figures in one pass. In a bank of its own, no other stands in for it."""

    def __init__(self, first: Chunk) -> None:
        self.name, self.person = first.signal, first.person
        self.start = self.end = first.start
        self.kind = kind_of(self.name)
        self.columns = 0 if isinstance(first, Audio) else len(first.columns)
        self.count = self.missing = 0
        self._least_gap = SOUND_GAP_SECONDS if isinstance(first, Audio) else GAP_SECONDS
        # The chunks of the stretch with the best quality.
        self.best: list[Chunk] = []
        self._best_quality = -1.0
        self._recent: list[Chunk] = []
        # It takes the starter's front end to tell speech from other sound.
        self.bank = FeatureBank(Model().context if isinstance(first, Audio) else None)
        self._times, self._quality = [np.empty(0)], [np.empty(0)]
        self._reasons: Counter[str] = Counter()
        self._measures: dict[str, list[np.ndarray]] = {}
        self._outline: list[np.ndarray] = [np.empty((0, 3))]
        self._steps: list[float] = []
        self._breaks: list[tuple[float, float]] = []
        self._valid_at = first.start

    def push(self, chunk: Chunk) -> None:
        self.bank.push(chunk)
        self._recent.append(chunk)
        times, values = trace(chunk)
        self._steps += np.diff(times[:100], prepend=[self.end] if self.count else []).tolist()
        del self._steps[10_000:]
        valid = ~np.isnan(values)
        self.count, self.missing = self.count + len(times), self.missing + int((~valid).sum())
        self.end = float(times[-1])
        times, values = times[valid], values[valid]
        if len(times):
            steps = np.diff(times, prepend=self._valid_at)
            long = steps > self._least_gap
            self._breaks += zip((times - steps)[long], steps[long], strict=True)
            self._valid_at = times[-1]
            firsts = np.flatnonzero(np.diff(times // ROW_SECONDS, prepend=-np.inf))
            ranges = (extreme.reduceat(values, firsts) for extreme in (np.minimum, np.maximum))
            self._outline.append(np.column_stack([times[firsts], *ranges]))

    def advance(self, time: float) -> None:
        for table in self.bank.advance(time, every_row=False):
            rows = table.features[self.kind.extractor]
            self._times.append(table.times)
            self._quality.append(rows.quality)
            self._reasons.update(filter(None, rows.reasons))
            for name, values in rows.measures.items():
                self._measures.setdefault(name, []).append(values[~np.isnan(values)])
            if self._recent and (self._recent[-1].end - self._recent[0].start > 15 or not self.best):
                if rows.quality.sum() > self._best_quality:
                    self.best, self._best_quality = self._recent, rows.quality.sum()
                self._recent = []

    @property
    def times(self) -> np.ndarray:
        """The times of its rows, in seconds. A long gap has none."""
        return np.concatenate(self._times)

    @property
    def quality(self) -> np.ndarray:
        return np.concatenate(self._quality)

    @property
    def outline(self) -> np.ndarray:
        """Rows of a time, and the lowest and highest value in the half second around it."""
        return np.concatenate(self._outline)

    @property
    def step(self) -> float:
        """The usual time between samples, 0 if unknown."""
        steps = np.array(self._steps or [0.0])
        return float(steps[steps <= 3 * np.median(steps)].mean())

    @property
    def gaps(self) -> list[tuple[float, float]]:
        """Each gap's start and length, in seconds."""
        least = max(3 * self.step, self._least_gap)
        return [gap for gap in (*self._breaks, (self._valid_at, self.end - self._valid_at)) if gap[1] > least]

    def lines(self, rows: int) -> Iterator[str]:
        """Describe the signal. `rows` is their number in the whole recording."""
        rate = f" at {1 / self.step:.5g} Hz" if self.step and self.name != "rr" else ""
        columns = f" of {self.columns} columns" if self.columns else ""
        yield f"{self.count:,} samples{columns}{rate}, from {self.start:.1f} to {self.end:.1f} s"
        if self.name in UNITS and not self.columns and len(outline := self.outline):
            low, middle, high = np.percentile(outline[:, 1:], (5, 50, 95))
            yield f"median {middle:.4g} {UNITS[self.name]}, mostly {low:.4g} to {high:.4g}"
        lost = f"; {self.missing:,} samples without a value" if self.missing else ""
        if gaps := self.gaps:
            at, longest = max(gaps, key=lambda gap: gap[1])
            total = sum(length for _, length in gaps)
            yield f"gaps: {len(gaps)}, {total:.1f} s in all, the longest {longest:.1f} s at {at:.1f} s{lost}"
        else:
            yield f"no gaps{lost}"
        yield from self._usability(max(rows, 1))
        for name, parts in self._measures.items():
            if len(values := np.concatenate(parts)):
                title, pattern = MEASURES[name]
                low, middle, high = map(pattern.format, np.percentile(values, (5, 50, 95)))
                yield f"{title.lower()} where usable: median {middle}, mostly {low.split()[0]} to {high}"

    def _usability(self, rows: int) -> Iterator[str]:
        usable, is_sound = self.quality[self.quality > 0], self.name == Audio.signal
        if len(usable):
            what = "speech" if is_sound else "usable"
            yield f"{what} in {_share(len(usable), rows)} of rows, quality {usable.mean():.2f}"
        else:
            yield "no speech found" if is_sound else "never usable"
        if reasons := (self._reasons + Counter({NO_SIGNAL: rows - len(self.times)})).most_common():
            yield "unusable: " + ", ".join(f"{why} ({_share(count, rows)})" for why, count in reasons)


def _share(count: int, rows: int) -> str:
    return "under 1%" if count < rows / 200 else f"{count / rows:.0%}"


def trace(chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
    """Give times and one value at each: the length of a vector, or a feature table's first column."""
    if isinstance(chunk, Audio):
        return chunk.start + np.arange(len(chunk.values)) / chunk.rate, chunk.values
    if kind_of(chunk.signal).channels:
        return chunk.times, np.linalg.norm(chunk.values, axis=1)
    return chunk.times, chunk.values[:, 0] if chunk.values.ndim == 2 else chunk.values


class Survey:
    """Gathers every signal's figures from a source's items, for at most `seconds`."""

    def __init__(self, items: Iterable[Item], seconds: float = np.inf) -> None:
        self.signals: dict[str, Signal] = {}
        self.seconds = 0.0
        for item in items:
            if isinstance(item, Chunk):
                self._push(item)
            elif isinstance(item, Tick):
                self.seconds = item.time
                for signal in self.signals.values():
                    signal.advance(item.time)
                if item.time >= seconds:
                    break

    def _push(self, chunk: Chunk) -> None:
        if (name := owned_name(chunk.signal, chunk.person)) not in self.signals:
            self.signals[name] = Signal(chunk)
        self.signals[name].push(chunk)
        if kind_of(chunk.signal).auxiliary:
            for judged in (each for each in self.signals.values() if each.person == chunk.person):
                if judged.name in BODY_SIGNALS and not judged.kind.auxiliary:
                    judged.bank.push(chunk)

    @property
    def rows(self) -> int:
        return int(self.seconds / ROW_SECONDS + 1e-6)

    @property
    def times(self) -> np.ndarray:
        """The times of the rows, without those of long gaps."""
        return np.unique(np.concatenate([signal.times for signal in self.signals.values()]))

    def sections(self, labels: Labels | None, recording: Recording | None) -> Iterator[Headed]:
        """Give each heading with its lines. Only a `recording` of files has channels and markers."""
        yield "length", [f"{self.seconds:.1f} s"]
        channels = recording.channels if recording else {}
        if recording and recording.utc:
            local = any(channel.local and channel.start for channel in channels.values())
            start = datetime.fromtimestamp(recording.utc).astimezone()
            yield "start", [start.isoformat(" ", "seconds") + (ZONE_NOTE if local else "")]
        for name, signal in self.signals.items():
            origin = [f"{channels[name]} ({channels[name].kind})"] if name in channels else []
            yield name, [*origin, *signal.lines(self.rows)]
        yield "labels", self.coverage(labels) if labels else ["none"]
        if recording:
            if names := [marker.data["label"] for marker in recording.markers]:
                yield "markers", [f"{len(names):,}: {listed(list(dict.fromkeys(names)))}"]
            yield "unused", [f"{each} (a second {each.signal})" for each in recording.unused if each.signal]
            yield "unknown", recording.unidentified()

    def coverage(self, labels: Labels) -> Iterator[str]:
        """Describe how much of the recording is rated, and how much of that has a usable signal."""
        yield f"{len(labels.start):,} ratings, from {labels.start.min():.1f} to {labels.end.max():.1f} s"
        times = self.times
        ratings, usable = labels.at(times), np.zeros(len(times), bool)
        for signal in self.signals.values():
            if not signal.kind.auxiliary:
                usable |= np.isin(times, signal.times[signal.quality > 0])
        for axis, values in zip(AXES, ratings.T, strict=True):
            rated = ~np.isnan(values)
            if not rated.any():
                yield f"{axis}: never rated while there are signals"
                continue
            yield (
                f"{axis}: {values[rated].min():.2f} to {values[rated].max():.2f}, for "
                f"{rated.sum() * ROW_SECONDS:.1f} s ({_share(rated.sum(), self.rows)} of rows), "
                f"{(rated & usable).sum() * ROW_SECONDS:.1f} s with a usable signal"
            )


def _whole(axes: Any, signal: Signal, survey: Survey) -> None:
    outline = signal.outline
    if len(outline):
        firsts = np.flatnonzero(np.diff(outline[:, 0] * MOST_STROKES // max(survey.seconds, 1), prepend=-1))
        low, high = np.minimum.reduceat(outline[:, 1], firsts), np.maximum.reduceat(outline[:, 2], firsts)
        times, values = outline[firsts, 0].repeat(2), np.column_stack([low, high]).ravel()
        gaps = np.searchsorted(times, [start for start, _ in signal.gaps], "right")
        axes.plot(np.insert(times, gaps, np.nan), np.insert(values, gaps, np.nan), color=INK, linewidth=0.7)
    unusable = signal.quality == 0
    axes.fill_between(signal.times, 0, 1, unusable, color=SHADE, transform=axes.get_xaxis_transform())
    unit = f" ({UNITS[signal.name]})" if signal.name in UNITS else ""
    axes.set_ylabel(owned_name(signal.name, signal.person) + unit, parse_math=False)


def _close_up(axes: Any, signal: Signal) -> None:
    if not signal.best:
        axes.set_axis_off()
        return
    times, values = (np.concatenate(parts) for parts in zip(*map(trace, signal.best), strict=True))
    shown = times > times[-1] - CLOSE_UP_SECONDS
    axes.plot(times[shown], values[shown], "-" if shown.sum() > 30 else ".-", color=INK, linewidth=0.8)
    if signal.name in ("ecg", "ppg"):
        beats = find_beats(signal.name, times, values)
        beats = beats[beats >= times[shown][0]]
        axes.plot(beats, np.interp(beats, times, values), "o", color=ACCENT, markersize=4)


def plot_survey(survey: Survey, labels: Labels | None, file_format: str) -> bytes:
    """Draw a survey as the content of a png, svg or pdf file."""
    count = len(survey.signals) + bool(labels)
    figure = require("matplotlib.figure", "plot").Figure((13, 0.6 + 1.8 * count), layout="constrained")
    grid = figure.subplots(count, 2, squeeze=False, width_ratios=(2, 1))
    for (whole, close), signal in zip(grid, survey.signals.values(), strict=False):
        _whole(whole, signal, survey)
        _close_up(close, signal)
    if labels:
        times = survey.times
        for axis, values, colour in zip(AXES, labels.at(times).T, (INK, ACCENT), strict=True):
            grid[-1, 0].plot(times, values, ".", markersize=2, color=colour, label=axis)
        grid[-1, 0].set(ylabel="ratings", ylim=(-1.05, 1.05))
        grid[-1, 1].legend(*grid[-1, 0].get_legend_handles_labels(), loc="center left", markerscale=5)
        grid[-1, 1].set_axis_off()
    for axes in grid[:, 0]:
        axes.set_xlim(0, max(survey.seconds, 1))
    grid[0, 0].set_title("Whole recording; grey where unusable")
    grid[0, 1].set_title("Best seconds; red dots are detected beats")
    grid[-1, 0].set_xlabel("seconds")
    picture = io.BytesIO()
    figure.savefig(picture, format=file_format, dpi=110)
    return picture.getvalue()
