import numpy as np

from affectune_export.evaluation.scoring import Method, Outcome
from affectune_export.evaluation.summary import verdict


def said(count, ratings, gains):
    """Each method's estimates are the ratings times its gain, with noise."""
    random = np.random.default_rng(0)
    truth = random.uniform(-1, 1, (count, 50, 2))
    methods = {
        method: {
            str(at): Outcome(gain * own + random.normal(0, 0.1, own.shape), own, own)
            for at, own in enumerate(truth)
        }
        for method, gain in gains.items()
    }
    return " ".join(verdict(methods, [ratings] * count))


def test_the_words_follow_the_figures():
    text = said(
        8, 20, {Method.DEFAULT: 0.6, Method.GENERIC: 0.1, Method.RIDGE: 1, "own alone": 0, "without own": 0.6}
    )
    for words in (
        "follows the ratings closely",
        "8 people and 160 ratings",
        "Calibration helps",
        "harms 0 of 8",
        "is worse than a ridge",
        "the others makes no clear difference",
    ):
        assert words in text
    assert "rough" not in text


def test_little_data_gives_no_firm_word():
    text = said(3, 4, {Method.DEFAULT: -0.5, Method.GENERIC: 0.5})
    for words in (
        "is not shown to follow",
        "Calibration seems to harm",
        "fewer than 5 people",
        "only 4 ratings",
    ):
        assert words in text
