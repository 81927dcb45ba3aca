"""The graph's outputs: what ``predict_proba`` and ``predict`` give."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..._data.bags import offsets_of
from ..._data.labels import UNKNOWN
from ..._data.matrices import look_up
from ..._duck import gives_probabilities
from ..._heads import LabelHead, OutputsHead
from ..._model.classifier import decision_rule
from ..._model.estimator import fitted_model
from ..._model.fitted import FittedModel
from . import foreign, networks, primitives  # noqa: F401  They register how to record.
from .graph import Output
from .tracing import TRACE, encoded
from .values import checked


def graph_outputs(estimator: Any, X: Any) -> dict[str, Output]:
    model, precision, outputs = fitted_model(estimator), TRACE.get().precision, {}
    head: Any = model.head
    inputs, known, is_number = encoded(model, X), _known(model), head.number_columns
    scores = model.scores(inputs, known)
    if not is_number.all():
        shown = scores[:, np.flatnonzero(~is_number)] if is_number.any() else scores
        name = "probabilities" if gives_probabilities(estimator) else "scores"
        outputs[name] = Output(shown.astype(precision), int((~is_number).sum()))
        if head.kind != "multiclass" and isinstance(head, OutputsHead):
            outputs["labels"] = _likeliest_classes(head, scores)
        else:
            labels = (rule := decision_rule(estimator)).decide(head, scores, known)
            if head.is_sparse:
                listed = model.decide(inputs, rule)
                labels = (
                    listed if known is None else np.where((known != UNKNOWN).any(), labels, listed)
                )
            outputs["labels"] = Output(
                labels, head.n_columns if isinstance(head, LabelHead) else None
            )
    if is_number.any():
        centre, scale = (head.per_column(part)[is_number] for part in (head.centre, head.scale))
        found = {"predictions": centre + scale * scores[:, np.flatnonzero(is_number)]}
        if model.decision.spread is not None:
            found["std"] = scale * model.spreads(inputs, scores)
        is_flat = is_number.all() and vars(head).get("is_flat")
        for name, value in found.items():
            value = value.astype(precision)
            outputs[name] = Output(value[:, 0], None) if is_flat else Output(value, len(scale))
    return outputs


def _known(model: FittedModel) -> Any:
    """Declare the labels that are known already, of which there are none by default."""
    if not model.takes_known:
        return None
    width, hierarchy = model.head.n_columns, model.head.hierarchy
    known = TRACE.get().input("known", np.int64, ["samples or 1", width], [[UNKNOWN] * width])
    known = checked(known, np.abs(known) > 1, "The known labels must be 1, 0 or -1.")
    if hierarchy is None:
        return known
    present, absent = hierarchy.implied(known)
    message = "The known labels contradict the hierarchy: a 1 has an ancestor that is 0."
    filled: Any = np.where(present, 1, np.where(absent, 0, UNKNOWN))
    return checked(filled, present & absent, message)


def _likeliest_classes(head: Any, scores: Any) -> Output:
    """Return a column for each output that has classes, in one table of them all."""
    spans = zip(pairwise(offsets_of(head.class_counts)), head.classes, strict=True)
    outputs = [(span, classes) for span, classes in spans if classes is not None]
    starts = offsets_of([len(classes) for _, classes in outputs])[:-1]
    positions = np.stack([scores[:, start:stop].argmax(1) for (start, stop), _ in outputs], 1)
    table = np.array([value for _, classes in outputs for value in classes.tolist()], dtype=object)
    return Output(look_up(positions + starts, table), len(outputs))
