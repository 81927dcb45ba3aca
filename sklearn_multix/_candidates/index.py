"""What the references say of each word: which rows hold it, and which labels go with it."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np
from scipy import sparse

from .._data.labels import UNKNOWN
from .._data.matrices import stored_rows, with_values
from .._data.sparse_labels import where_stored
from .largest import pruned
from .references import References

MOST_POSTINGS = 2048
_WORDS_A_ROW, _CHANCES_A_WORD, _CENTROIDS_A_WORD = 128, 32, 128
# In rows: how far a rare word's chances are drawn towards zero.
_SMOOTHING = 5.0
_PRODUCTS_AT_ONCE = 2**22


class Vocabulary(TypedDict):
    """The sorted ``words`` that occur, and a weight for each."""

    words: np.ndarray
    gains: np.ndarray


class Index(TypedDict):
    """An inverted index of the references, with each word's evidence for the labels.

    ``postings`` is (words, rows), ``votes`` (rows, labels); the other tables (words, labels).

    ``chances`` are of a label given a word, and ``centroids`` are the labels' mean rows at unit
    length. ``votes`` and ``counts`` make up for each label's unknown cells.
    """

    vocabulary: Vocabulary
    postings: sparse.csr_array
    directions: np.ndarray
    weights: np.ndarray
    votes: sparse.csr_array
    chances: sparse.csr_array
    centroids: sparse.csr_array
    counts: np.ndarray
    commonest: np.ndarray


def build_index(references: References, lacking: np.ndarray) -> Index:
    """Index the references. ``lacking`` is the share of rows that had no column for each label."""
    vocabulary = _vocabulary(references.words)
    postings = unit_rows(references.words, vocabulary).T.tocsr()
    weights = (references.weights / references.weights.mean()).astype(np.float32)
    votes = _votes(references.codes, weights, lacking)
    typical = np.float32(postings.data.mean() if postings.nnz else 1)
    totals, chances = postings @ weights + _SMOOTHING * typical, []
    squares = np.zeros(votes.shape[1])
    for words, sums in _sums(postings, votes):
        squares += np.bincount(sums.indices, np.square(sums.data), sums.shape[1])
        chances.append(_rows_divided(pruned(sums, _CHANCES_A_WORD), totals[words]))
    lengths = np.sqrt(squares).astype(np.float32)
    centroids = [
        pruned(with_values(sums, sums.data / lengths[sums.indices]), _CENTROIDS_A_WORD)
        for _, sums in _sums(postings, votes)
    ]
    counts = votes.sum(axis=0)
    return Index(
        vocabulary=vocabulary,
        postings=pruned(postings, MOST_POSTINGS),
        directions=references.directions,
        weights=weights,
        votes=votes,
        chances=sparse.vstack(chances, "csr"),
        centroids=sparse.vstack(centroids, "csr"),
        counts=counts,
        commonest=np.argsort(-counts, kind="stable").astype(np.int32),
    )


def unit_rows(words: sparse.csr_array, vocabulary: Vocabulary) -> sparse.csr_array:
    """Return the heaviest known words of each row, scaled to unit length."""
    known, gains = vocabulary["words"], vocabulary["gains"]
    places = np.searchsorted(known, words.indices).clip(max=len(known) - 1)
    values = words.data * gains[places] * (known[places] == words.indices)
    parts = values, places.astype(np.int32), words.indptr.astype(np.int32)
    rows = sparse.csr_array(parts, shape=(words.shape[0], len(known)))
    rows.eliminate_zeros()
    rows = pruned(rows, _WORDS_A_ROW)
    squares = np.bincount(stored_rows(rows), np.square(rows.data, dtype=float), rows.shape[0])
    return _rows_divided(rows, np.sqrt(squares))


def _vocabulary(words: sparse.csr_array) -> Vocabulary:
    """Weigh the words by their rarity, unless their values already do, as those of TF-IDF do."""
    known, places, n_rows = np.unique(words.indices, return_inverse=True, return_counts=True)
    if not len(known):
        return Vocabulary(words=np.zeros(1, dtype=np.int64), gains=np.ones(1, dtype=np.float32))
    rarity = np.log(1 + np.log((1 + words.shape[0]) / (1 + n_rows)))
    sizes = np.bincount(places, np.log(words.data.clip(1e-30))) / n_rows
    # A column that most rows fill is a measurement, in any units, and weighs as one word.
    is_word = n_rows <= max(words.shape[0] / 2, n_rows.min())
    moments = np.cov(rarity[is_word], sizes[is_word], aweights=n_rows[is_word], bias=True)
    gains = rarity * np.clip(1 - 1.5 * moments[0, 1] / (moments[0, 0] + 1e-9), 0, 1)
    usual = np.average((gains + sizes)[is_word], weights=n_rows[is_word])
    gains = np.where(is_word, gains, usual - sizes) - usual
    return Vocabulary(words=known, gains=np.exp(gains).astype(np.float32))


def _votes(codes: sparse.csr_array, weights: np.ndarray, lacking: np.ndarray) -> sparse.csr_array:
    unknown = weights @ where_stored(codes, codes.data == UNKNOWN) / len(weights)
    # A label that is seldom checked would otherwise outvote all the others with one row.
    boosts = 1 / (1 - unknown - lacking).clip(0.25)
    positive = where_stored(codes, codes.data == 1)
    values = weights[stored_rows(positive)] * boosts[positive.indices]
    return with_values(positive, values.astype(np.float32))


def _sums(
    postings: sparse.csr_array, votes: sparse.csr_array
) -> Iterator[tuple[slice, sparse.csr_array]]:
    """Yield ``postings @ votes`` for a few words at a time, to bound its memory."""
    step = max(1, _PRODUCTS_AT_ONCE * votes.shape[0] // max(votes.nnz, 1))
    starts = np.flatnonzero(np.diff(postings.indptr[:-1] // step, prepend=-1))
    for words in map(slice, starts, [*starts[1:], None]):
        yield words, postings[words] @ votes


def _rows_divided(matrix: sparse.csr_array, divisors: np.ndarray) -> sparse.csr_array:
    return with_values(matrix, (matrix.data / divisors[stored_rows(matrix)]).astype(np.float32))
