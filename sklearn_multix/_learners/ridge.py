"""Ridge regression with a penalty for each target, chosen by leaving out a group at a time."""

import time
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.linear_model import Ridge

from .._data.inputs import Inputs
from .._data.matrices import Array, as_dense, in_blocks, product
from .._stored import stored
from .base import Learned, Task
from .leave_out import exact_basis, left_out_residuals
from .spaces import Space, place, spaces_for
from .weights import cell_weights, weighed_alike

# In units of a row's mean squared length.
_PENALTIES = np.logspace(-4, 4, 17)
_MOST_EXACT_SIDE, _MOST_EXACT_CELLS, _ROWS_A_BLOCK = 2500, 2**25, 4096


@stored("linear")
class Linear:
    """A fitted linear model.

    ``X @ coef.T + intercept``, with the rows first placed in the ``space`` if there is one.
    """

    coef: np.ndarray
    intercept: np.ndarray
    space: Space | None = None

    def scores(self, inputs: Inputs) -> Array:
        def of_block(X: Array) -> Array:
            return product(X if self.space is None else place(X, self.space), self.coef.T)

        return in_blocks(inputs.data, of_block, _ROWS_A_BLOCK) + self.intercept


def fit_ridge(task: Task) -> Learned:
    """Fit ridge regression. Mostly-zero rows are tried both as they are and at unit length."""
    spaces, targets = spaces_for(task.training.inputs.data), task.training.targets
    # Without a limit, it follows a trend beyond the values that it has seen.
    plain = {"scaling": {**spaces["scaled"]["scaling"], "limit": None, "row_gain": None}}
    fits: list[tuple[Linear, np.ndarray]] = []
    start = time.monotonic()
    for space in filter(None, [spaces.get("tf-idf", spaces.get("unit")), plain]):
        if not fits or 4 * (time.monotonic() - start) < task.deadline - start:
            fits.append(_fit_in(space, task))
    cells = targets.weights[:, None] * targets.factors
    best, scores = min(fits, key=lambda fit: np.nansum(cells * np.square(fit[1] - targets.values)))
    return Learned(best, task.held_out(scores))


def _fit_in(space: Space, task: Task) -> tuple[Linear, np.ndarray]:
    (inputs, targets), folds = task.training, task.folds
    Z, Y, cells = place(inputs.data, space), targets.values, cell_weights(targets)
    penalties = _PENALTIES * ((Z * Z).sum() / len(Y) or 1)
    coef, intercept, held_out = np.zeros((Z.shape[1], Y.shape[1])), np.zeros(Y.shape[1]), 0 * Y
    is_small = min(Z.shape) <= _MOST_EXACT_SIDE and len(Y) * min(Z.shape) <= _MOST_EXACT_CELLS
    fold = None if is_small else folds.held_out(0.2, 1, task.seed)[0]
    for columns in weighed_alike(cells):
        task.check_time()
        rows = np.flatnonzero(cells[:, columns[0]])
        known = Z[rows], Y[np.ix_(rows, columns)], cells[rows, columns[0]], penalties
        found = (
            _exact(*known, folds.groups[rows])
            if fold is None
            else _iterative(*known, np.isin(rows, fold))
        )
        coef[:, columns], intercept[columns], held_out[np.ix_(rows, columns)] = found
    if fold is not None:
        held_out[np.setdiff1d(np.arange(len(Y)), fold)] = np.nan
    return Linear(coef.T, intercept, space), held_out


def _exact(Z: Array, Y: np.ndarray, weights: Any, penalties: Any, groups: Any) -> tuple[Any, ...]:
    """Return the coefficients, the intercepts, and the predictions for left-out groups."""
    shares = weights / weights.sum()
    mean, level = shares @ Z, shares @ Y
    if np.ptp(groups) == 0:
        return 0, level, 0
    if Z.shape[1] <= Z.shape[0]:
        centred = as_dense(Z) - mean
        values, vectors = linalg.eigh(centred.T @ (weights[:, None] * centred), driver="evd")
        features, values = centred @ vectors, values.clip(0)
    else:
        kernel = as_dense(Z @ Z.T)
        kernel -= shares @ kernel
        kernel -= (kernel @ shares)[:, None]
        if not kernel.any():
            return 0, level, 0
        vectors, values = exact_basis(kernel, weights)
        features = kernel @ vectors
    moments = features.T @ (weights[:, None] * (Y - level))
    with_intercept, tried = np.column_stack([features, np.ones(len(Y))]), []
    for penalty in penalties:
        residuals = Y - level - features @ (moments / (values + penalty)[:, None])
        diagonal = np.append(values + penalty, weights.sum())
        tried.append(left_out_residuals(with_intercept, residuals, weights, diagonal, groups))
    best = _best(np.array([shares @ np.square(residuals) for residuals in tried]))
    coef = vectors @ (moments / (values[:, None] + penalties[best]))
    if Z.shape[1] > Z.shape[0]:
        coef = Z.T @ coef - np.outer(mean, coef.sum(axis=0))
    left_out = np.column_stack([tried[k][:, target] for target, k in enumerate(best)])
    return coef, level - mean @ coef, Y - left_out


def _iterative(Z: Array, Y: np.ndarray, weights: Any, penalties: Any, held: Any) -> tuple[Any, ...]:
    """Solve as ``_exact`` does for data too large to decompose, and predict the ``held`` rows."""

    def solve(rows: Any, penalty: Any) -> tuple[np.ndarray, Any]:
        ridge = Ridge(penalty, solver="sparse_cg" if sparse.issparse(Z) else "cholesky", tol=1e-3)
        ridge.fit(Z[rows], Y[rows], weights[rows])
        return ridge.coef_.reshape(Y.shape[1], -1).T, ridge.intercept_

    if held.all() or not held.any():
        return 0, weights @ Y / weights.sum(), 0
    penalties, held_out, found, errors = penalties[12:2:-1], np.zeros_like(Y), [], []
    # The small penalties take longest, so the search ends once the error rises.
    for penalty in penalties:
        coef, intercept = solve(~held, penalty)
        found.append(Z[held] @ coef + intercept)
        errors.append(weights[held] @ np.square(found[-1] - Y[held]))
        if len(errors) > 1 and errors[-1].sum() > errors[-2].sum():
            break
    tried, best = np.array(found), _best(np.array(errors))
    held_out[held] = tried[best, :, np.arange(len(best))].T
    return *solve(np.arange(len(Y)), penalties[best]), held_out


def _best(errors: np.ndarray) -> np.ndarray:
    """Choose each target's penalty from its errors, of shape (penalties, targets).

    The mean over all targets counts as much as its own.
    """
    logs = np.log(errors + 1e-300)
    return (logs + logs.mean(axis=1, keepdims=True)).argmin(axis=0)
