"""Any row as a few weighted words, so that one inverted index can search them all.

The words of a mostly-zero row are its own columns. Those of a dense row are its nearest landmarks,
and it also keeps its direction, for the exact similarity to the few rows that share words with it.
"""

from typing import Any, NamedTuple, TypedDict

import numpy as np
from scipy import sparse

from .._data.inputs import Matrix
from .._data.matrices import as_dense, scattered
from .._data.typical import subsample
from .largest import largest

# Directions are whole numbers of this length, whose products single precision holds exactly. So
# no result depends on the order in which BLAS adds, or on the other rows of the batch.
LENGTH = 2**11

_DENSE_SHARE, _MOST_LANDMARKS, _WORDS_A_ROW, _ROWS_AT_ONCE = 0.3, 4096, 16, 512


class Landmarks(TypedDict):
    """Dense training rows that stand in for words.

    ``points`` are the directions of some training rows.
    """

    centre: np.ndarray
    scale: np.ndarray
    points: np.ndarray


class WordRows(NamedTuple):
    """Rows as weighted words. ``directions`` has no columns if the rows are mostly zeros."""

    words: sparse.csr_array
    directions: np.ndarray

    def take(self, rows: Any) -> "WordRows":
        return WordRows(self.words[rows], self.directions[rows])


def fit_landmarks(X: Matrix, rows: np.ndarray) -> Landmarks | None:
    """Choose landmarks for dense rows. If the values are mostly zeros, return None."""
    rows = subsample(rows, int(np.clip(len(rows) // 4, 2 * _WORDS_A_ROW, _MOST_LANDMARKS)))
    n_values = sum(_known(block).nnz for block in X.blocks(rows))
    if n_values < _DENSE_SHARE * len(rows) * X.width:
        return None
    sample = as_dense(X.take(rows))
    known = np.ma.masked_invalid(sample)
    centre, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-12 * np.abs(centre))
    return Landmarks(centre=centre, scale=scale, points=_directions(sample, centre, scale))


def as_words(X: Matrix, rows: np.ndarray, landmarks: Landmarks | None) -> WordRows:
    if landmarks is None:
        words = sparse.vstack([_own_words(block) for block in X.blocks(rows)], "csr")
        return WordRows(words, np.empty((len(rows), 0), dtype=np.int16))
    blocks = map(as_dense, X.blocks(rows, dense=True))
    directions = np.vstack(
        [_directions(b, landmarks["centre"], landmarks["scale"]) for b in blocks]
    )
    points = landmarks["points"].T.astype(np.float32)
    starts = range(0, len(rows), _ROWS_AT_ONCE)
    found = [_nearest(directions[start : start + _ROWS_AT_ONCE], points) for start in starts]
    return WordRows(sparse.vstack(found, "csr"), directions)


def _own_words(block: Any) -> sparse.csr_array:
    """Give each column a word for each sign, and damp large counts."""
    block = _known(block)
    sizes = np.abs(block.data)
    sizes = np.minimum(sizes, 1 + np.log(sizes.clip(1))).astype(np.float32)
    words = 2 * block.indices.astype(np.int64) + (block.data < 0)
    shape = block.shape[0], 2 * block.shape[1]
    kind = np.int32 if shape[1] < 2**31 else np.int64
    return sparse.csr_array((sizes, words.astype(kind), block.indptr.astype(kind)), shape=shape)


def _known(block: Any) -> sparse.csr_array:
    """Return the block as CSR, without the NaN of absent views."""
    block = sparse.csr_array(block)
    np.nan_to_num(block.data, copy=False)
    block.eliminate_zeros()
    return block


def _directions(X: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    X = np.nan_to_num((X - centre) * scale).clip(-5, 5)
    # The constant column keeps a row's distance from the centre in its direction.
    X = np.column_stack([X, np.full(len(X), 2.0)])
    return np.rint(X * (LENGTH / np.linalg.norm(X, axis=1, keepdims=True))).astype(np.int16)


def _nearest(directions: np.ndarray, points: np.ndarray) -> sparse.csr_array:
    """Weigh each row's nearest landmarks by how much nearer they are than the next one."""
    closeness = directions.astype(np.float32) @ points + np.float32(2 * LENGTH**2)
    nearest, closeness = largest(closeness, min(_WORDS_A_ROW + 1, points.shape[1]))
    leads = closeness - closeness[:, -1:]
    return scattered(leads / leads[:, :1].clip(1), nearest, points.shape[1])
