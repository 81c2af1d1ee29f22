"""Files, sensors and `push` judge a signal alike."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import affectune
from affectune import AffectuneError, Stream, open_sources
from affectune.core.kinds import KINDS
from affectune.sources.ingest import conversion, looks_like_resistance
from affectune.sources.live.units import conversions
from affectune.sources.source import parse_spec
from helpers.streams import numbers

TIMES = np.arange(1200) / 4


def conductance(seed=0):
    """Microsiemens, with responses that rise in a second and recover in ten."""
    onsets = np.random.default_rng(seed).uniform(0, TIMES[-1], 20)
    since = (TIMES[:, None] - onsets).clip(0)
    return 22 + (np.exp(-since / 10) - np.exp(-since / 0.7)).sum(axis=1)


def pushed(signal, values, **timing):
    with Stream() as stream:
        stream.push(signal, values, **timing)
        return stream.poll(flush=True)


@pytest.mark.parametrize(
    ("signal", "unit", "value", "expected"),
    [
        ("eda", "kilohms", 250, 4),
        ("eda", "nS", 4000, 4),
        ("rr", "s", 0.8, 800),
        ("temp", "°F", 95, 35),
        ("acc", "m/s²", 9.80665, 1),
        ("ecg", "furlongs", 3, 3),
    ],
)
def test_a_stated_unit_is_converted(signal, unit, value, expected):
    assert conversion(signal, unit, "", "")(np.array([value], float)) == pytest.approx(expected)


def test_an_unknown_unit_is_refused_from_a_file_and_from_a_sensor(tmp_path):
    (tmp_path / "a.csv").write_text("time,eda (volts)\n0,1.2\n0.25,1.3\n")
    with pytest.raises(AffectuneError, match="is in 'volts', and eda needs microsiemens"):
        open_sources([tmp_path / "a.csv"])
    with pytest.raises(AffectuneError, match="is in 'volts', and eda needs microsiemens"):
        conversions(parse_spec("lsl:skin"), {"eda": "volts"})


def test_values_that_are_called_unused_are_not_used(caplog):
    rows = pushed("eda", conductance() + 130, rate=4)
    assert "not used" in caplog.text and rows and not any(row.signals for row in rows)


@given(seed=st.integers(0, 1000))
def test_resistance_is_told_from_conductance(seed):
    assert looks_like_resistance(TIMES, 1000 / conductance(seed))
    assert not looks_like_resistance(TIMES, conductance(seed))


def test_resistance_under_a_bare_name_asks_for_its_unit(tmp_path):
    path = tmp_path / "gsr.csv"
    pd.DataFrame({"time": TIMES, "GSR": 1000 / conductance()}).to_csv(path, index=False)
    with pytest.raises(AffectuneError, match="state its unit"):
        open_sources([path])
    with open_sources([f"eda:kohm={path}"]) as source:
        values = np.concatenate([item.values for item in source.items() if hasattr(item, "values")])
    np.testing.assert_allclose(values, conductance())


SPANS = pd.to_timedelta(TIMES, unit="s")
DATES = pd.Timestamp("2024-06-01 10:00") + SPANS


@pytest.mark.parametrize(
    "times",
    [
        SPANS,
        SPANS.to_numpy().astype("m8[ms]"),
        list(SPANS.to_pytimedelta()),
        DATES.to_numpy(),
        pd.Series(DATES.tz_localize("Asia/Tokyo")),
        list(DATES.to_pydatetime()),
    ],
)
def test_times_are_taken_as_pandas_and_numpy_give_them(times):
    expected = numbers(pushed("eda", conductance(), times=TIMES))
    np.testing.assert_allclose(numbers(pushed("eda", conductance(), times=times)), expected, atol=1e-6)


@pytest.mark.parametrize("signal", [name for name, kind in KINDS.items() if kind.aliases])
@pytest.mark.parametrize("timing", [{"rate": 1e-4}, {"rate": 1e6}, {"times": np.arange(5) * 25_000.0}])
def test_a_rate_that_cannot_be_is_refused(signal, timing):
    with pytest.raises(AffectuneError, match=f"cannot be {signal}"):
        pushed(signal, np.ones((5, len(KINDS[signal].channels) or 1)), **timing)


def test_a_high_level_under_the_name_gsr_asks_for_its_unit_whatever_its_shape(tmp_path):
    table = pd.DataFrame({"time": TIMES, "GSR": 75 + np.sin(TIMES)})
    table.to_csv(tmp_path / "a.csv", index=False)
    for source in (tmp_path / "a.csv", table):
        with pytest.raises(AffectuneError, match="state its unit"):
            affectune.read(source)
    assert affectune.read(f"eda:uS={tmp_path}/a.csv").conductance.median() == pytest.approx(75, abs=1)
