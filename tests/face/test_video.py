"""Faces in video files."""

import numpy as np
import pytest
from PIL import Image

from affectune import AffectuneError, open_sources
from affectune.core.face import COLUMNS
from affectune.features.bank import extract
from helpers.faces import alive, face, mark_as_upright_phone, scene, write_video
from helpers.reading import read, refusal, table, zipped

pytestmark = pytest.mark.usefixtures("landmarker")
SMILE, TURNED = COLUMNS.index("mouthSmileLeft"), 539


def given(*specs):
    with open_sources(list(map(str, specs))) as source:
        return set(source.signals)


def reasons(*specs):
    with open_sources(list(map(str, specs))) as source:
        return list(extract(source.items()).features["face"].reasons)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mjpeg"), ("a.mov", "mpeg4")])
def test_a_face_is_looked_at_three_times_a_second(data, tmp_path, name, codec):
    frames = alive(scene(face(data)), 20) + alive(scene(face(data, "happy")), 20)
    times, values = read(f"face={write_video(tmp_path / name, frames, 20, codec=codec)}")["face"]
    np.testing.assert_allclose(times, [0, 0.25, 0.5, 1, 1.25, 1.5])
    assert values[:3, SMILE].max() < 0.1 and values[3:, SMILE].min() > 0.5


def test_a_phones_rotation_and_variable_rate_are_honoured(data, tmp_path):
    frames = alive(scene(face(data)), 20) + alive(scene(face(data, "happy")), 8)
    stamps = [*np.arange(20) / 20, *(1 + np.arange(8) / 2)]
    path = write_video(tmp_path / "a.mp4", [np.rot90(frame) for frame in frames], times=stamps)
    times, values = read(f"face={mark_as_upright_phone(path)}")["face"]
    np.testing.assert_allclose(times, [0, 0.25, 0.5, *stamps[20:]])
    assert ((values[:, SMILE] > 0.5) == (times >= 1)).all() and (values[:, 0] == 1).all()


def test_each_fault_has_its_reason_and_the_face_is_found_again(data, tmp_path):
    one = scene(face(data))
    scenes = {
        "no face": scene(),
        "several faces": scene(face(data), face(data, "happy")),
        "too dark": one // 16,
        "turned away": scene(face(data, number=TURNED)),
    }
    frames = [frame for each in scenes.values() for frame in alive(one, 8) + alive(each, 8)]
    found = reasons(f"face={write_video(tmp_path / 'a.mp4', [*frames, *alive(one, 9)], 4)}")
    assert found[2::4] == [reason for fault in scenes for reason in ("", fault)] + [""]


def test_a_small_face_and_a_frozen_one_are_withheld(data, tmp_path):
    small = alive(scene(face(data, side=26), size=(64, 64)), 12)
    assert set(reasons(f"face={write_video(tmp_path / 'small.mp4', small)}")) == {"too small"}
    frozen = reasons(f"face={write_video(tmp_path / 'a.avi', [scene(face(data))] * 60, codec='mjpeg')}")
    assert frozen[:4] == [""] * 4 and frozen[-1] == "frozen picture"


def test_what_only_the_mesh_takes_for_a_face_is_let_go(data, tmp_path):
    # It moves off until it is too small for the detector, which the mesh does not mind.
    scenes = [scene(face(data, side=side), size=(1280, 270)) for side in (240, 200, 165, 135, 110, 90, 75)]
    frames = [frame for each in scenes for frame in alive(each, 2)] + alive(scenes[-1], 28)
    found = reasons(f"face={write_video(tmp_path / 'a.mp4', frames, 4)}")
    assert found[:8] == [""] * 8 and found[-4:] == ["no face"] * 4


def test_of_several_faces_none_is_measured(data, tmp_path):
    path = write_video(tmp_path / "a.mp4", alive(scene(face(data), face(data, "happy")), 12))
    values = read(f"face={path}")["face"][1]
    assert (values[:, 0] == 2).all() and np.isnan(values[:, SMILE:]).all()


def test_faces_are_read_only_where_the_video_is_named_so(data, tmp_path):
    (folder := tmp_path / "day").mkdir()
    talk = write_video(folder / "talk.mp4", alive(scene(face(data)), 12), sound=True)
    table(folder / "hr.csv", "time,hr", [0, 1, 2], [70, 71, 72])
    table(folder / "face.csv", "time,AU01", [0, 1, 2], [0, 1, 0])
    assert given(talk) == {"audio"} and given(folder) == {"hr"}
    assert given(f"face={talk}") == {"face"} and given(talk, f"face={talk}") == {"audio", "face"}
    assert "face.features=FILE" in refusal(f"face={folder}/face.csv")
    named = talk.rename(folder / "Face.MP4")
    assert given(folder) == given(zipped(tmp_path / "day.zip", folder)) == {"hr", "face"}
    assert given(named) == {"audio", "face"}


def test_without_the_landmarker_a_folders_other_signals_are_read(data, tmp_path, monkeypatch, caplog):
    video = write_video(tmp_path / "face.mp4", alive(scene(face(data)), 12), sound=True)
    table(tmp_path / "hr.csv", "time,hr", [0, 1, 2], [70, 71, 72])
    monkeypatch.delenv("AFFECTUNE_FACE_LANDMARKER")
    assert given(tmp_path) == {"hr"} and "affectune fetch face" in caplog.text
    assert given(video) == {"audio"}


def test_a_recording_holds_measures_and_no_picture(data, tmp_path, quick_cli, monkeypatch):
    video = write_video(tmp_path / "a.mp4", alive(scene(face(data)), 12) + alive(scene(), 12))
    quick_cli("record", tmp_path / "kept", f"face={video}")
    assert {path.name for path in (tmp_path / "kept").iterdir()} == {"events.jsonl", "face.csv"}
    original = read(f"face={video}")["face"]
    monkeypatch.delenv("AFFECTUNE_FACE_LANDMARKER")
    np.testing.assert_equal(read(tmp_path / "kept")["face"], original)
    assert "unusable: no face" in quick_cli("inspect", tmp_path / "kept").stdout


def test_what_is_no_whole_video_is_named(data, tmp_path, caplog):
    whole = write_video(tmp_path / "a.mkv", alive(scene(face(data)), 60)).read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: 2 * len(whole) // 3])
    assert 0 < read(f"face={tmp_path}/cut.mkv")["face"][0][-1] < 4.5 and "cut off" in caplog.text
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.mkv\n")
    assert "cannot read" in refusal(f"face={tmp_path}/list.mp4")
    Image.fromarray(scene(face(data))).save(tmp_path / "photo.jpg")
    for name in (tmp_path / "photo.jpg", write_video(tmp_path / "bare.h264", alive(scene(), 5))):
        with pytest.raises(AffectuneError, match="save it as MP4"):
            read(f"face={name}")
