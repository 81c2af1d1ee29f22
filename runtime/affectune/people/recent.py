"""A person's last ten minutes, as features and readings and never as sound, so that they can be rated."""

from collections import deque
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import ANOTHER_VOICE, ROW_SECONDS
from affectune.core.kinds import VOICE
from affectune.features.catalogue import SPEAKER
from affectune.features.table import FeatureTable, join
from affectune.model.pipeline import Reading

MEMORY_SECONDS, MAX_TIME = 600.0, 1e12
# Stands for the person's last turn, or if they have not spoken, their last moment.
LAST = "last"
# A correction keeps the features of so long, to warm the network up.
CONTEXT_SECONDS = 120.0
# A live row comes in a table that takes several times its numbers' room, so those of so long are joined.
JOINED_SECONDS = 30.0
# Speech this shortly before another voice is recognised may be the start of that voice's turn.
UNDECIDED_SECONDS = 2.0
# A like voice passes for the person now and then, so a doubtful turn this short and this near another
# is not offered.
SCRAP_SECONDS = 4.0
# A turn outlasts a pause this long.
PAUSE_SECONDS = 2.0
# Silent time is cut into moments this long, and no more of a turn is rated.
MOMENT_SECONDS = 30.0
# What the microphone gave a row. A voice's reading is held for a while after it stops.
NOTHING, SPEECH, HELD, OTHER = range(4)
ROW = np.dtype([("time", "f8"), ("heard", "u1"), ("sure", "?"), ("reading", "f4", 2), ("sd", "f4", 2)])


class Moment(NamedTuple):
    """A stretch that can be rated: a turn if it is `spoken`, and else a time that other signals read."""

    start: float
    end: float
    spoken: bool


class Recent:
    """Remembers each row's features, and what was read from them before any fresh rating moved it."""

    def __init__(self) -> None:
        self._joined: deque[FeatureTable] = deque()
        self._loose: list[FeatureTable] = []
        # Rows wait as tuples, since adding each to an array of records would cost a twentieth of its time.
        self._waiting: list[tuple] = []
        self._rows = np.empty(0, ROW)

    @property
    def rows(self) -> np.ndarray:
        """Each row of the last ten minutes, as a ROW."""
        if self._waiting:
            rows, self._waiting = np.concatenate([self._rows, np.array(self._waiting, ROW)]), []
            self._rows = rows[rows["time"] > rows["time"][-1] - MEMORY_SECONDS]
        return self._rows

    def add(self, table: FeatureTable, fused: Reading, sure: Sequence[bool]) -> None:
        """Add the next rows. `sure` tells, for each, whether its voice is the person's beyond doubt."""
        readings = fused.estimates.tolist(), fused.deviations.tolist()
        self._waiting += zip(table.times.tolist(), _heard(table), sure, *readings, strict=True)
        self._loose.append(table)
        if table.times[-1] - self._loose[0].times[0] >= JOINED_SECONDS:
            self._joined.append(join(self._loose))
            self._loose, oldest = [], self.rows["time"][0] - CONTEXT_SECONDS
            while self._joined[0].times[-1] < oldest - ROW_SECONDS:
                self._joined.popleft()

    def features(self, end: float) -> FeatureTable:
        """Give the features that lead up to a time."""
        table = join([*self._joined, *self._loose])
        return table.cut(slice(*table.times.searchsorted([end - CONTEXT_SECONDS, end], "right")))

    def turns(self) -> list[Moment]:
        """List the stretches that were read as the person's speech."""
        times, heard = self.rows["time"], self.rows["heard"]
        others = times[heard == OTHER]
        until_other = np.append(others, np.inf)[others.searchsorted(times)] - times
        own = times[(heard == SPEECH) & (until_other > UNDECIDED_SECONDS)]
        breaks = (np.diff(own) > PAUSE_SECONDS) | (np.diff(others.searchsorted(own)) > 0)
        return _moments(own, breaks, spoken=True)

    def moments(self) -> list[Moment]:
        """List what can be rated afterwards, in the order of its end."""
        times, heard = self.rows["time"], self.rows["heard"]
        turns = [turn for turn in self.turns() if not self._is_scrap(turn)]
        silent = np.isfinite(self.rows["reading"]).any(axis=1) & np.isin(heard, [NOTHING, OTHER])
        for turn in turns:
            silent &= (times <= turn.start) | (times > turn.end)
        breaks = np.diff(np.ceil(times[silent] / MOMENT_SECONDS)) > 0
        return sorted(turns + _moments(times[silent], breaks, spoken=False), key=lambda each: each.end)

    def moment_at(self, at: float | str, now: float) -> Moment:
        """Find what to rate: the LAST turn, or the moment around a time. A negative time counts from now."""
        moments = self.moments()
        if at == LAST:
            moments = [each for each in moments if each.spoken] or moments
            at = moments[-1].end if moments else now
        elif isinstance(at, bool) or not (isinstance(at, Real) and abs(at) < MAX_TIME):
            raise AffectuneError(f'{at!r} is no moment; give "last", a time, or minus the seconds since')
        time = float(at) + now * (at < 0)

        def distance(moment: Moment) -> tuple[float, bool]:
            return max(moment.start + ROW_SECONDS - time, time - moment.end, 0), not moment.spoken

        nearest = min(moments, key=distance, default=None)
        if not (nearest and distance(nearest)[0] <= UNDECIDED_SECONDS + ROW_SECONDS):
            raise AffectuneError(
                "nothing surely theirs was read then; only the last ten minutes can be rated"
            )
        start = max(min(time - MOMENT_SECONDS / 2, nearest.end - MOMENT_SECONDS), nearest.start)
        return Moment(start, min(start + MOMENT_SECONDS, nearest.end), nearest.spoken)

    def _is_scrap(self, turn: Moment) -> bool:
        before, after = turn.start - self.rows["time"], self.rows["time"] - turn.end
        near = self.rows["heard"][(before < SCRAP_SECONDS) & (after <= SCRAP_SECONDS)]
        sure = self.rows["sure"][(before < 0) & (after <= 0)].any()
        return turn.end - turn.start < SCRAP_SECONDS and OTHER in near and not sure


def _heard(table: FeatureTable) -> list[int]:
    if not (voice := table.features.get(VOICE)):
        return [NOTHING] * len(table.times)
    rows = zip(voice.reasons, voice.quality, table.features.get(SPEAKER, voice).quality, strict=True)
    return [
        (SPEECH if voiced else HELD) if usable else OTHER if reason == ANOTHER_VOICE else NOTHING
        for reason, usable, voiced in rows
    ]


def _moments(times: np.ndarray, breaks: np.ndarray, spoken: bool) -> list[Moment]:
    """Group rows' times into moments. `breaks` tells, for each row after the first, whether it starts one."""
    groups = np.split(times, np.flatnonzero(breaks) + 1) if len(times) else []
    return [Moment(group.item(0) - ROW_SECONDS, group.item(-1), spoken) for group in groups]
