"""Ways to put features on one footing, for methods that measure distances or penalise weights."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from .._data.inputs import Matrix, as_dense
from .._data.mapped import stored_values
from .._data.scaling import apply_scaling, fit_scaling

Space = dict[str, Any]

_RANK_ROWS = 256


def spaces_for(X: Any) -> dict[str, Space]:
    """The spaces that suit these values, by name, whether they come dense or sparse."""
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


def place(X: Any, space: Space) -> Any:
    """The rows of ``X`` in that space."""
    block = Matrix(X).take(np.arange(X.shape[0]))
    if "scaling" in space:
        return apply_scaling(block, space["scaling"])
    if "origin" in space:
        return block if space["origin"] is None else as_dense(block) - space["origin"]
    if "sorted" in space:
        pairs = zip(space["sorted"].T, as_dense(block).T, strict=True)
        ranks = [known.searchsorted(x) + known.searchsorted(x, "right") for known, x in pairs]
        return np.column_stack(ranks) / len(space["sorted"]) - 1
    block = sparse.csr_array(block)
    if space["counts"]:
        block.data = np.copysign(1 + np.log(np.abs(block.data).clip(1)), block.data)
    block.data *= space["gains"][block.indices]
    return normalize(block, copy=False)


def n_values(X: Any) -> int:
    return sum(map(np.count_nonzero, stored_values(X)))
