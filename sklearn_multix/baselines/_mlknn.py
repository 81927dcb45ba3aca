"""Multi-label k nearest neighbours."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.inputs import Inputs
from .._data.matrices import Array
from .._learners.base import Learned, Task
from .._model.estimator import learned_attribute
from .._model.parameters import POSITIVE, estimator_class
from .._stored import stored
from ._base import Baseline
from ._geometry import nearest, neighbour_graph


@stored("neighbour_counts")
class NeighbourCounts:
    """Looks up each label's count among the nearest training ``rows`` in the ``posteriors``."""

    rows: Array
    positive: np.ndarray
    observed: np.ndarray
    n_neighbors: int
    posteriors: np.ndarray

    holds_rows = True

    def scores(self, inputs: Inputs) -> np.ndarray:
        neighbours, _ = nearest(self.rows, self.n_neighbors, inputs.data)
        return np.take_along_axis(self.posteriors, self.counts(neighbours), axis=0)

    def counts(self, neighbours: np.ndarray) -> np.ndarray:
        """Return the positive neighbours out of ``n_neighbors``, or -1 if none knows the label."""
        graph = neighbour_graph(neighbours, 1, len(self.positive))
        positives, observed = graph @ self.positive, graph @ self.observed
        scaled = np.rint(self.n_neighbors * positives / np.maximum(observed, 1))
        return np.where(observed > 0, scaled, -1).astype(np.int32)


@estimator_class
class MLkNN(Baseline):
    """Bayes' rule on the number of neighbours that carry each label (Zhang and Zhou, 2007).

    Where some neighbours' labels are unknown, the count is scaled up from the others; where all
    are, the label's prior is returned. Distances are Euclidean, so scale the features first.

    Parameters
    ----------
    n_neighbors : int, default=10
        Neighbours counted. A training row is not its own neighbour.
    smoothing : float, default=1.0
        Added to every count in the prior and the likelihood.
    {shared_parameters}

    Attributes
    ----------
    posteriors_ : ndarray of shape (n_neighbors + 2, n_learned_labels)
        The probability of each label given each count; the last row is the prior.

    Notes
    -----
    Checked against copies of Mulan's code and of the MATLAB code, in which no row is its own
    neighbour. Ties go to the earlier row.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> Y = [[1, 0], [1, -1], [1, 0], [0, 1], [-1, 1], [0, 1]]
    >>> MLkNN(n_neighbors=2).fit(X, Y).predict([[0.3], [4.9]]).tolist()
    [[1, 0], [0, 1]]
    """

    n_neighbors: int = 10
    smoothing: float = 1.0
    threshold: Any = 0.5

    _parameter_constraints = {"smoothing": [POSITIVE]}

    posteriors_ = learned_attribute("posteriors")

    def _gives_probabilities(self) -> bool:
        return True

    def _learn(self, task: Task) -> Learned:
        X, labels, weights = task.arrays
        neighbours, _ = nearest(X, self.n_neighbors)
        model = NeighbourCounts(X.copy(), *labels, neighbours.shape[1], np.empty(0))
        counts, priors, joint = model.counts(neighbours), [], []
        for outcome in (labels.negative, labels.positive):
            tally = [weights @ (outcome & (counts == c)) for c in range(model.n_neighbors + 1)]
            smoothed = np.array(tally) + self.smoothing
            priors.append(weights @ outcome + self.smoothing)
            joint.append(priors[-1] * smoothed / smoothed.sum(axis=0))
        posteriors = np.vstack([joint[1] / sum(joint), priors[1] / sum(priors)])
        return Learned(replace(model, posteriors=posteriors))
