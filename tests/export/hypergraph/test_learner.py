import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affectune.core.errors import AffectuneError
from affectune_export.hypergraph import learner as module
from affectune_export.hypergraph.learner import HypergraphLearner, LearnerSettings, tune
from affectune_export.hypergraph.study import PERSONALITY, Study
from affectune_export.hypergraph.trials import Trials
from helpers.cohort import cohort, hide

both = pytest.mark.parametrize("refined", [False, True])


def accuracy(trials, classes, hidden, **options):
    learner = HypergraphLearner(LearnerSettings(**options), classes=True).fit(
        trials, np.where(hidden, np.nan, classes)
    )
    return 100 * np.mean((learner.predict() == classes)[hidden])


@both
def test_personality_helps_when_it_drives_ratings_and_costs_little_shuffled(refined):
    scores = []
    for seed in range(3):
        trials, ratings = cohort(people=60, trials=12, seed=seed)
        shuffled = np.random.default_rng(seed).permutation(trials.personality[::12]).repeat(12, axis=0)
        hidden = np.random.default_rng(seed).random(len(trials)) > 0.25
        # VM2HL+ is held to the harder comparison: it keeps the hyperedges within each person.
        cases = [
            (trials, True),
            (replace(trials, personality=shuffled), True),
            (replace(trials, personality=None), refined),
        ]
        scores += [
            [accuracy(each, axis > 0, hidden, refined=refined, personality=on) for each, on in cases]
            for axis in ratings.T
        ]
    true, shuffled, without = np.mean(scores, axis=0)
    assert true > without + 1
    assert shuffled > without - 1


def test_continuous_ratings_come_back_on_their_own_scale():
    trials, ratings = cohort(people=20, trials=20)
    truth, shown = ratings[:, 0], hide(ratings[:, 0])
    estimates = HypergraphLearner().fit(trials, shown).predict()
    assert np.std((estimates - truth)[np.isnan(shown)]) < 0.75 * truth.std()
    assert np.nanmin(shown) <= estimates.min() < estimates.max() <= np.nanmax(shown)
    assert HypergraphLearner().fit(trials, 50 + 10 * shown).predict() == pytest.approx(
        50 + 10 * estimates, abs=1e-3
    )


@both
def test_three_classes(refined):
    trials, ratings = cohort(people=20, trials=20, drive=0)
    classes = np.array([-3, 0, 7])[np.digitize(ratings[:, 0], [-0.5, 0.5])]
    assert accuracy(trials, classes, np.arange(400) % 2 == 0, refined=refined) > 43


@both
@pytest.mark.parametrize("new", ["trials", "people"])
def test_later_trials_score_as_if_solved_together(refined, new, monkeypatch):
    trials, ratings = cohort(people=40, trials=16, missing=0.1)
    later = np.arange(640) % 8 == 0 if new == "trials" else np.arange(640) >= 560
    options = LearnerSettings(refined=refined)
    together = HypergraphLearner(options).fit(trials, np.where(later, np.nan, ratings[:, 0])).predict()[later]
    learner = HypergraphLearner(options).fit(trials.take(~later), ratings[~later, 0])
    monkeypatch.delattr(module, "solve")
    monkeypatch.delattr(module, "propagate")
    estimates = learner.predict(trials.take(later))
    assert np.corrcoef(estimates, together)[0, 1] > 0.75
    if new == "trials":
        assert learner.predict(trials.take(np.flatnonzero(later)[3:4])) == pytest.approx(estimates[3:4])


def test_a_new_person_is_placed_by_personality_alone():
    trials, ratings = cohort(people=80, trials=6, drive=2)
    learner = HypergraphLearner().fit(trials.take(np.arange(360)), ratings[:360, 0])
    strangers = Trials(trials.people[360::6], {}, trials.personality[360::6])
    assert np.corrcoef(learner.predict(strangers), ratings[360:, 0].reshape(20, 6).mean(axis=1))[0, 1] > 0.6


def test_what_is_missing_only_removes_hyperedges():
    trials, _ = cohort()
    trials.features["ecg"][:15] = np.nan
    trials.personality[:10] = np.nan
    trials.personality[11:20] = np.nan
    study, whole = Study(trials), Study(cohort()[0])
    assert study.hyperedges("ecg", 5).shape[0] == 105
    assert not study.hyperedges("ecg", 5).toarray()[:, :15].any()
    assert study.hyperedges(PERSONALITY, 5).shape[0] == 11
    assert not study.hyperedges(PERSONALITY, 5).toarray()[:, :10].any()
    assert (study.hyperedges("gsr", 5) != whole.hyperedges("gsr", 5)).nnz == 0


def test_units_and_one_wild_value_change_nothing_much():
    trials, ratings = cohort(people=20, trials=20)
    shown = hide(ratings[:, 0])
    odd = {name: values * np.logspace(-8, 8, values.shape[1]) + 5 for name, values in trials.features.items()}
    odd["ecg"][7] = [1e200, np.inf, -np.inf, 1e30, -1e30, np.nan]
    plain, scaled = (
        HypergraphLearner().fit(each, shown).predict() for each in (trials, replace(trials, features=odd))
    )
    assert np.corrcoef(plain, scaled)[0, 1] > 0.98


@settings(max_examples=60)
@given(
    st.integers(1, 4),
    st.integers(1, 7),
    st.sampled_from([0, 0.5, 1]),
    st.sampled_from([0, 0.5, 1]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_any_small_study_gets_estimates_in_range(people, count, missing, hidden, flat, classes, refined):
    trials, ratings = cohort(people, count, {"a": 1, "b": 3}, missing=missing)
    if flat:
        trials = Trials(trials.people, {name: values * 0 for name, values in trials.features.items()})
    shown = hide(ratings[:, 0].round(), hidden)
    shown[0] = 1
    learner = HypergraphLearner(LearnerSettings(refined=refined), classes).fit(trials, shown)
    for estimates in (learner.predict(), learner.predict(cohort(5, 2, {"a": 1})[0])):
        assert np.nanmin(shown) - 1e-9 <= estimates.min() <= estimates.max() <= np.nanmax(shown) + 1e-9


def test_tuning_leaves_a_bad_setting():
    trials, ratings = cohort(people=15, trials=20, drive=0)
    chosen = tune(Study(trials), hide(ratings[:, 0]), LearnerSettings(k=1, lam=1e4, refined=False))
    assert chosen.k > 1
    assert chosen.lam < 1e4


def test_memory_stays_far_below_a_square_matrix():
    trials, ratings = cohort(people=500, trials=20, widths={"a": 4})
    tracemalloc.start()
    try:
        HypergraphLearner().fit(trials, hide(ratings[:, 0], 0.9)).predict()
        assert tracemalloc.get_traced_memory()[1] < len(trials) ** 2
    finally:
        tracemalloc.stop()


def test_mistakes_are_named():
    trials, ratings = cohort()
    with pytest.raises(AffectuneError, match="at least one rating"):
        HypergraphLearner().fit(trials, np.full(len(trials), np.nan))
    with pytest.raises(AffectuneError, match="too many for classes"):
        HypergraphLearner(classes=True).fit(trials, ratings[:, 0])
    with pytest.raises(AffectuneError, match="ecg is not as it was fitted"):
        HypergraphLearner().fit(trials, ratings[:, 0]).predict(cohort(widths={"ecg": 2})[0])
    with pytest.raises(AffectuneError, match="ecg has shape"):
        Trials(["ann"], {"ecg": np.zeros(3)})
    lopsided = Study(Trials([*range(600), *["busy"] * 150_000], {}, np.ones((150_600, 1))))
    with pytest.raises(AffectuneError, match="lower K"):
        lopsided.hyperedges(PERSONALITY, 600)
    with pytest.raises(AffectuneError, match="limit of 200,000"):
        Trials(["ann"] * 200_001, {})
