"""The one way in for samples, from files, sensors and `push`: they leave checked, with rising times."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import Samples
from affectune.core.kinds import kind_of
from affectune.sources.limits import MAX_COLUMNS
from affectune.sources.stamps import Spacer, place_beats
from affectune.sources.validator import misfit, misfit_message, possible

VALUES_TO_JUDGE = 8
# A stamp that steps back by less than this is put just after the one before. Older samples are dropped.
JITTER_SECONDS, NUDGE_SECONDS = 0.15, 1e-6


class Ingest:
    """Checks and stamps the samples of one source.

    Args:
        name: the source, as messages call it.
        remedy: how its user can send another unit. With one, values that cannot be in a signal's unit end the
            source. Without, they are only not used, as a host program goes on through a sensor's nonsense.
        drop: is told what was dropped, and how many.
    """

    def __init__(self, name: str, remedy: str = "", drop: Callable[[str, int], None] | None = None) -> None:
        self.name, self._remedy, self._drop = name, remedy, drop
        # Each signal's newest time.
        self.ends: dict[str, float] = {}
        self._columns: dict[str, tuple[tuple[int, ...], tuple[str, ...]]] = {}
        self._unjudged: dict[str, np.ndarray] = {}
        self._plausible: set[str] = set()
        self._warned: set[str] = set()
        self.restart()

    def restart(self, regular: bool = False) -> None:
        """Begin a new connection. A `regular` sender has promised a steady rate."""
        self._spacers: dict[str, Spacer] = defaultdict(lambda: Spacer(regular))

    def spread(self, signal: str, stamps: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Even out stamps that tell arrival, on the sender's clock. A first burst may be held back."""
        if signal == "rr":
            return place_beats(stamps, values), values
        return self._spacers[signal].spread(stamps, values)

    def held_back(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Give each signal's stamps and values that `spread` still holds, as the source ends."""
        return {signal: held for signal, spacer in self._spacers.items() if (held := spacer.flush())}

    def samples(
        self,
        signal: str,
        times: np.ndarray,
        values: np.ndarray,
        columns: Sequence[str] = (),
        latest: float = math.inf,
    ) -> Samples | None:
        """Make a chunk of the samples from time 0 to `latest`, in seconds. None if there are none."""
        columns = self._same_columns(signal, values, tuple(columns))
        values, last = self._judged(signal, values), self.ends.get(signal, -NUDGE_SECONDS)
        if len(times) and not (
            last < times.item(0) and times.item(-1) <= latest and (times[1:] > times[:-1]).all()
        ):
            times, values = self._rising(signal, times, values, last, latest)
        if not len(times):
            return None
        self.ends[signal] = times.item(-1)
        return Samples(signal, times, values, columns)

    def warn_once(self, subject: str, message: str) -> None:
        if subject not in self._warned:
            self._warned.add(subject)
            log.warning("%s", message)

    def _same_columns(self, signal: str, values: np.ndarray, columns: tuple[str, ...]) -> tuple[str, ...]:
        if signal not in self._columns:
            if len(columns) > MAX_COLUMNS:
                raise AffectuneError(
                    f"{self.name}: {signal} has {len(columns)} columns; the limit is {MAX_COLUMNS}"
                )
            self._columns[signal] = values.shape[1:], kind_of(signal).channels or columns
        shape, first = self._columns[signal]
        if values.shape[1:] != shape or (columns and columns != first and not kind_of(signal).channels):
            raise AffectuneError(
                f"{self.name}: the columns of {signal} changed; send the same ones throughout, in one order"
            )
        return first

    def _rising(
        self, signal: str, times: np.ndarray, values: np.ndarray, last: float, latest: float
    ) -> tuple[np.ndarray, np.ndarray]:
        in_range = (times >= 0) & (times <= latest)
        newest = np.maximum.accumulate(np.append(last, np.where(in_range, times, last)))[:-1]
        kept = in_range & (times > newest - JITTER_SECONDS)
        if self._drop and (count := int(np.count_nonzero(~kept & ~(times < 0)))):
            self._drop(f"{signal} samples out of order", count)
        times, nudges = times[kept], np.arange(np.count_nonzero(kept) + 1) * NUDGE_SECONDS
        rising = (np.maximum.accumulate(np.append(last, times) - nudges) + nudges)[1:]
        return np.where(rising - times > NUDGE_SECONDS / 10, rising, times), values[kept]

    def _judged(self, signal: str, values: np.ndarray) -> np.ndarray:
        """Give the values, with NaN for those that no body gives, and for all while they miss the unit."""
        if signal in self._plausible:
            return possible(signal, values)
        first = np.concatenate([self._unjudged.get(signal, values[:0]), values])
        # Zero is how many sensors say that they are off the skin.
        first = first[np.nan_to_num(first).any(axis=tuple(range(1, first.ndim)))]
        self._unjudged[signal] = first[-VALUES_TO_JUDGE:]
        typical, enough = misfit(signal, first), np.count_nonzero(first > 0) >= VALUES_TO_JUDGE
        if typical == 0 and enough:
            self._plausible.add(signal)
        if typical == 0 or np.isnan(typical):
            return possible(signal, values)
        message = misfit_message(
            signal, typical, f"{self.name}: {signal}", self._remedy or "they are not used"
        )
        if enough and self._remedy and not kind_of(signal).auxiliary:
            raise AffectuneError(message)
        if enough or not self._remedy:
            self.warn_once(f"{signal} unit", f"{message}. It is left out." if self._remedy else f"{message}.")
        return np.full_like(values, np.nan)
