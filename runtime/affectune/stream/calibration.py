"""A calibration under way in a running stream."""

from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.core.labels import Labels
from affectune.head.verdict import Verdict
from affectune.people.calibration import CalibrationDraft
from affectune.people.store import UNDECIDED, Person
from affectune.stream.feeder import Feeder


class Calibration:
    """Keeps what a stream is fed, from `Stream.calibrate` on. Nothing is stored until `finish` succeeds."""

    def __init__(self, feeder: Feeder, person: Person, features_only: bool) -> None:
        self.person, self.features_only = person, features_only
        self._feeder, engine = feeder, feeder.engine
        # The recording's folder, once it is finished.
        self.stored: Path | None = None
        self._engine, self._before = engine, engine.household.wearer().person
        self._draft = CalibrationDraft(person, engine.tuner, features_only, engine.clock.time)
        if engine.household.wearer().name not in (None, person.name):
            engine.become([])
        engine.draft = self._draft
        engine.microphones.forget_turns()

    def __enter__(self) -> "Calibration":
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def finish(self, labels: Labels, trust_ratings: bool = False) -> Verdict:
        """Store the recording with its ratings, and go on as that person.

        If the ratings are refused or the disk is full, nothing is lost, and it can be called again.

        Args:
            labels: the ratings, in seconds on the stream's clock.
            trust_ratings: store them even if they look swapped, reversed, shifted or on another scale.
        """
        if not isinstance(labels, Labels):
            raise AffectuneError("there are no ratings; give Labels(start, end, values)")
        with self._engine.lock:
            if self._engine.draft is not self._draft:
                raise AffectuneError("this calibration is over; start another with Stream.calibrate")
            self._feeder.catch_up(flush=True)
            self.stored = self._draft.store(labels, self._engine.clock.time, trust_ratings)
            self._engine.draft = None
            self._engine.become([self.person.name], same_body=True)
            wearer = self._engine.household.wearer()
        return self._engine.tuner.verdict(self.person, wearer.heads)

    def set_aside(self, labels: Labels) -> None:
        """Store the recording with ratings that are in doubt. Nothing learns from it until it is accepted."""
        with self._engine.lock:
            self._draft.store(labels, self._engine.clock.time, trust_ratings=True, prefix=UNDECIDED)
            self.discard()

    def discard(self) -> None:
        """Drop whatever has not been stored. The stream goes on with whom it read before."""
        engine = self._engine
        with engine.lock:
            if engine.draft is self._draft:
                engine.draft = None
                self._draft.discard()
                engine.microphones.forget_turns()
                if self._before and None in engine.household.wearers and self._before.recordings():
                    engine.become([self._before.name])
