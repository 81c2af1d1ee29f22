"""What a call or a command costs, and the stand-ins for hardware that a command can run on."""

import contextlib
import json
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator

from tools.bench.inputs import fresh_name, recording
from tools.bench.suites import PROJECT, Bench, environment_of

AFFECTUNE = ("-m", "affectune")
ENGINES = ("onnx", "tflite")
HOUSEMATES = ("p10", "p11", "p12")
# A small process in between, because a child's peak memory starts at its parent's.
LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen([sys.executable, *sys.argv[1:]], stdout=subprocess.PIPE)
child.stdout.readline(), child.stdout.readline()
first_row = time.perf_counter() - start
child.stdout.read()
_, status, used = os.wait4(child.pid, 0)
print(used.ru_utime + used.ru_stime, time.perf_counter() - start, first_row, used.ru_maxrss * 1024 / 1e6)
sys.exit(bool(status))
"""
CPU, WALL, FIRST_ROW, PEAK = "CPU s", "wall s", "s to a row or the end", "peak MB"


def cpu_seconds(work: Callable[[], object], repeat: int = 3) -> float:
    """Give the least of several tries, which other load disturbs least."""
    return min(timeit.repeat(work, "gc.enable()", time.process_time, repeat, number=1))


def cost(*words: object, repeat: int = 1, **options: object) -> dict[str, float]:
    """Run Python with these arguments, and give the least of each figure. FRESH stands for a new name."""
    tries = []
    for _ in range(repeat):
        arguments = [str(word).replace("FRESH", fresh_name()) for word in words]
        launcher = [sys.executable, "-S", "-c", LAUNCHER]
        done = subprocess.run([*launcher, *arguments], capture_output=True, text=True, **options)
        if done.returncode:
            sys.exit(f"python {' '.join(arguments)} failed:\n{done.stderr}")
        tries.append(map(float, done.stdout.split()))
    return dict(zip((CPU, WALL, FIRST_ROW, PEAK), map(min, zip(*tries, strict=True)), strict=True))


def calibrate_speaker(bench: Bench) -> str:
    """Calibrate the generated recordings' speaker on two minutes, and give their name."""
    cost(*AFFECTUNE, "calibrate", "timed", recording(bench))
    return "timed"


def calibrate_household(bench: Bench) -> list[str]:
    """Calibrate the generated recordings' speaker and three other actors, and give their names."""
    for name in HOUSEMATES:
        cost(*AFFECTUNE, "calibrate", name, bench.data / "ravdess" / name / "calibration")
    return [calibrate_speaker(bench), *HOUSEMATES]


@contextlib.contextmanager
def plugged_in(*arguments: object) -> Iterator[dict[str, str]]:
    """Run `python -m helpers.plug`, and give the environment variables that lead to what it serves."""
    command = [sys.executable, "-m", "helpers.plug", *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=PROJECT / "tests", env=environment_of(PROJECT), **pipes) as rigs:
        try:
            yield json.loads(rigs.stdout.readline())
        finally:
            rigs.stdin.close()
