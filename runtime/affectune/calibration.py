"""Adding one rated recording to a person."""

import errno
import hashlib
from collections.abc import Callable

import numpy as np

from affectune.errors import AffectuneError
from affectune.features.table import FeatureTable, join
from affectune.labels import Labels, labels_csv
from affectune.people import FEATURES_FILE, LABELS_FILE, Person
from affectune.personal.verdict import Verdict
from affectune.signals import Item
from affectune.sources.ratings import read_labels
from affectune.sources.recorder import Recorder
from affectune.tuning import Tuner


class Calibration:
    """Keeps what a stream is fed. The person is as they were until `finish` succeeds."""

    def __init__(self, person: Person, tuner: Tuner, features_only: bool, ended: Callable[[], None]) -> None:
        self.person = person
        self.features_only = features_only
        self._tuner, self._ended = tuner, ended
        self._tables: list[FeatureTable] = []
        self._draft = person.draft()
        self._recorder = None if features_only else Recorder(self._draft)

    def __enter__(self) -> "Calibration":
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def keep(self, item: Item | FeatureTable, after: float) -> None:
        if isinstance(item, FeatureTable):
            self._tables.append(item)
        elif self._recorder:
            self._recorder.write(item, after)

    def finish(self, labels: Labels) -> Verdict:
        """Store the recording with its ratings, which are on the stream's clock, and fit the person anew."""
        with self:
            self._stop()
            table = join(self._tables)
            self._require_lesson(table, labels)
            self._store(table, labels)
        return Verdict(self.person.name, self._tuner.heads(self.person, self.person.recordings()))

    def discard(self) -> None:
        """Drop whatever has not been stored."""
        try:
            self._stop()
        finally:
            self.person.abandon(self._draft)

    def _stop(self) -> None:
        self._ended()
        if self._recorder:
            self._recorder.close()
            self._recorder = None

    def _require_lesson(self, table: FeatureTable, labels: Labels) -> None:
        if self._tuner.lesson(table, labels):
            return
        if np.isnan(labels.values).all():
            raise AffectuneError("nothing was rated, so nothing is stored; give valence or arousal ratings")
        if np.isnan(labels.at(table.times)).all():
            raise AffectuneError(
                f"the ratings cover {labels.start.min():.10g} to {labels.end.max():.10g} s "
                f"and miss the signals, which end at {table.times.max(initial=0):g} s; "
                "give their times in seconds from the recording's start"
            )
        raise AffectuneError(
            "no signal was usable while it was rated, so nothing is stored; check it with `affectune inspect`"
        )

    def _store(self, table: FeatureTable, labels: Labels) -> None:
        digest = hashlib.sha256()
        for rows in table.features.values():
            digest.update(rows.values.tobytes())
        name = f"calibration-{digest.hexdigest()[:12]}"
        (self._draft / FEATURES_FILE).write_bytes(table.to_bytes())
        (self._draft / LABELS_FILE).write_bytes(labels_csv(labels))
        try:
            self.person.keep(self._draft, name)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            # The same signals again: held twice, they would pass the check by copying each other.
            labels = read_labels(self.person.folder / name / LABELS_FILE).then(labels)
            self.person.write(f"{name}/{LABELS_FILE}", labels_csv(labels))
