"""Which of a person's ratings calibrate and which are scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from affectune.core.items import ROW_SECONDS
from affectune.head.examples import Examples, chain
from affectune.head.regression import FULL_SECONDS
from affectune_export.data.corpus import RatedRecording


class Split(NamedTuple):
    """For each of a person's recordings, masks of the rows that calibrate and of those that are scored."""

    calibration: list[np.ndarray]
    test: list[np.ndarray]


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

    clips = [recording.clips() for recording in recordings]
    count = sum(len(own.get("calibration", ())) for own in clips)
    if count and any("test" in own for own in clips):
        calibration, test = [], []
        for recording, rows, own in zip(recordings, rated, clips, strict=True):
            ends = [(max(start, end - seconds / count), end) for start, end in own.get("calibration", ())]
            calibration.append(rows & recording.inside(ends))
            test.append(rows & recording.inside(own.get("test", ())))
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
