"""Which recordings the sources of a report are, and whose."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from affectune.core.errors import AffectuneError, log
from affectune.running.session import Options
from affectune.sources.files.discover import discover, own_files
from affectune.sources.files.ratings import participant_key, participants
from affectune.sources.files.roles import LABELS, role
from affectune.sources.files.study import is_corpus, list_study, person_name, places_of, recordings_of
from affectune.sources.source import parse_spec
from affectune.stream.engine import as_people
from affectune_export.reports.timeline import is_saved_rows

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
        """Name the person before the rows are read. The files of `run --dated` are one person's."""
        return self.person or DATED.sub("", self.recording if self.saved else Path(self.recording).stem)

    def without_folders(self, text: str) -> str:
        """Take this machine's folders out of a message, since pages are passed on."""
        given = Path(self.specs[0])
        for folder in (*given.absolute().parents[:-1], *given.parents[:-1]):
            text = re.sub(rf"(?<![\w./]){re.escape(f'{folder}{os.sep}')}", "", text)
        return text


def list_entries(sources: Sequence[str | Path], labels: Path | None, options: Options) -> list[Entry]:
    """List the recordings. Sources are one, unless they are studies or saved rows, or repeat a signal."""
    for spec in (parse_spec(source) for source in sources if isinstance(source, str)):
        if spec and not (spec.kind == "sim" and spec.number("seconds", 0) and len(sources) == 1):
            raise AffectuneError(f"{spec} is live; save it with `affectune record`, and report on that")
    paths = [Path(os.path.abspath(source)) for source in sources]  # noqa: PTH100 (a link keeps its own name)
    saved = list(map(_saved_rows, paths))
    if any(saved) and not all(saved):
        raise AffectuneError("some sources are rows from `run` and others are signals; give one kind")
    if all(saved):
        files = [file for files in saved for file in files]
        # Rows in several folders, or below the one given, are of the people that those name.
        apart = len({file.parent for file in files}) > 1 or not {files[0], files[0].parent} & set(paths)
        entries = [Entry(file.parent.name if apart else "", file.stem, [file], True) for file in files]
        return _with_ratings(entries, labels)
    if len(paths) == 1 and is_corpus(paths[0]):
        return [Entry(each.person, each.name, each.specs) for each in list_study(sources[0], labels)]
    if len(paths) > 1 and all(path.exists() for path in paths) and _are_separate(paths, options):
        apart = len({path.parent for path in paths}) > 1
        people = {
            path: "".join(as_people(options.person)[:1]) or person_name(path.parent if apart else path)
            for path in paths
        }
        found = [(people[path], own) for path in paths for own in recordings_of(path) or [path]]
        return _with_ratings([Entry(person, own.name, [own]) for person, own in found], labels)
    first = Path(str(sources[0]).partition("=")[2]).absolute() if not paths[0].exists() else paths[0]
    # Loose files are named by their folder.
    loose = first.is_file() and (len(paths) > 1 or not paths[0].exists())
    name = first.parent.name if loose else paths[0].name
    return [Entry("", name, [*sources, f"labels={labels}"] if labels else list(sources))]


def _saved_rows(path: Path) -> list[Path]:
    """Find one file, a folder of them, or OUT/PERSON/RECORDING.csv as `run` writes a study."""
    files = [path, *sorted(path.glob("*.csv")), *sorted(path.glob("*/*.csv"))]
    rows = list(filter(is_saved_rows, files))
    # Rows that were only saved beside their signals do not count.
    beside = (file for folder in {file.parent for file in rows if file != path} for file in own_files(folder))
    return [] if any(file not in rows and role(file) != LABELS for file in beside) else rows


def _are_separate(paths: Sequence[Path], options: Options) -> bool:
    heard: set[str] = set()
    for path in paths:
        if recordings_of(path) not in ([], [path]):
            return True
        signals = set(discover([path], options.rate, options.time).used)
        if heard & signals:
            return True
        heard |= signals
    return False


def _with_ratings(entries: list[Entry], sheet: Path | None) -> list[Entry]:
    """Give each participant their own rows of a sheet. One that names nobody is for all."""
    if len({entry[:2] for entry in entries}) < len(entries):
        raise AffectuneError("two sources have the same name, in folders of the same name; give each once")
    rated = participants(sheet) if sheet and sheet.is_file() else {}  # FILE:NAME says whose rows to take.
    files = Counter(entry.likely_person for entry in entries)
    for entry in entries if sheet else ():
        person, places = entry.likely_person, () if entry.saved else places_of(Path(entry.specs[0]))
        if not rated or len(rated) == len(files) == 1:
            entry.specs.append(f"labels={sheet}")
        elif participant_key(person) in rated:
            whose = f"{person}/{entry.recording}" if files[person] > 1 else person
            entry.specs.append(f"labels={sheet}:{whose}")
        elif any(participant_key(person_name(place)) in rated for place in places):
            entry.specs.append(f"labels={sheet}")
        else:
            log.warning("%s has no rows for %s", sheet, person)
    return entries
