"""The base of every regressor."""

from typing import Any

from sklearn.base import RegressorMixin

from .estimator import Estimator
from .targets import TargetOptions


class Regressor(RegressorMixin, Estimator):
    """Scores with standardised numbers."""

    def _target_options(self) -> TargetOptions:
        return TargetOptions("continuous", label_weight=self.label_weight, weighs_cells=True)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the expected value of each target.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            Samples, as in :meth:`fit`.
        return_std : bool, default=False
            Whether to give each prediction's standard deviation too. On held-out rows, 90% of
            the truths lay within 1.645 of them.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets), or a pair of them
            Shaped as ``y`` was.
        """
        model = self._current
        return model.predict_numbers(model.encoder.transform(X), return_std)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the mean over targets of R², each on its known cells.

        Parameters
        ----------
        X : array-like
            Samples, as in ``fit``.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            True targets. NaN is left out.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row.

        Returns
        -------
        float
        """
        return self._score(self.predict(X), y, sample_weight)
