"""A day of failing sensors, sped up, through the real clocks and model; and recordings killed at random.

Usage, in tests/: python -m long.soak [--hours 24] [--kills 200]
"""

import argparse
import itertools
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from affectune.core.items import ROW_SECONDS, Item
from affectune.sources.files.open import open_files
from affectune.sources.live.gatt import HeartRate, Measurement, Polar
from affectune.sources.live.mic import AudioClock
from affectune.sources.open import open_sources
from affectune.sources.sim import AUDIO_RATE, ECG_RATE, EDA_RATE, SimulatedWearer
from affectune.stream.stream import Stream
from helpers.bluez import ECG, ecg_frame, heart_rate_packet
from helpers.rigs import Bench, joined, wait_for

LOOP_SECONDS = 146  # A whole number of Polar frames.
FRAME = 73


class Day:
    """Each sensor drifts and drops out about three times an hour; the strap also leaves for hours."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.bench = seconds, Bench("mic", "ble", "serial")
        items = list(SimulatedWearer().items(LOOP_SECONDS))
        self._loops = {signal: joined(items, signal, "values") for signal in SimulatedWearer.signals}
        self._noise = np.random.default_rng(0)
        self.outages = 0
        # When each signal's newest sample was really taken.
        self.truth: dict[str, float] = {}

    def packets(self, signal: str, rate: float, size: int, drift: float) -> Iterator[tuple]:
        """For each packet: its arrival, its true time, its values, and whether it begins a connection."""
        back, fresh, period = 0.0, True, size / rate * (1 + drift)
        blocks = itertools.cycle(self._loops[signal].reshape(-1, size))
        for index in range(1, int(self.seconds / period)):
            taken, values = index * period, next(blocks)
            if taken > back and self._noise.random() < period / 1200:
                back = taken + self._noise.uniform(2, 120)
            if taken < back or (signal == "ecg" and 3 / 8 < taken / self.seconds < 4 / 8):
                self.outages += not fresh
                fresh = True
                continue
            yield taken + min(self._noise.exponential(0.01), period / 2), taken, values, fresh
            self.truth[signal], fresh = taken, False

    def microphone(self) -> Iterator[float]:
        port = self.bench.ports[0]
        clock = AudioClock(port, AUDIO_RATE)
        for arrival, _, values, fresh in self.packets("audio", AUDIO_RATE, AUDIO_RATE // 2, 1e-4):
            yield arrival
            if fresh:
                clock = AudioClock(port, AUDIO_RATE, clock.end)
            clock.deliver(values, arrival)

    def strap(self) -> Iterator[float]:
        port = self.bench.ports[1]
        for arrival, _, values, fresh in self.packets("ecg", ECG_RATE, FRAME, -2e-4):
            yield arrival
            if fresh:
                port.connected("a strap")
                strap, polar, frames = HeartRate(port), Polar(None, port), 0
                polar.running[ECG] = Measurement("ecg", ECG_RATE)
            frames += 1
            polar.on_frame(None, ecg_frame(frames * FRAME / ECG_RATE, 1000 * values))
            if frames % 2:
                strap.on_packet(None, heart_rate_packet(53, [2 * FRAME / ECG_RATE]))

    def board(self) -> Iterator[float]:
        for arrival, _, values, _ in self.packets("eda", EDA_RATE, 2, 3e-3):
            yield arrival
            self.bench.ports[2].send("eda", values)

    def watchdog(self) -> Iterator[float]:
        """The hub wakes by itself when every sensor is silent, and the wall clock is set once."""
        for second in range(int(self.seconds)):
            yield second
            self.bench.wall += 3600 * (second == self.seconds // 4)


def megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def soak(hours: float) -> bool:
    day, start = Day(hours * 3600), time.process_time()
    count = misplaced = broken = empty = 0
    memory, errors = [], dict.fromkeys(SimulatedWearer.signals, 0.0)
    with Stream() as stream:
        for item in day.bench.play(day.microphone(), day.strap(), day.board(), day.watchdog()):
            if (signal := getattr(item, "signal", "")) in day.truth:
                errors[signal] = max(errors[signal], abs(item.end - day.truth[signal]))
            for row in stream.feed(item):
                count += 1
                misplaced += row.time != count * ROW_SECONDS
                empty += not row.encoders
                numbers = [row.valence, row.arousal, row.valence_sd, row.arousal_sd]
                broken += bool(row.encoders) and not all(map(math.isfinite, numbers))
                if count % int(day.seconds / ROW_SECONDS / 24.5) == 0:
                    memory.append(megabytes())
    missing = max(int(day.seconds / ROW_SECONDS) - 4 - count, 0)
    dropped = {what: count for port in day.bench.ports for what, count in port.dropped.items()}
    print(f"{hours:g} h with {day.outages} dropouts, in {time.process_time() - start:.0f} s of CPU")
    print(f"rows: {count}; missing or repeated {misplaced + missing}; NaN {broken}; empty {empty}")
    print(f"memory: {memory[0]:.1f} MB after a 24th, {memory[-1]:.1f} at the end, {max(memory):.1f} at most")
    print("worst time error:", ", ".join(f"{name} {error:.3f} s" for name, error in errors.items()))
    print(f"dropped: {dropped or 'nothing'}")
    return (
        not (misplaced or missing or broken) and max(memory) < memory[0] + 5 and max(errors.values()) < 0.25
    )


def is_whole(items: list[Item], truth: list[Item], seconds: float) -> bool:
    """Every sample is right, and none is missing before `seconds`."""
    for signal, rate in zip(SimulatedWearer.signals, (AUDIO_RATE, ECG_RATE, EDA_RATE), strict=True):
        values, true = joined(items, signal, "values"), joined(truth, signal, "values")
        if len(values) < seconds * rate or not np.array_equal(values, true[: len(values)]):
            return False
    return True


def kill(count: int) -> bool:
    """At full speed the recorder is nearly always at work when it is killed."""
    truth, noise, whole = list(SimulatedWearer().items(300)), np.random.default_rng(0), 0
    for _ in range(count):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "take"
            command = [sys.executable, "-m", "affectune", "record", str(folder), "sim,seconds=300"]
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                wait_for(lambda path=folder / "eda.csv": path.exists() and path.stat().st_size > 100)
                time.sleep(noise.uniform(0, 0.15))
                written = ((folder / "eda.csv").read_bytes().count(b"\n") - 1) / EDA_RATE
                process.kill()
            sources = open_sources([folder]), open_files([folder])
            whole += all(is_whole(list(source.items()), truth, written) for source in sources)
    print(f"killed {count} times: {whole} recordings held all that had been written, for both readers")
    return whole == count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--kills", type=int, default=200)
    args = parser.parse_args()
    passed = [not args.hours or soak(args.hours), not args.kills or kill(args.kills)]
    sys.exit(not all(passed))
