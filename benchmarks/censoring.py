"""Regression when the top 30% of each training target is known only as a bound.

python -m benchmarks.censoring [SET ...]

The score is aRRMSE against the true values of a random quarter of the rows.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.cache import cached
from benchmarks.data import Split, standard_split
from benchmarks.record import as_typed, record
from sklearn_multix import MultixRegressor
from sklearn_multix.metrics import relative_root_mean_squared_error

CENSORED = 0.3


def versions(Y: np.ndarray) -> dict[str, np.ndarray]:
    limits = np.quantile(Y, 1 - CENSORED, axis=0)
    return {
        "Bounds dropped": np.where(limits < Y, np.nan, Y),
        "Bounds as values": np.minimum(Y, limits),
        "Bounds as bounds": np.where(limits < Y, np.char.mod(">%.17g", limits), Y.astype(object)),
        "Nothing censored": Y,
    }


def error(split: Split, y: np.ndarray) -> float:
    predicted = MultixRegressor(random_state=0).fit(split.X_train, y).predict(split.X_test)
    means = split.Y_train.mean(axis=0)
    return 100 * relative_root_mean_squared_error(split.Y_test, predicted, baseline=means)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["jura", "sarcos_4k"])
    rows = {}
    with threadpool_limits(1):
        for name in parser.parse_args().sets:
            split = standard_split(name, "regression")
            rows[name] = {
                title: cached(f"scores/censoring/{name}-{title}", partial(error, split, y))
                for title, y in versions(split.Y_train.astype(float)).items()
            }
    record("censoring", pd.DataFrame(rows).T.map("{:.1f}".format).rename_axis("aRRMSE"), as_typed())
