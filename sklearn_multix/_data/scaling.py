"""Feature scaling that lets raw input train well.

Everything follows from the values and nothing from the container, so dense and sparse copies
of one matrix give one result.
"""

from typing import TypedDict

import numpy as np
from scipy import sparse

from .inputs import Matrix
from .mapped import stored_values
from .matrices import (
    Array,
    as_dense,
    as_matrix,
    as_sparse,
    minus_row,
    per_value,
    row_sums,
    values_of,
    with_values,
)
from .ramps import fit_ramps, with_ramps

# Shares of non-zero cells below which zero stays zero, and below which sparse products win.
_CENTRED_DENSITY = 0.3
_SPARSE_DENSITY = 0.12
_SOFT_LIMIT = 3.0
_ROW_LENGTH = 4.0
# A value this many typical deviations out takes no part in its column's centre and spread.
_FENCE = 20.0
_SAMPLE_CELLS = 2**20
_LARGEST = 1e140


class Scaling(TypedDict):
    """How one matrix is scaled for a network.

    ``(x - centre) * scale``, softly limited to ``limit``, as a sparse batch or a dense one.

    With a ``row_gain``, a row is multiplied by it and divided by the square root of its length:
    halfway to unit length, since a long document is surer than a short one, but not in proportion.
    The ``dense_columns`` among mostly-zero ones, such as an age beside words, stay out of that.
    The codes of any ``ramps`` follow as further columns.
    """

    centre: np.ndarray | None
    scale: np.ndarray
    limit: float | None
    row_gain: float | None
    sparse: bool
    frequency: np.ndarray
    dense_columns: np.ndarray
    ramps: np.ndarray


def fit_scaling(
    matrix: Matrix,
    rows: np.ndarray,
    method: str | None,
    earlier: Scaling | None = None,
    n_bins: int = 0,
) -> Scaling:
    """Measure the rows. An ``earlier`` scaling is kept, but for columns that it found constant."""
    n_rows = max(1, len(rows))
    count = np.zeros(matrix.width)
    for block in matrix.blocks(rows):
        count += (block != 0).sum(axis=0)
        if method is not None:
            check_magnitude(block)
    frequency = count / n_rows
    scaling = Scaling(
        centre=None,
        scale=np.ones(matrix.width),
        limit=None,
        row_gain=None,
        sparse=bool(frequency.mean() < _SPARSE_DENSITY),
        frequency=frequency.astype(np.float32),
        dense_columns=np.arange(0),
        ramps=np.empty((3, 0)),
    )
    if method is not None:
        if earlier is not None:
            centred = earlier["row_gain"] is None
        else:
            centred = count.sum() > _CENTRED_DENSITY * n_rows * np.count_nonzero(count)
        if centred:
            scaling["centre"], spread = mean_and_deviation(matrix, rows)
            scaling["sparse"] = False
        else:
            spread = _typical_size(matrix, rows, count)
            dense = np.flatnonzero(frequency > 0.5) if earlier is None else earlier["dense_columns"]
            scaling["row_gain"] = float(
                _ROW_LENGTH / max(np.delete(frequency, dense).sum(), 1) ** 0.25
            )
            if len(dense):
                centre = np.zeros(matrix.width)
                centre[dense], spread[dense] = mean_and_deviation(matrix.narrowed(dense), rows)
                scaling["centre"], scaling["dense_columns"] = centre, dense
        # A constant column's weights never train, so a later value there would only add noise.
        scaling["scale"] = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        scaling["limit"] = _SOFT_LIMIT
        if n_bins and len(rows) and earlier is None and not scaling["sparse"]:
            sample = apply_scaling(matrix.take(rows[:: 1 + len(rows) // 5000]), scaling)
            numbers = np.arange(matrix.width) if centred else scaling["dense_columns"]
            scaling["ramps"] = fit_ramps(sample, numbers, n_bins)
    return scaling if earlier is None else _fill_constant_columns(earlier, scaling)


def check_magnitude(X: Array) -> None:
    for values in stored_values(X) if X.dtype == np.float64 else ():
        if ((values > _LARGEST) | (values < -_LARGEST)).any():
            raise ValueError("X holds values too large to square in float64. Rescale them.")


def apply_scaling(block: Array, scaling: Scaling) -> Array:
    """Scale a block from :meth:`Matrix.take`, in its own memory where that is possible.

    NaN, which marks an absent view, becomes 0.
    """
    centre, dense, limit = scaling["centre"], scaling["dense_columns"], scaling["limit"]
    block = as_sparse(block) if scaling["sparse"] else as_dense(block)
    values = values_of(block := block if centre is None else minus_row(block, centre))
    values *= per_value(block, scaling["scale"])
    values = np.where(np.isnan(values), 0, values)
    if limit is not None:
        values /= np.sqrt(1 + np.square(np.minimum(np.abs(values) / limit, 1e100)))
    if scaling["row_gain"] is not None:
        is_dense = np.zeros(len(scaling["scale"]), dtype=bool)
        is_dense[dense] = True
        is_dense = per_value(block, is_dense)
        squares = row_sums(block, np.square(values) * ~is_dense)
        # Together, the dense columns are no longer than the rest of a typical row.
        dense_gain = min(1, _ROW_LENGTH / max(len(dense), 1) ** 0.5)
        values *= np.where(is_dense, dense_gain, scaling["row_gain"] / squares.clip(1) ** 0.25)
    if scaling["ramps"].size:
        return as_matrix(with_ramps(values, scaling["ramps"]), scaled_width(scaling))
    return with_values(block, values)


def scaled_width(scaling: Scaling) -> int:
    return len(scaling["scale"]) + scaling["ramps"].shape[1]


def with_columns(scaling: Scaling, count: int) -> Scaling:
    """Return the scaling with ``count`` more columns, which have been zero so far."""
    centre, is_scaled = scaling["centre"], scaling["limit"] is not None
    return {
        **scaling,
        "centre": None if centre is None else np.pad(centre, (0, count)),
        "scale": np.pad(scaling["scale"], (0, count), constant_values=0 if is_scaled else 1),
        "frequency": np.pad(scaling["frequency"], (0, count)),
    }


def _typical_size(matrix: Matrix, rows: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Return the root mean square of each column's non-zero values, but for outliers."""
    logs, squares, kept = np.zeros((3, matrix.width))
    for block in map(sparse.csr_array, matrix.blocks(rows)):
        logs += np.bincount(block.indices, np.log(np.abs(block.data)), matrix.width)
    fences = _FENCE * np.exp(logs / np.maximum(count, 1))
    for block in map(sparse.csr_array, matrix.blocks(rows)):
        inside = np.abs(block.data) <= fences[block.indices]
        squares += np.bincount(block.indices[inside], block.data[inside] ** 2, matrix.width)
        kept += np.bincount(block.indices[inside], minlength=matrix.width)
    return np.sqrt(squares / np.maximum(kept, 1))


def mean_and_deviation(matrix: Matrix, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and standard deviation, without its outliers."""
    total, squares, kept = np.zeros((3, matrix.width))
    if len(rows) == 0:
        return total, squares
    size = min(len(rows), max(100, _SAMPLE_CELLS // matrix.width))
    sample = as_dense(matrix.take(rows[np.linspace(0, len(rows) - 1, size).astype(int)]))
    # Sums about a value of the column lose no digits to an offset, and are 0 if it is constant.
    origin = np.quantile(sample, 0.5, axis=0, method="lower")
    fences = _FENCE * _typical_deviations(sample - origin)
    for block in map(as_dense, matrix.blocks(rows, dense=True)):
        block -= origin
        inside = np.abs(block) <= fences
        block[~inside] = 0
        total += block.sum(axis=0)
        squares += np.square(block).sum(axis=0)
        kept += inside.sum(axis=0)
    shift = total / kept
    return origin + shift, np.sqrt(np.maximum(squares / kept - shift**2, 0))


def _typical_deviations(deviations: np.ndarray) -> np.ndarray:
    """Return the median of each column's distinct absolute deviations.

    Neither a common value nor a repeated 9999 can set it.
    """
    sizes = np.sort(np.abs(deviations), axis=0)
    ranks = (np.diff(sizes, axis=0, prepend=0) > 0).cumsum(axis=0)
    middle = (ranks >= (ranks[-1] + 1) // 2).argmax(axis=0)
    return np.where(ranks[-1] > 0, sizes[middle, np.arange(sizes.shape[1])], np.inf)


def _fill_constant_columns(earlier: Scaling, later: Scaling) -> Scaling:
    constant = earlier["scale"] == 0
    merged = earlier.copy()
    merged["scale"] = np.where(constant, later["scale"], earlier["scale"])
    merged["frequency"] = later["frequency"]
    if earlier["centre"] is not None and later["centre"] is not None:
        merged["centre"] = np.where(constant, later["centre"], earlier["centre"])
    return merged
