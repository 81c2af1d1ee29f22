import os

import numpy as np
import pytest

from affectune.core.errors import AffectuneError
from affectune.model.folder import Model
from affectune.stream.stream import Stream
from affectune_export.data import muse
from affectune_export.data.corpus import seen_by
from affectune_export.training.settings import read_settings
from affectune_export.training.train import train
from helpers import rigs
from helpers.corpora import TINY_SETTINGS, feeling, shown, write_muse


@pytest.mark.parametrize(
    ("header", "separator"), [("Id,Proposal", ","), ("subject_id,split", ";"), ("", ", ")]
)
def test_test_people_are_known_by_prefix_and_their_parts_come_in_order(tmp_path, header, separator):
    path = write_muse(tmp_path) / muse.PARTITION
    path.write_text(path.read_text().replace("Id,Proposal", header).replace(",", separator))
    everyone, parts = muse.read_partition(tmp_path)
    assert [entry.id for entry in everyone] == ["1", "2", "3", "4"]
    assert [entry[1:] for entry in parts] == [(person, role) for person in ("12", "7") for role in muse.ROLES]


def test_features_and_labels_join_by_row_and_hidden_labels_are_absent(tmp_path):
    write_muse(tmp_path)
    _, second, test = muse.load_people(
        tmp_path, muse.read_partition(tmp_path)[1], muse.feature_sets(tmp_path)
    )["7"]
    ratings = feeling(110, 7)
    assert second.ratings() == pytest.approx(ratings[40:80], abs=1e-5)
    assert second.features["faus.features"].values == pytest.approx(shown(ratings, 4, 7)[40:80], abs=1e-5)
    assert test.labels is None and len(test.times) == 30


def test_three_biosignal_folders_are_one_set(tmp_path):
    write_muse(tmp_path, sets=(("BPM", 1), ("ECG", 1), ("resp", 1)))
    assert muse.load_muse(tmp_path)["1"][0].columns == {
        "biosignals.features": ("BPM.c0", "ECG.c0", "resp.c0")
    }


@pytest.mark.parametrize("row", ["5,training", "../5,train"])
def test_a_bad_partition_row_is_named(tmp_path, row):
    with (write_muse(tmp_path) / muse.PARTITION).open("a") as file:
        file.write(row + "\n")
    with pytest.raises(AffectuneError, match="line 12"):
        muse.read_partition(tmp_path)


def test_a_model_trained_on_muse_knows_no_test_person_takes_vectors_and_refuses_a_microphone(
    tmp_path, cli, quick_cli
):
    folder, model = write_muse(tmp_path / "muse", sets=(("w2v-msp", 6),)), tmp_path / "model"
    (tmp_path / "tiny.toml").write_text(TINY_SETTINGS)
    train([folder], model, read_settings(tmp_path / "tiny.toml"))
    sets, (training, tested) = muse.feature_sets(folder), muse.read_partition(folder)
    everyone = muse.load_people(folder, [*training, *tested], sets)
    assert seen_by(Model(model), everyone) == ["1", "2", "3", "4"]

    ratings = feeling(110, 7)
    with Stream(model=model) as stream:
        stream.push("w2v-msp.features", shown(ratings, 6, 7), times=np.arange(1, 111) / 2)
        rows = stream.poll(flush=True)
    assert np.corrcoef([row.valence for row in rows], ratings[:, 0])[0, 1] > 0.5
    # With the test labels hidden, the first part calibrates and the second is scored.
    scored = quick_cli("evaluate", folder, "--model", model, "--out", tmp_path / "report").stdout
    assert "That is for 2 people and 4 ratings" in " ".join(scored.split())
    assert "2 to calibrate (20 s), and 2 to score" in " ".join(scored.split())

    with rigs.VirtualMicrophone(tmp_path / "mic") as microphone:
        refusal = cli("run", "mic", "--model", model, fails=True, env=os.environ | microphone.env).stderr
    assert "reads w2v-msp.features, not audio" in refusal
