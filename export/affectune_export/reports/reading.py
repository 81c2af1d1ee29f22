"""Reading one recording of a report, and keeping only what the page and the table need of it."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES, Event
from affectune.core.labels import Labels
from affectune.features.bank import extract
from affectune.model.signatures import signatures
from affectune.people.corrections import RATED_SECONDS
from affectune.people.recordings import read_recording
from affectune.people.store import CALIBRATION, Person
from affectune.running.conditions import Marker, markers_among
from affectune.running.session import Options, Session
from affectune.sources.files.study import split_ratings
from affectune.sources.files.tables.reader import Table
from affectune.sources.playback import stop_at
from affectune_export.reports.conditions import ConditionMeans, condition_means
from affectune_export.reports.entries import Entry
from affectune_export.reports.recording_part import recording_parts
from affectune_export.reports.report import Part
from affectune_export.reports.timeline import (
    SAVED,
    Timeline,
    cells_of,
    gather,
    saved_rows,
    start_of,
    timeline_of,
)

# A process opens the model once for all of its recordings.
open_model = lru_cache(maxsize=1)(Options.open_model)


class Summary(NamedTuple):
    """What a report keeps of one recording."""

    person: str
    recording: str
    seconds: float = 0.0
    # The share of that time which has a reading.
    usable: float = 0.0
    # Whose heads gave the rows, where "" is the generic model; and the signals that they read.
    heads: Sequence[str] = ()
    signals: Sequence[str] = ()
    lines: Sequence[ConditionMeans] = ()
    parts: Sequence[Part] = ()
    notes: Sequence[str] = ()
    inputs: Sequence[Path] = ()
    # Why it could not be read.
    failure: str = ""


def summarise(entry: Entry, options: Options, bins: int) -> Summary:
    """Read a recording, and draw it with `bins` points to a line."""
    with _noted() as records:
        try:
            timeline, heads, inputs = (_read_saved if entry.saved else _play)(entry, options)
        except (AffectuneError, OSError) as error:
            return Summary(entry.likely_person, entry.recording, failure=entry.without_folders(str(error)))
        lines = condition_means(timeline)
        if outside := [line.condition for line in lines if not line.seconds]:
            log.warning("No row falls in %s; check the times of the conditions.", ", ".join(outside[:10]))
        if not timeline.usable.any():
            log.warning("No signal was usable, so there is no reading.")
    return Summary(
        entry.person or " and ".join(filter(None, heads)) or entry.likely_person,
        entry.recording,
        timeline.seconds.sum(),
        np.average(timeline.usable, weights=timeline.seconds),
        heads,
        list(timeline.shares("signals")),
        lines,
        recording_parts(timeline, lines, bins),
        list(dict.fromkeys(entry.without_folders(record.getMessage()) for record in records)),
        inputs,
    )


@contextmanager
def _noted() -> Iterator[list[logging.LogRecord]]:
    """Hold back what is logged meanwhile, which belongs on the page too."""
    keeper, before = BufferingHandler(10_000), (log.handlers, log.propagate, log.level)
    log.handlers, log.propagate = [keeper], False
    log.setLevel(logging.INFO)
    try:
        yield keeper.buffer
    finally:
        log.handlers, log.propagate = before[:2]
        log.setLevel(before[2])


def _read_saved(entry: Entry, options: Options) -> tuple[Timeline, list[str], Sequence[Path]]:
    (path,), ratings = split_ratings(entry.specs, options.scale, options.span, options.time)
    table, markers = Table(Path(path), expect=SAVED), list[Marker]()
    rows = gather(saved_rows(table, markers))
    heads = list(dict.fromkeys(rows["person"])) if "person" in table.header else []
    timeline = timeline_of(rows, ratings.read(start_of(rows)), markers)
    return replace(timeline, fitted=None), heads, [Path(path)]


def _play(entry: Entry, options: Options) -> tuple[Timeline, list[str], Sequence[Path]]:
    own = replace(options, person=options.person_for(entry.likely_person), model=open_model(options))
    with Session(own, entry.specs) as session:
        source, stream = session.open(), session.stream
        labels, rows = source.labels(), gather(map(cells_of, chain.from_iterable(session.rows())))
        heads = list(dict.fromkeys(rows["person"]))
        fitted = _stored_ratings(session, filter(None, heads))
        if len((given := _corrections_among(session.events)).start):
            labels = labels.then(given) if labels else given
            fitted += [given] if stream.last_correction() else []
        timeline = timeline_of(rows, labels, markers_among(session.events), stream.time)
    return replace(timeline, fitted=fitted), heads, source.paths


def _corrections_among(events: Iterable[Event]) -> Labels:
    """Give the ratings that were made during a recording, and not taken back."""
    kept = []
    for event in events:
        if event.kind == "rating":
            # One that was given afterwards says what it rated.
            span = event.data.get("start", event.time - RATED_SECONDS), event.data.get("end", event.time)
            kept.append([*span, *map(event.data.get, AXES)])
        elif event.kind == "undo" and kept:
            kept.pop()
    ratings = np.array(kept, float).reshape(-1, 4)
    return Labels(ratings[:, 0], ratings[:, 1], ratings[:, 2:])


def _stored_ratings(session: Session, heads: Iterable[str]) -> list[Labels]:
    """Give the ratings of these people's calibrations that were made from this recording, under any name."""
    context = session.stream.model.context
    folders = [folder for head in heads for folder in Person(head).recordings()]
    stored = [read_recording(each, context=context) for each in folders if each.name.startswith(CALIBRATION)]
    if not stored:
        return []
    longest = max(table.times.max(initial=0) for table, _ in stored)
    own = signatures(extract(stop_at(session.source.items(), longest), context))
    return [labels for table, labels in stored if labels and own & signatures(table)]
