"""Training and scoring in folds by person, with the published method on the same features and people."""

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.model.encoder import Encoder, runs
from affectune.model.folder import Model
from affectune_export.data.corpus import Corpus, folds, only, others
from affectune_export.evaluation import published, scoring
from affectune_export.evaluation.scoring import FULL, Method, Part, Results, Subject
from affectune_export.training.train import Lessons, encoder_part, train_encoder, training_sets
from affectune_export.workers import Arrays, Tasks
from affectune_export.writers.model_folder import ModelParts

# One training person in this many stops the generic network early, as 14 of 55 do in the paper.
DEVELOPMENT_SHARE = 4
# An encoder's name, and an axis.
EncoderAxis = tuple[str, int]
Tuned = dict[EncoderAxis, published.Personalised]


class TrainingFold(NamedTuple):
    """All that a worker needs to train and score one fold."""

    lessons: Lessons
    start: ModelParts
    training: Corpus
    subjects: dict[str, Subject]


def deal(
    corpus: Corpus, subjects: Mapping[str, Subject], count: int, given: dict[str, Any], start: ModelParts
) -> list[TrainingFold]:
    """Deal the subjects into folds. A fold's people are in none of its networks, scalers or pools."""
    if len(corpus) < 3:
        raise AffectuneError("folds need three or more people; for fewer, give --model")
    sets, dealt = training_sets(corpus, given, start), []
    for group in folds(list(subjects), count):
        rest = others(corpus, group)
        lessons = {name: (own, [only(copy, rest) for copy in copies]) for name, (own, copies) in sets.items()}
        lessons = {name: lesson for name, lesson in lessons.items() if len(lesson[1][0]) > 1}
        if not lessons:
            raise AffectuneError(
                f"without {', '.join(group)}, fewer than two people are left to train on; "
                "give more --folds, more people with ratings, or --model"
            )
        scored = {person: subjects[person] for person in group}
        dealt.append(TrainingFold(lessons, start, only(corpus, rest), scored))
    return dealt


def run_fold(fold: TrainingFold, search: published.Search | None) -> Arrays:
    """Train and score one fold. Its model is exported as by `train`, so it scores as on a device."""
    parts = {
        name: encoder_part(train_encoder(name, copies, settings))
        for name, (settings, copies) in fold.lessons.items()
    }
    with tempfile.TemporaryDirectory() as scratch:
        fold.start.with_encoders(parts).write(folder := Path(scratch) / "model")
        model = Model(folder)
        rivals = [Published(model.encoders, fold.training, search)] if search else []
        results = scoring.compare(model, fold.subjects, *rivals)
    keys = list(itertools.product(results, results[FULL], fold.subjects))
    outcomes = (np.array(results[length][method][person]) for length, method, person in keys)
    return {"keys": np.array(keys)} | {str(number): own for number, own in enumerate(outcomes)}


def run_folds(dealt: Sequence[TrainingFold], search: published.Search | None, tasks: Tasks) -> Results:
    """Run every fold, and join their people. A method that some fold lacks is left out."""
    done = tasks.run(run_fold, {tuple(fold.subjects): (fold, search) for fold in dealt}, "Folds")
    people = sorted(itertools.chain(*done))
    results: Results = {}
    for arrays in done.values():
        for number, (length, method, person) in enumerate(arrays["keys"].tolist()):
            outcome = scoring.Outcome(*arrays[str(number)])
            results.setdefault(length, {}).setdefault(method, {})[person] = outcome
    return {
        length: {name: dict(sorted(own.items())) for name, own in methods.items() if sorted(own) == people}
        for length, methods in results.items()
    }


class Published:
    """The published generic network, its fine-tuning and DWA, for each encoder's inputs and each axis."""

    def __init__(self, encoders: Mapping[str, Encoder], training: Corpus, search: published.Search) -> None:
        self._encoders = encoders
        self.generics: dict[EncoderAxis, published.Generic] = {}
        rated = {person: [Part(each, each.in_clips()) for each in own] for person, own in training.items()}
        for name, axis in itertools.product(encoders, range(2)):
            people = {person: _runs(encoders[name], parts, axis) for person, parts in rated.items()}
            people = {person: own for person, own in people.items() if own}
            if len(people) > 1:
                held_out = folds(list(people), DEVELOPMENT_SHARE)[-1]
                train = [run for person in people if person not in held_out for run in people[person]]
                development = [run for person in held_out for run in people[person]]
                self.generics[name, axis] = published.search_generic(train, development, search)
        # The first calibration tries every form of DWA; later ones keep the best.
        self._forms = dict.fromkeys(self.generics, search.augmentations())

    def __call__(self, cases: Mapping[str, scoring.Case]) -> dict[str, dict[str, scoring.Outcome]]:
        """Calibrate everyone together, since they choose the settings together, and score each."""
        chosen: dict[str, Tuned] = {Method.PUBLISHED: {}, Method.FINE_TUNING: {}, Method.DWA: {}}
        for target, generic in self.generics.items():
            halves = {person: self.halves(target, parts) for person, (parts, _) in cases.items()}
            unchanged = dict.fromkeys(cases, generic.network)
            chosen[Method.PUBLISHED][target] = published.Personalised(unchanged, generic.score)
            chosen[Method.FINE_TUNING][target] = generic.personalise(halves)
            tried = (generic.personalise(halves, form) for form in self._forms[target])
            chosen[Method.DWA][target] = max(tried, key=lambda own: own.score)
            self._forms[target] = [chosen[Method.DWA][target].form]
        return {
            person: {method: self._score(targets, person, test) for method, targets in chosen.items()}
            for person, (_, test) in cases.items()
        }

    def halves(self, target: EncoderAxis, parts: Sequence[Part]) -> published.Halves:
        """Split a person's rated rows in the middle."""
        name, axis = target
        own = _runs(self._encoders[name], parts, axis)
        room = sum(len(run.ratings) for run in own) // 2
        first, second = [], []
        for inputs, ratings in own:
            first.append(published.Run(inputs[:room], ratings[:room]))
            second.append(published.Run(inputs[room:], ratings[room:]))
            room = max(room - len(ratings), 0)
        return published.Halves(*([run for run in half if len(run.ratings)] for half in (first, second)))

    def _score(self, tuned: Tuned, person: str, test: Sequence[Part]) -> scoring.Outcome:
        fused = np.full(scoring.ratings_in(test).shape, np.nan)
        for axis in range(2):
            if own := {name: each for (name, its_axis), each in tuned.items() if its_axis == axis}:
                estimates = [self._estimate(name, own[name].networks[person], test) for name in own]
                fused[:, axis] = published.late_fusion(estimates, [each.score for each in own.values()])
        return scoring.outcome_of(test, fused)

    def _estimate(self, name: str, network: published.Network, test: Sequence[Part]) -> np.ndarray:
        estimates = [np.full(len(part.rows), np.nan) for part in test]
        for own, part in zip(estimates, test, strict=True):
            if stretches := _stretches(self._encoders[name], part):
                indices, inputs = zip(*stretches, strict=True)
                own[np.concatenate(indices)] = network.estimate(inputs)
        return np.concatenate(estimates)[np.concatenate([part.rows for part in test])]


def _stretches(encoder: Encoder, part: Part) -> list[tuple[np.ndarray, np.ndarray]]:
    """Give the numbers and inputs of the usable rows across each stretch of a part, as MuSe's parts."""
    inputs, usable = part.recording.inputs(encoder)
    rows, chosen = np.flatnonzero(usable), np.flatnonzero(part.rows[usable])
    stretches = runs(part.recording.times[rows[chosen]])
    found = (rows[chosen[run.start] : chosen[run.stop - 1] + 1] for run in stretches)
    return [(indices, inputs[indices]) for indices in found]


def _runs(encoder: Encoder, parts: Sequence[Part], axis: int) -> list[published.Run]:
    found = []
    for recording, rows in parts:
        ratings = np.where(rows, recording.ratings(encoder.name)[:, axis], np.nan)
        stretches = _stretches(encoder, Part(recording, np.isfinite(ratings)))
        found += [published.Run(inputs, ratings[indices]) for indices, inputs in stretches]
    return found
