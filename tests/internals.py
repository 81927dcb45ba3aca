"""Ways into a fitted model, for the tests that check its parts against an oracle."""

from dataclasses import replace
from functools import partial

import numpy as np

from sklearn_multix._data.missingness import KnownTargets
from sklearn_multix._heads import read_targets
from sklearn_multix._learners.base import innermost, with_fields
from sklearn_multix._learners.network.predictor import mean_logits
from sklearn_multix._model.estimator import fitted_model, with_model
from sklearn_multix.estimators import _blend_network


def predictor_of(model):
    """The innermost predictor, such as the network or the blend."""
    return innermost(fitted_model(model).predictor)


def inputs_of(model, X):
    return fitted_model(model).encoder.transform(X)


def logits_of(model, X):
    inputs = inputs_of(model, X)
    return mean_logits(inputs.source, predictor_of(model), inputs)


def with_changes(model, **fields):
    """A copy whose innermost predictor has these fields."""
    fitted = fitted_model(model)
    predictor = with_fields(fitted.predictor, type(predictor_of(model)), **fields)
    return with_model(model, replace(fitted, predictor=predictor))


def with_weights(model, weights):
    return with_changes(model, weights=weights, built={})


def fit_encoder(model, X, y=None):
    """The encoder that a fit would learn, and the encoded X. By default the targets say nothing."""
    y = np.arange(X.shape[0] if hasattr(X, "shape") else len(X)) % 2 if y is None else y
    head, codes = read_targets(y)
    return model._input_options().fit(
        type(model).__name__, X, KnownTargets(head, codes, np.ones(len(y)))
    )


def task_of(model, X, y, weights=None, groups=None):
    """What the model's learner would be given."""
    (head, codes), inputs = read_targets(y), fit_encoder(model, X, y)[1]
    weights = np.ones(len(codes)) if weights is None else weights
    return model._plan().task(inputs, head, codes, weights, groups, None)


def shrink_networks(monkeypatch, **params):
    """Give these parameters to the network of every blend."""
    for name in (
        "ColumnBundleClassifier",
        "ColumnBundleRegressor",
        "MultiInstanceCLB",
        "MultiInstanceRegressor",
    ):
        monkeypatch.setattr(_blend_network, name, partial(getattr(_blend_network, name), **params))
