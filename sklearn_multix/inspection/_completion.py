"""Fill in the unknown cells of a label matrix, and find the known ones that look wrong."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch, check_scalar, get_tags, indexable

from .._data.labels import UNKNOWN, as_label_matrix, label_names, read_label_subset, with_names
from .._data.lists import read_lists
from .._data.targets import TargetTable
from .._heads import LabelHead
from .._learners.base import HeldOut
from .._model.conditioning import fit_conditioning
from .._model.estimator import Estimator, fitted_model
from .._unwrap import layers
from ..baselines import BinaryRelevance
from ..metrics._names import match_columns
from ..metrics._responses import (
    SCORE_METHODS,
    first_method,
    fitted_label_names,
    in_label_order,
    label_response,
)
from ..model_selection import cross_val_predict
from ..model_selection._fitting import vouches_for_unknown
from ..model_selection._split import Fold, make_folds
from ._models import unwrap
from ._stacking import as_logits, shared_calibration, stacked_probabilities


def complete_labels(
    estimator: Any, X: Any, Y: Any, *, groups: Any = None, cv: Any = 5, n_jobs: int | None = None
) -> np.ndarray:
    """Return the probability of each unknown cell, given its row's features and known labels.

    The estimator scores every row out of fold, and the scores are calibrated together. The model
    behind the classifiers' ``known=`` then corrects them by how the row's other known labels
    differ from what was expected.

    Parameters
    ----------
    estimator : classifier
        Any classifier, Pipeline or search with ``predict_proba`` or ``decision_function``. It is
        cloned. One that cannot take ``Y`` as it is gets fitted once per label, on the known cells.
        A ``FrozenEstimator`` is used as it is, and then any number of rows will do, even one.
    X : array-like of length n_samples
        Whatever the estimator takes: features, texts or bags.
    Y : array-like of shape (n_samples, n_labels)
        1, 0 and unknown. It is not changed. Its columns are matched to a frozen model's by name,
        and the result follows their order.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group stay in one fold.
    cv : int, splitter or list of (train, test), default=5
        A number means stratified folds, the same on every call. Each row must be tested once.
    n_jobs : int, default=None
        Folds fitted in parallel.

    Returns
    -------
    ndarray of shape (n_samples, n_labels)
        Known cells keep their 0 or 1.

    See Also
    --------
    suspect_labels : The known cells that the same model disbelieves.

    Notes
    -----
    Beyond 256 labels, only the 256 commonest inform the others. Cells are taken to be unknown at
    random.

    Examples
    --------
    The features say nothing here, but the two labels always agree.

    >>> from sklearn.linear_model import LogisticRegression
    >>> X, Y = np.zeros((200, 1)), np.tile([[1, 1], [0, 0]], (100, 1))
    >>> Y[:2, 1] = -1
    >>> complete_labels(LogisticRegression(), X, Y)[:2].round().tolist()
    [[1.0, 1.0], [0.0, 0.0]]
    """
    is_fitted = isinstance(estimator, FrozenEstimator) and (
        first_method(estimator, SCORE_METHODS) == "predict_proba"
    )
    Y, names = _named(estimator, Y)
    matrix = read_label_subset(Y) if is_fitted else _check_labels(Y)
    if not (matrix == UNKNOWN).any():
        raise ValueError("Y has no unknown cell to complete. Mark those cells with -1 or NaN.")
    if is_fitted:
        return _completed_by_fitted(estimator, X, matrix, names)
    scores, _ = _scores_out_of_fold(estimator, X, matrix, names, groups, cv, n_jobs)
    return np.where(matrix == UNKNOWN, _cell_probabilities(scores, matrix, matrix), matrix)


def suspect_labels(
    estimator: Any,
    X: Any,
    Y: Any,
    *,
    top_k: int | None = 100,
    groups: Any = None,
    cv: Any = 5,
    n_jobs: int | None = None,
) -> Bunch:
    """Rank the known cells by how likely they are to be wrong.

    A cell is judged from its row's features and other known labels, as in
    :func:`complete_labels`, by models that were fitted on the other folds.

    Parameters
    ----------
    estimator, X, Y
        As in :func:`complete_labels`. ``Y`` need not have unknown cells.
    top_k : int or None, default=100
        How many cells to return; None for all the known ones.
    groups, cv, n_jobs
        As in :func:`complete_labels`.

    Returns
    -------
    Bunch
        Arrays of one length, the most suspect cell first, ready for ``pandas.DataFrame``.
        ``row`` and ``column`` are positions in ``Y``, ``label`` is the column's name if it has
        one, ``value`` is the recorded 0 or 1, and ``doubt`` is the probability of the other value.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = np.linspace(-3, 3, 200).reshape(-1, 1)
    >>> Y = np.hstack([X > 0, X > 1]).astype(int)
    >>> Y[190, 0] = 0
    >>> found = suspect_labels(LogisticRegression(), X, Y, top_k=1)
    >>> found.row.tolist(), found.column.tolist(), found.value.tolist()
    ([190], [0], [0])
    """
    if top_k is not None:
        check_scalar(top_k, "top_k", Integral, min_val=1)
    Y, names = _named(estimator, Y)
    matrix = _check_labels(Y)
    scores, folds = _scores_out_of_fold(estimator, X, matrix, names, groups, cv, n_jobs)
    known = np.flatnonzero(matrix != UNKNOWN)
    doubts = cell_doubts(scores, matrix, folds).ravel()[known]
    order = np.argsort(-doubts, kind="stable")[:top_k]
    rows, columns = np.divmod(known[order], matrix.shape[1])
    return Bunch(
        row=rows,
        column=columns,
        label=columns.copy() if names is None else names[columns],
        value=matrix[rows, columns],
        doubt=doubts[order],
    )


def cell_doubts(scores: np.ndarray, matrix: np.ndarray, folds: list[Fold]) -> np.ndarray:
    """Return each known cell's probability of its other value, as learned from the other folds."""
    probabilities = np.empty(matrix.shape)
    for train, test in folds:
        taught = np.full_like(matrix, UNKNOWN)
        taught[train] = matrix[train]
        probabilities[test] = _cell_probabilities(scores, taught, matrix)[test]
    return np.abs(matrix - probabilities) * (matrix != UNKNOWN)


def _named(estimator: Any, Y: Any) -> tuple[Any, np.ndarray | None]:
    """Return ``Y`` and its columns' names. Lists of tags get the columns of a frozen model."""
    fitted = fitted_label_names(estimator) if isinstance(estimator, FrozenEstimator) else None
    return read_lists(Y, fitted) or (Y, label_names(Y))


def _completed_by_fitted(frozen: Any, X: Any, matrix: np.ndarray, names: Any) -> np.ndarray:
    """Complete with a fitted model's own probabilities, which were calibrated on more rows."""
    model, features = unwrap(frozen, X, wrappers=False)
    if isinstance(model, Estimator) and fitted_model(model).takes_known:
        cells = np.where(matrix == UNKNOWN, np.nan, matrix)
        known = match_columns(cells, names, fitted_label_names(model))
        return in_label_order(model.predict_proba(features, known=known), model, names)
    scores = label_response(frozen, "predict_proba", X, matrix.shape[1], names)
    if len(scores) != len(matrix):
        raise ValueError(f"X has {len(scores)} rows, but Y has {len(matrix)}.")
    probabilities = _given_other_labels(expit(as_logits(scores)), matrix, matrix)
    return np.where(matrix == UNKNOWN, probabilities, matrix)


def _cell_probabilities(scores: np.ndarray, taught: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Return each cell's probability from its row's scores and other labels, but never its own
    value.
    """
    logits = shared_calibration(scores, taught)
    informed = _given_other_labels(stacked_probabilities(logits, logits, taught), taught, Y)
    # The scores should count for less once the known labels have spoken.
    return stacked_probabilities(logit(informed), logits, taught)


def _given_other_labels(probabilities: np.ndarray, taught: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Condition each cell on the rest of its row in ``Y``, as learned from ``taught``."""
    rows = np.flatnonzero((taught != UNKNOWN).any(axis=1))
    if not len(rows):
        return probabilities
    held_out = HeldOut(rows, probabilities[rows], TargetTable.from_cells(taught[rows]))
    return fit_conditioning(held_out, LabelHead(None)).conditioned(probabilities, Y)


def _check_labels(Y: Any) -> np.ndarray:
    matrix = as_label_matrix(Y)
    if not ((matrix == 1).any() and (matrix == 0).any()):
        raise ValueError("Y needs both a known 1 and a known 0 to learn from.")
    return matrix


def _scores_out_of_fold(
    estimator: Any, X: Any, Y: np.ndarray, names: Any, groups: Any, cv: Any, n_jobs: int | None
) -> tuple[np.ndarray, list[Fold]]:
    method = first_method(estimator, SCORE_METHODS)
    if _needs_one_model_a_label(estimator, Y):
        estimator = BinaryRelevance(estimator, random_state=0)
    X, Y, groups = indexable(X, Y, groups)
    folds = make_folds(cv, X, Y, groups, random_state=0)
    y = with_names(Y, names)
    scores = cross_val_predict(
        estimator, X, y, groups=groups, cv=folds, method=method, n_jobs=n_jobs
    )
    if not np.isfinite(scores).all():
        raise ValueError(f"The estimator's {method} gave NaN or infinity.")
    return (as_logits(scores) if method == "predict_proba" else scores.astype(float)), folds


def _needs_one_model_a_label(estimator: Any, Y: np.ndarray) -> bool:
    for layer in layers(estimator):
        if isinstance(layer, Estimator) or vouches_for_unknown(layer):
            return False
    tags = get_tags(layer)
    takes_matrix = tags.classifier_tags is not None and tags.classifier_tags.multi_label
    return tags.target_tags.single_output and ((Y == UNKNOWN).any() or not takes_matrix)
