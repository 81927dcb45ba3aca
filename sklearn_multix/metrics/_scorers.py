"""The masked metrics as scorers for scikit-learn's searches."""

import difflib
import inspect
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import sklearn
from scipy import sparse
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.metadata_routing import MetadataRequest

from .._data.labels import Labels, NotALabelError, cells_and_missing, label_names
from .._data.lists import tags_to_matrix
from .._data.targets import MULTILABEL
from .._data.weights import by_row, weighs_cells
from .._heads.soft import as_soft_labels, majority_vote
from . import _decisions, _hierarchical, _numbers, _probabilities, _rankings, _top_k
from ._best import holds_best
from ._inputs import CheckedLabels, check_codes
from ._kinds import CONTINUOUS, MIXED, SOFT, declared_kind
from ._names import match_columns
from ._predictions import Predictions
from ._responses import first_method, fitted_hierarchy, fitted_label_names

_DECISIONS = ("predict",)
_PROBABILITIES = ("predict_proba",)
_SCORES = ("decision_function", "predict_proba")
_INTERVALS = ("predict", "return_std")
HIERARCHICAL = "hierarchical"
_SCIKIT_LEARNS_SHARES = (
    "balanced_accuracy",
    "top_k",
    "precision",
    "recall",
    "f1",
    "jaccard",
    "roc",
)


class _Metric(NamedTuple):
    """A metric that a scorer can apply.

    ``methods`` are the model's that it can use, and ``depth`` how many labels a row it reads.
    """

    function: Callable[..., float]
    methods: tuple[str, ...]
    depth: int | None = None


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
    return _Metric(partial(_AT_K[match[1]], k=int(match[2])), _SCORES, int(match[2]))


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
    "neg_one_error": _Metric(_rankings.one_error, _SCORES, 1),
    "label_ranking_average_precision": _Metric(
        _rankings.label_ranking_average_precision_score, _SCORES
    ),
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
_USUAL_AT_K = [f"{name}_at_{k}" for name in ("precision", "recall", "ndcg") for k in (1, 3, 5, 10)]
_FAMILIES: dict[str, Iterable[str]] = {
    MULTILABEL: [*_LABEL_METRICS, *_USUAL_AT_K],
    HIERARCHICAL: _HIERARCHICAL_METRICS,
    CONTINUOUS: _NUMBER_METRICS,
}
_METRICS = _LABEL_METRICS | _HIERARCHICAL_METRICS | _NUMBER_METRICS


def scores_labels(name: str) -> bool:
    """Return whether the scorer of this name takes a label matrix."""
    return _metric(name) is not None and name not in _NUMBER_METRICS


def _metric(name: str) -> _Metric | None:
    return _METRICS.get(name) or _at_k(name)


def get_scorer_names(target_type: str = MULTILABEL) -> list[str]:
    """Return the names that :func:`get_scorer` takes for one kind of target.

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
    """Return a scorer that leaves unknown cells out, for the ``scoring`` of any search.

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
    If the model was fitted on named labels, a data frame ``y`` is matched to them by name. Values
    for each label then come in the model's order.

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
    bounds : (float, float)
        The lowest and the highest score that there can be.
    """

    def __init__(self, name: str, **options: Any) -> None:
        known = [*_METRICS, *_USUAL_AT_K, *metrics.get_scorer_names()]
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

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest score that there can be."""
        if self.name.startswith("neg_"):
            return -np.inf, 0
        if self.name.startswith(("r2", "d2_", "explained_variance")):
            return -np.inf, 1
        is_share = _metric(self.name) or self.name.startswith(_SCIKIT_LEARNS_SHARES)
        return (0, 1) if is_share else (-np.inf, np.inf)

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        """Score a fitted estimator on ``X`` and ``y_true``."""
        kind, names = declared_kind(estimator), fitted_label_names(estimator)
        if kind == MIXED:
            raise ValueError(
                f"{self.name!r} cannot score mixed targets. Leave scoring out to use the model's "
                "own score, or apply a metric to some columns of its predictions."
            )
        given, y_true = label_names(y_true), tags_to_matrix(y_true, names)
        own = label_names(y_true)
        if sparse.issparse(y_true) and weighs_cells(sample_weight):
            y_true = cells_and_missing(y_true)[0]
        y_true, sample_weight = by_row(y_true, sample_weight)
        y_true = match_columns(y_true, own, names)
        predictions = Predictions(estimator, X, kind, given if names is None else names)
        return score_predictions(self, predictions, y_true, sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Ask for ``sample_weight`` under metadata routing, as scikit-learn's scorers do."""
        if not sklearn.get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "This needs metadata routing: sklearn.set_config(enable_metadata_routing=True)."
            )
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the metadata that this scorer asks for."""
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # Searches ask this of every scorer in a dict when routing is off.
        return True

    def __repr__(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self.options.items())
        return f"get_scorer({self.name!r}{options})"


def score_predictions(
    scorer: MaskedScorer, predictions: Predictions, y_true: Any, sample_weight: Any = None
) -> float:
    """Apply a scorer to predictions that others may share. ``y_true`` has their columns."""
    name, kind, metric = scorer.name, predictions.kind, _metric(scorer.name)
    if name in _NUMBER_METRICS or (kind == CONTINUOUS and metric is None):
        return _score_numbers(scorer, predictions, y_true, sample_weight)
    try:
        labels = _as_labels(
            Labels.from_matrix(majority_vote(as_soft_labels(y_true))) if kind == SOFT else y_true
        )
    except NotALabelError:
        if kind == CONTINUOUS:
            raise ValueError(
                f"{name!r} scores labels, but the model is a regressor. See "
                f"sklearn_multix.metrics.get_scorer_names({CONTINUOUS!r})."
            ) from None
        raise
    if labels is None:
        weighting = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(_for_classes(scorer)(predictions, predictions.X, y_true, **weighting))
    if metric is None:
        raise _not_for_labels(name)
    options = scorer.options
    if name in _HIERARCHICAL_METRICS:
        hierarchy = fitted_hierarchy(predictions.model)
        options = {"hierarchy": hierarchy, "label_names": predictions.names} | options
        if options["hierarchy"] is None:
            raise ValueError(
                f"The model has no hierarchy. Pass one: get_scorer({name!r}, hierarchy=...)."
            )
    method = first_method(predictions.model, _SCORES if options.get("top_k") else metric.methods)
    response = predictions.labels(method, labels.codes.shape[1])
    # Sparse scores leave out the small ones, so they serve only a metric that reads the best.
    depth = options.get("top_k") or options.get("k") or metric.depth
    if method != "predict" and not holds_best(response, labels.codes, depth):
        response = predictions.labels(method, labels.codes.shape[1], dense=True)
    truth = as_soft_labels(y_true) if kind == SOFT and metric.methods == _PROBABILITIES else labels
    return _signed(name, metric.function(truth, response, sample_weight=sample_weight, **options))


def reads_decisions(scorer: Any) -> bool:
    """Return whether a scorer's value may depend on the thresholds."""
    metric = _metric(scorer.name) if isinstance(scorer, MaskedScorer) else None
    return metric is None or (metric.methods == _DECISIONS and not scorer.options.get("top_k"))


def _score_numbers(scorer: MaskedScorer, predictions: Predictions, y: Any, weights: Any) -> float:
    # A classifier's -1 in a matrix is no number.
    if predictions.kind != CONTINUOUS and (
        isinstance(y, Labels | CheckedLabels) or np.shape(y)[1:] not in ((), (1,))
    ):
        raise _not_for_labels(scorer.name)
    if (metric := _metric(scorer.name)) is None:
        function = partial(_scikit_learns, metrics.get_scorer(scorer.name), weights is not None)
        return _numbers.each_target(function, y, predictions.numbers(), weights)
    found = predictions.numbers(with_std=metric.methods == _INTERVALS)
    return _signed(scorer.name, metric.function(y, *found, sample_weight=weights, **scorer.options))


def _for_classes(scorer: MaskedScorer) -> Callable[..., float]:
    if scorer.name == "neg_hamming_loss":
        return metrics.make_scorer(metrics.hamming_loss, greater_is_better=False)
    if scorer.options or scorer.name not in metrics.get_scorer_names():
        raise ValueError(f"{scorer!r} scores a label matrix, but the target is 1-d.")
    return metrics.get_scorer(scorer.name)


def _signed(name: str, value: float) -> float:
    return -value if name.startswith("neg_") else value


def _not_for_labels(name: str) -> ValueError:
    return ValueError(
        f"{name!r} scores a 1-d target or a regressor, not a label matrix. "
        "See sklearn_multix.metrics.get_scorer_names()."
    )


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
    """Return the labels of a test fold, or None for a single output."""
    shape = (0, 0) if isinstance(y_true, Labels | CheckedLabels) else np.shape(y_true)
    try:
        return CheckedLabels(check_codes(y_true)) if len(shape) != 1 else None
    except NotALabelError:
        if shape[1:] == (1,):
            return None
        raise
