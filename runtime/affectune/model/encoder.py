"""One generic network, with the scaling of its inputs and its state from row to row."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NoReturn

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import TABLE_SUFFIX
from affectune.features.table import FeatureTable
from affectune.model.engines import Network

# Inputs are cut at this many standard deviations.
INPUT_LIMIT = 5.0
# The network sees usable rows only. After a longer break than this it starts afresh.
STALE_SECONDS = 30.0
# A row of ready-made vectors is out of range if such a share of its columns lies so many deviations out.
OUT_OF_RANGE = ((1 / 3, INPUT_LIMIT), (1 / 10, 100.0))
FAR_OUT = "far outside the range that the model was trained on; check the unit"
# Trackers write a row of zeros when they lose their target. It can be real only among a few columns, or where
# all are counts or flags, whose mean lies less than this many deviations above zero.
LEAST_TRACKER_COLUMNS, COUNT_DEVIATIONS = 3, 2.0
ALL_ZERO = "every value is zero, as from a tracker that has lost its target"


def runs(times: np.ndarray) -> list[slice]:
    """The stretches of usable rows over which the network keeps its state."""
    edges = [0, *(np.flatnonzero(np.diff(times) > STALE_SECONDS) + 1), len(times)]
    return [slice(first, last) for first, last in itertools.pairwise(edges) if last > first]


@lru_cache(maxsize=64)
def positions(extractor: str, wanted: tuple[str, ...], given: tuple[str, ...]) -> np.ndarray | slice:
    place = {name.casefold(): position for position, name in enumerate(given)}
    missing = [name for name in wanted if name.casefold() not in place]
    unnamed = any(names == tuple(map(str, range(len(names)))) for names in (wanted, given))
    if given == wanted or (unnamed and len(given) == len(wanted)):
        return slice(None)
    if missing or unnamed:
        raise AffectuneError(
            f"{extractor} has {len(given)} columns, where {len(wanted)} are expected"
            + (f", among them {missing[0]!r}, which is missing" if missing and not unnamed else "")
            + "; give the same columns in training and after"
        )
    return np.array([place[name.casefold()] for name in wanted])


def _untrained(inputs: np.ndarray, state: np.ndarray) -> NoReturn:
    raise RuntimeError("this encoder can scale inputs, but has no network yet")


@dataclass(frozen=True)
class Encoder:
    name: str
    # The columns that it reads, in order. Each extractor's are followed by an input that is 1 when usable.
    columns: dict[str, tuple[str, ...]]
    centre: np.ndarray
    # One over each input's standard deviation; zero for one that never varied in training.
    gain: np.ndarray
    # What each extractor adds to a row's quality: its part of the skill. They sum to 1.
    shares: tuple[float, ...]
    network: Network = _untrained
    state_shape: tuple[int, ...] = ()

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each block's columns lie among the inputs."""
        ends = itertools.accumulate(len(names) + 1 for names in self.columns.values())
        return {
            block: slice(end - 1 - len(names), end - 1)
            for (block, names), end in zip(self.columns.items(), ends, strict=True)
        }

    @cached_property
    def input_blocks(self) -> np.ndarray:
        """The number of each input's block. A block's last input is its flag."""
        sizes = [len(names) + 1 for names in self.columns.values()]
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def _scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the gain, under which a flag stays as it is."""
        is_flag = np.diff(self.input_blocks, append=-1) != 0
        return np.where(is_flag, 0, self.centre), np.where(is_flag, 1, self.gain)

    def screen(self, table: FeatureTable) -> FeatureTable:
        """The table, with the ready-made vectors that are unlike anything in training made unusable.

        Our own extractors know their units and judge their signals, so an odd row of theirs is an odd person.
        """
        for block in self.columns:
            if block.endswith(TABLE_SUFFIX) and block in table.features:
                rows = table.features[block]
                values = rows.values[:, positions(block, self.columns[block], table.columns[block])]
                faults = np.where(rows.quality > 0, self._faults(values, self.spans[block]), "")
                if (faulty := faults != "").any():
                    reasons = np.where(faulty, faults, rows.reasons or "").tolist()
                    rows = rows._replace(quality=np.where(faulty, 0.0, rows.quality), reasons=reasons)
                    table = replace(table, features={**table.features, block: rows})
        return table

    def _faults(self, values: np.ndarray, span: slice) -> np.ndarray:
        centre, gain = self.centre[span], self.gain[span]
        deviations = np.abs((values - centre) * gain)
        varying = int(np.count_nonzero(gain)) or 1
        far = [(deviations > limit).sum(axis=1) >= share * varying for share, limit in OUT_OF_RANGE]
        faults = np.where(np.any(far, axis=0), FAR_OUT, "")
        counts = ((centre >= 0) & (centre * gain < COUNT_DEVIATIONS)).all()
        if counts or len(centre) < LEAST_TRACKER_COLUMNS:
            return faults
        return np.where(values.any(axis=1), faults, ALL_ZERO)

    def inputs(
        self, count: int, features: Mapping[str, Sequence], columns: Mapping[str, tuple[str, ...]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scaled inputs of `count` rows, and their quality, from each extractor's (values, quality)."""
        inputs = np.ones((count, len(self.centre)), np.float32)
        qualities = np.zeros((count, len(self.columns)))
        for number, (block, span) in enumerate(self.spans.items()):
            if rows := features.get(block):
                inputs[:, span] = rows[0][:, positions(block, self.columns[block], columns[block])]
                qualities[:, number] = rows[1]
        centre, gain = self._scaling
        inputs -= centre
        inputs *= gain
        # np.clip takes several times as long on one row.
        np.minimum(np.maximum(inputs, -INPUT_LIMIT, out=inputs), INPUT_LIMIT, out=inputs)
        if np.count_nonzero(qualities) < qualities.size:
            inputs[qualities[:, self.input_blocks] == 0] = 0
        return inputs, qualities.dot(self.shares)


class Runner:
    """Steps an encoder through the usable rows of one recording or stream."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._state = self._blank = np.zeros(encoder.state_shape, np.float32)
        self._time = -np.inf

    def __call__(self, times: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The generic ratings, and each row's embedding: its inputs, then the network's state."""
        ratings = np.empty((len(times), 2), np.float32)
        hidden = np.empty((len(times), self._blank.shape[2]), np.float32)
        for run in runs(times) if len(times) != 1 else [slice(0, 1)]:
            state = self._blank if times.item(run.start) - self._time > STALE_SECONDS else self._state
            ratings[run], hidden[run], self._state = self._encoder.network(inputs[run], state)
            self._time = times.item(run.stop - 1)
        return ratings, np.concatenate([inputs, hidden], axis=1)
