"""How the experiments split a study and score a method."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from affectune.head.scores import ccc
from affectune_export.hypergraph.study import Study

# By name, each from a study and its ratings, NaN where hidden, to an estimate for every trial.
Methods = dict[str, Callable[[Study, np.ndarray], np.ndarray]]
Score = Callable[[Study, np.ndarray, np.ndarray], float | tuple[float, ...]]
# By method, axis and run.
Scores = dict[str, dict[str, list]]
ByAxis = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class TrialSplit:
    """A way to divide trials into those whose ratings are shown and those that are scored."""

    name: str
    # The share of each person's trials that keep their ratings, or with `whole_people`, of the people.
    rated: float = 0.5
    whole_people: bool = False
    # The chance that each modality of each trial is taken away.
    removed: float = 0.0

    def draw(self, study: Study, run: int) -> tuple[Study, np.ndarray]:
        """Give the study as this run sees it, and which trials are for training."""
        rng = np.random.default_rng(run)
        person, count = study.view.person, len(study.view.names)
        if self.whole_people:
            return study, (rng.permutation(count) < count * self.rated)[person]
        sizes = np.bincount(person)
        rank = np.argsort(np.lexsort([rng.random(len(person)), person])) - (sizes.cumsum() - sizes)[person]
        training = rank < np.floor(sizes * self.rated + rng.random(count))[person]
        if self.removed:
            features = {
                name: np.where(rng.random((len(person), 1)) < self.removed, np.nan, values)
                for name, values in study.trials.features.items()
            }
            study = Study(replace(study.trials, features=features))
        return study, training


HALF, HELD_OUT = TrialSplit("half rated"), TrialSplit("people held out", whole_people=True)
SPLITS = HALF, TrialSplit("30% removed", removed=0.3), TrialSplit("a tenth rated", rated=0.1), HELD_OUT


def median_split(ratings: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Class ratings as 1 above each group's median and 0 below. Ties go where they even the classes."""
    classes = np.full(len(ratings), np.nan)
    for rows in _grouped(np.flatnonzero(np.isfinite(ratings)), groups):
        values, median = ratings[rows], np.median(ratings[rows])
        choices = values > median, values >= median
        classes[rows] = min(choices, key=lambda high: abs(2 * high.sum() - len(rows)))
    return classes


def accuracy(study: Study, estimates: np.ndarray, truth: np.ndarray) -> float:
    """Give the percentage of scored trials that are in the right class."""
    return 100 * float(np.mean(((estimates > 0.5) == truth)[np.isfinite(truth)]))


def agreement(study: Study, estimates: np.ndarray, truth: np.ndarray) -> tuple[float, float, float]:
    """Give the mean CCC of each person, the CCC of all pooled, and the root mean square error."""
    scored = np.flatnonzero(np.isfinite(truth))
    by_person = [ccc(estimates[rows], truth[rows]) for rows in _grouped(scored, study.view.person)]
    error = estimates[scored] - truth[scored]
    return float(np.mean(by_person)), ccc(estimates[scored], truth[scored]), np.sqrt(np.mean(error**2))


def _grouped(rows: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
    rows = rows[np.argsort(groups[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1) if len(rows) else []


def draws(study: Study, ratings: ByAxis, split: TrialSplit, runs: int) -> Iterator[tuple]:
    """Give for each run and axis the study, the ratings shown and the ratings hidden, if there are both."""
    for run in range(runs):
        seen, training = split.draw(study, run)
        for axis, values in ratings.items():
            shown, hidden = np.where(training, values, np.nan), np.where(training, np.nan, values)
            if np.isfinite(shown).any() and np.isfinite(hidden).any():
                yield axis, seen, shown, hidden


def compare(
    methods: Methods, study: Study, ratings: ByAxis, split: TrialSplit, runs: int, score: Score = accuracy
) -> Scores:
    """Score each method, by axis and run. All methods get the same splits."""
    scores: Scores = {name: {axis: [] for axis in ratings} for name in methods}
    for axis, seen, shown, hidden in draws(study, ratings, split, runs):
        for name, method in methods.items():
            scores[name][axis].append(score(seen, method(seen, shown), hidden))
    return scores
