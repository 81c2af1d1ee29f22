"""Check the ends of what the project supports.

    python tools/check_versions.py [wheels] [lowest] [newest] [3.10] [tflite-runtime] [-- PYTEST ARGUMENTS]

`wheels` resolves the device's extras to aarch64 wheels for each Python. The others run the device package's
tests in a fresh environment without torch, on a Python from pyenv, micromamba or uv. `lowest` has the oldest
release of each dependency that pyproject.toml allows, and `newest` the latest, on the latest Python.
"""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]
# The last is the newest for which both engines have wheels.
PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
# JetPack 6 has the oldest C library among the boards.
PLATFORM = "aarch64-manylinux_2_35"
TEST_TOOLS = ["pytest", "hypothesis", "playwright", "pytest-xdist", "scipy", "pandas", "pillow"]
ENVIRONMENTS = {
    "lowest": (
        "3.10",
        [f"{PROJECT}[live,face,files,plot,pandas]", "numpy<2", "--resolution=lowest-direct"],
    ),
    "3.10": ("3.10", [f"{PROJECT}[live,face,files,plot]"]),
    "newest": (PYTHONS[-1], [f"{PROJECT}[live,face,files,plot,pandas]"]),
    "tflite-runtime": ("3.11", [f"{PROJECT}[live,files,plot]", "tflite-runtime", "numpy==1.26.*"]),
}
# The workstation's package and commands, and the wheel's own test.
NOT_ON_THE_DEVICE = [
    "export",
    "test_install.py",
    *(f"cli/test_{name}.py" for name in ("train", "evaluate", "hypergraph")),
]
# NumPy 1.26 holds pyxdf at 1.16, which cannot follow a clock reset; such a file is refused there.
LEFT_OUT = {name: ["-k", "not clock_resets"] for name in ("lowest", "tflite-runtime")}


def check_wheels() -> bool:
    resolved = True
    for version in PYTHONS:
        target = ["--python-platform", PLATFORM, "--python-version", version, "--only-binary", ":all:"]
        # bioread needs it. It is plain Python, and has no wheel.
        target += ["--no-binary", "docopt"]
        extras = [f"--extra={extra}" for extra in ("live", "face", "files")]
        with tempfile.TemporaryDirectory() as folder:
            pins = Path(folder) / "pins.txt"
            command = [*UV, "pip", "compile", PROJECT / "pyproject.toml", *target, *extras, "-o", pins]
            if subprocess.run(command).returncode:
                resolved = False
                continue
            main = [
                pin
                for pin in pins.read_text().split()
                if pin.startswith(("numpy=", "onnxruntime=", "ai-edge-litert="))
            ]
        print(f"aarch64, Python {version}: all wheels, with {', '.join(main)}", flush=True)
    return resolved


def find_python(version: str, scratch: Path) -> Path | str:
    """An interpreter's path; or else its version, which uv then finds or downloads."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    if found := next(pyenv.glob(f"versions/{version}.*/bin/python"), None):
        return found
    if not shutil.which("micromamba"):
        return version
    subprocess.run(
        ["micromamba", "create", "-qy", "-p", scratch, "-c", "conda-forge", f"python={version}"], check=True
    )
    return scratch / "bin" / "python"


def check_tests(name: str, arguments: list[str]) -> bool:
    version, packages = ENVIRONMENTS[name]
    ignored = [f"--ignore=tests/{path}" for path in NOT_ON_THE_DEVICE]
    # The releases of pylsl that go with NumPy 1.26 bring no liblsl, so they borrow this environment's.
    liblsl = importlib.metadata.distribution("pylsl").locate_file("pylsl/lib/liblsl.so")
    os.environ.setdefault("PYLSL_LIB", str(liblsl))
    with tempfile.TemporaryDirectory() as folder:
        interpreter = find_python(version, Path(folder) / "python")
        python = Path(folder) / "venv" / "bin" / "python"
        commands = [
            [*UV, "venv", "--python", interpreter, python.parents[1]],
            [*UV, "pip", "install", "--python", python, "--editable", *packages],
            # What is there stays at its version.
            [*UV, "pip", "install", "--python", python, *TEST_TOOLS],
            [
                python,
                "-m",
                "pytest",
                "-q",
                "-p",
                "no:cacheprovider",
                *ignored,
                *LEFT_OUT.get(name, ()),
                *arguments,
            ],
        ]
        print(f"The device package's tests on {name}:", flush=True)
        return not any(subprocess.run(command, cwd=PROJECT).returncode for command in commands)


def main() -> None:
    words = [*sys.argv[1:], "--"]
    names, arguments = words[: words.index("--")], words[words.index("--") + 1 : -1]
    if set(names) - {"wheels", *ENVIRONMENTS}:
        sys.exit(__doc__)
    failed = [
        name
        for name in names or ["wheels", *ENVIRONMENTS]
        if not (check_wheels() if name == "wheels" else check_tests(name, arguments))
    ]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
