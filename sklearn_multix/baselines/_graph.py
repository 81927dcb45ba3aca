"""Methods that complete the label matrix by smoothing it over graphs of the rows and labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import laplacian
from scipy.special import softmax
from sklearn.metrics.pairwise import cosine_similarity

from .._data.inputs import Inputs
from .._data.labels import Labels
from .._data.matrices import Array
from .._learners.base import Learned, Task
from .._learners.label_space import signs
from .._learners.sizes import FEWER_LABELS, FEWER_ROWS, Size
from .._model.estimator import learned_attribute
from .._model.parameters import COUNT, NON_NEGATIVE, POSITIVE, estimator_class
from .._stored import stored
from ._base import ALL_STEPS, Baseline
from ._geometry import nearest, neighbour_graph
from ._solvers import solve_positive_definite

_BANDWIDTH_NEIGHBOUR = 7


@stored("completed_labels")
class CompletedLabels:
    """A query takes the weighted mean of the ``completed`` labels of its nearest ``rows``."""

    rows: Array
    weights: np.ndarray
    completed: np.ndarray
    n_neighbors: int
    bandwidths: np.ndarray
    least_bandwidth: float

    holds_rows = True

    def scores(self, inputs: Inputs) -> np.ndarray:
        neighbours, distances = nearest(self.rows, self.n_neighbors, inputs.data)
        votes = self.log_affinities(neighbours, distances) + np.log(self.weights[neighbours])
        return (
            neighbour_graph(neighbours, softmax(votes, axis=1), len(self.weights)) @ self.completed
        )

    def log_affinities(self, neighbours: np.ndarray, distances: np.ndarray) -> np.ndarray:
        own = _bandwidths(distances, self.least_bandwidth)
        return -(distances**2) / (own[:, None] * self.bandwidths[neighbours])


def _bandwidths(distances: np.ndarray, least: float) -> np.ndarray:
    return distances[:, :_BANDWIDTH_NEIGHBOUR][:, -1].clip(least)


@estimator_class
class GraphBaseline(Baseline):
    """Base of the graph methods, which differ in ``_complete``.

    The papers put test rows into the graph. Here a query takes the weighted mean of its
    neighbours' completed labels, so that it does not depend on the other queries.
    """

    n_neighbors: int = 20
    row_smoothness: float = 1.0
    label_smoothness: float = 0.1

    _parameter_constraints = {"row_smoothness": [POSITIVE], "label_smoothness": [NON_NEGATIVE]}

    # An unlabelled row is a node of the graph, and has its place in completed_.
    _reads_all_rows = True

    completed_ = learned_attribute("completed")

    def _complete(self, labels: Labels, row_laplacian: Any) -> np.ndarray:
        raise NotImplementedError

    def _large_arrays(self, size: Size) -> dict[str, float]:
        return {
            FEWER_ROWS: size.n_cells + 6 * size.n_rows * size.n_labels,
            FEWER_LABELS: 3 * size.n_labels**2,
        }

    def _learn(self, task: Task) -> Learned:
        X, labels, weights = task.arrays
        neighbours, distances = nearest(X, self.n_neighbors)
        # Duplicated rows would otherwise have a bandwidth of zero.
        least = 1e-3 * distances.mean() or 1.0
        model = CompletedLabels(
            X.copy(),
            weights.copy(),
            signs(labels),
            self.n_neighbors,
            _bandwidths(distances, least),
            least,
        )
        affinities = np.exp(model.log_affinities(neighbours, distances))
        graph = neighbour_graph(neighbours, affinities, len(weights))
        row_laplacian = laplacian(graph.maximum(graph.T), normed=True).tocsr()
        return Learned(replace(model, completed=self._complete(labels, row_laplacian)))


@estimator_class
class MLML(GraphBaseline):
    """Multi-label learning with missing labels (Wu, Liu, Wang, Hu and Ji, 2014).

    Finds the matrix ``Z`` that is close to the ±1 labels, with 0 for unknown, and smooth over
    similar rows and over similar labels. A query takes a weighted mean of its neighbours' ``Z``.

    Parameters
    ----------
    n_neighbors : int, default=20
        Edges from each row, in training and for a query.
    row_smoothness : float, default=1.0
        Weight of the row graph.
    label_smoothness : float, default=0.1
        Weight of the label graph.
    {shared_parameters}

    Attributes
    ----------
    completed_ : ndarray of shape (n_samples, n_learned_labels)
        The score of every training cell, on the ±1 scale.

    Notes
    -----
    Checked against ``phileasme/MLML-appr``, a third party's (20 neighbours, the bandwidth from the
    seventh, label weights); the objective and the kernel's exact form are unconfirmed. This one is
    solved exactly, and queries stay out of the graph.
    """

    def _complete(self, labels: Labels, row_laplacian: Any) -> np.ndarray:
        S = signs(labels)
        label_laplacian = laplacian(np.exp(-10 * (1 - cosine_similarity(S.T))), normed=True)

        def sylvester(Z: np.ndarray) -> np.ndarray:
            rough_rows, rough_labels = row_laplacian @ Z, Z @ label_laplacian
            return Z + self.row_smoothness * rough_rows + self.label_smoothness * rough_labels

        return solve_positive_definite(sylvester, S, rtol=1e-10)


@estimator_class
class MLMG(GraphBaseline):
    """Multi-label learning with missing labels using a mixed graph (Wu, Lyu and Ghanem, 2015).

    Finds the matrix ``Z`` in [0, 1] that rewards agreeing with the known cells and is smooth over
    similar rows and over similar labels. This is the variant without a label hierarchy. A query
    takes a weighted mean of its neighbours' ``Z``.

    Parameters
    ----------
    n_neighbors : int, default=20
        Edges from each row, in training and for a query.
    n_label_neighbors : int, default=10
        Edges from each label, to those with the highest cosine.
    row_smoothness : float, default=0.1
        Weight of the row graph.
    label_smoothness : float, default=0.01
        Weight of the label graph.
    positive_weight : float, default=100.0
        Reward for agreeing with a known positive; a known negative's is 1.
    max_iter : int, default=100
        Projected gradient steps.
    {shared_parameters}

    Attributes
    ----------
    completed_ : ndarray of shape (n_samples, n_learned_labels)
        The score of every training cell, on the ±1 scale.

    Notes
    -----
    Checked against the authors' demo (graph sizes, 100 steps, all three weights); that the label
    graph uses the cosine is unconfirmed. Here that graph is built from known positives rather than
    ±1 labels, the step is fixed, and queries stay out of the graph.
    """

    n_label_neighbors: int = 10
    row_smoothness: float = 0.1
    label_smoothness: float = 0.01
    positive_weight: float = 100.0
    max_iter: int = 100

    _parameter_constraints = {"n_label_neighbors": [COUNT], "positive_weight": [POSITIVE]}

    n_iter_ = ALL_STEPS

    def _complete(self, labels: Labels, row_laplacian: Any) -> np.ndarray:
        Z = labels.positive.astype(np.float64)
        label_laplacian = laplacian(self._label_graph(Z), normed=True)
        reward = self.positive_weight * Z - labels.negative
        # A normalised Laplacian's eigenvalues are at most 2, which makes this step safe.
        step = 1 / (2 * (self.row_smoothness + self.label_smoothness))
        for _ in range(self.max_iter):
            rough_rows, rough_labels = row_laplacian @ Z, Z @ label_laplacian
            slope = self.row_smoothness * rough_rows + self.label_smoothness * rough_labels - reward
            Z = (Z - step * slope).clip(0, 1)
        return 2 * Z - 1

    def _label_graph(self, positives: np.ndarray) -> np.ndarray:
        cosines = cosine_similarity(positives.T)
        np.fill_diagonal(cosines, 0)
        weaker = np.argsort(-cosines, axis=1, kind="stable")[:, self.n_label_neighbors :]
        np.put_along_axis(cosines, weaker, 0, axis=1)
        return np.maximum(cosines, cosines.T)
