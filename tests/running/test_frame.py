import io

import numpy as np
import pandas as pd
import pytest

import affectune
from affectune import AffectuneError, Labels
from affectune.running.session import rest_of
from affectune.sources.open import open_sources
from helpers.corpora import write_csv
from helpers.streams import calibrate, numbers, read, signals

READING = ["valence", "arousal", "valence_sd", "arousal_sd"]


def test_a_frame_holds_what_run_writes_and_the_ratings(quick_cli):
    calibrate(seconds=20)
    frame = affectune.read("sim,seconds=10", person="ann")
    written = pd.read_csv(io.StringIO(quick_cli("run", "sim,seconds=10", "--person", "ann").stdout))
    last = ["mood", "face_valence", "face_arousal"]
    written = written.drop(columns=["marker_spans", *last])
    assert list(frame.columns[: len(written.columns)]) == list(written.columns)
    np.testing.assert_allclose(frame[READING], written[READING], atol=1e-5)
    assert list(frame.state.dropna()) == list(written.state.dropna()) and set(frame.person) == {"ann"}
    assert frame.rated_arousal.notna().all() and list(frame.columns[-3:]) == last


def test_arrays_read_as_they_do_when_pushed():
    np.testing.assert_allclose(affectune.read(signals())[READING], numbers(read()), atol=1e-4)


@pytest.mark.parametrize("origin", [pd.Timedelta(0), pd.Timestamp("2024-06-01 10:00", tz="Europe/Oslo")])
def test_a_table_may_have_its_times_as_its_index(origin):
    values, rate = signals()["eda"]
    table = pd.DataFrame({"eda": values}, origin + pd.to_timedelta(np.arange(len(values)) / rate, unit="s"))
    expected = affectune.read({"eda": (values, rate)})
    np.testing.assert_allclose(affectune.read(table)[READING], expected[READING], atol=1e-6)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ({"eda": [3.0, 3.1]}, {}, "eda has no times"),
        ({"eda": pd.Series([3.0, 3.1])}, {}, "eda has no times"),
        (np.ones(9), {"rate": 4}, "which signal"),
        ("sim", {}, "never ends"),
        ("sim,seconds=1", {"rest": "sitting"}, "no condition or marker is called 'sitting'"),
    ],
)
def test_a_mistake_is_named(source, options, cause):
    with pytest.raises(AffectuneError, match=cause):
        affectune.read(source, **options)


def test_a_rest_period_is_a_span_the_first_run_of_a_condition_or_a_marker():
    labels = Labels(
        [0, 30, 60, 90], [30, 60, 90, 120], np.zeros((4, 2)), (), ("Rest", "rest", "task", "rest")
    )
    assert rest_of("REST", labels) == (0, 60)
    assert rest_of("5:7.5", labels) == (5, 7.5)
    assert rest_of("tag 1", labels) == "tag 1"


def test_a_long_gap_has_rows_only_at_its_start_and_at_a_marker_and_the_others_are_unchanged(tmp_path):
    times = np.r_[np.arange(0, 50, 0.25), np.arange(3000, 3050, 0.25)]
    write_csv(tmp_path / "eda.csv", ["time", "eda"], times, 4 + np.sin(times / 5))
    (tmp_path / "markers.csv").write_text("time,label\n1500.2,lunch\n")
    frame = affectune.read(tmp_path).set_index("time")
    assert list(frame.index[:-1][np.diff(frame.index) > 0.5] // 100) == [7, 21]
    assert frame.marker.dropna().to_dict() == {1500.5: "lunch"}
    with affectune.Stream() as stream, open_sources(tmp_path) as source:
        every = {row.time: row.arousal for rows in stream.play(source.items()) for row in rows}
    expected = pd.Series(every, dtype=float).dropna()
    assert list(frame.arousal.dropna().index) == list(expected.index) and expected.index[-1] > 3000
    np.testing.assert_allclose(frame.arousal.dropna(), expected, atol=1e-5)


def test_a_table_as_pandas_reads_it_gives_the_rows_of_its_file(tmp_path):
    write_csv(tmp_path / "hr.csv", ["time", "hr"], np.arange(40), 70 + np.arange(40) % 7)
    table, expected = pd.read_csv(tmp_path / "hr.csv").astype(int), affectune.read(tmp_path)[READING][:40]
    np.testing.assert_allclose(affectune.read(table, seconds=20)[READING], expected, atol=1e-6)
    np.testing.assert_allclose(affectune.read(table.hr, rate=1, seconds=20)[READING], expected, atol=1e-6)


def test_markers_open_conditions_and_options_may_be_given_as_typed(tmp_path):
    write_csv(tmp_path / "hr.csv", ["time", "hr"], np.arange(101), 70 + np.arange(101) % 7)
    (tmp_path / "markers.csv").write_text("time,label\n10,rest\n40,task\n")
    (tmp_path / "labels.csv").write_text("time,arousal\n90,7\n")
    frame = affectune.read(tmp_path, scale="1:9", span="1min", rest=(10, 40))
    assert frame.condition.value_counts().to_dict() == {"rest": 60, "task": 120}
    assert frame.rated_arousal.value_counts().to_dict() == {0.5: 120}
    pd.testing.assert_frame_equal(frame, affectune.read(tmp_path, scale=(1, 9), span=60, rest="10:40"))
    with pytest.raises(AffectuneError, match="-4 is no span"):
        affectune.read(tmp_path, scale=(1, 9), span=-4)


SECONDS = np.arange(160) / 4
DATES = pd.Timestamp("2024-06-01 10:00", tz="UTC") + pd.to_timedelta(SECONDS, unit="s")


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("time", SECONDS),
        ("Time (ms)", (SECONDS * 1000).astype(int)),
        ("timestamp", (1_717_236_000 + SECONDS) * 1000),
        ("time", DATES),
        ("time", DATES.tz_convert("Asia/Tokyo").map(pd.Timestamp.isoformat)),
        ("time", DATES.tz_localize(None)),
    ],
)
def test_a_table_keeps_its_units_and_dates_as_its_file_does(tmp_path, name, times):
    table = pd.DataFrame({name: times, "GSR (kOhm)": 250 + SECONDS, "note": "sitting"})
    table.to_csv(tmp_path / "a.csv", index=False)
    expected = affectune.read(tmp_path / "a.csv")
    assert expected.conductance.iloc[9] == pytest.approx(3.93, abs=0.02)
    for source in (table, {"eda": table.iloc[:, :2]}, {"eda": (table["GSR (kOhm)"], table[name])}):
        pd.testing.assert_frame_equal(affectune.read(source)[: len(expected)], expected, atol=1e-5)


def test_a_tables_time_column_may_be_named():
    table = pd.DataFrame({"Zeit": SECONDS * 1000, "eda": 4 + SECONDS / 50})
    assert affectune.read(table, time="Zeit:ms").time.iloc[-1] == pytest.approx(40, abs=0.5)
    with pytest.raises(AffectuneError, match="no column 'Ziet:ms'"):
        affectune.read(table, rate=4, time="Ziet:ms")
