"""Whose voice it is: each row's cosine to the person's voiceprint, summed over a turn.

The sum is Page's cumulative sum (Biometrika 41, 1954), bounded so that it can turn within a second or two.
"""

import math
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from affectune.core.items import ROW_SECONDS
from affectune.core.kinds import VOICE
from affectune.features.catalogue import SPEAKER, TIMBRE
from affectune.features.extractor import FrontEnds, Rated
from affectune.features.voice.hearing import Heard, Voiced

VOICEPRINT, VOICEPRINT_SECONDS = "voiceprint", "voiceprint_seconds"
# Seconds are those of voiced sound, about half of speech. With fewer than this there is no voiceprint.
_FEWEST_SECONDS = 1.5
# The score that a row needs: little for someone alone, so that another room or mood passes; more in company.
_ALONE, _IN_COMPANY = 0.27, 0.38
# A voiceprint from one second lowers both by this much, and one from ten by a tenth of it.
_SHORT_PRINT = 0.23
# Noise, echoes and scraps of speech lower anyone's cosine. The graph foresees by how much.
_ALLOWANCE = 1.5
# Company is the share of the last so many seconds that was refused, and is full at this share.
_COMPANY_SECONDS, _FULL_COMPANY = 30.0, 0.05
# Speech read in the last so many seconds joins the voiceprint with this weight: it has today's microphone.
_RECENT_SECONDS, _RECENT_WEIGHT = 18.0, 1.3
# The sum starts a turn here, stays within these bounds, and in a pause goes back to its start.
_START, _LOWEST, _HIGHEST, _PAUSE_SECONDS = 0.02, -0.06, 0.37, 0.55
# Each person's traits, by name.
Voiceprints = Mapping[str, Mapping[str, np.ndarray]]


def voiceprint(calibrations: Sequence[Rated]) -> dict[str, np.ndarray]:
    """From rated rows only, since others may speak between them."""
    sums, seconds = [], 0.0
    for times, features, labels in calibrations:
        # Without its timbre, a speaker's vector is another front end's.
        if labels and TIMBRE in features and SPEAKER in features:
            rated = np.isfinite(labels.at(times, VOICE)).any(axis=1)
            voiced = features[SPEAKER].quality * rated * ROW_SECONDS
            sums.append(voiced @ features[SPEAKER].values)
            seconds += voiced.sum()
    if seconds < _FEWEST_SECONDS:
        return {}
    total = np.sum(sums, axis=0)
    return {VOICEPRINT: total / np.linalg.norm(total), VOICEPRINT_SECONDS: np.array(seconds)}


class Whose(Enum):
    """Whose a row of speech is, for one person."""

    OTHER = auto()
    # The turn is theirs, though this row alone would not show it.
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


class Turns:
    """Follows which of `people` is speaking. One person alone without a voiceprint gets every voice."""

    def __init__(self, front_ends: FrontEnds, voiceprints: Voiceprints, people: Sequence[str | None]) -> None:
        self._checks = {
            name: Check(voiceprints.get(name or "", {}))
            for name in people
            if name in voiceprints or len(people) == 1
        }

    def follow(self, heard: Heard) -> Speaker:
        """Judge the next row."""
        found = {name: check.whose(heard) for name, check in self._checks.items()}
        best = max(found, key=lambda name: self._checks[name].evidence, default=None)
        whose = found.get(best, Whose.OTHER)
        return Speaker(best, whose is not Whose.OTHER, whose is Whose.SURELY_OWN)


class Check:
    """Follows whether the person with these traits is speaking. Without a voiceprint, everyone is."""

    def __init__(self, traits: Mapping[str, np.ndarray]) -> None:
        self._traits = traits
        self.evidence, self._company = _START, 0.0
        self._recent: np.ndarray | float = 0.0

    def whose(self, heard: Heard) -> Whose:
        """Judge the next row."""
        if VOICEPRINT not in self._traits:
            return Whose.SURELY_OWN
        margin = self._margin(heard.voiced) if heard.voiced and not heard.reason else 0.0
        if self.evidence <= 0:
            return Whose.OTHER
        return Whose.SURELY_OWN if margin > 0 else Whose.OWN

    def _margin(self, voiced: Voiced) -> float:
        """Add a row to the evidence, and give its cosine less the threshold."""
        threshold = _ALONE + (_IN_COMPANY - _ALONE) * min(1, self._company / _FULL_COMPANY)
        threshold += _ALLOWANCE * voiced.reliability - _SHORT_PRINT / float(self._traits[VOICEPRINT_SECONDS])
        expected = self._traits[VOICEPRINT] + _RECENT_WEIGHT * self._recent
        margin = float(voiced.speaker @ expected) / math.sqrt(expected @ expected) - threshold
        carried = min(max(self.evidence, _LOWEST), _HIGHEST) - _START
        self.evidence = _START + carried * math.exp(-voiced.pause / _PAUSE_SECONDS) + voiced.seconds * margin
        refused = self.evidence <= 0
        self._company += (refused - self._company) * voiced.seconds / _COMPANY_SECONDS
        if not refused:
            self._recent += (voiced.speaker - self._recent) * (voiced.seconds / _RECENT_SECONDS)
        return margin
