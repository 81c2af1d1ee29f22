"""The one way in for samples, from files, sensors and `push`: they leave checked, with rising times.

`source` names where samples come from, and `remedy` tells its user how to state a unit or a rate there.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import Samples
from affectune.core.kinds import CELSIUS, FAHRENHEIT, MICROSIEMENS, OHMS, clean_unit, kind_of
from affectune.sources.limits import MAX_BODY_RATE, MAX_COLUMNS
from affectune.sources.stamps import Spacer, place_beats

Conversion = Callable[[np.ndarray], np.ndarray]

# Larger numbers would overflow the features.
LARGEST = 1e15
# Sensors give nonsense until they are on the skin, so this share of plausible values is enough.
PLAUSIBLE_SHARE = 0.25
# A clock may run this much fast or slow.
CLOCK_MARGIN = 1.01
# What senders write when they state no unit.
NO_UNIT = ("", "n/a", "na", "none", "unknown", "-", "?")
# Skin resistance in kilohms passes for conductance only above this level, and shows in a minute or more.
RESISTANCE_LEVEL, RESISTANCE_SECONDS = 15.0, 60
# Microsiemens. One of the 24 people in CASE lies above it.
RARE_CONDUCTANCE = 40.0
VALUES_TO_JUDGE = 8
# A stamp that steps back by less than this is put just after the one before. Older samples are dropped.
JITTER_SECONDS, NUDGE_SECONDS = 0.15, 1e-6


def conversion(signal: str, unit: str, source: str, remedy: str) -> Conversion:
    """Make the function from a stated unit to the signal's own. A unit that is not known is refused."""
    kind, unit = kind_of(signal), clean_unit(unit)
    if not kind.unit or unit in NO_UNIT:
        return lambda values: values
    if unit in kind.factors:
        return lambda values: values * kind.factors[unit]
    if kind.factors is MICROSIEMENS and unit in OHMS:
        return lambda values: 1e6 / OHMS[unit] / np.where(values > 1e-9, values, np.nan)
    if kind.factors is CELSIUS and unit in FAHRENHEIT:
        return lambda values: (values - 32) / 1.8
    raise AffectuneError(f"{source} is in {unit!r}, and {signal} needs {kind.unit}; {remedy}")


def possible(signal: str, values: np.ndarray) -> np.ndarray:
    """Replace values that no body gives with NaN.

    Low ones stay, since they tell an extractor that the sensor is off the skin.
    """
    kind = kind_of(signal)
    highest = kind.plausible[1] if kind.plausible and not kind.channels else LARGEST
    return np.where((values <= highest) & (values > -LARGEST), values, np.nan)


def misfit(signal: str, values: np.ndarray) -> float:
    """Judge values in the signal's unit: 0 if they can be it, NaN if they say nothing, else a typical one."""
    kind = kind_of(signal)
    if not kind.plausible:
        return 0.0
    if kind.channels:
        values = np.sqrt((values.clip(-LARGEST, LARGEST) ** 2).sum(axis=1))
    low, high = kind.plausible
    # Zero is how many sensors say that they are off the skin.
    positive, negative = values[values > 0], values[values < -0.05]
    if len(negative) > len(positive) / 3:  # Standardised or filtered, and no longer a level.
        return median(negative)
    if not len(positive):
        return np.nan
    return 0.0 if np.mean((low <= positive) & (positive <= high)) >= PLAUSIBLE_SHARE else median(positive)


def misfit_message(signal: str, typical: float, source: str, remedy: str) -> str:
    return f"{source} has values near {typical:.4g}, which cannot be {kind_of(signal).unit}; {remedy}"


def looks_like_resistance(times: np.ndarray, values: np.ndarray) -> bool:
    """Tell resistance from conductance by its shape: a skin response lowers it fast, and recovers slowly."""
    there = np.isfinite(values)
    if not there.any():
        return False
    times, values = times[there], values[there]
    second = (times - times[0]).astype(int)
    firsts = np.flatnonzero(np.diff(second, prepend=-1))
    if len(firsts) < RESISTANCE_SECONDS or median(values) < RESISTANCE_LEVEL:
        return False
    steps = np.sort(np.diff(np.add.reduceat(values, firsts) / np.diff(firsts, append=len(values))))
    quick_fall, quick_rise = -steps[len(steps) // 20], steps[-len(steps) // 20]
    return bool(np.mean(steps > 0) > 0.55 and quick_fall > 1.5 * quick_rise)


def refuse_resistance(times: np.ndarray, values: np.ndarray, name: str, source: str, remedy: str) -> None:
    """Refuse skin values without a unit that may be kilohms.

    `GSR` stands for conductance and resistance alike, so under that `name` a high level is enough.
    """
    known = values[np.isfinite(values)]
    ambiguous = re.search("gsr|galvanic", name.lower()) and "conduct" not in name.lower()
    is_high = len(known) and median(known) > RARE_CONDUCTANCE
    if (ambiguous and is_high) or looks_like_resistance(times, values):
        raise AffectuneError(
            f"{source} is high for conductance, and may be skin resistance; state its unit: {remedy}"
        )


def check_rate(signal: str, rate: float, source: str, remedy: str) -> None:
    if not kind_of(signal).slowest / CLOCK_MARGIN <= rate <= MAX_BODY_RATE * CLOCK_MARGIN:
        raise AffectuneError(f"{source} has {rate:.3g} samples a second, which cannot be {signal}; {remedy}")


def check_stamps(signal: str, stamps: np.ndarray, source: str, remedy: str) -> None:
    """Refuse stamps too far apart for the signal. Close ones may be a burst, which is spread later."""
    if len(stamps) > 2 and (step := median(np.diff(stamps))) > 1 / kind_of(signal).slowest:
        check_rate(signal, 1 / step, source, remedy)


def median(values: np.ndarray) -> float:
    """Give the lower median, without the slow import that NumPy's own sets off."""
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle])


class Ingest:
    """Checks and stamps the samples of one source.

    Args:
        name: the source, as messages call it.
        remedy: how its user can send another unit. With one, values that cannot be in a signal's unit end the
            source. Without, they are only not used, as a host program goes on through a sensor's nonsense.
        drop: is told what was dropped, and how many.
        judged: the signals whose unit is known to be right.
    """

    def __init__(
        self,
        name: str,
        remedy: str = "",
        drop: Callable[[str, int], None] | None = None,
        judged: Sequence[str] = (),
    ) -> None:
        self.name, self._remedy, self._drop = name, remedy, drop
        # Each signal's newest time.
        self.ends: dict[str, float] = {}
        self._columns: dict[str, tuple[tuple[int, ...], tuple[str, ...]]] = {}
        self._unjudged: dict[str, np.ndarray] = {}
        self._plausible = set(judged)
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
        rises = np.count_nonzero(times[1:] > times[:-1]) == len(times) - 1
        if len(times) and not (rises and last < times.item(0) and times.item(-1) <= latest):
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
