import numpy as np
import pytest

from affectune.core.errors import AffectuneError
from affectune.head.scores import ccc
from affectune_export.evaluation.paper import run_experiments
from affectune_export.evaluation.published import Search
from affectune_export.reports.report import ResultTable
from affectune_export.workers import Tasks
from helpers.corpora import feeling, write_muse

SEARCH = Search((8,), (1,), (0.03,), tuning_rates=(0.03,), distances=("dot",), neighbours=(1, 2), epochs=3)


def tasks_in(folder):
    return Tasks(1, folder, folder / "progress")


def run_paper(folder, features=()):
    tables = run_experiments(folder, features, SEARCH, tasks_in(folder))
    parts = tables.report("").sections[1].parts
    found = {part.title.split(":")[0]: part.rows for part in parts if isinstance(part, ResultTable)}
    return found, dict(tables.predictions(folder))


def column(cells, name):
    return np.array([row[cells[0].index(name)] for row in cells[1:]], float)


def test_test_labels_are_scored_when_present_and_choose_nothing(tmp_path):
    tables, files = run_paper(write_muse(tmp_path / "open", hidden=False))
    blind, blind_files = run_paper(write_muse(tmp_path / "hidden"), ["faus"])
    assert blind_files == {name: files[name] for name in blind_files} and len(blind_files) == 3
    assert np.isnan(blind["Table IV"][0][2]) and blind["Table IV"][0][1] == tables["Table IV"][0][1]

    arousal = np.concatenate([feeling(110, person)[80:, 1] for person in (12, 7)])
    for table, at, name in (
        ("Table III", 2, "faus.generic"),
        ("Table IV", 2, "faus.fine-tuning"),
        ("Table V", 4, "faus.dwa-dot"),
        ("Table VI", 2, "faus+w2v-msp.fused-fine-tuning"),
    ):
        expected = ccc(column(files[f"{name}.csv"], "physio-arousal"), arousal)
        assert tables[table][0][at] == pytest.approx(expected, abs=1e-4)

    own = [column(files[f"{name}.fine-tuning.csv"], "physio-arousal") for name in ("faus", "w2v-msp")]
    weighted = np.average(own, axis=0, weights=[max(row[1], 1e-6) for row in tables["Table IV"]])
    together = files["faus+w2v-msp.fused-fine-tuning.csv"]
    assert column(together, "physio-arousal") == pytest.approx(weighted, abs=1e-5)
    assert column(together, "timestamp").tolist() == 2 * list(range(40_000, 55_000, 500))


def test_a_missing_file_or_set_is_named_before_any_training(tmp_path):
    (write_muse(tmp_path) / "feature_segments" / "w2v-msp" / "7_test.csv").unlink()
    with pytest.raises(AffectuneError, match=r"7_test\.csv is missing"):
        run_experiments(tmp_path, (), SEARCH, tasks_in(tmp_path))
    with pytest.raises(AffectuneError, match="choose from faus, w2v-msp"):
        run_experiments(tmp_path, ["vit"], SEARCH, tasks_in(tmp_path))
