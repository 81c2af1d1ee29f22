"""Which of a person's ratings calibrate and which are scored, and which people are held out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import ROW_SECONDS
from affectune.head.examples import Examples, chain
from affectune.head.regression import FULL_SECONDS
from affectune.sources.files.tables.reader import Table
from affectune_export.data.corpus import Corpus, RatedRecording


class Split(NamedTuple):
    """For each of a person's recordings, masks of the rows that calibrate and of those that are scored."""

    calibration: list[np.ndarray]
    test: list[np.ndarray]


def read_clips(recording: RatedRecording) -> dict[str, list[tuple[float, float]]]:
    """Read the spans of a recording's `clips.csv`, by their `use`."""
    clips: dict[str, list[tuple[float, float]]] = {}
    if (recording.path / "clips.csv").is_file():
        table = Table(recording.path / "clips.csv", expect=("start", "end"))
        if {"start", "end", "use"} <= set(table.keys):
            start, end, use = map(table.keys.index, ("start", "end", "use"))
            for line, cells in table.rows():
                span = table.number(cells[start], line, start), table.number(cells[end], line, end)
                clips.setdefault(cells[use].lower(), []).append(span)
    return clips


def in_clips(recording: RatedRecording) -> np.ndarray:
    """Mark the rows inside a clip, if there are clips: ratings between them linger from the last one."""
    spans = [span for own in read_clips(recording).values() for span in own]
    return _inside(recording.times, spans) if spans else np.ones(len(recording.times), bool)


def split(
    recordings: Sequence[RatedRecording], seconds: float = FULL_SECONDS, reserve: float = FULL_SECONDS
) -> Split:
    """Split off `seconds` of ratings to calibrate. An unmarked test follows the first `reserve` seconds."""
    rated = [~np.isnan(recording.ratings()).all(axis=1) for recording in recordings]
    named = [recording.name.lower() for recording in recordings]
    if "calibration" in named and "test" in named:
        offered = [rows & (name == "calibration") for rows, name in zip(rated, named, strict=True)]
        tested = [rows & (name == "test") for rows, name in zip(rated, named, strict=True)]
        return Split(_first(offered, seconds), tested)

    clips = [read_clips(recording) for recording in recordings]
    count = sum(len(own.get("calibration", ())) for own in clips)
    if count and any("test" in own for own in clips):
        calibration, test = [], []
        for recording, rows, own in zip(recordings, rated, clips, strict=True):
            ends = [(max(start, end - seconds / count), end) for start, end in own.get("calibration", ())]
            calibration.append(rows & _inside(recording.times, ends))
            test.append(rows & _inside(recording.times, own.get("test", ())))
        return Split(calibration, test)

    reserved = _first(rated, max(seconds, reserve))
    return Split(_first(rated, seconds), [rows & ~used for rows, used in zip(rated, reserved, strict=True)])


def rows_of(
    recordings: Sequence[RatedRecording], embedded: Sequence[Examples], masks: Sequence[np.ndarray]
) -> Examples:
    """Gather the usable, rated rows that one side of a split picks."""
    chosen = zip(recordings, embedded, masks, strict=True)
    return chain([rows.select(np.isin(rows.times, own.times[mask])).rated() for own, rows, mask in chosen])


def _first(masks: list[np.ndarray], seconds: float) -> list[np.ndarray]:
    joined = np.concatenate(masks)
    ends = np.cumsum([len(rows) for rows in masks])
    return np.split(joined & (joined.cumsum() <= seconds / ROW_SECONDS), ends[:-1])


def _inside(times: np.ndarray, spans: Sequence[tuple[float, float]]) -> np.ndarray:
    inside = np.zeros(len(times), bool)
    for start, end in spans:
        inside |= (times > start) & (times <= end)
    return inside


def folds(people: Sequence[str], count: int) -> list[list[str]]:
    """Deal the people in turn into at most `count` folds."""
    return [list(people[first::count]) for first in range(min(count, len(people)))]


def others(corpus: Corpus, held_out: Sequence[str]) -> list[str]:
    """List the people who may train while these are held out: none who shares a recording with them."""
    unseen = {mark for person in held_out for each in corpus.get(person, ()) for mark in each.signatures}
    sharing = {person for person, own in corpus.items() for each in own if unseen & each.signatures}
    found = [person for person in corpus if person not in held_out and person not in sharing]
    if not found:
        raise AffectuneError("the same recordings are there under several names; remove the copies")
    return found
