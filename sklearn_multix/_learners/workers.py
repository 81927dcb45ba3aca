"""What a job needs to run in another process or on another machine as it would here."""

import os
import socket
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from .._data.inputs import Inputs

# In a worker: the data of each crew that it has worked for, and the timer that will drop it.
_KEPT: dict[str, tuple[Any, threading.Timer]] = {}
_KEPT_SECONDS = 10
_KEEPING = threading.Lock()


def count_workers(n_jobs: int | None) -> int:
    """As joblib counts, except that on Dask, which would take every worker, a number holds.

    A fit that already is a task on Dask, as in a search, asks for no others unless told to.
    """
    if n_jobs == 1 or (n_jobs is None and _is_dask_task()):
        return 1
    available = effective_n_jobs(n_jobs)
    return min(available, n_jobs) if n_jobs and n_jobs > 0 else available


def _is_dask_task() -> bool:
    state = getattr(sys.modules.get("distributed.worker"), "thread_state", None)
    return hasattr(state, "execution_state")


def workers_for(inputs: Inputs, count: int, **options: Any) -> Parallel:
    """A memory-mapped ``X`` may be larger than memory, so it stays here and threads share it."""
    if inputs.parts[0].is_mapped:
        options |= {"require": "sharedmem", "prefer": "threads"}
    return Parallel(count, batch_size=1, **options)


@dataclass(eq=False)
class Cargo:
    """The data that several jobs share."""

    contents: Any

    def __sizeof__(self) -> int:
        # Dask sends an argument once for all tasks only if it looks large.
        return 2**20


class Deadline:
    """A ``time.monotonic()`` that keeps its meaning in a worker, whose own clock starts elsewhere.

    The journey is timed by the time of day, but never gives time back.
    """

    def __init__(self, end: float) -> None:
        self.end = end

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self.end - time.monotonic(), time.time())


def _arrived(seconds_left: float, sent: float) -> Deadline:
    return Deadline(time.monotonic() + seconds_left - max(0.0, time.time() - sent))


def run_jobs(
    parallel: Parallel, function: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]
) -> Iterator[Any]:
    """``function(*job)`` for each job. Warnings from other processes are raised again here."""
    home = _process()
    for result, heard in parallel(delayed(_listen)(home, function, *job) for job in jobs):
        for message, category, filename, line in heard:
            warnings.warn_explicit(message, category, filename, line)
        yield result


def _process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def _listen(home: tuple[str, int], function: Callable[..., Any], *job: Any) -> tuple[Any, Any]:
    if _process() == home:
        return function(*job), []
    with warnings.catch_warnings(record=True) as caught:
        result = function(*job)
    return result, [(str(w.message), w.category, w.filename, w.lineno) for w in caught]


class Crew:
    """Workers for many rounds of jobs on the same ``data``, which each is sent once.

    joblib cannot address one worker. So each keeps the data while jobs keep coming, and a job that
    finds none is sent again with it.
    """

    def __init__(self, parallel: Parallel, data: Any) -> None:
        self.parallel, self.cargo = parallel, Cargo(data)
        self.key, self.is_sent = uuid.uuid4().hex, False

    def __enter__(self) -> Self:
        self.parallel.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self.parallel.__exit__(*error)
        _forget(self.key)

    def map(self, function: Callable[[Any, Any], Any], jobs: Sequence[Any]) -> list[Any]:
        """``function(data, job)`` for each job. It never gives None."""
        results = [None] * len(jobs)
        for cargo in (None, self.cargo) if self.is_sent else (self.cargo,):
            if left := [index for index, result in enumerate(results) if result is None]:
                calls = ((self.key, cargo, function, jobs[index]) for index in left)
                for index, result in zip(left, run_jobs(self.parallel, _work, calls), strict=True):
                    results[index] = result
        self.is_sent = True
        return results


def _work(key: str, cargo: Cargo | None, function: Callable[[Any, Any], Any], job: Any) -> Any:
    data, earlier = _KEPT.get(key, (None, None))
    if earlier is not None:
        earlier.cancel()
    elif cargo is None:
        return None
    data, start = data if cargo is None else cargo.contents, time.monotonic()
    try:
        return function(data, job)
    finally:
        # The next round waits for the slowest worker.
        timer = threading.Timer(_KEPT_SECONDS + time.monotonic() - start, _forget, [key])
        timer.daemon = True
        with _KEEPING:
            _forget(key)
            _KEPT[key] = data, timer
        timer.start()


def _forget(key: str) -> None:
    if kept := _KEPT.pop(key, None):
        kept[1].cancel()
