"""Independent jobs, side by side in processes."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from typing import Any, TypeVar

from affectune.core.errors import AffectuneError
from affectune_export.progress import progress

Name = TypeVar("Name")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def finished(
    function: Callable[..., Result], jobs: Mapping[Name, tuple[Any, ...]], workers: int | None = None
) -> Generator[tuple[Name, Result], None, None]:
    """Call a module's function with each job's arguments, on every core unless `workers` says less."""
    workers = min(workers or cores(), len(jobs))
    if workers <= 1:
        for name, arguments in jobs.items():
            yield name, function(*arguments)
        return
    others = set(multiprocessing.active_children())
    # A fork would copy the engines' threads in whatever state they are. Ctrl-C is the parent's to handle.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as executor:
        try:
            names = {executor.submit(function, *arguments): name for name, arguments in jobs.items()}
            for future in as_completed(names):
                yield names.pop(future), future.result()
        except BrokenProcessPool as error:
            raise AffectuneError("a worker was killed, most likely for memory; try --jobs 1") from error
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def run_jobs(
    function: Callable[..., Result],
    jobs: Mapping[Name, tuple[Any, ...]],
    workers: int | None = None,
    title: str = "",
) -> dict[Name, Result]:
    """Run the jobs as `finished` does, and give their results in order."""
    with closing(finished(function, jobs, workers)) as results:
        done = dict(progress(results, title, len(jobs)))
    return {name: done[name] for name in jobs}
