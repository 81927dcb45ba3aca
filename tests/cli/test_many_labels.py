"""``--top-k``, and the commands on labels that stay sparse."""

from pathlib import Path

import numpy as np
import pytest

import sklearn_multix
from sklearn_multix import metrics
from sklearn_multix._data import sparse_labels
from sklearn_multix.datasets import load
from sklearn_multix.files._streaming import sample
from tests.cli.files import TAGS, TINY, X, Y, numbers, table, tickets


def best_of(chances, k):
    """A literal top k of what ``--proba`` wrote."""
    rows = (sorted(row.items(), key=lambda pair: -pair[1])[:k] for _, row in chances.iterrows())
    return [[cell for pair in row for cell in pair] for row in rows]


@pytest.mark.parametrize(("k", "flags"), [(2, ""), (9, ""), (2, "--known")])
def test_top_k_lists_the_likeliest_tags(run, tagger, k, flags):
    tickets()[300:320].to_csv("a.csv", index=False)
    found = table(run(f"predict {tagger} a.csv --top-k {k} {flags}"))
    assert list(found)[:4] == ["tag_1", "probability_1", "tag_2", "probability_2"]
    assert found.to_numpy().tolist() == best_of(
        table(run(f"predict {tagger} a.csv --proba {flags}")), k
    )
    assert "Leave out --top-k" in run(f"predict {tagger} a.csv --top-k 1 --threshold 0.3", 1)


def test_top_k_of_classes_but_not_of_numbers(run):
    X.assign(y=TAGS[Y[:, :2].sum(axis=1)]).to_csv("a.csv", index=False)
    run("fit a.csv --labels y --model br -q -o m")
    chances = table(run("predict m a.csv --proba")).set_axis(TAGS, axis=1)
    found = table(run("predict m a.csv --top-k 2"))
    assert found.columns[0] == "class_1" and found.to_numpy().tolist() == best_of(chances, 2)
    run("fit a.csv --labels u --drop y --model MultixRegressor --set \"learners=['kernel']\" -o m")
    assert "--top-k ranks labels" in run("predict m a.csv --top-k 2", 1)


def test_sparse_labels_give_the_results_of_dense_ones(run, tagger, monkeypatch):
    frame = tickets()[300:400]
    frame.loc[300:304, "tags"] = "?"
    frame.to_csv("a.csv", index=False)
    Path("tree.csv").write_text("bug,technical\n")
    lines = [
        "describe a.csv --labels tags --blank absent",
        f"evaluate {tagger} a.csv --per-label --scoring f1_micro,roc_auc,precision_at_1,ndcg_at_2",
        f"next-to-label {tagger} a.csv",
        f"update {tagger} a.csv --hierarchy tree.csv -q -o m",
        "evaluate m a.csv --per-label --scoring hierarchical_f1",
    ]
    dense = [*map(run, lines)]
    monkeypatch.setattr(sparse_labels, "MANY_CELLS", 200)
    assert [*map(run, lines)] == dense and numbers(dense[1])["ndcg_at_2"][0] > 0.5


def test_thousands_of_labels_from_fit_to_predict(run, monkeypatch):
    # Each of 30 words has two labels. A chunk alone would be too small for a shortlist.
    words = np.arange(600) % 30
    lines = (f"{word},{5999 - word} {word}:1 {30 + row}:0.1" for row, word in enumerate(words))
    Path("a.svm").write_text("\n".join(["600 630 6000", *lines]))
    monkeypatch.setattr(sparse_labels, "_FEW_CELLS", 3_000_000)
    monkeypatch.setattr(sample, "_FEWEST_ROWS", 300)
    monkeypatch.setattr(sample, "_MOST_ROWS", 300)
    settings = "--set learning_rate=0.05 --set batch_size=32 --threshold f1_micro"
    run(f"fit a.svm --stream {TINY} {settings} -o m")
    assert sklearn_multix.load("m")[-1].shortlist_ == 64
    scores = numbers(run("evaluate m a.svm"))
    assert min(scores[name][0] for name in ("f1_micro", "precision_at_1", "ndcg_at_5")) > 0.95
    assert "roc_auc" not in scores
    X, Y = load("a.svm", return_X_y=True, sparse_labels=True)
    expected = metrics.log_loss(Y, sklearn_multix.load("m").predict_proba(X))
    found = numbers(run("evaluate m a.svm --scoring neg_log_loss"))
    assert found["neg_log_loss"][0] == pytest.approx(-expected, abs=1e-4)
    run("update m a.svm -q -o updated")
    assert numbers(run("evaluate updated a.svm"))["precision_at_1"][0] > 0.95
    best = table(run("predict m a.svm --top-k 2"))[["tag_1", "tag_2"]]
    assert (best.min(axis=1) == words).mean() > 0.95
    assert table(run("predict m a.svm --tags"))["tags"][1] == "1|5998"
    Path("b.svm").write_text("3:1")
    assert run("predict m b.svm").count(",") == 2 * 5999 and "--tags or --top-k" in run.err
