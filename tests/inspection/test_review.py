import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from bs4 import BeautifulSoup
from sklearn import metrics
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from sklearn_multix import (
    ColumnBundleClassifier,
    MultiInstanceCLB,
    MultixClassifier,
    MultixRegressor,
    update,
)
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.inspection import review

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 4))
Y = pd.DataFrame((X[:, :3] + rng.normal(size=(400, 3)) / 3 > 0.3) * 1, columns=[*"abc"])
WORDS = np.array(["refund", "crash", "parcel"])
TEXTS = [" ".join([*WORDS[row == 1], f"w{i % 17} v{i % 13}"]) for i, row in enumerate(Y.to_numpy())]
TINY = {"n_members": 1, "hidden_size": 8, "max_epochs": 2, "random_state": 0}


def test_a_polars_table_is_reviewed_as_one_of_pandas_is():
    table = pd.DataFrame(X, columns=[*"wxyz"]).assign(shop=WORDS[np.arange(400) % 3])
    model = MultixClassifier(["linear"], random_state=0).fit(table[:200], Y[:200])
    own, other = (review(model, t[200:], Y[200:]) for t in (table, pl.from_pandas(table)))
    assert own.rows["text"] and own.rows == other.rows


def test_the_tables_agree_with_scikit_learn_and_a_loop():
    model, y = BinaryRelevance().fit(X[:200], Y[:200]), Y[200:].assign(c=0)
    found, predicted = review(model, X[200:], y), model.predict(X[200:])
    table = pd.DataFrame(found.labels).set_index("label")
    *expected, positives = metrics.precision_recall_fscore_support(y, predicted, zero_division=0)
    assert np.allclose(
        table.loc[["a", "b"], ["precision", "recall", "f1"]].T, np.array(expected)[:, :2]
    )
    assert table.positives[[*"abc"]].tolist() == positives.tolist()
    assert table.f1[:2].is_monotonic_increasing and table.loc["c", "precision":].isna().all()
    assert found.f1_micro == pytest.approx(metrics.f1_score(y, predicted, average="micro"))
    answers = pd.DataFrame(predicted, y.index, y.columns)
    counts = {(a, b): ((y[a] > answers[a]) & (y[b] < answers[b])).sum() for a in y for b in y}
    listed = {(a, b): n for a, b, n in zip(*found.pairs.values(), strict=True)}
    assert listed == {pair: n for pair, n in counts.items() if n} and listed


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (MultixClassifier(["linear"], random_state=0), TEXTS),
        (make_pipeline(StandardScaler(), ColumnBundleClassifier(**TINY)), X),
        (MultiInstanceCLB(**TINY), list(X.reshape(400, 2, 2))),
        (BinaryRelevance(), X),
    ],
)
def test_a_model_tells_its_training_rows_from_new_ones(model, data):
    model = pickle.loads(pickle.dumps(model.fit(data[:300], Y[:300])))
    assert review(model, data[100:200], Y[100:200]).out_of_fold
    assert not review(model, data[300:], Y[300:]).out_of_fold


def test_rows_of_an_update_are_training_rows():
    model = MultixClassifier(["linear"], random_state=0).fit(X[:200], Y[:200])
    assert review(update(model, X[200:], Y[200:]), X[300:], Y[300:]).out_of_fold


def test_a_model_that_memorises_is_not_trusted_on_its_own_rows():
    model = KNeighborsClassifier(1).fit(X, Y)
    assert review(model, X, Y).f1_micro < 0.9
    assert (
        review(model, X, Y, cv=None).f1_micro == review(FrozenEstimator(model), X, Y).f1_micro == 1
    )


def test_flipped_cells_are_the_suspects_and_their_words_the_reasons():
    y, rows = Y.copy(), np.flatnonzero(Y.b == 1)[:3]
    y.loc[rows, "b"] = 0
    y.loc[np.flatnonzero(Y.b == 1)[3], "b"] = -1
    found = review(MultixClassifier(["linear"], random_state=0).fit(TEXTS, y), TEXTS, y)
    suspects, worst = pd.DataFrame(found.suspects), pd.DataFrame(found.rows)
    suspects, worst = suspects[:3], worst[:3]
    assert sorted(suspects.row) == sorted(worst.row) == rows.tolist()
    assert suspects[["label", "recorded", "suggested"]].drop_duplicates().values.tolist() == [
        ["b", 0, 1]
    ]
    assert [reasons[0][0] for reasons in worst.reasons] == ["crash"] * 3
    assert list(worst.text) == [TEXTS[row] for row in worst.row]


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC(), BinaryRelevance()])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes(model, n_classes):
    y = WORDS[X[:, :n_classes].argmax(axis=1)]
    row = (X[:, 0] - X[:, 1:n_classes].max(axis=1)).argmax()
    y[row] = "crash"
    found = review(model.fit(X, y), X, y, ids=[f"#{i}" for i in range(400)])
    first = [found.suspects[key][0] for key in ("row", "recorded", "suggested")]
    assert first == [f"#{row}", "crash", "refund"] and found.f1_micro > 0.9


def test_the_page_is_self_contained_and_text_stays_text(tmp_path):
    texts = [f"<script>alert(1)</script> {text}" for text in TEXTS]
    y = Y.set_axis(["<b>a", "b", "never"], axis=1).assign(never=0)
    y.iloc[0, 0] ^= 1
    found = review(MultixClassifier(["linear"], random_state=0), texts, y)
    assert found.to_html(tmp_path / "r.html", title="<i>é") == (tmp_path / "r.html").read_text(
        "utf-8"
    )
    page = BeautifulSoup(found.to_html(title="<i>é"), "html.parser")
    assert not page.find_all(["script", "b", "i", "link", "img"]) and page.h1.text == "<i>é"
    assert texts[0] in page.find(id="suspects").text and "<b>a" in page.find(id="rows").text
    last = page.find(id="labels").find_all("tr")[-1]
    assert [cell.text for cell in last.find_all("td")] == ["never", "0", "0", "", "", ""]
    assert "out of fold" in repr(found) and "<html" not in found._repr_html_()


def test_numbers_are_refused():
    with pytest.raises(ValueError, match="not continuous"):
        review(MultixRegressor(), X, X[:, 0])
