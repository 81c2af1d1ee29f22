"""The published method on any corpus: the same features and training people as the device's."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from affectune.model.encoder import Encoder, runs
from affectune_export.corpus import Corpus, Take
from affectune_export.evaluation.published import (
    GENERIC_ROWS,
    Augmentation,
    Generic,
    Halves,
    Network,
    Personalised,
    Run,
    late_fusion,
)
from affectune_export.evaluation.search import Search
from affectune_export.evaluation.subjects import DWA, FINE_TUNING, PUBLISHED, Part, Predictor
from affectune_export.splits import folds, in_clips

# One training person in this many stops the generic network early, as 14 of 55 do in the paper.
DEVELOPMENT_SHARE = 4
# An encoder's name, and an axis.
Target = tuple[str, int]


class Published:
    def __init__(self, encoders: Mapping[str, Encoder], training: Corpus, search: Search) -> None:
        self._encoders = encoders
        self.generics: dict[Target, Generic] = {}
        for name, axis in itertools.product(encoders, range(2)):
            people = {person: _whole_runs(encoders[name], takes, axis) for person, takes in training.items()}
            people = {person: own for person, own in people.items() if own}
            if len(people) > 1:
                held_out = folds(list(people), DEVELOPMENT_SHARE)[-1]
                train = [run for person in people if person not in held_out for run in people[person]]
                development = [run for person in held_out for run in people[person]]
                self.generics[name, axis] = Generic(train, development, search)
        # The first calibration tries every form of DWA; later ones keep the best.
        every: list[Augmentation] = list(itertools.product(search.distances, search.neighbours))
        self._forms = dict.fromkeys(self.generics, every)

    def calibrate(self, people: Mapping[str, Sequence[Part]]) -> dict[str, dict[str, Predictor]]:
        chosen: dict[str, dict[Target, Personalised]] = {PUBLISHED: {}, FINE_TUNING: {}, DWA: {}}
        for target, generic in self.generics.items():
            halves = {person: self.halves(target, parts) for person, parts in people.items()}
            unchanged = dict.fromkeys(people, generic.network)
            chosen[PUBLISHED][target] = Personalised(unchanged, generic.score, 0.0)
            chosen[FINE_TUNING][target] = generic.personalise(halves)
            tried = {form: generic.personalise(halves, form) for form in self._forms[target]}
            best, chosen[DWA][target] = max(tried.items(), key=lambda pair: pair[1].score)
            self._forms[target] = [best]
        return {
            method: {person: partial(self._predict, targets, person) for person in people}
            for method, targets in chosen.items()
        }

    def halves(self, target: Target, parts: Sequence[Part]) -> Halves:
        name, axis = target
        own = []
        for take, rows in parts:
            ratings = take.ratings(name)[:, axis]
            own += _runs(self._encoders[name], take, ratings, rows & np.isfinite(ratings))
        room = sum(len(run.ratings) for run in own) // 2
        first, second = [], []
        for inputs, ratings in own:
            first.append(Run(inputs[:room], ratings[:room]))
            second.append(Run(inputs[room:], ratings[room:]))
            room = max(room - len(ratings), 0)
        return Halves(*([run for run in half if len(run.ratings)] for half in (first, second)))

    def _predict(
        self, targets: Mapping[Target, Personalised], person: str, part: Part
    ) -> tuple[np.ndarray, None]:
        fused = np.full((part.rows.sum(), 2), np.nan)
        for axis in range(2):
            if own := {name: each for (name, its_axis), each in targets.items() if its_axis == axis}:
                estimates = [
                    _estimate(self._encoders[name], own[name].networks[person], part) for name in own
                ]
                fused[:, axis] = late_fusion(estimates, [each.score for each in own.values()])
        return fused, None


def _runs(encoder: Encoder, take: Take, ratings: np.ndarray, rows: np.ndarray | bool = True) -> list[Run]:
    inputs, quality = encoder.inputs(len(take.times), take.features, take.columns)
    kept = np.flatnonzero((quality > 0) & rows)
    return [Run(inputs[kept[run]], ratings[kept[run]]) for run in runs(take.times[kept])]


def _whole_runs(encoder: Encoder, takes: Sequence[Take], axis: int) -> list[Run]:
    found = []
    for take in takes:
        found += _runs(encoder, take, np.where(in_clips(take), take.ratings(encoder.name)[:, axis], np.nan))
    return [run for run in found if np.isfinite(run.ratings).any()]


def _estimate(encoder: Encoder, network: Network, part: Part) -> np.ndarray:
    """Each scored stretch is led into by as many rows as the network ever saw at once in training."""
    take, rows = part
    inputs, quality = encoder.inputs(len(take.times), take.features, take.columns)
    usable = np.flatnonzero(quality)
    scored = np.flatnonzero(rows[usable])
    stretches = [
        usable[max(scored[run.start] - GENERIC_ROWS, 0) : scored[run.stop - 1] + 1]
        for run in runs(take.times[usable[scored]])
    ]
    estimates = np.full(len(rows), np.nan)
    pieces = np.split(
        network.estimate([inputs[own] for own in stretches]), np.cumsum(list(map(len, stretches)))
    )
    # Backwards, so that a lead-in never replaces an earlier stretch's own rows.
    for own, piece in reversed(list(zip(stretches, pieces, strict=False))):
        estimates[own] = piece
    return estimates[rows]
