"""Turning missing values and categories into plain numbers.

A missing number becomes its column's median, and a category a column of 0 and 1. A column that
had gaps in the fit gains a flag that marks them, unless many did and its own say nothing about the
targets. All else passes through, without a copy.
"""

from functools import partial, singledispatch
from typing import Any, NamedTuple, TypedDict

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, gen_batches

from .bags import offsets_of
from .categories import Categories
from .mapped import counted_rows, row_blocks, rowwise
from .matrices import (
    Array,
    as_dense,
    as_sparse,
    in_blocks,
    per_row_value,
    per_value,
    take_columns,
    values_of,
    with_values,
)
from .missingness import KnownTargets, is_informative

NUMBER, FLAG = -2, -1
_BLOCK_CELLS = 2**20
_FEWEST_ROWS = 100
# A few idle flags do no harm, and may matter together with another feature. Many drown the rest.
_MOST_UNTESTED_FLAGS = 10


class InputEncoding(TypedDict):
    """How missing values and categories become numbers.

    With ``x = codes[:, source[j]]``, where ``codes`` is ``categories.as_codes(X)``, column j is

    * ``fill[source[j]]`` if x is NaN and otherwise x, for ``role[j] == NUMBER``;
    * 1 if x is NaN and otherwise 0, for ``role[j] == FLAG``;
    * 1 if ``x == role[j]`` and otherwise 0, for any other role: the position of a category.

    The numbers come first, in their order, but for those that joined in further training. The
    columns of a view that a row lacks are all NaN. ``sparse`` says that the result is a CSR matrix
    even if ``X`` is dense.
    """

    categories: Categories
    fill: np.ndarray
    source: np.ndarray
    role: np.ndarray
    sparse: bool


class Absence(NamedTuple):
    """Which ``views`` (each a list of columns) are ``present`` in each row."""

    views: list[np.ndarray]
    present: Array

    @property
    def view_of(self) -> np.ndarray:
        """The view of each column."""
        found = np.empty(sum(map(len, self.views)), dtype=np.intp)
        for view, columns in enumerate(self.views):
            found[columns] = view
        return found


@singledispatch
def has_nan(X: Array) -> bool:
    """Raise on infinity. A sum settles the usual case, without a mask as large as ``X``."""
    values = X.data if sparse.issparse(X) else X
    with np.errstate(over="ignore", invalid="ignore"):
        if values.dtype.kind != "f" or np.isfinite(values.sum()):
            return False
    assert_all_finite(values, allow_nan=True, input_name="X")
    return bool(np.isnan(values.min()))


@singledispatch
def has_missing(X: Array, absence: Absence | None) -> bool:
    """Return whether there is a NaN outside the absent views."""
    return has_nan(X) and (absence is None or bool(_count_missing(X, absence).any()))


@singledispatch
def refuse_missing(X: Array, absence: Absence | None, message: str) -> Array:
    """Return ``X``, or raise with the ``message`` if it :func:`has_missing`."""
    if has_missing(X, absence):
        raise ValueError(message)
    return X


def fit_encoding(
    codes: Array,
    categories: Categories,
    absence: Absence | None,
    truth: KnownTargets | None,
    offsets: np.ndarray | None,
) -> InputEncoding:
    (n_rows, width), samples = codes.shape, None
    if truth is not None and (counted := truth.counted(n_rows, offsets)) is not None:
        codes, samples = counted_rows(codes, counted), truth.counted(len(truth.weights))
        absence = absence and absence._replace(present=absence.present[counted])
        offsets = None if offsets is None else offsets_of(np.diff(offsets)[samples])
    numbers = np.delete(np.arange(width), [at for at, _ in categories])
    flagged = np.flatnonzero(_count_missing(codes, absence)) if has_nan(codes) else np.arange(0)
    if truth is not None and len(flagged) > _MOST_UNTESTED_FLAGS:
        flagged = _informative(codes, flagged, absence, truth, samples, offsets)
    # A column without any category still leaves one, so that its view is not empty.
    counts = {at: max(len(known), 1) for at, known in categories}
    source = [numbers, *(np.full(count, at) for at, count in counts.items()), flagged]
    role = [np.full(len(numbers), NUMBER), *map(np.arange, counts.values())]
    n_encoded = sum(map(len, source))
    return InputEncoding(
        categories=categories,
        fill=_medians(codes),
        source=np.concatenate(source).astype(np.int32),
        role=np.concatenate([*role, np.full(len(flagged), FLAG)]).astype(np.int16),
        sparse=bool(n_encoded > 8 * width and n_encoded * n_rows > 16 * _BLOCK_CELLS),
    )


def with_numbers(encoding: InputEncoding, count: int) -> InputEncoding:
    """Return the encoding with ``count`` more numeric columns, whose fill value is zero."""
    fill, source, role = encoding["fill"], encoding["source"], encoding["role"]
    return {
        **encoding,
        "fill": np.pad(fill, (0, count)),
        "source": np.append(source, np.arange(len(fill), len(fill) + count, dtype=source.dtype)),
        "role": np.pad(role, (0, count), constant_values=NUMBER),
    }


def adds_columns(encoding: InputEncoding) -> bool:
    return bool(encoding["role"][-1] != NUMBER) or len(encoding["role"]) > len(encoding["fill"])


def encode(codes: Array, encoding: InputEncoding, absence: Absence | None = None) -> Array:
    """Return the encoded matrix, which is ``codes`` itself if there is nothing to do."""
    if not (has_missing(codes, absence) or adds_columns(encoding)):
        return codes
    if absence is None:
        return rowwise(partial(_encoded, encoding=encoding), codes)
    view_of = absence.view_of[encoding["source"]]
    return rowwise(partial(_encoded, encoding=encoding, view_of=view_of), codes, absence.present)


def _encoded(
    codes: Array, *present: Array, encoding: InputEncoding, view_of: np.ndarray | None = None
) -> Array:
    source, roles = encoding["source"], encoding["role"]

    def of_block(block: Array, present: Array = None) -> Array:
        x = values_of(block := take_columns(block, source))
        missing, fill = np.isnan(x), encoding["fill"][source].astype(x.dtype)
        found: Array = np.where(missing, per_value(block, fill), x)
        if adds_columns(encoding):
            role = per_value(block, roles)
            marks = ((x == role) & (role >= 0)) | (missing & (role == FLAG))
            found = np.where(role == NUMBER, found, marks)
        if view_of is not None:
            found = np.where(per_row_value(block, present, view_of), found, np.nan)
        block = with_values(block, found)
        return as_sparse(block) if encoding["sparse"] else block

    n_rows = codes.shape[0] if sparse.issparse(codes) else 1 + _BLOCK_CELLS // len(source)
    return in_blocks(codes, of_block, n_rows, *present)


def encoded_columns(encoding: InputEncoding | None, columns: np.ndarray) -> np.ndarray:
    """Return the columns that these become."""
    if encoding is None or not adds_columns(encoding):
        return columns
    chosen = np.zeros(len(encoding["fill"]), dtype=bool)
    chosen[columns] = True
    return np.flatnonzero(chosen[encoding["source"]])


def _informative(
    codes: Array,
    columns: np.ndarray,
    absence: Absence | None,
    truth: KnownTargets,
    samples: Any,
    offsets: Any,
) -> np.ndarray:
    """Return the ``columns`` in which a missing value says something about the targets.

    For a bag, the share of its instances that lack the value is tested.
    """
    (values, observed), kept = rowwise(truth.head.columns, counted_rows(truth.codes, samples)), []
    if len(values) != (codes.shape[0] if offsets is None else len(offsets) - 1):
        return columns  # The fit goes on to name the two lengths.
    for some in _batches(len(columns), codes.shape[0] // 4 + 1):
        block = codes[:, columns[some]]
        gaps = np.isnan(as_dense(block)).astype(float)
        if absence is not None:
            # Learners know that a view is absent, so those rows must count for nothing here.
            present = absence.present[:, absence.view_of[columns[some]]]
            gaps = np.where(present, gaps, gaps.mean(axis=0, where=present))
        if offsets is not None:
            gaps = np.add.reduceat(gaps, offsets[:-1]) / np.diff(offsets)[:, None]
        kept.append(is_informative(gaps, values, observed))
    return columns[np.concatenate(kept)]


def _count_missing(X: Array, absence: Absence | None) -> np.ndarray:
    """Count the missing values of each column, outside the absent views."""
    counts = np.zeros(X.shape[1], dtype=np.intp)
    for block in row_blocks(X):
        if sparse.issparse(X):
            counts += np.bincount(block.indices[np.isnan(block.data)], minlength=X.shape[1])
        else:
            counts += np.isnan(block).sum(axis=0)
    return counts if absence is None else counts - (~absence.present).sum(0)[absence.view_of]


def _medians(X: Array) -> np.ndarray:
    """Return each column's median over evenly spaced rows, or 0 if it has no value.

    A column that is mostly missing in those rows is measured on all of them.
    """
    n_rows, width = X.shape
    sample = X[:: 1 + n_rows // max(_FEWEST_ROWS, _BLOCK_CELLS // width)]
    medians, n_known = _lower_medians(sample)
    if sample.shape[0] < n_rows:
        scarce = np.flatnonzero(n_known < _FEWEST_ROWS // 4)
        for some in _batches(len(scarce), n_rows) if len(scarce) else ():
            medians[scarce[some]] = _lower_medians(X[:, scarce[some]])[0]
    return medians


def _lower_medians(X: Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower median of each column's known values, and their number."""
    medians, columns = np.zeros(X.shape[1]), np.arange(X.shape[1])
    n_known = X.shape[0] - _count_missing(X, None)
    if sparse.issparse(X):
        # Where most rows store nothing, the median is 0.
        columns = np.flatnonzero(2 * np.bincount(X.indices, minlength=X.shape[1]) >= X.shape[0])
        X = X[:, columns].toarray()
    middle = (n_known[columns] - 1).clip(0) // 2
    medians[columns] = np.sort(X, axis=0)[middle, np.arange(len(columns))]
    return np.where(n_known > 0, medians, 0), n_known


def _batches(n_rows: int, width: int) -> Any:
    return gen_batches(n_rows, 1 + _BLOCK_CELLS // width)
