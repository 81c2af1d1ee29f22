"""A simulated person, for `demo` and for timing this machine. Making their signals is never counted."""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from affectune.core.items import TABLE_SUFFIX, Audio, Item, Samples, Tick
from affectune.head.verdict import Verdict
from affectune.model.folder import Model
from affectune.sources.playback import by_rows
from affectune.sources.sim import BLOCK_SECONDS, SimulatedWearer
from affectune.stream.stream import Stream

NAME = "simulated"
CALIBRATION_SECONDS = 120
# Fed at full speed first, so that the timed rows see filled windows.
WARM_SECONDS = 40
TABLE_RATE = 10


class Calibrated(NamedTuple):
    """A fresh stream of the simulated person, and what their calibration gave and took."""

    stream: Stream
    verdict: Verdict
    # CPU time until the first stream was open.
    start_seconds: float
    # To analyse, store and fit CALIBRATION_SECONDS of signals.
    calibration_seconds: float


def signals(model: Model, seconds: float, start: float = 0.0) -> Iterator[Item]:
    """Yield `seconds` of each signal that the model reads: simulated from `start` on, or a stand-in."""
    read = {name: names for each in model.encoders.values() for name, names in each.columns.items()}
    tables = {name: columns for name, columns in read.items() if name.endswith(TABLE_SUFFIX)}
    noise, begin = np.random.default_rng(0), 0.0
    for item in SimulatedWearer(start=start).items(seconds):
        if isinstance(item, Tick):
            times = begin + np.arange(1, BLOCK_SECONDS * TABLE_RATE + 1) / TABLE_RATE
            for name, columns in tables.items():
                yield Samples(name, times, noise.normal(size=(len(times), len(columns))), columns)
            if "breath" in read:
                yield Samples("resp", times, np.sin(1.5 * times))
            begin = item.time
        if not isinstance(item, Audio | Samples) or item.signal in model.signals:
            yield item


@contextmanager
def simulated_person(features_only: bool, **model_choice: Any) -> Iterator[Calibrated]:
    """Calibrate the simulated wearer in a data folder that is deleted afterwards."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["AFFECTUNE_HOME"] = home
        with Stream(**model_choice) as stream:
            started, calibration = time.process_time(), stream.calibrate(NAME, features_only)
            spent = sum(_feed(stream, [item])[0] for item in signals(stream.model, CALIBRATION_SECONDS))
            fed = time.perf_counter()
            verdict = calibration.finish(SimulatedWearer().labels(CALIBRATION_SECONDS))
            spent += time.perf_counter() - fed
        with Stream(NAME, stream.model) as stream:
            yield Calibrated(stream, verdict, started, spent)


def time_reading(stream: Stream, seconds: float) -> tuple[float, np.ndarray]:
    """Read for so long, and give the percentage of a core that it took, and each row's latency in seconds.

    It runs in real time: between rows a core slows down and its caches empty, which a tight loop would hide.
    """
    costs, last, origin = [], float(WARM_SECONDS), 0.0
    for due, items in by_rows(signals(stream.model, WARM_SECONDS + seconds, CALIBRATION_SECONDS)):
        if due > last:
            time.sleep(max(origin + due - time.monotonic(), 0))
            costs.append(_feed(stream, items))
            last = due
        else:
            _feed(stream, items)
            origin = time.monotonic() - due
    delays, cpu = np.array(costs).T
    return 100 * cpu.sum() / seconds, delays


def _feed(stream: Stream, items: Iterable[Item]) -> tuple[float, float]:
    """Feed the items, and give the seconds that it took on the wall clock and on the CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    for item in items:
        stream.feed(item)
    return time.perf_counter() - wall, time.process_time() - cpu
