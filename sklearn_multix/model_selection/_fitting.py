"""Fitting any estimator on some rows of a partly labelled matrix."""

from importlib.util import find_spec
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._data.labels import UNKNOWN, NotALabelError
from .._data.sparse_labels import suits_a_shortlist
from .._model.estimator import Estimator
from .._model.shortlisting import Shortlisting
from .._optional import require
from .._sklearn import BaseSearchCV, check_method_params, safe_indexing
from .._unwrap import final_estimator, layers, shortlisted
from ..metrics._responses import USE_BINARY_RELEVANCE


def will_shortlist(estimator: Any, y: Any) -> bool:
    """Whether the model inside makes shortlists for these labels, which should then stay sparse."""
    inner = final_estimator(estimator)
    if any(isinstance(layer, FrozenEstimator) for layer in layers(estimator)):
        return shortlisted(inner) is not None
    if not isinstance(inner, Shortlisting) or inner.shortlist is None or inner._obstacles():
        return False
    return inner.shortlist != "auto" or are_many_labels(y)


def are_many_labels(y: Any) -> bool:
    """Whether ``y``, which may be any target, is a label matrix that suits a shortlist."""
    try:
        return suits_a_shortlist(y)
    except NotALabelError:
        return False


def check_takes_unknown(estimator: Any, Y: Any) -> None:
    """Raise if ``Y`` has unknown cells, unless the estimator is known to leave them out.

    Trying it out would not tell: forests learn -1 as a third class without complaint.
    """
    if not ((Y.data if sparse.issparse(Y) else Y) == UNKNOWN).any():
        return
    for layer in layers(estimator):
        if getattr(layer, "accepts_unknown_labels", False) or isinstance(layer, FrozenEstimator):
            return
        if isinstance(layer, BaseSearchCV):
            _check_scoring(layer.scoring)
            if sparse.issparse(Y) and isinstance(layer.cv, Integral | None):
                raise ValueError(
                    f"The search has cv={layer.cv}, and scikit-learn cannot make folds of sparse "
                    "labels with unknown cells. Pass it a splitter, such as "
                    "sklearn_multix.model_selection.MultilabelStratifiedKFold()."
                )
    if not isinstance(layer, Estimator):
        raise ValueError(
            f"{type(layer).__name__} cannot take unknown labels. {USE_BINARY_RELEVANCE} "
            "A model that does leave -1 out says so with accepts_unknown_labels = True."
        )


def check_search_scoring(estimator: Any) -> None:
    """Raise if a search would score unknown cells with scikit-learn's scorers."""
    for layer in layers(estimator):
        if isinstance(layer, BaseSearchCV):
            _check_scoring(layer.scoring)


def _check_scoring(scoring: Any) -> None:
    scorers = scoring.values() if isinstance(scoring, dict) else scoring
    if isinstance(scorers, str) or (
        hasattr(scorers, "__iter__") and any(isinstance(scorer, str) for scorer in scorers)
    ):
        raise ValueError(
            f"The search has scoring={scoring!r}, and scikit-learn's scorers fail on unknown "
            "labels. Pass sklearn_multix.metrics.get_scorer(name) instead of the name."
        )


def with_names(estimator: Any, y: Any, names: Any) -> Any:
    """A checked ``y`` with its column names again, which ``hierarchy`` and its like refer to."""
    ours = isinstance(final_estimator(estimator), Estimator)
    if names is None or y.ndim == 1 or sparse.issparse(y) or not ours or not find_spec("pandas"):
        return y
    return require("pandas", "pandas").DataFrame(y, columns=names)


def fit_on_rows(estimator: Any, X: Any, y: Any, rows: np.ndarray, params: dict[str, Any]) -> Any:
    """A clone fitted on ``rows``, with the same rows of any parameter that has one a sample."""
    fitted = clone(estimator)
    fitted.fit(
        safe_indexing(X, rows), safe_indexing(y, rows), **check_method_params(X, params, rows)
    )
    for layer in layers(fitted):
        _check_search_chose(layer)
    return fitted


def _check_search_chose(search: Any) -> None:
    # With nothing but NaN scores, a search returns its first candidate.
    if isinstance(search, BaseSearchCV) and np.isnan(getattr(search, "best_score_", 0)):
        raise ValueError(
            "The search could score none of its candidates, so it tuned nothing. On unknown "
            "labels, give it scoring=sklearn_multix.metrics.get_scorer(name)."
        )
