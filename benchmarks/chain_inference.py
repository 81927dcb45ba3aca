"""CPU time a row of the chain's inference methods, on the first ten labels of yeast.

python -m benchmarks.chain_inference

With scikit-multilearn-ng installed, its exact inference is timed in the same run, on two rows.
"""

import time
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.data import standard_split
from benchmarks.record import record
from sklearn_multix.baselines import ProbabilisticClassifierChain

N_LABELS = 10
PEER_ROWS = 2
METHODS = [
    ("exact", "subset"),
    ("exact", "hamming"),
    ("exact", "f1"),
    ("beam", "subset"),
    ("epsilon", "subset"),
    ("monte_carlo", "subset"),
    ("monte_carlo", "hamming"),
    ("monte_carlo", "f1"),
]


def timed(model: Any, X: np.ndarray, repeats: int = 3) -> tuple[Any, float]:
    """The predictions, and the median CPU seconds a row."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        predicted = model.predict(X)
        seconds.append(time.process_time() - start)
    return predicted, float(np.median(seconds)) / len(X)


def main() -> None:
    split = standard_split("yeast")
    X, Y = split.X_train.astype(np.float64), split.Y_train[:, :N_LABELS]
    chain = ProbabilisticClassifierChain(random_state=0).fit(X, Y)
    exact, rows = {}, {}

    def add(name: str, model: Any, loss: str, n_rows: int | None, repeats: int = 3) -> None:
        predicted, seconds = timed(model, split.X_test[:n_rows], repeats)
        predicted = predicted.toarray() if sparse.issparse(predicted) else predicted
        same = (predicted == exact.setdefault(loss, predicted)[:n_rows]).all(axis=1).mean()
        rows[name] = {"ms a row": f"{1000 * seconds:,.3f}", "Rows as exact": f"{same:.1%}"}

    for inference, loss in METHODS:
        add(f"{inference}, {loss}", chain.set_params(inference=inference, loss=loss), loss, None)
    chain.set_params(inference="exact", loss="subset")
    add(f"exact, subset, on {PEER_ROWS} rows", chain, "subset", PEER_ROWS)
    if find_spec("skmultilearn"):
        from skmultilearn.problem_transform import ProbabilisticClassifierChain as PeerChain

        peer = PeerChain(LogisticRegression(max_iter=1000)).fit(X, Y)
        add("the same by scikit-multilearn-ng", peer, "subset", PEER_ROWS, repeats=1)
    table = pd.DataFrame(rows).T.rename_axis("`inference`, `loss`")
    record("chain_inference", table, "chain_inference")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
