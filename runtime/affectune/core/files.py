"""Writing files and folders whole or not at all, with nothing overwritten unasked.

A file has no name until it is whole. A folder is built in a draft, which is locked while its maker lives,
so that one which a kill or a power cut left is known at once.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from affectune.core.errors import AffectuneError

OPEN_FILES = Path("/proc/self/fd")
PREFIX = ".affectune-draft-"
# Linux's constants for renameat2.
AT_FDCWD, RENAME_EXCHANGE = -100, 2


def typed_path(text: str | Path) -> Path:
    """Give the path that a user typed. Unlike in pathlib, `~draft.csv` is a file if it is no user's name."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def home_folder() -> Path:
    """Give the folder in which people and the face landmarker are kept."""
    if (home := os.environ.get("AFFECTUNE_HOME")) is not None:
        # An unset shell variable must not turn a command for a scratch folder on the real people.
        if not home.strip():
            raise AffectuneError("AFFECTUNE_HOME is empty; give it a folder, or unset it for the usual one")
        return typed_path(home)
    from platformdirs import user_data_path

    return user_data_path("affectune", appauthor=False)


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


class Draft:
    """A new, private, hidden folder in `parent`. `discard`, or leaving its `with` block, deletes it."""

    def __init__(self, parent: Path) -> None:
        clear_abandoned(parent)
        while True:
            self.path = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
            self._lock = _lock(self.path, wait=True)
            # Another process may have taken it for abandoned just before it was locked.
            if self.path.exists():
                return
            self.discard()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.discard()

    def discard(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def clear_abandoned(parent: Path, pattern: str = f"{PREFIX}*") -> None:
    """Delete the drafts in `parent` whose makers are gone."""
    for path in parent.glob(pattern):
        if (lock := _lock(path, wait=False)) is not None:
            shutil.rmtree(path, ignore_errors=True)
            os.close(lock)


def _lock(folder: Path, wait: bool) -> int | None:
    """A descriptor that holds the folder's lock; None if another has it, or it cannot be locked."""
    try:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
    except (ImportError, OSError):
        return None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        return None
    return descriptor


def sync(path: Path) -> None:
    """Put a file, or a folder's list of names, on the disk."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def publish(built: Path, path: Path, replace_folder: bool = False) -> None:
    """Give a finished file or folder its real name. The old or the new is there at every instant."""
    for part in (*built.rglob("*"), built):
        sync(part)
    if replace_folder and path.is_dir() and built.is_dir():
        _exchange(built, path)
    else:
        built.replace(path)
    sync(path.parent)


def _exchange(built: Path, path: Path) -> None:
    """Swap two folders, since a rename cannot replace one that holds files. Linux does it in one step."""
    import ctypes

    swap = getattr(ctypes.CDLL(None), "renameat2", None) if os.name == "posix" else None
    if swap and not swap(AT_FDCWD, bytes(built), AT_FDCWD, bytes(path), RENAME_EXCHANGE):
        return
    # Elsewhere it takes two. The old one waits in plain sight, where nothing clears it away.
    aside = path.with_name(f"{path.name}.replaced-{os.urandom(3).hex()}")
    try:
        path.rename(aside)
        built.rename(path)
    finally:
        if aside.exists():
            aside.rename(built if path.exists() else path)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a hidden place to build a file or folder, which becomes `path` if the block succeeds."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with Draft(path.parent) as scratch:
        yield scratch / "new"
        publish(scratch / "new", path, replace_folder=True)
