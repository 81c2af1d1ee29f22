"""Motion artefacts in an optical pulse, told from the wave alone: steps and pedal turns keep a rhythm too."""

import math

from affectune.features.body.baselines import Averages
from affectune.features.body.peaks import LEAST_LINE, LINE_HERTZ, Peaks

MEAN_SECONDS = 20.0
# The log odds of an artefact. They are a logistic regression's, fitted to seated wrists, cyclists whose wave
# followed the pedals, and simulated runners; and shifted so that under 1% of a seated pulse is lost.
CONSTANT, PER_SKEW, PER_OVERTONE, PER_GROWTH, PER_ROUGHNESS = -7.75, -254.0, 32.3, 4.4, 16.2
# A pulse's second harmonic stays under this part of its first two together.
PULSE_OVERTONE = 0.38
# Growth is the log size over the least so far. That least rises by this each second, as gains drift.
MOST_GROWTH, DRIFT = 1.5, 0.001
# Roughness is how far the quality is below that of a perfect rhythm.
PERFECT_QUALITY, MOST_ROUGHNESS = 1.9, 0.4
# Either line could be the heart once the other is this part of the pulse's: while the rate is the same as in
# the last trusted window, when it is new, and when it is new and the other line is at the old rate.
RIVAL_TO_KNOWN, RIVAL_TO_NEW, LINGERING = 0.9, 0.45, LEAST_LINE
SAME_RATE, TRUSTED = 0.08, 0.8
# Steps may also drown the pulse. So a new rate is refused in a wave this many times the pulse's size, which
# is remembered as growing by this factor with each refusal, in case it was the gain that changed.
DROWNED, FORGETTING = 2.0, 1.003


class KnownRate:
    """A pulse's last trusted rate and size, which steps must not take over."""

    def __init__(self) -> None:
        self._hertz = self._size = math.nan

    def admits(self, peaks: Peaks) -> bool:
        """Tell whether no other line could be the heart. Call it for each window in turn."""
        same = abs(peaks.hertz - self._hertz) < SAME_RATE * peaks.hertz
        if not same and peaks.size > DROWNED * self._size:
            self._size *= FORGETTING
            return False
        for hertz, height in peaks.lines:
            rival = LINGERING if abs(hertz - self._hertz) < LINE_HERTZ else RIVAL_TO_NEW
            if height > (RIVAL_TO_KNOWN if same else rival):
                return False
        if peaks.quality >= TRUSTED:
            self._hertz, self._size = peaks.hertz, peaks.size
        return True


class MotionArtefact:
    """Scores a wave on four signs that its rhythm is not the heart's.

    A pulse rises faster than it falls, and has a weak second harmonic. Movement is more symmetric, has the
    steps or the heart near twice its rate, and makes the wave larger and rougher.
    """

    def __init__(self) -> None:
        self.log_odds = CONSTANT
        self._means = [Averages(MEAN_SECONDS, step=1) for _ in range(4)]
        self._least_size = math.inf

    def add(self, peaks: Peaks) -> None:
        """Take in each second's window that has a rhythm."""
        signs = peaks.skew, peaks.overtone, math.log(peaks.size), peaks.quality
        skew, overtone, size, quality = (means[0] for means in map(Averages.add, self._means, signs))
        self._least_size = min(self._least_size + DRIFT, size)
        self.log_odds = (
            CONSTANT
            + PER_SKEW * abs(skew)
            + PER_OVERTONE * max(overtone - PULSE_OVERTONE, 0)
            + PER_GROWTH * min(size - self._least_size, MOST_GROWTH)
            + PER_ROUGHNESS * min(max(PERFECT_QUALITY - quality, 0), MOST_ROUGHNESS)
        )
