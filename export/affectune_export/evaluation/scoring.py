"""What each person is calibrated and scored on, and the methods that need no torch."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import ROW_SECONDS
from affectune.core.profiles import Profile
from affectune.head.regression import FULL_SECONDS
from affectune.head.scores import ccc
from affectune.model.encoder import Encoder
from affectune.model.folder import Model
from affectune.model.pipeline import Pipeline, Reading, fuse
from affectune.people.fitting import ExamplesByEncoder, Tuner
from affectune_export.data.corpus import Corpus, RatedRecording, recordings_in, seen_by, split

LENGTHS = {f"{seconds:g} s": seconds for seconds in (15.0, 30.0, 60.0, FULL_SECONDS)}
FULL = f"{FULL_SECONDS:g} s"
LEAST_TEST_ROWS = 4
# A continuous trace counts as one rating in this time.
TRACE_SECONDS = 10.0

# Times the rows' summed squared distance from their mean, so that they suit any number of rows and columns.
PENALTIES = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0])
RIDGE_BLOCKS = 4


class Method:
    """The names of the methods, as reports show them."""

    CONSTANT, RIDGE = "constant", "ridge, person alone"
    PUBLISHED, FINE_TUNING, DWA = "published generic", "fine-tuning", "fine-tuning + DWA"
    GENERIC, NO_POOL, DEFAULT = "generic", "default, no pool", "default"
    STARTER, STARTER_TUNED = "starter", "starter, calibrated"
    # Each encoder adds two more, named by these.
    ALONE, WITHOUT = "{} alone", "without {}"
    ORDER = (CONSTANT, RIDGE, PUBLISHED, FINE_TUNING, DWA, GENERIC, NO_POOL, DEFAULT)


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
# A person's rows that calibrate, and those that are scored.
Case = tuple[Sequence[Part], Sequence[Part]]
# Methods that share their work. From everyone's cases, they give outcomes by person, then method.
Family = Callable[[Mapping[str, Case]], dict[str, dict[str, Outcome]]]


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


def outcome_of(test: Sequence[Part], estimates: np.ndarray, deviations: np.ndarray | None = None) -> Outcome:
    """Put a test's ratings beside its estimates, and their standard deviations if the method has any."""
    return Outcome(estimates, np.nan * estimates if deviations is None else deviations, ratings_in(test))


def try_all(families: Sequence[Family], subjects: Mapping[str, Subject]) -> Results:
    """Score every method at every length. The longest comes first, so a family may keep what it chose."""
    results: Results = {}
    for length in sorted(next(iter(subjects.values())).calibrations, key=lambda name: name != FULL):
        cases = {person: (subject.calibrations[length], subject.test) for person, subject in subjects.items()}
        methods: dict[str, dict[str, Outcome]] = {}
        for person, outcomes in chain(*(family(cases).items() for family in families)):
            for name, outcome in outcomes.items():
                methods.setdefault(name, {})[person] = outcome
        results[length] = {name: methods[name] for name in (*Method.ORDER, *methods) if name in methods}
    return results


def compare(model: Model, subjects: Mapping[str, Subject], *rivals: Family) -> Results:
    """Score a model beside the baselines and any rivals."""
    blocks = {block for own in subjects.values() for part in own.test for block in part.recording.features}
    reading = [name for name, encoder in model.encoders.items() if blocks & encoder.columns.keys()]
    tuner, without_pool = Tuner(model), Tuner(Model(model.folder, profile=Profile(pool_bytes=0)))

    def score(calibration: Sequence[Part], test: Sequence[Part]) -> dict[str, Outcome]:
        examples = examples_in(tuner, calibration)
        tuned = read(tuner, examples, test)
        choices = {Method.GENERIC: read(tuner, {}, test), Method.NO_POOL: read(without_pool, examples, test)}
        choices[Method.DEFAULT] = tuned
        for name in reading if len(reading) > 1 else ():
            choices[Method.ALONE.format(name)] = {name: tuned[name]}
            choices[Method.WITHOUT.format(name)] = {other: tuned[other] for other in tuned if other != name}
        outcomes = {method: fused(readings, test, tuner) for method, readings in choices.items()}
        outcomes[Method.CONSTANT] = _constant(calibration, test)
        outcomes[Method.RIDGE] = _ridge(model, calibration, test)
        return outcomes

    return try_all([lambda cases: {person: score(*own) for person, own in cases.items()}, *rivals], subjects)


def examples_in(tuner: Tuner, parts: Sequence[Part]) -> dict[str, ExamplesByEncoder]:
    """Give the parts' rated rows, as the tuner takes them."""
    found = {}
    for number, (recording, rows) in enumerate(parts):
        whole = tuner.examples(recording, recording.labels) if recording.labels else {}
        chosen = {name: own.select(np.isin(own.times, recording.times[rows])) for name, own in whole.items()}
        found[f"{number:06}"] = {name: own for name, own in chosen.items() if len(own.times)}
    return found


def read(tuner: Tuner, examples: dict[str, ExamplesByEncoder], test: Sequence[Part]) -> dict[str, Reading]:
    """Calibrate on any examples, and give each encoder's reading of a test, by the same code as a stream."""
    heads = tuner.fit([], examples)
    steps = [Pipeline(tuner.model, heads).step(part.recording) for part in test]
    rows = np.concatenate([part.rows for part in test])
    return {name: Reading(*np.hstack([step.reading(name) for step in steps])[:, rows]) for name in heads}


def fused(readings: Mapping[str, Reading], test: Sequence[Part], tuner: Tuner) -> Outcome:
    estimates, deviations, _ = fuse(list(readings.values()), tuner.model.manifest["format"])
    return outcome_of(test, estimates.clip(-1, 1), deviations)


def outcome_under(tuner: Tuner, calibration: Sequence[Part], test: Sequence[Part]) -> Outcome:
    """Read a test as a stream would after this calibration, which may be empty."""
    return fused(read(tuner, examples_in(tuner, calibration), test), test, tuner)


def _constant(calibration: Sequence[Part], test: Sequence[Part]) -> Outcome:
    """Estimate every row as the person's mean rating."""
    ratings = ratings_in(calibration)
    mean = np.nansum(ratings, axis=0) / np.maximum(np.isfinite(ratings).sum(axis=0), 1)
    return outcome_of(test, np.tile(mean, (len(ratings_in(test)), 1)))


def _ridge(model: Model, calibration: Sequence[Part], test: Sequence[Part]) -> Outcome:
    """Average a ridge regression for each encoder, on the person's own features alone."""
    total, count = np.zeros((2, *ratings_in(test).shape))
    for name, encoder in model.encoders.items() if calibration else ():
        (inputs, usable), (later, readable) = _inputs(encoder, calibration), _inputs(encoder, test)
        for axis, ratings in enumerate(ratings_in(calibration, name).T):
            if (known := usable & np.isfinite(ratings)).sum() >= RIDGE_BLOCKS:
                slope, offset = fit_ridge(inputs[known].astype(float), ratings[known])
                total[:, axis] += readable * (later @ slope + offset).clip(-1, 1)
                count[:, axis] += readable
    return outcome_of(test, total / np.where(count, count, np.nan))


def _inputs(encoder: Encoder, parts: Sequence[Part]) -> list[np.ndarray]:
    """Join the scaled inputs at the parts' rows, and the marks of which are usable."""
    each = ([own[rows] for own in recording.inputs(encoder)] for recording, rows in parts)
    return [np.concatenate(own) for own in zip(*each, strict=True)]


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


def add_starter(results: Results, corpus: Corpus, subjects: dict[str, Subject]) -> str:
    """Score the starter beside the others where that is fair. Otherwise give the reason."""
    model = Model()
    given = {pair for recording in recordings_in(corpus) for pair in recording.versions.items()}
    versions = {(block, version) for block, version in given if block in model.blocks}
    if not versions or not versions <= model.blocks.items():
        return " The starter is not beside it, since it does not read these features."
    if set(seen_by(model, corpus)) & set(subjects):
        return " The starter is not beside it, since it was trained on some of these people."
    tuner = Tuner(model)
    for length, methods in results.items():
        for person in methods[Method.DEFAULT]:
            calibration, test = subjects[person].calibrations[length], subjects[person].test
            for name, taught in ((Method.STARTER, []), (Method.STARTER_TUNED, calibration)):
                methods.setdefault(name, {})[person] = outcome_under(tuner, taught, test)
    return ""
