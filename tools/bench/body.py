"""The starter's accuracy on wristbands that it never saw, and the protocols for the body's corpora."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas
from scipy.stats import mannwhitneyu

import affectune
from affectune import Labels
from tools.bench.readings import before_and_after, calibrated, ccc, load, score, scored_rows
from tools.bench.suites import Bench, Figures, each_person

ROUSED = 0.3
# The end of each calibration clip in CASE is rated for so long.
CLIP_END_SECONDS = 30


def in_stages(stages: pandas.DataFrame, times: Any, after: float = 0.0) -> np.ndarray:
    """Tell which times lie in a stage, once that part of it has passed.

    >>> stages = pandas.DataFrame({"start": [4], "end": [8]})
    >>> in_stages(stages, np.arange(10), after=0.5).nonzero()[0].tolist()
    [7, 8]
    """
    starts = stages.start + after * (stages.end - stages.start)
    return np.any(
        [(times > start) & (times <= end) for start, end in zip(starts, stages.end, strict=True)], 0
    )


def auc(arousal: pandas.Series, high: np.ndarray, low: np.ndarray) -> float:
    """Give the chance that a row in `high` reads above one in `low`. An empty estimate counts as 0.

    >>> auc(pandas.Series([-1, 0.5, 1, None]), np.arange(4) > 1, np.arange(4) < 2)
    0.75
    """
    arousal = arousal.fillna(0)
    return float(mannwhitneyu(arousal[high], arousal[low]).statistic / (high.sum() * low.sum()))


def wristband_figures(person: Path, stressor: str, **options: Any) -> Figures:
    """Give the uncalibrated figures of someone whose stages are rated, with `stressor` the stressful kind."""
    recording = person / "recording"
    rows, stages = affectune.read(recording, **options), pandas.read_csv(recording / "labels.csv")
    from_rate = affectune.read({"hr": load(recording)[0]["hr"]}, **options).arousal.reindex(rows.index)
    stressful = stages[stages.category == stressor]
    rated, stressed = in_stages(stages, rows.time), in_stages(stressful, rows.time)
    calm = rated & ~stressed
    yield "arousal, CCC", ccc(rows.arousal, rows.rated_arousal)
    yield f"{stressor} against the other conditions, AUC", auc(rows.arousal, stressed, calm)
    yield "its second half, AUC", auc(rows.arousal, in_stages(stressful, rows.time, after=0.5), calm)
    yield "from heart rate alone, AUC", auc(from_rate, stressed, calm)
    yield "rated rows withheld", rows.arousal[rated].isna().mean()


def case_ratings(person: Path, labels: Labels) -> list[Labels]:
    """Give a CASE person's ratings that calibrate, and those that are scored."""
    clips = pandas.read_csv(person / "recording" / "clips.csv")
    ends = clips[clips.use == "calibration"].assign(start=lambda own: own.end - CLIP_END_SECONDS)
    masks = in_stages(ends, labels.end), in_stages(clips[clips.use == "test"], labels.end)
    return [Labels(labels.start[mask], labels.end[mask], labels.values[mask]) for mask in masks]


def case_figures(person: Path, **options: Any) -> Figures:
    """Give a CASE person's figures: uncalibrated, calibrated, and from their heart rate alone."""
    signals, labels = load(person / "recording")
    taught, test = case_ratings(person, labels)
    names = None, calibrated(signals, taught, **options)
    yield from before_and_after(*(scored_rows(signals, test, name, **options) for name in names))
    if "hr" in signals:
        yield "heart rate alone", score(scored_rows({"hr": signals["hr"]}, test, **options))


@each_person("wesad")
def wesad(_: Bench, person: Path) -> Figures:
    """WESAD, uncalibrated."""
    return wristband_figures(person, "stress")


@each_person("cycling")
def cycling(_: Bench, person: Path) -> Figures:
    """Whether exercise is read as arousal, from the first sample on."""
    first = min(times[0] for _, times in load(person / "recording")[0].values())
    arousal = affectune.read(person / "recording").query(f"time > {first}").arousal
    yield f"rows with arousal above {ROUSED}", (arousal > ROUSED).mean()
    yield "rows withheld", arousal.isna().mean()
