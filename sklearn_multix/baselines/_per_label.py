"""Methods that treat each label as a problem of its own."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags, get_tags

from .._data.encoder import InputOptions
from .._learners.base import Learned, Task, find
from .._learners.constants import WithConstants
from .._learners.label_space import latent_count, signs
from .._learners.ridge import Linear
from .._learners.sizes import FEWER_LABELS, FEWER_ROWS, Size
from .._model.decision import Rule, Thresholding
from .._model.estimator import fitted_attribute, learned_attribute
from .._model.fitted import FittedModel
from .._model.parameters import estimator_class
from .._stored import stored
from ._base import Baseline
from ._members import OneModelALabel
from ._ridge import Design


@estimator_class
class BinaryRelevance(OneModelALabel):
    """One classifier per label, each fitted to the rows where its label is known.

    Parameters
    ----------
    estimator : classifier, default=None
        Cloned for each label, and given ``X`` as it is, so a Pipeline may read raw text or named
        columns. None is ``LogisticRegression(max_iter=1000)``. The model has ``predict_proba`` if
        ``estimator`` has, and otherwise ``decision_function``.
    n_jobs : int, default=None
        Labels handled at once.
    {shared_parameters}

    Attributes
    ----------
    estimators_ : list
        The classifier of each label; None for a label that lacks a positive or a negative.
    thresholds_ : ndarray of shape (n_labels,)
        The thresholds in use.

    Examples
    --------
    >>> X = [[-2.0], [-1.0], [1.0], [2.0]]
    >>> Y = [[1, 0], [1, -1], [-1, 1], [0, 1]]
    >>> BinaryRelevance().fit(X, Y).predict([[-3.0], [3.0]]).tolist()
    [[1, 0], [0, 1]]
    """

    def _input_options(self) -> InputOptions:
        return self._reads if self.estimator is None else replace(self._reads, form="table")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        accepted = get_tags(self._member()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = accepted.sparse, accepted.allow_nan
        return tags


@stored("partial_linear")
class PartialLinear(Linear):
    """Only the ``drawn`` rows of ``coef`` were fitted."""

    drawn: Any = None


def _selected_labels(model: FittedModel) -> np.ndarray:
    columns, inner = model.part(WithConstants).columns, find(model.predictor, PartialLinear)
    return columns if inner is None else columns[inner.drawn]


@estimator_class
class PartialBinaryRelevance(Baseline):
    """Ridge regression for a random subset of the labels; the others are never predicted.

    This is the yardstick for label embeddings of the same ``latent_size``.

    Parameters
    ----------
    latent_size : int or float, default=0.8
        Labels drawn: a count, or a share of those that have a positive and a negative.
    l2_penalty : float or "auto", default="auto"
        Ridge penalty. "auto" follows the number and the scale of the features.
    {shared_parameters}

    Attributes
    ----------
    selected_labels_ : ndarray of shape (latent_size,)
        The columns drawn.
    coef_ : ndarray of shape (n_learned_labels, n_features)
        Zero for a label that was not drawn, whose score is always -1.
    intercept_ : ndarray of shape (n_learned_labels,)
        Added to the scores.

    Notes
    -----
    Checked against ``hsuantien/mlc_lsdr``. The automatic penalty is that of :class:`CPLST`.
    """

    latent_size: float = 0.8
    l2_penalty: float | str = "auto"

    coef_ = learned_attribute("coef", by_feature=True)
    intercept_ = learned_attribute("intercept")
    selected_labels_ = fitted_attribute(_selected_labels)

    def _large_arrays(self, size: Size) -> dict[str, float]:
        return {
            FEWER_ROWS: 3 * size.n_cells + 2 * size.n_rows * size.n_labels,
            FEWER_LABELS: 2 * size.n_features * size.n_labels,
        }

    def _learn(self, task: Task) -> Learned:
        X, labels, weights = task.arrays
        n_labels = labels.positive.shape[1]
        size = latent_count(self.latent_size, n_labels)
        drawn = np.sort(np.random.default_rng(task.seed).permutation(n_labels)[:size])
        coef, intercept = np.zeros((n_labels, X.shape[1])), np.full(n_labels, -1.0)
        # The labels without an unknown cell share one regression.
        complete = labels.observed[:, drawn].all(axis=0)
        for group in filter(len, [drawn[complete], *drawn[~complete, None]]):
            rows = np.flatnonzero(labels.observed[:, group[0]])
            design = Design(X[rows], weights[rows], self.l2_penalty)
            targets = signs(labels.take(np.ix_(rows, group)))
            coefficients = design.solve(targets)
            coef[group] = coefficients.T
            intercept[group] = design.intercept(targets, coefficients)
        return Learned(PartialLinear(coef, intercept, drawn=drawn))

    def _rule(self) -> Rule:
        """Keep each threshold above -1, which is the score of the labels that were left out."""
        thresholds: Any = self.thresholds_
        left_out = np.setdiff1d(self.learned_labels_, self.selected_labels_)
        if thresholds is not None:
            thresholds = np.where(np.isin(np.arange(len(thresholds)), left_out), np.inf, thresholds)
        return Thresholding(thresholds, None)
