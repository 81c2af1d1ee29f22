import numpy as np
import pytest
import soxr

from affectune.core.errors import AffectuneError
from affectune.features.body.beats import find_beats
from helpers.bodies import beat_times, bumps, make


def f1(found, true):
    hits = np.searchsorted(found, true + 0.1) > np.searchsorted(found, true - 0.1)
    return 2 * hits.sum() / (len(found) + len(true))


@pytest.mark.parametrize("rate", [64, 130, 256, 1000])
@pytest.mark.parametrize("bpm", [42, 70, 170])
def test_ecg_beats_are_found_to_a_few_milliseconds(rate, bpm):
    ecg = make("ecg", 60, rate, bpm)
    np.testing.assert_allclose(find_beats("ecg", ecg.times, ecg.values), beat_times(60, bpm), atol=0.005)


@pytest.mark.parametrize("rate", [130, 360, 1000])
@pytest.mark.parametrize("mains", [50, 60])
def test_hum_polarity_and_unit_leave_the_beats_alone(rate, mains):
    ecg = make("ecg", 30, rate)
    spoilt = 7 - 1e-4 * (ecg.values + 10 * np.sin(2 * np.pi * mains * ecg.times))
    np.testing.assert_allclose(find_beats("ecg", ecg.times, spoilt), beat_times(30), atol=0.005)


def test_lost_packets_shift_no_beat():
    ecg = make("ecg", 60)
    kept = ecg.times % 3.3 > 0.1
    assert f1(find_beats("ecg", ecg.times[kept], ecg.values[kept]), beat_times(60)) > 0.95


@pytest.mark.parametrize("rate", [25, 64, 500])
@pytest.mark.parametrize("sign", [1, -1])
def test_ppg_gives_the_intervals_either_way_up(rate, sign):
    ppg = make("ppg", 60, rate)
    found = find_beats("ppg", ppg.times, 2e5 + 300 * sign * ppg.values)
    np.testing.assert_allclose(np.diff(found), np.diff(beat_times(60)), atol=0.01)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("bpm", "delay"), [(48, 0.36), (59, 0.35), (75, 0.3)])
def test_a_dicrotic_wave_is_no_beat(bpm, delay, sign):
    times = np.arange(4000) / 100
    beats = 0.5 + (60 / bpm * (1 + 0.07 * np.sin(np.arange(60) * 1.3))).cumsum()
    waves = [(0, 1), (delay / 2, -0.4), (delay, 0.3), (1.5 * delay, -0.15), (2 * delay, 0.1)]
    ppg = sum(height * bumps(times, beats + late, 0.07) for late, height in waves)
    np.testing.assert_allclose(60 / np.diff(find_beats("ppg", times, sign * ppg)), bpm, rtol=0.2)


def test_a_t_wave_as_tall_as_the_r_wave_is_no_beat():
    times, beats = np.arange(60 * 360) / 360, beat_times(60, 58)
    ecg = bumps(times, beats, 0.012) + bumps(times, beats + 0.35, 0.024)
    np.testing.assert_allclose(find_beats("ecg", times, ecg), beats, atol=0.005)


def test_small_beats_are_found_between_tall_ectopic_ones():
    times, small = np.arange(40 * 360) / 360, np.arange(0.7, 38.5, 1.7)
    ecg = 0.25 * bumps(times, small, 0.012) + bumps(times, small + 0.6, 0.016)
    np.testing.assert_allclose(find_beats("ecg", times, ecg), np.sort([*small, *small + 0.6]), atol=0.005)


def test_other_signals_are_refused():
    with pytest.raises(AffectuneError, match="'eda'; choose from ecg"):
        find_beats("eda", np.arange(9.0), np.ones(9))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("rate", "sign", "hum"), [(360, 1, 0), (360, -1, 0), (360, 1, 5), (130, 1, 0)])
def test_mit_bih_100(data, rate, sign, hum):
    wfdb = pytest.importorskip("wfdb")
    name = str(data / "devices/wfdb/100")
    values = sign * soxr.resample(wfdb.rdsamp(name)[0][:, 0], 360, rate)
    marks, times = wfdb.rdann(name, "atr"), np.arange(len(values)) / rate
    found = find_beats("ecg", times, values + hum * np.sin(2 * np.pi * 60 * times))
    assert f1(found, marks.sample[np.isin(marks.symbol, ["N", "A", "V"])] / 360) >= 0.999
