import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV

from sklearn_multix import ColumnBundleClassifier
from sklearn_multix.metrics import get_scorer


def bundle(views, **options):
    small = {"hidden_size": 16, "n_members": 2, "max_epochs": 3, "random_state": 0}
    return ColumnBundleClassifier(views=views, **{**small, **options})


@pytest.mark.parametrize(
    "views",
    [
        {"left": ["a", "b"], "right": list("cdef")},
        {"left": [0, 1], "right": slice(2, None)},
        {"left": slice("a", "b"), "right": np.arange(6) > 1},
        ColumnTransformer([("left", "passthrough", ["a", "b"])], remainder="passthrough"),
    ],
)
def test_every_spelling_of_views_agrees(data, views):
    X, Y = pd.DataFrame(data[0], columns=list("abcdef")), data[1]
    expected = bundle([2, 4]).fit(X, Y).predict_proba(X)
    assert_array_equal(bundle(views).fit(X, Y).predict_proba(X), expected)


def test_absent_views_dense_and_sparse(data):
    X, Y = data
    X[::3, :2] = X[::5, 2:] = np.nan
    model = bundle([2, 4], max_epochs=15, learning_rate=0.02)
    expected = model.fit(X, Y).predict_proba(X)
    assert np.isfinite(expected).all() and get_scorer("roc_auc")(model, X, Y) > 0.8
    assert_allclose(model.fit(sparse.csr_array(X), Y).predict_proba(X), expected, atol=1e-6)


def test_an_absent_view_is_not_read_as_its_mean(data):
    X, Y = data
    model = bundle([2, 4]).fit(X, Y)
    absent, average = X.copy(), X.copy()
    absent[:, :2], average[:, :2] = np.nan, X[:, :2].mean(axis=0)
    assert not np.allclose(model.predict_proba(absent), model.predict_proba(average), atol=1e-4)


def test_a_column_transformer_is_searched_and_fitted_within_each_fold(data):
    X, Y = data
    titles = [f"{'high' if x > 0.4 else 'low'} word{row}" for row, x in enumerate(X[:, 0])]
    table = pd.DataFrame({"title": titles, "size": X[:, 1]})
    views = ColumnTransformer([("title", TfidfVectorizer(), "title"), ("size", "passthrough", [1])])
    search = GridSearchCV(
        bundle(views), {"views__title__min_df": [1, 2]}, scoring=get_scorer("roc_auc"), cv=2
    )
    best = search.fit(table, Y).best_estimator_
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert len(best.views_["title"]) == {1: 122, 2: 2}[search.best_params_["views__title__min_df"]]
    assert best.feature_names_in_.tolist() == ["title", "size"]
    assert not hasattr(views, "transformers_")


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ([2, 3], "add up to 5, but X has 6"),
        ([6, 0], "positive widths"),
        ({"a": [0, 1, 2], "b": slice(2, 6)}, r"overlap: column 2.*\['a', 'b'\]"),
        ({"a": [0, 1], "b": [2, 3, 4]}, r"\[5\] are in no view"),
        ({"a": slice(0, 6), "b": []}, "'b' has no columns"),
        ({"a": range(7)}, "does not fit"),
        ({"a": ["title"]}, "no column names"),
    ],
)
def test_bad_views(data, views, message):
    with pytest.raises(ValueError, match=message):
        bundle(views).fit(*data)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_bad_features(data, form):
    X, Y = data
    X[7, 3] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        bundle([2, 4]).fit(form(X), Y)
