"""The methods that the experiments compare, on the same scaled features.

Each takes a study and ratings with NaN for the hidden ones, and returns an estimate for every trial. The
classifiers take ratings of 0 and 1; of the others, an estimate above 0.5 stands for class 1.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC

from affectune.core.files import checksum
from affectune_export.hypergraph.learner import FirstGuess, HypergraphLearner, LearnerSettings, tune
from affectune_export.hypergraph.neighbours import directions, nearest, neighbourhoods
from affectune_export.hypergraph.protocol import Methods
from affectune_export.hypergraph.study import Study, group_means

FOLDS = 10
NEIGHBOUR_COUNTS = (1, 3, 5, 9, 15, 25)
# Tuning an SVM takes time in the square of its trials, so the classifiers train on a sample past this.
MAX_TRAINING = 2000
# Models to choose among. Where a kernel comes with them, twins that take it tune them faster.
Candidates = Iterator[tuple[list[Any], np.ndarray | None]]
# What `_choose` found. A modality alone is tuned on the same trials as in company, and tuning is slow.
_chosen: dict[tuple[Any, str], tuple[Any, float]] = {}


def person_mean(study: Study, shown: np.ndarray) -> np.ndarray:
    """Give each person's mean, or majority class. The study's breaks ties, and serves the unrated."""
    overall = np.nanmean(shown)
    own = group_means(study.view.people, shown[:, None] - overall)[:, 0]
    return overall + (1 - 1e-9) * np.nan_to_num(own)[study.view.person]


def nearest_neighbours(study: Study, shown: np.ndarray) -> np.ndarray:
    """Average the nearest rated trials, by cosine over all modalities. K is chosen leaving one out."""
    joined = study.view.joined()
    present = joined.any(axis=1)
    points = directions(joined * np.sqrt(joined.shape[1]))
    rated = np.flatnonzero(np.isfinite(shown) & present)
    if len(rated) < 2:
        return np.full(len(shown), np.nanmean(shown))
    around = shown[rated[neighbourhoods(points[rated], max(NEIGHBOUR_COUNTS))[:, 1:]]]
    count = min(NEIGHBOUR_COUNTS, key=lambda k: np.square(around[:, :k].mean(axis=1) - shown[rated]).sum())
    estimates = shown[rated[nearest(points, points[rated], min(count, len(rated) - 1))]].mean(axis=1)
    return np.where(present, estimates, np.nanmean(shown))


def kernel_ridge(study: Study, shown: np.ndarray) -> np.ndarray:
    """Give the first guess of VM2HL+ alone, to show what the hypergraphs add to it."""
    rated = np.flatnonzero(np.isfinite(shown))
    guess = FirstGuess(study.view, rated, shown[rated, None])
    return (guess.centre + guess(study.view))[:, 0]


def linear_svms(values: np.ndarray) -> Candidates:
    yield [LinearSVC(C=cost, dual=False, tol=1e-3) for cost in (0.01, 0.1, 0.001, 1)], None


def rbf_svms(values: np.ndarray) -> Candidates:
    for gamma in np.array([0.5, 0.125, 2]) / values.shape[1]:
        yield [SVC(C=cost, gamma=gamma) for cost in (1, 4, 16)], rbf_kernel(values, gamma=gamma)


def naive_bayes(values: np.ndarray) -> Candidates:
    yield [GaussianNB(var_smoothing=smoothing) for smoothing in (1e-2, 1e-6, 1)], None


def late_fusion(
    candidates: Callable[[np.ndarray], Candidates], study: Study, shown: np.ndarray
) -> np.ndarray:
    """Tune a classifier for each modality, and add their scores, weighted by inner accuracy above chance."""
    total = np.full(len(shown), 1e-9 * (np.nanmean(shown) - 0.5))
    for values, present, _ in study.view.modalities.values():
        usable = np.flatnonzero(np.isfinite(shown) & present)
        rated = np.random.default_rng(0).permutation(usable)[:MAX_TRAINING]
        known, classes = values[rated], shown[rated].astype(int)
        folds = min(FOLDS, *np.bincount(classes, minlength=2))
        if folds < 2 or not np.ptp(known, axis=0).any():
            continue
        key = candidates, checksum(known.tobytes() + classes.tobytes())
        unchecked = sklearn.config_context(assume_finite=True, skip_parameter_validation=True)
        with unchecked, np.errstate(all="ignore"):
            if key not in _chosen:
                _chosen[key] = _choose(candidates(known), known, classes, folds)
            model, accuracy = clone(_chosen[key][0]).fit(known, classes), _chosen[key][1]
            if isinstance(model, GaussianNB):
                scores = model.predict_proba(values[present])[:, 1] - 0.5
            else:
                scores = model.decision_function(values[present])
        total[present] += max(accuracy - 0.5, 0.01) * scores / (np.abs(scores).mean() + 1e-12)
    return (total > 0).astype(float)


def _choose(candidates: Candidates, values: np.ndarray, classes: np.ndarray, folds: int) -> tuple[Any, float]:
    """Give the best model and its accuracy on inner folds. scikit-learn's own search is much slower."""
    right: Counter[Any] = Counter()
    splits = list(StratifiedKFold(folds).split(values, classes))
    for models, kernel in candidates:
        for train, test in splits:
            inputs = values if kernel is None else kernel.take(train, axis=1)
            seen, unseen = inputs[train], inputs[test]
            for model in models:
                twin = model if kernel is None else SVC(C=model.C, kernel="precomputed")
                right[model] += (twin.fit(seen, classes[train]).predict(unseen) == classes[test]).sum()
    model, count = right.most_common(1)[0]
    return model, count / len(classes)


def learned(settings: LearnerSettings, study: Study, shown: np.ndarray) -> np.ndarray:
    """Fit the learner, and estimate every trial."""
    # Ratings of 0 and 1 give the same Y as two classes, so this serves classes too.
    return HypergraphLearner(settings).fit(study, shown).predict()


def tuned(settings: LearnerSettings, study: Study, shown: np.ndarray) -> np.ndarray:
    """Choose K, lambda and eta on inner folds, and then estimate every trial."""
    return learned(tune(study, shown, settings, classes=True), study, shown)


def later(settings: LearnerSettings, study: Study, shown: np.ndarray) -> np.ndarray:
    """Fit without the hidden trials, and score them without solving again."""
    rated, estimates = np.isfinite(shown), shown.copy()
    learner = HypergraphLearner(settings).fit(study.trials.take(rated), shown[rated])
    estimates[~rated] = learner.predict(study.trials.take(~rated))
    return estimates


RIVALS: Methods = {
    "person's majority": person_mean,
    "nearest neighbours": nearest_neighbours,
    "SVM linear": partial(late_fusion, linear_svms),
    "SVM RBF": partial(late_fusion, rbf_svms),
    "naive Bayes": partial(late_fusion, naive_bayes),
    "kernel ridge": kernel_ridge,
}
