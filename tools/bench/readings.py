"""Calibrating, reading and scoring through the public API, by the protocols of the model card."""

import itertools
import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pandas import DataFrame, Series

import affectune
from affectune import AffectuneError, Labels, Stream
from tools.bench.suites import Figures

AXES = ["valence", "arousal"]
RATED = ["rated_valence", "rated_arousal"]
ROW_SECONDS = 0.5
# An 80% interval reaches so many standard deviations either way.
Z_80 = 1.2816
HARM = 0.05
# As `affectune.read` takes them: for each signal, its values, and their rate or times.
Signals = Mapping[str, tuple[np.ndarray, Any]]
_names = (f"person {number}" for number in itertools.count())


def load(recording: Path) -> tuple[Signals, Labels]:
    """Give a recording's signals and ratings."""
    chunks = defaultdict(list)
    with affectune.open_sources([recording]) as source:
        for item in source.items():
            if hasattr(item, "values"):
                chunks[item.signal].append(item)
        labels = source.labels()
    signals = {}
    for name, own in chunks.items():
        timing = own[0].rate if name == "audio" else np.concatenate([chunk.times for chunk in own])
        signals[name] = np.concatenate([chunk.values for chunk in own]), timing
    return signals, labels


def until(signals: Signals, end: float) -> Signals:
    """Cut every signal at a time."""
    return {
        name: (values[timing <= end], timing[timing <= end])
        if np.ndim(timing)
        else (values[: round(end * timing)], timing)
        for name, (values, timing) in signals.items()
    }


def calibrate(signals: Signals, labels: Labels, trust_ratings: bool = False, **options: Any) -> Any:
    """Calibrate a new person, and give the verdict. The options are a Stream's."""
    with Stream(**options) as stream, stream.calibrate(next(_names)) as calibration:
        for name, (values, timing) in signals.items():
            stream.push(name, values, **{"times" if np.ndim(timing) else "rate": timing})
        return calibration.finish(labels, trust_ratings)


def calibrated(signals: Signals, labels: Labels, **options: Any) -> str | None:
    """Give a new person's name, with the signals cut at the last rating. One who is refused stays nobody."""
    try:
        return calibrate(until(signals, labels.end.max()), labels, **options).person
    except AffectuneError as error:
        logging.warning("Not calibrated: %s", error)
        return None


def first_seconds(labels: Labels, seconds: float) -> Labels:
    """Keep the ratings of the first rows that count, which last `seconds` together.

    >>> first_seconds(Labels([0, 5, 9], [2, 8, 12], np.zeros((3, 2))), 2.5).end.tolist()
    [2.0, 6.5]
    """
    times = np.arange(ROW_SECONDS, labels.end.max() + ROW_SECONDS, ROW_SECONDS)
    last = times[np.isfinite(labels.settled().at(times)).any(axis=1)][: round(seconds / ROW_SECONDS)][-1]
    begun = labels.start < last
    return Labels(labels.start[begun], labels.end[begun].clip(max=last), labels.values[begun])


def scored_rows(signals: Signals, labels: Labels, person: str | None = None, **options: Any) -> DataFrame:
    """Read the signals, and keep the rows that are scored: in a span, those with start + 0.5 < time <= end.

    >>> scored_rows({"hr": (np.full(9, 60), 1)}, Labels([1], [3], [(0.5, 0)])).time.tolist()
    [2.0, 2.5, 3.0]
    """
    rows = affectune.read(signals, person, **options)
    rows[RATED] = labels.settled().at(rows.time.to_numpy())
    return rows.dropna(subset=RATED, how="all")


def ccc(estimates: Series, ratings: Series) -> float:
    """Give Lin's concordance over the rated rows. An empty estimate counts as 0.

    >>> ccc(Series([1, None, 5]), Series([1, -1, None]))
    0.6666666666666666
    """
    x, y = estimates[ratings.notna()].fillna(0), ratings.dropna()
    spread = x.var(ddof=0) + y.var(ddof=0) + (x.mean() - y.mean()) ** 2
    return float(2 * ((x - x.mean()) * (y - y.mean())).mean() / spread) if spread else 0.0


def score(rows: DataFrame) -> float:
    """Give a person's score: the mean concordance of the axes that they rated."""
    return np.nanmean([ccc(rows[axis], rows[f"rated_{axis}"]) for axis in AXES])


def before_and_after(before: DataFrame, after: DataFrame) -> Figures:
    """Give the figures of one person's scored rows, uncalibrated and calibrated."""
    for title, rows in (("calibrated", after), ("uncalibrated", before)):
        yield title, score(rows)
        errors = np.abs(rows[AXES].to_numpy() - rows[RATED].to_numpy())
        inside = DataFrame(errors <= Z_80 * rows[["valence_sd", "arousal_sd"]].to_numpy(), columns=AXES)
        inside = inside.astype(float).where(np.isfinite(errors))
        yield f"{title}, inside the 80% interval", np.nanmean(inside)
        for axis in AXES:
            yield f"{title} {axis}", ccc(rows[axis], rows[f"rated_{axis}"])
            yield f"{title} {axis}, inside the 80% interval", inside[axis].mean()
    yield "gain from calibrating", score(after) - score(before)
    yield "harmed", score(after) < score(before) - HARM
