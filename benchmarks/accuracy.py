"""The default estimators against their classical peers, on one thread. A killed run resumes.

python -m benchmarks.accuracy [labels hidden bags views untuned] [--sets NAME ...] [--seeds 3]
    [--models NAME ...]

Delete benchmarks/.cache/scores after changing an estimator; the peers' fits are kept apart.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.cache import cached
from benchmarks.data import (
    ALL_LABEL_SETS,
    BAG_SETS,
    HALF_HIDDEN_SETS,
    read,
    standard_split,
)
from benchmarks.peers import KERNEL_RIDGE, PEERS
from benchmarks.protocol import NETWORKS, OURS, Scores, score_model
from benchmarks.tables import markdown
from sklearn_multix import ColumnBundleClassifier, MultiInstanceCLB, MultixClassifier

# No default was chosen with these in sight.
UNTUNED_SETS = {"corel5k_499": "views", "imdb_genres": "multilabel"}

# The set, the model, and its scores for a seed.
Runs = Iterator[tuple[str, str, Callable[[int], Scores]]]


def _label_runs(name: str, models: list[str], folder: str = "multilabel") -> Runs:
    split = standard_split(name, folder)
    for model in models:
        yield name, model, partial(score_model, model, name, split)


def labels() -> Runs:
    for name in ALL_LABEL_SETS:
        yield from _label_runs(name, [*PEERS, KERNEL_RIDGE, *OURS])


def untuned() -> Runs:
    for name, folder in UNTUNED_SETS.items():
        yield from _label_runs(name, ["logistic BR", "LightGBM BR", *NETWORKS], folder)


def hidden() -> Runs:
    def score(model: str, name: str, percent: int, seed: int) -> Scores:
        split = standard_split(name).hiding(percent / 100, seed)
        return score_model(model, f"{name}-{percent}-hidden-{seed}", split, seed)

    for name, percent in [*((name, 50) for name in HALF_HIDDEN_SETS), ("yeast", 30)]:
        for model in ("logistic BR", "LightGBM BR", *NETWORKS):
            yield f"{name}, {percent}% hidden", model, partial(score, model, name, percent)


def _summarise(bags: list[np.ndarray]) -> np.ndarray:
    return np.array([np.r_[bag.mean(0), bag.min(0), bag.max(0)] for bag in bags])


def _cross_validated(name: str, X: Any, y: np.ndarray, n_folds: int, models: dict) -> Runs:
    folds = (StratifiedKFold if y.ndim == 1 else KFold)(n_folds, shuffle=True, random_state=0)
    metric = accuracy_score if y.ndim == 1 else partial(f1_score, average="micro")

    def scoring(fitted: Any, X: Any, y: np.ndarray) -> float:
        return 100 * metric(y, fitted.predict(X))

    def score(model: str, seed: int) -> Scores:
        run = partial(cross_val_score, cv=folds, scoring=scoring, error_score="raise")
        key = f"scores/{model}/{name}-{seed}"
        return cached(key, lambda: {"score": run(models[model](seed), X, y).mean()})

    for model in models:
        yield name, model, partial(score, model)


def _classics(first_step: Any, multilabel: bool) -> dict[str, Callable[[int], Any]]:
    svm = OneVsRestClassifier(SVC(C=10)) if multilabel else SVC(C=10)
    return {
        "extra trees": lambda seed: make_pipeline(
            first_step, ExtraTreesClassifier(200, random_state=seed)
        ),
        "RBF SVM": lambda seed: make_pipeline(first_step, StandardScaler(), svm),
    }


def bags() -> Runs:
    for name in BAG_SETS:
        arrays = read(name, "bags")
        multilabel = arrays["Y"].ndim == 2
        models = _classics(FunctionTransformer(_summarise), multilabel)
        models["MultiInstanceCLB"] = lambda seed: MultiInstanceCLB(random_state=seed)
        models["Multix"] = lambda seed: MultixClassifier(random_state=seed)
        yield from _cross_validated(name, arrays["X"], arrays["Y"], 5 if multilabel else 10, models)


def views() -> Runs:
    arrays = read("mfeat", "views")
    X, y, widths = arrays["X"], arrays["Y"], arrays["view_sizes"].tolist()
    models = _classics(SimpleImputer(), multilabel=False)
    models["Column Bundle"] = lambda seed: ColumnBundleClassifier(views=widths, random_state=seed)
    yield from _cross_validated("mfeat", X, y, 5, models)
    absent = np.random.default_rng(0).random((len(X), len(widths))) < 1 / 3
    absent[absent.all(axis=1), 0] = False
    gappy = np.where(np.repeat(absent, widths, axis=1), np.nan, X)
    yield from _cross_validated("mfeat, a third of views absent", gappy, y, 5, models)


SECTIONS = {section.__name__: section for section in (labels, hidden, bags, views, untuned)}


def report(results: pd.DataFrame) -> None:
    """Mean ± standard deviation over seeds of the first measure, and means over sets of all."""
    measure = results.columns[3]
    by_seed = results.groupby(["set", "model"], sort=False)[measure]
    means, spreads = (by_seed.agg(how).unstack(sort=False) for how in ("mean", "std"))
    table = means.map("{:.1f}".format) + spreads.map(" ± {:.1f}".format).replace(" ± nan", "")
    best_peer = means.drop(columns=[*OURS, "MultiInstanceCLB"], errors="ignore").max(axis=1)
    table["best peer"] = best_peer.map("{:.1f}".format)
    table.loc["mean"] = [f"{mean:.2f}" for mean in (*means.mean(), best_peer.mean())]
    print(f"{measure}\n\n{markdown(table)}\n")
    if len(results.columns) > 4:
        by_set = results.drop(columns="seed").groupby(["model", "set"], sort=False).mean()
        print(markdown(by_set.groupby("model", sort=False).mean().map("{:.2f}".format)), "\n")
        for other in ("ROC AUC", "CPU s"):
            table = by_set[other].unstack("model", sort=False).map("{:.1f}".format)
            print(f"{other}\n\n{markdown(table)}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {list(SECTIONS)}; all by default")
    parser.add_argument("--sets", nargs="+", help="only the sets whose names start with these")
    parser.add_argument("--models", nargs="+", help="only these")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for section in options.sections or SECTIONS:
        rows = [
            {"set": name, "model": model, "seed": seed, **score(seed)}
            for name, model, score in SECTIONS[section]()
            if name.startswith(tuple(options.sets or [""]))
            if model in (options.models or [model])
            for seed in range(options.seeds)
        ]
        if rows:
            print(f"## {section}\n")
            report(pd.DataFrame(rows))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
