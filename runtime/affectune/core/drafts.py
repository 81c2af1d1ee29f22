"""Hidden folders in which something is built, until it takes its real name in one step.

A draft is locked while its maker lives, so one that a kill or a power cut left is known at once.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PREFIX = ".affectune-draft-"
# Linux's constants for renameat2.
AT_FDCWD, RENAME_EXCHANGE = -100, 2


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
