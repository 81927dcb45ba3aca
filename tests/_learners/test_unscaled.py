import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import minmax_scale, normalize

from sklearn_multix import C2AEClassifier, ColumnBundleClassifier, MultiInstanceCLB
from sklearn_multix.baselines import DNNBCE

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 8))
Y = X[:, :2] > 0
WORDS = (RNG.random((40, 2000)) < 0.01).astype(float)
QUICK = {"scaling": None, "hidden_size": 4, "n_layers": 1, "n_members": 1, "max_epochs": 1}


def complaints(features, estimator=ColumnBundleClassifier, method="fit", **options):
    model = estimator(**QUICK | options, early_stopping=False, random_state=0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(1 + (method == "partial_fit")):
            getattr(model, method)(features, Y)
    return [str(w.message) for w in caught if 'scaling="auto"' in str(w.message)]


@pytest.mark.parametrize(
    "features",
    [
        X,
        X > 0,
        minmax_scale(X),
        sparse.csr_array(normalize(WORDS)),
        np.c_[0.2 * X, np.ones(40) * 3],
    ],
)
def test_usual_codings_pass(features):
    assert not complaints(features)


@pytest.mark.parametrize(
    ("features", "fault"),
    [
        (3 * X, f"root mean square is {np.sqrt(np.mean(9 * X**2)):.3g}."),
        (sparse.csr_array(np.c_[WORDS, np.full(40, 30)]), "one has a root mean square of 30."),
        (X / 100, f"only {np.sqrt(X.var(axis=0).sum()) / 100:.2g} from the mean"),
        (X / 10 + 1, "times their deviations"),
    ],
)
def test_each_fault_is_named(features, fault):
    (message,) = complaints(features)
    assert fault in message


def test_views_are_judged_where_they_are_present():
    features = X.copy()
    features[::2, 4:] = np.nan
    assert not complaints(features, views=[4, 4])
    assert "in view 1" in complaints(features * np.repeat([1, 2], 4), views=[4, 4])[0]


def test_every_network_warns_once_unless_it_scales():
    assert complaints(9 * X, C2AEClassifier)
    assert complaints(9 * X, DNNBCE)
    assert complaints([9 * X[row : row + 3] for row in range(40)], MultiInstanceCLB)
    assert len(complaints(9 * X, method="partial_fit")) == 1
    assert not complaints(9 * X, scaling="auto")
