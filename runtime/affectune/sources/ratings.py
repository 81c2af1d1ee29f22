"""Reading a person's ratings."""

import csv
from pathlib import Path

import numpy as np

from affectune.labels import Labels
from affectune.signals import AXES


def read_labels(path: Path, scale: tuple[float, float] | None = None, utc: float | None = None) -> Labels:
    with Path(path).open() as text:
        rows = list(csv.DictReader(text))

    def column(name: str) -> np.ndarray:
        return np.array([float(row.get(name) or "nan") for row in rows])

    values = np.column_stack([column(axis) for axis in AXES])
    encoders = tuple(row["encoder"] for row in rows if "encoder" in row)
    if "start" in rows[0]:
        return Labels(column("start"), column("end"), values, encoders)
    times = column("time")
    return Labels(times - min(np.median(np.diff(times)), 10), times, values, encoders)
