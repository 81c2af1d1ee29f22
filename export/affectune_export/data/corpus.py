"""A corpus as features and ratings, computed once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from affectune.core.labels import Labels
from affectune.features.table import FeatureTable
from affectune.model.folder import Model
from affectune.model.signatures import signatures, trained_on


@dataclass(frozen=True)
class RatedRecording(FeatureTable):
    """One recording."""

    name: str
    path: Path
    labels: Labels | None
    # How its tables are timed, as the user gave it with --rate and --time.
    rate: float | None = None
    time: Sequence[str] = ()
    # The blocks and columns, in lower case, that only count time in its corpus.
    counters: frozenset[tuple[str, str]] = frozenset()

    def counts_time(self, block: str, columns: Iterable[str]) -> np.ndarray:
        """Which of a block's columns are counters, and must not be learnt from."""
        return np.array([(block, column.casefold()) in self.counters for column in columns], bool)

    @cached_property
    def signatures(self) -> set[str]:
        return signatures(self)

    def ratings(self, encoder: str = "") -> np.ndarray:
        """Shape (rows, 2), NaN where unrated."""
        return (
            self.labels.settled().at(self.times, encoder)
            if self.labels
            else np.full((len(self.times), 2), np.nan)
        )


Corpus = dict[str, list[RatedRecording]]


def corpus_of(person: str) -> str:
    """Where corpora are joined, a person is named CORPUS/PERSON."""
    return person.rpartition("/")[0]


def recordings_in(*corpora: Corpus) -> list[RatedRecording]:
    return [recording for corpus in corpora for own in corpus.values() for recording in own]


def only(corpus: Corpus, people: Iterable[str]) -> Corpus:
    return {person: corpus[person] for person in people if person in corpus}


def seen_by(model: Model, corpus: Corpus) -> list[str]:
    """The people whom a model was trained on. One known recording gives a person away."""
    return [person for person, own in corpus.items() if any(trained_on(model.manifest, each) for each in own)]
