"""Reading a corpus, in our layout or in MuSe's.

`context` is a model's, and brings its front ends. `reading` holds the options of `open_sources` that say how
files are read: `rate`, `time`, `scale` and `span`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from affectune.core.errors import AffectuneError, log, require
from affectune.features.bank import extract
from affectune.features.extractor import Context
from affectune.model.folder import Model
from affectune.people.recordings import read_recording
from affectune.sources.files.roles import unread_said_once
from affectune.sources.files.study import list_corpus
from affectune.sources.open import open_sources
from affectune_export.data.corpus import Corpus, RatedRecording, corpus_of, mark_counters, recordings_in
from affectune_export.data.muse import is_muse, load_muse
from affectune_export.progress import progress

if TYPE_CHECKING:
    from pandas import DataFrame

UNREADABLE = "Left out, as a recording could not be read"


def load_recording(path: Path, context: Context | None = None, **reading: Any) -> RatedRecording:
    """Compute one recording's features, and read its ratings."""
    table, labels = read_recording(path, context=context, **reading)
    return RatedRecording(**vars(table), name=path.name, path=path, labels=labels, reading=reading)


@unread_said_once()
def load_corpus(
    folder: Path, context: Context | None = None, lenient: bool = False, **reading: Any
) -> Corpus:
    """Load every person's recordings; some must have ratings. If `lenient`, name the unreadable and go on."""
    if is_muse(folder):
        return load_muse(folder)
    corpus: Corpus = {}
    for person, paths in progress(list_corpus(folder, unreadable=lenient).items(), "Features"):
        for path in paths:
            try:
                corpus[person] = [*corpus.get(person, []), load_recording(path, context, **reading)]
            except (AffectuneError, OSError) as error:
                if not lenient:
                    raise
                log.warning("%s: %s (%s)", UNREADABLE, person, error)
    if not corpus:
        raise AffectuneError(f"no recording in {folder} could be read; see the lines above")
    if not any(recording.labels for recording in recordings_in(corpus)):
        raise AffectuneError(
            f"{folder} has no ratings; put a labels.csv in each recording, "
            "or one with a `participant` column at the top"
        )
    return mark_counters(corpus)


def load_corpora(folders: Sequence[Path], context: Context | None = None, **reading: Any) -> Corpus:
    """Load several corpora as one, whose people are named CORPUS/PERSON."""
    joined: Corpus = {}
    for number, folder in enumerate(folders, 1):
        name = folder.resolve().name
        if name in map(corpus_of, joined):
            name += f"-{number}"
        joined |= {f"{name}/{person}": own for person, own in load_corpus(folder, context, **reading).items()}
    return joined


def features(
    source: str | Path | Sequence[str | Path], model: str | Path | None = None, **reading: Any
) -> "DataFrame":
    """Give what the encoders see, row for row with `affectune.read`: `time`, then BLOCK.FEATURE columns.

    A block is NaN where its signal is unusable.

    source: anything that `affectune.read` takes from files.
    model: a model's folder, for its front ends. By default the starter.
    rate, time: samples a second for tables without times, or their time columns.
    """
    pandas = require("pandas", "pandas")
    with open_sources(source, **reading) as opened:
        if opened.live:
            raise AffectuneError("a live source never ends; save it with `affectune record` first")
        table = extract(opened.items(), Model(model).context)
    columns = {"time": table.times}
    for block, rows in table.features.items():
        values = np.where(rows.quality[:, None] > 0, rows.values, np.nan)
        columns |= {f"{block}.{name}": own for name, own in zip(table.columns[block], values.T, strict=True)}
    return pandas.DataFrame(columns)
