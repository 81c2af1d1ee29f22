"""Whole commands, each in a process of its own."""

from collections.abc import Iterator

from tools.bench.costs import AFFECTUNE, CPU, ENGINES, PEAK, calibrate_speaker, cost
from tools.bench.inputs import recording
from tools.bench.suites import Bench, Row, suite


@suite
def start(bench: Bench) -> Iterator[Row]:
    """Short jobs, at the best of five tries."""
    person, source = calibrate_speaker(bench), recording(bench)
    jobs = {f"`run`, {engine}": ["run", source, "--person", person, "--engine", engine] for engine in ENGINES}
    jobs |= {"`calibrate` on two minutes": ["calibrate", "FRESH", source], "`--help`": ["--help"]}
    return ((name, cost(*AFFECTUNE, *words, repeat=5)) for name, words in jobs.items())


@suite
def hour(bench: Bench) -> Iterator[Row]:
    """`run` on an hour of files."""
    run = [
        *AFFECTUNE,
        "run",
        recording(bench, 60),
        "--person",
        calibrate_speaker(bench),
        "--out",
        "FRESH.csv",
    ]
    for options in ("--engine=onnx", "--engine=tflite", "--measures", "--any-voice"):
        spent = cost(*run, options, repeat=2)
        yield f"`{options}`", {"times real time": 3600 / spent[CPU], PEAK: spent[PEAK]}


@suite
def growth(bench: Bench) -> Iterator[Row]:
    """Each job on a recording, and on ten times as much."""
    person = calibrate_speaker(bench)
    jobs = {
        "`run`": [*AFFECTUNE, "run", "--person", person, "--out", "FRESH.csv"],
        "`calibrate`": [*AFFECTUNE, "calibrate", "--trust-ratings", "FRESH"],
        "`record`": [*AFFECTUNE, "record", "FRESH"],
        "`inspect`": [*AFFECTUNE, "inspect"],
        "`report`": [*AFFECTUNE, "report", "--person", person, "--out", "FRESH.html"],
        "`affectune.read`": ["-c", f"import sys, affectune; affectune.read(sys.argv[1], {person!r})"],
    }
    for name, words in jobs.items():
        short, long = (cost(*words, recording(bench, minutes)) for minutes in (6, 60))
        yield name, {"6 minutes": short[CPU], "an hour": long[CPU], PEAK: long[PEAK]}


@suite
def longest(bench: Bench) -> Iterator[Row]:
    """`calibrate` on ten hours, which take 1.3 GB of disk."""
    options = ["--device", "pi-zero-2w", "--features-only", "--trust-ratings"]
    yield "the Pi Zero's profile", cost(*AFFECTUNE, "calibrate", "FRESH", recording(bench, 600), *options)
