"""The one way to look inside Pipelines, searches and other estimators that hold one."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ._sklearn import BaseSearchCV


def layers(estimator: Any) -> Iterator[Any]:
    """The estimator, then each one that it hands ``y`` on to, fitted where there is a choice."""
    yield estimator
    if isinstance(estimator, Pipeline):
        yield from layers(estimator[-1])
    elif isinstance(estimator, BaseSearchCV):
        yield from layers(getattr(estimator, "best_estimator_", estimator.estimator))
    elif isinstance(estimator, FrozenEstimator) or getattr(estimator, "_passes_labels_on", False):
        yield from layers(vars(estimator).get("estimator_", estimator.estimator))


def final_estimator(estimator: Any) -> Any:
    """The innermost of :func:`layers`."""
    *_, last = layers(estimator)
    return last


def shortlisted(estimator: Any) -> Any:
    """The fitted model that answers for ``estimator``, if it has a shortlist; otherwise None."""
    holders = Pipeline | BaseSearchCV | FrozenEstimator
    model = next(layer for layer in layers(estimator) if not isinstance(layer, holders))
    return model if getattr(model, "shortlist_", None) else None


def preprocessing(estimator: Any, until: Any = None) -> list[Any]:
    """The transformers that ``X`` passes on its way to a layer, by default the innermost."""
    outer = takewhile(lambda layer: layer is not until, layers(estimator))
    pipelines = (layer for layer in outer if isinstance(layer, Pipeline))
    steps = (step for pipeline in pipelines for _, step in pipeline.steps[:-1])
    return [step for step in steps if step not in (None, "passthrough")]


def transformed(estimator: Any, X: Any, until: Any = None) -> Any:
    """``X`` as it reaches a layer of a fitted estimator, by default the innermost."""
    for step in preprocessing(estimator, until):
        X = step.transform(X)
    return X
