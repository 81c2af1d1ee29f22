"""One person's running state: everything between their samples and their rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from affectune.core.errors import AffectuneError
from affectune.features.bank import Extractors
from affectune.features.table import FeatureTable
from affectune.head.head import Head
from affectune.model.pipeline import Pipeline, row_fields
from affectune.people.corrections import (
    RATED_SECONDS,
    Accuracy,
    Correction,
    accuracy_of,
    checked_rating,
    rated_labels,
    rated_times,
    score_of,
    store_correction,
    stored_scores,
    with_fresh_ratings,
)
from affectune.people.fitting import MAX_CORRECTIONS, Tuner, fitted_recordings
from affectune.people.recent import LAST, Recent
from affectune.people.state import Mood, State
from affectune.people.store import CORRECTION, Person


class Wearer:
    """Owns a person's heads, voiceprint, baselines, GRU state, corrections and state word.

    Args:
        tuner: fits heads under the stream's model.
        person: who is read; None for someone whom the generic model reads, and of whom nothing is stored.
        tag: names the stream in the corrections that it stores.
        corrections: those given earlier in this stream. Others stored under `tag` are not fitted, since a
            replay meets them later.
        name: that of their rows; None for a guest.
    """

    def __init__(
        self,
        tuner: Tuner,
        person: Person | None,
        tag: str,
        corrections: tuple[Correction, ...] = (),
        name: str | None = None,
    ) -> None:
        self.person, self.name = person, name
        self._tuner, self._prefix = tuner, f"{CORRECTION}{tag}-"
        stored = person.require().recordings() if person else []
        self.recordings = fitted_recordings(
            [path for path in stored if not path.name.startswith(self._prefix)]
        )
        names = {path.name for path in stored}
        self.corrections = [each for each in corrections if not each.stored or each.name in names]
        cached = not self.corrections
        self.heads = (
            tuner.heads(person, self.recordings) if person and cached else self._fit(self.corrections)
        )
        self.traits = tuner.traits(person, self.recordings) if person else {}
        # A reset is for the sensors: the person's mood goes on.
        self._mood = Mood()
        self._accuracy: Accuracy | None = None
        self.reset()

    def reset(self) -> None:
        """Forget the baselines and all recent rows. The heads stay."""
        self.extractors = Extractors(replace(self._tuner.model.context, traits=self.traits))
        self._pipeline, self._state = Pipeline(self._tuner.model, self.heads), State()
        self.recent = Recent()
        # Corrections from this one on still move the reading directly.
        self._first_fresh = len(self.corrections)

    def go_on_from(self, earlier: "Wearer") -> None:
        """Take over the baselines and state that the same body had before it was calibrated."""
        self.extractors, self._pipeline, self._state = earlier.extractors, earlier._pipeline, earlier._state
        self.extractors.context.traits = self.traits

    def resume(self, memory: Mapping[str, Any], age: float | Mapping[str, float]) -> None:
        """Start from earlier runs' baselines. `age` is in seconds, for all of them or by key."""
        context = self.extractors.context
        context.memory = dict(memory)
        context.memory_ages = {key: max(age[key] if isinstance(age, Mapping) else age, 0.0) for key in memory}
        for name, zero in self._pipeline.zeros.items():
            if stored := memory.get(self._zero_key(name)):
                zero.resume(stored)

    def memory(self) -> dict[str, Any]:
        """Give the slow baselines that should outlive a restart."""
        zeros = {
            self._zero_key(name): zero.memory() for name, zero in self._pipeline.zeros.items() if zero.seconds
        }
        return self.extractors.memory() | zeros

    def _zero_key(self, encoder: str) -> str:
        return f"zero of {encoder} under {self._tuner.model.fingerprint}"

    def is_deleted(self) -> bool:
        """Tell whether the person has been deleted since they were loaded."""
        if not self.person or any(path.exists() for path in self.recordings):
            return False
        return not self.person.recordings()

    def rows(self, table: FeatureTable, sure: Sequence[bool]) -> list[dict[str, Any]]:
        """Read the next rows of the person's features. Gives the fields of each row's `Estimate`.

        `sure` tells, for each row, whether its voice is theirs beyond doubt.
        """
        self._pipeline.heads = self.heads
        step = self._pipeline.step(table)
        self.recent.add(table, step.fused, sure)
        if fresh := self.corrections[self._first_fresh :]:
            step.fused.estimates[:] = with_fresh_ratings(step.fused.estimates, table.times, fresh)
        rows = row_fields(step, self._tuner.model.blocks)
        for row in rows:
            row["state"], row["person"] = self._state.follow(row), self.name
            row["mood"] = self._mood.follow(row["time"], row["state"])
        return rows

    def rate(
        self, valence: float | None, arousal: float | None, time: float, store: bool, at: float | str | None
    ) -> Correction:
        """Score a correction given at `time`, refit the heads, and with `store` keep it on disk.

        It is about the moment `at`; without one, about the present, or if nothing is read now, the last turn.
        """
        rating = checked_rating(valence, arousal)
        moment = None if at is None else self.recent.moment_at(at, time)
        table = self.recent.features(moment.end if moment else time)
        labels = rated_labels(self.recent, self._tuner.model.encoders, rating, time, moment)
        if not (examples := self._tuner.examples(table, labels)):
            if not moment and any(each.spoken for each in self.recent.moments()):
                return self.rate(valence, arousal, time, store, LAST)
            raise AffectuneError(
                f"no signal was usable in the last {RATED_SECONDS:g} s; speak or check the sensors"
            )
        times = rated_times(examples)
        unscored = all(times.isdisjoint(rated_times(each.examples)) for each in self.corrections)
        score = score_of(self.recent.rows, times, rating) if unscored else None
        # A second rating of the same moment must not take the first one's name.
        name = f"{self._prefix}{time:010.1f}-{len(self.corrections)}"
        correction = Correction(name, time, (valence, arousal), examples, moment, score)
        heads = self._fit([*self.corrections, correction])
        # Last, so that a rating which raises leaves nothing behind.
        if store:
            correction = correction._replace(
                unstored=store_correction(self.person, correction, table, labels)
            )
        self.heads, self._accuracy = heads, None
        self.corrections.append(correction)
        return correction

    def accuracy(self) -> Accuracy:
        """Give the running accuracy, from the stored ratings and those that hold for this run only."""
        if not self._accuracy:
            unstored = {each.name: each.score for each in self.corrections if each.score and not each.stored}
            stored = stored_scores(self.person) if self.person else {}
            self._accuracy = accuracy_of(list((stored | unstored).values()))
        return self._accuracy

    def undo(self) -> bool:
        """Take back the last correction. False if there is none."""
        if not self.corrections:
            return False
        last = self.corrections[-1]
        if self.person and last.stored and (self.person.folder / last.name).exists():
            self.person.forget(last.name)
        self.corrections.pop()
        self._first_fresh = min(self._first_fresh, len(self.corrections))
        self.heads, self._accuracy = self._fit(self.corrections), None
        return True

    def _fit(self, corrections: list[Correction]) -> dict[str, Head]:
        newest = corrections[-MAX_CORRECTIONS:]
        recordings = fitted_recordings(self.recordings, MAX_CORRECTIONS - len(newest))
        return self._tuner.fit(recordings, {each.name: each.examples for each in newest})
