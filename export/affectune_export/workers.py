"""Independent jobs, side by side in processes or on a Dask cluster; and their results, kept for a restart."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Executor, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from affectune import __version__
from affectune.core.arrays import npz_bytes, read_npz
from affectune.core.errors import AffectuneError, log, require
from affectune.core.files import checksum, write_atomic
from affectune_export.progress import progress

Name = TypeVar("Name")
Result = TypeVar("Result")
# What a task gives, so that it can be stored without pickle.
Arrays = dict[str, np.ndarray]
CONNECT_SECONDS = 15
# Torch has one random state for a process, so a worker's threads take turns.
_ONE_AT_A_TIME = threading.Lock()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(
    function: Callable[..., Result],
    jobs: Mapping[Name, tuple[Any, ...]],
    workers: int | Executor | None = None,
    title: str = "",
    keep: Callable[[Name, Result], None] | None = None,
) -> dict[Name, Result]:
    """Call a module's function with each job's arguments, and give the results in the order of the jobs.

    workers: the most processes, by default one for each core; or an executor that is running.
    keep: is given each result as soon as it is there.
    """
    calls, done = {name: partial(function, *arguments) for name, arguments in jobs.items()}, {}
    with _executor(workers or cores(), len(jobs)) as executor:
        results = ((name, call()) for name, call in calls.items())
        if executor:
            names = {executor.submit(call): name for name, call in calls.items()}
            results = ((names[future], future.result()) for future in as_completed(names))
        for name, result in progress(results, title, len(jobs)):
            done[name] = result
            if keep:
                keep(name, result)
    return {name: done[name] for name in jobs}


def _executor(workers: int | Executor, jobs: int) -> AbstractContextManager[Executor | None]:
    """Choose where jobs run: None is this process."""
    if isinstance(workers, Executor):
        return nullcontext(workers)
    return _processes(min(workers, jobs)) if min(workers, jobs) > 1 else nullcontext()


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    others = set(multiprocessing.active_children())
    # A fork would copy the engines' threads in whatever state they are. Ctrl-C is the parent's to handle.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(count, context, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as executor:
        try:
            yield executor
        except BrokenProcessPool as error:
            raise AffectuneError("a worker was killed, most likely for memory; try --jobs 1") from error
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


@contextmanager
def cluster_at(address: str) -> Iterator[Executor]:
    """Connect to Dask's scheduler, which gives a dead worker's tasks to the others."""
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AffectuneError(
            f"no Dask scheduler answers at {address} ({error}); start one with `dask scheduler`, "
            "and give its address as tcp://HOST:PORT"
        ) from error
    if not client.nthreads():
        log.info("Waiting for workers; start each with `dask worker %s --nthreads 1 --nworkers -1`", address)
    with closing(client), warnings.catch_warnings():
        # Scattered data would be lost with the worker that held it, so each task carries its own.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            yield client.get_executor(pure=False)
        except distributed.KilledWorker as error:
            raise AffectuneError("one task killed several workers; give each more memory") from error
        except (CancelledError, distributed.comm.CommClosedError) as error:
            raise AffectuneError("the cluster was lost; start it again") from error


def _on_worker(release: str, corpus: Path, function: Callable[..., Arrays], *arguments: Any) -> Arrays:
    if __version__ != release:
        raise AffectuneError(f"a worker has affectune {__version__}; install {release} on each")
    if not corpus.is_dir():
        raise AffectuneError(f"a worker cannot see {corpus}; mount or copy the corpus there on each")
    with _ONE_AT_A_TIME:
        return function(*arguments)


@dataclass(frozen=True)
class Tasks:
    """Runs tasks in so many processes or on a cluster, and does none twice."""

    workers: int | Executor | None
    corpus: Path
    # Where results wait, and all that they depend on besides their tasks' names.
    store: Path
    inputs: str = ""

    def run(
        self, function: Callable[..., Arrays], tasks: Mapping[Name, tuple[Any, ...]], title: str
    ) -> dict[Name, Arrays]:
        """Call a module's function with each task's arguments, unless its result is stored."""

        def path(name: Name) -> Path:
            key = repr((__version__, self.inputs, function.__name__, name))
            return self.store / f"task-{checksum(key.encode())[:24]}.npz"

        def keep(name: Name, arrays: Arrays) -> None:
            write_atomic(path(name), npz_bytes(arrays), private=True)

        done = {name: read_npz(path(name)) for name in tasks if path(name).is_file()}
        waiting = {name: arguments for name, arguments in tasks.items() if name not in done}
        log.info("%s: %d to do%s", title, len(waiting), f", {len(done)} done before" if done else "")
        checked = partial(_on_worker, __version__, self.corpus, function)
        done |= run_jobs(checked, waiting, self.workers, title, keep)
        return {name: done[name] for name in tasks}

    def forget(self) -> None:
        """Delete the stored results, once the report is saved."""
        for path in self.store.glob("task-*.npz"):
            path.unlink()
        with suppress(OSError):
            self.store.rmdir()


def files_mark(folder: Path) -> str:
    """Give a checksum that changes when any file of a corpus does."""
    facts = []
    for place, _, names in os.walk(folder, followlinks=True):
        for path in (Path(place, name) for name in names if not name.startswith((".", "task-"))):
            if path.exists():
                facts.append((str(path.relative_to(folder)), path.stat().st_size, path.stat().st_mtime_ns))
    return checksum(repr(sorted(facts)).encode())
