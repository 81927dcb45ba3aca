"""From a learner's scores to numbers and their uncertainty."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .._data.inputs import Inputs
from .._heads import Head, NumberHead
from .growing import Growing
from .spread import Spread, fit_spread, spreads
from .task import HeldOut, Task


class PredictsNumbers(Growing):
    """Learns from its held-out errors how wrong each number is likely to be."""

    _spread: Spread | None = None

    def _tune_decisions(self, held_out: HeldOut | None, task: Task) -> None:
        if held_out is not None and self._head.is_number.any():
            columns = self._numbers(held_out.response)
            inputs = (task.validation or task.training).inputs
            errors = held_out.response[:, columns], held_out.targets.of_columns(columns)
            self._spread = fit_spread(inputs, HeldOut(held_out.rows, *errors))
        elif not task.streams:
            self._spread = None

    def _predict(self, inputs: Inputs, return_std: bool) -> Any:
        head: Any = self._head
        response = self._answer(inputs)
        if not return_std:
            return head.decide(response)
        if self._spread is None:
            raise ValueError(
                "return_std needs a numeric target and held-out rows to learn the errors from, "
                "and the last fit had too few. Use early_stopping=True, or pass X_val and y_val."
            )
        numbers = response[:, self._numbers(response)]
        found = inputs.blockwise(partial(spreads, self._spread), numbers)
        return head.decide(response), head.deviations(found)

    def _numbers(self, response: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self._head.is_number, response.shape[1])


class Regressor(RegressorMixin, PredictsNumbers):
    """Responds with standardised numbers."""

    def _read_head(self, y: Any, classes: Any) -> tuple[Head, np.ndarray]:
        return NumberHead.read(y)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The expected value of each target.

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
        return self._predict(self._inputs_of(X), return_std)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean over targets of R², each on its known cells.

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
