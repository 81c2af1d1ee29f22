"""Time reading files, without features: `python tools/bench_files.py [HOURS]` (default 0.5).

Each case runs in a fresh process. Tables are also read whole with pandas, where that is installed.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import soundfile

MEASURE = """
import re, sys, time, numpy
began = time.process_time()
{}
first = time.process_time()
{}
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(first - began, time.process_time() - first, peak / 1024)
"""
OURS = MEASURE.format(
    "from affectune.sources.recording import open_files\n"
    "items = open_files(sys.argv[1:]).items(); next(items)",
    "for item in items: pass",
)
PANDAS = MEASURE.format("import pandas", "pandas.read_csv(sys.argv[1], sep=sys.argv[2])")


def repeat(path: Path, header: str, rate: float, seconds: int, rows: np.ndarray) -> Path:
    cells = [",".join(f"{value:.4f}" for value in row) for row in rows]
    with path.open("w") as file:
        file.write(f"time,{header}\n")
        file.writelines(f"{at / rate:.4f},{cells[at % len(cells)]}\n" for at in range(int(seconds * rate)))
    return path


def cases(folder: Path, seconds: int) -> Iterator[tuple[str, Path]]:
    rng = np.random.default_rng(0)
    with soundfile.SoundFile(folder / "audio.wav", "w", 16_000, 1) as file:
        for _ in range(seconds):
            file.write(rng.uniform(-0.1, 0.1, 16_000))
    repeat(folder / "eda.csv", "eda", 4, seconds, rng.uniform(2, 3, (999, 1)))
    yield "ECG table, 250 Hz", repeat(folder / "ecg.csv", "ecg", 250, seconds, rng.normal(size=(999, 1)))
    yield "the same with 16 kHz WAV and 4 Hz EDA", folder
    header = ",".join(f"f{column}" for column in range(1024))
    yield "1,024 columns, 2 Hz", repeat(folder / "x.features.csv", header, 2, seconds, rng.random((99, 1024)))
    with (folder / "polar.txt").open("w") as file:
        file.write("Phone timestamp;sensor timestamp [ns];timestamp [ms];ecg [uV]\n")
        for at in range(130 * seconds):
            phone = (datetime(2024, 3, 15) + timedelta(seconds=at / 130)).isoformat(timespec="milliseconds")
            file.write(f"{phone};{7 * 10**17 + at * 10**9 // 130};{at / 0.13:.3f};{at % 997}\n")
    yield "Polar ECG, 130 Hz, dated rows", folder / "polar.txt"


def measure(code: str, seconds: int, *args: object) -> str:
    output = subprocess.check_output([sys.executable, "-c", code, *map(str, args)])
    first, rest, peak = map(float, output.split())
    return f"start {first * 1e3:4.0f} ms, then {rest / seconds * 1e3:.3f} ms/s, {peak:4.0f} MB"


def main() -> None:
    seconds = int(3600 * float(sys.argv[1] if sys.argv[1:] else 0.5))
    with tempfile.TemporaryDirectory() as folder:
        for name, path in cases(Path(folder), seconds):
            line = f"{name:<38} {measure(OURS, seconds, path)}"
            if path.is_file() and find_spec("pandas"):
                line += f" | pandas: {measure(PANDAS, seconds, path, ';' if path.suffix == '.txt' else ',')}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
