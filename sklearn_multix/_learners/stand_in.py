"""The learner that answers for a blend when a row lacks views that the training rows had.

The blend was weighed on rows with those views, and most of its learners read means in their place.
"""

from typing import Any, TypedDict

import numpy as np

from .._data.inputs import Inputs

_USUALLY = 0.95


class StandIn(TypedDict):
    """A ``model`` that dropped views in training, and the views that were ``usual`` there."""

    model: Any
    usual: np.ndarray


def choose_stand_in(models: list[Any], inputs: Inputs) -> StandIn | None:
    """Of fitted models, even one that has no weight in the blend."""
    able = [model for model in models if getattr(model, "view_dropout", 0)]
    if not able or inputs.present is None or len(inputs.parts) == 1:
        return None
    return StandIn(model=able[0], usual=inputs.present.mean(axis=0) >= _USUALLY)


def with_stand_in(response: np.ndarray, inputs: Inputs, stand_in: StandIn | None) -> np.ndarray:
    """Its share grows with each usual view that is absent, and is all when only one is left."""
    if stand_in is None or inputs.present is None:
        return response
    n_lacking = (stand_in["usual"] & ~inputs.present).sum(axis=1, keepdims=True)
    if len(rows := np.flatnonzero(n_lacking)):
        share = (n_lacking[rows] / (len(inputs.parts) - 1)).clip(max=1)
        theirs = stand_in["model"]._respond(inputs.take(rows))
        response[rows] = (1 - share) * response[rows] + share * theirs
    return response
