"""A person's head for one encoder: fitted, checked, and weighed against the generic model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from affectune.core.items import ROW_SECONDS
from affectune.head.examples import Examples
from affectune.head.prior import Prior
from affectune.head.regression import FULL_SECONDS, covariance_of, rbf_kernel, solve, training_set
from affectune.head.scores import ccc, effective_rows, evidence, independent_ratings

# Ratings that vary less than this are taken as one rating held throughout.
LEAST_DEVIATION = 0.03
# A side or a quadrant counts as visited once it is rated this far from neutral for this long.
OFF_NEUTRAL, VISIT_SECONDS = 0.1, 2.0
# Before any check, the log-odds that a person's ratings describe their signals.
PRIOR_LOG_ODDS = 2.5
# The scale of the logistic doubt about a difference between two checked scores.
CHECK_NOISE = 0.06
# Neither a skill nor a checked error is believed to be smaller.
LEAST_SKILL, LEAST_ERROR = 0.05, 0.1
# The log standard deviation is linear in these. The last three are 0 without calibration.
SD_TERMS = 6
CONSTANT, SIZE, POOR_QUALITY, NEARNESS, LOG_ERROR, FEW_SECONDS = range(SD_TERMS)
# The last is this over the seconds rated, and at most 1.
SHORTEST_SECONDS = 8.0


@dataclass(frozen=True)
class Head:
    """Maps one encoder's generic estimate and embedding to one person's ratings.

    Every array's last dimension is the axis, unless it describes the training points or their mask.
    """

    offset: np.ndarray
    gain: np.ndarray
    slope: np.ndarray
    weights: np.ndarray
    points: np.ndarray
    mask: np.ndarray
    # The personal estimate's share of the reading, from 0 to 1. The four arrays above include it.
    share: np.ndarray
    # The seconds of ratings, how many independent ratings those are, and whether both signs are among them.
    seconds: np.ndarray
    independent: np.ndarray
    both_sides: np.ndarray
    # On blocks of time held out: concordance before and after, the standard errors by which the latter lies
    # above chance, and the root mean square error.
    before: np.ndarray
    after: np.ndarray
    standard_errors: np.ndarray
    error: np.ndarray
    # Seconds rated in each quadrant, shape (2, 2): valence low or high, then arousal.
    quadrants: np.ndarray
    # How far the ratings are taken as they stand, and not as swapped or reversed. `share` includes it.
    belief: np.ndarray
    # The mean generic estimate of the rows that are rated neutral; NaN if too few are.
    neutral: np.ndarray

    @property
    def tuned(self) -> np.ndarray:
        """For each axis, whether the personal estimate outweighs the generic one."""
        return self.share > 0.5

    @cached_property
    def _squares(self) -> np.ndarray:
        return (self.points**2).sum(axis=1)

    @cached_property
    def _steady_terms(self) -> np.ndarray:
        """The terms of the log standard deviation that are the same for every row."""
        terms = np.zeros((1, SD_TERMS, 2))
        terms[:, CONSTANT] = 1
        if len(self.points):
            terms[:, LOG_ERROR] = np.log(self.error)
            terms[:, FEW_SECONDS] = SHORTEST_SECONDS / self.seconds.clip(SHORTEST_SECONDS)
        return terms

    def skill(self, prior: Prior) -> np.ndarray:
        """Give the concordance to expect: training's, moved towards the person's check as ratings grow."""
        trust = self.share * self.both_sides
        expected = prior.skill[0] + trust * (prior.skill[1] - prior.skill[0])
        checked = self.before + trust * (self.after - self.before)
        # Where training could confirm no skill, as for valence from the body, one sitting cannot either.
        own_say = np.where(expected < LEAST_SKILL, 0, self.seconds / (self.seconds + FULL_SECONDS))
        # An axis that training never saw rated has no reading, unless this person taught it.
        untaught = np.isnan(expected)
        expected = np.nan_to_num(expected)
        skill = np.maximum(expected + own_say * np.nan_to_num(checked - expected), LEAST_SKILL)
        return skill * (self.tuned & self.both_sides | ~untaught)

    def predict(
        self, prior: Prior, embedding: np.ndarray, generic: np.ndarray, quality: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the estimates, and the terms (rows, SD_TERMS, axes) of their standard deviations."""
        estimates = self.offset + self.gain * generic
        terms = self._steady_terms.repeat(len(generic), axis=0)
        if len(self.points):
            points = prior.project(embedding) * self.mask
            alike = rbf_kernel(points, self.points, self._squares, prior.hyperparameters.length_scale)
            estimates = (estimates + points @ self.slope + alike @ self.weights).clip(-1, 1)
            terms[:, NEARNESS] = alike.max(axis=1, keepdims=True)
        terms[:, SIZE], terms[:, POOR_QUALITY] = np.abs(estimates), 1 - quality[:, None]
        return estimates, terms

    def deviations(self, prior: Prior, terms: np.ndarray) -> np.ndarray:
        """Give the standard deviations. Rated on one side only, a head is no surer than the generic model."""
        generic, personal = np.exp((terms * prior.sd_coefficients[:, None]).sum(axis=2))
        return np.maximum(generic + self.share * (personal - generic), generic * ~self.both_sides)


def generic_head() -> Head:
    """Make the head of nobody, which passes the generic estimate on."""
    return Head(
        offset=np.zeros(2),
        gain=np.ones(2),
        slope=np.zeros((0, 2), np.float32),
        weights=np.zeros((0, 2)),
        points=np.zeros((0, 0), np.float32),
        mask=np.zeros(0, np.float32),
        share=np.zeros(2),
        seconds=np.zeros(2),
        independent=np.zeros(2),
        both_sides=np.zeros(2, bool),
        before=np.full(2, np.nan),
        after=np.full(2, np.nan),
        standard_errors=np.zeros(2),
        error=np.ones(2),
        quadrants=np.zeros((2, 2)),
        belief=np.ones(()),
        neutral=np.full(2, np.nan),
    )


def fit_head(
    examples: Examples, prior: Prior, check: bool = True, belief: float = 1.0, copies: Examples | None = None
) -> Head:
    """Fit a head to a person's rated rows, and to `copies` of them as heard in other rooms.

    Without `check`, a fitted axis is wholly personal.
    """
    examples = examples.rated()
    # Its arrays are filled in, axis by axis.
    head = replace(generic_head(), belief=np.array(belief))
    sides = np.stack([examples.ratings < -OFF_NEUTRAL, examples.ratings > OFF_NEUTRAL]) * 1.0
    head.quadrants[:] = sides[:, :, 0] @ sides[:, :, 1].T * ROW_SECONDS
    head.both_sides[:] = sides.sum(axis=1).min(axis=0) * ROW_SECONDS >= VISIT_SECONDS
    head.seconds[:] = (~np.isnan(examples.ratings)).sum(axis=0) * ROW_SECONDS
    neutral = (np.abs(examples.ratings) <= OFF_NEUTRAL).all(axis=1)
    if neutral.sum() * ROW_SECONDS >= VISIT_SECONDS:
        head.neutral[:] = examples.generic[neutral].mean(axis=0)
    if head.seconds.max() < prior.hyperparameters.least_seconds:
        return head

    training = training_set(examples, prior, copies)
    slope, weights = np.zeros((len(training.mask), 2), np.float32), np.zeros((len(training.points), 2))
    head = replace(head, slope=slope, weights=weights, points=training.points, mask=training.mask)
    covariance, solutions = None, {}
    # The log likelihood ratio of the generic and of the personal estimate, against unrelated ratings.
    related = np.zeros(2)
    for axis in np.flatnonzero(head.seconds >= prior.hyperparameters.least_seconds).tolist():
        generic, ratings = (part[: training.originals, axis] for part in (training.generic, training.ratings))
        if np.isnan(ratings).all() or np.nanstd(ratings) < LEAST_DEVIATION:
            continue
        rated = np.flatnonzero(~np.isnan(training.ratings[:, axis]))
        if covariance is None or not np.array_equal(covariance.rated, rated):
            covariance = covariance_of(training, prior.hyperparameters, rated)
        solutions[axis], held_out = solve(covariance, training, prior, axis, head.seconds[axis], check)
        if check:
            head.before[axis], head.after[axis] = ccc(generic, ratings), ccc(held_out, ratings)
            head.standard_errors[axis] = head.after[axis] * effective_rows(held_out, ratings) ** 0.5
            head.error[axis] = np.sqrt(np.nanmean((held_out - ratings) ** 2) + LEAST_ERROR**2)
            head.independent[axis] = independent_ratings(ratings)
            related += [evidence(each, ratings, prior.skill[0, axis]) for each in (generic, held_out)]

    shares = _personal_share(head, related, prior) if check else np.ones(2)
    for axis, (offset, gain, slope, weights) in solutions.items():
        share = head.share[axis] = shares[axis]
        head.offset[axis], head.gain[axis] = share * offset, 1 + share * (gain - 1)
        head.slope[:, axis], head.weights[:, axis] = share * slope, share * weights
    return head


def _personal_share(head: Head, related: np.ndarray, prior: Prior) -> np.ndarray:
    """Give the probability that the ratings describe the signals, and that the head is the better estimate.

    Either estimate may show the first. For the second the check gets an allowance, since what it holds out
    is often rated nowhere else.
    """
    log_odds = PRIOR_LOG_ODDS + np.logaddexp(*related) - np.log(2)
    room = (1 - head.before) / np.fmax(1 - np.nan_to_num(prior.skill[0]), LEAST_SKILL)
    lead = head.after - head.before + room * prior.hyperparameters.check_allowance
    return head.belief * _logistic(log_odds) * _logistic(lead / CHECK_NOISE)


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
