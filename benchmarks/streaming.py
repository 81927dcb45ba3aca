"""``fit --stream`` beside the fit in memory: peak memory, CPU time and accuracy as the rows grow.

python -m benchmarks.streaming
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import sklearn_multix
from benchmarks.record import record
from sklearn_multix.datasets import load
from sklearn_multix.metrics import f1_score

N_ROWS, N_TEST, N_LABELS = (50_000, 300_000), 10_000, 10
SETTINGS = "--model clb --threshold f1_micro --set max_epochs=3 --set n_members=1 --quiet"
# A child's own peak, since the one that the system reports starts at its parent's.
_MEASURED = """
import sys, time
from pathlib import Path
from sklearn_multix.cli import main
assert main(sys.argv[1:]) == 0
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0], time.process_time())
"""


def dense_rows(n_rows: int, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(size=(n_rows, 100))


def sparse_rows(n_rows: int, rng: np.random.Generator) -> sparse.csr_matrix:
    """Forty words a row, of 5,000 whose frequencies follow Zipf's law."""
    chances = 1 / np.arange(20, 5020)
    words = rng.choice(5000, 40 * n_rows, p=chances / chances.sum())
    X = sparse.csr_matrix((np.ones(len(words)), words, 40 * np.arange(n_rows + 1)), (n_rows, 5000))
    X.sum_duplicates()
    return X


def write(path: Path, n_rows: int, seed: int) -> None:
    """Labels from one fixed random network, with noise; the rows are sorted by them."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    X = (dense_rows if path.suffix == ".parquet" else sparse_rows)(n_rows, rng)
    hidden = X @ fixed.normal(size=(X.shape[1], 16))
    scores = np.maximum(hidden, 0) @ fixed.normal(size=(16, N_LABELS))
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    Y = (scores + 0.3 * rng.normal(size=scores.shape) > 0.8).astype(np.int8)
    order = np.lexsort(Y.T)
    if sparse.issparse(X):
        dump_svmlight_file(X[order], Y[order], str(path), multilabel=True)
    else:
        table = pd.DataFrame(X[order].astype(np.float32)).add_prefix("x")
        table.join(pd.DataFrame(Y[order]).add_prefix("y")).to_parquet(path, row_group_size=50_000)


def measure(train: Path, test: Path, flag: str) -> list[str]:
    model, labels = train.with_name("model"), "y" if train.suffix == ".parquet" else N_LABELS
    fit = ["fit", train, "-o", model, flag, "--labels", str(labels), *SETTINGS.split()]
    printed = subprocess.check_output([sys.executable, "-c", _MEASURED, *fit])
    peak, seconds = map(float, printed.split())
    truth = load(test, labels)
    score = f1_score(truth.target, sklearn_multix.load(model).predict(truth.data), average="micro")
    return [f"{peak * 1024 / 1e9:.2f}", f"{seconds:.0f}", f"{100 * score:.1f}"]


if __name__ == "__main__":
    rows = {}
    with TemporaryDirectory() as folder:
        for name in ("Parquet", "LIBSVM"):
            train, test = (Path(folder, f"{part}.{name.lower()}") for part in ("train", "test"))
            write(test, N_TEST, seed=1)
            for n_rows in N_ROWS:
                write(train, n_rows, seed=2)
                for how, flag in (("in memory", "--no-stream"), ("streamed", "--stream")):
                    rows[f"{name}, {n_rows:,} rows, {how}"] = measure(train, test, flag)
    table = pd.DataFrame.from_dict(rows, "index", columns=["Peak GB", "CPU s", "micro-F1"])
    record("streaming", table.rename_axis("Fit"), "streaming")
