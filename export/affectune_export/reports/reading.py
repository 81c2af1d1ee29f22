"""Reading one recording of a report, and keeping only what the page and the table need of it."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from logging.handlers import BufferingHandler
from pathlib import Path

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES, Event
from affectune.core.labels import Labels
from affectune.features.bank import extract
from affectune.model.folder import Model
from affectune.model.signatures import signatures
from affectune.people.corrections import RATED_SECONDS
from affectune.people.recordings import read_recording
from affectune.people.store import CALIBRATION, Person
from affectune.running.conditions import markers_among
from affectune.running.session import Options, Session
from affectune.sources.files.study import split_ratings
from affectune.sources.open import Source
from affectune.sources.realtime import stop_at
from affectune_export.reports.conditions import ConditionMeans, condition_means
from affectune_export.reports.entries import Entry
from affectune_export.reports.recording_part import recording_html
from affectune_export.reports.saved_rows import read_saved_rows
from affectune_export.reports.timeline import Timeline, gather


@dataclass(frozen=True)
class Summary:
    person: str
    recording: str
    seconds: float = 0.0
    usable: float = 0.0
    heads: Sequence[str | None] = ()
    signals: Sequence[str] = ()
    lines: list[ConditionMeans] = field(default_factory=list)
    html: str = ""
    notes: Sequence[str] = ()
    inputs: Sequence[Path] = ()
    # Why it could not be read.
    failure: str = ""


@lru_cache(maxsize=1)
def open_model(options: Options) -> Model:
    return options.open_model()


def summarise(entry: Entry, options: Options, bins: int) -> Summary:
    with _noted() as records:
        try:
            timeline, inputs = _read_saved(entry, options) if entry.saved else _play(entry, options)
        except (AffectuneError, OSError) as error:
            return Summary(entry.likely_person, entry.recording, failure=entry.without_folders(str(error)))
        person = entry.person or " and ".join(filter(None, timeline.heads)) or entry.likely_person
        lines = condition_means(timeline, person, entry.recording)
        if outside := [line.condition for line in lines if not line.seconds]:
            log.warning("No row falls in %s; check the times of the conditions.", ", ".join(outside[:10]))
        if not timeline.usable.any():
            log.warning("No signal was usable, so there is no reading.")
        notes = list(dict.fromkeys(entry.without_folders(record.getMessage()) for record in records))
    return Summary(
        person,
        entry.recording,
        timeline.seconds.sum(),
        np.average(timeline.usable, weights=timeline.seconds),
        timeline.heads,
        list(timeline.used),
        lines,
        recording_html(timeline, lines, notes, bins),
        notes,
        inputs,
    )


@contextmanager
def _noted() -> Iterator[list[logging.LogRecord]]:
    """What is logged meanwhile, which belongs on the page too."""
    keeper, before = BufferingHandler(10_000), (log.handlers, log.propagate, log.level)
    log.handlers, log.propagate = [keeper], False
    log.setLevel(logging.INFO)
    try:
        yield keeper.buffer
    finally:
        log.handlers, log.propagate = before[:2]
        log.setLevel(before[2])


def _read_saved(entry: Entry, options: Options) -> tuple[Timeline, Sequence[Path]]:
    (path,), ratings = split_ratings(entry.specs, options.scale, options.span, options.time)
    timeline = read_saved_rows(Path(path))
    if timeline is None:
        raise AffectuneError(f"{path} holds no rows; check the run that wrote it")
    timeline.labels = ratings.read(timeline.utc)
    return timeline, [Path(path)]


def _play(entry: Entry, options: Options) -> tuple[Timeline, Sequence[Path]]:
    own = replace(options, person=options.person_for(entry.likely_person), model=open_model(options))
    with Session(own) as session:
        source, stream = session.open(entry.specs), session.stream
        labels, timeline = source.labels(), gather(session.rows())
        markers, corrections = markers_among(session.events), _corrections_among(session.events)
        if timeline is None:
            raise AffectuneError(f"{entry.recording} is shorter than one row; give a longer recording")
        timeline.labels, timeline.markers = labels, markers
        fitted = _stored_ratings(source, stream.model, filter(None, timeline.heads))
        if corrections:
            ends = np.array([event.time for event in corrections])
            given = Labels(
                ends - RATED_SECONDS,
                ends,
                np.array([[event.data.get(axis) for axis in AXES] for event in corrections], float),
            )
            timeline.labels = labels.then(given) if labels else given
            fitted += [given] if stream.last_correction else []
        timeline.fill_gaps(stream.time)
        timeline.calibration = np.zeros(len(timeline.times), bool)
        for each in fitted:
            timeline.calibration |= np.isfinite(each.at(timeline.times)).any(axis=1)
    return timeline, source.paths


def _corrections_among(events: Iterable[Event]) -> list[Event]:
    """Give the ratings that were not taken back."""
    corrections = []
    for event in events:
        if event.kind == "rating":
            corrections.append(event)
        elif event.kind == "undo" and corrections:
            corrections.pop()
    return corrections


def _stored_ratings(source: Source, model: Model, heads: Iterable[str]) -> list[Labels]:
    """The ratings of these people's calibrations that were made from this very recording, under any name."""
    stored = [
        read_recording(folder, context=model.context)
        for head in heads
        for folder in Person(head).recordings()
        if folder.name.startswith(CALIBRATION)
    ]
    if not stored:
        return []
    longest = max(table.times.max(initial=0) for table, _ in stored)
    own = signatures(extract(stop_at(source.items(), longest), model.context))
    return [labels for table, labels in stored if labels and own & signatures(table)]
