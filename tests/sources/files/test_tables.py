import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.sources.files.open import open_files
from affectune.sources.files.tables import reader as tables
from affectune.sources.files.tables.reader import Table
from affectune.sources.names import identify
from helpers.reading import START, read, refusal, table, write

CLEAN = "time,rr\n0,900\n1,1061.5\n2,1002\n"
SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n \n") + ",\n,\n",
    "title": "Strap report, day 2\nStart time,10:00\n\n" + CLEAN,
    "remarks": "# time of day: noon\n```csv\n" + CLEAN + "```\n",
    "numpy": "# time rr\n0.0e+00 9.0e+02\n1.0e+00 1.0615e+03\n2.0e+00 1.002e+03\n",
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": "sep=;\ntime;rr\n0;900\n1;1.061,5\n2;1\u00a0002\n",
    "quoted commas": '"time","rr"\n"0","900"\n"1","1061,5"\n"2","1002"\n',
    "trailing separator": "time,rr\n0,900,\n1,1061.5,\n2,1002,\n",
    "other columns": ',Note,RR Interval , Time\n0,"a,\nb",900,0\n1,,1061.5,1\n2,c,1002,2\n',
    "row of units": "time,rr\nms,s\n0,0.9\n1000,1.0615\n2000,1.002\n",
    "units in names": "timeMs,IBI [s]\n0,0.9\n1000,1.0615\n2000,1.002\n",
    "any name": "seconds,value\n0,900\n1,1061.5\n2,1002\n",
    "no header": CLEAN.partition("\n")[2],
    "zero bytes at the end": CLEAN + "\0" * 4096,
    "clock": "time,rr\n0:00:00,900\n0:00:01,1061.5\n0:02.0,1002\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    times, values = read(write(tmp_path / "RR.CSV", text))["rr"]
    assert times == pytest.approx([0, 1, 2]) and values == pytest.approx([900, 1061.5, 1002])


@pytest.mark.parametrize(
    "stamp",
    [
        f"{START // 10}{{}}",
        f"{START // 10}{{}}000",
        f"{START // 10}{{}}000000000",
        "2024-03-15T10:00:0{}Z",
        "2024-03-15T05:00:0{}.0-0500",
        "2024-03-15 11:00:0{}",
        "15.03.2024 11:00:0{}",
        "3/15/2024 11:00:0{} AM",
        "15 Mar 2024 11:00:0{}",
    ],
)
def test_dates_give_the_start(tmp_path, zone, stamp):
    zone("CET-1")
    path = table(tmp_path / "hr.csv", "timestamp,hr", map(stamp.format, range(3)), [60, 61, 62])
    assert open_files([path]).utc == pytest.approx(START, abs=1e-6)
    assert read(path)["hr"][0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("rr", "time,rr\n0,900\n\n1,about 900\n", "line 4, column 'rr': 'about 900' is not a number"),
        ("rr", "time;rr\n0;900\n1;1,002\n", "fraction or thousands"),
        ("rr", "time;rr\n0;900,5\n1;1.002\n", "fraction or thousands"),
        ("eda", "time,eda\n0,0,2,5\n0,5,2,6\n", "4 cells under 2"),
        ("eda", 'time,eda,note\n0,2,"open\n1,3,\n2,4,\n', "quotation marks"),
        ("hr", "time,hr\n01/02/2024 10:00:00,60\n", "day or the month"),
        ("hr", "time,hr\n45356.41666667,60\n45356.41667824,61\n", "count of days"),
        ("hr", "time,hr\n" + "".join(f"{row // 60 * 60},70\n" for row in range(600)), "stand still"),
        ("hr", "time,hr\n10:30,60\n10:31,61\n", "no clear time"),
        ("hr", "time (ticks),hr\n0,60\n", "unit of 'time (ticks)'"),
        ("hr", "time,hr\n20,60\n10,61\n0,62\n", "goes back from 20 s to 10 s"),
        ("hr", "time,hr\n0,800\n1,810\n", "cannot be beats a minute"),
        ("rr", "time,rr\n0,0.8\n1,0.81\n", "rr:s=FILE"),
        ("eda", "time,eda\n0,512\n1,515\n", "raw counts"),
        ("eda", "time,eda\n0,-1.2\n1,0.4\n2,0.8\n", "near -1.2"),
        ("eda", "time,eda (mV)\n0,2\n1,3\n", "is in 'mv'"),
        ("ecg", "time,ecg\n0,1\n4,2\n8,1\n", "`time (ms)`"),
        ("ecg", "ecg\n1\n2\n", "--rate"),
        ("ecg", "time,a,b\n0,1,2\n", "only 'a', 'b'"),
        ("ecg", "time,eda\n0,1\n", "no channel 'ecg'"),
        ("ecg", b"PK\x03\x04\x14\xff\xfe\x01\n", "is a spreadsheet"),
        ("face.features", "time,a,a\n0,1,2\n", "2 columns named 'a'"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, name, text, cause):
    assert cause in refusal(write(tmp_path / f"{name}.csv", text))


def test_usual_names_are_known_and_derived_ones_are_not():
    known = {"GSR": "eda", "BVP": "ppg", "Heart Rate (bpm)": "hr", "ECG_Raw": "ecg", "rr_ms": "rr"}
    known |= {"EDABITREV1": "eda", "ECGBIT0": "ecg", "PPG_IR": "ppg", "skin_temp_C": "temp"}
    assert {name: identify(name) for name in known} == known
    assert not any(map(identify, ["ECG quality", "eda_phasic", "HRV", "resp rate", "A2", ""]))


@pytest.mark.parametrize(
    ("header", "value"),
    [("GSR (kΩ)", 200), ("EDA [nS]", 5000), ("eda (S)", 5e-6), ("EDA (\N{MICRO SIGN}S)", 5)],
)
def test_stated_units_are_converted(tmp_path, header, value):
    path = table(tmp_path / "x.csv", f"time,{header}", [0], [value])
    assert read(path)["eda"][1] == pytest.approx([5])


def test_tables_without_times(tmp_path):
    path = write(tmp_path / "a.txt", "level\n2,5\n3\n")
    times, values = read(f"eda={path}", rate=4)["eda"]
    assert (times.tolist(), values.tolist()) == ([0, 0.25], [2.5, 3])
    path = write(tmp_path / "b.txt", "0.8\n0.7\n")
    times, values = read(f"rr:s={path}")["rr"]
    assert times == pytest.approx([0.8, 1.5]) and values == pytest.approx([800, 700])


def test_lost_values_are_nan(tmp_path):
    path = table(tmp_path / "hr.csv", "time,hr", range(8), [60, 61, 0, "", "n/a", "inf", 62, 63])
    np.testing.assert_equal(read(path)["hr"][1], [60, 61, *[np.nan] * 4, 62, 63])


def test_a_slow_signal_in_a_fast_table_has_its_own_rate(tmp_path):
    eda = [2.0 if row % 25 == 0 else "" for row in range(1000)]
    signals = read(table(tmp_path / "all.csv", "Time,EKG,GSR", np.arange(1000) / 100, range(1000), eda))
    assert len(signals["ecg"][0]) == 1000
    assert signals["eda"][0].tolist() == (np.arange(40) / 4).tolist()


def test_a_feature_table_keeps_its_columns_of_numbers(tmp_path):
    path = write(tmp_path / "Face.features.csv", ",time,AU01,file,7\n0,0.5,0.1,a.png,\n1,1,0.2,b.png,3\n")
    chunk = next(open_files([path]).items())
    assert (chunk.signal, chunk.columns) == ("Face.features", ("AU01", "7"))
    np.testing.assert_equal(read(path)["Face.features"][1], [[0.1, np.nan], [0.2, 3]])


@pytest.mark.parametrize("last", ["10,9", "10,9.5", "10.00,11.749"])
def test_a_valid_last_row_needs_no_line_end(tmp_path, last):
    text = "time,eda,note\n" + "".join(f"{row / 4:.2f},11.749,fine\n" for row in range(40))
    times, values = read(write(tmp_path / "eda.csv", text + last))["eda"]
    assert (len(times), times[-1], values[-1]) == (41, 10, float(last.split(",")[1]))


@pytest.mark.parametrize("last", ["1", "10.00,1e", "10.00,1\0\0\0"])
def test_an_unfinished_last_line_is_left_out_and_named(tmp_path, caplog, last):
    text = "time,eda\n" + "".join(f"{row / 4:.2f},11.749\n" for row in range(40))
    assert read(write(tmp_path / "eda.csv", text + last))["eda"][1].tolist() == [11.749] * 40
    assert caplog.text.count("the last line, 42, is unfinished") == 1


def test_the_recorders_cut_file_reads_up_to_its_last_line_end(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CHARS", 401)
    write(tmp_path / "events.jsonl", '{"time": 0, "kind": "signal", "signal": "eda"}\n')
    text = "time,eda\n" + "".join(f"{row / 4:.2f},11.749\n" for row in range(40))
    for length in range(len(text) - 30, len(text) + 1):
        times, values = read(write(tmp_path / "eda.csv", text[:length]))["eda"]
        assert set(values) == {11.749} and len(times) == text[:length].count("11.749\n")


@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), st.floats(-1e9, 1e9) | st.none()), min_size=1, max_size=40),
    st.sampled_from(",;\t"),
    st.integers(1, 200),
)
def test_numbers_survive_any_block_size(tmp_path_factory, rows, separator, size):
    lines = [separator.join(["time", "x"]), *(f"{a!r}{separator}{'' if b is None else b}" for a, b in rows)]
    path = write(tmp_path_factory.mktemp("table") / "t.csv", "\n".join(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "BLOCK_CHARS", size)
        np.testing.assert_equal(np.concatenate(list(Table(path).blocks([0, 1]))), np.array(rows, float))


def test_rows_of_text_come_with_their_lines(tmp_path):
    path = write(tmp_path / "trials.csv", "Study 1\n\nPerson;Valence;ecg.f1\n#1; 0,5\n\nbo;;2\n")
    trials = Table(path, expect=("person", "valence"))
    assert trials.header == ("Person", "Valence", "ecg.f1")
    assert list(trials.rows()) == [(4, ["#1", "0,5", ""]), (6, ["bo", "", "2"])]
    assert trials.number("0,5", 4, 1) == 0.5
