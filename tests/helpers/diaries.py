"""Made-up days in a diary, written through the real output."""

import time
from contextlib import contextmanager
from datetime import datetime

from affectune import Stream
from affectune.diary.days import read_days, total
from affectune.people.store import Person
from affectune.sinks import open_sinks
from helpers.readings import row


def unix(text):
    return datetime.fromisoformat(text).timestamp()


def set_zone(monkeypatch, zone):
    monkeypatch.setenv("TZ", zone)
    time.tzset()


def stretch(origin, start, seconds, valence=0.25, state="content", person="ann", **more):
    """A run's rows for so many seconds from `start`. `origin` is the Unix time of its second 0."""
    times = (start + step / 2 for step in range(1, round(2 * seconds) + 1))
    return [row(at, valence, utc=origin + at, state=state, person=person, **more) for at in times]


@contextmanager
def keeping(person="ann", live=False):
    with Stream(person) as stream, open_sinks(["diary"], stream, live) as sinks:
        yield stream, sinks


def keep(*stretches, person="ann"):
    with keeping(person) as (_, sinks):
        for rows in stretches:
            sinks.write(rows)


def seconds_by_day(person="ann"):
    days = read_days(Person(person).folder)
    return {str(when): round(total(day.hours).seconds["read"], 1) for when, day in days.items()}


def notes(person="ann"):
    return [note for day in read_days(Person(person).folder).values() for note in day.notes]
