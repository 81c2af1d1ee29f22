import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.head.scores import mean_ccc
from affectune_export.evaluation import figures
from affectune_export.evaluation.scoring import Outcome


def people_of(count, seed=0, noise=0.3, rows=50):
    random = np.random.default_rng(seed)
    ratings = random.normal(0, 0.3, (count, rows, 2)) + random.normal(0, 0.3, (count, 1, 2))
    deviations = noise * np.exp(random.normal(0, 0.7, ratings.shape))
    estimates = ratings + deviations * random.normal(size=ratings.shape)
    return {
        str(number): Outcome(*own)
        for number, own in enumerate(zip(estimates, deviations, ratings, strict=True))
    }


@given(st.integers(1, 6), st.integers(0, 100), st.booleans())
def test_pooled_is_one_ccc_over_all_rows_with_empty_estimates_as_zero(count, seed, one_axis):
    people = people_of(count, seed)
    for own in people.values():
        own.estimates[:7] = own.ratings[40:, 0] = np.nan
        own.ratings[:, 1] *= np.nan if one_axis else 1
    estimates, _, ratings = map(np.vstack, zip(*people.values(), strict=True))
    assert figures.pooled(people).value == pytest.approx(mean_ccc(np.nan_to_num(estimates), ratings))


def test_knowing_each_persons_mean_scores_only_when_pooled():
    means = {
        name: own._replace(estimates=0 * own.ratings + own.ratings.mean(0))
        for name, own in people_of(20).items()
    }
    assert figures.scores(means) == pytest.approx(0, abs=1e-9)
    assert figures.pooled(means).low > 0.3


def test_the_bootstrap_agrees_with_the_standard_error_and_needs_two_people():
    values = np.random.default_rng(0).normal(size=200)
    reach = 1.96 * values.std() / 200**0.5
    assert figures.bootstrap(values) == pytest.approx(values.mean() + np.array([0, -reach, reach]), abs=0.015)
    assert figures.bootstrap(values[:1]) == pytest.approx([values[0], np.nan, np.nan], nan_ok=True)


def test_harm_is_a_fall_of_more_than_a_twentieth_and_effects_are_paired():
    before = people_of(4, noise=0.01)
    factors = dict(zip(before, (1, 0.95, 0.3, -1), strict=True))
    after = {name: own._replace(estimates=own.estimates * factors[name]) for name, own in before.items()}
    assert figures.harmed(after, before).value == 0.5
    assert figures.effect(after, after) == (0, 0, 0)


def test_rmse_counts_an_empty_estimate_as_zero():
    empty = np.full((5, 2), np.nan)
    people = {"silent": Outcome(empty, empty, np.full((5, 2), 0.4))}
    assert figures.rmse(people).value == pytest.approx(0.4)
    assert np.isnan(figures.intervals(people).score)


def test_true_deviations_cover_four_fifths_and_beat_a_constant_width():
    people = people_of(10, rows=400)
    true = figures.intervals(people)
    assert true.coverage.value == pytest.approx(0.8, abs=0.02) and true.gain.low > 0
    shuffled = {name: own._replace(deviations=own.deviations[::-1]) for name, own in people.items()}
    assert figures.intervals(shuffled).gain.high < 0
