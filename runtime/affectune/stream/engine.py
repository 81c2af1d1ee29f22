"""The one engine behind every way in: samples go to a wearer, and rows come out.

Events act between the rows, and can be recorded with the signals.
"""

import math
import os
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import ROW_SECONDS, Audio, Chunk, Estimate, Event, Item, Tick
from affectune.core.kinds import BODY_SIGNALS
from affectune.features.bank import RowClock
from affectune.features.catalogue import TIMBRE
from affectune.features.voice.hearing import Hearing
from affectune.features.voice.speaker import VOICEPRINT, Turns
from affectune.model.folder import Model
from affectune.people import baselines
from affectune.people.calibration import CalibrationDraft
from affectune.people.corrections import Correction
from affectune.people.fitting import Tuner
from affectune.people.store import Person
from affectune.people.wearer import Wearer
from affectune.sources.recording.recorder import Recorder, refuse_used
from affectune.stream.annotations import Markers, Mutes
from affectune.stream.inbox import PushInbox

SAVE_SECONDS = 120.0


class Engine:
    """Runs a `Stream`. Callers hold `lock`, except around `take`, which lets go of it between batches."""

    def __init__(
        self, model: Model, person: str | None, record: Path | None, corrections: bool, any_voice: bool
    ) -> None:
        self.model, self.takes_corrections, self._any_voice = model, corrections, any_voice
        self.lock, self.inbox, self.clock = threading.RLock(), PushInbox(), RowClock()
        self.tuner, self.mutes, self.markers = Tuner(model), Mutes(), Markers()
        self.draft: CalibrationDraft | None = None
        self.tag = os.urandom(6).hex()
        # False while replaying a recording of someone else, whose ratings are then passed over.
        self._following = True
        # Those of people who were switched away from, which they can still undo when they return.
        self._earlier_corrections: dict[str, list[Correction]] = {}
        self.wearer = self.load(person)
        self._hearing: Hearing | None = None
        self.listen_afresh()
        # Set once baselines are kept, with the file for those of a guest.
        self._keeps_baselines, self._saved_at = False, 0.0
        self._guest_baselines: Path | None = None
        self._unpolled: list[Estimate] = []
        self._ignored: set[str] = set()
        self._utc: float | None = None
        self._zero: float | None = None
        self._newest, self._closed = 0.0, False
        # Started at the first item, so that a run which fails to start leaves no folder.
        self._record = record
        self._recorder: Recorder | None = None
        if record:
            refuse_used(record)

    @property
    def now(self) -> float:
        live = 0.0 if self._zero is None else time.monotonic() - self._zero
        return max(self.inbox.due(self.clock.time, flush=True), self._newest, live)

    def load(self, name: str | None) -> Wearer:
        """Load a person, or with None make a guest. The next guest may be someone else, so each is new."""
        person = None if name is None else Person(name)
        earlier = self._earlier_corrections.get(person.name, []) if person else []
        return Wearer(self.tuner, person, self.tag, tuple(earlier))

    def listen_afresh(self) -> None:
        """Forget whose turn it is. Someone whose voice is no longer known must be able to calibrate again."""
        self._turns = Turns({} if self._any_voice or self.draft else self.wearer.traits)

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
        if (
            checks_voices
            and self.wearer.name
            and not self._any_voice
            and VOICEPRINT not in self.wearer.traits
        ):
            log.warning(
                "Every voice is read as %s, who has no voiceprint yet; calibrating with sound makes one.",
                self.wearer.name,
            )

    def take(self, item: Item, every_row: bool = True) -> Iterator[list[Estimate]]:
        """Take one item of a source. Rows come out at a Tick."""
        with self.lock:
            self.require_open()
            if isinstance(item, Event):
                self._take_event(item)
                return
            if not isinstance(item, Tick):
                self._take_chunk(item)
                return
            self._take_tick(item)
            batches = self.clock.advance(item.time, every_row and self.draft is None)
        while True:
            with self.lock:
                if (times := next(batches, None)) is None:
                    return
                rows = self._rows(times)
            yield rows

    def catch_up(self, now: float = 0.0, flush: bool = False) -> None:
        """Make the rows that pushed samples complete; with `flush`, take in the samples after them too."""
        self.require_open()
        due = math.floor(self.inbox.due(now, flush) / ROW_SECONDS + 1e-6) * ROW_SECONDS
        if flush or due > self.clock.time:
            for chunk in self.inbox.take(math.inf if flush else due):
                self._take_chunk(chunk)
        if due > self.clock.time:
            for rows in self.take(Tick(due)):
                self._unpolled += rows

    def hand_over(self) -> list[Estimate]:
        """Give the rows that `catch_up` has made since the last call."""
        rows, self._unpolled = self._unpolled, []
        return rows

    def act(self, kind: str, **data: object) -> bool:
        """Apply an event from the user, now. False if there was nothing to act on."""
        self.require_open()
        return self._apply(Event(self.clock.time, kind, data), store=True)

    def become(self, wearer: Wearer, same_body: bool = False) -> None:
        """Go on with this wearer: as the one before them was just calibrated, or else afresh."""
        # Kept first, so that a recording starts with the person that the stream started with.
        self._keep(Event(self.clock.time, "person", {"name": wearer.name, "same_wearer": same_body}))
        if same_body:
            wearer.go_on_from(self.wearer)
        else:
            self._save_baselines()
            self._hearing = None
        if self.wearer.name:
            self._earlier_corrections[self.wearer.name] = self.wearer.corrections
        self.wearer = wearer
        self.listen_afresh()
        if not same_body:
            self._resume_baselines()

    def keep_baselines(self, for_a_guest: Path | None) -> None:
        self._keeps_baselines, self._guest_baselines = True, for_a_guest
        self._resume_baselines()

    def require_open(self) -> None:
        if self._closed:
            raise AffectuneError("this stream is closed; make a new Stream")

    def close(self) -> None:
        if self._closed:
            return
        try:
            self._save_baselines()
            if self.draft:
                self.draft.discard()
            for chunk in self.inbox.take(math.inf) if self._record else ():
                self._take_chunk(chunk)
        finally:
            self._closed, self.draft = True, None
            if self._recorder:
                self._recorder.close()

    def _baselines_file(self) -> Path | None:
        person = self.wearer.person
        return person.folder / baselines.FILE if person and self._keeps_baselines else self._guest_baselines

    def _resume_baselines(self) -> None:
        if (file := self._baselines_file()) and (stored := baselines.load_baselines(file))["memory"]:
            self.act("baselines", **stored)

    def _save_baselines(self, wait: bool = True) -> None:
        if file := self._baselines_file():
            memory = self.wearer.extractors.memory()
            saving = threading.Thread(target=baselines.save_baselines, args=(file, memory))
            saving.start()
            if wait:
                saving.join()

    def _take_chunk(self, chunk: Chunk) -> None:
        read, self._newest = chunk.signal in self.model.signals, max(self._newest, chunk.end)
        if not read:
            self._ignore(chunk.signal)
        for part in self.mutes.spare(chunk):
            self._keep(part)
            # A calibration keeps every signal's features, for models that read more than this one.
            # A body's measures are given whatever the model reads.
            if not (read or self.draft or part.signal in BODY_SIGNALS):
                continue
            self.clock.notice(part.start, part.end)
            if isinstance(part, Audio):
                self._hearing = self._hearing or Hearing(self.model.context.front_ends)
                self._hearing.push(part)
            else:
                self.wearer.extractors.push(part)

    def _take_tick(self, tick: Tick) -> None:
        self._zero = tick.zero
        if self.wearer.is_deleted():
            log.warning("%s has been deleted, so the generic model reads from now on.", self.wearer.name)
            self.become(self.load(None))
        if tick.time > self._saved_at + SAVE_SECONDS:
            self._saved_at = tick.time
            # An SD card can take a second to sync, which no row should wait for.
            self._save_baselines(wait=False)
        self._keep(tick)

    def _rows(self, times: np.ndarray) -> list[Estimate]:
        heard = self._hearing.rows(times) if self._hearing else []
        self.wearer.extractors.context.rest = self.markers.rest
        table = self.wearer.extractors.table(times, [(row, self._turns.whose(row)) for row in heard])
        table = self.mutes.blank(table)
        if self.draft:
            self.draft.keep(table, self.clock.time)
        return [
            Estimate(
                **fields,
                utc=None if self._utc is None else self._utc + fields["time"],
                **self.markers.until(fields["time"]),
            )
            for fields in self.wearer.rows(table)
        ]

    def _ignore(self, signal: str) -> None:
        if signal not in self._ignored:
            self._ignored.add(signal)
            log.warning("The model does not read %s, so it adds nothing to the reading.", signal)

    def _keep(self, item: Item) -> None:
        """Hand an item to the recording and the calibration, where there are any."""
        if self._record and not self._recorder:
            self._recorder = Recorder(self._record)
            facts = {"model": self.model.fingerprint, "head": self.tuner.key(self.wearer.recordings)}
            self._recorder.write(Event(0.0, "tuning", {**facts, "person": self.wearer.name, "tag": self.tag}))
        if self._recorder:
            self._recorder.write(item, self.clock.time)
        if self.draft:
            self.draft.keep(item, self.clock.time)

    def _take_event(self, event: Event) -> None:
        """Apply an event from a source. Its ratings move the reading, and are never stored."""
        if event.kind == "tuning":
            self._start_replay(event)
            return
        if event.kind in ("rating", "undo", "person") and not self._following:
            return
        if event.kind in ("rating", "undo") and not self.takes_corrections:
            return
        try:
            self._apply(event, store=False)
        except (AffectuneError, KeyError, TypeError, ValueError) as error:
            log.warning("The %s at %g s is left out: %s", event.kind, event.time, error)

    def _start_replay(self, event: Event) -> None:
        # A calibration is of one person, whoever the recording switched to.
        self._following = event.data.get("person") == self.wearer.name and not self.draft
        if self._following:
            self.tag = str(event.data.get("tag"))
            self.wearer = self.load(self.wearer.name)
        then = event.data.get("model"), event.data.get("head")
        if then != (self.model.fingerprint, self.tuner.key(self.wearer.recordings)) and not self.draft:
            log.info(
                "This was recorded with another model or calibration, so the rows will differ from then."
            )

    def _apply(self, event: Event, store: bool) -> bool:
        data = event.data
        match event.kind:
            case "person":
                self.become(self.load(data["name"]), bool(data.get("same_wearer")))
                return True
            case "undo":
                if not self.wearer.undo():
                    return False
            case "rating":
                self.wearer.rate(data.get("valence"), data.get("arousal"), self.clock.time, store)
            case "reset":
                self.wearer.reset()
                self._hearing = None
                self.listen_afresh()
            case "baselines":
                self.wearer.resume(data["memory"], data["age"])
            case "start":
                self._utc = data.get("utc")
            case "marker":
                self.markers.add(event)
                self.clock.notice(event.time, event.time)
            case "rest":
                self.markers.set_rest(data["rest"])
            case "mute":
                self.mutes.add(data["signal"], float(data["start"]), float(data["end"]), not data.get("cut"))
                event = Event(event.time, "mute", {**data, "cut": True})
        self._keep(event)
        return True
