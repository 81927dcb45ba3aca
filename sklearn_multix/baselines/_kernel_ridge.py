"""Kernel ridge regression that chooses its own kernel and penalty."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances

from .._data.folds import FoldPlan
from .._data.inputs import as_dense
from .._data.labels import Labels
from .._learners.classical import FEWER_ROWS, SelfValidating, Size
from .._model.parameters import AUTO, COUNT, estimator_class
from ._label_space import centred, positive_rates, sketch
from ._leave_out import exact_basis, left_out_residuals, nystroem_basis
from ._spaces import n_values, place, spaces_for

Kernel = dict[str, Any]

_PENALTIES = np.logspace(-3, 1.5, 10)
_BANDWIDTHS = (0.3, 1.0, 3.0)
_SEARCH_ROWS, _KERNELS_KEPT = 400, 2
_MOST_EXACT_ROWS, _MOST_LANDMARKS, _BLOCK_ROWS = 5000, 2000, 2500
# Costs are in seconds of one ordinary core, counted from the shapes so that a seed fixes a fit.
_USUAL_SECONDS = 60


@estimator_class
class TunedKernelRidge(SelfValidating):
    """Kernel ridge regression on all labels, tuned by closed-form leave-one-out.

    It tries Gaussian and Laplacian kernels of several widths on scaled, ranked or TF-IDF
    features, averages the best two, and picks the penalty. A whole group is left out at a time.
    An unknown cell counts as its label's mean, and the known ones count for more to make up.

    Parameters
    ----------
    n_landmarks : int or "auto", default="auto"
        The rows that span the kernel, by Nyström's method. "auto" is exact up to 5,000 rows, and
        takes up to 2,000 beyond.
    {shared_parameters}

    Attributes
    ----------
    kernels_ : list of dict
        The kernels averaged: each one's "name" and "gamma".
    penalty_ : float
        The ridge penalty.
    dual_coef_ : ndarray of shape (n_landmarks, n_learned_labels)
        The weight of each landmark.

    Examples
    --------
    >>> X = np.linspace(-3, 3, 40).reshape(-1, 1)
    >>> TunedKernelRidge().fit(X, np.hstack([X > 0, abs(X) > 2])).predict([[-2.8], [1]]).tolist()
    [[0, 1], [1, 0]]
    """

    n_landmarks: int | str = "auto"

    _parameter_constraints = {"n_landmarks": [COUNT, AUTO]}

    def _large_arrays(self, size: Size) -> dict[str, float]:
        # "auto" chooses no more landmarks than fit anywhere.
        count = 0 if isinstance(self.n_landmarks, str) else min(size.n_rows, self.n_landmarks)
        return {
            FEWER_ROWS: size.n_cells + 4 * size.n_rows * size.n_labels,
            "Lower n_landmarks, or leave it at 'auto'.": count * (5 * count + 2 * size.n_labels),
        }

    def _candidates(self, X: Any) -> list[Kernel]:
        """The distances to try."""
        spaces = spaces_for(X)
        found: list[Kernel] = [
            {"name": f"{name}, Gaussian", "space": space} for name, space in spaces.items()
        ]
        if "raw" in spaces and X.shape[0] * X.shape[1] < 1e6:
            both = ("scaled", "ranks")
            found += [{"name": f"{n}, Laplacian", "space": spaces[n], "l1": True} for n in both]
        return found

    def _place(self, kernel: Kernel, X: Any) -> Any:
        """The rows as ``_distances`` takes them."""
        return place(X, kernel["space"])

    def _distances(self, kernel: Kernel, A: Any, B: Any) -> np.ndarray:
        if kernel.get("l1"):
            return cdist(A, B, "cityblock")
        if B.shape[0] * B.shape[1] < 1e7:
            B = as_dense(B)
        return euclidean_distances(A, B, squared=True)

    def _take(self, X: Any, rows: np.ndarray) -> Any:
        return X[rows]

    def _seconds_a_pair(self, X: Any) -> float:
        return 3e-8 + 3e-10 * n_values(X) / X.shape[0]

    def _kernel_to_landmarks(self) -> Callable[[Any], np.ndarray]:
        """A function of rows, so that many blocks share one placing of the landmarks."""
        placed = [self._place(kernel, self.landmarks_) for kernel in self.kernels_]

        def to_landmarks(X: Any) -> np.ndarray:
            total: Any = 0
            for kernel, landmarks in zip(self.kernels_, placed, strict=True):
                found = self._distances(kernel, self._place(kernel, X), landmarks)
                total += np.exp(np.multiply(found, -kernel["gamma"], out=found), out=found)
            return total / len(placed)

        return to_landmarks

    def _fit_and_validate(
        self,
        X: Any,
        labels: Labels,
        weights: np.ndarray,
        seed: int,
        folds: FoldPlan,
        deadline: float,
    ) -> np.ndarray:
        rng, groups, n = np.random.default_rng(seed), folds.groups, len(weights)
        self.rates_, weights = positive_rates(labels, weights), weights / weights.mean()
        targets = centred(labels, weights) / np.average(labels.observed, axis=0, weights=weights)
        summary = sketch(targets, 32, rng)
        one_a_group = rng.permutation(np.unique(groups, return_index=True)[1])
        affordable = max(60, int((0.2 / self._seconds_a_pair(X)) ** 0.5))
        start, start_cpu = time.monotonic(), time.thread_time()
        hurried = max(100, 200 * max(deadline - start, 0) ** 0.5)
        some = one_a_group[: int(min(_SEARCH_ROWS, affordable, hurried))]
        self.kernels_ = self._best_kernels(X, some, summary[some], weights[some])
        # On a busy machine, a second buys less.
        now = time.monotonic()
        share = np.clip((time.thread_time() - start_cpu) / (now - start + 1e-9), 0.1, 1)
        size = self._n_landmarks(
            X, targets.shape, min(_USUAL_SECONDS, share * (deadline - now) / 2)
        )
        self.landmarks_ = self._take(X, np.arange(n) if size == n else rng.permutation(n)[:size])
        held_out = self._solve(X, size, targets, summary, weights, groups)
        return 2 * (held_out + self.rates_) - 1

    def _solve(
        self,
        X: Any,
        size: int,
        targets: np.ndarray,
        summary: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray,
    ) -> np.ndarray:
        """Choose the penalty on the ``summary``, fit, and predict each group left out."""
        n = len(targets)
        # Blocks of whole groups. A lone block's kernel is computed once.
        ends = np.cumsum(np.bincount(groups)) // _BLOCK_ROWS * (size < n)
        blocks = [np.flatnonzero(ends[groups] == end) for end in np.unique(ends)]
        keep = cache if len(blocks) == 1 else lambda function: function
        kernel = self._kernel_to_landmarks()
        kernel_of = keep(lambda block: kernel(self._take(X, blocks[block])))
        gram = np.zeros((size, size) if size < n else 0)
        moments = np.zeros((size, targets.shape[1] + summary.shape[1]))
        for block, rows in enumerate(blocks):
            roots = np.sqrt(weights[rows, None])
            weighted = roots * kernel_of(block)
            moments += weighted.T @ (roots * np.hstack([targets[rows], summary[rows]]))
            gram += weighted.T @ weighted if size < n else 0
        del weighted
        if size == n:
            basis = exact_basis(kernel_of(0), weights)
        else:
            basis = nystroem_basis(kernel(self.landmarks_), gram)
        of_targets, of_summary = np.hsplit(basis.vectors.T @ moments, [targets.shape[1]])

        held_out = np.empty_like(targets)
        for block, rows in enumerate(blocks):
            features, context = kernel_of(block) @ basis.vectors, (weights[rows], groups[rows])
            if block == 0:
                _, self.penalty_ = _best_penalty(
                    features, basis.values, of_summary, summary[rows], *context
                )
                coefficients = of_targets / (basis.values + self.penalty_)[:, None]
            residuals = targets[rows] - features @ coefficients
            diagonal = basis.values + self.penalty_
            held_out[rows] = targets[rows] - left_out_residuals(
                features, residuals, context[0], diagonal, context[1]
            )
        self.dual_coef_ = basis.vectors @ coefficients
        return held_out

    def _scores(self, X: Any) -> np.ndarray:
        n = X.shape[0] if hasattr(X, "shape") else len(X.sizes)
        blocks = np.array_split(np.arange(n), 1 + n // _BLOCK_ROWS)
        kernel = self._kernel_to_landmarks()
        scores = np.vstack([kernel(self._take(X, rows)) @ self.dual_coef_ for rows in blocks])
        return 2 * (scores + self.rates_) - 1

    def _n_landmarks(self, X: Any, shape: tuple[int, ...], seconds: float) -> int:
        n, n_labels = shape
        if not isinstance(self.n_landmarks, str):
            return min(n, self.n_landmarks)
        pair = _KERNELS_KEPT * self._seconds_a_pair(X) + 1e-10 * n_labels
        if n <= _MOST_EXACT_ROWS and n * n * (pair + 3e-10 * n) <= seconds:
            return n
        sizes = np.arange(20, _MOST_LANDMARKS + 1, 20)
        costs = n * sizes * (2 * pair + 1e-10 * sizes) + 7e-10 * sizes**3.0
        return min(n, int(sizes[costs <= seconds].max(initial=sizes[0])))

    def _best_kernels(
        self, X: Any, some: np.ndarray, targets: np.ndarray, weights: Any
    ) -> list[Kernel]:
        """The distances with the lowest leave-one-out error on ``some`` rows, each at its best."""
        sample, alone, best = self._take(X, some), np.arange(len(some)), []
        for candidate in self._candidates(X):
            placed = self._place(candidate, sample)
            distances, tried = self._distances(candidate, placed, placed), []
            typical = (
                np.median(distances[distances > 1e-9 * distances.max()])
                if distances.max() > 1e-12
                else 1.0
            )
            for gamma in np.divide(_BANDWIDTHS, typical):
                kernel = np.exp(-gamma * distances)
                vectors, values = exact_basis(kernel, weights)
                features = kernel @ vectors
                moments = features.T @ (weights[:, None] * targets)
                error, _ = _best_penalty(features, values, moments, targets, weights, alone)
                tried.append((round(error, 9), float(gamma)))
            best.append((min(tried)[0], {**candidate, "gamma": min(tried)[1]}))
        return [kernel for _, kernel in sorted(best, key=lambda pair: pair[0])[:_KERNELS_KEPT]]


def _best_penalty(
    features: np.ndarray,
    values: np.ndarray,
    moments: np.ndarray,
    targets: np.ndarray,
    weights: Any,
    groups: Any,
) -> tuple[float, float]:
    """The lowest mean squared error of left-out rows, and the penalty that gives it."""
    errors = []
    for penalty in _PENALTIES:
        residuals = targets - features @ (moments / (values + penalty)[:, None])
        left_out = left_out_residuals(features, residuals, weights, values + penalty, groups)
        errors.append(float(np.average(np.square(left_out).sum(axis=1), weights=weights)))
    return min(errors), float(_PENALTIES[np.argmin(np.round(errors, 9))])
