"""Neighbours and clusters of rows, dense or sparse, without an n x n matrix."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_chunked

_MEGABYTES_A_CHUNK = 32


def nearest(points: Any, count: int, queries: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and distances of each query's nearest points, nearest first.

    Without ``queries``, each point's nearest other points. Ties go to the earlier point, so that
    unlike in ``NearestNeighbors`` the result depends on neither the format nor the batch.
    """
    count = min(count, points.shape[0] - (queries is None))

    def select(squared: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
        # Single precision makes ties of distances that differ only by rounding.
        rounded, here = squared.astype(np.float32), np.arange(len(squared))
        if queries is None:
            rounded[here, start + here] = np.nan
        furthest = np.partition(rounded, count - 1, axis=1)[:, [count - 1]]
        rows, columns = np.divmod(np.flatnonzero(rounded <= furthest), points.shape[0])
        ranked = columns[np.lexsort((rounded[rows, columns], rows))]
        indices = ranked[np.searchsorted(rows, here)[:, None] + np.arange(count)]
        return indices, np.sqrt(np.take_along_axis(squared, indices, axis=1))

    chunks = pairwise_distances_chunked(
        points if queries is None else queries,
        points,
        reduce_func=select,
        working_memory=_MEGABYTES_A_CHUNK,
        squared=True,
    )
    indices, distances = zip(*chunks, strict=True)
    return np.vstack(indices), np.vstack(distances)


def neighbour_graph(indices: np.ndarray, weights: Any, n_points: int) -> sparse.csr_array:
    """Return a (queries, points) matrix with ``weights`` at each query's neighbours."""
    values = np.broadcast_to(weights, indices.shape).astype(np.float64).ravel()
    starts = np.arange(len(indices) + 1) * indices.shape[1]
    return sparse.csr_array((values, indices.flatten(), starts), shape=(len(indices), n_points))


def nearest_centre(centres: np.ndarray, X: Any) -> np.ndarray:
    return nearest(centres, 1, X)[0][:, 0]


def cluster_centres(X: Any, count: int, seed: int) -> np.ndarray:
    """Return k-means centres, each of which is the nearest to at least one row."""
    if sparse.issparse(X):
        # This constructor narrows 64-bit indices, which KMeans refuses.
        X = sparse.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)
    centres = KMeans(min(count, X.shape[0]), n_init=1, random_state=seed).fit(X).cluster_centers_
    return centres[np.unique(nearest_centre(centres, X))]
