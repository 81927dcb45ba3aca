"""Any target as columns of yes, no and unknown, which stratification then balances."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import Labels, NotALabelError, cells_and_missing, label_names, read_label_subset
from .._data.lists import tags_to_matrix
from .._data.sparse_labels import as_sparse_labels
from .._heads import read_targets
from ..metrics._inputs import check_codes, never_made_dense

_QUANTILES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
_MOST_LEVELS = 20
_MOST_CLASSES_AS_FLOATS = 1000


def strata_of(y: Any) -> sparse.csr_array:
    """Return the columns that stratification balances, as sparse labels."""
    if y is None:
        raise ValueError("Stratified splitting needs the labels y.")
    if never_made_dense(y := tags_to_matrix(y, None)):
        with suppress(NotALabelError):
            return as_sparse_labels(y, may_lack_zeros=True)
    return check_codes(_dense_strata(y))


def _dense_strata(y: Any) -> Labels:
    cells, missing = cells_and_missing(y)
    if cells.ndim == 1:
        if missing.any() or _are_measurements(cells):
            return _column_strata(cells, missing)
        head, codes = read_targets(y)
        return Labels(*head.columns(codes))
    try:
        return Labels.from_matrix(read_label_subset(y))
    except NotALabelError as error:
        # Most likely these are recoded labels.
        if cells.dtype.kind in "iu" and label_names(y) is None:
            raise NotALabelError(f"{error} If they are numbers, pass y.astype(float).") from None
    columns = map(_column_strata, cells.T, missing.T)
    return Labels(*map(np.hstack, zip(*columns, strict=True)))


def _are_numbers(values: np.ndarray) -> bool:
    if values.dtype == object:
        return all(isinstance(value, Real) for value in values)
    return values.dtype.kind in "biuf"


def _are_measurements(values: np.ndarray) -> bool:
    """Return whether numbers are fractions, or too varied to be classes."""
    if not _are_numbers(values):
        return False
    levels = np.unique(values.astype(float))
    most = min(len(values) / 2, _MOST_CLASSES_AS_FLOATS if values.dtype.kind == "f" else np.inf)
    return bool(np.modf(levels)[0].any()) or len(levels) > max(_MOST_LEVELS, most)


def _column_strata(cells: np.ndarray, missing: np.ndarray) -> Labels:
    """Return a column for each class or level or, for varied numbers, for each cut."""
    values = cells[~missing]
    numeric = _are_numbers(values)
    levels, codes = np.unique(values.astype(float if numeric else str), return_inverse=True)
    if numeric and len(levels) > _MOST_LEVELS:
        # Below the top level, so that a few values under a ceiling are spread too.
        cuts = np.minimum(np.quantile(codes, _QUANTILES, method="lower"), len(levels) - 2)
        flags = codes[:, None] > np.unique(cuts)
    else:
        flags = codes[:, None] == np.arange(len(levels))
    positive = np.zeros((len(cells), flags.shape[1]), dtype=bool)
    positive[~missing] = flags
    return Labels(positive, np.broadcast_to(~missing[:, None], positive.shape))
