"""Hashed columns against the same data in as many columns as it uses."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    ColumnBundleRegressor,
    MultiInstanceCLB,
    MultixClassifier,
    MultixRegressor,
    baselines,
    export_onnx,
    load,
    load_onnx,
    save,
    update,
)
from sklearn_multix._data.used import Unread, find_used, select_columns
from sklearn_multix._learners.network.widening import widened
from sklearn_multix._model.estimator import fitted_model
from sklearn_multix.inspection import explain, novelty
from tests.internals import predictor_of

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows")

WIDTH = 2**16
QUICK = {"max_epochs": 2, "hidden_size": 8, "n_members": 1, "random_state": 0}
RNG = np.random.default_rng(0)
PLACES = np.sort(RNG.choice(WIDTH, 60, replace=False))
WORDS = RNG.poisson(0.1, size=(120, 60)).astype(float)
WORDS[:, 10:13] = RNG.random((120, 3)) < 0.4
Y = WORDS[:, 10:13].astype(int)
# Without the word behind the first label, and some others among the rest.
EARLY = WORDS * (np.arange(60) % 5 != 0)
HALVES = [int(PLACES[30]), WIDTH - int(PLACES[30])]


def hashed(X, width=WIDTH):
    X = sparse.csr_array(X)
    return sparse.csr_array(
        (X.data, (PLACES * (width // WIDTH))[X.indices], X.indptr), (X.shape[0], width)
    )


def in_bags(X):
    return [X[[row, row]] for row in range(X.shape[0])]


def answers(model, X):
    names = ("predict_proba", "decision_function", "predict")
    return next(getattr(model, name) for name in names if hasattr(model, name))(X)


def test_narrowing_against_plain_indexing():
    X = np.zeros((50, 3000))
    X[:, 7::90] = RNG.poisson(0.5, (50, 34))
    X[0, 1] = np.nan
    columns = np.flatnonzero((X != 0).any(axis=0))
    places = RNG.permutation(len(columns))
    for given in (X, sparse.csr_array(X), sparse.csr_matrix(X)):
        assert np.array_equal(find_used(given)["columns"], columns)
        # Few values are searched for, and many are looked up in a table.
        for rows in (np.arange(2), np.tile(np.arange(50), 3)):
            found = sparse.csr_array(
                select_columns(given[rows], columns[:-3], places[:-3].argsort().argsort())
            )
            order = columns[:-3][places[:-3].argsort()]
            np.testing.assert_array_equal(found.toarray(), X[rows][:, order])
    assert find_used(X + 1) is None
    assert find_used(X[:, :2000]) is None


def test_later_columns_join_their_views_at_the_end():
    X, views = sparse.lil_array((2, 9000)), [range(3000, 9000), np.arange(3000)[::-1]]
    X[0, [5, 8]] = 1
    used = find_used(X.tocsr(), views)
    assert used["columns"].tolist() == [5, 8, 3000]
    assert [view.tolist() for view in used["views"]] == [[2], [1, 0]]
    X[1, [5, 6, 4000, 4001]] = 1
    unread = Unread(X.tocsr(), used, views)
    assert [unread.counts(np.arange(2), view).tolist() for view in (0, 1)] == [[0, 2], [0, 1]]
    used = unread.admitted()
    assert used["columns"][np.argsort(used["places"])].tolist() == [5, 8, 3000, 6, 4000, 4001]
    assert [view.tolist() for view in used["views"]] == [[2, 4, 5], [1, 0, 3]]


@pytest.mark.parametrize(
    "model",
    [
        ColumnBundleClassifier(**QUICK),
        C2AEClassifier(**QUICK),
        ColumnBundleRegressor(**QUICK),
        MultiInstanceCLB(**QUICK),
        MultixClassifier(["linear"], random_state=0),
        MultixRegressor(["linear"], random_state=0),
        baselines.HighwayNetwork(**QUICK),
        baselines.BinaryRelevance(),
        baselines.ProbabilisticClassifierChain(),
        baselines.LEML(),
        baselines.CPLST(),
        baselines.MLkNN(),
        baselines.MiVLAD(random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_hashed_columns_give_the_model_of_the_used_ones(model):
    shaped = in_bags if isinstance(model, MultiInstanceCLB | baselines.MiVLAD) else lambda X: X
    X, wide = shaped(sparse.csr_array(WORDS)), shaped(hashed(WORDS, 2**24))
    compact, model = clone(model).fit(X, Y), clone(model).fit(wide, Y)
    assert model.n_features_in_ == 2**24
    np.testing.assert_allclose(answers(model, wide), answers(compact, X), atol=1e-6)
    assert len(pickle.dumps(model)) < len(pickle.dumps(compact)) + 3000


def test_views_stay_in_the_users_columns_and_take_no_room(tmp_path):
    X = hashed(WORDS)
    compact = ColumnBundleClassifier(views=[30, 30], **QUICK).fit(WORDS, Y)
    views = {"title": slice(HALVES[0]), "body": slice(HALVES[0], None)}
    save(ColumnBundleClassifier(views=views, **QUICK).fit(X, Y), tmp_path / "model")
    model = load(tmp_path / "model")
    assert np.array_equal(model.views_["body"], np.arange(HALVES[0], WIDTH))
    assert len(pickle.dumps(model)) < len(pickle.dumps(compact)) + 3000
    np.testing.assert_allclose(model.predict_proba(X), compact.predict_proba(WORDS), atol=1e-6)


def test_coefficients_are_in_the_users_columns():
    X = hashed(WORDS)
    model = baselines.LEML().fit(X, Y)
    assert np.array_equal(model.used_features_, PLACES)
    np.testing.assert_allclose(X @ model.coef_.T + model.intercept_, model.decision_function(X))
    model = baselines.BinaryRelevance().fit(X, Y)
    first = model.estimators_[0]
    assert first.coef_.argmax() == PLACES[10]
    np.testing.assert_allclose(first.predict_proba(X)[:, 1], model.predict_proba(X)[:, 0])


def test_a_users_estimator_sees_every_column():
    X = np.pad(WORDS, ((0, 0), (0, 3000)))
    model = baselines.ProbabilisticClassifierChain(LogisticRegression()).fit(X, Y)
    assert len(model.used_features_) == model.estimators_[0].n_features_in_ == 3060


def test_explanations_name_the_users_columns_and_unused_ones_are_novel():
    X = hashed(WORDS)
    model = MultixClassifier(["linear"], random_state=0).fit(X, Y)
    row = X[[int(Y[:, 0].argmax())]]
    found = explain(model, row, labels=[0])
    assert f"x{PLACES[10]}" in str(found)
    unseen = sparse.csr_array((np.ones(40), np.arange(40), [0, 40]), shape=(1, WIDTH))
    usual = novelty(clone(model).fit(sparse.csr_array(WORDS), Y), WORDS).score
    np.testing.assert_allclose(novelty(model, X).score, usual, atol=1e-5)
    assert novelty(model, row + unseen).score[0] > usual.max()
    with pytest.raises(ValueError, match="infinity"):
        model.predict(row + unseen * np.inf)


def with_gap(X):
    X = X.copy()
    X[::9, 21] = np.nan
    return X


@pytest.mark.parametrize(
    ("model", "shaped"),
    [
        (ColumnBundleClassifier(), lambda X: hashed(with_gap(X))),
        (ColumnBundleClassifier(views=HALVES, scaling=None), hashed),
        (MultiInstanceCLB(), lambda X: in_bags(hashed(X))),
        # Dense once the unused columns are gone, and so with ramps and extremes.
        (MultiInstanceCLB(), lambda X: in_bags(hashed(X[:, :13] * (np.arange(13) > 9)))),
        (baselines.DeepFaIE(), hashed),
    ],
)
def test_a_stream_learns_columns_that_its_first_chunk_lacked(model, shaped):
    model = clone(model).set_params(**QUICK, learning_rate=0.03, batch_size=32, dropout=0.0)
    X, early = shaped(WORDS), shaped(EARLY)
    before = model.partial_fit(early, Y).predict_proba(early)
    np.testing.assert_allclose(model.predict_proba(X), before)
    with pytest.raises(ValueError, match="inconsistent"):
        model.partial_fit(X, Y[1:])
    np.testing.assert_allclose(model.predict_proba(X), before)
    fitted = fitted_model(model)
    encoder = fitted.encoder.read_more(X).encoder
    inputs = encoder.transform(early)
    network = widened(predictor_of(model), [part.width for part in inputs.parts])
    assert encoder is not fitted.encoder
    np.testing.assert_allclose(network.scores(inputs), before, atol=1e-6)
    for _ in range(8):
        model.partial_fit(X, Y)
    assert roc_auc_score(Y[:, 0], model.predict_proba(X)[:, 0]) > 0.9


def test_a_warm_start_learns_later_columns():
    model = ColumnBundleRegressor(**QUICK, warm_start=True).fit(hashed(EARLY), Y)
    model.set_params(max_epochs=12, learning_rate=0.03).fit(hashed(WORDS), Y)
    means, spreads = model.predict(hashed(WORDS), return_std=True)
    assert roc_auc_score(Y[:, 0], means[:, 0]) > 0.9
    assert (spreads > 0).all()


@pytest.mark.parametrize(
    "model",
    [
        ColumnBundleClassifier(
            views=HALVES, n_layers=1, learning_rate=0.03, **QUICK | {"max_epochs": 15}
        ),
        MultixClassifier(["linear"], random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_updates_learn_later_columns_and_export(model, tmp_path):
    pytest.importorskip("onnxruntime")
    labels, X = pd.DataFrame(Y, columns=["a", "b", "c"]), hashed(with_gap(WORDS))
    model = clone(model).fit(hashed(with_gap(EARLY)), labels[["a", "b"]])
    model = update(model, hashed(EARLY), labels[["c"]])
    model = update(model, X, labels)
    found = model.predict_proba(X)
    assert roc_auc_score(Y, found, average=None).min() > 0.9
    export_onnx(model, tmp_path / "model.onnx")
    X = X + sparse.eye_array(120, WIDTH)
    np.testing.assert_allclose(
        load_onnx(tmp_path / "model.onnx").predict_proba(X), found, atol=1e-4
    )


def test_a_blend_gives_a_users_learner_the_same_columns_with_and_without_gaps():
    model = MultixRegressor([("ridge", Ridge())], random_state=0).fit(hashed(WORDS), Y[:, 0] * 1.0)
    found = model.predict(hashed(with_gap(WORDS)))
    np.testing.assert_allclose(found[1:9], model.predict(hashed(WORDS))[1:9])


def test_a_shortlist_finds_a_label_by_a_later_word():
    model = ColumnBundleClassifier(shortlist=2, **QUICK).fit(hashed(EARLY), Y)
    has_it, X = Y[:, 0] == 1, hashed(WORDS)
    before, after = (
        (fitted.predict_top_k(X, 2)[0] == 0).any(axis=1) for fitted in (model, update(model, X, Y))
    )
    assert after[has_it].mean() > before[has_it].mean()
