import os

import pytest

BREAKAGES = {
    "illegal instruction": "import os, signal; os.kill(os.getpid(), signal.SIGILL)",
    "exception": "raise AttributeError('_ARRAY_API not found')",
}


def broken(folder, package, code):
    (folder / package).mkdir()
    (folder / package / "__init__.py").write_text(
        f"import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n{code}"
    )
    return {**os.environ, "PYTHONPATH": str(folder)}


@pytest.fixture(autouse=True)
def no_hardware(tmp_path, monkeypatch):
    """This machine's own sound and Bluetooth servers stay out of it."""
    (tmp_path / "alsa.conf").write_text("pcm.default { type pulse }\nctl.default { type pulse }\n")
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "alsa.conf"))
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/no-server")
    monkeypatch.setenv("JACK_DEFAULT_SERVER", "none-for-tests")
    monkeypatch.setenv("JACK_NO_START_SERVER", "1")


def findings(done):
    return {line.split()[1]: line for line in done.stdout.splitlines()}


def test_missing_hardware_has_a_remedy_and_is_no_failure(cli, home):
    found = findings(cli("doctor"))
    assert list(found) == "board onnx tflite audio face camera bluetooth liblsl serial data".split()  # noqa: SIM905
    assert found["face"].startswith("absent") and "affectune fetch face" in found["face"]
    assert all(found[name].startswith("ok") for name in ("board", "onnx", "tflite", "data"))
    assert found["bluetooth"].startswith("absent") and "bluetoothctl power on" in found["bluetooth"]
    assert not list(home.iterdir())


def test_a_crashing_engine_and_a_bad_data_folder_are_named(cli, tmp_path):
    (tmp_path / "file").touch()
    environment = broken(tmp_path, "onnxruntime", BREAKAGES["illegal instruction"])
    done = cli("doctor", env={**environment, "AFFECTUNE_HOME": str(tmp_path / "file")}, fails=True)
    found = findings(done)
    assert found["onnx"].startswith("FAILED") and "Illegal instruction" in found["onnx"]
    assert "pip install" in found["onnx"] and "AFFECTUNE_HOME" in found["data"]
    assert "Readings use tflite" in done.stdout


def test_a_reading_names_a_broken_engine_and_uses_the_other(cli, tmp_path):
    done = cli("run", "sim,seconds=6", env=broken(tmp_path, "onnxruntime", BREAKAGES["exception"]))
    assert "Using tflite, since the onnx engine" in done.stderr
    assert done.stdout == cli("run", "sim,seconds=6", "--engine", "tflite").stdout


def test_an_engine_that_was_asked_for_is_not_replaced(cli, tmp_path):
    environment = broken(tmp_path, "onnxruntime", BREAKAGES["exception"])
    assert "_ARRAY_API" in cli("run", "sim", "--engine", "onnx", env=environment, fails=True).stderr
