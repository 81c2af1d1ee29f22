"""The worked example of docs/researcher.md, and the citation."""

import json
import re
from pathlib import Path

import pytest

import affectune
import affectune_export
from helpers.corpora import write_recording
from helpers.manual import PROJECT, blocks, commands


def test_the_worked_example_runs_from_files_to_a_verdict(quick_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("timetable.csv").write_text(*blocks("researcher", "csv"))
    *_, scored = [quick_cli(*words) for block in blocks("researcher", "sh") for words in commands(block)]
    assert "Calibrated, the reading" in scored.stdout and "against rest" in Path("study.html").read_text()

    exec(*blocks("researcher", "python"), found := {})
    table = found["means"].query("person == 'p1'").set_index("condition").arousal
    assert table.to_dict() == pytest.approx(
        found["rows"].groupby("condition").arousal.mean().to_dict(), abs=1e-5
    )
    assert (
        found["features"].time.equals(found["rows"].time) and found["features"]["heart.rate_6s"].notna().any()
    )


def test_a_model_is_trained_and_scored_from_python(tmp_path):
    pytest.importorskip("torch")
    for seed in range(5):
        write_recording(tmp_path / ("known" if seed < 3 else "new") / f"p{seed}" / "talk", seed)
    settings = {"steps": 25, "folds": 2, "members": 1, "face": {"width": 8}}
    model = affectune_export.train(str(tmp_path / "known"), tmp_path / "model", settings)
    found = affectune_export.evaluate(str(tmp_path / "new"), tmp_path / "scores", model=str(model))
    assert json.loads(found.json()) == json.loads((tmp_path / "scores.json").read_text())
    assert "2 people" in found.sections[0].parts[0]


def test_the_citation_is_of_this_version():
    assert re.findall(r"^version: (.*)", (PROJECT / "CITATION.cff").read_text(), re.MULTILINE) == [
        affectune.__version__
    ]
