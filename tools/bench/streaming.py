"""Voice, ECG and skin conductance for a calibrated person, through `push` and `poll`."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from affectune import Stream
from tools.bench.costs import ENGINES, calibrate_household, calibrate_speaker, cpu_seconds
from tools.bench.inputs import TILE_SECONDS, recording
from tools.bench.readings import load
from tools.bench.suites import Bench, Row, suite

PUSH_SECONDS, TRIES = 0.1, 9


def chunks_of(folder: Path, step: float) -> list[list[dict[str, Any]]]:
    """Give the arguments of each signal's `push`, for every `step` seconds."""
    signals, edges = [], np.arange(step, TILE_SECONDS, step)
    for name, (values, _) in load(folder)[0].items():
        rate = round(len(values) / TILE_SECONDS)
        parts = np.split(values, (edges * rate).round().astype(int))
        signals.append([{"signal": name, "values": part, "rate": rate} for part in parts])
    return list(zip(*signals, strict=True))


def pushed(stream: Stream, chunks: list[list[dict[str, Any]]]) -> np.ndarray:
    """Poll after each round of pushes, and give the estimates."""
    rows = []
    for pushes in chunks:
        for arguments in pushes:
            stream.push(**arguments)
        rows += stream.poll()
    return np.array([(row.valence, row.arousal) for row in rows + stream.poll(flush=True)], float)


def milliseconds(chunks: list[list[dict[str, Any]]], **options: Any) -> float:
    """Give the CPU ms for each second of the chunks, in a Stream with these options."""
    with Stream(**options) as stream:
        return 1000 * cpu_seconds(functools.partial(pushed, stream, chunks), TRIES) / TILE_SECONDS


@suite
def cpu(bench: Bench) -> Iterator[Row]:
    """CPU ms a second, pushing and polling every 100 ms."""
    person = calibrate_speaker(bench)
    for room in ("speech", "a quiet room"):
        chunks = chunks_of(recording(bench, quiet=room != "speech"), PUSH_SECONDS)
        yield room, {engine: milliseconds(chunks, person=person, engine=engine) for engine in ENGINES}


@suite
def household(bench: Bench) -> Iterator[Row]:
    """CPU ms a second on one microphone alone, in which one of the people speaks."""
    people, rounds = calibrate_household(bench), chunks_of(recording(bench), PUSH_SECONDS)
    sound = [[push for push in pushes if push["signal"] == "audio"] for pushes in rounds]
    cases = {"one person": {"person": people[0]}, "four": {"person": people}}
    cases["four, by turns"] = {"person": people, "turns": True}
    for name, options in cases.items():
        yield name, {engine: milliseconds(sound, engine=engine, **options) for engine in ENGINES}


@suite
def agreement(bench: Bench) -> Iterator[Row]:
    """How far estimates lie from those of ONNX Runtime, in floats, given everything at once."""
    person, estimates = calibrate_speaker(bench), {}
    Path("int8.toml").write_text('precision = "int8"\n')
    cases = {
        "the same": (TILE_SECONDS, {}),
        "TFLite": (TILE_SECONDS, {"engine": "tflite"}),
        "int8": (TILE_SECONDS, {"device": "int8.toml"}),
        "chunks of 37 ms": (0.037, {}),
    }
    for name, (step, options) in cases.items():
        with Stream(person, **{"engine": "onnx", **options}) as stream:
            estimates[name] = pushed(stream, chunks_of(recording(bench), step))
    whole = estimates.pop("the same")
    return ((name, {"largest difference": np.nanmax(np.abs(own - whole))}) for name, own in estimates.items())
