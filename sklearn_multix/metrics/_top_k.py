"""Metrics of each row's ``k`` best labels, which is how very many labels are judged."""

from numbers import Real
from typing import Any

import numpy as np
from narwhals.stable.v2.dependencies import is_pandas_series
from sklearn.utils import check_scalar

from .._data.labels import UNKNOWN
from ._best import best_cells
from ._cells import ALL, ROWS, Cells, Listed, places_in_runs
from ._inputs import check_cells, check_codes, column_names, defined_mean, quotients
from ._names import match_columns


def precision_at_k(y_true: Any, y_score: Any, *, k: int = 3, sample_weight: Any = None) -> float:
    """Return the share of positives among each row's ``k`` best observed labels.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_labels)
        1, 0 and unknown. Each row is ranked as if its unknown labels did not exist.
    y_score : array-like or sparse matrix of shape (n_samples, n_labels), or a pair of arrays
        Any scores, of which one that is not stored is 0; ties go to the earlier column. Or the
        ``(indices, probabilities)`` of ``predict_top_k``; ties go to the one listed first.
    k : int, default=3
        A row with fewer observed labels, or fewer among its ``indices``, is judged on those it
        has, and left out if it has none. So with unknown cells, predict more than ``k``.
    sample_weight : array-like of shape (n_samples,), default=None
        Weight of each row.

    Returns
    -------
    float
        The mean over rows.

    Examples
    --------
    >>> precision_at_k([[1, -1, 0, 1]], [[0.6, 0.9, 0.5, 0.1]], k=2)
    0.5
    """
    cells, depths, hits, _ = _ranked(y_true, y_score, k, sample_weight)
    return _mean_ratio(cells, depths, cells.total(hits, ROWS), depths, 0)


def recall_at_k(
    y_true: Any, y_score: Any, *, k: int = 3, sample_weight: Any = None, zero_division: float = 0.0
) -> float:
    """Return the share of each row's positives that are among its ``k`` best observed labels.

    A row without a positive counts ``zero_division``, and NaN leaves it out. The other parameters
    are those of :func:`precision_at_k`.

    Examples
    --------
    >>> recall_at_k([[1, -1, 0, 1]], [[0.6, 0.9, 0.5, 0.1]], k=2)
    0.5
    """
    cells, depths, hits, _ = _ranked(y_true, y_score, k, sample_weight)
    found, positives = cells.total(hits, ROWS), cells.total(cells.positives, ROWS)
    return _mean_ratio(cells, depths, found, positives, zero_division)


def ndcg_at_k(
    y_true: Any, y_score: Any, *, k: int = 3, sample_weight: Any = None, zero_division: float = 0.0
) -> float:
    """Return the normalised discounted cumulative gain of each row's ``k`` best observed labels.

    A positive at rank r gains 1 / log2(r + 1), and a row's gain is divided by the most that any
    ranking would give it. The parameters are those of :func:`recall_at_k`.

    Examples
    --------
    >>> ndcg_at_k([[0, 0, 1]], [[0.9, 0.5, 0.1]], k=3)
    0.5
    """
    cells, depths, hits, places = _ranked(y_true, y_score, k, sample_weight)
    discounts = 1 / np.log2(2 + np.arange(depths.max()))
    ideal = np.append(0, discounts.cumsum())[np.minimum(depths, cells.count(cells.positives, ROWS))]
    return _mean_ratio(
        cells, depths, cells.total(hits, ROWS, discounts[places]), ideal, zero_division
    )


def propensity_scored_precision_at_k(
    y_true: Any, y_score: Any, *, propensities: Any, k: int = 3, sample_weight: Any = None
) -> float:
    """Return the precision at ``k``, in which a hit counts one over its label's propensity.

    This follows Jain et al. (2016).

    The sum over all rows is divided by the most that any rankings would give, as papers report it.

    Parameters
    ----------
    y_true, y_score, k, sample_weight
        As in :func:`precision_at_k`.
    propensities : array-like of shape (n_labels,)
        Each label's chance of being recorded where it is true: :func:`label_propensities` of the
        training labels.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> propensity_scored_precision_at_k([[1, 1]], [[0.9, 0.1]], propensities=[0.8, 0.2], k=1)
    0.25
    """
    cells, depths, hits, _ = _ranked(y_true, y_score, k, sample_weight)
    if is_pandas_series(propensities):
        names = column_names(None, y_true, y_score, cells.codes.shape[1])
        propensities = match_columns(propensities, propensities.index, names)
    gains = 1 / _check_propensities(propensities, cells.codes.shape[1])
    ideal = cells.positives
    ideal = ideal.take(np.lexsort((-gains[ideal.columns], ideal.rows)))
    ideal = ideal.take(places_in_runs(ideal.rows) < depths[ideal.rows])
    gained, most = (cells.total(part, ALL, gains[part.columns]) for part in (hits, ideal))
    return float(quotients(gained, most, 0)[0])


def label_propensities(Y: Any, *, A: float = 0.55, B: float = 1.5) -> np.ndarray:
    """Return each label's chance of being recorded where it is true, as Jain et al. (2016) model
    it.

    With n rows, of which m have the label, it is 1 / (1 + (ln n - 1) ((B + 1) / (m + B))^A).

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The training labels: 1, 0 and unknown. A label's m is its share of its observed rows,
        times n.
    A, B : float, default=0.55 and 1.5
        How fast the chance rises with m, and an offset for the rarest labels.

    Returns
    -------
    ndarray of shape (n_labels,)

    Examples
    --------
    >>> label_propensities([[1, 1]] + [[1, 0]] * 99).round(2).tolist()
    [0.68, 0.22]
    """
    check_scalar(A, "A", Real, min_val=0)
    check_scalar(B, "B", Real, min_val=0, include_boundaries="neither")
    codes = check_codes(Y)
    n_rows, n_labels = codes.shape
    positives, unknown = (
        np.bincount(codes.indices[codes.data == code], minlength=n_labels) for code in (1, UNKNOWN)
    )
    counts = positives * n_rows / np.maximum(n_rows - unknown, 1)
    return 1 / (1 + max(np.log(n_rows) - 1, 0) * ((B + 1) / (counts + B)) ** A)


def _ranked(
    y_true: Any, y_score: Any, k: int, sample_weight: Any
) -> tuple[Cells, np.ndarray, Listed, np.ndarray]:
    """Return the cells, how many each row is judged on, the positives among those, and their
    places.
    """
    cells = check_cells(y_true, y_score, sample_weight)
    best = best_cells(cells, k)
    is_hit = cells.codes_of(best) == 1
    return cells, cells.count(best, ROWS), best.take(is_hit), places_in_runs(best.rows)[is_hit]


def _mean_ratio(
    cells: Cells, depths: np.ndarray, above: np.ndarray, below: np.ndarray, zero_division: float
) -> float:
    judged = depths > 0
    return defined_mean(quotients(above, below, zero_division)[judged], cells.weights[judged])


def _check_propensities(propensities: Any, n_labels: int) -> np.ndarray:
    chances = np.asarray(propensities, dtype=float)
    if chances.shape != (n_labels,) or not ((chances > 0) & (chances <= 1)).all():
        raise ValueError(
            f"propensities must hold a chance, above 0 and at most 1, for each of the {n_labels} "
            "labels, and not its inverse. Pass label_propensities(Y_train)."
        )
    return chances
