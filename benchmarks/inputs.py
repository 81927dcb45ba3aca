"""Absent views, missing values and categories: ``python -m benchmarks.inputs [views gaps]``."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.cache import cached
from benchmarks.data import Split, read, standard_split
from benchmarks.record import as_typed, record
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
        "`view_dropout=0`": partial(from_one_fit, ColumnBundleClassifier(view_dropout=0)),
        "Column Bundle": partial(from_one_fit, ColumnBundleClassifier()),
        "Multix": partial(from_one_fit, MultixClassifier()),
        "logistic, refitted": refitted,
    }
    found = {model: cached(f"inputs/{name}/{model}/{seed}", run) for model, run in runs.items()}
    return pd.DataFrame(found).map(_summary, y=split.Y_test).rename_axis(name)


def _spoilt(split: Split, seed: int) -> Iterator[tuple[str, Any]]:
    """The training rows and then the test rows, in each condition."""
    X, Y = np.vstack([split.X_train, split.X_test]), np.vstack([split.Y_train, split.Y_test])
    rng = np.random.default_rng(seed)
    draws, is_test = rng.random(X.shape), np.arange(len(X)) >= len(split.X_train)
    yield "a fifth missing at random", np.where(draws < 0.2, np.nan, X)
    yield "that, at prediction only", np.where((draws < 0.2) & is_test[:, None], np.nan, X)
    rates = np.full(X.shape, 0.2)
    rates[:, : Y.shape[1]] += 0.4 * Y
    yield "each label raises one column's gaps to 60%", np.where(draws < rates, np.nan, X)
    table = pd.DataFrame(X).add_prefix("x")
    for column in table.columns[::3]:
        table[column] = pd.qcut(table[column].rank(method="first"), 5, rng.permutation([*"abcde"]))
    yield "every third column as five categories", table


def gaps(name: str, seed: int) -> pd.DataFrame:
    """Micro average precision."""
    split = standard_split(name)
    Y, n_train = split.Y_train, len(split.Y_train)

    def boosted(X: Any) -> np.ndarray:
        model = HistGradientBoostingClassifier(random_state=seed)
        return np.column_stack(
            [model.fit(X[:n_train], y).predict_proba(X[n_train:])[:, 1] for y in Y.T]
        )

    def ours(kind: type, X: Any) -> np.ndarray:
        return kind(random_state=seed).fit(X[:n_train], Y).predict_proba(X[n_train:])

    models: dict[str, Callable] = {
        "HistGradientBoosting": boosted,
        "Column Bundle": partial(ours, ColumnBundleClassifier),
        "Multix": partial(ours, MultixClassifier),
    }
    table = pd.DataFrame(columns=list(models)).rename_axis(name)
    for condition, X in _spoilt(split, seed):
        for model, run in models.items():
            found = cached(f"inputs/{name}/{condition}/{model}/{seed}", partial(run, X))
            precision = average_precision_score(split.Y_test, found, average="micro")
            table.loc[condition, model] = f"{100 * precision:.1f}"
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["views", "gaps"])
    parser.add_argument("--view-set", default="mfeat")
    parser.add_argument("--label-set", default="emotions")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if "views" in options.tables:
        record("one_view", absent_views(options.view_set, options.seed), as_typed())
    if "gaps" in options.tables:
        record("gaps", gaps(options.label_set, options.seed), as_typed())


if __name__ == "__main__":
    main()
