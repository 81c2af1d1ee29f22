"""One recording's rows as arrays, whether a stream has just made them or `run` saved them."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import AXES, MEASURES, NO_SIGNAL, ROW_SECONDS, Estimate
from affectune.core.kinds import kind_of
from affectune.core.labels import Labels
from affectune.core.records import SPANS, number_names
from affectune.core.text import spreadsheet_text
from affectune.running.frame import Marker, conditions_of
from affectune.sources.files.tables.cells import parse_unix
from affectune.sources.files.tables.reader import Table
from affectune.sources.recording.journal import LONGEST_SECONDS

RATINGS = tuple(f"rated_{axis}" for axis in AXES)
# Every table of `run` has these.
SAVED = ("time", *number_names(()))
NUMBERS = (*SAVED, *MEASURES)
# `encoders` and `signals` hold a tuple of those used, and `reasons` one of (signal, why it was not).
WORDS = ("state", "person", "encoders", "signals", "reasons")
ROW = np.dtype([(name, float) for name in NUMBERS] + [(name, object) for name in WORDS])
# One row's NUMBERS, and its WORDS.
Cells = tuple[tuple[float | None, ...], tuple[Any, ...]]
# More than a chart has bins, so that each bin of a long gap gets a row.
GAP_PARTS = 1000
NOT_SAVED = "the reason is not saved with the rows"


@dataclass
class Timeline:
    """One person's rows with their gaps filled, and all else that is known of their recording."""

    # Of the type ROW. What is unknown is NaN, or empty.
    rows: np.ndarray
    # How long before its time each row began. In a long gap, one row stands for many.
    seconds: np.ndarray
    # Unix seconds at time 0.
    utc: float | None
    labels: Labels | None
    markers: Sequence[Marker]
    # The ratings of this recording that the head was fitted on. None for saved rows, which do not tell.
    fitted: Sequence[Labels] | None = ()

    @property
    def times(self) -> np.ndarray:
        return self.rows["time"]

    @property
    def start(self) -> float:
        return self.times[0] - self.seconds[0]

    @property
    def usable(self) -> np.ndarray:
        return np.isfinite(self.rows["valence"]) | np.isfinite(self.rows["arousal"])

    @property
    def calibration(self) -> np.ndarray:
        """Tell for each row whether the head was fitted on its rating."""
        rated = [np.isfinite(each.at(self.times)).any(axis=1) for each in self.fitted or ()]
        return np.any([np.zeros(len(self.rows), bool), *rated], axis=0)

    def values(self, name: str) -> np.ndarray:
        """Give one of NUMBERS or RATINGS at each row."""
        if name not in RATINGS:
            return self.rows[name]
        return self.labels.at(self.times)[:, RATINGS.index(name)] if self.labels else self.times * np.nan

    def conditions(self) -> Labels | None:
        return conditions_of(self.labels, self.markers, self.times[-1])

    def reasons(self) -> np.ndarray:
        """Say for each row why it has no reading; "" where it has one."""
        found, codes = codes_of(self.rows["reasons"])
        worded = [NOT_SAVED if self.fitted is None else _in_words(reasons) for reasons in found]
        return np.where(self.usable, "", np.array(worded, object)[codes])

    def shares(self, column: str) -> Counter[Any]:
        """Give the share of the time, 0 to 1, that each of the `signals` or `reasons` holds for."""
        found, codes = codes_of(self.rows[column])
        shares: Counter[Any] = Counter()
        for together, seconds in zip(found, np.bincount(codes, self.seconds), strict=True):
            shares.update(dict.fromkeys(together, seconds / self.seconds.sum()))
        return shares


def _in_words(reasons: Sequence[tuple[str, str]]) -> str:
    signals: dict[str, list[str]] = {}
    for signal, reason in reasons:
        signals.setdefault(reason, []).append(kind_of(signal).title.lower())
    if len(signals) < 2:
        return next(iter(signals), NO_SIGNAL)
    return "; ".join(f"{reason} ({', '.join(titles)})" for reason, titles in signals.items())


def cells_of(row: Estimate) -> Cells:
    reading = row.time, row.valence, row.arousal, row.valence_sd, row.arousal_sd
    words = row.state or "", row.person or ""
    used = tuple(row.encoders), tuple(row.signals), tuple(row.reasons.items())
    return (*reading, *map(row.measures.get, MEASURES)), words + used


def gather(rows: Iterable[Cells]) -> np.ndarray:
    """Make an array of the type ROW. Rows share their words, so that a day takes 20 MB."""
    seen: dict[Any, Any] = {}
    found = np.fromiter((numbers + seen.setdefault(words, words) for numbers, words in rows), ROW)
    if not len(found):
        raise AffectuneError("the recording is shorter than one row; give a longer one")
    return found


class AllRows(NamedTuple):
    """The rows of everyone in a recording, of the type ROW."""

    rows: np.ndarray
    markers: Sequence[Marker] = ()
    # Unix seconds at time 0.
    utc: float | None = None
    # The recording's length in seconds, where it ends in a long gap.
    end: float = 0.0

    @property
    def people(self) -> list[str]:
        """List those whom the rows name, with "" for a guest."""
        return list(dict.fromkeys(self.rows["person"]))

    def timeline(self, person: str = "", labels: Labels | None = None) -> Timeline:
        """Take one person's rows, and add empty ones for the long gaps that a stream passes over.

        They are as few as keep each span's length. A gap is theirs who was read just before it.
        """
        times, theirs = np.unique(self.rows["time"]), self.rows["person"] == person
        rows = self.rows if theirs.all() else self.rows[theirs]
        start, end = times[0] - ROW_SECONDS, max(self.end, times[-1])
        marked = [(marker.time, marker.time + (marker.duration or 0)) for marker in self.markers]
        edges = [np.linspace(start, end, GAP_PARTS), times - ROW_SECONDS, np.ravel(marked)]
        edges += [labels.start, labels.end] if labels else []
        wanted = np.floor(np.concatenate(edges) / ROW_SECONDS + 1e-6) * ROW_SECONDS
        gaps = np.setdiff1d(wanted[(wanted > start) & (wanted <= end)], times)
        if len(added := gaps[np.isin(times[times.searchsorted(gaps) - 1], rows["time"])]):
            signals = dict.fromkeys(chain(*set(rows["signals"]), *map(dict, set(rows["reasons"]))), NO_SIGNAL)
            empty = (Estimate(time, None, None, None, None, {}, {}, reasons=signals) for time in added)
            rows = np.insert(rows, rows["time"].searchsorted(added), gather(map(cells_of, empty)))
        every = np.sort(np.r_[start, times, gaps])
        seconds = rows["time"] - every[every.searchsorted(rows["time"]) - 1]
        return Timeline(rows, seconds, self.utc, labels, self.markers)


def is_saved_rows(path: Path) -> bool:
    """Tell whether a file is a CSV table that `run` wrote."""
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(2000)
    return all(name.encode() in header for name in SAVED)


def read_saved(path: Path) -> AllRows:
    """Read back the rows that `run` wrote. A power cut may have left the last line unfinished."""
    table = Table(path, expect=SAVED, recorded=True) if is_saved_rows(path) else None
    if not table or not table.head or not set(SAVED) <= set(table.header) or "end" in table.header:
        raise AffectuneError(f"{path} holds no rows as `run` writes them without --turns; leave it out")
    # A column that is not there reads as the empty cell after the last.
    places = defaultdict(lambda: -1, {name: at for at, name in enumerate(table.header)})
    numeric = [places[name] for name in NUMBERS]
    texts = itemgetter(*(places[name] for name in ("utc", "state", "person", "signals", "marker", SPANS)))
    markers: dict[Marker, None] = {}
    dated = "", 0, 0.0

    def rows() -> Iterator[Cells]:
        nonlocal dated
        before: dict[str, float] = {}
        for line, cells in table.rows():
            cells.append("")
            numbers = tuple([table.number(cells[at], line, at) if cells[at] else None for at in numeric])
            time, (utc, state, person, signals, marker, spans) = numbers[0] or 0.0, texts(cells)
            if not before.get(person, 0) < time <= LONGEST_SECONDS:
                cause = f"no run lasts {time:.0f} s" if time > LONGEST_SECONDS else "time does not rise"
                raise AffectuneError(f"{table.path}, line {line}: {cause}; keep one run to a file")
            before[person], dated = time, (utc, line, time) if utc else dated
            if marker or spans:
                markers.update(dict.fromkeys(_markers(time, marker, spans)))
            yield numbers, (state, person, (), tuple(signals.split("+") if signals else ()), ())

    found = gather(rows())
    # The last date holds, since a board may learn the time only after it has started.
    utc = table.number(dated[0], dated[1], places["utc"], parse_unix) - dated[2] if dated[0] else None
    return AllRows(found, list(markers), utc)


def _markers(time: float, marker: str, spans: str) -> list[Marker]:
    """Give a row's markers. Without SPANS, as before 0.3.0, its `marker` is one, at the row's time."""
    with suppress(ValueError, TypeError):
        return [Marker(float(at), str(label), float(length)) for at, label, length in json.loads(spans)]
    return [Marker(time, marker[1:] if spreadsheet_text(marker[1:]) == marker else marker)]


def codes_of(names: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """Number the names in the order of their first rows, after "" as 0. Give them, and each row's number."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(chain([""], names)))}
    return list(numbers), np.fromiter(map(numbers.get, names), int, len(names))


def means_by(groups: np.ndarray, values: np.ndarray, count: int, weights: Any = 1.0) -> np.ndarray:
    """Average the known values of each of `count` groups; NaN for a group that has none."""
    known = np.isfinite(values)
    sizes = np.bincount(groups, weights * known, count)
    return np.bincount(groups, weights * np.where(known, values, 0), count) / np.where(sizes, sizes, np.nan)


def commonest_by(groups: np.ndarray, known: list[str], codes: np.ndarray, count: int) -> np.ndarray:
    """Give each group's most frequent name, from those of `codes_of`; "" for a group that has none."""
    pairs, sizes = np.unique((groups * len(known) + codes)[codes > 0], return_counts=True)
    commonest = np.full(count, "", object)
    for pair in pairs[np.argsort(sizes, kind="stable")].tolist():
        commonest[pair // len(known)] = known[pair % len(known)]
    return commonest


def stretches(*columns: np.ndarray) -> list[tuple[int, int]]:
    """Find the runs in which no column changes and the first is not empty or False, as (first, after)."""
    changes = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    edges = [0, *(np.flatnonzero(changes) + 1).tolist(), len(columns[0])]
    return [(first, after) for first, after in pairwise(edges) if columns[0][first]]
