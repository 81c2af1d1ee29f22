"""Ratings that a person gives while the reading runs: what each rates, and how it moves the reading."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import ANOTHER_VOICE
from affectune.core.kinds import VOICE
from affectune.core.labels import Labels, labels_csv
from affectune.features.table import FeatureTable
from affectune.people.fitting import ExamplesByEncoder
from affectune.people.store import FEATURES_FILE, LABELS_FILE, Person

# A correction rates the last few seconds.
RATED_SECONDS = 5.0
# Of the voice it rates only the last phrase, which may have ended a little while ago.
PHRASE_SECONDS, PHRASE_AGE_SECONDS = 2.0, 8.0
# Speech this shortly before another voice is recognised may be the start of that voice's turn.
UNDECIDED_SECONDS = 2.0
# The share of the way that a reading goes to a fresh rating, and the time constant with which that fades.
FRESH_SHARE, FADING_SECONDS = 0.7, 20.0


class Correction(NamedTuple):
    """One rating, given at `time`, with the rows that it rates. `name` is that of its folder."""

    name: str
    time: float
    rating: tuple[float | None, float | None]
    examples: ExamplesByEncoder
    # Why it is not on disk; empty if it is.
    unstored: str

    @property
    def stored(self) -> bool:
        return not self.unstored


def rated_labels(
    table: FeatureTable, encoders: Iterable[str], rating: tuple[float | None, float | None], time: float
) -> Labels:
    """Give each encoder's span that a rating at `time` is about."""
    if not all(value is None or isinstance(value, Real) for value in rating):
        raise AffectuneError(f"{rating[0]!r}, {rating[1]!r} is no rating; give numbers from -1 to 1")
    if np.isnan(values := np.array(rating, float)).all():
        raise AffectuneError("a rating needs a valence or an arousal, from -1 to 1")
    spans = {
        name: last_phrase(table, time) if name == VOICE else (time - RATED_SECONDS, time) for name in encoders
    }
    start, end = np.array(list(spans.values())).T
    return Labels(start, end, np.tile(values, (len(spans), 1)), tuple(spans))


def last_phrase(table: FeatureTable, time: float) -> tuple[float, float]:
    """Give the span of the person's own last phrase; an empty one if they have not spoken lately."""
    voice = table.features.get(VOICE)
    if not voice:
        return time, time
    others = table.times[[row for row, reason in enumerate(voice.reasons) if reason == ANOTHER_VOICE]]
    until_other = np.append(others, np.inf)[np.searchsorted(others, table.times)] - table.times
    own = (voice.quality > 0) & (until_other > UNDECIDED_SECONDS) & (table.times > time - PHRASE_AGE_SECONDS)
    if not own.any():
        return time, time
    end = table.times[own][-1]
    return others[others < end].max(initial=end - PHRASE_SECONDS), end


def with_fresh_ratings(estimates: np.ndarray, times: np.ndarray, fresh: Sequence[Correction]) -> np.ndarray:
    """Move estimates towards the newest rating of each axis, since one rating teaches a head little.

    This is the posterior of a short-lived term with an exponential kernel, which only its newest observation
    informs. It never carries a reading past the rating.
    """
    moved = estimates.copy()
    for axis in range(2):
        if newest := next((each for each in reversed(fresh) if each.rating[axis] is not None), None):
            share = FRESH_SHARE * np.exp(-np.maximum(times - newest.time, 0) / FADING_SECONDS)
            moved[:, axis] += share * np.nan_to_num(newest.rating[axis] - estimates[:, axis])
    return moved


def store_correction(person: Person | None, name: str, table: FeatureTable, labels: Labels) -> str:
    """Store a correction's features and rating. Gives why that could not be done, or an empty text."""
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
        person.keep(draft, name)
    except (OSError, AffectuneError) as error:
        if draft:
            person.abandon(draft)
        log.warning("The correction holds until this run ends, but could not be stored: %s", error)
        return getattr(error, "strerror", None) or str(error)
    return ""
