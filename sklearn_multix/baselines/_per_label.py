"""Methods that treat each label as a problem of its own."""

from typing import Any

import numpy as np
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import validate_data

from .._data.inputs import Inputs, unchecked_inputs
from .._data.labels import Labels
from .._data.used import Public, in_users_columns, kept
from .._learners.classical import FEWER_LABELS, FEWER_ROWS, Baseline, Size
from .._model.parameters import (
    COUNT,
    SHARE,
    estimator_class,
)
from ._label_space import latent_count, signs
from ._members import OneModelALabel, in_users_features
from ._ridge import L2_PENALTY, Design


@estimator_class
class BinaryRelevance(OneModelALabel):
    """One classifier a label, each fitted to the rows where its label is known.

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

    estimators_ = Public(in_users_features)

    def _read_inputs(self, X: Any, *, reset: bool, truth: Any = None) -> Inputs:
        if self.estimator is None:
            return super()._read_inputs(X, reset=reset, truth=truth)
        if reset:
            self._used = None
        return unchecked_inputs(validate_data(self, X, reset=reset, skip_check_array=True))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        accepted = get_tags(self._member()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = accepted.sparse, accepted.allow_nan
        return tags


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

    _parameter_constraints = {
        "latent_size": [COUNT, SHARE],
        "l2_penalty": L2_PENALTY,
    }
    coef_ = Public(in_users_columns)

    def _large_arrays(self, size: Size) -> dict[str, float]:
        return {
            FEWER_ROWS: 3 * size.n_cells + 2 * size.n_rows * size.n_labels,
            FEWER_LABELS: 2 * size.n_features * size.n_labels,
        }

    def _forget(self, seed: int) -> None:
        self.selected_labels_ = np.arange(0)

    def _fit(self, X: Any, labels: Labels, weights: np.ndarray, seed: int) -> None:
        n_labels = len(self.learned_labels_)
        size = latent_count(self.latent_size, n_labels)
        drawn = np.sort(np.random.default_rng(seed).permutation(n_labels)[:size])
        self.selected_labels_ = self.learned_labels_[drawn]
        self.coef_ = coef = np.zeros((n_labels, X.shape[1]))
        self.intercept_ = np.full(n_labels, -1.0)
        # The labels without an unknown cell share one regression.
        complete = labels.observed[:, drawn].all(axis=0)
        for group in filter(len, [drawn[complete], *drawn[~complete, None]]):
            rows = np.flatnonzero(labels.observed[:, group[0]])
            design = Design(X[rows], weights[rows], self.l2_penalty)
            targets = signs(labels.take(np.ix_(rows, group)))
            coefficients = design.solve(targets)
            coef[group] = coefficients.T
            self.intercept_[group] = design.intercept(targets, coefficients)

    def _scores(self, X: Any) -> np.ndarray:
        return X @ kept(self, "coef_").T + self.intercept_

    def _decide(self, inputs: Inputs) -> np.ndarray:
        response = self._respond(inputs)
        # A tuned threshold can be below -1.
        left_out = np.setdiff1d(self.learned_labels_, self.selected_labels_)
        response[:, self._n_implied + left_out] = -np.inf
        return self._head.decide(response, self.thresholds_)
