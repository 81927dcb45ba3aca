"""A scorer's value on one fold: one number, or one for each label."""

from typing import Any

import numpy as np

from .._data.targets import MULTILABEL
from ..metrics import MaskedScorer, get_scorer_names
from ..metrics._kinds import CONTINUOUS


def unaveraged(scorer: Any, kind: str) -> Any:
    """Turn the scorer of a mean over labels or targets into that of its terms."""
    if type(scorer) is not MaskedScorer:
        return scorer
    name, options = scorer.name, scorer.options
    macro = name.endswith("_macro") or name in ("roc_auc", "average_precision")
    if kind == MULTILABEL and macro and options.get("average", "macro") == "macro":
        return MaskedScorer(name, **options | {"average": None})
    if kind == CONTINUOUS and name in get_scorer_names(CONTINUOUS) and "multioutput" not in options:
        return MaskedScorer(name, **options, multioutput="raw_values")
    return scorer


def check_score(value: Any, n_labels: int) -> np.ndarray:
    """Return a scorer's result as an array of shape () or (n_labels,)."""
    values = np.asarray(float(value) if np.ndim(value) == 0 else value, dtype=float)
    if values.shape == (n_labels,):
        return values
    if values.size != 1:
        raise ValueError(
            f"The scorer gave values of shape {values.shape}. It must give one number, or one for "
            f"each of the {n_labels} labels, targets or classes, even those that a fold lacks."
        )
    return values.reshape(())
