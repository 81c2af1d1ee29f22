"""Each test with Dask starts its own scheduler and workers, where loopback is the only network."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import affectune_export.workers
from affectune.core.errors import AffectuneError
from affectune_export.evaluation.evaluate import evaluate
from affectune_export.workers import Tasks, cluster_at, files_mark
from helpers import rigs
from helpers.corpora import TINY_SEARCH, TINY_SETTINGS, write_muse, write_recording

ADDRESS = "tcp://127.0.0.1:8786"
FIRST_PORT = 9000
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SEARCH = TINY_SEARCH.replace("widths = 8", "widths = [4, 8]") + "neighbours = 1\n"


@contextmanager
def cluster(count):
    dask = [sys.executable, "-m", "dask"]
    worker = [*dask, "worker", ADDRESS, "--no-nanny", "--nthreads", "2", *LOOPBACK]
    started = [subprocess.Popen([*dask, "scheduler", *LOOPBACK])]
    started += [subprocess.Popen([*worker, "--worker-port", str(FIRST_PORT + at)]) for at in range(count)]
    try:
        yield started[1:]
    finally:
        for process in started:
            process.kill()
            process.wait()


def on_a_cluster(folder):
    from distributed import Client

    os.chdir(folder)
    with cluster(2) as workers, Client(ADDRESS, timeout=120) as client:
        client.wait_for_workers(2, timeout=120)
        evaluate(
            "corpus", "folds-cluster", cluster=ADDRESS, folds=2, settings="settings.toml", no_published=True
        )

        search = [sys.executable, "-m", "affectune", "evaluate", "muse", "--search", "search.toml"]
        search += ["--cluster", ADDRESS, "--out", "paper-cluster"]
        with subprocess.Popen(search) as interrupted:
            rigs.wait_for(lambda: list(Path().glob("*-progress/task-*")) or interrupted.poll(), 120)
            interrupted.terminate()
        assert interrupted.returncode and not Path("paper-cluster.json").exists()

        rigs.wait_for(lambda: not any(client.processing().values()))
        # Frozen first, so that it is sure to die with tasks in its hands.
        workers[0].send_signal(signal.SIGSTOP)
        with subprocess.Popen(search, stderr=subprocess.PIPE, text=True) as resumed:
            assert "done before" in resumed.stderr.readline()
            rigs.wait_for(lambda: client.processing()[f"tcp://127.0.0.1:{FIRST_PORT}"] or resumed.poll(), 120)
            workers[0].kill()
            log = resumed.stderr.read()
        assert not resumed.returncode, log

        with pytest.raises(AffectuneError, match="a worker cannot see"), cluster_at(ADDRESS) as executor:
            Tasks(executor, Path("elsewhere"), Path("store")).run(dict, {"a": ()}, "")

        with pytest.raises(AffectuneError, match="the cluster was lost"), cluster_at(ADDRESS) as executor:
            threading.Timer(1, client.shutdown).start()
            Tasks(executor, Path(), Path("store")).run(time.sleep, {"a": (60,)}, "")
    affectune_export.workers.CONNECT_SECONDS = 1
    with pytest.raises(AffectuneError, match="no Dask scheduler answers"):
        evaluate("muse", "nowhere", cluster=ADDRESS)


def test_a_cluster_gives_the_local_figures_through_an_interruption_and_a_killed_worker(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.chdir(tmp_path)
    write_muse(tmp_path / "muse", hidden=False, sets=(("faus", 4),))
    for seed in range(4):
        write_recording(tmp_path / "corpus" / f"p{seed}" / "talk", seed, 120)
    Path("search.toml").write_text(SEARCH)
    Path("settings.toml").write_text(TINY_SETTINGS)
    # A worker would otherwise profile itself a hundred times a second.
    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED", "False")
    rigs.call_offline(on_a_cluster, tmp_path)
    evaluate("muse", "paper-local", search="search.toml", jobs=1)
    evaluate("corpus", "folds-local", folds=2, settings="settings.toml", no_published=True, jobs=1)
    for name in ("paper", "folds"):
        here, there = (json.loads(Path(f"{name}-{place}.json").read_text()) for place in ("local", "cluster"))
        assert here == there
    assert not list(tmp_path.glob("*-progress"))


def test_only_what_was_not_done_for_these_inputs_is_done_again(tmp_path):
    calls = []

    def square(number):
        calls.append(number)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return {"square": np.array(number**2)}

    squares, kept = {number: (number,) for number in range(4)}, Tasks(1, tmp_path, tmp_path, inputs="first")
    with pytest.raises(KeyboardInterrupt):
        kept.run(square, squares, "")
    assert [own["square"] for own in kept.run(square, squares, "").values()] == [0, 1, 4, 9]
    Tasks(1, tmp_path, tmp_path, inputs="second").run(square, squares, "")
    assert calls == [0, 1, 2, 2, 3, 0, 1, 2, 3]


def test_a_changed_file_changes_the_mark_of_its_corpus(tmp_path):
    before = files_mark(write_muse(tmp_path))
    assert files_mark(tmp_path) == before
    (tmp_path / "label_segments" / "valence" / "1.csv").write_text("timestamp,value\n")
    assert files_mark(tmp_path) != before
