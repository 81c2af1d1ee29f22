"""The running reading and its calibration, as a host program drives them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from affectune.core.errors import AffectuneError, log
from affectune.core.items import MAX_WAIT_SECONDS, ROW_SECONDS, Estimate, Event, Item, Tick, owned_name
from affectune.core.kinds import FACE, KINDS, kind_of
from affectune.core.profiles import load_profile
from affectune.core.text import checked_name
from affectune.model.folder import Model
from affectune.people.corrections import Accuracy, Correction
from affectune.people.recent import Moment
from affectune.people.store import Person
from affectune.people.wearer import Wearer
from affectune.stream.annotations import OPEN_END, Rest
from affectune.stream.calibration import Calibration
from affectune.stream.engine import Engine, as_people
from affectune.stream.feeder import Feeder
from affectune.stream.inbox import MAX_GAP_SECONDS


class Stream:
    """Turns samples into rows of valence and arousal, one every half second.

    Any method may be called from any thread. Times are seconds from the stream's start.

    Args:
        person: a calibrated person's name, or a list of them; None reads anyone with the generic model.
        model: a model's folder; None is the starter.
        engine: "onnx" or "tflite"; None is the profile's, or else the other.
        device: a profile's name or file; None is this board's.
        record: a new folder, in which the signals are saved, audio included.
        corrections: whether `rate` is allowed, and a recording's ratings are followed.
        any_voice: read every speaker as the person.
        turns: give a row for each spoken turn, in place of one every half second.
    """

    def __init__(
        self,
        person: str | Sequence[str] | None = None,
        model: str | Path | Model | None = None,
        engine: str | None = None,
        device: str | None = None,
        record: str | Path | None = None,
        corrections: bool = True,
        any_voice: bool = False,
        turns: bool = False,
    ) -> None:
        if record == "":
            raise AffectuneError("the recording's folder is an empty name; give a folder, or None")
        self.model = model if isinstance(model, Model) else Model(model, engine, load_profile(device))
        self.encoders, self.corrections = tuple(self.model.encoders), corrections
        # The encoders whose columns follow the fused ones, and those whose columns come last. The camera's
        # are newer than the rest, which keep their places; so do those of a model of `face.features`.
        last = [FACE] * (FACE in self.model.blocks)
        self.column_groups = [name for name in self.encoders if name not in last], last
        folder = Path(record) if record else None
        self._engine = Engine(self.model, as_people(person), folder, corrections, any_voice, turns)
        self._feeder, self.turns = Feeder(self._engine), turns
        # Whoever holds it can look and act with no row and no switch in between.
        self.lock = self._engine.lock
        self._muted_since: dict[str, float] = {}
        self._pushed: set[str] = set()
        self._reads_vectors_only = KINDS.keys().isdisjoint(self.model.signals)

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def time(self) -> float:
        """The last row's time."""
        return self._engine.clock.time

    @property
    def now(self) -> float:
        """The present, which lies ahead of the rows: a live source's clock, or the newest sample's time."""
        return self._feeder.now

    @property
    def slept(self) -> float:
        """The seconds for which the computer has slept since the start. The rows' times leave them out."""
        return self._engine.slept

    @property
    def person(self) -> str | None:
        """Who is read, or the first of them; None for the generic model."""
        return self.people[0]

    @property
    def people(self) -> tuple[str | None, ...]:
        """The names of everyone who is read, in the order of their rows."""
        with self.lock:
            return tuple(self._engine.household.wearers)

    def wearer(self, person: str | None = None) -> Wearer:
        """Give a person's running state. With several people, this and the calls that rate need a name."""
        return self._engine.household.wearer(person)

    def last_correction(self, person: str | None = None) -> Correction | None:
        """Give the correction that `undo` would take back."""
        return next(reversed(self.wearer(person).corrections), None)

    def speaker(self, name: str, start: float, end: float) -> None:
        """Say who speaks between two times, ahead of their rows. Such turns then replace the voiceprints."""
        with self.lock:
            self._engine.act("speaker", name=checked_name(name), start=start, end=end)

    def expect(self, signals: Iterable[str]) -> None:
        """Name the signals that the model ignores, and refuse them if that is all of them."""
        self._engine.expect(signals)

    def feed(self, item: Item) -> list[Estimate]:
        """Take one item of a source. Rows come out at a Tick."""
        return [row for rows in self._engine.take(item) for row in rows]

    def play(self, items: Iterable[Item], every_row: bool = True) -> Iterator[list[Estimate]]:
        """Take a source's items, and give the rows in batches as they are made.

        Without `every_row`, a gap in every signal has rows for its first ten minutes only.
        """
        reached = self.time
        for item in items:
            if reached and not isinstance(item, Event | Tick):
                if item.start < reached - 2 * MAX_WAIT_SECONDS:
                    raise AffectuneError(
                        f"this stream is already at {reached:g} s; give each source a new Stream"
                    )
                reached = 0
            yield from self._engine.take(item, every_row)
        with self.lock:
            last = self._feeder.end_clip()
        yield from [last] if last else []

    def push(
        self,
        signal: str,
        values: ArrayLike,
        times: ArrayLike | None = None,
        rate: float | None = None,
        columns: Sequence[str] = (),
        person: str | None = None,
    ) -> None:
        """Buffer a copy of some samples.

        Args:
            signal: a name in `core.kinds.KINDS`, or NAME.features.
            values: the samples, in that signal's unit, one to a row. Sound may be 16-bit bytes, and
                a face is an RGB picture as uint8, or several.
            times: each sample's time, or with `rate` the first one's: seconds, time spans or dates.
            rate: samples a second. Without `times`, they follow on from the last push.
            columns: the names of a feature table's columns, which stay the same from push to push.
            person: whose sensor it is. Several people may share a microphone, but nothing else.
        """
        self._engine.require_open()
        if self._reads_vectors_only and signal in KINDS:
            self.expect([signal])
        if (name := owned_name(signal, person)) not in self._pushed:
            with self.lock:
                self._engine.owner_of(kind_of(signal).name, person)
            self._pushed.add(name)
        try:
            self._feeder.inbox.push(name, values, times, rate, columns, self.time)
        except (TypeError, ValueError) as error:
            raise AffectuneError(f"{signal} needs arrays of numbers: {error}") from error

    def poll(self, now: float = 0.0, flush: bool = False) -> list[Estimate]:
        """Give the rows that pushed samples complete, without waiting.

        Args:
            now: the host's clock, in seconds. With it, rows go on even when every sensor is silent.
            flush: wait for no late signal, as at the end. With `turns`, it ends and answers a clip.
        """
        if not now <= self.time + MAX_GAP_SECONDS:
            raise AffectuneError(
                f"now is {now}, at stream time {self.time:g} s; count from the stream's start"
            )
        if not self.lock.acquire(blocking=flush):
            return []
        try:
            self._feeder.catch_up(now, flush)
            return self._feeder.hand_over() + (self._feeder.end_clip() if flush else [])
        finally:
            self.lock.release()

    def rate(
        self,
        valence: float | None,
        arousal: float | None,
        person: str | None = None,
        at: float | str | None = None,
    ) -> bool:
        """Say how the person feels or felt, and refit the head. False if that could not be stored.

        Args:
            valence, arousal: from -1 to 1. One of them may be None.
            person: whose rating it is, where several are read.
            at: "last" for their last turn; or a time in the last ten minutes, which if negative counts back
                from now. None is the present, or when nothing of theirs is being read, their last turn.
        """
        if not self.corrections:
            raise AffectuneError("corrections are switched off for this run")
        with self.lock:
            self._act("rating", valence=valence, arousal=arousal, person=person, at=at)
            return self.wearer(person).corrections[-1].stored

    def moments(self, person: str | None = None) -> list[Moment]:
        """List the person's turns and silent moments of the last ten minutes, oldest first."""
        with self.lock:
            return self.wearer(person).recent.moments()

    def accuracy(self, person: str | None = None) -> Accuracy:
        """Say how close the reading came to the person's last ratings, before it learnt from them."""
        with self.lock:
            return self.wearer(person).accuracy()

    def undo(self, person: str | None = None) -> bool:
        """Take back the person's last correction in this stream. False if there is none."""
        return self._act("undo", person=person)

    def mark(self, label: str) -> None:
        """Put a marker in the next row."""
        self._act("marker", label=label)

    def rest(self, period: Rest) -> None:
        """Fix the body's long baselines to a span (start, end), or to the one that a named marker opens."""
        if period is None:
            return
        if not isinstance(period, str) and not (len(period) == 2 and 0 <= period[0] < period[1]):
            raise AffectuneError(
                f"the rest period {period} is no span; give a start and a later end, in seconds"
            )
        with self.lock:
            self._engine.act("rest", rest=period)

    def require_rest(self) -> None:
        """Refuse a rest period that was named and never came."""
        markers = self._engine.markers
        if markers.rest_name and not markers.rest:
            raise AffectuneError(
                f"no condition or marker is called {markers.rest_name!r}, so the baselines were not fixed; "
                "`affectune inspect` lists them, or give the rest period as START:END"
            )

    def switch(self, person: str | Sequence[str] | None) -> None:
        """Go on with other people, or the generic model, from fresh baselines."""
        with self.lock:
            if self._engine.draft:
                raise AffectuneError("a calibration is under way; finish or discard it before switching")
            self._act("person", flush=True, name=person)

    def reset(self) -> None:
        """Forget baselines and state, as after moving the electrodes. The clock goes on."""
        self._act("reset", flush=True)

    def mute(self, signal: str, start: float, end: float = OPEN_END) -> None:
        """Leave out a span of a signal, but for rows already made. With no end it lasts until `unmute`."""
        kind_of(signal)
        if not -math.inf < start < end < math.inf:
            raise AffectuneError(f"cannot mute from {start} to {end}; give a start, and a later end")
        if max(start, 0) < self.time:
            log.warning("%s is muted from %g s only: what came before is already read.", signal, self.time)
        with self.lock:
            if end == OPEN_END:
                if self.is_muted(signal):
                    return
                self._muted_since[signal] = start
            self._engine.act("mute", signal=signal, start=start, end=end)

    def unmute(self, signal: str) -> None:
        """End a mute that has no end. All that came until `now` stays muted, as does the row under way."""
        with self.lock:
            if (start := self._muted_since.pop(signal, None)) is not None:
                end = max(start, self.now, self.time + ROW_SECONDS)
                self._engine.act("mute", signal=signal, start=start, end=end)

    def is_muted(self, signal: str) -> bool:
        return signal in self._muted_since

    def calibrate(self, name: str, features_only: bool = False) -> Calibration:
        """Keep what comes from now on, until the calibration is finished with its ratings or discarded."""
        person = Person(name)
        with self.lock:
            if self._engine.draft:
                raise AffectuneError("a calibration is under way; finish or discard it first")
            if len(self.people) > 1:
                raise AffectuneError("this stream reads several people; calibrate in a Stream of its own")
            self._feeder.catch_up(flush=True)
            return Calibration(self._feeder, person, features_only)

    def keep_baselines(self, for_a_guest: Path | None = None) -> None:
        """Start each person from their stored baselines, and store them again: the sensors are really worn.

        Without a person, they are kept only if `for_a_guest` names a file.
        """
        with self.lock:
            household = self._engine.household
            household.keeps_baselines, household.guest_baselines = True, for_a_guest
            self._engine.resume_baselines(household.wearers.values())

    def baselines(self) -> dict[str, Any]:
        """Give the person's slow baselines."""
        with self.lock:
            return self.wearer().memory()

    def close(self) -> None:
        """End the stream, closing its recording and dropping any unfinished calibration."""
        with self.lock:
            self._engine.close(self._feeder.inbox)

    def _act(self, kind: str, flush: bool = False, **data: object) -> bool:
        """Apply an event after the rows that are complete; with `flush`, after all that was pushed."""
        with self.lock:
            self._feeder.catch_up(flush=flush)
            return self._engine.act(kind, **data)
