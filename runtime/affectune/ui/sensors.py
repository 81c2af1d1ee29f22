"""What a display says of the sensors."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from affectune.core.items import ANOTHER_VOICE, MEASURES, NO_SIGNAL, Estimate
from affectune.core.kinds import KINDS, kind_of

GOOD_QUALITY = 0.6
# Rows come twice a second, and wait a second at most for a late signal. An older row is not the present.
STALE_SECONDS = 3.0
# What to do about a reason that does not say so itself.
ADVICE = {ANOTHER_VOICE: "If this is you, calibrate again in this place, or if alone add --any-voice."}


class SensorStatus(NamedTuple):
    signal: str
    title: str
    quality: float
    # `good`, `weak`, `unusable` or `lost`.
    grade: str
    # The grade of a usable signal, and otherwise the reason.
    word: str
    advice: str


def describe(signal: str, quality: float = 0.0, reason: str = NO_SIGNAL) -> SensorStatus:
    """Grade a signal by its quality, from 0 to 1; at 0 it is unusable, for `reason`."""
    if quality > 0:
        grade = word = "good" if quality >= GOOD_QUALITY else "weak"
    else:
        grade, word = "lost" if reason == NO_SIGNAL else "unusable", reason
    return SensorStatus(signal, kind_of(signal).title, round(quality, 2), grade, word, ADVICE.get(word, ""))


class Sensors:
    """Follows the sensors' status through the rows, starting with the `expected` signals.

    A signal that stops stays listed. Those of one extractor share a line, as only the best is used.
    """

    def __init__(self, expected: Iterable[str] = ()) -> None:
        # For each extractor, the signal that it had last.
        self._seen: dict[str, str] = {}
        self._row: Estimate | None = None
        self._updated = 0.0
        self._see(reversed(list(expected)))

    def update(self, rows: Sequence[Estimate]) -> None:
        for row in rows:
            self._see([*row.reasons, *row.signals])
            self._row, self._updated = row, time.monotonic()

    @property
    def age(self) -> float:
        """The seconds since the last row came."""
        return time.monotonic() - self._updated

    @property
    def present(self) -> Estimate | None:
        """The last row, unless it is too old to pass for the present."""
        return self._row if self.age < STALE_SECONDS else None

    def listed(self) -> list[SensorStatus]:
        """Each sensor's present status: the declared kinds in their order, then feature tables."""
        seen, row = self._seen.values(), self.present
        signals = [signal for signal in KINDS if signal in seen] + sorted(set(seen) - KINDS.keys())
        qualities, reasons = (row.signals, row.reasons) if row else ({}, {})
        return [describe(name, qualities.get(name, 0.0), reasons.get(name, NO_SIGNAL)) for name in signals]

    def measures(self) -> dict[str, str]:
        """Each known measure's title, and its value with the unit."""
        known = row.measures if (row := self.present) else {}
        return {title: form.format(known[name]) for name, (title, form) in MEASURES.items() if name in known}

    def _see(self, signals: Iterable[str]) -> None:
        self._seen = self._seen | {kind_of(signal).extractor: signal for signal in signals}
