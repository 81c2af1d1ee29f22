import csv
import json
import re
import shutil

import numpy as np
import pytest

from affectune.cli.models import evaluate as command
from affectune.core.errors import AffectuneError
from affectune.core.kinds import BODY, VOICE
from affectune.core.profiles import load_profile
from affectune.head.scores import ccc
from affectune_export.evaluation.shrinking import open_whole, shrink
from helpers.corpora import TINY_SEARCH, TINY_SETTINGS, write_muse, write_recording, write_simulated


def tables_in(path):
    parts = [part for section in json.loads(path.read_text())["sections"] for part in section["parts"]]
    return {part["title"]: part for part in parts if isinstance(part, dict) and part["type"] == "table"}


def evaluate(*words):
    command.main(list(map(str, words)), standalone_mode=False)


def test_folds_on_few_short_people_with_one_axis(quick_cli, tmp_path):
    for seed, name in enumerate(["<b>ann", "bo", "cy", "di"]):
        write_recording(tmp_path / "corpus" / name / "talk", seed, 120 if seed else 24, axes=("valence",))
    (tmp_path / "settings.toml").write_text(TINY_SETTINGS)
    (tmp_path / "search.toml").write_text(TINY_SEARCH + "neighbours = 1\n")
    options = ["--folds", 2, "--jobs", 1, "--settings", "settings.toml", "--search", "search.toml"]
    printed = quick_cli("evaluate", "corpus", *options, cwd=tmp_path).stdout

    tables = tables_in(tmp_path / "evaluation.json")
    scores = {name: own for name, *own in tables["Methods"]["rows"]}
    assert len(scores) == 8 and all(name in printed for name in scores)
    assert scores["constant"][0] == pytest.approx(0) and scores["default"][0] > scores["generic"][0]
    for mean, low, high, valence, arousal, *_ in scores.values():
        assert low - 1e-9 <= mean <= high + 1e-9 and valence == pytest.approx(mean) and arousal is None
    assert [row[:2] for row in tables["CCC of each person"]["rows"]][:2] == [["<b>ann", 6], ["bo", 30]]
    assert printed.split("\n\n")[1] == "== Verdict ==" and "fewer than 5 people" in " ".join(printed.split())
    with (tmp_path / "evaluation-predictions" / "calibrated-120s.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["person"] == "bo"]
    saved = ccc(
        *(np.array([row[f"{name}: valence"] for row in rows], float) for name in ("default", "rated"))
    )
    people = tables["CCC of each person"]
    assert saved == pytest.approx(people["rows"][1][people["columns"].index("default")], abs=1e-4)
    assert people["rows"][1][-1] == len({row["rating"] for row in rows}) == 3
    assert not (tmp_path / "evaluation-progress").exists()
    assert tables["CCC by seconds of calibration"]["columns"][1:] == ["15 s", "30 s", "60 s", "120 s"]
    page = (tmp_path / "evaluation.html").read_text()
    assert page.count("<svg") == 3 and "<b>" not in page and not re.search(r'(src|href)="[^#]', page)
    with pytest.raises(AffectuneError, match="--force"):
        evaluate(tmp_path / "corpus", "--out", tmp_path / "evaluation")


def test_the_starter_stands_beside_a_model_and_each_encoder_is_scored_alone(tmp_path):
    for seed in range(2):
        write_simulated(tmp_path / "corpus" / f"p{seed}" / "day", seed, 40)
    shrink(open_whole(None), load_profile("pi-zero-2w"), tmp_path / "small")
    evaluate(tmp_path / "corpus", "--model", tmp_path / "small", "--out", tmp_path / "scores")
    tables = tables_in(tmp_path / "scores.json")
    scores = {name: score for name, score, *_ in tables["Methods"]["rows"]}
    assert scores["starter"] == pytest.approx(scores["generic"], abs=0.05)
    assert scores["starter, calibrated"] != scores["starter"]
    assert {row[0] for row in tables["Each encoder, calibrated"]["rows"]} == {VOICE, BODY}


def test_one_command_gives_the_papers_tables(tmp_path, capsys):
    folder = write_muse(tmp_path / "muse")
    shutil.rmtree(folder / "label_segments" / "valence")
    (tmp_path / "search.toml").write_text(TINY_SEARCH)
    evaluate(folder, "--search", tmp_path / "search.toml", "--jobs", 1, "--out", tmp_path / "paper")
    tables = {title.split(":")[0]: table for title, table in tables_in(tmp_path / "paper.json").items()}
    assert [len(tables[f"Table {number}"]["rows"]) for number in ("III", "IV", "V", "VI")] == [2, 2, 6, 2]
    assert tables["Table V"]["columns"][2:6] == [
        "arousal n=1*",
        "arousal n=2*",
        "arousal n=3*",
        "arousal Test",
    ]
    assert all(None not in row[2:5] and set(row[5:]) == {None} for row in tables["Table V"]["rows"])
    assert "used for selection" in " ".join(capsys.readouterr().out.split())
    assert len(list((tmp_path / "paper-predictions").glob("*.csv"))) == 2 * 5 + 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--features", "vit"], "--features has no effect"),
        (["--model", "starter", "--folds", 3], "--folds"),
        (["--model", "starter", "--cluster", "tcp://127.0.0.1:1"], "--cluster has no effect"),
        ([], "no corpus"),
    ],
)
def test_mistakes_are_named_before_any_work(tmp_path, options, cause):
    with pytest.raises(AffectuneError, match=cause):
        evaluate(tmp_path, "--out", tmp_path / "report", *options)
