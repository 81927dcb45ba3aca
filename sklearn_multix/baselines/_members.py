"""Clones of a user's estimator: one binary classifier a label, fitted to the rows observing it."""

import copy
from dataclasses import field
from functools import singledispatch
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils.parallel import Parallel, delayed

from .._data.inputs import Inputs
from .._data.labels import Labels
from .._data.matrices import Array
from .._duck import gives_probabilities
from .._learners.base import Learned, Task, innermost
from .._learners.constants import WithConstants
from .._learners.sizes import FEWER_LABELS, Size
from .._model.estimator import fitted_attribute
from .._model.fitted import FittedModel
from .._model.parameters import estimator_class, seeded_clone
from .._model.routing import weight_params
from .._sklearn import HasMethods, check_method_params, safe_indexing
from .._stored import stored
from ._base import MetaBaseline


@stored("per_label")
class PerLabel:
    """A binary classifier for each label."""

    members: list[Any]
    n_jobs: int | None

    def scores(self, inputs: Inputs) -> Array:
        jobs = (delayed(positive_score)(inputs.data, member) for member in self.members)
        return np.stack(Parallel(self.n_jobs, require="sharedmem")(jobs), axis=1)


def logistic_unless(estimator: Any) -> Any:
    return LogisticRegression(max_iter=1000) if estimator is None else estimator


def fitted_members(model: FittedModel) -> list[Any]:
    """Return the members, as they would be had they read the unused columns too."""
    members = vars(innermost(model.predictor)).get("members", [])
    if model.encoder.used is None or model.encoder.form == "bags":
        return members
    members = list(map(copy.copy, members))
    for member in members:
        member.coef_ = model.encoder.in_users_columns(member.coef_)
        member.n_features_in_ = member.coef_.shape[1]
    return members


def _member_of_each_label(model: FittedModel) -> list[Any]:
    members = dict(zip(model.part(WithConstants).columns, fitted_members(model), strict=True))
    return list(map(members.get, range(len(model.part(WithConstants).constants))))


def fit_member(
    estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray, seed: int, params: dict[str, Any]
) -> Any:
    member = seeded_clone(estimator, seed)
    # Without weights, estimators that take none work too.
    member.fit(
        X, y, **{**weight_params(member, None if (weights == 1).all() else weights), **params}
    )
    return member


def fit_label(
    estimator: Any, X: Any, labels: Labels, label: int, weights: np.ndarray, seed: int, params: Any
) -> Any:
    rows = np.flatnonzero(labels.observed[:, label])
    if len(rows) < len(weights):
        X, params = safe_indexing(X, rows), check_method_params(X, params, rows)
    y = labels.positive[rows, label].astype(int)
    return fit_member(estimator, X, y, weights[rows], seed + label, params)


@singledispatch
def positive_score(X: Any, member: Any) -> Array:
    """Return the best that a binary classifier offers: a probability, a decision value, or ±1."""
    if gives_probabilities(member):
        return np.asarray(member.predict_proba(X))[:, 1]
    if hasattr(member, "decision_function"):
        return member.decision_function(X)
    return 2.0 * member.predict(X) - 1


@estimator_class
class OneModelALabel(MetaBaseline):
    """Base of the methods that fit a clone of ``_member()`` to each label."""

    estimator: Any = field(default=None, kw_only=False)
    threshold: Any = "auto"
    n_jobs: int | None = None

    _parameter_constraints = {"estimator": [HasMethods(["fit", "predict"]), None]}
    _follows = ("n_jobs",)

    estimators_ = fitted_attribute(_member_of_each_label)

    def _member(self) -> Any:
        return logistic_unless(self.estimator)

    def _gives_probabilities(self) -> bool:
        return gives_probabilities(self._member())

    def _large_arrays(self, size: Size) -> dict[str, float]:
        n_weights = size.n_features * size.n_labels if self.estimator is None else 0
        return {**super()._large_arrays(size), FEWER_LABELS: n_weights}

    def _learn(self, task: Task) -> Learned:
        X, labels, weights = task.arrays
        members = Parallel(self.n_jobs)(
            delayed(fit_label)(self._member(), X, labels, label, weights, task.seed, task.params)
            for label in range(labels.positive.shape[1])
        )
        return Learned(PerLabel(members, self.n_jobs))
