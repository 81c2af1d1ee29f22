"""What a board asks of the runtime. No NumPy here: the command line reads a profile to set BLAS's threads."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.core.files import typed_path
from affectune.core.settings import checked, choice, number, read_toml

FORMAT_VERSION = 1
CPU = "CPUExecutionProvider"
DEVICE_TREE = Path("/proc/device-tree/model")
MAX_FILE_BYTES = 100_000


@dataclass(frozen=True)
class Profile:
    """A board's engine, precision and budgets. `device_profiles/desktop.toml` explains each field."""

    name: str = "desktop"
    boards: tuple[str, ...] = ()
    engine: str = choice("onnx", "onnx", "tflite")
    provider: str = CPU
    threads: int = number(1, 1, 256)
    precision: str = choice("float", "float", "int8")
    pool_bytes: int = number(64_000_000, 0, 10**12)
    cpu_percent: int = number(10, 1, 25_600)
    memory_mb: int = number(250, 1, 10**7)
    camera_percent: int = number(10, 0, 25_600)
    camera_mb: int = number(60, 0, 10**7)

    def with_cameras(self, count: int) -> "Profile":
        """Give the profile with the budgets of a reading that has so many cameras."""
        cpu, memory = self.cpu_percent + count * self.camera_percent, self.memory_mb + count * self.camera_mb
        return replace(self, cpu_percent=cpu, memory_mb=memory)


def shipped() -> dict[str, Path]:
    """Our own profiles' files by name. A wheel holds them inside the package, and a checkout at its top."""
    inside = Path(__file__).parents[1] / "device_profiles"
    folder = inside if inside.is_dir() else Path(__file__).parents[3] / inside.name
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def board_name() -> str:
    """What the device tree calls this machine; empty where there is none."""
    try:
        return DEVICE_TREE.read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""


def load_profile(device: str | Path | None = None) -> Profile:
    """A shipped profile by name, the user's own file, or else the one that best fits this board."""
    if device is None:
        if not (board := board_name()):
            return Profile()
        profiles = map(_read, shipped().values())
        fits = {part: profile for profile in profiles for part in profile.boards if part in board}
        return fits[max(fits, key=len)] if fits else Profile()
    for name, path in shipped().items():
        if _plain(name) == _plain(str(device)):
            return _read(path)
    if not (path := typed_path(device)).is_file():
        raise AffectuneError(f"there is no profile {device}; give a TOML file, or {', '.join(shipped())}")
    return _read(path)


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()


def _read(path: Path) -> Profile:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise AffectuneError(f"{path} is over {MAX_FILE_BYTES:,} bytes, so it is no profile")
    given = read_toml(path)
    if (version := given.pop("format", FORMAT_VERSION)) != FORMAT_VERSION:
        raise AffectuneError(f"the profile {path} has format {version}; upgrade affectune to read it")
    profile = Profile(**{"name": path.stem, **checked(Profile, given, path)})
    if profile.provider != CPU and profile.engine != "onnx":
        raise AffectuneError(f'{path}: {profile.provider} belongs to ONNX Runtime; set engine = "onnx"')
    return profile
