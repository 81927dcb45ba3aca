"""Ways to put features on one footing, for methods that measure distances or penalise weights."""

from functools import singledispatch
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils.extmath import row_norms

from .._data.inputs import Matrix
from .._data.mapped import stored_values
from .._data.matrices import (
    Array,
    as_dense,
    as_matrix,
    as_sparse,
    count_below,
    minus_row,
    per_value,
    row_sums,
    values_of,
    with_values,
)
from .._data.scaling import apply_scaling, fit_scaling
from .gram import inner_products

Space = dict[str, Any]

_RANK_ROWS = 256


def spaces_for(X: Array) -> dict[str, Space]:
    """Return the spaces that suit these values, by name, whether they come dense or sparse."""
    rows = np.arange(X.shape[0])
    scaling = fit_scaling(Matrix(X), rows, "auto")
    spaces: dict[str, Space] = {"scaled": {"scaling": scaling}}
    if scaling["row_gain"] is None or not scaling["sparse"]:
        sample = as_dense(X[rows[:: 1 + len(rows) // _RANK_ROWS]])
        spaces["ranks"] = {"sorted": np.sort(sample, axis=0)}
    if scaling["row_gain"] is None:
        spaces["raw"] = {"origin": scaling["centre"]}
    else:
        values = sparse.csr_array(X).data
        counts = bool((values == np.rint(values)).all())
        idf = 1 - np.log((scaling["frequency"] * len(rows) + 1) / (len(rows) + 1), dtype=float)
        spaces["unit"] = {"counts": counts, "gains": np.ones(len(idf))}
        if counts:
            spaces["tf-idf"] = {"counts": counts, "gains": idf}
    return spaces


def place(X: Array, space: Space) -> Array:
    """Return the rows of ``X`` in that space."""
    block = Matrix(X).whole()
    if "scaling" in space:
        return apply_scaling(block, space["scaling"])
    if "origin" in space:
        return block if space["origin"] is None else minus_row(as_dense(block), space["origin"])
    if "sorted" in space:
        x, known = values_of(as_dense(block)), space["sorted"]
        ranks = count_below(x, known) + count_below(x, known, "right")
        return as_matrix(ranks / len(known) - 1, known.shape[1])
    x = values_of(block := as_sparse(block))
    if space["counts"]:
        x = np.sign(x) * (1 + np.log(np.abs(x).clip(1)))
    x = x * per_value(block, space["gains"])
    lengths = np.sqrt(row_sums(block, x * x))
    return with_values(block, x / np.where(lengths == 0, 1, lengths))


@singledispatch
def squared_distances(A: Array, B: Array) -> Array:
    """Return the squared Euclidean distance from each row of ``A`` to each row of ``B``."""
    if not (sparse.issparse(A) and sparse.issparse(B)):
        return euclidean_distances(A, B, squared=True)
    found = inner_products(A, B)
    found *= -2
    found += row_norms(A, squared=True)[:, None]
    found += row_norms(B, squared=True)
    return np.maximum(found, 0, out=found)


def n_values(X: Array) -> int:
    return sum(map(np.count_nonzero, stored_values(X)))
