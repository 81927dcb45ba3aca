import pickle
import tracemalloc
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, check_cv, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from sklearn_multix import ColumnBundleClassifier, metrics
from sklearn_multix._data.sparse_labels import values_at
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.comparison import compare, default_estimators
from sklearn_multix.metrics import (
    accuracy_score,
    f1_score,
    get_scorer,
    precision_at_k,
    precision_score,
    recall_score,
)
from sklearn_multix.model_selection import (
    CalibratedLabels,
    GuaranteedLabels,
    MultilabelStratifiedGroupKFold,
    MultilabelStratifiedKFold,
    TunedLabelThresholds,
    _stratification,
    cross_val_predict,
    train_test_split,
)


def tagged(n_rows, n_labels, n_topics=20):
    """Each topic has three words and three labels. A few cells are unknown or stray positives."""
    rng = np.random.default_rng(0)
    topics, rows = rng.integers(0, n_topics, n_rows), np.repeat(np.arange(n_rows), 4)
    columns = (3 * topics[:, None] + np.arange(4)).astype(np.int32)
    columns[:, 3] = rng.integers(3 * n_topics, n_labels, n_rows)
    values = rng.choice([1, 0, -1], size=columns.shape, p=[0.85, 0.1, 0.05])
    values[:, 3] *= rng.random(n_rows) < 0.2
    Y = sparse.csr_array((values.ravel(), (rows, columns.ravel())), shape=(n_rows, n_labels))
    columns[:, 3] = 3 * n_topics + rng.integers(0, 40, n_rows)
    X = sparse.csr_array((rng.uniform(0.5, 1, len(rows)), (rows, columns.ravel())))
    Y.eliminate_zeros()
    return X, Y


@contextmanager
def less_than(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


def test_splitters_never_make_the_labels_dense(monkeypatch):
    monkeypatch.setattr(_stratification, "_MAX_ROUNDS", 2)
    (X, Y), groups = tagged(1000, 100_000), np.arange(1000) // 4
    with less_than(1000 * 100_000 / 5):
        folds = [test for _, test in MultilabelStratifiedKFold(2).split(X, Y)]
        grouped = [test for _, test in MultilabelStratifiedGroupKFold(2).split(X, Y, groups)]
        _, _, train, test = train_test_split(X, Y, test_size=0.5, random_state=0)
    assert sparse.issparse(test) and test.shape == (500, 100_000)
    for first, second in ((Y[folds[0]], Y[folds[1]]), (train, test)):
        assert abs((first == 1).sum(axis=0) - (second == 1).sum(axis=0)).max() <= 3
    assert not set(groups[grouped[0]]) & set(groups[grouped[1]])


def test_sparse_and_dense_products_give_the_same_folds(monkeypatch):
    X, Y = tagged(200, 500)
    folds = []
    for share, y in ((0, Y.toarray()), (1, Y)):
        monkeypatch.setattr(_stratification, "_THIN", share)
        folds.append([test.tolist() for _, test in MultilabelStratifiedKFold(2).split(X, y)])
    assert folds[0] == folds[1]


def test_scikit_learn_cannot_make_folds_of_every_sparse_y_with_unknown_cells():
    # Which is why the manual passes a splitter. It goes by the first row.
    Y = sparse.csr_array(np.diag([1, -1, 1, 1]))
    with pytest.raises((TypeError, ValueError)):
        list(check_cv(2, Y, classifier=True).split(Y, Y))
    assert len(list(check_cv(2, abs(Y), classifier=True).split(Y, Y))) == 2


N_ROWS, N_LABELS = 600, 50_000
X, Y = tagged(N_ROWS, N_LABELS)
# One byte for each cell.
DENSE = N_ROWS * N_LABELS
ONE_FOLD = [(np.arange(200), np.arange(200, N_ROWS))]
SMALL = {"shortlist": 8, "max_epochs": 2, "n_members": 1, "n_layers": 1, "random_state": 0}


def bundle(**options):
    return make_pipeline(Normalizer(), ColumnBundleClassifier(**SMALL | options))


@pytest.fixture(scope="module")
def frozen():
    return FrozenEstimator(bundle().fit(X[:200], Y[:200]))


def test_a_scorer_takes_the_shortlist_inside_a_search():
    grid, scorer = {"columnbundleclassifier__n_layers": [1]}, get_scorer("precision_at_2")
    search = GridSearchCV(bundle(), grid, scoring=scorer, cv=ONE_FOLD)
    search.fit(X, Y)
    with less_than(DENSE / 2):
        found = scorer(search, X, Y), get_scorer("f1_micro")(search, X, Y)
    normalizer, model = search.best_estimator_
    top = model.predict_top_k(normalizer.transform(X), 8)
    assert found[0] == precision_at_k(Y, top, k=2) > 0.7
    assert found[1] == f1_score(
        Y, model.set_params(sparse_output=True).predict(normalizer.transform(X))
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("neg_log_loss", lambda *pair: -metrics.log_loss(*pair)),
        ("neg_brier_score", lambda *pair: -metrics.brier_score_loss(*pair)),
        ("roc_auc_samples", partial(metrics.roc_auc_score, average="samples")),
        ("average_precision_micro", partial(metrics.average_precision_score, average="micro")),
        ("neg_coverage_error", lambda *pair: -metrics.coverage_error(*pair)),
        ("recall_at_40", partial(metrics.recall_at_k, k=40)),
        ("ndcg_at_3", partial(metrics.ndcg_at_k, k=3)),
    ],
)
def test_scorers_agree_with_predict_proba(frozen, name, metric):
    rows, truth = X[200:210], Y[200:210].toarray()
    truth[:, :60:7] = 1
    expected = metric(truth, frozen.predict_proba(rows))
    assert get_scorer(name)(frozen, rows, truth) == pytest.approx(expected)


def test_scikit_learns_cross_val_score_takes_no_sparse_y():
    # Which is why the manual scores folds with compare.
    with pytest.raises(ValueError, match="'y' parameter"):
        cross_val_score(bundle(), X, Y, cv=ONE_FOLD)


def test_out_of_fold_probabilities_can_stay_sparse():
    with less_than(DENSE):
        scores = cross_val_predict(
            bundle(), X, Y, cv=KFold(2), method="predict_proba", sparse_output=True
        )
    assert scores.shape == Y.shape and (np.diff(scores.indptr) == 8).all()
    assert precision_at_k(Y, scores, k=2) > 0.7


def test_what_cannot_work_is_refused_before_any_fit():
    wide = sparse.csr_array((Y.data, Y.indices, Y.indptr), shape=(N_ROWS, 10**9))
    with pytest.raises(MemoryError, match="sparse_output=True"):
        cross_val_predict(bundle(), X, wide)
    with pytest.raises(MemoryError, match="keep it sparse"):
        cross_val_predict(BinaryRelevance(), X, wide, sparse_output=True)
    search = GridSearchCV(bundle(), {}, scoring=get_scorer("f1_micro"), cv=3)
    with pytest.raises(ValueError, match="Pass it a splitter"):
        TunedLabelThresholds(search).fit(X, Y)


def test_thresholds_are_tuned_on_the_shortlists():
    with less_than(DENSE):
        model = TunedLabelThresholds(bundle(sparse_output=True), cv=ONE_FOLD)
        predicted = model.fit(X, Y).predict(X)
        accuracy = model.score(X, Y)
    assert model.shortlist_ == 8 and f1_score(Y, predicted) > 0.7
    assert accuracy == pytest.approx(accuracy_score(Y, predicted))
    assert ((model.predict_proba(X[:5]) > model.thresholds_) == predicted[:5].toarray()).all()


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_the_candidates_are_calibrated(frozen, method, monkeypatch):
    # The wrapper's own copy of the frozen model grows with the labels, but not with the rows.
    monkeypatch.setattr("sklearn_multix.model_selection._fitting.deepcopy", lambda model: model)
    with less_than(DENSE / 2):
        model = CalibratedLabels(frozen, method=method).fit(X[200:], Y[200:])
        indices, chances = model.predict_top_k(X[200:], 8)
    truth = values_at(Y[200:], indices)
    assert chances[truth >= 0].mean() == pytest.approx(truth[truth >= 0].mean(), abs=0.02)
    assert (np.diff(chances) <= 0).all()
    dense = model.predict_proba(X[200:205])
    assert np.take_along_axis(dense, indices[:5], axis=1) == pytest.approx(chances[:5])
    assert (model.predict(X[200:205]) == (dense > 0.5)).all()


def test_a_guarantee_counts_the_positives_off_the_shortlists(frozen):
    held = X[200:], Y[200:]
    # The wrapper keeps a copy of the model.
    with less_than(DENSE / 2 + len(pickle.dumps(frozen))):
        model = GuaranteedLabels(frozen, precision=0.85, recall=0.8, average="samples").fit(*held)
        decided = model._decide(held[0])
        accuracy = model.score(*held)
    assert precision_score(held[1], decided == 1) >= 0.85
    assert recall_score(held[1], decided != 0) >= 0.8
    wrong = (decided != held[1]) > (held[1] == -1)
    assert accuracy == pytest.approx(np.mean(wrong.sum(axis=1) == 0))
    # The stray positives, one in twenty, are on no shortlist.
    with pytest.raises(ValueError, match="cannot guarantee recall"):
        GuaranteedLabels(frozen, recall=0.97, average="samples").fit(*held)


def test_compare_keeps_many_labels_sparse():
    with less_than(DENSE):
        result = compare({"bundle": bundle()}, X, Y, cv=ONE_FOLD, verbose=0)
    fitted = bundle().fit(X[:200], Y[:200])
    assert result.scores.f1_micro.item() > 0.7
    for name in ("precision_at_1", "precision_at_5"):
        assert result.scores[name].item() == pytest.approx(
            get_scorer(name)(fitted, X[200:], Y[200:])
        )
    assert "50,000 labels" in str(result)
    assert list(default_estimators(X, Y)) == ["Column bundle"]
