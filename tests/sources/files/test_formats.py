"""Each device's layout, with movement, temperature and markers; and the formats that are refused."""

import gzip
import json
import sys
import zipfile
from datetime import datetime, timedelta

import edfio
import numpy as np
import pytest

from affectune.core.items import Event, Tick
from affectune.sources.files.open import open_files
from affectune.sources.files.study import list_corpus
from helpers.reading import START, e4_folder, markers, read, refusal, table, workbook, write, zipped

TIMES = np.arange(100) / 50
ONES = np.ones(100)


def summary(*specs, **options):
    """For each signal: how many samples, the second one's time, and its value."""
    return {
        signal: (len(times), round(times[1], 4), values[1].round(3).tolist())
        for signal, (times, values) in read(*specs, **options).items()
    }


def test_polar_flow_keeps_every_interval(tmp_path):
    table(tmp_path / "Ann_2024.csv", "duration,offline", [800] * 200, ["false"] * 200)
    assert summary(tmp_path) == {"rr": (200, 1.6, 800)}


def test_polar_gives_movement_but_takes_no_gyroscope_for_it(tmp_path):
    for name, unit in (("ACC", "mg"), ("GYRO", "dps"), ("MAGN", "G")):
        rows = "".join(f"2024-03-15T10:00:01.000;{row * 2 * 10**7};0;600;800\n" for row in range(9))
        header = f"Phone timestamp;sensor timestamp [ns];X [{unit}];Y [{unit}];Z [{unit}]\n"
        write(tmp_path / f"H10_{name}.txt", header + rows)
    stamps = ["2024-03-15T10:00:01;900", "2024-03-15T10:00:02;950"]
    table(tmp_path / "PPI.txt", "Phone Data RX timestamp;PP-interval [ms]", stamps)
    assert summary(tmp_path) == {"rr": (2, 1, 950), "acc": (9, 0.02, [0, 0.6, 0.8])}
    assert len(open_files([tmp_path]).unidentified()) == 2


def test_shimmer(tmp_path):
    sensors = {
        "TimestampSync_Unix": "ms",
        "GSR_Range": "no_units",
        "GSR_Skin_Resistance": "kOhms",
        "PPG_A13": "mV",
        "Skin_Temperature": "Degrees Celsius",
        "Temperature_BMP280": "Degrees Celsius",
        **{f"Accel_LN_{axis}": "m/(s^2)" for axis in "XYZ"},
    }
    head = ['"sep=\t"', "\t".join(f"Left_{name}_CAL" for name in sensors), "\t".join(sensors.values())]
    rows = [f"{(START + time) * 1000:.15E}\t2\t250\t1200\t33\t25\t0\t0\t9.80665" for time in TIMES]
    write(tmp_path / "session.csv", "\t\n".join([*head, *rows, ""]))
    values = {"eda": 4, "ppg": 1200, "temp": 33, "acc": [0, 0, 1]}
    assert summary(tmp_path) == {signal: (100, 0.02, value) for signal, value in values.items()}
    assert open_files([tmp_path]).utc == START


@pytest.mark.parametrize(
    ("times", "counts"), [("min\t", "\t3E2\t3E2\t\n"), ("", "300\t300\n"), ("sec\t", "")]
)
def test_biopac_text(tmp_path, times, counts):
    head = "a.acq\n4 msec/sample\n2 channels\nEKG - ERS100C\nmV\nEDA100C\nmicrosiemens\n"
    rows = "".join(f"{row / 15_000:.3g}\t" * bool(times) + "0.5\t3.1\t\n" for row in range(300))
    write(tmp_path / "export.txt", head + f"{times}CH1\tCH2\t\n{counts}" + rows)
    assert summary(tmp_path) == {"ecg": (300, 0.004, 0.5), "eda": (300, 0.004, 3.1)}


@pytest.mark.parametrize("value", ["-11.537", "-11,537", '"-11,537"'])
def test_apple_watch(tmp_path, value):
    head = 'Name,Ann\nRecorded Date,2024-03-15 11:00:00 +0100\nDevice,"Watch6,2"\nSample Rate,500 hertz\n\n\n'
    path = write(tmp_path / "ecg_2024-03-15.csv", head + "Lead,Lead I\nUnit,µV\n\n" + f"{value}\n" * 300)
    assert summary(tmp_path) == {"ecg": (300, 0.002, -11.537)} and open_files([path]).utc == START


def test_emotibit(tmp_path):
    header = (
        "LocalTimestamp,EmotiBitTimestamp,PacketNumber,DataLength,TypeTag,ProtocolVersion,DataReliability"
    )
    for tag, value in {
        "EA": 0.8,
        "PG": 9000,
        "PI": 7,
        "T1": 33,
        "AX": 0,
        "AY": 0.6,
        "AZ": 0.8,
        "GX": 5,
    }.items():
        rows = [f"{START + time:.6f},{time * 1000},0,1,{tag},1,100" for time in TIMES]
        rows = rows[:50] + rows[53:] if tag == "AY" else rows  # A packet of one axis was lost.
        table(tmp_path / f"day_{tag}.csv", f"{header},{tag}", rows, [value] * len(rows))
    write(tmp_path / "day_UN.csv", f"{header},UN\n{START + 1},1000,0,1,UN,1,100,film, again\n")
    values = {"eda": 0.8, "ppg": 9000, "temp": 33, "acc": [0, 0.6, 0.8]}
    assert summary(tmp_path) == {signal: (100, 0.02, value) for signal, value in values.items()}
    assert np.allclose(read(tmp_path)["acc"][1], values["acc"])
    assert markers(tmp_path) == [(1, "film, again")] and len(open_files([tmp_path]).unidentified()) == 2


def test_bids_runs_inherit_their_sidecar_and_have_their_own_events(tmp_path):
    described = {"SamplingFrequency": 50, "StartTime": -0.5, "Columns": ["cardiac", "skin_conductance"]}
    write(tmp_path / "task-film_physio.json", json.dumps(described | {"skin_conductance": {"Units": "nS"}}))
    for run in (1, 2):
        name = f"sub-01/func/sub-01_task-film_run-{run}"
        write(tmp_path / f"{name}_physio.tsv.gz", gzip.compress(b"0.4\t3000\n" * 100))
        write(tmp_path / f"{name}_events.tsv", f"onset\tduration\ttrial_type\n1\t0.25\tfilm {run}\n")
    first, second = list_corpus(tmp_path)["sub-01"]
    assert summary(first) == {"ppg": (100, 0.02, 0.4), "eda": (100, 0.02, 3)}
    assert open_files([second]).markers == [Event(1.5, "marker", {"label": "film 2", "duration": 0.25})]
    (tmp_path / "task-film_physio.json").unlink()
    assert "without its _physio.json" in refusal(first)


@pytest.mark.parametrize("kind", ["Edf", "Bdf"])
def test_edf_and_bdf_give_movement_temperature_and_annotations(tmp_path, kind):
    levels = {
        "EDA": (3, "uS"),
        "Temp": (95, "degF"),
        "Acc X": (0, "mg"),
        "AccY": (0, "mg"),
        "ACC_z": (1e3, "mg"),
    }
    signals = [
        getattr(edfio, f"{kind}Signal")(
            level * ONES, 50, label=name, physical_dimension=unit, physical_range=(level, level + 1)
        )
        for name, (level, unit) in levels.items()
    ]
    path = tmp_path / f"lab.{kind.lower()}"
    getattr(edfio, kind)(signals, annotations=[edfio.EdfAnnotation(0.7, None, "Tür")]).write(path)
    for spec in (path, zipped(tmp_path / "lab.zip", path)):
        assert summary(spec) == {
            "eda": (100, 0.02, 3),
            "temp": (100, 0.02, 35),
            "acc": (100, 0.02, [0, 0, 1]),
        }
        assert markers(spec) == [(0.7, "Tür")]
    assert markers(f"eda={path}") == [(0.7, "Tür")]


def test_each_marker_comes_just_before_the_tick_that_covers_it(tmp_path):
    write(e4_folder(tmp_path, seconds=130) / "tags.csv", f"{START + 60}.00\n{START + 60.25}\n")
    write(tmp_path / "markers.csv", "time,label\n125,007\n-3,early\n")
    order = [item.time for item in open_files([tmp_path]).items() if isinstance(item, Tick | Event)]
    assert order[1:-1] == [0, 60, 60, 60.25, 120, 125]
    assert markers(tmp_path) == [(0, "early"), (60, "tag 1"), (60.25, "tag 2"), (125, "007")]


@pytest.mark.parametrize(
    ("name", "header", "values"),
    [
        ("acc.csv", "time,x,y,z", (0, 0.6, 0.8)),
        ("acc.csv", "time,Z (mg),Y (mg),X (mg)", (800, 600, 0)),
        ("all.csv", "time,accel_x_g,accel_y_g,accel_z_g", (0, 0.6, 0.8)),
        ("all.csv", "time,AccX (m/s²),AccY (m/s²),AccZ (m/s²)", (0, 5.884, 7.845)),
    ],
)
def test_acceleration_in_a_table(tmp_path, name, header, values):
    path = table(tmp_path / name, header, TIMES, *(value * ONES for value in values))
    assert summary(path) == summary(f"acc={path}") == {"acc": (100, 0.02, [0, 0.6, 0.8])}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("acc.csv", "time,x,y,z\n0,0,0,64\n"),
        ("acc.csv", "time,acc\n0,1\n"),
        ("temp.csv", "some,notes\n"),
        ("temp.csv", "time,temp\n0,512\n"),
        ("temp.csv", f"time,temp\n{START},33\n"),
        ("temp.csv", "time,temp\n" + "".join(f"{row / 1000},33\n" for row in range(20_000)) + "21,hot\n"),
        ("markers.csv", "a,b\n1,2\n"),
    ],
    ids=range(7),
)
def test_odd_movement_temperature_or_markers_do_not_spoil_a_recording(tmp_path, caplog, name, text):
    table(tmp_path / "eda.csv", "time,eda,Temperature (K)", TIMES, 3 * ONES, 300 * ONES)
    write(tmp_path / name, text)
    assert summary(tmp_path)["eda"] == (100, 0.02, 3) and name in caplog.text
    assert refusal(f"temp={tmp_path}/eda.csv")


def test_vectors_as_npy(tmp_path):
    vectors = np.random.default_rng(0).random((100, 3), np.float32)
    np.save(path := tmp_path / "own.features.npy", vectors)
    assert "--rate" in refusal(tmp_path)
    np.testing.assert_equal(read(tmp_path, rate=50)["own.features"], (TIMES, vectors))
    np.save(path, np.asfortranarray(np.column_stack([TIMES, vectors])))
    for spec in (path, zipped(tmp_path / "all.zip", path)):
        np.testing.assert_equal(read(spec)["own.features"], (TIMES, vectors))
    np.save(path, np.array([{}]))
    assert "cannot read" in refusal(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.hrm", "[Params]\nVersion=106\n", "Polar HRM file, which is not read; save the numbers"),
        ("a.tcx", "<?xml?>\n<TrainingCenterDatabase>", "original FIT"),
        ("export.xml", '<?xml version="1.0"?>\n<!DOCTYPE HealthData [', "Apple Health"),
        ("hr.csv", '[\n  {"dateTime": 1}]', "is JSON"),
        ("a.xlsx", b"PK\3\4", "cannot read"),
        ("a.numbers", b"PK\3\4", "CSV UTF-8"),
        ("a.TextGrid", 'File type = "ooTextFile"\n', "Praat TextGrid"),
        ("a.csv", "5000,1,1,RB,1,100,day\n5200,2,2,PG,1,100,8999,9000\n", "DataParser"),
        ("a.mat", b"\xff\0", "MATLAB"),
        ("a.bin", b"\xff\0\x1b", "not UTF-8"),
    ],
)
def test_other_formats_are_refused_by_name(tmp_path, name, content, cause):
    message = refusal(write(tmp_path / name, content))
    assert cause in message and message.isprintable()


def test_every_file_that_is_not_read_is_named(tmp_path):
    e4_folder(tmp_path / "e4")
    others = ["e4/info.txt", "hr.json", "eda_raw.csv", "film.mp4", "photos/a.jpg"]
    for name in (*others, ".DS_Store"):
        write(tmp_path / name, "time,eda\n0,1\n")
    table(tmp_path / "eda.csv", "time,eda", TIMES, ONES)
    lines = " ".join(open_files([tmp_path]).unidentified())
    assert all(name in lines for name in ("info.txt", *others[1:4], "photos/"))
    assert not any(name in lines for name in ("DS_Store", "BVP", "eda.csv"))


def test_a_missing_library_is_named(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "bioread", None)
    write(tmp_path / "lab.acq", "")
    assert "affectune[files]" in refusal(tmp_path)
    table(tmp_path / "eda.csv", "time,eda", TIMES, ONES)
    assert "eda" in read(tmp_path) and "going on without lab.acq" in caplog.text


def test_a_gap_takes_few_rounds(tmp_path):
    times = np.concatenate([TIMES, TIMES + 13 * 86_400])
    path = table(tmp_path / "eda.csv", "time,eda", times, [3] * 200)
    assert len(list(open_files([path]).items())) < 400
    np.testing.assert_equal(read(path)["eda"][0], times)


def test_real_markers_and_beats(data):
    assert markers(data / "devices/biopac")[0] == (4.309, "Breathe In")
    assert markers(data / "devices/empatica-e4/S05")[0] == (674, "tag 1")
    assert np.median(read(data / "devices/biopac")["eda"][1]) == pytest.approx(3.7, abs=0.02)
    assert read(data / "devices/fit")["rr"][1][:2] == pytest.approx([1093, 1165])


def test_markers_across_clock_resets(data):
    assert len(markers(f"ecg={data}/devices/xdf/clock_resets.xdf:BioSemi/2")) == 175


@pytest.mark.parametrize("date", ["15-03-2024", "2024-03-15"])
def test_a_polar_flow_session_is_dated_by_its_second_line(tmp_path, zone, date):
    zone("CET-1")
    head = f"Name,Sport,Date,Start time,Duration,\nAnn,RUN,{date},11:00:00,00:01:00,\n"
    head += "Sample rate,Time,HR (bpm),Pace,"
    table(tmp_path / "a.CSV", head, [1] + [""] * 59, (f"00:00:{at:02}" for at in range(60)), [70] * 60)
    assert summary(tmp_path) == {"hr": (60, 1, 70)} and open_files([tmp_path]).utc == START
    write(tmp_path / "a.CSV", "A title\n" + (tmp_path / "a.CSV").read_text().replace(",", ";").upper())
    assert open_files([tmp_path]).utc == START


def test_biopac_text_may_state_when_it_was_recorded(tmp_path, zone):
    zone("UTC0")
    head = (
        "a.acq\nRecording on: 2024-03-15 10:00:00.000\n5 msec/sample\n1 channel\nEDA\nmicrosiemen\nsec,CH1,"
    )
    path = table(tmp_path / "a.txt", head + "\n,100 samples,", TIMES / 4, 3 * ONES)
    assert summary(path) == {"eda": (100, 0.005, 3)} and open_files([path]).utc == START


def test_a_file_named_as_markers_gives_some_or_is_refused(tmp_path):
    header = "LocalTimestamp,EmotiBitTimestamp,PacketNumber,TypeTag"
    skin = table(tmp_path / "a_EA.csv", f"{header},EA", START + TIMES, TIMES, ONES, ["EA"] * 100, ONES)
    notes = write(
        tmp_path / "a_LM.csv", f"{header},LM\n{START + 1},9,1,LM,LR,9.0,LM,9.0,LC,9.0,LD,rest, sitting\n"
    )
    assert markers(skin, f"markers={notes}") == [(1, "rest, sitting")]
    assert "holds no markers" in refusal(skin, f"markers={skin}")


def test_a_marker_without_a_time_is_named(tmp_path, caplog):
    table(tmp_path / "eda.csv", "time,eda", TIMES, ONES)
    write(tmp_path / "markers.csv", "time,label\n0,rest\n,task\n1,end\n")
    assert not markers(tmp_path) and "line 3: 'task' has no usable time" in caplog.text
    write(tmp_path / "markers.csv", "onset,duration,label\nn/a,1,film\n1,1,end\n")
    assert markers(tmp_path) == [(1, "end")] and "line 2: 'film' has no usable time" in caplog.text


def test_a_list_of_spans_without_a_header_gives_conditions_or_markers(tmp_path):
    skin = table(tmp_path / "eda.csv", "time,eda", TIMES, ONES)
    spans = write(tmp_path / "track.txt", "0.000000\t0.500000\trest\n0.500000\t1.500000\ttask, hard\n")
    labels = open_files([skin, f"labels={spans}"]).labels()
    assert (labels.end.tolist(), labels.conditions) == ([0.5, 1.5], ("rest", "task, hard"))
    assert open_files([skin, f"markers={spans}"]).markers[1].data == {"label": "task, hard", "duration": 1}


def test_frames_that_a_tracker_lost_have_no_features(tmp_path):
    table(tmp_path / "face.features.csv", "timestamp, success, AU01_r", [0, 1, 2], [1, 0, 1], [2, 0, 3])
    np.testing.assert_equal(read(tmp_path)["face.features"][1], [[1, 2], [0, np.nan], [1, 3]])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rr.csv", "time,rr\n8,7480\n25,17520\n"),
        ("ecg.csv", b"time,ecg\n\xff\xfe"),
        ("hr.csv", "time,hr,ecg\n0,high,1\n"),
        ("lab.edf", "garbage"),
        ("audio.wav", "no sound"),
        ("more.zip", "no zip"),
    ],
)
def test_one_unreadable_file_in_a_folder_is_named_and_left_out(tmp_path, caplog, name, text):
    path = write(tmp_path / name, text)
    assert name in refusal(tmp_path) and "rr (s)" not in refusal(path)
    skin = table(tmp_path / "eda.csv", "time,eda", TIMES, ONES)
    assert set(read(tmp_path)) == {"eda"} and name in caplog.text
    assert name in refusal(skin, path)


def test_summaries_of_each_minute_are_refused_for_what_they_are(tmp_path):
    table(tmp_path / "P01_eda.csv", "timestamp_unix,eda_scl_usiemens", START + 60 * np.arange(30), [3] * 30)
    assert "these are summaries, so export the raw signal" in refusal(tmp_path)


def test_a_workbook_reads_as_its_table_does(tmp_path, zone, caplog):
    zone("UTC0")
    midnight = datetime(2024, 3, 15)
    rows = [[midnight + timedelta(seconds=at), None if at == 2 else 60.5 + at] for at in range(5)]
    workbook(
        tmp_path / "p7" / "hr.xlsx", {"About": [["Ann"]], "Data": [["A title"], [], ["time", "HR"], *rows]}
    )
    rated = [["participant", "time", "valence (1-9)"], ["p7", midnight + timedelta(seconds=4), 7]]
    workbook(tmp_path / "ratings.xlsx", {"Ratings": rated, "Codes": [["sad", 1]]})
    np.testing.assert_equal(read(tmp_path / "p7")["hr"], [range(5), [60.5, 61.5, np.nan, 63.5, 64.5]])
    labels = open_files([tmp_path / "p7"]).labels()
    assert (labels.end[0], labels.values[0, 0]) == (4, 0.5) and "and not 'Codes'" in caplog.text
    twins = workbook(
        tmp_path / "all.xlsx", {"p1": [["time", "hr"], [0, 60]], "p2": [["time", "hr"], [0, 70]]}
    )
    assert "same columns in the sheets 'p1', 'p2'" in refusal(twins)


def test_an_opendocument_sheet_is_read(tmp_path):
    names = "".join(
        f'<table:table-cell office:value-type="string"><text:p>{name}</text:p></table:table-cell>'
        for name in ("time", "hr")
    )
    numbers = (
        '<table:table-cell office:value-type="float" office:value="60" table:number-columns-repeated="2"/>'
    )
    rows = "".join(f"<table:table-row>{cells}</table:table-row>" for cells in (names, numbers))
    with zipfile.ZipFile(tmp_path / "hr.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    np.testing.assert_equal(read(tmp_path)["hr"], [[60], [60]])
