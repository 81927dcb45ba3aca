"""Labels that a fitted model learns later, often from a few dozen cells.

Each gets a logistic model of the features and of the older labels' probabilities. How much the
older labels count is chosen by marginal likelihood, so an unrelated tag is not misled by them.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator
from scipy.special import expit, softmax

from .._data.flat import Flattening, fit_flattening, flatten, with_later_columns
from .._data.folds import FoldPlan
from .._data.inputs import Inputs
from .._data.matrices import Array, product, put_columns
from .._data.targets import TargetTable
from .._heads import LabelHead
from .._stored import stored
from .base import Examples, Learned, Learner, Predictor, Task, innermost
from .linear_svm import pruned
from .logistic import fit_logistic

# The prior variance of a logit, from the features; and those tried from the older labels.
_FROM_FEATURES, _FROM_LABELS = 10.0, np.array([0.0, 1.0, 4.0, 16.0])
# One word often decides a tag, which one measurement seldom does.
_WORD_GAIN = 3**0.5
_INTERCEPT_VARIANCE, _MOST_EVIDENCE_ROWS = 25.0, 300
# A value is wild if it lies this many times as far from its column's median as most values do.
_WILD = 6.0
# Of more weights than this, the least are left out while they add at most this error to a logit.
_FEW_WEIGHTS, _PRUNING_ERROR = 2000, 0.1


@stored("added_labels")
class WithAddedLabels:
    """Answers for the ``columns`` itself, and leaves the others to ``inner``.

    ``coef`` has a column for each of them. Its rows are the flattened features, the square roots of
    the inner probabilities, and an intercept. ``n_known`` counts their known cells so far.
    """

    inner: Predictor
    flattening: Flattening
    columns: np.ndarray
    coef: sparse.csr_array
    n_known: np.ndarray

    def scores(self, inputs: Inputs) -> Array:
        own, X = self.inner.scores(inputs), flatten(inputs, self.flattening).source
        of_features, of_labels = self.coef[: X.shape[1]], self.coef[X.shape[1] :].toarray()
        logits = product(X, of_features) + np.sqrt(own) @ of_labels[:-1] + of_labels[-1]
        n_own = len(of_labels) - 1
        grown = own[:, np.arange(max(n_own, self.columns.max() + 1)).clip(max=n_own - 1)]
        return put_columns(expit(logits.clip(-27, 27)), self.columns, grown)


@dataclass(frozen=True)
class AddingLabels:
    """Goes on from ``task.start``. ``inner`` learns more rows of the columns that it has.

    New labels get logistic models, and so does any that was a constant but now varies.
    """

    inner: Learner

    def __call__(self, task: Task) -> Learned:
        (inputs, targets), head, predictor = task.training, task.head, task.start
        assert predictor is not None
        earlier = predictor if isinstance(predictor, WithAddedLabels) else None
        predictor = earlier.inner if earlier else predictor
        columns, counts = earlier.columns if earlier else np.arange(0), innermost(predictor).counts
        n_own, is_new = counts.shape[1], np.ones(targets.values.shape[1], dtype=bool)
        if isinstance(head, LabelHead):
            varies = ~head.constant(counts + targets.counts[:, :n_own])
            is_new[:n_own] = head.constant(counts) & varies
            columns = np.append(columns, np.setdiff1d(np.flatnonzero(is_new), columns))
        own = targets.without(np.isin(np.arange(len(is_new)), columns)).of_columns(np.s_[:n_own])
        if len(own.rows):
            folds = FoldPlan(inputs, own, task.folds.given_groups)
            task = replace(task, training=Examples(inputs, own), folds=folds, start=predictor)
            task = replace(task, head=head.truncated(n_own), label_features=None)
            predictor = self.inner(task).predictor
        return Learned(
            _fit(earlier, predictor, columns, inputs, targets) if len(columns) else predictor
        )


def _fit(
    earlier: WithAddedLabels | None,
    inner: Predictor,
    columns: np.ndarray,
    inputs: Inputs,
    targets: TargetTable,
) -> WithAddedLabels:
    """Learn the ``columns``, which begin with the ``earlier`` ones."""
    # Words that these rows lack may come with the next, so no column is left out.
    how, probabilities = Flattening(**fit_flattening(inputs) | {"used": None}), inner.scores(inputs)
    if earlier:
        how, coef = with_later_columns(earlier.flattening, earlier.coef, inputs)
    terms = _terms(_without_wild_values(flatten(inputs, how).data), probabilities)
    coef = sparse.csc_array(coef if earlier else (terms.shape[1], 0))
    n_new = len(columns) - coef.shape[1]
    coef = sparse.hstack([coef, sparse.csc_array((terms.shape[1], n_new))], "csc")
    counts = np.append(earlier.n_known if earlier else [], np.zeros(n_new))
    offsets, steps = (terms @ coef).toarray(), []
    spreads = _spreads(terms, probabilities.shape[1])
    for position, column in enumerate(columns):
        label = targets.of_columns([column])
        rows = label.rows
        step = np.zeros(terms.shape[1])
        if len(rows):
            step = _fit_label(terms[rows], spreads, offsets[rows, position], label.take(rows))
            counts[position] += len(rows)
            step *= len(rows) / counts[position]
        steps.append(sparse.csc_array(step[:, None]))
    coef = sparse.csr_array(coef + sparse.hstack(steps))
    return WithAddedLabels(inner, how, columns, coef, counts)


def _without_wild_values(X: Array) -> sparse.csr_array:
    """Pull each wild value, such as 9999 for "missing", in to its column's usual distance.

    That distance from the median covers nine in ten of the values that differ from the median.
    A mostly-zero column is thus judged by its non-zero values, and stays sparse.
    """
    X = sparse.csr_array(X, dtype=np.float64)
    dense, medians = np.flatnonzero((X != 0).mean(axis=0) > 0.5), np.zeros((1, X.shape[1]))
    medians[0, dense] = np.quantile(X[:, dense].toarray(), 0.5, axis=0, method="lower")
    centres = sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(medians)
    away = sparse.csc_array(X - centres)
    sizes, counts = np.abs(away.data), np.diff(away.indptr)
    ascending = sizes[np.lexsort((sizes, np.repeat(np.arange(len(counts)), counts)))]
    usual = ascending[np.repeat(away.indptr[:-1] + (0.9 * (counts - 1)).astype(int), counts)]
    away.data = np.where(sizes > _WILD * usual, np.sign(away.data) * usual, away.data)
    return centres + away


def _terms(X: Array, probabilities: np.ndarray) -> Any:
    parts = X, np.sqrt(probabilities), np.ones((len(probabilities), 1))
    return sparse.hstack([sparse.csr_array(part) for part in parts], "csr", dtype=np.float64)


def _spreads(terms: Array, n_labels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return gains that give the features a total variance of 1, and the older labels too."""
    n_features, means = terms.shape[1] - n_labels - 1, terms.mean(axis=0)
    variances = (terms.power(2).mean(axis=0) - means**2).clip(0)
    varies = variances > 1e-10 * means**2
    position = np.arange(terms.shape[1])
    features, labels = varies & (position < n_features), varies & (position >= n_features)
    # Dense features come in any units. A word that few rows have is more likely chance.
    frequency = (terms != 0).mean(axis=0)
    is_dense = frequency > 0.5
    of_words = frequency**0.25 * (features & ~is_dense)
    if len(words := np.flatnonzero(of_words)):
        # Words share one scale, which a column far larger than the others must not set.
        peaks = abs(terms[:, words]).max(axis=0).toarray().ravel()
        of_words[words] /= np.maximum(peaks / (_WILD * np.quantile(peaks, 0.5, method="lower")), 1)
    # Together the words weigh as much as 30 measurements at most.
    n_words = min(30, int(np.count_nonzero(of_words)))
    of_words *= np.sqrt(n_words / (variances @ of_words**2 or 1))
    sizes = np.divide(1, np.sqrt(variances), out=of_words, where=features & is_dense)
    gains: list[np.ndarray] = [sizes, labels * 1.0]
    of_features, of_labels = (g / (np.sqrt(variances @ g**2) or 1) for g in gains)
    return of_features * np.where(is_dense, 1, _WORD_GAIN), of_labels


def _fit_label(terms: Array, spreads: Any, offsets: np.ndarray, label: TargetTable) -> np.ndarray:
    y, weights = label.values[:, 0].astype(float), label.weights * label.factors[:, 0]
    of_features, of_labels = spreads[0] * _FROM_FEATURES**0.5, spreads[1]
    errors = y - expit(offsets)
    gains = of_features + of_labels * _label_variance(terms, of_features, of_labels, errors) ** 0.5
    used = np.flatnonzero(gains)
    X, weights = terms[:, used] * gains[used], weights / weights.mean()
    X = sparse.csr_array(X)
    means, unit = X.mean(axis=0), _INTERCEPT_VARIANCE**0.5
    # The centred features, which stay sparse, and then a column for the intercept.
    centred = LinearOperator(
        (len(y), len(used) + 1),
        lambda coef: X @ coef[:-1] - means @ coef[:-1] + unit * coef[-1],
        lambda pull: np.append(X.T @ pull - means * pull.sum(), unit * pull.sum()),
    )
    found = fit_logistic(centred, y, weights, np.zeros(len(used) + 1), offsets=offsets)
    step = np.zeros(terms.shape[1])
    step[used] = found[:-1] * gains[used]
    step[-1] = unit * found[-1] - means @ found[:-1]
    if len(used) > _FEW_WEIGHTS:
        kept, step[-1:] = pruned(step[None, :-1], step[-1:], terms[:, :-1], _PRUNING_ERROR)
        step[:-1] = kept.toarray()
    return step


def _label_variance(terms: Array, of_features: Any, of_labels: Any, errors: np.ndarray) -> float:
    """Return the posterior mean among ``_FROM_LABELS``, with the likelihood taken as Gaussian."""
    some = np.s_[:: 1 + len(errors) // _MOST_EVIDENCE_ROWS]
    terms, errors = terms[some], errors[some] - errors[some].mean()
    noise = 1 / max(errors.var(), 1e-3)
    centring = np.eye(len(errors)) - 1 / len(errors)
    parts = (sparse.csr_array(terms * gains) for gains in (of_features, of_labels))
    features, labels = (centring @ (part @ part.T).toarray() @ centring for part in parts)
    evidence = []
    for variance in _FROM_LABELS:
        covariance = features + variance * labels + noise * np.eye(len(errors))
        fit = noise**2 * errors @ np.linalg.solve(covariance, errors)
        evidence.append(-(fit + np.linalg.slogdet(covariance)[1]) / 2)
    return float(softmax(evidence) @ _FROM_LABELS)
