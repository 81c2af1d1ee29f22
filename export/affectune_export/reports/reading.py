"""Reading one recording of a report, and keeping only what the page and the table need of it."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from logging.handlers import BufferingHandler
from pathlib import Path

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES, Event, Item
from affectune.core.labels import Labels
from affectune.core.profiles import load_profile
from affectune.features.bank import extract
from affectune.model.folder import Model
from affectune.model.signatures import signatures
from affectune.people.corrections import RATED_SECONDS
from affectune.people.recordings import read_recording
from affectune.people.store import CALIBRATION, Person
from affectune.running.conditions import Marker, noting_markers
from affectune.running.heads import person_for
from affectune.running.rest import rest_of
from affectune.sources.files.study import split_ratings
from affectune.sources.open import Source, open_sources
from affectune.sources.realtime import stop_at
from affectune.stream.stream import Stream
from affectune_export.reports.conditions import ConditionMeans, condition_means
from affectune_export.reports.entries import Entry
from affectune_export.reports.recording_part import recording_html
from affectune_export.reports.saved_rows import read_saved_rows
from affectune_export.reports.timeline import Timeline, gather


@dataclass(frozen=True)
class ReadingOptions:
    """Those of `affectune report` that decide the rows."""

    person: str | None = None
    tune_by_name: bool = False
    any_voice: bool = False
    rest: str | None = None
    model: Path | None = None
    engine: str | None = None
    device: str | None = None
    rate: float | None = None
    time: Sequence[str] = ()
    scale: tuple[float, float] | None = None
    span: float | None = None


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
def open_model(options: ReadingOptions) -> Model:
    return Model(options.model, options.engine, load_profile(options.device))


def summarise(entry: Entry, options: ReadingOptions, bins: int) -> Summary:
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


def _read_saved(entry: Entry, options: ReadingOptions) -> tuple[Timeline, Sequence[Path]]:
    (path,), ratings = split_ratings(entry.specs, options.scale, options.span, options.time)
    timeline = read_saved_rows(Path(path))
    if timeline is None:
        raise AffectuneError(f"{path} holds no rows; check the run that wrote it")
    timeline.labels = ratings.read(timeline.utc)
    return timeline, [Path(path)]


def _play(entry: Entry, options: ReadingOptions) -> tuple[Timeline, Sequence[Path]]:
    head = person_for(entry.likely_person, options.person, options.tune_by_name)
    markers: list[Marker] = []
    corrections: list[Event] = []
    with (
        Stream(head, open_model(options), any_voice=options.any_voice) as stream,
        open_sources(
            entry.specs, rate=options.rate, scale=options.scale, span=options.span, time=options.time
        ) as source,
    ):
        stream.expect(source.signals)
        labels = source.labels()
        stream.rest(rest_of(options.rest, labels))
        items = _noting_corrections(noting_markers(source.items(), markers), corrections)
        timeline = gather(stream.play(items, every_row=False))
        stream.require_rest()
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


def _noting_corrections(items: Iterable[Item], corrections: list[Event]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Event):
            if item.kind == "rating":
                corrections.append(item)
            elif item.kind == "undo" and corrections:
                corrections.pop()
        yield item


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
