import pickle

import joblib
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_multilabel_classification
from skorch.callbacks import Checkpoint, EpochScoring, GradientNormClipping, LRScheduler

from sklearn_multix import C2AEClassifier, ColumnBundleClassifier, MultiInstanceCLB
from sklearn_multix._learners.network import huge_bags, members
from sklearn_multix.baselines import CNNRNN, AttentionMIL

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows")

X, Y = make_multilabel_classification(48, 6, n_classes=3, random_state=0)
WORDS = sparse.csr_array(
    (np.ones(480), np.sort(np.random.default_rng(0).choice(5000, 480, False)), np.arange(49) * 10),
    shape=(48, 5000),
)
BAGS = list(X.reshape(48, 3, 2))
SMALL = {"hidden_size": 8, "n_members": 3, "max_epochs": 2, "calibrate": False, "random_state": 0}


def bundle(**options):
    return ColumnBundleClassifier(**SMALL | options)


def assert_same(model, expected, data=X):
    assert_allclose(model.predict_proba(data), expected.predict_proba(data), atol=1e-5)
    for epoch, wanted in zip(model.history_, expected.history_, strict=True):
        assert epoch == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (bundle(max_epochs=5, patience=1, schedule="halving", learning_rate=0.3), X),
        (bundle(views=[2, 4], optimizer="rmsprop", weight_averaging=False), X),
        (bundle(), WORDS),
        (bundle(shortlist=2), X),
        (C2AEClassifier(**SMALL), X),
        (CNNRNN(**SMALL), X),
        (MultiInstanceCLB(**SMALL, input_dropout=0.3), BAGS),
        (AttentionMIL(**SMALL, n_layers=2), BAGS),
    ],
)
def test_workers_train_the_model_that_one_process_does(model, data, afar, monkeypatch):
    monkeypatch.setattr(huge_bags, "_BATCH_CELLS", 0)
    expected = clone(model).set_params(n_jobs=1).fit(data, Y)
    assert afar() == 0
    assert_same(model.fit(data, Y), expected, data)
    assert afar() == 2 * model.n_iter_


def test_threads_round_as_coarsely_as_the_whole_ensemble_would():
    # The products of all three members are large enough for bfloat16, and those of one are not.
    with joblib.parallel_config("threading"):
        assert_same(*(bundle(hidden_size=128, n_jobs=n).fit(X, Y) for n in (5, None)))


def test_dask(dask):
    assert_same(bundle().fit(X, Y), bundle(n_jobs=1).fit(X, Y))
    assert dask() == 3 * 2


def test_further_training(afar):
    def trained(n_jobs):
        model = bundle(n_jobs=n_jobs, max_epochs=1, warm_start=True).fit(X, Y)
        return model.fit(X, Y).partial_fit(X, Y).partial_fit(X, Y)

    assert_same(trained(2), trained(1))


@pytest.mark.filterwarnings("error:Detected call of")
def test_callbacks_of_epochs_run_here_on_all_members(afar, tmp_path):
    callbacks = [
        EpochScoring("f1_micro", name="f1"),
        LRScheduler("StepLR", step_size=1),
        Checkpoint(dirname=tmp_path, f_pickle="net.pkl"),
    ]
    expected = bundle(callbacks=callbacks, n_jobs=1).fit(X, Y)
    assert_same(bundle(callbacks=callbacks).fit(X, Y), expected)
    assert afar() == 4
    assert len(pickle.loads((tmp_path / "net.pkl").read_bytes()).module_.readout.weight) == 3


@pytest.mark.parametrize(
    "options", [{"callbacks": [GradientNormClipping(0.1)]}, {"optimizer": torch.optim.Adam}]
)
def test_what_needs_all_members_keeps_them_here(options, afar):
    with pytest.warns(UserWarning, match="n_jobs has no effect"):
        bundle(n_jobs=2, **options).fit(X, Y)
    assert afar() == 0


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_a_failure_in_a_worker_leaves_the_model_as_it_was(error, afar, monkeypatch):
    def fail(*_):
        raise error

    model = bundle(n_jobs=1).fit(X, Y)
    before = model.predict_proba(X)
    monkeypatch.setattr(members.SharedDraws, "keep_mask", fail)
    with pytest.raises(error):
        model.set_params(n_jobs=2, warm_start=True).fit(X, Y)
    assert_allclose(model.predict_proba(X), before, rtol=0)
