"""Balance and time of ten stratified folds: python -m benchmarks.stratification [SET ...]"""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd
from iterstrat import ml_stratifiers
from sklearn.model_selection import KFold

from benchmarks.data import read
from benchmarks.record import as_typed, record
from sklearn_multix.model_selection import MultilabelStratifiedKFold

SETS = ("emotions", "yeast", "medical", "enron", "tmc2007_500", "bibtex", "delicious")
SPLITTERS = (KFold, ml_stratifiers.MultilabelStratifiedKFold, MultilabelStratifiedKFold)
N_FOLDS = 10
COLUMNS = {"Deviation": ".2f", "Empty pairs": ".1f", "Size spread": ".0f", "CPU s": ".2f"}


def measure(splitter: Any, Y: np.ndarray) -> list[float]:
    """Deviation of the counts, avoidable empty (fold, label) pairs, spread of sizes, seconds."""
    start = time.process_time()
    folds = [test for _, test in splitter.split(Y, Y)]
    seconds = time.process_time() - start
    sizes = np.array([len(test) for test in folds])
    counts = np.array([Y[test].sum(axis=0) for test in folds])
    totals = counts.sum(axis=0)
    deviation = np.abs(counts - np.outer(sizes / len(Y), totals)).mean()
    empty = (counts == 0).sum() - np.maximum(N_FOLDS - totals, 0).sum()
    return [deviation, empty, np.ptp(sizes), seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    table = pd.DataFrame(columns=list(COLUMNS)).rename_axis("Set")
    for name in arguments.sets:
        Y, seeds = read(name)["Y"].astype(int), range(arguments.seeds)
        runs = [
            [measure(splitter(n_splits=N_FOLDS, shuffle=True, random_state=s), Y) for s in seeds]
            for splitter in SPLITTERS
        ]
        table.loc[name] = [
            " / ".join(format(mean, spec) for mean in means)
            for means, spec in zip(np.mean(runs, axis=1).T, COLUMNS.values(), strict=True)
        ]
    record("stratification", table, as_typed())


if __name__ == "__main__":
    main()
