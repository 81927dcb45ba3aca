"""Exported models in a fresh process that cannot import torch, beside `load` in one that can.

python -m benchmarks.serving [--python PATH] [CASE ...]

--python names the interpreter of another environment, for the exported models.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks.cache import cached
from benchmarks.data import DATA, Split, read, standard_split
from benchmarks.record import as_typed, record
from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    MultiInstanceCLB,
    MultixClassifier,
    export_onnx,
    save,
)
from sklearn_multix.datasets import TextVectorizer

N_ROWS = 300

SERVER = """
import json, pickle, sys, time
from importlib.machinery import PathFinder

class WithoutTorch(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name == "torch" else super().find_spec(name, path, target)

opener, path, samples = sys.argv[1:]
if opener == "load_onnx":
    sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutTorch
import sklearn_multix

model = getattr(sklearn_multix, opener)(path)
with open(samples, "rb") as file:
    rows = pickle.load(file)
model.predict_proba(rows[0])
start, seconds, found = time.process_time(), [], []
for row in rows:
    before = time.process_time()
    found.append(model.predict_proba(row)[0].tolist())
    seconds.append(time.process_time() - before)
# Unlike getrusage, this does not start from the parent's peak.
with open("/proc/self/status") as status:
    peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
print(json.dumps([start, sorted(seconds)[len(rows) // 2], peak * 1024 / 1e6, found]))
"""


def texts(n_rows):
    table = pd.read_csv(DATA / "text" / "goemotions.csv.gz", nrows=n_rows + N_ROWS)
    X, Y = table.text.tolist(), table.tags.str.get_dummies("|").to_numpy()
    return Split(X[:n_rows], Y[:n_rows], X[n_rows:], Y[n_rows:])


def bags(name):
    arrays = read(name, "bags")
    X, Y = arrays["X"], arrays["Y"]
    return Split(X[::2], Y[::2], X[1::2], Y[1::2])


CASES = {
    "bundle, yeast": (ColumnBundleClassifier, lambda: standard_split("yeast")),
    "C2AE, yeast": (C2AEClassifier, lambda: standard_split("yeast")),
    "bundle, enron (sparse)": (ColumnBundleClassifier, lambda: standard_split("enron")),
    "bundle, miml_birds (bags)": (MultiInstanceCLB, lambda: bags("miml_birds")),
    "blend, emotions": (MultixClassifier, lambda: standard_split("emotions")),
    "blend, medical (sparse)": (MultixClassifier, lambda: standard_split("medical")),
    "blend, goemotions (text)": (
        lambda **seed: make_pipeline(TextVectorizer(), MultixClassifier(**seed)),
        lambda: texts(3000),
    ),
}


def served(python, opener, path, samples):
    environment = {
        **os.environ,
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    command = [python, "-c", SERVER, opener, path, samples]
    return json.loads(
        subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    )


def measure(name, python, folder):
    make, data = CASES[name]
    split = data()
    model = cached(
        f"serving/{name}", lambda: make(random_state=0).fit(split.X_train, split.Y_train)
    )
    rows = [split.X_test[at : at + 1] for at in range(min(N_ROWS, len(split.Y_test)))]
    (samples := folder / "rows.pickle").write_bytes(pickle.dumps(rows))
    start = time.process_time()
    export_onnx(model, path := folder / "model.onnx", training_rows=True)
    seconds = time.process_time() - start
    save(model, folder / "model.multix")
    ours = served(python, "load_onnx", path, samples)
    theirs = served(sys.executable, "load", folder / "model.multix", samples)
    return {
        "ms per row": f"{1e3 * ours[1]:.2f} ({1e3 * theirs[1]:.1f})",
        "start, s": f"{ours[0]:.2f} ({theirs[0]:.1f})",
        "peak MB": f"{ours[2]:.0f} ({theirs[2]:.0f})",
        "file MB": f"{path.stat().st_size / 1e6:.1f}",
        "export, s": f"{seconds:.1f}",
        "largest difference": f"{np.abs(np.subtract(ours[3], theirs[3])).max():.0e}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="parts of the names of cases; all by default")
    parser.add_argument("--python", default=sys.executable)
    args = parser.parse_args()
    names = [name for name in CASES if any(part in name for part in args.cases or [""])]
    with TemporaryDirectory() as folder, threadpool_limits(1):
        table = {name: measure(name, args.python, Path(folder)) for name in names}
    record("serving", pd.DataFrame(table).T.rename_axis("`load_onnx` (`load`)"), as_typed())
