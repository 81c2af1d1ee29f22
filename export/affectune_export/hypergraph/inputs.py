"""One way in for a trial table, the ASCERTAIN release and a corpus."""

from pathlib import Path

from affectune.errors import AffectuneError
from affectune_export.hypergraph.ascertain import find_release, read_release
from affectune_export.hypergraph.table import TrialTable, read_table


def load_trials(
    path: str | Path,
    seconds: float | None = None,
    rate: float | None = None,
    scale: tuple[float, float] | None = None,
) -> TrialTable:
    """The options are a corpus's: the length of a trial, and `--rate` and `--scale` as for any recording."""
    path = Path(path)
    if seconds is not None and not 1 <= seconds < 1e7:
        raise AffectuneError(f"a trial cannot last {seconds:g} seconds; give 1 or more")
    if release := find_release(path):
        return read_release(release)
    if not path.is_dir():
        return read_table(path)
    # Only a corpus needs the feature code, which is slow to import.
    from affectune_export.corpus import load_corpus
    from affectune_export.hypergraph.cutting import cut_corpus

    return cut_corpus(load_corpus(path, rate, scale), seconds)
