"""Files on disk and files inside a zip, which are read alike."""

import gzip
import io
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, TextIO

from affectune.core.errors import AffectuneError
from affectune.sources.limits import MAX_FILE_BYTES, MAX_LINE_CHARS, MAX_UNPACKED_BYTES, MAX_ZIP_MEMBERS

# What operating systems and editors leave in folders.
HIDDEN = (".", "__MACOSX", "~$", "Thumbs.db", "desktop.ini")
TOP = PurePosixPath()
DEEPEST = 16
ZIP_ENTRY = b"PK\1\2"
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


class LimitError(AffectuneError):
    """A whole zip is over a limit, so leaving out one of its files would not help."""


@dataclass(frozen=True)
class Zipped:
    """As much of a Path as reading needs. Nothing is unpacked to disk, so a member's name leads nowhere."""

    holder: "File"
    inner: PurePosixPath
    archive: zipfile.ZipFile = field(compare=False)
    members: Mapping[PurePosixPath, zipfile.ZipInfo] = field(compare=False)
    folders: Mapping[PurePosixPath, set[str]] = field(compare=False)
    # Shared with the zips inside it: the files that each lists, and the bytes of each member held in memory.
    listed: dict[str, int] = field(compare=False)
    loaded: dict[str, int] = field(compare=False)

    def __str__(self) -> str:
        return "/".join([str(self.holder), *self.inner.parts])

    def __truediv__(self, name: str) -> "Zipped":
        return replace(self, inner=self.inner / name)

    @property
    def name(self) -> str:
        return self.inner.name

    @property
    def stem(self) -> str:
        return self.inner.stem

    @property
    def suffix(self) -> str:
        return self.inner.suffix

    @property
    def parent(self) -> "Zipped":
        return replace(self, inner=self.inner.parent)

    def is_file(self) -> bool:
        return self.inner in self.members

    def is_dir(self) -> bool:
        return self.inner in self.folders

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def iterdir(self) -> Iterator["Zipped"]:
        return (self / name for name in self.folders.get(self.inner, ()))


File = Path | Zipped


def open_zip(path: File) -> Zipped:
    """The zip's top folder."""
    if isinstance(path, Zipped) and isinstance(path.holder, Zipped):
        raise AffectuneError(f"{path} is a zip in a zip in a zip; unpack it and name the folder")
    listed, loaded = (path.listed, path.loaded) if isinstance(path, Zipped) else ({}, {})
    content = seekable(path)
    if isinstance(content, io.BytesIO):  # Listing a file takes ten times the bytes of its entry.
        _count_files(path, listed, content.getvalue().count(ZIP_ENTRY))
    try:
        archive = zipfile.ZipFile(content)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise AffectuneError(f"cannot read {path} as a zip ({error}); download it again") from error
    _count_files(path, listed, len(archive.filelist))
    if (
        sum(info.file_size for info in archive.filelist if info.filename.lower().endswith(".zip"))
        > MAX_UNPACKED_BYTES
    ):
        raise AffectuneError(
            f"the zips in {path} are over the limit of {MAX_UNPACKED_BYTES >> 20} MB; unpack it"
        )
    members, folders = {}, defaultdict(set, {TOP: set[str]()})
    for info in archive.filelist:
        parts = [part for part in info.filename.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        if parts and len(parts) <= DEEPEST and not info.is_dir():
            members[inner := PurePosixPath(*parts)] = info
            for each in (inner, *inner.parents[:-1]):
                folders[each.parent].add(each.name)
    return Zipped(path, TOP, archive, members, dict(folders), listed, loaded)


def _count_files(path: File, listed: dict[str, int], count: int) -> None:
    listed[str(path)] = count
    if sum(listed.values()) > MAX_ZIP_MEMBERS:
        raise LimitError(f"{on_disk(path)} is over the limit of {MAX_ZIP_MEMBERS:,} files; unpack it")


def on_disk(path: File) -> Path:
    """The file itself, or the zip that holds it."""
    return on_disk(path.holder) if isinstance(path, Zipped) else path


def visible(folder: File) -> list[File]:
    entries: list[File] = [path for path in folder.iterdir() if not path.name.startswith(HIDDEN)]
    return sorted(entries, key=lambda path: path.name)


def size_of(path: File) -> int:
    return path.members[path.inner].file_size if isinstance(path, Zipped) else path.stat().st_size


def check_file(path: File, limit: int = MAX_FILE_BYTES) -> None:
    if not path.is_file():
        problem = "is not a plain file" if path.exists() else "does not exist"
        raise AffectuneError(f"{path} {problem}; check the name")
    # Other methods than these can expand a few bytes without bound in a single read.
    if isinstance(path, Zipped) and (
        size_of(path) > MAX_UNPACKED_BYTES
        or path.members[path.inner].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    ):
        raise AffectuneError(
            f"{path} is over the limit of {MAX_UNPACKED_BYTES >> 20:,} MB, "
            "or packed in an unusual way; unpack the archive and name the folder"
        )
    if size_of(path) > limit:
        raise AffectuneError(f"{path} is over the limit of {limit >> 20:,} MB; split it")


@contextmanager
def open_bytes(path: File) -> Iterator[IO[bytes]]:
    check_file(path)
    try:
        with path.open("rb") if isinstance(path, Path) else _open_member(path) as file:
            if path.suffix.lower() == ".gz":
                with gzip.open(file) as unpacked:
                    yield unpacked  # type: ignore[misc]
            else:
                yield file
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise AffectuneError(f"{path} is damaged ({error}); download it again") from error


def _open_member(path: Zipped) -> IO[bytes]:
    try:
        return path.archive.open(path.members[path.inner])
    except (RuntimeError, ValueError, OSError) as error:
        raise AffectuneError(f"{path} is encrypted or damaged; unpack the archive yourself") from error


def seekable(path: File) -> Path | io.BytesIO:
    """For a library that moves about in a file, which is slow inside a zip."""
    with open_bytes(path) as file:
        if isinstance(path, Path):
            return path
        path.loaded[str(path)] = size_of(path)
        if sum(path.loaded.values()) > 2 * MAX_UNPACKED_BYTES:
            raise LimitError(
                f"{on_disk(path)} is over the limit of {MAX_UNPACKED_BYTES >> 19} MB of sound and "
                "device files; unpack it and name the folder"
            )
        return io.BytesIO(file.read())


@contextmanager
def open_text(path: File) -> Iterator[TextIO]:
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, "utf-8-sig") as text:
            yield text
    except UnicodeDecodeError as error:
        raise AffectuneError(
            f"{path} is not UTF-8 text (it holds the byte {error.object[error.start]:#04x}); "
            'save it again as "CSV UTF-8"'
        ) from None


def first_bytes(path: File, count: int = 4096) -> bytes:
    with open_bytes(path) as file:
        return file.read(count).removeprefix(b"\xef\xbb\xbf")


def first_lines(
    path: File,
    count: int,
    room: int = MAX_LINE_CHARS,
    opener: Callable[[File], AbstractContextManager[TextIO]] = open_text,
) -> list[str]:
    """Up to `count` lines; fewer, once they fill `room` characters."""
    with opener(path) as file:
        lines: list[str] = []
        while len(lines) < count and room > 0 and (line := file.readline(MAX_LINE_CHARS)):
            lines.append(line)
            room -= len(line)
    return lines
