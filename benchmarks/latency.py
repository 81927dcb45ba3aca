"""The time for one row through a network, beside a scaler and a logistic regression.

python -m benchmarks.latency
"""

import timeit
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.data import standard_split
from benchmarks.record import as_typed, record
from sklearn_multix import C2AEClassifier, ColumnBundleClassifier, MultiInstanceCLB

SETS = ("emotions", "scene", "yeast", "enron")
NETWORKS = (ColumnBundleClassifier, C2AEClassifier, MultiInstanceCLB)


def milliseconds(models, row):
    """Time the models in turns, so that a slow spell of the machine falls on all of them."""
    calls = [partial(model.predict_proba, row) for model in models]
    return 1e3 * np.min([[timeit.timeit(c, number=20) for c in calls] for _ in range(60)], 0) / 20


def measure(name):
    split = standard_split(name)
    X, Y = split.X_train, split.Y_train
    peer = make_pipeline(StandardScaler(with_mean=not sparse.issparse(X)), LogisticRegression())
    networks = [network(max_epochs=3, random_state=0).fit(X, Y) for network in NETWORKS]
    unit, *times = milliseconds([peer.fit(X, Y[:, 0]), *networks], split.X_test[:1])
    return {"Pipeline": f"{unit:.2f}"} | {
        f"`{network.__name__}`": f"{own:.2f} ({own / unit:.1f})"
        for network, own in zip(NETWORKS, times, strict=True)
    }


if __name__ == "__main__":
    with threadpool_limits(1):
        table = {name: measure(name) for name in SETS}
    record("latency", pd.DataFrame(table).T.rename_axis("ms (Pipelines)"), as_typed())
