"""The largest values of each row. None may be negative, and ties go to the earlier column."""

from typing import Any

import numpy as np
from scipy import sparse

from .._data.bags import offsets_of, take_runs

_LAST_COLUMN = 2**31 - 1


def pruned(matrix: Any, k: int) -> sparse.csr_array:
    """Return a CSR matrix with only the ``k`` largest values of each row."""
    lengths, keys = np.diff(matrix.indptr), _keys(matrix.data, matrix.indices)
    least = np.zeros(len(lengths), dtype=np.int64)
    long_rows = np.flatnonzero(lengths > k)
    # Rows of like length are padded into one array, which NumPy partitions in one call.
    bands = np.ceil(3 * np.log2(lengths[long_rows]))
    for rows in (long_rows[bands == band] for band in np.unique(bands)):
        padded = _padded(keys[take_runs(matrix.indptr, rows)[0]], lengths[rows], k)
        padded.partition(-k)
        least[rows] = padded[:, -k]
    kept = np.flatnonzero(keys >= np.repeat(least, lengths))
    offsets = offsets_of(lengths.clip(max=k)).astype(matrix.indptr.dtype)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], offsets), shape=matrix.shape)


def largest(matrix: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns and values of each row's ``k`` largest, in falling order.

    A CSR row with fewer values ends in zeros.
    """
    if sparse.issparse(matrix):
        matrix = pruned(matrix, k)
        keys = _padded(_keys(matrix.data, matrix.indices), np.diff(matrix.indptr), k)
    else:
        keys = _keys(matrix, np.arange(matrix.shape[1]))
        keys.partition(-k)
    keys = np.sort(keys[:, -k:])[:, ::-1]
    values = (keys >> 32).astype(np.int32).view(np.float32)
    return (_LAST_COLUMN - (keys & _LAST_COLUMN)).astype(np.int32), values


def _keys(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Pack each value and column into one integer.

    Floats that are not negative sort as their bits do.
    """
    keys = values.astype(np.float32, copy=False).view(np.int32).astype(np.int64)
    keys <<= 32
    keys |= _LAST_COLUMN - columns
    return keys


def _padded(keys: np.ndarray, lengths: np.ndarray, least_width: int) -> np.ndarray:
    padded = np.full((len(lengths), lengths.max(initial=least_width)), _LAST_COLUMN, dtype=np.int64)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = keys
    return padded
