"""Training across corpora, and from another model."""

import logging
import shutil

import numpy as np
import pytest

from affectune import AffectuneError
from affectune.head.scores import mean_ccc
from affectune.model.encoder import Encoder
from affectune.model.folder import Model
from affectune.model.pipeline import embed
from affectune_export.data.corpus import seen_by
from affectune_export.data.loading import load_corpus, load_recording
from affectune_export.training.inputs import Stretch, Windows
from affectune_export.training.settings import Settings
from affectune_export.training.train import train
from helpers.corpora import write_recording

TINY = {"steps": 50, "folds": 2, "members": 2, "width": 4, "batch_windows": 32}


def write_corpus(folder, seeds, turned=False, **options):
    """In a turned corpus, the same features mean the opposite."""
    for seed in seeds:
        labels = write_recording(folder / f"p{seed}" / "day", seed, **options) / "labels.csv"
        if turned:
            numbers = np.loadtxt(labels, delimiter=",", skiprows=1) * [1, -1, -1]
            np.savetxt(labels, numbers, delimiter=",", header="time,valence,arousal", comments="")
    return folder


def score(model, encoder, folder):
    recording = load_recording(folder)
    examples = embed(Model(model).encoders[encoder], recording, recording.ratings())
    return mean_ccc(examples.generic, examples.ratings)


def test_skill_comes_from_a_corpus_that_was_left_out(tmp_path):
    first = write_corpus(tmp_path / "first", [0, 1, 2])
    for name, turned in (("alike", False), ("unlike", True)):
        train([first, write_corpus(tmp_path / name, [3, 4], turned)], tmp_path / f"{name}.model", TINY)
    assert Model(tmp_path / "alike.model").priors["face"].skill[0].min() > 0.3
    assert Model(tmp_path / "unlike.model").priors["face"].skill[0].max() < 0.05
    with pytest.raises(AffectuneError, match="weigh a corpus 'frist'; choose from first"):
        train([first], tmp_path / "model", TINY | {"weights": {"frist": 2}})


def test_no_skill_is_claimed_for_an_axis_that_one_corpus_alone_rates(tmp_path):
    first, second = write_corpus(tmp_path / "first", [0, 1, 2]), write_corpus(tmp_path / "second", [3, 4])
    for labels in second.rglob("labels.csv"):
        numbers = np.loadtxt(labels, delimiter=",", skiprows=1)[:, [0, 2]]
        np.savetxt(labels, numbers, delimiter=",", header="time,arousal", comments="")
    train([first, second], tmp_path / "model", TINY)
    valence, arousal = Model(tmp_path / "model").priors["face"].skill[0]
    assert abs(valence) < 0.1 and arousal > 0.3


def test_a_copy_under_another_name_is_not_held_out(tmp_path):
    shutil.copytree(write_corpus(tmp_path / "study", [0]) / "p0", tmp_path / "study" / "twin")
    with pytest.raises(AffectuneError, match="same recordings are there under several names"):
        train([tmp_path / "study"], tmp_path / "model", TINY)


def test_windows_follow_the_weights_balance_valence_and_drop_blocks():
    columns = {"heart": ("a",), "timbre": ("b",), "voice": ("c",)}
    encoder = Encoder("mixed", columns, np.zeros(6), np.ones(6), (0.5, 0.0, 0.5))

    def person(arousal):
        valence = np.repeat([-0.6, 0.0, 0.8], [800, 100, 100])
        return [Stretch(np.ones((1000, 6), np.float32), np.column_stack([valence, np.full(1000, arousal)]))]

    people = {"small/a": person(1.0), **{f"large/{name}": person(0.0) for name in "abcd"}}
    windows = Windows(encoder, people, Settings(balance=1.0, weights={"small": 2.0}, block_dropout=0.5))
    inputs, ratings = (
        np.concatenate(part)[:, :, -1] for part in zip(*(windows.draw() for _ in range(200)), strict=True)
    )
    assert ratings[..., 1].mean() == pytest.approx(0.5, abs=0.05)
    assert np.mean(ratings[..., 0] > 0) == pytest.approx(1 / 3, abs=0.02)
    heart, timbre, voice = np.moveaxis(inputs[..., 1::2] > 0, 2, 0)
    assert (heart | voice).all() and not (timbre & ~voice).any()
    assert timbre[voice].mean() == pytest.approx(0.5, abs=0.02)


def test_the_short_heart_block_is_swapped_only_where_the_long_one_stays():
    encoder = Encoder("body", {"heart": ("a",), "heart_long": ("a",)}, np.zeros(4), np.ones(4), (1.0, 0.0))
    inputs = np.ones((5000, 4), np.float32)
    inputs[:, 0] = inputs[:, 2] = np.arange(5000)
    settings = Settings(shift=0.0, block_dropout=0.5, heart_swapping=1.0)
    drawn, ratings = Windows(encoder, {"a": [Stretch(inputs, inputs[:, [0, 2]])]}, settings).draw()
    own, backed = drawn[:, :, -1, 0] == ratings[:, :, -1, 0], drawn[:, :, -1, 3] > 0
    assert own[~backed].all() and own[backed].mean() < 0.2


def test_fine_tuning_starts_from_the_model_and_keeps_what_the_corpus_lacks(quick_cli, tmp_path, caplog):
    first = write_corpus(tmp_path / "first", range(4), tables=(("face", 4), ("pose", 3)))
    second = write_corpus(tmp_path / "second", [5, 6])
    train([first], tmp_path / "old", TINY)
    train([second], tmp_path / "new", {"steps": 1, "folds": 2}, start=tmp_path / "old")
    old, new = Model(tmp_path / "old"), Model(tmp_path / "new")
    assert new.read("pose.float.onnx") == old.read("pose.float.onnx")
    assert new.read("pose.pool.npz") == old.read("pose.pool.npz")
    assert score(tmp_path / "new", "face", write_recording(tmp_path / "stranger", 9)) > 0.3
    assert len(seen_by(new, load_corpus(first) | load_corpus(second))) == 6

    with caplog.at_level(logging.INFO):
        train([second], tmp_path / "again", {"steps": 1, "folds": 2}, start=tmp_path / "new")
    assert "not held out" in caplog.text and "held-out" not in caplog.text
    done = quick_cli("train", second, "--from", tmp_path / "absent", "--out", tmp_path / "x", fails=True)
    assert "absent has no manifest.json" in done.stderr
    with pytest.raises(AffectuneError, match="face has width = 4 in the model"):
        train([second], tmp_path / "wider", {"width": 8}, start=tmp_path / "old")


def test_the_starter_is_fine_tuned_on_simulated_people_and_keeps_its_voice(quick_cli, tmp_path):
    for seed in (1, 2):
        quick_cli("record", tmp_path / f"study/p{seed}/day", f"sim:{seed},seconds=80")
        (tmp_path / f"study/p{seed}/day/audio.wav").unlink(missing_ok=True)
    (tmp_path / "short.toml").write_text("steps = 25\nbatch_windows = 32\n")
    quick_cli(
        "train",
        "study",
        "--from",
        "starter",
        "--out",
        "mine",
        "--settings",
        "short.toml",
        "--no-pool",
        cwd=tmp_path,
    )
    assert not list((tmp_path / "mine").glob("*pool*"))
    mine, starter = Model(tmp_path / "mine"), Model()
    assert mine.read("voice.float.onnx") == starter.read("voice.float.onnx")
    assert mine.context.front_ends.keys() == starter.context.front_ends.keys()
    assert mine.encoders["body"].columns.keys() >= starter.encoders["body"].columns.keys()
    assert mine.read("body.float.onnx") != starter.read("body.float.onnx")
