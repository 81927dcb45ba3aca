"""A fitted model's predictions for some rows, computed once however many scorers ask."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from ._responses import in_label_order, label_response, mean_and_std


@dataclass(eq=False)
class Predictions:
    """A cache of a fitted model's predictions for some rows.

    It also has the model's methods, so that scikit-learn's scorers can take it for the model.

    ``kind`` says how to read the true targets, and ``names`` gives the order of the columns. With
    a ``threshold``, the ``n_labels`` labels are predicted by cutting the probabilities there.
    """

    model: Any
    X: Any
    kind: str
    names: np.ndarray | None
    threshold: float | None = None
    n_labels: int = 0
    _cache: dict[Any, Any] = field(default_factory=dict)

    def labels(self, method: str, n_labels: int, *, dense: bool = False) -> Any:
        """Return what ``method`` gives, with one column per label.

        It may be CSR unless ``dense``.
        """
        if method == "predict" and self.threshold is not None:
            return (self.labels("predict_proba", n_labels) > self.threshold).astype(int)
        predict = partial(label_response, self.model, method, self.X, n_labels, self.names)
        found = self._once((method, "any"), partial(predict, dense=False))
        return self._once((method, "dense"), predict) if dense and sparse.issparse(found) else found

    def numbers(self, *, with_std: bool = False) -> list[Any]:
        """Return a regressor's predictions, and their standard deviations if asked."""
        both = partial(mean_and_std, self.model, self.X)
        found = self._once("std", both) if with_std else [self.predict(self.X)]
        return [in_label_order(part, self.model, self.names) for part in found]

    def predict(self, X: Any) -> Any:
        if self.threshold is None:
            return self._call(self.model.predict, X)
        probabilities = label_response(self, "predict_proba", X, self.n_labels)
        return (probabilities > self.threshold).astype(int)

    @available_if(lambda self: self.model.predict_proba)
    def predict_proba(self, X: Any) -> Any:
        return self._call(self.model.predict_proba, X)

    @available_if(lambda self: self.model.decision_function)
    def decision_function(self, X: Any) -> Any:
        return self._call(self.model.decision_function, X)

    @property
    def classes_(self) -> Any:
        return self.model.classes_

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)

    def _call(self, method: Callable[[Any], Any], X: Any) -> Any:
        return self._once(method.__name__, partial(method, X)) if X is self.X else method(X)

    def _once(self, key: Any, compute: Callable[[], Any]) -> Any:
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]
