"""Whose reading this is, and the ratings that they give while it runs."""

from collections import deque
from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import ANOTHER_VOICE
from affectune.core.kinds import KINDS, VOICE
from affectune.core.labels import Labels, labels_csv
from affectune.features.table import FeatureTable, join
from affectune.head.head import Head
from affectune.model.pipeline import Pipeline, Pull
from affectune.people.fitting import MAX_CORRECTIONS, ExamplesByEncoder, Tuner, that_count
from affectune.people.store import CORRECTION, FEATURES_FILE, LABELS_FILE, Person

# A correction rates the last few seconds, and keeps the features before them to warm the network up.
RATED_SECONDS, CONTEXT_ROWS = 5.0, 240
# Of the voice it rates only the last phrase, which may have ended a little while ago.
PHRASE_SECONDS, PHRASE_AGE_SECONDS = 2.0, 8.0
# Speech this shortly before another voice is recognised may be the start of that voice's turn.
UNDECIDED_SECONDS = 2.0
# A head learns little from one rating, so part of what the reading missed is also added to it, and fades.
PULL_SHARE, PULL_SECONDS = 0.7, 20.0
LEAST_SHARE, LEAST_SHARE_SECONDS = 0.5, 3.0


class Correction(NamedTuple):
    name: str
    time: float
    rating: tuple[float | None, float | None]
    examples: ExamplesByEncoder
    # At its time.
    pull: Pull | None
    # Why it is not on disk; empty if it is.
    unstored: str

    @property
    def stored(self) -> bool:
        return not self.unstored


class Corrections:
    def __init__(self, tuner: Tuner, person: Person | None, tag: str, made: list[Correction]) -> None:
        """Of the corrections stored under `tag`, only `made` count: a replay meets the rest later."""
        self.person = person
        self._tuner, self._prefix = tuner, f"{CORRECTION}{tag}-"
        stored = person.require().recordings() if person else []
        self._recordings = that_count([path for path in stored if not path.name.startswith(self._prefix)])
        names = {path.name for path in stored}
        made[:] = [each for each in made if not each.stored or each.name in names]
        self.key = tuner.key(self._recordings)
        self.heads = tuner.heads(person, self._recordings) if person and not made else self._fit(made)
        self.traits = tuner.traits(person, self._recordings) if person else {}
        self.made = made
        self.forget_recent()

    def forget_recent(self) -> None:
        """What came before a reset is not rated by a later correction, and pulls at the reading no more."""
        self.made[:] = [each._replace(pull=None) for each in self.made]
        self._recent: deque[FeatureTable] = deque()
        self._recent_rows = 0

    def is_deleted(self) -> bool:
        return not any(path.exists() for path in self._recordings) and not (
            self.person and self.person.recordings()
        )

    def saw(self, table: FeatureTable) -> None:
        self._recent.append(table)
        self._recent_rows += len(table.times)
        while self._recent_rows - len(self._recent[0].times) >= CONTEXT_ROWS:
            self._recent_rows -= len(self._recent.popleft().times)

    def pull(self, times: np.ndarray) -> Pull | None:
        if not self.made or not (pull := self.made[-1].pull):
            return None
        age = np.maximum(times[:, None] - self.made[-1].time, 0)
        amount = pull.amount * np.exp(-age / PULL_SECONDS)
        return Pull(amount, pull.least_share * np.exp(-age / LEAST_SHARE_SECONDS), pull.rating)

    def add(self, valence: float | None, arousal: float | None, time: float, store: bool) -> None:
        if not all(value is None or isinstance(value, Real) for value in (valence, arousal)):
            raise AffectuneError(f"{valence!r}, {arousal!r} is no rating; give numbers from -1 to 1")
        rating = np.array([valence, arousal], float)
        if np.isnan(rating).all():
            raise AffectuneError("a rating needs a valence or an arousal, from -1 to 1")
        table = join(self._recent).cut(slice(-CONTEXT_ROWS, None))
        labels = self._spans(table, rating, time)
        if not (examples := self._tuner.examples(table, labels)):
            raise AffectuneError(
                f"no signal was usable in the last {RATED_SECONDS:g} s; speak or check the sensors"
            )
        # A second rating of the same moment must not take the first one's name.
        name = f"{self._prefix}{time:010.1f}-{len(self.made)}"
        correction = Correction(name, time, (valence, arousal), examples, None, "it came with a recording")
        heads = self._fit([*self.made, correction])
        correction = correction._replace(pull=self._pull_towards(rating, table, heads))
        # Last, so that a rating which raises leaves nothing behind.
        if store:
            correction = correction._replace(unstored=self._store(name, table, labels))
        self.heads = heads
        self.made.append(correction)

    def undo(self) -> bool:
        if not self.made:
            return False
        if self.person and self.made[-1].stored and (self.person.folder / self.made[-1].name).exists():
            self.person.forget(self.made[-1].name)
        self.made.pop()
        self.heads = self._fit(self.made)
        return True

    def _pull_towards(self, rating: np.ndarray, table: FeatureTable, heads: Mapping[str, Head]) -> Pull:
        """The miss is that of the reading before the fit, since the new `heads` have seen these very rows."""
        earlier = self.pull(table.times[-1:]) or Pull(*np.zeros((3, 1, 2)))
        shown = earlier.on(self._last_reading(table, self.heads))
        amount = PULL_SHARE * (rating - shown)
        # It also makes up for an earlier pull that it replaces, and for a fit that went the wrong way.
        lacking = shown + amount - self._last_reading(table, heads)
        amount = np.where(np.abs(lacking) > np.abs(amount), lacking, amount)
        # An axis that is not rated now keeps the pull that it had.
        latest = amount, np.asarray(LEAST_SHARE), rating
        return Pull(*(np.where(np.isnan(amount), old, new) for old, new in zip(earlier, latest, strict=True)))

    def _last_reading(self, table: FeatureTable, heads: Mapping[str, Head]) -> np.ndarray:
        """NaN for an axis that has none."""
        estimates = Pipeline(self._tuner.model, heads).step(table).fused.estimates
        return estimates[np.isfinite(estimates).any(axis=1).cumsum().argmax()]

    def _spans(self, table: FeatureTable, rating: np.ndarray, time: float) -> Labels:
        names = tuple(self._tuner.model.encoders)
        spans = [
            last_phrase(table, time) if name == VOICE else (time - RATED_SECONDS, time) for name in names
        ]
        start, end = np.array(spans).T
        return Labels(start, end, np.tile(rating, (len(names), 1)), names)

    def _fit(self, made: list[Correction]) -> dict[str, Head]:
        newest = made[-MAX_CORRECTIONS:]
        recordings = that_count(self._recordings, MAX_CORRECTIONS - len(newest))
        return self._tuner.fit(recordings, {each.name: each.examples for each in newest})

    def _store(self, name: str, table: FeatureTable, labels: Labels) -> str:
        """Why it could not be stored; empty if it was."""
        if not self.person:
            return "this run has no --person"
        # Someone who was deleted while the stream ran stays deleted.
        if not self.person.recordings():
            return f"{self.person.name} has been deleted"
        draft = None
        try:
            draft = self.person.draft()
            (draft / FEATURES_FILE).write_bytes(table.to_bytes())
            (draft / LABELS_FILE).write_bytes(labels_csv(labels))
            self.person.keep(draft, name)
        except (OSError, AffectuneError) as error:
            if draft:
                self.person.abandon(draft)
            log.warning("The correction holds until this run ends, but could not be stored: %s", error)
            return getattr(error, "strerror", None) or str(error)
        return ""


def last_phrase(table: FeatureTable, time: float) -> tuple[float, float]:
    """The span of the person's own last phrase; an empty one if they have not spoken lately."""
    voice = table.features.get(KINDS["audio"].extractor)
    if not voice:
        return time, time
    others = table.times[[row for row, reason in enumerate(voice.reasons) if reason == ANOTHER_VOICE]]
    until_other = np.append(others, np.inf)[np.searchsorted(others, table.times)] - table.times
    own = (voice.quality > 0) & (until_other > UNDECIDED_SECONDS) & (table.times > time - PHRASE_AGE_SECONDS)
    if not own.any():
        return time, time
    end = table.times[own][-1]
    return others[others < end].max(initial=end - PHRASE_SECONDS), end
