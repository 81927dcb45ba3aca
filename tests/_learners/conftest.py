import pickle
from concurrent.futures import Future

import joblib
import pytest
from joblib.externals.loky.backend.reduction import dumps


class Afar(joblib.ParallelBackendBase):
    """Pickles jobs and results as processes do, without the seconds that those take to start."""

    default_n_jobs = 2
    supports_retrieve_callback = False
    n_calls = 0

    def effective_n_jobs(self, n_jobs):
        return n_jobs or 2

    def submit(self, func, callback=None):
        self.n_calls += 1
        future = Future()
        future.set_result(pickle.loads(dumps(pickle.loads(dumps(func))())))
        callback(future)
        return future

    def retrieve_result(self, future, timeout=None):
        return future.result()


@pytest.fixture
def afar():
    """Runs the test on that backend, and counts its jobs."""
    with joblib.parallel_config(backend := Afar(nesting_level=0)):
        yield lambda: backend.n_calls


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    loopback = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    options = {"n_workers": 1, "threads_per_worker": 3, "processes": False, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(protocol="tcp", **options, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def dask(client):
    """The same on Dask."""
    (worker,) = client.cluster.workers.values()
    before = worker.state.executed_count
    with joblib.parallel_config("dask"):
        yield lambda: worker.state.executed_count - before
