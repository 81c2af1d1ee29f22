"""The face through the whole product, with the starter model."""

import io
import json
import re
import weakref

import numpy as np
import pandas
import pytest
from PIL import Image

import affectune
from affectune import AffectuneError, Stream
from affectune.model.engines import ENGINES
from affectune.model.folder import Model
from helpers.faces import RATE, CameraRig, poses, sitting, write_video
from helpers.streams import numbers, push

pytestmark = pytest.mark.usefixtures("landmarker")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_smile_reads_as_pleasant_and_its_columns_come_last(data, tmp_path, cli, engine):
    video = write_video(tmp_path / "a.mp4", poses(data, ["neutral", "happy"]), RATE)
    rows = pandas.read_csv(io.StringIO(cli("run", f"face={video}", "--engine", engine).stdout))
    assert abs(rows.valence[4]) < 0.25 and rows.valence[10] > 0.5 and set(rows.signals) == {"face"}
    frame = affectune.read(f"face={video}", engine=engine)
    np.testing.assert_allclose(frame.face_valence, rows.valence, atol=1e-5)
    for table in (rows, frame):
        assert list(table)[7:11] == ["body_valence", "body_arousal", "signals", "utc"]
        assert list(table)[-2:] == ["face_valence", "face_arousal"]


def test_plain_faces_and_neutral_speech_read_as_no_feeling(data):
    model = Model()

    def valence(photograph):
        pictures = np.asarray(Image.open(photograph))[None].repeat(2 * RATE, axis=0)
        return affectune.read({"face": (pictures, RATE)}, model=model).valence.iloc[-1]

    people = sorted(data.glob("faces/london/p*"))[::4]
    plain, smiling = np.array(
        [[valence(each / f"{pose}.jpg") for each in people] for pose in ("neutral", "smiling")]
    )
    assert abs(plain.mean()) < 0.1 and (smiling > plain).mean() > 0.9
    assert affectune.read(f"face={data}/faces/speaking.mp4").valence.abs().max(skipna=False) < 0.25


def test_pushing_one_picture_at_a_time_or_all_gives_the_same_rows(data):
    frames = np.array(poses(data, ["neutral", "happy"], 2))[..., :1].repeat(3, axis=3).repeat(5, axis=0)
    with Stream() as stream:
        rows = []
        for frame in frames:
            stream.push("face", frame[..., 0], rate=5 * RATE)
            rows += stream.poll()
    whole = affectune.read({"face": (frames, np.arange(len(frames)) / (5 * RATE))})
    assert len(rows) == 7 and rows[-1].signals["face"] > 0.9
    np.testing.assert_allclose(numbers(rows)[:, 0], whole.valence, atol=1e-5)


@pytest.mark.parametrize(
    ("picture", "timing", "message"),
    [
        (np.zeros((48, 64, 3)), {"rate": 30}, "as uint8"),
        (np.zeros((3, 48, 64), np.uint8), {"rate": 30}, r"\(height, width, 3\)"),
        (np.zeros((48, 64, 3), np.uint8), {}, "give `rate`"),
    ],
)
def test_a_wrong_push_is_named(picture, timing, message):
    with Stream() as stream, pytest.raises(AffectuneError, match=message):
        stream.push("face", picture, **timing)


def test_the_face_leads_in_valence_and_the_voice_in_arousal(data):
    with Stream() as stream:
        stream.push("face", np.array(poses(data, ["happy"], 8)), rate=RATE)
        push(stream, 0, 8, only=["audio"])
        row = max(stream.poll(flush=True)[3:], key=lambda row: row.signals.get("audio", 0))
    voice, seen = np.array(row.encoders["voice"]), np.array(row.encoders["face"])
    valence_share, arousal_share = ([row.valence, row.arousal] - voice) / (seen - voice)
    assert valence_share > 0.7 and arousal_share < 0.2


def test_each_camera_is_read_as_its_owner(data, tmp_path):
    videos = [
        write_video(tmp_path / f"{each}.mp4", poses(data, [each]), RATE) for each in ("happy", "neutral")
    ]
    rows = affectune.read([f"face={videos[0]},person=ann", f"face={videos[1]},person=bob"])
    means = rows.groupby("person").valence.mean()
    assert means["ann"] > means["bob"] + 0.4


def test_a_calibration_holds_no_picture_and_needs_no_landmarker(data, tmp_path, quick_cli, home, monkeypatch):
    folder = sitting(data, tmp_path / "sitting")
    quick_cli("calibrate", "ann", folder, "--trust-ratings")
    [stored] = home.glob("people/ann/calibration-*")
    assert {path.suffix for path in stored.iterdir()} <= {".csv", ".npz", ".jsonl", ".json"}
    monkeypatch.delenv("AFFECTUNE_FACE_LANDMARKER")
    for cache in [*home.glob("people/ann/.heads*"), stored / "features.npz"]:
        cache.unlink()
    generic, tuned = (affectune.read(stored, name).query("rated_valence > 0") for name in (None, "ann"))
    # Their smile is a calm one, which no generic model would guess.
    assert generic.arousal.median() > 0 and tuned.arousal.median() < -0.3


def test_a_correction_teaches_the_face(data):
    frames = np.array(poses(data, ["neutral"], 12))
    with Stream() as stream:
        stream.push("face", frames[:32], rate=RATE)
        before = stream.poll()[-1]
        stream.rate(-0.8, -0.8)
        stream.push("face", frames[32:], rate=RATE)
        assert (
            "face" in stream.last_correction().examples and stream.poll()[-1].valence < before.valence - 0.3
        )


def test_a_live_run_replays_exactly_and_is_reported(data, tmp_path, quick_cli, monkeypatch):
    with CameraRig(tmp_path, poses(data, ["happy"])) as rig, Stream(record=tmp_path / "kept") as stream:
        live = []
        with affectune.open_sources([f"camera:{rig.path}"]) as source:
            for rows in stream.play(source.items()):
                live += rows
                if sum(row.valence is not None for row in live) > 3 or stream.time > 30:
                    break
    assert live[-1].valence > 0.5
    monkeypatch.delenv("AFFECTUNE_FACE_LANDMARKER")
    replayed = quick_cli("run", tmp_path / "kept", "--out", "jsonl").stdout.splitlines()
    again = np.array([json.loads(line)["valence"] for line in replayed], float)
    np.testing.assert_allclose(again[: len(live)], numbers(live)[:, 0], atol=1e-5)


def test_a_run_without_a_camera_loads_nothing_of_the_face(cli, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imports = cli("run", "sim,seconds=2").stderr
    assert not re.search(r"\b(av|PIL|ai_edge_litert|affectune\.\w+s\.face)\b", imports)
    loaded = []
    load = ENGINES["onnx"]
    monkeypatch.setitem(ENGINES, "onnx", lambda *arguments: loaded.append(1) or load(*arguments))
    model = weakref.ref(Model())
    assert len(loaded) == 2 and model() is None  # Its files are closed at once.


def test_the_starter_credits_fer_and_pools_none_of_it():
    assert not Model().pool("face") and b"FER-2013" in Model().read("NOTICE")
