import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from affectune.core.arrays import npz_bytes, read_npz
from affectune.core.errors import AffectuneError
from affectune.model.files import MANIFEST, fingerprint, seal
from affectune.model.folder import STARTER, Model


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STARTER, tmp_path / "model")


def resealed(folder, changes):
    manifest = json.loads((folder / MANIFEST).read_text())
    seal(folder, manifest, {name: (folder / name).read_bytes() for name in manifest["files"]} | changes)
    return folder


def test_the_starter_is_small_and_reads_voice_body_and_face():
    assert sum(path.stat().st_size for path in STARTER.iterdir()) < 7_000_000
    assert list(Model().encoders) == ["voice", "body", "face"]


@pytest.mark.parametrize(
    "name", [MANIFEST, "voice.float.onnx", "body.int8.tflite", "voice.pool.npz", "body.npz"]
)
@pytest.mark.parametrize(
    "damage", [lambda old: old[: len(old) // 2], lambda old: old.replace(b"0", b"1", 1) + b" "]
)
def test_a_truncated_or_altered_file_is_refused(folder, name, damage):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(AffectuneError, match="is damaged"):
        Model(folder)


def test_a_manifest_cannot_reach_outside_its_folder(folder):
    manifest = json.loads((folder / MANIFEST).read_text())
    shutil.copy(folder / "voice.npz", folder.parent)
    manifest["files"]["../voice.npz"] = manifest["files"]["voice.npz"]
    (folder / MANIFEST).write_text(json.dumps({**manifest, "fingerprint": fingerprint(manifest)}))
    with pytest.raises(AffectuneError, match="outside"):
        Model(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / MANIFEST).write_text('{"format": 99, "fingerprint": ""}')
    with pytest.raises(AffectuneError, match="upgrade"):
        Model(folder)


@pytest.mark.parametrize("engine", ["onnx", "tflite"])
def test_an_engine_that_misses_the_known_output_is_refused(folder, engine):
    arrays = read_npz(folder / "body.npz")
    arrays["known_ratings"] += 0.05
    with pytest.raises(AffectuneError, match="known output"):
        Model(resealed(folder, {"body.npz": npz_bytes(arrays)}), engine)


def test_a_pickle_is_never_loaded(folder):
    with pytest.raises(AffectuneError, match="pickle"):
        Model(resealed(folder, {"body.npz": npz_bytes({"centre": np.array([print], object)})}))


@pytest.mark.parametrize("engine", ["onnx", "tflite"])
def test_a_model_opens_in_silence_and_leaves_standard_error_open(engine):
    code = f"import sys, affectune; affectune.Stream(engine={engine!r}); print('open', file=sys.stderr)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == "open\n"
