"""Columns of ready-made vectors that merely count time, such as a tracker's frame number.

Ratings often follow a timetable, so a model would learn them from such a column, and seem to have skill.
"""

import dataclasses
from collections import Counter, defaultdict
from textwrap import shorten

import numpy as np

from affectune.core.errors import log
from affectune.core.items import TABLE_SUFFIX
from affectune_export.data.corpus import Corpus, recordings_in

# In fewer rows than this, a feature may well move one way.
LEAST_ROWS = 20
# A counter's changes over some lag go one way this often, and it changes this often at all.
ONE_WAY, MOVING = 0.85, 0.3
# The longest lag is this part of a recording.
LONGEST_LAG = 1 / 8
MOST_CHARACTERS = 400


def mark_counters(corpus: Corpus) -> Corpus:
    """Name in each recording's `counters` the columns that count one way in most of the corpus's rows."""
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
    return {
        person: [dataclasses.replace(each, counters=counters) for each in own]
        for person, own in corpus.items()
    }


def counting_directions(values: np.ndarray) -> np.ndarray:
    """For each column: 1 if it counts up, -1 if it counts down, and else 0.

    Short lags find a counter that wraps around, and long ones a counter that jitters or moves in steps.
    """
    directions, lag = np.zeros(values.shape[1]), 1
    longest = int(LONGEST_LAG * len(values))
    while lag < 2 * longest:
        lag = min(lag, longest)
        rises, falls = (
            (values[lag:] > values[:-lag]).mean(axis=0),
            (values[lag:] < values[:-lag]).mean(axis=0),
        )
        steady = (rises + falls >= MOVING) & (np.maximum(rises, falls) >= ONE_WAY * (rises + falls))
        directions = np.where(steady & (directions == 0), np.sign(rises - falls), directions)
        lag *= 2
    return directions


def dropped(counters: frozenset[tuple[str, str]]) -> str:
    """A sentence that names them."""
    names = ", ".join(f"`{column}` of {block}" for block, column in sorted(counters))
    return f"Dropped, as columns that only count time: {shorten(names, MOST_CHARACTERS)}."
