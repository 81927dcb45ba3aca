"""One linear support vector machine a label, with a shared penalty chosen on held-out rows."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score
from sklearn.svm import LinearSVC

from .._data.labels import Labels
from .._data.matrices import times_columns
from .._stored import stored
from .base import Learned, Task
from .ridge import Linear
from .sizes import FEWER_LABELS, FEWER_ROWS, Size
from .spaces import n_values, place, spaces_for

_GRID, _LABELS_SEARCHED = (0.1, 0.3, 1.0, 3.0), 8
# Beyond this many stored values times labels, one fold is validated on rather than five.
_MOST_WORK_FOR_FIVE_FOLDS = 1e8
_LEAST_RELEVANCE = 0.25


@stored("linear_svm")
class LinearSVM(Linear):
    """``C`` is the inverse penalty that was used."""

    C: float = 0.0


def fit_linear_svm(task: Task, C: Any = "auto", relevance: bool = False) -> Learned:
    """Fit each label on its known rows, with one ``C`` for all that held-out rows choose."""
    (X, labels, weights), folds, size = task.arrays, task.folds, Size.of(task)
    of_rows = 4 * size.n_cells + 2 * size.n_rows * size.n_labels
    size.check("TunedLinearSVM", {FEWER_ROWS: of_rows, FEWER_LABELS: X.shape[1] * size.n_labels})
    spaces, rows = spaces_for(X), np.arange(len(weights))
    space = next(spaces[name] for name in ("tf-idf", "unit", "scaled") if name in spaces)
    X = place(X, space)
    gain = np.sqrt(len(rows) / ((X * X).sum() or 1))
    X = X * gain
    if sparse.issparse(X):
        # liblinear takes only 32-bit indices, which the matrix class picks where they fit.
        X = sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape)

    def train(left_out: Any, C: float, columns: Any = slice(None)) -> tuple[Any, Any]:
        rest = np.delete(rows, left_out)
        truth = labels.take(rest).take(np.s_[:, columns])
        return _fit_labels(X[rest], truth, weights[rest], C, relevance, task)

    held_out = np.full(labels.positive.shape, np.nan)
    count = 5 if n_values(X) * size.n_labels < _MOST_WORK_FOR_FIVE_FOLDS else 1
    tests = folds.held_out(0.2, count, task.seed) if folds.can_hold_out else []
    chosen = _GRID[1] if isinstance(C, str) else C
    if isinstance(C, str) and tests:
        frequent = np.argsort(-labels.positive.sum(axis=0), kind="stable")[:_LABELS_SEARCHED]
        searched = tests[: 1 + 1000 // len(tests[0])]
        truth = labels.take(np.concatenate(searched)).take(np.s_[:, frequent])

        def precision(C: float) -> float:
            scores = np.vstack([_apply(X[test], *train(test, C, frequent)) for test in searched])
            cells, y, shares = _examples(truth.positive.ravel(), truth.observed.ravel())
            return round(average_precision_score(y, scores.ravel()[cells], sample_weight=shares), 4)

        chosen = max(_GRID, key=precision) if truth.positive.any() else chosen
    for test in tests:
        held_out[test] = _apply(X[test], *train(test, chosen))
    coef, intercept = train([], chosen)
    coef *= gain
    return Learned(LinearSVM(coef, intercept, space, chosen), task.held_out(held_out))


def _apply(X: Any, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    return X @ coef.T + intercept


def _examples(positive: np.ndarray, observed: np.ndarray) -> tuple[Any, Any, Any]:
    """The known cells, their classes and weights. A soft cell is an example of both classes."""
    parts = np.column_stack([np.subtract(observed, positive, dtype=float), positive])
    cells, classes = np.nonzero(parts > 0)
    return cells, classes, parts[cells, classes]


def _fit_labels(
    X: Any, labels: Labels, weights: np.ndarray, C: float, relevance: bool, task: Task
) -> tuple[Any, Any]:
    n_labels = labels.positive.shape[1]
    coef, intercept = np.zeros((X.shape[1], n_labels), dtype=np.float32).T, np.zeros(n_labels)
    squares = (X.multiply(X) if sparse.issparse(X) else X * X) if relevance else None
    for label, (positive, observed) in enumerate(
        zip(labels.positive.T, labels.observed.T, strict=True)
    ):
        task.check_time()
        rows, y, shares = _examples(positive, observed)
        if y.all() or not y.any():
            intercept[label] = 1 if y.any() else -1
            continue
        fractions = positive / np.where(observed, observed, 1)
        stretch = _stretch(X, squares, fractions, weights * observed) if relevance else None
        known = X if np.array_equal(rows, np.arange(len(weights))) else X[rows]
        model = LinearSVC(C=C, tol=1e-2, max_iter=200, random_state=0)
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            # The last digits of a weight change no ranking.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(
                known if stretch is None else times_columns(known, stretch),
                y,
                weights[rows] * shares,
            )
        coef[label] = model.coef_[0] * (1 if stretch is None else stretch)
        intercept[label] = model.intercept_[0]
    return coef, intercept


def _stretch(X: Any, squares: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The root of a floor plus each feature's squared correlation with ``y``, over the typical."""
    weights = weights / weights.sum()
    means, covariances = (X.T @ np.column_stack([weights, weights * (y - weights @ y)])).T
    energies = squares.T @ weights
    explained = covariances**2 / np.maximum(energies - means**2, 1e-12)
    typical = explained @ energies / (energies.sum() or 1)
    return np.sqrt(_LEAST_RELEVANCE + explained / max(typical, 1e-12))
