"""Independent jobs, side by side in processes."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, TypeVar

from affectune.core.errors import AffectuneError
from affectune_export.progress import progress

Name = TypeVar("Name")
Result = TypeVar("Result")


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
