import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

from sklearn_multix.baselines import CPLST, DeepCPLST, DeepFaIE, FaIE
from sklearn_multix.baselines._deep_embeddings import _true_codes
from sklearn_multix.nn import SparseRows
from tests.internals import logits_of, predictor_of

pytestmark = pytest.mark.parametrize(("deep", "linear"), [(DeepCPLST, CPLST), (DeepFaIE, FaIE)])
SHARED = {"latent_size": 3, "l2_penalty": 0.01, "random_state": 0}


class KeepsTargets(DummyRegressor):
    def fit(self, X, y):
        self.targets_ = y
        return self


def test_the_codes_are_the_linear_methods_and_ridge_on_them_gives_its_scores(
    make_problem, deep, linear
):
    X, Y = make_problem(hidden=0.15)
    model = deep(hidden_size=4, max_epochs=1, scaling=None, **SHARED).fit(X, Y)
    x, positive, observed = (torch.tensor(part).float() for part in (X, Y != 0, Y >= 0))
    expected = predictor_of(linear(KeepsTargets(), **SHARED).fit(X, Y)).regressor.targets_
    encoder = predictor_of(model).training["prepared"]["encoder"]
    rows = SparseRows(torch.arange(0, X.size + 1, 5), torch.arange(5).repeat(len(X)), x.flatten())
    for batch in (x, rows):
        codes = _true_codes(encoder, batch, positive, observed).numpy()
        assert_allclose(codes, expected, atol=1e-5)
    predicted = torch.tensor(Ridge(0.01).fit(X, codes).predict(X))
    scores = predictor_of(model).build(torch.device("cpu")).decode(predicted)
    assert_allclose(scores, linear(**SHARED).fit(X, Y).decision_function(X), atol=1e-5)


def test_without_hidden_layers_it_trains_to_the_linear_methods_scores(make_problem, deep, linear):
    X, Y = make_problem(hidden=0.15)
    plain = {"early_stopping": False, "weight_averaging": False, "scaling": None}
    model = deep(n_layers=0, learning_rate=0.1, max_epochs=200, **plain, **SHARED).fit(X, Y)
    assert_allclose(
        logits_of(model, X),
        linear(**SHARED).fit(X, Y).decision_function(X),
        atol=5e-3,
    )


def test_labels_with_nothing_to_embed_are_refused(deep, linear):
    with pytest.raises(ValueError, match="Nothing to embed"):
        deep().fit(np.eye(4), [[0, 1]] * 4)
