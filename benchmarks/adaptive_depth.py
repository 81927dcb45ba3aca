"""A depth that varies by sample, against fixed depths, on a held-out quarter of the training rows.

python -m benchmarks.adaptive_depth
"""

import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cache import cached
from benchmarks.data import read
from benchmarks.record import record
from sklearn_multix import ColumnBundleClassifier, MultiInstanceCLB, metrics

SETS = {"scene": "multilabel", "yeast": "views", "miml_birds": "bags"}
DEEPEST, N_SEEDS = 6, 2
VARIANTS: dict[str, dict[str, Any]] = {
    **{f"fixed at {depth}": {"n_layers": depth} for depth in (1, 2, DEEPEST)},
    **{
        f"up to {DEEPEST}, `ponder_cost={cost}`": {
            "n_layers": DEEPEST,
            "adaptive_depth": True,
            "ponder_cost": cost,
        }
        for cost in (0.001, 0.01)
    },
}


def measure(name: str, options: dict[str, Any], seed: int) -> dict[str, float]:
    arrays = read(name, SETS[name])
    X, Y = arrays["X"], arrays["Y"]
    rows = np.flatnonzero(~arrays.get("is_test", np.zeros(len(Y))).astype(bool))
    held, train = np.split(np.random.default_rng(1).permutation(rows), [len(rows) // 4])
    if isinstance(X, list):
        model, X = MultiInstanceCLB(), pd.Series(X).to_numpy()
    else:
        model = ColumnBundleClassifier(views=arrays.get("view_sizes", np.empty(0)).tolist() or None)
    model.set_params(
        n_members=1, column_size=16, threshold="f1_micro", random_state=seed, **options
    )
    start = time.process_time()
    model.fit(X[train], Y[train])
    seconds = time.process_time() - start
    layers = model.layers_used(X[held])["outputs"]
    return {
        "micro-F1": 100 * metrics.f1_score(Y[held], model.predict(X[held]), average="micro"),
        "log loss": 100 * metrics.log_loss(Y[held], model.predict_proba(X[held])),
        "layers": layers.mean(),
        "spread": layers.std(axis=0).mean(),
        "seconds": seconds,
    }


def main() -> None:
    rows = {}
    for variant, options in VARIANTS.items():
        key = "adaptive_depth/" + " ".join(map(str, options.values()))
        runs = pd.DataFrame(
            {"seed": seed} | cached(f"{key}, {name}, {seed}", partial(measure, name, options, seed))
            for seed in range(N_SEEDS)
            for name in SETS
        )
        by_seed = runs.groupby("seed").mean()
        mean, half_range = by_seed.mean(), (by_seed.max() - by_seed.min()) / 2
        rows[variant] = {
            "Micro-F1": f"{mean['micro-F1']:.1f} ± {half_range['micro-F1']:.1f}",
            "Log loss, percent": f"{mean['log loss']:.1f} ± {half_range['log loss']:.1f}",
            "Layers used": f"{mean['layers']:.1f}",
            "Their deviation between samples": f"{mean['spread']:.1f}",
            "CPU s": f"{mean['seconds']:.1f}",
        }
    record("adaptive_depth", pd.DataFrame(rows).T.rename_axis("Depth"), "adaptive_depth")


if __name__ == "__main__":
    main()
