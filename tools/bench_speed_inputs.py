"""The inputs of `bench_speed.py`: real speech, and simulated body signals. Each is made once in `folder`."""

import functools
import json
from pathlib import Path

import numpy as np
import soundfile
import soxr

from affectune import Labels
from affectune.core.arrays import npz_bytes
from affectune.core.files import drafting
from affectune.core.items import Samples
from affectune.core.labels import labels_csv
from affectune.model.files import seal
from affectune.model.folder import Model
from affectune.sources.files.ratings import read_labels
from affectune.sources.sim import AUDIO_RATE, ECG_RATE, EDA_RATE, Wearer

TILE_SECONDS = 120
RATES = {"audio": AUDIO_RATE, "ecg": ECG_RATE, "eda": EDA_RATE}
SPEECH = {"speech": ["ravdess/p09/calibration", "ravdess/p09/test"], "reading": ["librispeech/p19/reading"]}
# A quiet room's noise, as a share of full scale.
ROOM_NOISE = 4e-4
folder = data = Path()


def once(make):
    """Call `make(path, ...)` only if its result is not there yet, and give that path."""

    def made(*options):
        path = folder / "-".join(map(str, (make.__name__, *options)))
        if not path.exists():
            with drafting(path) as draft:
                make(draft, *options)
        return path

    return made


@functools.cache
def tile(signal, rate):
    chunks = (item for item in Wearer().items(TILE_SECONDS) if isinstance(item, Samples))
    values = np.concatenate([chunk.values for chunk in chunks if chunk.signal == signal])
    return np.interp(np.arange(TILE_SECONDS * rate) / rate, np.arange(len(values)) / RATES[signal], values)


@functools.cache
def sound_tile(room):
    """An actor's utterances with pauses, unbroken reading, or nothing, over a quiet room's noise."""
    sound = ROOM_NOISE * np.random.default_rng(0).normal(size=TILE_SECONDS * AUDIO_RATE)
    parts = [soundfile.read(data / name / "audio.ogg") for name in SPEECH.get(room, ())]
    speech = np.concatenate([[], *(soxr.resample(*part, AUDIO_RATE) for part in parts)])[: len(sound)]
    sound[: len(speech)] += speech
    return sound


def tiled_ratings(seconds):
    first, second = (read_labels(data / name / "labels.csv") for name in SPEECH["speech"])
    joint = soundfile.info(data / SPEECH["speech"][0] / "audio.ogg").duration
    once = first.then(Labels(second.start + joint, second.end + joint, second.values))
    starts = np.arange(0, seconds, TILE_SECONDS)[:, None]
    start, end = (once.start + starts).ravel(), (once.end + starts).ravel()
    inside = np.tile(once.end <= TILE_SECONDS, len(starts)) & (end <= seconds)
    return Labels(start[inside], end[inside], np.tile(once.values, (len(starts), 1))[inside])


def table_text(*columns):
    cells = np.column_stack(columns)
    return ("%.4f" + ",%.4f" * (cells.shape[1] - 1) + "\n") * len(cells) % tuple(cells.ravel().tolist())


@once
def recording(folder, seconds, sound="wav", room="speech"):
    """Voice, ECG and skin conductance, with ratings: the same two minutes over and over."""
    folder.mkdir()
    (folder / "labels.csv").write_bytes(labels_csv(tiled_ratings(seconds)))
    starts = range(0, seconds, TILE_SECONDS)
    with soundfile.SoundFile(folder / f"audio.{sound}", "w", AUDIO_RATE, 1) as file:
        for start in starts:
            file.write(sound_tile(room)[: (seconds - start) * AUDIO_RATE])
    for signal in ("ecg", "eda"):
        with (folder / f"{signal}.csv").open("w") as file:
            file.write(f"time,{signal}\n")
            for start in starts:
                values = tile(signal, RATES[signal])[: (seconds - start) * RATES[signal]]
                file.write(table_text(start + np.arange(len(values)) / RATES[signal], values))


@once
def json_lines(path, seconds):
    ecg, eda = tile("ecg", ECG_RATE), tile("eda", ECG_RATE)
    with path.open("w") as file:
        for at in range(seconds * ECG_RATE):
            sample = {"time": at / ECG_RATE, "ecg": ecg[at % len(ecg)], "eda": eda[at % len(eda)]}
            file.write(json.dumps(sample) + "\n")


@once
def corpus(folder, people, columns, seconds):
    """One rated table of features for each person."""
    random = np.random.default_rng(0)
    mixing, names = random.normal(size=(2, columns)), ",".join(f"f{column}" for column in range(columns))
    for person in range(people):
        labels, place = Wearer(1000 * seconds + person).labels(seconds), folder / f"p{person}" / "visit"
        values = labels.values @ mixing + random.normal(size=columns)
        values += 2 * random.normal(size=values.shape)
        place.mkdir(parents=True)
        (place / "labels.csv").write_bytes(labels_csv(labels))
        (place / "face.features.csv").write_text(f"time,{names}\n" + table_text(labels.end, values))


@once
def trials(path, people):
    random = np.random.default_rng(0)
    ratings = random.normal(size=(people * 36, 2))
    values = ratings @ random.normal(size=(2, 32)) + 3 * random.normal(size=(len(ratings), 32))
    ratings[random.random(len(ratings)) < 0.5] = np.nan
    names = [f"{signal}.f{column}" for signal in ("ecg", "gsr") for column in range(16)]
    rows = table_text(*np.divmod(np.arange(len(ratings)), 36), ratings, values).replace("nan", "")
    path.write_text(f"person,trial,valence,arousal,{','.join(names)}\n{rows}")


@once
def pooled(folder, segments, fingerprint):
    """The starter model, with its voice pool drawn again and again, with noise, to this many segments."""
    model, random = Model(), np.random.default_rng(0)
    pool = model.pool("voice")
    pool = pool.select(random.integers(len(pool), size=segments))
    shift = random.integers(-8, 9, pool.centroids.shape, np.int16)
    arrays = pool.arrays()
    arrays["frames"] = (pool.frames + shift[:, None]).clip(-127, 127).astype(np.int8)
    arrays["centroids"] = (pool.centroids + shift).clip(-127, 127).astype(np.int8)
    files = {name: model.read(name) for name in model.manifest["files"]}
    seal(folder, model.manifest, {**files, "voice.pool.npz": npz_bytes(arrays)})
