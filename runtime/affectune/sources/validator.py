"""The one judge of a signal's unit, range and rate, for files, sensors and `push` alike.

`source` names where the samples come from, and `remedy` tells its user how to state a unit or a rate there.
"""

import re
from collections.abc import Callable

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.kinds import kind_of
from affectune.core.units import CELSIUS, FAHRENHEIT, MICROSIEMENS, OHMS, clean_unit
from affectune.sources.limits import MAX_BODY_RATE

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
    if (ambiguous and len(known) and median(known) > RARE_CONDUCTANCE) or looks_like_resistance(
        times, values
    ):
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
