"""What ``_heads`` does to scores: links, hierarchies and decisions."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..._data.bags import offsets_of
from .values import Value, as_value, reduce_runs, scatter


def inverse_link(head: Any, logits: Any) -> Any:
    if not head.class_counts:
        return head.inverse_link(logits)
    softmax = _shares(head, np.exp(logits - _within_outputs(head, "max", logits)))
    return np.where(head.is_number, logits, softmax)


def joined(head: Any, probabilities: Any) -> Any:
    if not head.class_counts:
        return probabilities
    return _shares(head, probabilities + np.finfo(np.float64).tiny)


def finished(head: Any, response: Any) -> Any:
    if getattr(head, "hierarchy", None) is None:
        return head.finish(response)
    return (_least_above(head, response) + _over("max", response, head.ancestors.T.tocsr())) / 2


def chosen_labels(head: Any, scores: Any, thresholds: Any, bounds: Any) -> Any:
    """As ``LabelOptions._decide``."""
    chosen = (scores > thresholds).astype(np.int64)
    if head.hierarchy is not None:
        chosen = _least_above(head, chosen)
    if bounds is None:
        return chosen
    n_labels = len(head.classes)
    # TopK puts the earlier of equals first, and a parent must precede its children.
    depths = np.zeros(n_labels) if head.hierarchy is None else head.hierarchy.depths
    downwards = np.argsort(depths, kind="stable")
    keys = np.where(chosen > 0, scores, -1 / scores.clip(1e-300))[:, downwards]
    order = as_value(downwards)[Value("TopK", keys, [n_labels], dtype=np.int64)]
    wanted = np.arange(n_labels) < chosen.sum(1, keepdims=True).clip(*bounds)
    return scatter(chosen, order, wanted.astype(np.int64))


def likeliest_classes(head: Any, scores: Any) -> Any:
    """(n, outputs that have classes). Classes of several types all become strings."""
    spans = zip(pairwise(offsets_of(head.class_counts)), head.classes, strict=True)
    outputs = [(span, classes) for span, classes in spans if classes is not None]
    starts = offsets_of([len(classes) for _, classes in outputs])[:-1]
    positions = np.stack([scores[:, start:stop].argmax(1) for (start, stop), _ in outputs], 1)
    return class_table([classes for _, classes in outputs])[positions + starts]


def class_table(outputs: list[np.ndarray]) -> Any:
    classes = [value for classes in outputs for value in classes.tolist()]
    is_plain = {type(value) for value in classes} in ({int}, {bool}, {float})
    return as_value(classes if is_plain else list(map(str, classes)))


def _within_outputs(head: Any, how: str, values: Any) -> Any:
    outputs = head.spread(np.arange(len(head.class_counts)))
    return reduce_runs(how, values, offsets_of(head.class_counts))[:, outputs]


def _shares(head: Any, weights: Any) -> Any:
    return weights / _within_outputs(head, "add", weights)


def _least_above(head: Any, cells: Any) -> Any:
    return _over("min", cells, head.ancestors)


def _over(how: str, cells: Any, members: Any) -> Any:
    return reduce_runs(how, cells[:, members.indices], members.indptr)
