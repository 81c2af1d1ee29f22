"""The one engine behind every way in: samples go through the bank and the pipeline, and rows come out.

Events act between the rows, and can be recorded with the signals.
"""

import math
import os
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from affectune.core.errors import AffectuneError, log
from affectune.core.items import ROW_SECONDS, Audio, Chunk, Estimate, Event, Item, Tick
from affectune.core.kinds import BODY_SIGNALS
from affectune.features.bank import FeatureBank
from affectune.features.catalogue import TIMBRE
from affectune.features.extractor import Context
from affectune.features.table import FeatureTable
from affectune.features.voice.speaker import VOICEPRINT
from affectune.model.folder import Model
from affectune.model.pipeline import Pipeline
from affectune.model.rows import row_fields
from affectune.people.calibration import Calibration
from affectune.people.corrections import Correction, Corrections
from affectune.people.fitting import Tuner
from affectune.people.store import Person
from affectune.sources.recording.recorder import Recorder, refuse_used
from affectune.stream.inbox import PushInbox
from affectune.stream.markers import Markers
from affectune.stream.muting import MUTED, Mutes
from affectune.stream.state import State


class Engine:
    """Callers hold `lock`, except around `take`, which lets go of it between batches of rows."""

    def __init__(
        self,
        model: Model,
        person: str | None,
        record: Path | None,
        corrections: bool,
        any_voice: bool,
    ) -> None:
        self.model, self.takes_corrections, self._any_voice = model, corrections, any_voice
        self.lock, self.inbox = threading.RLock(), PushInbox()
        self.calibration: Calibration | None = None
        self._tuner, self._mutes, self.markers = Tuner(model), Mutes(), Markers()
        self._tag = os.urandom(6).hex()
        # False while replaying a recording of someone else, whose ratings are then passed over.
        self._following = True
        self._made: dict[str, list[Correction]] = {}
        self._tuning = self._tune(person)
        self._baselines: dict = {}
        self.bank, self._pipeline = FeatureBank(self._context()), Pipeline(model, self._tuning.heads)
        self._state = State()
        self._unpolled: list[Estimate] = []
        self._ignored: set[str] = set()
        self._utc: float | None = None
        self._zero: float | None = None
        self._newest = 0.0
        self._closed = False
        # Started at the first item, so that a run which fails to start leaves no folder.
        self._record = record
        self._recorder: Recorder | None = None
        if record:
            refuse_used(record)

    @property
    def time(self) -> float:
        return self.bank.time

    @property
    def now(self) -> float:
        live = 0.0 if self._zero is None else time.monotonic() - self._zero
        return max(self.inbox.due(self.time, flush=True), self._newest, live)

    @property
    def person(self) -> str | None:
        return self._tuning.person.name if self._tuning.person else None

    @property
    def corrections(self) -> list[Correction]:
        return self._tuning.made

    def expect(self, signals: Iterable[str]) -> None:
        given = list(signals)
        ignored = [signal for signal in given if signal not in self.model.signals]
        if ignored and ignored == given:
            raise AffectuneError(
                f"this model reads {', '.join(self.model.signals)}, not {' or '.join(given)}; "
                "give those, or another model"
            )
        for signal in ignored:
            self._ignore(signal)
        checks_voices = Audio.signal in given and TIMBRE in self.model.context.front_ends
        if checks_voices and self.person and not self._any_voice and VOICEPRINT not in self._tuning.traits:
            log.warning(
                "Every voice is read as %s, who has no voiceprint yet; calibrating with sound makes one.",
                self.person,
            )

    def take(self, item: Item, every_row: bool = True) -> Iterator[list[Estimate]]:
        """One item of a source. Rows come out at a Tick."""
        with self.lock:
            self.require_open()
            if isinstance(item, Event):
                self._hear(item)
                return
            if not isinstance(item, Tick):
                self._buffer(item)
                return
            self._zero = item.zero
            if self._tuning.person and self._tuning.is_deleted():
                log.warning("%s has been deleted, so the generic model reads from now on.", self.person)
                self.act("person", name=None)
            self._keep(item)
            tables = self.bank.advance(item.time, every_row and self.calibration is None)
        while True:
            with self.lock:
                table = next(tables, None)
                if table is None:
                    return
                rows = self._rows(table)
            yield rows

    def catch_up(self, now: float = 0.0, flush: bool = False) -> None:
        """Make the rows that pushed samples complete; with `flush`, take in the samples after them too."""
        self.require_open()
        due = math.floor(self.inbox.due(now, flush) / ROW_SECONDS + 1e-6) * ROW_SECONDS
        if flush or due > self.time:
            for chunk in self.inbox.take(math.inf if flush else due):
                self._buffer(chunk)
        if due > self.time:
            for rows in self.take(Tick(due)):
                self._unpolled += rows

    def hand_over(self) -> list[Estimate]:
        """The rows that `catch_up` has made since the last call."""
        rows, self._unpolled = self._unpolled, []
        return rows

    def act(self, kind: str, **data: object) -> bool:
        """An event from the user, now. False if there was nothing to act on."""
        self.require_open()
        return self._apply(Event(self.time, kind, data), store=True)

    def start_calibration(self, person: Person, features_only: bool) -> Calibration:
        if self.person not in (None, person.name):
            self.act("person", name=None)
        self.calibration = Calibration(person, self._tuner, features_only, self)
        self.bank.inform(self._context())
        return self.calibration

    def end_calibration(self, calibration: Calibration, stored: bool) -> None:
        if self.calibration is calibration:
            self.calibration = None
            self.bank.inform(self._context())
        if stored:
            self.act("person", name=calibration.person.name, same_wearer=True)

    def require_open(self) -> None:
        if self._closed:
            raise AffectuneError("this stream is closed; make a new Stream")

    def close(self) -> None:
        if self._closed:
            return
        try:
            if self.calibration:
                self.calibration.discard()
            for chunk in self.inbox.take(math.inf) if self._record else ():
                self._buffer(chunk)
        finally:
            self._closed = True
            if self._recorder:
                self._recorder.close()

    def _tune(self, name: str | None) -> Corrections:
        if name is None:
            # The next guest may be someone else, so a guest's ratings are not kept.
            return Corrections(self._tuner, None, self._tag, [])
        person = Person(name)
        return Corrections(self._tuner, person, self._tag, self._made.setdefault(person.name, []))

    def _context(self) -> Context:
        return replace(
            self.model.context,
            traits=self._tuning.traits,
            memory=self._baselines.get("memory", {}),
            memory_age=self._baselines.get("age", 0.0),
            # Someone whose voice is no longer recognised must be able to calibrate again.
            any_voice=self._any_voice or self.calibration is not None,
            rest=self.markers.rest,
        )

    def _buffer(self, chunk: Chunk) -> None:
        read, self._newest = chunk.signal in self.model.signals, max(self._newest, chunk.end)
        if not read:
            self._ignore(chunk.signal)
        for part in self._mutes.spare(chunk):
            self._keep(part)
            # A calibration keeps every signal's features, for models that read more than this one.
            # A body's measures are given whatever the model reads.
            if read or self.calibration or chunk.signal in BODY_SIGNALS:
                self.bank.push(part)

    def _rows(self, table: FeatureTable) -> list[Estimate]:
        blanked = self._mutes.blank(table)
        self._tuning.saw(table)
        if self.calibration:
            self.calibration.keep(table, self.time)
        self._pipeline.heads = self._tuning.heads
        step = self._pipeline.step(table, self._tuning.pull(table.times))
        rows = row_fields(step, self.model.blocks)
        # A signal that is muted from the start, or from a reset, has no extractor to say so.
        for signal, numbers in blanked:
            for number in numbers:
                rows[number]["reasons"][signal] = MUTED
        return [
            Estimate(
                **fields,
                utc=None if self._utc is None else self._utc + fields["time"],
                state=self._state.follow(fields),
                marker=self.markers.until(fields["time"]),
                person=self.person,
            )
            for fields in rows
        ]

    def _ignore(self, signal: str) -> None:
        if signal not in self._ignored:
            self._ignored.add(signal)
            log.warning("The model does not read %s, so it adds nothing to the reading.", signal)

    def _keep(self, item: Item) -> None:
        if self._record and not self._recorder:
            self._recorder = Recorder(self._record)
            facts = {"model": self.model.fingerprint, "head": self._tuning.key, "person": self.person}
            self._recorder.write(Event(0.0, "tuning", {**facts, "tag": self._tag}), 0.0)
        if self._recorder:
            self._recorder.write(item, self.time)
        if self.calibration:
            self.calibration.keep(item, self.time)

    def _hear(self, event: Event) -> None:
        """An event from a source. Ratings in it move the reading, and are never stored with the person."""
        if event.kind == "tuning":
            self._replaying(event)
            return
        if event.kind in ("rating", "undo", "person") and not self._following:
            return
        if event.kind in ("rating", "undo") and not self.takes_corrections:
            return
        try:
            self._apply(event, store=False)
        except (AffectuneError, KeyError, TypeError, ValueError) as error:
            log.warning("The %s at %g s is left out: %s", event.kind, event.time, error)

    def _replaying(self, event: Event) -> None:
        # A calibration is of one person, whoever the recording switched to.
        self._following = event.data.get("person") == self.person and not self.calibration
        if self._following:
            self._tag = str(event.data.get("tag"))
            self._tuning = self._tune(self.person)
        then = event.data.get("model"), event.data.get("head")
        if then != (self.model.fingerprint, self._tuning.key) and not self.calibration:
            log.info(
                "This was recorded with another model or calibration, so the rows will differ from then."
            )

    def _apply(self, event: Event, store: bool) -> bool:
        data, tuning = event.data, self._tuning
        match event.kind:
            case "start":
                self._utc = data.get("utc")
            case "marker":
                self.markers.add(event)
                self.bank.notice(event.time, event.time)
            case "rest":
                self.markers.set_rest(data["rest"])
            case "baselines":
                self._baselines = {"memory": dict(data["memory"]), "age": float(data["age"])}
            case "rating":
                tuning.add(data.get("valence"), data.get("arousal"), self.time, store)
            case "undo" if not tuning.undo():
                return False
            case "mute":
                self._mutes.add(data["signal"], float(data["start"]), float(data["end"]), not data.get("cut"))
                event = Event(event.time, "mute", {**data, "cut": True})
            case "person":
                tuning = self._tune(data["name"])
        # Kept before a switch, so that a recording starts with the person that the stream started with.
        self._keep(event)
        self._tuning = tuning
        if event.kind in ("person", "reset") and not data.get("same_wearer"):
            self._start_afresh()
        else:
            self.bank.inform(self._context())
        return True

    def _start_afresh(self) -> None:
        self._baselines, self._state = {}, State()
        self._tuning.forget_recent()
        self.bank.reset(self._context())
        self._pipeline = Pipeline(self.model, self._tuning.heads)
