"""Labels that are known in a few rows only, beside labels that are known in many.

The others shape the hidden layers and decide when training stops, and the network may only learn
such a label's cells by heart. A logistic model then answers for it, unless the network ranks
held-out cells better, as it does for a label that resembles the others.
"""

from typing import Any, TypedDict

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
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
        if y.all() or not y.any():
            # A later batch may hold only one answer, which says how common the label is.
            columns.append(column)
            coef.append(sparse.csr_array((1, X.shape[1])))
            intercept.append(logit((y.sum() + 0.5) / (len(y) + 1)))
        elif held_out is None or not _network_is_better(held_out, column, model, X[rows], y):
            model.fit(X[rows], y, targets.weights[rows])
            columns.append(column)
            coef.append(sparse.csr_array(model.coef_ * gains))
            intercept.append(model.intercept_[0])
    if not columns:
        return None
    weights = sparse.vstack(coef).T.tocsr()
    return ScarceLabels(columns=np.array(columns), coef=weights, intercept=np.array(intercept))


def with_later_cells(
    model: ScarceLabels, examples: Examples, scalings: list[Scaling], n_known: np.ndarray
) -> ScarceLabels:
    """Average in a model of these rows, by their share of each label's cells.

    ``n_known`` counts the earlier cells of every label.
    """
    n_later = examples.targets.observed.sum(axis=0)
    taught = np.isin(np.arange(len(n_later)), model["columns"]) & (n_later > 0)
    if not taught.any() or (later := fit_scarce(examples, scalings, taught, None)) is None:
        return model
    share = (n_later / np.maximum(n_known + n_later, 1))[model["columns"]]
    placed = sparse.csr_array((later["columns"][:, None] == model["columns"]) * share)
    return ScarceLabels(
        columns=model["columns"],
        coef=sparse.csr_array(model["coef"] * (1 - share) + later["coef"] @ placed),
        intercept=model["intercept"] * (1 - share) + later["intercept"] @ placed,
    )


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
