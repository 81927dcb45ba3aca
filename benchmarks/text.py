"""The command line's default on raw text, against LinearSVC on sublinear TF-IDF.

python -m benchmarks.text [--rows N] [SET ...]
"""

import argparse
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import sklearn_multix
from benchmarks.cache import cached
from benchmarks.data import DATA
from benchmarks.record import as_typed, record
from sklearn_multix import cli

WORDS = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
CHARACTERS = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=3, sublinear_tf=True)


def _margins(vectorizer, texts, Y, new_texts):
    X, X_new = vectorizer.fit_transform(texts), vectorizer.transform(new_texts)
    absent = np.full(len(new_texts), -np.inf)
    return np.column_stack(
        [
            LinearSVC(C=0.3).fit(X, y).decision_function(X_new) if y.any() else absent
            for y in Y.values.T
        ]
    )


def linear_svc(vectorizer, train, test):
    Y = train.tags.str.get_dummies("|")
    held_out = np.random.default_rng(0).permutation(len(Y)) < len(Y) // 8
    scores = _margins(vectorizer, train.text[~held_out], Y[~held_out], train.text[held_out])
    cuts = np.linspace(-1, 0.5, 61)
    cut = max(cuts, key=lambda cut: f1_score(Y[held_out], scores > cut, average="micro"))
    return pd.DataFrame(_margins(vectorizer, train.text, Y, test.text) > cut, columns=Y.columns)


def command_line(train, test):
    with TemporaryDirectory() as folder:
        table, path = Path(folder, "train.csv"), Path(folder, "model.multix")
        train[["text", "tags"]].to_csv(table, index=False)
        assert cli.main(["fit", str(table), "--labels", "tags", "-o", str(path), "-q"]) == 0
        model = sklearn_multix.load(path)
    return pd.DataFrame(model.predict(test[["text"]]), columns=model[-1].label_names_)


MODELS = {
    "LinearSVC, words": partial(linear_svc, WORDS),
    "LinearSVC, words and characters": partial(linear_svc, make_union(WORDS, CHARACTERS)),
    "sklearn-multix fit": command_line,
}


def score(name, model, n_rows):
    table = pd.read_csv(DATA / "text" / f"{name}.csv.gz", keep_default_na=False)
    train, test = (table[table.split == part] for part in ("train", "test"))
    train = train.sample(n_rows, random_state=0) if n_rows else train
    start = time.process_time()
    predicted = model(train, test)
    seconds = time.process_time() - start
    # A tag that the training rows lack counts as missed.
    truth, predicted = test.tags.str.get_dummies("|").align(predicted, axis=1, fill_value=0)
    predicted = predicted.astype(int)
    return f"{100 * f1_score(truth, predicted, average='micro'):.1f} ({seconds:.0f} s)"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["goemotions", "reuters21578"])
    parser.add_argument("--rows", type=int, help="train on a random sample; test on every test row")
    args = parser.parse_args()
    size = f"_{args.rows}" if args.rows else ""
    with threadpool_limits(1):
        results = {
            name: {
                title: cached(f"text/{title}/{name}{size}", partial(score, name, model, args.rows))
                for title, model in MODELS.items()
            }
            for name in args.sets
        }
    table = pd.DataFrame(results).T.rename_axis("Micro-F1 (CPU s)")
    record("text", table, as_typed())
