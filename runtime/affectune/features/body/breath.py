"""Respiration: the rate, depth and evenness of breathing."""

import math

from affectune.core.items import NO_SIGNAL
from affectune.features.body.baselines import Averages
from affectune.features.body.beats import BeatFinder
from affectune.features.body.extractor import BodyExtractor, Surroundings, Usability
from affectune.features.extractor import Context

# Someone who has drawn no breath for this long is holding it, or the belt has slipped.
LONGEST_BREATH_SECONDS = 20.0
# Breaths a minute: a usual rate, and the fastest at which someone has recovered from exercise.
USUAL_RATE, RECOVERED_RATE = 15, 20


class Breath(BodyExtractor):
    measures = ("breath_rate",)

    def __init__(self, context: Context) -> None:
        self.columns = {"breath": ("rate", "rate_60s", "rate_240s", "depth_60s", "depth_240s", "unevenness")}
        super().__init__(context)
        self._finder = BeatFinder("resp")
        self._inbox = self._finder.inbox
        self._breath_at = -math.inf
        # Logarithms of the last breath's rate a minute and of its depth, and how far that rate moved.
        self._rate = self._depth = self._change = 0.0

    def _look_ahead(self, seconds: list[float]) -> None:
        self._finder.search(seconds)

    def _read(self, time: float, around: Surroundings) -> Usability:
        finder = self._finder
        for breath, seconds in finder.advance(time):
            depth = finder.window[-len(finder.window) // 3 :].std()
            if seconds < LONGEST_BREATH_SECONDS and depth:
                rate = math.log(60 / seconds)
                self._change = abs(rate - self._rate) if breath - self._breath_at < 1.4 * seconds else 0.0
                self._breath_at, self._rate, self._depth = breath, rate, math.log(depth)
        if time - finder.end > self._inbox.max_age:
            return Usability("resp", reason=NO_SIGNAL)
        if finder.fault or time - self._breath_at > LONGEST_BREATH_SECONDS:
            return Usability("resp", reason=finder.fault or "no breath found")
        return Usability("resp", finder.quality)

    def _is_raised(self) -> bool:
        return self._rate > math.log(RECOVERED_RATE)

    def _restart(self) -> None:
        self._rates = Averages(5, 60, 240)
        self._depths = Averages(2, 60, 240)
        self._changes = Averages(20)

    def _describe(self, time: float) -> list[float]:
        rate, *usual_rates = self._rates.add(self._rate)
        depth, *usual_depths = self._depths.add(self._depth)
        return [
            rate - math.log(USUAL_RATE),
            *(rate - usual for usual in usual_rates),
            *(depth - usual for usual in usual_depths),
            *self._changes.add(self._change),
            math.exp(rate),
        ]
