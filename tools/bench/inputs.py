"""Inputs that are generated: real speech with simulated body signals, and corpora of chosen people."""

import functools
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas
import soundfile

from tools.bench.readings import load
from tools.bench.suites import Bench

TILE_SECONDS = 120
# A quiet room's noise, as a share of full scale.
ROOM_NOISE = 4e-4
SPEAKER = "ravdess/p09"


def fresh_name() -> str:
    return f"fresh{os.urandom(4).hex()}"


def corpus_of(name: str, people: Iterable[Path]) -> Path:
    """Give a corpus of that name with only these people's folders, as links."""
    corpus = Path(fresh_name(), name).absolute()
    corpus.mkdir(parents=True)
    for person in people:
        (corpus / person.name).symlink_to(person)
    return corpus


@functools.cache
def _tile(bench: Bench) -> tuple[np.ndarray, int, dict[str, pandas.DataFrame]]:
    """Give two minutes of an actor's speech, its rate, and tables of its ratings and of a simulated body."""
    simulated = fresh_name()
    record = [sys.executable, "-m", "affectune", "record", simulated, f"sim,seconds={TILE_SECONDS}"]
    subprocess.run(record, check=True, capture_output=True)
    body = load(Path(simulated))[0]
    tables = {name: pandas.DataFrame({"time": body[name][1], name: body[name][0]}) for name in ("ecg", "eda")}
    parts = [bench.data / SPEAKER / part for part in ("calibration", "test")]
    (first, rate), (second, _) = (soundfile.read(part / "audio.ogg") for part in parts)
    ratings = [pandas.read_csv(part / "labels.csv") for part in parts]
    ratings[1][["start", "end"]] += len(first) / rate
    tables["labels"] = pandas.concat(ratings).query(f"end <= {TILE_SECONDS}")
    return np.concatenate([first, second])[: TILE_SECONDS * rate], rate, tables


def recording(bench: Bench, minutes: int = 2, quiet: bool = False) -> Path:
    """Give a rated recording of voice, ECG and skin conductance: the same two minutes over and over.

    An actor's utterances and pauses lie over a quiet room's noise; with `quiet`, there is only the noise.
    """
    folder = bench.inputs / f"{'quiet' if quiet else 'speech'}-{minutes}"
    if folder.exists():
        return folder
    (speech, rate, tables), starts = _tile(bench), range(0, 60 * minutes, TILE_SECONDS)
    sound = np.random.default_rng(0).normal(0, ROOM_NOISE, TILE_SECONDS * rate)
    sound[: len(speech)] += 0 if quiet else speech
    (draft := bench.inputs / fresh_name()).mkdir(parents=True)
    with soundfile.SoundFile(draft / "audio.wav", "w", rate, 1) as file:
        for _ in starts:
            file.write(sound)
    for name, table in tables.items():
        times = table.columns.isin(["time", "start", "end"])
        for start in starts:
            later = table.assign(**{column: table[column] + start for column in table.columns[times]})
            later.round(4).to_csv(draft / f"{name}.csv", mode="a", header=not start, index=False)
    return draft.rename(folder)
