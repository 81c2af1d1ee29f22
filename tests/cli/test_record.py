import json
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest

from affectune.sources.files.open import open_files
from affectune.sources.open import open_sources
from affectune.sources.sim import SimulatedWearer
from helpers.rigs import joined, wait_for


def assert_readable(folder, seconds):
    for source in (open_sources([folder]), open_files([folder])):
        items = list(source.items())
        for name, rate in [("audio", 16000), ("ecg", 130)]:
            values = joined(items, name, "values")
            assert len(values) >= seconds * rate
            assert np.array_equal(
                values, joined(SimulatedWearer().items(len(values) / rate + 1), name, "values")[: len(values)]
            )


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 0)])
def test_a_recording_outlives_its_process(tmp_path, how, status):
    with subprocess.Popen([sys.executable, "-m", "affectune", "record", tmp_path / "take", "sim"]) as process:
        try:
            wait_for(lambda: (path := tmp_path / "take/eda.csv").exists() and "\n1.0," in path.read_text())
        finally:
            process.send_signal(how)
    assert process.returncode == status
    assert_readable(tmp_path / "take", 1)


def test_a_full_disk_is_one_line_and_keeps_what_came_before(tmp_path, cli):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    done = cli("record", tmp_path / "take", "sim,seconds=60", fails=True, preexec_fn=limit)
    assert "what came before is kept" in done.stderr
    assert_readable(tmp_path / "take", 8)


def test_piped_lines_are_recorded_with_their_markers(tmp_path, cli):
    lines = [json.dumps({"time": n / 4, "eda": 3 + n, "marker": f"step {n}"}) for n in range(40)]
    cli("record", tmp_path / "take", "-", "--seconds", 5, input="\n".join(lines))
    items = list(open_sources([tmp_path / "take"]).items())
    assert joined(items, "eda", "values").tolist() == list(range(3, 24))
    assert [item.data["label"] for item in items if hasattr(item, "data")][-1] == "step 20"


def test_a_piped_file_without_times_needs_its_rate(tmp_path, cli):
    lines = '{"eda": 3.5}\n' * 40
    assert "add --rate" in cli("record", tmp_path / "take", "-", input=lines, fails=True).stderr
    cli("record", tmp_path / "take", "-", "--rate", 4, input=lines)
    assert (tmp_path / "take/eda.csv").read_text().endswith("\n9.75,3.5\n")


def test_a_live_run_replays_to_the_same_rows(tmp_path, cli):
    command = [sys.executable, "-m", "affectune", "run", "sim", "-", "--record", tmp_path / "take"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdin.write('{"marker": "go"}\n')
            process.stdin.flush()
            live = [process.stdout.readline().strip() for _ in range(5)]
        finally:
            process.terminate()
    assert live[-1].startswith("2.0,") and not live[-1].startswith("2.0,,")
    assert cli("run", tmp_path / "take").stdout.splitlines()[:5] == live
    assert '"label": "go"' in (tmp_path / "take/events.jsonl").read_text()


def test_piped_lines_calibrate_and_read_as_the_same_file_does(tmp_path, cli):
    cli("record", tmp_path / "take", "sim,seconds=40")
    samples = np.loadtxt(tmp_path / "take/eda.csv", delimiter=",", skiprows=1).tolist()
    lines = "".join(json.dumps({"time": time, "eda": eda}) + "\n" for time, eda in samples)
    cli("calibrate", "ann", "-", "--labels", tmp_path / "take/labels.csv", input=lines)
    piped = cli("run", "-", "--person", "ann", input=lines).stdout
    assert piped == cli("run", f"eda={tmp_path}/take/eda.csv", "--person", "ann").stdout
