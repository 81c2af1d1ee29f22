"""What the page shows, and what its buttons do."""

import math
import secrets
import threading
import time
from collections import Counter, deque
from collections.abc import Generator, Sequence
from typing import Any

from affectune.core.errors import AffectuneError
from affectune.core.items import AXES, Estimate
from affectune.people.corrections import Correction
from affectune.stream.stream import Stream
from affectune.ui.guide.machine import Guide
from affectune.ui.guide.wording import scene_of
from affectune.ui.sensors import STALE_SECONDS, Sensors

HEARTBEAT_SECONDS, FAREWELL_SECONDS = 2.0, 1.0
# A rating must come this soon after the row that it answers. The page waits longer before it gives up.
PROMPT_SECONDS = 5.0
# The traces cover two minutes, an hour and a day, each in this many points.
SPANS, POINTS = (120, 3600, 86400), 240


class Trace:
    """The reading over the last `seconds`, in a fixed number of points.

    A point is its number on the stream's clock, the means of valence, its deviation, arousal and its
    deviation over its stretch of time, and the commonest state.
    """

    def __init__(self, seconds: float) -> None:
        self._point_seconds = seconds / POINTS
        self._finished: deque[tuple[Any, ...]] = deque(maxlen=POINTS)
        self._begin(0)

    def add(self, row: Estimate) -> None:
        if (number := math.ceil(row.time / self._point_seconds)) != self.number:
            self._finished.append(self._point())
            self._begin(number)
        for at, value in enumerate((row.valence, row.valence_sd, row.arousal, row.arousal_sd)):
            if value is not None:
                self._sums[at] += value
                self._counts[at] += 1
        if row.state:
            self._states[row.state] += 1

    def since(self, number: int) -> list[tuple[Any, ...]]:
        """The point of that number and the later ones. The last is still growing."""
        return [*(point for point in self._finished if point[0] >= number), self._point()]

    def _begin(self, number: int) -> None:
        self.number, self._sums, self._counts, self._states = number, [0.0] * 4, [0] * 4, Counter[str]()

    def _point(self) -> tuple[Any, ...]:
        means = [round(self._sums[at] / count, 3) if count else None for at, count in enumerate(self._counts)]
        return (self.number, *means, max(self._states, key=self._states.__getitem__, default=None))


class ShownRun:
    """One person's reading in one run of the program. Every action names the run that it was meant for."""

    def __init__(self, person: str | None) -> None:
        self.id, self.person = secrets.token_hex(4), person
        self.traces = {seconds: Trace(seconds) for seconds in SPANS}
        self.sensors, self.time = Sensors(), 0.0
        # The last writes: when each came, and the time of its first row.
        self._writes: deque[tuple[float, float]] = deque(maxlen=POINTS)

    def add(self, rows: Sequence[Estimate]) -> None:
        for trace in self.traces.values():
            for row in rows:
                trace.add(row)
        self.sensors.update(rows)
        self.time = rows[-1].time
        self._writes.append((time.monotonic(), rows[0].time))

    def is_recent(self, row_time: float) -> bool:
        """Whether the row of that time came within PROMPT_SECONDS."""
        earliest = time.monotonic() - PROMPT_SECONDS
        return any(came >= earliest and first <= row_time <= self.time for came, first in self._writes)


class Page:
    """Holds what the page shows of a stream, or of the `guide` of the person who is `calibrating`.

    Each viewer's own thread reads from here, so a slow viewer skips rows and holds nobody up.
    """

    def __init__(self, stream: Stream, guide: Guide | None = None, calibrating: str | None = None) -> None:
        self.viewers = self._version = 0
        self._stream, self._guide = stream, guide
        self._run = ShownRun(calibrating or stream.person)
        self._ended = False
        self._changed = threading.Condition()

    def write(self, rows: Sequence[Estimate]) -> None:
        """Take new rows, and wake the viewers. With none, it only has them redraw."""
        if self._guide and rows and not self.viewers:
            self._guide.look_away()
        with self._changed:
            run = self._present_run()
            # The model's opinion must not lead a person's own rating, so a calibration is sent none of it.
            if not self._guide and (own := [row for row in rows if row.person == run.person]):
                run.add(own)
            self._version += 1
            self._changed.notify_all()

    def close(self) -> None:
        """Tell the viewers that the run has ended, and give that a moment to reach them."""
        with self._changed:
            self._ended = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self.viewers, FAREWELL_SECONDS)

    def updates(self) -> Generator[dict[str, Any], None, None]:
        """Yield one viewer's updates: the history, then each change, until the end."""
        sent: dict[Trace, int] = {}
        version, ended = -1, False
        with self._changed:
            self.viewers += 1
        try:
            while not ended:
                with self._changed:
                    if version == self._version and not self._ended:
                        self._changed.wait(HEARTBEAT_SECONDS)
                    version, ended, run = self._version, self._ended, self._present_run()
                    traces = {span: trace.since(sent.get(trace, 0)) for span, trace in run.traces.items()}
                    sent = {trace: trace.number for trace in run.traces.values()}
                    update = self._reading(run) | {"ended": ended, "traces": traces}
                if self._guide:
                    update["guide"] = vars(scene_of(self._guide))
                yield update
        finally:
            with self._changed:
                self.viewers -= 1
                self._changed.notify_all()

    def act(self, request: dict[str, Any]) -> dict[str, Any]:
        """Carry out a press of a button, and say what came of it."""
        action = request.get("action")
        try:
            if self._guide:
                return self._steer(self._guide, request)
            if action not in ("correct", "undo"):
                raise AffectuneError("that action is not offered here; reload the page")
            if not self._stream.corrections:
                raise PermissionError("corrections are switched off")
            with self._stream.lock:
                return self._correct(request) if action == "correct" else self._undo(request)
        finally:
            self.write([])

    def _present_run(self) -> ShownRun:
        if not self._guide and self._run.person != self._stream.person:
            self._run = ShownRun(self._stream.person)
        return self._run

    def _reading(self, run: ShownRun) -> dict[str, Any]:
        row, last = run.sensors.present, self._stream.last_correction()
        return {
            "run": run.id,
            "person": run.person,
            "time": run.time,
            # For so long may the page show this as the present.
            "fresh_for": round(STALE_SECONDS - run.sensors.age, 1) if row else 0,
            "encoders": dict(row.encoders) if row else {},
            "sensors": run.sensors.listed(),
            "measures": run.sensors.measures(),
            "corrections": self._stream.corrections,
            "undoable": last and last.name,
        }

    def _steer(self, guide: Guide, request: dict[str, Any]) -> dict[str, Any]:
        action = str(request.get("action"))
        rating = _rating(request) if action == "rate" else (0.0, 0.0)
        if request.get("run") != self._run.id or not guide.act(action, request.get("turn", -1), rating):
            raise AffectuneError("that press was meant for an earlier screen, so it did nothing")
        return {"done": True, "text": ""}

    def _correct(self, request: dict[str, Any]) -> dict[str, Any]:
        rating, seen = _rating(request), request.get("time")
        with self._changed:
            run = self._present_run()
            if request.get("run") != run.id:
                raise AffectuneError("not stored: the run or the person has changed since that press")
            if not isinstance(seen, int | float) or not run.is_recent(seen):
                raise AffectuneError("not stored: that moment has passed; rate again")
        try:
            self._stream.rate(*rating)
        except AffectuneError as error:
            raise AffectuneError(f"not stored: {error}") from error
        made = self._stream.last_correction()
        assert made
        stored = f"Stored for {run.person}: {_words(made)}."
        unstored = f"Not stored: {made.unstored}. The reading follows it until this run ends."
        return {"done": made.stored, "text": stored if made.stored else unstored}

    def _undo(self, request: dict[str, Any]) -> dict[str, Any]:
        last = self._stream.last_correction()
        if not last or request.get("correction") != last.name:
            raise AffectuneError("nothing was removed: that rating is no longer the last one")
        self._stream.undo()
        return {"done": True, "text": f"Removed {_words(last)}."}


def _rating(request: dict[str, Any]) -> tuple[float, float]:
    valence, arousal = (request.get(axis, "") for axis in AXES)
    if not all(type(value) in (int, float) and -1 <= value <= 1 for value in (valence, arousal)):
        raise AffectuneError("a rating needs valence and arousal, each from -1 to 1")
    return float(valence), float(arousal)


def _words(correction: Correction) -> str:
    minutes, seconds = divmod(int(correction.time), 60)
    rated = zip(AXES, correction.rating, strict=True)
    values = ", ".join(f"{axis} {value:+.2f}" for axis, value in rated if value is not None)
    return f"the rating at {minutes}:{seconds:02} ({values})"
