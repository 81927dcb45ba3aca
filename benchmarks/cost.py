"""What the default blend costs and scores, beside an earlier checkout of the package.

python -m benchmarks.cost --before FOLDER [--sets NAME ...] [--seeds 3]

Each fit runs in a process of its own, on one thread. The labels have no names, so that only the
learners are compared. The sets of text are large, and get one seed.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline

from benchmarks.cache import cached
from benchmarks.data import standard_split, text_split, without_nan
from benchmarks.record import record

ROOT = Path(__file__).parents[1]
TEXTS = ("goemotions", "reuters21578")


def measure(name: str, seed: int) -> dict[str, float]:
    import sklearn_multix
    from sklearn_multix.datasets import make_preprocessor

    model = sklearn_multix.MultixClassifier(threshold="f1_micro", random_state=seed)
    split = text_split(name) if name in TEXTS else standard_split(name)
    X, X_test = split.X_train, split.X_test
    if name in TEXTS:
        model = make_pipeline(make_preprocessor(X), model)
    else:
        X, X_test = without_nan(X, X_test)
    # torch imports more of itself at its first step, which is no part of a fit's cost.
    sklearn_multix.ColumnBundleClassifier(max_epochs=1).fit(np.eye(4), np.eye(4, dtype=int))
    start = time.process_time()
    model.fit(X, split.Y_train)
    seconds = time.process_time() - start
    with TemporaryDirectory() as folder:
        sklearn_multix.save(model, path := Path(folder, "model.multix"))
        size = path.stat().st_size / 1e6
    f1 = 100 * f1_score(split.Y_test, model.predict(X_test), average="micro")
    return {"micro-F1": f1, "CPU s": seconds, "MB": size}


def in_checkout(folder: Path, name: str, seed: int) -> dict[str, float]:
    program = (
        f"import json, sys; import sklearn_multix; sys.path.insert(0, {str(ROOT)!r});"
        f"from benchmarks.cost import measure; print(json.dumps(measure({name!r}, {seed})))"
    )
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    options = {"cwd": folder, "env": os.environ | threads, "stdout": subprocess.PIPE}
    return json.loads(subprocess.run([sys.executable, "-c", program], check=True, **options).stdout)


def summary(results: pd.DataFrame) -> pd.DataFrame:
    by_set = results.groupby(["set", "when"], sort=False)
    means = by_set.mean().unstack(sort=False)
    ranges = (by_set["micro-F1"].max() - by_set["micro-F1"].min()).groupby("set").max()
    means.loc["mean"] = means.mean()
    table = means.map("{:.1f}".format).set_axis([", ".join(pair) for pair in means], axis=1)
    table.insert(2, "range over seeds", ranges[ranges > 0].map("{:.1f}".format))
    return table.fillna("").rename_axis("Set")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", type=Path, required=True, help="a checkout of b79d629")
    parser.add_argument("--sets", nargs="+", default=[*SMSMALL_LABEL_SETS, *TEXTS])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    rows = [
        {"set": name, "when": when}
        | cached(f"cost/{when}/{name}-{seed}", partial(in_checkout, folder, name, seed))
        for name in args.sets
        for when, folder in (("before", args.before), ("now", ROOT))
        for seed in range(1 if name in TEXTS else args.seeds)
    ]
    record("cost", summary(pd.DataFrame(rows)), "cost --before FOLDER")
