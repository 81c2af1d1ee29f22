import datetime
import json
import struct
import zipfile

import edfio
import numpy as np
import pytest
import wfdb
from fitdecode.utils import compute_crc

from affectune.sources.files.devices import binary
from affectune.sources.files.open import open_files
from helpers.reading import START, e4_files, e4_folder, markers, read, refusal, write, zipped

WAVE = np.sin(np.arange(3000) / 9)


def e4_zip(path, folder="", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "a", method) as archive:
        for name, text in e4_files().items():
            archive.writestr(folder + name, text)
    return path


def test_empatica_folder_and_zip(tmp_path):
    signals = read(e4_folder(tmp_path / "e4"))
    firsts = {signal: (times[1], values[1]) for signal, (times, values) in signals.items()}
    np.testing.assert_equal(firsts.pop("acc"), (1 / 32, [0, -0.25, 1]))
    assert firsts.pop("temp") == (0.25, 30.1)
    assert firsts == {"ppg": (1 / 64, 0.1), "eda": (0.25, 2.5), "hr": (11, 60), "rr": (13.25, 750)}
    np.testing.assert_equal(read(e4_zip(tmp_path / "e4.zip", "A01/")), signals)
    assert "use one recording at a time" in refusal(e4_zip(tmp_path / "e4.zip", "A02/"))
    write(tmp_path / "e4" / "IBI.csv", "")
    assert set(read(tmp_path / "e4")) == {"ppg", "eda", "hr", "acc", "temp"}


def test_an_archive_writes_nothing_and_cannot_expand_freely(tmp_path):
    (tmp_path / "inner").mkdir()
    path = e4_zip(tmp_path / "inner" / "e4.zip", "../")
    assert "eda" in read(path) and sorted(tmp_path.rglob("*")) == [path.parent, path]
    assert "unusual way" in refusal(e4_zip(tmp_path / "b.zip", method=zipfile.ZIP_BZIP2))
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, 2**31)
    assert "over the limit" in refusal(write(path, bytes(data)))


def test_polar_uses_the_sensor_clock_across_a_restart(tmp_path):
    rows = [("00.000", 7e17), ("00.000", 7e17 + 8e6), ("00.030", 7e17 + 16e6), ("30.030", 0), ("30.030", 8e6)]
    text = "Phone timestamp;sensor timestamp [ns];timestamp [ms];ecg [uV]\n" + "".join(
        f"2024-03-15T10:00:{phone};{sensor:.0f};0.0;{row}\n" for row, (phone, sensor) in enumerate(rows)
    )
    write(tmp_path / "H10_ECG.txt", text)
    write(tmp_path / "H10_ACC.txt", "Phone timestamp;X [mg]\n2024-03-15T10:00:00.000;3\n")
    write(
        tmp_path / "Sense_PPI.txt",
        "Phone timestamp;PP-interval [ms];blocker;hr [bpm]\n"
        "2024-03-15T10:00:01.000;900;0;0\n2024-03-15T10:00:02.000;1500;1;0\n",
    )
    signals = read(tmp_path)
    assert set(signals) == {"ecg", "rr"}
    assert signals["ecg"][0] == pytest.approx([0, 0.008, 0.016, 30.016, 30.024], abs=1e-5)
    np.testing.assert_equal(signals["rr"], [[1, 2], [900, np.nan]])


def opensignals(path, device="bitalino_rev"):
    described = {
        "device": device,
        "sensor": ["ECGBIT", "EDABITREV", "RAW"],
        "label": ["A1", "A2", "A5"],
        "column": ["nSeq", "I1", "A1", "A2", "A5"],
        "resolution": [4, 1, 10, 10, 6],
        "sampling rate": 100,
        "date": "2024-3-15",
        "time": "10:0:0.0",
    }
    header = f"# OpenSignals Text File Format\n# {json.dumps({'00:11': described})}\n# EndOfHeader\n"
    return write(path, header + "0\t0\t500\t256\t7\t\n" * 5)


def test_opensignals_converts_conductance_and_lists_raw_channels(tmp_path, zone):
    zone("UTC0")
    path = opensignals(tmp_path / "o.txt")
    recording, signals = open_files([path]), read(path, f"ppg={path}:A5")
    assert recording.utc == START and "'A5'" in recording.unidentified()[0]
    firsts = {signal: (times[1], values[1]) for signal, (times, values) in signals.items()}
    assert firsts == {"ecg": (0.01, 500), "eda": (0.01, 6.25), "ppg": (0.01, 7)}
    assert "is in 'counts'" in refusal(f"eda={opensignals(path, device='bitalino')}")
    assert set(read(path)) == {"ecg"}


def test_opensignals_converts_movement_and_temperature(tmp_path):
    described = {
        "device": "biosignalsplux",
        "sensor": ["TEMP", "XYZ", "XYZ", "XYZ"],
        "label": ["CH1", "CH2", "CH3", "CH4"],
        "column": ["nSeq", "CH1", "CH2", "CH3", "CH4"],
        "resolution": [16] * 4,
        "sampling rate": 100,
        "date": "2024-3-15",
        "time": "10:0:0.0",
    }
    header = f"# OpenSignals Text File Format\n# {json.dumps({'00:11': described})}\n# EndOfHeader\n"
    signals = read(write(tmp_path / "o.txt", header + "0\t32768\t28000\t33000\t33000\t\n" * 5))
    assert signals["temp"][1][0] == pytest.approx(25, abs=0.05)
    assert signals["acc"][1][0] == pytest.approx([-1, 0, 0])


def edf_file(path):
    signals = [
        edfio.EdfSignal(WAVE, 100, label="ECG II", physical_dimension="mV"),
        edfio.EdfSignal(np.linspace(2000, 3000, 120), 4, label="GSR", physical_dimension="nS"),
        edfio.EdfSignal(WAVE, 100, label="EEG Fz"),
    ]
    when = edfio.Recording(startdate=datetime.date(2024, 3, 15))
    edfio.Edf(signals, recording=when, starttime=datetime.time(10), annotations=()).write(path)
    return path


def test_edf_in_blocks_and_cut(tmp_path, zone, monkeypatch):
    zone("UTC0")
    monkeypatch.setattr(binary, "BLOCK_SAMPLES", 777)
    path = edf_file(tmp_path / "night.EDF")
    signals = read(path)
    assert open_files([path]).utc == START and set(signals) == {"ecg", "eda"}
    np.testing.assert_allclose(signals["ecg"], [np.arange(3000) / 100, WAVE], atol=1e-4)
    np.testing.assert_allclose(signals["eda"], [np.arange(120) / 4, np.linspace(2, 3, 120)], atol=1e-4)
    assert len(read(write(path, path.read_bytes()[:-9]))["ecg"][0]) == 2900


def wfdb_record(folder):
    both = np.column_stack([WAVE, -WAVE])
    wfdb.wrsamp("r", 100, ["mV", "NU"], ["MLII", "PLETH"], both, fmt=["16", "16"], write_dir=str(folder))
    return folder / "r.hea"


def test_wfdb_by_any_of_its_names_in_segments_and_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(binary, "BLOCK_SAMPLES", 2048)
    header = wfdb_record(tmp_path)
    for spec in (header, tmp_path / "r", tmp_path / "r.dat", tmp_path):
        np.testing.assert_allclose(read(spec)["ppg"], [np.arange(3000) / 100, -WAVE], atol=1e-4)
    assert open_files([header]).paths == (tmp_path / "r.dat", header)
    joined = write(tmp_path / "two.hea", "two/2 2 100 6000\nr 3000\nr 3000\n")
    np.testing.assert_allclose(read(joined)["ecg"][1], np.tile(WAVE, 2), atol=1e-4)
    write(tmp_path / "r.dat", (tmp_path / "r.dat").read_bytes()[:10_001])
    np.testing.assert_allclose(read(header)["ecg"][1], WAVE[:2500], atol=1e-4)


@pytest.mark.parametrize("name", ["../r.dat", "{}/r.dat", "simplecache::r.dat", "file://r.dat"])
def test_a_header_cannot_reach_outside_its_folder(tmp_path, name):
    text = wfdb_record(tmp_path).read_text().replace("r.dat", name.format(tmp_path))
    assert "outside its folder" in refusal(write(tmp_path / "inner" / "r.hea", text))
    assert "outside its folder" in refusal(write(tmp_path / "inner" / "m.hea", "m/1 2 100 3000\nr 3000\n"))


def xdf_file(path, stamps=None):
    """Several streams; or with `stamps`, only conductance at 20 Hz."""

    def chunk(tag, body):
        return struct.pack("<BIH", 4, len(body) + 2, tag) + body

    def stream(number, name, rate, first, described, rows):
        info = (
            f"<info><name>{name}</name><type>{name}</type><channel_count>{len(rows[0])}</channel_count>"
            f"<nominal_srate>{rate}</nominal_srate><channel_format>float32</channel_format>"
            f"<desc><channels>{described}</channels></desc></info>"
        )
        samples = (
            struct.pack(
                f"<Bd{len(row)}f", 8, first + (at / (rate or 1) if stamps is None else stamps[at]), *row
            )
            for at, row in enumerate(rows)
        )
        start = struct.pack("<I", number)
        return chunk(2, start + info.encode()) + chunk(
            3, start + struct.pack("<BI", 4, len(rows)) + b"".join(samples)
        )

    if stamps is not None:
        return write(
            path,
            b"XDF:"
            + chunk(1, b"<info><version>1.0</version></info>")
            + stream(1, "EDA", 20, 5000, "", [[4]] * len(stamps)),
        )
    described = "<channel><label>X</label></channel><channel><label>GSR</label><unit>kOhms</unit></channel>"
    return write(
        path,
        b"XDF:"
        + chunk(1, b"<info><version>1.0</version><datetime>2024-03-15T11:00:00+0100</datetime></info>")
        + stream(1, "ECG", 100, 5000, "", [[value] for value in WAVE[:300]])
        + stream(2, "Wrist", 4, 5001, described, [[0, 200]] * 8)
        + stream(3, "Accelerometer", 4, 5001, "", [[0, 0, 1]] * 8)
        + stream(4, "Markers", 0, 5002, "", [[7]]),
    )


def test_xdf_streams_share_a_clock(tmp_path):
    path = xdf_file(tmp_path / "lab.xdf")
    recording, signals = open_files([path]), read(path)
    assert recording.utc == START and "'Wrist/X'" in recording.unidentified()[0]
    np.testing.assert_allclose(signals["ecg"], [np.arange(300) / 100, WAVE[:300]], atol=1e-5)
    np.testing.assert_allclose(signals["eda"], [1 + np.arange(8) / 4, [5] * 8], atol=1e-5)
    assert signals["acc"][1].tolist() == [[0, 0, 1]] * 8
    assert markers(path) == markers(zipped(tmp_path / "lab.zip", path)) == [(2, "7")]


@pytest.mark.parametrize("gaps", [[20], [0.6] * 9, [3, 0.4, 11]])
def test_xdf_dropouts_stay_gaps_and_jitter_is_evened_out(tmp_path, gaps):
    true = np.arange(3000) / 20
    for number, gap in enumerate(gaps, 1):
        true[number * 200 :] += gap
    jitter = np.random.default_rng(0).uniform(-0.02, 0.02, len(true))
    np.testing.assert_allclose(read(xdf_file(tmp_path / "a.xdf", true + jitter))["eda"][0], true, atol=0.015)


def fit_file(path, *messages):
    """Each message is its number, then its fields as (number, base type, struct format, values)."""
    body = b""
    for number, *fields in messages:
        body += struct.pack("<BBBHB", 0x40, 0, 0, number, len(fields))
        body += b"".join(bytes([field, struct.calcsize("<" + form), base]) for field, base, form, _ in fields)
        body += b"\0" + b"".join(struct.pack("<" + form, *values) for _, _, form, values in fields)
    content = struct.pack("<BBHI4s", 12, 16, 2000, len(body), b".FIT") + body
    return write(path, content + struct.pack("<H", compute_crc(content)))


def test_fit_records_may_count_from_power_on(tmp_path):
    records = [(20, (253, 0x86, "I", [9000 + 5 * at]), (3, 2, "B", [70 + at])) for at in range(3)]
    path = fit_file(tmp_path / "a.fit", *records)
    np.testing.assert_equal(read(path)["hr"], [[0, 5, 10], [70, 71, 72]])
    assert open_files([path]).utc is None


def test_fit_gives_a_straps_stored_beats(tmp_path):
    anchor = (
        132,
        (253, 0x86, "I", [START - 631_065_600]),
        (0, 0x84, "H", [0]),
        (6, 2, "B", [80]),
        (9, 0x86, "I", [4096]),
    )
    ticks = sum((768 * min(beat + 1, 6) % 4096) << 12 * beat for beat in range(8)).to_bytes(12, "little")
    signals = read(
        fit_file(tmp_path / "a.fit", anchor, (132, (6, 2, "8B", [80] * 8), (10, 13, "12B", ticks)))
    )
    assert signals["rr"][1] == pytest.approx([750] * 5) and signals["hr"][1].tolist() == [80] * 6


@pytest.mark.parametrize("suffix", ["edf", "bdf", "xdf", "hea", "zip", "acq", "fit", "m4a"])
def test_a_damaged_export_is_one_line(tmp_path, suffix):
    assert "cannot read" in refusal(write(tmp_path / f"x.{suffix}", "garbage"))


@pytest.mark.parametrize(
    ("spec", "counts"),
    [
        (
            "{}/empatica-e4/S05",
            {"ppg": 209_759, "rr": 2378, "hr": 3268, "eda": 13_104, "acc": 104_898, "temp": 13_112},
        ),
        ("{}/polar-sensor-logger", {"ppg": 28_143, "rr": 442, "hr": 548}),
        ("{}/opensignals/eda_slow_signal.txt", {"eda": 2820}),
        ("ppg={}/opensignals/bvp_motion_artifact.txt", {"ppg": 29_850}),
        ("{}/shimmer", {"eda": 89, "acc": 89}),
        ("{}/biopac", {"ecg": 61_893, "eda": 123_787, "resp": 241}),
        ("{}/fit", {"hr": 21, "rr": 113}),
        ("ecg={}/edf/test_generator.bdf:pink noise", {"ecg": 14_625}),
        ("{}/edf/supine_1min.edf", {"ecg": 60_000}),
        ("{}/wfdb/03700181", {"ecg": 300_000, "resp": 75_000}),
        ("{}/wfdb/a103l.hea", {"ecg": 82_500, "ppg": 82_500}),
        ("ecg={}/xdf/clock_resets.xdf:BioSemi/2", {"ecg": 27_815}),
    ],
)
def test_real_exports(data, spec, counts):
    signals = read(spec.format(data / "devices"))
    assert {signal: len(times) for signal, (times, _) in signals.items()} == counts
    assert all((np.diff(times) > 0).all() and times[-1] < 3600 for times, _ in signals.values())
