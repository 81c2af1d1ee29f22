"""A picture of a recording: each signal whole, and its best seconds with the beats that were found."""

import io
from typing import Any

import numpy as np

from affectune.core.errors import require
from affectune.core.items import AXES
from affectune.core.labels import Labels
from affectune.features.body.beats import find_beats
from affectune.ui.inspection.survey import UNITS, Signal, Survey, trace

CLOSE_UP_SECONDS = 10
MOST_STROKES = 2000
INK, ACCENT, SHADE = "#1f5f8b", "#d1495b", "#e4e4e4"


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
    axes.set_ylabel(signal.name + unit, parse_math=False)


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
