"""The DWA paper's experiments on MuSe-Personalisation: one experiment for each feature set and axis."""

import itertools
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from affectune.core.errors import AffectuneError
from affectune.core.items import TABLE_SUFFIX
from affectune_export.data import muse
from affectune_export.data.corpus import recordings_in
from affectune_export.evaluation.baseline import Fitted, Network, Run, ratings_of, train_generic
from affectune_export.evaluation.published import Generic, Halves
from affectune_export.evaluation.search import Augmentation, Search, Shape
from affectune_export.evaluation.tasks import Arrays, Tasks, files_mark


class Estimates(NamedTuple):
    """Every test person's rows, joined: of their second part, and of their test part."""

    development: np.ndarray
    test: np.ndarray


class Experiment(NamedTuple):
    # The generic network, and its score on the development people.
    shape: Shape
    score: float
    ratings: Estimates
    generic: Estimates
    tuned: dict[Augmentation, Estimates]
    # What plain fine-tuning chose.
    tuning_rate: float
    tuning_window: int


class Target(NamedTuple):
    folder: Path
    features: str
    axis: int
    # Of the files, since a worker keeps the last feature set that it read.
    mark: str


# By feature set, then axis.
BySet = dict[str, dict[int, Experiment]]


def run_experiments(folder: Path, features: Sequence[str], search: Search, tasks: Tasks) -> BySet:
    """Three rounds: every shape with the first seed, the best shape with every seed, and the tuning."""
    targets = _targets(folder, features)
    shapes = dict.fromkeys(targets, search.shapes()[0])
    if len(search.shapes()) > 1:
        tried = {(target, shape): (target, shape, search) for target in targets for shape in search.shapes()}
        scores = tasks.run(_score_shape, tried, "Shapes of generic models")
        for target in targets:
            shapes[target] = search.shapes()[
                np.argmax([scores[target, shape]["score"] for shape in search.shapes()])
            ]
    seeds = {
        (target, seed): (target, shapes[target], seed, search)
        for target in targets
        for seed in range(search.seeds)
    }
    trained = tasks.run(_train, seeds, "Generic models")
    best = {
        target: max(
            (trained[target, seed] for seed in range(search.seeds)), key=lambda own: float(own["score"])
        )
        for target in targets
    }
    forms = [None, *search.augmentations()]
    tunings = {
        (target, form): (target, shapes[target], best[target], form, search)
        for target in targets
        for form in forms
    }
    tuned = tasks.run(_personalise, tunings, "Tuning to every test person")
    experiments: BySet = {}
    for target in targets:
        plain = tuned[target, None]
        experiments.setdefault(target.features, {})[target.axis] = Experiment(
            shapes[target],
            float(best[target]["score"]),
            _both_parts(plain, "ratings"),
            _both_parts(plain, "generic"),
            {form: _both_parts(tuned[target, form], "tuned") for form in forms},
            float(plain["rate"]),
            int(plain["window"]),
        )
    return experiments


def _both_parts(arrays: Arrays, name: str) -> Estimates:
    return Estimates(arrays[f"{name} devel"], arrays[f"{name} test"])


def _targets(folder: Path, features: Sequence[str]) -> list[Target]:
    everyone, parts = muse.read_partition(folder)
    for entries, roles, who in ((everyone, muse.ROLES[:2], "whole people"), (parts, muse.ROLES, "parts")):
        if missing := set(roles) - {entry.role for entry in entries}:
            raise AffectuneError(
                f"{folder / muse.PARTITION} lists no {who} as {min(missing)}; use the release's own file"
            )
    axes = [axis for axis, target in enumerate(muse.TARGETS) if (folder / muse.LABELS / target).is_dir()]
    if not axes:
        raise AffectuneError(f"{folder} has no ratings; put them in {muse.LABELS}/{muse.TARGETS[0]}")
    sets = muse.feature_sets(folder, features)
    # Found now, a missing file costs no hours.
    folders = [
        *itertools.chain(*sets.values()),
        *(folder / muse.LABELS / muse.TARGETS[axis] for axis in axes),
    ]
    for where, entry in itertools.product(folders, everyone + parts):
        if not (where / f"{entry.id}.csv").is_file():
            raise AffectuneError(f"{where / entry.id}.csv is missing; copy it from the release")
    mark = files_mark(folder)
    return [Target(folder, name, axis, mark) for name in sets for axis in axes]


def _score_shape(target: Target, shape: Shape, search: Search) -> Arrays:
    """Without the weights: those of a whole grid would fill a disk."""
    return {"score": _train(target, shape, 0, search)["score"]}


def _train(target: Target, shape: Shape, seed: int, search: Search) -> Arrays:
    torch.set_num_threads(1)
    everyone, _ = muse.read_partition(target.folder)
    train, development = (_runs(target, everyone, role) for role in ("train", "devel"))
    network, score = train_generic(train, development, shape, seed, search)
    return {"score": np.array(score), **{name: value.numpy() for name, value in network.state_dict().items()}}


def _personalise(target: Target, shape: Shape, trained: Arrays, form: Augmentation, search: Search) -> Arrays:
    torch.set_num_threads(1)
    everyone, parts = muse.read_partition(target.folder)
    pool = [*_runs(target, everyone, "train"), *_runs(target, everyone, "devel")]
    network = Network(pool[0].inputs.shape[1], shape)
    network.load_state_dict({name: torch.tensor(trained[name]) for name in network.state_dict()})
    people = {person: list(own) for person, own in itertools.groupby(parts, lambda entry: entry.person)}
    halves = {
        person: Halves(_runs(target, own, "train"), _runs(target, own, "devel"))
        for person, own in people.items()
    }
    tuned = Generic(Fitted(network, float(trained["score"])), pool, search).personalise(halves, form)
    arrays = {"rate": np.array(tuned.tuning_rate), "window": np.array(tuned.tuning_window)}
    for role in ("devel", "test"):
        inputs = {person: [run.inputs for run in _runs(target, own, role)] for person, own in people.items()}
        arrays[f"ratings {role}"] = ratings_of(_runs(target, parts, role))
        arrays[f"generic {role}"] = np.concatenate([network.estimate(own) for own in inputs.values()])
        arrays[f"tuned {role}"] = np.concatenate(
            [tuned.networks[person].estimate(own) for person, own in inputs.items()]
        )
    return arrays


def _runs(target: Target, entries: Sequence[muse.PartitionRow], role: str) -> list[Run]:
    scaled = _scaled(target.folder, target.features, target.mark)
    found = (scaled[entry.id] for entry in entries if entry.role == role)
    return [Run(inputs, ratings[:, target.axis]) for inputs, ratings in found]


@lru_cache(maxsize=1)
def _scaled(folder: Path, name: str, mark: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Inputs and ratings by entry, standardised by the training people. Unusable rows take their mean."""
    everyone, parts = muse.read_partition(folder)
    sets, signal = muse.feature_sets(folder, [name]), name + TABLE_SUFFIX
    recordings = {each.name: each for each in recordings_in(muse.load_people(folder, everyone + parts, sets))}
    if len({recording.columns[signal] for recording in recordings.values()}) > 1:
        raise AffectuneError(f"the files of {name} differ in their columns; copy them from the release again")
    train = [recordings[entry.id].features[signal] for entry in everyone if entry.role == "train"]
    values = np.vstack([rows.values[rows.quality > 0] for rows in train])
    if not len(values):
        raise AffectuneError(f"no training row of {name} is complete; leave that set out with --features")
    mean, deviation = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
    first = recordings[everyone[0].id]
    deviation[first.counts_time(signal, first.columns[signal])] = 0
    runs = {}
    for key, recording in recordings.items():
        rows = recording.features[signal]
        scaled = (
            (rows.values - mean) / np.where(deviation > 1e-9, deviation, np.inf) * (rows.quality[:, None] > 0)
        )
        runs[key] = scaled.astype(np.float32), recording.ratings()
    return runs
