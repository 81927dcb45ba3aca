"""An estimator inside ours: one of this package is traced, and skl2onnx converts any other."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..._data.bags import Bags
from ..._data.inputs import Inputs
from ..._duck import gives_probabilities
from ..._model.estimator import Estimator, fitted_model
from ..._optional import require
from ..._unwrap import final_estimator
from ...baselines._members import positive_score
from ...estimators._foreign import classifier_scores, regressor_predictions
from ...model_selection._wrapper import Wrapped, wrapped_candidates, wrapped_scores
from .graph import OPSET
from .matrices import Rows
from .steps import take_apart, transformed
from .tracing import NotExportableError, encoded
from .values import Value


def _converted(estimator: Any, rows: Rows) -> Any:
    """Return a regressor's prediction, or a binary classifier's ``positive_score``, as a column."""
    converter, last = require("skl2onnx", "onnx"), final_estimator(estimator)
    options = {"zipmap": False} if gives_probabilities(last) else {}
    try:
        model = converter.to_onnx(
            estimator,
            np.zeros((1, rows.width), np.float32),
            target_opset={"": OPSET, "ai.onnx.ml": 3},
            options={id(last): options} if options else None,
        )
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        raise NotExportableError(
            f"The learner {type(last).__name__} cannot be exported, since skl2onnx fails on it: "
            f"{cause} Register a converter with skl2onnx, fit without this learner, or serve the "
            "model with sklearn_multix.save and load."
        ) from error
    found = Value("Model", rows.dense().values.astype(np.float32), model=model)
    return (found[:, -1:] if is_classifier(last) else found.reshape(-1, 1)).astype(np.float64)


@positive_score.register
def _positive_score(X: Rows, member: Any) -> Any:
    return _converted(member, X)[:, 0]


@classifier_scores.register
def _classifier_scores(X: Rows | Bags, estimator: Any) -> Any:
    model, inputs = _read_by(estimator, X)
    return model.scores(inputs)


@regressor_predictions.register
def _regressor_predictions(X: Rows | Bags, estimator: Any) -> Any:
    if isinstance(X, Rows) and not isinstance(final_estimator(estimator), Estimator):
        return _converted(estimator, X)
    model, inputs = _read_by(estimator, X)
    return replace(model.head, is_flat=False).decide(model.scores(inputs))


@wrapped_scores.register
def _wrapped_scores(X: Rows | Bags, wrapped: Wrapped) -> Any:
    model = fitted_model(wrapped.estimator)
    return model.scores(encoded(model, X))


@wrapped_candidates.register
def _wrapped_candidates(X: Rows | Bags, wrapped: Wrapped) -> Any:
    model = fitted_model(wrapped.estimator)
    return model.scorer.candidates(encoded(model, X))


def _read_by(estimator: Any, X: Rows | Bags) -> tuple[Any, Inputs]:
    """Return the model of a blend's learner that reads its inputs for itself, and those inputs."""
    parts = take_apart(estimator)
    model = fitted_model(parts.core)
    if parts.outside or parts.categories or model.head.is_sparse:
        raise NotExportableError(
            f"The learner {type(parts.learner).__name__} has steps or categories of its own, which "
            "cannot be exported from inside a blend. Put them in front of the blend, or serve it "
            "with sklearn_multix.save and load."
        )
    return model, encoded(model, transformed(parts.inside, X))
