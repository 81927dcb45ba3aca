import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, stats
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from sklearn_multix import ColumnBundleClassifier, MultiInstanceCLB, MultixClassifier
from sklearn_multix._data import categories, encoding
from sklearn_multix._data.missingness import is_informative
from sklearn_multix._model.estimator import fitted_model
from sklearn_multix.baselines import MiVLAD, MLkNN
from tests.internals import fit_encoder

NAN = np.nan


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def reader(X, kind=ColumnBundleClassifier, **params):
    """A function that encodes as a model fitted on ``X`` would."""
    encoder = fit_encoder(kind(**params), X)[0]

    def encoded(new):
        return dense(encoder.transform(new).source)

    encoded.encoding = encoder.encoding
    return encoded


def with_gaps(n_rows=41):
    """An odd number of known cells in each column, so that every median is one of them."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 5))
    X[:, 4] *= rng.random(n_rows) < 0.2
    for column in (0, 3, 4):
        X[rng.choice(n_rows, 10, replace=False), column] = NAN
    return X


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_matrix, pd.DataFrame])
def test_gaps_become_medians_and_flags(form):
    X = with_gaps()
    oracle = SimpleImputer(strategy="median", add_indicator=True).fit(X)
    given = form(X.copy())
    encoded = reader(given)
    assert_array_equal(encoded(given), oracle.transform(X))
    assert_array_equal(np.asarray(dense(given)), X)
    assert encoded.encoding["source"].tolist() == [0, 1, 2, 3, 4, 0, 3, 4]
    # The second column had no gap in the fit, and so has no flag.
    new = form(np.array([[1, NAN, 2, NAN, 3.0]]))
    assert encoded(new).tolist() == [[1, np.median(X[:, 1]), 2, np.nanmedian(X[:, 3]), 3, 0, 1, 0]]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_column_that_the_sample_lacks_still_gets_its_median(form, monkeypatch):
    monkeypatch.setattr(encoding, "_BLOCK_CELLS", 16)
    X = np.full((1000, 3), NAN)
    X[:, 0], X[[1, 2, 3], 1] = 2, [5, 7, 9]
    assert reader(form(X)).encoding["fill"].tolist() == [2, 7, 0]


@pytest.mark.parametrize("form", [np.float32, np.int8, np.bool_, sparse.csr_array])
@pytest.mark.parametrize("views", [None, [1, 2]])
def test_plain_data_is_not_copied(form, views):
    X = form(np.arange(12).reshape(4, 3))
    inputs = fit_encoder(ColumnBundleClassifier(views=views), X)[1]
    assert inputs.data is X


def test_absent_views_alone_need_no_copy():
    X = np.array([[NAN, 1, 2], [3, NAN, NAN], [4, 5, 6]])
    assert fit_encoder(ColumnBundleClassifier(views=[1, 2]), X)[1].data is X


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_gap_is_filled_and_an_absent_view_is_not(form):
    X = form(np.array([[NAN, NAN, 1, 2], [3, NAN, 4, 5], [6, 7, NAN, NAN], [0, 8, 0, 0]]))
    inputs = fit_encoder(ColumnBundleClassifier(views=[2, 2]), X)[1]
    expected = [[NAN, NAN, 1, 2, NAN], [3, 7, 4, 5, 1], [6, 7, NAN, NAN, 0], [0, 8, 0, 0, 0]]
    assert_array_equal(dense(inputs.data), expected)
    assert [part.columns.tolist() for part in inputs.parts] == [[0, 1, 4], [2, 3]]
    assert inputs.present.tolist() == [[False, True], [True, True], [True, False], [True, True]]


COLOURS, SIZES = ["red", "blue", None, "red", "green"], [1.0, 2.0, 3.0, 4.0, 5.0]
EXPECTED = [[1, 0, 0, 1, 0], [2, 1, 0, 0, 0], [3, 0, 0, 0, 1], [4, 0, 0, 1, 0], [5, 0, 1, 0, 0]]
TABLES = [
    *(
        pd.DataFrame({"colour": pd.Series(COLOURS, dtype=dtype), "size": SIZES})
        for dtype in (
            object,
            "string",
            "category",
            pd.CategoricalDtype(["x", *COLOURS[:2], "green"]),
        )
    ),
    *(
        pl.DataFrame({"colour": pl.Series(COLOURS, dtype=dtype), "size": SIZES})
        for dtype in (pl.String, pl.Categorical, pl.Enum(["green", "x", "red", "blue"]))
    ),
]


@pytest.mark.filterwarnings("ignore:.*feature names")
@pytest.mark.parametrize("table", TABLES)
def test_categories_are_matched_by_value_in_any_table(table):
    encoded = reader(table)
    for other in TABLES:
        assert encoded(other).tolist() == EXPECTED
    unseen = pd.DataFrame({"colour": ["pink", None], "size": [9, 9]})
    assert encoded(unseen).tolist() == [[9, 0, 0, 0, 1]] * 2
    assert encoded([["blue", None]]).tolist() == [[3, 1, 0, 0, 0]]


def test_many_blocks_and_a_sparse_result_agree_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(categories, "_BLOCK_CELLS", 50)
    monkeypatch.setattr(encoding, "_BLOCK_CELLS", 50)
    table = pd.DataFrame(np.random.default_rng(0).integers(30, size=(90, 2))).astype("category")
    inputs = fit_encoder(ColumnBundleClassifier(), table)[1]
    assert_array_equal(inputs.data.toarray(), OneHotEncoder().fit_transform(table).toarray())


def test_only_the_commonest_categories_are_kept(monkeypatch):
    monkeypatch.setattr(categories, "MOST_CATEGORIES", 2)
    table = pd.DataFrame({"a": list("zzzyyx")})
    assert reader(table)(table)[2:].tolist() == [[0, 1, 0], [1, 0, 0], [1, 0, 0], [0, 0, 1]]


def test_booleans_nullable_numbers_and_numerals_are_numbers():
    columns = {"flag": [True, None, True], "count": [None, 4, 4], "numeral": ["1", "2.5", None]}
    pandas = pd.DataFrame(columns)
    for table in (pandas, pandas.convert_dtypes(), pl.DataFrame(columns)):
        expected = [[1, 4, 1, 0, 1, 0], [1, 4, 2.5, 1, 0, 0], [1, 4, 1, 0, 0, 1]]
        assert reader(table)(table).tolist() == expected
    for table in (pandas.convert_dtypes()[["flag"]], pl.DataFrame(columns)[["flag"]]):
        assert reader(table)(table).tolist() == [[1, 0], [1, 1], [1, 0]]


def test_intervals_are_kept_as_strings():
    table = pd.DataFrame({"age": pd.cut([5, 30, 40], [0, 18, 99])})
    encoded = reader(table)
    assert encoded.encoding["categories"] == [(0, ["(0, 18]", "(18, 99]"])]
    assert encoded(table).tolist() == [[1, 0], [0, 1], [0, 1]]


def test_categories_in_bags_and_in_views():
    table = TABLES[2]
    bags = [table[:2], table[2:]]
    assert reader(bags, MultiInstanceCLB)(bags).tolist() == EXPECTED
    numbered = [pd.DataFrame({"kind": pd.Categorical(kinds)}) for kinds in ([7, 9], [8])]
    assert_array_equal(reader(numbered, MultiInstanceCLB)(numbered), np.eye(3)[[0, 2, 1]])
    passed = ColumnTransformer([("c", "passthrough", ["colour"])], remainder="passthrough")
    for views in ({"c": ["colour"], "s": ["size"]}, passed):
        expected = np.array(EXPECTED, dtype=float)[:, :4]
        expected[2, 1:] = NAN
        assert_array_equal(reader(table, views=views)(table), expected)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"review{n}" for n in range(30)], "'a' holds strings that are mostly distinct"),
        (pd.date_range("2020-01-01", periods=30), "'a' of X holds dates"),
        ([np.inf, NAN] * 15, "infinity"),
    ],
)
def test_bad_columns(column, message):
    with pytest.raises((TypeError, ValueError), match=message):
        reader(pd.DataFrame({"a": column, "b": 1.0}))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"colour": [0], "size": [1]}, "'colour' holds 0.*another type"),
        ({"colour": ["red"], "size": ["big"]}, "'size' is read as numbers"),
        ({"size": [1], "colour": ["red"]}, "same order"),
    ],
)
def test_bad_columns_at_prediction(columns, message):
    with pytest.raises(ValueError, match=message):
        reader(TABLES[0])(pd.DataFrame(columns))


def test_without_an_encoder_nan_is_refused():
    with pytest.raises(ValueError, match=r"NaN.*SimpleImputer"):
        fit_encoder(MLkNN(), with_gaps())


def test_gaps_tell_where_a_correlation_test_says_so():
    rng = np.random.default_rng(0)
    y = rng.random((2000, 1)) < 0.5
    gaps = 1.0 * (rng.random((2000, 60)) < 0.3 + y * np.linspace(0, 0.12, 60))
    chances = np.array([stats.pearsonr(column, 1.0 * y[:, 0]).pvalue for column in gaps.T])
    found = is_informative(gaps, y, np.ones_like(y))
    assert found[chances < 0.008].all() and not found[chances > 0.012].any()
    assert 10 < found.sum() < 50
    assert not is_informative(gaps, y, np.arange(2000)[:, None] < 5).any()
    assert not is_informative(np.eye(2000, 1), np.eye(2000, 1), np.ones_like(y))


@pytest.mark.parametrize("kind", ["matrix", "sparse", "views", "bags"])
def test_among_many_gaps_only_the_telling_are_flagged(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 2, 14)), np.arange(200) % 2
    X[rng.random(X.shape) < 0.2] = NAN
    X[y == 1, 0, 9] = NAN
    if kind == "views":
        X[y == 0, :, :4] = NAN
    model = {"bags": MultiInstanceCLB(), "views": ColumnBundleClassifier(views=[4, 10])}.get(
        kind, ColumnBundleClassifier()
    )
    X = {"bags": X, "sparse": sparse.csr_array(X[:, 0])}.get(kind, X[:, 0])
    assert fit_encoder(model, X, y)[0].encoding["source"][14:].tolist() == [9]


def test_rows_of_no_weight_bring_no_medians_categories_or_flags():
    kept = pd.DataFrame({"size": [1.0, 2.0, 3.0, 4.0] * 3, "kind": ["a", "b"] * 6})
    idle = pd.DataFrame({"size": [np.nan, *[99.0] * 19], "kind": ["c"] * 20})
    table, y, weights = pd.concat([idle, kept]), np.arange(32) % 2, np.arange(32) >= 20
    bags = [table.iloc[[row, row]] for row in range(32)]
    for model, X in [(MultixClassifier(["kernel"]), table), (MiVLAD(), bags)]:
        encoding = fitted_model(model.fit(X, y, weights)).encoder.encoding
        assert encoding["categories"] == [(1, ["a", "b"])]
        assert encoding["fill"][0] == 2
        assert encoding["source"].tolist() == [0, 1, 1]
