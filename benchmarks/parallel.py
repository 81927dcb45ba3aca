"""Huge bags, each case in a process of its own; and fits under n_jobs, on an idle machine.

python -m benchmarks.parallel bags
python -m benchmarks.parallel jobs [--quick]
"""

import argparse
import os
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import joblib
import numpy as np
import pandas as pd
import torch
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import accuracy_score, roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.cache import cached
from benchmarks.record import record
from benchmarks.tables import markdown
from sklearn_multix import (
    MultiInstanceCLB,
    MultiInstanceRegressor,
    MultixClassifier,
)
from sklearn_multix._learners.network import huge_bags
from sklearn_multix.baselines import AttentionMIL

# The model, the instances in a bag, and what is done differently.
CASES: dict[str, tuple[Any, int, str]] = {
    "MultiInstanceCLB": (MultiInstanceCLB(), 5000, ""),
    "the same on 500 random instances of each bag": (MultiInstanceCLB(), 5000, "sampled"),
    "MultixClassifier": (MultixClassifier(), 5000, ""),
    "MultiInstanceCLB, one epoch": (MultiInstanceCLB(max_epochs=1), 5000, ""),
    "the same with whole batches": (MultiInstanceCLB(max_epochs=1), 5000, "whole"),
    "the same in pieces, on 6 bags of 50,000": (MultiInstanceCLB(max_epochs=1), 50_000, ""),
    "MultiInstanceRegressor, one epoch": (MultiInstanceRegressor(max_epochs=1), 5000, ""),
    "AttentionMIL, one epoch": (AttentionMIL(max_epochs=1), 5000, ""),
}


def needles(size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Bags of noise. In every other one, one instance is 6 higher in 4 of the 64 features."""
    rng, n_bags = np.random.default_rng(seed), 300_000 // size
    bags, y = rng.standard_normal((n_bags, size, 64), dtype=np.float32), np.arange(n_bags) % 2
    bags[y == 1, rng.integers(size, size=y.sum()), :4] += 6
    return bags, y


def _peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def _one_case(name: str) -> dict[str, str]:
    model, size, variant = CASES[name]
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    threadpool_limits(1)
    if variant == "whole":
        huge_bags._BATCH_CELLS = huge_bags._BAG_CELLS = np.inf
    # The instances are in random order already.
    seen = slice(500 if variant == "sampled" else None)
    (bags, y), (new_bags, truth) = needles(size, 0), needles(size, 1)
    MultiInstanceCLB(max_epochs=1).fit(bags[:, :2], y)  # loads what torch imports on first use
    before, start = _peak_megabytes(), time.process_time()
    model = clone(model).set_params(random_state=0).fit(bags[:, seen], y)
    scores = (
        model.predict_proba(new_bags)[:, 1] if is_classifier(model) else model.predict(new_bags)
    )
    is_trained = getattr(model, "max_epochs", None) != 1
    return {
        "Accuracy": f"{100 * accuracy_score(truth, scores > 0.5):.0f}" if is_trained else "",
        "AUC": f"{100 * roc_auc_score(truth, scores):.0f}" if is_trained else "",
        "CPU s": f"{time.process_time() - start:.0f}",
        "Added MB": f"{_peak_megabytes() - before:.0f}",
        "Peak MB": f"{_peak_megabytes():.0f}",
    }


def _in_own_process(name: str) -> dict[str, str]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_one_case, name).result()


def bags() -> None:
    rows = {name: cached(f"huge_bags/{name}", partial(_in_own_process, name)) for name in CASES}
    record("huge_bags", pd.DataFrame(rows).T.rename_axis("A fit and a prediction"), "parallel bags")


def jobs(quick: bool) -> None:
    """Each worker has one thread, and so has the fit without workers."""
    from distributed import Client, LocalCluster

    warnings.filterwarnings("ignore", "On held-out rows")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    torch.set_num_threads(1)
    threadpool_limits(1)
    blend = MultixClassifier(random_state=0)
    fits = {"MultixClassifier, 1,000 rows": 1000, "MultixClassifier, 3,000 rows": 3000}
    X, Y = make_multilabel_classification(3500, 100, n_classes=10, random_state=0)
    columns: dict[str, dict[str, str]] = {}
    first: dict[str, np.ndarray] = {}
    gaps = dict.fromkeys(fits, 0.0)

    def measure(title: str, backend: str, n_jobs: int) -> None:
        columns[title] = {}
        with joblib.parallel_config(backend):
            # Workers start, and import torch, once for all fits.
            clone(blend).set_params(n_jobs=n_jobs).fit(X[:50], Y[:50])
            for name, n_rows in fits.items():
                rows, start = slice(n_rows // 20 if quick else n_rows), time.perf_counter()
                model = clone(blend).set_params(n_jobs=n_jobs).fit(X[rows], Y[rows])
                columns[title][name] = f"{time.perf_counter() - start:.1f}"
                found = model.predict_proba(X[-500:])
                gaps[name] = max(gaps[name], np.abs(found - first.setdefault(name, found)).max())

    measure("n_jobs=1", "loky", 1)
    measure("2 threads", "threading", 2)
    measure("2 processes", "loky", 2)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster, Client(cluster):
        measure("2 Dask workers", "dask", 2)
    columns["Largest change in a probability"] = {name: f"{gaps[name]:.1g}" for name in fits}
    table = pd.DataFrame(columns).rename_axis("Seconds on the clock")
    if quick:
        print(markdown(table))
    else:
        record("parallel_fits", table, "parallel jobs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["bags", "jobs"])
    parser.add_argument("--quick", action="store_true", help="small fits, which are not recorded")
    arguments = parser.parse_args()
    bags() if arguments.table == "bags" else jobs(arguments.quick)
