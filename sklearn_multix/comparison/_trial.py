"""One model on one fold: the unit that is run in parallel, cached, or reported as failed."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from .._data.labels import UNKNOWN, read_label_subset
from .._data.sparse_labels import as_sparse_labels
from .._data.targets import MULTILABEL
from .._model.routing import group_params, weight_params
from .._sklearn import safe_indexing
from .._unwrap import layers, shortlisted
from ..metrics import MaskedScorer
from ..metrics._inputs import CheckedLabels, defined_mean
from ..metrics._kinds import CONTINUOUS, SOFT, declared_kind
from ..metrics._responses import fitted_hierarchy, lean_response, mean_and_std
from ..model_selection import TunedLabelThresholds
from ..model_selection._fitting import check_takes_unknown, fit_on_rows, will_shortlist, with_names
from ..model_selection._regressors import OnePerTarget, fit_regressor
from ..model_selection._split import Fold, make_folds
from ._intervals import resampling_weights, unit_ids
from ._scoring import check_score, unaveraged

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Data:
    """A checked data set. ``y_fit`` is ``y`` with any labels hidden from training.

    Soft labels are in ``shares``, and ``y`` is then their majority vote. Labels that suit a
    shortlist are CSR.
    """

    X: Any
    y: Any
    y_fit: Any
    groups: np.ndarray | None
    sample_weight: np.ndarray | None
    kind: str
    names: np.ndarray | None
    shares: np.ndarray | None = None

    def labels(self) -> list[Any]:
        """What a scorer with several values has one for: the columns, or else the classes."""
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
    ``resampled`` has the score, or those terms, under each resample.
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
                start = time.perf_counter()
                fitted = self._fit()
                outcome["fit_time"] = time.perf_counter() - start
                self._score(self._predict(fitted, outcome), outcome)
            except Exception as error:
                outcome["error"] = _describe(error)
        outcome["notes"] += dict.fromkeys(_describe(warning.message) for warning in caught)
        return outcome

    def _fit(self) -> Any:
        data, (train, _), estimator = self.data, self.fold, self.estimator
        y = data.y_fit
        if sparse.issparse(y) and not will_shortlist(estimator, y):
            y = read_label_subset(y)
        if data.kind == MULTILABEL:
            check_takes_unknown(estimator, y)
            if isinstance(self.protocol.threshold, str):
                estimator = TunedLabelThresholds(
                    estimator, scoring=self.protocol.threshold, cv=[self._threshold_fold()]
                )
        params = weight_params(estimator, data.sample_weight) | group_params(estimator, data.groups)
        if data.kind == CONTINUOUS:
            return fit_regressor(estimator, data.X, y, train, params, data.names)
        if data.shares is not None and declared_kind(estimator) == SOFT:
            y = np.where(y == UNKNOWN, np.nan, data.shares)
        return fit_on_rows(estimator, data.X, with_names(estimator, y, data.names), train, params)

    def _threshold_fold(self) -> Fold:
        train, groups = self.fold[0], self.data.groups
        cv: float = HELD_OUT_SHARE
        if groups is not None:
            groups = groups[train]
            cv = min(round(1 / HELD_OUT_SHARE), len(np.unique(groups)))
        return make_folds(cv, train, self.data.y_fit[train], groups, self.protocol.seed)[0]

    def _predict(self, fitted: Any, outcome: dict[str, Any]) -> "_Remembered":
        data, (_, test) = self.data, self.fold
        X, y = safe_indexing(data.X, test), data.y[test]
        model, is_matrix = _Remembered(fitted, X, data.names), data.kind == MULTILABEL
        if data.shares is not None:
            # Every model is scored against the same fractions, whatever it learned from.
            model.target_type = SOFT
        if isinstance(fitted, OnePerTarget):
            outcome["notes"].append("One model a target, each on the rows where it is known.")
        predict = "_sparse_predict" if model.shortlist_ else "predict"
        start = time.perf_counter()
        cut = self.protocol.threshold if is_matrix else None
        if isinstance(cut, float) and hasattr(fitted, "predict_proba"):
            decisions = lean_response(model, "predict_proba", X, y.shape[1]) > cut
            model.responses[predict] = decisions.astype(int)
            outcome["predict_time"] = time.perf_counter() - start
            if _differ(lean_response(fitted, "predict", X, y.shape[1]), decisions):
                outcome["notes"].append(
                    "Its own predict differs from the common threshold; threshold=None scores it."
                )
        else:
            if isinstance(cut, float):
                outcome["notes"].append(_without_probabilities(cut))
            getattr(model, predict)(X)
            outcome["predict_time"] = time.perf_counter() - start
        return model

    def _score(self, model: "_Remembered", outcome: dict[str, Any]) -> None:
        data, (_, test) = self.data, self.fold
        y, is_matrix, n_labels = data.y[test], data.kind == MULTILABEL, len(data.labels())
        weights = {} if data.sample_weight is None else {"sample_weight": data.sample_weight[test]}
        unscored = []
        for name, scorer in self.protocol.scorers.items():
            try:
                scorer = unaveraged(self._with_training_means(scorer), data.kind)
                measure = partial(scorer, model, model.X_test, self._truth(scorer, model))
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

    def _truth(self, scorer: Any, model: "_Remembered") -> Any:
        data, (_, test) = self.data, self.fold
        if data.shares is not None:
            return data.shares[test]
        y = data.y[test]
        if data.kind == MULTILABEL and isinstance(scorer, MaskedScorer):
            # The whole matrix was checked, so a fold of only 1 and -1 is not in doubt.
            return CheckedLabels(as_sparse_labels(y, may_lack_zeros=True))
        return read_label_subset(y) if sparse.issparse(y) and not model.shortlist_ else y

    def _resampled(self, measure: Callable[..., Any], shape: tuple[int, ...]) -> list[Any]:
        data, (_, test), protocol = self.data, self.fold, self.protocol
        given = 1 if data.sample_weight is None else data.sample_weight[test]
        ids = unit_ids(data.groups, data.y.shape[0])
        draws = resampling_weights(ids, protocol.n_resamples, protocol.seed)
        values = [measure(sample_weight=given * weights[test]) for weights in draws]
        return np.array(values, dtype=float).reshape(-1, *shape).tolist()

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

    target_type: str

    def __init__(self, fitted: Any, X_test: Any, names: np.ndarray | None) -> None:
        self.fitted = fitted
        # What scorers would look for inside a Pipeline, which this one hides.
        self.label_names_, self.hierarchy = names, fitted_hierarchy(fitted)
        self.shortlist_ = getattr(shortlisted(fitted), "shortlist_", None)
        self.X_test = X_test
        self.responses: dict[str, Any] = {}

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.fitted)

    def _sparse_predict(self, X: Any) -> Any:
        return self._lean("_sparse_predict", "predict", X)

    def _sparse_proba(self, X: Any) -> Any:
        return self._lean("_sparse_proba", "predict_proba", X)

    def _lean(self, key: str, method: str, X: Any) -> Any:
        responses = self.responses if X is self.X_test else {}
        if key not in responses:
            responses[key] = lean_response(self.fitted, method, X, len(self.fitted.classes_))
        return responses[key]

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.fitted, name)
        if name not in ("predict", "predict_proba", "decision_function"):
            return attribute

        def respond(X: Any, return_std: bool = False) -> Any:
            method = partial(mean_and_std, self.fitted) if return_std else attribute
            if X is not self.X_test:
                return method(X)
            key = "return_std" if return_std else name
            if key not in self.responses:
                self.responses[key] = method(X)
            return self.responses[key]

        # scikit-learn's scorers tell the methods apart by name.
        respond.__name__ = name
        return respond


def _differ(first: Any, second: Any) -> bool:
    return bool((sparse.csr_array(first) != sparse.csr_array(second)).nnz)


def _without_probabilities(cut: float) -> str:
    if cut != 0.5:
        raise ValueError(
            f"The model has no probabilities to cut at {cut}. Wrap it in CalibratedLabels, or "
            "pass threshold='f1_micro'."
        )
    return "It has no probabilities, so its own predict decides; threshold='f1_micro' is fairer."


def _describe(problem: Any) -> str:
    return f"{type(problem).__name__}: {' '.join(str(problem).split())}"
