"""Multi-label k nearest neighbours."""

from typing import Any

import numpy as np

from .._data.labels import Labels
from .._learners.classical import Baseline
from .._model.parameters import COUNT, POSITIVE, estimator_class
from ._geometry import nearest, neighbour_graph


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

    _parameter_constraints = {
        "n_neighbors": [COUNT],
        "smoothing": [POSITIVE],
    }

    def _gives_probabilities(self) -> bool:
        return True

    def _fit(self, X: Any, labels: Labels, weights: np.ndarray, seed: int) -> None:
        self.X_train_ = X.copy()
        self.positive_, self.observed_ = labels
        neighbours, _ = nearest(X, self.n_neighbors)
        self.n_neighbors_ = neighbours.shape[1]
        counts = self._counts(neighbours)
        priors, joint = [], []
        for outcome in (labels.negative, labels.positive):
            tally = [weights @ (outcome & (counts == c)) for c in range(self.n_neighbors_ + 1)]
            smoothed = np.array(tally) + self.smoothing
            priors.append(weights @ outcome + self.smoothing)
            joint.append(priors[-1] * smoothed / smoothed.sum(axis=0))
        self.posteriors_ = np.vstack([joint[1] / sum(joint), priors[1] / sum(priors)])

    def _scores(self, X: Any) -> np.ndarray:
        neighbours, _ = nearest(self.X_train_, self.n_neighbors_, X)
        return np.take_along_axis(self.posteriors_, self._counts(neighbours), axis=0)

    def _counts(self, neighbours: np.ndarray) -> np.ndarray:
        """Positive neighbours out of ``n_neighbors_``, or -1 if none observes the label."""
        graph = neighbour_graph(neighbours, 1, len(self.positive_))
        positives, observed = graph @ self.positive_, graph @ self.observed_
        scaled = np.rint(self.n_neighbors_ * positives / np.maximum(observed, 1))
        return np.where(observed > 0, scaled, -1).astype(np.int32)
