import numpy as np
import pytest

from affectune_export.hypergraph import baselines
from affectune_export.hypergraph.baselines import RIVALS, learned
from affectune_export.hypergraph.experiments import Experiments
from affectune_export.hypergraph.inputs import load_trials
from affectune_export.hypergraph.learner import LearnerSettings
from affectune_export.hypergraph.protocol import HALF, SPLITS, accuracy, compare, median_split
from affectune_export.hypergraph.study import Study
from affectune_export.hypergraph.trials import Trials
from helpers.cohort import cohort, hide


def test_ties_at_the_median_go_where_the_classes_end_most_even():
    ratings = np.array([1, 1, 1, 2, 3, np.nan, 4, 5, 6, 6, 6])
    by_person = median_split(ratings, np.repeat([0, 1], [6, 5]))
    np.testing.assert_equal(by_person, [0, 0, 0, 1, 1, np.nan, 0, 0, 1, 1, 1])
    np.testing.assert_equal(median_split(ratings, np.zeros(11)), [0] * 5 + [np.nan] + [1] * 5)


def test_splits_do_what_their_names_say():
    study = Study(cohort(people=10, trials=40)[0])
    half, removed, tenth, people = (split.draw(study, 0) for split in SPLITS)
    counts = [sorted(training.reshape(10, 40).sum(axis=1)) for _, training in (half, tenth, people)]
    assert counts == [[20] * 10, [4] * 10, [0] * 5 + [40] * 5]
    assert 0.63 < removed[0].view.modalities["ecg"].present.mean() < 0.77
    assert (HALF.draw(study, 1)[1] != half[1]).any()


def test_a_method_never_sees_the_ratings_that_score_it():
    trials, ratings = cohort()
    methods = {"copy": lambda study, shown: shown}
    assert compare(methods, Study(trials), {"v": np.ones(len(ratings))}, HALF, 2) == {"copy": {"v": [0, 0]}}


def test_the_majority_is_each_persons_own_and_the_studys_on_a_tie():
    study = Study(Trials(list("aaabbbccd"), {}))
    shown = np.array([1, 1, 1, 0, 0, 1, 0, 1, np.nan])
    assert (baselines.person_mean(study, shown) > 0.5).tolist() == [1, 1, 1, 0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("name", list(RIVALS)[1:])
def test_each_baseline_learns_from_whichever_modality_is_there(name):
    rng = np.random.default_rng(0)
    classes = (np.arange(120) % 2).astype(float)
    first, second = 4 * classes[:, None] + rng.normal(size=(2, 120, 3))
    first[:40], second[40:80] = np.nan, np.nan
    study, shown = Study(Trials(np.arange(120) // 20, {"a": first, "b": second})), hide(classes)
    assert accuracy(study, RIVALS[name](study, shown), np.where(np.isnan(shown), classes, np.nan)) > 90


def test_real_trials_are_read_better_than_by_each_persons_majority(data, tmp_path):
    for person in sorted((data / "ravdess").iterdir())[:3]:
        (tmp_path / person.name).symlink_to(person)
    table = load_trials(tmp_path)
    assert len(table.trials) == 180
    classes = {"arousal": median_split(table.ratings["arousal"], np.zeros(180))}
    methods = {"ours": lambda *given: learned(LearnerSettings(), *given), "majority": baselines.person_mean}
    scores = compare(methods, Study(table.trials), classes, HALF, 3)
    assert np.mean(scores["ours"]["arousal"]) > np.mean(scores["majority"]["arousal"]) + 10


@pytest.mark.parametrize("related", [True, False])
def test_the_verdict_tells_signals_that_carry_the_ratings_from_noise(related):
    trials, ratings = cohort(people=20, trials=16, drive=0)
    ratings = ratings if related else np.random.default_rng(0).permutation(ratings)
    classes = {"valence": median_split(ratings[:, 0], np.zeros(len(trials)))}
    verdict = Experiments(Study(trials), {}, classes, LearnerSettings(refined=False), 5).verdict()
    for sentence in verdict.parts[:2]:
        assert ("It beats the usual rating" in sentence) == related
        assert "not shown to beat itself with shuffled" in sentence
