"""The Column Bundle's settings for a matrix or views, and for bags, whatever the target is."""

from typing import Any

from .._learners.network.defaults import Problem, Settings
from .._model.inputs import VIEWS, TakesBags, TakesViews
from .._model.parameters import AUTO, RATE, estimator_class
from ._bundle_base import Bundle

_VIEWS = """views : list of int, dict, ColumnTransformer or None
        The widths of consecutive views; or a dict of view name to columns (names, indices or a
        slice); or a transformer, cloned and fitted inside ``fit``, whose parts are the views. A
        view that is all NaN in a row is absent there.
    view_dropout : float
        The share of rows that lose some views, up to all but one, in each step of training. It
        teaches the network to answer when views are absent.
    linear_path : bool or "auto"
        Whether a linear function of the features is added to the outputs."""

_VIEW_ATTRIBUTES = """views_ : dict or None
        The column positions of each view, by name.
    view_transformer_ : ColumnTransformer or None
        The fitted clone of ``views``."""

_BAGS = """bag_extremes : bool
        Whether the central column starts from each feature's minimum and maximum over the bag as
        well as its mean. Mostly-zero features always give the mean alone."""


@estimator_class
class FeatureBundle(TakesViews, Bundle):
    views: Any = None
    view_dropout: float = 0.5
    linear_path: bool | str = "auto"

    _parameter_constraints = {
        "views": VIEWS,
        "view_dropout": [RATE],
        "linear_path": ["boolean", AUTO],
    }
    _shared_docs = {"view_parameters": _VIEWS, "view_attributes": _VIEW_ATTRIBUTES}

    def _architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        own = {name: settings[name] for name in ("linear_path", "view_dropout")}
        return {**super()._architecture(problem, settings), **own}


@estimator_class
class BagBundle(TakesBags, Bundle):
    pooling: str = "max"
    lasso: float = 0.1
    bag_extremes: bool = True

    _parameter_constraints = {"bag_extremes": ["boolean"]}
    _shared_docs = {"bag_parameters": _BAGS}
    _rules = {
        **Bundle._rules,
        # An instance is seen only through its mini-column, but each label has one as wide.
        "column_size": lambda problem, _: 64 if problem.n_outputs <= 32 else 16,
        "dropout": lambda problem, _: 0.1,
        "learning_rate": lambda problem, _: 6e-3,
    }

    def _architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        extremes = self.bag_extremes and not problem.is_sparse
        return {**super()._architecture(problem, settings), "bag_extremes": extremes}
