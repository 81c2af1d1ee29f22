"""Which recordings the sources of a report are, and whose."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from affectune.core.errors import AffectuneError, log
from affectune.sources.files.corpus import is_corpus, person_name, recordings_of
from affectune.sources.files.discover import discover, own_files
from affectune.sources.files.ratings import participants
from affectune.sources.files.roles import LABELS, role
from affectune.sources.files.sheet import participant_key
from affectune.sources.files.study import list_study, places_of
from affectune.sources.spec import parse_spec
from affectune_export.reports.saved_rows import is_saved_rows

DATED = re.compile(r"-\d{8}-\d{6}(-\d+)?$")


class Entry(NamedTuple):
    # Empty where only the rows can tell.
    person: str
    recording: str
    # What `open_sources` takes; with `saved`, a file of rows and perhaps its ratings.
    specs: list[str | Path]
    saved: bool = False

    @property
    def likely_person(self) -> str:
        """The files of `run --dated` are one person's."""
        return self.person or DATED.sub("", self.recording if self.saved else Path(self.recording).stem)

    def without_folders(self, text: str) -> str:
        """Pages are passed on, so they do not say where on this machine a file lay."""
        given = Path(self.specs[0])
        for folder in (*given.absolute().parents[:-1], *given.parents[:-1]):
            text = re.sub(rf"(?<![\w./]){re.escape(f'{folder}{os.sep}')}", "", text)
        return text


def list_entries(
    sources: Sequence[str | Path],
    labels: Path | None,
    rate: float | None,
    person: str | None,
    time: Sequence[str],
) -> list[Entry]:
    """Sources are one recording, as for `run`, unless they are studies, saved rows, or repeat a signal."""
    rated: list[str | Path] = [f"labels={labels}"] if labels else []
    for spec in (parse_spec(source) for source in sources if isinstance(source, str)):
        if spec and not (spec.kind == "sim" and spec.number("seconds", 0) and len(sources) == 1):
            raise AffectuneError(f"{spec} is live; save it with `affectune record`, and report on that")
    paths = [Path(os.path.abspath(source)) for source in sources]  # noqa: PTH100 (a link keeps its own name)
    saved = [_saved_rows(path) for path in paths]
    if all(saved):
        return _with_ratings(_told_apart([entry for entries in saved for entry in entries]), labels)
    if any(saved):
        raise AffectuneError("some sources are rows from `run` and others are signals; give one kind")
    if len(paths) == 1 and is_corpus(paths[0]):
        return [Entry(each.person, each.name, each.specs) for each in list_study(sources[0], labels)]
    if len(paths) > 1 and all(path.exists() for path in paths) and _are_separate(paths, rate, time):
        entries = _told_apart([entry for path in paths for entry in _entries_of(path, paths)])
        return _with_ratings([entry._replace(person=person or entry.person) for entry in entries], labels)
    first = Path(str(sources[0]).partition("=")[2]).absolute() if not paths[0].exists() else paths[0]
    # Loose files are named by their folder.
    loose = first.is_file() and (len(paths) > 1 or not paths[0].exists())
    name = first.parent.name if loose else paths[0].name
    return [Entry("", name, [*sources, *rated])]


def _saved_rows(path: Path) -> list[Entry]:
    """One file, a folder of them, or OUT/PERSON/RECORDING.csv as `run` writes a study."""
    if not path.is_dir():
        return [Entry("", path.stem, [path], True)] if is_saved_rows(path) else []
    files = [file for pattern in ("*.csv", "*/*.csv") for file in sorted(path.glob(pattern))]
    rows = [file for file in files if is_saved_rows(file)]
    if not rows or any(_recording_in(folder, rows) for folder in {file.parent for file in rows}):
        return []
    return [Entry(file.parent.name if file.parent != path else "", file.stem, [file], True) for file in rows]


def _with_ratings(entries: list[Entry], sheet: Path | None) -> list[Entry]:
    """A sheet that names participants gives each their own rows. One that names none is for all."""
    if sheet is None:
        return entries
    rated = participants(sheet) if sheet.is_file() else {}  # FILE:NAME says whose rows to take.
    files = Counter(entry.likely_person for entry in entries)
    for entry in entries:
        person = entry.likely_person
        if not rated or len(rated) == len(files) == 1:
            entry.specs.append(f"labels={sheet}")
        elif participant_key(person) in rated:
            entry.specs.append(
                f"labels={sheet}:{person}" + (f"/{entry.recording}" if files[person] > 1 else "")
            )
        elif not entry.saved and any(
            participant_key(person_name(place)) in rated for place in places_of(Path(entry.specs[0]))
        ):
            entry.specs.append(f"labels={sheet}")
        else:
            log.warning("%s has no rows for %s", sheet, person)
    return entries


def _recording_in(folder: Path, rows: Sequence[Path]) -> bool:
    """Whether the rows were only saved beside their signals."""
    return any(file not in rows and role(file) != LABELS for file in own_files(folder))


def _are_separate(paths: Sequence[Path], rate: float | None, time: Sequence[str]) -> bool:
    heard: set[str] = set()
    for path in paths:
        if recordings_of(path) not in ([], [path]):
            return True
        signals = set(discover([path], rate, time).used)
        if heard & signals:
            return True
        heard |= signals
    return False


def _entries_of(path: Path, among: Sequence[Path]) -> list[Entry]:
    """It is a participant, unless it lies in a folder apart from the others: that is then the participant."""
    if any(other.parent != path.parent for other in among):
        return [Entry(path.parent.name, own.name, [own]) for own in recordings_of(path) or [path]]
    return [Entry(person_name(path), own.name, [own]) for own in recordings_of(path) or [path]]


def _told_apart(entries: list[Entry]) -> list[Entry]:
    """Saved rows in several folders are of the people that the folders name."""
    if len({Path(entry.specs[0]).parent for entry in entries}) > 1:
        entries = [
            entry._replace(person=entry.person or Path(entry.specs[0]).parent.name) for entry in entries
        ]
    if len({entry[:2] for entry in entries}) < len(entries):
        raise AffectuneError("two sources have the same name, in folders of the same name; give each once")
    return entries
