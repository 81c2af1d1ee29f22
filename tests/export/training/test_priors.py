"""Simulated people, whose first block shows their feeling in one direction among much noise."""

import dataclasses

import numpy as np
import pytest

from affectune.head.examples import Examples, chain
from affectune.head.head import SD_TERMS, fit_head
from affectune.head.prior import Hyperparameters, Prior
from affectune.head.regression import training_set
from affectune.head.scores import mean_ccc
from affectune_export.training.priors import Scatter, build_pool, learn_projection

FEELINGS = np.array([[0.8, 0.5], [-0.6, 0.6], [-0.6, -0.4], [0.4, -0.6], [0, 0]])
SPANS = slice(0, 6), slice(7, 13)
COLUMNS = 14


def person(seed, feelings=FEELINGS, rows=12, style=1, blocks=SPANS):
    """In each block, two columns follow the ratings, by the person's `style`, and four are noise."""
    random, ratings = np.random.default_rng(seed), feelings.repeat(rows, axis=0)
    embedding = np.zeros((len(ratings), COLUMNS), np.float32)
    for span in blocks:
        embedding[:, span] = random.normal(0, [0.3, 0.3, 1, 1, 1, 1], (len(ratings), 6))
        embedding[:, span.start : span.start + 2] += style * ratings
        embedding[:, span.stop] = 1
    return Examples(np.arange(len(ratings)) / 2, embedding, 0 * ratings, ratings, np.ones(len(ratings)))


def prior_of(people, budget_bytes=100_000, **hyperparameters):
    scatters = [Scatter(span) for span in SPANS]
    for scatter in scatters:
        for own in people.values():
            scatter.add(own, [], 1.0)
    rest = np.ones((2, 2)), np.zeros((2, 2)), np.zeros((2, SD_TERMS, 2))
    prior = Prior(Hyperparameters(**hyperparameters), *learn_projection(scatters, COLUMNS), *rest)
    return dataclasses.replace(prior, pool=build_pool(people, prior, budget_bytes, seed=0))


def score(calibration, prior, test):
    head = fit_head(calibration, prior, check=False)
    return mean_ccc(head.predict(prior, test.embedding, test.generic, test.quality)[0], test.ratings)


PEOPLE = {f"p{seed}": person(seed) for seed in range(10)}


def test_the_metric_keeps_what_varies_between_ratings():
    prior = prior_of(PEOPLE)
    lengths = np.linalg.norm(prior.projection, axis=1)
    assert lengths[:2].min() > 2 * lengths[2:6].max()
    assert prior.project(person(99).embedding).var(axis=0).sum() == pytest.approx(1, abs=0.2)


def test_the_pool_supplies_the_feelings_that_were_not_rated():
    prior, short = prior_of(PEOPLE, pool_weight=0.3), person(20, FEELINGS[[0, 4]])
    assert (
        score(short, prior, person(21))
        > score(short, dataclasses.replace(prior, pool=None), person(21)) + 0.1
    )


def test_the_people_borrowed_are_those_like_the_person():
    people = PEOPLE | {f"q{seed}": person(seed, style=-1) for seed in range(10, 20)}
    short, test = person(20, FEELINGS[[0, 4]], style=-1), person(21, style=-1)
    nearest, random = (
        score(short, prior_of(people, pool_weight=0.3, retrieval=how), test) for how in ("nearest", "random")
    )
    assert nearest > random + 0.05


def test_a_thinned_pool_keeps_people_whole_and_rare_ratings():
    lopsided = {name: chain([own, person(0, FEELINGS[-1:], 500)]) for name, own in PEOPLE.items()}
    pool = prior_of(lopsided, 1000).pool
    assert sum(part.nbytes for name, part in vars(pool).items() if name != "step") <= 1000
    assert np.bincount(pool.people)[:-1].tolist() == [len(FEELINGS)] * 6


def test_a_head_is_fitted_from_whichever_blocks_a_recording_has():
    prior, test = prior_of(PEOPLE), person(21)
    old, new = person(20, blocks=SPANS[:1]), person(22, rows=80)
    assert not training_set(old, prior).mask[prior.flags == SPANS[1].stop].any()
    assert training_set(chain([old, new]), prior).mask.all()
    assert 0.75 < score(old, prior, test) < score(chain([old, new]), prior, test)
