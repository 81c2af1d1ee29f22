"""Reading one recording of a report, and keeping what the page and the table need of each person in it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path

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
from affectune.running.conditions import markers_among
from affectune.running.session import Options, Session
from affectune.sources.files.study import split_ratings
from affectune.sources.playback import stop_at
from affectune_export.reports.entries import Entry
from affectune_export.reports.page import Summary, described
from affectune_export.reports.report import noted, without_folders
from affectune_export.reports.timeline import AllRows, Timeline, cells_of, gather, read_saved

# A process opens the model once for all of its recordings.
open_model = lru_cache(maxsize=1)(Options.open_model)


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
