import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import r2_score
from skorch.callbacks import EpochScoring

from sklearn_multix import ColumnBundleRegressor, MixedColumnBundle, MultiInstanceRegressor
from sklearn_multix._data.inputs import Inputs, Matrix
from sklearn_multix._data.targets import TargetTable
from sklearn_multix._heads import NumberHead
from sklearn_multix._learners.base import HeldOut
from sklearn_multix._model.spread import fit_spread

SMALL = {"hidden_size": 16, "n_members": 2, "max_epochs": 3, "n_bins": 0, "random_state": 0}
LEARNS = SMALL | {"max_epochs": 12, "learning_rate": 0.02}

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 3))
WHOLE = X[:, :2] * [1, 1000] + [-1, 5] + rng.normal(size=(200, 2)) * [0.2, 200]
Y = np.where(rng.random(WHOLE.shape) < 0.3, np.nan, WHOLE)
TABLE = pd.DataFrame(
    {
        "active": X[:, 0] > 0,
        "potency": WHOLE[:, 1],
        "site": pd.Categorical(np.select([X[:, 2] > 0.5, X[:, 2] < -0.5], ["up", "down"], "mid")),
    }
).astype({"active": "boolean"})
GAPPY = TABLE.mask(rng.random(TABLE.shape) < 0.2)


@pytest.mark.parametrize(
    ("model", "features"),
    [
        (ColumnBundleRegressor(**LEARNS), X),
        (ColumnBundleRegressor(views=[1, 2], **LEARNS), sparse.csr_array(X)),
        (MultiInstanceRegressor(**LEARNS), [np.tile(x, (1 + i % 3, 1)) for i, x in enumerate(X)]),
    ],
)
def test_numbers_with_gaps_are_learned_in_their_own_units(model, features):
    mean, std = model.fit(features, Y).predict(features, return_std=True)
    assert (r2_score(WHOLE, mean, multioutput="raw_values") > 0.85).all()
    assert 0.8 < np.mean(np.abs(mean - WHOLE) < 1.645 * std) < 0.99
    known = [~np.isnan(y) for y in Y.T]
    by_target = [r2_score(Y[rows, t], mean[rows, t]) for t, rows in enumerate(known)]
    assert model.score(features, Y) == pytest.approx(np.mean(by_target))


def test_units_change_nothing_and_a_constant_stays_exact():
    y = np.column_stack([Y, np.full(200, 0.1)])
    plain = ColumnBundleRegressor(**SMALL).fit(X, y).predict(X, return_std=True)
    scaled = ColumnBundleRegressor(**SMALL).fit(X, 1e6 * y + 7).predict(X, return_std=True)
    np.testing.assert_allclose(scaled[0], 1e6 * plain[0] + 7, rtol=1e-3, atol=100)
    assert (plain[0][:, 2] == 0.1).all() and (plain[1][:, 2] == 0).all()


def test_cells_without_weight_leave_no_trace():
    spoilt = np.where(np.isnan(Y), 1e9, Y)
    weighted = ColumnBundleRegressor(**SMALL).fit(X, spoilt, sample_weight=~np.isnan(Y))
    np.testing.assert_allclose(
        weighted.predict(X), ColumnBundleRegressor(**SMALL).fit(X, Y).predict(X)
    )


def test_predictions_have_the_shape_of_y_and_callbacks_see_its_units():
    scoring = EpochScoring("r2", lower_is_better=False, name="r2")
    model = ColumnBundleRegressor(**LEARNS, callbacks=[scoring]).fit(X, pd.Series(WHOLE[:, 1]))
    assert [part.shape for part in model.predict(X[:1], return_std=True)] == [(1,), (1,)]
    assert model.history_[-1]["r2"] > 0.7
    assert ColumnBundleRegressor(**SMALL).partial_fit(X, Y[:, :1]).predict(X).shape == (200, 1)


def test_spreads_follow_the_noise_and_cover_nine_in_ten():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(6000, 2))
    noise = np.exp(x[:, :1] * [0.7, 0])
    errors, response = noise * rng.standard_t(5, size=(6000, 2)), rng.normal(size=(6000, 2))
    targets = TargetTable.from_cells((response + errors)[:2000])
    inputs = Inputs([Matrix(x)])
    model = fit_spread(
        inputs, HeldOut(np.arange(2000), response[:2000], targets), NumberHead(None, centre=[0, 0])
    )
    found = model.of(inputs, response)
    for half in (x[:, 0] > 0, x[:, 0] < 0):
        covered = (np.abs(errors) < 1.645 * found)[2000:][half[2000:]].mean(axis=0)
        np.testing.assert_allclose(covered, 0.9, atol=0.04)


def test_a_fit_without_held_out_rows_gives_no_std():
    model = ColumnBundleRegressor(**SMALL, early_stopping=False).fit(X, Y)
    with pytest.raises(ValueError, match="early_stopping=True, or pass X_val"):
        model.predict(X, return_std=True)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (TABLE, "Column 'site' of y must hold numbers.*MixedColumnBundle"),
        (TABLE[["potency"]] * np.inf, "infinity in column 'potency'"),
        (pd.Series(pd.date_range("2020", periods=200)), "holds times"),
        (np.full(200, np.nan), "Every cell of y is unknown"),
    ],
)
def test_what_is_no_number_is_named(y, message):
    with pytest.raises(ValueError, match=message):
        ColumnBundleRegressor(**SMALL).fit(X, y)


def test_a_mixed_table_comes_back_as_one():
    features = pd.DataFrame(X, index=range(500, 700))
    model = MixedColumnBundle(**LEARNS).fit(features, GAPPY)
    predicted, std = model.predict(features, return_std=True)
    assert list(model.target_types_.values()) == ["binary", "continuous", "multiclass"]
    assert list(map(str, predicted.dtypes)) == ["bool", "float64", "category"]
    assert model.predict(features[:1]).site.dtype == TABLE.site.dtype
    assert predicted.index.equals(features.index) and list(std) == ["potency"]
    scores = [np.mean(predicted[c].to_numpy() == TABLE[c].to_numpy()) for c in ("active", "site")]
    scores.append(r2_score(TABLE.potency, predicted.potency))
    assert min(scores) > 0.8
    assert model.score(features, TABLE) == pytest.approx(np.mean(scores))
    probabilities = model.predict_proba(features)
    assert list(probabilities) == ["active", "site"]
    assert (model.classes_[2][probabilities["site"].argmax(axis=1)] == predicted.site).all()


def test_polars_and_bags_give_a_mixed_table_too():
    bags = list(X[:, None])
    ours = MixedColumnBundle(**SMALL).fit(bags, pl.from_pandas(GAPPY)).predict(bags)
    expected = MixedColumnBundle(**SMALL).fit(bags, GAPPY).predict(bags)
    assert isinstance(ours, pl.DataFrame)
    assert ours.to_dict(as_series=False) == expected.to_dict("list")


def test_declared_types_decide():
    y = pd.DataFrame({"grade": [1, 2, 3, 3] * 50, "seen": [1, 0, -1, 0] * 50})
    y["note"] = ["u", " ", "v", ""] * 50
    model = MixedColumnBundle({"grade": "multiclass", "seen": "binary"}, **SMALL).fit(X, y)
    assert [classes.tolist() for classes in model.classes_] == [[1, 2, 3], [0, 1], ["u", "v"]]


@pytest.mark.parametrize(
    ("types", "y", "message"),
    [
        ({"site": "binary"}, TABLE, "'site' of y is declared binary.*'multiclass'"),
        ({"site": "continuous"}, TABLE, "'site' of y must hold numbers.*'multiclass'"),
        ({"potency": "multiclass"}, TABLE, "'potency' of y holds fractions.*'continuous'"),
        ({"cite": "binary"}, TABLE, "target_types has 'cite'"),
        ({"site": "ordinal"}, TABLE, "'ordinal'"),
        ("auto", pd.DataFrame({"mood": [-1, 0, 1, 1] * 50}), "'mood'.*ambiguous"),
        ("auto", pd.DataFrame({"due": pd.date_range("2020", periods=200)}), "'due'.*times"),
        ("auto", TABLE.astype(str).replace("True", "1.5"), "'potency' of y holds numbers as text"),
        ("auto", Y, "must be a data frame"),
    ],
)
def test_a_column_that_does_not_fit_its_type_is_named(types, y, message):
    with pytest.raises(ValueError, match=message):
        MixedColumnBundle(types, **SMALL).fit(X, y)
