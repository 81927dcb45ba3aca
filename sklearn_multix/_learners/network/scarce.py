"""Labels that are known in a few rows only, beside labels that are known in many.

The others shape the hidden layers and decide when training stops, and the network may only learn
such a label's cells by heart. A logistic model then answers for it, unless the network ranks
held-out cells better, as it does for a label that resembles the others.
"""

from typing import Any, TypedDict

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from ..._data.inputs import Inputs
from ..._data.scaling import Scaling, apply_scaling
from ..._model.task import Examples, HeldOut

_MOST_CELLS, _LARGEST_SHARE = 100, 0.25
# The logistic C, for rows of unit mean length.
_C = 20.0


class ScarceLabels(TypedDict):
    """``coef`` is (features, len(columns))."""

    columns: np.ndarray
    coef: Any
    intercept: np.ndarray


def scarce_columns(counts: np.ndarray) -> np.ndarray:
    known = counts.sum(axis=0)
    return (known <= min(_MOST_CELLS, _LARGEST_SHARE * known.max())) & (counts.min(axis=0) > 0)


def fit_scarce(
    examples: Examples, scalings: list[Scaling], scarce: np.ndarray, held_out: HeldOut | None
) -> ScarceLabels | None:
    inputs, targets = examples.take(examples.targets.of_columns(np.flatnonzero(scarce)).rows)
    X = _features(inputs, scalings)
    # So few rows cannot show that a common word means little, so rare ones count for more.
    gains = np.concatenate([1 - np.log(s["frequency"].clip(1e-6)) for s in scalings])
    gains = gains * np.sqrt(len(inputs) / ((X * gains).power(2).sum() or 1))
    X = sparse.csr_array(X * gains)
    columns, coef, intercept = [], [], []
    for column in np.flatnonzero(scarce).tolist():
        rows = np.flatnonzero(targets.observed[:, column])
        y, model = targets.values[rows, column], LogisticRegression(C=_C, max_iter=1000)
        if held_out is None or not _network_is_better(held_out, column, model, X[rows], y):
            model.fit(X[rows], y, targets.weights[rows])
            columns.append(column)
            coef.append(sparse.csr_array(model.coef_ * gains))
            intercept.append(model.intercept_[0])
    if not columns:
        return None
    weights = sparse.vstack(coef).T.tocsr()
    return ScarceLabels(columns=np.array(columns), coef=weights, intercept=np.array(intercept))


def only_columns(model: ScarceLabels | None, wanted: np.ndarray) -> ScarceLabels | None:
    """Return the model of those of its labels that the mask ``wanted`` marks, or None."""
    if model is None or not len(kept := np.flatnonzero(wanted[model["columns"]])):
        return None
    coef, intercept = model["coef"][:, kept], model["intercept"][kept]
    return ScarceLabels(columns=model["columns"][kept], coef=coef, intercept=intercept)


def scarce_probabilities(model: ScarceLabels, inputs: Inputs, scalings: list[Scaling]) -> Any:
    chunks = np.array_split(np.arange(len(inputs)), 1 + len(inputs) // 1024)
    logits = sparse.vstack([_features(inputs.take(c), scalings) @ model["coef"] for c in chunks])
    return expit((logits.toarray() + model["intercept"]).clip(-27, 27))


def _network_is_better(held_out: HeldOut, column: int, model: Any, X: Any, y: np.ndarray) -> bool:
    known = held_out.targets.observed[:, column]
    truth = held_out.targets.values[known, column]
    if min(truth.sum(), (~truth).sum(), y.sum(), (~y).sum()) < 5:
        return False
    rival = cross_val_predict(model, X, y, method="decision_function")
    return roc_auc_score(truth, held_out.response[known, column]) > roc_auc_score(y, rival)


def widened(scaling: Scaling) -> Scaling:
    """A rare label lives in the tails, which a linear model needs less squeezed than a network."""
    limit = scaling["limit"] and 4 * scaling["limit"]
    return {**scaling, "limit": limit, "ramps": scaling["ramps"][:, :0]}


def _features(inputs: Inputs, scalings: list[Scaling]) -> Any:
    """A row a sample: the views side by side, or the mean of a bag."""
    samples = np.arange(len(inputs))
    rows, sizes = inputs.matrix_rows(samples), inputs.sizes(samples)
    parts = zip(inputs.parts, map(widened, scalings), strict=True)
    X = sparse.hstack([sparse.csr_array(apply_scaling(p.take(rows), s)) for p, s in parts], "csr")
    return sparse.csr_array((np.repeat(1 / sizes, sizes), (np.repeat(samples, sizes), rows))) @ X
