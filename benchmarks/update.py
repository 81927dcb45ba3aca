"""Adding a tag from 40 known cells, and learning further rows, without the earlier ones.

python -m benchmarks.update [SET ...] [--models bundle blend] [--validation]

A model is fitted to half of the training rows, without every third of the commonest labels. Each of
those is then added from 40 rows of the other half, of which 10 have it.
"""

import argparse
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.cache import cached
from benchmarks.data import Split, standard_split
from benchmarks.record import as_typed, record
from benchmarks.tables import markdown
from sklearn_multix import ColumnBundleClassifier, MultixClassifier, update

SETS = ("scene", "yeast", "enron", "medical")
MODELS = {"bundle": ColumnBundleClassifier, "blend": MultixClassifier}
N_DRAWS = 3


def scores(name: str, kind: str, validation: bool) -> list[float]:
    split = standard_split(name)
    order = np.random.default_rng(0).permutation(len(split.Y_train))
    X, Y = split.X_train[order], split.Y_train[order]
    if validation:
        cut = 3 * len(Y) // 4
        split, X, Y = Split(None, Y, X[cut:], Y[cut:]), X[:cut], Y[:cut]
    first, later = np.array_split(np.arange(len(Y)), 2)
    common = np.argsort(-Y.sum(axis=0), kind="stable")[:12:3]
    new = [c for c in common if 10 <= Y[later, c].sum() <= len(later) - 30]
    old = np.setdiff1d(np.arange(Y.shape[1]), new)
    frame = pd.DataFrame(Y).rename(columns=str)
    model = cached(
        f"update/{kind}/{name}_{validation}",
        lambda: MODELS[kind](threshold="f1_micro", random_state=0).fit(
            X[first], frame.iloc[first, old]
        ),
    )

    def old_f1(fitted: Any) -> float:
        predicted = fitted.predict(split.X_test)[:, : len(old)]
        return f1_score(split.Y_test[:, old], predicted, average="micro")

    rng, ours, peers, after = np.random.default_rng(1), [], [], []
    for label in new:
        for draw in range(N_DRAWS):
            has = Y[later, label] == 1
            rows = np.r_[rng.choice(later[has], 10, False), rng.choice(later[~has], 30, False)]
            # The first draw also brings those rows' older tags, which are what could do harm.
            grown = update(model, X[rows], frame.iloc[rows, [*(old if draw == 0 else []), label]])
            steps = [] if sparse.issparse(X) else [StandardScaler()]
            peer = make_pipeline(*steps, LogisticRegression()).fit(X[rows], Y[rows, label])
            for found, fitted in ((ours, grown), (peers, peer)):
                ranking = fitted.predict_proba(split.X_test)[:, -1]
                found.append(average_precision_score(split.Y_test[:, label], ranking))
            after += [old_f1(grown)] if draw == 0 else []
    doubled = update(model, X[later], frame.iloc[later, old])
    return [np.mean(peers), np.mean(ours), old_f1(model), min(after), old_f1(doubled)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--validation", action="store_true", help="for design: no test rows")
    arguments = parser.parse_args()
    columns = ["New tag, logistic", "New tag, `update`", "Old tags", "At worst", "Rows doubled"]
    table = pd.DataFrame(columns=columns).rename_axis("Set and model")
    for name, kind in product(arguments.sets, arguments.models):
        found = scores(name, kind, arguments.validation)
        table.loc[f"{name}, {kind}"] = [f"{100 * value:.1f}" for value in found]
    if arguments.validation:
        print(markdown(table))
    else:
        record("updates", table, as_typed())


if __name__ == "__main__":
    main()
