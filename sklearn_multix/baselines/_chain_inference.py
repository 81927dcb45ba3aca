"""Inference in a classifier chain: one walk down the tree of label prefixes, for many rows at once.

Enumeration, beam search, epsilon search and sampling differ only in which children they keep.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.utils import gen_batches
from sklearn.utils.parallel import Parallel, delayed

from .._data.inputs import Inputs
from .._data.matrices import as_dense
from .._stored import stored
from ._members import positive_score

_CELLS_A_CALL, _PATHS_A_CHUNK, _F1_CELLS_A_CHUNK = 2**22, 2**16, 2**22
_AUTO_EXACT_LABELS, _MAX_EXACT_LABELS = 10, 20


class Paths(NamedTuple):
    """Label prefixes, sorted by the row of ``X`` that each belongs to."""

    rows: np.ndarray
    labels: sparse.csr_array  # (paths, links so far) of 0/1; sparse, as long chains mostly say 0
    log_probability: np.ndarray
    mass: np.ndarray  # the probability, or when sampling the share of the draws

    @property
    def starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.rows, prepend=-1))


# From the paths and the (paths, 2) probabilities of a 0 and a 1 next: which children to keep, and
# their mass.
Pruning = Callable[[Paths, np.ndarray], tuple[np.ndarray, np.ndarray]]


@stored("chain")
class Chain:
    """The ``members`` are the links, which predict the columns in this ``order``.

    The further fields are the estimator's parameters, and the ``seed`` of its draws.
    """

    members: list[Any]
    order: np.ndarray
    seed: int
    inference: str
    beam_width: int
    epsilon: float
    n_draws: int
    n_jobs: int | None

    def scores(self, inputs: Inputs) -> np.ndarray:
        pruning, n_paths = self.pruning(for_mode=False)

        def marginals(X: Any) -> np.ndarray:
            return np.column_stack([marginal for _, marginal in walk(self.members, X, pruning)])

        return self._in_chunks(marginals, inputs.data, _PATHS_A_CHUNK // n_paths)

    def best_sets(self, X: Any, loss: str, n_certain: int) -> np.ndarray:
        """Return the best decisions under the "subset" or the "f1" loss."""
        pruning, n_paths = self.pruning(for_mode=loss == "subset")
        n_rows = _PATHS_A_CHUNK // n_paths
        if loss == "f1":
            n_rows = min(n_rows, _F1_CELLS_A_CHUNK // len(self.order) ** 2)

        def decide(chunk: Any) -> np.ndarray:
            paths, _ = deque(walk(self.members, chunk, pruning), maxlen=1).pop()
            return likeliest(paths) if loss == "subset" else best_for_f1(paths, n_certain)

        return self._in_chunks(decide, X, n_rows)

    def pruning(self, *, for_mode: bool) -> tuple[Pruning, int]:
        """Return the rule that stands for the inference method, and the most paths a row keeps."""
        method, n_links = self.inference, len(self.order)
        if method == "auto" or (method in {"beam", "epsilon"} and not for_mode):
            approximate = "beam" if for_mode else "monte_carlo"
            method = "exact" if n_links <= _AUTO_EXACT_LABELS else approximate
        if method == "beam":
            return keep_best(self.beam_width), min(self.beam_width, 2**n_links)
        if method == "monte_carlo":
            return keep_sampled(self.n_draws, self.seed), min(self.n_draws, 2**n_links)
        epsilon = self.epsilon if method == "epsilon" else 0
        n_paths = min(1 / epsilon, 2**n_links) if epsilon else 2**n_links
        if n_paths > 2**_MAX_EXACT_LABELS:
            raise ValueError(
                f"{n_links} labels have too many combinations to enumerate; the limit is "
                f"{_MAX_EXACT_LABELS} labels. Set inference to 'auto', 'beam' or 'monte_carlo', "
                "or to 'epsilon' with an epsilon of 1e-6 or more."
            )
        return keep_likely(epsilon), int(n_paths)

    def _in_chunks(self, infer: Callable[[Any], np.ndarray], X: Any, n_rows: int) -> np.ndarray:
        """Run ``infer`` on ``n_rows`` at a time, and put its columns back in label order."""
        jobs = (delayed(infer)(X[rows]) for rows in gen_batches(X.shape[0], max(n_rows, 1)))
        return np.vstack(Parallel(self.n_jobs, prefer="threads")(jobs))[:, np.argsort(self.order)]


def keep_likely(epsilon: float) -> Pruning:
    """Keep the children of probability ``epsilon`` or more. A dead end goes on greedily."""

    def prune(paths: Paths, branches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mass = paths.mass[:, None] * branches
        keep = mass >= epsilon
        keep[np.arange(len(keep)), branches.argmax(axis=1)] = True
        return keep, mass

    return prune


def keep_best(width: int) -> Pruning:
    """Keep the ``width`` likeliest children of each row."""

    def prune(paths: Paths, branches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Impossible children stay in the beam, so that every row has equally many.
        by_row = (paths.log_probability[:, None] + _log(branches)).reshape(paths.rows[-1] + 1, -1)
        keep = np.zeros(by_row.shape, dtype=bool)
        np.put_along_axis(keep, np.argsort(-by_row, axis=1, kind="stable")[:, :width], True, axis=1)
        return keep.reshape(-1, 2), paths.mass[:, None] * branches

    return prune


def keep_sampled(n_draws: int, seed: int) -> Pruning:
    """Share out a path's draws between its children, rounding at random.

    That is unbiased like independent draws, with less variance, and equal prefixes are evaluated
    once. All rows use the same random numbers, so a row's result is the same in any batch.
    """

    def prune(paths: Paths, branches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        uniform = np.random.default_rng([seed, paths.labels.shape[1]]).random(n_draws)
        draws = np.rint(paths.mass * n_draws).astype(np.int64)
        first_draw = (np.cumsum(draws) - draws) % n_draws
        ones = np.minimum(np.floor(draws * branches[:, 1] + uniform[first_draw]), draws)
        counts = np.column_stack([draws - ones, ones])
        return counts > 0, counts / n_draws

    return prune


def walk(links: list[Any], X: Any, prune: Pruning) -> Iterator[tuple[Paths, np.ndarray]]:
    """Yield, link by link, the longer paths and each row's marginal probability of that label.

    The marginal holds only if ``prune`` keeps all the mass: when enumerating or sampling.
    """
    n_rows = X.shape[0]
    empty = sparse.csr_array((n_rows, 0), dtype=np.int8)
    paths = Paths(np.arange(n_rows), empty, np.zeros(n_rows), np.ones(n_rows))
    for link in links:
        positive = _link_probability(link, X, paths)
        marginal = np.bincount(paths.rows, paths.mass * positive).clip(0, 1)
        branches = np.column_stack([1 - positive, positive])
        keep, mass = prune(paths, branches)
        parents, bits = np.nonzero(keep)
        paths = Paths(
            paths.rows[parents],
            _append_column(paths.labels[parents], bits),
            paths.log_probability[parents] + _log(branches[keep]),
            mass[keep],
        )
        yield paths, marginal


def likeliest(paths: Paths) -> np.ndarray:
    """Return each row's most probable path: the best decision under subset 0/1 loss."""
    best_first = np.lexsort((-paths.log_probability, paths.rows))
    return paths.labels[best_first[paths.starts]].toarray().astype(bool)


def best_for_f1(paths: Paths, n_certain: int = 0) -> np.ndarray:
    """Return each row's label set of highest expected F1 (the general F-measure maximiser).

    ``n_certain`` further labels are always present and predicted, which changes the set sizes.
    """
    n_rows, n_labels = paths.rows[-1] + 1, paths.labels.shape[1]
    true_sizes = np.diff(paths.labels.indptr)
    n_sizes = true_sizes.max() + 1
    by_size = sparse.csr_array(
        (paths.mass, (paths.rows * n_sizes + true_sizes, np.arange(len(true_sizes)))),
        shape=(n_rows * n_sizes, len(true_sizes)),
    )
    size_mass = by_size.sum(axis=1).reshape(n_rows, n_sizes)
    joint = (by_size @ paths.labels).toarray().reshape(n_rows, n_sizes, n_labels)

    # What one correct label adds to F1, by predicted and true size.
    both_sizes = np.add.outer(np.arange(n_labels + 1), np.arange(n_sizes)) + 2 * n_certain
    worth = 2 / np.maximum(both_sizes, 1)
    gains = worth @ joint
    best_gains = np.tril(-np.sort(-gains, axis=2), k=-1)
    expected = best_gains.sum(axis=2) + n_certain * size_mass @ worth.T
    if n_certain == 0:
        expected[:, 0] = size_mass[:, 0]
    sizes = expected.argmax(axis=1)
    order = np.argsort(-gains[np.arange(n_rows), sizes], axis=1, kind="stable")
    return np.argsort(order, axis=1) < sizes[:, None]


def with_labels(X: Any, labels: Any) -> Any:
    """Return a link's input: the features, then the earlier labels, as sparse or dense as ``X``."""
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(labels)], format="csr", dtype=X.dtype)
    return np.hstack([X, as_dense(labels)])


def _link_probability(link: Any, X: Any, paths: Paths) -> np.ndarray:
    n_features = X.shape[1]
    if type(link) is LogisticRegression and vars(link).get("multi_class") != "multinomial":
        # A linear link reads each row's features once, however many paths the row has.
        weights = link.coef_[0]
        from_features = X @ weights[:n_features] + link.intercept_
        return expit(from_features[paths.rows] + paths.labels @ weights[n_features:])
    width = (X.nnz // X.shape[0] if sparse.issparse(X) else n_features) + paths.labels.shape[1] + 1
    return np.concatenate(
        [
            positive_score(with_labels(X[paths.rows[batch]], paths.labels[batch]), link)
            for batch in gen_batches(len(paths.rows), _CELLS_A_CALL // width + 1)
        ],
        dtype=np.float64,
    )


def _append_column(matrix: sparse.csr_array, bits: np.ndarray) -> sparse.csr_array:
    n_rows, n_columns = matrix.shape
    indices = np.insert(matrix.indices, matrix.indptr[1:][bits == 1], n_columns)
    indptr = matrix.indptr.copy()
    indptr[1:] += np.cumsum(bits, dtype=indptr.dtype)
    ones = np.ones(len(indices), dtype=np.int8)
    return sparse.csr_array((ones, indices, indptr), shape=(n_rows, n_columns + 1))


def _log(probabilities: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)
