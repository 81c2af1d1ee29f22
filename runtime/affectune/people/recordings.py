"""A stored recording's features: as they were kept if they still hold, else from its signals."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from affectune.core.drafts import publish
from affectune.core.errors import AffectuneError
from affectune.core.files import make_private, write_atomic
from affectune.core.labels import Labels, labels_csv
from affectune.features.bank import feature_tables
from affectune.features.catalogue import EXTRACTORS, extractor_of, version_of
from affectune.features.extractor import Context
from affectune.features.table import FeatureTable, join
from affectune.people.pieces import excerpt, read_pieces
from affectune.people.store import FEATURES_FILE, LABELS_FILE


def read_recording(
    folder: Path,
    rate: float | None = None,
    scale: tuple[float, float] | None = None,
    context: Context | None = None,
    whole: bool = True,
    span: float | None = None,
    time: Sequence[str] = (),
) -> tuple[FeatureTable, Labels | None]:
    """Where the signals were not kept, it gives those of the stored blocks that are still current.

    Unless `whole`, a long recording gives only an excerpt of what is rated.
    """
    from affectune.sources.files.ratings import read_labels
    from affectune.sources.open import open_sources

    def gathered(tables: Iterable[FeatureTable], labels: Labels | None) -> tuple[FeatureTable, Labels | None]:
        return join(list(tables)) if whole else excerpt(tables, labels), labels

    context = context or Context()
    stored, damage = None, None
    if (folder / FEATURES_FILE).is_file():
        try:
            stored = gathered(read_pieces(folder), read_labels(folder / LABELS_FILE))
        except AffectuneError as error:
            damage = error
    if stored and _current_blocks(stored[0], context).items() <= stored[0].versions.items():
        return stored
    try:
        with open_sources([str(folder)], rate=rate, scale=scale, span=span, time=time) as source:
            return gathered(feature_tables(source.items(), context), source.labels())
    except AffectuneError as error:
        if not stored:
            raise damage or error from None
    table, labels = stored
    outdated = [name for name, version in table.versions.items() if version_of(name) not in (None, version)]
    return table.without(outdated), labels


def merge_recording(new: Path, stored: Path, new_is_newer: bool = False) -> None:
    """Two recordings of the same signals become one. Where their ratings overlap, the newer hold."""
    from affectune.sources.files.ratings import read_labels

    files = stored / LABELS_FILE, new / LABELS_FILE
    if all(file.is_file() for file in files) and files[0].read_bytes() != files[1].read_bytes():
        older, newer = files if new_is_newer else sorted(files, key=os.path.getmtime)
        changed = newer.stat().st_mtime
        write_atomic(files[0], labels_csv(read_labels(older).then(read_labels(newer))), private=True)
        os.utime(files[0], (changed, changed))
    # Pieces of features from two recordings may be cut at other rows, so they are never mixed.
    has_features = (stored / FEATURES_FILE).exists()
    for part in sorted(new.iterdir()):
        if not (stored / part.name).exists() and not (has_features and part.match("features.*.npz")):
            make_private(part)
            publish(part, stored / part.name)


def _current_blocks(table: FeatureTable, context: Context) -> dict[str, int | str]:
    """The blocks, with their versions, that the signals behind a table would give today."""
    extractors = set(map(extractor_of, table.features))
    blocks: dict[str, int | str] = {
        name: front_end.version
        for name, front_end in context.front_ends.items()
        if extractor_of(name) in extractors
    }
    for name in extractors & EXTRACTORS.keys():
        blocks |= EXTRACTORS[name].versions
    return blocks
