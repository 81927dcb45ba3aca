"""Another library's estimator inside ours, as skl2onnx converts it."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..._optional import require
from ..._unwrap import final_estimator
from .graph import OPSET
from .matrices import Rows
from .values import Value


def converted_score(estimator: Any, rows: Rows) -> Any:
    """(n, 1): a regressor's prediction, or a binary classifier's ``positive_score``."""
    converter, last = require("skl2onnx", "onnx"), final_estimator(estimator)
    options = {"zipmap": False} if hasattr(last, "predict_proba") else {}
    try:
        model = converter.to_onnx(
            estimator,
            np.zeros((1, rows.width), np.float32),
            target_opset={"": OPSET, "ai.onnx.ml": 3},
            options={id(last): options} if options else None,
        )
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        raise ValueError(
            f"The learner {type(last).__name__} cannot be exported, since skl2onnx fails on it: "
            f"{cause} Register a converter with skl2onnx, fit without this learner, or serve the "
            "model with sklearn_multix.save and load."
        ) from error
    found = Value("Model", rows.dense().values.astype(np.float32), model=model)
    return (found[:, -1:] if is_classifier(last) else found.reshape(-1, 1)).astype(np.float64)
