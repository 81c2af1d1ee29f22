"""One way in for a trial table, the ASCERTAIN release and a corpus."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from affectune.core.errors import AffectuneError, log
from affectune.sources.files.study import PERSONALITY_FILE
from affectune_export.hypergraph.trials import Trials, TrialTable, read_trial_table, varies

# ASCERTAIN's.
MODALITIES = ("ECG", "GSR", "EEG", "EMO")
TRAITS = ("extraversion", "agreeableness", "conscientiousness", "emotional_stability", "openness")
MAX_FILE_BYTES = 256 << 20
Files = dict[str, Path | zipfile.Path]


def load_trials(path: str | Path, seconds: float | None = None, **reading: Any) -> TrialTable:
    """Read a study's trials and ratings.

    path: a trial table; the ASCERTAIN release's folder or zip; or a corpus, which is cut into trials.
    seconds: the length of a corpus's trials. By default they follow its clips or ratings.
    reading: a corpus's `rate` in hertz or its `time` columns; and `scale`, the ends of the rating scale.
        A corpus's ratings are mapped from that, and a table's only checked.
    """
    path = Path(path)
    if seconds is not None and not 1 <= seconds < 1e7:
        raise AffectuneError(f"a trial cannot last {seconds:g} seconds; give 1 or more")
    if release := _find_ascertain(path):
        table = _read_ascertain(release)
    elif path.is_dir():
        # Only a corpus needs the feature code, which is slow to import.
        from affectune_export.data.loading import load_corpus
        from affectune_export.hypergraph.cutting import cut_corpus

        table = cut_corpus(load_corpus(path, **reading), seconds, path / PERSONALITY_FILE)
    else:
        table = read_trial_table(path, reading.get("scale"))
    if not any(map(varies, [*table.trials.features.values(), table.trials.personality])):
        raise AffectuneError(
            f"{path} has no usable feature; give some that differ between trials, "
            "in columns named MODALITY.FEATURE, such as ecg.rate"
        )
    return table


def _find_ascertain(path: Path) -> Files:
    """Find its MATLAB files, by lower-case name, given their zip, folder, its parent or one of them."""
    files: Files = {}
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        archive = zipfile.ZipFile(path)
        small = [member.filename for member in archive.infolist() if member.file_size <= MAX_FILE_BYTES]
        files = {Path(name).name.lower(): zipfile.Path(archive, name) for name in small}
    elif path.is_dir() or (path.suffix.lower() == ".mat" and path.exists()):
        folder = path if path.is_dir() else path.parent
        found = [*folder.glob("*/*.mat"), *folder.glob("*.mat")]
        files = {file.name.lower(): file for file in found if file.stat().st_size <= MAX_FILE_BYTES}
    return {name: file for name, file in files.items() if name.startswith("dt_")}


def _read_ascertain(files: Files) -> TrialTable:
    reports = _variable(files, "SelfReports", "Ratings")
    if reports is None or reports.ndim != 3 or len(reports) < 2 or reports.dtype.kind not in "iuf":
        raise AffectuneError("ASCERTAIN needs Dt_SelfReports.mat, with Ratings of shape 5 x people x clips")
    _, people, clips = reports.shape
    features = {}
    for name in MODALITIES:
        if (cells := _variable(files, f"{name}Features")) is not None:
            features[name.lower()] = _stack(name, cells, people, clips)
    columns = [f"{name}.{at + 1}" for name, values in features.items() for at in range(values.shape[1])]
    if (traits := _variable(files, "Personality")) is not None:
        if traits.shape != (people, len(TRAITS)) or traits.dtype.kind not in "iuf":
            raise AffectuneError(f"Personality is not {people} x 5 numbers; take it from the release again")
        traits = traits.astype(float).repeat(clips, axis=0)
        columns += [f"personality.{trait}" for trait in TRAITS]
    trials = Trials(np.repeat([f"{person + 1:02}" for person in range(people)], clips), features, traits)
    # The release lists arousal first.
    ratings = reports[[1, 0]].reshape(2, -1).T.astype(float)
    return TrialTable.of(trials, [str(clip + 1) for clip in range(clips)] * people, ratings, columns)


def _variable(files: Files, stem: str, prefix: str = "") -> np.ndarray | None:
    """Read the first variable of Dt_STEM.mat whose name starts with `prefix`, or else with the stem."""
    if (file := files.get(f"dt_{stem.lower()}.mat")) is None:
        log.warning("ASCERTAIN: there is no Dt_%s.mat of up to %d MB", stem, MAX_FILE_BYTES >> 20)
        return None
    try:
        variables = loadmat(io.BytesIO(file.read_bytes()))
    except Exception as error:  # SciPy raises many kinds for a damaged file.
        raise AffectuneError(f"{file} cannot be read ({error}); take it from the release again") from error
    names = sorted(name for name in variables if name.startswith(prefix or stem))
    if not names:
        raise AffectuneError(f"{file} holds no {prefix or stem}; take it from the release again")
    return np.asarray(variables[names[0]])


def _stack(name: str, cells: np.ndarray, people: int, clips: int) -> np.ndarray:
    """Join one cell a person, of clips x features. An empty cell is a person without this modality."""
    blocks = [np.real(cell) for cell in cells.ravel()]
    shapes = {block.shape if block.dtype.kind in "iuf" else () for block in blocks if block.size}
    shape: tuple[int, ...] = shapes.pop() if len(shapes) == 1 else ()
    if len(blocks) != people or len(shape) != 2 or shape[0] != clips:
        raise AffectuneError(
            f"{name}Features is not {people} cells of {clips} equal rows; take it from the release again"
        )
    return np.vstack([block if block.size else np.full(shape, np.nan) for block in blocks]).astype(float)
