"""What the page remembers of one person: their sensors, and their reading over minutes, an hour and a day."""

import secrets
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from affectune.core.errors import AffectuneError
from affectune.core.items import ROW_SECONDS, Estimate
from affectune.diary.store import NUMBERS, Stretch, forgotten, opened
from affectune.diary.summary import Tally, trace
from affectune.people.store import Person
from affectune.ui.sensors import Sensors

# The seconds that each trace covers, and those of its steps. An outage of ten minutes empties a step of each.
STEPS = {120: ROW_SECONDS, 3600: 60, 86400: 300}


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
