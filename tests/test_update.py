from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import sklearn_multix
from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    ColumnBundleRegressor,
    MultiInstanceCLB,
    MultixClassifier,
    update,
)
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.model_selection import TunedLabelThresholds

SMALL = {"hidden_size": 16, "n_members": 2, "max_epochs": 6, "n_bins": 0, "random_state": 0}
SMALL["learning_rate"] = 0.03
MODELS = {
    "bundle": lambda: ColumnBundleClassifier(views=[2, 2], threshold="f1_micro", **SMALL),
    "bags": lambda: MultiInstanceCLB(threshold=[0.4, 0.6], **SMALL),
    "c2ae": lambda: C2AEClassifier(label_recall=0.9, **SMALL),
    "blend": lambda: MultixClassifier(["kernel"], random_state=0),
}

X = np.random.default_rng(0).normal(size=(400, 4))
Y = pd.DataFrame(X > 0, columns=list("abcd")).astype(int)
OLD, FEW, TEST = np.s_[:200], np.s_[200:240], np.s_[240:]


@cache
def fitted(name):
    return MODELS[name]().fit(X[OLD], Y[OLD][["a", "b"]])


@pytest.mark.parametrize("name", MODELS)
def test_new_labels_are_added_by_name_and_the_old_ones_stay(name, tmp_path):
    model = fitted(name)
    before = model.predict_proba(X[TEST])
    grown = update(model, X[FEW], Y[FEW][["c"]])
    np.testing.assert_array_equal(grown.predict_proba(X[TEST])[:, :2], before)
    grown = update(grown, X[FEW], Y[FEW][["d", "b", "c"]])
    assert type(grown) is type(model) and grown.label_names_.tolist() == list("abcd")
    assert (roc_auc_score(Y[TEST], grown.predict_proba(X[TEST]), average=None) > 0.9).all()
    assert (grown.predict(X[TEST]) == Y[TEST]).mean().min() > 0.8
    assert grown.predict_proba(X[:1], known=[[1, -1, -1, 0]])[0, [0, 3]].tolist() == [1, 0]
    np.testing.assert_array_equal(model.predict_proba(X[TEST]), before)
    sklearn_multix.save(grown, tmp_path / "model")
    reopened = sklearn_multix.load(tmp_path / "model")
    np.testing.assert_array_equal(reopened.predict_proba(X), grown.predict_proba(X))


@pytest.mark.parametrize("name", ["bundle", "blend"])
def test_many_new_rows_outweigh_a_few_old_ones_but_keep_what_they_lack(name):
    model = MODELS[name]().set_params(views=None)
    model.fit(X[:60], Y[:60].assign(a=1 - Y.a))
    before = roc_auc_score(Y.b, model.predict_proba(X)[:, 1])
    p = update(model, X[60:], Y[60:][["a"]]).predict_proba(X)
    assert roc_auc_score(Y.a, p[:, 0]) > 0.9 and roc_auc_score(Y.b, p[:, 1]) > before - 0.05


def test_a_label_that_was_never_seen_is_learned_like_a_new_one():
    model = MODELS["blend"]().fit(X[OLD], Y[OLD].assign(c=0))
    grown = update(model, X[FEW], Y[FEW])
    assert roc_auc_score(Y[TEST].c, grown.predict_proba(X[TEST])[:, 2]) > 0.9
    assert grown.fit(X[OLD], Y[OLD][["a"]]).predict(X).shape == (400, 1)


def test_a_pipeline_keeps_its_vocabulary_and_takes_lists_of_tags():
    words = np.array(["late", "broken", "refund", "thanks"])
    texts = [" ".join(["ticket", *words[row > 0]]) for row in X]
    tags = pd.Series([list(Y.columns[row > 0]) for row in X])
    model = make_pipeline(TfidfVectorizer(), MODELS["blend"]()).fit(texts[OLD], Y[OLD][["b"]])
    grown = update(model, [f"{text} unheard" for text in texts[FEW]], tags[FEW])
    assert grown[0].vocabulary_ == model[0].vocabulary_
    assert (grown.predict(texts[TEST]) == Y[TEST][list("bacd")]).mean().min() > 0.9


def test_a_linear_blend_learns_from_any_number_of_batches_and_does_not_grow(tmp_path):
    rng = np.random.default_rng(0)
    words = sparse.random_array((1100, 60), density=0.1, random_state=rng, format="csr")
    tags = (words @ rng.normal(size=(60, 3)) > 0).astype(int)
    first = model = MultixClassifier(["linear"], random_state=0).fit(words[:60], tags[:60])
    for start in range(60, 600, 20):
        model = update(model, words[start : start + 20], tags[start : start + 20])
    before, after = (
        roc_auc_score(tags[600:], m.predict_proba(words[600:])) for m in (first, model)
    )
    assert after > before + 0.1
    sklearn_multix.save(first, tmp_path / "first")
    sklearn_multix.save(model, tmp_path / "last")
    assert (tmp_path / "last").stat().st_size < 1.2 * (tmp_path / "first").stat().st_size
    reopened = sklearn_multix.load(tmp_path / "last")
    np.testing.assert_array_equal(reopened.predict_proba(words), model.predict_proba(words))


def test_every_batch_counts_by_its_rows_until_the_blend_refuses_another():
    # Of a label that is 1 in all its rows, a batch can only learn the smoothed frequency.
    model = MODELS["blend"]().fit(X[OLD], Y[OLD][["a"]])
    total, n_rows = 200 * model.predict_proba(X[TEST]), 200
    for size in range(29, 9, -1):
        model = update(model, X[:size], np.ones((size, 1), int))
        total, n_rows = total + size * (size + 0.5) / (size + 1), n_rows + size
    np.testing.assert_allclose(model.predict_proba(X[TEST]), total / n_rows)
    with pytest.raises(ValueError, match=r"20 times.*Fit it again"):
        update(model, X[FEW], Y[FEW][["a"]])
    assert update(model, X[FEW], Y[FEW][["c"]]).label_names_.tolist() == ["a", "c"]


@pytest.mark.parametrize(
    ("n_rows", "groups", "message"), [(9, None, "got 9 row"), (30, [0] * 30, "in 1 group")]
)
def test_a_blend_refuses_rows_that_it_cannot_learn_but_a_network_learns_them(
    n_rows, groups, message
):
    rows, flipped = X[:n_rows], 1 - Y[:n_rows][["a", "b"]]
    with pytest.raises(ValueError, match=f"{message}.*Gather more rows"):
        update(fitted("blend"), rows, flipped, groups=groups)
    network = ColumnBundleClassifier(**SMALL).fit(X[OLD], Y[OLD][["a", "b"]])
    moved = update(network, rows, flipped).predict_proba(rows) - network.predict_proba(rows)
    assert (moved * (2 * flipped.to_numpy() - 1)).mean() > 0


@pytest.mark.parametrize("name", MODELS)
def test_rows_of_no_weight_or_no_known_label_change_nothing(name):
    expected = update(fitted(name), X[FEW], Y[FEW]).predict_proba(X)
    rows = np.r_[X[:30] * [100, 1, 100, 1], X[FEW]]
    weightless = update(fitted(name), rows, pd.concat([Y[:30], Y[FEW]]), [0] * 30 + [1] * 40)
    unknown = update(fitted(name), rows, pd.concat([0 * Y[:30] - 1, Y[FEW]]))
    np.testing.assert_array_equal(weightless.predict_proba(X), expected)
    np.testing.assert_array_equal(unknown.predict_proba(X), expected)


def test_later_cells_of_a_scarcely_known_label_count():
    scarce = Y[OLD].copy()
    scarce.loc[8:, ["c", "d"]] = -1
    model = ColumnBundleClassifier(**SMALL).fit(X[OLD], scarce)
    right, wrong = (
        update(model, X[FEW], y).predict_proba(X[TEST]) for y in (Y[FEW][["c"]], 1 - Y[FEW][["c"]])
    )
    assert roc_auc_score(Y[TEST].c, right[:, 2] - wrong[:, 2]) > 0.8
    before = model.predict_proba(X[TEST])
    assert roc_auc_score(Y[TEST].c, right[:, 2]) >= roc_auc_score(Y[TEST].c, before[:, 2]) > 0.9
    np.testing.assert_allclose(right[:, 3], before[:, 3])
    only_positives = update(model, X[FEW][:3], pd.DataFrame({"c": [1, 1, 1]}))
    assert only_positives.predict_proba(X[TEST])[:, 2].mean() > before[:, 2].mean()


def test_rows_of_no_weight_do_not_vouch_for_a_new_label():
    with pytest.raises(ValueError, match="'c' needs rows that have it"):
        update(fitted("blend"), X[FEW], Y[FEW], 1 - Y[FEW].c)
    with pytest.raises(ValueError, match="No row has both"):
        update(fitted("blend"), X[FEW], 0 * Y[FEW][["a"]] - 1)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("wild", [40, -9999, 1e30])
def test_a_wild_value_ruins_neither_a_new_label_nor_an_old_one(name, wild):
    rows = X[FEW].copy()
    rows[0] = wild
    clean, found = (
        roc_auc_score(Y[TEST], update(fitted(name), x, Y[FEW]).predict_proba(X[TEST]), average=None)
        for x in (X[FEW], rows)
    )
    assert (found > clean - 0.06).all()


@pytest.mark.parametrize("column", [2, 5, 29])
def test_a_wild_count_does_not_drown_the_words(column):
    words = 1.0 * (np.random.default_rng(0).random((400, 30)) < 0.2)
    words[:, 29], tags = 0, pd.DataFrame({"old": words[:, 0] > 0, "new": words[:, 2] > 0})
    model = MODELS["blend"]().fit(sparse.csr_array(words[OLD]), tags[OLD][["old"]])
    words[200, column] = 9999
    grown = update(model, sparse.csr_array(words[FEW]), tags[FEW][["new"]])
    found = grown.predict_proba(sparse.csr_array(words[TEST]))[:, 1]
    assert roc_auc_score(tags.new[TEST], found) > 0.95 and np.ptp(found) > 0.3


def test_a_regressor_learns_further_rows():
    y = X[:, 0] + X[:, 1] ** 2
    model = ColumnBundleRegressor(**SMALL).fit(X[:40], y[:40])
    assert update(model, X[40:300], y[40:300]).score(X, y) > model.score(X, y) + 0.1


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y.rename(columns={"a": "A "}), "'A ', and the model has 'a'"),
        (Y.assign(c=0), "'c' needs rows that have it and rows that do not"),
        (Y.to_numpy(), "added by name"),
        (Y[["c", "c"]], "two columns of the same name"),
    ],
)
def test_labels_that_cannot_be_matched_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        update(fitted("blend"), X, y)


def test_what_cannot_go_on_learning_says_what_to_do():
    with pytest.raises(ValueError, match="BinaryRelevance cannot be updated"):
        update(BinaryRelevance().fit(X, Y), X, Y)
    with pytest.raises(ValueError, match="Update its estimator_"):
        update(TunedLabelThresholds(BinaryRelevance(), cv=2).fit(X, Y), X, Y)
    with pytest.raises(ValueError, match="only update can train it further"):
        update(fitted("bundle"), X[FEW], Y[FEW][["c"]]).partial_fit(X, Y[["a", "b", "c"]])
