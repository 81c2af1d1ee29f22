import gc
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Hundreds of processes start, and without cached bytecode each compiles all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

DATA = Path(os.environ.get("AFFECTUNE_DATA", Path(__file__).parents[2] / "shared" / "data"))

settings.register_profile("quick", max_examples=20, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    if not DATA.is_dir():
        pytest.skip("real recordings are absent: set AFFECTUNE_DATA")
    return DATA


def pytest_collection_modifyitems(items):
    """Spread the tests that wait in real time evenly, so that other workers keep the cores busy meanwhile."""
    waiting = [item for item in items if item.get_closest_marker("realtime")]
    items[:] = [item for item in items if not item.get_closest_marker("realtime")]
    step = len(items) // max(len(waiting), 1) + 1
    for number, item in enumerate(waiting):
        items.insert(number * step, item)


def pytest_collection_finish():
    """Spare the garbage collector from searching torch and every test module again and again."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where the real recordings are there, a test of them that is skipped has failed."""
    report = yield
    if report.skipped and "data" in item.fixturenames and DATA.is_dir():
        report.outcome, report.longrepr = "failed", f"skipped although {DATA} is there: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test touches the user's own people."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("AFFECTUNE_HOME", str(folder))
    monkeypatch.delenv("AFFECTUNE_FACE_LANDMARKER", raising=False)
    return folder


@pytest.fixture
def landmarker(data, home, monkeypatch):
    """A copy that stands in for the download."""
    monkeypatch.setenv("AFFECTUNE_FACE_LANDMARKER", str(path := data / "faces/face_landmarker.task"))
    return path


@pytest.fixture(scope="session")
def cli():
    """Run the real command. With `fails=True`, expect a user's error: its last line, and no traceback."""

    def run(*args, fails=False, **options):
        command = [sys.executable, "-m", "affectune", *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert bool(done.returncode) == fails, done.stderr
        if fails:
            assert done.stderr.splitlines()[-1].startswith("affectune: "), done.stderr
        return done

    return run


@pytest.fixture
def quick_cli(monkeypatch, capfd):
    """Run a command as `cli` does, but in this process, which spares importing everything again."""
    from affectune.cli import main
    from affectune.core.errors import log

    def run(*args, fails=False, cwd="."):
        capfd.readouterr()
        with monkeypatch.context() as patch:
            patch.chdir(cwd)
            # The command sets these for its own process.
            patch.setattr("affectune.cli.limit_threads", list)
            patch.setattr("affectune.cli.signal", Mock())
            patch.setattr("affectune.cli.gc", Mock())
            patch.setattr(log, "handlers", [])
            patch.setattr(log, "propagate", True)
            level = log.level
            status = main(list(map(str, args)))
            log.setLevel(level)
        out, err = capfd.readouterr()
        assert "Traceback" not in err, err
        assert bool(status) == fails, err
        if fails:
            assert err.splitlines()[-1].startswith("affectune: "), err
        return subprocess.CompletedProcess(args, status, out, err)

    return run
