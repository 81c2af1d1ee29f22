import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers.cohort import cohort, hide, write_table


def rows(text):
    return list(csv.reader(text.splitlines()))


@pytest.fixture
def table(tmp_path):
    trials, ratings = cohort(people=16, trials=16, missing=0.1)
    order = np.random.default_rng(1).permutation(len(trials))
    ratings = np.column_stack([ratings[:, 0], ratings[:, 1] > 0])[order]
    return write_table(tmp_path / "trials.csv", trials.take(order), hide(ratings)), ratings


def test_predict_fills_only_the_empty_ratings(cli, table, tmp_path):
    path, truth = table
    cli("hypergraph", "predict", path, "--out", tmp_path / "filled.csv")
    before, after = (np.array(rows(file.read_text())) for file in (path, tmp_path / "filled.csv"))
    changed = before != after
    assert (changed[:, 2:4] == (before[:, 2:4] == "")).all()
    assert not np.delete(changed, [2, 3], axis=1).any()
    filled = after[changed[:, 2], 2:4].astype(float)
    assert np.corrcoef(filled[:, 0], truth[changed[1:, 2], 0])[0, 1] > 0.5
    assert set(filled[:, 1]) == {0, 1}


def test_predict_overwrites_nothing_unasked(quick_cli, table):
    path, _ = table
    text = path.read_text()
    assert "--force" in quick_cli("hypergraph", "predict", path, "--out", path, fails=True).stderr
    assert path.read_text() == text
    assert (
        "CSV"
        in quick_cli("hypergraph", "predict", path, "--out", path.with_suffix(".xlsx"), fails=True).stderr
    )
    done = quick_cli("hypergraph", "predict", path, "--out", path, "--force", "--paper", "--tune")
    assert "lambda" in done.stderr
    assert len(rows(path.read_text())) == 257
    assert all(row[2] and row[3] for row in rows(path.read_text()))


def test_the_manuals_example_runs(table, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "hypergraph.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["estimates"].shape == (256,)
    assert np.isfinite(names["later"]).tolist() == [True, True]


def test_text_stays_text_and_torch_stays_out(tmp_path):
    (tmp_path / "t.csv").write_text(
        'person,valence,a.x,@note\n=1+1,-1,-2,"x, y"\n=1+1,,-2.1,+go\nbo,3,5,-4\n'
    )
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "affectune",
        "hypergraph",
        "predict",
        "t.csv",
        "--out",
        "-",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert rows(done.stdout) == [
        ["person", "valence", "a.x", "'@note"],
        ["'=1+1", "-1", "-2", "x, y"],
        ["'=1+1", "-1", "-2.1", "'+go"],
        ["bo", "3", "5", "-4"],
    ]
    assert not {"torch", "sklearn"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_evaluate_reports_every_experiment(quick_cli, tmp_path):
    trials, ratings = cohort(people=4, trials=6, widths={"ecg": 2, "gsr": 2})
    ratings[:, 1] = np.nan
    path = write_table(tmp_path / "trials.csv", trials, ratings)
    done = quick_cli("hypergraph", "evaluate", path, "--runs", 2, "--out", tmp_path / "report")
    sections = {
        each["title"]: each["parts"]
        for each in json.loads((tmp_path / "report.json").read_text())["sections"]
    }
    assert list(sections) == [
        "Verdict",
        "Study",
        "Methods",
        "Single modalities",
        "Personality",
        "Weights",
        "Sweeps",
        "Continuous ratings",
    ]
    scores = np.array([row[1:] for row in sections["Methods"][1]["rows"]], float)
    assert scores.shape == (12, 4)
    assert 0 <= scores.min() < scores.max() <= 100
    for name in ("SVM RBF", "HL-E", "VM2HL-P", "VM2HL-V", "VM2HL-E", "VM2HL-M", "Mann-Whitney", "by eta"):
        assert name in done.stdout
    assert "arousal is left out" in done.stderr
    assert (tmp_path / "report.html").read_text().count("<svg") == 4


@pytest.mark.parametrize("action", [("predict", "--out", "-"), ("evaluate",)])
@pytest.mark.parametrize(
    ("columns", "cells", "remedy"),
    [
        ("ecg_hr,personality.open", "{0},{0}", "rename 'ecg_hr' to 'ecg.hr'"),
        ("notes,hr", "fine,{0}", "rename 'hr' to 'body.hr'"),
        ("ecg.hr,eda.peaks", ",3", "differ between trials"),
    ],
)
def test_a_table_without_a_usable_feature_is_refused(quick_cli, tmp_path, action, columns, cells, remedy):
    lines = [f"p{row % 3},{row % 9 or ''},{cells.format(row)}\n" for row in range(30)]
    (tmp_path / "t.csv").write_text(f"person,valence,{columns}\n" + "".join(lines))
    (line,) = quick_cli("hypergraph", *action, tmp_path / "t.csv", fails=True).stderr.splitlines()
    assert remedy in line


def test_one_of_a_thing_is_singular(quick_cli, tmp_path):
    lines = [f"ann,{row},{row % 9},{row}\n" for row in range(24)]
    (tmp_path / "t.csv").write_text("person,trial,valence,ecg.hr\nann,0,,\n" + "".join(lines))
    said = quick_cli("hypergraph", "predict", tmp_path / "t.csv", "--out", "-").stderr
    said += quick_cli("hypergraph", "evaluate", tmp_path / "t.csv", "--runs", 1, "--only", "weights").stdout
    for words in ("1 row repeats", "1 rating from", "1 trial has", "1 person,", "1 feature,", "1 run,"):
        assert words in " ".join(said.split())
