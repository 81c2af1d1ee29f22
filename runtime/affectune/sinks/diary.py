"""Rows into each person's diary, a minute at a time."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

from affectune.core.errors import AffectuneError, log
from affectune.core.items import ROW_SECONDS, Estimate
from affectune.core.records import STATES
from affectune.core.text import printable
from affectune.diary import store
from affectune.people.store import Person
from affectune.people.wearer import Wearer
from affectune.sinks.sink import Delivery

# From files, minutes come many times a second, and are gathered for this long.
GATHER_SECONDS = 5.0
# A smaller change of a run's origin is rounding, or a late row.
CLOCK_SET_SECONDS = 2.0
MARKER_LETTERS = 200


class Keeper:
    """Gathers one person's changes to their diary. Only `save` runs in the thread that writes."""

    def __init__(self, person: Person, wearer: Wearer) -> None:
        self.person, self.wearer = person, wearer
        self.changes: list[store.Change] = []
        self.unsaved: list[store.Change] = []
        self._rows: dict[float, Estimate] = {}
        self._ratings = {correction.name for correction in wearer.corrections}
        self._saved_origin: float | None = None
        with store.opened(person.folder) as diary:
            self._forgotten = store.forgotten(diary)

    def add(self, start: float, row: Estimate) -> None:
        if row.encoders:
            self._rows[start] = row
        if row.marker:
            self.changes.append(("notes", start, start, printable(row.marker[:MARKER_LETTERS]), None, None))

    def follow_ratings(self, slept: float) -> None:
        given = {correction.name: correction for correction in list(self.wearer.corrections)}
        for name in given.keys() - self._ratings:
            rated = given[name].moment
            moment = (rated.end if rated else given[name].time) + slept
            self.changes.append(("notes", moment, moment, name, *given[name].rating))
        self.changes += [(store.UNDO, name) for name in self._ratings - given.keys()]
        self._ratings = set(given)

    def end_minute(self) -> None:
        if rows := self._rows.values():
            columns = ([getattr(row, name) for row in rows] for name in store.NUMBERS)
            known = ([value for value in column if value is not None] for column in columns)
            means = [round(store.THOUSANDTHS * fmean(values)) if values else None for values in known]
            states = Counter(row.state for row in rows)
            span = min(self._rows), max(self._rows) + ROW_SECONDS
            self.changes.append(("minutes", *span, len(rows), *means, *(states[state] for state in STATES)))
            self._rows = {}

    def save(self, changes: list[store.Change], run: float, origin: float) -> None:
        """Store these changes and a clock's. What the disk refuses waits for the next time."""
        self.unsaved += changes
        try:
            # Someone who was deleted while the stream ran stays deleted.
            if (self.unsaved or self._saved_origin not in (None, origin)) and self.person.recordings():
                store.add(self.person.folder, run, origin, self.unsaved, self._forgotten)
                self._saved_origin = origin
            self.unsaved = []
        except (AffectuneError, OSError) as error:
            if self.unsaved == changes:
                log.warning("%s's diary is held in memory for now: %s", self.person.name, error)


class DiarySink:
    """Keeps the diary of everyone who is read and calibrated. A slow card holds no row up."""

    def __init__(self, _target: str, delivery: Delivery) -> None:
        self._stream, self._live = delivery.stream, delivery.live
        self._keepers: dict[str | None, Keeper] = {}
        # The Unix time of the run's second 0, as it was first taken to be and as it is now.
        self._run = self._origin = self._saved_at = 0.0
        self._minute: float | None = None
        self._writer = ThreadPoolExecutor(1, "diary")
        self._follow_people()
        if not self._keepers and "person" not in delivery.commands:
            raise AffectuneError("a diary is kept in a calibrated person's folder; add --person NAME")
        for name in (name for name in self._stream.people if name and name not in self._keepers):
            log.warning("%s is not read as a calibrated person, so no diary is kept of them.", name)

    def write(self, rows: Sequence[Estimate]) -> None:
        self._follow_people()
        minute = self._minute
        for row in rows:
            # Unlike a row's own time, this goes on while the computer sleeps.
            start = row.time + self._stream.slept - ROW_SECONDS
            self._follow_clock(row, start)
            if keeper := self._keepers.get(row.person):
                keeper.add(start, row)
        is_due = minute != self._minute if self._live else time.monotonic() > self._saved_at + GATHER_SECONDS
        for keeper in self._keepers.values() if is_due else ():
            self._save(keeper)

    def close(self) -> None:
        self._follow_people()
        for keeper in self._keepers.values():
            keeper.end_minute()
            self._save(keeper)
        self._writer.shutdown()
        if any(keeper.unsaved for keeper in self._keepers.values()):
            raise AffectuneError("the end of the diary could not be stored; see the warning above")

    def _follow_clock(self, row: Estimate, start: float) -> None:
        """Take the run's origin from a row, and end each entry with its minute of UTC."""
        if row.utc is None and not self._live:
            raise AffectuneError("the diary needs the date; give dated files, or --realtime if it is now")
        origin = (time.time() if row.utc is None else row.utc) - ROW_SECONDS - start
        if self._minute is None:
            self._run = self._origin = origin
        elif abs(origin - self._origin) > CLOCK_SET_SECONDS:
            self._origin = origin
        if (minute := (self._origin + start) // store.MINUTE) != self._minute:
            self._minute = minute
            for keeper in self._keepers.values():
                keeper.end_minute()

    def _follow_people(self) -> None:
        """Begin with whoever is new, take everyone's ratings, and end with whoever has left."""
        with self._stream.lock:
            wearers = {name: self._stream.wearer(name) for name in self._stream.people}
        for name, wearer in wearers.items():
            if wearer.person:
                self._keepers[name] = self._keepers.get(name) or Keeper(wearer.person, wearer)
                self._keepers[name].wearer = wearer
        for name, keeper in list(self._keepers.items()):
            keeper.follow_ratings(self._stream.slept)
            if name not in wearers:
                keeper.end_minute()
                self._save(self._keepers.pop(name))

    def _save(self, keeper: Keeper) -> None:
        self._writer.submit(keeper.save, keeper.changes, self._run, self._origin)
        keeper.changes, self._saved_at = [], time.monotonic()
