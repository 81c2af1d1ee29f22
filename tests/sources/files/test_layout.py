"""Which row is the header, and how times are spelled."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from affectune.core.items import Audio
from affectune.sources.files.open import open_files
from affectune.sources.files.tables.reader import Table
from helpers.reading import START, read, refusal, table, write

ABOVE = ["Study 2", "Name,Ann", "Rate,4", "Exported,2024-03-15 10:00:00", "# a remark", "", "Signal,ECG,,"]
BETWEEN = ["", "%%%%,%%%%,%%%%", "---,---,---"]
NOTES = ["false", "", "rest", "time", "n/a", "hr", "ms"]


@given(
    st.lists(st.sampled_from(ABOVE), max_size=4),
    st.sampled_from(["time,hr,note", "first,second,third"]),
    st.lists(st.sampled_from(BETWEEN), max_size=2),
    st.lists(st.sampled_from(NOTES), min_size=1, max_size=150),
)
def test_no_row_of_data_is_taken_for_the_header(tmp_path_factory, above, header, between, notes):
    above = [line for line in above if "time" in header or "ECG" not in line]
    rows = [f"{row},{60 + row},{note}" for row, note in enumerate(notes)]
    found = Table(write(tmp_path_factory.mktemp("t") / "t.csv", "\n".join([*above, header, *between, *rows])))
    assert found.header == tuple(header.split(","))
    assert [",".join(cells) for _, cells in found.rows()] == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,900\n1,910\ntime,rr\n2,920\n", "line 1 looks like data, but the columns are named in line 3"),
        ("0,lost\n1,910\n2,920\n", "line 1 may be data or names"),
        ("length,offline\n~845,false\n866,false\n", "line 1 or line 2 may name the columns"),
        ("time,rr\n0,lost\n1,910\n", "line 2, column 'rr': 'lost' is not a number"),
        ("time,rr\n0,900\n1,9\x0001\n2,900\n", "line 3: a zero byte"),
        ("time,rr\n" + "0,900\n" * 200 + "1,9\x001", "line 202: a zero byte"),
        ("time,rr\n0,900\n".encode("utf-16"), "not UTF-8 text"),
        ("time,rr,note\n0,900,café\n".encode("cp1252"), "the byte 0xe9"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, cause):
    assert cause in refusal(write(tmp_path / "rr.csv", text))


def test_a_first_row_without_its_number_is_data(tmp_path):
    assert len(read(write(tmp_path / "rr.csv", "length,offline\n,false\n866,false\n"))["rr"][0]) == 2


def test_notes_in_another_encoding_do_not_spoil_a_folder(tmp_path):
    write(tmp_path / "notes.txt", "café".encode("cp1252"))
    assert read(table(tmp_path / "hr.csv", "time,hr", [0], [60]).parent)["hr"][1] == [60]


@pytest.mark.parametrize(
    ("header", "stamp"),
    [
        ("Date,Time", "2024-03-15,11:00:0{}"),
        ("time,day", "11:00:0{} AM,15/03/2024"),
        ("date,time", "2024-03-15 00:00:00,11:00:0{}.0"),
        ("timestamp", '"Fri, 15 Mar 2024 10:00:0{} GMT"'),
        ("timestamp", '"March 15, 2024 11:00:0{} am"'),
        ("time", "11:00:0{}"),
    ],
)
def test_a_time_of_day_lies_on_its_date(tmp_path, zone, header, stamp):
    zone("CET-1")
    table(tmp_path / "hr.csv", f"{header},hr", map(stamp.format, range(3)), [60, 61, 62])
    table(tmp_path / "eda.csv", "time,eda", START - 30 + np.arange(9), [3] * 9)
    assert read(tmp_path)["hr"][0].tolist() == [30, 31, 32]


def test_one_clear_date_settles_the_order_of_the_others(tmp_path, zone):
    zone("UTC0")
    for stamps in (
        ["12/03/2024 23:59:59", "13/03/2024 00:00:00"],
        ["03/12/2024 23:59:59", "03/13/2024 0:00"],
    ):
        path = table(tmp_path / "hr.csv", "time,hr", stamps, [60, 61])
        assert open_files([path]).utc == 1_710_287_999 and read(path)["hr"][0].tolist() == [0, 1]
    for stamp, cause in [("15/03/24 10:00:00", "no real date"), ("2024-03-15 10:00:00 EST", "not a number")]:
        assert cause in refusal(table(tmp_path / "hr.csv", "time,hr", [stamp], [60]))


def test_a_clock_goes_on_past_midnight(tmp_path, monkeypatch):
    monkeypatch.setattr("affectune.sources.files.tables.reader.BLOCK_CHARS", 100)
    stamps = [f"23:59:{second:02}" for second in range(60)] + [f"00:00:{second:02}" for second in range(60)]
    table(tmp_path / "hr.csv", "time,hr", stamps, [70] * 120)
    write(tmp_path / "labels.csv", "start,end,valence\n23:59:30,00:00:10,1\n00:00:20,00:00:30,0\n")
    assert read(tmp_path)["hr"][0].tolist() == list(range(120))
    labels = open_files([tmp_path]).labels()
    assert (labels.start.tolist(), labels.end.tolist()) == ([30, 80], [70, 90])


def sound_begins(*specs):
    return next(item.start for item in open_files(specs).items() if isinstance(item, Audio))


def test_an_undated_clip_starts_where_the_user_says(tmp_path, zone):
    zone("CET-1")
    pulse = table(tmp_path / "day" / "hr.csv", "time,hr", START + np.arange(200), [60] * 200)
    soundfile.write(clip := tmp_path / "clip.wav", np.zeros(8000), 8000)
    for start in ("90", "0:01:30", "11:01:30", "2024-03-15T11:01:30", "20240315T100130Z", START + 90):
        assert sound_begins(pulse, f"{clip}@{start}") == sound_begins(pulse, f"audio={clip}@{start}") == 90
    assert read(pulse, f"{clip}@10:59:50")["hr"][0][0] == 10
    assert "is no start" in refusal(pulse, f"{clip}@1.2.3")
    assert "has its own date" in refusal(f"{pulse}@5")
    clip.rename(pulse.with_name("audio@20240315T110130.wav"))
    assert sound_begins(pulse.parent) == 90


def test_times_of_day_beside_a_clip_without_a_start_are_refused(tmp_path):
    pulse = table(tmp_path / "hr.csv", "time,hr", ["10:00:00", "10:00:01"], [60, 61])
    soundfile.write(tmp_path / "audio.wav", np.zeros(8000), 8000)
    assert "has times of day" in refusal(tmp_path)
    assert sound_begins(pulse, f"{tmp_path}/audio.wav@10:00:07") == 7
