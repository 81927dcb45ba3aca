"""What a user's container says about its cells, and NumPy's conversion of it would lose."""

from typing import Any

import numpy as np
from scipy import sparse

from .._duck import as_numpy, has_column_types, is_frame, is_pandas, is_torch
from .bags import is_bag_sequence

# How the names of NumPy's, pandas', Arrow's and Polars' types begin.
_TIME_TYPES = ("date", "time", "duration", "period")


def unmasked(X: Any) -> Any:
    """Return ``X`` with NaN in each cell that a mask hides or a sparse data frame omits."""
    X = as_numpy(X)
    if isinstance(X, np.ma.MaskedArray):
        if not np.ma.is_masked(X):
            return X.data
        is_numeric = X.dtype.kind in "biuf"
        cells = X.data.astype(np.result_type(X.dtype, np.float32) if is_numeric else object)
        cells[X.mask] = np.nan
        return cells
    if isinstance(X, np.ndarray) and (X.dtype != object or X.ndim != 1):
        return X
    if isinstance(X, list | tuple | np.ndarray) or _is_object_series(X):
        kinds = {type(part): part for part in X}.values()
        is_plain = not any(isinstance(p, np.ma.MaskedArray) or is_torch(p, "Tensor") for p in kinds)
        return X if is_plain else [unmasked(part) for part in X]
    # scikit-learn takes a frame of sparse columns to leave out zeros, whatever it does leave out.
    if hasattr(X, "sparse") and any(dtype.fill_value != 0 for dtype in np.ravel(X.dtypes)):
        return X.sparse.to_dense()
    return X


def _is_object_series(X: Any) -> bool:
    return is_pandas(X) and X.ndim == 1 and X.dtype == object


def check_not_one_text(X: Any) -> None:
    """Refuse a lone string, which would pass for a sequence of its characters."""
    if isinstance(X, str | bytes):
        raise ValueError("X is one text, but a sequence of samples is needed. Put it in a list.")


def check_table(X: Any, owner: str) -> None:
    """Refuse bags where one table is needed, and times, whose numbers depend on their unit."""
    if sparse.issparse(X):
        return
    if is_bag_sequence(X[:1] if isinstance(X, list | tuple) else X):
        raise ValueError(
            f"X holds bags of instances, but this {owner} takes a 2-d X with "
            "one row per sample. Use MultiInstanceCLB or MultixClassifier, or make a row of each "
            "bag with a transformer of sklearn_multix.bags."
        )
    if is_frame(X) and has_column_types(X):
        types = dict(zip(X.dtypes, X.columns, strict=True))
    else:
        types = {X.dtype: 0} if isinstance(X, np.ndarray) else {}
    for dtype, name in types.items():
        if str(dtype).lower().startswith(_TIME_TYPES):
            raise ValueError(
                f"Column {name!r} of X holds dates or times ({dtype}), whose numbers depend on "
                "their unit. Derive numbers from it, such as the month or the days since a fixed "
                "date, or drop it."
            )
