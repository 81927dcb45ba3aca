"""The learners that ``MultixRegressor`` knows by name, cheapest first, and when each pays."""

from typing import Any

from sklearn.base import is_classifier

from ..._learners.ensemble import Candidate
from .._roster import Entry, Shape, listed_learners, shortened
from ..bundle_regressors import ColumnBundleRegressor, MultiInstanceRegressor
from .boosting import fit_boosting, predict_boosting
from .forest import fit_forest, predict_forest
from .kernel import fit_kernel, predict_kernel
from .linear import fit_linear, predict_linear

FORMS = {
    "linear": predict_linear,
    "forest": predict_forest,
    "kernel": predict_kernel,
    "boosting": predict_boosting,
}


def _network(shape: Shape) -> Any:
    network = MultiInstanceRegressor() if shape.n_instances else ColumnBundleRegressor()
    return shortened(network, shape, many_rows=2000)


ROSTER = {
    "linear": Entry(lambda _: fit_linear, lambda _: True, patience=1.0, least_seconds=0.0),
    "extra_trees": Entry(
        lambda _: fit_forest, lambda shape: not shape.is_vocabulary and shape.n_rows <= 100_000, 0.2
    ),
    "kernel": Entry(
        lambda _: fit_kernel,
        # A few landmarks cannot span a large vocabulary.
        lambda shape: shape.n_rows <= 5000 or not shape.is_vocabulary,
        patience=0.8,
    ),
    "boosting": Entry(
        lambda _: fit_boosting,
        # Every node holds a value for each target.
        lambda shape: not shape.is_vocabulary and shape.n_rows >= 30 and shape.n_columns <= 200,
        patience=0.6,
    ),
    "network": Entry(
        _network,
        lambda shape: shape.n_rows >= 30 or shape.has_large_bags,
        patience=0.85,
        least_seconds=4.0,
    ),
}


def chosen_learners(learners: Any, shape: Shape) -> dict[str, Candidate]:
    """What the ``learners`` parameter means for data of this shape."""
    if isinstance(learners, str):
        learners = [name for name, entry in ROSTER.items() if entry.suits(shape)]
    return listed_learners(learners, shape, ROSTER, _own)


def _own(estimator: Any) -> Candidate:
    if is_classifier(estimator):
        raise ValueError(
            f"The learner {estimator!r} is a classifier. Give a regressor, or use MultixClassifier."
        )
    return Candidate(estimator, is_foreign=True)
