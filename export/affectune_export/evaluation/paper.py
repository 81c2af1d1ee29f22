"""The DWA paper's experiments on MuSe-Personalisation, one for each feature set and axis, and its tables."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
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
from affectune_export.evaluation.published import Augmentation, Run, Search, Shape
from affectune_export.reports.report import Plot, Report, ResultTable, Section
from affectune_export.workers import Arrays, Tasks, files_mark

# The paper puts arousal first.
ORDER = (1, 0)
# Stands for all of the people who train the generic model.
GENERIC = ""
# Marks a column that was used for selection.
SELECTED = "*"
# The methods whose feature sets are fused.
FUSED = ("fine-tuning", "DWA")
# Every test person's second part, and then their test part. Each has a row of estimates, and one of ratings.
Estimates = Sequence[np.ndarray]
# A row of a table: estimates for each axis that has labels.
Row = dict[int, Estimates]
# A method's rows, by feature set.
Method = dict[str, Row]


class Target(NamedTuple):
    """What one experiment learns."""

    folder: Path
    features: str
    axis: int
    # Of the files, since a worker keeps the last feature set that it read.
    mark: str


def run_experiments(folder: Path, features: Sequence[str], search: Search, tasks: Tasks) -> "PaperTables":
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
    tables = PaperTables(search)
    for target, results in run(_personalise, "Tuning to every test person", forms, shape, best).items():
        name, axis, plain = target.features, target.axis, results[0]
        tables.generic[name][axis] = plain["devel before"], plain["test before"]
        for form, own in zip(forms, results, strict=True):
            tables.tuned[form][name][axis] = own["devel"], own["test"]
        chosen = *shape[target], best[target]["score"], plain["rate"], plain["window"]
        tables.chosen.append([f"{name}, {AXES[axis]}", *chosen])
    return tables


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


def _score_shape(target: Target, search: Search, shape: Shape) -> Arrays:
    """Train a shape, and give only its score: the weights of a whole grid would fill a disk."""
    return {"score": _train(target, search, shape, 0)["score"]}


def _train(target: Target, search: Search, shape: Shape, seed: int) -> Arrays:
    torch.set_num_threads(1)
    generic = _runs(target)[GENERIC]
    network, score = published.train_generic(generic["train"], generic["devel"], shape, seed, search)
    return {"score": np.array(score), **{name: value.numpy() for name, value in network.state_dict().items()}}


def _personalise(target: Target, search: Search, shape: Shape, trained: Arrays, form: Augmentation) -> Arrays:
    """Tune to every test person. Gives each later part's estimates and ratings, before and after."""
    torch.set_num_threads(1)
    people = _runs(target)
    generic = people.pop(GENERIC)
    pool = [*generic["train"], *generic["devel"]]
    network = published.Network(pool[0].inputs.shape[1], shape)
    network.load_state_dict({name: torch.tensor(trained[name]) for name in network.state_dict()})
    halves = {person: published.Halves(own["train"], own["devel"]) for person, own in people.items()}
    tuned = published.Generic(network, float(trained["score"]), pool, search).personalise(halves, form)
    arrays = {"rate": np.array(tuned.tuning_rate), "window": np.array(tuned.tuning_window)}
    for role in muse.ROLES[1:]:
        inputs = {person: [run.inputs for run in own[role]] for person, own in people.items()}
        before = np.concatenate([network.estimate(own) for own in inputs.values()])
        after = np.concatenate([tuned.networks[person].estimate(own) for person, own in inputs.items()])
        ratings = published.ratings_of([run for own in people.values() for run in own[role]])
        arrays |= {f"{role} before": np.array([before, ratings]), role: np.array([after, ratings])}
    return arrays


def _runs(target: Target) -> dict[str, dict[str, list[Run]]]:
    """Give an experiment's runs by person, then role."""
    runs: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for person, role, inputs, ratings in _scaled(target.folder, target.features, target.mark):
        runs[person][role].append(Run(inputs, ratings[:, target.axis]))
    return runs


@lru_cache(maxsize=1)
def _scaled(folder: Path, name: str, mark: str) -> list[tuple[str, str, np.ndarray, np.ndarray]]:
    """List each entry's person, role, inputs and ratings. The training people set the inputs' scale."""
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
    found = []
    for entry in everyone + parts:
        rows, person = recordings[entry.id].features[signal], entry.person if entry in parts else GENERIC
        scaled = (rows.values - mean) / deviation * (rows.quality[:, None] > 0)
        found.append((person, entry.role, scaled.astype(np.float32), recordings[entry.id].ratings()))
    return found


def _scores(estimates: Estimates | None) -> list[float]:
    """Give the CCC of the second parts, which makes every choice, and that of the test, which makes none."""
    return [ccc(*part) for part in estimates] if estimates else [np.nan] * 2


def _fuse(first: Estimates, second: Estimates) -> Estimates:
    weights, parts = [_scores(first)[0], _scores(second)[0]], zip(first, second, strict=True)
    return [
        np.array([published.late_fusion([one, other], weights), ratings])
        for (one, ratings), (other, _) in parts
    ]


def _fused(method: Method) -> Method:
    """Fuse each pair of feature sets late."""
    return {
        f"{first}+{second}": {axis: _fuse(own, method[second][axis]) for axis, own in method[first].items()}
        for first, second in itertools.combinations(method, 2)
    }


def _table(title: str, method: Method, mark: str = SELECTED) -> ResultTable:
    columns = [f"{AXES[axis]} {part}" for axis in ORDER for part in (f"Devel_I{mark}", "Test")]
    scores = {name: np.array([_scores(row.get(axis)) for axis in ORDER]) for name, row in method.items()}
    rows = [[name, *own.ravel(), own[:, 1].mean()] for name, own in scores.items()]
    return ResultTable(title, ["feature", *columns, "combined Test"], rows)


class PaperTables:
    """What the experiments found, as tables III to VI of the paper and the test predictions behind them."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self.generic: Method = defaultdict(dict)
        self.tuned: dict[Augmentation, Method] = defaultdict(lambda: defaultdict(dict))
        # A row for each experiment: its name, and what the search chose.
        self.chosen: list[list] = []

    def _best_dwa(self, distance: str | None = None) -> Method:
        """Take the best form of DWA in each experiment, of one distance or of any."""
        forms = [method for form, method in self.tuned.items() if form and distance in (None, form[0])]
        return {
            name: {
                axis: max((own[name][axis] for own in forms), key=lambda each: ccc(*each[0])) for axis in row
            }
            for name, row in self.generic.items()
        }

    def _dwa_table(self) -> ResultTable:
        counts, rows = self._search.neighbours, []
        best = {distance: self._best_dwa(distance) for distance in self._search.distances}
        for name, distance in itertools.product(self.generic, best):
            tests = [_scores(best[distance][name].get(axis))[1] for axis in ORDER]
            row: list[str | float] = [name, published.DISTANCE_NAMES[distance]]
            for axis, test in zip(ORDER, tests, strict=True):
                row += [*(_scores(self.tuned[distance, n][name].get(axis))[0] for n in counts), test]
            rows.append([*row, np.mean(tests)])
        parts = [*(f"n={count}{SELECTED}" for count in counts), "Test"]
        columns = [f"{AXES[axis]} {part}" for axis in ORDER for part in parts]
        return ResultTable("Table V: DWA", ["feature", "distance", *columns, "combined Test"], rows)

    def _search_section(self) -> Section:
        shape = [name.replace("_", " ") for name in Shape._fields]
        columns = ["model", *shape, f"Devel_G{SELECTED}", "fine-tuning rate", "fine-tuning window"]
        formats = ["g"] * (1 + len(shape)) + [".2f", "g", "g"]
        settings = "; ".join(f"{key} {value}" for key, value in vars(self._search).items())
        return Section(
            "Search", [settings, ResultTable("What the search chose", columns, self.chosen, formats)]
        )

    def report(self, title: str) -> Report:
        methods = {"generic": self.generic, "fine-tuning": self.tuned[None], "DWA": self._best_dwa()}
        by_axis = next(iter(self.generic.values()))
        ratings = np.concatenate([test[1] for _, test in by_axis.values()])
        tested = np.isfinite(ratings).sum()
        present = f"{tested:,} of {len(ratings):,} test ratings are present, and scored."
        pairs = {f"{pair}, {name}": row for name in FUSED for pair, row in _fused(methods[name]).items()}
        parts: list[str | ResultTable | Plot] = [
            f"Each score is one CCC over all test people joined. A column marked {SELECTED} was used for "
            "selection, so it overstates what new data would score. "
            + (present if tested else "The test labels are hidden, so the Test columns are empty."),
            _table("Table III: generic models", self.generic, mark=""),
            _table("Table IV: whole-network fine-tuning", self.tuned[None]),
            self._dwa_table(),
            "Each n shows Devel_I; Test is that of the best n there.",
            _table("Table VI: late fusion", pairs) if pairs else "Table VI needs two feature sets.",
        ]
        (part, column), verdict = ("Test", 1) if tested else (f"Devel_I{SELECTED}", 0), []
        for axis in by_axis:
            series = {
                name: (list(method), [_scores(row[axis])[column] for row in method.values()])
                for name, method in methods.items()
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
        groups = {"generic": self.generic, "fine-tuning": self.tuned[None]}
        groups |= {f"dwa-{distance}": self._best_dwa(distance) for distance in self._search.distances}
        groups |= {"fused-fine-tuning": _fused(self.tuned[None]), "fused-dwa": _fused(self._best_dwa())}
        for group, method in groups.items():
            for name, row in method.items():
                header = ["id", "timestamp", *(muse.TARGETS[axis] for axis in row)]
                lines = zip(keys, *(test[0] for _, test in row.values()), strict=True)
                cells = [[*key, *(round(float(value), 6) for value in values)] for key, *values in lines]
                yield f"{name}.{group}.csv", [header, *cells]
