import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.features.voice.rooms import in_room, through_microphone, with_noise
from affectune_export.data.augmentation import augment_audio


def click(rate):
    sound = np.zeros(2 * rate, np.float32)
    sound[rate] = 1
    return sound


@given(st.integers(0, 2**32 - 1), st.sampled_from([8000, 16_000, 44_100]))
def test_a_sound_stays_where_the_stretch_says(seed, rate):
    varied, stretch = augment_audio(click(rate), rate, np.random.default_rng(seed))
    assert varied.dtype == np.float32
    assert stretch == len(varied) / (2 * rate)
    assert 0.88 < stretch < 1.13
    assert np.abs(varied).argmax() / rate == pytest.approx(stretch, abs=0.005)
    np.testing.assert_array_equal(varied, augment_audio(click(rate), rate, np.random.default_rng(seed))[0])


@given(st.integers(0, 1000), st.integers(1, 600), st.sampled_from([8000, 48_000]))
def test_short_or_silent_sound_stays_silent(seed, length, rate):
    varied, stretch = augment_audio(np.zeros(length, np.float32), rate, np.random.default_rng(seed))
    assert stretch > 0
    assert not varied.any()


def test_broken_samples_do_not_spread():
    sound = click(16_000)
    sound[:2] = np.nan, np.inf
    assert np.isfinite(augment_audio(sound, 16_000, np.random.default_rng(0))[0]).all()


@pytest.mark.parametrize("slope", [0, 1, 2])
def test_noise_has_its_level_and_colour(slope):
    sound = np.sin(np.arange(160_000), dtype=np.float32)
    added = with_noise(sound, 16_000, 15, slope, np.random.default_rng(0)) - sound
    assert 20 * np.log10(sound.std() / added.std()) == pytest.approx(15, abs=0.01)
    power = np.abs(np.fft.rfft(added)) ** 2
    assert np.log2(power[10_000:20_000].mean() / power[20_000:40_000].mean()) == pytest.approx(slope, abs=0.1)


def test_echoes_follow_the_sound_at_their_level():
    heard = in_room(click(16_000), 16_000, 0.4, 6, np.random.default_rng(0))
    assert np.abs(heard[:16_000]).max() < 1e-5
    assert 10 * np.log10((heard[16_001:] ** 2).sum()) == pytest.approx(-6, abs=0.1)


def test_microphones_differ():
    heard = [through_microphone(click(16_000), 16_000, np.random.default_rng(seed)) for seed in range(20)]
    decibels = 20 * np.log10(np.abs(np.fft.rfft(heard))[:, [400, 2000, 8000]])
    assert (decibels.std(axis=0) > 1.5).all()
    assert np.abs(decibels).max() < 20
