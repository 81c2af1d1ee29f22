"""Every extractor behind one door: training, evaluation, replay and live use all come through here."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from affectune.core.items import ROW_SECONDS, Audio, Chunk, Item, Samples, Tick
from affectune.core.kinds import VOICE, kind_of
from affectune.features.catalogue import EXTRACTORS, Version, extractor_class, extractor_of, version_of
from affectune.features.extractor import Context, Extractor, Rated, Rows
from affectune.features.table import FeatureTable, join
from affectune.features.vectors import Vectors
from affectune.features.voice.hearing import Heard, Hearing
from affectune.features.voice.speaker import Whose

# Keeps memory flat when a long stretch comes at once.
ROWS_AT_ONCE = 128
# No extractor gives a usable row this long after the last sample of any signal.
SILENT_SECONDS = 600.0


class RowClock:
    """Counts the rows, and knows the long gaps in which none need be made."""

    def __init__(self) -> None:
        self._rows_done = 0
        # The time of the newest sample.
        self.newest = 0.0
        # The stretches ahead in which every signal is long silent.
        self._silences: deque[tuple[float, float]] = deque()
        # Once glibc has freed a block this large, it reuses smaller ones and stops asking for fresh
        # pages at each round, which took a quarter of a file's time. Untouched, the block costs no memory.
        np.empty(8 << 20, np.uint8)

    @property
    def time(self) -> float:
        """The last row's time."""
        return self._rows_done * ROW_SECONDS

    def notice(self, start: float, end: float) -> None:
        """Note that something happens in this span, so that it has rows even in a long gap."""
        if start > self.newest + SILENT_SECONDS:
            self._silences.append((self.newest + SILENT_SECONDS, start))
        elif self._silences:  # Another signal may go on in one of them.
            self._silences = deque(gap for gap in self._silences if end < gap[0] or start >= gap[1])
        self.newest = max(self.newest, end)

    def advance(self, time: float, every_row: bool) -> Iterator[np.ndarray]:
        """Give the next rows' times up to `time`, in batches. Long gaps have rows only with `every_row`."""
        last = math.floor(time / ROW_SECONDS + 1e-6)
        while self._rows_done < last:
            resume = self._end_of_silence()
            if not every_row and resume > self.time + ROWS_AT_ONCE * ROW_SECONDS:
                self._rows_done = math.ceil(min(last, resume / ROW_SECONDS - 1))
                continue
            first, self._rows_done = self._rows_done, min(last, self._rows_done + ROWS_AT_ONCE)
            yield np.arange(first + 1, self._rows_done + 1) * ROW_SECONDS

    def _end_of_silence(self) -> float:
        """When the next sample comes, if every signal is long silent now; else zero."""
        while self._silences and self._silences[0][1] <= self.time:
            self._silences.popleft()
        start, end = self._silences[0] if self._silences else (self.newest + SILENT_SECONDS, math.inf)
        return end if start < self.time else 0.0


class Extractors:
    """One person's extractors, each started when its signal first comes."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._running: dict[str, Extractor] = {}
        self._columns: dict[str, tuple[str, ...]] = {}
        self._versions: dict[str, Version] = {}

    def push(self, chunk: Samples) -> None:
        self._started(kind_of(chunk.signal).extractor, chunk).push(chunk)

    def table(self, times: np.ndarray, heard: list[tuple[Heard, Whose]] | None = None) -> FeatureTable:
        """Give the features at the next rows. `heard` is their sound, each row with whose voice it is."""
        if heard:
            self._started(VOICE).push(heard)
        blocks: dict[str, Rows] = {}
        for extractor in self._running.values():
            blocks |= extractor.rows(times, blocks)
        return FeatureTable(times, blocks, self._columns, versions=self._versions)

    def memory(self) -> dict[str, Any]:
        """Give the slow baselines, for a later `Context`."""
        return {key: value for each in self._running.values() for key, value in each.memory().items()}

    def _started(self, name: str, first: Samples | None = None) -> Extractor:
        if name not in self._running:
            if first and name not in EXTRACTORS:
                new: Extractor = Vectors(self.context, first)
            else:
                new = extractor_class(name)(self.context)
            running = {**self._running, name: new}
            self._running = {key: running[key] for key in (*EXTRACTORS, *running) if key in running}
            # New mappings, since tables that were given out hold the old ones.
            self._columns = {**self._columns, **new.columns}
            self._versions = {
                block: version_of(block) or self.context.front_ends[block].version for block in self._columns
            }
        return self._running[name]


class FeatureBank:
    """Turns the signals of one person alone into features. `context` comes from a model: `Model.context`."""

    def __init__(self, context: Context | None = None) -> None:
        self.clock, self.extractors = RowClock(), Extractors(context or Context())
        self._hearing: Hearing | None = None

    def push(self, chunk: Chunk) -> None:
        if isinstance(chunk, Audio):
            self._hearing = self._hearing or Hearing(self.extractors.context.front_ends)
            self._hearing.push(chunk)
        else:
            self.extractors.push(chunk)
        self.clock.notice(chunk.start, chunk.end)

    def advance(self, time: float, every_row: bool = True) -> Iterator[FeatureTable]:
        """Give the next rows up to `time`. Long gaps have them only with `every_row`."""
        for times in self.clock.advance(time, every_row):
            heard = self._hearing.rows(times) if self._hearing else []
            yield self.extractors.table(times, [(row, Whose.SURELY_OWN) for row in heard])


def feature_tables(items: Iterable[Item], context: Context | None = None) -> Iterator[FeatureTable]:
    """Give the features of a recording, a few rows at a time. A long gap has no rows."""
    bank = FeatureBank(context)
    for item in items:
        if isinstance(item, Tick):
            yield from bank.advance(item.time, every_row=False)
        elif isinstance(item, Audio | Samples):
            bank.push(item)


def extract(items: Iterable[Item], context: Context | None = None) -> FeatureTable:
    """Give the features of a whole recording as one table."""
    return join(list(feature_tables(items, context)))


def find_traits(calibrations: Sequence[Rated], context: Context) -> dict[str, np.ndarray]:
    """Learn what a person's calibrations show of them, such as their voiceprint: `Context.traits`."""
    recorded = {extractor_of(block) for each in calibrations for block in each.features}
    traits: dict[str, np.ndarray] = {}
    for name in filter(recorded.__contains__, EXTRACTORS):
        traits |= extractor_class(name).traits(calibrations, context)
    return traits
