"""Ratios of training times, each taken side by side in one run.

python -m benchmarks.speed [reference threads defaults overhead]

The first needs the eager reference implementation, reference_bundle.py, beside the data folder.
The second reads the wall clock, so it needs an idle machine.
"""

import os
import runpy
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from benchmarks.data import DATA, standard_split
from benchmarks.record import record
from benchmarks.timing import in_turns, side_by_side
from sklearn_multix import ColumnBundleClassifier
from sklearn_multix._learners.base import innermost
from sklearn_multix._learners.network.optimizers import make_optimizer
from sklearn_multix._model.estimator import fitted_model
from sklearn_multix.nn import ColumnBundle, SparseRows, _kernel, _product, label_cross_entropy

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
ARITHMETIC = {
    "plain torch": {"SKLEARN_MULTIX_KERNEL": "0"},
    "float32": {"SKLEARN_MULTIX_BFLOAT16": "0"},
    "bfloat16": {},
}
HELD_TO_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def random_problem(n_rows: int, n_labels: int, n_features: int = 120) -> tuple[Any, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features), dtype=np.float32)
    return X, (rng.random((n_rows, n_labels), dtype=np.float32) < 0.05).astype(np.int8)


def fit(X: Any, Y: np.ndarray, n_epochs: int = 1, **options: Any) -> ColumnBundleClassifier:
    options = {"early_stopping": False, "max_epochs": n_epochs, "random_state": 0} | options
    return ColumnBundleClassifier(**options).fit(X, Y)


def _deep_flops(n_rows: int, n_labels: int) -> float:
    """The products of a forward and a backward pass of the reference's network."""
    H, D = DEEP["hidden_size"], DEEP["column_size"]
    layer = (H + D) * 2 * H + H * 2 * D + n_labels * D * 2 * D
    return 2 * n_rows * (2 * 120 * (H + D) + 3 * (9 * layer + H * n_labels))


def _precisions() -> list[str]:
    return ["float32", "bfloat16"] if _kernel.uses_bfloat16() else ["float32"]


@contextmanager
def _using(arithmetic: str) -> Iterator[None]:
    with patch.dict(os.environ, ARITHMETIC[arithmetic]):
        _kernel.instruction_sets.cache_clear()
        yield
    _kernel.instruction_sets.cache_clear()


def _product_rate(build: str) -> float:
    """GFLOP/s for two 1,000 x 1,000 matrices, by torch or the kernel, whichever is faster."""
    square = torch.rand(1, 1000, 1000)
    products = partial(torch.bmm, square, square), partial(_product.multiply, build, square, square)
    return 2 / side_by_side(*products, n_rounds=10).min()


def _against_reference() -> list[dict[str, str]]:
    torch.set_num_threads(1)
    epoch = runpy.run_path(str(DATA.parent / "reference_bundle.py"))["epoch_seconds"]
    widest, rows = _kernel.instruction_sets()[0], []
    peaks = {p: _product_rate(p if p == "bfloat16" else widest) for p in _precisions()}
    for n_labels, n_rows in SIZES.items():
        X, Y = random_problem(n_rows, n_labels)
        fits = (partial(_using(precision)(fit), X, Y, **DEEP) for precision in peaks)
        theirs, *times = side_by_side(partial(epoch, X, Y), *fits, n_rounds=3)
        for (precision, peak), ours in zip(peaks.items(), times, strict=True):
            rate = _deep_flops(n_rows, n_labels) / ours / 1e9
            row = {
                "Build": f"{widest.upper()}, {precision}",
                "Labels": f"{n_labels:,}",
                "`fit`, s": f"{ours:.2f}",
                "Reference, s": f"{theirs:.2f}",
                "Times as fast": f"{theirs / ours:.1f}",
                "GFLOP/s": f"{rate:.0f}",
                "Product rate": f"{peak:.0f}",
                "Share": f"{rate / peak:.0%}",
            }
            rows.append(row)
    return rows


def reference() -> None:
    rows = _against_reference()
    if _kernel.instruction_sets()[0] == "avx512":
        # torch reads these when it starts, so they take a process of their own.
        with (
            patch.dict(os.environ, HELD_TO_AVX2),
            ProcessPoolExecutor(1, get_context("spawn")) as pool,
        ):
            rows += pool.submit(_against_reference).result()
    record("speed_reference", pd.DataFrame(rows).set_index("Build"), "speed reference")


def threads() -> None:
    def on(n_threads: int, X: Any, Y: np.ndarray) -> None:
        torch.set_num_threads(n_threads)
        fit(X, Y, **DEEP)
        torch.set_num_threads(1)

    rows = {}
    for n_labels, n_rows in SIZES.items():
        jobs = (partial(on, n, *random_problem(n_rows, n_labels)) for n in (1, 2))
        one, two = side_by_side(*jobs, n_rounds=4, clock=time.perf_counter)
        rows[f"{n_labels:,}"] = f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}"
    table = pd.DataFrame(rows, index=["One thread, s", "Two threads, s", "Gain"]).T
    record("speed_threads", table.rename_axis("Labels"), "speed threads")


def defaults() -> None:
    rows = {}
    for name in ("scene", "enron", "mediamill_2k"):
        split, runs = standard_split(name), []
        for seed in range(2):
            for arithmetic in ("plain torch", *_precisions()):
                start = time.process_time()
                with _using(arithmetic):
                    model = ColumnBundleClassifier(random_state=seed)
                    model.fit(split.X_train, split.Y_train)
                loss = min(epoch["valid_loss"] for epoch in model.history_)
                runs.append((arithmetic, (time.process_time() - start) / model.n_iter_, loss))
        groups = pd.DataFrame(runs, columns=["arithmetic", "time", "loss"]).groupby(
            "arithmetic", sort=False
        )
        rows[name] = {f"{key}, ms": f"{1000 * s:.0f}" for key, s in groups.time.min().items()}
        rows[name] |= {f"{key}, loss": f"{loss:.4f}" for key, loss in groups.loss.mean().items()}
    record("speed_defaults", pd.DataFrame(rows).T.rename_axis("Set"), "speed defaults")


def _bare_loop(model: ColumnBundleClassifier, X: Any, Y: np.ndarray) -> None:
    """The same network, optimiser and epochs, on shuffled slices of all rows."""
    settings = model.get_params() | model.auto_params_
    network = ColumnBundle(**innermost(fitted_model(model).predictor).architecture)
    rates = settings["learning_rate"], settings["weight_decay"]
    optimizer = make_optimizer("adamw", network, *rates)
    features = X if sparse.issparse(X) else torch.tensor(X)
    labels, rng = torch.tensor(Y).float(), np.random.default_rng(0)
    for _ in range(model.n_iter_):
        for rows in np.array_split(rng.permutation(len(Y)), -(-len(Y) // settings["batch_size"])):
            x, y = features[rows], labels[rows]
            with _kernel.mixed_precision():
                logits = network(SparseRows.from_scipy(x) if sparse.issparse(x) else x)
            optimizer.zero_grad()
            label_cross_entropy(logits, y, torch.ones_like(y)).mean(1).sum().backward()
            optimizer.step()


def overhead() -> None:
    rows = {}
    for name, n_epochs in {"scene": 10, "tmc2007_500": 2}.items():
        split = standard_split(name)
        X, Y = split.X_train, split.Y_train
        # The lasso is part of the loss rather than of the harness, so neither side has it.
        job = partial(fit, X, Y, n_epochs, early_stopping=True, patience=100, lasso=0)
        # One lucky run moves a minimum by more than the overhead, so neighbours are compared.
        ours, bare = in_turns(job, partial(_bare_loop, job(), X, Y), n_rounds=5).T
        extra = np.median(ours / bare - 1)
        rows[name] = f"{np.median(ours):.2f}", f"{np.median(bare):.2f}", f"{extra:+.0%}"
    table = pd.DataFrame(rows, index=["`fit`, s", "Bare loop, s", "Median of the pairs"]).T
    record("speed_overhead", table.rename_axis("Set"), "speed overhead")


SECTIONS = {job.__name__: job for job in (reference, threads, defaults, overhead)}

if __name__ == "__main__":
    torch.set_num_threads(1)
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
