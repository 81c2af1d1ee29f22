"""Exercise, shaking and a sensor on the table."""

import numpy as np
import pytest

from affectune.core.items import Samples, Tick
from affectune.features.bank import extract
from helpers.bodies import between, blocks_of, held, make, with_values, wrist


def during(rows, start, end):
    return set(rows.reasons[2 * start : 2 * end])


@pytest.mark.parametrize("rate", [10, 32, 200])
def test_movement_is_measured_without_gravity_at_any_rate(rate):
    movement = blocks_of(wrist((20, 0.3, 1.5), rate=rate))["movement"]
    assert movement.measures["movement"][-1] == pytest.approx(0.3 / np.sqrt(2), rel=0.05)
    assert movement.values[-1, 1] == 1.5


def test_chunking_never_changes_the_movement():
    acc = wrist((10, 0, 0), (40, 0.1, 1.3))
    items = [
        item
        for end in np.arange(1, 73) * 0.7
        for item in (between(acc, end - 0.7 + 1e-7, end + 1e-7), Tick(end))
    ]
    np.testing.assert_array_equal(
        extract(items).features["movement"].values, blocks_of(acc)["movement"].values
    )


def test_exercise_and_recovery_give_no_reading_and_leave_the_baselines_alone():
    blocks = blocks_of(
        held("hr", (300, 65), (300, 150), (120, 110), (480, 65)),
        held("eda", (300, 2), (300, 9), (300, 6), (300, 2)),
        wrist((300, 0, 0), (300, 0.05, 1.25), (600, 0, 0)),
    )
    heart, skin = blocks["heart_long"], blocks["skin_long"]
    for rows in (heart, skin):
        assert during(rows, 5, 300) == {""} and during(rows, 345, 600) == {"exercising"}
        assert during(rows, 680, 720) == {"recovering from exercise"}
        assert abs(rows.values[2 * 950 :, 0].mean()) < 0.02
    assert during(heart, 750, 1200) == {""}
    assert during(skin, 750, 900) == {"recovering from exercise"} and during(skin, 930, 1200) == {""}


def test_recovery_ends_even_if_the_signal_stays_raised():
    blocks = blocks_of(held("eda", (120, 2), (600, 6)), wrist((120, 0, 0), (60, 0.3, 2), (540, 0, 0)))
    assert during(blocks["skin"], 650, 720) == {""}


def test_gestures_are_no_exercise():
    acc = wrist((300, 0, 0))
    random = np.random.default_rng(0)
    swings = [np.convolve(random.normal(size=len(acc.times)), np.hanning(16), "same") for _ in "xyz"]
    blocks = blocks_of(held("hr", (300, 100)), with_values(acc, acc.values + 0.06 * np.transpose(swings)))
    assert np.nanmedian(blocks["movement"].measures["movement"]) > 0.2
    assert during(blocks["heart"], 2, 300) == {""}


@pytest.mark.parametrize("hertz", [1, 2])
def test_a_shake_is_no_pulse_once_the_accelerometer_shows_it(hertz):
    ppg = make("ppg", 18)
    shake = with_values(ppg, np.sin(2 * np.pi * 2 * ppg.times))
    assert blocks_of(shake)["heart"].quality.any()
    heart = blocks_of(shake, wrist((18, 0.06, hertz)))["heart"]
    assert not heart.quality.any() and during(heart, 8, 18) == {"shaken"}


def test_a_band_that_lies_still_and_cools_is_off_the_wrist_until_it_is_picked_up():
    times = np.arange(1.0, 401)
    temperature = Samples("temp", times, np.interp(times, [100, 300, 400], [33, 27, 32]))
    acc = wrist((100, 0.1, 0.3), (200, 0, 0), (100, 0.1, 0.3))
    blocks = blocks_of(held("hr", (400, 70)), held("eda", (400, 2)), temperature, acc)
    for rows in (blocks["heart"], blocks["skin"]):
        assert during(rows, 2, 160) == during(rows, 305, 400) == {""}
        assert during(rows, 180, 300) == {"off the wrist"}


@pytest.mark.parametrize("pulse", ["ecg", "ppg", "hr"])
@pytest.mark.parametrize("celsius", [22, 31, 210, 0])
def test_a_thermometer_in_the_room_or_a_broken_one_overrules_nothing(celsius, pulse):
    blocks = blocks_of(held("eda", (30, 2)), make(pulse, 30), held("temp", (30, celsius)))
    assert during(blocks["skin"], 2, 30) == during(blocks["heart"], 7, 30) == {""}


@pytest.mark.parametrize(("first", "still"), [(33, False), (22, True)])
def test_the_cold_with_one_witness_overrules_a_rate_but_not_live_skin(first, still):
    signals = [held("eda", (60, 2)), held("hr", (60, 70)), held("temp", (20, first), (40, 22))]
    blocks = blocks_of(*signals, *[wrist((60, 0, 0))] * still)
    assert during(blocks["heart"], 25, 60) == {"off the wrist"}
    assert during(blocks["skin"], 2, 60) == {""}
