"""A model's transformers: in the graph if they are plain arithmetic, or else in front of it."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from ..._data.inputs import encoding_of
from ..._learners.network.estimator import Network
from ..._model.estimator import Estimator
from ..._model.inputs import TakesBags
from ..._unwrap import layers, preprocessing
from ...bags import InstanceTransformer
from ...datasets import ColumnSelector, NumberPreprocessor
from .learners import refusal
from .matrices import Rows


class Parts(NamedTuple):
    """``X`` passes the ``outside`` steps or the ``inside`` ones, and becomes the codes that the
    ``core`` reads: a copy of the model and its wrappers, whose innermost is the ``learner``."""

    outside: list[Any]
    inside: list[Any]
    feature_names: Any
    categories: Any
    core: Any
    learner: Any

    @property
    def width(self) -> int:
        return [*self.inside, self.learner][0].n_features_in_


def take_apart(model: Any) -> Parts:
    *around, last = layers(model)
    if not (isinstance(last, Estimator) and hasattr(last, "n_features_in_")):
        raise refusal(last)
    steps, encoding = preprocessing(model), encoding_of(last)
    learner: Any = copy.copy(last)
    core = learner
    for wrapper in reversed([layer for layer in around if isinstance(layer, Estimator)]):
        inner, core = core, copy.copy(wrapper)
        core.estimator_ = inner
    names = vars(learner).pop("feature_names_in_", None)
    categories = encoding["categories"] if encoding else []
    if encoding:
        learner._input_encoding = {**encoding, "categories": []}
    if (views := getattr(last, "view_transformer_", None)) is not None:
        learner.view_transformer_ = None
        learner.n_features_in_ = sum(map(len, learner.views_.values()))
        return Parts([*steps, views], [], None, categories, core, learner)
    plain = [part for step in steps for part in _unpacked(step)]
    for step in plain:
        if type(step) in _FORMULAS:
            check_is_fitted(step)
    # A blend tells equal values from unequal ones, which float32 before a scaler would blur.
    allowed = isinstance(last, Network) or all(map(_keeps_values, plain))
    if plain and allowed and not categories and all(map(_is_plain, plain)):
        return Parts([], plain, getattr(plain[0], "feature_names_in_", None), [], core, learner)
    return Parts(steps, [], names, categories, core, learner)


def takes_bags(learner: Any) -> bool:
    return isinstance(learner, TakesBags) or getattr(learner, "_reads_bags", False)


def transformed(steps: list[Any], rows: Rows) -> Rows:
    for step in steps:
        rows = _FORMULAS[type(step)](step, rows)
    return rows


def _unpacked(step: Any) -> list[Any]:
    if isinstance(step, InstanceTransformer):
        return _unpacked(step.transformer_)
    if isinstance(step, Pipeline):
        return [part for _, inner in step.steps for part in _unpacked(inner)]
    return [] if step is None or step == "passthrough" else [step]


def _keeps_values(step: Any) -> bool:
    if isinstance(step, NumberPreprocessor):
        return not step.scale
    return isinstance(step, ColumnSelector | SimpleImputer)


def _is_plain(step: Any) -> bool:
    if type(step) not in _FORMULAS:
        return False
    if isinstance(step, ColumnSelector):
        reads_molecules = any(name.endswith("_morgan_0") for name in step.columns)
        return not (step.text or step.categories or reads_molecules)
    if isinstance(step, SimpleImputer):
        fills = step.statistics_
        is_nan = isinstance(step.missing_values, float) and np.isnan(step.missing_values)
        are_numbers = all(isinstance(fill, int | float) and fill == fill for fill in fills.tolist())
        return is_nan and are_numbers and not step.add_indicator
    return not getattr(step, "clip", False)


def _rescaled(rows: Rows, centre: Any, scale: Any) -> Rows:
    if centre is not None:
        rows = Rows(rows.dense().values - centre, rows.width)
    return rows if scale is None else rows.holding(rows.values / rows.per_cell(scale))


def _imputed(step: Any, rows: Rows) -> Rows:
    fills = rows.per_cell(step.statistics_.astype(float))
    return rows.holding(np.where(np.isnan(rows.values), fills, rows.values))


def _preprocessed(step: NumberPreprocessor, rows: Rows) -> Rows:
    rows = rows if step.statistics_ is None else _imputed(step, rows)
    return _rescaled(rows, step.mean_, step.scale_)


def _projected(step: Any, rows: Rows) -> Rows:
    axes = step.components_.T.astype(float)
    if getattr(step, "whiten", False):
        axes = axes / np.sqrt(step.explained_variance_).clip(np.finfo(float).eps)
    shift = step.mean_ @ axes if hasattr(step, "mean_") else 0
    return Rows(rows.times(axes) - shift, axes.shape[1])


_FORMULAS: dict[type, Callable[[Any, Rows], Rows]] = {
    ColumnSelector: lambda step, rows: rows,
    NumberPreprocessor: _preprocessed,
    SimpleImputer: _imputed,
    StandardScaler: lambda s, rows: _rescaled(rows, s.mean_ if s.with_mean else None, s.scale_),
    RobustScaler: lambda s, rows: _rescaled(rows, s.center_, s.scale_),
    MaxAbsScaler: lambda s, rows: _rescaled(rows, None, s.scale_),
    MinMaxScaler: lambda s, rows: _rescaled(rows, -s.min_ / s.scale_, 1 / s.scale_),
    PCA: _projected,
    TruncatedSVD: _projected,
}
