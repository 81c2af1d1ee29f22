"""One way in for a trial table, the ASCERTAIN release and a corpus."""

from collections.abc import Sequence
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune_export.hypergraph.ascertain import find_release, read_release
from affectune_export.hypergraph.personality import read_personalities
from affectune_export.hypergraph.table import TrialTable, read_table
from affectune_export.hypergraph.trials import varies


def load_trials(
    path: str | Path,
    seconds: float | None = None,
    rate: float | None = None,
    scale: tuple[float, float] | None = None,
    time: Sequence[str] = (),
) -> TrialTable:
    """`seconds`, `rate` and `time` are for a corpus. A table's ratings are only checked against `scale`."""
    path = Path(path)
    if seconds is not None and not 1 <= seconds < 1e7:
        raise AffectuneError(f"a trial cannot last {seconds:g} seconds; give 1 or more")
    table = _read(path, seconds, rate, scale, time)
    if not any(map(varies, [*table.trials.features.values(), table.trials.personality])):
        raise AffectuneError(
            f"{path} has no usable feature; give some that differ between trials, "
            "in columns named MODALITY.FEATURE, such as ecg.rate"
        )
    return table


def _read(
    path: Path,
    seconds: float | None,
    rate: float | None,
    scale: tuple[float, float] | None,
    time: Sequence[str],
) -> TrialTable:
    if release := find_release(path):
        return read_release(release)
    if not path.is_dir():
        return read_table(path, scale)
    # Only a corpus needs the feature code, which is slow to import.
    from affectune_export.data.loading import load_corpus
    from affectune_export.hypergraph.cutting import cut_corpus

    corpus = load_corpus(path, rate, scale, time=time)
    return cut_corpus(corpus, seconds, read_personalities(path, corpus))
