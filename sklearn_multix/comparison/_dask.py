"""A joblib backend for Dask on which a lost worker loses no data."""

from typing import Any
from weakref import WeakSet

import joblib

from .._optional import require


def dask_backend(client: Any = None) -> Any:
    """Return a context in which searches and comparisons run on Dask, and outlive a lost worker.

    ``joblib.parallel_config(backend="dask")`` keeps each array on a single worker, so a search
    fails when that worker dies. Here the arrays travel with every fit, which Dask can then run
    again elsewhere. Needs the "dask" extra.

    Parameters
    ----------
    client : distributed.Client, default=None
        By default the current client.

    Returns
    -------
    joblib.parallel_config
        Use it in a ``with`` statement.
    """
    distributed = require("distributed", "dask")
    return joblib.parallel_config(backend=_Backend(client or distributed.get_client()))


class _Backend(joblib.ParallelBackendBase):
    default_n_jobs = -1
    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self.client = client
        self.futures: WeakSet[Any] = WeakSet()

    def effective_n_jobs(self, n_jobs: int) -> int:
        # With one, joblib would run the fits in this process.
        return max(2, sum(self.client.nthreads().values()))

    def submit(self, func: Any, callback: Any = None) -> Any:
        future = self.client.submit(func, pure=False)
        self.futures.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        return future.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        self.client.cancel(list(self.futures))
