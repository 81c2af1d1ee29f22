"""Who is speaking: one model of turns, in which each calibrated person competes with the others and a guest.

A run of speech has one speaker, and its rows' vectors scatter about one point. That point lies near the
speaker's voiceprint if they are calibrated, and further from it if they are a guest who sounds alike. A
Kalman filter follows the point for each likely speaker and start of the run, so a voice is judged on all
that it has said. See Adams and MacKay, "Bayesian online changepoint detection" (2007).
"""

import math
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from affectune.features.voice.hearing import Heard, Voiced
from affectune.features.voice.measures import noise_share
from affectune.features.voice.voiceprint import NOISE, ODDS, VARIANCES, VOICEPRINT

# Variances, summed over a vector: of a run's point about a voiceprint's, for its owner and for a guest;
# and of a row of one second about its run's point.
_OWN_VARIANCE, _GUEST_VARIANCE, _ROW_VARIANCE = 0.018, 0.4, 0.66
# A row's variance falls with its reliability, and by this power of its voiced seconds.
_RELIABILITY_GAIN, _SECONDS_POWER = 2.3, 0.25
# More noise than at calibration adds this variance, times the squared logarithm of the ratio. The noise is
# averaged over so many voiced seconds, and any share below the last counts as quiet.
_NOISE_VARIANCE, _NOISE_SECONDS, _QUIET = 0.02, 1.5, 0.004
# A vector's numbers are not independent, so it counts as only so many dimensions.
_DIMENSIONS = 34
# The rate at which a new run starts: for each row, and for each second of pause.
_RUNS_A_ROW, _RUNS_A_SECOND = 0.02, 0.3
# A new run goes by who has lately spoken. That fades to 1/e in such a pause; the prior counts as such speech.
_FORGETTING_SECONDS, _PRIOR_SECONDS = 4.6, 1.0
# Prior odds: of a guest against the person whom they resemble, and of one who resembles nobody against all.
_GUEST_ODDS, _STRANGER_ODDS = 10.0, 0.1
# A row is read if it is likelier someone's than not. From this probability on it teaches their usual voice.
_SURE = 0.9
# Voiceprints nearer than this, squared, are one voice under two names.
_SAME_VOICE = 0.04
_KEPT_RUNS = 32
# What a person's calibrations show of them; and each person's, by name.
Traits = Mapping[str, np.ndarray]
Voiceprints = Mapping[str, Traits]


class Whose(Enum):
    """Whose a row of speech is, for one person."""

    OTHER = auto()
    # Likely enough to be read, but not to be learnt from.
    OWN = auto()
    SURELY_OWN = auto()


class Speaker(NamedTuple):
    """Who speaks in a row. The name None is a stream's guest, and one who is not `known` is nobody's."""

    name: str | None
    known: bool = True
    sure: bool = True

    def whose(self, name: str | None) -> Whose:
        """Tell whose the row is, for the person of this name."""
        if not self.known or self.name != name:
            return Whose.OTHER
        return Whose.SURELY_OWN if self.sure else Whose.OWN


NOBODY = Speaker(None, known=False)


class Runs(NamedTuple):
    """Hypotheses about the present run of speech: its point, that point's variance, and who speaks."""

    points: np.ndarray
    variances: np.ndarray
    # A place among the voiceprints; one past the last for a guest.
    speakers: np.ndarray
    probabilities: np.ndarray


class Turns:
    """Follows which of `people` is speaking. One person alone without a voiceprint gets every voice."""

    def __init__(self, voiceprints: Voiceprints, people: Sequence[str | None]) -> None:
        self._people = [name for name in people if name and name in voiceprints]
        self._speaker = Speaker(people[0]) if len(people) == 1 and not self._people else NOBODY
        if not self._people:
            return
        own = [voiceprints[name] for name in self._people]
        rivals = [each for each in voiceprints.values() if not any(_alike(each, other) for other in own)]
        self._starts, self._calibration_noise = _starts(own, rivals)
        # Each speaker's probability before any sound, and their voiced seconds of late.
        self._prior = np.bincount(self._starts.speakers, self._starts.probabilities)
        self._spoken = np.zeros(len(self._prior))
        self._runs = self._starts
        self._noise = self._noise_seconds = 0.0

    def follow(self, heard: Heard) -> Speaker:
        """Judge the next row. One without voiced speech goes to whoever spoke last."""
        if self._people and heard.voiced and heard.sums and not heard.reason:
            voiced = heard.voiced
            self._noise_seconds += voiced.seconds * (1 - self._noise_seconds / _NOISE_SECONDS)
            self._noise += (noise_share(heard.sums[0]) - self._noise) * voiced.seconds / self._noise_seconds
            self._spoken *= math.exp(-voiced.pause / _FORGETTING_SECONDS)
            self._runs = _after(self._runs, self._new_runs(), voiced)
            chances = np.bincount(self._runs.speakers, self._runs.probabilities, len(self._prior))
            self._spoken += chances * voiced.seconds
            chance, name = max(zip(chances.tolist(), self._people, strict=False))
            self._speaker = Speaker(name, sure=chance > _SURE) if chance > 0.5 else NOBODY
        return self._speaker

    def _new_runs(self) -> Runs:
        """Give the runs that may start now: likelier a recent speaker's, and vaguer in unknown noise."""
        points, variances, speakers, probabilities = self._starts
        favour = (_PRIOR_SECONDS + self._spoken / self._prior) / (_PRIOR_SECONDS + self._spoken.sum())
        noisier = np.maximum(math.log(self._noise + _QUIET) - self._calibration_noise, 0)
        vaguer = variances + _NOISE_VARIANCE * noisier**2
        return Runs(points, vaguer, speakers, probabilities * favour[speakers])


def _alike(first: Traits, second: Traits) -> bool:
    apart = first[VOICEPRINT][0] - second[VOICEPRINT][0]
    return apart @ apart < _SAME_VOICE + first[VARIANCES][0] + second[VARIANCES][0]


def _starts(named: Sequence[Traits], rivals: Sequence[Traits]) -> tuple[Runs, np.ndarray]:
    """Give the ways in which a run can start: at each point of a voiceprint, as its owner or as a guest.

    With them comes the logarithm of the noise in which that person calibrated. All rivals together are as
    likely as one who is named, or a study's many participants would drown them out.
    """
    starts, guest = [], len(named) + len(rivals)
    for person, traits in enumerate([*named, *rivals]):
        priors, noise = traits[ODDS] / (1 if person < len(named) else len(rivals)), traits[NOISE]
        for point, variance, odds in zip(traits[VOICEPRINT], traits[VARIANCES], priors, strict=True):
            starts.append((point, _OWN_VARIANCE + variance, person, odds, noise))
            starts.append((point, _GUEST_VARIANCE + variance, guest, odds * _GUEST_ODDS, noise))
    stranger_odds = _STRANGER_ODDS * sum(start[-2] for start in starts)
    starts.append((np.zeros_like(point), _GUEST_VARIANCE, guest, stranger_odds, noise))
    points, variances, speakers, odds, noises = map(np.array, zip(*starts, strict=True))
    return Runs(points, variances, speakers, odds / odds.sum()), np.log(noises + _QUIET)


def _after(runs: Runs, new_runs: Runs, voiced: Voiced) -> Runs:
    """Take in a row, which either goes on with a run or starts one, and keep the likeliest runs."""
    goes_on = math.exp(-_RUNS_A_ROW - _RUNS_A_SECOND * voiced.pause)
    points, variances, speakers, probabilities = map(np.concatenate, zip(runs, new_runs, strict=True))
    probabilities[: len(runs.points)] *= goes_on
    probabilities[len(runs.points) :] *= 1 - goes_on

    clearness = math.exp(_RELIABILITY_GAIN * voiced.reliability) * voiced.seconds**_SECONDS_POWER
    scatter = _ROW_VARIANCE / clearness
    errors, spreads = voiced.speaker - points, variances + scatter
    probabilities *= np.exp(-_DIMENSIONS / 2 * (np.log(spreads) + (errors**2).sum(axis=1) / spreads))

    kept = np.argsort(probabilities)[-_KEPT_RUNS:]
    gains, probabilities = variances[kept] / spreads[kept], probabilities[kept]
    moved = points[kept] + gains[:, None] * errors[kept]
    return Runs(moved, gains * scatter, speakers[kept], probabilities / probabilities.sum())
