"""A person as one zip file, to move them between machines."""

import filecmp
import itertools
import json
import os
import shutil
import time
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from affectune.core.errors import AffectuneError
from affectune.core.files import PREFIX, Draft, clear_abandoned, make_private, publish, sync, whole_file
from affectune.diary import store as diary
from affectune.people.recordings import merge_recording
from affectune.people.store import CALIBRATION, CORRECTION, FORMAT_VERSION, LABELS_FILE, MARKER, Person

MAX_UNPACKED_BYTES = 4_000_000_000
MAX_FILES = 100_000
MAX_MARKER_BYTES = 200 * MAX_FILES


def export_person(person: Person, path: Path) -> None:
    """Write a person's folder to a zip file, without what is hidden: caches and unfinished drafts."""
    files = {file.relative_to(person.folder).as_posix(): file for file in _visible_files(person.folder)}
    files = {name: file for name, file in files.items() if name not in (MARKER, diary.JOURNAL)}
    # A zip's own times are local and coarse, and these decide which ratings are newer.
    rated_at = {name: file.stat().st_mtime for name, file in files.items() if file.name == LABELS_FILE}
    marker = {"format": FORMAT_VERSION, "name": person.name, "rated_at": rated_at}
    clear_abandoned(path.parent)  # 0.2.0 built its exports in a draft.
    with (
        diary.opened(person.folder),  # No run changes it while it is open.
        whole_file(path, private=True) as out,
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
    ):
        archive.writestr(MARKER, json.dumps(marker))
        for name, file in files.items():
            archive.write(file, name)


def import_person(path: Path, name: str | None, merge: bool) -> Person:
    """Store an exported person under `name`, or their own, all at once. `merge` adds to one who exists."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = _checked_members(archive, path)
            with archive.open(MARKER) as file:
                marker = json.loads(file.read(MAX_MARKER_BYTES))
            if marker["format"] != FORMAT_VERSION:
                raise AffectuneError(f"{path} has format {marker['format']}; upgrade affectune to open it")
            person = Person(marker["name"] if name is None else name)
            if person.recordings() and not merge:
                raise AffectuneError(f"{person.name} exists here; give another --name, or --merge to add")
            unpacked = person.draft()
            try:
                _unpack(archive, members, dict(marker.get("rated_at", {})), unpacked)
                # Outside the person's folder, which is swapped whole.
                with Draft(person.folder.resolve().parent) as draft, diary.merged(person.folder, unpacked):
                    _swap_in(unpacked, draft / "merged", person.folder.resolve())
            finally:
                person.abandon(unpacked)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError, RuntimeError) as error:
        cause = f"{path} is no whole `affectune people export` ({error})"
        raise AffectuneError(f"{cause}; export it again") from error
    return person


def _visible_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.glob("[!.]*")):
        if path.is_dir():
            yield from _visible_files(path)
        elif path.is_file():
            yield path


def _checked_members(archive: zipfile.ZipFile, path: Path) -> list[zipfile.ZipInfo]:
    """The files to unpack. Refuses too many, and any that is hidden or would land outside the folder."""
    parts = archive.infolist()
    if len(parts) > MAX_FILES or sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
        raise AffectuneError(f"{path} unpacks to over {MAX_FILES:,} files or {MAX_UNPACKED_BYTES:,} bytes")
    members = [part for part in parts if part.filename != MARKER and not part.is_dir()]
    for name in (member.filename for member in members):
        steps = name.replace("\\", "/").split("/")
        if any(not step or step.startswith(".") or PureWindowsPath(step).drive for step in steps):
            raise ValueError(f"it holds {name!r}")
    if not any("/" in member.filename for member in members):
        raise ValueError("it holds no recording")
    return members


def _unpack(
    archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], rated_at: dict[str, float], folder: Path
) -> None:
    """Extract the files, dated by `rated_at` (Unix seconds) or else by the zip, and never in the future."""
    for member in members:
        file = Path(archive.extract(member, folder))
        changed = rated_at.get(member.filename) or time.mktime((*member.date_time, 0, 0, -1))
        os.utime(file, (min(changed, time.time()),) * 2)
        sync(file)  # Now, so that little time passes between copying the person and swapping them.


def _swap_in(unpacked: Path, merged: Path, folder: Path) -> None:
    """Add what was unpacked to a linked copy of the person's folder, and swap the two in one step."""
    shutil.copytree(
        folder, merged, True, shutil.ignore_patterns(f"{PREFIX}*", f"{diary.FILE}*"), _link_or_copy
    )
    copied = {diary.JOURNAL, *(part.name for part in merged.iterdir())}
    if MARKER not in copied:
        (unpacked / MARKER).write_text(json.dumps({"format": FORMAT_VERSION}))
    make_private(unpacked)
    for part in sorted(unpacked.iterdir()):
        _add(part, merged)
    publish(merged, folder, replace_folder=True)
    # `merged` is now the old folder, with its drafts and whatever a run has stored meanwhile.
    for part in merged.glob("*"):
        if part.name not in copied and not (folder / part.name).exists():
            part.rename(folder / part.name)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _add(part: Path, folder: Path) -> None:
    """Move a recording or file in. One of our names is merged with its namesake; any other goes beside it."""
    if part.name.startswith((CALIBRATION, CORRECTION)) and (folder / part.name).is_dir():
        merge_recording(part, folder / part.name)
        return
    for name in itertools.chain([part.name], (f"{part.stem}-{n}{part.suffix}" for n in itertools.count(2))):
        if not (folder / name).exists():
            part.rename(folder / name)
            return
        if _same(part, folder / name):
            return


def _same(new: Path, old: Path) -> bool:
    """Whether the old one holds all that the new one does."""
    pairs = [(file, old / file.relative_to(new)) for file in _visible_files(new)] or [(new, old)]
    return all(there.is_file() and filecmp.cmp(here, there, shallow=False) for here, there in pairs)
