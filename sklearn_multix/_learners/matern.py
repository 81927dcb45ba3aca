"""Kernel ridge regression whose distance weighs each feature by its relevance to the target."""

import time
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._data.copies import copy_ids
from .._data.inputs import Inputs
from .._data.matrices import Array, in_blocks, times_columns
from .._stored import stored
from .base import Learned, Task
from .landmarks import MOST_EXACT_ROWS, USUAL_SECONDS, Stopwatch, affordable_landmarks
from .leave_out import left_out_residuals, nystroem_basis, solve_exactly
from .relevance import gains_of, matern, maximise_likelihood
from .spaces import Space, place, spaces_for
from .weights import cell_weights, weighed_alike

_SEARCH_ROWS, _TRIAL_ROWS, _MOST_SEARCHED_SETS, _MOST_OWN_KERNELS = 700, 250, 4, 16
_MOST_CELLS, _ROWS_A_BLOCK = 2**25, 2000
# With fewer rows a feature, the search fits its rows so well that it must not score them.
_ROWS_A_FEATURE, _N_SEARCHES = 25, 3
_SPACES = ("scaled", "unlimited", "ranks", "unit", "tf-idf")
_SHARED_SPREAD, _OWN_SPREAD = 1.0, 0.7


@stored("matern")
class MaternRidge:
    """A fitted kernel ridge regression with Matérn kernels.

    Each of the ``kernels`` has its target "columns", its features' "gains" and "dual_coef".
    """

    space: Space
    landmarks: Array
    kernels: list[dict[str, Any]]

    holds_rows = True

    def scores(self, inputs: Inputs) -> Array:
        def of_block(X: Array) -> Array:
            Z, found = place(X, self.space), []
            for kernel in self.kernels:
                pair = (times_columns(rows, kernel["gains"]) for rows in (Z, self.landmarks))
                found.append(matern(*pair) @ kernel["dual_coef"])
            return np.hstack(found)

        order = np.argsort(np.concatenate([kernel["columns"] for kernel in self.kernels]))
        return in_blocks(inputs.data, of_block, _ROWS_A_BLOCK)[:, order]


class Problem(NamedTuple):
    Z: Array
    Y: np.ndarray
    cells: np.ndarray

    def samples(self, sets: list[np.ndarray], rows: np.ndarray, size: int) -> list[Any]:
        """Return the first known ``rows`` of each set of targets that have the same weights."""
        known = [(rows[self.cells[rows, c[0]] > 0][:size], c) for c in sets]
        return [
            (self.Z[r], self.Y[np.ix_(r, c)], self.cells[r, c[0]]) for r, c in known if len(r) > 1
        ]


def fit_matern_ridge(task: Task) -> Learned:
    X, targets, folds = task.training.inputs.data, task.training.targets, task.folds
    rng, (n, n_targets), watch = np.random.default_rng(task.seed), targets.values.shape, Stopwatch()
    seconds = min(USUAL_SECONDS, max(task.deadline - watch.start, 0) / 2)
    cells, search_end = cell_weights(targets), (watch.start + task.deadline) / 2
    sets = weighed_alike(cells)
    # Copies with one answer would pass for a target without noise.
    order = rng.permutation(np.unique(copy_ids(folds.inputs), return_index=True)[1])
    size = int(min(_SEARCH_ROWS, 50 + 200 * seconds**0.5))
    space, problem, plain = _best_space(X, targets.values, cells, sets, order, search_end)
    n_gains = 0 if sparse.issparse(problem.Z) else problem.Z.shape[1]
    has_own = 1 < n_targets <= _MOST_OWN_KERNELS and seconds > 0.5 * n_targets
    parts = list(np.arange(n_targets)[:, None]) if has_own else sets

    def search(rows: np.ndarray) -> np.ndarray:
        """Return the likeliest setting for each part."""
        some = sets[:_MOST_SEARCHED_SETS]
        samples = problem.samples(some, rows, int(size / len(some) ** 0.4))
        shared = _refined(np.pad(plain, (0, n_gains)), samples, _SHARED_SPREAD, 25, search_end)
        if not has_own:
            return np.tile(shared, (len(parts), 1))
        own = (
            problem.samples([part], rows, int(size * min(1, 3 / n_targets) ** 0.3))
            for part in parts
        )
        return np.array([_refined(shared, s, _OWN_SPREAD, 12, search_end) for s in own])

    side = np.zeros(n, dtype=int)
    if len(order) < _ROWS_A_FEATURE * n_gains and n <= 2 * _SEARCH_ROWS:
        side = rng.permutation(folds.groups.max() + 1)[folds.groups] % _N_SEARCHES
    found = [search(order[side[order] != k] if side.any() else order) for k in np.unique(side)]
    seconds = watch.seconds_to_solve(task.deadline)
    n_solves = len(parts) * (1 + len(found) * side.any())
    landmarks = np.sort(rng.permutation(n)[: _n_landmarks(problem.Z, seconds / n_solves)])

    held_out, kernels = np.zeros((n, n_targets)), []
    for part, settings in zip(parts, np.swapaxes(found, 0, 1), strict=True):
        task.check_time()
        given = problem.Z, problem.Y[:, part], cells[:, part[0]], folds.groups, landmarks
        dual, held_out[:, part] = _solve(settings.mean(axis=0), *given)
        for k, setting in zip(np.unique(side), settings, strict=True) if side.any() else ():
            held_out[np.ix_(side == k, part)] = _solve(setting, *given)[1][side == k]
        kernels.append(
            {"columns": part, "gains": gains_of(settings.mean(axis=0)), "dual_coef": dual}
        )
    return Learned(MaternRidge(space, problem.Z[landmarks], kernels), task.held_out(held_out))


def _best_space(
    X: Array, Y: np.ndarray, cells: np.ndarray, sets: Any, order: np.ndarray, deadline: float
) -> tuple[Any, Problem, np.ndarray]:
    """Return the space, and its setting, that explain a few rows best while all features count
    alike.
    """
    spaces, some = spaces_for(X), order[: _TRIAL_ROWS * 4]
    tried: list[tuple[float, int, Any, np.ndarray]] = []
    spaces["unlimited"] = {"scaling": {**spaces["scaled"]["scaling"], "limit": None}}
    for name in (name for name in _SPACES if name in spaces):
        Z = place(X[some], spaces[name])
        variance = ((Z * Z).sum() - np.square(Z.sum(axis=0)).sum() / len(some)) / len(some)
        start = np.array([np.log(0.1), -np.log(variance if variance > 1e-12 else 1) / 2])
        problem, rows = Problem(Z, Y[some], cells[some]), np.arange(len(some))
        samples = problem.samples(sets[:_MOST_SEARCHED_SETS], rows, _TRIAL_ROWS)
        setting, loss = (
            maximise_likelihood(start, samples, 1, 8, deadline) if samples else (start, 0)
        )
        tried.append((round(loss, 6), len(tried), spaces[name], setting))
    *_, space, setting = min(tried)
    return space, Problem(place(X, space), Y, cells), setting


def _refined(start: np.ndarray, samples: Any, spread: float, n_steps: int, deadline: float) -> Any:
    if not samples or time.monotonic() > deadline:
        return start
    return maximise_likelihood(start, samples, spread, n_steps, deadline)[0]


def _n_landmarks(Z: Array, seconds: float) -> int:
    n = Z.shape[0]
    pair = 3e-8 + (3e-10 * Z.nnz / n if sparse.issparse(Z) else 5e-11 * Z.shape[1])
    if n <= 100 or (n <= MOST_EXACT_ROWS and n * n * (pair + 4e-11 * n) <= seconds):
        return n
    return min(n - 1, affordable_landmarks(n, pair, 1.5e-10, seconds), max(20, _MOST_CELLS // n))


def _solve(
    setting: np.ndarray, Z: Array, Y: np.ndarray, weights: Any, groups: Any, landmarks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the landmarks' coefficients, and each known row's prediction without its group."""
    Z, penalty, rows = Z * gains_of(setting), np.exp(setting[0]), np.flatnonzero(weights)
    known, weights, groups, held_out = Y[rows], weights[rows], groups[rows], np.zeros_like(Y)
    if len(landmarks) == len(Y):
        kernel, dual = matern(Z[rows], Z[rows]), np.zeros_like(Y)
        dual[rows], held_out[rows] = solve_exactly(kernel, known, penalty / weights, groups)
        return dual, held_out
    kernel = matern(Z[rows], Z[landmarks])
    gram = kernel.T @ (weights[:, None] * kernel)
    vectors, values = nystroem_basis(matern(Z[landmarks], Z[landmarks]), gram)
    features, diagonal = kernel @ vectors, values + penalty
    coef = features.T @ (weights[:, None] * known) / diagonal[:, None]
    residuals = known - features @ coef
    held_out[rows] = known - left_out_residuals(features, residuals, weights, diagonal, groups)
    return vectors @ coef, held_out
