"""The one way to look inside Pipelines, searches and other estimators that hold one."""

from collections.abc import Iterator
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


def preprocessing(estimator: Any) -> list[Any]:
    """The transformers that ``X`` passes through on its way to :func:`final_estimator`."""
    pipelines = (layer for layer in layers(estimator) if isinstance(layer, Pipeline))
    steps = (step for pipeline in pipelines for _, step in pipeline.steps[:-1])
    return [step for step in steps if step not in (None, "passthrough")]
