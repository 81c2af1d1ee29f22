"""The one engine behind every way in: samples go to their wearers, and rows come out.

Events act between the rows, and can be recorded with the signals.
"""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import Audio, Chunk, Estimate, Event, Item, Tick, split_owned
from affectune.core.kinds import BODY_SIGNALS
from affectune.core.text import name_key
from affectune.features.bank import RowClock
from affectune.features.catalogue import TIMBRE
from affectune.features.voice.speaker import Voiceprints, Whose
from affectune.features.voice.voiceprint import VOICEPRINT
from affectune.model.folder import Model
from affectune.people.baselines import load_baselines
from affectune.people.calibration import CalibrationDraft
from affectune.people.fitting import Tuner
from affectune.people.wearer import Wearer
from affectune.sources.recording.recorder import Recorder, refuse_used
from affectune.stream.annotations import Markers, Mutes
from affectune.stream.household import Household
from affectune.stream.inbox import PushInbox
from affectune.stream.microphones import GivenTurns, Microphones
from affectune.stream.spoken_turns import SpokenTurns

SAVE_SECONDS = 120.0


class Engine:
    """Runs a `Stream`. Callers hold `lock`, except around `take`, which lets go of it between batches."""

    def __init__(
        self,
        model: Model,
        people: Sequence[str],
        record: Path | None,
        corrections: bool,
        any_voice: bool,
        turns: bool,
    ) -> None:
        self.model, self.takes_corrections, self._any_voice = model, corrections, any_voice
        self.lock, self.clock = threading.RLock(), RowClock()
        self.tuner, self.mutes, self.markers = Tuner(model), Mutes(), Markers()
        self.household = Household(self.tuner, people)
        self.microphones = Microphones(model.context.front_ends, self._voiceprints)
        self.turns = SpokenTurns() if turns else None
        self.draft: CalibrationDraft | None = None
        # False while replaying a recording of someone else, whose ratings are then passed over.
        self._following = True
        # The signals that the model does not read, and the people who were deleted.
        self._ignored: set[str] = set()
        self._deleted: set[str] = set()
        self._utc: float | None = None
        self.slept = 0.0
        # From a live source, what `time.monotonic` read at time 0; and the newest sample's time.
        self.zero: float | None = None
        self.newest = self._saved_at = 0.0
        self._closed = False
        # Started at the first item, so that a run which fails to start leaves no folder.
        self._record = record
        self._recorder: Recorder | None = None
        if record:
            refuse_used(record)

    def expect(self, names: Iterable[str]) -> None:
        owned = list(map(split_owned, names))
        given = list(dict.fromkeys(signal for signal, _ in owned))
        ignored = [signal for signal in given if signal not in self.model.signals]
        if ignored and ignored == given:
            raise AffectuneError(
                f"this model reads {', '.join(self.model.signals)}, not {' or '.join(given)}; "
                "give those, or another model"
            )
        for signal in ignored:
            self._ignore(signal)
        for signal, person in sorted(owned, key=lambda pair: pair[1] is None):
            self.owner_of(signal, person)
        wearers = self.household.wearers
        if self._any_voice and len(wearers) > 1:
            raise AffectuneError("--any-voice reads every speaker as one person; name only one")
        if (Audio.signal, None) not in owned or self._any_voice or self.microphones.given:
            return
        for name in (name for name, wearer in wearers.items() if name and VOICEPRINT not in wearer.traits):
            remedy = "has no voiceprint yet; calibrating with sound makes one."
            if len(wearers) > 1:
                log.warning("No voice is read as %s, who %s Or give --speakers.", name, remedy)
            elif TIMBRE in self.model.context.front_ends:
                log.warning("Every voice is read as %s, who %s", name, remedy)

    def owner_of(self, signal: str, person: str | None) -> Wearer | None:
        """Find whose a signal is, and begin to read them if they are new. None if it is nobody's."""
        wearers = self.household.wearers
        if person is None:
            if len(wearers) > 1 and signal != Audio.signal:
                raise AffectuneError(
                    f"whose {signal} is it? With several people, "
                    "add ,person=NAME to its source, or person= to push"
                )
            return next(iter(wearers.values()))
        if self.draft:
            return self.household.wearer() if name_key(person) == name_key(self.draft.person.name) else None
        if name_key(person) in self._deleted:
            return None
        return self.household.find(person) or self.add(person, tuned=True)

    def add(self, name: str, tuned: bool) -> Wearer:
        """Begin to read one more person."""
        wearer = self.household.add(name, tuned)
        self.microphones.forget_turns()
        self.resume_baselines([wearer])
        return wearer

    def take(self, item: Item, every_row: bool = True) -> Iterator[list[Estimate]]:
        """Take one item of a source. Rows come out at a Tick."""
        with self.lock:
            self.require_open()
            if isinstance(item, Event):
                self._take_event(item)
                return
            if not isinstance(item, Tick):
                self.take_chunk(item)
                return
            self._take_tick(item)
            batches = self.clock.advance(item.time, every_row and self.draft is None)
        while True:
            with self.lock:
                if (times := next(batches, None)) is None:
                    return
                rows = self._rows(times)
            yield rows

    def act(self, kind: str, **data: object) -> bool:
        """Apply an event from the user, now. False if there was nothing to act on."""
        self.require_open()
        return self._apply(Event(self.clock.time, kind, data), store=True)

    def become(self, names: Sequence[str], same_body: bool = False) -> None:
        """Go on with these people: as the one before them was just calibrated, or else afresh."""
        household, wearers = self.household, self.household.load(names)
        # Kept first, so that a recording starts with the people that the stream started with.
        self._keep(
            Event(self.clock.time, "person", {"name": _one_or_list(wearers), "same_wearer": same_body})
        )
        if same_body:
            next(iter(wearers.values())).go_on_from(household.wearer())
            self.microphones.forget_turns()
        else:
            household.save_baselines()
            self.microphones.reset()
        household.wearers = wearers
        self.resume_baselines(() if same_body else wearers.values())

    def resume_baselines(self, wearers: Iterable[Wearer]) -> None:
        """Give these wearers their stored baselines, by an event that a replay repeats."""
        for wearer in wearers:
            if (file := self.household.baselines_file(wearer)) and (stored := load_baselines(file))["memory"]:
                self.act("baselines", **stored, person=wearer.name)

    def require_open(self) -> None:
        if self._closed:
            raise AffectuneError("this stream is closed; make a new Stream")

    def close(self, inbox: PushInbox) -> None:
        """End the stream. Its recording also gets the samples that still wait for a row."""
        if self._closed:
            return
        try:
            self.household.save_baselines()
            if self.draft:
                self.draft.discard()
            for chunk in inbox.take(math.inf) if self._record else ():
                self.take_chunk(chunk)
        finally:
            self._closed, self.draft = True, None
            # A thread may hold the stream as Python exits, and soxr would report its resampler as leaked.
            self.microphones.reset()
            if self._recorder:
                self._recorder.close()

    def take_chunk(self, chunk: Chunk) -> None:
        """Hand samples to their wearer or microphone, and to the recording, but for what is muted."""
        read, self.newest = chunk.signal in self.model.signals, max(self.newest, chunk.end)
        if not read:
            self._ignore(chunk.signal)
        if not (wearer := self.owner_of(chunk.signal, chunk.person)):
            return
        if chunk.person:
            chunk = replace(chunk, person=None if self.draft else wearer.name)
        for part in self.mutes.spare(chunk):
            self._keep(part)
            # A calibration keeps every signal's features, for models that read more than this one.
            # A body's measures are given whatever the model reads.
            if read or self.draft or part.signal in BODY_SIGNALS:
                self.clock.notice(part.start, part.end)
                if isinstance(part, Audio):
                    self.microphones.push(part)
                else:
                    wearer.extractors.push(part)

    def _voiceprints(self) -> Voiceprints:
        # Someone whose voice is no longer recognised must be able to calibrate again.
        return {} if self._any_voice or self.draft else self.household.voiceprints()

    def _take_tick(self, tick: Tick) -> None:
        self.zero, wearers = tick.zero, self.household.wearers
        for name in [name for name, wearer in wearers.items() if name and wearer.is_deleted()]:
            log.warning("%s has been deleted, and is no longer read.", name)
            self._deleted.add(name_key(name))
            del wearers[name]
            self.microphones.forget_turns()
        if not wearers:
            self.become([])
        if tick.time > self._saved_at + SAVE_SECONDS:
            self._saved_at = tick.time
            self.household.save_baselines(wait=False)
        self._keep(tick)

    def _rows(self, times: np.ndarray) -> list[Estimate]:
        """Make each person's rows at these times, in the order of time."""
        wearers = self.household.wearers
        heard = self.microphones.rows(times, list(wearers))
        shared, by_person, sounds = heard.get(None, []), [], []
        for name, wearer in wearers.items():
            sounds.append([(row, speaker.whose(name)) for row, speaker in heard.get(name, shared)])
            wearer.extractors.context.rest = self.markers.rest
            table = self.mutes.blank(wearer.extractors.table(times, sounds[-1]))
            if self.draft:
                self.draft.keep(table, self.clock.time)
            sure = [whose is Whose.SURELY_OWN for _, whose in sounds[-1][-len(times) :]]
            by_person.append(wearer.rows(table, sure or [False] * len(times)))
        estimates = []
        for number, row_time in enumerate(times.tolist()):
            utc, markers = None if self._utc is None else self._utc + row_time, self.markers.until(row_time)
            rows = [Estimate(**own[number], utc=utc, **markers) for own in by_person]
            if self.turns:
                rows = self.turns.add(rows, [own[number - len(times)] if own else None for own in sounds])
            estimates += rows
        return estimates

    def _ignore(self, signal: str) -> None:
        if signal not in self._ignored:
            self._ignored.add(signal)
            log.warning("The model does not read %s, so it adds nothing to the reading.", signal)

    def _keep(self, item: Item) -> None:
        """Hand an item to the recording and the calibration, where there are any."""
        if self._record and not self._recorder:
            self._recorder = Recorder(self._record)
            self._recorder.write(Event(0.0, "tuning", {**self._tuning(), "tag": self.household.tag}))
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

    def _tuning(self) -> dict[str, object]:
        wearers = self.household.wearers
        head = self.tuner.key([path for wearer in wearers.values() for path in wearer.recordings])
        return {"model": self.model.fingerprint, "head": head, "person": _one_or_list(wearers)}

    def _start_replay(self, event: Event) -> None:
        household = self.household
        # A calibration is of one person, whoever the recording switched to.
        self._following = set(as_people(event.data.get("person"))) == set(filter(None, household.wearers))
        self._following &= not self.draft
        if self._following:
            household.tag = str(event.data.get("tag"))
            tuned = [wearer.person.name for wearer in household.wearers.values() if wearer.person]
            household.wearers |= household.load(tuned) if tuned else {}
        if not self.draft and any(event.data.get(key) != self._tuning()[key] for key in ("model", "head")):
            log.info(
                "This was recorded with another model or calibration, so the rows will differ from then."
            )

    def _apply(self, event: Event, store: bool) -> bool:
        data, household = event.data, self.household
        match event.kind:
            case "person":
                self.become(as_people(data["name"]), bool(data.get("same_wearer")))
                return True
            case "undo":
                if not household.wearer(data.get("person")).undo():
                    return False
            case "rating":
                wearer = household.wearer(data.get("person"))
                made = wearer.rate(
                    data.get("valence"), data.get("arousal"), self.clock.time, store, data.get("at")
                )
                if made.moment:
                    event = replace(event, data={**data, "start": made.moment.start, "end": made.moment.end})
            case "reset":
                self.microphones.reset()
                for wearer in household.wearers.values():
                    wearer.reset()
            case "baselines":
                (household.find(data.get("person")) or household.wearer()).resume(data["memory"], data["age"])
            case "speaker":
                wearer = household.find(data["name"]) or self.add(data["name"], tuned=False)
                self.microphones.given = self.microphones.given or GivenTurns()
                self.microphones.given.add(float(data["start"]), float(data["end"]), str(wearer.name))
            case "start":
                self._utc, self.slept = data.get("utc"), float(data.get("slept", 0))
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


def as_people(person: str | Iterable[str] | None) -> list[str]:
    """Give nobody, one name or several as a list."""
    return [person] if isinstance(person, str) else list(person or ())


def _one_or_list(wearers: Iterable[str | None]) -> str | list[str | None] | None:
    names = list(wearers)
    return names if len(names) > 1 else names[0]
