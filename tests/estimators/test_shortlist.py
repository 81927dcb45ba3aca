import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.metrics import accuracy_score, f1_score, log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from skorch.callbacks import EpochScoring

from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    MultiInstanceCLB,
    MultixClassifier,
    _memory,
    load,
    save,
    update,
)
from sklearn_multix._data.sparse_labels import as_sparse_labels, is_extreme
from sklearn_multix._model.estimator import fitted_model
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.inspection import explain
from sklearn_multix.metrics import get_scorer
from sklearn_multix.nn import RandomSource
from sklearn_multix.nn._bundle import BundleShape
from sklearn_multix.nn._candidate_bundle import CandidateBundle

QUICK = {"shortlist": 8, "n_members": 1, "max_epochs": 3, "hidden_size": 8, "random_state": 0}


def tagged(n_rows, n_labels=60, n_used=None, seed=0):
    """A row has a label and its partner, and a noisy sample of their words."""
    rng, n_used = np.random.default_rng(seed), n_used or n_labels
    first = rng.integers(n_used // 2, size=n_rows)
    labels = np.column_stack([first, first + n_used // 2])
    words = np.hstack([3 * labels + rng.integers(3, size=(n_rows, 2)) for _ in range(2)])
    words = np.where(
        rng.random(words.shape) < 0.6, words, rng.integers(3 * n_used, size=words.shape)
    )

    def matrix(columns, width):
        cells = np.repeat(np.arange(n_rows), columns.shape[1]), columns.ravel()
        return sparse.csr_array((np.ones(columns.size), cells), shape=(n_rows, width))

    return matrix(words, 3 * n_used), matrix(labels, n_labels).astype(np.int8)


X, Y = tagged(500)
X_NEW, Y_NEW = tagged(200, seed=1)
NAMES = [f"tag{i}" for i in range(60)]


def bundle(**params):
    return ColumnBundleClassifier(**QUICK | params)


def top_precision(model, X=X_NEW, Y=Y_NEW):
    return np.take_along_axis(Y.toarray(), model.predict_top_k(X, 1)[0], axis=1).mean()


@pytest.fixture(scope="module")
def model():
    return bundle(max_epochs=8).fit(X, pd.DataFrame(Y.toarray(), columns=NAMES))


def test_it_learns_and_its_probabilities_add_up_to_the_labels_of_a_row(model):
    assert model.shortlist_ == 8
    assert top_precision(model) > 0.7
    assert model.predict_proba(X_NEW).sum(axis=1).mean() == pytest.approx(2, abs=0.4)


@pytest.mark.parametrize("k", [1, 8, 9, 60])
def test_top_k_is_the_order_of_the_probabilities_even_past_the_shortlist(model, k):
    probabilities = model.predict_proba(X_NEW)
    indices, found = model.predict_top_k(X_NEW, k)
    assert_array_equal(indices, np.argsort(-probabilities, kind="stable")[:, :k])
    assert_array_equal(found, np.take_along_axis(probabilities, indices, axis=1))


@pytest.mark.parametrize("threshold", [0.5, "f1_micro", np.linspace(0.05, 0.9, 60)])
@pytest.mark.parametrize("bounds", [(None, None), (1, 2), (12, None)])
def test_predict_agrees_with_the_dense_rule(model, threshold, bounds):
    model = copy.copy(model).set_params(threshold=threshold)
    model.set_params(min_labels=bounds[0], max_labels=bounds[1])
    # Knowing nothing takes the route over every label.
    expected = model.predict(X_NEW, known=np.full(Y_NEW.shape, -1))
    assert_array_equal(model.predict(X_NEW), expected)
    found = model.set_params(sparse_output=True).predict(X_NEW)
    assert isinstance(found, sparse.csr_array)
    assert_array_equal(found.toarray(), expected)


def test_a_tuned_threshold_is_near_the_best(model):
    probabilities, truth = model.predict_proba(X_NEW), Y_NEW.toarray()
    best = max(f1_score(truth, probabilities > t, average="micro") for t in np.arange(1, 10) / 10)
    tuned = copy.copy(model).set_params(threshold="f1_micro").predict(X_NEW)
    assert f1_score(truth, tuned, average="micro") > best - 0.04


def test_score_is_subset_accuracy_over_known_cells(model):
    truth, predicted = Y_NEW.toarray(), model.predict(X_NEW)
    hidden = np.where(np.random.default_rng(0).random(truth.shape) < 0.3, -1, truth)
    expected = accuracy_score(np.where(hidden < 0, predicted, truth), predicted)
    assert model.score(X_NEW, sparse.csr_array(hidden)) == pytest.approx(expected)
    with pytest.raises(ValueError, match="59 labels"):
        model.score(X_NEW, Y_NEW[:, :59])


def test_a_scorer_that_needs_every_label_agrees_with_predict_proba(model):
    expected = roc_auc_score(Y_NEW.toarray().ravel(), model.predict_proba(X_NEW).ravel())
    assert get_scorer("roc_auc_micro")(model, X_NEW, Y_NEW) == pytest.approx(expected)
    assert expected > 0.8


def test_a_row_does_not_depend_on_its_batch(model):
    assert_allclose(model.predict_proba(X_NEW[[7]]), model.predict_proba(X_NEW)[[7]], rtol=1e-6)


def test_every_spelling_of_the_data_gives_one_model():
    hidden = np.where(np.random.default_rng(0).random(Y.shape) < 0.05, -1, Y.toarray())
    with_nan = np.where(hidden < 0, np.nan, hidden)
    frame = pd.DataFrame(hidden, columns=NAMES).astype(pd.SparseDtype(int, 0))
    expected = bundle(max_epochs=1).fit(X, sparse.csr_array(hidden)).predict_proba(X_NEW)
    for features, labels in (X.toarray(), with_nan), (X, sparse.coo_matrix(with_nan)), (X, frame):
        found = bundle(max_epochs=1).fit(features, labels)
        assert_allclose(found.predict_proba(X_NEW), expected, rtol=1e-4)
    assert list(found.label_names_) == NAMES


def test_a_column_of_tags_is_a_label_matrix():
    tags = pd.Series([[NAMES[i] for i in np.flatnonzero(row)] for row in Y.toarray()])
    model = bundle(max_epochs=1).fit(X, tags)
    assert list(model.label_names_) == sorted(NAMES)
    assert model.score(X, tags) == model.score(X, Y[:, np.argsort(NAMES)])


def test_rows_of_zero_weight_and_unknown_rows_teach_nothing():
    weights, wrong, unknown = np.ones(500), Y.toarray(), Y.toarray()
    weights[:50], wrong[:50], unknown[:50] = 0, wrong[50:100], -1
    first = bundle(max_epochs=1).fit(X, wrong, sample_weight=weights)
    second = bundle(max_epochs=1).fit(X, unknown)
    assert_allclose(first.predict_proba(X_NEW), second.predict_proba(X_NEW), rtol=1e-5)


@pytest.mark.parametrize("kind", ["dense", "views", "bags", "blend", "validation", "no stopping"])
def test_each_kind_of_input_and_fit(kind):
    mixing = np.random.default_rng(0).normal(size=(180, 100))

    def inputs(X):
        if kind == "bags":
            return [np.eye(180)[row.nonzero()[0]] for row in X.toarray()]
        X = X @ mixing if kind in ("dense", "views") else X
        if kind == "views":
            X[::5, :20] = np.nan
        return X

    model = {
        "views": bundle(views=[20, 80]),
        "bags": MultiInstanceCLB(**QUICK),
        "blend": MultixClassifier(shortlist=8, threshold="f1_macro", random_state=0),
        "no stopping": bundle(early_stopping=False),
    }.get(kind, bundle(threshold="f1_samples"))
    given = {"X_val": X_NEW[:50], "y_val": Y_NEW[:50]} if kind == "validation" else {}
    model.fit(inputs(X), Y, groups=np.arange(500) // 2, **given)
    assert top_precision(model, inputs(X_NEW)) > 0.6
    assert model.predict(inputs(X_NEW)).shape == Y_NEW.shape


def test_one_group_fits_with_validation_rows_and_a_callback_can_score_them():
    callback = EpochScoring(get_scorer("f1_micro"), lower_is_better=False, name="f1")
    model = bundle(callbacks=[callback], threshold="f1_micro")
    model.fit(X, Y, groups=np.zeros(500), X_val=X_NEW, y_val=Y_NEW)
    assert model.history_[-1]["f1"] > 0.6


def test_a_blend_without_time_for_its_network_ranks_by_the_votes():
    model = MultixClassifier(shortlist=8, time_budget=1e-3).fit(X, Y)
    assert [entry["status"] for entry in model.leaderboard_] == ["out of time"]
    assert top_precision(model) > 0.6


def test_a_stream_remembers_its_chunks_and_is_not_fooled_by_a_second_epoch():
    model = bundle()
    for start in [*range(0, 500, 100)] * 2:
        model.partial_fit(X[start : start + 100], Y[start : start + 100])
    model.partial_fit(X[:1], Y[:1])
    assert top_precision(model) > 0.65
    assert len(fitted_model(model).predictor.searcher["references"]["keys"]) <= 500


@pytest.mark.parametrize("teach", [ColumnBundleClassifier.partial_fit, update])
def test_hashed_words_that_come_later_propose_their_labels(teach):
    def hashed(X):
        return sparse.csr_array((X.data, 5000 * X.indices, X.indptr), shape=(X.shape[0], 2**20))

    early, later = (np.flatnonzero(Y[:, half].sum(axis=1)) for half in (np.s_[:15], np.s_[15:30]))
    is_early_word = (np.arange(180) // 3) % 30 < 15
    model = bundle().fit(hashed(sparse.csr_array(X[early] * is_early_word)), Y[early])
    assert top_precision(model, hashed(X_NEW)) < 0.5
    assert top_precision(teach(model, hashed(X[later]), Y[later]), hashed(X_NEW)) > 0.6


def test_memory_maps_gaps_and_supervised_views(tmp_path):
    features = np.where(np.random.default_rng(0).random(X.shape) < 0.01, np.nan, X.toarray())
    np.save(tmp_path / "X.npy", features)
    np.save(tmp_path / "Y.npy", Y.toarray())
    mapped = (np.load(tmp_path / name, mmap_mode="r") for name in ("X.npy", "Y.npy"))
    assert top_precision(bundle().fit(*mapped)) > 0.6
    views = make_column_transformer((SelectKBest(chi2, k=90), slice(90)), remainder="passthrough")
    assert top_precision(bundle(views=views).fit(X, Y)) > 0.6


def test_warm_start_goes_on_and_refuses_another_shortlist():
    model = bundle(max_epochs=1, warm_start=True).fit(X, Y).fit(X, Y)
    assert model.n_iter_ == 2
    with pytest.raises(ValueError, match=r"shortlist.*changed"):
        model.set_params(shortlist=None).fit(X, Y)
    assert model.set_params(warm_start=False).fit(X, Y).shortlist_ is None


def test_update_adds_a_label_and_keeps_the_others(model):
    rows, labels = tagged(400, seed=2)
    grown = update(model, rows, pd.DataFrame({"later": labels.toarray()[:, 3]}))
    found, truth = grown.predict_proba(X_NEW), Y_NEW.toarray()
    assert list(grown.label_names_) == [*NAMES, "later"]
    assert found[truth[:, 3] == 1, -1].mean() > 10 * found[truth[:, 3] == 0, -1].mean()
    assert np.take_along_axis(truth, found[:, :60].argmax(1)[:, None], 1).mean() > 0.65
    assert len(model.classes_) == 60
    assert top_precision(update(model, X_NEW, Y_NEW)) > top_precision(model)


def test_known_labels_come_back_and_inform_their_partners(model):
    truth = Y_NEW.toarray()
    informed = model.predict_proba(X_NEW, known=pd.DataFrame(truth[:, :30], columns=NAMES[:30]))
    assert_array_equal(informed[:, :30], truth[:, :30])
    before, after = (
        log_loss(truth[:, 30:].ravel(), p[:, 30:].ravel())
        for p in (model.predict_proba(X_NEW), informed)
    )
    assert after < 0.6 * before


def test_it_is_saved_whole(model, tmp_path, monkeypatch):
    monkeypatch.setattr("sklearn_multix._stored._MANY_CELLS", 1000)
    save(model, tmp_path / "tags.multix")
    for copied in load(tmp_path / "tags.multix"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copied.predict_proba(X_NEW), model.predict_proba(X_NEW))


def test_explain_names_a_word_of_the_label(model):
    row = sparse.csr_array(np.isin(np.arange(180), [9, 10, 77])[None] * 1.0)
    assert model.predict_top_k(row, 2)[0].min() == 3
    (why,) = explain(model, row, labels=["tag3"], max_evals=8)
    assert {name for name, share in why.top("tag3", k=2) if share > 0} == {"x9", "x10"}


def test_what_needs_every_label_says_so():
    bags = [np.eye(180)[row.nonzero()[0]] for row in X.toarray()[:100]]
    with pytest.raises(ValueError, match="shortlist=None"):
        MultiInstanceCLB(**QUICK).fit(bags, Y[:100]).instance_scores(bags)
    obstacles = {"hierarchy": {1: 0}, "target_type": "soft", "share_columns": False}
    for name, value in obstacles.items():
        with pytest.raises(ValueError, match=f"{name} needs them all"):
            bundle(**{name: value}).fit(X, Y)
    with pytest.raises(ValueError, match="sample_weight on cells"):
        bundle().fit(X, Y, sample_weight=np.ones(Y.shape))
    with pytest.raises(ValueError, match="learners needs them all"):
        MultixClassifier(["linear"], shortlist=8).fit(X, Y)
    with pytest.raises(ValueError, match="label matrix"):
        bundle().fit(X, np.arange(500) % 3)
    with pytest.raises(ValueError, match="row 0, column 2 is 2"):
        bundle().fit(X, sparse.csr_array(np.eye(500, 60, 2) * 2))


@pytest.mark.parametrize(
    ("shape", "per_row", "expected"),
    [
        ((2_000, 20_000), 5, True),
        ((100_000, 2_000), 5, True),
        ((100, 20_000), 5, False),
        ((10_000, 4_000), 5, False),
        ((200_000, 500), 2, False),
        ((1_000, 6_000), 300, False),
    ],
)
def test_it_switches_on_for_large_labels_that_are_mostly_zero(shape, per_row, expected):
    columns = np.tile(np.arange(per_row), shape[0])
    labels = np.ones(len(columns)), columns, np.arange(shape[0] + 1) * per_row
    assert is_extreme(sparse.csr_array(labels, shape=shape)) == expected


def test_a_large_dense_y_is_read_in_blocks():
    labels = np.eye(900, 6000, dtype=np.int8)
    assert is_extreme(labels)
    assert not is_extreme(np.where(np.arange(6000) % 2, -1, labels))
    assert_array_equal(as_sparse_labels(labels).indices, np.arange(900))
    labels[850, 3] = 7
    with pytest.raises(ValueError, match="row 850, column 3"):
        as_sparse_labels(labels)


def test_nothing_of_rows_by_labels_is_allocated(model):
    X, Y = tagged(2000, 100_000, n_used=200)
    last = ColumnBundleClassifier(max_epochs=1, hidden_size=4, n_members=1, sparse_output=True)
    pipeline = make_pipeline(MaxAbsScaler(), last.set_params(threshold="f1_macro"))
    tracemalloc.start()
    try:
        predicted = pipeline.fit(X, Y).predict(X)
        pipeline.score(X, Y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (last.shortlist_, predicted.shape) == (64, Y.shape)
    assert peak < 2000 * 100_000 / 2


@pytest.mark.parametrize("other", [bundle(shortlist=None), C2AEClassifier(), BinaryRelevance()])
def test_a_dense_fit_that_cannot_fit_is_refused_at_once(other):
    features, labels = sparse.csr_array((10**6, 3)), sparse.csr_array((10**6, 10**6))
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GB.*keep it sparse"):
        clone(other).fit(features, labels)


def test_dense_answers_that_cannot_fit_name_the_sparse_ones(model, monkeypatch):
    monkeypatch.setattr(_memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(_memory, "memory_left", lambda: 50_000)
    with pytest.raises(ValueError, match="predict_top_k"):
        model.predict_proba(X_NEW)
    with pytest.raises(ValueError, match="sparse_output=True"):
        model.predict(X_NEW)


def test_sparse_output_without_a_shortlist():
    model = C2AEClassifier(max_epochs=1, n_members=1, min_labels=1).fit(X, Y)
    expected = model.predict(X_NEW)
    assert_array_equal(model.set_params(sparse_output=True).predict(X_NEW).toarray(), expected)
    with pytest.raises(ValueError, match="sparse_output needs a label matrix"):
        bundle(shortlist=None, sparse_output=True).fit(X, np.arange(500) % 3)


@pytest.mark.parametrize("sparse_gradient", [False, True])
def test_the_network_is_its_equations(sparse_gradient):
    network = CandidateBundle(BundleShape(2, 5, 3, 1, True, "mean", 0.0), 4, 9, 6, RandomSource())
    network.readout.sparse_gradient, generator = sparse_gradient, torch.Generator().manual_seed(0)
    for weight in network.parameters():
        weight.data.normal_(generator=generator)
    x, evidence = (torch.randn(*shape, generator=generator) for shape in ((2, 4), (2, 3, 6)))
    labels, w = torch.tensor([[0, 8, 2], [2, 9, 4]]), dict(network.named_parameters())
    found, expected = network(x, labels, evidence), torch.zeros(2, 2, 3)
    for m, b, i in np.ndindex(2, 2, 3):
        c, e = (x[b] @ w["read.weight"][m] + w["read.bias"][m, 0]).relu(), evidence[b, i]
        h = e @ w["evidence_to_column.weight"][m] + w["evidence_to_column.bias"][m, 0]
        h = (h + c @ w["central_to_column.weight"][m]).relu()
        own = w["readout.weight"][m, labels[b, i]] @ c if labels[b, i] < 9 else 0
        shared = h @ w["head"][m] + e @ w["evidence_head"][m] + w["head_bias"][m, 0]
        expected[m, b, i] = own + shared[0]
    torch.testing.assert_close(found, expected)
    gradients = (
        torch.autograd.grad(y.square().sum(), w["readout.weight"]) for y in (found, expected)
    )
    torch.testing.assert_close(*(gradient[0].to_dense() for gradient in gradients))


@pytest.mark.parametrize("names", [None, [f"tág {i}\0" for i in range(1500)], [0.5, *range(1499)]])
def test_many_label_names_are_saved_exactly(names):
    features, labels = tagged(40, 1500, n_used=10)
    labels = labels if names is None else pd.DataFrame(labels.toarray(), columns=names)
    model = bundle(max_epochs=1, hidden_size=2).fit(features, labels)
    copied = pickle.loads(pickle.dumps(model))
    assert vars(copied).keys() == vars(model).keys()
    assert (copied.classes_.dtype, copied.classes_.tolist()) == (object, list(range(1500)))
    assert names is None or copied.label_names_.tolist() == names
