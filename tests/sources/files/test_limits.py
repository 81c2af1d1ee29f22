import contextlib
import gzip
import io
import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import soundfile
from hypothesis import example, given, settings
from hypothesis import strategies as st

from affectune.core.errors import AffectuneError
from affectune.sources.files.ratings import open_sheet
from helpers.reading import START, read, workbook, write

CAPPED = """
import json, resource, sys
from affectune.core.errors import AffectuneError
from affectune.sources.files.open import open_files
resource.setrlimit(resource.RLIMIT_DATA, (300 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        recording = open_files([path])
        recording.labels()
        print(json.dumps(sum(1 for _ in recording.items())))
    except AffectuneError as error:
        print(json.dumps(str(error)))
"""


def wide(count):
    return "time," + ",".join(f"c{column}" for column in range(count)) + "\n"


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    texts = {
        "line/ecg.csv": ("time,ecg\n" + "0,1\n" * 200 + "1," * 2_000_000, "characters"),
        "cell/ecg.csv": ("a" * 3_000_000, "no table"),
        "columns/x.features.csv": (wide(20_000) + "0\n", "16,384 columns"),
        "ragged/x.features.csv": (wide(16_000) + "0\n" * 100_000, "1 cells under 16001"),
        "dense/x.features.csv": (
            wide(999) + "".join(f"{row / 1000}{',0' * 999}\n" for row in range(1500)),
            "numbers a second",
        ),
        "stuck/ecg.csv": ("time,ecg\n" + "1,1\n" * 300_000, "a second"),
        "span/hr.csv": ("time,hr\n0,60\n1,60\n2,60\n3,60\n1e8,60\n", "14 days"),
        "huge/hr.csv": ("time (h),hr\n0,60\n1e308,60\n", "14 days"),
        "rate/EDA.csv": (f"{START}\n1e9\n1\n", "outside the limits"),
        "apart/hr.csv": (f"time,hr\n{START},60\n", "days after"),
        "late/hr.csv": ("time,hr\n2024-03-15 10:00:00,60\n31/12/9999 23:59:60,60\n0,0\n", "no real date"),
        "later/labels.csv": (f"time,valence\n{START},0\n253402300799,0\n", "after 2127"),
        "latest/EDA.csv": ("9999-12-30 10:00:00\n4\n1\n", "no real date"),
        "ratings/labels.csv": ("time,valence\n" + "1,0\n" * 2_000_001, "2,000,000 ratings"),
    }
    causes = {write(tmp_path / name, text).parent: cause for name, (text, cause) in texts.items()}
    write(tmp_path / "apart" / "rr.csv", f"time,rr\n{START + 200_000},800\n")
    write(tmp_path / "ratings" / "hr.csv", "time,hr\n0,60\n")
    write(tmp_path / "later" / "hr.csv", f"time,hr\n{START},60\n")
    for name, line in (("blank", b"\n"), ("spaces", b" " * 9999 + b"\n"), ("commas", b",\n")):
        filler = gzip.compress(line * ((1 << 24) // len(line)), 1)
        packed = gzip.compress(b"time,hr\n0,60\n") + filler * 256
        causes[write(tmp_path / f"{name}.csv.gz", packed)] = "blank lines"
    for name, entries, size in (("many", 5000, 0), ("large", 1, 30 << 20)):
        with zipfile.ZipFile(inner := io.BytesIO(), "w") as archive:
            for entry in range(entries):
                archive.writestr(f"{entry}.bin", bytes(size))
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for number in range(9):
                archive.writestr(f"{number}.zip", inner.getvalue())
        causes[tmp_path / f"{name}.zip"] = "256 MB" if size else "20,000 files"
    causes[workbook(tmp_path / "far.xlsx", {"a": [["time", "hr"], [0, 60]]}, stray="XFD1048576")] = "cells"
    for name, size in (("ecg.csv", 17 << 30), ("x.xdf", 2 << 30)):
        os.truncate(write(tmp_path / name, ""), size)
        causes[tmp_path / name] = "MB; split it"
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("EDA.csv", b"\n" * (257 << 20))
    soundfile.write(tmp_path / "slow.wav", np.zeros(10), 1)
    os.mkfifo(tmp_path / "pipe.csv")
    causes[tmp_path / "bomb.zip"] = "256 MB"
    causes[tmp_path / "slow.wav"] = "4,000 to 384,000 Hz"
    causes[tmp_path / "pipe.csv"] = "not a plain file"
    done = subprocess.run([sys.executable, "-c", CAPPED, *causes], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for cause, line in zip(causes.values(), done.stdout.splitlines(), strict=True):
        assert cause in json.loads(line)


SEEDS = {
    "hr.csv": "Title\ntime;hr\n0,5;60\n1;61\n1;62\n",
    "x.features.csv": 'time,a,b\n2024-03-15T10:00:00Z,1,"2"\n15 Mar 2024 10:00:01 +0000,3,\n',
    "labels.csv": "start,end,valence (1-9),encoder\n0,1,5,voice\n0,3,9,\n",
    "EDA.csv": f"{START}.0\n4.0\n1.5\n2.5\n",
    "p.txt": "Phone timestamp;sensor timestamp [ns];ecg [uV]\n2024-03-15T10:00:00.000;7;1\n",
    "r.hea": "r 1 100 10\nr.dat 16\n",
}
PIECES = st.sampled_from([*'",;\n\t \0-.:(#²', "1e308", "inf", "nan", "9" * 400, "0001", "time"])


@settings(max_examples=200)
@given(st.sampled_from(list(SEEDS)), st.lists(st.tuples(st.integers(0, 80), st.integers(0, 4), PIECES)))
@example("r.hea", [(12, 0, "9" * 400)])  # A name too long for the file system.
def test_a_mangled_file_gives_sound_samples_or_one_line(tmp_path_factory, name, edits):
    text = SEEDS[name]
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    path = write(tmp_path_factory.getbasetemp() / "mangled" / name, text)
    with contextlib.suppress(AffectuneError):
        if name == "labels.csv":
            labels = open_sheet(path).labels(None, START, None, None)
            assert (labels.start <= labels.end).all()
            return
        for times, values in read(path).values():
            assert times[0] >= 0 and (np.diff(times) > 0).all() and not np.isinf(values).any()
