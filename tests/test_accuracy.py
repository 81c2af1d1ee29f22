"""The starter on the RAVDESS people who chose no setting. The bounds lie a little under the model card's."""

import numpy as np

from affectune import Stream, open_sources
from affectune.head.scores import mean_ccc
from helpers.streams import numbers

# An 80% interval reaches so many standard deviations either way.
Z_80 = 1.2816


def scored(recording, person):
    """The concordance, and the share of ratings inside their interval."""
    with Stream(person) as stream, open_sources([recording]) as source:
        rows = [row for rows in stream.play(source.items()) for row in rows]
        ratings = source.labels().settled().at(np.array([row.time for row in rows]))
    estimates, deviations = np.hsplit(numbers(rows), 2)
    errors = np.abs(estimates - ratings)
    return mean_ccc(estimates, ratings), np.mean((errors <= Z_80 * deviations)[np.isfinite(errors)])


def test_voices_that_chose_no_setting_are_read_and_gain_from_calibration(data):
    figures = []
    for person in sorted((data / "ravdess").iterdir())[8:]:
        with Stream() as stream, open_sources([person / "calibration"]) as source:
            calibration = stream.calibrate(person.name, features_only=True)
            list(stream.play(source.items()))
            calibration.finish(source.labels())
        figures.append([scored(person / "test", name) for name in (None, person.name)])
    (before, after), coverages = np.transpose(figures)
    assert before.mean() > 0.37 and after.mean() > 0.62
    assert (after > before).all()
    assert all(0.72 < coverage < 0.88 for coverage in coverages.mean(axis=1))
