"""Nothing is learnt from a column that only counts time."""

import numpy as np
import pytest

from affectune import AffectuneError, Stream
from affectune.model.folder import Model
from affectune_export import evaluate, train
from affectune_export.data import corpus
from affectune_export.data.corpus import counting_directions
from affectune_export.hypergraph.inputs import load_trials
from helpers.corpora import TINY_SETTINGS, feeling, write_csv

ROWS = np.arange(320.0)
NOISE = np.random.default_rng(0).normal(size=(len(ROWS), 200))
TINY = {"steps": 25, "folds": 2, "members": 1, "width": 8, "batch_windows": 16}


@pytest.mark.parametrize(
    "column",
    [
        pytest.param(ROWS, id="plain"),
        pytest.param(np.float32(1.7e9 + 33 * ROWS), id="offset, scaled and rounded"),
        pytest.param(ROWS + 15 * NOISE[:, 0], id="jittered"),
        pytest.param(ROWS % 25, id="wrapped"),
        pytest.param(ROWS % 100 + 2 * NOISE[:, 0], id="wrapped and jittered"),
        pytest.param(ROWS // 60, id="in steps"),
        pytest.param(np.log1p(ROWS), id="bent"),
    ],
)
def test_a_counter_is_found_whichever_way_it_counts(column):
    assert counting_directions(np.column_stack([column, -column])).tolist() == [1, -1]


def test_features_are_no_counters():
    events = NOISE > 2
    others = np.column_stack([NOISE, events, feeling(len(ROWS), 0), np.ones(len(ROWS)), ROWS > 160])
    assert not counting_directions(others).any()
    assert np.mean(counting_directions(NOISE.cumsum(axis=0)) > 0) < 0.1


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Everyone's ratings follow one timetable, and their only other columns are noise."""
    folder = tmp_path_factory.mktemp("study")
    for person in range(4):
        day, times = folder / f"p{person}" / "day", (ROWS + 1) / 2
        columns = 1000 * person + ROWS + NOISE[:, person], 500 - ROWS, NOISE[:, 10 + 3 * person :][:, :3]
        write_csv(day / "face.features.csv", ["time", "Tick", "left", "a", "b", "c"], times, *columns)
        write_csv(
            day / "labels.csv", ["time", "valence", "arousal"], times, 0.8 - ROWS / 200, ROWS / 200 - 0.8
        )
    return folder


def test_neither_the_network_nor_a_head_sees_a_counter(study, tmp_path, caplog, quick_cli):
    train(study, tmp_path / "model", TINY)
    assert "only count time: `left` of face.features, `tick` of face.features." in caplog.text
    quick_cli("calibrate", "ann", study / "p0/day", "--model", tmp_path / "model", "--trust-ratings")

    def read(counter):
        with Stream("ann", tmp_path / "model") as stream:
            stream.push("face.features", np.column_stack([counter, counter, NOISE[:, :3]]), rate=2)
            return [(row.valence, row.arousal) for row in stream.poll()]

    assert read(ROWS) == read(ROWS[::-1]) and None not in read(ROWS)[-1]


def test_evaluate_names_the_counters_and_finds_no_skill(study, tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY_SETTINGS)
    report = evaluate(
        study, tmp_path / "out", folds=2, jobs=1, no_published=True, settings=tmp_path / "tiny.toml"
    )
    about, methods = report.sections[1].parts[:2]
    assert "`tick` of face.features" in about
    assert max(row[1] for row in methods.rows) < 0.15


def test_a_model_that_learnt_a_counter_is_not_scored_and_unlearns_it(study, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(corpus, "LEAST_ROWS", np.inf)
        train(study, tmp_path / "old", TINY)
    monkeypatch.setattr("affectune_export.data.corpus.trained_on", lambda *_: [])
    with pytest.raises(AffectuneError, match="learnt from a column that only counts time"):
        evaluate(study, tmp_path / "out", model=tmp_path / "old")
    train(study, tmp_path / "new", TINY, start=tmp_path / "old")
    assert (Model(tmp_path / "new").encoders["face"].gain[:5] > 0).tolist() == [
        False,
        False,
        True,
        True,
        True,
    ]


def test_trials_are_cut_without_the_counters(study):
    assert [name for name in load_trials(study).header if "_mean" in name] == [
        f"face_table.{column}_mean" for column in "abc"
    ]
