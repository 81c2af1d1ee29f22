import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.numpy_helper import from_array

from affectune import AffectuneError, Stream
from affectune.core.items import Audio
from affectune.model.folder import Model
from affectune.sources.sim import SimulatedWearer
from affectune_export.data.loading import load_recording
from affectune_export.training.train import context_of, starting_point

MANUAL = Path(__file__).parents[3] / "docs" / "training.md"
SETTINGS = 'front_end = "wav2vec2.onnx"\nfront_end_seconds = 0.5\nsteps = 25\nwidth = 4\naugment = 0\n'


@pytest.mark.filterwarnings("ignore")
def test_wav2vec2_as_the_manual_exports_it_trains_calibrates_and_runs_live(quick_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (export,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    exec(export, made := {})
    Path("settings.toml").write_text(SETTINGS)
    for seed in (1, 2):
        quick_cli("record", f"study/p{seed}/day", f"sim:{seed},seconds=12")
        for table in ("ecg.csv", "eda.csv"):
            Path(f"study/p{seed}/day", table).unlink()
    quick_cli("train", "study", "--out", "model", "--settings", "settings.toml")
    Path("wav2vec2.onnx").unlink()
    # `shrink` compares the models on a simulated wearer, whose every row goes through wav2vec2.
    monkeypatch.setattr("affectune_export.evaluation.shrinking.CALIBRATION_SECONDS", 10)
    quick_cli("shrink", "model", "--device", "pi4", "--out", "small")
    quick_cli("calibrate", "ann", "study/p1/day", "--model", "small", "--features-only")

    small = Model("small", "tflite")
    assert len(small.encoders["voice"].columns["embedding"]) == 768
    vectors = load_recording(Path("study/p1/day"), context=small.context).features["embedding"]
    sound = np.concatenate([item.values for item in SimulatedWearer(1).items(8) if isinstance(item, Audio)])
    row = np.flatnonzero(vectors.quality)[3]
    heard = made["torch"].tensor(sound[None, row * 8000 - 1024 :][:, :8000])
    expected = made["model"](heard).last_hidden_state[0].mean(axis=0).detach().numpy()
    assert np.corrcoef(vectors.values[row], expected)[0, 1] > 0.999

    def live(chunk):
        with Stream("ann", small) as stream:
            for first in range(0, len(sound), chunk):
                stream.push("audio", sound[first : first + chunk], rate=16_000)
                yield from (np.nan if row.arousal is None else row.arousal for row in stream.poll())

    arousal = list(live(1600))
    assert np.nanstd(arousal) > 0.01
    np.testing.assert_allclose(arousal, list(live(len(sound))), atol=1e-3)


@pytest.mark.parametrize(
    ("operator", "samples", "cause"),
    [("Identity", 80, r"does not run on sound .* shape \(1, 16000\)"), ("Log", 16_000, "no usable vectors")],
)
def test_a_graph_that_does_not_give_vectors_from_sound_is_refused(tmp_path, operator, samples, cause):
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, samples])] for name in "xy")
    graph = helper.make_graph([helper.make_node(operator, "x", "y")], "mine", *ends)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 14)])
    (tmp_path / "mine.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(AffectuneError, match=cause):
        starting_point(None, {"front_end": str(tmp_path / "mine.onnx"), "front_end_seconds": 1})


def test_weights_beside_a_graph_go_into_the_model(tmp_path, monkeypatch):
    weights = np.random.default_rng(0).normal(size=(16_000, 4)).astype(np.float32)
    shapes = {"x": [1, 16_000], "y": [1, 4]}
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, shapes[name])] for name in shapes)
    graph = helper.make_graph(
        [helper.make_node("MatMul", "xw", "y")], "mine", *ends, [from_array(weights, "w")]
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 14)])
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "mine.onnx", save_as_external_data=True, location="mine.onnx.data")
    settings = {"front_end": "mine.onnx", "front_end_seconds": 1}
    basis = starting_point(None, settings)
    Path("mine.onnx.data").unlink()
    sound = np.ones((1, 16_000), np.float32)
    np.testing.assert_allclose(
        context_of(basis).front_ends["embedding"].run(sound), sound @ weights, atol=0.01
    )
    with pytest.raises(AffectuneError, match=r"no whole ONNX graph .*mine\.onnx\.data"):
        starting_point(None, settings)
