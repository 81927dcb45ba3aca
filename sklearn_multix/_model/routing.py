"""How weights, groups and other metadata reach an estimator inside another."""

from itertools import takewhile
from typing import Any

import sklearn
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from .._learners.base import Task
from .._sklearn import BaseSearchCV
from .._unwrap import layers
from .estimator import Estimator


class Router(Estimator):
    """Base of the estimators that fit clones of ``_member()``."""

    __metadata_request__fit = {"sample_weight": True}

    def _member(self) -> Any:
        raise NotImplementedError

    def _member_params(self, task: Task) -> dict[str, Any]:
        """Return the keywords of the member's ``fit``, but for the weights."""
        params = task.params
        if params and _routing_is_on():
            params = process_routing(self, "fit", **params).member.fit
        return {**group_params(self._member(), task.folds.given_groups), **params}

    def get_metadata_routing(self) -> MetadataRouter:
        """Return where metadata goes: to this estimator, and to the ``fit`` of the one inside."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(member=self._member(), method_mapping=mapping)


def group_params(estimator: Any, groups: Any) -> dict[str, Any]:
    """Return the keyword by which ``groups`` reaches whatever in ``estimator`` holds rows out."""
    if groups is None:
        return {}
    if _routing_is_on():
        asked = get_routing_for_object(estimator).consumes("fit", ["groups"])
        return {"groups": groups} if asked else {}
    pipelines = list(takewhile(lambda layer: isinstance(layer, Pipeline), layers(estimator)))
    last = pipelines[-1][-1] if pipelines else estimator
    takes = isinstance(last, Estimator | BaseSearchCV)
    return {f"{_prefix(pipelines)}groups": groups} if takes else {}


def weight_params(estimator: Any, sample_weight: Any) -> dict[str, Any]:
    """Return the keyword by which ``sample_weight`` reaches the classifier at the end of
    ``estimator``.
    """
    if sample_weight is None:
        return {}
    outer = takewhile(lambda layer: isinstance(layer, Pipeline | BaseSearchCV), layers(estimator))
    return {f"{'' if _routing_is_on() else _prefix(outer)}sample_weight": sample_weight}


def _prefix(outer: Any) -> str:
    return "".join(f"{layer.steps[-1][0]}__" for layer in outer if isinstance(layer, Pipeline))


def _routing_is_on() -> bool:
    return sklearn.get_config()["enable_metadata_routing"]
