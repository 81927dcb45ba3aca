"""One linear support vector machine a label, with a shared penalty chosen on held-out rows."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score
from sklearn.svm import LinearSVC
from sklearn.utils import gen_batches

from .._data.labels import Labels
from .._data.matrices import times_columns, values_of, with_values
from .._stored import stored
from .base import Learned, Task
from .dual_descent import DualDescent, uses_gram
from .ridge import Linear
from .sizes import FEWER_LABELS, FEWER_ROWS, Size
from .spaces import n_values, place, spaces_for

_GRID, _LABELS_SEARCHED = (0.1, 0.3, 1.0, 3.0), 8
# Beyond this many stored values times labels, one fold is validated on rather than five.
_MOST_WORK_FOR_FIVE_FOLDS = 1e8
_MOST_CELLS = 2**22
_LEAST_RELEVANCE = 0.25
# The error that pruning may add to a margin, were the features independent.
_FEW_WEIGHTS, _PRUNING_ERROR, _PRUNING_ERROR_OF_A_STEP = 200_000, 0.005, 0.02


@stored("linear_svm")
class LinearSVM(Linear):
    """Fitted linear support vector machines. ``C`` is the inverse penalty that was used."""

    C: float = 0.0


def linear_seconds(n_rows: int, n_stored: int, n_labels: int, relevance: bool) -> float:
    """Return about how long a rough :func:`fit_linear_svm` takes on an ordinary core."""
    n_fits = (1 + _n_folds(n_rows, n_stored, n_labels, relevance)) * n_labels
    if relevance:
        return n_fits * (2e-3 + 1.2e-7 * n_stored)
    return (n_fits + 100) * min(4e-10 * n_rows**2, 2e-8 * n_stored) + 2e-4 * n_rows


def _n_folds(n_rows: int, n_stored: int, n_labels: int, relevance: bool) -> int:
    work = n_rows**2 / 30 if uses_gram(n_rows, n_stored) and not relevance else n_stored
    return 5 if work * n_labels < _MOST_WORK_FOR_FIVE_FOLDS else 1


def fit_linear_svm(
    task: Task, C: Any = "auto", relevance: bool = False, n_folds: int = 5, is_rough: bool = False
) -> Learned:
    """Fit each label on its known rows, with one ``C`` for all that held-out rows choose.

    A fit that ``is_rough`` stops once the rankings have settled, and keeps only those of many
    weights that move the scores.
    """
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

    n_folds = min(n_folds, _n_folds(len(rows), n_values(X), size.n_labels, relevance))
    is_hard = np.array_equal(labels.positive, labels.observed * (labels.positive > 0))
    # Labels share their rows' inner products, unless each stretches the features in its own way.
    tolerance, is_shared = 0.25 if is_rough else 0.005, is_hard and not relevance
    descent = DualDescent(X, tolerance, task.check_time) if is_shared else None

    def train(jobs: list[tuple[Any, float]], columns: Any) -> Iterator[tuple[Any, Any]]:
        """For each pair of rows and a C, yield the scores of those rows from a fit without them.

        Beside them comes a function that gives that fit's weights and intercepts.
        """
        truth = labels.take(np.s_[:, columns])
        if descent is None:
            for test, C in jobs:
                rest = np.delete(rows, test)
                fit = _fit_labels(X[rest], truth.take(rest), weights[rest], C, relevance, task)
                yield X[test] @ fit[0].T + fit[1], partial(tuple, fit)
            return
        costs = [C * weights * ~np.isin(rows, test) for test, C in jobs]
        for (test, _), dual in zip(jobs, _fit_together(descent, truth, costs), strict=True):
            yield descent.scores(test, dual), partial(descent.weights, dual)

    held_out = np.full(labels.positive.shape, np.nan)
    tests = folds.held_out(0.2, n_folds, task.seed) if folds.can_hold_out else []
    chosen = _GRID[1] if isinstance(C, str) else C
    if isinstance(C, str) and tests:
        frequent = np.argsort(-labels.positive.sum(axis=0), kind="stable")[:_LABELS_SEARCHED]
        searched = tests[: 1 + 1000 // len(tests[0])]
        truth = labels.take(np.concatenate(searched)).take(np.s_[:, frequent])
        cells, y, shares = _examples(truth.positive.ravel(), truth.observed.ravel())
        if y.any():
            found = train([(test, C) for C in _GRID for test in searched], frequent)
            scores = np.vstack([part for part, _ in found]).reshape(len(_GRID), -1)[:, cells]
            precisions = [average_precision_score(y, own, sample_weight=shares) for own in scores]
            chosen = _GRID[np.argmax(np.round(precisions, 4))]
    tests = [*tests, rows[:0]]
    for test, (scores, fit) in zip(
        tests, train([(t, chosen) for t in tests], np.s_[:]), strict=True
    ):
        held_out[test], final = scores, fit
    coef, intercept = final()
    if is_rough and coef.size > _FEW_WEIGHTS:
        coef, intercept = pruned(coef, intercept, X, _PRUNING_ERROR)
    coef *= gain
    return Learned(LinearSVM(coef, intercept, space, chosen), task.held_out(held_out))


def with_later_rows(svm: LinearSVM, task: Task, n_earlier: float) -> LinearSVM:
    """Learn the task's hard labels too, with a prior that is centred on the weights so far.

    The prior is tighter for a feature the more of it the ``n_earlier`` rows must have held, so a
    rare word's weight moves freely while a common one's stays.
    """
    X, (positive, observed), weights = task.arrays
    assert svm.space is not None
    X, offsets = place(X, svm.space), svm.scores(task.training.inputs)
    squares = np.ravel(with_values(X, values_of(X) ** 2).mean(axis=0))
    squares, gain = squares / (squares.sum() or 1), 1 / np.sqrt(squares.sum() or 1)
    gains = gain / np.sqrt(1 + 2 * svm.C * n_earlier * squares)
    X, bias = times_columns(X, gains), 1 / np.sqrt(1 + 2 * svm.C * n_earlier)
    descent = DualDescent(X, 0.05, task.check_time, bias)
    costs = svm.C * weights[:, None] * observed
    step, shift = descent.weights(descent.solve(np.where(positive, 1, -1), costs, offsets))
    if sparse.issparse(svm.coef):
        step, shift = pruned(step, shift, X, _PRUNING_ERROR_OF_A_STEP)
    coef = svm.coef + (step * gains).astype(svm.coef.dtype)
    coef = sparse.csc_array(coef) if sparse.issparse(coef) else coef
    return replace(svm, coef=coef, intercept=svm.intercept + shift)


def _fit_together(descent: DualDescent, labels: Labels, costs: list[np.ndarray]) -> np.ndarray:
    """Return (fits, rows, labels) dual coefficients, for fits with these ``costs`` of the rows."""
    (n_rows, n_labels), by_fit = labels.positive.shape, np.column_stack(costs)[:, :, None]
    dual = np.empty((n_rows, len(costs), n_labels), np.float32)
    width = descent.X.shape[1] * (descent.gram is None)
    for some in gen_batches(n_labels, 1 + _MOST_CELLS // (len(costs) * max(n_rows, width // 8))):
        positive, observed = (part[:, None, some] for part in labels)
        cells = (by_fit * observed).reshape(n_rows, -1)
        signs = np.tile(np.where(positive[:, 0] > 0, 1, -1), len(costs))
        dual[..., some] = descent.solve(signs, cells).reshape(n_rows, len(costs), -1)
    return dual.swapaxes(0, 1)


def pruned(coef: np.ndarray, intercept: np.ndarray, X: Any, error: float) -> tuple[Any, Any]:
    """Leave out each label's least weights, and move their mean effect into its intercept."""
    means, squares = (
        np.ravel(part.mean(axis=0)) for part in (X, with_values(X, values_of(X) ** 2))
    )
    rows, intercept = [], intercept.copy()
    for label, weights in enumerate(coef):
        effects = np.square(weights) * (squares - means**2)
        ordered = np.sort(effects)
        n_dropped = np.searchsorted(ordered.cumsum(), min(error**2, effects.sum() / 100))
        kept = weights * (effects >= ordered[min(n_dropped, len(ordered) - 1)])
        intercept[label] += (weights - kept) @ means
        rows.append(sparse.csr_array(kept[None]))
    return sparse.csc_array(sparse.vstack(rows), dtype=np.float32), intercept


def _examples(positive: np.ndarray, observed: np.ndarray) -> tuple[Any, Any, Any]:
    """Return the known cells, their classes and weights.

    A soft cell is an example of both classes.
    """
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
    """Return the root of a floor plus each feature's squared correlation with ``y``, over the
    typical.
    """
    weights = weights / weights.sum()
    means, covariances = (X.T @ np.column_stack([weights, weights * (y - weights @ y)])).T
    energies = squares.T @ weights
    explained = covariances**2 / np.maximum(energies - means**2, 1e-12)
    typical = explained @ energies / (energies.sum() or 1)
    return np.sqrt(_LEAST_RELEVANCE + explained / max(typical, 1e-12))
