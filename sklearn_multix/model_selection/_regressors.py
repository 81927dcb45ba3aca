"""Fitting any regressor on some rows of targets that have unknown values."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import TargetTags, get_tags

from .._data.censoring import split_bounds
from .._model.estimator import Estimator
from .._sklearn import num_samples
from .._unwrap import final_estimator
from ..metrics._responses import mean_and_std
from ._fitting import check_search_scoring, fit_on_rows


class OnePerTarget(RegressorMixin, BaseEstimator):
    """Fitted regressors that answer as one. A target that is never known has None, and gets NaN."""

    def __init__(self, models: list[Any]) -> None:
        self.models = models

    def predict(self, X: Any, return_std: bool = False) -> Any:
        answers = np.full((1 + return_std, num_samples(X), len(self.models)), np.nan)
        for target, model in enumerate(self.models):
            if model is not None:
                answer = mean_and_std(model, X) if return_std else model.predict(X)
                answers[:, :, target] = np.reshape(answer, answers.shape[:2])
        return tuple(answers) if return_std else answers[0]


def fit_regressor(
    estimator: Any, X: Any, y: np.ndarray, rows: np.ndarray, params: dict[str, Any], names: Any
) -> Any:
    """Fit a clone on ``rows`` or, if it cannot take ``y`` whole, one on each target's known rows.

    That is decided on all of ``y``, so that every fold gets the same model. For another library's
    regressor, a bound is unknown.
    """
    last, (numbers, sides) = final_estimator(estimator), split_bounds(y)
    table = np.where(sides, np.nan, numbers).reshape(len(y), -1)
    known, tags = ~np.isnan(table), _target_tags(last)
    if isinstance(last, Estimator):
        if not known.all():
            check_search_scoring(estimator)
        return fit_on_rows(estimator, X, y, rows, params, names)
    if known.all() and y.ndim == 2 and tags.multi_output:
        return fit_on_rows(estimator, X, y, rows, params)
    models = []
    for target, column in enumerate(table.T):
        usable = rows[known[rows, target]]
        if not len(usable) and known[:, target].any():
            raise ValueError(
                f"The target {target if names is None else names[target]!r} is unknown in every "
                "training row of a fold. Drop it, or use other folds."
            )
        column = column if tags.single_output else column[:, None]
        models.append(fit_on_rows(estimator, X, column, usable, params) if len(usable) else None)
    return models[0] if y.ndim == 1 else OnePerTarget(models)


def _target_tags(estimator: Any) -> TargetTags:
    with suppress(AttributeError):
        return get_tags(estimator).target_tags
    return TargetTags(required=True)
