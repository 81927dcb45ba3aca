"""Views or bags as one matrix, for learners that take nothing else."""

from typing import TypedDict

import numpy as np
from scipy import sparse

from .bags import summarise
from .inputs import Inputs, Matrix

VOCABULARY = 20_000


class Flattening(TypedDict):
    """``used`` are the columns to keep of a wide matrix, such as one of hashed words."""

    means: np.ndarray | None
    used: np.ndarray | None


def fit_flattening(inputs: Inputs) -> Flattening:
    X, used = inputs.parts[0].source, None
    if inputs.kind == "matrix" and X.shape[1] > VOCABULARY:
        used = np.union1d(np.flatnonzero((X != 0).sum(axis=0)), [0])
    return Flattening(means=_view_means(inputs), used=used)


def _view_means(inputs: Inputs) -> np.ndarray | None:
    """Each column's mean over the rows that have its view."""
    if inputs.present is None:
        return None
    means = np.zeros(inputs.parts[0].source.shape[1])
    for part, present in zip(inputs.parts, inputs.present.T, strict=True):
        rows = np.flatnonzero(present)
        means[part.columns] = sum(block.sum(axis=0) for block in part.blocks(rows)) / max(
            len(rows), 1
        )
    return means


def flatten(inputs: Inputs, how: Flattening) -> Inputs:
    """A bag becomes its mean, minimum and maximum, and an absent view its ``means``."""
    X, means = inputs.parts[0].source, how["means"]
    if how["used"] is not None:
        X = X[:, how["used"]]
    elif inputs.offsets is not None:
        X = summarise(X, inputs.offsets)
    elif means is not None and not np.all(inputs.present):
        if sparse.issparse(X):
            X = X.copy()
            X.data = np.where(np.isnan(X.data), means[X.indices], X.data)
        else:
            X = np.where(np.isnan(X), means, X)
    return Inputs(
        [Matrix(X if X.dtype.kind == "f" else X.astype(float))], shortlist=inputs.shortlist
    )
