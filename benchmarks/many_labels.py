"""Tagging with tens of thousands of labels, beside Omikuji, napkinXC and nearest neighbours.

python -m benchmarks.many_labels

The peers need `pip install omikuji napkinxc`. Each model runs on one thread in its own process.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import sklearn_multix
from benchmarks.cache import cached
from benchmarks.data import DATA
from benchmarks.record import record
from sklearn_multix import metrics

Job = Callable[[], np.ndarray]


class Split(NamedTuple):
    X: Any
    Y: Any
    X_test: Any
    Y_test: Any


def _split(counts: Any, Y: Any, is_test: np.ndarray) -> Split:
    counts, Y = sparse.csr_matrix(counts, dtype=np.float32), sparse.csr_matrix(Y)
    weigh = TfidfTransformer(sublinear_tf=True).fit(counts[~is_test]).transform
    return Split(weigh(counts[~is_test]), Y[~is_test], weigh(counts[is_test]), Y[is_test])


def citeulike_t() -> Split:
    with np.load(DATA / "extreme" / "citeulike_t.npz") as file:
        words = file["X_data"], file["X_indices"], file["X_indptr"]
        tags = np.ones(len(file["Y_indices"]), np.int8), file["Y_indices"], file["Y_indptr"]
        X = sparse.csr_matrix(words, shape=tuple(file["X_shape"]))
        Y = sparse.csr_matrix(tags, shape=tuple(file["Y_shape"]))
    return _split(X, Y, np.random.default_rng(0).permutation(X.shape[0]) < X.shape[0] // 4)


def ours(name: str, data: Split) -> Job:
    model = getattr(sklearn_multix, name)(random_state=0)
    return lambda: model.fit(data.X, data.Y).predict_top_k(data.X_test, 5)[0]


def omikuji(data: Split) -> Job:
    from omikuji import Model

    folder = TemporaryDirectory()
    path = Path(folder.name) / "train.txt"
    dump_svmlight_file(data.X, data.Y, str(path), multilabel=True)
    # It refuses the space that ends a row without features.
    text = path.read_text().replace(" \n", "\n")
    path.write_text(f"{data.X.shape[0]} {data.X.shape[1]} {data.Y.shape[1]}\n{text}")

    def job() -> np.ndarray:
        with folder:
            model = Model.train_on_data(str(path), Model.default_hyper_param(), n_threads=1)
        rows = (
            list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in data.X_test
        )
        return np.array([[label for label, _ in model.predict(row, top_k=5)] for row in rows])

    return job


def napkinxc(data: Split) -> Job:
    from napkinxc.models import PLT

    def job() -> np.ndarray:
        with TemporaryDirectory() as folder:
            model = PLT(folder, threads=1, seed=0)
            model.fit(data.X, [list(row) for row in data.Y.tolil().rows])
            return np.array(model.predict(data.X_test, top_k=5))

    return job


def neighbours(data: Split) -> Job:
    def job() -> np.ndarray:
        search = NearestNeighbors(n_neighbors=50, metric="cosine").fit(data.X)
        graph = search.kneighbors_graph(data.X_test, mode="distance")
        graph.data = (1 - graph.data) ** 2
        return np.array(
            [np.argsort(-row.toarray()[0], kind="stable")[:5].copy() for row in graph @ data.Y]
        )

    return job


MODELS: dict[str, Callable[[Split], Job]] = {
    "Omikuji": omikuji,
    "napkinXC": napkinxc,
    "50 neighbours": neighbours,
    "Column Bundle": partial(ours, "ColumnBundleClassifier"),
    "Blend": partial(ours, "MultixClassifier"),
}


def _measure(name: str, read: Callable[[], Split]) -> dict[str, str]:
    data = read()
    job = MODELS[name](data)
    with threadpool_limits(1):
        start = time.process_time()
        top = job()
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    ranked = data.Y_test, (top, np.broadcast_to(-np.arange(5.0), top.shape))
    scores = {f"P@{k}": metrics.precision_at_k(*ranked, k=k) for k in (1, 3, 5)}
    scores["nDCG@5"] = metrics.ndcg_at_k(*ranked, k=5)
    scores["PSP@5"] = metrics.propensity_scored_precision_at_k(
        *ranked, propensities=metrics.label_propensities(data.Y), k=5
    )
    shown = {key: f"{100 * score:.1f}" for key, score in scores.items()}
    return shown | {"CPU s": f"{seconds:.0f}", "Peak GB": f"{peak / 1e9:.2f}"}


def measure(name: str, key: str, read: Callable[[], Split]) -> dict[str, str]:
    def compute() -> dict[str, str]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_measure, name, read).result()

    return cached(f"many_labels/{key}/{name}", compute)


def citeulike() -> None:
    table = pd.DataFrame({name: measure(name, "citeulike", citeulike_t) for name in MODELS}).T
    record("many_labels", table, "many_labels")


if __name__ == "__main__":
    citeulike()
