"""Ratings that a person gives while the reading runs: what each rates, and how it moves the reading.

Each is first scored against a reading that had not learnt from it, which gives a running accuracy.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES
from affectune.core.kinds import VOICE
from affectune.core.labels import Labels, labels_csv
from affectune.features.table import FeatureTable
from affectune.people.fitting import ExamplesByEncoder, by_age
from affectune.people.recent import Moment, Recent
from affectune.people.store import CORRECTION, FEATURES_FILE, LABELS_FILE, SCORE_FILE, Person

FORMAT_VERSION = 1
# The accuracy is that of the newest ratings, beside those before them. Fewer than the least give no figure.
LEAST_RATINGS, RECENT_RATINGS, MAX_RATINGS = 5, 20, 200
# An interval promises a mean miss of so many standard deviations, which counts as so many earlier ratings.
MISS_PER_SD, PROMISE_RATINGS = 0.8, 4
# A miss varies by this share of its mean, and a change is told from this many standard errors.
MISS_VARIATION, LEAST_STANDARD_ERRORS = 0.55, 2.5
# A correction rates the last few seconds.
RATED_SECONDS = 5.0
# Of the voice it rates only the last phrase, which may have ended a little while ago.
PHRASE_SECONDS, PHRASE_AGE_SECONDS = 2.0, 8.0
# The share of the way that a reading goes to a fresh rating, and the time constant with which that fades.
FRESH_SHARE, FADING_SECONDS = 0.7, 20.0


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


class Correction(NamedTuple):
    """One rating, given at `time`, with the rows that it rates. `name` is that of its folder."""

    name: str
    time: float
    rating: tuple[float | None, float | None]
    examples: ExamplesByEncoder
    # What it rates, if it was given afterwards; None if it is about the present.
    moment: Moment | None
    # None if an earlier rating of the same rows has been scored.
    score: Score | None
    # Why it is not on disk; empty if it is.
    unstored: str = "it came with a recording"

    @property
    def stored(self) -> bool:
        return not self.unstored


def rated_labels(
    recent: Recent, encoders: Iterable[str], rating: np.ndarray, time: float, moment: Moment | None
) -> Labels:
    """Give each encoder's span that a rating is about: a moment, or else the present `time`."""
    if moment:
        span = moment.start, moment.end
        voiced = span if moment.spoken else (moment.end, moment.end)
    else:
        span, voiced = (time - RATED_SECONDS, time), last_phrase(recent, time)
    spans = {name: voiced if name == VOICE else span for name in encoders}
    start, end = np.array(list(spans.values())).T
    return Labels(start, end, np.tile(rating, (len(spans), 1)), tuple(spans))


def checked_rating(valence: float | None, arousal: float | None) -> np.ndarray:
    if not all(value is None or isinstance(value, Real) for value in (valence, arousal)):
        raise AffectuneError(f"{valence!r}, {arousal!r} is no rating; give numbers from -1 to 1")
    if np.isnan(rating := np.array([valence, arousal], float)).all():
        raise AffectuneError("a rating needs a valence or an arousal, from -1 to 1")
    return rating


def last_phrase(recent: Recent, time: float) -> tuple[float, float]:
    """Give the span of the person's own last phrase; an empty one if they have not spoken lately."""
    turns = [each for each in recent.turns() if each.end > time - PHRASE_AGE_SECONDS]
    return (max(turns[-1].start, turns[-1].end - PHRASE_SECONDS), turns[-1].end) if turns else (time, time)


def rated_times(examples: ExamplesByEncoder) -> set[float]:
    return {time for rows in examples.values() for time in rows.times.tolist()}


def with_fresh_ratings(estimates: np.ndarray, times: np.ndarray, fresh: Sequence[Correction]) -> np.ndarray:
    """Move estimates towards the newest rating of each axis, since one rating teaches a head little.

    This is the posterior of a short-lived term with an exponential kernel, which only its newest observation
    informs. It never carries a reading past the rating, and one given afterwards says nothing of the present.
    """
    moved, fresh = estimates.copy(), [each for each in fresh if not each.moment]
    for axis in range(2):
        if newest := next((each for each in reversed(fresh) if each.rating[axis] is not None), None):
            share = FRESH_SHARE * np.exp(-np.maximum(times - newest.time, 0) / FADING_SECONDS)
            moved[:, axis] += share * np.nan_to_num(newest.rating[axis] - estimates[:, axis])
    return moved


def store_correction(
    person: Person | None, correction: Correction, table: FeatureTable, labels: Labels
) -> str:
    """Store a correction's features, rating and score. Gives why that could not be done, or an empty text."""
    if not person:
        return "this run has no --person"
    # Someone who was deleted while the stream ran stays deleted.
    if not person.recordings():
        return f"{person.name} has been deleted"
    draft = None
    try:
        draft = person.draft()
        (draft / FEATURES_FILE).write_bytes(table.to_bytes())
        (draft / LABELS_FILE).write_bytes(labels_csv(labels))
        if correction.score:
            (draft / SCORE_FILE).write_bytes(correction.score.to_bytes())
        person.keep(draft, correction.name)
    except (OSError, AffectuneError) as error:
        if draft:
            person.abandon(draft)
        log.warning("The correction holds until this run ends, but could not be stored: %s", error)
        return getattr(error, "strerror", None) or str(error)
    return ""
