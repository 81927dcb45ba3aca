"""Nearest neighbours in local embeddings of the labels."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.utils import gen_batches

from .._data.inputs import Inputs
from .._learners.base import MAX_SEED, Learned, Task
from .._learners.label_space import latent_count, mean_filled, positive_rates, top_eigenpairs
from .._learners.sizes import FEWER_LABELS, FEWER_ROWS, Size
from .._model.estimator import learned_attribute
from .._model.parameters import COUNT, estimator_class
from .._stored import stored
from ._base import Baseline
from ._geometry import cluster_centres, nearest, nearest_centre, neighbour_graph
from ._ridge import Design

_CELLS_A_CHUNK = 2**18


@stored("local_embeddings")
class LocalEmbeddings:
    """In each of the ``members``, a query's nearest rows in its cluster's embedding vote."""

    members: list[dict[str, Any]]
    positive: np.ndarray
    observed: np.ndarray
    weights: np.ndarray
    rates: np.ndarray
    n_neighbors: int
    n_iter: int

    holds_rows = True

    def scores(self, inputs: Inputs) -> np.ndarray:
        X = inputs.data
        positives, observed = np.zeros((2, X.shape[0], self.positive.shape[1]))
        for member in self.members:
            homes = nearest_centre(member["centres"], X)
            for home in np.unique(homes):
                cluster, queries = member["clusters"][home], np.flatnonzero(homes == home)
                rows, codes = cluster["rows"], X[queries] @ cluster["encoder"]
                voters, _ = nearest(cluster["codes"], self.n_neighbors, codes)
                votes = neighbour_graph(voters, self.weights[rows[voters]], len(rows))
                positives[queries] += votes @ self.positive[rows]
                observed[queries] += votes @ self.observed[rows]
        shares = np.tile(self.rates, (X.shape[0], 1))
        return 2 * np.divide(positives, observed, out=shares, where=observed > 0) - 1


@estimator_class
class SLEEC(Baseline):
    """Sparse local embeddings for extreme classification (Bhatia et al., 2015).

    In each k-means cluster of the rows, the labels are embedded so that a row keeps its inner
    products with its nearest rows in label space, and ridge regression predicts the embedding.
    A query's nearest rows there vote, each on the labels that it observes.

    Parameters
    ----------
    latent_size : int or float, default=100
        Dimensions of the embedding: a count, or a share of the labels. At most the label count.
    n_neighbors : int, default=10
        Rows that vote, in each clustering.
    n_label_neighbors : int, default=50
        Rows in label space whose inner products the embedding keeps.
    cluster_size : int, default=1000
        Mean number of rows in a cluster.
    n_members : int, default=5
        Clusterings whose votes are pooled.
    l2_penalty : float or "auto", default="auto"
        Ridge penalty. "auto" follows the number and the scale of the features.
    max_iter : int, default=50
        Most L-BFGS steps for one embedding.
    {shared_parameters}

    Attributes
    ----------
    members_ : list of dict
        Each clustering's "centres", and under "clusters" the rows and embedding of each.

    Notes
    -----
    Checked against copies of the MATLAB code, which alternates least squares; the paper's projected
    gradient and the default sizes are unconfirmed. This one fits one symmetric factor by L-BFGS,
    uses plain ridge with no sparsification, and does not normalise the features. An unknown cell is
    its label's mean in the embedding. Each cluster of each member keeps a dense features x
    ``latent_size`` matrix.
    """

    latent_size: float = 100
    n_neighbors: int = 10
    n_label_neighbors: int = 50
    cluster_size: int = 1000
    n_members: int = 5
    l2_penalty: float | str = "auto"
    max_iter: int = 50

    _parameter_constraints = {
        "n_label_neighbors": [COUNT],
        "cluster_size": [COUNT],
        "n_members": [COUNT],
    }

    members_ = learned_attribute("members")
    n_iter_ = learned_attribute("n_iter")

    def _large_arrays(self, size: Size) -> dict[str, float]:
        n_clusters = max(round(size.n_rows / self.cluster_size), 1)
        n_encoders = n_clusters * (self.n_members if n_clusters > 1 else 1)
        n_codes = latent_count(self.latent_size, size.n_labels)
        smaller = "Lower latent_size or n_members, raise cluster_size, or use fewer features."
        return {
            FEWER_ROWS: size.n_cells + 3 * size.n_rows * size.n_labels,
            FEWER_LABELS: 4 * size.n_labels**2,
            smaller: n_encoders * size.n_features * (n_codes + 1),
        }

    def _learn(self, task: Task) -> Learned:
        X, labels, weights = task.arrays
        filled = mean_filled(labels, weights)
        # A row with no known positive stays short, rather than passing for a sure one.
        directions = filled / np.linalg.norm(filled, axis=1, keepdims=True).clip(1)
        n_clusters = max(round(len(weights) / self.cluster_size), 1)
        n_members = self.n_members if n_clusters > 1 else 1
        size, members, n_iter = latent_count(self.latent_size, directions.shape[1]), [], 1
        for seed in np.random.default_rng(task.seed).integers(MAX_SEED, size=n_members):
            centres, clusters = cluster_centres(X, n_clusters, seed), []
            homes = nearest_centre(centres, X)
            for rows in (np.flatnonzero(homes == home) for home in range(len(centres))):
                codes, n_steps = embed(
                    directions[rows], size, self.n_label_neighbors, self.max_iter
                )
                n_iter = max(n_iter, n_steps)
                encoder = Design(X[rows], weights[rows], self.l2_penalty).solve(codes)
                # An intercept would move rows and queries alike.
                clusters.append({"rows": rows, "encoder": encoder, "codes": X[rows] @ encoder})
            members.append({"centres": centres, "clusters": clusters})
        voters = *labels, weights.copy(), positive_rates(labels, weights)
        return Learned(LocalEmbeddings(members, *voters, self.n_neighbors, n_iter))


def embed(Y: np.ndarray, size: int, n_neighbors: int, max_iter: int) -> tuple[np.ndarray, int]:
    """Return ``Z`` of that width whose inner products match those of ``Y`` between neighbours."""
    values, vectors = top_eigenpairs(Y.T @ Y, size)
    start = Y @ vectors
    if np.isclose(values.sum(), np.vdot(Y, Y), rtol=1e-10):
        return start, 0  # The labels' rank is within the size, so every product is kept.
    pairs = neighbour_graph(nearest(Y, n_neighbors, Y)[0], 1, len(Y))
    errors = (pairs + pairs.T).tocsr()
    first, second = np.repeat(np.arange(len(Y)), np.diff(errors.indptr)), errors.indices

    def products(Z: np.ndarray) -> np.ndarray:
        chunks = gen_batches(len(first), _CELLS_A_CHUNK // Z.shape[1] + 1)
        return np.concatenate([np.einsum("ij,ij->i", Z[first[c]], Z[second[c]]) for c in chunks])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        Z = flat.reshape(start.shape)
        errors.data = products(Z) - wanted
        return errors.data @ errors.data, 4 * (errors @ Z).ravel()

    wanted = products(Y)
    result = minimize(
        loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": max_iter}
    )
    return result.x.reshape(start.shape), result.nit
