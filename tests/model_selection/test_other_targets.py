import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics, model_selection
from sklearn.base import BaseEstimator, is_classifier
from sklearn.linear_model import BayesianRidge, LogisticRegression, MultiTaskLasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from sklearn_multix import ColumnBundleClassifier, ColumnBundleRegressor, MixedColumnBundle
from sklearn_multix.metrics import get_scorer
from sklearn_multix.model_selection import (
    MultilabelStratifiedGroupKFold,
    MultilabelStratifiedKFold,
    cross_val_predict,
    train_test_split,
)

rng = np.random.default_rng(0)
X = rng.normal(size=(100, 3))
Y = X @ rng.normal(size=(3, 2)) + rng.normal(size=(100, 2))
GAPS = np.where(rng.random(Y.shape) < [0.2, 0.4], np.nan, Y)
ROWS = np.arange(100)
CV = model_selection.KFold(3, shuffle=True, random_state=0)
TABLE = pd.DataFrame(
    {
        "potency": GAPS[:, 0],
        "active": pd.array([True] * 10 + [None] * 20 + [False] * 70, dtype="boolean"),
        "kind": pd.Categorical(rng.permutation(["a"] * 5 + ["b"] * 80 + [None] * 15)),
    },
    index=ROWS[::-1],
)


def unevenness(flags, y):
    """The largest gap between two of five folds in the number of flagged rows."""
    counts = [
        np.asarray(flags)[test].sum(axis=0) for _, test in MultilabelStratifiedKFold().split(X, y)
    ]
    return np.ptp(counts, axis=0).max()


@pytest.mark.parametrize("y", [GAPS, GAPS[:, 0], np.sort(Y[:, 0]), 1 / (1 + np.exp(GAPS)), ROWS])
def test_folds_share_out_the_high_the_low_and_the_unknown(y):
    low, middle, high = np.nanquantile(y, [0.1, 0.5, 0.9], axis=0)
    for flags in (np.isnan(y), y < low, y > middle, y > high):
        assert unevenness(flags, y) <= 2


def test_rare_counts_are_spread():
    counts = np.zeros((100, 2))
    counts[:5, 0], counts[5:10, 1] = 3, -1
    assert unevenness(counts != 0, counts) == 0


@pytest.mark.parametrize("y", [TABLE, pl.from_pandas(TABLE)], ids=["pandas", "polars"])
def test_each_column_of_a_mixed_table_is_balanced(y):
    for flags in (TABLE.isna(), TABLE.kind == "a", TABLE.active.fillna(False).astype(bool)):
        assert unevenness(flags, y) <= 1


def test_groups_and_one_split():
    for train, test in MultilabelStratifiedGroupKFold(3).split(X, GAPS, ROWS // 5):
        assert not set(train // 5) & set(test // 5)
    *_, test = train_test_split(X, TABLE, test_size=0.2, random_state=0)
    assert (test.kind == "a").sum() == 1 and test.dtypes.equals(TABLE.dtypes)


@pytest.mark.parametrize("model", [BayesianRidge(), MultiTaskLasso(0.1)])
def test_another_librarys_regressor_is_fitted_on_each_targets_known_rows(model):
    expected, weights = np.empty(Y.shape), rng.random(100)
    weighted = isinstance(model, BayesianRidge)
    for train, test in CV.split(X):
        for j in range(2):
            rows = train[~np.isnan(GAPS[train, j])]
            arguments = (Y[rows, j], weights[rows]) if weighted else (Y[rows][:, [j]],)
            expected[test, j] = model.fit(X[rows], *arguments).predict(X[test]).ravel()
    options = {"cv": CV, "params": {"sample_weight": weights} if weighted else None}
    np.testing.assert_allclose(cross_val_predict(model, X, pd.DataFrame(GAPS), **options), expected)
    np.testing.assert_allclose(cross_val_predict(model, X, GAPS[:, 1], **options), expected[:, 1])


@pytest.mark.parametrize("y", [Y, Y[:, 0], Y[:, :1], np.sign(Y)])
def test_complete_numbers_give_scikit_learns_result(y):
    tree = DecisionTreeRegressor(max_depth=2, random_state=0)
    expected = model_selection.cross_val_predict(tree, X, y, cv=CV).reshape(y.shape)
    np.testing.assert_array_equal(cross_val_predict(tree, X, y, cv=CV), expected)


def test_standard_deviations_come_out_of_fold():
    model = make_pipeline(StandardScaler(), BayesianRidge())
    mean, std = cross_val_predict(model, X, GAPS, cv=CV, return_std=True)
    train, test = next(CV.split(X))
    rows = train[~np.isnan(GAPS[train, 1])]
    expected = model.fit(X[rows], Y[rows, 1]).predict(X[test], return_std=True)
    np.testing.assert_allclose([mean[test, 1], std[test, 1]], expected)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="Ridge gives no standard"):
        cross_val_predict(Ridge(), X, GAPS, return_std=True)
    with pytest.raises(ValueError, match="for regressors"):
        cross_val_predict(LogisticRegression(), X, Y[:, 0] > 0, return_std=True)
    with pytest.raises(ValueError, match="must be 'predict'"):
        cross_val_predict(Ridge(), X, Y, method="predict_proba")
    with pytest.raises(ValueError, match="'kind' of y must hold numbers"):
        cross_val_predict(Ridge(), X, TABLE)
    with pytest.raises(ValueError, match="'rare' is unknown in every training row"):
        cross_val_predict(Ridge(), X, pd.DataFrame({"rare": [0.5] + [np.nan] * 99}))


class Echo(BaseEstimator):
    target_types = "auto"

    def fit(self, rows, y):
        assert y.equals(TABLE.iloc[rows])

    def predict(self, rows):
        return TABLE.iloc[rows].reset_index(drop=True)


def test_a_mixed_table_comes_back_in_order_with_its_index_and_types():
    pd.testing.assert_frame_equal(cross_val_predict(Echo(), ROWS, TABLE), TABLE)
    with pytest.raises(ValueError, match="cannot score mixed"):
        get_scorer("r2")(Echo(), ROWS, TABLE)


QUICK = {"max_epochs": 1, "n_members": 1, "n_layers": 1, "hidden_size": 4, "random_state": 0}
HALVES = [(ROWS[:50], ROWS[50:]), (ROWS[50:], ROWS[:50])]
SHARES = pd.DataFrame(1 / (1 + np.exp(GAPS)), columns=["jazz", "bop"])


@pytest.mark.filterwarnings("ignore:On held-out rows")
@pytest.mark.parametrize(
    ("model", "y", "method"),
    [
        (ColumnBundleRegressor(**QUICK), GAPS, "predict"),
        (
            ColumnBundleClassifier(target_type="soft", label_weight={"bop": 2}, **QUICK),
            SHARES,
            "predict_proba",
        ),
        (ColumnBundleClassifier(label_weight={"bop": 2}, **QUICK), SHARES.round(), "predict_proba"),
        (MixedColumnBundle(**QUICK), TABLE, "predict"),
    ],
    ids=["numbers", "soft", "names", "mixed"],
)
def test_the_packages_estimators_get_their_targets_whole(model, y, method):
    found = cross_val_predict(make_pipeline(model), X, y, cv=HALVES, method=method)
    expected = getattr(model.fit(X[:50], y[:50]), method)(X[50:])
    np.testing.assert_array_equal(found[50:], expected)


def test_what_scikit_learn_does_with_nan_in_y():
    def folds(model, y):
        return model_selection.check_cv(2, y, classifier=is_classifier(model))

    # Only a classifier's integer cv looks at y.
    assert isinstance(folds(ColumnBundleRegressor(), GAPS), model_selection.KFold)
    assert isinstance(folds(MixedColumnBundle(), TABLE), model_selection.KFold)
    with np.errstate(invalid="ignore"), pytest.raises(ValueError, match="NaN"):
        folds(ColumnBundleClassifier(target_type="soft"), SHARES)
    fitted = Ridge().fit(X, Y)
    with pytest.raises(ValueError, match="NaN"):
        metrics.get_scorer("r2")(fitted, X, GAPS)
    assert get_scorer("r2")(fitted, X, GAPS) > 0
    with pytest.raises(ValueError, match="get_scorer"):
        search = model_selection.GridSearchCV(ColumnBundleRegressor(), {}, scoring="r2")
        cross_val_predict(search, X, GAPS)
