"""A model folder's files: sealed with checksums as they are written, and checked as they are read."""

import json
import threading
import weakref
from pathlib import Path
from typing import IO, Any

from affectune.core.errors import AffectuneError
from affectune.core.files import checksum, drafting, refuse_overwrite

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
MAX_FILE_BYTES = 1_000_000_000


def fingerprint(manifest: dict[str, Any]) -> str:
    """Covers every file too, through the checksums that the manifest lists."""
    covered = {key: value for key, value in manifest.items() if key != "fingerprint"}
    return checksum(json.dumps(covered, sort_keys=True).encode())[:16]


def network_file(name: str, engine: str, precision: str) -> str:
    """Of an encoder or a front end."""
    return f"{name}.{precision}.{engine}"


def refuse_target(folder: Path, force: bool) -> None:
    refuse_overwrite(folder, force)
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir()) and not (folder / MANIFEST).exists()):
        raise AffectuneError(
            f"{folder} is not a model, and --force replaces only models; choose another --out"
        )


def seal(folder: Path, manifest: dict[str, Any], files: dict[str, bytes]) -> None:
    """Write a model folder in one step, adding its checksums and fingerprint to the manifest.

    Only its owner may read it, since a pool holds people's features and ratings.
    """
    manifest = {**manifest, "files": {name: checksum(content) for name, content in files.items()}}
    text = json.dumps({**manifest, "fingerprint": fingerprint(manifest)}, indent=1) + "\n"
    with drafting(folder) as draft:
        draft.mkdir(0o700)
        for name, content in {**files, MANIFEST: text.encode()}.items():
            (draft / name).touch(0o600)
            (draft / name).write_bytes(content)


class ModelFiles:
    """Every file is held open, so a model that is replaced meanwhile cannot be mixed with this one."""

    def __init__(self, folder: Path) -> None:
        # Whoever reads a file holds the lock, as its position is shared.
        self.folder, self.lock = folder, threading.Lock()
        self._held: dict[str, IO[bytes]] = {}
        weakref.finalize(self, _close_all, self._held)
        self.manifest = self._read_manifest()
        for name in self.manifest["files"]:
            self._held[name] = self._path(name).open("rb")
            self.open(name)

    def open(self, name: str) -> IO[bytes]:
        """The checked file, from its start. It stays ours to close."""
        if name not in self._held:
            raise self._damaged(f"{name} is missing")
        file = self._held[name]
        file.seek(0)
        if checksum(file) != self.manifest["files"][name]:
            raise self._damaged(f"{name} fails its checksum")
        file.seek(0)
        return file

    def read(self, name: str) -> bytes:
        with self.lock:
            return self.open(name).read()

    def _damaged(self, cause: str) -> AffectuneError:
        return AffectuneError(f"the model {self.folder} is damaged: {cause}; copy or train it again")

    def _path(self, name: str) -> Path:
        path = self.folder / name
        if path.resolve().parent != self.folder.resolve():
            raise self._damaged(f"{name} lies outside it")
        if not path.is_file():
            raise self._damaged(f"{name} is missing")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise self._damaged(f"{name} is over {MAX_FILE_BYTES:,} bytes")
        return path

    def _read_manifest(self) -> dict[str, Any]:
        if not (self.folder / MANIFEST).is_file():
            raise AffectuneError(
                f"{self.folder} has no {MANIFEST}; give a folder written by `affectune train`"
            )
        try:
            manifest = json.loads(self._path(MANIFEST).read_bytes())
            version, stated = manifest["format"], manifest["fingerprint"]
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise self._damaged(f"{MANIFEST} cannot be read") from error
        if version not in range(1, FORMAT_VERSION + 1):
            raise AffectuneError(
                f"the model {self.folder} has format {version}; upgrade affectune to open it"
            )
        if stated != fingerprint(manifest):
            raise self._damaged(f"{MANIFEST} was altered")
        return manifest


def _close_all(files: dict[str, IO[bytes]]) -> None:
    for file in files.values():
        file.close()
