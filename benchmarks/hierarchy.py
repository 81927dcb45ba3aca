"""MultixClassifier on label hierarchies: python -m benchmarks.hierarchy [SET ...]

AU(PRC) is the micro average precision on each set's own test rows. C-HMCNN's figures (Giunchiglia
and Lukasiewicz, 2020) are as later papers report them, and are not rerun.
"""

import argparse
import time
from functools import partial

import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.cache import cached
from benchmarks.data import read, standard_split
from benchmarks.record import as_typed, record
from sklearn_multix import MultixClassifier

C_HMCNN = {"cellcycle_fun": 25.5, "eisen_fun": 30.6, "enron_hmc": 75.6, "imclef07a": 95.6}


def measure(name: str) -> dict[str, str]:
    split, edges = standard_split(name, "hierarchy"), read(name, "hierarchy")["parents"]
    children, parents = edges.T
    hierarchy = {child: parents[children == child].tolist() for child in children.tolist()}
    start = time.process_time()
    model = MultixClassifier(hierarchy=hierarchy, random_state=0).fit(split.X_train, split.Y_train)
    seconds, found = time.process_time() - start, model.predict_proba(split.X_test)
    area = average_precision_score(split.Y_test.ravel(), found.ravel())
    return {
        "C-HMCNN, as published": f"{C_HMCNN[name]:.1f}",
        "Blend": f"{100 * area:.1f}",
        "Children above their parent": str((found[:, children] > found[:, parents]).sum()),
        "CPU s": f"{seconds:.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(C_HMCNN))
    rows = {s: cached(f"hierarchy/{s}", partial(measure, s)) for s in parser.parse_args().sets}
    record("hierarchies", pd.DataFrame(rows).T.rename_axis("Set"), as_typed())


if __name__ == "__main__":
    main()
