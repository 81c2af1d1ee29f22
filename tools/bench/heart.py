"""The heart rate, against annotated beats and an ECG's rate."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas
import wfdb

import affectune
from tools.bench.readings import load
from tools.bench.suites import Bench, Figures, Row, each_person, suite

WINDOW_SECONDS, BEAT_TOLERANCE_SECONDS = 10, 0.1
# MIT-BIH's marks for beats of any kind.
BEAT_SYMBOLS = list("NLRBAaJSVrFejnE/fQ")
# Beats a minute by which a row may be off.
ECG_TOLERANCE, TREADMILL_TOLERANCE = 20, 15


def _shares(errors: pandas.Series, tolerance: float) -> dict[str, float]:
    wrong = (errors.dropna().abs() > tolerance).mean()
    return {"usable rows": errors.notna().mean(), f"of those, over {tolerance} a minute off": wrong}


@suite
def mit_bih(bench: Bench) -> Iterator[Row]:
    """Rates against those of the annotated beats in the last 10 s, and the F1 of the beats themselves."""
    from affectune.features.body.beats import find_beats

    for record in ("100", "113", "119", "228"):
        name = str(bench.data / "devices" / "wfdb" / record)
        (leads, header), marks = wfdb.rdsamp(name), wfdb.rdann(name, "atr")
        true = marks.sample[np.isin(marks.symbol, BEAT_SYMBOLS)] / header["fs"]
        rows = affectune.read({"ecg": (leads[:, 0], header["fs"])})
        first, stop = (np.searchsorted(true, rows.time - ago) for ago in (WINDOW_SECONDS, 0))
        spans = pandas.Series(true[stop - 1] - true[first])
        errors = rows.heart_rate - 60 * (stop - 1 - first) / spans

        found = find_beats("ecg", np.arange(len(leads)) / header["fs"], leads[:, 0])
        # True beats are further apart than twice the tolerance, so no beat found can match two.
        early, late = (np.searchsorted(found, true + side * BEAT_TOLERANCE_SECONDS) for side in (-1, 1))
        f1 = 2 * np.count_nonzero(late > early) / (len(found) + len(true))
        yield record, _shares(errors, ECG_TOLERANCE) | {"F1 of the beats, %": 100 * f1}


@suite
def troika(bench: Bench) -> Iterator[Row]:
    """The wrist's pulse on a treadmill, against the ECG's rate."""
    for title, files in (("with `acc`", ("ppg.csv", "acc.csv")), ("without", ("ppg.csv",))):
        errors = []
        for runner in bench.people("devices/troika"):
            rows = affectune.read([runner / file for file in files])
            _, ends, true = np.loadtxt(runner / "truth.txt", delimiter=",", skiprows=1).T
            errors.append(rows.heart_rate - np.interp(rows.time, ends, true))
        yield title, _shares(pandas.concat(errors), TREADMILL_TOLERANCE)


@each_person("wesad")
def pulse_alone(_: Bench, person: Path) -> Figures:
    """Rows with a heart rate, from WESAD's pulse without its accelerometer."""
    yield (
        "usable rows",
        affectune.read({"ppg": load(person / "recording")[0]["ppg"]}).heart_rate.notna().mean(),
    )
