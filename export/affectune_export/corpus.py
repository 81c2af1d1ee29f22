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
        return self.labels.at(self.times, encoder) if self.labels else np.full((len(self.times), 2), np.nan)


Corpus = dict[str, list[Take]]


def signature(take: Take) -> str:
    """Recognises a recording by its ratings, wherever it is copied and whatever it is called."""
    rated = (
        np.column_stack([take.labels.start, take.labels.end, take.labels.values])
        if take.labels
        else np.empty(0)
    )
    return checksum(rated.round(3).tobytes())[:12]


def load_take(path: Path, rate: float | None = None, scale: tuple[float, float] | None = None) -> Take:
    table, labels = read_recording(path, rate, scale)
    return Take(table.times, table.features, table.columns, path.name, path, labels, rate)


def load_corpus(folder: Path, rate: float | None = None, scale: tuple[float, float] | None = None) -> Corpus:
    people = list_corpus(Path(folder))
    log.info("%s: computing features for %d people", folder, len(people))
    corpus = {person: [load_take(path, rate, scale) for path in paths] for person, paths in people.items()}
    if not any(take.labels for takes in corpus.values() for take in takes):
        raise AffectuneError(f"{folder} has no ratings; put a labels.csv in each recording")
    return corpus
