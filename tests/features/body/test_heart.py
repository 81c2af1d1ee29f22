import numpy as np
import pytest

from affectune import open_sources
from affectune.core.items import Samples
from affectune.features.bank import extract
from affectune.features.body.heart import Heart
from helpers.bodies import between, bumps, make, row_times, rows_of, with_values

TIMES = row_times(120)
RATE, VARIABILITY = slice(0, 2), slice(2, 4)
NOISE = np.random.default_rng(1).normal(size=120 * 250)


@pytest.mark.parametrize(
    ("signal", "rate"), [("ecg", 130), ("ecg", 1000), ("ppg", 25), ("ppg", 64), ("hr", 1), ("hr", 0.2)]
)
def test_every_signal_ends_in_the_features_of_the_intervals(signal, rate):
    expected, rows = (rows_of(Heart, samples) for samples in (make("rr"), make(signal, rate=rate)))
    assert set(rows.signals[20:]) == {signal}
    assert expected.values[:, RATE].std() > 0.2
    assert np.abs(rows.values - expected.values)[40:, RATE].mean() < 0.06


def test_another_resting_rate_gives_the_same_features():
    rate = make("hr")
    raised = rows_of(Heart, with_values(rate, rate.values + 10))
    np.testing.assert_allclose(raised.values, rows_of(Heart, rate).values, atol=0.01)


def test_a_steady_heart_does_not_tell_the_time():
    rows = rows_of(Heart, Samples("rr", np.arange(1, 150) * 0.8, np.full(149, 800.0)), seconds=85)
    assert rows.quality[1:].all()
    assert np.abs(rows.values).max() < 1e-6


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda ecg, times: np.full(len(ecg), 0.3), id="flat"),
        pytest.param(lambda ecg, times: ecg.clip(-0.05, 0.05), id="clipped"),
        pytest.param(lambda ecg, times: np.round(2 * ecg), id="a few converter steps"),
        pytest.param(lambda ecg, times: 1e-3 * (ecg + NOISE), id="under the noise"),
        pytest.param(lambda ecg, times: NOISE.cumsum(), id="floating"),
        pytest.param(lambda ecg, times: np.sin(2 * np.pi * 50.02 * times) + 0.01 * NOISE, id="only hum"),
    ],
)
def test_a_bad_ecg_gives_way_to_the_intervals_and_returns(spoil):
    ecg = make("ecg")
    bad = (ecg.times > 30) & (ecg.times < 90)
    ecg = with_values(ecg, np.where(bad, spoil(ecg.values, ecg.times), ecg.values))
    during = (TIMES > 36) & (TIMES < 90)
    assert not rows_of(Heart, ecg).quality[during].any()
    rows = rows_of(Heart, ecg, make("rr"), make("hr"))
    signals = np.array(rows.signals)
    assert rows.quality[2:].all()
    assert set(signals[during]) == {"rr"}
    assert set(signals[(TIMES > 5) & (TIMES < 30) | (TIMES > 102)]) == {"ecg"}


@pytest.mark.parametrize("values", [NOISE, NOISE.cumsum(), np.arange(len(NOISE)) * 0.1])
def test_ppg_off_the_skin_is_unusable(values):
    ppg = make("ppg")
    assert not rows_of(Heart, with_values(ppg, values[: len(ppg.times)])).quality.any()


def test_old_intervals_give_way_to_a_fresh_rate():
    rows = rows_of(Heart, between(make("rr"), 0, 60), make("hr"))
    assert set(rows.signals[4:120]) == {"rr"}
    assert set(rows.signals[132:]) == {"hr"}


def test_a_missed_beat_moves_nothing():
    beats = np.delete(np.arange(150) * 0.8, 70)
    rows = rows_of(Heart, Samples("rr", beats[1:], 1000 * np.diff(beats)))
    assert np.abs(rows.values).max() < 1e-6


def test_variability_follows_adjacent_intervals_only():
    intervals = 0.8 + np.resize([1, -1], 150) * np.where(np.arange(150) < 120, 0.01, 0.04)
    every = Samples("rr", intervals.cumsum(), 1000 * intervals)
    rare = Samples("rr", every.times[::3], every.values[::3])
    assert rows_of(Heart, every).values[-1, VARIABILITY].min() > 0.3
    for samples in (rare, make("hr")):
        rows = rows_of(Heart, samples)
        assert rows.quality[2:].all()
        assert not rows.values[:, VARIABILITY].any()


@pytest.mark.parametrize("person", ["S05", "S06"])
def test_wrist_ppg_follows_the_wristbands_own_intervals(data, person):
    folder = data / "devices/empatica-e4" / person
    ppg = np.loadtxt(folder / "BVP.csv", skiprows=2)
    ends, intervals = np.loadtxt(folder / "IBI.csv", delimiter=",", skiprows=1).T
    ours, theirs = (
        rows_of(Heart, samples, seconds=3000)
        for samples in (Samples("ppg", np.arange(len(ppg)) / 64, ppg), Samples("rr", ends, 1000 * intervals))
    )
    both = (ours.quality > 0) & (theirs.quality == 1)
    assert both.mean() > 0.4
    assert np.corrcoef(ours.values[both, 0], theirs.values[both, 0])[0, 1] > 0.8


@pytest.mark.parametrize("signal", ["hr", "rr"])
def test_a_rate_stuck_for_minutes_is_no_reading(signal):
    rows = rows_of(
        Heart, Samples(signal, np.arange(1.0, 301), np.full(300, {"hr": 72, "rr": 1000}[signal])), seconds=300
    )
    assert set(rows.reasons[2 * 95 :]) == {"stuck at one value"}


def test_a_watch_that_reports_once_a_minute_fills_the_rows_until_it_stops():
    rows = rows_of(
        Heart, Samples("hr", np.arange(1.0, 602, 60), np.resize([70.0, 70, 70, 73], 11)), seconds=800
    )
    assert rows.quality[2 * 61 : 2 * 660].all()
    assert set(rows.reasons[2 * 700 :]) == {"no signal"}


def test_one_dropout_does_not_make_a_strap_seem_slow():
    rate = make("hr")
    rows = rows_of(Heart, between(rate, 0, 20), between(rate, 70, 80))
    assert not rows.quality[TIMES > 85].any()


def test_the_measures_are_the_rate_and_the_rmssd():
    intervals = 0.8 + np.resize([0.02, -0.02], 150)
    measures = rows_of(Heart, Samples("rr", intervals.cumsum(), 1000 * intervals)).measures
    assert measures["heart_rate"][-1] == pytest.approx(75, abs=0.5)
    assert measures["rmssd"][-1] == pytest.approx(40)
    assert np.isnan(rows_of(Heart, make("hr")).measures["rmssd"]).all()


@pytest.mark.parametrize("normal", [0, 1, 4])
@pytest.mark.parametrize("short", [0.5, 0.69])
def test_ectopic_beats_count_in_the_rate_and_not_in_the_variability(normal, short):
    intervals = np.resize([*[0.9] * normal, short, 1.8 - short], 140) + np.resize([0.005, -0.005], 140)
    intervals = np.r_[0.9 + np.resize([0.005, -0.005], 20), intervals]
    rows = rows_of(Heart, Samples("rr", intervals.cumsum(), 1000 * intervals))
    assert np.mean(rows.quality > 0) > 0.95
    assert np.nanmax(np.abs(rows.measures["heart_rate"] - 60 / 0.9)) < 5
    assert np.nanmax(rows.measures["rmssd"]) < 15


@pytest.mark.parametrize("size", [0.35, 0.7, 3])
@pytest.mark.parametrize("steps", [110, 135])
def test_steps_never_pass_for_the_pulse(size, steps):
    times = np.arange(1, 120 * 64) / 64
    pulse = bumps(times, np.arange(0, 121, 0.75), 0.12)
    ppg = pulse + (times > 30) * size * np.sin(2 * np.pi * steps / 60 * times)
    rates = rows_of(Heart, Samples("ppg", times, ppg)).measures["heart_rate"]
    assert rates[40] == pytest.approx(80, abs=1)
    assert np.nanmax(np.abs(rates - 80)) < 10


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("record", [113, 119, 228])
def test_tall_t_waves_and_ectopic_beats_leave_a_real_rate_usable_and_right(data, record):
    wfdb = pytest.importorskip("wfdb")
    name = str(data / f"devices/wfdb/{record}")
    ecg, marks = wfdb.rdsamp(name, sampto=600 * 360)[0][:, 0], wfdb.rdann(name, "atr")
    beats = marks.sample[np.isin(marks.symbol, list("NAaV"))] / 360
    rates = rows_of(Heart, Samples("ecg", np.arange(len(ecg)) / 360, ecg), seconds=600).measures["heart_rate"]
    true = np.interp(row_times(600), beats[6:], 6 * 60 / (beats[6:] - beats[:-6]))
    assert np.mean(np.abs(rates - true) < 10) > 0.9
    assert np.mean(np.abs(rates - true) > 20) < 0.01


def running(seconds=150, rate=64):
    """A pulse that goes from 75 to 165 a minute, under an arm that swings 84 times a minute from 30 s on."""
    times = np.arange(1, seconds * rate + 1) / rate
    bpm = np.interp(times, [30, 80], [75, 165])
    heart, arm = 2 * np.pi * bpm.cumsum() / 60 / rate, 2 * np.pi * 84 / 60 * times
    pulse = np.sin(heart) + 0.35 * np.sin(2 * heart) + 0.15 * np.sin(3 * heart)
    swing = np.interp(times, [30, 35], [0, 4]) * (np.sin(arm) + 0.8 * np.cos(2 * arm))
    return Samples("ppg", times, pulse + swing + 0.1 * NOISE[: len(times)]), bpm[rate // 2 - 1 :: rate // 2]


def test_an_arms_swing_is_a_motion_artefact_without_an_accelerometer():
    ppg, bpm = running()
    rows = rows_of(Heart, ppg, seconds=150)
    assert rows.quality[14:60].all()
    # The evidence takes half a minute to gather.
    assert not (np.abs(rows.measures["heart_rate"] - bpm) > 15)[2 * 65 :].any()
    assert rows.reasons.count("motion artefact") > 50


def test_withholding_an_artefact_changes_no_other_row(monkeypatch):
    ppg = running()[0]
    rest = between(make("ppg"), 0, 120, shift=150)
    rows = rows_of(Heart, ppg, rest, seconds=270)
    monkeypatch.setattr(Heart, "_artefact", lambda *_: "")
    usable = rows.quality > 0
    assert usable[-60:].all()
    assert np.array_equal(rows.values[usable], rows_of(Heart, ppg, rest, seconds=270).values[usable])


@pytest.mark.parametrize("bpm", [55, 72, 150])
def test_a_clean_pulse_of_any_shape_is_no_artefact(bpm):
    ppg = make("ppg", bpm=bpm)
    for values in (ppg.values, np.sin(2 * np.pi * bpm / 60 * ppg.times)):
        assert "motion artefact" not in rows_of(Heart, with_values(ppg, values)).reasons


@pytest.mark.parametrize("seed", range(4))
def test_a_devices_intervals_that_miss_beats_give_way_to_a_clean_pulse(seed):
    random, exact = np.random.default_rng(seed), make("rr")
    beats = (exact.times + random.normal(0, 0.06, len(exact.times)))[random.random(len(exact.times)) > 0.25]
    rows = rows_of(Heart, Samples("rr", beats[1:], 1000 * np.diff(beats)), make("ppg"))
    assert rows.quality[24:].all()
    assert np.nanmax(np.abs(rows.measures["heart_rate"] - rows_of(Heart, exact).measures["heart_rate"])) < 10
    assert set(rows_of(Heart, exact, make("ppg")).signals[14:]) == {"rr"}


def test_real_runners_without_an_accelerometer_seldom_get_a_wrong_rate(data):
    errors = []
    for folder in sorted((data / "devices/troika").iterdir()):
        with open_sources([folder / "ppg.csv"]) as source:
            table = extract(source.items())
        _, ends, true = np.loadtxt(folder / "truth.txt", delimiter=",", skiprows=1).T
        errors += list(table.features["heart"].measures["heart_rate"] - np.interp(table.times, ends, true))
    assert np.mean(np.abs(errors) > 15) < 0.05 < np.mean(np.abs(errors) < 15)
