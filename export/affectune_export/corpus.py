"""A corpus as features and ratings, computed once."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from affectune.errors import AffectuneError, log
from affectune.features.table import FeatureTable
from affectune.labels import Labels
from affectune.model.folder import checksum
from affectune.people import read_recording
from affectune.sources.corpus import list_corpus
from affectune_export.wording import counted


@dataclass(frozen=True)
class Take(FeatureTable):
    """One recording."""

    name: str
    path: Path
    labels: Labels | None
    # Of its tables without a time column, as the user gave it.
    rate: float | None = None

    def ratings(self, encoder: str = "") -> np.ndarray:
        """Shape (rows, 2), NaN where unrated."""
        return (
            self.labels.settled().at(self.times, encoder)
            if self.labels
            else np.full((len(self.times), 2), np.nan)
        )


Corpus = dict[str, list[Take]]


def signature(take: Take) -> str:
    """Recognises a recording's signals, one part for each, and holds none of their values.

    Where each column peaks in each quarter survives copying, saving again and another processor's rounding.
    """
    usable = (rows.values[rows.quality > 0] for rows in take.features.values())
    peaks = (
        [part.argmax(axis=0).tolist() for part in np.array_split(rows, 4)]
        for rows in usable
        if len(rows) >= 8
    )
    return "-".join(checksum(repr(each).encode())[:12] for each in peaks)


def load_take(path: Path, rate: float | None = None, scale: tuple[float, float] | None = None) -> Take:
    table, labels = read_recording(path, rate, scale)
    return Take(table.times, table.features, table.columns, path.name, path, labels, rate)


def load_corpus(folder: Path, rate: float | None = None, scale: tuple[float, float] | None = None) -> Corpus:
    from affectune_export.muse import is_muse, load_muse

    if is_muse(Path(folder)):
        return load_muse(Path(folder))
    people = list_corpus(Path(folder))
    log.info("%s: computing features for %s", folder, counted(len(people), "person", "people"))
    corpus = {person: [load_take(path, rate, scale) for path in paths] for person, paths in people.items()}
    if not any(take.labels for takes in corpus.values() for take in takes):
        raise AffectuneError(f"{folder} has no ratings; put a labels.csv in each recording")
    return corpus
