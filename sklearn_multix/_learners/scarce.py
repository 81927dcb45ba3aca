"""Labels that are known in a few rows only, beside labels that are known in many.

The others shape a network's hidden layers and decide when its training stops. That helps a label
that resembles them, but an unrelated label's cells are only learned by heart. A logistic model
therefore answers for a label that the features predict clearly better than the other labels do.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from .._data.bags import bag_means
from .._data.inputs import Inputs
from .._data.matrices import Array, product, put_columns
from .._data.scaling import Scaling, apply_scaling
from .._stored import stored
from .base import Examples, Learned, Learner, Predictor, Task, innermost

_MOST_CELLS, _LARGEST_SHARE = 100, 0.25
# The logistic C, for rows of unit mean length.
_C = 20.0
# A lead in ROC AUC below this is mostly the noise of so few cells.
_CLEAR_LEAD = 0.15


@stored("scarce_labels")
class WithScarceLabels:
    """Answers for the ``columns`` by ``coef``, which has a row for each scaled feature."""

    inner: Predictor
    columns: np.ndarray
    coef: sparse.csr_array
    intercept: np.ndarray
    scalings: list[Scaling]

    def scores(self, inputs: Inputs) -> Array:
        logits, start = 0, 0
        for X in _scaled_views(inputs, self.scalings):
            logits += product(X, self.coef[start : start + X.shape[1]])
            start += X.shape[1]
        logits = logits if inputs.offsets is None else bag_means(logits, inputs.offsets)
        own = expit((logits + self.intercept).clip(-27, 27))
        return put_columns(own, self.columns, self.inner.scores(inputs))

    def with_later_cells(self, task: Task) -> "WithScarceLabels":
        """Average in a model of the task's rows, by their share of each label's known cells."""
        n_later, n_known = task.training.targets.observed.sum(axis=0), innermost(self).counts.sum(0)
        taught = np.isin(np.arange(len(n_later)), self.columns) & (n_later > 0)
        if not taught.any() or (later := _fit(self.inner, self.scalings, task, taught)) is None:
            return self
        share = (n_later / np.maximum(n_known, 1))[self.columns]
        placed = sparse.csr_array((later.columns[:, None] == self.columns) * share)
        coef = sparse.csr_array(self.coef * (1 - share) + later.coef @ placed)
        intercept = self.intercept * (1 - share) + later.intercept @ placed
        return replace(self, coef=coef, intercept=intercept)

    def only(self, wanted: np.ndarray) -> Predictor:
        """Return the predictor that answers only for those of its labels that are ``wanted``."""
        kept = np.flatnonzero(wanted[self.columns])
        own = self.columns[kept], self.coef[:, kept], self.intercept[kept]
        return WithScarceLabels(self.inner, *own, self.scalings) if len(kept) else self.inner


@dataclass(frozen=True)
class ScarceLabels:
    """Adds the logistic models to what ``inner``, a network's learner, has learned.

    With ``keeps``, or for a chunk, it adds none, and keeps those of labels that are still scarce.
    With ``keeps`` they also learn the task's cells.
    """

    inner: Learner
    keeps: bool = False

    def __call__(self, task: Task) -> Learned:
        earlier, (inputs, targets) = task.start, task.training
        earlier = earlier if isinstance(earlier, WithScarceLabels) else None
        network, held_out = self.inner(replace(task, start=earlier.inner) if earlier else task)
        scarce = _are_scarce(innermost(network).counts)
        weights = targets.weights / targets.weights[targets.rows].mean()
        task = replace(task, training=Examples(inputs, targets._replace(weights=weights)))
        if self.keeps or task.streams:
            kept = replace(earlier, inner=network).only(scarce) if earlier else network
            if self.keeps and isinstance(kept, WithScarceLabels):
                kept = kept.with_later_cells(task)
            return Learned(kept, held_out)
        scarce &= _are_scarce(task.training.targets.counts)
        are_labels = not (task.head.class_counts or inputs.candidates or inputs.trainable)
        if not (are_labels and targets.is_boolean and scarce.any()):
            return Learned(network, held_out)
        # A rare label lives in the tails, which a linear model needs less squeezed than a network.
        scalings: Any = [
            {**s, "limit": s["limit"] and 4 * s["limit"], "ramps": s["ramps"][:, :0]}
            for s in innermost(network).scalings
        ]
        if (predictor := _fit(network, scalings, task, scarce, only_unrelated=True)) is None:
            return Learned(network, held_out)
        # The network's scores for these labels say nothing about their thresholds.
        scarce = np.isin(np.arange(len(scarce)), predictor.columns)
        return Learned(
            predictor, held_out and held_out._replace(targets=held_out.targets.without(scarce))
        )


def _are_scarce(counts: np.ndarray) -> np.ndarray:
    known = counts.sum(axis=0)
    return (known <= min(_MOST_CELLS, _LARGEST_SHARE * known.max())) & (counts.min(axis=0) > 0)


def _fit(
    network: Predictor,
    scalings: list[Scaling],
    task: Task,
    scarce: np.ndarray,
    only_unrelated: bool = False,
) -> WithScarceLabels | None:
    inputs, targets = task.training.take(task.training.targets.of_columns(scarce).rows)
    X = sparse.hstack(list(map(sparse.csr_array, _scaled_views(inputs, scalings))), "csr")
    X = X if inputs.offsets is None else bag_means(X, inputs.offsets)
    # So few rows cannot show that a common word means little, so rare ones count for more.
    gains = np.concatenate([1 - np.log(s["frequency"].clip(1e-6)) for s in scalings])
    gains = gains * np.sqrt(len(inputs) / ((X * gains).power(2).sum() or 1))
    X = sparse.csr_array(X * gains)
    others = _other_logits(network, inputs, scarce) if only_unrelated else None
    columns, coef, intercept = [], [], []
    for column in np.flatnonzero(scarce).tolist():
        rows = np.flatnonzero(targets.observed[:, column])
        y, model = targets.values[rows, column], LogisticRegression(C=_C, max_iter=1000)
        if y.all() or not y.any():
            # A later batch may hold only one answer, which says how common the label is.
            columns.append(column)
            coef.append(sparse.csr_array((1, X.shape[1])))
            intercept.append(logit((y.sum() + 0.5) / (len(y) + 1)))
        elif others is None or _is_unrelated(model, X[rows], others[rows], y):
            model.fit(X[rows], y, targets.weights[rows])
            columns.append(column)
            coef.append(sparse.csr_array(model.coef_ * gains))
            intercept.append(model.intercept_[0])
    if not columns:
        return None
    weights = sparse.vstack(coef).T.tocsr()
    return WithScarceLabels(network, np.array(columns), weights, np.array(intercept), scalings)


def _other_logits(network: Predictor, inputs: Inputs, scarce: np.ndarray) -> np.ndarray:
    """Return the network's logits for the other labels, centred, in rows of unit mean length."""
    logits = logit(network.scores(inputs)[:, ~scarce].clip(1e-4, 1 - 1e-4))
    logits -= logits.mean(axis=0)
    return logits / np.sqrt((logits**2).sum(axis=1).mean() or 1)


def _is_unrelated(model: LogisticRegression, X: Array, others: np.ndarray, y: np.ndarray) -> bool:
    """Return whether ``X`` clearly beats ``others`` at ranking ``y`` in cross-validation."""
    if (n_folds := min(5, y.sum(), (~y).sum())) < 2:
        return False
    by_features, by_others = (
        roc_auc_score(y, cross_val_predict(model, rows, y, cv=n_folds, method="decision_function"))
        for rows in (X, others)
    )
    return by_features > by_others + _CLEAR_LEAD


def _scaled_views(inputs: Inputs, scalings: list[Scaling]) -> list[Array]:
    pairs = zip(inputs.parts, scalings, strict=True)
    return [apply_scaling(part.truncated(len(s["scale"])).whole(), s) for part, s in pairs]
