"""Which parts of a model would put training rows into its export."""

from typing import Any

import numpy as np

from ..._duck import has_shape
from ..._learners.base import nested
from ..._learners.blend.predictors import Member
from ..._model.estimator import Estimator
from .stored import nested_states

# Where scikit-learn keeps rows, images of rows, or every value of each column.
_ROW_ATTRIBUTES = {
    "X_",
    "X_fit_",
    "X_train_",
    "_fit_X",
    "_x_scores",
    "cluster_centers_",
    "component_indices_",
    "embedding_",
    "quantiles_",
    "subcluster_centers_",
    "support_vectors_",
}


def holders_of_rows(model: Any, stored_steps: list[Any]) -> list[str]:
    """Return the names of the learners and steps that cannot predict without training rows."""
    names = [
        f"the {part.name} learner" if isinstance(part, Member) else type(part).__name__
        for part, state in nested_states(model, stored_steps)
        if _holds_rows(part, state)
    ]
    names += [type(p).__name__ for p, state in nested_states(stored_steps) if _may_hold(p, state)]
    return list(dict.fromkeys(names))


def _holds_rows(part: Any, state: dict[Any, Any]) -> bool:
    if isinstance(part, Member) or (isinstance(part, Estimator) and "_model" in state):
        predictors = nested(state.get("_model", part).predictor)
        return any(getattr(predictor, "holds_rows", False) for predictor in predictors)
    if isinstance(part, dict):
        return False
    if "tree_" in state:
        # A leaf of one row gives that row's labels, and the cuts above it give its features.
        # Boosting's shallow trees lie in an array, which nested_states does not enter.
        return bool(part.tree_.n_node_samples.min() == 1)
    return not _ROW_ATTRIBUTES.isdisjoint(state)


def _may_hold(step: Any, state: dict[Any, Any]) -> bool:
    """Return whether a stored step may hold rows.

    Ours keeps a summary of them, and another library's may keep anything.
    """
    if type(step).__module__.partition(".")[0] in ("builtins", "sklearn", "sklearn_multix"):
        return isinstance(step, Estimator)
    return any(has_shape(value) and np.ndim(value) == 2 for value in state.values())
