"""Completing a half-hidden label matrix, against two per-label logistic models.

python -m benchmarks.completion [SET ...] [--validation]

Gives the micro average precision on the hidden cells, and then the AUC with which
``suspect_labels`` and ``instance_scores`` find flipped cells and responsible instances.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.data import read
from benchmarks.record import as_typed, record
from benchmarks.tables import markdown
from sklearn_multix import ColumnBundleClassifier, MultiInstanceCLB, complete_labels, suspect_labels

SETS = ("yeast", "enron", "bibtex")
# How a known 1 and a known 0 enter the reference. Larger codes are penalised less than features.
CODINGS = [(1, -1), (3, 0), (3, -1)]
FLIPPED = 0.02
# Fewer than the default, since completion fits the network five times.
N_MEMBERS = 2


def logistic(X: Any, Y: np.ndarray, C: float, codes: tuple[int, int] | None) -> np.ndarray:
    """One model a label. With ``codes`` for a known 1 and a known 0, it reads the other labels."""
    context = None if codes is None else np.select([Y == 1, Y == 0], codes).astype(np.float32)
    probabilities = np.empty(Y.shape)
    for label, y in enumerate(Y.T):
        inputs, known = X, y >= 0
        if context is not None:
            parts = [X, np.delete(context, label, axis=1)]
            inputs = sparse.hstack(parts, format="csr") if sparse.issparse(X) else np.hstack(parts)
        if len(np.unique(y[known])) < 2:
            probabilities[:, label] = (y[known].sum() + 0.5) / (known.sum() + 1)
        else:
            model = LogisticRegression(C=C, max_iter=1000).fit(inputs[known], y[known])
            probabilities[:, label] = model.predict_proba(inputs)[:, 1]
    return probabilities


def tuned_logistic(X: Any, Y: np.ndarray, codings: list[Any]) -> np.ndarray:
    """The penalty and the coding that do best on a seventh of the known cells, refitted."""
    held_out = (Y >= 0) & (np.random.default_rng(1).random(Y.shape) < 1 / 7)
    rest = np.where(held_out, -1, Y)

    def precision(C: float, codes: Any) -> float:
        return average_precision_score(Y[held_out], logistic(X, rest, C, codes)[held_out])

    scores = {(0.3, codes): precision(0.3, codes) for codes in codings}
    _, codes = max(scores, key=scores.__getitem__)
    scores |= {(C, codes): precision(C, codes) for C in (0.1, 1.0)}
    return logistic(X, Y, *max(scores, key=scores.__getitem__))


METHODS: dict[str, Callable[[Any, np.ndarray], np.ndarray]] = {
    "Logistic, features": lambda X, Y: tuned_logistic(X, Y, [None]),
    "Logistic, features and known labels": lambda X, Y: tuned_logistic(X, Y, CODINGS),
    "`complete_labels`, logistic": lambda X, Y: complete_labels(
        LogisticRegression(max_iter=1000), X, Y
    ),
    "`complete_labels`, Column Bundle": lambda X, Y: complete_labels(
        ColumnBundleClassifier(n_members=N_MEMBERS, random_state=0), X, Y
    ),
    "Column Bundle, `known=`": lambda X, Y: (
        ColumnBundleClassifier(random_state=0).fit(X, Y).predict_proba(X, known=Y)
    ),
}


def completion_scores(name: str, validation: bool) -> list[str]:
    arrays = read(name)
    X, Y = arrays["X"], arrays["Y"].astype(np.int8)
    draws = np.random.default_rng(0).random(Y.shape)
    scored = (draws >= 0.5) & (draws < 0.575) if validation else draws < 0.5
    partial = np.where(scored | (draws < 0.5), -1, Y)
    cells = []
    for method in METHODS.values():
        start = time.process_time()
        precision = average_precision_score(Y[scored], method(X, partial)[scored])
        cells.append(f"{100 * precision:.1f} ({time.process_time() - start:.0f} s)")
    return cells


def suspect_scores(name: str) -> dict[str, str]:
    arrays = read(name)
    flipped = np.random.default_rng(0).random(arrays["Y"].shape) < FLIPPED
    noisy = np.where(flipped, 1 - arrays["Y"], arrays["Y"])
    found = suspect_labels(LogisticRegression(max_iter=1000), arrays["X"], noisy, top_k=None)
    wrong = flipped[found.row, found.column]
    return {
        "ROC AUC for the flipped cells": f"{100 * roc_auc_score(wrong, found.doubt):.1f}",
        "Flipped among the first 100": str(wrong[:100].sum()),
    }


def instance_auc(smallest: int, largest: int, n_bags: int = 600) -> float:
    """Mean AUC over the digits. Training and test bags are drawn from separate images."""
    X, digits = load_digits(return_X_y=True)
    tags, rng = np.eye(10, dtype=int)[digits], np.random.default_rng(0)
    train, test = (
        [rng.choice(images, size) for size in rng.integers(smallest, largest + 1, n_bags)]
        for images in np.array_split(rng.permutation(len(X)), 2)
    )
    model = MultiInstanceCLB(n_members=N_MEMBERS, random_state=0)
    model.fit([X[bag] for bag in train], np.array([tags[bag].max(axis=0) for bag in train]))
    scores = model.instance_scores([X[bag] for bag in test])
    return roc_auc_score(tags[np.concatenate(test)], np.concatenate(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="*", default=SETS, help=f"default: {' '.join(SETS)}")
    parser.add_argument(
        "--validation",
        action="store_true",
        help="for design: hide 15%% of the known cells too, and score only those",
    )
    arguments = parser.parse_args()
    cells = {name: completion_scores(name, arguments.validation) for name in arguments.sets}
    table = pd.DataFrame(cells, index=list(METHODS))
    if arguments.validation:
        print(markdown(table))
        return
    record("completion", table.rename_axis("Average precision (CPU s)"), as_typed())
    suspects = pd.DataFrame({name: suspect_scores(name) for name in arguments.sets})
    record("suspect_labels", suspects.rename_axis("`suspect_labels`"), as_typed())
    areas = {f"{a} to {b}": f"{100 * instance_auc(a, b):.1f}" for a, b in [(1, 5), (5, 15)]}
    table = pd.DataFrame({"ROC AUC of `instance_scores`": areas})
    record("instance_scores", table.rename_axis("Images in a bag"), as_typed())


if __name__ == "__main__":
    main()
