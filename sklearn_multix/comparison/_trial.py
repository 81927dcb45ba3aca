"""One model on one fold: the unit that is run in parallel, cached, or reported as failed."""

import math
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator

from .._data.censoring import with_bounds
from .._data.labels import UNKNOWN, read_label_subset
from .._data.sparse_labels import as_sparse_labels
from .._data.targets import MULTILABEL
from .._model.routing import group_params, weight_params
from .._sklearn import safe_indexing
from .._unwrap import layers
from ..metrics import MaskedScorer
from ..metrics._inputs import CheckedLabels, defined_mean
from ..metrics._kinds import CONTINUOUS, SOFT, declared_kind
from ..metrics._predictions import Predictions
from ..metrics._responses import SCORE_METHODS, available
from ..metrics._scorers import reads_decisions, score_predictions
from ..model_selection import TunedLabelThresholds
from ..model_selection._fitting import check_takes_unknown, fit_on_rows, keeps_labels_sparse
from ..model_selection._regressors import OnePerTarget, fit_regressor
from ..model_selection._split import Fold, make_folds, with_grouped_searches
from ._decision_rules import has_own_rule
from ._intervals import resampling_weights
from ._observations import choices, curves
from ._scoring import check_score, unaveraged

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Data:
    """A checked data set. ``y_fit`` is ``y`` with any labels hidden from training.

    Soft labels are in ``shares``, and ``y`` is then their majority vote. Very many labels are CSR.
    ``units`` numbers the rows, with one number for a group and for identical rows. ``sides`` says
    which numbers are bounds.
    """

    X: Any
    y: Any
    y_fit: Any
    groups: np.ndarray | None
    units: np.ndarray
    sample_weight: np.ndarray | None
    kind: str
    names: np.ndarray | None
    shares: np.ndarray | None = None
    sides: np.ndarray | None = None

    def with_bounds(self, y: Any) -> Any:
        return y if self.sides is None else with_bounds(y, self.sides)

    def labels(self) -> list[Any]:
        """Return the columns, or else the classes, for which a scorer may give one value each."""
        if self.kind not in (MULTILABEL, CONTINUOUS):
            return np.unique(self.y).tolist()
        return list(range(math.prod(self.y.shape[1:])) if self.names is None else self.names)


@dataclass(frozen=True)
class Protocol:
    """What is the same for every model."""

    scorers: dict[str, Callable[..., float]]
    threshold: float | str | None
    seed: int
    n_resamples: int = 0


@dataclass(frozen=True)
class Trial:
    """Calling it gives ``scores``, ``fit_time``, ``predict_time``, ``notes`` and ``error``.

    By scorer, ``per_label`` has the terms of a score that is a mean over labels, and
    ``resampled`` has the score, or those terms, under each resample. ``curves`` and ``choices``
    are as in ``_observations``.
    """

    estimator: Any
    data: Data
    fold: Fold
    protocol: Protocol

    def __call__(self) -> dict[str, Any]:
        outcome: dict[str, Any] = {
            "scores": dict.fromkeys(self.protocol.scorers, np.nan),
            "per_label": {},
            "resampled": {},
            "curves": {},
            "choices": {},
            "fit_time": np.nan,
            "predict_time": np.nan,
            "notes": [],
            "error": None,
        }
        if any(isinstance(layer, FrozenEstimator) for layer in layers(self.estimator)):
            outcome["notes"].append(
                "It is frozen: its scores hold only if it never saw these rows."
            )
        if self.data.shares is not None and declared_kind(self.estimator) != SOFT:
            outcome["notes"].append("It learns each soft label as yes if that is above 0.5.")
        # Warnings become notes, or a worker's would be lost and a cached run would have none.
        with warnings.catch_warnings(record=True) as caught:
            try:
                threshold, start = self._threshold(outcome["notes"]), time.perf_counter()
                fitted = self._fit(threshold)
                outcome["fit_time"] = time.perf_counter() - start
                self._score(predictions := self._predict(fitted, threshold, outcome), outcome)
                # A model that cannot give these has still earned its scores.
                with suppress(Exception):
                    is_tuned = self.data.kind == MULTILABEL and not isinstance(threshold, float)
                    outcome["choices"] = choices(fitted, tunes=is_tuned)
                    outcome["curves"] = self._curves(predictions)
            except Exception as error:
                outcome["error"] = _describe(error)
        outcome["notes"] += dict.fromkeys(_describe(warning.message) for warning in caught)
        return outcome

    def _threshold(self, notes: list[str]) -> float | str | None:
        """Return a probability, an objective to tune for, or None for the model's own rule."""
        threshold, estimator = self.protocol.threshold, self.estimator
        if self.data.kind != MULTILABEL:
            return None
        methods = available(estimator, SCORE_METHODS)
        has_probabilities = "predict_proba" in methods
        if isinstance(threshold, float) and not has_probabilities:
            notes.append(_without_probabilities(threshold))
            return None
        if threshold != "auto":
            return threshold
        if not any(map(reads_decisions, self.protocol.scorers.values())):
            return None
        if has_own_rule(estimator) or not methods:
            notes.append("Its own predict decides, and no threshold is tuned for it.")
            return None
        if self.data.shares is not None:
            return 0.5 if has_probabilities else None
        return "f1_micro"

    def _fit(self, threshold: float | str | None) -> Any:
        data, (train, _) = self.data, self.fold
        estimator = with_grouped_searches(self.estimator, data.X, data.groups)
        y = data.y_fit
        if sparse.issparse(y) and not keeps_labels_sparse(estimator, y):
            y = read_label_subset(y)
        if data.kind == MULTILABEL:
            check_takes_unknown(estimator, y)
        if isinstance(threshold, str):
            folds = make_folds(
                HELD_OUT_SHARE, None, y[train], data.units[train], self.protocol.seed
            )
            estimator = TunedLabelThresholds(estimator, scoring=threshold, cv=folds)
        params = weight_params(estimator, data.sample_weight) | group_params(estimator, data.groups)
        if data.kind == CONTINUOUS:
            return fit_regressor(estimator, data.X, data.with_bounds(y), train, params, data.names)
        if data.shares is not None and declared_kind(estimator) == SOFT:
            y = np.where(y == UNKNOWN, np.nan, data.shares)
        return fit_on_rows(estimator, data.X, y, train, params, data.names)

    def _predict(self, fitted: Any, threshold: Any, outcome: dict[str, Any]) -> Predictions:
        data, n_labels = self.data, len(self.data.labels())
        # Every model is scored against the same fractions, whatever it learned from.
        kind = data.kind if data.shares is None else SOFT
        X = safe_indexing(data.X, self.fold[1])
        cut = threshold if isinstance(threshold, float) else None
        predictions = Predictions(fitted, X, kind, data.names, cut, n_labels)
        if isinstance(fitted, OnePerTarget):
            outcome["notes"].append("One model per target, each on the rows where it is known.")
        start = time.perf_counter()
        if data.kind == MULTILABEL:
            predictions.labels("predict", n_labels)
        else:
            predictions.predict(X)
        outcome["predict_time"] = time.perf_counter() - start
        if cut is not None and has_own_rule(self.estimator):
            outcome["notes"].append(
                "The common threshold overrides its own; threshold=None keeps it."
            )
        return predictions

    def _score(self, predictions: Predictions, outcome: dict[str, Any]) -> None:
        data, (_, test) = self.data, self.fold
        y, is_matrix, n_labels = data.y[test], data.kind == MULTILABEL, len(data.labels())
        weights = {} if data.sample_weight is None else {"sample_weight": data.sample_weight[test]}
        unscored = []
        for name, scorer in self.protocol.scorers.items():
            try:
                scorer = unaveraged(self._with_training_means(scorer), data.kind)
                measure = self._bound(scorer, predictions)
                values = check_score(measure(**weights), n_labels)
            except Exception as error:
                gaps = np.isnan(y) if data.kind == CONTINUOUS else is_matrix and y == UNKNOWN
                unmasked = np.sum(gaps) and not isinstance(scorer, MaskedScorer)
                hint = "On unknown labels, use sklearn_multix.metrics.get_scorer. " * bool(unmasked)
                unscored.append(f"No {name}. {hint}{_describe(error)}")
                continue
            outcome["scores"][name] = defined_mean(values.ravel())
            if values.ndim:
                outcome["per_label"][name] = values.tolist()
            if self.protocol.n_resamples:
                try:
                    outcome["resampled"][name] = self._resampled(measure, values.shape)
                except Exception as error:
                    outcome["notes"].append(
                        f"No interval on {name}: resampling needs a scorer that takes "
                        f"sample_weight. {_describe(error)}"
                    )
        if len(unscored) == len(self.protocol.scorers):
            outcome["error"] = unscored[0]
        else:
            outcome["notes"] += unscored

    def _curves(self, predictions: Predictions) -> dict[str, Any]:
        data, (_, test) = self.data, self.fold
        methods = available(predictions.model, SCORE_METHODS)
        if data.kind == CONTINUOUS or sparse.issparse(data.y) or not methods:
            return {}
        y = data.y[test]
        if data.kind == MULTILABEL:
            truth, known = (y if data.shares is None else data.shares[test]), y != UNKNOWN
            scores = predictions.labels(methods[0], y.shape[1], dense=True)
        else:
            # Of two classes, the second is the positive one.
            shown = np.s_[..., int(len(predictions.classes_) == 2) :]
            truth = y[:, None] == predictions.classes_[shown]
            scores, known = predictions.predict_proba(predictions.X)[shown], np.ones(truth.shape)
        weights = known * (1 if data.sample_weight is None else data.sample_weight[test, None])
        cells = (np.ravel(part).astype(float) for part in (truth, scores, weights))
        return curves(*cells, are_probabilities=methods[0] == "predict_proba")

    def _bound(self, scorer: Any, predictions: Predictions) -> Callable[..., Any]:
        """Return the scorer with the test rows filled in, so that it takes only their weights."""
        data = self.data
        y = (data.with_bounds(data.y) if data.shares is None else data.shares)[self.fold[1]]
        if type(scorer) is MaskedScorer:
            if predictions.kind == MULTILABEL:
                # The whole matrix was checked, so a fold of only 1 and -1 is not in doubt.
                y = CheckedLabels(as_sparse_labels(y, may_lack_zeros=True))
            return partial(score_predictions, scorer, predictions, y)
        if sparse.issparse(y) and not keeps_labels_sparse(self.estimator, data.y):
            y = read_label_subset(y)
        # scikit-learn's scorers only predict, but a user's function may read anything of the model.
        if type(scorer).__module__.startswith("sklearn.") or predictions.threshold is not None:
            return partial(scorer, predictions, predictions.X, y)
        return partial(scorer, predictions.model, predictions.X, y)

    def _resampled(self, measure: Callable[..., Any], shape: tuple[int, ...]) -> list[Any]:
        data, (_, test), protocol = self.data, self.fold, self.protocol
        given = 1 if data.sample_weight is None else data.sample_weight[test]
        draws = resampling_weights(data.units, protocol.n_resamples, protocol.seed)
        values = [measure(sample_weight=given * weights[test]) for weights in draws]
        return np.array(values, dtype=float).reshape(-1, *shape).tolist()

    def _with_training_means(self, scorer: Any) -> Any:
        """Give aRRMSE its baseline, the training rows' means, which a scorer alone cannot see."""
        if not isinstance(scorer, MaskedScorer) or scorer.name != "neg_arrmse":
            return scorer
        train, weights = self.fold[0], self.data.sample_weight
        y = np.ma.masked_invalid(self.data.y_fit[train])
        means = np.ma.average(y, axis=0, weights=None if weights is None else weights[train])
        return MaskedScorer(scorer.name, **{"baseline": np.ma.filled(means, 0)} | scorer.options)


def _without_probabilities(cut: float) -> str:
    if cut != 0.5:
        raise ValueError(
            f"The model has no probabilities to cut at {cut}. Wrap it in CalibratedLabels, or "
            "pass threshold='f1_micro'."
        )
    return "It has no probabilities, so its own predict decides; threshold='auto' is fairer."


def _describe(problem: Any) -> str:
    return f"{type(problem).__name__}: {' '.join(str(problem).split())}"
