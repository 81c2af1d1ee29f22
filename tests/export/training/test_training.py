import json
import re

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from affectune import AffectuneError, Stream
from affectune.head.scores import ccc
from affectune.model.engines import ENGINES
from affectune.model.files import MANIFEST
from affectune.model.folder import Model
from affectune_export.data.corpus import split
from affectune_export.data.loading import load_recording
from affectune_export.training.network import Ensemble, ccc_loss
from affectune_export.training.settings import Settings, read_settings
from affectune_export.training.train import WRITERS, train
from affectune_export.writers.onnx_file import from_onnx, to_onnx
from affectune_export.writers.tflite_file import to_tflite
from helpers.corpora import TINY_SETTINGS, write_recording

TINY = {"steps": 25, "folds": 2, "members": 2, "width": 4, "batch_windows": 32}


@pytest.fixture
def corpus(tmp_path):
    for person in range(3):
        write_recording(tmp_path / "study" / f"p{person}" / "day", person, rows=80)
    return tmp_path / "study"


@settings(max_examples=6)
@given(st.integers(1, 40), st.integers(1, 3), st.integers(1, 3), st.integers(1, 30))
def test_every_export_follows_torch_from_any_state_over_any_length(columns, members, layers, rows):
    shape = Settings(members=members, width=5, layers=layers)
    network, random = Ensemble(columns, shape), np.random.default_rng(0)
    inputs, state = (
        random.normal(0, 0.5, shape).astype(np.float32) for shape in ((rows, columns), network.state_shape)
    )
    for engine, write in WRITERS.items():
        for int8, tolerance in ((False, 1e-5), (True, 0.03)):
            results = ENGINES[engine](write(network.weights(), int8))(inputs, state)
            for result, expected in zip(results, network.run(inputs, state), strict=True):
                np.testing.assert_allclose(result, expected, atol=tolerance)
    for int8, tolerance in ((False, 0), (True, 0.03)):
        again = Ensemble(columns, shape, from_onnx(to_onnx(network.weights(), int8)))
        np.testing.assert_allclose(again.run(inputs, state)[0], network.run(inputs, state)[0], atol=tolerance)


def test_the_loss_is_one_minus_concordance_over_the_rated_rows():
    estimates, ratings = np.random.default_rng(0).normal(size=(2, 30, 2))
    ratings[:9, 0] = ratings[:, 1] = np.nan
    loss = ccc_loss(torch.tensor(estimates), torch.tensor(ratings))
    assert float(loss) == pytest.approx(1 - ccc(estimates[:, 0], ratings[:, 0]), abs=1e-6)


def test_the_command_trains_a_model_that_reads_someone_new_and_names_nobody(cli, corpus, tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY_SETTINGS.replace("steps = 25", "steps = 100"))
    done = cli("train", corpus, "--out", tmp_path / "model", "--settings", tmp_path / "tiny.toml")
    assert "held-out CCC" in done.stderr and "the pool holds" in done.stderr
    assert not re.search(r"\bp[012]\b|study/", done.stderr + (tmp_path / "model" / MANIFEST).read_text())
    recording = load_recording(write_recording(tmp_path / "new", 9))
    with Stream(model=tmp_path / "model") as stream:
        columns = recording.columns["face.features"]
        stream.push(
            "face.features",
            recording.features["face.features"].values[:, ::-1],
            recording.times,
            columns=columns[::-1],
        )
        assert ccc(np.array([row.arousal for row in stream.poll()]), recording.ratings()[:, 1]) > 0.3
        in_another_unit = 1000 * recording.features["face.features"].values[:4, ::-1]
        stream.push(
            "face.features", in_another_unit, recording.times[-1] + recording.times[:4], columns=columns[::-1]
        )
        row = stream.poll()[-1]
        assert row.arousal is None and "check the unit" in row.reasons["face.features"]
        with pytest.raises(AffectuneError, match=r"reads face\.features, not audio"):
            stream.push("audio", np.zeros(800), rate=8000)


def test_a_seed_repeats_and_the_pool_can_be_left_out(corpus, tmp_path):
    for name, more in (("a", {}), ("b", {}), ("c", {"seed": 1, "pool_bytes": 0})):
        train([corpus], tmp_path / name, TINY | more)
    first, again, other = (json.loads((tmp_path / name / MANIFEST).read_text()) for name in "abc")
    assert first == again and first["files"]["face.float.onnx"] != other["files"]["face.float.onnx"]
    assert Model(tmp_path / "a").pool("face") and not Model(tmp_path / "c").pool("face")


def test_a_file_that_disagrees_with_torch_is_never_written(corpus, tmp_path, monkeypatch):
    def wrong(weights, int8):
        return to_tflite(weights._replace(output=(-weights.output[0], weights.output[1])), int8)

    monkeypatch.setitem(WRITERS, "tflite", wrong)
    with pytest.raises(AffectuneError, match="differs from torch"):
        train([corpus], tmp_path / "model", TINY)
    assert not (tmp_path / "model").exists()


def test_force_replaces_only_a_model_and_one_person_is_too_few(corpus, tmp_path):
    with pytest.raises(AffectuneError, match="not a model"):
        train([corpus], corpus, TINY, force=True)
    write_recording(tmp_path / "alone" / "p0" / "day", 0)
    with pytest.raises(AffectuneError, match="two or more people"):
        train([tmp_path / "alone"], tmp_path / "model", TINY)


def test_an_axis_that_was_never_rated_stays_empty_and_constant_ratings_are_refused(quick_cli, tmp_path):
    folders = [write_recording(tmp_path / "study" / f"p{n}" / "day", n, 80, axes=["valence"]) for n in (0, 1)]
    train([tmp_path / "study"], tmp_path / "model", TINY)
    row = json.loads(
        quick_cli("run", folders[0], "--model", tmp_path / "model", "--out", "jsonl").stdout.splitlines()[9]
    )
    assert row["valence"] is not None and row["arousal"] is row["encoders"]["face"]["arousal"] is None
    for folder in folders:
        (folder / "labels.csv").write_text("start,end,valence\n0,40,0.3\n")
    with pytest.raises(AffectuneError, match="hardly vary"):
        train([tmp_path / "study"], tmp_path / "other", TINY)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("epochs = 3", "no setting 'epochs'"),
        ("[voice]\nwidth = 0.5", "whole number"),
        ("width =", "not TOML"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, words):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(AffectuneError, match=words):
        read_settings(tmp_path / "settings.toml")


def test_splits_follow_names_then_clips_then_the_first_seconds(tmp_path):
    def spans(recordings, masks):
        return [
            recording.times[mask][[0, -1]].tolist() if mask.any() else None
            for recording, mask in zip(recordings, masks, strict=True)
        ]

    named = [load_recording(write_recording(tmp_path / name, 0)) for name in ("calibration", "test")]
    assert [spans(named, side) for side in split(named, 15)] == [[[0.5, 15], None], [None, [0.5, 80]]]
    plain = [load_recording(write_recording(tmp_path / "day", 0, rows=400))]
    assert [spans(plain, side) for side in split(plain, 15)] == [[[0.5, 15]], [[120.5, 200]]]
    (tmp_path / "day" / "clips.csv").write_text("start,end,use\n10,50,calibration\n60,90,test\n")
    assert [spans(plain, side) for side in split(plain, 15)] == [[[35.5, 50]], [[60.5, 90]]]
