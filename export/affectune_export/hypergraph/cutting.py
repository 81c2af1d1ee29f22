"""A corpus of recordings, cut into trials."""

from itertools import compress

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import TABLE_SUFFIX
from affectune.features.extractor import Rows
from affectune_export.data.corpus import Corpus, RatedRecording
from affectune_export.data.splits import read_clips
from affectune_export.hypergraph.personality import Personalities
from affectune_export.hypergraph.table import TrialTable
from affectune_export.hypergraph.trials import Trials, check_size

WINDOW_SECONDS = 30.0
# Ratings that come at a steady pace faster than this are a trace, not one for each trial.
TRACE_SECONDS = 10.0


def cut_corpus(
    corpus: Corpus, seconds: float | None = None, personalities: Personalities | None = None
) -> TrialTable:
    """Each trial's features are the mean and the spread of its rows, and its rating is their mean."""
    columns: dict[str, tuple[str, ...]] = {}
    people: list[str] = []
    names, ratings, summaries = [], [], []
    for person, recordings in corpus.items():
        for recording in recordings:
            kept = {name: ~recording.counts_time(name, own) for name, own in recording.columns.items()}
            for name in kept:
                own = tuple(compress(recording.columns[name], kept[name]))
                if columns.setdefault(name, own) != own:
                    raise AffectuneError(
                        f"{recording.path}: {name} has other columns than elsewhere; make them the same"
                    )
            rated = recording.ratings()
            for start, end in _spans(recording, seconds):
                rows = slice(*np.searchsorted(recording.times, [start + 1e-6, end + 1e-6], "right"))
                if rows.stop > rows.start:
                    check_size(len(people) + 1, 2 * sum(map(len, columns.values())))
                    people.append(person)
                    names.append(f"{recording.name}@{start:g}")
                    ratings.append(np.ma.masked_invalid(rated[rows]).mean(axis=0).filled(np.nan))
                    summaries.append(
                        {name: _summary(each, rows, kept[name]) for name, each in recording.features.items()}
                    )
    features, header = {}, []
    for name in sorted(filter(columns.get, columns)):
        absent = np.full(2 * len(columns[name]), np.nan)
        # The dot would end the modality's name early in a trial table.
        modality = name.removesuffix(TABLE_SUFFIX).replace(".", "_")
        if name.endswith(TABLE_SUFFIX):
            modality += "_table"
        features[modality] = np.array([summary.get(name, absent) for summary in summaries])
        header += [f"{modality}.{column}_{kind}" for kind in ("mean", "sd") for column in columns[name]]
    if not people:
        raise AffectuneError("no trial of the corpus overlaps its signals; check the times of its ratings")
    scores = None
    if personalities:
        scores = np.array([personalities.scores[person] for person in people])
        header += [f"personality.{trait}" for trait in personalities.traits]
    # Rounded, so that equal ratings still tie after averaging.
    return TrialTable.of(Trials(np.array(people), features, scores), names, np.round(ratings, 6), header)


def _spans(recording: RatedRecording, seconds: float | None) -> list[tuple[float, float]]:
    if seconds is None:
        if clips := sorted(span for spans in read_clips(recording).values() for span in spans):
            return clips
        if recording.labels:
            start, end = recording.labels.start, recording.labels.end
            usual = np.median(end - start)
            steady = len(start) > 2 and np.median(np.abs(np.diff(end) - usual)) < 0.05 * usual
            if usual >= TRACE_SECONDS or (usual > 1 and not steady):
                return list(zip(start, end, strict=True))
    step = seconds or WINDOW_SECONDS
    return [(start, start + step) for start in np.arange(0, recording.times.max(initial=0), step)]


def _summary(features: Rows, rows: slice, columns: np.ndarray) -> np.ndarray:
    values, quality = features.values[rows, columns].astype(float), features.quality[rows]
    if not quality.any():
        return np.full(2 * values.shape[1], np.nan)
    mean = np.average(values, 0, quality)
    return np.concatenate([mean, np.sqrt(np.average((values - mean) ** 2, 0, quality))])
