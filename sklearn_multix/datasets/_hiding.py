"""Turn known label cells into unknown ones, to see how a model copes."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state, gen_batches

from .._data.censoring import with_bounds
from .._data.labels import UNKNOWN, NotALabelError, as_label_matrix, compact, unknown_cells
from .._data.sparse_labels import as_sparse_labels
from .._duck import is_pandas
from .._heads.soft import as_soft_labels
from .._memory import check_fits
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT, as_measurements
from ._label_matrix import BYTES_PER_STORED_CELL, is_too_large
from ._source import DECLARED

_BLOCK_CELLS = 2**20


def hide_labels(
    Y: Any,
    fraction: float,
    random_state: Any = None,
    *,
    keep_positive: bool = False,
    target_type: str = "auto",
) -> Any:
    """Mark a random share of the observed cells as unknown: -1 in a label matrix, else NaN.

    With one integer ``random_state``, a larger ``fraction`` hides the same cells and more.

    Parameters
    ----------
    Y : array-like, sparse matrix or DataFrame of shape (n_samples, n_labels)
        A label matrix, or what ``target_type`` says. It is not changed, and its unknown cells
        stay unknown.
    fraction : float
        The share of the observed cells to hide, from 0 to 1.
    random_state : int, RandomState instance or None, default=None
        Chooses the cells.
    keep_positive : bool, default=False
        Spare one positive cell in each row that has any, as the C2AE paper does. Other cells are
        hidden in their place, for as long as there are any.
    target_type : {"auto", "continuous", "soft", "mixed"}, default="auto"
        A label matrix; numbers, which may be 1-d; probabilities; or a pandas DataFrame of any
        columns.

    Returns
    -------
    ndarray, DataFrame or CSR matrix of shape (n_samples, n_labels)
        A pandas DataFrame if ``Y`` is one, so that the labels keep their names. CSR if ``Y`` is
        sparse and has over 250 million cells; the share is then taken of each block of rows.

    Examples
    --------
    >>> hidden = hide_labels([[1, 0, 0, 1], [0, 1, 0, 0]], 0.25, random_state=0)
    >>> int((hidden == -1).sum())
    2
    """
    if not isinstance(fraction, Real) or not 0 <= float(fraction) <= 1:
        raise ValueError(f"fraction must be a share from 0 to 1, such as 0.3; got {fraction!r}.")
    if target_type not in ("auto", *DECLARED):
        raise ValueError(f"target_type must be one of {('auto', *DECLARED)}; got {target_type!r}.")
    if keep_positive and target_type != "auto":
        raise ValueError(f"keep_positive is for label matrices, not {target_type} targets.")
    rng = check_random_state(random_state)
    if target_type == "auto" and sparse.issparse(Y) and is_too_large(Y.shape):
        return _hide_sparse(as_sparse_labels(Y), fraction, keep_positive, rng)
    matrix = _hide(_read(Y, target_type), fraction, keep_positive, rng)
    if target_type == CONTINUOUS:
        matrix = with_bounds(matrix, as_measurements(Y)[1])
    if target_type == MIXED:
        # A gap would turn a plain boolean column into one of objects.
        nullable = dict.fromkeys(Y.select_dtypes(bool), "boolean")
        return Y.astype(nullable).mask(np.isnan(matrix))
    if is_pandas(Y):
        names = {"columns": Y.columns} if Y.ndim == 2 else {"name": Y.name}
        return type(Y)(matrix, index=Y.index, **names)
    return matrix


def _hide(matrix: np.ndarray, fraction: float, keep_positive: bool, rng: Any) -> np.ndarray:
    """Hide cells in place, as NaN among floats and as -1 among integers."""
    candidates = ~unknown_cells(matrix)
    n_hidden = round(fraction * int(candidates.sum()))
    if keep_positive:
        positives = rng.permutation(np.argwhere(matrix == 1))
        _, first_in_row = np.unique(positives[:, 0], return_index=True)
        candidates[tuple(positives[first_in_row].T)] = False
    hidden = rng.permutation(np.flatnonzero(candidates))[:n_hidden]
    matrix.flat[hidden] = np.nan if matrix.dtype.kind == "f" else UNKNOWN
    return matrix


def _hide_sparse(Y: Any, fraction: float, keep_positive: bool, rng: Any) -> Any:
    check_fits(
        fraction * math.prod(Y.shape) * BYTES_PER_STORED_CELL,
        f"Storing {100 * fraction:g}% of a label matrix of shape {Y.shape} as unknown",
        "Hide a smaller fraction, or only in some of the rows.",
    )
    blocks = [
        sparse.csr_matrix(_hide(Y[rows].toarray(), fraction, keep_positive, rng))
        for rows in gen_batches(Y.shape[0], 1 + _BLOCK_CELLS // Y.shape[1])
    ]
    return compact(sparse.vstack(blocks, "csr"))


def _read(Y: Any, target_type: str) -> np.ndarray:
    """Return a copy to hide cells in."""
    if target_type == MIXED:
        if not hasattr(Y, "select_dtypes"):
            raise ValueError("Mixed targets must be a pandas DataFrame.")
        return np.where(Y.isna(), np.nan, 0)
    if target_type == SOFT:
        return as_soft_labels(Y).reshape(np.shape(Y))
    if target_type == CONTINUOUS:
        return as_measurements(Y)[0]
    try:
        return as_label_matrix(Y)
    except NotALabelError as error:
        raise NotALabelError(f"{error} Here, target_type may be one of {DECLARED}.") from None
