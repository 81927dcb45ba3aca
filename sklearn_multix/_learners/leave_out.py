"""Ridge regression in a basis where one pass gives every row's prediction without its group."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from .relevance import invert


class Basis(NamedTuple):
    """Features ``F = K @ vectors`` for which ``F' W F = diag(values)``, and ``F F'`` is about K."""

    vectors: np.ndarray
    values: np.ndarray


def exact_basis(kernel: np.ndarray, weights: np.ndarray) -> Basis:
    roots = np.sqrt(weights)[:, None]
    vectors, values = _positive_part(roots * kernel * roots.T)
    vectors *= roots
    vectors /= np.sqrt(values)
    return Basis(vectors, values)


def nystroem_basis(among_landmarks: np.ndarray, gram: np.ndarray) -> Basis:
    """Return the eigenbasis of the Nyström features.

    ``gram`` is ``K' W K``, where ``K`` is the kernel between all the rows and the landmarks.
    """
    whitening = exact_basis(among_landmarks, np.ones(len(gram))).vectors
    vectors, values = _positive_part(whitening.T @ gram @ whitening)
    return Basis(whitening @ vectors, values)


def _positive_part(symmetric: np.ndarray) -> Basis:
    values, vectors = linalg.eigh(symmetric, driver="evd", overwrite_a=True, check_finite=False)
    first = np.searchsorted(values, 1e-10 * values[-1])
    return Basis(vectors[:, first:], values[first:])


def solve_exactly(
    kernel: np.ndarray, targets: np.ndarray, penalties: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the dual coefficients, and each row's prediction without its group.

    Each row has its own penalty. The ``kernel`` is overwritten. With A the inverse of the penalised
    kernel, a group's residuals without it are ``A_gg^-1 (A y)_g``.
    """
    kernel.flat[:: len(kernel) + 1] += penalties
    inverse = invert(kernel)[0]
    dual, order = inverse @ targets, np.argsort(groups, kind="stable")
    held_out, sizes = targets.copy(), np.bincount(groups)[groups[order]]
    for size in np.unique(sizes):
        rows = order[sizes == size].reshape(-1, size)
        held_out[rows] -= np.linalg.solve(inverse[rows[:, :, None], rows[:, None]], dual[rows])
    return dual, held_out


def left_out_residuals(
    features: np.ndarray, residuals: np.ndarray, weights: np.ndarray, diagonal: Any, groups: Any
) -> np.ndarray:
    """Return what each row's residual would be if its group had been left out of the fit.

    ``diagonal`` is the basis's values plus the penalty. The rows hold whole groups. With the hat
    matrix ``H = F diag(1 / diagonal) F' W``, a group's residuals become ``(I - H_gg)^-1 r_g``.
    """
    found, order = np.empty_like(residuals), np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    for size in np.unique(sizes):
        rows = order[sizes == size].reshape(-1, size)
        F, w, r = features[rows], weights[rows][:, None], residuals[rows]
        if size == 1:
            found[rows] = r / (1 - w * np.square(F) @ (1 / diagonal)[:, None])
        elif size <= len(diagonal):
            found[rows] = np.linalg.solve(np.eye(size) - (F / diagonal) @ F.swapaxes(1, 2) * w, r)
        else:
            # The same by Woodbury's identity, for a group with more rows than there are features.
            weighted = F.swapaxes(1, 2) * w
            found[rows] = r + F @ np.linalg.solve(np.diag(diagonal) - weighted @ F, weighted @ r)
    return found
