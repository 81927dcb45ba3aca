"""Fitting the search for candidate labels, and honest candidates for the training rows."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import numpy as np

from .._data.bags import bag_means
from .._data.folds import FoldPlan
from .._data.inputs import Candidates, Inputs, Matrix
from .._data.label_features import Match
from .._data.matrices import Array, scattered
from .._data.sparse_labels import SparseTargets
from .._data.typical import subsample
from .index import Index, build_index
from .largest import largest
from .references import References, most_rows
from .search import search
from .words import Landmarks, as_words, fit_landmarks

# The learner gains little from more candidate cells than this, and they set the peak memory.
_MOST_CELLS, _N_FOLDS = 2**22, 5
_MOST_MATCHES = 128


class Searcher(TypedDict):
    """The fitted search for candidate labels.

    ``lacking`` counts the rows, of ``n_rows``, that came without a column for each label.

    Landmarks read the first ``width`` columns. Words may come from those that join later too.
    """

    width: int | None
    landmarks: Landmarks | None
    references: dict[str, Any]
    n_rows: int
    lacking: np.ndarray
    index: Index


def find_candidates(
    searcher: Searcher, inputs: Inputs, size: int, matches: Sequence[Match] = ()
) -> Candidates:
    X = _as_matrix(inputs.truncated(searcher["width"]))
    rows = as_words(X, np.arange(len(inputs)), searcher["landmarks"])
    return search(searcher["index"], rows, size, _matched(matches, inputs))


def _matched(matches: Sequence[Match], inputs: Inputs) -> Callable[[slice], list[Array]]:
    """Return a function that gives some rows' best matches of each kind, as sparse matrices."""

    def of(block: slice) -> list[Array]:
        rows = inputs.take(np.arange(block.start, block.stop)) if matches else inputs
        found = (match.scores(rows).clip(0).astype(np.float32) for match in matches)
        best = (largest(scores, min(_MOST_MATCHES, scores.shape[1])) for scores in found)
        return [scattered(v, labels, matches[0].vectors.shape[1]) for labels, v in best]

    return of


def index_rows(
    earlier: Searcher | None, inputs: Inputs, targets: SparseTargets, absent: Any = False
) -> tuple[Searcher, np.ndarray, References]:
    """Add these rows to the searcher.

    The results are the new searcher, the positions of the rows that it read, and those rows
    followed by the earlier references.

    ``absent`` marks the labels that these rows have no column for.
    """
    X, rows = _as_matrix(inputs.truncated(earlier["width"] if earlier else None)), targets.rows
    rows = subsample(rows, most_rows(X.cells_per_row))
    landmarks = earlier["landmarks"] if earlier else fit_landmarks(X, rows)
    pool = References.of(as_words(X, rows, landmarks), targets.take(rows))
    n_rows, lacking = len(rows), np.broadcast_to(absent, targets.codes.shape[1]) * len(rows)
    if earlier:
        pool = pool.after(References(**earlier["references"]))
        n_added = len(lacking) - len(earlier["lacking"])
        lacking += np.append(earlier["lacking"], np.full(n_added, earlier["n_rows"]))
        n_rows += earlier["n_rows"]
    kept = pool.bounded()
    searcher = Searcher(
        width=earlier["width"] if earlier else landmarks and inputs.source.shape[1],
        landmarks=landmarks,
        references=kept._asdict(),
        n_rows=n_rows,
        lacking=lacking,
        index=build_index(kept, lacking / n_rows),
    )
    return searcher, rows, pool


def cross_fitted(
    searcher: Searcher,
    pool: References,
    folds: FoldPlan,
    rows: np.ndarray,
    size: int,
    deadline: float = np.inf,
    matches: Sequence[Match] = (),
) -> tuple[np.ndarray, Candidates]:
    """Return some of the ``rows``, each with candidates from an index without its group.

    They are the first of the ``pool``. A row that voted for itself would teach the learner to
    trust the evidence more than new rows bear out. No fold starts after a third of the time left.
    """
    end = time.monotonic() + (deadline - time.monotonic()) / 3
    lacking, parts, found = searcher["lacking"] / searcher["n_rows"], [], []
    for part in _parts(folds, rows, len(pool.keys), max(_MOST_CELLS // size, 1)):
        others = pool.take(np.setdiff1d(np.arange(len(pool.keys)), part))
        parts.append(part)
        matched = _matched(matches, folds.inputs.take(rows[part]) if matches else folds.inputs)
        found.append(search(build_index(others, lacking), pool.rows.take(part), size, matched))
        if time.monotonic() > end:
            break
    labels, evidence, n_labels = zip(*found, strict=True)
    listed, first = np.unique(np.concatenate(parts), return_index=True)
    whole = Candidates(np.concatenate(labels), np.concatenate(evidence), n_labels[0])
    return rows[listed], whole.take(first)


def _parts(folds: FoldPlan, rows: np.ndarray, n_pool: int, most: int) -> list[np.ndarray]:
    """Return folds of about ``most`` rows in all, each of which is at most a fifth of the pool."""
    share = min(n_pool / _N_FOLDS, most) / len(rows)
    if share >= 1 or (n_pool > len(rows) and not folds.can_hold_out):
        return [np.arange(len(rows))]
    if not folds.can_hold_out:
        # The rows are all of one group, and so new rows are taken to be of it too.
        folds = FoldPlan(folds.inputs, folds.targets, None)
    count = round(min(1, most / len(rows)) / share)
    held_out = folds.held_out(1 / count if most > len(rows) else share, count, seed=0)
    return [part for fold in held_out if len(part := np.flatnonzero(np.isin(rows, fold)))]


def _as_matrix(inputs: Inputs) -> Matrix:
    """Return one matrix, in which views lie side by side and a bag is its mean."""
    X, offsets = inputs.source, inputs.offsets
    return Matrix(X if offsets is None else bag_means(X, offsets))
