"""CPU time, memory and balance of five stratified folds of many labels.

python -m benchmarks.sparse_labels
"""

import multiprocessing
import resource
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from iterstrat import ml_stratifiers
from scipy import sparse
from sklearn.model_selection import KFold

from benchmarks.record import record
from sklearn_multix.model_selection import MultilabelStratifiedKFold

SHAPES = ((5_000, 2_000), (50_000, 20_000), (200_000, 100_000))
PEER, MOST_CELLS_FOR_THE_PEER = "iterative-stratification", 10**8
SPLITTERS = {
    "KFold": KFold,
    PEER: ml_stratifiers.MultilabelStratifiedKFold,
    "sklearn-multix": MultilabelStratifiedKFold,
}
N_FOLDS, N_DRAWS = 5, 6


def long_tailed(n_rows: int, n_labels: int) -> sparse.csr_array:
    """Each row draws labels with chances that fall as one over their rank."""
    columns = (n_labels + 1) ** np.random.default_rng(0).random(n_rows * N_DRAWS) - 1
    cells = np.repeat(np.arange(n_rows), N_DRAWS), columns.astype(int)
    drawn = sparse.csr_array((np.ones(len(columns), dtype=bool), cells), shape=(n_rows, n_labels))
    return drawn.astype(np.int8)


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(title: str, Y: Any) -> list[str]:
    before, start = peak_megabytes(), time.process_time()
    splitter = SPLITTERS[title](n_splits=N_FOLDS, shuffle=True, random_state=0)
    given = Y.toarray() if title == PEER else Y
    folds = [test for _, test in splitter.split(np.arange(Y.shape[0]), given)]
    seconds, added = time.process_time() - start, peak_megabytes() - before
    counts = np.array([Y[test].sum(axis=0) for test in folds])
    avoidable = (counts == 0).sum() - np.maximum(N_FOLDS - counts.sum(axis=0), 0).sum()
    return [f"{seconds:.1f}", f"{added:.0f}", f"{avoidable:,}"]


def main() -> None:
    rows = []
    for n_rows, n_labels in SHAPES:
        Y = long_tailed(n_rows, n_labels)
        for title in SPLITTERS:
            if title == PEER and n_rows * n_labels > MOST_CELLS_FOR_THE_PEER:
                continue
            # A process of its own, because a peak never falls.
            with multiprocessing.get_context("fork").Pool(1) as pool:
                rows.append([f"{n_rows:,} x {n_labels:,}", title, *pool.apply(measure, (title, Y))])
    header = ["rows x labels", "splitter", "CPU s", "added MB", "avoidable empty pairs"]
    record(
        "sparse_labels", pd.DataFrame(rows, columns=header).set_index(header[0]), "sparse_labels"
    )


if __name__ == "__main__":
    main()
