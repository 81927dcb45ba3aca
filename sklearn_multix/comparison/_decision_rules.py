"""Whether a model was given its own way to turn scores into labels."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from .._sklearn import BaseSearchCV
from .._unwrap import layers
from ..baselines import ProbabilisticClassifierChain
from ..model_selection import GuaranteedLabels, TunedLabelThresholds
from ..model_selection._fitting import searched

_PARAMETERS = ("threshold", "min_labels", "max_labels", "label_recall")
_WRAPPERS = (
    TunedLabelThresholds | GuaranteedLabels | FixedThresholdClassifier | TunedThresholdClassifierCV
)


def has_own_rule(estimator: Any) -> bool:
    """Return whether tuning a common threshold would undo something that the user chose."""
    return any(
        map(_decides, (part for part in layers(estimator) if isinstance(part, BaseEstimator)))
    )


def _decides(model: BaseEstimator) -> bool:
    params = model.get_params(deep=False)
    if isinstance(model, _WRAPPERS | FrozenEstimator) or isinstance(
        params.get("estimator"), _WRAPPERS
    ):
        return True
    if isinstance(model, BaseSearchCV):
        return any(name in _PARAMETERS for name, _ in searched(model))
    if isinstance(model, ProbabilisticClassifierChain):
        searches = model.loss == "auto" and model.inference in ("beam", "epsilon")
        if searches or model.loss in ("subset", "f1"):
            return True
    defaults = inspect.signature(type(model)).parameters
    return any(
        not np.array_equal(params[name], defaults[name].default)
        for name in _PARAMETERS
        if name in defaults
    )
