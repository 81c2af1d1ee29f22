"""The DWA paper's experiments on MuSe-Personalisation, one for each feature set and axis, and its tables."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import methodcaller
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from affectune.core.errors import AffectuneError
from affectune.core.items import AXES, TABLE_SUFFIX
from affectune.head.scores import ccc
from affectune_export.data import muse
from affectune_export.data.corpus import recordings_in
from affectune_export.evaluation import published
from affectune_export.evaluation.tasks import Arrays, Tasks, files_mark
from affectune_export.reports.report import Plot, Report, ResultTable, Section

# The paper puts arousal first.
ORDER = (1, 0)
# Marks a column that was used for selection.
SELECTED = "*"
# For every test person's rows, joined: the values of their second part, and of their test part.
Estimates = Sequence[np.ndarray]
# A row of a table: estimates for each axis that has labels.
Row = dict[int, Estimates]


class Target(NamedTuple):
    """What one experiment learns."""

    folder: Path
    features: str
    axis: int
    # Of the files, since a worker keeps the last feature set that it read.
    mark: str


class Experiment(NamedTuple):
    """What one feature set gave on one axis."""

    # The generic network's shape and development score, then the rate and window of plain fine-tuning.
    chosen: Sequence[float]
    ratings: Estimates
    generic: Estimates
    tuned: Mapping[published.Augmentation, Estimates]

    def score(self, estimates: Estimates) -> float:
        """Give the CCC on the second parts, which makes every choice. The test makes none."""
        return ccc(estimates[0], self.ratings[0])

    def best_dwa(self, distance: str | None = None) -> Estimates:
        found = (own for form, own in self.tuned.items() if form and distance in (None, form[0]))
        return max(found, key=self.score)


# By feature set, then axis.
BySet = dict[str, dict[int, Experiment]]


def run_experiments(folder: Path, features: Sequence[str], search: published.Search, tasks: Tasks) -> BySet:
    """Run three rounds: every shape with the first seed, the best shape with every seed, and the tuning."""
    targets, shapes, forms = _targets(folder, features), search.shapes(), [None, *search.augmentations()]

    def run(function: Callable[..., Arrays], title: str, options: Sequence, *found: Mapping) -> dict:
        """Call it for each target and option, with what earlier rounds found for that target."""
        known = {target: (target, search, *(own[target] for own in found)) for target in targets}
        jobs = {(target, option): (*known[target], option) for target in targets for option in options}
        done = tasks.run(function, jobs, title)
        return {target: [done[target, option] for option in options] for target in targets}

    shape = dict.fromkeys(targets, shapes[0])
    if len(shapes) > 1:
        scored = run(_score_shape, "Shapes of generic models", shapes)
        shape = {target: shapes[np.argmax([own["score"] for own in scored[target]])] for target in targets}
    trained = run(_train, "Generic models", range(search.seeds), shape)
    best = {target: max(trained[target], key=lambda own: own["score"]) for target in targets}
    experiments: BySet = {}
    for target, tuned in run(_personalise, "Tuning to every test person", forms, shape, best).items():
        ratings, generic, _ = zip(*(tuned[0][role] for role in muse.ROLES[1:]), strict=True)
        estimates = {form: (own["devel"][2], own["test"][2]) for form, own in zip(forms, tuned, strict=True)}
        chosen = *shape[target], best[target]["score"], tuned[0]["rate"], tuned[0]["window"]
        experiment = Experiment(chosen, ratings, generic, estimates)
        experiments.setdefault(target.features, {})[target.axis] = experiment
    return experiments


def _targets(folder: Path, features: Sequence[str]) -> list[Target]:
    """List the experiments, and check that their files are there."""
    everyone, parts = muse.read_partition(folder)
    for entries, roles, who in ((everyone, muse.ROLES[:2], "whole people"), (parts, muse.ROLES, "parts")):
        if missing := set(roles) - {entry.role for entry in entries}:
            raise AffectuneError(f"{folder / muse.PARTITION} lists no {who} as {min(missing)}; copy it again")
    axes = [axis for axis, target in enumerate(muse.TARGETS) if (folder / muse.LABELS / target).is_dir()]
    if not axes:
        raise AffectuneError(f"{folder} has no ratings; put them in {muse.LABELS}/{muse.TARGETS[0]}")
    sets = muse.feature_sets(folder, features)
    # Found now, a missing file costs no hours.
    labels = [folder / muse.LABELS / muse.TARGETS[axis] for axis in axes]
    for where, entry in itertools.product(itertools.chain(*sets.values(), labels), everyone + parts):
        if not (where / f"{entry.id}.csv").is_file():
            raise AffectuneError(f"{where / entry.id}.csv is missing; copy it from the release")
    mark = files_mark(folder)
    return [Target(folder, name, axis, mark) for name in sets for axis in axes]


def _score_shape(target: Target, search: published.Search, shape: published.Shape) -> Arrays:
    """Train a shape, and give only its score: the weights of a whole grid would fill a disk."""
    return {"score": _train(target, search, shape, 0)["score"]}


def _train(target: Target, search: published.Search, shape: published.Shape, seed: int) -> Arrays:
    torch.set_num_threads(1)
    everyone, _ = muse.read_partition(target.folder)
    train, development = (_runs(target, everyone, role) for role in ("train", "devel"))
    network, score = published.train_generic(train, development, shape, seed, search)
    return {"score": np.array(score), **{name: value.numpy() for name, value in network.state_dict().items()}}


def _personalise(
    target: Target,
    search: published.Search,
    shape: published.Shape,
    trained: Arrays,
    form: published.Augmentation,
) -> Arrays:
    """Tune to every test person. Gives each later part's ratings, generic estimates and tuned estimates."""
    torch.set_num_threads(1)
    everyone, parts = muse.read_partition(target.folder)
    pool = [*_runs(target, everyone, "train"), *_runs(target, everyone, "devel")]
    network = published.Network(pool[0].inputs.shape[1], shape)
    network.load_state_dict({name: torch.tensor(trained[name]) for name in network.state_dict()})
    people = {person: list(own) for person, own in itertools.groupby(parts, lambda entry: entry.person)}
    halves = {
        name: published.Halves(*(_runs(target, own, role) for role in muse.ROLES[:2]))
        for name, own in people.items()
    }
    tuned = published.Generic(published.Fitted(network, float(trained["score"])), pool, search).personalise(
        halves, form
    )
    arrays = {"rate": np.array(tuned.tuning_rate), "window": np.array(tuned.tuning_window)}
    for role in muse.ROLES[1:]:
        inputs = {person: [run.inputs for run in _runs(target, own, role)] for person, own in people.items()}
        before = np.concatenate([network.estimate(own) for own in inputs.values()])
        after = np.concatenate([tuned.networks[person].estimate(own) for person, own in inputs.items()])
        arrays[role] = np.array([published.ratings_of(_runs(target, parts, role)), before, after])
    return arrays


def _runs(target: Target, entries: Sequence[muse.PartitionRow], role: str) -> list[published.Run]:
    scaled = _scaled(target.folder, target.features, target.mark)
    found = (scaled[entry.id] for entry in entries if entry.role == role)
    return [published.Run(inputs, ratings[:, target.axis]) for inputs, ratings in found]


@lru_cache(maxsize=1)
def _scaled(folder: Path, name: str, mark: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Give each entry's inputs and ratings, standardised by the training people. Unusable rows are 0."""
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
    deviation[(deviation <= 1e-9) | first.counts_time(signal, first.columns[signal])] = np.inf
    runs = {}
    for key, recording in recordings.items():
        rows = recording.features[signal]
        scaled = (rows.values - mean) / deviation * (rows.quality[:, None] > 0)
        runs[key] = scaled.astype(np.float32), recording.ratings()
    return runs


class PaperTables:
    """Tables III to VI of the paper, and the test predictions behind them."""

    def __init__(self, experiments: BySet, search: published.Search) -> None:
        self._experiments, self._search = experiments, search
        self._ratings = {axis: own.ratings for axis, own in next(iter(experiments.values())).items()}
        # Each method's rows, by feature set.
        self._methods = {
            "generic": self._rows(lambda experiment: experiment.generic),
            "fine-tuning": self._rows(lambda experiment: experiment.tuned[None]),
            "DWA": self._rows(Experiment.best_dwa),
        }
        self._dwa = {name: self._rows(methodcaller("best_dwa", name)) for name in search.distances}
        pairs = list(itertools.combinations(experiments, 2))
        self._fused = {
            method: {"+".join(pair): self._fuse(self._methods[method], pair) for pair in pairs}
            for method in ("fine-tuning", "DWA")
        }

    def _rows(self, choose: Callable[[Experiment], Estimates]) -> dict[str, Row]:
        return {name: {axis: choose(own[axis]) for axis in own} for name, own in self._experiments.items()}

    def _fuse(self, rows: Mapping[str, Row], sets: Sequence[str]) -> Row:
        fused: Row = {}
        for axis, ratings in self._ratings.items():
            chosen = [rows[name][axis] for name in sets]
            scores = [ccc(development, ratings[0]) for development, _ in chosen]
            fused[axis] = [published.late_fusion(part, scores) for part in zip(*chosen, strict=True)]
        return fused

    def _scores(self, row: Row, axis: int) -> list[float]:
        """Give the CCC of the second parts and of the test."""
        return list(map(ccc, row[axis], self._ratings[axis])) if axis in row else [np.nan] * 2

    def _table(self, title: str, rows: Mapping[str, Row], mark: str = SELECTED) -> ResultTable:
        columns = [f"{AXES[axis]} {part}" for axis in ORDER for part in (f"Devel_I{mark}", "Test")]
        scores = {name: np.array([self._scores(row, axis) for axis in ORDER]) for name, row in rows.items()}
        cells = [[name, *own.ravel(), own[:, 1].mean()] for name, own in scores.items()]
        return ResultTable(title, ["feature", *columns, "combined Test"], cells)

    def _dwa_table(self) -> ResultTable:
        counts, rows = self._search.neighbours, []
        for (name, own), distance in itertools.product(self._experiments.items(), self._dwa):
            tests = [self._scores(self._dwa[distance][name], axis)[1] for axis in ORDER]
            row: list[str | float] = [name, published.DISTANCE_NAMES[distance]]
            for each, test in zip(map(own.get, ORDER), tests, strict=True):
                row += [*(each.score(each.tuned[distance, n]) if each else np.nan for n in counts), test]
            rows.append([*row, np.mean(tests)])
        parts = [*(f"n={count}{SELECTED}" for count in counts), "Test"]
        columns = [f"{AXES[axis]} {part}" for axis in ORDER for part in parts]
        return ResultTable("Table V: DWA", ["feature", "distance", *columns, "combined Test"], rows)

    def _search_section(self) -> Section:
        sets = self._experiments.items()
        rows = [[f"{name}, {AXES[axis]}", *own[axis].chosen] for name, own in sets for axis in own]
        shape = [name.replace("_", " ") for name in published.Shape._fields]
        columns = ["model", *shape, f"Devel_G{SELECTED}", "fine-tuning rate", "fine-tuning window"]
        formats = ["g"] * (1 + len(shape)) + [".2f", "g", "g"]
        searched = "; ".join(f"{key} {value}" for key, value in vars(self._search).items())
        return Section("Search", [searched, ResultTable("What the search chose", columns, rows, formats)])

    def report(self, title: str) -> Report:
        test = np.concatenate([own[1] for own in self._ratings.values()])
        tested = np.isfinite(test).sum()
        present = f"{tested:,} of {len(test):,} test ratings are present, and scored."
        pairs = {f"{pair}, {method}": row for method, own in self._fused.items() for pair, row in own.items()}
        parts: list[str | ResultTable | Plot] = [
            f"Each score is one CCC over all test people joined. A column marked {SELECTED} was used for "
            "selection, so it overstates what new data would score. "
            + (present if tested else "The test labels are hidden, so the Test columns are empty."),
            self._table("Table III: generic models", self._methods["generic"], mark=""),
            self._table("Table IV: whole-network fine-tuning", self._methods["fine-tuning"]),
            self._dwa_table(),
            "Each n shows Devel_I; Test is that of the best n there.",
            self._table("Table VI: late fusion", pairs) if pairs else "Table VI needs two feature sets.",
        ]
        (part, column), verdict = ("Test", 1) if tested else (f"Devel_I{SELECTED}", 0), []
        for axis in self._ratings:
            series = {
                method: (list(rows), [self._scores(row, axis)[column] for row in rows.values()])
                for method, rows in self._methods.items()
            }
            parts.append(Plot(f"{AXES[axis]}, {part}", "bar", "", "CCC", series))
            means = {method: np.mean(scores) for method, (_, scores) in series.items()}
            figures = ", ".join(f"{method} {mean:.2f}" for method, mean in means.items())
            best = max(means, key=means.__getitem__)
            verdict.append(f"For {AXES[axis]}, {best} scores best. Mean CCC of the feature sets: {figures}.")
        if not tested:
            verdict.append("The test labels are hidden, so these are the parts that chose the tuned models.")
        return Report(title, [Section("Verdict", verdict), Section("Scores", parts), self._search_section()])

    def predictions(self, folder: Path) -> Iterator[tuple[str, list[list]]]:
        """Give a file's name and cells for each row of the tables: a line for each of the test labels'."""
        tests = [entry for entry in muse.read_partition(folder)[1] if entry.role == "test"]
        keys = [(each.id, f"{stamp:.15g}") for each in tests for stamp in muse.read_targets(folder, each)[0]]
        groups = {method: self._methods[method] for method in ("generic", "fine-tuning")}
        groups |= {f"dwa-{distance}": rows for distance, rows in self._dwa.items()}
        groups |= {f"fused-{method.lower()}": rows for method, rows in self._fused.items()}
        for group, rows in groups.items():
            for name, row in rows.items():
                lines = zip(keys, *(test for _, test in row.values()), strict=True)
                cells = [[*key, *(f"{value:.6f}" for value in values)] for key, *values in lines]
                header = ["id", "timestamp", *(muse.TARGETS[axis] for axis in row)]
                yield f"{name}.{group}.csv", [header, *cells]
