import re
import shutil
from pathlib import Path

import pytest

from affectune.core.profiles import load_profile
from affectune.model.folder import STARTER, Model
from affectune.model.signatures import known_signatures
from helpers.corpora import TINY_SETTINGS, write_recording


def size(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def test_the_small_model_reads_as_the_whole_one_does_under_that_profile(quick_cli, tmp_path):
    (tmp_path / "tiny.toml").write_text('precision = "int8"\npool_bytes = 20_000\n')
    done = quick_cli("shrink", "--device", tmp_path / "tiny.toml", "--out", tmp_path / "small")
    assert size(tmp_path / "small") < size(STARTER) / 3
    assert f"{size(STARTER) / 1000:,.0f} kB -> {size(tmp_path / 'small') / 1000:,.0f} kB" in done.stdout
    assert 0 < float(re.search(r"uncalibrated.*at most ([\d.]+)", done.stdout)[1]) < 0.03
    assert Model(tmp_path / "small", "tflite", load_profile("pi5")).precision == "int8"

    quick_cli("calibrate", "ann", "sim,seconds=40", "--features-only")
    small, whole = (
        quick_cli("run", "sim:1,seconds=10", "--person", "ann", *options).stdout
        for options in (["--model", tmp_path / "small"], ["--device", tmp_path / "tiny.toml"])
    )
    assert small == whole


def test_a_corpus_gives_the_cost_in_accuracy(quick_cli, tmp_path):
    quick_cli("record", tmp_path / "corpus/ann/calibration", "sim,seconds=60")
    quick_cli("record", tmp_path / "corpus/ann/test", "sim,seconds=80")
    done = quick_cli(
        "shrink", "--device", "pi-zero-2w", "--out", tmp_path / "small", "--corpus", tmp_path / "corpus"
    )
    generic, tuned = ([*map(float, pair)] for pair in re.findall(r"calibrated +(\S+) -> (\S+)", done.stdout))
    assert tuned[0] > generic[0] + 0.1
    assert tuned[1] == pytest.approx(tuned[0], abs=0.05)


@pytest.mark.parametrize("target", ["model", "notes"])
def test_not_even_force_replaces_the_input_or_what_is_no_model(target, quick_cli, tmp_path):
    shutil.copytree(STARTER, tmp_path / "model")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/mine.txt").write_text("keep")
    before = size(tmp_path / target)
    quick_cli(
        "shrink", tmp_path / "model", "--device", "pi4", "--out", tmp_path / target, "--force", fails=True
    )
    assert size(tmp_path / target) == before


def test_a_model_that_lists_names_loses_them_and_still_knows_its_recordings(quick_cli, tmp_path):
    old = Path(__file__).parents[1] / "format1" / "model"
    quick_cli("shrink", old, "--device", "pi4", "--out", tmp_path / "small")
    for name, entry in Model(old).manifest["encoders"].items():
        assert known_signatures(Model(tmp_path / "small").manifest["encoders"][name]) == known_signatures(
            entry
        )
        assert not any(person in (tmp_path / "small/manifest.json").read_text() for person in entry["people"])


def test_people_who_trained_the_model_do_not_score_it(quick_cli, tmp_path):
    for person in range(2):
        write_recording(tmp_path / "study" / f"p{person}" / "day", person, rows=300)
    (tmp_path / "tiny.toml").write_text(TINY_SETTINGS)
    quick_cli("train", "study", "--out", "model", "--settings", "tiny.toml", cwd=tmp_path)
    (tmp_path / "study/p0").rename(tmp_path / "study/ann")
    done = quick_cli(
        "shrink", "model", "--device", "pi4", "--out", "small", "--corpus", "study", cwd=tmp_path
    )
    assert "trained on all of these people" in done.stdout and "CCC" not in done.stdout
