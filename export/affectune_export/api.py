"""Features and training, for a researcher's own code."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
    """What a model's encoders see, row for row with `affectune.read`: `time`, then BLOCK.FEATURE columns.

    A block is NaN where its signal is unusable.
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


def train(
    corpora: str | Path | Sequence[str | Path],
    out: str | Path,
    settings: Mapping[str, Any] | None = None,
    *,
    start: str | Path | None = None,
    force: bool = False,
    rate: float | None = None,
    scale: tuple[float, float] | None = None,
    span: float | None = None,
    time: Sequence[str] = (),
) -> Path:
    """As `affectune train`. `settings` are the keys of its TOML file, and `start` is its `--from`."""
    for module in ("torch", "onnx", "ai_edge_litert", "scipy"):
        require(module, "train")
    from affectune_export.training import train as training

    folders = [Path(each) for each in ([corpora] if isinstance(corpora, str | Path) else corpora)]
    training.train(folders, Path(out), settings or {}, force, rate, scale, start, span, time)
    return Path(out)
