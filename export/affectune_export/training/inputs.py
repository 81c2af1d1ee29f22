"""An encoder's inputs: its columns, their scaling, and the random windows of them that it learns from."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.features.catalogue import encoder_of, extractor_of
from affectune.model.encoder import Encoder, positions, runs
from affectune_export.data.corpus import RatedRecording, corpus_of
from affectune_export.training.settings import Settings
from affectune_export.writers.weights import Weights

# No signal counts for less than this towards the quality of a row.
LEAST_SHARE = 0.05
PEOPLE_AT_ONCE = 8
# A rating nearer to zero than this is neutral.
NEUTRAL = 0.15
SHORT_HEART, LONG_HEART = "heart", "heart_long"


class Stretch(NamedTuple):
    """Usable rows over which the network keeps its state."""

    inputs: np.ndarray
    ratings: np.ndarray


def untrained(name: str, recordings: Sequence[RatedRecording]) -> Encoder:
    """Make an encoder with its columns and scaling from `recordings`, and no network yet."""
    having: dict[str, list[RatedRecording]] = {}
    for recording in recordings:
        for block, rows in recording.features.items():
            if encoder_of(block) == name and rows.quality.any():
                having.setdefault(block, []).append(recording)
    columns = {block: having[block][0].columns[block] for block in sorted(having)}
    centre, gain = [], []
    for block in columns:
        values = _usable_rows(block, having[block])
        mean, deviation = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
        varies = deviation > 1e-6 * np.abs(mean) + 1e-12
        centre += [*mean, 0]
        gain += [*(varies / np.where(varies, deviation, 1)), 1]
    shares = (1 / len(columns),) * len(columns)
    return Encoder(name, columns, np.array(centre, np.float32), np.array(gain, np.float32), shares)


def widened(earlier: Encoder, weights: Weights, fresh: Encoder) -> tuple[Encoder, Weights]:
    """Give the earlier encoder inputs of weight zero for the blocks that only the fresh one reads."""
    columns = {block: names for block, names in fresh.columns.items() if block not in earlier.columns}
    added = np.array([block in columns for block in fresh.columns])[fresh.input_blocks]
    encoder = dataclasses.replace(
        earlier,
        columns=earlier.columns | columns,
        centre=np.append(earlier.centre, fresh.centre[added]),
        gain=np.append(earlier.gain, fresh.gain[added]),
        shares=earlier.shares + (LEAST_SHARE,) * len(columns),
    )
    matrix, bias = weights.embed
    return encoder, weights._replace(embed=(np.pad(matrix, [(0, 0), (0, added.sum())]), bias))


def blind_to_counters(encoder: Encoder, recordings: Iterable[RatedRecording]) -> Encoder:
    """Give no gain to a column that only counts time, so that neither the network nor a head sees it."""
    gain = encoder.gain.copy()
    for recording in {each.counters: each for each in recordings}.values():
        for block, span in encoder.spans.items():
            gain[span][recording.counts_time(block, encoder.columns[block])] = 0
    return dataclasses.replace(encoder, gain=gain)


def stretches(encoder: Encoder, recordings: Iterable[RatedRecording]) -> list[Stretch]:
    """Cut recordings into the rated stretches that an encoder's network runs over."""
    found = []
    for recording in recordings:
        inputs, usable = recording.inputs(encoder)
        ratings = recording.ratings(encoder.name).astype(np.float32)
        ratings[~recording.in_clips()] = np.nan
        inputs, ratings = inputs[usable], ratings[usable]
        found += [Stretch(inputs[run], ratings[run]) for run in runs(recording.times[usable])]
    return [stretch for stretch in found if not np.isnan(stretch.ratings).all()]


def _usable_rows(block: str, recordings: Sequence[RatedRecording]) -> np.ndarray:
    """Join a block's usable rows, with its columns in the first recording's order."""
    first, usable = recordings[0], []
    for recording in recordings:
        try:
            order = positions(block, first.columns[block], recording.columns[block])
        except AffectuneError as error:
            raise AffectuneError(f"{recording.path} differs from {first.path}: {error}") from error
        rows = recording.features[block]
        usable.append(rows.values[rows.quality > 0][:, order])
    return np.vstack(usable)


def main_blocks(encoder: Encoder) -> np.ndarray:
    """Give each block the number of the one that stands for its signal: the one named as its extractor."""
    blocks = list(encoder.columns)
    mains = (main if (main := extractor_of(name)) in blocks else name for name in blocks)
    return np.array([blocks.index(main) for main in mains])


class Windows:
    """Draws training windows. They are short and start anywhere, so a network cannot learn a timetable."""

    def __init__(self, encoder: Encoder, people: Mapping[str, Sequence[Stretch]], settings: Settings) -> None:
        self._settings = settings
        self._random = np.random.default_rng(settings.seed)
        stretches = [stretch for own in people.values() for stretch in own]
        self._inputs, self._ratings = map(np.concatenate, zip(*stretches, strict=True))
        lengths = [len(stretch.inputs) for stretch in stretches]
        self._first_row = np.repeat(np.cumsum(lengths) - lengths, lengths)

        self._person_chances = _person_chances(list(people), settings.weights)
        # Each person's chances sum to 1, so a number from n to n + 1 picks a row of person n.
        ratings = (np.vstack([stretch.ratings for stretch in own]) for own in people.values())
        self._row_chances = np.concatenate([_row_chances(own, settings.balance) for own in ratings]).cumsum()

        self._block, self._main = encoder.input_blocks, main_blocks(encoder)
        self._spans = encoder.spans
        self._flags = np.bincount(self._block).cumsum() - 1
        self._shiftable = encoder.gain > 0
        self._shiftable[self._flags] = False

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """Draw a batch: inputs and ratings, each of shape (people, windows, rows, columns)."""
        settings, random = self._settings, self._random
        shape = (PEOPLE_AT_ONCE, max(1, settings.batch_windows // PEOPLE_AT_ONCE))
        person = random.choice(len(self._person_chances), (PEOPLE_AT_ONCE, 1), p=self._person_chances)
        last = np.searchsorted(self._row_chances, person + random.uniform(1e-6, 1 - 1e-6, shape))
        wanted = last[..., None] + np.arange(1 - settings.window_rows, 1)
        rows = np.maximum(wanted, self._first_row[last][..., None])
        inputs = self._inputs[rows]
        ratings = np.where((rows == wanted)[..., None], self._ratings[rows], np.nan)
        shift = random.normal(0, settings.shift, (*shape, 1, len(self._block))) * self._shiftable
        kept = self._kept_blocks(inputs[..., self._flags])
        if settings.heart_swapping and {SHORT_HEART, LONG_HEART} <= self._spans.keys():
            self._swap_hearts(inputs, kept[:, :, -1, list(self._spans).index(LONG_HEART)] > 0)
        return (inputs + shift.astype(np.float32)) * kept[..., self._block], ratings

    def _swap_hearts(self, inputs: np.ndarray, backed: np.ndarray) -> None:
        """Give some windows another's `heart`, since only `heart_long` holds in a state that lasts."""
        short = inputs[..., self._spans[SHORT_HEART]]
        swapped = backed & (self._random.random(backed.shape) < self._settings.heart_swapping)
        short[swapped] = self._random.permutation(short, axis=1)[swapped]

    def _kept_blocks(self, present: np.ndarray) -> np.ndarray:
        settings, random = self._settings, self._random
        is_main = self._main == np.arange(len(self._main))
        # Drawn person by person, as concordance is taken, or a weak signal alone would learn to say little.
        by_person = (len(present), 1, 1, len(is_main))
        luck = random.random(by_person) * present[:, :, -1:] * is_main
        # The luckiest signal stays, and the others may go.
        unlucky = luck < luck.max(axis=3, keepdims=True)
        lost_signals = unlucky & (random.random(by_person) < settings.signal_dropout)
        lost_blocks = ~is_main & (random.random(luck.shape) < settings.block_dropout)
        return present * ~(lost_signals[..., self._main] | lost_blocks)


def _person_chances(people: Sequence[str], weights: Mapping[str, float]) -> np.ndarray:
    sizes = Counter(map(corpus_of, people))
    chances = np.array([weights.get(name, 1.0) / np.sqrt(sizes[name]) for name in map(corpus_of, people)])
    return chances / chances.sum()


def _row_chances(ratings: np.ndarray, balance: float) -> np.ndarray:
    rated = ~np.isnan(ratings).all(axis=1)
    side = np.digitize(np.nan_to_num(ratings[:, 0]), [-NEUTRAL, NEUTRAL])
    chances = rated / np.bincount(side, rated).clip(min=1)[side] ** balance
    return chances / chances.sum()


def shares_of(encoder: Encoder, alone: np.ndarray) -> tuple[float, ...]:
    """Weigh signals by what each scored alone in the folds. A signal's further blocks add nothing."""
    main = main_blocks(encoder)
    scores = np.nansum(alone, axis=0) / np.isfinite(alone).sum(axis=0).clip(min=1)
    worth = scores.clip(min=LEAST_SHARE) * (main == np.arange(len(main)))
    return tuple((worth / worth.sum()).tolist())
