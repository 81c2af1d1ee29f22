import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from affectune.core.errors import AffectuneError
from affectune.head.scores import ccc
from affectune_export.evaluation.published import (
    PAPER_SEARCH,
    Halves,
    Network,
    Run,
    Search,
    Shape,
    development_score,
    fit,
    late_fusion,
    read_search,
    search_generic,
    windows,
)
from affectune_export.training.network import ccc_loss
from helpers.corpora import feeling, shown


def run_of(seed, rows=120):
    ratings = feeling(rows, seed)
    return Run(shown(ratings, 4, seed).astype(np.float32), ratings[:, 0])


@pytest.fixture(scope="module")
def generic():
    search = Search((8,), (1,), (1e-6, 0.03), tuning_rates=(0.03,), seeds=2, epochs=15, patience=5)
    everyone = [run_of(seed, 60) for seed in range(9)]
    return search_generic(everyone[:8], everyone[8:], search)


def test_the_search_keeps_a_network_that_learns(generic):
    assert generic.score > 0.4  # At the first of its two rates, a network stays as it was drawn.


def test_the_grid_holds_the_official_baselines_best_models():
    official = [(256, 4, 0.002, 50, 0.5, 1), (128, 4, 0.001, 200, 0, 2), (64, 2, 0.001, 100, 0, 1)]
    assert set(official) <= set(PAPER_SEARCH.shapes()) and len(PAPER_SEARCH.shapes()) == 360


def test_the_rate_is_halved_on_a_plateau(monkeypatch):
    rates, step = [], torch.optim.Adam.step
    monkeypatch.setattr(
        torch.optim.Adam, "step", lambda self: rates.append(self.param_groups[0]["lr"]) or step(self)
    )
    run = run_of(0, 20)
    flat = Run(run.inputs, np.zeros(20))
    fit(Network(4, Shape(4, 1, 0, 0, 0, 1)), [run], [flat], 0.04, epochs=14, patience=14)
    assert rates == [0.04] * 7 + [0.02] * 6 + [0.01]


def test_padding_does_not_reach_a_bidirectional_network():
    network, short = Network(4, Shape(4, 2, 0, 0, 0.5, 2)), run_of(0, 10).inputs
    assert network.estimate([short, run_of(1).inputs])[:10] == pytest.approx(
        network.estimate([short]), abs=1e-6
    )


@given(st.integers(2, 300))
def test_windows_hop_by_half_and_end_with_the_run(rows):
    found = windows([Run(np.zeros((rows, 1)), np.arange(rows, dtype=float))], 20)
    assert [window.ratings[0] for window in found] == list(range(0, 10 * len(found), 10))
    assert [window.ratings[-1] == rows - 1 for window in found] == [False] * (len(found) - 1) + [True]


def test_the_loss_is_one_minus_the_mean_ccc_of_windows():
    estimates, ratings = np.random.default_rng(0).normal(size=(2, 20, 5))
    ratings[12:, 4] = np.nan
    expected = 1 - np.mean(list(map(ccc, estimates.T, ratings.T)))
    assert float(ccc_loss(torch.tensor(estimates), torch.tensor(ratings))) == pytest.approx(expected)


DISTANCES = {
    "l2": lambda a, b: np.linalg.norm(a.mean(0) - b.mean(0)),
    "dot": lambda a, b: -a.mean(0) @ b.mean(0),
    "cosine": lambda a, b: (1 - (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).sum(),
}


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("distance", DISTANCES)
def test_dwa_adds_the_nearest_segments_by_the_papers_equations(generic, distance, count):
    own = windows([run_of(20, 60)], 20)
    augmented = generic.augmented([run_of(20, 60)], 20, (distance, count))
    assert len(generic.segments[20]) == 9 * 5 and len(augmented) == len(own) * (1 + count)
    for number, segment in enumerate(own):
        assert np.array_equal(augmented[number].inputs, segment.inputs)
        added = augmented[len(own) + number * count :][:count]
        everyone = sorted(DISTANCES[distance](segment.inputs, other.inputs) for other in generic.segments[20])
        found = [DISTANCES[distance](segment.inputs, other.inputs) for other in added]
        assert found == pytest.approx(everyone[:count], abs=0.05)


def test_fine_tuning_learns_a_person_and_leaves_the_generic_network_alone(generic):
    inputs, ratings = run_of(21)
    people = {"contrary": Halves([Run(inputs[:60], -ratings[:60])], [Run(inputs[60:], -ratings[60:])])}
    before = development_score({"contrary": generic.network}, people)
    assert generic.personalise(people).score > before + 0.3
    assert development_score({"contrary": generic.network}, people) == before


def test_the_generic_network_stays_unless_the_second_part_prefers_another(generic):
    inputs, ratings = run_of(22)
    agreeing = Run(inputs[60:], generic.network.estimate([inputs[60:]]))
    people = {"misleading": Halves([Run(inputs[:60], -ratings[:60])], [agreeing]), "unrated": Halves([], [])}
    assert set(generic.personalise(people, ("cosine", 2)).networks.values()) == {generic.network}


def test_late_fusion_weighs_by_development_score_among_those_present():
    estimates = [np.array([1.0, 1.0, np.nan, np.nan]), np.array([0.0, np.nan, 0.5, np.nan])]
    assert late_fusion(estimates, [0.6, 0.2]) == pytest.approx([0.75, 1, 0.5, np.nan], nan_ok=True)
    assert late_fusion(estimates, [0.6, -0.2])[:3] == pytest.approx([1, 1, 0.5], abs=1e-4)


def test_a_search_file_takes_one_value_or_several(tmp_path):
    (path := tmp_path / "search.toml").write_text('widths = [8, 16]\ndistances = "l2"\nseeds = 3')
    assert read_search(path, Search()) == Search(widths=(8, 16), distances=("l2",), seeds=3)


@pytest.mark.parametrize(
    "text",
    ["width = 8", "widths = []", "seeds = [1]", "seeds = 0", 'distances = ["l1"]', "tuning_rates = 5", "["],
)
def test_a_bad_search_file_is_refused(tmp_path, text):
    (path := tmp_path / "search.toml").write_text(text)
    with pytest.raises(AffectuneError, match=r"search\.toml"):
        read_search(path, Search())
