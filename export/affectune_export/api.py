"""A recording's features, for a researcher's own code."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from affectune.core.errors import AffectuneError, require
from affectune.features.bank import extract
from affectune.model.folder import Model
from affectune.sources.open import open_sources

if TYPE_CHECKING:
    from pandas import DataFrame


def features(
    source: str | Path | Sequence[str | Path],
    model: str | Path | None = None,
    rate: float | None = None,
    time: Sequence[str] = (),
) -> "DataFrame":
    """Give what the encoders see, row for row with `affectune.read`: `time`, then BLOCK.FEATURE columns.

    A block is NaN where its signal is unusable.

    source: anything that `affectune.read` takes from files.
    model: a model's folder, for its front ends. By default the starter.
    rate, time: samples a second for tables without times, or their time columns.
    """
    pandas = require("pandas", "pandas")
    with open_sources(source, rate=rate, time=time) as opened:
        if opened.live:
            raise AffectuneError("a live source never ends; save it with `affectune record` first")
        table = extract(opened.items(), Model(model).context)
    columns = {"time": table.times}
    for block, rows in table.features.items():
        values = np.where(rows.quality[:, None] > 0, rows.values, np.nan)
        columns |= {f"{block}.{name}": own for name, own in zip(table.columns[block], values.T, strict=True)}
    return pandas.DataFrame(columns)
