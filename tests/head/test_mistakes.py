from dataclasses import replace

import numpy as np
import pytest

from affectune import Labels
from affectune.head.examples import Examples
from affectune.head.mistakes import Witness, against_aims, belief_in, likely_mistake
from affectune.ui.guide.plan import make_plan

SECONDS = 96
SKILL = np.array([0.4, 0.65])


def sitting(seed, count=24, signal=0.5, skill=SKILL):
    """Ratings of four seconds each, and a generic model that follows them through noise."""
    random = np.random.default_rng(seed)
    labels = Labels(4 * np.arange(count), 4 * np.arange(1, count + 1), random.uniform(-1, 1, (count, 2)))
    times = np.arange(1, 8 * count + 1) / 2
    generic = signal * labels.at(times) + random.normal(0, 0.25, (len(times), 2))
    return labels, [Witness("voice", times, generic, skill)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda labels: replace(labels, values=labels.values[:, ::-1]), "swapped"),
        (lambda labels: replace(labels, values=-labels.values), "both signs look reversed"),
        (lambda labels: replace(labels, values=labels.values * [1, -1]), "arousal looks reversed"),
        (lambda labels: replace(labels, start=labels.start + 5, end=labels.end + 5), "5 s late"),
        (lambda labels: replace(labels, start=labels.start - 12, end=labels.end - 12), "12 s early"),
        (lambda labels: replace(labels, start=labels.start / 60, end=labels.end / 60), "minutes"),
        (lambda labels: replace(labels, values=(labels.values + 1) / 2), "--scale 0:1"),
    ],
)
def test_a_mistake_is_named(change, cause):
    for seed in range(5):
        labels, witnesses = sitting(seed)
        assert cause in likely_mistake(change(labels), SECONDS, witnesses)


@pytest.mark.parametrize("count", [3, 8, 24])
def test_honest_ratings_pass_even_where_the_model_reads_the_person_poorly(count):
    sittings = [sitting(seed, count, signal=0.15) for seed in range(50)]
    assert sum(bool(likely_mistake(labels, SECONDS, witnesses)) for labels, witnesses in sittings) <= 1


def test_pleasant_and_lively_ratings_are_not_taken_for_another_scale():
    labels, [witness] = sitting(0)
    labels = replace(labels, values=np.abs(labels.values))
    assert not likely_mistake(labels, SECONDS, [witness._replace(generic=0.8 * labels.at(witness.times))])


def test_a_short_calibration_is_never_called_shifted():
    for seed in range(30):
        labels, witnesses = sitting(seed, 8, signal=0.1)
        assert "shifted" not in (likely_mistake(labels, 32, witnesses) or "")


def test_a_model_without_skill_refuses_nobody():
    labels, witnesses = sitting(0, skill=np.array([np.nan, 0.02]))
    assert not likely_mistake(replace(labels, values=-labels.values), SECONDS, witnesses)


def first_round(encoder):
    prompts, count = make_plan([encoder])
    return np.array([prompt.aim for prompt in prompts[:count]])


@pytest.mark.parametrize("encoder", ["voice", "body"])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda aims: -aims, "opposite to the prompts"),
        (lambda aims: aims[:, ::-1], "across and up"),
        (lambda aims: aims * [-1, 1], "left and right"),
        (lambda aims: aims * [1, -1], "up and down"),
    ],
)
def test_a_first_round_against_its_prompts_is_doubted_in_the_planes_words(encoder, change, words):
    aims = first_round(encoder)
    doubt = against_aims(aims, 0.6 * change(aims))
    assert words in doubt and "valence" not in doubt and "arousal" not in doubt


def test_the_doubt_shows_one_step():
    doubt = against_aims([(0, 0), (-0.75, 0.75), (0.5, -0.5)], [(0, 0), (0.75, -0.75), (-0.5, 0.5)])
    assert "was unpleasant and energetic is rated pleasant and quiet" in doubt


@pytest.mark.parametrize("encoder", ["voice", "body"])
def test_weak_and_stray_ratings_and_none_at_all_raise_no_doubt(encoder):
    aims = first_round(encoder)
    one_stray = np.vstack([aims[:-1], -aims[-1]])
    assert not any(against_aims(aims, ratings) for ratings in (aims, 0 * aims, -0.1 * aims, one_stray))
    assert not against_aims([], [])


def test_belief_falls_only_where_a_slip_explains_the_signals_better():
    def belief(change, signal):
        labels, [witness] = sitting(0, signal=signal)
        ratings = change(labels.at(witness.times))
        return belief_in(Examples(witness.times, None, witness.generic, ratings, None), SKILL)

    assert belief(lambda ratings: ratings, 0.5) == 1
    assert belief(np.fliplr, 0.5) < 0.05 and belief(np.negative, 0.5) < 0.05
    # Someone whom the generic model cannot read needs their head most.
    assert belief(np.fliplr, 0) == belief(lambda ratings: ratings, 0) == 1
