"""Skin temperature. It tells whether the other sensors are worn, and is no input itself."""

from affectune.core.items import NO_SIGNAL
from affectune.features.body.extractor import RowByRow, Surroundings, Usability
from affectune.features.body.inbox import Inbox
from affectune.features.extractor import Context

# Degrees Celsius. A thermometer that has failed reads zero, or hundreds.
COLDEST, HOTTEST = 0.0, 50.0


class Temperature(RowByRow):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.columns = {"temperature": ("celsius",)}
        self._inbox, self._celsius = Inbox("temp"), 0.0

    def _judge(self, time: float, around: Surroundings) -> Usability:
        # The warmest, since a bad contact in the thermometer gives dips.
        self._celsius = max(self._inbox.take(time)[1], default=self._celsius)
        if self._inbox.is_silent(time):
            return Usability("temp", reason=NO_SIGNAL)
        fault = "" if COLDEST < self._celsius < HOTTEST else "not a skin temperature"
        return Usability("temp", float(not fault), fault)

    def _describe(self, time: float) -> list[float]:
        return [self._celsius]
