import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.head.examples import Examples, chain, once_each
from affectune.head.head import SD_TERMS, fit_head, generic_head
from affectune.head.prior import Hyperparameters, Pool, Prior
from affectune.head.regression import MAX_OWN_ROWS, covariance_of, solve, training_set
from affectune.head.scores import ccc, independent_ratings, mean_ccc
from affectune.head.verdict import Verdict
from affectune.model.pipeline import Reading, fuse

COLUMNS = 6
MIXING = np.random.default_rng(0).normal(size=(2, COLUMNS))
SD_COEFFICIENTS = np.zeros((2, SD_TERMS, 2))
SD_COEFFICIENTS[:, 0] = [[-0.5], [-1.5]]
PRIOR = Prior(
    Hyperparameters(inflation=1.1),
    origin=np.zeros(COLUMNS, np.float32),
    projection=0.6 * np.eye(COLUMNS, dtype=np.float32),
    flags=np.empty(0, int),
    typical_rms=np.full((2, 2), 0.5),
    skill=np.array([[0.3, 0.3], [0.4, 0.4]]),
    sd_coefficients=SD_COEFFICIENTS,
)


def person(seed, seconds=120, generic_error=1.0, signal=1.0):
    """Moods of three seconds, seen through a fixed mixing, and a generic model that is partly wrong."""
    random, rows = np.random.default_rng(seed), int(seconds * 2)
    ratings = random.uniform(-0.9, 0.9, (rows, 2))[np.arange(rows) // 6]
    embedding = signal * ratings @ MIXING + random.normal(0, 0.3, (rows, COLUMNS))
    generic = (1 - generic_error) * ratings + generic_error * random.normal(0, 0.3, (rows, 2))
    return Examples(np.arange(1, rows + 1) / 2, embedding.astype(np.float32), generic, ratings, np.ones(rows))


def read(head, examples, prior=PRIOR):
    estimates, terms = head.predict(prior, examples.embedding, examples.generic, examples.quality)
    return estimates, head.deviations(prior, terms)


def verdict(head, prior=PRIOR, trained_on=()):
    return Verdict("ann", {"voice": head}, {"voice": prior}, trained_on)


def said(head):
    return "\n".join(verdict(head).lines())


def test_concordance_punishes_offset_and_scale_and_counts_empty_as_zero():
    ratings = np.array([-1.0, 0, 1, np.nan])
    assert ccc(np.array([-1, np.nan, 1, 9]), ratings) == pytest.approx(1)
    assert ccc(ratings / 2, ratings) == pytest.approx(0.8)
    assert ccc(ratings + 1, ratings) == pytest.approx(4 / 7)


def test_a_head_learns_what_the_generic_model_misses_and_says_so():
    head, later = fit_head(person(1), PRIOR), person(2)
    assert mean_ccc(read(head, later)[0], later.ratings) > 0.85 > 0.2 > mean_ccc(later.generic, later.ratings)
    assert (head.share > 0.99).all() and (head.after > 0.7).all() and (head.skill(PRIOR) > 0.5).all()
    assert "valence: tuned. Expect it to follow you well (agreement 0." in said(head)


def test_where_nothing_beats_the_generic_model_it_stays():
    head, later = fit_head(person(1, generic_error=0, signal=0), PRIOR), person(2)
    assert said(head).count("did not improve it") == 2
    np.testing.assert_allclose(read(head, later)[0], later.generic.clip(-1, 1), atol=0.05)


@pytest.mark.parametrize(
    ("change", "tuned", "words"),
    [
        (lambda ratings: ratings * 0 + 0.5, False, "hardly vary"),
        (lambda ratings: ratings * 0.4 + 0.55, True, "moments are rated yet"),
        (
            lambda ratings: np.where(np.arange(len(ratings))[:, None] < 12, ratings, np.nan),
            False,
            "too little",
        ),
    ],
)
def test_poor_ratings_never_give_a_confident_head(change, tuned, words):
    examples = person(1)
    head = fit_head(examples._replace(ratings=change(examples.ratings)), PRIOR)
    assert list(head.tuned) == [tuned] * 2 and words in said(head)
    np.testing.assert_allclose(read(head, person(2))[1], np.exp(-0.5))


def test_an_axis_without_skill_in_training_cannot_outvote_another_encoder_even_once_tuned():
    body = dataclasses.replace(PRIOR, skill=np.array([[0.0, 0.4], [0.01, 0.4]]))
    head, quality = fit_head(person(1), body), np.ones((1, 2))
    assert (head.after > 0.7).all()
    excited = Reading(np.array([[0.4, 0.6]]), quality, quality * generic_head().skill(PRIOR))
    tense = Reading(np.array([[-0.9, 0.9]]), quality, quality * head.skill(body))
    assert (fuse([excited, tense]).estimates > [0.2, 0.6]).all()


def test_one_axis_alone_is_tuned_alone():
    examples, later = person(1), person(2)
    head = fit_head(examples._replace(ratings=examples.ratings * [np.nan, 1]), PRIOR)
    assert list(head.tuned) == [False, True] and "rate valence too" in said(head)
    np.testing.assert_allclose(read(head, later)[0][:, 0], later.generic[:, 0].clip(-1, 1))


def test_the_check_never_sees_the_ratings_that_it_scores():
    examples = person(1, 60)
    changed = examples.ratings.copy()
    changed[12:18] *= -1
    both = [
        training_set(examples._replace(ratings=ratings), PRIOR) for ratings in (examples.ratings, changed)
    ]
    system = covariance_of(both[0], PRIOR.hyperparameters, np.arange(len(both[0].points)))
    first, second = (solve(system, anchors, PRIOR, 0, 60, check=True)[1] for anchors in both)
    np.testing.assert_allclose(first[12:18], second[12:18], atol=1e-6)
    assert np.abs(first - second).max() > 0.05


def held(seed, count, rows_each):
    """Random ratings, each held while the signals drift slowly and owe nothing to them."""
    random, rows = np.random.default_rng(seed), count * rows_each
    ratings = random.uniform(-1, 1, (count, 2)).repeat(rows_each, axis=0)
    states = random.normal(0, 0.7, (count, COLUMNS)).repeat(rows_each, axis=0)
    embedding = (states + random.normal(0, 0.2, states.shape)).astype(np.float32)
    return Examples(np.arange(1, rows + 1) / 2, embedding, embedding[:, :2] / 2, ratings, np.ones(rows))


def test_a_held_rating_counts_once():
    assert independent_ratings(held(0, 5, 200).ratings[:, 0]) <= 5
    assert 20 < independent_ratings(held(0, 40, 3).ratings[:, 0]) <= 40
    assert independent_ratings(np.sin(np.arange(1000) / 100)) < 8
    assert independent_ratings(np.array([0.5, np.nan, 0.5])) == 1


def test_five_ratings_confirm_nothing():
    words = said(fit_head(held(1, 5, 30), PRIOR))
    assert ": tuned." not in words and "It worked" not in words


@pytest.mark.parametrize("signal", [0.0, 0.3, 1.0])
def test_what_to_expect_follows_the_persons_real_score(signal):
    heads = [fit_head(person(seed, signal=signal), PRIOR) for seed in range(1, 6)]
    later = person(0, signal=signal)
    real = np.mean([mean_ccc(read(head, later)[0], later.ratings) for head in heads])
    assert np.mean([verdict(head).expected["voice"] for head in heads]) == pytest.approx(real, abs=0.2)


def test_nothing_is_promised_of_an_axis_on_which_training_had_no_skill():
    body = dataclasses.replace(PRIOR, skill=np.array([[0.0, 0.4], [0.01, 0.4]]))
    valence, arousal = verdict(fit_head(person(1), body), body).lines()[1:3]
    assert "unreliably (agreement unknown)" in valence and "well" in arousal


def test_random_ratings_are_seldom_called_tuned():
    sizes = [(5, 30), (8, 10), (12, 20), (30, 4), (60, 2)]
    heads = [fit_head(held(seed, *size), PRIOR) for seed in range(40) for size in sizes]
    assert np.mean([said(head).count(": tuned.") for head in heads]) <= 0.1


def test_many_ratings_that_owe_nothing_to_the_signals_leave_the_generic_estimate():
    prior = dataclasses.replace(PRIOR, skill=np.array([[0.3, 0.6], [0.4, 0.7]]))
    assert np.mean([fit_head(held(seed, 60, 4), prior).share for seed in range(10)]) < 0.3


def test_the_same_signal_counts_once_through_another_codec_and_from_another_start():
    first, other = person(1), person(2)
    noise = np.random.default_rng(0).normal(0, 0.05, first.embedding.shape).astype(np.float32)
    again = first._replace(times=first.times - 20, embedding=first.embedding + noise).select(slice(40, None))
    kept = once_each({"first": first, "other": other, "again": again})
    assert {name: len(each.times) for name, each in kept.items()} == {"first": 40, "other": 240, "again": 200}


def test_the_verdict_says_whether_it_worked_for_whom_and_what_next():
    examples = person(1)
    good = verdict(fit_head(examples, PRIOR))
    assert good.result == "worked" and "ann" in good.headline and "running accuracy" in good.advice[0]
    assert "follow you well" in good.findings[0] and "before" not in "".join(good.lines())
    pleasant = verdict(fit_head(examples.select(examples.ratings[:, 0] > 0), PRIOR))
    assert pleasant.result == "partly" and "No low or tense moments" in pleasant.advice[0]
    assert "another minute" in verdict(fit_head(person(1, 60), PRIOR)).advice[0]
    assert verdict(fit_head(person(1, 27), PRIOR)).result == "partly"
    assert verdict(fit_head(person(1, 2), PRIOR)).result == "not yet"


def test_someone_whom_the_model_was_trained_on_is_told_that_the_figures_flatter():
    assert "trained on ann" in "".join(verdict(fit_head(person(1), PRIOR), trained_on={"voice"}).lines())


def test_the_pool_counts_for_less_when_ratings_are_many():
    others = person(3, 60)
    pool = Pool.quantise(PRIOR.project(others.embedding), others.ratings, others.generic, np.arange(120) // 6)
    few, many = (
        training_set(person(1, seconds), dataclasses.replace(PRIOR, pool=pool)) for seconds in (15, 120)
    )
    assert few.pool_weight > 3 * many.pool_weight > 0 and len(few.points) == 30 + 8 * 6


def test_a_long_calibration_is_thinned_and_a_correction_still_counts():
    correction = person(2, 5)
    anchors = training_set(chain([person(1, 3600), correction]), PRIOR)
    assert len(anchors.times) <= MAX_OWN_ROWS
    assert np.isin(anchors.generic[:, 0], correction.generic[:, 0]).sum() >= 5


@given(st.integers(0, 999), st.floats(0.5, 200), st.floats(0, 1), st.sampled_from([0.0, 1.0, 50.0]))
def test_any_ratings_give_finite_estimates_in_range(seed, seconds, missing, signal):
    examples = person(seed, seconds, signal=signal)
    holes = np.random.default_rng(seed).random(examples.ratings.shape) < missing
    head = fit_head(examples._replace(ratings=np.where(holes, np.nan, examples.ratings)), PRIOR)
    later = person(seed + 1, 10)
    estimates, deviations = read(head, later._replace(generic=later.generic.clip(-1, 1)))
    assert (np.abs(estimates) <= 1).all() and (deviations > 0).all() and "nan" not in said(head).split()
