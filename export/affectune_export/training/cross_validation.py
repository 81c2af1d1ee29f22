"""Calibration cross-validated by person, to choose the hyperparameters and fit the intervals."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from affectune.core.items import ROW_SECONDS
from affectune.core.settings import read_toml
from affectune.head.examples import Examples
from affectune.head.head import CONSTANT, LOG_ERROR, POOR_QUALITY, SD_TERMS, Head, fit_head, generic_head
from affectune.head.prior import Hyperparameters, Prior
from affectune.head.regression import FULL_SECONDS
from affectune.head.scores import axis_ccc
from affectune.model.encoder import Encoder
from affectune_export.data.corpus import Corpus, rows_of, split
from affectune_export.progress import progress
from affectune_export.training.priors import embedded, first_prior
from affectune_export.training.settings import Settings

LENGTHS = (15.0, 30.0, 60.0, 120.0)
MAX_TEST_ROWS = 300
MAX_EPISODES = 96
SEARCH = read_toml(Path(__file__).with_name("head_search.toml"))
FREE, RIGID = Hyperparameters(**SEARCH["free"]), Hyperparameters(**SEARCH["rigid"])
# A change must gain this much, and so many standard errors, to be more than luck.
LEAST_GAIN, LEAST_STANDARD_ERRORS = 0.004, 2.5
# Falling below the generic model counts so many times over.
LOSS_WEIGHT = 3
# An 80% interval reaches this many standard deviations each way.
Z_80 = 1.2816
# The interval score charges a miss so many times its size: 2 / (1 - 0.8).
MISS_COST = 10
# Where the constant starts, what poor quality is expected to add, and how firmly coefficients are held there.
EXPECTED_COEFFICIENTS, FIRMNESS = (-0.5, 0.3), 0.02
LEAST_ERRORS = 20


class Fold(NamedTuple):
    """One round of cross-validation by person."""

    # With a network that has learnt nothing from the people held out.
    encoder: Encoder
    training: list[str]
    held_out: list[str]
    # They are a whole corpus, so no domain shift needs imitating.
    unseen_corpus: bool


class Episode(NamedTuple):
    """One person's calibration of some length, and the rows on which it is scored."""

    # From the network of the fold that held this person out, with that fold's pool.
    prior: Prior
    seconds: float
    calibration: Examples
    test: Examples


def _under(episodes: Sequence[Episode], **changes: Any) -> list[Episode]:
    """Change the episodes' priors."""
    return [episode._replace(prior=replace(episode.prior, **changes)) for episode in episodes]


def _play(episode: Episode, head: Head) -> tuple[np.ndarray, np.ndarray]:
    """Give a head's estimates of an episode's test, and their interval terms."""
    return head.predict(episode.prior, episode.test.embedding, episode.test.generic, episode.test.quality)


def _generic_scores(episodes: Sequence[Episode]) -> np.ndarray:
    """Give each episode's CCC on each axis, without calibration."""
    return np.array([axis_ccc(each.test.generic, each.test.ratings) for each in episodes])


def _scores(episodes: Sequence[Episode]) -> np.ndarray:
    """Give the same after calibration, without the person's own check."""
    estimates = (_play(each, fit_head(each.calibration, each.prior, check=False))[0] for each in episodes)
    return np.array([axis_ccc(own, each.test.ratings) for own, each in zip(estimates, episodes, strict=True)])


def choose_hyperparameters(episodes: Sequence[Episode]) -> Hyperparameters:
    """Start from the better of a free and a rigid head, and change one setting at a time."""
    generic = _generic_scores(episodes)

    @functools.cache
    def merits(hyperparameters: Hyperparameters) -> np.ndarray:
        gains = np.nan_to_num(_scores(_under(episodes, hyperparameters=hyperparameters)) - generic)
        return np.minimum(gains, LOSS_WEIGHT * gains).mean(axis=1)

    def best_of(rivals: Iterable[Hyperparameters]) -> Hyperparameters:
        return max(rivals, key=lambda rival: merits(rival).mean())

    best = best_of((FREE, RIGID))
    for name, values in SEARCH["choices"].items():
        rival = best_of(replace(best, **{name: value}) for value in values)
        lead = merits(rival) - merits(best)
        if lead.mean() > max(LEAST_GAIN, LEAST_STANDARD_ERRORS * lead.std() / np.sqrt(len(lead))):
            best = rival
    return best


def measure_skill(episodes: Sequence[Episode]) -> np.ndarray:
    """Give each axis's mean CCC, before and after the longest calibration."""
    longest = max(episode.seconds for episode in episodes)
    full = [episode for episode in episodes if episode.seconds == longest]
    scores = np.array([_generic_scores(full), _scores(full)])
    return np.nansum(scores, axis=1) / np.maximum(np.isfinite(scores).sum(axis=1), 1)


def interval_score(errors: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Score 80% intervals by their width, plus ten times any miss. Lower is better."""
    half_width = Z_80 * deviations
    return 2 * half_width + MISS_COST * np.maximum(np.abs(errors) - half_width, 0)


def fit_sd_coefficients(episodes: Sequence[Episode]) -> np.ndarray:
    """Fit the log-linear model of a head's standard deviation, for generic and for tuned axes."""
    cases: list[list[tuple[np.ndarray, np.ndarray]]] = [[], []]
    for episode in episodes:
        estimates, terms = _play(episode, generic_head())
        cases[0].append((terms, estimates - episode.test.ratings))
        estimates, terms = _play(episode, head := fit_head(episode.calibration, episode.prior))
        cases[1].append((terms, np.where(head.tuned, estimates - episode.test.ratings, np.nan)))
    sd_coefficients = np.zeros((2, SD_TERMS, 2))
    for tuned, axis in np.ndindex(2, 2):
        terms, errors = (np.concatenate(part)[..., axis] for part in zip(*cases[tuned], strict=True))
        known = np.isfinite(errors)
        if known.sum() > LEAST_ERRORS:
            # What is fitted without calibration also stands in for too few tuned heads.
            sd_coefficients[tuned:, :, axis] = _best_coefficients(terms[known], errors[known])
    return sd_coefficients


def _best_coefficients(terms: np.ndarray, errors: np.ndarray) -> np.ndarray:
    # Poor quality may only widen an interval, which otherwise tends to scale with the person's own error.
    bounds = [(0 if term == POOR_QUALITY else None, None) for term in range(SD_TERMS)]
    expected = np.zeros(SD_TERMS)
    expected[[CONSTANT, POOR_QUALITY, LOG_ERROR]] = *EXPECTED_COEFFICIENTS, terms[:, LOG_ERROR].any()
    firmness = FIRMNESS * np.abs(errors).mean() * (np.arange(SD_TERMS) != CONSTANT)

    def cost(sd_coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        deviations = np.exp((terms @ sd_coefficients).clip(-5, 1))
        slopes = Z_80 * deviations * (2 - MISS_COST * (np.abs(errors) > Z_80 * deviations))
        penalty = firmness @ (sd_coefficients - expected) ** 2
        gradient = slopes @ terms / len(terms) + 2 * firmness * (sd_coefficients - expected)
        return interval_score(errors, deviations).mean() + penalty, gradient

    return minimize(cost, expected, jac=True, method="L-BFGS-B", bounds=bounds).x


def fit_prior(
    encoder: Encoder,
    folds: Sequence[Fold],
    copies: Sequence[Corpus],
    settings: Settings,
    unconfirmed: Sequence[bool] = (False, False),
) -> Prior:
    """Make the final encoder's prior, by calibrating each fold's held-out people under that fold's network.

    An axis that no second corpus could confirm gets the skill and intervals of an unrelated estimate.
    """
    episodes: list[Episode] = []
    for fold in progress(folds, "Calibrating the people held out"):
        episodes += _episodes(fold, copies, settings, MAX_EPISODES // len(folds))
    hyperparameters = replace(choose_hyperparameters(episodes), zero_spread=settings.zero_spread)
    episodes = [_shuffled(episode, unconfirmed, settings.seed) for episode in episodes]
    episodes = _under(episodes, hyperparameters=hyperparameters)
    skill = measure_skill(episodes)
    coefficients = fit_sd_coefficients(_under(episodes, skill=skill))
    prior = first_prior(encoder, copies, list(copies[0]), settings)
    return replace(prior, hyperparameters=hyperparameters, skill=skill, sd_coefficients=coefficients)


def _shuffled(episode: Episode, axes: Sequence[bool], seed: int) -> Episode:
    ratings = episode.test.ratings
    ratings = np.where(axes, np.random.default_rng(seed).permutation(ratings), ratings)
    return episode._replace(test=episode.test._replace(ratings=ratings))


def _episodes(fold: Fold, copies: Sequence[Corpus], settings: Settings, most: int) -> list[Episode]:
    """Calibrate each held-out person, and each copy of them, at full length and at others as room allows."""
    prior = first_prior(fold.encoder, copies, fold.training, settings)
    domain_shift = 0.0 if fold.unseen_corpus else settings.strangeness
    cases = [(copies[0][name], own[name]) for own in copies for name in fold.held_out if name in own]
    cases = cases[: max(most // 2, 1)]
    extra = min(len(LENGTHS), max(most // len(cases), 2)) - 1
    random = np.random.default_rng(settings.seed)
    found = []
    for number, (original, copy) in enumerate(cases):
        reader = _shifted(fold.encoder, domain_shift * (number % 3 > 0), random)
        # A copy that keeps the pace is the same voice on another day; the others are other people.
        same = len(copy) == len(original) and np.array_equal(copy[0].times[:9], original[0].times[:9])
        recordings = original if same else copy
        # The person calibrates as they are today, and is scored as they are later.
        today, later = embedded(reader, recordings), embedded(reader, copy)
        reserve = min(FULL_SECONDS, sum(len(own.rated().times) for own in today) * ROW_SECONDS / 2)
        for seconds in (*np.roll(LENGTHS[:-1], number // 3)[:extra], LENGTHS[-1]):
            parts = split(recordings, seconds, reserve)
            if sum(map(np.count_nonzero, parts.test)) * ROW_SECONDS < reserve / 2:
                parts = split(recordings, min(seconds, reserve), reserve)
            test = rows_of(recordings, later, parts.test)
            if len(test.times):
                thinned = test.select(slice(None, None, 1 + len(test.times) // MAX_TEST_ROWS))
                found.append(Episode(prior, seconds, rows_of(recordings, today, parts.calibration), thinned))
    return found


def _shifted(encoder: Encoder, domain_shift: float, random: np.random.Generator) -> Encoder:
    """Imitate another corpus, by shifting the inputs and turning some over."""
    gain = np.where(encoder.gain > 0, encoder.gain, np.inf)
    shift = random.normal(0, domain_shift / 2, len(gain)) / gain
    turned = np.where(random.random(len(encoder.gain)) < domain_shift / 4, -encoder.gain, encoder.gain)
    return replace(encoder, centre=encoder.centre + shift.astype(np.float32), gain=turned)
