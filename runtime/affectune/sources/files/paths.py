"""Files on disk and files inside a zip, which are read alike."""

import gzip
import io
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any, TextIO

from affectune.core.errors import AffectuneError, require
from affectune.core.text import printable
from affectune.sources.limits import MAX_FILE_BYTES, MAX_LINE_CHARS, MAX_UNPACKED_BYTES, MAX_ZIP_MEMBERS

# What operating systems and editors leave in folders.
HIDDEN = (".", "__MACOSX", "~$", "Thumbs.db", "desktop.ini")
DEEPEST = 16
ZIP_ENTRY = b"PK\1\2"
# Other methods than these can expand a few bytes without bound in a single read.
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class LimitError(AffectuneError):
    """A zip is over a limit. Unpacked it would be read whole, so none of its files is left out instead."""


@dataclass(frozen=True)
class Zipped:
    """A path inside a zip. Nothing is unpacked to disk, so a member's name leads nowhere."""

    holder: "File"
    inner: PurePosixPath
    archive: zipfile.ZipFile = field(compare=False)
    members: dict[PurePosixPath, zipfile.ZipInfo] = field(compare=False)
    folders: dict[PurePosixPath, set[str]] = field(compare=False)
    # For each limit, what each file has taken of it. The zips inside a zip share this.
    taken: dict[str, dict[str, int]] = field(compare=False)

    def __str__(self) -> str:
        return "/".join([str(self.holder), *self.inner.parts])

    def __truediv__(self, name: str) -> "Zipped":
        return replace(self, inner=self.inner / name)

    def __getattr__(self, part: str) -> Any:
        """Give `name`, `stem` and `suffix` as a Path does."""
        return getattr(self.inner, part)

    @property
    def parent(self) -> "Zipped":
        return replace(self, inner=self.inner.parent)

    def is_file(self) -> bool:
        return self.inner in self.members

    def is_dir(self) -> bool:
        return self.inner in self.folders

    def iterdir(self) -> Iterator["Zipped"]:
        return (self / name for name in self.folders.get(self.inner, ()))


File = Path | Zipped


@contextmanager
def reading(path: File, kind: str, remedy: str = "export it again") -> Iterator[None]:
    """Turn whatever a damaged file makes a library raise or warn into one line for the user."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except AffectuneError:
        raise
    except Exception as error:
        cause = printable(str(error)[:200]) or type(error).__name__
        raise AffectuneError(f"cannot read {path} as {kind} ({cause}); {remedy}") from error


def _take(taken: dict[str, dict[str, int]], path: File, amount: int, limit: int, what: str) -> None:
    taken[what][str(path)] = amount
    if sum(taken[what].values()) > limit:
        raise LimitError(f"{on_disk(path)} is over the limit of {what}; unpack it and name the folder")


def open_zip(path: File) -> Zipped:
    """Open a zip, within the limits, and give its top folder."""
    if isinstance(path, Zipped) and isinstance(path.holder, Zipped):
        raise AffectuneError(f"{path} is a zip in a zip in a zip; unpack it and name the folder")
    taken = path.taken if isinstance(path, Zipped) else defaultdict(dict)
    content, most_files = seekable(path), f"{MAX_ZIP_MEMBERS:,} files"
    if isinstance(content, io.BytesIO):  # Listing a file takes ten times the bytes of its entry.
        _take(taken, path, content.getvalue().count(ZIP_ENTRY), MAX_ZIP_MEMBERS, most_files)
    with reading(path, "a zip", "download it again"):
        archive = zipfile.ZipFile(content)
    _take(taken, path, len(archive.filelist), MAX_ZIP_MEMBERS, most_files)
    zips = sum(info.file_size for info in archive.filelist if info.filename.lower().endswith(".zip"))
    _take(taken, path, zips, MAX_UNPACKED_BYTES, f"{MAX_UNPACKED_BYTES >> 20} MB of zips")
    members, folders = {}, {PurePosixPath(): set[str]()}
    for info in archive.filelist:
        parts = [part for part in info.filename.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        if parts and len(parts) <= DEEPEST and not info.is_dir():
            members[inner := PurePosixPath(*parts)] = info
            for each in (inner, *inner.parents[:-1]):
                folders.setdefault(each.parent, set()).add(each.name)
    return Zipped(path, PurePosixPath(), archive, members, folders, taken)


def on_disk(path: File) -> Path:
    """Give the file itself, or the zip that holds it."""
    return on_disk(path.holder) if isinstance(path, Zipped) else path


def visible(folder: File) -> list[File]:
    """List a folder by name, without hidden files. A file lists nothing."""
    entries: list[File] = [*folder.iterdir()] if folder.is_dir() else []
    return sorted((path for path in entries if not path.name.startswith(HIDDEN)), key=lambda path: path.name)


def size_of(path: File) -> int:
    return path.members[path.inner].file_size if isinstance(path, Zipped) else path.stat().st_size


def check_file(path: File, limit: int = MAX_FILE_BYTES) -> None:
    """Refuse anything but a plain file of at most `limit` bytes."""
    if not path.is_file():
        problem = "is not a plain file" if isinstance(path, Path) and path.exists() else "does not exist"
        raise AffectuneError(f"{path} {problem}; check the name")
    if isinstance(path, Zipped) and path.members[path.inner].compress_type not in ZIP_METHODS:
        raise AffectuneError(f"{path} is packed in an unusual way; unpack the archive and name the folder")
    if isinstance(path, Zipped) and size_of(path) > MAX_UNPACKED_BYTES:
        raise LimitError(f"{path} is over the limit of {MAX_UNPACKED_BYTES >> 20} MB; unpack the archive")
    if size_of(path) > limit:
        raise AffectuneError(f"{path} is over the limit of {limit >> 20:,} MB; split it")


@contextmanager
def open_bytes(path: File) -> Iterator[IO[bytes]]:
    """Open a file for reading, and unpack it on the way if it ends in .gz."""
    check_file(path)
    try:
        with path.open("rb") if isinstance(path, Path) else _open_member(path) as file:
            yield gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file  # type: ignore[misc]
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise AffectuneError(f"{path} is damaged ({error}); download it again") from error


def _open_member(path: Zipped) -> IO[bytes]:
    with reading(path, "part of a zip", "if that is encrypted, unpack it yourself"):
        return path.archive.open(path.members[path.inner])


def seekable(path: File) -> Path | io.BytesIO:
    """Give a file to a library that moves about in it. One in a zip is loaded, where seeking is slow."""
    with open_bytes(path) as file:
        if isinstance(path, Path):
            return path
        limit = 2 * MAX_UNPACKED_BYTES
        _take(path.taken, path, size_of(path), limit, f"{limit >> 20} MB of sound and device files")
        return io.BytesIO(file.read())


def open_source(path: File) -> IO[bytes]:
    """Open a file so that libsndfile or PyAV can seek in it."""
    opened = seekable(path)
    return opened.open("rb", 0) if isinstance(opened, Path) else opened


def open_media(source: Any, extra: str, **arguments: Any) -> Any:
    """Open sound or video with PyAV, which the named extra installs."""
    av = require("av", extra)
    # Older releases refuse a title that is not UTF-8, and newer ones have no such option.
    lenient = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    return av.open(source, "r", **lenient, **arguments)


@contextmanager
def open_text(path: File) -> Iterator[TextIO]:
    """Open a file as UTF-8, and refuse other bytes."""
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, "utf-8-sig") as text:
            yield text
    except UnicodeDecodeError as error:
        cause = f"{path} is not UTF-8 text (it holds the byte {error.object[error.start]:#04x})"
        raise AffectuneError(f'{cause}; save it again as "CSV UTF-8"') from None


def first_lines(path: File, count: int) -> list[str]:
    """Read up to `count` lines, without their ends, from a file's first megabyte."""
    lines, room = list[str](), MAX_LINE_CHARS
    with open_text(path) as file:
        while len(lines) < count and (line := file.readline(room)):
            lines.append(line.removesuffix("\n"))
            room -= len(line)
    return lines
