"""Which recordings the sources of a report are, and whose; and reading each of them."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import AXES, Event
from affectune.core.labels import Labels
from affectune.core.text import name_key
from affectune.features.bank import extract
from affectune.model.signatures import signatures
from affectune.people.corrections import RATED_SECONDS
from affectune.people.recordings import read_recording
from affectune.people.store import CALIBRATION, Person
from affectune.running.frame import markers_among
from affectune.running.session import Options, Session
from affectune.sources.files import study
from affectune.sources.files.discover import discover, own_files
from affectune.sources.files.ratings import participant_key
from affectune.sources.files.roles import LABELS, role
from affectune.sources.files.study import split_ratings
from affectune.sources.files.whose import bare_name, is_known, person_at, person_name
from affectune.sources.names import listed
from affectune.sources.playback import stop_at
from affectune.sources.source import parse_spec, split_owner
from affectune.stream.engine import as_people
from affectune_export.reports.page import Summary, described
from affectune_export.reports.report import noted, without_folders
from affectune_export.reports.timeline import AllRows, Timeline, cells_of, gather, is_saved_rows, read_saved

# A process opens the model once for all of its recordings.
open_model = lru_cache(maxsize=1)(Options.open_model)


class Entry(NamedTuple):
    """One recording to read."""

    person: str
    recording: str
    # What `open_sources` takes; with `saved`, a file of rows and perhaps its ratings.
    specs: list[str | Path]
    saved: bool = False
    # Whether the person is only a file's name, which gives way to a name in the rows.
    provisional: bool = False


def list_entries(
    sources: Sequence[str | Path], sheet: Path | None, options: Options, people: str | None
) -> list[Entry]:
    """List the recordings. Sources are one, unless they are a study or saved rows, or repeat a signal.

    `sheet` has the ratings, and `people` is the option --people.
    """
    for spec in (parse_spec(source) for source in sources if isinstance(source, str)):
        if spec and not (spec.kind == "sim" and spec.number("seconds", 0) and len(sources) == 1):
            raise AffectuneError(f"{spec} is live; save it with `affectune record`, and report on that")
    paths = [Path(os.path.abspath(source)) for source in sources]  # noqa: PTH100 (a link keeps its own name)
    top, heads = Path(os.path.commonpath(paths)), as_people(options.person)
    named = study.named_in(top, sheet) | set(map(participant_key, heads))
    tables = [file for path in paths for file in _saved_rows(path) or [path]]
    if saved := any(map(is_saved_rows, tables)):
        places = {path: [path] for path in tables}
    elif len(paths) == 1 and study.is_corpus(top):
        places = study.list_places(top := Path(sources[0]), named, unreadable=True)
    elif all(path.exists() for path in paths) and _are_separate(paths, options, named):
        places = {path: study.recordings_of(path) or [path] for path in paths}
    else:
        return [_one_recording(sources, sheet, named)]
    gathered = study.by_person(places, _people(places, top, named, heads, people))
    is_study = len(paths) == 1 and not saved and (len(gathered) > 1 or not sheet)
    found = study.list_study(top, sheet, gathered) if is_study else study.with_ratings(gathered, sheet)
    entries = []
    for person, name, path, specs in found:
        only_a_file = saved and top in (path, path.parent) and not (people or is_known(person, named))
        entries.append(Entry(person, path.stem if saved else name, specs, saved, only_a_file))
    return entries


def _one_recording(sources: Sequence[str | Path], sheet: Path | None, named: Collection[str]) -> Entry:
    given = str(split_owner(sources[0])[0])
    is_named = "=" in given and not (Path(given).exists() or parse_spec(given))
    path = Path(os.path.abspath(given.partition("=")[2] if is_named else given))  # noqa: PTH100
    # Loose files are named by their folder.
    place = path.parent if not path.is_dir() and (is_named or len(sources) > 1) else path
    specs = [*sources, f"{LABELS}={sheet}"] if sheet else list(sources)
    known = is_known(person := person_at(place, named), named)
    return Entry(person if known else person_name(place), place.name, specs, provisional=True)


def _people(
    places: study.Places, top: Path, named: Collection[str], heads: Sequence[str], people: str | None
) -> list[str]:
    """Name each place's person by the rule of `whose`, or as --people says. Ask if it cannot be known."""
    # Sources that lie apart go by their folders, unless their own names are different people's.
    own = {bare_name(place, named) for place in places}
    telling = len(own) == len(places) and all(is_known(name, named) for name in own)
    by_folder = not telling and any(top not in (place, place.parent) for place in places)
    holders = [place.parent if by_folder else place for place in places]
    if people == "each":
        return list(map(person_name, holders))
    names = [person_at(top if people == "one" else holder, named) for holder in holders]
    unknown = {name for name in names if not is_known(name, named)}
    if heads and unknown and len(set(names)) == 1:
        return [heads[0]] * len(places)
    # A head may be meant as one person's, or for all. Or some names tell occasions, and others do not.
    flat = not by_folder and all(paths == [place] for place, paths in places.items())
    mixed = len({bool(bare_name(holder, named)) for holder in holders}) > 1
    if len(unknown) > 1 and (mixed or (flat and len(heads) == 1 and unknown == set(names))):
        question = f"are {listed(list(map(person_name, holders)))} different people, or one person's"
        raise AffectuneError(f"{question}? Give --people each, or --people one")
    return names


def _saved_rows(path: Path) -> list[Path]:
    """Find a folder's files of rows, also as OUT/PERSON/RECORDING.csv, with the empty ones of failed runs."""
    tables = filter(Path.is_file, [*sorted(path.glob("*.csv")), *sorted(path.glob("*/*.csv"))])
    rows = [file for file in tables if is_saved_rows(file) or not file.stat().st_size]
    # Rows that were only saved beside their signals do not count.
    beside = (file for folder in {file.parent for file in rows} for file in own_files(folder))
    return [] if any(file not in rows and role(file) != LABELS for file in beside) else rows


def _are_separate(paths: Sequence[Path], options: Options, named: Collection[str]) -> bool:
    if len({name for path in paths if is_known(name := bare_name(path, named), named)}) > 1:
        return True
    heard: set[str] = set()
    for path in paths if len(paths) > 1 else ():
        with suppress(AffectuneError):
            if study.recordings_of(path) not in ([], [path]):
                return True
            signals = set(discover([path], options.rate, options.time).used)
            if heard & signals:
                return True
            heard |= signals
    return False


def summarise(entry: Entry, options: Options, bins: int) -> list[Summary]:
    """Read a recording, and draw each person in it with `bins` points to a line."""
    with noted(*entry.specs, held_back=True) as notes:
        try:
            found = list((_read_saved if entry.saved else _play)(entry, options))
        except (AffectuneError, OSError) as error:
            failure = without_folders(str(error), *entry.specs)
            return [Summary(entry.person, entry.recording, failure=failure)]
    if len(found) == 1 and not (entry.provisional and found[0][0].person):
        found = [(summary._replace(person=entry.person), timeline) for summary, timeline in found]
    return [described(summary, timeline, list(notes), bins) for summary, timeline in found]


def _read_saved(entry: Entry, options: Options) -> Iterator[tuple[Summary, Timeline]]:
    (path,), ratings = split_ratings(entry.specs, options.scale, options.span, options.time)
    whole = read_saved(Path(path))
    for name in (people := whole.people):
        labels = ratings.read(whole.utc, person=name if len(people) > 1 else "")
        read_by = f"as saved for {name}" if name else "not saved with the rows"
        summary = Summary(name, entry.recording, name, read_by, [Path(path)])
        yield summary, replace(whole.timeline(name, labels), fitted=None)


def _play(entry: Entry, options: Options) -> Iterator[tuple[Summary, Timeline]]:
    own = replace(options, person=options.person_for(entry.person), model=open_model(options))
    with Session(own, entry.specs) as session:
        source, stream = session.open(), session.stream
        rows = gather(map(cells_of, chain.from_iterable(session.rows())))
        whole = AllRows(rows, markers_among(session.events), source.utc, stream.time)
        for name in (people := whole.people):
            labels = source.labels(name if len(people) > 1 else "")
            # A recording may have switched away from them.
            wearer = stream.wearer(name or None) if (name or None) in stream.people else None
            given = _corrections_among(session.events, name)
            if len(given.start):
                labels = labels.then(given) if labels else given
            timeline = whole.timeline(name, labels)
            used = timeline.shares("encoders")
            tuned = name and (not wearer or any(wearer.heads[encoder].share.any() for encoder in used))
            stored = _stored_ratings(session, name) if tuned else []
            timeline.fitted = [*stored, given] if wearer and wearer.corrections else stored
            unfit = f", as {name} is not tuned for these signals" if wearer and wearer.person else ""
            head, read_by = (name, f"tuned to {name}") if tuned else ("", f"the generic model{unfit}")
            yield Summary(name, entry.recording, head, read_by, source.paths), timeline


def _corrections_among(events: Iterable[Event], person: str) -> Labels:
    """Give the ratings that a person made during a recording, and not taken back."""
    kept = []
    for event in events:
        if name_key(event.data.get("person") or person) != name_key(person):
            continue
        if event.kind == "rating":
            # One that was given afterwards says what it rated.
            span = event.data.get("start", event.time - RATED_SECONDS), event.data.get("end", event.time)
            kept.append([*span, *map(event.data.get, AXES)])
        elif event.kind == "undo" and kept:
            kept.pop()
    ratings = np.array(kept, float).reshape(-1, 4)
    return Labels(ratings[:, 0], ratings[:, 1], ratings[:, 2:])


def _stored_ratings(session: Session, person: str) -> list[Labels]:
    """Give the ratings of a person's calibrations that were made from this recording, under any name."""
    context = session.stream.model.context
    folders = Person(person).recordings()
    stored = [read_recording(each, context=context) for each in folders if each.name.startswith(CALIBRATION)]
    if not stored:
        return []
    longest = max(table.times.max(initial=0) for table, _ in stored)
    own = signatures(extract(stop_at(session.source.items(), longest), context))
    return [labels for table, labels in stored if labels and own & signatures(table)]
