"""Views or bags as one matrix, for learners that take nothing else."""

from functools import partial
from typing import TypedDict

import numpy as np

from .bags import summarise
from .inputs import Inputs, Matrix
from .mapped import rowwise
from .matrices import Array, may_any, per_value, values_of, with_values
from .used import find_used, select_columns, with_zero_rows

VOCABULARY = 20_000


class Flattening(TypedDict):
    """How views or bags become one matrix.

    It reads the first ``width`` columns, since further training may bring more.

    Rows that are only a part of a model's, such as an update's, may have ``used`` few of those.
    """

    means: np.ndarray | None
    used: np.ndarray | None
    width: int


def fit_flattening(inputs: Inputs) -> Flattening:
    X = inputs.source
    used = find_used(X) if inputs.kind == "matrix" else None
    return Flattening(means=_view_means(inputs), used=used and used["columns"], width=X.shape[1])


def _view_means(inputs: Inputs) -> np.ndarray | None:
    """Return each column's mean over the rows that have its view."""
    if inputs.present is None:
        return None
    means = np.zeros(inputs.source.shape[1])
    for part, present in zip(inputs.parts, inputs.present.T, strict=True):
        rows = np.flatnonzero(present)
        means[part.columns] = sum(block.sum(axis=0) for block in part.blocks(rows)) / max(
            len(rows), 1
        )
    return means


def flatten(inputs: Inputs, how: Flattening) -> Inputs:
    """Return the inputs as one matrix.

    A bag becomes its mean, minimum and maximum, and an absent view is filled with its training
    means.
    """
    X, means = inputs.truncated(how["width"]).source, how["means"]
    if how["used"] is not None:
        X = select_columns(X, how["used"])
    elif inputs.offsets is not None:
        X = summarise(X, inputs.offsets)
    elif means is not None and inputs.present is not None and may_any(~inputs.present):
        X = rowwise(partial(_filled, means=means), X)
    if X.dtype.kind != "f":
        X = rowwise(lambda block: block.astype(float), X)
    return Inputs([Matrix(X)], candidates=inputs.candidates)


def with_later_columns(how: Flattening, coef: Array, inputs: Inputs) -> tuple[Flattening, Array]:
    """Extend a linear model, with weights of zero, to the columns that ``inputs`` has gained."""
    width, means = inputs.source.shape[1], how["means"]
    if (n_new := width - how["width"]) == 0:
        return how, coef
    ends = how["width"] * np.arange(1, 2 if inputs.offsets is None else 4)
    means = None if means is None else np.pad(means, (0, n_new))
    return Flattening(means=means, used=None, width=width), with_zero_rows(coef, ends, n_new)


def _filled(X: Array, means: np.ndarray) -> Array:
    values = values_of(X)
    return with_values(X, np.where(np.isnan(values), per_value(X, means), values))
