"""A diary summed up: by the day and hour of this computer's time zone, or in even steps."""

import itertools
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from affectune.core.items import AXES, ROW_SECONDS
from affectune.core.records import STATES
from affectune.core.text import csv_bytes
from affectune.diary.store import NUMBERS, THOUSANDTHS, Note, opened, read_minutes, read_notes

HOURS = range(24)


@dataclass
class Tally:
    """Some readings, added up: the seconds `read` and in each state, and each number's integral and time."""

    seconds: Counter[str] = field(default_factory=Counter)
    integrals: Counter[str] = field(default_factory=Counter)

    def mean(self, number: str) -> float | None:
        return self.integrals[number] / self.seconds[number] if self.seconds[number] else None

    @property
    def state(self) -> str | None:
        """The commonest state."""
        return max(filter(self.seconds.get, STATES), key=self.seconds.__getitem__, default=None)


def total(tallies: Iterable[Tally]) -> Tally:
    whole = Tally()
    for tally in tallies:
        whole.seconds.update(tally.seconds)
        whole.integrals.update(tally.integrals)
    return whole


@dataclass
class Day:
    hours: list[Tally] = field(default_factory=lambda: [Tally() for _ in HOURS])
    notes: list[Note] = field(default_factory=list)


def _tallies(minutes: Iterable[tuple[Any, ...]], key: Callable[[float], Any]) -> Iterator[tuple[Any, Tally]]:
    """Add up each series of entries whose times have the same key."""
    for shared, entries in itertools.groupby(minutes, lambda entry: key(entry[0])):
        _, share, read, means, states = np.hsplit(np.array(list(entries), float), [1, 2, 3, 3 + len(NUMBERS)])
        seconds = ROW_SECONDS * share * np.hstack([read, read * ~np.isnan(means), states])
        integrals = np.nansum(seconds[:, :1] * means, axis=0) / THOUSANDTHS
        by_name = dict(zip(("read", *NUMBERS, *STATES), seconds.sum(axis=0).tolist(), strict=True))
        yield shared, Tally(Counter(by_name), Counter(dict(zip(NUMBERS, integrals.tolist(), strict=True))))


def trace(folder: Path, since: float, until: float, step: float) -> dict[int, Tally]:
    """The readings between two Unix times, by their step's number, `utc // step`. Empty steps are absent."""
    with opened(folder) as diary:
        return dict(_tallies(read_minutes(diary, since, until), lambda utc: int(utc // step)))


def read_days(folder: Path, first: date | None = None) -> dict[date, Day]:
    """The days that hold anything, in order, from `first` on."""
    # mktime also notices a zone that was changed while we ran.
    since = time.mktime(first.timetuple()) if first else -math.inf
    days: dict[date, Day] = defaultdict(Day)
    with opened(folder) as diary:
        minutes = read_minutes(diary, since, math.inf)
        for (*day, hour), tally in _tallies(minutes, lambda utc: time.localtime(utc)[:4]):
            # When summer time ends, an hour comes twice.
            hours = days[date(*day)].hours
            hours[hour] = total([hours[hour], tally])
        for note in read_notes(diary, since, math.inf):
            days[date.fromtimestamp(note.time)].notes.append(note)
    return {day: days[day] for day in sorted(days) if day >= (first or day)}


def days_csv(days: dict[date, Day]) -> bytes:
    """Write a row for each day: the seconds read, the means, the seconds in each state, and two counts."""
    rows: list[list[Any]] = [["date", "seconds", *AXES, *STATES, "ratings", "markers"]]
    for when, day in days.items():
        whole, ratings = total(day.hours), sum(note.is_rating for note in day.notes)
        means = [mean and round(mean, 3) for mean in map(whole.mean, AXES)]
        read, *states = (round(whole.seconds[name], 1) for name in ("read", *STATES))
        rows.append([when, read, *means, *states, ratings, len(day.notes) - ratings])
    return csv_bytes(rows)
