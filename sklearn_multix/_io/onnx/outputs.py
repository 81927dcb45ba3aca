"""The graph's outputs: what ``predict_proba`` and ``predict`` give."""

from typing import Any

import numpy as np

from ..._heads import ClassHead, LabelHead
from ..._model.spread import Spread, _ramps
from ...model_selection import GuaranteedLabels
from . import blends, classical, wrappers  # noqa: F401  They register with respond.
from .features import Batch, flattened, read_inputs
from .graph import Output
from .heads import chosen_labels, class_table, likeliest_classes
from .learners import answer
from .values import Value


def graph_outputs(model: Any, batch: Batch) -> dict[str, Output]:
    head, scores, outputs = model._head, answer(model, batch), {}
    is_number = number_columns(head)
    if not is_number.all():
        shown = scores[:, np.flatnonzero(~is_number)] if is_number.any() else scores
        name = "probabilities" if hasattr(model, "predict_proba") else "scores"
        outputs[name] = Output(shown.astype(batch.precision), int((~is_number).sum()))
        outputs["labels"] = _labels(model, scores)
    if is_number.any():
        numbers = scores[:, np.flatnonzero(is_number)]
        centre, scale = (head.spread(part)[is_number] for part in (head.centre, head.scale))
        found = {"predictions": centre + scale * numbers}
        if model._spread is not None:
            found["std"] = scale * _spreads(model._spread, read_inputs(model, batch), numbers)
        is_flat = getattr(head, "is_flat", False)
        for name, value in found.items():
            value = value.astype(batch.precision)
            outputs[name] = Output(value[:, 0], None) if is_flat else Output(value, len(scale))
    return outputs


def number_columns(head: Any) -> np.ndarray:
    width = sum(head.class_counts) or len(head.centre if head.classes is None else head.classes)
    return np.broadcast_to(head.is_number, width)


def _labels(model: Any, scores: Any) -> Output:
    head = model._head
    if isinstance(model, GuaranteedLabels):
        lower, upper = model.lower_threshold_, model.upper_threshold_
        given = scores > upper
        if (cap := model.max_labels_) is not None:
            first_out = Value("TopK", scores, [cap + 1], dtype=np.int64)[:, np.array([cap])]
            given = given & (scores > np.take_along_axis(scores, first_out, axis=1))
        cells: Any = np.where(given, 1, np.where(scores <= lower, 0, model.undecided_))
        if isinstance(head, LabelHead):
            return Output(cells, len(head.classes))
        second = cells[:, -1]
        return Output(second if lower < upper else class_table([head.classes])[second], None)
    if isinstance(head, LabelHead):
        bounds = model._bounds() if hasattr(model, "_bounds") else None
        return Output(chosen_labels(head, scores, model.thresholds_, bounds), len(head.classes))
    if isinstance(head, ClassHead):
        thresholds = model.thresholds_
        chosen = scores.argmax(1) if thresholds is None else scores[:, 1] > thresholds
        return Output(class_table([head.classes])[chosen], None)
    n_outputs = sum(classes is not None for classes in head.classes)
    return Output(likeliest_classes(head, scores), n_outputs)


def _spreads(model: Spread, batch: Batch, response: Any) -> Any:
    """As ``spreads``."""
    X = flattened(batch, model["flattening"]).rows.narrowed(model["features"]).dense().values
    coef, n = model["coef"], len(model["features"])
    ramps: Any = _ramps(np.hstack([X, response]), model["knots"])
    of_features = ramps[:, :n].reshape(0, -1) @ coef[:, :n].reshape(len(coef), -1).T
    return np.exp(of_features + (ramps[:, n:] * coef[:, n]).sum(2) + model["intercept"])
