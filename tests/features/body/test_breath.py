import numpy as np
import pytest

from affectune import Stream
from affectune.core.items import Tick
from affectune.features.body.breath import Breath
from affectune.features.extractor import Context
from helpers.bodies import make, rows_of, with_values


def last_row(samples):
    return dict(zip(Breath(Context()).columns["breath"], rows_of(Breath, samples).values[-1], strict=True))


@pytest.mark.parametrize("rate", [4, 25, 1000])
@pytest.mark.parametrize("breaths", [6, 15, 36])
def test_the_breathing_rate_is_found_at_any_sampling_rate(rate, breaths):
    belt = make("resp", rate=rate)
    row = last_row(with_values(belt, 3e4 + 900 * np.sin(2 * np.pi * belt.times * breaths / 60)))
    assert 15 * np.exp(row["rate"]) == pytest.approx(breaths, rel=0.03)
    assert row["unevenness"] < 0.05


def test_faster_and_shallower_breaths_show_against_the_baseline():
    belt = make("resp")
    later = 0.5 * np.sin(2 * np.pi * (belt.times - 80) / 2.5)
    row = last_row(with_values(belt, np.where(belt.times > 80, later, belt.values)))
    assert row["rate_240s"] > 0.2
    assert row["depth_240s"] < -0.3


def test_a_belt_that_is_off_is_unusable():
    belt = make("resp")
    noise = np.random.default_rng(2).normal(size=len(belt.times))
    assert not rows_of(Breath, with_values(belt, noise)).quality.any()


def test_the_rate_is_measured_although_the_model_does_not_read_it():
    with Stream() as stream:
        rows = [row for rows in stream.play([make("ppg", 30), make("resp", 30), Tick(30)]) for row in rows]
    assert rows[-1].measures["breath_rate"] == pytest.approx(15, abs=0.5)
    assert list(rows[-1].signals) == ["ppg"]
