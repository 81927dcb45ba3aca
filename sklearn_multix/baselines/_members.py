"""Clones of a user's estimator: one binary classifier a label, fitted to the rows observing it."""

import copy
from dataclasses import field
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils.parallel import Parallel, delayed

from .._data.labels import Labels
from .._data.used import in_users_columns, kept, used_of
from .._learners.classical import FEWER_LABELS, MetaBaseline, Size
from .._model.parameters import (
    estimator_class,
    seeded_clone,
)
from .._model.routing import weight_params
from .._sklearn import HasMethods, check_method_params, safe_indexing

N_JOBS = [Integral, None]


def logistic_unless(estimator: Any) -> Any:
    return LogisticRegression(max_iter=1000) if estimator is None else estimator


def in_users_features(model: Any, members: list[Any]) -> list[Any]:
    """The default logistic regressions, as they would be had they read the unused columns too."""
    if used_of(model) is None:
        return members
    members = list(map(copy.copy, members))
    for member in filter(None, members):
        member.coef_ = in_users_columns(model, member.coef_)
        member.n_features_in_ = member.coef_.shape[1]
    return members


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


def positive_score(member: Any, X: Any) -> np.ndarray:
    """The best that a binary classifier offers: a probability, a decision value, or ±1."""
    if hasattr(member, "predict_proba"):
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

    _parameter_constraints = {
        "estimator": [HasMethods(["fit", "predict"]), None],
        "n_jobs": N_JOBS,
    }

    def _member(self) -> Any:
        return logistic_unless(self.estimator)

    def _gives_probabilities(self) -> bool:
        return hasattr(self._member(), "predict_proba")

    def _large_arrays(self, size: Size) -> dict[str, float]:
        n_weights = size.n_features * size.n_labels if self.estimator is None else 0
        return {**super()._large_arrays(size), FEWER_LABELS: n_weights}

    def _forget(self, seed: int) -> None:
        self.estimators_: list[Any] = [None] * len(self.label_priors_)

    def _fit(self, X: Any, labels: Labels, weights: np.ndarray, seed: int, **params: Any) -> None:
        members = Parallel(self.n_jobs)(
            delayed(fit_label)(self._member(), X, labels, label, weights, seed, params)
            for label in range(len(self.learned_labels_))
        )
        for label, member in zip(self.learned_labels_, members, strict=True):
            kept(self, "estimators_")[label] = member

    def _scores(self, X: Any) -> np.ndarray:
        members = kept(self, "estimators_")
        columns = Parallel(self.n_jobs, prefer="threads")(
            delayed(positive_score)(members[label], X) for label in self.learned_labels_
        )
        return np.column_stack(columns)
