"""How often compare's 95% intervals hold the truth: python -m benchmarks.intervals [--runs N]

Each run draws 300 rows with 3 labels, and compares two linear models by micro F1 on 5 stratified
folds. A fitted model's true score is taken on 40,000 fresh rows, and a method's is the mean of
those over all runs. Rows are independent, or come in groups of 10 that share half their variance.
"""

import argparse
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator

from benchmarks.record import as_typed, record
from sklearn_multix import compare
from sklearn_multix.model_selection._split import make_folds

SLOPES = np.random.default_rng(0).normal(size=(8, 3)) / 2


class LeastSquares(BaseEstimator):
    """Quick enough to fit thousands of times. It sees only the first ``n_features``."""

    def __init__(self, n_features: int) -> None:
        self.n_features = n_features

    def fit(self, X: np.ndarray, Y: np.ndarray) -> Self:
        design = np.column_stack([X[:, : self.n_features], np.ones(len(X))])
        self.coef_ = np.linalg.lstsq(design, Y - 0.5, rcond=None)[0]
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return expit(X[:, : self.n_features] @ self.coef_[:-1] + self.coef_[-1])

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X[:, : self.n_features] @ self.coef_[:-1] + self.coef_[-1] > 0


MODELS = {"all": LeastSquares(8), "some": LeastSquares(6)}


def draw(n_rows: int, group_size: int, rng: np.random.Generator) -> tuple[Any, Any, Any]:
    groups = np.arange(n_rows) // group_size
    shared, own = rng.normal(size=(2, n_rows, 11)) / np.sqrt(2)
    X, noise = np.hsplit(shared[groups] + own, [8])
    return X, (X @ SLOPES + noise > 0.5).astype(int), groups if group_size > 1 else None


def f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    count = np.count_nonzero
    return 2 * count(truth & predicted) / (count(truth) + count(predicted))


def coverage(group_size: int, runs: int) -> dict[str, dict[str, str]]:
    rng = np.random.default_rng(group_size)
    fresh_X, fresh_Y, _ = draw(40_000, 1, rng)
    fresh_Y = fresh_Y == 1
    truths, found = [], {0: [], 20: []}
    for run in range(runs):
        X, Y, groups = draw(300, group_size, rng)
        folds = make_folds(5, X, Y, groups, run)
        first, second = (
            np.mean([f1(fresh_Y, model.fit(X[a], Y[a]).predict(fresh_X)) for a, _ in folds])
            for model in MODELS.values()
        )
        truths.append([first, first - second])
        for n_resamples, ends in found.items():
            options = {"cv": folds, "groups": groups, "random_state": run, "verbose": 0}
            result = compare(MODELS, X, Y, scoring="f1_micro", n_resamples=n_resamples, **options)
            score, gap = result.intervals().loc["all"], result.differences().iloc[0]
            sign = 1 if gap.model_a == "all" else -1
            ends.append([[score.low, score.high], sorted([sign * gap.low, sign * gap.high])])
    rows = {}
    for n_resamples, ends in found.items():
        low, high = np.moveaxis(ends, -1, 0)
        truth = truths if n_resamples else np.mean(truths, axis=0)
        held, widths = ((low <= truth) & (truth <= high)).mean(axis=0), (high - low).mean(axis=0)
        units = f"groups of {group_size}" if group_size > 1 else "independent rows"
        columns = ("Score covered", "Difference covered", "Score width", "Difference width")
        rows[f"{'bootstrap' if n_resamples else 'from folds'}, {units}"] = {
            column: f"{100 * value:.1f}"
            for column, value in zip(columns, (*held, *widths), strict=True)
        }
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    runs = parser.parse_args().runs
    table = pd.DataFrame(coverage(1, runs) | coverage(10, runs)).T
    record("intervals", table.rename_axis("95% interval"), as_typed())
