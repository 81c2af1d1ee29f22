"""People on disk. Each of their recordings appears whole or not at all, so nothing needs a lock."""

import contextlib
import json
import os
import shlex
import shutil
from pathlib import Path

from affectune.core.errors import AffectuneError, log
from affectune.core.files import (
    PREFIX,
    Draft,
    clear_abandoned,
    home_folder,
    make_private,
    publish,
    write_atomic,
)
from affectune.core.text import checked_name, is_name, name_key

FORMAT_VERSION = 1
MARKER = "person.json"
FEATURES_FILE = "features.npz"
LABELS_FILE = "labels.csv"
SCORE_FILE = "score.json"
STRAP_FILE = "strap.json"
# An empty file in a calibration whose ratings may be swapped or reversed, and were not insisted on.
DOUBTED_FILE = "doubted"
# How the names of the recordings that we store begin.
CALIBRATION, CORRECTION = "calibration-", "correction-"
# A calibration whose ratings await the person's decision. It is hidden, so that no release learns from it.
UNDECIDED = ".undecided-"


def people_folder() -> Path:
    return home_folder() / "people"


def clear_drafts() -> None:
    """Delete what killed commands left unfinished, audio included, and the folder of nobody."""
    with contextlib.suppress(OSError, AffectuneError):
        clear_abandoned(people_folder())
        for folder in {draft.parent for draft in people_folder().glob("*/.*draft-*")}:
            clear_abandoned(folder, ".*draft-*")
            with contextlib.suppress(OSError):
                folder.rmdir()


def list_people(uncalibrated: bool = False) -> list["Person"]:
    """List those who are calibrated; with `uncalibrated`, everyone of whom anything is stored."""
    folders = sorted(people_folder().glob("*"))
    people = [Person(folder.name) for folder in folders if is_name(folder.name)]
    return [person for person in people if (person.is_stored() if uncalibrated else person.recordings())]


def _stored_field(path: Path, name: str) -> object:
    try:
        return json.loads(path.read_bytes())[name]
    except (ValueError, KeyError, TypeError) as error:
        raise AffectuneError(f"{path} is damaged; delete that one file, and it is written anew") from error


class Person:
    """Someone's folder of rated recordings. It need not exist yet, and `name` is matched in any case."""

    def __init__(self, name: str) -> None:
        self.name = checked_name(name)
        if not (people_folder() / self.name).exists():
            # `Ann` is `ann`, on every file system.
            known = [folder.name for folder in people_folder().glob("*")]
            self.name = next((other for other in known if name_key(other) == name_key(self.name)), self.name)
        self.folder = people_folder() / self.name
        self._drafts: dict[Path, Draft] = {}

    def recordings(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("[!.]*") if path.is_dir())

    def undecided(self) -> list[Path]:
        """List the calibrations that were set aside, since their ratings looked mixed up."""
        return sorted(self.folder.glob(f"{UNDECIDED}*"))

    def has_diary(self) -> bool:
        from affectune.diary.store import FILE  # Not at the top, since SQLite would slow every start.

        return (self.folder / FILE).exists()

    def is_stored(self) -> bool:
        """Tell whether anything is kept of them. A diary outlasts the recordings that tuned its readings."""
        return bool(self.recordings() or self.undecided() or self.has_diary())

    def undecided_notice(self) -> str:
        """Say that ratings await a decision, and how to make it; empty if none do."""
        command = f"affectune people decide {shlex.quote(self.name)}"
        notice = (
            f"{self.name} has doubted ratings, which are kept with their recording and not used. "
            f"To use them, run `{command} accept`; to drop them, `{command} delete`."
        )
        return notice if self.undecided() else ""

    def require(self) -> "Person":
        if not self.recordings():
            known = ", ".join(person.name for person in list_people()) or "nobody yet"
            raise AffectuneError(
                f"{self.name} is not calibrated (known: {known}); "
                f"run `affectune calibrate {self.name} SOURCE`"
            )
        self._check_format()
        return self

    def _check_format(self) -> None:
        marker = self.folder / MARKER
        version = _stored_field(marker, "format") if marker.exists() else FORMAT_VERSION
        if version != FORMAT_VERSION:
            raise AffectuneError(f"{self.name} is stored in format {version}; upgrade affectune to open it")

    def draft(self) -> Path:
        """Make a hidden place for a new recording, inside the person's folder so that it goes with them."""
        self._check_format()
        try:
            people_folder().mkdir(0o700, parents=True, exist_ok=True)
            self.folder.mkdir(0o700, exist_ok=True)
            draft = Draft(self.folder)
        except OSError as error:
            raise AffectuneError(
                f"cannot write to {self.folder} ({error.strerror}); point AFFECTUNE_HOME elsewhere"
            ) from error
        self._drafts[draft.path] = draft
        return draft.path

    def keep(self, draft: Path, name: str) -> None:
        make_private(draft)
        if not (self.folder / MARKER).exists():
            self.write(MARKER, json.dumps({"format": FORMAT_VERSION}).encode())
        publish(draft, self.folder / name)
        self.abandon(draft)

    def write(self, name: str, content: bytes) -> None:
        write_atomic(self.folder / name, content, private=True)

    def strap(self) -> str | None:
        """Give the address of the Bluetooth strap that they last wore, so that `ble` takes no other."""
        path = self.folder / STRAP_FILE
        return str(_stored_field(path, "address")) if path.exists() else None

    def remember_strap(self, address: str | None) -> None:
        if address is None or address == self.strap() or not self.recordings():
            return
        try:
            self.write(STRAP_FILE, json.dumps({"format": FORMAT_VERSION, "address": address}).encode())
        except OSError as error:
            log.warning("%s's strap is not remembered: %s", self.name, error)
        else:
            log.info("From now on, `ble` for %s takes only this strap.", self.name)

    def abandon(self, draft: Path) -> None:
        if draft in self._drafts:
            self._drafts.pop(draft).discard()
        with contextlib.suppress(OSError):
            self.folder.rmdir()

    def forget(self, recording: str) -> None:
        if self.folder / recording not in self.recordings() + self.undecided():
            raise AffectuneError(
                f"{self.name} has no recording {recording}; see `affectune people show {self.name}`"
            )
        # Renamed first, so that a kill leaves no half of it. That needs no room on a full disk.
        gone = (self.folder / recording).rename(self.folder / f"{PREFIX}{os.urandom(6).hex()}")
        shutil.rmtree(gone, ignore_errors=True)
        # Heads hold rows of the recordings that they were fitted on.
        for head in self.folder.glob(".heads-*"):
            head.unlink(missing_ok=True)

    def delete(self) -> None:
        if not self.folder.is_dir():
            self.require()
        # Renamed first, so that a run cannot write into it meanwhile. A link is left for rmtree to refuse.
        hidden = self.folder.with_name(f"{PREFIX}{os.urandom(6).hex()}")
        shutil.rmtree(self.folder if self.folder.is_symlink() else self.folder.rename(hidden))
