"""Kernel ridge regression that chooses its own kernel and penalty."""

from collections.abc import Callable
from functools import cache, singledispatch
from typing import Any, ClassVar

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from .._data.inputs import Inputs
from .._data.matrices import Array, in_blocks
from .._stored import stored
from .base import Learned, Task
from .label_space import centred, positive_rates, sketch
from .landmarks import MOST_EXACT_ROWS, Stopwatch, affordable_landmarks
from .leave_out import exact_basis, left_out_residuals, nystroem_basis, solve_exactly
from .sizes import FEWER_ROWS, Size
from .spaces import n_values, place, spaces_for, squared_distances

Kernel = dict[str, Any]

_PENALTIES = np.logspace(-3, 1.5, 10)
_BANDWIDTHS = (0.3, 1.0, 3.0)
_SEARCH_ROWS, _KERNELS_KEPT, _BLOCK_ROWS = 400, 2, 2500
# Beyond this many rows, a sample of them chooses the penalty.
_MOST_PENALTY_ROWS = 800


class Geometry:
    """How the distances between samples are measured: here, between the rows of a matrix."""

    def candidates(self, X: Array) -> list[Kernel]:
        """Return the distances to try."""
        spaces = spaces_for(X)
        found: list[Kernel] = [
            {"name": f"{name}, Gaussian", "space": space} for name, space in spaces.items()
        ]
        if "raw" in spaces and X.shape[0] * X.shape[1] < 1e6:
            both = ("scaled", "ranks")
            found += [{"name": f"{n}, Laplacian", "space": spaces[n], "l1": True} for n in both]
        return found

    def place(self, kernel: Kernel, X: Array) -> Any:
        """Return the samples as ``distances`` takes them."""
        return X[:, slice(*kernel["columns"])] if "columns" in kernel else place(X, kernel["space"])

    def distances(self, kernel: Kernel, A: Any, B: Any) -> Array:
        if kernel.get("l1"):
            return city_block_distances(A, B)
        return squared_distances(A, B)

    def take(self, X: Array, rows: np.ndarray) -> Array:
        return X[rows]

    def seconds_a_pair(self, X: Array) -> float:
        return 3e-8 + 3e-10 * n_values(X) / X.shape[0]

    def kernel_to(self, landmarks: Array, kernels: list[Kernel]) -> Callable[[Array], Array]:
        """Return a function of samples, so that many blocks share one placing of the landmarks."""
        placed = [self.place(kernel, landmarks) for kernel in kernels]

        def to_landmarks(X: Array) -> Array:
            total: Any = 0
            for kernel, own in zip(kernels, placed, strict=True):
                found = self.distances(kernel, self.place(kernel, X), own)
                found *= -kernel["gamma"]
                total += np.exp(found, out=found)
            return total / len(placed)

        return to_landmarks


@singledispatch
def city_block_distances(A: Array, B: np.ndarray) -> Array:
    return cdist(A, B, "cityblock")


@stored("kernel_ridge")
class KernelRidge:
    """The mean of the ``kernels`` to the ``landmarks`` predicts each label less its ``rates``."""

    kernels: list[Kernel]
    landmarks: Array
    dual_coef: np.ndarray
    rates: np.ndarray
    penalty: float

    geometry: ClassVar[Geometry] = Geometry()
    holds_rows = True

    def scores(self, inputs: Inputs) -> Array:
        kernel = self.geometry.kernel_to(self.landmarks, self.kernels)
        found = in_blocks(inputs.data, lambda X: kernel(X) @ self.dual_coef, _BLOCK_ROWS)
        return 2 * (found + self.rates) - 1


def fit_kernel_ridge(
    task: Task,
    n_landmarks: Any = "auto",
    kind: type[KernelRidge] = KernelRidge,
    candidates: list[Kernel] | None = None,
) -> Learned:
    """Choose the best two of the ``candidates`` and a penalty by leaving out a group at a time."""
    (X, labels, weights), groups, geometry = task.arrays, task.folds.groups, kind.geometry
    rng, n, size = np.random.default_rng(task.seed), len(weights), Size.of(task)
    # "auto" chooses no more landmarks than fit anywhere.
    count = 0 if isinstance(n_landmarks, str) else min(n, n_landmarks)
    arrays = {
        FEWER_ROWS: size.n_cells + 4 * n * size.n_labels,
        "Lower n_landmarks, or leave it at 'auto'.": count * (5 * count + 2 * size.n_labels),
    }
    size.check("Kernel ridge regression", arrays)
    rates, weights = positive_rates(labels, weights), weights / weights.mean()
    targets = centred(labels, weights) / np.average(labels.observed, axis=0, weights=weights)
    summary, pair = sketch(targets, 32, rng), geometry.seconds_a_pair(X)
    one_a_group, watch = rng.permutation(np.unique(groups, return_index=True)[1]), Stopwatch()
    hurried = max(100, 200 * max(task.deadline - watch.start, 0) ** 0.5)
    some = one_a_group[: int(min(_SEARCH_ROWS, max(60, int((0.2 / pair) ** 0.5)), hurried))]
    sample = geometry.take(X, some), summary[some], weights[some]
    kernels = _best_kernels(geometry, candidates or geometry.candidates(X), *sample)
    if not count:
        pair = _KERNELS_KEPT * pair + 1e-10 * size.n_labels
        seconds = watch.seconds_to_solve(task.deadline)
        is_exact = n <= MOST_EXACT_ROWS and n * n * (pair + 4e-11 * n) <= seconds
        count = n if is_exact else min(n, affordable_landmarks(n, 2 * pair, 1e-10, seconds))
    landmarks = geometry.take(X, np.arange(n) if count == n else rng.permutation(n)[:count])
    kernel = geometry.kernel_to(landmarks, kernels)
    if count == n > _MOST_PENALTY_ROWS:
        whole = kernel(X)
        some = np.sort(one_a_group[:_MOST_PENALTY_ROWS])
        penalty = _alone(whole[np.ix_(some, some)], summary[some], weights[some])[1]
        dual_coef, held_out = solve_exactly(whole, targets, penalty / weights, groups)
    else:
        dual_coef, penalty, held_out = _solve(
            lambda rows: kernel(geometry.take(X, rows)),
            None if count == n else kernel(landmarks),
            *(targets, summary, weights, groups),
        )
    predictor = kind(kernels, landmarks, dual_coef, rates, penalty)
    return Learned(predictor, task.held_out(2 * (held_out + rates) - 1))


def _solve(
    kernel: Callable[[np.ndarray], np.ndarray],
    among_landmarks: np.ndarray | None,
    targets: np.ndarray,
    summary: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
) -> tuple[np.ndarray, float, np.ndarray]:
    """Return the dual coefficients, the penalty, and each row's prediction without its group.

    ``kernel`` is a function of row numbers. ``among_landmarks`` is None if every row is one.
    """
    is_exact = among_landmarks is None
    # Blocks of whole groups. A lone block's kernel is computed once.
    ends = np.cumsum(np.bincount(groups)) // _BLOCK_ROWS * (not is_exact)
    blocks = [np.flatnonzero(ends[groups] == end) for end in np.unique(ends)]
    keep = cache if len(blocks) == 1 else lambda function: function
    kernel_of = keep(lambda block: kernel(blocks[block]))
    gram: Any = 0
    moments: Any = 0
    for block, rows in enumerate(blocks):
        roots = np.sqrt(weights[rows, None])
        weighted = roots * kernel_of(block)
        moments += weighted.T @ (roots * np.hstack([targets[rows], summary[rows]]))
        gram += 0 if is_exact else weighted.T @ weighted
    del weighted
    if among_landmarks is None:
        basis = exact_basis(kernel_of(0), weights)
    else:
        basis = nystroem_basis(among_landmarks, gram)
    of_targets, of_summary = np.hsplit(basis.vectors.T @ moments, [targets.shape[1]])

    held_out = np.empty_like(targets)
    for block, rows in enumerate(blocks):
        features, context = kernel_of(block) @ basis.vectors, (weights[rows], groups[rows])
        if block == 0:
            _, penalty = _best_penalty(features, basis.values, of_summary, summary[rows], *context)
            coefficients = of_targets / (basis.values + penalty)[:, None]
        residuals = targets[rows] - features @ coefficients
        held_out[rows] = targets[rows] - left_out_residuals(
            features, residuals, context[0], basis.values + penalty, context[1]
        )
    return basis.vectors @ coefficients, penalty, held_out


def _best_kernels(
    geometry: Geometry, candidates: list[Kernel], sample: Array, targets: np.ndarray, weights: Any
) -> list[Kernel]:
    """Return the distances with the lowest leave-one-out error, each at its best bandwidth."""
    best = []
    for candidate in candidates:
        placed = geometry.place(candidate, sample)
        distances, tried = geometry.distances(candidate, placed, placed), []
        farthest = distances.max()
        typical = np.median(distances[distances > 1e-9 * farthest]) if farthest > 1e-12 else 1.0
        for gamma in np.divide(_BANDWIDTHS, typical):
            error, _ = _alone(np.exp(-gamma * distances), targets, weights)
            tried.append((round(error, 9), float(gamma)))
        best.append((min(tried)[0], {**candidate, "gamma": min(tried)[1]}))
    return [kernel for _, kernel in sorted(best, key=lambda pair: pair[0])[:_KERNELS_KEPT]]


def _alone(kernel: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the lowest leave-one-out error of an exact kernel, and the penalty that gives it."""
    roots = np.sqrt(weights)[:, None]
    values, vectors = linalg.eigh(roots * kernel * roots.T, driver="evd", check_finite=False)
    moments, inverses = vectors.T @ (roots * targets), 1 / (values.clip(0)[:, None] + _PENALTIES)
    pairs = zip(inverses.T, (np.square(vectors) @ inverses).T, strict=True)
    left_out = ((vectors @ (moments * own[:, None])) / diagonal[:, None] for own, diagonal in pairs)
    errors = [np.square(residuals).sum() / weights.sum() for residuals in left_out]
    return min(errors), float(_PENALTIES[np.argmin(np.round(errors, 9))])


def _best_penalty(
    features: np.ndarray,
    values: np.ndarray,
    moments: np.ndarray,
    targets: np.ndarray,
    weights: Any,
    groups: Any,
) -> tuple[float, float]:
    """Return the lowest mean squared error of left-out rows, and the penalty that gives it."""
    errors = []
    for penalty in _PENALTIES:
        residuals = targets - features @ (moments / (values + penalty)[:, None])
        left_out = left_out_residuals(features, residuals, weights, values + penalty, groups)
        errors.append(float(np.average(np.square(left_out).sum(axis=1), weights=weights)))
    return min(errors), float(_PENALTIES[np.argmin(np.round(errors, 9))])
