"""The masked metrics as scorers for scikit-learn's searches."""

import difflib
import inspect
import math
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import sklearn
from scipy import sparse
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.metadata_routing import MetadataRequest

from .._data.labels import Labels, NotALabelError, cells_and_missing, label_names, read_label_subset
from .._data.lists import following
from .._data.sparse_labels import as_sparse_labels
from .._data.targets import MULTILABEL
from .._data.weights import by_row, weighs_cells
from .._unwrap import shortlisted
from . import _decisions, _hierarchical, _numbers, _probabilities, _rankings, _top_k
from ._inputs import CheckedLabels, check_codes, check_same_names, never_made_dense
from ._kinds import CONTINUOUS, MIXED, SOFT, as_soft_labels, declared_kind, majority
from ._responses import (
    first_method,
    fitted_hierarchy,
    fitted_label_names,
    lean_response,
    mean_and_std,
)

_DECISIONS = ("predict",)
_PROBABILITIES = ("predict_proba",)
_SCORES = ("decision_function", "predict_proba")
_INTERVALS = ("predict", "return_std")
HIERARCHICAL = "hierarchical"


class _Metric(NamedTuple):
    function: Callable[..., float]
    methods: tuple[str, ...]


def _averaged(name: str, function: Callable, methods: tuple[str, ...]) -> dict[str, _Metric]:
    return {
        f"{name}_{average}": _Metric(partial(function, average=average), methods)
        for average in ("micro", "macro", "weighted", "samples")
    }


_AT_K: dict[str, Callable[..., float]] = {
    "precision": _top_k.precision_at_k,
    "recall": _top_k.recall_at_k,
    "ndcg": _top_k.ndcg_at_k,
    "propensity_scored_precision": _top_k.propensity_scored_precision_at_k,
}


def _at_k(name: str) -> _Metric | None:
    if not (match := re.fullmatch(f"({'|'.join(_AT_K)})_at_([1-9][0-9]*)", str(name))):
        return None
    return _Metric(partial(_AT_K[match[1]], k=int(match[2])), _SCORES)


_NEED_EVERY_LABEL = ("roc_auc", "neg_log_loss", "neg_ranking_loss", "neg_coverage_error")
_LABEL_METRICS = {
    "accuracy": _Metric(_decisions.accuracy_score, _DECISIONS),
    "neg_hamming_loss": _Metric(_decisions.hamming_loss, _DECISIONS),
    **_averaged("precision", _decisions.precision_score, _DECISIONS),
    **_averaged("recall", _decisions.recall_score, _DECISIONS),
    **_averaged("f1", _decisions.f1_score, _DECISIONS),
    **_averaged("jaccard", _decisions.jaccard_score, _DECISIONS),
    "roc_auc": _Metric(_probabilities.roc_auc_score, _SCORES),
    **_averaged("roc_auc", _probabilities.roc_auc_score, _SCORES),
    "average_precision": _Metric(_probabilities.average_precision_score, _SCORES),
    **_averaged("average_precision", _probabilities.average_precision_score, _SCORES),
    "neg_log_loss": _Metric(_probabilities.log_loss, _PROBABILITIES),
    "neg_brier_score": _Metric(_probabilities.brier_score_loss, _PROBABILITIES),
    "neg_ranking_loss": _Metric(_rankings.label_ranking_loss, _SCORES),
    "neg_coverage_error": _Metric(_rankings.coverage_error, _SCORES),
    "neg_one_error": _Metric(_rankings.one_error, _SCORES),
    "label_ranking_average_precision": _Metric(
        _rankings.label_ranking_average_precision_score, _SCORES
    ),
    **{
        f"{name}_at_{k}": _Metric(partial(_AT_K[name], k=k), _SCORES)
        for name in ("precision", "recall", "ndcg")
        for k in (1, 3, 5, 10)
    },
}
_HIERARCHICAL_METRICS = {
    "hierarchical_precision": _Metric(_hierarchical.hierarchical_precision_score, _DECISIONS),
    "hierarchical_recall": _Metric(_hierarchical.hierarchical_recall_score, _DECISIONS),
    "hierarchical_f1": _Metric(_hierarchical.hierarchical_f1_score, _DECISIONS),
}
_NUMBER_METRICS = {
    "r2": _Metric(_numbers.r2_score, _DECISIONS),
    "neg_arrmse": _Metric(_numbers.relative_root_mean_squared_error, _DECISIONS),
    "neg_mean_absolute_error": _Metric(_numbers.mean_absolute_error, _DECISIONS),
    "neg_mean_squared_error": _Metric(_numbers.mean_squared_error, _DECISIONS),
    "neg_root_mean_squared_error": _Metric(_numbers.root_mean_squared_error, _DECISIONS),
    "interval_coverage": _Metric(_numbers.interval_coverage, _INTERVALS),
    "neg_interval_score": _Metric(_numbers.interval_score, _INTERVALS),
}
_FAMILIES = {
    MULTILABEL: _LABEL_METRICS,
    HIERARCHICAL: _HIERARCHICAL_METRICS,
    CONTINUOUS: _NUMBER_METRICS,
}
_METRICS = _LABEL_METRICS | _HIERARCHICAL_METRICS | _NUMBER_METRICS


def scores_labels(name: str) -> bool:
    """Whether the scorer of this name takes a label matrix."""
    return _metric(name) is not None and name not in _NUMBER_METRICS


def _metric(name: str) -> _Metric | None:
    return _METRICS.get(name) or _at_k(name)


def get_scorer_names(target_type: str = MULTILABEL) -> list[str]:
    """The names that :func:`get_scorer` takes for one kind of target.

    Parameters
    ----------
    target_type : {"multilabel", "hierarchical", "continuous"}, default="multilabel"
        Any label matrix, one with a hierarchy, or numbers.

    Returns
    -------
    list of str
        Of the names that end in a number, such as "ndcg_at_5", only the usual ones.
    """
    if target_type not in _FAMILIES:
        raise ValueError(f"target_type must be one of {tuple(_FAMILIES)}; got {target_type!r}.")
    return sorted(_FAMILIES[target_type])


def get_scorer(name: str, **options: Any) -> "MaskedScorer":
    """A scorer that leaves unknown cells out, for the ``scoring`` of any search.

    Parameters
    ----------
    name : str
        One of :func:`get_scorer_names`; or "precision_at_k", "recall_at_k", "ndcg_at_k" or
        "propensity_scored_precision_at_k" with any number for k. For a 1-d target or a regressor,
        any of scikit-learn's names too.
    **options
        Passed to the metric, such as ``top_k``, ``zero_division`` or ``propensities``.
        ``hierarchy`` is by default the estimator's own.

    Returns
    -------
    MaskedScorer

    Notes
    -----
    Under metadata routing, ask for weights with ``set_score_request(sample_weight=True)``.

    Examples
    --------
    >>> get_scorer("f1_micro", top_k=3)
    get_scorer('f1_micro', top_k=3)
    """
    return MaskedScorer(name, **options)


class MaskedScorer:
    """What :func:`get_scorer` returns: ``scorer(estimator, X, y)``, where higher is better.

    Attributes
    ----------
    name : str
        The scorer's name.
    options : dict
        Keyword arguments of the metric.
    """

    def __init__(self, name: str, **options: Any) -> None:
        known = [*_METRICS, *metrics.get_scorer_names()]
        if name not in known and not _at_k(name):
            close = difflib.get_close_matches(str(name), known, n=1)
            hint = f"Did you mean {close[0]!r}? " if close else ""
            raise ValueError(
                f"{name!r} is no scorer. {hint}See sklearn_multix.metrics.get_scorer_names()."
            )
        metric = _metric(name)
        accepted = inspect.signature(metric.function).parameters if metric else ()
        if unknown := [option for option in options if option not in accepted]:
            raise ValueError(f"The scorer {name!r} has no option {unknown[0]!r}.")
        if "propensities" in accepted and "propensities" not in options:
            raise ValueError(
                f"{name!r} needs to know how rare each label was in training: pass "
                f"get_scorer({name!r}, propensities=label_propensities(Y_train))."
            )
        self.name = name
        self.options = options
        self._weight_request: bool | str | None = None

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        """Score a fitted estimator on ``X`` and ``y_true``."""
        kind, names = declared_kind(estimator), fitted_label_names(estimator)
        if kind == MIXED:
            raise ValueError(
                f"{self.name!r} cannot score mixed targets. Leave scoring out to use the model's "
                "own score, or apply a metric to some columns of its predictions."
            )
        y_true = following(y_true, names)
        check_same_names(names, label_names(y_true))
        if sparse.issparse(y_true) and weighs_cells(sample_weight):
            y_true = cells_and_missing(y_true)[0]
        y_true, sample_weight = by_row(y_true, sample_weight)
        metric = _metric(self.name)
        if self.name in _NUMBER_METRICS or (kind == CONTINUOUS and metric is None):
            return self._score_numbers(estimator, X, y_true, sample_weight, kind)
        try:
            labels = _as_labels(majority(as_soft_labels(y_true)) if kind == SOFT else y_true)
        except NotALabelError:
            if kind == CONTINUOUS:
                raise ValueError(
                    f"{self.name!r} scores labels, but the model is a regressor. See "
                    f"sklearn_multix.metrics.get_scorer_names({CONTINUOUS!r})."
                ) from None
            raise
        if labels is None:
            weighting = {} if sample_weight is None else {"sample_weight": sample_weight}
            return float(self._single_output_scorer()(estimator, X, y_true, **weighting))
        if metric is None:
            raise self._not_for_labels()
        function, methods = metric
        options = self.options
        if self.name in _HIERARCHICAL_METRICS:
            options = self._hierarchy_options(estimator, y_true) | options
        if self.name.startswith(_NEED_EVERY_LABEL) and shortlisted(estimator) is not None:
            warnings.warn(
                f"{self.name!r} needs a score for every label, and those off the shortlist "
                "count as 0, so it will look poor. Use F1, or a scorer such as 'precision_at_5'.",
                stacklevel=2,
            )
        method = first_method(estimator, _SCORES if self.options.get("top_k") else methods)
        response = lean_response(estimator, method, X, labels.codes.shape[1])
        truth = as_soft_labels(y_true) if kind == SOFT and methods == _PROBABILITIES else labels
        return self._signed(function(truth, response, sample_weight=sample_weight, **options))

    def _score_numbers(self, estimator: Any, X: Any, y: Any, weights: Any, kind: str) -> float:
        # A classifier's -1 in a matrix is no number.
        if kind != CONTINUOUS and (
            isinstance(y, Labels | CheckedLabels) or np.shape(y)[1:] not in ((), (1,))
        ):
            raise self._not_for_labels()
        if self.name not in _METRICS:
            metric = partial(_scikit_learns, metrics.get_scorer(self.name), weights is not None)
            return _numbers.each_target(metric, y, [estimator.predict(X)], weights)
        function, methods = _METRICS[self.name]
        responses = mean_and_std(estimator, X) if methods == _INTERVALS else [estimator.predict(X)]
        return self._signed(function(y, *responses, sample_weight=weights, **self.options))

    def _signed(self, value: float) -> float:
        return -value if self.name.startswith("neg_") else value

    def _not_for_labels(self) -> ValueError:
        return ValueError(
            f"{self.name!r} scores a 1-d target or a regressor, not a label matrix. "
            "See sklearn_multix.metrics.get_scorer_names()."
        )

    def _hierarchy_options(self, estimator: Any, y_true: Any) -> dict[str, Any]:
        hierarchy, names = fitted_hierarchy(estimator), fitted_label_names(estimator)
        if hierarchy is None and "hierarchy" not in self.options:
            raise ValueError(
                f"The model has no hierarchy. Pass one: get_scorer({self.name!r}, hierarchy=...)."
            )
        return {
            "hierarchy": hierarchy,
            "label_names": label_names(y_true) if names is None else names,
        }

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Ask for ``sample_weight`` under metadata routing, as scikit-learn's scorers do."""
        if not sklearn.get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "This needs metadata routing: sklearn.set_config(enable_metadata_routing=True)."
            )
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """The metadata that this scorer asks for."""
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # Searches ask this of every scorer in a dict when routing is off.
        return True

    def _single_output_scorer(self) -> Callable[..., float]:
        if self.name == "neg_hamming_loss":
            return metrics.make_scorer(metrics.hamming_loss, greater_is_better=False)
        if self.options or self.name not in metrics.get_scorer_names():
            raise ValueError(f"{self!r} scores a label matrix, but the target is 1-d.")
        return metrics.get_scorer(self.name)

    def __repr__(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self.options.items())
        return f"get_scorer({self.name!r}{options})"


class _Echo(RegressorMixin, BaseEstimator):
    """Turns a scorer into a metric, by taking the predictions for ``X``."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


def _scikit_learns(
    scorer: Callable[..., float], weighted: bool, truth: Any, predicted: Any, *, sample_weight: Any
) -> float:
    # Not every metric takes weights.
    weighting = {"sample_weight": sample_weight} if weighted else {}
    with sklearn.config_context(enable_metadata_routing=False):
        return scorer(_Echo(), predicted, truth, **weighting)


def _as_labels(y_true: Any) -> CheckedLabels | None:
    """The labels of a test fold, or None for a single output."""
    if isinstance(y_true, Labels | CheckedLabels):
        return CheckedLabels(check_codes(y_true))
    if never_made_dense(y_true):
        codes = as_sparse_labels(y_true, may_lack_zeros=True)
        if codes.nnz < math.prod(codes.shape):
            return CheckedLabels(codes)
    cells, missing = cells_and_missing(y_true)
    if cells.ndim == 1:
        return None
    try:
        labels = Labels.from_matrix(read_label_subset(y_true))
    except NotALabelError:
        if cells.shape[1] == 1:
            return None
        raise
    # The model's own classes are 0 and 1, so -1 is unknown; raising would void a whole search.
    if (
        labels.positive.any()
        and not labels.negative.any()
        and not np.all(labels.observed | missing)
    ):
        warnings.warn(
            "These test rows hold only 1 and -1, and -1 was read as unknown. If it means "
            "negative, convert with (Y > 0).astype(int).",
            stacklevel=3,
        )
    return CheckedLabels(check_codes(labels))
