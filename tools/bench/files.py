"""Reading files, without their features."""

import functools
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import pandas

import affectune
from tools.bench.costs import cpu_seconds
from tools.bench.inputs import recording
from tools.bench.suites import Bench, Row, suite

MINUTES, WIDE_COLUMNS = 30, 1024
EXPORTS = {
    "Biopac": "biopac/physio-3.8.1-c.acq",
    "EDF": "edf/supine_1min.edf",
    "Empatica E4": "empatica-e4/S05",
    "FIT": "fit/garmin-fenix-5-run.fit",
    "OpenSignals": "opensignals/ecg_sample.txt",
    "Polar Sensor Logger": "polar-sensor-logger",
    "Shimmer": "shimmer/consensys.csv",
    "WFDB": "wfdb/100.hea",
}


def _seconds_read(path: Path) -> float:
    with affectune.open_sources([path]) as source:
        return max(item.end for item in source.items() if hasattr(item, "values"))


@suite
def formats(bench: Bench) -> Iterator[Row]:
    """Half an hour in each common format, and real devices' exports, once their readers are imported."""
    folder = recording(bench, MINUTES)
    with av.open(str(folder / "audio.wav")) as wav, av.open("audio.m4a", "w") as m4a:
        stream = m4a.add_stream("aac", rate=wav.streams.audio[0].rate, layout="mono")
        for frame in (*wav.decode(audio=0), None):
            m4a.mux(stream.encode(frame))
    times = np.arange(0, 60 * MINUTES, 0.5)
    wide = pandas.DataFrame(np.random.default_rng(0).normal(size=(len(times), WIDE_COLUMNS)), times)
    wide.add_prefix("f").round(4).to_csv("wide.features.csv", index_label="time")

    files = {"WAV": folder / "audio.wav", "M4A": Path("audio.m4a"), "a table of ECG": folder / "ecg.csv"}
    files[f"a table of {WIDE_COLUMNS:,} features"] = Path("wide.features.csv")
    for name, path in (
        files | {name: bench.data / "devices" / file for name, file in EXPORTS.items()}
    ).items():
        seconds, spent = _seconds_read(path), cpu_seconds(functools.partial(_seconds_read, path))
        yield name, {"seconds": seconds, "times real time": seconds / spent}
