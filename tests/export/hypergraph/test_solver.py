from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune_export.hypergraph import neighbours
from affectune_export.hypergraph.learner import HypergraphLearner, LearnerSettings
from affectune_export.hypergraph.solver import FLOOR, project
from helpers import dense_hypergraph as dense
from helpers.cohort import cohort, hide


def fitted(seed=0, **settings):
    trials, ratings = cohort(people=9, trials=7, missing=0.2, seed=seed)
    trials.personality[:14] = np.nan
    shown = hide(ratings[:, 0] > 0)
    learner = HypergraphLearner(LearnerSettings(**{"refined": False, **settings}), classes=True)
    return learner.fit(trials, shown), (shown[:, None] == [0, 1]).astype(float)


@pytest.mark.parametrize(("k", "lam", "eta"), [(10, 0.1, 100), (3, 1, 1), (5, 10, 0.3), (2, 0.1, 0.01)])
def test_agrees_with_the_dense_equations(k, lam, eta):
    learner, labels = fitted(k=k, lam=lam, eta=eta)
    relevance, weights, alpha, history = dense.solve(
        dense.incidences(learner.study.view, k), labels, lam, eta
    )
    solution = learner.solution
    assert np.abs(solution.relevance - relevance).max() < 1e-6
    assert np.abs(solution.alpha - alpha).max() < 1e-6
    for graph, (edge, vertex) in zip(solution.graphs, weights, strict=True):
        assert np.abs(graph.edge - edge).max() < 1e-6
        assert np.abs(graph.vertex - vertex).max() < 1e-6
    assert solution.objective[0] - solution.objective[-1] == pytest.approx(history[0] - history[-1], abs=1e-6)
    reached = (labels.sum(axis=1) == 0) & (relevance.sum(axis=1) > 1e-3)
    shares = relevance[reached] / relevance[reached].sum(axis=1, keepdims=True)
    assert np.abs(learner.scores()[reached] - shares).max() < 1e-5


def test_roughness_is_the_papers_sum_and_the_gradients_are_its_slopes():
    learner, _ = fitted(k=3, lam=1, eta=0.3)
    graph, relevance = learner.solution.graphs[-1], learner.solution.relevance
    incidence = graph.incidence.toarray()
    scaled = relevance / np.sqrt(incidence @ graph.edge)[:, None]
    apart = ((scaled[:, None] - scaled) ** 2).sum(axis=2)
    weighted = incidence.T * graph.vertex
    pairs = sum(w * u @ apart @ u / u.sum() for w, u in zip(graph.edge, weighted, strict=True))
    assert graph.roughness(relevance) == pytest.approx(pairs / 2)
    for kind in ("edge", "vertex"):
        weights = getattr(graph, kind)
        nudge = 1e-6 * np.random.default_rng(0).normal(size=len(weights))
        up, down = (replace(graph, **{kind: weights + step}).roughness(relevance) for step in (nudge, -nudge))
        assert graph.gradient(kind, relevance) @ nudge == pytest.approx((up - down) / 2, rel=1e-4)


@given(st.integers(0, 99), st.integers(1, 12), st.floats(-3, 2), st.floats(-3, 3), st.booleans())
def test_the_objective_never_rises_and_the_weights_keep_their_bounds(seed, k, lam, eta, refined):
    solution = fitted(seed, k=k, lam=10**lam, eta=10**eta, refined=refined)[0].solution
    assert np.diff(solution.objective).max() <= 1e-12 * solution.objective[0]
    assert solution.objective[-1] < solution.objective[0] * (1 + 1e-12)
    assert solution.alpha.min() >= 0
    assert solution.alpha.sum() == pytest.approx(1)
    for weights in (each for graph in solution.graphs for each in (graph.edge, graph.vertex)):
        assert weights.min() >= FLOOR
        assert weights.mean() == pytest.approx(1)


@pytest.mark.parametrize("kind", ["edge", "vertex", "modality"])
def test_an_ablation_moves_only_the_weights_left_to_it(kind):
    solution = fitted(eta=0.1, learn=(kind,))[0].solution
    weights = {
        "edge": solution.graphs[0].edge,
        "vertex": solution.graphs[0].vertex,
        "modality": solution.alpha,
    }
    assert [name for name, values in weights.items() if np.ptp(values) > 0] == [kind]


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=30))
def test_projection_matches_bisection(point):
    point = np.array(point)
    assert project(point, len(point), FLOOR) == pytest.approx(
        dense.project(point, len(point), FLOOR), abs=1e-9
    )


@given(st.integers(1, 400), st.integers(1, 9), st.integers(1, 30))
def test_neighbours_are_exact_across_blocks(count, width, k):
    points = neighbours.directions(np.random.default_rng(count).normal(size=(count, width)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "BLOCK_CELLS", 5000)
        found = neighbours.neighbourhoods(points, k)
    cosines = points @ points.T
    assert (found[:, 0] == np.arange(count)).all()
    assert np.take_along_axis(cosines, found, 1) == pytest.approx(-np.sort(-cosines)[:, : k + 1], abs=1e-6)
