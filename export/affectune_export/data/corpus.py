"""A corpus as features and ratings: which people and rows are held out, and which columns only count time."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import ROW_SECONDS, TABLE_SUFFIX
from affectune.core.labels import Labels
from affectune.features.table import FeatureTable
from affectune.head.examples import Examples, chain
from affectune.head.regression import FULL_SECONDS
from affectune.model.encoder import Encoder
from affectune.model.folder import Model
from affectune.model.signatures import signatures, trained_on
from affectune.sources.files.tables.reader import Table

# In fewer rows than this, a feature may well move one way.
LEAST_ROWS = 20
# A counter's changes over some lag go one way this often, and it changes this often at all.
ONE_WAY, MOVING = 0.85, 0.3
# The longest lag is this part of a recording.
LONGEST_LAG = 1 / 8
MOST_CHARACTERS = 400
# A start and an end, in seconds.
Span = tuple[float, float]


@dataclass(frozen=True)
class RatedRecording(FeatureTable):
    """One recording's features and ratings."""

    name: str
    path: Path
    labels: Labels | None
    # The options of `open_sources` that its files were read with.
    reading: Mapping[str, Any] = field(default_factory=dict)
    # The blocks and columns, in lower case, that only count time in its corpus.
    counters: frozenset[tuple[str, str]] = frozenset()

    def counts_time(self, block: str, columns: Iterable[str]) -> np.ndarray:
        """Mark which of a block's columns are counters, and must not be learnt from."""
        return np.array([(block, column.casefold()) in self.counters for column in columns], bool)

    @cached_property
    def signatures(self) -> set[str]:
        return signatures(self)

    def ratings(self, encoder: str = "") -> np.ndarray:
        """Give each row's valence and arousal, for one encoder or for any; NaN where it is unrated."""
        if not self.labels:
            return np.full((len(self.times), 2), np.nan)
        return self.labels.settled().at(self.times, encoder)

    def clips(self) -> dict[str, list[Span]]:
        """Read the spans of its `clips.csv`, by their `use`."""
        clips: dict[str, list[Span]] = {}
        if (self.path / "clips.csv").is_file():
            table = Table(self.path / "clips.csv", expect=("start", "end"))
            if {"start", "end", "use"} <= set(table.keys):
                start, end, use = map(table.keys.index, ("start", "end", "use"))
                for line, cells in table.rows():
                    span = table.number(cells[start], line, start), table.number(cells[end], line, end)
                    clips.setdefault(cells[use].lower(), []).append(span)
        return clips

    def inside(self, spans: Iterable[Span]) -> np.ndarray:
        """Mark the rows inside any of these spans."""
        inside = np.zeros(len(self.times), bool)
        for start, end in spans:
            inside |= (self.times > start) & (self.times <= end)
        return inside

    def in_clips(self) -> np.ndarray:
        """Mark the rows inside a clip, if there are clips: ratings between them linger from the last one."""
        spans = [span for own in self.clips().values() for span in own]
        return self.inside(spans) if spans else np.ones(len(self.times), bool)

    def inputs(self, encoder: Encoder) -> tuple[np.ndarray, np.ndarray]:
        """Give an encoder's scaled inputs at each row, and which rows are usable."""
        inputs, quality = encoder.inputs(len(self.times), self.features, self.columns)
        return inputs, quality > 0


Corpus = dict[str, list[RatedRecording]]


def corpus_of(person: str) -> str:
    """Give the corpus of a person who is named CORPUS/PERSON."""
    return person.rpartition("/")[0]


def recordings_in(*corpora: Corpus) -> list[RatedRecording]:
    return [recording for corpus in corpora for own in corpus.values() for recording in own]


def only(corpus: Corpus, people: Iterable[str]) -> Corpus:
    """Keep these people of a corpus."""
    return {person: corpus[person] for person in people if person in corpus}


def folds(people: Sequence[str], count: int) -> list[list[str]]:
    """Deal the people in turn into at most `count` folds."""
    return [list(people[first::count]) for first in range(min(count, len(people)))]


def others(corpus: Corpus, held_out: Sequence[str]) -> list[str]:
    """List the people who may train while these are held out: none who shares a recording with them."""
    unseen = {mark for person in held_out for each in corpus.get(person, ()) for mark in each.signatures}
    sharing = {person for person, own in corpus.items() for each in own if unseen & each.signatures}
    found = [person for person in corpus if person not in held_out and person not in sharing]
    if not found:
        raise AffectuneError("the same recordings are there under several names; remove the copies")
    return found


def seen_by(model: Model, corpus: Corpus) -> list[str]:
    """List the people whom a model was trained on. One known recording gives a person away."""
    return [person for person, own in corpus.items() if any(trained_on(model.manifest, each) for each in own)]


def unseen(model: Model, corpus: Corpus) -> Corpus:
    """Keep the people who may score a model. If there are any, name the others."""
    seen = seen_by(model, corpus)
    if 0 < len(seen) < len(corpus):
        log.warning("Not scored, since the model was trained on them: %s", ", ".join(seen))
    return {person: own for person, own in corpus.items() if person not in seen}


def mark_counters(corpus: Corpus) -> Corpus:
    """Name in each recording's `counters` the columns that count one way in most of the corpus's rows.

    Ratings often follow a timetable. A model would learn it from a frame number, and seem to have skill.
    """
    votes: dict[tuple[str, str], float] = defaultdict(float)
    voters: Counter[str] = Counter()
    for recording in recordings_in(corpus):
        for block, rows in recording.features.items():
            if block.endswith(TABLE_SUFFIX) and (count := np.count_nonzero(rows.quality)) >= LEAST_ROWS:
                voters[block] += int(count)
                directions = counting_directions(rows.values[rows.quality > 0])
                for column, direction in zip(recording.columns[block], directions, strict=True):
                    votes[block, column.casefold()] += direction * count
    counters = frozenset(key for key, vote in votes.items() if abs(vote) > voters[key[0]] / 2)
    if counters:
        log.warning("%s", dropped(counters))
    return {person: [replace(each, counters=counters) for each in own] for person, own in corpus.items()}


def counting_directions(values: np.ndarray) -> np.ndarray:
    """Give 1 for each column that counts up, -1 for one that counts down, and else 0.

    Short lags find a counter that wraps around, and long ones a counter that jitters or moves in steps.
    """
    directions, lag = np.zeros(values.shape[1]), 1
    longest = int(LONGEST_LAG * len(values))
    while lag < 2 * longest:
        lag = min(lag, longest)
        changes = values[lag:] - values[:-lag]
        rises, falls = (changes > 0).mean(axis=0), (changes < 0).mean(axis=0)
        steady = (rises + falls >= MOVING) & (np.maximum(rises, falls) >= ONE_WAY * (rises + falls))
        directions = np.where(steady & (directions == 0), np.sign(rises - falls), directions)
        lag *= 2
    return directions


def dropped(counters: frozenset[tuple[str, str]]) -> str:
    """Name the counters in a sentence."""
    names = ", ".join(f"`{column}` of {block}" for block, column in sorted(counters))
    return f"Dropped, as columns that only count time: {shorten(names, MOST_CHARACTERS)}."


class Split(NamedTuple):
    """For each of a person's recordings, masks of the rows that calibrate and of those that are scored."""

    calibration: list[np.ndarray]
    test: list[np.ndarray]


def split(
    recordings: Sequence[RatedRecording], seconds: float = FULL_SECONDS, reserve: float = FULL_SECONDS
) -> Split:
    """Split off `seconds` of ratings to calibrate. An unmarked test follows the first `reserve` seconds."""
    rated = [~np.isnan(recording.ratings()).all(axis=1) for recording in recordings]
    named = [recording.name.lower() for recording in recordings]
    if "calibration" in named and "test" in named:
        offered = [rows & (name == "calibration") for rows, name in zip(rated, named, strict=True)]
        tested = [rows & (name == "test") for rows, name in zip(rated, named, strict=True)]
        return Split(_first(offered, seconds), tested)

    clips = [recording.clips() for recording in recordings]
    count = sum(len(own.get("calibration", ())) for own in clips)
    if count and any("test" in own for own in clips):
        calibration, test = [], []
        for recording, rows, own in zip(recordings, rated, clips, strict=True):
            ends = [(max(start, end - seconds / count), end) for start, end in own.get("calibration", ())]
            calibration.append(rows & recording.inside(ends))
            test.append(rows & recording.inside(own.get("test", ())))
        return Split(calibration, test)

    reserved = _first(rated, max(seconds, reserve))
    return Split(_first(rated, seconds), [rows & ~used for rows, used in zip(rated, reserved, strict=True)])


def rows_of(
    recordings: Sequence[RatedRecording], embedded: Sequence[Examples], masks: Sequence[np.ndarray]
) -> Examples:
    """Gather the usable, rated rows that one side of a split picks."""
    chosen = zip(recordings, embedded, masks, strict=True)
    return chain([rows.select(np.isin(rows.times, own.times[mask])).rated() for own, rows, mask in chosen])


def _first(masks: list[np.ndarray], seconds: float) -> list[np.ndarray]:
    joined = np.concatenate(masks)
    ends = np.cumsum([len(rows) for rows in masks])
    return np.split(joined & (joined.cumsum() <= seconds / ROW_SECONDS), ends[:-1])
