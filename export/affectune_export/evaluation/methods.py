"""What each scored person is calibrated and scored on, and the methods that need no torch."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import ROW_SECONDS
from affectune.core.profiles import Profile
from affectune.head.head import Head
from affectune.head.regression import FULL_SECONDS
from affectune.head.scores import ccc
from affectune.model.encoder import Encoder
from affectune.model.folder import Model
from affectune.model.pipeline import Pipeline, Step, fuse
from affectune.people.fitting import ExamplesByEncoder, Tuner
from affectune_export.data.corpus import Corpus, RatedRecording
from affectune_export.data.splits import split

LENGTHS = {f"{seconds:g} s": seconds for seconds in (15.0, 30.0, 60.0, FULL_SECONDS)}
FULL = f"{FULL_SECONDS:g} s"
LEAST_TEST_ROWS = 4
# A continuous trace counts as one rating in this time.
TRACE_SECONDS = 10.0

CONSTANT, RIDGE = "constant", "ridge, person alone"
PUBLISHED, FINE_TUNING, DWA = "published generic", "fine-tuning", "fine-tuning + DWA"
GENERIC, NO_POOL, DEFAULT = "generic", "default, no pool", "default"
STARTER, STARTER_TUNED = "starter", "starter, calibrated"
# Each encoder adds two more, named by these.
ALONE, WITHOUT = "{} alone", "without {}"
METHODS = (CONSTANT, RIDGE, PUBLISHED, FINE_TUNING, DWA, GENERIC, NO_POOL, DEFAULT)
# Times the rows' summed squared distance from their mean, so that they suit any number of rows and columns.
PENALTIES = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0])
RIDGE_BLOCKS = 4


class Part(NamedTuple):
    """Some rows of a recording, as a mask."""

    recording: RatedRecording
    rows: np.ndarray


class Subject(NamedTuple):
    """A scored person: the rows that calibrate at each of the LENGTHS, and the rows that are scored."""

    calibrations: dict[str, list[Part]]
    test: list[Part]


class Outcome(NamedTuple):
    """One person's scored rows, each of shape (rows, 2). NaN where there is none."""

    estimates: np.ndarray
    deviations: np.ndarray
    ratings: np.ndarray


# By length of calibration, then method, then person.
Results = dict[str, dict[str, dict[str, Outcome]]]
# The estimates at a part's rows, and their standard deviations if the method has any.
Prediction = tuple[np.ndarray, np.ndarray | None]
Predictor = Callable[[Part], Prediction]


class Family(Protocol):
    """Methods that share their work."""

    def calibrate(self, people: Mapping[str, Sequence[Part]]) -> dict[str, dict[str, Predictor]]:
        """Calibrate on these rows, and give each person a predictor for each method."""


def subject_of(recordings: Sequence[RatedRecording]) -> Subject | None:
    """Split a person's ratings, or give None if too few. Every length is scored on the same rows."""
    longest, test = FULL_SECONDS, split(recordings).test
    if (rated_rows := np.concatenate(split(recordings, 0, 0).test).sum()) > np.concatenate(test).sum():
        # The corpus marks no test. A person with few ratings keeps half of them for it.
        longest = min(FULL_SECONDS, rated_rows * ROW_SECONDS / 2)
        sides = zip(map(rating_numbers, recordings), *split(recordings, longest, longest), strict=True)
        # A rating that calibrated is not scored, however long it goes on.
        test = [scored & ~np.isin(numbers, numbers[taught]) for numbers, taught, scored in sides]
    ratings = ratings_in(_parts(recordings, test))
    if len(ratings) < LEAST_TEST_ROWS or not any(len(set(axis[np.isfinite(axis)])) > 1 for axis in ratings.T):
        return None
    calibrations = {
        name: _parts(recordings, split(recordings, min(seconds, longest), longest).calibration)
        for name, seconds in LENGTHS.items()
    }
    return Subject(calibrations, _parts(recordings, test))


def subjects_in(corpus: Corpus) -> dict[str, Subject]:
    """Find the people who can be scored, and name the others."""
    found = {person: subject for person, recordings in corpus.items() if (subject := subject_of(recordings))}
    if not found:
        raise AffectuneError("nobody has enough ratings to be both calibrated and scored; rate more of each")
    if missing := [person for person in corpus if person not in found]:
        log.warning("Not scored, for lack of different ratings: %s", ", ".join(missing))
    return found


def ratings_in(parts: Sequence[Part], encoder: str = "") -> np.ndarray:
    """Join the parts' ratings: shape (rows, 2)."""
    return np.vstack([np.empty((0, 2)), *(recording.ratings(encoder)[rows] for recording, rows in parts)])


def rating_numbers(recording: RatedRecording) -> np.ndarray:
    """Number each row by which of the recording's ratings it has, from 1; 0 where it has none."""
    ratings = np.nan_to_num(recording.ratings(), nan=np.inf)
    rated = np.isfinite(ratings).any(axis=1)
    starts = rated & ~np.r_[False, rated[:-1]]
    changes = np.flatnonzero(starts | (rated & np.r_[False, (ratings[1:] != ratings[:-1]).any(axis=1)]))
    _, first_in_block = np.unique(np.ceil(recording.times[changes] / TRACE_SECONDS), return_index=True)
    starts[changes[first_in_block]] = True
    return np.where(rated, starts.cumsum(), 0)


def count_ratings(parts: Sequence[Part]) -> int:
    """Count the separate ratings in these rows."""
    return sum(len(np.unique(rating_numbers(recording)[rows])) for recording, rows in parts)


def _parts(recordings: Sequence[RatedRecording], masks: Sequence[np.ndarray]) -> list[Part]:
    return [Part(recording, rows) for recording, rows in zip(recordings, masks, strict=True) if rows.any()]


def try_all(families: Sequence[Family], subjects: Mapping[str, Subject]) -> Results:
    """Score every method at every length. The longest comes first, so a family may keep what it chose."""
    results: Results = {}
    for length in sorted(next(iter(subjects.values())).calibrations, key=lambda name: name != FULL):
        people = {person: subject.calibrations[length] for person, subject in subjects.items()}
        methods: dict[str, dict[str, Outcome]] = {}
        for family in families:
            for person, predictors in family.calibrate(people).items():
                test, ratings = subjects[person].test, ratings_in(subjects[person].test)
                for name, predict in predictors.items():
                    estimates, deviations = zip(*map(predict, test), strict=True)
                    spread = (
                        np.full(ratings.shape, np.nan) if deviations[0] is None else np.vstack(deviations)
                    )
                    methods.setdefault(name, {})[person] = Outcome(np.vstack(estimates), spread, ratings)
        results[length] = {name: methods[name] for name in (*METHODS, *methods) if name in methods}
    return results


class Device:
    """A model folder, or the starter, fitted and run by the same code as a stream."""

    def __init__(self, folder: Path | None, blocks: Collection[str] = ()) -> None:
        """If several encoders read these blocks of features, each is also scored alone, and left out."""
        self.tuner = Tuner(Model(folder))
        self.encoders = self.tuner.model.encoders
        self._without_pool = Tuner(Model(folder, profile=Profile(pool_bytes=0)))
        reading = [name for name, encoder in self.encoders.items() if set(blocks) & set(encoder.columns)]
        self._apart = reading if len(reading) > 1 else []
        self._last: tuple[Mapping[str, Head], Step] | None = None

    def examples(self, parts: Sequence[Part]) -> dict[str, ExamplesByEncoder]:
        """Give the parts' rated rows, as the tuner takes them."""
        found = {}
        for number, (recording, rows) in enumerate(parts):
            whole = self.tuner.examples(recording, recording.labels) if recording.labels else {}
            chosen = {
                name: own.select(np.isin(own.times, recording.times[rows])) for name, own in whole.items()
            }
            found[f"{number:06}"] = {name: own for name, own in chosen.items() if len(own.times)}
        return found

    def calibrate(self, people: Mapping[str, Sequence[Part]]) -> dict[str, dict[str, Predictor]]:
        return {person: self._predictors(self.examples(parts)) for person, parts in people.items()}

    def _predictors(self, examples: dict[str, ExamplesByEncoder]) -> dict[str, Predictor]:
        heads = self.tuner.fit([], examples)
        methods: dict[str, Predictor] = {
            GENERIC: partial(self._predict, self.tuner.fit([])),
            NO_POOL: partial(self._predict, self._without_pool.fit([], examples)),
            DEFAULT: partial(self._predict, heads),
        }
        for name in self._apart:
            others = [other for other in self.encoders if other != name]
            methods[ALONE.format(name)] = partial(self._predict, heads, encoders=[name])
            methods[WITHOUT.format(name)] = partial(self._predict, heads, encoders=others)
        return methods

    def _predict(self, heads: Mapping[str, Head], part: Part, encoders: Sequence[str] = ()) -> Prediction:
        """Read a part by the encoders named, or by all. One pass over a recording serves each choice."""
        if not (self._last and self._last[0] is heads and self._last[1].table is part.recording):
            self._last = heads, Pipeline(self.tuner.model, heads).step(part.recording)
        step = self._last[1]
        fused = fuse([step.readings[name] for name in encoders]) if encoders else step.fused
        return fused.estimates[part.rows].clip(-1, 1), fused.deviations[part.rows]


class Starter(Device):
    """The model that ships, to stand beside another."""

    def _predictors(self, examples: dict[str, ExamplesByEncoder]) -> dict[str, Predictor]:
        generic, tuned = self.tuner.fit([]), self.tuner.fit([], examples)
        return {STARTER: partial(self._predict, generic), STARTER_TUNED: partial(self._predict, tuned)}


class Alone:
    """The person's mean rating, and a ridge regression on their own features for each encoder, averaged."""

    def __init__(self, encoders: Mapping[str, Encoder]) -> None:
        self._encoders = encoders

    def calibrate(self, people: Mapping[str, Sequence[Part]]) -> dict[str, dict[str, Predictor]]:
        return {person: {CONSTANT: _constant(own), RIDGE: self._ridge(own)} for person, own in people.items()}

    def _ridge(self, parts: Sequence[Part]) -> Predictor:
        lines = {}
        for name, encoder in self._encoders.items() if parts else ():
            each = (inputs_of(encoder, part) for part in parts)
            inputs, usable = map(np.concatenate, zip(*each, strict=True))
            ratings = ratings_in(parts, name)
            for axis in range(2):
                known = usable & np.isfinite(ratings[:, axis])
                if known.sum() >= RIDGE_BLOCKS:
                    lines[name, axis] = fit_ridge(inputs[known].astype(float), ratings[known, axis])

        def predict(part: Part) -> tuple[np.ndarray, None]:
            total, count = np.zeros((2, part.rows.sum(), 2))
            for (name, axis), (slope, offset) in lines.items():
                inputs, usable = inputs_of(self._encoders[name], part)
                total[:, axis] += usable * (inputs @ slope + offset).clip(-1, 1)
                count[:, axis] += usable
            return total / np.where(count, count, np.nan), None

        return predict


def inputs_of(encoder: Encoder, part: Part) -> tuple[np.ndarray, np.ndarray]:
    """Give the scaled inputs at a part's rows, and which of them are usable."""
    inputs, usable = part.recording.inputs(encoder)
    return inputs[part.rows], usable[part.rows]


def _constant(parts: Sequence[Part]) -> Predictor:
    ratings = ratings_in(parts)
    mean = np.nansum(ratings, axis=0) / np.maximum(np.isfinite(ratings).sum(axis=0), 1)
    return lambda part: (np.tile(mean, (part.rows.sum(), 1)), None)


def fit_ridge(inputs: np.ndarray, ratings: np.ndarray) -> tuple[np.ndarray, float]:
    """Fit a slope and an offset, with the penalty that scores best on blocks of time held out."""
    blocks = np.arange(len(ratings)) * RIDGE_BLOCKS // len(ratings)
    unseen = np.empty((len(ratings), len(PENALTIES)))
    for block in range(RIDGE_BLOCKS):
        held = blocks == block
        slopes, offsets = _ridges(inputs[~held], ratings[~held])
        unseen[held] = (inputs[held] @ slopes + offsets).clip(-1, 1)
    best = np.argmax([ccc(column, ratings) for column in unseen.T])
    slopes, offsets = _ridges(inputs, ratings)
    return slopes[:, best], offsets[best]


def _ridges(inputs: np.ndarray, ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre = inputs.mean(axis=0)
    left, sizes, right = np.linalg.svd(inputs - centre, full_matrices=False)
    shrunk = sizes[:, None] / (sizes[:, None] ** 2 + PENALTIES * (sizes**2).sum() + 1e-9)
    slopes = right.T @ (shrunk * (left.T @ (ratings - ratings.mean()))[:, None])
    return slopes, ratings.mean() - centre @ slopes


def compare(
    model: Path, subjects: Mapping[str, Subject], rival: Callable[..., Family] | None = None
) -> Results:
    """Score a model beside the baselines, and any rival, which is made from the model's encoders."""
    tested = (part.recording for subject in subjects.values() for part in subject.test)
    device = Device(model, {block for recording in tested for block in recording.features})
    return try_all([Alone(device.encoders), device, *([rival(device.encoders)] if rival else [])], subjects)
