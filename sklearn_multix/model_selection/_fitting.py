"""Fitting any estimator on some rows of a partly labelled matrix."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import takewhile
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from .._data.labels import UNKNOWN, with_names
from .._model.estimator import Estimator, target_options
from .._model.targets import TargetOptions
from .._sklearn import BaseSearchCV, check_method_params, safe_indexing
from .._unwrap import final_estimator, layers, n_candidates
from ..metrics._responses import USE_BINARY_RELEVANCE, fitted_label_names


def is_frozen(estimator: Any) -> bool:
    return any(isinstance(layer, FrozenEstimator) for layer in layers(estimator))


def label_options(estimator: Any) -> TargetOptions:
    """Return how to read ``y`` for the model inside: its hierarchy, and whether to stay sparse."""
    inner, frozen = final_estimator(estimator), is_frozen(estimator)
    own = target_options(inner) if isinstance(inner, Estimator) else TargetOptions()
    if frozen:
        return own.for_wrapper(n_candidates(inner), fitted_label_names(estimator))
    return own.for_wrapper(own.size, None)


def keeps_labels_sparse(estimator: Any, y: Any) -> bool:
    """Return whether the model inside will score only candidates, so that ``y`` can stay sparse."""
    return label_options(estimator).keeps_sparse(y)


def searched(estimator: Any) -> Iterator[tuple[str, Any]]:
    """Yield each parameter and value that an unfitted search inside may try, without its step's
    name.
    """
    for layer in layers(estimator):
        if isinstance(layer, FrozenEstimator):
            return
        if isinstance(layer, BaseSearchCV):
            params = layer.get_params(deep=False)
            grids = params.get("param_grid", params.get("param_distributions", []))
            for grid in [grids] if isinstance(grids, dict) else grids:
                for key, values in grid.items():
                    # A distribution stands for its values.
                    listed = values if np.iterable(values) else [values]
                    yield from ((key.rpartition("__")[2], value) for value in listed)


def settings(estimator: Any, name: str) -> list[Any]:
    """Return the values, except None, that a parameter inside has or may get from a search."""
    found = [getattr(final_estimator(estimator), name, None)]
    for key, value in searched(estimator):
        if key == name:
            found.append(value)
        elif isinstance(value, BaseEstimator):
            found += settings(value, name)
    return [value for value in found if value is not None]


def check_takes_unknown(estimator: Any, Y: Any) -> None:
    """Raise if ``Y`` has unknown cells, unless the estimator is known to leave them out.

    Trying it out would not tell: forests learn -1 as a third class without complaint.
    """
    if not ((Y.data if sparse.issparse(Y) else Y) == UNKNOWN).any():
        return
    for search in _searches_to_fit(estimator):
        _check_scoring(search.scoring)
        if sparse.issparse(Y) and isinstance(search.cv, Integral | None):
            raise ValueError(
                f"The search has cv={search.cv}, and scikit-learn cannot make folds of sparse "
                "labels with unknown cells. Pass it a splitter, such as "
                "sklearn_multix.model_selection.MultilabelStratifiedKFold()."
            )
    last = final_estimator(estimator)
    if not isinstance(last, Estimator) and not any(map(vouches_for_unknown, layers(estimator))):
        raise ValueError(
            f"{type(last).__name__} cannot take unknown labels. {USE_BINARY_RELEVANCE} "
            "A model that does leave -1 out says so with accepts_unknown_labels = True."
        )


def vouches_for_unknown(layer: Any) -> bool:
    """Return whether nothing in this layer will learn -1, because it says so or is frozen."""
    return isinstance(layer, FrozenEstimator) or getattr(layer, "accepts_unknown_labels", False)


def check_search_scoring(estimator: Any) -> None:
    """Raise if a search would score unknown cells with scikit-learn's scorers."""
    for search in _searches_to_fit(estimator):
        _check_scoring(search.scoring)


def _searches_to_fit(estimator: Any) -> list[BaseSearchCV]:
    outer = takewhile(lambda layer: not vouches_for_unknown(layer), layers(estimator))
    return [layer for layer in outer if isinstance(layer, BaseSearchCV)]


def _check_scoring(scoring: Any) -> None:
    scorers = scoring.values() if isinstance(scoring, dict) else scoring
    # A single name is an iterable of strings too.
    if np.iterable(scorers) and any(isinstance(scorer, str) for scorer in scorers):
        raise ValueError(
            f"The search has scoring={scoring!r}, and scikit-learn's scorers fail on unknown "
            "labels. Pass sklearn_multix.metrics.get_scorer(name) instead of the name."
        )


def private_clone(estimator: Any) -> Any:
    """Return a clone that shares no frozen model with its owner, who may go on to refit that."""
    return deepcopy(clone(estimator))


def fit_on_rows(
    estimator: Any, X: Any, y: Any, rows: np.ndarray, params: dict[str, Any], names: Any = None
) -> Any:
    """Return a clone fitted on ``rows``, with the same rows of any parameter that has one each.

    A model of this package also gets the ``names`` of the columns of ``y``, which ``hierarchy``,
    ``label_features`` and their like refer to.
    """
    fitted, y = clone(estimator), safe_indexing(y, rows)
    y = with_names(y, names) if isinstance(final_estimator(estimator), Estimator) else y
    fitted.fit(safe_indexing(X, rows), y, **check_method_params(X, params, rows))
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
