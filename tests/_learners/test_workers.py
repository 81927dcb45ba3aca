import itertools
import pickle
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression

from sklearn_multix import MultixClassifier, MultixRegressor
from sklearn_multix._data.mapped import is_mapped
from sklearn_multix._learners.blend import workers
from sklearn_multix._learners.blend.workers import Deadline, count_workers

X, Y = make_multilabel_classification(60, 6, n_classes=3, random_state=0)


class Broken(LogisticRegression):
    def fit(self, X, y):
        warnings.warn("about to fail", FutureWarning, stacklevel=1)
        raise RuntimeError("no luck")


@pytest.mark.parametrize("backend", ["afar", "dask"])
@pytest.mark.parametrize(
    ("kind", "learners", "method"),
    [
        (MultixClassifier, ["kernel", "linear", ("own", LogisticRegression())], "predict_proba"),
        (MultixRegressor, ["linear", "kernel"], "predict"),
    ],
)
def test_a_seed_fixes_a_blend_on_any_backend(kind, learners, method, backend, request):
    def answers():
        return getattr(kind(learners, random_state=0).fit(X, Y), method)(X)

    expected, count_jobs = answers(), request.getfixturevalue(backend)
    assert_array_equal(answers(), expected)
    assert count_jobs() >= len(learners)


def test_a_worker_reports_warnings_and_failures(afar, monkeypatch):
    monkeypatch.setattr(workers, "_process", itertools.count().__next__)
    with pytest.warns(FutureWarning, match="about to"), pytest.warns(UserWarning, match="no luck"):
        model = MultixClassifier(["linear", ("own", Broken())]).fit(X, Y)
    assert [entry["status"][:6] for entry in model.leaderboard_] == ["fitted", "failed"]


def test_a_frame_does_not_travel_beside_its_matrix(afar, monkeypatch):
    monkeypatch.setattr(pd.DataFrame, "__reduce_ex__", None)
    model = MultixClassifier(["linear", "kernel"]).fit(pd.DataFrame(X), Y)
    assert {entry["status"] for entry in model.leaderboard_} == {"fitted"}


def test_a_memory_map_does_not_travel(afar, tmp_path):
    np.save(tmp_path / "X.npy", X)
    model = MultixClassifier(["linear", "kernel"]).fit(np.load(tmp_path / "X.npy", "r"), Y)
    assert ({entry["status"] for entry in model.leaderboard_}, afar()) == ({"fitted"}, 0)


def test_what_joblib_maps_for_a_worker_counts_as_in_memory(tmp_path):
    (folder := tmp_path / "joblib_memmapping_folder_1").mkdir()
    for path, expected in ((tmp_path / "X.npy", True), (folder / "X.npy", False)):
        np.save(path, X)
        assert is_mapped(np.asarray(np.load(path, "r"))[1:]) == expected


@pytest.mark.parametrize(("journey", "left"), [(4, 6), (-3600, 10)])
def test_a_deadline_survives_another_clock(journey, left, monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 50.0)
    monkeypatch.setattr(time, "time", lambda: 1e6)
    sent = pickle.dumps(Deadline(60.0))
    monkeypatch.setattr(time, "monotonic", lambda: 9000.0)
    monkeypatch.setattr(time, "time", lambda: 1e6 + journey)
    assert pickle.loads(sent).time == 9000 + left


def test_a_number_of_workers_holds_on_dask(dask):
    assert [count_workers(n) for n in (None, 1, 2, -1)] == [3, 1, 2, 3]
