"""VM2HL and VM2HL+: fit a study's ratings, and read estimates off its hyperedges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import linalg, optimize, sparse

from affectune.core.errors import AffectuneError
from affectune_export.hypergraph.solver import Hypergraph, propagate, solve
from affectune_export.hypergraph.study import LEVEL, OWN, PERSON, PERSONALITY, ScaledTrials, Study
from affectune_export.hypergraph.trials import Trials

MAX_K = 100
MAX_CLASSES = 20
GAIN_FOLDS = 5
# Where each gain of the blend starts, and how many rated trials that start counts as. The errors and the
# ratings around a trial are shared out among the modalities. People differ widely in some studies and not at
# all in others, so their gains are held loosely.
GUESS_PRIOR, ERROR_PRIOR, RATING_PRIOR = (0.85, 150), (0.1, 150), (0.3, 150)
OTHER_PRIORS = {OWN: (0.1, 150), PERSON: (0.2, 20), PERSONALITY: (0.2, 50), LEVEL: (0.0, 150)}
TUNING_FOLDS = 3
TUNING_GRID = {"lam": (0.1, 1.0, 10.0), "k": (5, 10, 20, 50), "eta": (1.0, 100.0)}
# Of the first guess: the trials that its kernel is centred on, and those that it handles at a time.
LANDMARKS, BLOCK = 512, 2048
# More ratings than this sharpen the emphasis no further, or it would drop features that only act together.
CLARITY_TRIALS = 250
# Imagined trials, even among the classes: a few ratings say little about which class is the commonest.
EVEN_TRIALS = 25
PENALTIES = np.array([0.03, 0.1, 0.3, 1, 3, 10])


@dataclass(frozen=True)
class LearnerSettings:
    """The settings of a `HypergraphLearner`.

    k: the neighbours in a hyperedge.
    lam: lambda, the weight of smoothness against fitting the ratings.
    eta: how firmly the hyperedge, vertex and modality weights are held equal.
    refined: use VM2HL+, which spreads a first guess's errors beside the ratings and blends all three.
    personality, learn, merged: the paper's ablations. They leave out the hypergraph of people, choose the
        kinds of weight that move, and put all hyperedges in one graph.
    """

    k: int = 10
    lam: float = 0.1
    eta: float = 100.0
    refined: bool = True
    personality: bool = True
    learn: tuple[str, ...] = ("edge", "vertex", "modality")
    merged: bool = False

    def __post_init__(self) -> None:
        if not (1 <= self.k <= MAX_K and 1e-6 <= self.lam <= 1e6 and 1e-6 <= self.eta <= 1e9):
            raise AffectuneError(f"give K from 1 to {MAX_K}, lambda 1e-6 to 1e6, and eta 1e-6 to 1e9")


class HypergraphLearner:
    """Estimates one axis of ratings from the features of trials.

    settings: by default VM2HL+, with the paper's K, lambda and eta.
    classes: estimate only values that occur among the ratings, instead of any on their scale.
    """

    def __init__(self, settings: LearnerSettings | None = None, classes: bool = False) -> None:
        self.settings, self.classes = settings or LearnerSettings(), classes

    def fit(self, trials: Trials | Study, ratings: np.ndarray) -> "HypergraphLearner":
        """Learn from `ratings`, a number on any scale for each trial, NaN where it is unrated."""
        self.study = study = trials if isinstance(trials, Study) else Study(trials)
        settings, ratings = self.settings, np.asarray(ratings, float)
        rated = np.flatnonzero(np.isfinite(ratings))
        if ratings.shape != (len(study.trials),) or not len(rated):
            raise AffectuneError("give one rating or NaN for each trial, and at least one rating")
        targets = self._targets(ratings[rated])
        self._mean = targets.mean(axis=0)
        # For each hypergraph, the kinds of hyperedge in it.
        self.kinds = self._kinds()
        edges = [[study.hyperedges(kind, settings.k) for kind in kinds] for kinds in self.kinds]
        labels = np.zeros((len(ratings), targets.shape[1]))
        labels[rated] = targets
        if settings.refined:
            self.guess = FirstGuess(study.view, rated, targets)
            labels = np.hstack([labels, np.zeros_like(labels)])
            labels[rated, targets.shape[1] :] = self.guess.errors(np.zeros(len(rated), bool))
        graphs = [Hypergraph.of(sparse.csr_array(sparse.vstack(rows, "csr"))) for rows in edges]
        self.solution = solve(graphs, labels, settings.lam, settings.eta, settings.learn)
        self._means = [graph.means(self.solution.relevance) for graph in self.solution.graphs]
        if settings.refined:
            person = study.view.person[rated]
            self._rated_people = study.view.names[np.unique(person)]
            # Row 0 is for people without any rating, row 1 for people with some.
            splits = (np.unique(person, return_inverse=True)[1] % GAIN_FOLDS, deal(person, GAIN_FOLDS))
            self.gains = np.array([self._gains(rated, targets, folds) for folds in splits])
        return self

    def predict(self, trials: Trials | None = None) -> np.ndarray:
        """Estimate a rating for each fitted trial, or for later `trials` of anybody without solving again."""
        scores = self.scores(trials)
        return self.values[scores.argmax(axis=1)] if self.classes else scores @ self.values

    def scores(self, trials: Trials | None = None) -> np.ndarray:
        """Give each trial a share for each of `values`: the classes, or the lowest and highest rating."""
        graphs, view = self.solution.graphs, self.study.view
        joins = [graph.incidence for graph in graphs]
        if trials is not None:
            if not len(trials):
                return np.empty((0, len(self.values)))
            view, k = self.study.scale_later(trials), self.settings.k
            joined = [[self.study.joins(view, kind, k) for kind in kinds] for kinds in self.kinds]
            joins = [sparse.hstack(parts, "csr") for parts in joined]
        votes = [_votes(*each) for each in zip(graphs, joins, self._means, strict=True)]
        if self.settings.refined:
            gains = self.gains[np.isin(view.names, self._rated_people)[view.person].astype(int)]
            terms = np.array([self.guess(view), *self._corrections(votes)])
            scores = self.guess.centre + np.einsum("vt,tvc->vc", gains, terms)
        else:
            if trials is None:
                votes = [graph.vertex[:, None] * vote for graph, vote in zip(graphs, votes, strict=True)]
            # An unrated vertex's relevance is a multiple of this sum. One that nothing reaches gets the mean.
            scores = np.tensordot(self.solution.alpha, votes, 1) + 1e-8 * self._mean
        scores = scores.clip(0)
        return scores / scores.sum(axis=1, keepdims=True)

    def _targets(self, ratings: np.ndarray) -> np.ndarray:
        """Make Y. A continuous rating belongs in part to the lowest rating and in part to the highest."""
        self.values = np.unique(ratings)
        if self.classes and len(self.values) > MAX_CLASSES:
            raise AffectuneError(
                f"{len(self.values)} different ratings are too many for classes (at most {MAX_CLASSES}); "
                "treat them as continuous"
            )
        if self.classes or len(self.values) == 1:
            return (ratings[:, None] == self.values).astype(float)
        self.values = low, high = self.values[[0, -1]]
        return np.column_stack([high - ratings, ratings - low]) / (high - low)

    def _kinds(self) -> list[tuple[str, ...]]:
        kinds: list[tuple[str, ...]] = [(name,) for name in self.study.view.modalities]
        if self.settings.personality:
            apart = self.settings.refined
            kinds += [(kind,) for kind in OTHER_PRIORS] if apart else [(PERSON, PERSONALITY)]
        kinds = [g for g in kinds if any(self.study.hyperedges(kind, self.settings.k).nnz for kind in g)]
        kinds = kinds or [(PERSON,)]
        return [sum(kinds, ())] if self.settings.merged else kinds

    def _corrections(self, votes: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Give the mean error around a trial in each hypergraph, and the mean rating in each modality's."""
        width = len(self.values)
        graphs = self.solution.graphs
        for kinds, vote, graph, means in zip(self.kinds, votes, graphs, self._means, strict=True):
            mass = vote[:, :width].sum(axis=1, keepdims=True)
            # Both fade where far fewer ratings than usual reach a trial.
            usual = means[:, :width].sum(axis=1).mean() / graph.scale[graph.scale > 0].mean()
            total = mass + 0.2 * usual + 1e-12
            yield vote[:, width:] / total
            if kinds[0] not in OTHER_PRIORS:
                yield (vote[:, :width] - mass * self._mean) / total

    def _gains(self, rated: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Find how much of the guess and of each correction best predicts the ratings of inner folds."""
        graphs = self.solution.graphs
        share = 1 / max(sum(kinds[0] not in OTHER_PRIORS for kinds in self.kinds), 1)
        shared = [(gain * share, count) for gain, count in (ERROR_PRIOR, RATING_PRIOR)]
        priors: list[tuple[float, int]] = [GUESS_PRIOR]
        for kind, *_ in self.kinds:
            priors += [OTHER_PRIORS[kind]] if kind in OTHER_PRIORS else shared
        prior, counts = np.transpose(priors)
        terms = np.empty((len(prior), *targets.shape))
        for fold in np.unique(folds):
            inside = folds == fold
            errors = self.guess.errors(inside)
            shown = np.zeros_like(self.solution.relevance)
            shown[rated[~inside]] = np.hstack([targets, errors])[~inside]
            relevance = propagate(graphs, self.solution.alpha, shown, self.settings.lam, tolerance=1e-3)
            votes = [_votes(own, own.incidence, own.means(relevance))[rated[inside]] for own in graphs]
            terms[:, inside] = [(targets - self._mean - errors)[inside], *self._corrections(votes)]
        columns = terms.reshape(len(terms), -1).T
        variance = (columns**2).sum(axis=0) / len(rated) + 0.005 * targets.var(axis=0).sum() + 1e-12
        firmness = np.sqrt(counts * variance)
        wanted = np.concatenate([(targets - self._mean).ravel(), firmness * prior])
        return optimize.nnls(np.vstack([columns, np.diag(firmness)]), wanted)[0]


def _votes(graph: Hypergraph, joins: sparse.csr_array, means: np.ndarray) -> np.ndarray:
    """Give Theta R, up to the vertex's own weight, for vertices in the hyperedges that `joins` marks."""
    return joins @ (graph.edge[:, None] * means) / np.sqrt(np.maximum(joins @ graph.edge, 1e-12))[:, None]


def deal(person: np.ndarray, folds: int) -> np.ndarray:
    """Give each trial a fold, dealing each person's trials evenly."""
    order = np.lexsort([np.random.default_rng(0).random(len(person)), person])
    return np.argsort(order) % folds


def tune(
    study: Study, ratings: np.ndarray, settings: LearnerSettings, classes: bool = False
) -> LearnerSettings:
    """Choose lambda, then K, then eta, by the error on inner folds of the rated trials."""
    rated = np.flatnonzero(np.isfinite(ratings))
    if len(rated) < 2 * TUNING_FOLDS:
        return settings
    folds = deal(study.view.person[rated], TUNING_FOLDS)

    @cache
    def error(tried: LearnerSettings) -> float:
        total = 0.0
        for fold in range(TUNING_FOLDS):
            hidden = rated[folds == fold]
            shown = ratings.copy()
            shown[hidden] = np.nan
            missed = HypergraphLearner(tried, classes).fit(study, shown).predict()[hidden] - ratings[hidden]
            total += np.count_nonzero(missed) if classes else missed @ missed
        return total

    for name, values in TUNING_GRID.items():
        candidates = [replace(settings, **{name: value}) for value in values]  # type: ignore[arg-type]
        settings = min([settings, *candidates], key=error)
    return settings


class FirstGuess:
    """A first guess at each rating from the features alone: kernel ridge on a fixed number of landmarks."""

    def __init__(self, view: ScaledTrials, rated: np.ndarray, targets: np.ndarray) -> None:
        """Fit it. `targets` has a row for each trial listed in `rated`."""
        mean = targets.mean(axis=0)
        centred = targets - mean
        even = EVEN_TRIALS if np.isin(targets, (0, 1)).all() else 0
        self.centre = (len(rated) * mean + even / max(len(mean), 2)) / (len(rated) + even)
        self.emphasis = _emphasis(view, rated, centred)
        chosen = np.random.default_rng(0).permutation(rated)[:LANDMARKS]
        self.landmarks = view.joined(chosen) * self.emphasis
        among = _kernel(self.landmarks, self.landmarks) + 1e-4 * np.eye(len(chosen))
        gram, moment = np.zeros_like(among), np.zeros((len(chosen), targets.shape[1]))
        for kernel, part in zip(self._kernels(view, rated), _blocks(centred), strict=True):
            gram += kernel.T @ kernel
            moment += kernel.T @ part
        # One decomposition gives the fit, the evidence and the leverages for every penalty.
        power, basis = linalg.eigh(gram, among, check_finite=False)
        inverse = 1 / (power.clip(0)[:, None] + PENALTIES)
        moment = basis.T @ moment
        misfit = np.maximum((centred**2).sum() - (moment**2).sum(axis=1) @ inverse, 1e-12)
        doubt = len(rated) * np.log(misfit) - np.log(inverse * PENALTIES).sum(axis=0)
        # Averaged by their evidence: picking one penalty is erratic when ratings are few.
        belief = np.exp((doubt.min() - doubt) / 2)
        inverse = inverse @ belief / belief.sum()
        self.weights = basis @ (inverse[:, None] * moment)
        self._centred, self._moment, self._inverse = centred, moment, inverse
        self._rated = np.vstack([np.float32(kernel @ basis) for kernel in self._kernels(view, rated)])
        self._leverage = np.einsum("vb,vb,b->v", self._rated, self._rated, inverse)[:, None]

    def errors(self, hidden: np.ndarray) -> np.ndarray:
        """Give each rated trial's target, less a guess made without it and without those `hidden`."""
        rows = self._rated[hidden]
        moment = self._moment - rows.T @ self._centred[hidden]
        weights = np.linalg.solve(np.diag(1 / self._inverse) - rows.T @ rows, moment)
        errors = self._centred - self._rated @ weights.astype(np.float32)
        return errors / np.where(hidden[:, None], 1, 1 - self._leverage)

    def __call__(self, view: ScaledTrials) -> np.ndarray:
        """Guess at each trial, as a difference from `centre`."""
        kernels = self._kernels(view, np.arange(len(view.person)))
        return np.vstack([kernel @ self.weights for kernel in kernels])

    def _kernels(self, view: ScaledTrials, rows: np.ndarray) -> Iterator[np.ndarray]:
        return (_kernel(view.joined(part) * self.emphasis, self.landmarks) for part in _blocks(rows))


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(BLOCK, len(rows), BLOCK))


def _emphasis(view: ScaledTrials, rated: np.ndarray, centred: np.ndarray) -> np.ndarray:
    """Stretch each feature by how clearly it goes with the ratings; by chance alone `clarity` is about 1."""
    cross, energy = 0.0, 1e-12
    for joined, targets in zip(map(view.joined, _blocks(rated)), _blocks(centred), strict=True):
        cross, energy = cross + joined.T @ targets, energy + (joined**2).sum(axis=0)
    clarity = np.square(cross).sum(axis=1) / energy / (centred.var(axis=0).sum() + 1e-12)
    weight = 1 + clarity * min(1, CLARITY_TRIALS / len(rated))
    widths = [scaled.values.shape[1] for scaled in view.modalities.values()]
    parts = np.split(weight, np.cumsum(widths[:-1], dtype=int))
    # A modality's features together are surer evidence than any one of them.
    weight = np.concatenate([part * part.mean() for part in parts])
    return np.sqrt(weight / np.mean([part.mean() ** 2 for part in parts]))


def _kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Add a line and a broad Gaussian for the trend to a sharp peak for near repeats."""
    product = left @ right.T
    squared = ((left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * product).clip(0)
    return 0.4 * product + np.exp(-squared / 4) + 0.5 * np.exp(-np.sqrt(squared))
