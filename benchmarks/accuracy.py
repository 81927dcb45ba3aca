"""Unknown labels and bags: the default estimators beside their peers, on one thread.

python -m benchmarks.accuracy [hidden bags] [--sets NAME ...] [--models NAME ...]

A killed run resumes. Delete benchmarks/.cache/scores after changing an estimator.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.cache import cached
from benchmarks.data import (
    BAG_SETS,
    HALF_HIDDEN_SETS,
    read,
    standard_split,
)
from benchmarks.protocol import OURS, Scores, score_model
from benchmarks.record import as_typed, record
from benchmarks.tables import beside_peers
from sklearn_multix import MultiInstanceCLB, MultixClassifier

# The set, the model, and its scores for a seed.
Runs = Iterator[tuple[str, str, Callable[[int], Scores]]]


def hidden() -> Runs:
    def score(model: str, name: str, seed: int) -> Scores:
        split = standard_split(name).hiding(0.5, seed)
        return score_model(model, f"{name}-50-hidden-{seed}", split, seed)

    for name in HALF_HIDDEN_SETS:
        for model in ("logistic BR", "LightGBM BR", "C2AE", "Column Bundle", "Blend"):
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
        models["Blend"] = lambda seed: MultixClassifier(random_state=seed)
        yield from _cross_validated(name, arrays["X"], arrays["Y"], 5 if multilabel else 10, models)


SECTIONS = {section.__name__: section for section in (hidden, bags)}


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
    if "Blend" in ours:
        table["CPU s, Blend"] = of("CPU s")["Blend"].map("{:.0f}".format)
    return table.fillna("").rename_axis("Micro-F1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {list(SECTIONS)}; all by default")
    parser.add_argument("--sets", nargs="+", help="only the sets whose names start with these")
    parser.add_argument("--models", nargs="+", help="only these")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    for section in options.sections or SECTIONS:
        rows = [
            {"set": name, "model": model, **score(seed)}
            for name, model, score in SECTIONS[section]()
            if name.startswith(tuple(options.sets or [""]))
            if model in (options.models or [model])
            for seed in range(options.seeds)
        ]
        if rows:
            record(section, summary(pd.DataFrame(rows)), as_typed())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
