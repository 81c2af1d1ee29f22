"""Run the built wheel as a Cortex-A53 under qemu, with both engines, and compare with this machine.

    python tools/check_arm.py

Needs Debian's apt and qemu-user-static. Nothing is installed outside a temporary folder.
Emulation shows that the results are right. It says nothing of speed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

PROJECT = Path(__file__).parents[1]
TOLERANCE = 1e-3
FACES = Path(os.environ.get("AFFECTUNE_DATA", PROJECT.parent / "shared" / "data")) / "faces"
# FFmpeg rounds colours in another way on ARM, and a level here and there moves the mesh.
VIDEO_TOLERANCE = 0.05
# Both engines read this file to choose their kernels, and crash on an x86 one.
CPUINFO = """\
processor\t: 0
BogoMIPS\t: 38.40
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd03
CPU revision\t: 4

"""
# Each engine calibrates and runs in both precisions, the learned front end and the voice check included.
CASES = [(engine, device) for engine in ("onnx", "tflite") for device in ("pi4", "pi-zero-2w")]


def call(*command: object, **environment: str) -> str:
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env={**os.environ, **environment}
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def unpack_debian(scratch: Path, root: Path) -> str:
    """Unpack Debian's arm64 Python into `root`, with package lists of our own. Gives its version."""
    for folder in ("lists/partial", "cache/archives/partial"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures::": "arm64",
        "Acquire::Languages": "none",
        "Dir::State::lists": scratch / "lists",
        "Dir::State::status": scratch / "status",
        "Dir::Cache": scratch / "cache",
        "Debug::NoLocking": 1,
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    call(*apt, "update")
    call(*apt, "install", "-y", "--download-only", "--no-install-recommends", "python3", "libstdc++6")
    for package in (scratch / "cache/archives").glob("*.deb"):
        call("dpkg-deb", "-x", package, root)
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text(CPUINFO)
    return (root / "usr/bin/python3").resolve().name.removeprefix("python")


def install_wheel(scratch: Path, version: str) -> Path:
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", scratch, PROJECT)
    [wheel] = scratch.glob("*.whl")
    target = ["--python-platform", "aarch64-manylinux_2_35", "--python-version", version]
    uv = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable, "--only-binary", ":all:"]
    call(*uv, *target, "--target", scratch / "packages", f"{wheel}[face]")
    return scratch / "packages"


def face_differs(scratch: Path, commands: list[list]) -> bool:
    """Compare the face's readings of one video, and of the measures that this machine took from it."""
    os.environ["AFFECTUNE_FACE_LANDMARKER"] = str(FACES / "face_landmarker.task")
    call(*commands[0], "record", scratch / "face", video := f"face={FACES}/speaking.mp4")
    cases = [(scratch / "face", *case, TOLERANCE) for case in CASES[::3]] + [
        (video, *CASES[2], VIDEO_TOLERANCE)
    ]
    failed = False
    for source, engine, device, tolerance in cases:
        texts = (
            call(*command, "run", source, "--engine", engine, "--device", device) for command in commands
        )
        here, arm = (np.genfromtxt(text.splitlines()[1:], delimiter=",", usecols=range(5)) for text in texts)
        failed |= not (apart := np.abs(here - arm).max()) <= tolerance
        print(f"  {Path(source).name}, {engine} on {device}: at most {apart:.1e} from here", flush=True)
    return failed


def main() -> None:
    if not (qemu := shutil.which("qemu-aarch64-static")):
        sys.exit("qemu is missing; run: sudo apt install qemu-user-static")
    with tempfile.TemporaryDirectory() as name:
        scratch, root = Path(name), Path(name) / "root"
        packages = install_wheel(scratch, unpack_debian(scratch, root))
        emulated = [qemu, "-L", root, "-cpu", "cortex-a53", "-E", f"PYTHONPATH={packages}"]
        emulated += ["-U", "OPENBLAS_CORETYPE", root / "usr/bin/python3"]
        machine = call(
            *emulated, "-c", "import platform; print(platform.machine(), platform.python_version())"
        )
        print(f"The wheel, on {machine.strip()} as a Cortex-A53:", flush=True)

        here = [sys.executable, "-m", "affectune"]
        call(*here, "record", scratch / "rated", "sim,seconds=60")
        call(*here, "record", scratch / "later", "sim:1,seconds=30")
        failed = 0
        for engine, device in CASES:
            rows = []
            for place, command in (("here", here), ("arm", [*emulated, "-m", "affectune"])):
                home = str(scratch / f"{place}-{engine}-{device}")
                options = ["--engine", engine, "--device", device]
                call(*command, "calibrate", "ann", scratch / "rated", *options, AFFECTUNE_HOME=home)
                text = call(*command, "run", scratch / "later", "--person=ann", *options, AFFECTUNE_HOME=home)
                rows.append(np.genfromtxt(text.splitlines(), delimiter=",", skip_header=1, usecols=range(9)))
            same_gaps = np.array_equal(*map(np.isnan, rows)) and np.isfinite(rows[0][-1]).all()
            apart = np.nanmax(np.abs(rows[0] - rows[1])) if same_gaps else np.inf
            failed += apart > TOLERANCE
            print(f"  {engine} on {device}: {len(rows[1])} rows, at most {apart:.1e} from here", flush=True)
        if FACES.is_dir():
            failed += face_differs(scratch, [here, [*emulated, "-m", "affectune"]])
        else:
            print(f"  the face is not checked, as {FACES} is absent")
    if failed:
        sys.exit("ARM and this machine differ by too much")


if __name__ == "__main__":
    main()
