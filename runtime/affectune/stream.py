"""The running reading: signals in, estimates out, with calibration and corrections on the way."""

import math
import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from affectune.corrections import Correction, Corrections
from affectune.errors import AffectuneError, log
from affectune.features.bank import EXTRACTORS, FeatureBank, extractor_for, signals_for
from affectune.features.table import FeatureTable
from affectune.model.folder import Model
from affectune.muting import Mutes
from affectune.pacing import Pacer
from affectune.people import Person
from affectune.pipeline import Pipeline, fuse
from affectune.profiles import load_profile
from affectune.samples import Stamper
from affectune.signals import TABLE_SUFFIX, Chunk, Estimate, Event, Item, Tick
from affectune.sources.recorder import Recorder, refuse_used
from affectune.tuning import Tuner

if TYPE_CHECKING:
    from affectune.calibration import Calibration

MAX_UNPOLLED_BYTES = 1 << 30


class Stream:
    """Any method may be called from any thread. Times are seconds from the stream's start."""

    def __init__(
        self,
        person: str | None = None,
        model: str | Path | Model | None = None,
        engine: str | None = None,
        device: str | None = None,
        record: str | Path | None = None,
        corrections: bool = True,
    ) -> None:
        self.model = model if isinstance(model, Model) else Model(model, engine, load_profile(device))
        self.encoders = tuple(self.model.encoders)
        self.corrections = corrections
        self._tuner = Tuner(self.model)
        self._read = {name for encoder in self.model.encoders.values() for name in encoder.columns}
        self._tag = os.urandom(6).hex()
        # False while replaying a recording of someone else, whose ratings are then passed over.
        self._following = True
        self._made: dict[str | None, list[Correction]] = {}
        self._tuned = self._tune(Person(person) if person is not None else None)
        self._pipeline = Pipeline(self.model.encoders, self._tuner.priors, self._tuned.heads)
        self._bank, self._mutes, self._pacer, self._stamper = FeatureBank(), Mutes(), Pacer(), Stamper()
        self._ignored: set[str] = set()
        self._utc: float | None = None
        self._calibration: Calibration | None = None
        self._lock, self._push_lock = threading.RLock(), threading.Lock()
        self._pushed: deque[Chunk] = deque()
        self._pushed_bytes = 0
        # Started at the first item, so that a run which fails to start leaves no folder.
        self._record = Path(record) if record else None
        self._recorder: Recorder | None = None
        if self._record:
            refuse_used(self._record)

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def time(self) -> float:
        """The last row's time."""
        return self._bank.time

    @property
    def person(self) -> str | None:
        return self._tuned.person.name if self._tuned.person else None

    def push(
        self,
        signal: str,
        values: ArrayLike,
        times: ArrayLike | None = None,
        rate: float | None = None,
        columns: Sequence[str] = (),
    ) -> None:
        """Buffer a copy of some samples. Give each one's time, or `rate` and perhaps the first one's time."""
        if signal in EXTRACTORS and self._read.isdisjoint(EXTRACTORS.values()):
            self.expect([signal])
        with self._push_lock:
            if self._pushed_bytes > MAX_UNPOLLED_BYTES:
                raise AffectuneError(
                    f"over {MAX_UNPOLLED_BYTES:,} bytes are waiting; call poll() between pushes"
                )
            if chunk := self._stamper.chunk(signal, values, times, rate, columns):
                self._pushed.append(chunk)
                self._pushed_bytes += chunk.values.nbytes

    def poll(self, now: float = 0.0, flush: bool = False) -> list[Estimate]:
        """The rows that pushed samples complete. With `now`, rows go on even when every sensor is silent."""
        if not self._lock.acquire(blocking=flush):
            return []
        try:
            self._drain()
            newest = max(self._pacer.ends.values(), default=0.0)
            return self.feed(Tick(max(newest, now) if flush else self._pacer.ready(now)))
        finally:
            self._lock.release()

    def expect(self, signals: Iterable[str]) -> None:
        """Name the signals that the model ignores, and refuse them if that is all of them."""
        given = list(signals)
        ignored = [signal for signal in given if extractor_for(signal) not in self._read]
        if ignored and ignored == given:
            read = ", ".join(signal for name in sorted(self._read) for signal in signals_for(name))
            raise AffectuneError(
                f"this model reads {read}, not {' or '.join(given)}; give those, or another model"
            )
        for signal in ignored:
            self._ignore(signal)

    def feed(self, item: Item) -> list[Estimate]:
        """Take one item of a source. Rows come out at a Tick."""
        return [row for rows in self._take(item) for row in rows]

    def play(self, items: Iterable[Item]) -> Iterator[list[Estimate]]:
        for item in items:
            yield from self._take(item)

    def rate(self, valence: float | None, arousal: float | None) -> None:
        """Say how the person feels now. The head is refitted, and the features before now are stored."""
        if not self.corrections:
            raise AffectuneError("corrections are switched off for this run")
        self._do("rating", valence=valence, arousal=arousal)

    def undo(self) -> bool:
        """Take back this stream's last correction. False if there is none."""
        return self._do("undo")

    def switch(self, person: str | None) -> None:
        """Go on with another person, or the generic model, from fresh baselines."""
        self._do("person", name=person)

    def reset(self) -> None:
        """Forget baselines and state, as after moving the electrodes. The clock goes on."""
        self._do("reset")

    def mute(self, signal: str, start: float, end: float) -> None:
        """Leave out a span of a signal. Call it before the poll that would have read the span."""
        if signal not in EXTRACTORS and not signal.endswith(TABLE_SUFFIX):
            raise AffectuneError(
                f"there is no signal {signal!r}; use {', '.join(EXTRACTORS)} or NAME.features"
            )
        if not -math.inf < start < end < math.inf:
            raise AffectuneError(f"cannot mute from {start} to {end}; give a start, and a later end")
        self._do("mute", signal=signal, start=start, end=end)

    def calibrate(self, name: str, features_only: bool = False) -> "Calibration":
        """Keep what comes from now on, until the calibration is finished with its ratings or discarded."""
        from affectune.calibration import Calibration

        def ended() -> None:
            with self._lock:
                if self._calibration is calibration:
                    self._calibration = None

        with self._lock:
            if self._calibration:
                raise AffectuneError("a calibration is under way; finish or discard it first")
            self._calibration = calibration = Calibration(Person(name), self._tuner, features_only, ended)
            return calibration

    def close(self) -> None:
        with self._lock:
            if self._calibration:
                self._calibration.discard()
            if self._record:
                self._drain()
            if self._recorder:
                self._recorder.close()
            self._record = self._recorder = None

    def _tune(self, person: Person | None) -> Corrections:
        made = self._made.setdefault(person.name if person else None, [])
        return Corrections(self._tuner, person, self._tag, made)

    def _drain(self) -> None:
        with self._push_lock:
            chunks, self._pushed, self._pushed_bytes = self._pushed, deque(), 0
        for chunk in chunks:
            self._pacer.saw(chunk)
            self._buffer(chunk)

    def _take(self, item: Item) -> Iterator[list[Estimate]]:
        with self._lock:
            if isinstance(item, Event):
                self._hear(item)
                return
            if not isinstance(item, Tick):
                self._buffer(item)
                return
            self._keep(item)
            tables = self._bank.advance(item.time)
        while True:
            with self._lock:
                table = next(tables, None)
                if table is None:
                    return
                rows = self._estimate(table)
            yield rows

    def _buffer(self, chunk: Chunk) -> None:
        read = extractor_for(chunk.signal) in self._read
        if not read:
            self._ignore(chunk.signal)
        for part in self._mutes.spare(chunk):
            self._keep(part)
            # A calibration keeps every signal's features, for models that read more than this one.
            if read or self._calibration:
                self._bank.push(part)

    def _estimate(self, table: FeatureTable) -> list[Estimate]:
        self._mutes.blank(table)
        self._tuned.saw(table)
        if self._calibration:
            self._calibration.keep(table, self.time)
        self._pipeline.heads = self._tuned.heads
        readings = self._pipeline.readings(table)
        fused = fuse(list(readings.values()))
        fused = fused._replace(estimates=(fused.estimates + self._tuned.pull(table.times)).clip(-1, 1))
        return self._pipeline.estimates(table, readings, fused, self._utc)

    def _ignore(self, signal: str) -> None:
        if signal not in self._ignored:
            self._ignored.add(signal)
            log.warning("The model does not read %s, so it is ignored.", signal)

    def _keep(self, item: Item) -> None:
        if self._record and not self._recorder:
            self._recorder = Recorder(self._record)
            facts = {"model": self.model.fingerprint, "head": self._tuned.key, "person": self.person}
            self._recorder.write(Event(0.0, "tuning", {**facts, "tag": self._tag}), 0.0)
        if self._recorder:
            self._recorder.write(item, self.time)
        if self._calibration:
            self._calibration.keep(item, self.time)

    def _do(self, kind: str, **data: Any) -> bool:
        with self._lock:
            if kind in ("person", "reset"):
                # What was pushed before belongs to before.
                self._drain()
            return self._apply(Event(self.time, kind, data), store=True)

    def _hear(self, event: Event) -> None:
        """An event from a source. Ratings in it move the reading, and are never stored with the person."""
        if event.kind == "tuning":
            self._replaying(event)
        elif event.kind in ("rating", "undo", "person") and not self._following:
            return
        elif event.kind not in ("rating", "undo") or self.corrections:
            try:
                self._apply(event, store=False)
            except (AffectuneError, KeyError, TypeError, ValueError) as error:
                log.warning("The %s at %g s is left out: %s", event.kind, event.time, error)

    def _replaying(self, event: Event) -> None:
        self._following = event.data.get("person") == self.person
        if self._following:
            self._tag = str(event.data.get("tag"))
            self._tuned = self._tune(self._tuned.person)
        if (event.data.get("model"), event.data.get("head")) != (self.model.fingerprint, self._tuned.key):
            log.info(
                "This was recorded with another model or calibration, so the rows will differ from then."
            )

    def _apply(self, event: Event, store: bool) -> bool:
        data = event.data
        if event.kind == "start":
            self._utc = data.get("utc")
        elif event.kind == "rating":
            rating = np.array([data.get("valence"), data.get("arousal")], float)
            if np.isnan(rating).all():
                raise AffectuneError("a rating needs a valence or an arousal, from -1 to 1")
            self._tuned.add(rating, self.time, store)
        elif event.kind == "undo" and not self._tuned.undo():
            return False
        elif event.kind == "mute":
            self._mutes.add(data["signal"], float(data["start"]), float(data["end"]), not data.get("cut"))
            event = Event(event.time, "mute", {**data, "cut": True})
        # Kept before a switch, so that a recording starts with the person that the stream started with.
        person = (
            Person(data["name"]).require() if event.kind == "person" and data["name"] is not None else None
        )
        self._keep(event)
        if event.kind == "person":
            self._tuned = self._tune(person)
        if event.kind in ("person", "reset"):
            self._bank.reset()
            self._pipeline.reset()
        return True
