"""The one way to look inside Pipelines, searches and other estimators that hold one."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ._sklearn import BaseSearchCV


def layers(estimator: Any) -> Iterator[Any]:
    """Yield the estimator, then each one that it hands ``y`` on to, fitted where it has been."""
    yield estimator
    if isinstance(estimator, Pipeline):
        yield from layers(estimator[-1])
    elif isinstance(estimator, BaseSearchCV):
        yield from layers(getattr(estimator, "best_estimator_", estimator.estimator))
    elif isinstance(estimator, FrozenEstimator) or getattr(estimator, "_passes_labels_on", False):
        yield from layers(_fitted_inside(estimator))


def _fitted_inside(estimator: Any) -> Any:
    is_wrapper = not isinstance(estimator, FrozenEstimator) and estimator.__sklearn_is_fitted__()
    return estimator.estimator_ if is_wrapper else estimator.estimator


def final_estimator(estimator: Any) -> Any:
    """Return the innermost of :func:`layers`."""
    *_, last = layers(estimator)
    return last


def fitted_value(model: Any, name: str) -> Any:
    """Return an attribute of the outermost layer that has it, or None."""
    return next((getattr(layer, name) for layer in layers(model) if hasattr(layer, name)), None)


def predicting_layer(estimator: Any) -> Any:
    """Return the first of :func:`layers` that predicts by itself, rather than holding another."""
    holders = Pipeline | BaseSearchCV | FrozenEstimator
    return next(layer for layer in layers(estimator) if not isinstance(layer, holders))


def n_candidates(estimator: Any) -> int | None:
    """Return how many labels a fitted model scores for each row, or None if it scores all."""
    return getattr(predicting_layer(estimator), "shortlist_", None)


def preprocessing(estimator: Any, until: Any = None) -> list[Any]:
    """Return the transformers that ``X`` passes on its way to a layer, by default the innermost."""
    outer = takewhile(lambda layer: layer is not until, layers(estimator))
    pipelines = (layer for layer in outer if isinstance(layer, Pipeline))
    steps = (step for pipeline in pipelines for _, step in pipeline.steps[:-1])
    return [step for step in steps if step not in (None, "passthrough")]


def transformed(estimator: Any, X: Any, until: Any = None) -> Any:
    """Return ``X`` as it reaches a layer of a fitted estimator, by default the innermost."""
    for step in preprocessing(estimator, until):
        X = step.transform(X)
    return X
