"""Power cuts, full and read-only disks, and two processes at once."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from affectune import AffectuneError, Stream, open_sources
from affectune.core.items import Tick
from affectune.model.folder import Model
from affectune.people.fitting import Tuner
from affectune.people.store import Person
from affectune.sources.recording.recorder import Recorder
from affectune.sources.sim import SimulatedWearer
from helpers import rigs
from helpers.streams import calibrate, contents, numbers, read

KILLS = 200


def kill_at_random(scratch):
    """Runs in a process of its own, which forks for each kill."""
    model, items = Model(engine="tflite"), list(SimulatedWearer(start=300).items(12))
    calibrate(seconds=12, model=model)
    ann, old, recording = Person("ann"), Path(scratch, "old"), Path(scratch, "recording")
    shutil.copytree(ann.folder, old)

    def add_calibration(_):
        with Stream(model=model) as stream, stream.calibrate("ann") as calibration:
            list(stream.play(items))
            calibration.finish(SimulatedWearer(start=300).labels(12))

    def correct(_):
        with Stream("ann", model) as stream:
            list(stream.play(item for item in items if getattr(item, "signal", "eda") == "eda"))
            stream.rate(0.9, -0.9)

    def record(progress):
        with Recorder(recording) as recorder:
            for item in items:
                recorder.write(item)
                if isinstance(item, Tick):
                    os.write(progress, f"{item.time} ".encode())

    def attempt(job, delay):
        shutil.rmtree(ann.folder)
        shutil.copytree(old, ann.folder)
        shutil.rmtree(recording, ignore_errors=True)
        heard, progress = os.pipe()
        started = time.monotonic()
        if not (child := os.fork()):
            job(progress)
            os._exit(0)
        os.close(progress)
        if delay is not None:
            time.sleep(delay)
            os.kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
        assert status in (0, signal.SIGKILL)
        with os.fdopen(heard) as pipe:
            return time.monotonic() - started, float(["0", *pipe.read().split()][-1]), bool(status)

    def state():
        heads = Tuner(model).heads(ann.require(), ann.recordings())
        return len(ann.recordings()), *(
            round(float(head.weights.sum() + head.seconds.sum()), 4) for head in heads.values()
        )

    random, jobs, before = np.random.default_rng(0), (add_calibration, correct, record), state()
    wholes = [(attempt(job, None)[0], state()) for job in jobs]
    assert wholes[0][1] != before != wholes[1][1]
    kills = 0
    while kills < KILLS:
        job, (seconds, after) = jobs[kills % 3], wholes[kills % 3]
        _, written, killed = attempt(job, random.uniform(0, 1.1 * seconds))
        kills += killed
        assert state() in (before, after)
        if written:
            with open_sources([recording]) as source:
                assert max(item.time for item in source.items() if isinstance(item, Tick)) >= written - 0.5


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_any_kill_the_person_is_old_or_new_and_a_recording_opens(tmp_path):
    done = subprocess.run(rigs.call_command(kill_at_random, tmp_path), capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, done.stderr


def mounted(script, *arguments):
    """A shell script with mounts of its own; `a` is the command."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs `unshare -rm`")
    script = f"a() {{ '{sys.executable}' -m affectune \"$@\"; }}; {script}"
    command = ["unshare", "-rm", "sh", "-c", script, "sh", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def test_a_full_disk_is_one_line_and_leaves_the_person(home):
    script = """mount -t tmpfs -o size=600k none "$1" &&
        a calibrate ann sim,seconds=20 --features-only >/dev/null 2>&1 &&
        find "$1" | sort && echo && ! a calibrate ann sim:1,seconds=60 && find "$1" | sort"""
    done = mounted(script, home)
    before, after = done.stdout.split("\n\n")
    assert before.split() == after.split() and "features.npz" in after
    assert "space" in done.stderr and len(done.stderr.splitlines()) == 1
    assert "not stored" in done.stderr and "is kept" not in done.stderr


def finish_on_a_full_disk(home):
    """Runs with a small disk of its own at `home`."""
    with Stream() as stream, stream.calibrate("ann") as calibration:
        list(stream.play(SimulatedWearer().items(12)))
        with pytest.raises(OSError, match="No space"):
            Path(home, "ballast").write_bytes(bytes(4 << 20))
        with pytest.raises(AffectuneError, match="not stored yet"):
            calibration.finish(SimulatedWearer().labels(12))
        Path(home, "ballast").unlink()
        assert calibration.finish(SimulatedWearer().labels(12)).heads["body"].seconds[0] == 12
    assert (calibration.stored / "audio.wav").stat().st_size > 12 * 32_000


def test_a_calibration_that_met_a_full_disk_can_be_finished_later(home):
    done = mounted(
        'mount -t tmpfs -o size=3m none "$1" && shift && "$@"',
        home,
        *rigs.call_command(finish_on_a_full_disk, home),
    )
    assert done.returncode == 0, done.stderr


def test_a_killed_calibration_is_cleared_at_the_next_command_and_a_living_one_is_not(home, cli, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("start,end,valence,arousal\n0,100,0.5,0.5\n")
    with subprocess.Popen(
        [sys.executable, "-m", "affectune", "calibrate", "ann", "sim", "--labels", labels]
    ) as process:
        try:
            while not list(home.rglob("audio.wav")):
                assert process.poll() is None
                time.sleep(0.05)
            cli("people", "list")
            assert list(home.rglob("audio.wav"))
        finally:
            process.kill()
    cli("people", "list")
    assert not list((home / "people").iterdir())


def test_in_a_read_only_folder_a_person_is_refitted_in_memory(home, cli):
    calibrate()
    expected = cli("run", "sim,seconds=10", "--person", "ann").stdout
    next(home.rglob(".heads-*")).unlink()
    before = contents(home)
    script = """mount --bind "$1" "$1" && mount -o remount,bind,ro "$1" &&
        a run sim,seconds=10 --person ann && ! a calibrate ann sim,seconds=10"""
    done = mounted(script, home)
    assert done.returncode == 0 and done.stdout == expected and contents(home) == before
    assert "Read-only" in done.stderr.splitlines()[-1] and "AFFECTUNE_HOME" in done.stderr.splitlines()[-1]


def test_processes_that_calibrate_one_person_at_once_all_count(home):
    command = [sys.executable, "-m", "affectune", "calibrate", "ann"]
    running = [subprocess.Popen([*command, f"sim:{seed},seconds=20"]) for seed in (1, 2, 2)]
    assert [process.wait(240) for process in running] == [0, 0, 0]
    # Both begin with the same blank row, which takes the rating of whichever ended last.
    for name, seed in (("bob", 1), ("bob", 2), ("cy", 2), ("cy", 1)):
        calibrate(name, 20, 0, seed, features_only=False)
    assert min(np.abs(numbers(read("ann")) - numbers(read(name))).max() for name in ("bob", "cy")) < 1e-5
