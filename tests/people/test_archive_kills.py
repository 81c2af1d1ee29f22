"""`people export` and `people import`, killed before each of their calls to the file system."""

import itertools
import os
import shutil
import signal
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from affectune.core import files
from affectune.people import archive
from affectune.people.store import Person, clear_drafts, list_people, people_folder
from helpers import rigs
from helpers.streams import contents


def killed_at(step, action):
    """Run `action` in a child that gets SIGKILL at that audited call. False if it ended before."""
    if not (child := os.fork()):
        steps = itertools.count()
        sys.addaudithook(lambda *_: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL))
        action()
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    assert status in (0, signal.SIGKILL)
    return bool(status)


def in_own_process(function, *arguments):
    done = subprocess.run(rigs.call_command(function, *arguments), capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, done.stderr


def store(name, *recordings, rating=0.5):
    for recording in recordings:
        (folder := Person(name).folder / recording).mkdir(parents=True)
        (folder / "audio.wav").write_bytes(recording.encode() * 100)
        (folder / "labels.csv").write_text(f"start,end,valence,arousal\n0,10,{rating},{rating}\n")
    return Person(name)


def kill_exports(folder):
    ann, target = store("ann", "calibration-1", "monday"), Path(folder, "ann.zip")
    left = []
    for step in itertools.count():
        killed = killed_at(step, lambda: archive.export_person(ann, target))
        for path in Path(folder).iterdir():
            left.append(path.name)
            assert len(zipfile.ZipFile(path).namelist()) == 5 and stat.S_IMODE(path.stat().st_mode) == 0o600
            path.unlink()
        if not killed:
            break
    # Only between the two calls that name the finished file is it there under another name, in plain sight.
    assert step > 10 and left[-1] == "ann.zip" and len(set(left)) <= 2
    assert all(name.startswith("ann.zip") for name in left)


def test_a_killed_export_leaves_nothing_hidden_and_no_part_of_a_person(tmp_path):
    in_own_process(kill_exports, tmp_path)


def test_where_a_file_needs_a_name_an_unfinished_one_is_private_and_in_plain_sight(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    with files.whole_file(tmp_path / "ann.zip", private=True) as file:
        file.write(b"sound")
        (partial,) = tmp_path.iterdir()
        assert partial.match("ann.zip.*.partial") and stat.S_IMODE(partial.stat().st_mode) == 0o600
    with pytest.raises(KeyboardInterrupt), files.whole_file(tmp_path / "ann.zip"):
        raise KeyboardInterrupt
    assert contents(tmp_path) == {Path("ann.zip"): b"sound"}


def kill_imports(folder, merge):
    exported, old = Path(folder, "ann.zip"), Path(folder, "old")
    if merge:
        store("ann", "calibration-1", "tuesday", rating=-0.5)
    archive.export_person(store("bob", "calibration-1", "calibration-2", "monday"), exported)
    Person("bob").delete()
    shutil.copytree(people_folder(), old)
    archive.import_person(exported, "ann", merge=True)
    before, after, seen = contents(old), contents(people_folder()), set()
    for step in itertools.count():
        shutil.rmtree(people_folder())
        shutil.copytree(old, people_folder())
        if not killed_at(step, lambda: archive.import_person(exported, "ann", bool(merge))):
            break
        seen.add(sum(len(person.recordings()) for person in list_people()))
        clear_drafts()
        assert contents(people_folder()) in (before, after)
    assert seen == ({2, 4} if merge else {0, 3}) and contents(people_folder()) == after


@pytest.mark.parametrize("merge", ["", "merge"])
def test_after_a_killed_import_the_person_is_as_before_or_has_it_all(tmp_path, merge):
    in_own_process(kill_imports, tmp_path, merge)


def test_what_is_stored_during_a_merge_is_kept(tmp_path, monkeypatch):
    archive.export_person(store("bob", "monday"), tmp_path / "bob.zip")
    ann, publish = store("ann", "tuesday"), archive.publish
    (draft := ann.draft()).joinpath("audio.wav").write_bytes(b"under way")
    monkeypatch.setattr(archive, "publish", lambda *a, **k: store("ann", "correction-1") and publish(*a, **k))
    archive.import_person(tmp_path / "bob.zip", "ann", merge=True)
    ann.keep(draft, "calibration-1")
    assert [path.name for path in ann.recordings()] == ["calibration-1", "correction-1", "monday", "tuesday"]
