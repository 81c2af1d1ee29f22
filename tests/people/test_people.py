import json
import os
import shutil
import stat
import unicodedata
import zipfile

import numpy as np
import pytest
import soundfile

from affectune import AffectuneError, Labels, Stream
from affectune.core.items import Samples, Tick
from affectune.model.files import MANIFEST, seal
from affectune.model.folder import STARTER
from affectune.people import archive
from affectune.people.recordings import EXCERPT_ROWS, read_recording
from affectune.people.store import Person, list_people
from affectune.sources.files.ratings import read_labels
from affectune.sources.sim import SimulatedWearer
from helpers.streams import calibrate, contents, numbers, push, read, signals


def test_calibrating_again_adds_but_the_same_signals_count_once():
    assert calibrate(seconds=30).heads["body"].seconds[0] == 30
    assert calibrate(seconds=30).heads["body"].seconds[0] == 30
    assert calibrate(seconds=20, start=300).heads["body"].seconds[0] == pytest.approx(50, abs=1)


def test_sound_that_comes_again_beside_another_signal_counts_once():
    for wanted in (["audio"], ["audio", "eda"]):
        with Stream() as stream, stream.calibrate("ann", True) as calibration:
            push(stream, 0, 30, only=wanted)
            assert 25 < calibration.finish(SimulatedWearer().labels(30)).heads["voice"].seconds[0] <= 30
    assert len(Person("ann").recordings()) == 2


def test_new_ratings_of_the_same_signals_replace_only_those_that_they_overlap():
    def rated(start, end, value):
        with Stream() as stream, stream.calibrate("ann", True) as calibration:
            for item in SimulatedWearer().items(30):
                stream.feed(item)
            return calibration.finish(Labels([start], [end], [value])).heads["body"].quadrants

    rated(0, 20, (0.5, 0.5))
    assert rated(10, 30, (-0.5, -0.5)).tolist() == [[19.5, 0], [0, 10]]


@pytest.mark.parametrize("features_only", [False, True])
def test_a_person_is_private_and_holds_sound_only_unless_told_not_to(home, features_only):
    calibrate(seconds=20, features_only=features_only)
    assert bool(list(home.rglob("audio.*"))) != features_only
    assert not [path for path in home.rglob("*") if stat.S_IMODE(path.stat().st_mode) & 0o077]


@pytest.mark.parametrize("name", ["", "..", "../ann", "a/b", ".ann", "ann\n", "a" * 65, "-x", "a\\b", "*"])
def test_a_name_cannot_leave_the_folder(name):
    with pytest.raises(AffectuneError, match="cannot be a person's name"):
        Person(name)


def test_a_new_model_refits_from_the_recordings(home, tmp_path):
    calibrate()
    manifest = json.loads((STARTER / MANIFEST).read_text())
    manifest["encoders"]["voice"]["hyperparameters"]["length_scale"] = 0.3
    seal(tmp_path / "new", manifest, {name: (STARTER / name).read_bytes() for name in manifest["files"]})
    refitted = numbers(read("ann", model=tmp_path / "new"))
    calibrate("bob", model=tmp_path / "new")
    np.testing.assert_allclose(refitted, numbers(read("bob", model=tmp_path / "new")), atol=1e-6)
    assert np.abs(refitted - numbers(read("ann"))).max() > 0.02


def test_damaged_caches_are_made_again_from_the_signals(home):
    calibrate(features_only=False)
    before = numbers(read("ann"))
    for path in home.rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:100])
    np.testing.assert_allclose(numbers(read("ann")), before, atol=1e-4)


def test_a_recording_that_cannot_be_used_is_named_at_every_start(home, caplog):
    calibrate()
    before = numbers(read("ann"))
    [whole] = Person("ann").recordings()
    (shutil.copytree(whole, whole.with_name("broken")) / "features.npz").write_bytes(b"")
    for _ in range(2):
        np.testing.assert_allclose(numbers(read("ann")), before, atol=1e-6)
    assert caplog.text.count("recording broken is left out") == 2


def test_a_person_is_listed_shown_moved_and_deleted(quick_cli, home, tmp_path):
    calibrate("Zoë K.2", seconds=20, features_only=False)
    before = numbers(read("Zoë K.2"))
    assert quick_cli("people", "list").stdout == "Zoë K.2\t1 recording\n"
    assert "audio.wav" in quick_cli("people", "show", "Zoë K.2").stdout
    quick_cli("people", "export", "Zoë K.2", tmp_path / "z.zip")
    assert "--force" in quick_cli("people", "export", "Zoë K.2", tmp_path / "z.zip", fails=True).stderr
    assert "--merge" in quick_cli("people", "import", tmp_path / "z.zip", fails=True).stderr
    Person("Zoë K.2").draft().joinpath("audio.wav").write_bytes(b"left by a power cut")
    quick_cli("people", "delete", "Zoë K.2")
    assert list(home.rglob("*")) == [home / "people"]
    quick_cli("people", "import", tmp_path / "z.zip")
    np.testing.assert_allclose(numbers(read("Zoë K.2")), before, atol=1e-6)


@pytest.mark.parametrize(
    "member", ["../out/x", "/etc/x", "a/../../x", "a\\..\\x/y", "a/.b/c", "a//b", "big/file"]
)
def test_an_archive_cannot_reach_outside_or_fill_the_disk(member, home, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "bad.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("person.json", '{"format": 1, "name": "ann"}')
        file.writestr(member, "0" * (2000 if member == "big/file" else 1))
    with pytest.raises(AffectuneError, match=r"it holds|unpacks to over"):
        archive.import_person(tmp_path / "bad.zip", None, False)
    assert not contents(home)


@pytest.mark.parametrize("name", ["सीता", "น้ำฝน", "क्\u200dषमा", "李雷", "O'Neil"])
def test_a_name_may_be_in_any_script(name):
    calibrate(name, seconds=10)
    assert [person.name for person in list_people()] == [name]
    assert Person(unicodedata.normalize("NFD", name)).recordings()


def test_an_export_holds_subfolders_and_the_persons_own_files(tmp_path):
    calibrate(seconds=10)
    ann = Person("ann")
    (ann.recordings()[0] / "wristband" / "raw").mkdir(parents=True)
    (ann.recordings()[0] / "wristband" / "raw" / "10:30 notes.txt").write_text("left wrist")
    (ann.folder / "consent.txt").write_text("yes")
    archive.export_person(ann, tmp_path / "ann.zip")
    copy = archive.import_person(tmp_path / "ann.zip", "bob", False)
    visible = {path: content for path, content in contents(ann.folder).items() if path.name[0] != "."}
    assert contents(copy.folder) == visible


@pytest.mark.parametrize("zip_is_newer", [True, False])
def test_in_a_merge_the_newer_ratings_win(zip_is_newer, tmp_path):
    calibrate(seconds=10)
    ann = Person("ann")
    labels = ann.recordings()[0] / "labels.csv"

    def rate(value, at):
        labels.write_text(f"start,end,valence,arousal\n0,10,{value},{value}\n")
        os.utime(labels, (at, at))

    rate(0.5, 1_700_000_000.5 if zip_is_newer else 1_699_999_999.5)
    archive.export_person(ann, tmp_path / "ann.zip")
    rate(-0.5, 1_700_000_000)
    for _ in range(2):
        archive.import_person(tmp_path / "ann.zip", None, True)
        assert read_labels(labels).at(np.array([5.0]))[0, 0] == (0.5 if zip_is_newer else -0.5)


def test_a_merge_keeps_two_recordings_that_only_share_a_name(tmp_path):
    (monday := Person("ann").folder / "monday").mkdir(parents=True)
    (monday / "eda.csv").write_text("there")
    archive.export_person(Person("ann"), tmp_path / "ann.zip")
    (monday / "eda.csv").write_text("here")
    for _ in range(2):
        ann = archive.import_person(tmp_path / "ann.zip", None, True)
        assert [(path / "eda.csv").read_text() for path in ann.recordings()] == ["here", "there"]


def calibrate_skin(times, labels, features_only=True):
    with Stream() as stream, stream.calibrate("ann", features_only) as calibration:
        for part in np.split(times, np.flatnonzero(np.diff(times // 300)) + 1):
            stream.feed(Samples("eda", part, 3 + np.sin(part / 7) / 4))
            stream.feed(Tick(part[-1]))
        calibration.finish(labels)
        return calibration.stored


def test_a_long_calibration_is_stored_whole_and_fitted_from_an_excerpt():
    starts = np.arange(0, 3000, 20)
    labels = Labels(starts, starts + 20, np.random.default_rng(0).uniform(-1, 1, (len(starts), 2)))
    stored = calibrate_skin(np.arange(1, 12_001) / 4, labels)
    assert read_recording(stored)[0].times.tolist() == (np.arange(1, 6001) / 2).tolist()
    times = read_recording(stored, whole=False)[0].times
    assert len(times) <= EXCERPT_ROWS and times[0] < 60 and times[-1] > 2940


def test_a_gap_of_days_costs_no_rows():
    later = 13 * 86_400
    labels = Labels([0, later], [50, later + 50], [(0.5, 0.5), (-0.5, -0.5)])
    stored = calibrate_skin(np.r_[np.arange(1, 201), np.arange(1, 201) + 4 * later] / 4, labels, False)
    table, _ = read_recording(stored)
    assert len(table.times) < 2000 and table.features["skin"].quality[table.times > later].sum() > 90


@pytest.mark.parametrize("pause", [0, 100])
def test_of_an_interview_only_the_rated_voice_is_stored(pause):
    sound, rate = signals()["audio"]
    # The interviewer speaks for the ten seconds between these, in which only the body is rated.
    starts = np.array([0, 10 + pause, 20 + pause])
    labels = Labels(starts, starts + 10, [(0.5, 0.5), (0, 0), (-0.5, -0.5)], ("", "body", ""))
    with Stream() as stream, stream.calibrate("ann") as calibration:
        for start, part in zip(starts, np.split(sound, 3), strict=True):
            stream.push("audio", part, start, rate)
        calibration.finish(labels, trust_ratings=True)
    kept, _ = soundfile.read(calibration.stored / "audio.wav", dtype="float32")
    np.testing.assert_array_equal(kept, np.where(np.arange(len(sound)) // (10 * rate) == 1, 0, sound))
    table, _ = read_recording(calibration.stored)
    theirs = (table.times > starts[1] + 3) & (table.times <= starts[2])
    assert not table.features["speaker"].values[(table.times > 10) & (table.times <= starts[2])].any()
    assert all(rows.values.any() and not rows.values[theirs].any() for rows in table.features.values())
