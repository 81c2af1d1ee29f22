"""An encoder's inputs: which columns it reads, how they are scaled, and its training rows."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.features.catalogue import encoder_of
from affectune.model.encoder import Encoder, positions, runs
from affectune_export.data.corpus import RatedRecording
from affectune_export.data.splits import in_clips
from affectune_export.training.windows import Stretch, block_of_each_input
from affectune_export.writers.weights import Weights

# No signal counts for less than this towards the quality of a row.
LEAST_SHARE = 0.05


def untrained(name: str, recordings: Sequence[RatedRecording]) -> Encoder:
    """An encoder with its columns and scaling from `recordings`, and no network yet."""
    having: dict[str, list[RatedRecording]] = {}
    for recording in recordings:
        for block, rows in recording.features.items():
            if encoder_of(block) == name and rows.quality.any():
                having.setdefault(block, []).append(recording)
    columns = {block: having[block][0].columns[block] for block in sorted(having)}
    centre, gain = [], []
    for block in columns:
        mean, deviation = _moments(block, having[block])
        varies = deviation > 1e-6 * np.abs(mean) + 1e-12
        centre += [*mean, 0]
        gain += [*(varies / np.where(varies, deviation, 1)), 1]
    shares = (1 / len(columns),) * len(columns)
    return Encoder(name, columns, np.array(centre, np.float32), np.array(gain, np.float32), shares)


def widened(earlier: Encoder, weights: Weights, fresh: Encoder) -> tuple[Encoder, Weights]:
    """The earlier encoder, with inputs of weight zero for the blocks that only the fresh one reads."""
    columns = {block: names for block, names in fresh.columns.items() if block not in earlier.columns}
    added = np.array([block in columns for block in fresh.columns])[block_of_each_input(fresh)]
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
    """With no gain on a column that only counts time, so that neither its network nor a head sees it."""
    gain = encoder.gain.copy()
    for recording in {each.counters: each for each in recordings}.values():
        for block, span in encoder.spans.items():
            gain[span][recording.counts_time(block, encoder.columns[block])] = 0
    return dataclasses.replace(encoder, gain=gain)


def stretches(encoder: Encoder, recordings: Iterable[RatedRecording]) -> list[Stretch]:
    found = []
    for recording in recordings:
        inputs, quality = encoder.inputs(len(recording.times), recording.features, recording.columns)
        ratings = recording.ratings(encoder.name).astype(np.float32)
        ratings[~in_clips(recording)] = np.nan
        inputs, ratings = inputs[quality > 0], ratings[quality > 0]
        found += [Stretch(inputs[run], ratings[run]) for run in runs(recording.times[quality > 0])]
    return [stretch for stretch in found if not np.isnan(stretch.ratings).all()]


def _moments(block: str, recordings: Sequence[RatedRecording]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of a block's usable rows, in the first recording's order of columns."""
    first = recordings[0]
    count, sums = 0, np.zeros((2, len(first.columns[block])))
    for recording in recordings:
        try:
            order = positions(block, first.columns[block], recording.columns[block])
        except AffectuneError as error:
            raise AffectuneError(f"{recording.path} differs from {first.path}: {error}") from error
        rows = recording.features[block]
        values = rows.values[rows.quality > 0][:, order].astype(float)
        count += len(values)
        sums += values.sum(axis=0), (values**2).sum(axis=0)
    mean, mean_square = sums / count
    return mean, np.sqrt(np.maximum(mean_square - mean**2, 0))
