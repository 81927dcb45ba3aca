"""A model's transformers: in the graph if they are plain arithmetic, or else in front of it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from ..._data.bags import Bags
from ..._learners.base import innermost, with_fields
from ..._learners.network.predictor import Network
from ..._model.estimator import Estimator, fitted_model, with_model, without_raw
from ..._model.fitted import FittedModel
from ..._unwrap import layers, preprocessing
from ...bags import InstanceTransformer
from ...datasets import ColumnSelector, NumberPreprocessor
from ...model_selection._wrapper import Wrapped
from .matrices import Rows
from .tracing import NotExportableError


class Parts(NamedTuple):
    """A model, taken apart for its export.

    ``X`` passes the ``outside`` steps or the ``inside`` ones, and becomes the codes that the
    ``core`` reads: a copy of the model and its wrappers, whose innermost is the ``learner``.
    """

    outside: list[Any]
    inside: list[Any]
    feature_names: Any
    categories: Any
    core: Any
    learner: Any

    @property
    def model(self) -> FittedModel:
        return fitted_model(self.learner)

    @property
    def has_bags(self) -> bool:
        return self.model.encoder.form == "bags"

    @property
    def width(self) -> int:
        return [*self.inside, self.learner][0].n_features_in_


def take_apart(model: Any) -> Parts:
    *around, last = layers(model)
    raw, last = without_raw(last) if isinstance(last, Estimator) else ([], last)
    if not (isinstance(last, Estimator) and hasattr(last, "n_features_in_")):
        raise refusal(last)
    steps, fitted = [*preprocessing(model), *raw], fitted_model(last)
    encoder, encoding = fitted.encoder, fitted.encoder.encoding
    names, views, width = encoder.feature_names, encoder.view_transformer, encoder.n_features
    categories = encoding["categories"] if encoding else []
    if views is not None:
        width = sum(map(len, (encoder.views or {}).values()))
    encoder = replace(encoder, n_features=width, feature_names=None, view_transformer=None)
    encoder = replace(encoder, encoding=encoding and {**encoding, "categories": []})
    core = learner = with_model(last, replace(fitted, encoder=encoder))
    for wrapper in reversed([layer for layer in around if isinstance(layer, Estimator)]):
        own = fitted_model(wrapper)
        core = with_model(
            wrapper, replace(own, predictor=with_fields(own.predictor, Wrapped, estimator=core))
        )
    if views is not None:
        return Parts([*steps, views], [], None, categories, core, learner)
    plain = [part for step in steps for part in _unpacked(step)]
    for step in plain:
        if type(step) in _FORMULAS:
            check_is_fitted(step)
    # A blend tells equal values from unequal ones, which float32 before a scaler would blur.
    allowed = isinstance(innermost(fitted.predictor), Network) or all(map(_keeps_values, plain))
    # Categories are coded, and candidates found, in front of the graph.
    if (
        plain
        and allowed
        and not (categories or fitted.head.is_sparse)
        and all(map(_is_plain, plain))
    ):
        return Parts([], plain, getattr(plain[0], "feature_names_in_", None), [], core, learner)
    return Parts(steps, [], names, categories, core, learner)


def refusal(learner: Any) -> NotExportableError:
    return NotExportableError(
        f"{type(learner).__name__} cannot be exported. export_onnx takes the networks, "
        "the blends and most baselines, also in Pipelines, searches and this package's wrappers. "
        "Serve this model with sklearn_multix.save and load, or try skl2onnx on another library's."
    )


def transformed(steps: list[Any], X: Any) -> Any:
    """Return a recorded matrix, or the instances of its bags, after the steps."""
    if isinstance(X, Bags):
        return X._replace(instances=transformed(steps, X.instances))
    for step in steps:
        X = _FORMULAS[type(step)](step, X)
    return X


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
    return not step.get_params().get("clip")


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
    if isinstance(step, PCA) and step.whiten:
        axes = axes / np.sqrt(step.explained_variance_).clip(np.finfo(float).eps)
    shift = step.mean_ @ axes if isinstance(step, PCA) else 0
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
