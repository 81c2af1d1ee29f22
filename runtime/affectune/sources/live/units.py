"""Turning what a sensor prints into its signal's unit."""

from functools import cache

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.kinds import clean_unit, kind_of
from affectune.sources.ingest import Conversion, conversion
from affectune.sources.source import Spec


def conversions(spec: Spec, stated: dict[str, str]) -> dict[str, Conversion]:
    """Give each signal's conversion, from the unit that its sender has `stated` or from `convert=`.

    That option is for one signal: the likeliest to need it. An auxiliary signal in a wrong unit is left out.
    """
    order = ("eda", "rr", *(signal for signal in stated if not kind_of(signal).auxiliary), *stated)
    chosen = next((signal for signal in order if signal in stated), "")
    found = {}
    for signal, unit in stated.items():
        overridden = signal == chosen and "convert" in spec.options
        try:
            found[signal] = _conversion(spec, signal, unit, overridden)
        except AffectuneError as error:
            if signal == chosen or not kind_of(signal).auxiliary:
                raise
            log.warning("%s. It is left out.", error)
    return found


def _conversion(spec: Spec, signal: str, stated: str, overridden: bool) -> Conversion:
    unit = clean_unit(spec.options["convert"] if overridden else stated)
    if signal == "eda" and unit == "grove":
        full = spec.number("full", 1024)
        return grove_gsr(spec.number("open", full / 2), full)
    remedy = f"add ,convert= with {choices(signal)}"
    if overridden and not any(map(str.isalpha, unit.replace("e", ""))):
        factor = spec.number("convert", 1, choices(signal))
        return lambda values: values * factor
    return conversion(signal, unit, str(spec), remedy)


def choices(signal: str) -> str:
    units = {"eda": "grove, microsiemens, ohms, kohms or ", "rr": "seconds or ", "acc": "mg, m/s2 or "}
    return f"{units.get(signal, '')}a factor above zero"


def grove_gsr(unworn: float, full: float) -> Conversion:
    """Convert a Grove GSR's counts to microsiemens. `unworn` is its count off the skin, `full` its range.

    Seeed's wiki gives ohms = (1024 + 2 x count) x 10000 / (unworn - count).
    """
    if unworn > full:
        remedy = "add ,full=4096 for 12 bits"
        raise AffectuneError(f"open={unworn:g} is beyond a converter of {full:g} counts; {remedy}")
    warn_once = cache(log.warning)

    def convert(counts: np.ndarray) -> np.ndarray:
        if (counts >= unworn).all():
            warn_once(
                f"the Grove sensor gives counts of {unworn:g} or more, so it is taken as not worn; "
                "if it is worn, add ,open= with its count when not worn, and ,full=4096 for 12 bits"
            )
        worn = np.where((counts >= 0) & (counts < unworn), counts, np.nan)
        return 100 * (unworn - worn) / (full + 2 * worn)

    return convert
