"""The product as users get it, run away from the checkout."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
PIP = [
    sys.executable,
    "-m",
    "pip",
    "install",
    "--no-deps",
    "--no-index",
    "--no-build-isolation",
    "--no-compile",
]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    """Built from the source archive, so that both are tried."""
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, PROJECT)
    built = next(folder.glob("*.whl"))
    assert built.stat().st_size < 10_000_000
    return built


def git_url(_):
    if not (shutil.which("git") and (PROJECT / ".git").exists()):
        pytest.skip("needs a git checkout")
    return f"git+{PROJECT.as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_an_install_runs_the_main_job(origin, tmp_path):
    target = tmp_path / "installed"
    call(*PIP, "--target", target, origin(tmp_path))
    assert {path.name.partition("-")[0] for path in target.iterdir()} == {
        "affectune",
        "affectune_export",
        "bin",
    }

    # Under -S the libraries are found on the path, but not the checkout, which a .pth file adds.
    path = os.pathsep.join([str(target), *site.getsitepackages()])
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": path}}
    affectune = [sys.executable, "-S", target / "bin" / "affectune"]
    assert "tuned" in call(*affectune, "calibrate", "ann", "sim,seconds=60", **options)
    call(*affectune, "run", "sim,seconds=20", "--person=ann", "--device=pi4", "--out=ann.csv", **options)
    time, valence, arousal, *_ = (tmp_path / "ann.csv").read_text().splitlines()[-1].split(",")
    assert time == "20.0" and abs(float(valence)) <= 1 and abs(float(arousal)) <= 1
    texts = "ui/page/static/index.html", "ui/guide/prompts.toml", "board/unit.template"
    assert all(
        (target / "affectune" / name).is_file() for name in (*texts, "sources/face/blendshape_points.txt")
    )
    data = [path for kind in ("toml", "html", "css") for path in (PROJECT / "export").rglob(f"*.{kind}")]
    assert data and all((target / path.relative_to(PROJECT / "export")).is_file() for path in data)
    notice = (target / "affectune/starter/NOTICE").read_text()
    assert notice == (PROJECT / "tools/starter_notice.txt").read_text() and "Open Database License" in notice
    assert all(pool.name in notice for pool in target.glob("affectune/starter/*.pool.npz"))
    facts = next(target.glob("affectune-*/METADATA")).read_text()
    assert "License-Expression: Apache-2.0 AND ODbL-1.0 AND ODC-By-1.0 AND CC-BY-4.0" in facts
