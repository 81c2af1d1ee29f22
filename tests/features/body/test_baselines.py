"""A state that lasts stays visible."""

import json
import math

import numpy as np
import pytest

from affectune.features.bank import FeatureBank, find_traits
from affectune.features.extractor import Context, Rated
from helpers.bodies import between, blocks_of, held, row_times

# Each signal's block, and its level at rest and when roused.
both = pytest.mark.parametrize(
    ("signal", "block", "calm", "roused"), [("hr", "heart_long", 65, 90), ("eda", "skin_long", 2, 3.5)]
)


def last_height(block, *chunks, context=None):
    return blocks_of(*chunks, context=context)[block].values[-28:, 0].mean()


@both
def test_a_state_is_still_visible_after_ten_minutes_and_a_dropout(signal, block, calm, roused):
    samples = held(signal, (1800, calm), (600, roused))
    unbroken = last_height(block, samples)
    assert unbroken > 0.6
    assert last_height(block, between(samples, 0, 1700), between(samples, 2000, 2400)) > 0.95 * unbroken


@both
def test_baselines_survive_a_restart_and_fade_over_a_night(signal, block, calm, roused):
    bank = FeatureBank()
    bank.push(held(signal, (1800, calm)))
    list(bank.advance(1800))
    memory, later = (
        json.loads(json.dumps(bank.extractors.memory(), allow_nan=False)),
        held(signal, (120, roused)),
    )
    assert (
        last_height(block, later, context=Context(memory=memory, memory_ages=dict.fromkeys(memory, 10))) > 0.7
    )
    assert (
        abs(
            last_height(
                block, later, context=Context(memory=memory, memory_ages=dict.fromkeys(memory, 36_000))
            )
        )
        < 0.05
    )


@both
def test_a_rest_period_fixes_the_baseline(signal, block, calm, roused):
    samples = held(signal, (300, roused), (300, calm), (3000, roused))
    heights = blocks_of(samples, context=Context(rest=(320, 600)))[block].values[:, 0]
    assert heights[2 * 700 : 2 * 800].mean() == pytest.approx(heights[-200:].mean(), abs=0.01)
    assert heights[-200:].mean() > 0.8
    open_ended = blocks_of(between(samples, 0, 600), context=Context(rest=(320, math.inf)))[block]
    np.testing.assert_array_equal(open_ended.values[:, 0], heights[:1200])


@pytest.mark.parametrize("rate", [50, 70, 130])
def test_a_steady_heart_does_not_tell_the_time(rate):
    heights = blocks_of(held("hr", (1800, rate)))["heart_long"].values[:, 1]
    assert heights[200:400].mean() == pytest.approx(heights[-200:].mean(), abs=0.01)


def test_a_strap_steady_at_55_and_at_130_differ():
    slow, fast = (last_height("heart_long", held("hr", (300, rate))) for rate in (55, 130))
    assert slow < 0 and fast > 0.9


def test_a_calibration_gives_the_resting_rate_that_later_rates_are_held_against():
    calibration = Rated(row_times(120), blocks_of(held("hr", (60, 56), (60, 75))), None)
    traits = find_traits([calibration], Context())
    assert traits["resting_heart_rate"] == pytest.approx(56, abs=1)
    steady = held("hr", (300, 85))
    assert abs(last_height("heart_long", steady)) < 0.05
    assert last_height("heart_long", steady, context=Context(traits=traits)) > 0.6
