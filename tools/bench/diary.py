"""The diary's size, and the time that its days and weeks take."""

import time
from collections.abc import Iterator

import numpy as np

from affectune.diary import store
from affectune.diary.days import recent, trace
from affectune.people.store import Person
from tools.bench.costs import AFFECTUNE, CPU, PEAK, cost, cpu_seconds
from tools.bench.suites import Bench, Row, suite

DAY = 86400


def fill(name: str, days: int) -> Person:
    """Write a diary that is read in every minute up to the end of this week, with a note each hour."""
    (person := Person(name)).folder.mkdir(parents=True)
    random, origin = np.random.default_rng(0), time.time() + (7 - time.localtime().tm_wday - days) * DAY
    for day in range(days):
        starts = (day * DAY + 0.5 + 60 * np.arange(1440)).tolist()
        means = random.integers([-600, 150, -600, 150], 600, (1440, 4))
        figures = np.hstack([means, random.multinomial(120, [1 / 7] * 7, 1440)]).tolist()
        minutes = [("minutes", at, at + 60, 120, *own) for at, own in zip(starts, figures, strict=True)]
        notes = [("notes", at, at, "the kettle is on", None, None) for at in starts[::60]]
        store.add(person.folder, origin, origin, minutes + notes, set())
    return person


@suite
def days(_bench: Bench) -> Iterator[Row]:
    """`people report`, and the page's weeks and day, on a diary that is read all day."""
    for name, length in (("a month", 31), ("a year", 365)):
        folder = fill(name, length).folder
        words = ["people", "report", name, "--out", "FRESH.html", "--table", "FRESH.csv"]
        spent, now = cost(*AFFECTUNE, *words, repeat=3), time.time()
        figures = {"MB on disk": (folder / store.FILE).stat().st_size / 1e6}
        figures |= {"report, CPU s": spent[CPU], PEAK: spent[PEAK]}
        figures["the page's weeks, s"] = cpu_seconds(lambda at=folder: recent(at))
        figures["its day, s"] = cpu_seconds(lambda at=folder, now=now: trace(at, now - DAY, now, 360))
        yield name, figures
