"""What `doctor` looks at. Engines and drivers are tried in child processes, since they may crash or hang."""

import importlib.metadata
import importlib.util
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from affectune.core.errors import AffectuneError, install_command, require
from affectune.core.profiles import board_name, load_profile
from affectune.core.runtimes import import_engine, package_of
from affectune.model.engines import ENGINES
from affectune.model.folder import Model
from affectune.people.store import list_people, people_folder
from affectune.sources.face.download import landmarker_path
from affectune.sources.face.landmarker import Landmarker

PATIENCE_SECONDS = 120
LEAST_FREE_MB = 50
# `absent` matters only to those who need that part.
OK, ABSENT, FAILED = "ok", "absent", "FAILED"
# A child's exit status when it has refused with a remedy.
REFUSED = 3
JOIN = "join its group: sudo usermod -aG {} $USER, then log in again"


def examine(model: Path | None, device: str | None) -> Iterator[tuple[str, str, str]]:
    """Yield each part's name, state and description; one at a time, for the smallest board's memory."""
    profile, board = load_profile(device), board_name() or f"{platform.system()} on {platform.machine()}"
    # A Pi's 32-bit system may run on a 64-bit kernel, which is all that the machine's name tells.
    python = f"{sys.maxsize.bit_length() + 1}-bit Python {platform.python_version()}"
    settings = f"{profile.engine}, {profile.precision}, {profile.threads} thread(s)"
    yield "board", OK, f"{board}, {os.cpu_count()} cores, {python}; profile {profile.name} ({settings})"
    for engine in ENGINES:
        yield engine, *_check_engine(engine, model, device)
    for driver in ("audio", "face", "camera", "bluetooth", "liblsl", "serial"):
        yield driver, *_in_child([driver], "reinstall its driver, or do without it")
    yield "data", *_check_data_folder()


def _check_engine(engine: str, model: Path | None, device: str | None) -> tuple[str, str]:
    if not importlib.util.find_spec(package := package_of(engine)):
        return ABSENT, f"{package} is not installed; run: {install_command(engine)}"
    title = package.replace("_", "-")
    wanted = "'numpy<2' " * (package == "tflite_runtime") + title
    with suppress(importlib.metadata.PackageNotFoundError):
        title += f" {importlib.metadata.version(title)}"
    remedy = f"try another version: {sys.executable} -m pip install --upgrade {wanted}"
    state, text = _in_child([engine, str(model or ""), device or ""], remedy)
    return OK if state == OK else FAILED, f"{title}: {text}"


def _check_data_folder() -> tuple[str, str]:
    folder = people_folder().absolute()
    try:
        nearest = next(place for place in (folder, *folder.parents) if place.exists())
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"test")
        free, people = shutil.disk_usage(nearest).free / 1e6, len(list_people())
    except OSError as error:
        remedy = "mend its owner, or set AFFECTUNE_HOME to a folder of yours"
        return FAILED, f"cannot write in {folder} ({error.strerror}); {remedy}"
    if free < LEAST_FREE_MB:
        return FAILED, f"{folder} has {free:.0f} MB free; make room for {LEAST_FREE_MB} MB"
    return OK, f"{folder}, {people} calibrated, {free / 1000:.1f} GB free"


def _in_child(arguments: list[str], remedy: str) -> tuple[str, str]:
    """Run `_try` in a child process, and give the state and its words. `remedy` is for a breakdown."""
    command = [sys.executable, "-m", __name__, *arguments]
    try:
        done = subprocess.run(command, input=b"", capture_output=True, timeout=PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        return FAILED, f"it hangs for over {PATIENCE_SECONDS} s; {remedy}"
    if done.returncode < 0:
        return FAILED, f"it kills Python ({signal.strsignal(-done.returncode)}); {remedy}"
    if done.returncode in (0, REFUSED):
        return ABSENT if done.returncode else OK, _last_line(done.stdout)
    return FAILED, f"it fails ({_last_line(done.stderr) or f'status {done.returncode}'}); {remedy}"


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2]


def _try(part: str, model: str = "", device: str = "") -> str:
    """Use an engine or a driver, and say what was found."""
    from affectune.sources.live.drivers import driver_of

    match part:
        case "audio":
            if not (found := driver_of("mic").find()):
                raise AffectuneError(f"no microphone; plug one in, and {JOIN.format('audio')}")
            return f"{len(found)} microphone(s); `affectune devices mic` lists them"
        case "face":
            require("av", "face")
            landmarker = Landmarker()
            landmarker.detect(landmarker.pillow.new("RGB", (1, 1)))
            return f"the landmarker runs, from {landmarker_path()}"
        case "camera":
            if not (cameras := [path for _, path in driver_of("camera").find()]):
                raise AffectuneError("no USB camera is listed; plug one in, or give a pipe or a stream")
            if not os.access(cameras[0], os.R_OK | os.W_OK):
                raise AffectuneError(f"{cameras[0]} is closed to you; {JOIN.format('video')}")
            return f"{len(cameras)} camera(s); `affectune devices camera` lists them"
        case "bluetooth":
            driver_of("ble").find(seconds=0.5)
            return "the adapter can scan; `affectune devices ble` looks for straps"
        case "liblsl":
            return "version {}.{}".format(*divmod(driver_of("lsl").library().library_version(), 100))
        case "serial":
            if not (ports := [port.device for port in driver_of("serial").ports()]):
                raise AffectuneError("no serial port; plug the sensor's board in")
            if os.name == "posix" and not any(os.access(port, os.R_OK | os.W_OK) for port in ports):
                raise AffectuneError(f"{ports[0]} is closed to you; {JOIN.format('dialout')}")
            return f"{len(ports)} port(s); `affectune devices serial` lists them"
    try:
        import_engine(part)
    except AffectuneError as error:  # Installed, yet not importable: installing it again would not help.
        raise error.__cause__ or error from None
    provider = Model(model or None, part, load_profile(device or None)).profile.provider
    return "gives the model's known output" + f" on {provider}" * (part == "onnx")


if __name__ == "__main__":
    try:
        print("\n" + _try(*sys.argv[1:]))
    except AffectuneError as refusal:
        print("\n" + " ".join(str(refusal).split()))
        sys.exit(REFUSED)
