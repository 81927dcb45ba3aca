"""Models that are fitted to all views, and then shown one: ``python -m benchmarks.views``."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.cache import cached
from benchmarks.data import read, standard_split
from benchmarks.record import record
from sklearn_multix import ColumnBundleClassifier, MultixClassifier


def _summary(probabilities: np.ndarray, y: np.ndarray) -> str:
    accuracy, confidence = (probabilities.argmax(1) == y).mean(), probabilities.max(1).mean()
    return f"{100 * accuracy:.1f} / {100 * confidence:.0f}"


def absent_views(name: str, seed: int) -> pd.DataFrame:
    """Accuracy and mean confidence, from all views and from each alone."""
    arrays, split = read(name, "views"), standard_split(name, "views")
    widths, names = arrays["view_sizes"].tolist(), arrays["view_names"].tolist()
    train, test = (X.toarray() if sparse.issparse(X) else X for X in (split.X_train, split.X_test))
    kept = {"all views": np.ones(sum(widths), dtype=bool)}
    kept |= {view: np.repeat(names, widths) == view for view in names}

    def from_one_fit(model: Any) -> dict[str, np.ndarray]:
        model.set_params(views=widths, random_state=seed).fit(train, split.Y_train)
        return {view: model.predict_proba(np.where(k, test, np.nan)) for view, k in kept.items()}

    def refitted() -> dict[str, np.ndarray]:
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
        return {
            view: model.fit(train[:, k], split.Y_train).predict_proba(test[:, k])
            for view, k in kept.items()
        }

    runs = {
        "Column Bundle": partial(from_one_fit, ColumnBundleClassifier()),
        "Blend": partial(from_one_fit, MultixClassifier()),
        "Logistic, refitted": refitted,
    }
    found = {key: cached(f"scores/views/{name}-{key}-{seed}", run) for key, run in runs.items()}
    return pd.DataFrame(found).map(_summary, y=split.Y_test).rename_axis(name)


if __name__ == "__main__":
    record("one_view", absent_views("mfeat", 0), "views")
