"""Reading settings, and writing files whole or not at all, with nothing overwritten unasked."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from affectune.core.drafts import sync
from affectune.core.errors import AffectuneError

OPEN_FILES = Path("/proc/self/fd")


def read_toml(path: Path) -> dict[str, Any]:
    """Read a user's TOML file, with or without a byte order mark."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise AffectuneError(f"{path} is not TOML: {error}") from error


def checksum(content: bytes | IO[bytes]) -> str:
    """The SHA-256 of some bytes or of an open file, in hexadecimal."""
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    digest = hashlib.sha256()
    while block := content.read(1 << 16):
        digest.update(block)
    return digest.hexdigest()


def refuse_overwrite(path: Path, force: bool = False) -> None:
    """Refuse a file or folder that holds anything, unless `force`."""
    holds_data = any(path.iterdir()) if path.is_dir() else path.is_file() and path.stat().st_size > 0
    if holds_data and not force:
        raise AffectuneError(f"{path} already exists; choose another name, or add --force to replace it")


def make_private(path: Path) -> None:
    """Close a file, or a folder with all that it holds, to everyone but its owner."""
    for part in (path, *path.rglob("*")):
        part.chmod(0o700 if part.is_dir() else 0o600)


@contextmanager
def whole_file(path: Path, private: bool = False) -> Iterator[IO[bytes]]:
    """Yield a binary file that becomes `path`, whole, if the block succeeds. `private` is for the owner only.

    On Linux it has no name until then, so a kill leaves nothing. Where the file system cannot do that,
    it is written in plain sight, as NAME.XXXXXXXX.partial.
    """
    if path.exists() and not path.is_file():  # A pipe or a device must stay one.
        with path.open("wb") as file:
            yield file
        return
    path, mode = path.resolve(), 0o600 if private else 0o666
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name[:50]}.{os.urandom(4).hex()}.partial")
    nameless = _open_nameless(path.parent, mode)
    try:
        with open(partial, "xb", opener=lambda name, flags: nameless or os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless:  # Only with a `dir_fd` does Python ask Linux to follow the link.
                os.link(f"{OPEN_FILES}/{nameless}", partial, src_dir_fd=nameless)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync(path.parent)


def _open_nameless(folder: Path, mode: int) -> int | None:
    try:
        return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode) if OPEN_FILES.is_dir() else None
    except (AttributeError, OSError):
        return None


def write_atomic(path: Path, data: bytes, private: bool = False) -> None:
    """Write a file whole or not at all."""
    with whole_file(path, private) as file:
        file.write(data)


def write_all(descriptor: int, data: bytes) -> None:
    """Write without a buffer, so that a thread stuck here holds no lock that Python needs to exit."""
    while data:
        data = data[os.write(descriptor, data) :]
