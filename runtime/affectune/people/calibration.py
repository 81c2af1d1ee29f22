"""Adding one rated recording to a person."""

import errno
from dataclasses import replace
from pathlib import Path

import numpy as np

from affectune.core.errors import AffectuneError, DoubtfulRatings, log
from affectune.core.files import checksum, publish
from affectune.core.items import NO_SIGNAL, Audio, Event, Item, Tick
from affectune.core.kinds import VOICE
from affectune.core.labels import Labels, labels_csv
from affectune.features.catalogue import SPEAKER, extractor_of
from affectune.features.table import FeatureTable
from affectune.head.mistakes import Witness, belief_in, likely_mistake
from affectune.people.fitting import ExamplesByEncoder, Tuner
from affectune.people.recordings import Spool, excerpt, merge_recording
from affectune.people.store import CALIBRATION, DOUBTED_FILE, LABELS_FILE, MARKER, UNDECIDED, Person
from affectune.sources.playback import count_until, cut
from affectune.sources.recording.recorder import Recorder

PAUSE_SECONDS = 3.0


class CalibrationDraft:
    """Gathers a recording in a hidden folder of the person, who is as they were until `store` succeeds.

    `start` is the recording's time 0, on the stream's clock. With `features_only` no signal is written.
    """

    def __init__(self, person: Person, tuner: Tuner, features_only: bool, start: float) -> None:
        self.person, self._tuner, self._start = person, tuner, start
        # Once it is closed it keeps nothing more.
        self._closed = False
        self._draft = person.draft()
        self._spool = Spool(self._draft, start)
        try:
            self._recorder = None if features_only else Recorder(self._draft)
        except BaseException:
            person.abandon(self._draft)
            raise

    def keep(self, item: Item | FeatureTable, after: float) -> None:
        """Add a source's item or some rows' features. `after` is the last row's time."""
        try:
            if self._closed:
                return
            if isinstance(item, FeatureTable):
                self._spool.add(item)
            elif self._recorder and (moved := _counted_from(self._start, item)):
                self._recorder.write(moved, after - self._start)
        except (OSError, AffectuneError) as error:
            if isinstance(fault := error.__cause__ or error, OSError):
                raise AffectuneError(
                    f"cannot write to {self.person.folder} ({fault.strerror}), so this calibration is not "
                    "stored; free some space, or keep no signals with --features-only"
                ) from error
            raise

    def store(self, labels: Labels, end: float, trust_ratings: bool, prefix: str = CALIBRATION) -> Path:
        """Check the ratings of the rows up to `end`, and add the recording to the person.

        Gives its folder, whose name begins with `prefix`.
        """
        own = replace(labels, start=labels.start - self._start, end=labels.end - self._start)
        table = excerpt(self._spool.pieces(), own)
        self._require_overlap(labels, end)
        if not trust_ratings:
            witnesses = [
                Witness(name, rows.times, rows.generic, self._tuner.priors[name].skill[0])
                for name, rows in self._tuner.usable_rows(table, own).items()
            ]
            if mistake := likely_mistake(own, end - self._start, witnesses):
                raise DoubtfulRatings(f"{mistake}, or keep them as they are with --trust-ratings")
        table = _rated_voice_only(table, own)
        if not (examples := self._tuner.examples(table, own)):
            raise AffectuneError(
                "no signal was usable while it was rated, so nothing is stored; try `affectune inspect`"
            )
        beliefs = (belief_in(rows, self._tuner.priors[name].skill[0]) for name, rows in examples.items())
        try:
            folder = self._publish(table, own, examples, prefix, not trust_ratings and min(beliefs) < 1)
        except OSError as error:
            raise AffectuneError(
                f"cannot write to {self.person.folder} ({error.strerror}), so this calibration is not "
                "stored yet; free some space and finish it again"
            ) from error
        self.discard()
        return folder

    def discard(self) -> None:
        """Drop whatever has not been stored."""
        try:
            self._close()
        finally:
            self.person.abandon(self._draft)

    def _close(self) -> None:
        self._closed = True
        if self._recorder:
            self._recorder.close()
            self._recorder = None

    def _require_overlap(self, labels: Labels, last: float) -> None:
        rated = ~np.isnan(labels.values).all(axis=1)
        if not rated.any():
            raise AffectuneError("nothing was rated, so nothing is stored; give valence or arousal ratings")
        outside = np.count_nonzero(rated & ((labels.start >= last) | (labels.end <= self._start)))
        # Milliseconds read as seconds leave the first rating over the whole recording.
        if outside == rated.sum() or (outside > rated.sum() / 2 and labels.end.max() > 100 * last):
            raise AffectuneError(
                f"the ratings cover {labels.start.min():.10g} to {labels.end.max():.10g} s "
                f"and miss the signals, which end at {last:g} s; "
                "give their times in seconds from the recording's start"
            )
        if outside > 1:
            log.warning(
                "%d of %d ratings lie outside the signals, which end at %g s.", outside, rated.sum(), last
            )

    def _publish(
        self, table: FeatureTable, labels: Labels, examples: ExamplesByEncoder, prefix: str, doubted: bool
    ) -> Path:
        digest = checksum(b"".join(rows.values.tobytes() for rows in table.features.values()))
        folder = self.person.folder / f"{prefix}{digest[:12]}"
        self._spool.rewrite(lambda piece: _rated_voice_only(piece, labels))
        if self._recorder and not self._closed:
            self._recorder.erase_sound(labels.unrated(VOICE))
        (self._draft / LABELS_FILE).write_bytes(labels_csv(labels))
        for earlier_try in (self._draft, folder):
            (earlier_try / DOUBTED_FILE).unlink(missing_ok=True)
        if doubted:
            (self._draft / DOUBTED_FILE).touch()
        self._close()
        try:
            self.person.keep(self._draft, folder.name)
            self._tuner.remember(folder, examples)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            # The same signals again: held twice, they would pass the check by copying each other.
            merge_recording(self._draft, folder, new_is_newer=True)
        return folder


def decide_on_ratings(person: Person, accept: bool) -> None:
    """Make a person's doubted calibrations count like any other, or else delete them."""
    if not person.undecided():
        raise AffectuneError(f"{person.name} has no doubted ratings; see `affectune people list`")
    for folder in person.undecided():
        accepted = folder.with_name(folder.name.replace(UNDECIDED, CALIBRATION))
        if accept and not accepted.exists():
            publish(folder, accepted)
            continue
        if accept:
            merge_recording(folder, accepted)
        person.forget(folder.name)
    if [path.name for path in person.folder.iterdir()] == [MARKER]:
        person.delete()


def _rated_voice_only(table: FeatureTable, labels: Labels) -> FeatureTable:
    """Give the table without the features of unrated sound, which may be someone else's voice.

    The pause after a rating stays, as the network hears it too, but without the speaker's vectors.
    """
    features = dict(table.features)
    for block in (block for block in features if extractor_of(block) == VOICE):
        kept = labels if block == SPEAKER else replace(labels, end=labels.end + PAUSE_SECONDS)
        unrated = np.isnan(kept.at(table.times, VOICE)).all(axis=1)
        features[block] = features[block].emptied(unrated, NO_SIGNAL)
    return replace(table, features=features)


def _counted_from(start: float, item: Item) -> Item | None:
    if not start:
        return item
    if isinstance(item, Event | Tick):
        is_kept = isinstance(item, Tick) or item.kind == "marker"
        return replace(item, time=item.time - start) if is_kept else None
    _, later = cut(item, count_until(item, start - 1e-5))
    if isinstance(later, Audio):
        return replace(later, start=later.start - start)
    return later and replace(later, times=later.times - start)
