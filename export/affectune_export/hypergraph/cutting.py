"""A corpus of recordings, cut into trials, with any personality scores beside it."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import TABLE_SUFFIX
from affectune.sources.files.tables.reader import Table
from affectune.sources.names import PERSON
from affectune_export.data.corpus import Corpus, RatedRecording, recordings_in
from affectune_export.hypergraph.trials import Trials, TrialTable, check_size, person_key

WINDOW_SECONDS = 30.0
# Ratings that come at a steady pace faster than this are a trace, not one for each trial.
TRACE_SECONDS = 10.0


def cut_corpus(corpus: Corpus, seconds: float | None, personality_file: Path) -> TrialTable:
    """Cut trials of `seconds`, or else at clips or rated spans. Features are their rows' mean and spread."""
    columns = _learnable_columns(corpus)
    header = [
        f"{_modality(block)}.{column}_{kind}"
        for block, names in columns.items()
        for kind in ("mean", "sd")
        for column in names
    ]
    trials: list[tuple[str, str, np.ndarray, list[np.ndarray]]] = []
    for person, recordings in corpus.items():
        for recording in recordings:
            rated = recording.ratings()
            for start, end in _spans(recording, seconds):
                rows = slice(*np.searchsorted(recording.times, [start + 1e-6, end + 1e-6], "right"))
                if rows.stop > rows.start:
                    check_size(len(trials) + 1, len(header))
                    rating = np.ma.masked_invalid(rated[rows]).mean(axis=0).filled(np.nan)
                    summaries = [_summary(recording, block, rows, len(columns[block])) for block in columns]
                    trials.append((person, f"{recording.name}@{start:g}", rating, summaries))
    if not trials:
        raise AffectuneError("no trial of the corpus overlaps its signals; check the times of its ratings")
    people, names, ratings, by_trial = zip(*trials, strict=True)
    features = {_modality(block): np.array(own) for block, *own in zip(columns, *by_trial, strict=True)}
    traits, scores = _personalities(personality_file, people) if personality_file.is_file() else ([], None)
    # Rounded, so that equal ratings still tie after averaging.
    rounded = np.array(ratings).round(6)
    return TrialTable.of(Trials(np.array(people), features, scores), names, rounded, header + traits)


def _learnable_columns(corpus: Corpus) -> dict[str, tuple[str, ...]]:
    """Give each block's columns, without those that only count time."""
    columns: dict[str, tuple[str, ...]] = {}
    for recording in recordings_in(corpus):
        for block, names in recording.columns.items():
            kept = tuple(compress(names, ~recording.counts_time(block, names)))
            if columns.setdefault(block, kept) != kept:
                raise AffectuneError(
                    f"{recording.path}: {block} has other columns than elsewhere; make them the same"
                )
    return {block: names for block, names in sorted(columns.items()) if names}


def _modality(block: str) -> str:
    """Name a block's modality. A dot would end that name early in a trial table."""
    return block.replace(TABLE_SUFFIX, "_table").replace(".", "_")


def _spans(recording: RatedRecording, seconds: float | None) -> list[tuple[float, float]]:
    if seconds is None:
        if clips := sorted(span for spans in recording.clips().values() for span in spans):
            return clips
        if recording.labels:
            start, end = recording.labels.start, recording.labels.end
            usual = np.median(end - start)
            steady = len(start) > 2 and np.median(np.abs(np.diff(end) - usual)) < 0.05 * usual
            if usual >= TRACE_SECONDS or (usual > 1 and not steady):
                return list(zip(start, end, strict=True))
    step = seconds or WINDOW_SECONDS
    return [(start, start + step) for start in np.arange(0, recording.times.max(initial=0), step)]


def _summary(recording: RatedRecording, block: str, rows: slice, width: int) -> np.ndarray:
    features = recording.features.get(block)
    if not (features and (quality := features.quality[rows]).any()):
        return np.full(2 * width, np.nan)
    values = features.values[rows][:, ~recording.counts_time(block, recording.columns[block])].astype(float)
    mean = np.average(values, 0, quality)
    return np.concatenate([mean, np.sqrt(np.average((values - mean) ** 2, 0, quality))])


def _personalities(path: Path, people: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Read the traits' names, and a row of scores for each of `people`. It is NaN where they have none."""
    table = Table(path, expect=("person", "participant"))
    named = [at for at, key in enumerate(table.keys) if PERSON.fullmatch(key)]
    columns = [at for at, name in enumerate(table.header) if name and at not in named]
    if len(named) != 1 or not columns:
        raise table.error("needs one column `person`, and a column of numbers for each trait")
    rows = {}
    for line, cells in table.rows():
        if (person := person_key(cells[named[0]])) in rows:
            raise table.error(f"{person!r} has a row already; keep one of them", line)
        rows[person] = [table.number(cells[at], line, at) for at in columns]
    if (unscored := {person for person in people if person_key(person) not in rows}) == set(people):
        raise table.error("names nobody in the corpus; name people as their folders are named")
    if unscored:
        log.warning("%s has no scores for %s", path, ", ".join(sorted(unscored)))
    traits = ["personality." + table.header[at].removeprefix("personality.") for at in columns]
    return traits, np.array([rows.get(person_key(person), [np.nan] * len(columns)) for person in people])
