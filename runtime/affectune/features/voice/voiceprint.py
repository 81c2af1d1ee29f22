"""Enrolment: what a person's calibration shows of their voice."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from affectune.core.items import ROW_SECONDS
from affectune.core.kinds import VOICE
from affectune.features.catalogue import SPEAKER, TIMBRE
from affectune.features.extractor import Rated

# A voiceprint's points are mean vectors: in the real room, in each made-up one, and for each feeling. Each
# has a variance and prior odds. With them goes the noise's share of the power of the calibration's speech.
VOICEPRINT, NOISE = "voiceprint", "voiceprint_noise"
VARIANCES, ODDS = "voiceprint_variances", "voiceprint_odds"
# Seconds are those of voiced sound, about half of speech. With fewer than this there is no voiceprint.
_FEWEST_SECONDS = 1.5
# Ratings that round to the same multiple of this are one feeling.
_FEELING_STEP = 0.5
# Variances, summed over a vector: of the mean of one second, and of one feeling.
_SECOND_VARIANCE, _FEELING_VARIANCE = 0.23, 0.07
# The prior odds of the other points against the first.
_ROOM_ODDS, _FEELING_ODDS = 0.3, 0.5


class RatedSpeech(NamedTuple):
    """The rated rows of speech that were heard in one room."""

    vectors: np.ndarray
    seconds: np.ndarray
    feelings: np.ndarray
    noise: np.ndarray


def voiceprint(calibrations: Sequence[Rated]) -> dict[str, np.ndarray]:
    """Average the speaker's vectors of rated rows, since others may speak between them."""
    rooms = {room: own for room, own in _rated_speech(calibrations) if own.seconds.sum() >= _FEWEST_SECONDS}
    if not (real := rooms.get(0)):
        return {}
    feelings = [(real.feelings == each).all(axis=1) for each in np.unique(real.feelings, axis=0)]
    # The fewer feelings were heard, the less their mean tells of the next one.
    unheard = _FEELING_VARIANCE / len(feelings)
    groups = [(own.vectors, own.seconds, unheard, _ROOM_ODDS if room else 1.0) for room, own in rooms.items()]
    groups += [(real.vectors[rows], real.seconds[rows], 0.0, _FEELING_ODDS) for rows in feelings]
    return {
        VOICEPRINT: np.array([np.average(vectors, 0, seconds) for vectors, seconds, _, _ in groups]),
        VARIANCES: np.array([_SECOND_VARIANCE / seconds.sum() + more for _, seconds, more, _ in groups]),
        ODDS: np.array([odds for *_, odds in groups]),
        NOISE: np.median(real.noise),
    }


def _rated_speech(calibrations: Sequence[Rated]) -> Iterator[tuple[int, RatedSpeech]]:
    rooms = defaultdict(list)
    for times, features, labels, room in calibrations:
        # Without its timbre, a speaker's vector is another front end's.
        if labels and TIMBRE in features and SPEAKER in features:
            ratings, seconds = labels.at(times, VOICE), features[SPEAKER].quality * ROW_SECONDS
            feelings, noise = np.nan_to_num(ratings / _FEELING_STEP).round(), 1 - features[TIMBRE].quality
            rated = np.isfinite(ratings).any(axis=1) & (seconds > 0)
            rooms[room].append([each[rated] for each in (features[SPEAKER].values, seconds, feelings, noise)])
    for room in sorted(rooms):
        yield room, RatedSpeech(*map(np.concatenate, zip(*rooms[room], strict=True)))
