"""Motion artefacts in an optical pulse, told from the wave alone: steps and pedal turns keep a rhythm too."""

import math

from affectune.features.body.baselines import Averages
from affectune.features.body.peaks import Peaks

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
        skew, overtone, size, quality = (
            mean.add(sign)[0] for mean, sign in zip(self._means, signs, strict=True)
        )
        self._least_size = min(self._least_size + DRIFT, size)
        self.log_odds = (
            CONSTANT
            + PER_SKEW * abs(skew)
            + PER_OVERTONE * max(overtone - PULSE_OVERTONE, 0)
            + PER_GROWTH * min(size - self._least_size, MOST_GROWTH)
            + PER_ROUGHNESS * min(max(PERFECT_QUALITY - quality, 0), MOST_ROUGHNESS)
        )
