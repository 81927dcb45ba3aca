"""Each row's candidate labels, and the evidence for them.

Labels are proposed by the row's nearest references, by its words one at a time, by the centroids
that it is close to, and by any names that it matches. A learner decides what each kind of evidence
is worth.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from .._data.inputs import Candidates
from .._data.matrices import scattered, with_values
from .._data.sparse_labels import values_at
from .index import MOST_POSTINGS, Index, unit_rows
from .largest import largest
from .words import LENGTH, WordRows

_NEIGHBOURS, _CLOSE_NEIGHBOURS, _RESCORED = 128, 16, 256
_POSTINGS_A_ROW, _ROWS_AT_ONCE = 4 * MOST_POSTINGS, 256


def search(
    index: Index, rows: WordRows, size: int, matched: Callable[[slice], list[Any]] = lambda _: []
) -> Candidates:
    """Return each row's candidates.

    ``matched`` gives matrices of how well a block of rows matches the labels' names.
    """
    n_rows = len(rows.directions)
    labels, evidence = np.empty((n_rows, size), dtype=np.int32), None
    for block in gen_batches(n_rows, _ROWS_AT_ONCE):
        labels[block], found = _search(index, rows.take(block), size, matched(block))
        if evidence is None:
            evidence = np.empty((n_rows, *found.shape[1:]), dtype=np.float16)
        evidence[block] = found
    assert evidence is not None
    return Candidates(labels, evidence, len(index["counts"]))


def _search(
    index: Index, rows: WordRows, size: int, matches: list[Any]
) -> tuple[np.ndarray, np.ndarray]:
    words = unit_rows(rows.words, index["vocabulary"])
    neighbours, similarities = _neighbours(index, words, rows.directions)
    leads = similarities - similarities[:, -1:]
    close = np.s_[:, :_CLOSE_NEIGHBOURS]
    # Only the tables' rows that these words read are raised to a power.
    used, places = np.unique(words.indices, return_inverse=True)
    own = sparse.csr_array((words.data, places, words.indptr), shape=(len(leads), len(used)))
    chances = index["chances"][used]
    scores = [
        _poll(index, neighbours, similarities * (leads + 0.5 * leads[:, _CLOSE_NEIGHBOURS, None])),
        own @ _raised(chances, 2),
        _raised(words @ index["centroids"], 2),
        _poll(index, neighbours[close], np.square(leads[close])),
        _poll(index, neighbours, np.sign(similarities)),
        own @ chances,
        _raised(own, 0) @ _raised(chances, 6),
    ]
    proposals = scores[0] + 0.5 * scores[1] + 0.25 * scores[2]
    proposals = sum((0.25 * _raised(match, 2) for match in matches), proposals)
    labels = _filled(*largest(proposals, size), index)
    listed = scattered(np.ones(labels.shape, dtype=np.float32), labels, len(index["counts"]))
    found = [values_at(listed.multiply(score), labels) for score in scores]
    found[-1] **= 1 / 6
    shares = [*found, similarities[:, :1], similarities[:, 9:10]]
    shares += [values_at(match, labels) for match in matches]
    evidence = [
        *(np.log1p(50 * share) - 1.5 for share in shares),
        np.log1p(index["counts"][labels]) / 2 - 2,
        np.log1p(np.diff(words.indptr))[:, None] - 3,
    ]
    return labels, np.stack(np.broadcast_arrays(*evidence), axis=-1)


def _neighbours(
    index: Index, words: sparse.csr_array, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest references and their cosines, which are 0 where too few share a word."""
    postings = index["postings"]
    # The weightiest words are looked up first, until the row's allowance is spent.
    columns, values = largest(words, max(1, np.diff(words.indptr).max()))
    values = values * (np.diff(postings.indptr)[columns].cumsum(axis=1) <= _POSTINGS_A_ROW)
    overlaps = scattered(values, columns, words.shape[1]) @ postings
    if not directions.size:
        return largest(overlaps, _NEIGHBOURS)
    near, overlaps = largest(overlaps, _RESCORED)
    pairs = zip(near, directions.astype(np.float32), strict=True)
    cosines = np.array([index["directions"][some] @ row for some, row in pairs]) / LENGTH**2
    best, cosines = largest(np.where((overlaps > 0) & (cosines > 0), cosines, 0), _NEIGHBOURS)
    return np.take_along_axis(near, best, axis=1), cosines


def _poll(index: Index, neighbours: np.ndarray, says: np.ndarray) -> Any:
    """Return each label's share of the neighbours' votes."""
    totals = (says * index["weights"][neighbours]).sum(axis=1, keepdims=True)
    return scattered(says / (totals + 1e-12), neighbours, len(index["weights"])) @ index["votes"]


def _raised(matrix: sparse.csr_array, power: int) -> sparse.csr_array:
    # SciPy's own would first sort each row.
    return with_values(matrix, matrix.data**power)


def _filled(labels: np.ndarray, scores: np.ndarray, index: Index) -> np.ndarray:
    """Fill the places that no label was proposed for with the commonest labels."""
    commonest = index["commonest"][: labels.shape[1]]
    for row in np.flatnonzero(scores[:, -1] == 0):
        own = labels[row, scores[row] > 0]
        labels[row, len(own) :] = commonest[~np.isin(commonest, own)][: len(commonest) - len(own)]
    return labels
