"""The whole live process through real parts: a sound server, and bleak on a mock BlueZ with a Polar H10.

Usage: python tools/bench_live.py DATA [--against CHECKOUT] [--seconds 90] [--quiet] [--score]
`--against` runs another checkout at the same moments, on sensors of its own. It needs that one's libraries.
`--score` calibrates and scores a speaker through the microphone instead, beside the same from files.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr

from affectune.core.labels import Labels, labels_csv
from affectune.head.scores import mean_ccc
from affectune.sources.files.ratings import read_labels

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers import rigs, sensors

PROJECT = Path(__file__).parents[1]
AFFECTUNE = [sys.executable, "-m", "affectune"]
WARM_SECONDS = 15
# Runs a checkout's command, and notes when each chunk of sound and ECG is handed in, and how far it reaches.
PROBE = """
import json, sys, time
sys.path[:0] = [sys.argv[1] + "/runtime", sys.argv[1] + "/export"]
from affectune.cli import main
import affectune.sources.live.hub as hub
handed, put = [], hub.Hub._put
def noting(self, index, item):
    if getattr(item, "signal", "") in ("audio", "ecg"):
        handed.append((item.signal, item.end, time.time()))
    put(self, index, item)
hub.Hub._put = noting
try:
    main(sys.argv[3:])
finally:
    with open(sys.argv[2], "w") as file:
        json.dump(handed, file)
"""


def affectune(*arguments: object) -> str:
    return subprocess.run(
        [*AFFECTUNE, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def table(text: str) -> np.ndarray:
    return np.genfromtxt(io.StringIO(text), delimiter=",", skip_header=1, usecols=(0, 1, 2))


@contextmanager
def running(
    command: list, env: dict | None = None
) -> Iterator[tuple[subprocess.Popen, list[tuple[float, str]]]]:
    """A process, and its lines, each with the time at which it came."""
    lines: list[tuple[float, str]] = []
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, text=True, env=env) as process:
        reader = threading.Thread(target=lambda: lines.extend((time.time(), line) for line in process.stdout))
        reader.start()
        try:
            yield process, lines
        finally:
            process.terminate()
            reader.join()


class Contender:
    """One checkout's `run mic ble`, for a calibrated speaker."""

    def __init__(self, checkout: Path, folder: Path, person: Path) -> None:
        folder.mkdir()
        self.name, self._folder, self._handed = str(checkout), folder, folder / "handed.json"
        self._command = [sys.executable, "-c", PROBE, checkout, self._handed]
        self._env = {**os.environ, "AFFECTUNE_HOME": str(folder / "home")}
        calibrate = [*self._command, "calibrate", "timed", person / "calibration"]
        subprocess.run(calibrate, env=self._env, check=True, capture_output=True)

    def start(self, stack: ExitStack, sound: Path) -> None:
        for rig in (sensors.MicrophoneRig(self._folder, sound), sensors.StrapRig(self._folder)):
            self._env |= stack.enter_context(rig).env
        command = [*self._command, "run", "mic", "ble", "--person", "timed"]
        self.process, self.lines = stack.enter_context(running(command, self._env))

    def usage(self) -> dict[str, np.ndarray]:
        """Each thread's seconds of CPU, and the times that it has slept."""
        found = {}
        for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
            nanoseconds = int((thread / "schedstat").read_text().split()[0])
            sleeps = int(
                (thread / "status").read_text().partition("\nvoluntary_ctxt_switches:")[2].split()[0]
            )
            found[thread.name] = np.array([nanoseconds / 1e9, sleeps])
        return found

    def latency(self, since: float, until: float) -> str:
        handed = json.loads(self._handed.read_text())
        rows = [(came, line) for came, line in self.lines[1:] if since < came < until]
        times, printed = np.array([(float(line.split(",")[0]), came) for came, line in rows]).T
        needed = np.zeros(len(times))
        for signal in ("audio", "ecg"):
            ends, came = np.array([entry[1:] for entry in handed if entry[0] == signal]).T
            needed = np.maximum(needed, came[np.minimum(ends.searchsorted(times), len(ends) - 1)])
        median, p99 = 1000 * np.percentile(printed - needed, [50, 99])
        used = ", ".join(
            f"{name} in {np.mean([name in line for _, line in rows]):.0%}" for name in ("audio", "ecg")
        )
        delays = f"median {median:.1f} ms, p99 {p99:.1f} ms"
        return f"last needed block to printed row: {delays} ({len(rows)} rows; {used})"


def timing(person: Path, checkouts: list[Path], seconds: float, quiet: bool, folder: Path) -> None:
    sound, rate = soundfile.read(next((person / "test").glob("audio.*")))
    size = int((seconds + WARM_SECONDS + 60) * rate)
    room = np.random.default_rng(0).normal(0, 3e-4, size)
    soundfile.write(folder / "sound.wav", room if quiet else np.resize(sound, size), rate)
    contenders = [Contender(checkout, folder / str(n), person) for n, checkout in enumerate(checkouts)]
    with ExitStack() as stack:
        for each in contenders:
            each.start(stack, folder / "sound.wav")
        rigs.wait_for(lambda: all(each.lines for each in contenders))
        time.sleep(WARM_SECONDS)
        since, before = time.time(), [each.usage() for each in contenders]
        time.sleep(seconds)
        until, after = time.time(), [each.usage() for each in contenders]
    shares = []
    for each, first, last in zip(contenders, before, after, strict=True):
        threads = np.array([last[name] - first.get(name, 0) for name in last]) / (until - since)
        share, wakings = threads.sum(axis=0)
        shares.append(share)
        by_thread = ", ".join(f"{cpu:.3%} in {count:.1f}" for cpu, count in threads if count)
        print(f"{each.name}: {share:.3%} of a core, {wakings:.0f} wake-ups a second (by thread: {by_thread})")
        print(f"  {each.latency(since, until)}")
    if len(shares) > 1:
        print(f"this checkout takes {shares[0] / shares[1]:.0%} of the other's CPU")


def hear(
    server: rigs.VirtualMicrophone, recording: Path, folder: Path, *options: object
) -> tuple[np.ndarray, float]:
    """The rows of a live run while a recording is played, and the time at which it began."""
    played, rate = soundfile.read(next(recording.glob("audio.*")), dtype="float32")
    with running([*AFFECTUNE, "run", "mic", "--record", folder, *options]) as (_, lines):
        rigs.wait_for(lambda: lines)
        server.play(next(recording.glob("audio.*"))).wait()
        time.sleep(1)
    heard = soxr.resample(*soundfile.read(folder / "audio.wav", dtype="float32"), rate)
    size = len(heard) + len(played)
    delay = np.fft.irfft(np.fft.rfft(heard, size) * np.fft.rfft(played, size).conj()).argmax() / rate
    rate_later(recording, folder, delay)
    return table("".join(line for _, line in lines)), delay


def rate_later(recording: Path, folder: Path, delay: float) -> None:
    labels = read_labels(recording / "labels.csv")
    (folder / "labels.csv").write_bytes(
        labels_csv(Labels(labels.start + delay, labels.end + delay, labels.values))
    )


def protocol_score(rows: np.ndarray, recording: Path) -> float:
    labels = read_labels(recording / "labels.csv")
    return mean_ccc(rows[:, 1:], Labels(labels.start + 0.5, labels.end, labels.values).at(rows[:, 0]))


def file_score(person: Path, folder: Path, delays: tuple[float, float]) -> float:
    """From the files, each after some silence, which moves the rows within the utterances."""
    for name, delay in zip(("calibration", "test"), delays, strict=True):
        sound, rate = soundfile.read(next((person / name).glob("audio.*")))
        (folder / name).mkdir(parents=True)
        soundfile.write(
            folder / name / "audio.wav", np.r_[np.zeros(round(delay * rate)), sound], rate, "FLOAT"
        )
        rate_later(person / name, folder / name, delay)
    affectune("calibrate", folder.name, folder / "calibration")
    return protocol_score(table(affectune("run", folder / "test", "--person", folder.name)), folder / "test")


def score(person: Path, folder: Path) -> None:
    with rigs.VirtualMicrophone(folder / "pa") as server:
        os.environ.update(server.env, AFFECTUNE_HOME=f"{folder}/home")
        first_delay = hear(server, person / "calibration", folder / "calibration")[1]
        affectune("calibrate", "live", folder / "calibration")
        rows, second_delay = hear(server, person / "test", folder / "test", "--person", "live")
    stored = file_score(person, folder / "delayed", (first_delay, second_delay))
    print(f"{person.name}: CCC {protocol_score(rows, folder / 'test'):.3f} live; {stored:.3f} from the files")
    replayed = table(affectune("run", folder / "test", "--person", "live"))[: len(rows)]
    differences = np.abs(np.nan_to_num(replayed, nan=9) - np.nan_to_num(rows, nan=9))
    print(f"its replay differs by at most {differences.max():.1g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--person", default="p09", help="of RAVDESS")
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--quiet", action="store_true", help="a quiet room in place of speech")
    parser.add_argument("--score", action="store_true")
    args = parser.parse_args()
    speaker = args.data / "ravdess" / args.person
    with tempfile.TemporaryDirectory() as scratch:
        if args.score:
            score(speaker, Path(scratch))
        else:
            checkouts = [PROJECT, args.against] if args.against else [PROJECT]
            timing(speaker, checkouts, args.seconds, args.quiet, Path(scratch))
