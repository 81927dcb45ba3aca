"""Teaching a fitted model new rows and new labels."""

import copy
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_consistent_length, check_is_fitted, indexable

from ._data.weights import weighs_cells
from ._duck import as_numpy
from ._model.estimator import Estimator, cannot_update, fitted_model, with_model
from ._sklearn import BaseSearchCV, safe_indexing


def update(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    label_features: Any = None,
) -> Any:
    """Return a copy of a fitted model that has also learned these rows, and any new labels in
    ``y``.

    The earlier rows are not needed. The new ones count by their share of all the rows seen, and
    vocabularies, encoders, scalers and thresholds stay as they were fitted. A blend that does
    not rest mostly on linear models keeps a model of each batch of rows. It then refuses a batch of
    fewer than 10 rows, and more than 20 batches.

    Parameters
    ----------
    model : estimator, Pipeline or search
        A fitted network or blend of this package, alone or as the last step. It is not changed.
    X : array-like, sparse matrix, DataFrame or sequence of bags
        As the model takes it.
    y : array-like or DataFrame
        As in ``fit``. A data frame of labels may have any of the model's columns, in any order,
        and new ones, which are added after the others. Columns that it lacks are unknown.
    sample_weight : array-like of shape (n_samples,), default=None
        Weight of each row. A row of weight zero, like one with no known label, changes nothing.
    groups : array-like of shape (n_samples,), default=None
        Rows with one id are held out together.
    label_features : dict or array-like, default=None
        Descriptions of the new labels, or their rows of the array that the model was fitted with.
        If the labels' meanings helped in the fit, a new label needs no example: its column may be
        all NaN.

    Returns
    -------
    estimator or Pipeline
        For a search, its best estimator.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_multix import MultixClassifier
    >>> X = np.linspace(-3, 3, 60).reshape(-1, 1)
    >>> model = MultixClassifier(["kernel"]).fit(X, pd.DataFrame({"warm": X[:, 0] > 0}))
    >>> model = update(model, X[::3], pd.DataFrame({"cold": X[::3, 0] < -1}))
    >>> model.label_names_.tolist(), model.predict([[-2.5], [2.5]]).tolist()
    (['warm', 'cold'], [[0, 1], [1, 0]])
    """
    check_is_fitted(model)
    X, y, sample_weight, groups = map(as_numpy, (X, y, sample_weight, groups))
    options = {"groups": groups, "label_features": label_features}
    if isinstance(model, BaseSearchCV | FrozenEstimator):
        inner = model.estimator if isinstance(model, FrozenEstimator) else model.best_estimator_
        return update(inner, X, y, sample_weight, **options)
    if isinstance(model, Pipeline):
        features = model[:-1].transform(X) if len(model) > 1 else X
        last = update(model[-1], features, y, sample_weight, **options)
        pipeline = copy.copy(model)
        pipeline.steps = [*copy.deepcopy(model.steps[:-1]), (model.steps[-1][0], last)]
        return pipeline
    if not isinstance(model, Estimator):
        raise cannot_update(model)
    if weighs_cells(sample_weight):
        raise ValueError("update takes one sample_weight per row, not one per cell.")
    check_consistent_length(X, y, sample_weight, groups)
    data: tuple[Any, ...] = X, y, sample_weight, groups
    # Rows of no weight go first, so that their tags and classes are never read.
    if sample_weight is not None and len(rows := np.flatnonzero(sample_weight)):
        data = tuple(
            part if part is None else safe_indexing(part, rows) for part in indexable(*data)
        )
    return with_model(model, fitted_model(model))._update(*data, label_features)  # noqa: SLF001
