"""Ratios of training times, each pair taken side by side in one run.

python -m benchmarks.speed [reference threads overhead vocabulary search]

The first needs the eager reference implementation, reference_bundle.py, beside the data folder.
"""

import runpy
import sys
import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV

from benchmarks.data import DATA, standard_split
from benchmarks.timing import in_turns, side_by_side
from sklearn_multix import ColumnBundleClassifier, show_versions
from sklearn_multix._learners.network.optimizers import make_optimizer
from sklearn_multix.metrics import get_scorer
from sklearn_multix.nn import ColumnBundle, SparseRows, _product, label_cross_entropy

DEEP = {
    "hidden_size": 256,
    "column_size": 32,
    "n_layers": 10,
    "share_columns": True,
    "pooling": "mean",
    "batch_size": 128,
    "n_members": 1,
}
SIZES = {101: 6400, 1000: 1280}  # labels: rows


def random_problem(n_rows: int, n_labels: int, n_features: int = 120) -> tuple[Any, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features), dtype=np.float32)
    return X, (rng.random((n_rows, n_labels), dtype=np.float32) < 0.05).astype(np.int8)


def fit(X: Any, Y: np.ndarray, n_epochs: int = 1, **options: Any) -> ColumnBundleClassifier:
    options = {"early_stopping": False, "max_epochs": n_epochs, "random_state": 0} | options
    return ColumnBundleClassifier(**options).fit(X, Y)


def _deep_flops(n_rows: int, n_labels: int) -> float:
    """The products of a forward and a backward pass, without those that the kernel repeats."""
    H, D = DEEP["hidden_size"], DEEP["column_size"]
    layer = (H + D) * 2 * H + H * 2 * D + n_labels * D * 2 * D
    return 2 * n_rows * (2 * 120 * (H + D) + 3 * (9 * layer + H * n_labels))


def reference() -> None:
    epoch = runpy.run_path(str(DATA.parent / "reference_bundle.py"))["epoch_seconds"]
    square = torch.rand(1, 1000, 1000)
    products = partial(torch.bmm, square, square), partial(_product.affine, square, square, None)
    rates = [2 / seconds for seconds in side_by_side(*products)]
    print("Matrix products: torch {:.0f} GFLOP/s, the package {:.0f}".format(*rates))
    for n_labels, n_rows in SIZES.items():
        X, Y = random_problem(n_rows, n_labels)
        theirs, ours = side_by_side(partial(epoch, X, Y), partial(fit, X, Y, **DEEP))
        rate = _deep_flops(n_rows, n_labels) / ours / 1e9
        print(
            f"{n_labels} labels, {n_rows} rows: {ours:.2f} s against the reference's "
            f"{theirs:.2f} s, {ours / theirs:.2f} of it; {rate:.0f} GFLOP/s, "
            f"{rate / max(rates):.0%} of the faster product"
        )


def threads() -> None:
    def on(n_threads: int, X: Any, Y: np.ndarray) -> None:
        torch.set_num_threads(n_threads)
        fit(X, Y, **DEEP)
        torch.set_num_threads(1)

    for n_labels, n_rows in SIZES.items():
        jobs = (partial(on, n, *random_problem(n_rows, n_labels)) for n in (1, 2))
        one, two = side_by_side(*jobs, clock=time.perf_counter)
        print(f"{n_labels} labels: two threads are {one / two:.2f} times as fast as one")


def _bare_loop(model: ColumnBundleClassifier, X: Any, Y: np.ndarray) -> None:
    """The same network, optimiser and epochs, on shuffled slices of all rows."""
    settings = model.get_params() | model.auto_params_
    network = ColumnBundle(**model._state["architecture"])
    rates = settings["learning_rate"], settings["weight_decay"]
    optimizer = make_optimizer("adamw", network, *rates)
    features = X if sparse.issparse(X) else torch.tensor(X)
    labels, rng = torch.tensor(Y).float(), np.random.default_rng(0)
    for _ in range(model.n_iter_):
        for rows in np.array_split(rng.permutation(len(Y)), -(-len(Y) // settings["batch_size"])):
            x, y = features[rows], labels[rows]
            logits = network(SparseRows.from_scipy(x) if sparse.issparse(x) else x)
            optimizer.zero_grad()
            label_cross_entropy(logits, y, torch.ones_like(y)).mean(1).sum().backward()
            optimizer.step()


def overhead() -> None:
    text, scene = standard_split("tmc2007_500"), standard_split("scene")
    cases = {
        "dense, ten layers": (*random_problem(2560, 101), DEEP),
        "dense, default network (scene)": (scene.X_train, scene.Y_train, {"max_epochs": 10}),
        "CSR, default network (tmc2007_500)": (text.X_train, text.Y_train, {"max_epochs": 2}),
    }
    for name, (X, Y, options) in cases.items():
        # The lasso is part of the loss rather than of the harness, so neither side has it.
        job = partial(fit, X, Y, 3, early_stopping=True, patience=100, lasso=0, **options)
        loop = partial(_bare_loop, job(), X, Y)
        # One lucky run moves a minimum by more than the overhead, so neighbours are compared.
        ours, bare = in_turns(job, loop, n_rounds=11).T
        low, median, high = np.percentile(ours / bare - 1, [25, 50, 75])
        print(
            f"{name}: fit takes {np.median(ours):.2f} s, {median:+.0%} on a bare loop "
            f"(quartiles {low:+.0%} to {high:+.0%})"
        )


def vocabulary() -> None:
    reviews = pd.read_csv(DATA / "text" / "imdb_train.csv.gz").sample(5000, random_state=0)
    for n_words in (5_000, 50_000):
        vectorizer = TfidfVectorizer(ngram_range=(1, 2), max_features=n_words)
        X = vectorizer.fit_transform(reviews.text)
        start = time.process_time()
        model = ColumnBundleClassifier(random_state=0).fit(X, reviews.label)
        seconds, n_members = time.process_time() - start, model.auto_params_["n_members"]
        print(
            f"5,000 reviews, {n_words} TF-IDF columns: a default fit takes {seconds:.0f} s for "
            f"{n_members} members and {model.n_iter_} epochs, "
            f"{seconds / n_members / model.n_iter_:.2f} s a member and epoch"
        )


def search() -> None:
    split = standard_split("yeast")

    def run(n_jobs: int) -> None:
        # Serial search has both cores for torch, and joblib gives each worker one.
        torch.set_num_threads(2)
        grid, scoring = {"dropout": [0.1, 0.3]}, get_scorer("f1_micro")
        model = ColumnBundleClassifier(random_state=0)
        search = GridSearchCV(model, grid, scoring=scoring, cv=3, n_jobs=n_jobs, refit=False)
        search.fit(split.X_train, split.Y_train)
        torch.set_num_threads(1)

    serial, parallel = side_by_side(partial(run, 1), partial(run, 2), clock=time.perf_counter)
    print(f"GridSearchCV on yeast: {serial:.1f} s serial, {parallel:.1f} s with n_jobs=2")


SECTIONS = {job.__name__: job for job in (reference, threads, overhead, vocabulary, search)}

if __name__ == "__main__":
    torch.set_num_threads(1)
    show_versions()
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
