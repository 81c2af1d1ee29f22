import numpy as np
import pytest

from affectune.features.body.skin import Skin
from helpers.bodies import make, row_times, rows_of, with_values

TIMES = row_times(120)
EDA = make("eda")
EXPECTED = rows_of(Skin, EDA).values


def test_responses_raise_every_column():
    quiet, responding = EXPECTED[TIMES == 48], EXPECTED[TIMES == 66]
    assert (responding > quiet).all()


@pytest.mark.parametrize(("rate", "error"), [(1, 0.06), (4, 0.02), (51.2, 0.02), (1000, 0.02)])
def test_any_rate_gives_the_same_features(rate, error):
    rows = rows_of(Skin, make("eda", rate=rate))
    assert rows.quality[1:].all()
    assert np.abs(rows.values - EXPECTED).mean() < error


@pytest.mark.parametrize("gain", [0.05, 0.5, 2])
def test_the_electrodes_gain_drops_out(gain):
    np.testing.assert_allclose(rows_of(Skin, with_values(EDA, gain * EDA.values)).values, EXPECTED, atol=1e-5)


def test_a_change_of_contact_is_no_response():
    moved = with_values(EDA, np.where(EDA.times > 40, 2, 1) * EDA.values)
    assert np.abs(rows_of(Skin, moved).values - EXPECTED).mean() < 0.02


@pytest.mark.parametrize(("reading", "noticed"), [(0.03, 0.5), (-1, 0.5), (1000, 0.5), (3.3, 91)])
def test_electrodes_that_are_off_shorted_or_stuck_are_unusable(reading, noticed):
    values = np.where(
        EDA.times > 20, reading + 0.0013 * np.resize([0, 1, 0, -1, 1], len(EDA.times)), EDA.values
    )
    quality = rows_of(Skin, with_values(EDA, values)).quality
    assert quality[TIMES <= 20].all()
    assert not quality[20 + noticed <= TIMES].any()


@pytest.mark.parametrize("noise", [0.0005, 0.003, 0.008])
def test_a_sensor_that_gives_only_its_own_noise_is_no_reading(noise):
    table = make("eda", 600, rate=4)
    values = np.random.default_rng(3).normal(0.15, noise, len(table.times))
    assert set(rows_of(Skin, with_values(table, values), seconds=600).reasons[240:]) == {"stuck at one value"}


@pytest.mark.parametrize(("rate", "spread"), [(1, 0.03), (4, 0.05), (4, 0.4), (15, 0.1), (500, 0.4)])
def test_a_floating_electrodes_white_noise_is_no_reading(rate, spread):
    floating = make("eda", rate=rate)
    values = 6 * np.exp(np.random.default_rng(0).normal(0, spread, len(floating.times)))
    reasons = rows_of(Skin, with_values(floating, values)).reasons
    assert reasons.count("too noisy") > 0.95 * len(reasons)


def test_an_electrode_that_comes_loose_is_noticed_within_seconds():
    noise = np.random.default_rng(0).uniform(2, 10, len(EDA.times))
    quality = rows_of(Skin, with_values(EDA, np.where(EDA.times > 60, noise, EDA.values))).quality
    assert quality[TIMES <= 60].all() and not quality[TIMES > 85].any()
