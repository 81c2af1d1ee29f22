"""The paper's experiments, and some harder ones, each as a section of a report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import product

import numpy as np
from scipy.stats import mannwhitneyu
from scipy.stats import t as student

from affectune.core.errors import AffectuneError, log
from affectune_export.hypergraph import protocol
from affectune_export.hypergraph.baselines import RIVALS, later, learned, tuned
from affectune_export.hypergraph.learner import HypergraphLearner, LearnerSettings
from affectune_export.hypergraph.protocol import HALF, HELD_OUT, SPLITS, Methods, Scores, TrialSplit
from affectune_export.hypergraph.study import Study, group_means
from affectune_export.hypergraph.trials import TrialTable
from affectune_export.progress import progress
from affectune_export.reports.report import Plot, Report, ResultTable, Section
from affectune_export.wording import counted

DECADES = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
SWEEPS = {"K": ("k", (2, 5, 10, 20, 50)), "lambda": ("lam", DECADES), "eta": ("eta", DECADES)}
WEIGHT_ABLATIONS = {"-V": ("edge", "modality"), "-E": ("vertex", "modality"), "-M": ("edge", "vertex")}
# An eta at which the weights do move, so that leaving one kind out can matter.
LOOSE_ETA = 0.01
MIN_RATED, MAX_RUNS = 20, 1000
MAJORITY, SHUFFLED = "person's majority", ", scores shuffled"


def _learners(settings: Mapping[str, LearnerSettings]) -> Methods:
    return {name: partial(learned, each) for name, each in settings.items()}


@dataclass(frozen=True, eq=False)
class Experiments:
    """The experiments on one study. Each public method runs one, and gives its section of the report."""

    study: Study
    ratings: Mapping[str, np.ndarray]
    classes: Mapping[str, np.ndarray]
    paper: LearnerSettings
    runs: int

    @property
    def _both(self) -> dict[str, LearnerSettings]:
        return {"VM2HL": self.paper, "VM2HL+": replace(self.paper, refined=True)}

    def _compare(self, methods: Methods, split: TrialSplit = HALF, study: Study | None = None) -> Scores:
        return protocol.compare(methods, study or self.study, self.classes, split, self.runs)

    @cached_property
    def _cases(self) -> dict[str, tuple[Study, bool]]:
        """Give for each ending of a learner's name its study, and whether it has hyperedges of people."""
        trials, view = self.study.trials, self.study.view
        cases = {"": (self.study, True), "-P": (self.study, False)}
        if trials.personality is not None:
            shuffled = np.random.default_rng(0).permutation(group_means(view.people, trials.personality))
            cases[SHUFFLED] = Study(replace(trials, personality=shuffled[view.person])), True
            cases[", no scores"] = Study(replace(trials, personality=None)), True
        return cases

    @lru_cache(maxsize=32)  # noqa: B019 (a command makes one set of experiments)
    def _case(self, name: str, ending: str, split: TrialSplit) -> dict[str, list]:
        study, people = self._cases[ending]
        learner = _learners({name: replace(self._both[name], personality=people)})
        return self._compare(learner, split, study)[name]

    def verdict(self) -> Section:
        """Say in words what VM2HL+ gains over knowing who rated, and what true personality scores add."""
        sentences = []
        for split, whom in ((HALF, "people with ratings"), (HELD_OUT, "new people")):
            rivals = {"the usual rating": self._compare({MAJORITY: RIVALS[MAJORITY]}, split)[MAJORITY]}
            if SHUFFLED in self._cases:
                rivals["itself with shuffled personality scores"] = self._case("VM2HL+", SHUFFLED, split)
            for axis, runs in self._case("VM2HL+", "", split).items():
                opening = f"On {axis}, for {whom}, VM2HL+ is right in {_mean(runs):.0f}% of trials."
                standings = (_standing(runs, own[axis], name) for name, own in rivals.items())
                sentences += [" ".join([opening, *standings])] if runs else []
        note = "The usual rating is a person's own, or for a new person the study's. It needs no signal."
        return Section("Verdict", [*sentences, note])

    def _methods(self) -> Methods:
        plain = replace(self.paper, personality=False, merged=True, learn=())
        family = {"HL": plain, "HL-E": replace(plain, learn=("edge",)), **self._both}
        return RIVALS | _learners(family)

    def _tables(self, title: str, columns: Mapping[str, Scores]) -> Iterator[ResultTable]:
        """Tabulate each axis's mean accuracy, with a row for each method."""
        names = list(next(iter(columns.values())))
        for axis in self.classes:
            rows = [[name, *(_mean(each[name][axis]) for each in columns.values())] for name in names]
            yield ResultTable(f"{axis}: {title}", ["method", *columns], rows, ".1f")

    def _significance(self, scores: Scores, rivals: Sequence[str]) -> Iterator[ResultTable]:
        header = ["method", "SD of runs", *(f"p against {ours}" for ours in self._both)]
        for axis in self.classes:
            runs = {name: each[axis] for name, each in scores.items()}
            rows = [
                [name, _sd(runs[name]), *(_p_value(runs[name], runs[ours]) for ours in self._both)]
                for name in rivals
            ]
            title = f"{axis}: two-sided Mann-Whitney test, half rated"
            yield ResultTable(title, header, rows, ["", ".1f", ".2g", ".2g"])

    def methods(self) -> Section:
        methods = self._methods()
        rivals = [name for name in methods if name not in self._both]
        methods["VM2HL tuned"] = partial(tuned, self.paper)
        methods["VM2HL+ later trials"] = partial(later, self._both["VM2HL+"])
        scores = {split.name: self._compare(methods, split) for split in progress(SPLITS, "Splits")}
        half = scores[HALF.name]
        bars = {axis: (list(half), [_mean(each[axis]) for each in half.values()]) for axis in self.classes}
        note = (
            "VM2HL is the paper's learner, and VM2HL+ the one that `predict` uses. `tuned` chooses K, lambda "
            "and eta on inner folds; `later trials` is fitted without the scored trials. The runs share "
            "their trials, so a p-value speaks of these splits, not of other people."
        )
        plot = Plot("Half rated", "bar", "", "accuracy (%)", bars)
        tables = self._tables("accuracy (%)", scores)
        return Section("Methods", [note, *tables, plot, *self._significance(half, rivals)])

    def modalities(self) -> Section:
        trials = self.study.trials
        if len(trials.features) < 2:
            return Section("Single modalities", ["The study has no second modality."])
        methods = self._methods() | _learners({"VM2HL-P": replace(self.paper, personality=False)})
        singles = {name: replace(trials, features={name: own}) for name, own in trials.features.items()}
        scores = {name: self._compare(methods, HALF, Study(own)) for name, own in singles.items()}
        return Section("Single modalities", [*self._tables("accuracy (%), half rated", scores)])

    def personality(self) -> Section:
        columns: dict[str, Scores] = {split.name: {} for split in SPLITS if not split.removed}
        for split, name, ending in product(SPLITS, self._both, self._cases):
            if split.name in columns:
                columns[split.name][name + ending] = self._case(name, ending, split)
        note = "-P has no hyperedges of people. Without scores, those that join one person's trials remain."
        return Section("Personality", [note, *self._tables("accuracy (%)", columns)])

    def weights(self) -> Section:
        columns, moved = {}, []
        for eta in sorted({self.paper.eta, LOOSE_ETA}, reverse=True):
            full = replace(self.paper, eta=eta)
            ablated = {f"VM2HL{name}": replace(full, learn=learn) for name, learn in WEIGHT_ABLATIONS.items()}
            columns[f"eta {eta:g}"] = self._compare(_learners({"VM2HL": full, **ablated}))
        for axis, study, shown, _ in protocol.draws(self.study, self.classes, HALF, 1):
            for eta in sorted({self.paper.eta, 1.0, LOOSE_ETA}, reverse=True):
                learner = HypergraphLearner(replace(self.paper, eta=eta)).fit(study, shown)
                graphs, alpha = learner.solution.graphs, learner.solution.alpha
                edge = max(np.abs(graph.edge - 1).max() for graph in graphs)
                vertex = max(np.abs(graph.vertex - 1).max() for graph in graphs)
                names = ["people" if len(kinds) > 1 else kinds[0] for kinds in learner.kinds]
                shares = ", ".join(map("{} {:.3f}".format, names, alpha))
                moved.append([axis, eta, edge, vertex, shares])
        header = ["axis", "eta", "hyperedge", "vertex", "modality weights"]
        title = "The furthest that a weight moves from 1, in the first run"
        table = ResultTable(title, header, moved, ["", "g", ".2g", ".2g", ""])
        return Section("Weights", [*self._tables("accuracy (%), half rated", columns), table])

    def sweeps(self) -> Section:
        parts: list[ResultTable | Plot] = []
        for label, (name, values) in SWEEPS.items():
            swept = {f"{value:g}": replace(self.paper, **{name: value}) for value in values}  # type: ignore[arg-type]
            scores = self._compare(_learners(swept))
            means = {axis: [_mean(each[axis]) for each in scores.values()] for axis in self.classes}
            title = f"VM2HL by {label}: accuracy (%), half rated"
            rows = [[axis, *row] for axis, row in means.items()]
            parts.append(ResultTable(title, [label, *scores], rows, ".1f"))
            series = {axis: (values, row) for axis, row in means.items()}
            parts.append(Plot(title, "line", label, "accuracy (%)", series, log_x=True))
        return Section("Sweeps", parts)

    def continuous(self) -> Section:
        methods = {"person's mean": RIVALS[MAJORITY]}
        methods |= {name: RIVALS[name] for name in ("nearest neighbours", "kernel ridge")}
        scores = protocol.compare(
            methods | _learners(self._both), self.study, self.ratings, HALF, self.runs, protocol.agreement
        )
        header, tables = ["method", "CCC by person", "CCC pooled", "RMSE"], []
        for axis in self.ratings:
            rows = [[name, *map(_mean, np.reshape(own[axis], (-1, 3)).T)] for name, own in scores.items()]
            tables.append(ResultTable(f"{axis}: half rated", header, rows, ".3f"))
        return Section("Continuous ratings", tables)


def _standing(ours: Sequence[float], theirs: Sequence[float], rival: str) -> str:
    """Word the gain over a rival, with Nadeau and Bengio's interval for runs that share their trials."""
    gain, count = _mean(ours) - _mean(theirs), len(ours)
    margin = student.ppf(0.975, count - 1) * _sd(np.subtract(ours, theirs).tolist()) * np.sqrt(1 / count + 1)
    word = "beats" if gain > margin else "is worse than" if -gain > margin else "is not shown to beat"
    bounds = f"; 95% from {gain - margin:+.1f} to {gain + margin:+.1f}" if count > 1 else ""
    return f"It {word} {rival} ({gain:+.1f} points{bounds})."


def _mean(runs: Sequence[float]) -> float:
    return float(np.mean(runs)) if len(runs) else np.nan


def _sd(runs: Sequence[float]) -> float:
    return float(np.std(runs, ddof=1)) if len(runs) > 1 else np.nan


def _p_value(runs: Sequence[float], others: Sequence[float]) -> float:
    return float(mannwhitneyu(runs, others).pvalue) if len({*runs, *others}) > 1 else np.nan


def evaluate(
    table: TrialTable, title: str, settings: LearnerSettings, parts: Sequence[str], runs: int, by_person: bool
) -> Report:
    """Run these `parts`, which name methods of `Experiments`. With `by_person`, each has their own median."""
    if not 1 <= runs <= MAX_RUNS:
        raise AffectuneError(f"give from 1 to {MAX_RUNS} runs")
    study = Study(table.trials)
    groups = study.view.person if by_person else np.zeros(len(table.trials))
    classes, rows = {}, []
    for axis, values in table.ratings.items():
        split = protocol.median_split(values, groups)
        rated, high = np.isfinite(split).sum(), np.count_nonzero(split == 1)
        if rated >= MIN_RATED and 0 < high < rated:
            classes[axis] = split
            rows.append([axis, rated, np.nanmedian(values), 100 * high / rated])
        else:
            log.warning("%s is left out: it has under %d ratings, or they are all the same", axis, MIN_RATED)
    if not classes:
        raise AffectuneError(f"{title} has too few ratings; rate {MIN_RATED} trials or more, not all alike")
    modalities = [
        f"{name} ({counted(scaled.values.shape[1], 'feature')}, {scaled.present.mean():.0%} of trials)"
        for name, scaled in study.view.modalities.items()
    ]
    summary = (
        f"{counted(len(study.view.names), 'person', 'people')}, "
        f"{np.isfinite(study.view.traits).any(axis=1).sum()} with "
        f"personality scores; {len(table.trials)} trials. Modalities: {', '.join(modalities) or 'none'}. "
        f"Classes are split at {'each person' if by_person else 'the study'}'s median. "
        f"Figures are {f'means of {runs} runs' if runs > 1 else 'from 1 run'}, "
        f"with K = {settings.k}, lambda = {settings.lam:g} and eta = {settings.eta:g}."
    )
    axes = ResultTable("", ["axis", "rated", "median", "high (%)"], rows, ["", "", ".3g", ".1f"])
    ratings = {axis: table.ratings[axis] for axis in classes}
    experiments = Experiments(study, ratings, classes, replace(settings, refined=False), runs)
    sections = [experiments.verdict(), Section("Study", [summary, axes])]
    for part in parts:
        log.info("running: %s", part)
        sections.append(getattr(experiments, part)())
    return Report(f"Hypergraph learning on {title}", sections)
