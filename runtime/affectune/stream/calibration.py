"""A calibration as a host program drives it, on a running stream."""

from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.core.labels import Labels
from affectune.head.verdict import Verdict
from affectune.people.calibration import CalibrationDraft
from affectune.people.store import Person
from affectune.stream.engine import Engine


class Calibration:
    """Keeps what a stream is fed, from `Stream.calibrate` on. Nothing is stored until `finish` succeeds."""

    def __init__(self, engine: Engine, person: Person, features_only: bool) -> None:
        self.person, self.features_only = person, features_only
        # The recording's folder, once it is finished.
        self.stored: Path | None = None
        # Set by the guide, whose ratings cannot be on another clock or scale.
        self.guided = False
        self._engine, self._before = engine, engine.wearer.name
        self._draft = CalibrationDraft(person, engine.tuner, features_only, engine.clock.time)
        if self._before not in (None, person.name):
            engine.become(engine.load(None))
        engine.draft = self._draft
        engine.listen_afresh()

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
            self._engine.catch_up(flush=True)
            self.stored = self._draft.store(labels, self._engine.clock.time, trust_ratings, self.guided)
            self._engine.draft = None
            wearer = self._engine.load(self.person.name)
            self._engine.become(wearer, same_body=True)
        return self._engine.tuner.verdict(self.person, wearer.heads)

    def discard(self) -> None:
        """Drop whatever has not been stored. The stream goes on with whom it read before."""
        engine = self._engine
        with engine.lock:
            if engine.draft is self._draft:
                engine.draft = None
                self._draft.discard()
                engine.listen_afresh()
                if self._before and not engine.wearer.name and Person(self._before).recordings():
                    engine.become(engine.load(self._before))
