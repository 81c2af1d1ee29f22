"""A study's trials on one scale, their hyperedges, and those that a later trial would join.

No rating is used here.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from affectune.core.errors import AffectuneError
from affectune_export.hypergraph.neighbours import directions, nearest, neighbourhoods
from affectune_export.hypergraph.trials import Trials

# The share of values that is clipped at each end, and the largest z-score.
TAIL, LARGEST_SCORE = 0.01, 4
# Kinds of hyperedge besides the modalities'. Each hyperedge holds:
PERSON = "same person"  # all of one person's trials
PERSONALITY = "alike personality"  # all trials of a person and of the K most alike in personality
LEVEL = "alike level"  # the same, for the K most alike in their mean features
OWN = "own trials"  # a trial and the same person's OWN_NEIGHBOURS nearest
OWN_NEIGHBOURS = 3
MAX_MEMBERSHIPS = 50_000_000


class Standardiser:
    """Z-scores of columns whose outer 1% is clipped, so that one artefact cannot flatten a feature."""

    def __init__(self, values: np.ndarray) -> None:
        ordered = np.sort(_finite(values), axis=0)
        count = np.maximum(np.isfinite(ordered).sum(axis=0), 1)
        tail = (TAIL * count).astype(int)
        low, high = np.take_along_axis(ordered, np.array([tail, count - 1 - tail]), 0)
        self.low, self.width = low, np.where(high > low, high - low, np.inf)
        unit = self._unit(ordered)
        self.mean = np.nansum(unit, axis=0) / count
        self.spread = _spread(unit - self.mean)

    def _unit(self, values: np.ndarray) -> np.ndarray:
        return np.clip((_finite(values) - self.low) / self.width, 0, 1)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (self._unit(values) - self.mean) / self.spread


class Scaled(NamedTuple):
    """One modality's values on the study's scale."""

    # Zero where a value is missing.
    values: np.ndarray
    # Whether each trial has any value of this modality.
    present: np.ndarray
    # Each person's level, which was taken out of their values; NaN if they have none.
    levels: np.ndarray


class Scaler:
    """One modality's scale, with each person's own level taken out. Later trials are scaled alike."""

    def __init__(self, values: np.ndarray, people: sparse.csr_array) -> None:
        """Learn the scale. `people` has a row of zeros and ones for each person, marking their trials."""
        self.standardise = Standardiser(values)
        scores = self.standardise(values)
        self.spread = _spread(scores - people.T @ np.nan_to_num(group_means(people, scores, 1)))

    def __call__(self, values: np.ndarray, people: sparse.csr_array, known: Any = np.nan) -> Scaled:
        """Scale values. `known` has the levels found earlier, and NaN for those to take from these."""
        scores = self.standardise(values)
        # One imagined trial at the study's mean keeps a person's few trials from cancelling themselves.
        levels = np.where(np.isnan(known), group_means(people, scores, 1), known)
        centred = np.nan_to_num((scores - people.T @ np.nan_to_num(levels)) / self.spread, copy=False)
        return Scaled(centred.clip(-LARGEST_SCORE, LARGEST_SCORE), np.isfinite(scores).any(axis=1), levels)


def group_means(groups: sparse.csr_array, values: np.ndarray, zeros: int = 0) -> np.ndarray:
    """Give each group's mean of its finite values and so many extra zeros; NaN where it has no value."""
    known = np.isfinite(values)
    counts = groups @ known
    return groups @ np.where(known, values, 0) / np.where(counts > 0, counts + zeros, np.nan)


def _finite(values: np.ndarray) -> np.ndarray:
    values = np.asarray(values, float)
    return np.where(np.abs(values) < 1e300, values, np.nan)


def _spread(centred: np.ndarray) -> np.ndarray:
    spread = np.sqrt(np.nansum(centred**2, axis=0) / np.maximum(np.isfinite(centred).sum(axis=0), 1))
    return np.where(spread > 0, spread, 1)


@dataclass(frozen=True)
class ScaledTrials:
    """Trials on a study's scales."""

    names: np.ndarray
    # Each trial's person, as a place in `names`; and for each person, a row that marks their trials.
    person: np.ndarray
    people: sparse.csr_array
    modalities: dict[str, Scaled]
    # Standard scores, a row for each person.
    traits: np.ndarray

    def joined(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Put all modalities side by side, each with the same share of a unit variance."""
        parts = [scaled.values[rows] for scaled in self.modalities.values()]
        parts = [part / np.sqrt(part.shape[1] * len(parts)) for part in parts]
        return np.hstack(parts or [np.zeros((len(self.person[rows]), 1))])

    def points(self, kind: str) -> tuple[np.ndarray, np.ndarray]:
        """Give the trials (for PERSONALITY and LEVEL, people) that have such values, and their directions."""
        if kind in self.modalities:
            values, present, _ = self.modalities[kind]
        else:
            levels = [scaled.levels for scaled in self.modalities.values()]
            values = self.traits if kind == PERSONALITY else np.hstack([self.traits[:, :0], *levels])
            values, present = np.nan_to_num(values), np.isfinite(values).any(axis=1)
        return np.flatnonzero(present), directions(values[present])

    def own_points(self, person: int) -> tuple[np.ndarray, np.ndarray]:
        """Give one person's trials that have any features, and their directions."""
        rows = self.people.indices[self.people.indptr[person] : self.people.indptr[person + 1]]
        joined = self.joined(rows)
        present = joined.any(axis=1)
        return rows[present], directions(joined[present] * np.sqrt(joined.shape[1]))


class Study:
    """Trials, scaled and linked. Share one between fits and the neighbours are found only once."""

    def __init__(self, trials: Trials) -> None:
        if not len(trials):
            raise AffectuneError("there are no trials; give at least one")
        self.trials = trials
        names, person, people = _people(trials)
        self._scalers = {name: Scaler(values, people) for name, values in trials.features.items()}
        traits = _traits(trials, people)
        self._standardise_traits = Standardiser(traits)
        scaled = {name: self._scalers[name](values, people) for name, values in trials.features.items()}
        self.view = ScaledTrials(names, person, people, scaled, self._standardise_traits(traits))
        self._hyperedges: dict[tuple[str, int], sparse.csr_array] = {}
        self._points: dict[str, np.ndarray] = {}
        self._first_own: dict[int, int] = {}

    def hyperedges(self, kind: str, k: int) -> sparse.csr_array:
        """Give a row for each hyperedge of one kind, marking its trials."""
        if (kind, k) not in self._hyperedges:
            self._hyperedges[kind, k] = self._link(kind, k)
        return self._hyperedges[kind, k]

    def _link(self, kind: str, k: int) -> sparse.csr_array:
        view = self.view
        if kind == PERSON:
            return view.people
        if kind == OWN:
            found: list[np.ndarray] = []
            # For people with fewer trials, these would only repeat their PERSON hyperedge.
            for person in np.flatnonzero(np.diff(view.people.indptr) > OWN_NEIGHBOURS + 1).tolist():
                self._first_own[person] = len(found)
                rows, points = view.own_points(person)
                found += list(rows[neighbourhoods(points, OWN_NEIGHBOURS)])
            return marks(found, len(view.person))
        rows, self._points[kind] = view.points(kind)
        found_rows = rows[neighbourhoods(self._points[kind], k)]
        if kind in view.modalities:
            return marks(found_rows, len(view.person))
        if np.diff(view.people.indptr)[found_rows].sum() > MAX_MEMBERSHIPS:
            raise AffectuneError(
                f"hyperedges of alike people would be over the limit of {MAX_MEMBERSHIPS:,} members; "
                "lower K, or thin out the people with the most trials"
            )
        return marks(found_rows, len(view.names)) @ view.people

    def scale_later(self, trials: Trials) -> ScaledTrials:
        """Put later trials on this study's scales. Known people keep their level and their personality."""
        widths = {name: np.shape(values)[1] for name, values in self.trials.features.items()}
        for name, values in trials.features.items():
            if np.shape(values)[1] != widths.get(name):
                raise AffectuneError(f"{name} is not as it was fitted; the modalities' widths are {widths}")
        names, person, people = _people(trials)
        known = self._known(names)

        def earlier(by_person: np.ndarray) -> np.ndarray:
            return np.where(known[:, None] >= 0, by_person[known], np.nan)

        scaled = {}
        for name, scaler in self._scalers.items():
            values = trials.features.get(name, np.full((len(trials), widths[name]), np.nan))
            scaled[name] = scaler(values, people, earlier(self.view.modalities[name].levels))
        traits = earlier(self.view.traits)
        if trials.personality is not None and traits.shape[1]:
            if np.shape(trials.personality)[1] != traits.shape[1]:
                raise AffectuneError(f"give {traits.shape[1]} personality scores, as in the fitted trials")
            traits = np.where(np.isnan(traits), self._standardise_traits(_traits(trials, people)), traits)
        return ScaledTrials(names, person, people, scaled, traits)

    def joins(self, new: ScaledTrials, kind: str, k: int) -> sparse.csr_array:
        """Give a row for each later trial, marking the hyperedges centred on its nearest trials or people."""
        edges, known = self.hyperedges(kind, k).shape[0], self._known(new.names).tolist()
        by_trial = kind == OWN or kind in new.modalities
        joined: dict[int, Any] = {}
        if kind == PERSON:
            joined = {person: [place] for person, place in enumerate(known) if place >= 0}
        elif kind == OWN:
            for person, place in enumerate(known):
                if place in self._first_own:
                    asked, queries = new.own_points(person)
                    found = nearest(queries, self.view.own_points(place)[1], OWN_NEIGHBOURS)
                    joined.update(zip(asked, self._first_own[place] + found, strict=True))
        else:
            asked, queries = new.points(kind)
            joined.update(zip(asked, nearest(queries, self._points[kind], k + 1), strict=True))
        members = marks([joined.get(row, []) for row in range(len(new.person if by_trial else known))], edges)
        return members if by_trial else new.people.T @ members

    def _known(self, names: np.ndarray) -> np.ndarray:
        """Find each name's place among the study's people, or -1."""
        place = np.minimum(np.searchsorted(self.view.names, names), len(self.view.names) - 1)
        return np.where(self.view.names[place] == names, place, -1)


def marks(rows: list | np.ndarray, width: int) -> sparse.csr_array:
    """Make rows of zeros, with ones at the places listed."""
    starts = np.cumsum([0, *map(len, rows)])
    places = np.concatenate([[], *rows]) if isinstance(rows, list) else rows.ravel()
    return sparse.csr_array((np.ones(len(places)), places.astype(np.int32), starts), (len(rows), width))


def _people(trials: Trials) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    names, person = np.unique(trials.people, return_inverse=True)
    return names, person, marks(person[:, None], len(names)).T.tocsr()


def _traits(trials: Trials, people: sparse.csr_array) -> np.ndarray:
    scores = np.empty((len(trials), 0)) if trials.personality is None else trials.personality
    return group_means(people, np.asarray(scores, float))
