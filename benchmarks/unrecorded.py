"""Training with half of the true labels unrecorded, with and without ``label_recall``.

python -m benchmarks.unrecorded [--rows N]

A Column Bundle on the TF-IDF of goemotions' words, scored on its whole test labels.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, log_loss

from benchmarks.data import DATA
from benchmarks.record import as_typed, record
from sklearn_multix import ColumnBundleClassifier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=10_000, help="training rows (default: 10000)")
    rows = slice(parser.parse_args().rows)
    table = pd.read_csv(DATA / "text" / "goemotions.csv.gz", keep_default_na=False)
    tags = table.tags.str.get_dummies("|")
    train, test = table[table.split == "train"][rows], table[table.split == "test"]
    words = TfidfVectorizer(sublinear_tf=True, min_df=2)
    X, X_test = words.fit_transform(train.text), words.transform(test.text)
    Y, truth = tags.loc[train.index].to_numpy(), tags.loc[test.index].to_numpy()
    recorded = Y * (np.random.default_rng(0).random(Y.shape) < 0.5)
    runs = {"all": (Y, None), "half": (recorded, None), "half, `label_recall=0.5`": (recorded, 0.5)}
    found = pd.DataFrame(columns=["Tuned micro-F1", "At 0.5", "Labels expected / true", "Log loss"])
    for name, (labels, recall) in runs.items():
        model = ColumnBundleClassifier(threshold="f1_micro", label_recall=recall, random_state=0)
        p = model.fit(X, labels).predict_proba(X_test)
        tuned, fixed = (
            100 * f1_score(truth, p > cut, average="micro") for cut in (model.thresholds_, 0.5)
        )
        ratio, loss = p.sum() / truth.sum(), log_loss(truth.ravel(), p.ravel())
        found.loc[name] = [f"{tuned:.1f}", f"{fixed:.1f}", f"{ratio:.2f}", f"{loss:.4f}"]
    record("unrecorded", found.rename_axis("Labels recorded"), as_typed())


if __name__ == "__main__":
    main()
