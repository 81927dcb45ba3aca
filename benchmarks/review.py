"""How many of the first 100 suspect labels are wrong, after 2% of all cells are flipped.

python -m benchmarks.review [SET ...]

Needs ``pip install cleanlab``, which ranks the same cells by its self-confidence score among those
that confident learning flags. It is given out-of-fold probabilities from logistic regression, as in
its tutorials, and also those of the blend.
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.cache import cached
from benchmarks.data import standard_split, text_split
from benchmarks.record import as_typed, record
from benchmarks.text import WORDS
from sklearn_multix import MultixClassifier
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.inspection import review
from sklearn_multix.model_selection import cross_val_predict

FLIPPED, FIRST = 0.02, 100


def by_cleanlab(model: Any, X: Any, Y: np.ndarray) -> tuple[np.ndarray, ...]:
    from cleanlab.multilabel_classification.filter import find_multilabel_issues_per_class

    chances = cross_val_predict(model, X, Y, method="predict_proba")
    tags = [np.flatnonzero(row).tolist() for row in Y]
    flagged = find_multilabel_issues_per_class(tags, chances, n_jobs=1)
    order = np.argsort(-(np.abs(Y - chances) + flagged), axis=None)
    return np.unravel_index(order[:FIRST], Y.shape)


def by_review(model: Any, X: Any, Y: np.ndarray) -> tuple[np.ndarray, ...]:
    found = review(model, X, Y, top_k=FIRST).suspects
    return np.array(found["row"]), np.array(found["label"])


def precisions(name: str) -> dict[str, int]:
    is_text = name == "reuters21578"
    split = text_split(name) if is_text else standard_split(name)
    X, flipped = split.X_train, np.random.default_rng(0).random(split.Y_train.shape) < FLIPPED
    Y = split.Y_train ^ flipped
    features = (clone(WORDS) if is_text else StandardScaler()).fit_transform(X)
    logistic = BinaryRelevance(LogisticRegression(solver="liblinear", C=10 if is_text else 1))
    blend = MultixClassifier(random_state=0)
    methods = {
        "cleanlab, logistic": partial(by_cleanlab, logistic, features),
        "review, logistic": partial(by_review, logistic, features),
        "cleanlab, blend": partial(by_cleanlab, blend, features if is_text else X),
        "review, blend": partial(by_review, blend, features if is_text else X),
    }
    return {
        title: int(flipped[cached(f"scores/review/{name}-{title}", partial(find, Y))].sum())
        for title, find in methods.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["yeast", "reuters21578"])
    with threadpool_limits(1):
        table = pd.DataFrame({name: precisions(name) for name in parser.parse_args().sets})
    record("review", table.T.rename_axis("Flipped among the first 100"), as_typed())
