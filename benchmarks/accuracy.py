"""The default estimators against their classical peers, on one thread. A killed run resumes.

python -m benchmarks.accuracy [untuned labels hidden bags views] [--sets NAME ...] [--seeds 1]
    [--models NAME ...] [--all]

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
    Split,
    read,
    standard_split,
)
from benchmarks.peers import KERNEL_RIDGE, PEERS
from benchmarks.protocol import OURS, Scores, score_model
from benchmarks.record import as_typed, record
from benchmarks.tables import beside_peers
from benchmarks.untuned import UNTUNED_SETS, untuned_split
from sklearn_multix import ColumnBundleClassifier, MultiInstanceCLB, MultixClassifier

_SMALL = ("flags", "foodtruck", "emotions", "genbase", "medical", "thyroid")
# The sets that each slow peer runs on, unless --all is given.
ONLY_ON = {
    "untuned": {
        "LightGBM BR": ("sider_300", "movies", "imdb_genres", "imclef07a"),
        "CatBoost": ("sider_300", "movies", "imdb_genres"),
        "TabM": ("sider_300",),
    },
    "labels": {
        "LightGBM BR": _SMALL,
        "BOOMER": _SMALL,
        "CatBoost": ("flags", "foodtruck"),
        "TabM": ("genbase",),
        "MLPClassifier": (),
    },
}

# The set, the model, and its scores for a seed.
Runs = Iterator[tuple[str, str, Callable[[int], Scores]]]


def _label_runs(name: str, task: str, split: Split) -> Runs:
    for model in (*PEERS, KERNEL_RIDGE, "Column Bundle", "Multix"):
        yield name, model, partial(score_model, model, task, split)


def untuned() -> Runs:
    for name in UNTUNED_SETS:
        yield from _label_runs(name, f"{name}-sample", untuned_split(name))


def labels() -> Runs:
    for name in ALL_LABEL_SETS:
        yield from _label_runs(name, name, standard_split(name))


def hidden() -> Runs:
    def score(model: str, name: str, seed: int) -> Scores:
        split = standard_split(name).hiding(0.5, seed)
        return score_model(model, f"{name}-50-hidden-{seed}", split, seed)

    for name in HALF_HIDDEN_SETS:
        for model in ("logistic BR", "LightGBM BR", "C2AE", "Column Bundle", "Multix"):
            yield name, model, partial(score, model, name)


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


SECTIONS = {section.__name__: section for section in (untuned, labels, hidden, bags, views)}


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds. A score of label matrices comes with ROC AUC and the blend's time."""
    means = results.groupby(["set", "model"], sort=False).mean()
    sets, models = results["set"].unique(), results["model"].unique()
    ours = [model for model in models if model in (*OURS, "MultiInstanceCLB")]

    def of(measure: str) -> pd.DataFrame:
        return means[measure].unstack().loc[sets, models].dropna(axis=1, how="all")

    if "score" in means:
        return beside_peers(of("score"), ours).rename_axis("Set")
    table = beside_peers(of("micro-F1"), ours)
    table.loc["mean ROC AUC"] = beside_peers(of("ROC AUC"), ours).loc["mean"]
    if "Multix" in ours:
        table["CPU s, Multix"] = of("CPU s")["Multix"].map("{:.0f}".format)
    return table.fillna("").rename_axis("Micro-F1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {list(SECTIONS)}; all by default")
    parser.add_argument("--sets", nargs="+", help="only the sets whose names start with these")
    parser.add_argument("--models", nargs="+", help="only these")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--all", action="store_true", help="with the runs that take hours")
    options = parser.parse_args()
    for section in options.sections or SECTIONS:
        rows = [
            {"set": name, "model": model, **score(seed)}
            for name, model, score in SECTIONS[section]()
            if name.startswith(tuple(options.sets or [""]))
            if model in (options.models or [model])
            if options.all or name in ONLY_ON.get(section, {}).get(model, [name])
            for seed in range(options.seeds)
        ]
        if rows:
            record(section, summary(pd.DataFrame(rows)), as_typed())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
