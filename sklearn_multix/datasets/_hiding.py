"""Turn known label cells into unknown ones, to see how a model copes."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._data.labels import UNKNOWN, NotALabelError, as_label_matrix
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT, as_numbers, as_soft_labels
from ._source import DECLARED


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
    ndarray or DataFrame of shape (n_samples, n_labels)
        A pandas DataFrame if ``Y`` is one, so that the labels keep their names.

    Examples
    --------
    >>> hidden = hide_labels([[1, 0, 0, 1], [0, 1, 0, 0]], 0.25, random_state=0)
    >>> int((hidden == -1).sum())
    2
    """
    if not isinstance(fraction, Real) or not 0 <= float(fraction) <= 1:
        raise ValueError(f"fraction is a share from 0 to 1, such as 0.3; got {fraction!r}.")
    if target_type not in ("auto", *DECLARED):
        raise ValueError(f"target_type is one of {('auto', *DECLARED)}; got {target_type!r}.")
    if keep_positive and target_type != "auto":
        raise ValueError(f"keep_positive is for label matrices, not {target_type} targets.")
    matrix, unknown = _read(Y, target_type)
    rng = check_random_state(random_state)
    candidates = matrix != UNKNOWN if target_type == "auto" else ~np.isnan(matrix)
    n_hidden = round(fraction * int(candidates.sum()))
    if keep_positive:
        positives = rng.permutation(np.argwhere(matrix == 1))
        _, first_in_row = np.unique(positives[:, 0], return_index=True)
        candidates[tuple(positives[first_in_row].T)] = False
    matrix.flat[rng.permutation(np.flatnonzero(candidates))[:n_hidden]] = unknown
    if target_type == MIXED:
        # A gap would turn a plain boolean column into one of objects.
        nullable = dict.fromkeys(Y.select_dtypes(bool), "boolean")
        return Y.astype(nullable).mask(np.isnan(matrix))
    if hasattr(Y, "iloc"):
        names = {"columns": Y.columns} if Y.ndim == 2 else {"name": Y.name}
        return type(Y)(matrix, index=Y.index, **names)
    return matrix


def _read(Y: Any, target_type: str) -> tuple[np.ndarray, float]:
    """A copy to hide cells in, and what marks them."""
    if target_type == MIXED:
        if not hasattr(Y, "select_dtypes"):
            raise ValueError("Mixed targets must be a pandas DataFrame.")
        return np.where(Y.isna(), np.nan, 0), np.nan
    if target_type == SOFT:
        return as_soft_labels(Y).reshape(np.shape(Y)), np.nan
    if target_type == CONTINUOUS:
        return as_numbers(Y), np.nan
    try:
        return as_label_matrix(Y), UNKNOWN
    except NotALabelError as error:
        raise NotALabelError(f"{error} Here, target_type may be one of {DECLARED}.") from None
