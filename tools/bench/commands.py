"""Whole commands, each in a process of its own."""

from collections.abc import Iterator
from pathlib import Path

import pandas

from tools.bench.costs import AFFECTUNE, CPU, ENGINES, PEAK, calibrate_household, calibrate_speaker, cost
from tools.bench.inputs import recording
from tools.bench.suites import Bench, Row, suite

# The Unix time at which dated tables start.
DATE = 1.8e9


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
def options(bench: Bench) -> Iterator[Row]:
    """`run` with several people, turns, the diary or a workbook, on 6 minutes and on an hour."""
    people, spent = [f"--person={name}" for name in calibrate_household(bench)], {}
    for minutes in (6, 60):
        folder = recording(bench, minutes)
        sound, ecg, speakers = folder / "audio.wav", Path(f"ecg-{minutes}.csv"), f"speakers-{minutes}.csv"
        turns = pandas.read_csv(folder / "labels.csv")[["start", "end"]]
        turns.assign(speaker=turns.index % len(people)).to_csv(speakers, index=False)
        dated = pandas.read_csv(folder / "ecg.csv").eval(f"time = time + {DATE}")
        dated.to_csv(ecg, index=False)
        dated.to_excel(ecg.with_suffix(".xlsx"), index=False)
        jobs = {
            "one person's voice": [sound, people[0]],
            "four people": [sound, *people],
            "four people, `--turns`": [sound, *people, "--turns"],
            "four `--speakers`": [sound, "--speakers", speakers],
            "ECG from CSV": [ecg, people[0]],
            "the same, `--out diary`": [ecg, people[0], "--out", "diary"],
            "the same from xlsx": [ecg.with_suffix(".xlsx"), people[0]],
        }
        for name, words in jobs.items():
            spent.setdefault(name, []).append(cost(*AFFECTUNE, "run", "--out", "FRESH.csv", *words, repeat=2))
    for name, (short, long) in spent.items():
        yield name, {"6 minutes": short[CPU], "an hour": long[CPU], PEAK: long[PEAK]}


@suite
def longest(bench: Bench) -> Iterator[Row]:
    """`calibrate` on ten hours, which take 1.3 GB of disk."""
    options = ["--device", "pi-zero-2w", "--features-only", "--trust-ratings"]
    yield "the Pi Zero's profile", cost(*AFFECTUNE, "calibrate", "FRESH", recording(bench, 600), *options)
