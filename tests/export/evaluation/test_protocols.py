"""`evaluate` calibrates and scores the real corpora on the rows that the model card names."""

import numpy as np

from affectune.core.items import ROW_SECONDS
from affectune_export.data.loading import load_recording
from affectune_export.evaluation.scoring import FULL, subject_of


def test_voice_is_scored_inside_utterances(data):
    recording = load_recording(data / "ravdess" / "p01" / "test")
    start, end = recording.labels.start[:, None], recording.labels.end[:, None]
    rated = np.isfinite(recording.ratings()).any(axis=1)
    assert np.array_equal(rated, ((start + 0.5 < recording.times) & (recording.times <= end)).any(axis=0))


def test_body_calibrates_on_two_minutes_before_its_test(data):
    recording = load_recording(data / "case" / "p01" / "recording")
    subject = subject_of([recording])
    (calibration,), (test,) = subject.calibrations[FULL], subject.test
    taught, scored = recording.times[calibration.rows], recording.times[test.rows]
    assert len(taught) * ROW_SECONDS == 120 and taught.max() < scored.min()
