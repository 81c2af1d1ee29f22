"""A simulated study. It proves plumbing, never accuracy."""

import csv

import numpy as np

from affectune_export.hypergraph.trials import Trials

ASCERTAIN_WIDTHS = {"ecg": 32, "gsr": 31, "eeg": 88, "emo": 72}


def cohort(people=12, trials=10, widths=None, drive=1.0, missing=0.0, seed=0):
    """Trials and their (n, 2) ratings. Features follow the stimulus; `drive` is personality's part."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), trials)
    traits = rng.normal(size=(people, 5))
    leaning = traits @ np.linalg.qr(rng.normal(size=(5, 2)))[0]
    response = rng.normal(size=(len(person), 2))
    ratings = response + drive * leaning[person] + 0.5 * rng.normal(size=response.shape)
    features = {}
    for name, width in (widths or {"ecg": 6, "gsr": 4}).items():
        values = response @ rng.normal(size=(2, width)) * (0.9 / width**0.5)
        values += rng.normal(size=(people, width))[person]
        values += rng.normal(size=values.shape)
        values[rng.random(len(person)) < missing] = np.nan
        features[name] = values
    return Trials(np.char.add("p", person.astype(str)), features, 4 + traits[person]), ratings


def hide(ratings, share=0.5, seed=0):
    shown = ratings.astype(float)
    shown[np.random.default_rng(seed).random(len(ratings)) < share] = np.nan
    return shown


def write_table(path, trials, ratings):
    blocks = {**trials.features, "personality": trials.personality}
    names = [f"{name}.f{column}" for name, values in blocks.items() for column in range(values.shape[1])]
    with path.open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["person", "trial", "valence", "arousal", *names])
        for row, values in enumerate(np.hstack([ratings, *blocks.values()])):
            table.writerow(
                [trials.people[row], row, *("" if v != v else f"{v:.4f}" for v in values.tolist())]
            )
    return path
