"""Generated corpora of feature tables, in our layout and in MuSe's. They prove plumbing, never accuracy."""

import numpy as np

from affectune.core.labels import labels_csv
from affectune.sources.recording.recorder import Recorder
from affectune.sources.sim import SimulatedWearer

TINY_SETTINGS = "steps = 25\nfolds = 2\nmembers = 1\nwidth = 8\nbatch_windows = 16\n"
TINY_SEARCH = "widths = 8\nlayers = 1\nlearning_rates = 0.02\ntuning_rates = 0.02\nseeds = 1\nepochs = 2\n"
TINY_SEARCH += "windows = 200\ndirections = 1\ntuning_windows = 20\n"


def feeling(rows, seed):
    random = np.random.default_rng(seed)
    return 0.7 * np.sin(np.arange(rows)[:, None] / random.uniform(3, 6, 2) + random.uniform(0, 6, 2))


def shown(ratings, columns, seed):
    """Features that follow the ratings alike for everyone, around a level of the person's own."""
    random = np.random.default_rng([seed, columns])
    mixing = np.random.default_rng(columns).normal(size=(2, columns))
    return ratings @ mixing + random.normal(0, 0.7, columns) + random.normal(0, 0.1, (len(ratings), columns))


def write_csv(path, header, *columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.column_stack(columns), "%.7g", ",", header=",".join(header), comments="")


def write_recording(folder, seed, rows=160, tables=(("face", 4),), axes=("valence", "arousal"), script=None):
    """Everyone with the same `script` has the same labels.csv."""
    ratings, times = feeling(rows, seed if script is None else script), np.arange(1, rows + 1) / 2
    for name, columns in tables:
        header = ["time", *(f"c{column}" for column in range(columns))]
        write_csv(folder / f"{name}.features.csv", header, times, shown(ratings, columns, seed))
    write_csv(folder / "labels.csv", ["time", *axes], times, ratings[:, : len(axes)])
    return folder


def write_muse(folder, hidden=True, sets=(("faus", 4), ("w2v-msp", 6))):
    """People 1 to 3 train, 4 develops, and 7 and 12 are tested, in parts of 40, 40 and 30 rows."""
    lines = ["Id,Proposal"]
    for person, role in {1: "train", 2: "train", 3: "train", 4: "devel", 7: None, 12: None}.items():
        ratings = feeling(110, person)
        parts = {"test": slice(80, 110), "train": slice(40), "devel": slice(40, 80)}
        for part, rows in ({role: slice(110)} if role else parts).items():
            name, stamps = person if role else f"{person}_{part}", 500 * np.arange(110)[rows]
            lines.append(f"{name},{part}")
            meta = stamps, np.full(len(stamps), person)
            for feature, columns in sets:
                header = ["timestamp", "subject_id", *(f"c{column}" for column in range(columns))]
                path = folder / "feature_segments" / feature / f"{name}.csv"
                write_csv(path, header, *meta, shown(ratings, columns, person)[rows])
            for axis, target in enumerate(("valence", "physio-arousal")):
                values = ratings[rows, axis] * (np.nan if hidden and part == "test" else 1)
                path = folder / "label_segments" / target / f"{name}.csv"
                write_csv(path, ["timestamp", "subject_id", "value"], *meta, values)
    (folder / "metadata").mkdir()
    (folder / "metadata" / "partition.csv").write_text("\n".join(lines) + "\n")
    return folder


def write_simulated(folder, seed, seconds):
    """A simulated wearer's sound, ECG and conductance, with their ratings."""
    with Recorder(folder) as recorder:
        for item in SimulatedWearer(seed).items(seconds):
            recorder.write(item)
    (folder / "labels.csv").write_bytes(labels_csv(SimulatedWearer(seed).labels(seconds)))
    return folder
