"""Teaching a fitted model new rows and new labels."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_consistent_length, check_is_fitted, indexable

from ._data.inputs import as_dense
from ._data.labels import label_names, unknown_cells
from ._data.weights import weighs_cells
from ._heads import LabelHead
from ._model.growing import Growing
from ._model.label_options import LabelOptions
from ._sklearn import BaseSearchCV, num_samples, safe_indexing


def update(model: Any, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Any:
    """A copy of a fitted model that has also learned these rows, and any new labels in ``y``.

    The earlier rows are not needed. The new ones count by their share of all the rows seen, and
    vocabularies, scalers and thresholds stay as they were fitted. A blend keeps a model of each
    batch of rows, so it refuses a batch of fewer than 10 rows, and more than 20 batches.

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
    if isinstance(model, BaseSearchCV | FrozenEstimator):
        inner = model.estimator if isinstance(model, FrozenEstimator) else model.best_estimator_
        return update(inner, X, y, sample_weight, groups=groups)
    if isinstance(model, Pipeline):
        features = model[:-1].transform(X) if len(model) > 1 else X
        last = update(model[-1], features, y, sample_weight, groups=groups)
        pipeline = copy.copy(model)
        pipeline.steps = [*copy.deepcopy(model.steps[:-1]), (model.steps[-1][0], last)]
        return pipeline
    if not isinstance(model, Growing):
        advice = (
            "What it learned from held-out rows would no longer hold. Update its estimator_, and "
            "wrap the result again as a FrozenEstimator"
            if hasattr(model, "estimator_")
            else "Fit it again on all the rows, or use MultixClassifier or a network"
        )
        raise ValueError(f"A {type(model).__name__} cannot be updated. {advice}.")
    if weighs_cells(sample_weight):
        raise ValueError("update takes one sample_weight a row, not one a cell.")
    check_consistent_length(X, y, sample_weight, groups)
    # Rows that teach nothing go first, so that their features, tags and classes are never read.
    if sample_weight is not None:
        weighed = np.flatnonzero(np.asarray(sample_weight))
        X, y, sample_weight, groups = _take(weighed, X, y, sample_weight, groups)
    model = copy.deepcopy(model)
    grows = isinstance(model, LabelOptions) and isinstance(model._head, LabelHead)
    codes = _grow_labels(model, y) if grows else model._head.encode(y)
    labelled = model._head.table(codes, np.ones(codes.shape[0])).rows
    X, codes, sample_weight, groups = _take(labelled, X, codes, sample_weight, groups)
    model._admit_columns(X)
    model._update(X, codes, sample_weight, groups, label_names(y))
    return model


def _take(rows: np.ndarray, *arrays: Any) -> tuple[Any, ...]:
    """Return these rows of each array. If there are none, all stay, for the usual refusal."""
    if len(rows) in (0, num_samples(arrays[0])):
        return arrays
    return tuple(None if part is None else safe_indexing(part, rows) for part in indexable(*arrays))


def _grow_labels(model: Any, y: Any) -> np.ndarray:
    """Give the model a column for each new label, and return ``y`` in the model's columns."""
    head, given = model._head, label_names(y)
    if head.names is None or given is None:
        codes = head.read(y, head.classes)[1]
        if codes.shape[1] != len(head.classes):
            raise ValueError(
                f"y has {codes.shape[1]} labels and the model {len(head.classes)}. Labels are "
                "added by name, so both this y and that of the fit must be data frames."
            )
        return head.filled(codes)
    new = _new_names(list(head.names), list(given))
    names = np.array([*head.names, *new], dtype=object)
    head = replace(head, classes=np.arange(len(names)).astype(object), names=names)
    codes = replace(head, ancestors=None).encode_some(y)
    for name, column in zip(new, as_dense(codes[:, len(names) - len(new) :]).T, strict=True):
        known = column[~unknown_cells(column)]
        if not ((known > 0).any() and (known < 1).any()):
            raise ValueError(
                f"The new label {name!r} needs rows that have it and rows that do not."
            )
    return model._grow(head, codes)


def _new_names(old: list[Any], given: list[Any]) -> list[Any]:
    spellings = {str(name).strip().casefold(): name for name in old}
    known = set(old)
    new = [name for name in given if name not in known]
    for name in new:
        if (twin := spellings.get(str(name).strip().casefold())) is not None:
            raise ValueError(
                f"y has the label {name!r}, and the model has {twin!r}. Spell it the same, or give "
                "a new label a name that differs by more than case or spaces."
            )
    return new
