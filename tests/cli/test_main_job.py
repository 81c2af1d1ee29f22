import csv
import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from affectune.head.scores import mean_ccc
from affectune.model.folder import STARTER
from affectune.sources.files.ratings import read_labels
from affectune.sources.recording.recorder import Recorder
from affectune.sources.sim import SimulatedWearer
from helpers import rigs
from helpers.streams import calibrate, contents

RATINGS = "start,end,valence,arousal\n0,10,0.5,0.5\n10,20,-0.5,-0.5\n"


@pytest.fixture
def recording(tmp_path):
    with Recorder(tmp_path / "corpus" / "ann" / "monday") as recorder:
        for item in SimulatedWearer().items(20):
            recorder.write(item)
    (recorder.folder / "labels.csv").write_text(RATINGS)
    return recorder.folder


def test_calibrating_a_real_speaker_beats_the_generic_model(cli, data):
    folder = data / "ravdess" / "p01"
    assert "tuned" in cli("calibrate", "ann", folder / "calibration").stdout
    scores = []
    for options in ((), ("--person", "ann")):
        done = cli("run", folder / "test", *options)
        assert ("generic model" in done.stderr) == (not options)
        rows = np.genfromtxt(io.StringIO(done.stdout), delimiter=",", skip_header=1, usecols=(0, 1, 2))
        scores.append(
            mean_ccc(rows[:, 1:], read_labels(folder / "test" / "labels.csv").settled().at(rows[:, 0]))
        )
    assert scores[1] > scores[0] + 0.1


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("labels.csv", "start,end,valence,arousal\n500,510,0.5,0.5\n", "miss the signals"),
        ("labels.csv", "start,end,valence\n0,5000,1\n5000,9000,0\n9000,20000,-1\n", "miss the signals"),
        ("labels.csv", "start,end,valence,arousal\n0,10,7,2\n", "--scale"),
        ("model/voice.float.onnx", "", "damaged"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_the_person_as_they_were(
    quick_cli, recording, home, name, content, words
):
    calibrate(seconds=20)
    before = contents(home)
    (recording / "events.jsonl").unlink()
    model = shutil.copytree(STARTER, recording / "model")
    (recording / name).write_text(content)
    for person in ("ann", "bob"):
        error = quick_cli("calibrate", person, recording, "--model", model, fails=True).stderr
        assert words in error.splitlines()[-1] and error.count("affectune: ") == 1
    assert contents(home) == before and not (home / "people" / "bob").exists()


def test_an_unreadable_file_is_named_and_the_rest_calibrates(quick_cli, recording, home):
    (recording / "events.jsonl").unlink()
    (recording / "audio.wav").write_text("not sound, and longer than any header of a sound file would be")
    assert "going on without audio" in quick_cli("calibrate", "ann", recording).stderr
    assert list(home.rglob("ecg.csv")) and not list(home.rglob("audio.*"))


def test_calibrate_says_truly_what_is_stored_whatever_came_before(quick_cli, recording, home):
    assert (
        "audio" not in quick_cli("calibrate", "ann", recording, "--features-only", "--scale", "-1:1").stderr
    )
    assert "audio.wav" in quick_cli("calibrate", "Ann", recording).stderr and list(home.rglob("audio.wav"))
    assert (
        "people delete ann --recording" in quick_cli("calibrate", "ANN", recording, "--features-only").stderr
    )


def test_no_output_replaces_a_file_unasked_or_an_input_at_all(quick_cli, recording, tmp_path):
    before, out = contents(recording), tmp_path / "rows.jsonl"
    out.write_text("mine")
    assert (
        "--force" in quick_cli("run", recording, "--out", out, fails=True).stderr
        and out.read_text() == "mine"
    )
    quick_cli("run", recording, "--out", out, "--force")
    assert json.loads(out.read_text().splitlines()[0])["time"] == 0.5
    assert (
        "input" in quick_cli("run", recording, "--out", recording / "eda.csv", "--force", fails=True).stderr
    )
    assert "exists" in quick_cli("run", "sim,seconds=1", "--record", recording, fails=True).stderr
    quick_cli("run", tmp_path / "absent", "--record", tmp_path / "new", fails=True)
    assert contents(recording) == before and not (tmp_path / "new").exists()


def test_a_corpus_runs_a_namesakes_head_only_when_asked_and_says_whose(quick_cli, recording, tmp_path):
    shutil.copytree(recording.parent, recording.parents[1] / "bob")
    quick_cli("calibrate", "ann", recording)
    quick_cli("run", recording.parents[1], "--out", tmp_path / "generic")
    assert (tmp_path / "generic/ann/monday.csv").read_text() == quick_cli("run", recording).stdout
    quick_cli("run", recording.parents[1], "--out", tmp_path / "rows", "--tune-by-name")
    assert ",ann," in (tmp_path / "rows/ann/monday.csv").read_text()
    assert (tmp_path / "rows/ann/monday.csv").read_text() == quick_cli(
        "run", recording, "--person", "ann"
    ).stdout
    assert (tmp_path / "rows/bob/monday.csv").read_text() == quick_cli("run", recording).stdout


def test_a_closed_pipe_ends_the_run_quietly():
    command = f"'{sys.executable}' -m affectune run sim,seconds=36000 | head -1"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True, timeout=120
    )
    assert (
        done.returncode == 0 and done.stdout.startswith("time,valence,arousal") and "rror" not in done.stderr
    )


WATCHED = """
import sys
from affectune.cli import main
sys.addaudithook(lambda event, _: event.startswith("socket.") and print("NETWORK", event, file=sys.stderr))
assert not main(["calibrate", "ann", sys.argv[1]]) and not main(["run", sys.argv[1], "--person", "ann"])
import os
links = [os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")]
assert not [link for link in links if "socket:" in link], links
assert not {"torch", "scipy", "pandas", "affectune_export"} & set(sys.modules)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_main_job_needs_no_torch_opens_no_socket_and_leaves_no_other_file(recording, tmp_path, home):
    (empty := tmp_path / "empty").mkdir()
    env = {"PATH": os.environ["PATH"], "HOME": empty, "TMPDIR": empty, "AFFECTUNE_HOME": home}
    command = rigs.offline(sys.executable, "-c", WATCHED, recording)
    done = subprocess.run(
        command, env=env, cwd=empty, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0 and "NETWORK" not in done.stderr, done.stderr
    assert not list(empty.rglob("*"))


def test_the_demo_says_that_it_is_simulated_and_stores_nobody(cli, home):
    done = cli("demo", "--seconds", 1)
    assert "SIMULATED" in done.stderr and "tuned" in done.stderr and not contents(home)
    assert [row["time"] for row in csv.DictReader(io.StringIO(done.stdout))] == ["0.5", "1.0"]
