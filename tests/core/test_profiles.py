import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune import AffectuneError, Stream
from affectune.core import profiles
from affectune.core.profiles import Profile, load_profile


@pytest.mark.parametrize(
    ("board", "name"),
    [
        ("Raspberry Pi Zero 2 W Rev 1.0", "pi-zero-2w"),
        ("Raspberry Pi 3 Model B Plus Rev 1.3", "pi-zero-2w"),
        ("Raspberry Pi 4 Model B Rev 1.4", "pi4"),
        ("Raspberry Pi 400 Rev 1.0", "pi4"),
        ("Raspberry Pi Compute Module 5 Rev 1.0", "pi5"),
        ("Raspberry Pi 5 Model B Rev 1.0", "pi5"),
        ("NVIDIA Jetson Orin Nano Engineering Reference Developer Kit Super", "jetson-orin-nano"),
        ("Radxa ROCK 5B", "desktop"),
    ],
)
def test_the_device_tree_selects_the_profile(board, name, tmp_path, monkeypatch):
    (tmp_path / "model").write_text(board + "\0")
    monkeypatch.setattr(profiles, "DEVICE_TREE", tmp_path / "model")
    profile = load_profile()
    assert profile.name == name
    assert profile.engine == ("tflite" if "Raspberry" in board else "onnx")
    assert profile.provider == "CPUExecutionProvider"


def test_the_desktop_file_states_the_defaults():
    assert load_profile("desktop") == Profile()
    assert load_profile("Pi_Zero_2_W") == load_profile("pi-zero-2w")


def test_the_runtime_obeys_a_users_own_file(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('engine = "TFLite"\nprecision = "int8"\npool_bytes = 2e4\n', encoding="utf-8-sig")
    with Stream(device=str(path)) as stream:
        assert (stream.model.engine, stream.model.precision) == ("tflite", "int8")
        pool = stream.model.pool("voice")
    assert 15_000 < sum(array.nbytes for array in vars(pool).values()) - pool.step.nbytes <= 20_000


@pytest.mark.skipif(sys.platform != "linux" or os.cpu_count() < 2, reason="counts Linux's threads")
@pytest.mark.parametrize("threads", [1, 2])
def test_blas_starts_the_profiles_threads(threads, tmp_path):
    (tmp_path / "mine.toml").write_text(f'engine = "tflite"\nthreads = {threads}\n')
    code = (
        "import os, affectune.cli as c; c.limit_threads(['run', '--device', 'mine.toml']); "
        "import numpy; print(len(os.listdir('/proc/self/task')))"
    )
    assert int(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)) == threads


def test_a_missing_provider_is_reported_and_not_replaced(tmp_path, cli):
    (tmp_path / "gpu.toml").write_text('provider = "CUDAExecutionProvider"\n')
    done = cli("run", "sim,seconds=2", "--device", tmp_path / "gpu.toml", fails=True)
    assert "no CUDAExecutionProvider" in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("thread = 2", "no setting 'thread'"),
        ("threads = 0", "threads is 0"),
        ("threads = true", "threads is True"),
        ("pool_bytes = nan", "pool_bytes is nan"),
        ('engine = "torch"', "'onnx' or 'tflite'"),
        ("engine = tflite", "not TOML"),
        ("format = 2", "format 2"),
        ('engine = "tflite"\nprovider = "CUDAExecutionProvider"', "belongs to ONNX Runtime"),
    ],
)
def test_a_bad_file_names_its_fault(text, cause, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(AffectuneError, match=cause):
        load_profile(tmp_path / "mine.toml")


def test_an_unknown_name_lists_the_choices(cli):
    assert "pi4, pi5" in cli("run", "sim", "--device", "pi9", fails=True).stderr


@given(
    key=st.sampled_from(list(vars(Profile()))),
    value=st.sampled_from(["1", "-1", "1.5", "inf", '"x"', '"onnx"', "[]", "[1]", "{}", "2020-01-01"]),
)
def test_any_value_gives_a_well_typed_profile_or_a_refusal(key, value, tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "mine.toml"
    path.write_text(f"{key} = {value}")
    try:
        assert type(getattr(load_profile(path), key)) is type(getattr(Profile(), key))
    except AffectuneError as error:
        assert key in str(error) or "belongs to" in str(error)
