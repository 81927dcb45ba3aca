"""Views or bags as one matrix, for learners that take nothing else."""

from typing import Any

import numpy as np
from scipy import sparse

from .bags import summarise
from .inputs import Inputs, Matrix


def view_means(inputs: Inputs) -> np.ndarray | None:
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


def flatten(inputs: Inputs, means: Any) -> Inputs:
    """A bag becomes its mean, minimum and maximum, and an absent view its ``means``."""
    X = inputs.parts[0].source
    if inputs.offsets is not None:
        X = summarise(X, inputs.offsets)
    elif inputs.present is not None and not inputs.present.all():
        if sparse.issparse(X):
            X = X.copy()
            X.data = np.where(np.isnan(X.data), means[X.indices], X.data)
        else:
            X = np.where(np.isnan(X), means, X)
    return Inputs([Matrix(X if X.dtype.kind == "f" else X.astype(float))])
