"""Running a blend's learners in other processes, or on other machines, as they would run here."""

import os
import socket
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed


def count_workers(n_jobs: int | None) -> int:
    """Count as joblib does, except that a number also holds on Dask, which would take them all."""
    available = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
    return min(available, n_jobs) if n_jobs and n_jobs > 0 else available


class Deadline:
    """A ``time.monotonic()`` that keeps its meaning in a worker, whose clock starts elsewhere.

    The time in transit is subtracted, by the wall clock and clipped at 0.
    """

    def __init__(self, time: float) -> None:
        self.time = time

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.time - time.monotonic(), time.time())


def _received(seconds_left: float, sent: float) -> Deadline:
    return Deadline(time.monotonic() + seconds_left - max(0.0, time.time() - sent))


def run_jobs(
    function: Callable[..., Any], jobs: Iterable[tuple[Any, ...]], n_workers: int, **options: Any
) -> Iterator[Any]:
    """Yield ``function(*job)`` for each job. Warnings from other processes are raised here."""
    home, parallel = _process(), Parallel(n_workers, batch_size=1, pre_dispatch="n_jobs", **options)
    calls = (delayed(_call_recording_warnings)(home, function, *job) for job in jobs)
    for result, recorded in parallel(calls):
        for warning in recorded:
            warnings.warn_explicit(*warning)
        yield result


def _process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def _call_recording_warnings(
    home: tuple[str, int], function: Callable[..., Any], *job: Any
) -> tuple[Any, list[tuple[str, type[Warning], str, int]]]:
    if _process() == home:
        return function(*job), []
    with warnings.catch_warnings(record=True) as caught:
        result = function(*job)
    return result, [(str(w.message), w.category, w.filename, w.lineno) for w in caught]
