import os
import signal

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_multilabel_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_multix import compare
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.comparison import dask_backend
from sklearn_multix.datasets import hide_labels
from sklearn_multix.metrics import get_scorer

distributed = pytest.importorskip("distributed")

X, Y = make_multilabel_classification(300, 10, n_classes=3, random_state=0)
Y = hide_labels(Y, 0.3, 0)


@pytest.fixture(scope="module")
def client():
    loopback = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", **loopback
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def model_that_kills_one_worker(marker):
    driver = os.getpid()

    def pass_through(X):
        if os.getpid() != driver:
            try:
                marker.touch(exist_ok=False)
            except FileExistsError:
                return X
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return X

    return make_pipeline(FunctionTransformer(pass_through), BinaryRelevance())


def test_compare_equals_the_serial_run_and_survives_a_killed_worker(client, tmp_path):
    models = {"pcc": "pcc", "br": model_that_kills_one_worker(tmp_path / "killed")}
    serial = compare(models, X, Y, cv=3)
    with joblib.parallel_config(backend="dask"):
        remote = compare(models, X, Y, cv=3)
    assert (tmp_path / "killed").exists()
    columns = ["model", "fold", *serial.metrics]
    pd.testing.assert_frame_equal(remote.scores[columns], serial.scores[columns], check_exact=True)


def test_a_search_equals_the_serial_run_and_survives_a_killed_worker(client, tmp_path):
    model = model_that_kills_one_worker(tmp_path / "killed")
    grid = {"binaryrelevance__threshold": [0.2, 0.4, 0.6]}
    search = GridSearchCV(model, grid, scoring=get_scorer("f1_micro"), cv=3)
    serial = search.fit(X, Y).cv_results_["mean_test_score"]
    client.wait_for_workers(2)
    with dask_backend(client):
        remote = search.fit(X, Y).cv_results_["mean_test_score"]
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(remote, serial)


def test_tasks_run_on_the_workers_and_their_errors_come_back(client):
    with dask_backend():
        assert os.getpid() not in joblib.Parallel()(joblib.delayed(os.getpid)() for _ in range(4))
        with pytest.raises(ValueError, match="invalid literal"):
            joblib.Parallel()(joblib.delayed(int)(text) for text in "12x456789")
        assert joblib.Parallel()(joblib.delayed(int)(text) for text in "123") == [1, 2, 3]
