"""A forest for any number of labels, as an estimator."""

from typing import Any

from .._learners.base import Learned, Task, innermost
from .._learners.forest import fit_label_forest
from .._model.estimator import fitted_attribute
from .._model.parameters import AUTO, COUNT, SHARE, estimator_class
from .._sklearn import StrOptions
from ._base import SelfValidating


@estimator_class
class SketchedForest(SelfValidating):
    """Extra trees or a random forest for any number of labels (after Joly et al., 2014).

    Each tree grows on 70% of the groups, and on its own random projection of the labels. A row's
    probability is the mean of the known cells in its leaves. The trees that did not see a row
    give its held-out score. They are kept as plain arrays, so the model can be saved.

    Parameters
    ----------
    n_estimators : int or "auto", default="auto"
        The trees. "auto" is 200, or as few as 24 on large data.
    splitter : {"random", "best"}, default="random"
        Whether a feature's cut is drawn, as in extra trees, or searched.
    max_features : int, float or "sqrt", default="sqrt"
        The features tried at a split: a count or a share.
    {shared_parameters}

    Attributes
    ----------
    n_estimators_ : int
        The trees grown.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(-3, 3, 40).reshape(-1, 1)
    >>> SketchedForest(n_estimators=30).fit(X, np.hstack([X > 0, X > 2])).predict([[1]]).tolist()
    [[1, 0]]
    """

    n_estimators: int | str = "auto"
    splitter: str = "random"
    max_features: float | str = "sqrt"
    threshold: Any = 0.5

    _parameter_constraints = {
        "n_estimators": [COUNT, AUTO],
        "splitter": [StrOptions({"random", "best"})],
        "max_features": [COUNT, SHARE, StrOptions({"sqrt"})],
    }

    n_estimators_ = fitted_attribute(lambda model: len(innermost(model.predictor).trees.roots))

    def _gives_probabilities(self) -> bool:
        return True

    def _learn(self, task: Task) -> Learned:
        return fit_label_forest(task, self.n_estimators, self.splitter, self.max_features)
