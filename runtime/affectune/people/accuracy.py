"""A person's running accuracy: each rating is scored against a reading that had not learnt from it."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from affectune.core.items import AXES
from affectune.people.fitting import by_age
from affectune.people.store import CORRECTION, SCORE_FILE, Person

FORMAT_VERSION = 1
# The accuracy is that of the newest ratings, beside those before them. Fewer than the least give no figure.
LEAST_RATINGS, RECENT_RATINGS, MAX_RATINGS = 5, 20, 200
# An interval promises a mean miss of so many standard deviations, which counts as so many earlier ratings.
MISS_PER_SD, PROMISE_RATINGS = 0.8, 4
# A miss varies by this share of its mean, and a change is told from this many standard errors.
MISS_VARIATION, LEAST_STANDARD_ERRORS = 0.55, 2.5


class Score(NamedTuple):
    """For each axis, how far the reading missed a rating, and its standard deviation; or else NaN."""

    miss: Sequence[float]
    sd: Sequence[float]

    def to_bytes(self) -> bytes:
        miss, sd = np.ma.masked_invalid(self).tolist()
        return json.dumps({"format": FORMAT_VERSION, "miss": miss, "sd": sd}).encode()


def score_of(rows: np.ndarray, times: Collection[float], rating: np.ndarray) -> Score:
    """Score a rating against the mean reading of the `Recent.rows` at these times."""
    rated = rows[np.isin(rows["time"], list(times))]
    reading, sd = np.ma.masked_invalid([rated["reading"], rated["sd"]]).mean(axis=1).filled(np.nan)
    return Score(np.abs(reading - rating).tolist(), np.where(np.isnan(rating), np.nan, sd).tolist())


def stored_scores(person: Person) -> dict[str, Score]:
    """Read the scores of the newest corrections since the last calibration, oldest first, by name."""
    scores = {}
    for recording in reversed(by_age(person.recordings())[-MAX_RATINGS:]):
        if not recording.name.startswith(CORRECTION):
            break
        # Earlier releases stored no score.
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads((recording / SCORE_FILE).read_bytes())
            scores[recording.name] = Score(*np.array([stored["miss"], stored["sd"]], float).reshape(2, 2))
    return dict(reversed(scores.items()))


@dataclass(frozen=True)
class Accuracy:
    """The mean `miss` of the last `count` ratings on each axis, and all of it in `words`."""

    count: int
    miss: tuple[float | None, ...]
    slipped: bool
    words: str


def accuracy_of(scores: Sequence[Score]) -> Accuracy:
    """Judge the newest scores against the earlier ones, and against what the intervals promised."""
    count = min(len(scores), RECENT_RATINGS)
    if count < LEAST_RATINGS:
        words = f"A running accuracy needs {LEAST_RATINGS} ratings given while it runs, and has {count}."
        return Accuracy(count, (None, None), False, words)
    misses, sds = np.ma.masked_invalid(scores[-MAX_RATINGS:]).swapaxes(0, 1)
    miss = tuple(misses[-count:].mean(axis=0).tolist())
    off = [f"{each:.2f} in {axis}" for axis, each in zip(AXES, miss, strict=True) if each is not None]
    words = f"Your last {count} ratings found the reading off by {' and '.join(off)}, on a scale of -1 to 1."
    newest = misses[-count:].mean()
    earlier = [*misses[:-count].mean(axis=1), *[MISS_PER_SD * sds[-count:].mean()] * PROMISE_RATINGS]
    change = np.log(newest / np.mean(earlier)) / (MISS_VARIATION * np.sqrt(1 / count + 1 / len(earlier)))
    if slipped := bool(change > LEAST_STANDARD_ERRORS):
        words += " It has slipped: unless you rate only its misses, a fresh calibration would help."
    elif len(misses) >= 2 * RECENT_RATINGS and change < -LEAST_STANDARD_ERRORS:
        words += " It is getting better."
    return Accuracy(count, miss, slipped, words)
