"""What the people in training show about a head: how to compare rows, how large ratings are, and the pool.

Rows are compared after a regularised linear discriminant analysis within each person: what varies while one
person holds one rating, or as a room or microphone changes, is whitened; what varies between their ratings is
kept. Each block of features has its own dimensions, so that a head can do without any of them.
"""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.linalg import eigh

from affectune.head.examples import Examples, chain
from affectune.head.head import SD_TERMS
from affectune.head.prior import Hyperparameters, Pool, Prior
from affectune.model.encoder import Encoder
from affectune.model.pipeline import embed
from affectune_export.data.corpus import Corpus, RatedRecording, corpus_of, rows_of, split
from affectune_export.training.settings import Settings

MAX_DIMENSIONS = 52
# So much of the mean variance is added to every direction before whitening.
RIDGE = 0.5
# A direction is scaled by this power of the share of its variance that lies between ratings.
RELEVANCE_POWER = 0.25
# Someone new may show their feelings where nobody in training did, so this much of all variance counts too.
UNSEEN_SHARE = 0.01
RATING_BINS = np.array([-0.5, -0.15, 0.15, 0.5])
# The mean of fewer rows is mostly noise.
LEAST_ROWS = 4


class Scatter:
    """Weighted sums, over people, of one block's mean and covariances."""

    def __init__(self, span: slice) -> None:
        # The input after a block's columns is 1 where it is usable.
        self.span, self.flag, width = span, span.stop, span.stop - span.start
        self.weight, self.mean = 0.0, np.zeros(width)
        self.within, self.between, self.nuisance = np.zeros((3, width, width))

    def add(self, person: Examples, pairs: Sequence[np.ndarray], weight: float) -> None:
        """Add a person. `pairs` holds the same rows' inputs as recorded, and as they'd sound elsewhere."""
        own = person.select(person.embedding[:, self.flag] > 0)
        if not len(own.times):
            return
        groups = [own.embedding[rows, self.span] for rows in regions(own.ratings)]
        means = np.array([rows.mean(axis=0) for rows in groups])
        self.weight += weight
        self.mean += weight * means.mean(axis=0)
        self.within += weight * _second_moment(np.vstack([rows - rows.mean(axis=0) for rows in groups]))
        self.between += weight * _second_moment(means - means.mean(axis=0))
        if pairs:
            both = np.concatenate(pairs, axis=1)
            original, copy = both[:, both[:, :, self.flag].all(axis=0), self.span]
            self.nuisance += weight * _second_moment(copy - original)

    def directions(self) -> np.ndarray:
        """Find the discriminants, as columns. A person's rows come to lie 1 from their centre."""
        total = self.within + self.between
        ridge = (RIDGE * np.trace(self.within) / len(total) + 1e-6) * np.eye(len(total))
        ratios, directions = eigh(self.between + UNSEEN_SHARE * total, self.within + self.nuisance + ridge)
        ratios, directions = ratios[-MAX_DIMENSIONS:].clip(min=0), directions[:, -MAX_DIMENSIONS:]
        directions = directions * (ratios / (1 + ratios)) ** RELEVANCE_POWER
        variance = np.trace(directions.T @ total @ directions) / self.weight
        return directions / np.sqrt(max(variance, 1e-12))


def _second_moment(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows / max(len(rows), 1)


def learn_projection(scatters: Sequence[Scatter], columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give a prior's origin, projection and flags, for embeddings of so many columns."""
    seen = [scatter for scatter in scatters if scatter.weight]
    origin, blocks, flags = np.zeros(columns, np.float32), [], []
    for scatter in seen:
        directions = scatter.directions()
        origin[scatter.span] = scatter.mean / scatter.weight
        blocks.append(np.zeros((columns, directions.shape[1]), np.float32))
        blocks[-1][scatter.span] = directions / np.sqrt(len(seen))
        flags += [scatter.flag] * directions.shape[1]
    return origin, np.hstack(blocks), np.array(flags)


def regions(ratings: np.ndarray) -> list[np.ndarray]:
    """Group rows by their cell of the valence-arousal plane. An unrated axis has its own bin."""
    bins = np.where(np.isnan(ratings), -1, np.digitize(ratings, RATING_BINS))
    cells = bins @ [1, len(RATING_BINS) + 2]
    return [np.flatnonzero(cells == cell) for cell in np.unique(cells)]


def build_pool(people: Mapping[str, Examples], prior: Prior, budget_bytes: int, seed: int) -> Pool | None:
    """Pool each person's mean point in each region of the plane that they rated.

    People come whole and in a random order, so that any first part is a pool too, and names nobody.
    """
    rated, entries = list(people.values()), []
    for number, index in enumerate(np.random.default_rng(seed).permutation(len(rated))):
        own = rated[index]
        parts = prior.project(own.embedding), own.ratings, own.generic
        cells = (rows for rows in regions(own.ratings) if len(rows) >= LEAST_ROWS)
        entries += [(number, *(part[rows].mean(axis=0) for part in parts)) for rows in cells]
    if not entries:
        return None
    numbers, points, ratings, generic = map(np.array, zip(*entries, strict=True))
    return Pool.quantise(points, ratings, generic, numbers.astype(np.int32)).within(budget_bytes) or None


def embedded(encoder: Encoder, recordings: Sequence[RatedRecording]) -> list[Examples]:
    """Give each recording's usable rows, as a head sees them."""
    return [embed(encoder, recording, recording.ratings(encoder.name)) for recording in recordings]


def first_prior(
    encoder: Encoder, copies: Sequence[Corpus], people: Sequence[str], settings: Settings
) -> Prior:
    """Learn a prior from these people. Its hyperparameters, skill and intervals await cross-validation."""
    corpus = copies[0]
    examples = {name: embedded(encoder, corpus[name]) for name in people}
    rated = {name: chain([each.rated() for each in own]) for name, own in examples.items()}
    scatters = _scatters(encoder, copies, rated)
    origin, projection, flags = learn_projection(scatters, len(rated[people[0]].embedding.T))
    calibrations = [rows_of(corpus[name], examples[name], split(corpus[name]).calibration) for name in people]
    sizes = [_typical_rms([getattr(each, key) for each in calibrations]) for key in ("ratings", "generic")]
    skill, sd_coefficients = np.zeros((2, 2)), np.zeros((2, SD_TERMS, 2))
    prior = Prior(Hyperparameters(), origin, projection, flags, np.array(sizes), skill, sd_coefficients)
    return dataclasses.replace(prior, pool=build_pool(rated, prior, settings.pool_bytes, settings.seed))


def _scatters(encoder: Encoder, copies: Sequence[Corpus], rated: Mapping[str, Examples]) -> list[Scatter]:
    """Sum up each block. A corpus counts by the root of its number of people, as for the network."""
    scatters = [Scatter(span) for span in encoder.spans.values()]
    sizes = Counter(map(corpus_of, rated))
    for name, own in rated.items():
        originals = {recording.path: recording for recording in copies[0][name]}
        varied = (copy for corpus in copies[1:] for copy in corpus.get(name, ()))
        pairs = [_paired_inputs(encoder, originals[copy.path], copy) for copy in varied]
        for scatter in scatters:
            scatter.add(own, pairs, sizes[corpus_of(name)] ** -0.5)
    return scatters


def _paired_inputs(encoder: Encoder, original: RatedRecording, copy: RatedRecording) -> np.ndarray:
    """Pair the rows at the same times, which only a copy at the same pace has: shape (2, rows, inputs)."""
    _, here, there = np.intersect1d(original.times, copy.times, return_indices=True)
    return np.array([original.inputs(encoder)[0][here], copy.inputs(encoder)[0][there]])


def _typical_rms(people: Sequence[np.ndarray]) -> np.ndarray:
    """Give each axis the geometric mean over people of the root mean square."""
    squares = np.ma.array([np.ma.masked_invalid(rows.astype(float) ** 2).mean(axis=0) for rows in people])
    return np.exp(np.ma.log(squares + 1e-4).mean(axis=0).filled(0) / 2)
