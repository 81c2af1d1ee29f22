import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from affectune.head.examples import Examples
from affectune.head.prior import RATING_SHARPNESS, Pool


def pool_of(points, regions=5, seed=0):
    ratings = np.random.default_rng(seed).uniform(-1, 1, (len(points), 2))
    return Pool.quantise(points, ratings, ratings, np.arange(len(points), dtype=np.int32) // regions)


def someone(random, columns):
    ratings = random.uniform(-1, 1, (20, 2))
    points = random.standard_normal((20, columns), np.float32)
    return Examples(np.arange(20) / 2, points, ratings, ratings, np.ones(20))


@given(seed=st.integers(0, 99), size=st.sampled_from([1, 2, 50, 3001]), count=st.integers(1, 8))
def test_the_nearest_are_those_of_the_literal_distance(seed, size, count):
    random = np.random.default_rng(seed)
    pool, own = pool_of(random.normal(size=(size, 9)), seed=seed), someone(random, 9)

    def distance(person):
        theirs = pool.select(pool.people == person)
        alike = np.exp(-RATING_SHARPNESS * ((own.ratings[:, None] - theirs.ratings) ** 2).sum(axis=2))
        squared = ((own.embedding[:, None] - theirs.centroids * theirs.step) ** 2).sum(axis=2)
        return np.average(squared, axis=1, weights=alike).sum()

    found = pool.nearest_people(own, np.ones(9, np.float32), count).people
    assert list(dict.fromkeys(found)) == sorted(set(pool.people), key=distance)[:count]
    assert len(found) == np.isin(pool.people, found).sum()


@given(st.integers(0, 99))
def test_int8_keeps_each_point_within_half_a_step(seed):
    points = np.random.default_rng(seed).standard_cauchy((30, 5))
    pool = pool_of(points)
    assert np.abs(pool.centroids - points / pool.step).max() <= 0.501


def test_a_budget_keeps_the_first_entries():
    pool = pool_of(np.random.default_rng(0).normal(size=(100, 8)))
    small = pool.within(1000)
    assert len(small) == 1000 // (8 + 20) and (small.centroids == pool.centroids[: len(small)]).all()
    assert not pool.within(0)


def test_a_search_never_holds_the_pool_as_floats():
    random = np.random.default_rng(0)
    pool, own = pool_of(random.standard_normal((50_000, 104), np.float32), regions=8), someone(random, 104)
    tracemalloc.start()
    pool.nearest_people(own, np.ones(104, np.float32), 24)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pool.centroids.nbytes
