"""Kernel ridge regression that tunes itself, as an estimator."""

from .._learners.base import Learned, Task
from .._learners.kernel_ridge import fit_kernel_ridge
from .._model.estimator import learned_attribute
from .._model.parameters import AUTO, COUNT, estimator_class
from ._base import SelfValidating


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
    >>> import numpy as np
    >>> X = np.linspace(-3, 3, 40).reshape(-1, 1)
    >>> TunedKernelRidge().fit(X, np.hstack([X > 0, abs(X) > 2])).predict([[-2.8], [1]]).tolist()
    [[0, 1], [1, 0]]
    """

    n_landmarks: int | str = "auto"

    _parameter_constraints = {"n_landmarks": [COUNT, AUTO]}

    kernels_ = learned_attribute("kernels")
    penalty_ = learned_attribute("penalty")
    dual_coef_ = learned_attribute("dual_coef")

    def _learn(self, task: Task) -> Learned:
        return fit_kernel_ridge(task, self.n_landmarks)
