"""One step from features to rows: each encoder's network, its personal head, and late fusion."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from affectune.core.items import NO_SIGNAL
from affectune.features.table import FeatureTable
from affectune.head.examples import Examples
from affectune.head.head import Head
from affectune.model.encoder import Encoder, Runner
from affectune.model.files import FORMAT_VERSION
from affectune.model.folder import Model
from affectune.model.zero import Zero

# So much of the variance among the encoders' estimates is added to that of the fused one.
DISAGREEMENT = 0.25


class Reading(NamedTuple):
    """Estimates and their standard deviations, of shape (rows, 2). Where the weight is 0 there is none."""

    estimates: np.ndarray
    deviations: np.ndarray
    weights: np.ndarray


class Step(NamedTuple):
    """What the pipeline made of some rows of features."""

    table: FeatureTable
    # By encoder, of those that had a usable row.
    readings: Mapping[str, Reading]
    fused: Reading

    def reading(self, encoder: str) -> Reading:
        return self.readings.get(encoder) or no_reading(len(self.table.times))


def no_reading(count: int) -> Reading:
    return Reading(np.zeros((count, 2)), np.zeros((count, 2)), np.zeros((count, 2)))


def embed(encoder: Encoder, table: FeatureTable, ratings: np.ndarray) -> Examples:
    """Give the usable rows of a whole recording, as a head sees them."""
    table = encoder.screen(table)
    inputs, quality = encoder.inputs(len(table.times), table.features, table.columns)
    usable = quality > 0
    generic, embedding = Runner(encoder)(table.times[usable], inputs[usable])
    return Examples(table.times[usable], embedding, generic, ratings[usable], quality[usable])


def fuse(readings: Sequence[Reading], model_format: int = FORMAT_VERSION) -> Reading:
    """Weigh each encoder by the square of its skill and present quality. With no reading, estimates are NaN.

    Their errors are taken as independent, so agreeing narrows the interval, and disagreeing widens it.
    A model of format 1 or 2 goes on giving the rows that it gave: plain weights, and the mean deviation.
    """
    if len(readings) == 1:
        estimates, deviations, weights = readings[0]
        nan_if_none = np.where(weights, 0.0, np.nan)
        return Reading(estimates + nan_if_none, deviations + nan_if_none, weights)
    estimates, deviations, weights = np.array(readings).swapaxes(0, 1)
    is_older = model_format <= 2
    weights = weights if is_older else weights**2
    total = weights.sum(axis=0)
    shares = weights / np.where(total > 0, total, np.nan)
    fused, errors = (shares * estimates).sum(axis=0), shares * deviations
    variances = errors**2 + DISAGREEMENT * shares * (estimates - fused) ** 2
    return Reading(fused, errors.sum(axis=0) if is_older else np.sqrt(variances.sum(axis=0)), total)


class Pipeline:
    """Turns features into readings, and keeps the networks' state. `heads` may be replaced between steps."""

    def __init__(self, model: Model, heads: Mapping[str, Head]) -> None:
        self.model, self.heads = model, heads
        self._skills: dict[str, tuple[Head, np.ndarray]] = {}
        self._runners = {name: Runner(encoder) for name, encoder in model.encoders.items()}
        spreads = {name: prior.hyperparameters.zero_spread for name, prior in model.priors.items()}
        self.zeros = {name: Zero(spread) for name, spread in spreads.items() if spread}

    def step(self, table: FeatureTable) -> Step:
        """Read the next rows."""
        readings = {}
        for name, encoder in self.model.encoders.items():
            table = encoder.screen(table)
            blocks = filter(None, map(table.features.get, encoder.columns))
            if any(np.count_nonzero(block.quality) for block in blocks):
                readings[name] = self._read(name, table)
        parts = list(readings.values()) or [no_reading(len(table.times))]
        return Step(table, readings, fuse(parts, self.model.manifest["format"]))

    def _read(self, name: str, table: FeatureTable) -> Reading:
        inputs, quality = self.model.encoders[name].inputs(len(table.times), table.features, table.columns)
        usable = quality.nonzero()[0]
        if len(usable) == len(quality):
            return self._predict(name, table.times, inputs, quality)
        parts = np.zeros((3, len(quality), 2))
        if len(usable):
            parts[:, usable] = self._predict(name, table.times[usable], inputs[usable], quality[usable])
        return Reading(*parts)

    def _predict(self, name: str, times: np.ndarray, inputs: np.ndarray, quality: np.ndarray) -> Reading:
        prior, head = self.model.priors[name], self.heads[name]
        if name not in self._skills or self._skills[name][0] is not head:
            self._skills[name] = head, head.skill(prior)
        generic, embedding = self._runners[name](times, inputs)
        estimates, terms = head.predict(prior, embedding, generic, quality)
        if name in self.zeros:
            # A head has its own zero, so this is for the generic share. Neutral ratings overrule it.
            zero = np.where(np.isnan(head.neutral), self.zeros[name].follow(generic, quality), head.neutral)
            estimates = np.minimum(np.maximum(estimates - (1 - head.share) * zero, -1), 1)
        return Reading(estimates, head.deviations(prior, terms), quality[:, None] * self._skills[name][1])


def row_fields(step: Step, read: Collection[str]) -> list[dict[str, Any]]:
    """Give each row's fields of an `Estimate`. `read` names the blocks that the model reads."""
    numbers = np.concatenate([step.fused.estimates, step.fused.deviations], axis=1).tolist()
    rows: list[dict[str, Any]] = []
    for time, figures in zip(step.table.times.tolist(), numbers, strict=True):
        valence, arousal, valence_sd, arousal_sd = [None if math.isnan(each) else each for each in figures]
        axes = {"valence": valence, "arousal": arousal, "valence_sd": valence_sd, "arousal_sd": arousal_sd}
        rows.append({"time": time, **axes, "encoders": {}, "signals": {}, "reasons": {}, "measures": {}})
    _add_encoders(rows, step)
    _add_signals(rows, step, read)
    return rows


def _add_encoders(rows: list[dict[str, Any]], step: Step) -> None:
    for name, reading in step.readings.items():
        for row, own, weights in zip(rows, reading.estimates.tolist(), reading.weights.tolist(), strict=True):
            if any(weights):
                row["encoders"][name] = (own[0] if weights[0] else None, own[1] if weights[1] else None)


def _add_signals(rows: list[dict[str, Any]], step: Step, read: Collection[str]) -> None:
    """Note each signal's quality or reason, and the measures. A signal's first block speaks for it."""
    for name, block in step.table.features.items():
        if name in read or name not in step.table.columns:
            for number, (row, quality) in enumerate(zip(rows, block.quality.tolist(), strict=True)):
                signal = block.signals[number]
                if not signal or signal in row["signals"] or signal in row["reasons"]:
                    continue
                if quality:
                    row["signals"][signal] = quality
                else:
                    row["reasons"][signal] = (block.reasons and block.reasons[number]) or NO_SIGNAL
        for measure, values in block.measures.items():
            for row, value in zip(rows, values.tolist(), strict=True):
                if not math.isnan(value):
                    row["measures"][measure] = value
