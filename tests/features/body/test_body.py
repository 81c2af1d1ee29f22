"""What holds for every body signal."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.core.items import NO_SIGNAL
from affectune.core.kinds import kind_of
from affectune.features.body.breath import Breath
from affectune.features.body.heart import Heart
from affectune.features.body.skin import Skin
from affectune.features.extractor import Context
from helpers.bodies import between, make, row_times, rows_of, with_values

KINDS = {"ecg": Heart, "ppg": Heart, "rr": Heart, "hr": Heart, "eda": Skin, "resp": Breath}
every_signal = pytest.mark.parametrize("signal", KINDS)
TIMES = row_times(120)


@every_signal
@given(cuts=st.lists(st.floats(0.5, 40), max_size=25), lead=st.floats(0, 5))
def test_chunking_never_changes_a_row(signal, cuts, lead):
    samples = make(signal, 40)
    samples = with_values(samples, np.where(abs(samples.times - 25) < 1, np.nan, samples.values))
    whole = rows_of(KINDS[signal], samples, seconds=40)
    extractor, parts, done = KINDS[signal](Context()), [], -10
    for cut in [*sorted(cuts), 40]:
        chunk = between(samples, done + lead, cut + lead)
        if len(chunk.times):
            extractor.push(chunk)
        if len(due := TIMES[(done < TIMES) & (cut >= TIMES)]):
            parts.append(extractor.rows(due, {})[kind_of(signal).extractor])
        done = cut
    assert whole.quality.any()
    np.testing.assert_allclose(np.concatenate([part.values for part in parts]), whole.values, atol=1e-6)
    np.testing.assert_allclose(np.concatenate([part.quality for part in parts]), whole.quality, atol=1e-6)


@every_signal
@pytest.mark.parametrize("cut", [30, 41.5])
def test_later_samples_never_change_an_earlier_row(signal, cut):
    samples = make(signal)
    changed = with_values(samples, np.where(samples.times > cut, samples.values[::-1], samples.values))
    before, after = (rows_of(KINDS[signal], chunk).values for chunk in (samples, changed))
    assert np.array_equal(before[cut >= TIMES], after[cut >= TIMES])
    assert not np.array_equal(before, after)


@every_signal
@pytest.mark.parametrize("lost", [np.nan, np.inf, 0.0])
def test_a_lost_stretch_is_unusable_and_the_signal_returns(signal, lost):
    samples = make(signal)
    values = np.where((samples.times > 30) & (samples.times < 80), lost, samples.values)
    rows = rows_of(KINDS[signal], with_values(samples, values))
    assert rows.quality[(TIMES > 20) & (TIMES < 30)].all()
    assert not rows.quality[((55 if signal == "resp" else 42) < TIMES) & (TIMES < 80)].any()
    assert rows.quality[TIMES > 112].all()
    assert np.isfinite(rows.values).all()
    assert not rows.values[rows.quality == 0].any()


@every_signal
def test_a_dead_sender_is_missed_within_seconds(signal):
    samples = between(make(signal), 0, 60)
    rows = rows_of(KINDS[signal], samples)
    assert 2.5 < TIMES[rows.quality > 0][-1] - samples.end <= 4.5
    assert set(rows.reasons[130:]) == {NO_SIGNAL}


@every_signal
def test_after_a_long_gap_the_rows_are_those_of_a_fresh_start(signal):
    earlier, later = make(signal, 60, bpm=100), make(signal, 60)
    back = rows_of(KINDS[signal], earlier, between(later, 0, 60, shift=3600), seconds=3660)
    fresh = rows_of(KINDS[signal], later, seconds=60)
    assert fresh.values.any()
    np.testing.assert_allclose(back.values[-120:], fresh.values, atol=0.02)


@every_signal
def test_samples_that_come_late_are_used_by_later_rows(signal):
    samples, extractor, qualities = make(signal, 40), KINDS[signal](Context()), []
    for second in range(2, 40):
        if len((chunk := between(samples, second - 2.5, second - 1.5)).times):
            extractor.push(chunk)
        qualities += list(
            extractor.rows(np.array([second - 0.5, second]), {})[kind_of(signal).extractor].quality
        )
    assert min(qualities[-40:]) > 0


@pytest.mark.parametrize("signal", ["ecg", "rr", "eda"])
def test_memory_stays_flat(signal):
    samples, extractor, sizes = make(signal, 30), KINDS[signal](Context()), []
    tracemalloc.start()
    for start in range(0, 600, 30):
        extractor.push(between(samples, 0, 30, shift=start))
        extractor.rows(start + row_times(30), {})
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[5] < 25_000


@every_signal
@given(values=st.lists(st.floats(width=32), min_size=1, max_size=30))
def test_any_values_give_finite_rows(signal, values):
    samples = make(signal, 16)
    rows = rows_of(KINDS[signal], with_values(samples, np.resize(values, len(samples.times))), seconds=16)
    assert np.isfinite(rows.values).all()
    assert ((rows.quality >= 0) & (rows.quality <= 1)).all()
    assert [bool(reason) for reason in rows.reasons] == list(rows.quality == 0)
    assert all(np.isnan(measure[rows.quality == 0]).all() for measure in rows.measures.values())
