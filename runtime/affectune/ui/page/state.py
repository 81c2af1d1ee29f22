"""What the page shows and remembers, and what its buttons do."""

import functools
import json
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from affectune.core.errors import AffectuneError
from affectune.core.items import AXES, ROW_SECONDS, Estimate
from affectune.diary.days import Tally, recent, trace
from affectune.diary.store import NUMBERS, Stretch, forgotten, opened
from affectune.people.corrections import Correction
from affectune.people.store import Person
from affectune.stream.stream import Stream
from affectune.ui.guide.machine import Guide
from affectune.ui.guide.wording import scene_of
from affectune.ui.sensors import STALE_SECONDS, Sensors

# The seconds that each trace covers, and those of its steps. An outage of ten minutes empties a step of each.
STEPS = {120: ROW_SECONDS, 3600: 60, 86400: 300}
HEARTBEAT_SECONDS, FAREWELL_SECONDS = 2.0, 1.0
# A rating of the present that comes later than this is taken as one of the moment at which it was given.
PROMPT_SECONDS = 5.0
# The answers to so many presses are kept, for a page that sends one again.
ANSWERS_KEPT = 256


class ShownRun:
    """One person's reading in one run of the program. Every action names the `id` that it was meant for."""

    def __init__(self, person: str | None, calibrated: Person | None = None) -> None:
        self.folder = calibrated.folder if calibrated else None
        self.id, self.person, self.sensors = secrets.token_hex(4), person, Sensors()
        # The last row's time, and the Unix time of the stream's second 0.
        self.time, self.origin = 0.0, 0
        self._forgotten: set[Stretch] = set()
        # For each span, the steps in which anything was read, by their number since 1970.
        self._traces: dict[int, dict[int, Tally]] = {span: defaultdict(Tally) for span in STEPS}

    @property
    def now(self) -> float:
        """The present in Unix seconds, by the rows' clock if there are any."""
        return self.origin + self.time + self.sensors.age if self.time else time.time()

    def add(self, rows: Sequence[Estimate]) -> None:
        self.sensors.update(rows)
        self.time = rows[-1].time
        if rows[-1].utc or not self.origin:
            self.origin = round((rows[-1].utc or time.time()) - self.time)
        for row in (row for row in rows if row.encoders):
            known = {name: ROW_SECONDS * each for name in NUMBERS if (each := getattr(row, name)) is not None}
            for span, tallies in self._traces.items():
                tally = tallies[int((self.origin + row.time - ROW_SECONDS) // STEPS[span])]
                tally.seconds.update(dict.fromkeys(filter(None, ["read", row.state, *known]), ROW_SECONDS))
                tally.integrals.update(known)
                if len(tallies) > span / STEPS[span] + 1:
                    del tallies[next(iter(tallies))]

    def from_diary(self) -> Mapping[int, Mapping[int, Tally]]:
        """Read the hour and the day from the person's diary, which holds earlier runs too."""
        with suppress(AffectuneError):  # "Days and weeks" says what is wrong with it.
            if folder := self.folder:
                with opened(folder) as diary:
                    self._forgotten = forgotten(diary)
                return {span: trace(folder, self.now - span, self.now, STEPS[span]) for span in (3600, 86400)}
        return {}

    def points(self, span: int, since: float, stored: Mapping[int, Tally]) -> list[tuple[Any, ...]]:
        """List a trace's steps from a Unix time on: start, end, seconds read, commonest state and NUMBERS.

        A step that is also `stored` in the diary comes from whichever holds more of it. What the person has
        had the diary forget is left out.
        """
        step, own = STEPS[span], self._traces[span]
        points = []
        for number in sorted(number for number in {*stored, *own} if (number + 1) * step >= since):
            start, end = number * step, (number + 1) * step
            versions = [each[number] for each in (own, stored) if number in each]
            tally = max(versions, key=lambda each: each.seconds["read"])
            if number in stored or not any(start < until and first < end for first, until in self._forgotten):
                means = (mean and round(mean, 3) for mean in map(tally.mean, NUMBERS))
                points.append((start, end, tally.seconds["read"], tally.state, *means))
        return points


class Page:
    """Holds what the page shows of a stream, or of the `guide` of the person who is `calibrating`.

    Each viewer's own thread reads from here, so a slow viewer skips rows and holds nobody up.
    """

    def __init__(self, stream: Stream, guide: Guide | None = None, calibrating: str | None = None) -> None:
        self.viewers = self._version = 0
        self._stream, self._guide = stream, guide
        self._runs = {calibrating: ShownRun(calibrating)} if guide else {}
        self._ended = False
        self._changed, self._acting = threading.Condition(), threading.Lock()
        self._answer_once = functools.lru_cache(ANSWERS_KEPT)(self._answer)

    def write(self, rows: Sequence[Estimate]) -> None:
        """Take new rows, and wake the viewers. With none, it only has them redraw."""
        if self._guide and rows and not self.viewers:
            self._guide.look_away()
        # The model's opinion must not lead a person's own rating, so a calibration is sent none of it.
        runs = {} if self._guide else self._present_runs()
        with self._changed:
            for person, run in runs.items():
                if own := [row for row in rows if row.person == person]:
                    run.add(own)
            self._version += 1
            self._changed.notify_all()

    def close(self) -> None:
        """Tell the viewers that the run has ended, and give that a moment to reach them."""
        with self._changed:
            self._ended = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self.viewers, FAREWELL_SECONDS)

    def updates(self, person: str) -> Generator[dict[str, Any], None, None]:
        """Yield one viewer's updates of a person, or else of the first: the history, then each change."""
        shown, version, ended, sent_until = None, -1, False, 0.0
        with self._changed:
            self.viewers += 1
        try:
            while not ended:
                with self._changed:
                    if version == self._version and not self._ended:
                        self._changed.wait(HEARTBEAT_SECONDS)
                    version, ended = self._version, self._ended
                runs = self._present_runs()
                run = runs.get(person) or next(iter(runs.values()))
                since, stored = (sent_until, {}) if run is shown else (0.0, run.from_diary())
                with self._changed:
                    traces = {span: run.points(span, since, stored.get(span, {})) for span in STEPS}
                    shown, sent_until = run, run.origin + run.time
                    update = _reading(run, runs) | {"ended": ended, "traces": traces}
                yield update | ({"guide": vars(scene_of(self._guide))} if self._guide else self._ratings(run))
        finally:
            with self._changed:
                self.viewers -= 1
                self._changed.notify_all()

    def days(self, person: str) -> str:
        """Give this week and the last from the diary of someone who is read, as HTML."""
        run = self._present_runs().get(person)
        if not (run and run.folder):
            raise AffectuneError("only a calibrated person has a diary")
        return recent(run.folder)

    def act(self, request: dict[str, Any]) -> dict[str, Any]:
        """Carry out a press of a button, and say what came of it. One that comes again is only answered."""
        try:
            with self._acting:
                return self._answer_once(json.dumps(request))
        finally:
            self.write([])

    def _answer(self, press: str) -> dict[str, Any]:
        request = json.loads(press)
        if guide := self._guide:
            self._run_of(request)
            action = str(request.get("action"))
            rating = _rating(request) if action == "rate" else (0.0, 0.0)
            if not guide.act(action, request.get("turn", -1), rating):
                raise AffectuneError("that press was meant for an earlier screen, so it did nothing")
            return {"done": True, "text": ""}
        if not self._stream.corrections:
            raise PermissionError("corrections are switched off")
        with self._stream.lock:
            carry_out = self._undo if request.get("action") == "undo" else self._correct
            return carry_out(self._run_of(request), request)

    def _run_of(self, request: dict[str, Any]) -> ShownRun:
        for run in self._present_runs().values():
            if run.id == request.get("run"):
                return run
        raise AffectuneError("the run or the person has changed since that press, so it does nothing now")

    def _present_runs(self) -> dict[str | None, ShownRun]:
        """Give a run for each person who is read now. Nothing stays of one who has left."""
        if not self._guide:
            with self._stream.lock:
                people = {name: self._stream.wearer(name).person for name in self._stream.people}
                self._runs = {name: self._runs.get(name) or ShownRun(name, people[name]) for name in people}
        return self._runs

    def _ratings(self, run: ShownRun) -> dict[str, Any]:
        """Say what a person can rate or take back, and how well their ratings were foreseen."""
        with self._stream.lock:
            if run.person not in self._stream.people:  # They have just left.
                return {}
            last = self._stream.last_correction(run.person)
            return {
                "corrections": self._stream.corrections,
                "moments": self._stream.moments(run.person),
                "accuracy": asdict(self._stream.accuracy(run.person)),
                "undoable": last and {"name": last.name, "words": _words(last, run)},
            }

    def _correct(self, run: ShownRun, request: dict[str, Any]) -> dict[str, Any]:
        rating, seen, at = _rating(request), request.get("time"), request.get("at")
        if request.get("action") != "correct" or not isinstance(seen, int | float):
            raise AffectuneError("that action is not offered here; reload the page")
        is_late = at is None and self._stream.time - seen > PROMPT_SECONDS
        try:
            self._stream.rate(*rating, run.person, seen if is_late else at)
        except AffectuneError as error:
            raise AffectuneError(f"not stored: {error}") from error
        made = self._stream.wearer(run.person).corrections[-1]
        stored = f"Stored for {run.person}: {_words(made, run)}."
        unstored = f"Not stored: {made.unstored}. The reading follows it until this run ends."
        return {"done": made.stored, "text": stored if made.stored else unstored}

    def _undo(self, run: ShownRun, request: dict[str, Any]) -> dict[str, Any]:
        last = self._stream.last_correction(run.person)
        if not last or request.get("correction") != last.name:
            raise AffectuneError("nothing was removed: that rating is no longer the last one")
        self._stream.undo(run.person)
        return {"done": True, "text": f"Removed {_words(last, run)}."}


def _reading(run: ShownRun, runs: dict[str | None, ShownRun]) -> dict[str, Any]:
    row = run.sensors.present
    return {
        "run": run.id,
        "person": run.person,
        "tuned": bool(run.folder),
        "people": [(name, getattr(each.sensors.present, "state", None)) for name, each in runs.items()],
        "time": run.time,
        "origin": run.origin,
        "now": run.now,
        "zone": time.localtime().tm_gmtoff,
        "row": row and asdict(row),
        # For so long may the page show that row as the present.
        "fresh_for": round(STALE_SECONDS - run.sensors.age, 1) if row else 0,
        "sensors": run.sensors.listed(),
        "measures": run.sensors.measures(),
    }


def _rating(request: dict[str, Any]) -> tuple[float, float]:
    valence, arousal = (request.get(axis, "") for axis in AXES)
    if not all(type(value) in (int, float) and -1 <= value <= 1 for value in (valence, arousal)):
        raise AffectuneError("a rating needs valence and arousal, each from -1 to 1")
    return float(valence), float(arousal)


def _words(correction: Correction, run: ShownRun) -> str:
    """Name a rating by what it is about."""
    rated = zip(AXES, correction.rating, strict=True)
    values = ", ".join(f"{axis} {value:+.2f}" for axis, value in rated if value is not None)
    when = time.localtime(run.origin + (correction.moment.start if correction.moment else correction.time))
    return f"the rating of {time.strftime('%H:%M:%S', when)} ({values})"
