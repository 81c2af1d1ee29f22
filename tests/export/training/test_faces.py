"""Training and evaluating on videos, and on a user's own `face.features` beside the starter's `face`."""

import affectune
import affectune_export
from affectune.model.folder import Model
from helpers.corpora import write_recording
from helpers.faces import sitting

QUICK = {"steps": 25, "folds": 2}


def test_a_users_own_face_features_take_the_name_as_they_always_did(tmp_path):
    corpus = tmp_path / "study"
    for seed in range(4):
        write_recording(corpus / f"p{seed}" / "day", seed)
    model = affectune_export.train(corpus, tmp_path / "model", {**QUICK, "width": 4}, start="starter")
    assert list(Model(model).encoders["face"].columns) == ["face.features"]
    write_recording(tmp_path / "stranger", 9)
    rows = affectune.read(tmp_path / "stranger", model=model)
    assert list(rows)[9:12] == ["face_valence", "face_arousal", "signals"] and rows.face_valence.notna().any()


def test_videos_are_trained_on_evaluated_and_reported(data, landmarker, tmp_path, quick_cli):
    for person, rounds in (("ann", 1), ("bob", 2)):
        for part in ("calibration", "test"):
            # Measured once, as a study that keeps no pictures would.
            video = tmp_path / "videos" / person
            video = video if video.exists() else sitting(data, video, rounds)
            quick_cli("record", tmp_path / "study" / person / part, video)
    model = affectune_export.train(tmp_path / "study", tmp_path / "model", QUICK, start="starter")
    assert list(Model(model).encoders["face"].columns) == ["face"]
    assert "generic" in quick_cli("evaluate", "study", "--model", "starter", cwd=tmp_path).stdout
    quick_cli("report", "videos/ann", "--out", "ann.html", cwd=tmp_path)
    assert "face" in (tmp_path / "ann.html").read_text().lower()
