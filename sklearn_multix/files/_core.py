"""All that this package knows of an estimator beyond its public methods and attributes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from .._data.sparse_labels import MANY_CELLS
from .._model.estimator import Estimator, fitted_model
from .._unwrap import layers
from ..model_selection._fitting import keeps_labels_sparse


def outermost_own(model: BaseEstimator) -> Any:
    """Return the first of this package's estimators in a Pipeline or a search, or None."""
    return next((layer for layer in layers(model) if isinstance(layer, Estimator)), None)


def would_score_sparsely(network: BaseEstimator, sample: Any, n_rows: int) -> bool:
    """Return whether it would score only candidates, on ``n_rows`` labelled like the sample."""
    # Just enough copies of the sample to count as large, where the labels are not few.
    rows = np.arange(min(n_rows, 1 + MANY_CELLS // sample.shape[1], 200_000))
    return keeps_labels_sparse(network, sparse.csr_array(sample)[rows % sample.shape[0]])


def raw_columns(estimator: BaseEstimator) -> dict[str, list[str]] | None:
    """Return the named columns that an estimator's own encoders read as text and as categories."""
    raw = fitted_model(estimator).encoder.raw if isinstance(estimator, Estimator) else None
    if raw is None or raw.feature_names is None:
        return None
    found: dict[str, list[str]] = {"text": [], "categories": []}
    for block in raw.blocks:
        columns = None if block.kind == "numbers" else block.columns
        names = () if columns is None else raw.feature_names[np.ravel(columns)]
        own = found["categories" if block.kind == "categories" else "text"]
        own += [name for name in names if name not in own]
    return found


def columns_of_words(estimator: BaseEstimator) -> list[int]:
    """Return the positions of the columns in which an estimator found categories of strings."""
    encoder = fitted_model(estimator).encoder if isinstance(estimator, Estimator) else None
    encoding = encoder and encoder.view_transformer is None and encoder.encoding
    categories = encoding["categories"] if encoding else ()
    return [at for at, known in categories if str in map(type, known)]


def check_network(network: BaseEstimator) -> None:
    """Raise unless this is a network that can learn in chunks, with valid parameters."""
    if not (isinstance(network, Estimator) and hasattr(network, "partial_fit")):
        name = type(network).__name__
        raise ValueError(f"Streaming needs a network, and {name} is none. Use model='clb'.")
    network._validate_params()  # noqa: SLF001


def fit_network(network: BaseEstimator, chunk: Callable, *rest: Any, sparsely: bool) -> None:
    """Train a network in chunks. ``rest`` is the chunks' count, their rows and the held-out."""
    # This imports torch, which reading and describing files should not wait for.
    from .._model.chunks import fit_in_chunks

    if sparsely and not keeps_labels_sparse(network, chunk(0)[1]):
        # The network sees only the size of a chunk.
        network.set_params(shortlist=64)
    fit_in_chunks(network, chunk, *rest)
