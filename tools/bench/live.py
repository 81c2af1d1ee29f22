"""The live process through real parts: a sound server, bleak on a mock Polar H10, and a broker."""

import io
import json
import logging
import os
import re
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np

import affectune
from affectune.sinks import open_sinks
from tools.bench.costs import AFFECTUNE, calibrate_speaker, cpu_seconds, plugged_in
from tools.bench.inputs import recording
from tools.bench.suites import Bench, Row, suite

WARM_SECONDS, TIMED_SECONDS = 15, 90
# Long enough for every thread to go back to sleep, as between live rows.
BETWEEN_ROWS_SECONDS = 0.02


def _usage(pid: int) -> np.ndarray:
    """Give the time, a process's seconds of CPU, and how often its threads have slept."""
    cpu = sleeps = 0
    for thread in Path(f"/proc/{pid}/task").iterdir():
        cpu += int((thread / "schedstat").read_text().split()[0]) / 1e9
        sleeps += int((thread / "status").read_text().partition("\nvoluntary_ctxt_switches:")[2].split()[0])
    return np.array([time.time(), cpu, sleeps])


def live_figures(command: list[str], environment: dict[str, str]) -> dict[str, float]:
    delays, first = [], None
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as run:
        for line in run.stdout:
            came, row = time.time(), json.loads(line)
            if first is not None:
                delays.append(came - datetime.fromisoformat(row["utc"].replace("Z", "+00:00")).timestamp())
            if row["time"] == WARM_SECONDS:
                first = _usage(run.pid)
            if row["time"] == WARM_SECONDS + TIMED_SECONDS:
                seconds, cpu, sleeps = _usage(run.pid) - first
                peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())[0]
                run.terminate()
                break
    median, p99 = 1000 * np.percentile(delays, [50, 99])
    return {
        "% of a core": 100 * cpu / seconds,
        "wake-ups a second": sleeps / seconds,
        "delay, ms": median,
        "p99": p99,
        "peak MB": int(peak) * 1024 / 1e6,
    }


@suite
def process(bench: Bench) -> Iterator[Row]:
    """`affectune run` for 90 s of speech. The delay is from a row's own time until it is printed."""
    run = [sys.executable, *AFFECTUNE, "run", "--person", calibrate_speaker(bench), "--out", "jsonl"]
    for sensors in (["mic", "ble"], ["mic"]):
        with plugged_in(*sensors, "--sound", recording(bench) / "audio.wav") as variables:
            yield f"`{' '.join(sensors)}`", live_figures([*run, *sensors], {**os.environ, **variables})


@suite
def outputs(bench: Bench) -> Iterator[Row]:
    """CPU ms for a live row in each output, with one viewer of the page; and for a correction."""
    # The page tells its link in a message.
    log, messages = logging.getLogger("affectune"), io.StringIO()
    log.addHandler(logging.StreamHandler(messages))
    log.setLevel(logging.INFO)
    with affectune.Stream(calibrate_speaker(bench)) as stream, plugged_in("broker") as variables:
        with affectune.open_sources([recording(bench)]) as source:
            rows = [row for rows in stream.play(source.items()) for row in rows]
        broker = variables["MQTT_BROKER"]
        for target in ("rows.csv", "web:0", f"mqtt://{broker}", f"homeassistant://{broker}"):
            with open_sinks([target], stream, live=True) as sinks:
                if target.startswith("web"):
                    link = re.findall(r"http://\S+", messages.getvalue())[0]
                    events = urllib.request.urlopen(link.replace("/?", "/events?"))
                    threading.Thread(target=events.read, daemon=True).start()
                start = time.process_time()
                for row in rows:
                    sinks.write([row])
                    time.sleep(BETWEEN_ROWS_SECONDS)
                yield target.partition(":")[0], {"CPU ms": 1000 * (time.process_time() - start) / len(rows)}
        yield "a correction", {"CPU ms": 1000 * cpu_seconds(lambda: stream.rate(0.5, -0.5))}
