"""One model on one fold: the unit that is run in parallel, cached, or reported as failed."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from .._data.labels import UNKNOWN, Labels
from .._data.targets import MULTILABEL
from .._model.routing import group_params, weight_params
from .._sklearn import safe_indexing
from .._unwrap import layers
from ..metrics import MaskedScorer
from ..metrics._kinds import CONTINUOUS
from ..metrics._responses import fitted_hierarchy, label_response, mean_and_std
from ..model_selection import TunedLabelThresholds
from ..model_selection._fitting import check_takes_unknown, fit_on_rows, with_names
from ..model_selection._regressors import OnePerTarget, fit_regressor
from ..model_selection._split import Fold, make_folds

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Data:
    """A checked data set. ``y_fit`` is ``y`` with any labels hidden from training."""

    X: Any
    y: np.ndarray
    y_fit: np.ndarray
    groups: np.ndarray | None
    sample_weight: np.ndarray | None
    kind: str
    names: np.ndarray | None


@dataclass(frozen=True)
class Protocol:
    """What is the same for every model."""

    scorers: dict[str, Callable[..., float]]
    threshold: float | str | None
    seed: int


@dataclass(frozen=True)
class Trial:
    """Calling it gives ``scores``, ``fit_time``, ``predict_time``, ``notes`` and ``error``."""

    estimator: Any
    data: Data
    fold: Fold
    protocol: Protocol

    def __call__(self) -> dict[str, Any]:
        outcome: dict[str, Any] = {
            "scores": dict.fromkeys(self.protocol.scorers, np.nan),
            "fit_time": np.nan,
            "predict_time": np.nan,
            "notes": [],
            "error": None,
        }
        if any(isinstance(layer, FrozenEstimator) for layer in layers(self.estimator)):
            outcome["notes"].append(
                "It is frozen: its scores hold only if it never saw these rows."
            )
        # Warnings become notes, or a worker's would be lost and a cached run would have none.
        with warnings.catch_warnings(record=True) as caught:
            try:
                start = time.perf_counter()
                fitted = self._fit()
                outcome["fit_time"] = time.perf_counter() - start
                self._score(fitted, outcome)
            except Exception as error:
                outcome["error"] = _describe(error)
        outcome["notes"] += dict.fromkeys(_describe(warning.message) for warning in caught)
        return outcome

    def _fit(self) -> Any:
        data, (train, _), estimator = self.data, self.fold, self.estimator
        if data.kind == MULTILABEL:
            check_takes_unknown(estimator, data.y_fit)
            if isinstance(self.protocol.threshold, str):
                estimator = TunedLabelThresholds(
                    estimator, scoring=self.protocol.threshold, cv=[self._threshold_fold()]
                )
        params = weight_params(estimator, data.sample_weight) | group_params(estimator, data.groups)
        if data.kind == CONTINUOUS:
            return fit_regressor(estimator, data.X, data.y_fit, train, params, data.names)
        y = with_names(estimator, data.y_fit, data.names)
        return fit_on_rows(estimator, data.X, y, train, params)

    def _threshold_fold(self) -> Fold:
        train, groups = self.fold[0], self.data.groups
        cv: float = HELD_OUT_SHARE
        if groups is not None:
            groups = groups[train]
            cv = min(round(1 / HELD_OUT_SHARE), len(np.unique(groups)))
        return make_folds(cv, train, self.data.y_fit[train], groups, self.protocol.seed)[0]

    def _score(self, fitted: Any, outcome: dict[str, Any]) -> None:
        data, (_, test) = self.data, self.fold
        X, y = safe_indexing(data.X, test), data.y[test]
        model, is_matrix = _Remembered(fitted, X, data.names), data.kind == MULTILABEL
        if isinstance(fitted, OnePerTarget):
            outcome["notes"].append("One model a target, each on the rows where it is known.")
        start = time.perf_counter()
        cut = self.protocol.threshold if is_matrix else None
        if isinstance(cut, float) and hasattr(fitted, "predict_proba"):
            decisions = label_response(model, "predict_proba", X, y.shape[1]) > cut
            model.responses["predict"] = decisions.astype(int)
            outcome["predict_time"] = time.perf_counter() - start
            if (label_response(fitted, "predict", X, y.shape[1]) != decisions).any():
                outcome["notes"].append(
                    "Its own predict differs from the common threshold; threshold=None scores it."
                )
        else:
            if isinstance(cut, float):
                outcome["notes"].append(_without_probabilities(cut))
            model.predict(X)
            outcome["predict_time"] = time.perf_counter() - start

        weights = {} if data.sample_weight is None else {"sample_weight": data.sample_weight[test]}
        unscored = []
        for name, scorer in self.protocol.scorers.items():
            # The whole matrix was checked, so a fold of only 1 and -1 is not in doubt.
            checked = is_matrix and isinstance(scorer, MaskedScorer)
            try:
                scorer = self._with_training_means(scorer)
                score = scorer(model, X, Labels.from_matrix(y) if checked else y, **weights)
                outcome["scores"][name] = float(score)
            except Exception as error:
                gaps = np.isnan(y) if data.kind == CONTINUOUS else is_matrix and y == UNKNOWN
                unmasked = np.any(gaps) and not isinstance(scorer, MaskedScorer)
                hint = "On unknown labels, use sklearn_multix.metrics.get_scorer. " * bool(unmasked)
                unscored.append(f"No {name}. {hint}{_describe(error)}")
        if len(unscored) == len(self.protocol.scorers):
            outcome["error"] = unscored[0]
        else:
            outcome["notes"] += unscored

    def _with_training_means(self, scorer: Any) -> Any:
        """aRRMSE is relative to the training rows' means, which a scorer alone cannot see."""
        if not isinstance(scorer, MaskedScorer) or scorer.name != "neg_arrmse":
            return scorer
        train, weights = self.fold[0], self.data.sample_weight
        y = np.ma.masked_invalid(self.data.y_fit[train])
        means = np.ma.average(y, axis=0, weights=None if weights is None else weights[train])
        return MaskedScorer(scorer.name, **{"baseline": np.ma.filled(means, 0)} | scorer.options)


class _Remembered:
    """A fitted model that predicts the test rows once, however many scorers ask."""

    def __init__(self, fitted: Any, X_test: Any, names: np.ndarray | None) -> None:
        self.fitted = fitted
        # What scorers would look for inside a Pipeline, which this one hides.
        self.label_names_, self.hierarchy = names, fitted_hierarchy(fitted)
        self.X_test = X_test
        self.responses: dict[str, Any] = {}

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.fitted)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.fitted, name)
        if name not in ("predict", "predict_proba", "decision_function"):
            return attribute

        def respond(X: Any, return_std: bool = False) -> Any:
            if return_std:
                return mean_and_std(self.fitted, X)
            if X is not self.X_test:
                return attribute(X)
            if name not in self.responses:
                self.responses[name] = attribute(X)
            return self.responses[name]

        # scikit-learn's scorers tell the methods apart by name.
        respond.__name__ = name
        return respond


def _without_probabilities(cut: float) -> str:
    if cut != 0.5:
        raise ValueError(
            f"The model has no probabilities to cut at {cut}. Wrap it in CalibratedLabels, or "
            "pass threshold='f1_micro'."
        )
    return "It has no probabilities, so its own predict decides; threshold='f1_micro' is fairer."


def _describe(problem: Any) -> str:
    return f"{type(problem).__name__}: {' '.join(str(problem).split())}"
