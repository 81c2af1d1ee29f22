"""Running an evaluation's tasks, here or on a Dask cluster, and keeping each result until all are done."""

import os
import threading
import warnings
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import numpy as np

from affectune import __version__
from affectune.core.arrays import npz_bytes, read_npz
from affectune.core.errors import AffectuneError, log, require
from affectune.core.files import checksum, write_atomic
from affectune_export.progress import progress
from affectune_export.workers import finished

Name = TypeVar("Name")
# What a task gives, so that it can be stored without pickle.
Arrays = dict[str, np.ndarray]
CONNECT_SECONDS = 15
# Torch has one random state for a process, so a worker's threads take turns.
_ONE_AT_A_TIME = threading.Lock()


class Cluster:
    """A connection to Dask's scheduler, which gives a dead worker's tasks to the others."""

    def __init__(self, address: str, corpus: Path) -> None:
        self._distributed, self._corpus = require("distributed", "cluster"), corpus
        try:
            self._client = self._distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise AffectuneError(
                f"no Dask scheduler answers at {address} ({error}); start one with `dask scheduler`, "
                "and give its address as tcp://HOST:PORT"
            ) from error
        if not self._client.nthreads():
            log.info("Waiting for workers; start `dask worker %s --nthreads 1 --nworkers -1`", address)

    def finished(
        self, function: Callable[..., Arrays], tasks: Mapping[Name, tuple[Any, ...]]
    ) -> Generator[tuple[Name, Arrays], None, None]:
        names = {}
        with warnings.catch_warnings():
            # Scattered data would be lost with the worker that held it, so each task carries its own.
            warnings.filterwarnings("ignore", "Sending large graph")
            for name, arguments in tasks.items():
                task = partial(_on_worker, __version__, self._corpus, function, arguments)
                names[self._client.submit(task, key=f"{function.__name__}-{uuid4().hex}")] = name
        for future in self._distributed.as_completed(list(names), loop=self._client.loop):
            try:
                result = future.result()
            except self._distributed.KilledWorker as error:
                raise AffectuneError("one task killed several workers; give each more memory") from error
            except (CancelledError, OSError) as error:
                raise AffectuneError(f"the cluster was lost ({error}); start it again") from error
            yield names.pop(future), result
            future.release()

    def close(self) -> None:
        self._client.close()


def _on_worker(release: str, corpus: Path, function: Callable[..., Arrays], arguments: tuple) -> Arrays:
    if __version__ != release:
        raise AffectuneError(f"a worker has affectune {__version__}; install {release} on each")
    if not corpus.is_dir():
        raise AffectuneError(f"a worker cannot see {corpus}; mount or copy the corpus there on each")
    with _ONE_AT_A_TIME:
        return function(*arguments)


@dataclass(frozen=True)
class Tasks:
    """Runs tasks in so many processes or on a cluster, and does none twice."""

    processes: int | None = None
    cluster: Cluster | None = None
    # Where results wait, and all that they depend on besides their tasks' names.
    store: Path | None = None
    inputs: str = ""

    def run(
        self, function: Callable[..., Arrays], tasks: Mapping[Name, tuple[Any, ...]], title: str
    ) -> dict[Name, Arrays]:
        """Call a module's function with each task's arguments, unless its result is stored."""
        paths = {name: self._path(function, name) for name in tasks}
        done = {name: read_npz(path) for name, path in paths.items() if path and path.is_file()}
        waiting = {name: arguments for name, arguments in tasks.items() if name not in done}
        log.info("%s: %d to do%s", title, len(waiting), f", {len(done)} done before" if done else "")
        start = self.cluster.finished if self.cluster else partial(finished, workers=self.processes)
        with closing(start(function, waiting)) as results:
            for name, arrays in progress(results, title, len(waiting)):
                done[name] = arrays
                if path := paths[name]:
                    write_atomic(path, npz_bytes(arrays), private=True)
        return {name: done[name] for name in tasks}

    def forget(self) -> None:
        """Delete the stored results, once the report is saved."""
        if self.store and self.store.is_dir():
            for path in self.store.glob("task-*.npz"):
                path.unlink()
            with suppress(OSError):
                self.store.rmdir()

    def _path(self, function: Callable[..., Arrays], name: object) -> Path | None:
        key = repr((__version__, self.inputs, function.__name__, name))
        return self.store and self.store / f"task-{checksum(key.encode())[:24]}.npz"


def files_mark(folder: Path) -> str:
    """Give a checksum that changes when any file of a corpus does."""
    facts = []
    for place, _, names in os.walk(folder, followlinks=True):
        for path in (Path(place, name) for name in names if not name.startswith((".", "task-"))):
            if path.exists():
                facts.append((str(path.relative_to(folder)), path.stat().st_size, path.stat().st_mtime_ns))
    return checksum(repr(sorted(facts)).encode())
