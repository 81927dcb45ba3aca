import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.model_selection import KFold
from sklearn.utils import Bunch

from sklearn_multix import compare
from sklearn_multix._unwrap import final_estimator
from sklearn_multix.comparison import compare_datasets, default_estimators, sweep_hidden_labels
from sklearn_multix.comparison._estimators import name_estimators
from sklearn_multix.comparison._targets import read_target

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
Y = (X[:, :2] + 0.3 * rng.normal(size=(60, 2))) * [1, 100] + 5
GAPS = np.where(rng.random(Y.shape) < 0.25, np.nan, Y)
CV = KFold(3, shuffle=True, random_state=0)
MODELS = {"Mean": DummyRegressor(), "Ridge": Ridge()}


def test_scores_equal_a_literal_loop_and_the_lowest_error_wins():
    weights, expected = rng.random(60), []
    for train, test in CV.split(X):
        ratios = []
        for y in GAPS.T:
            a, b = (rows[~np.isnan(y[rows])] for rows in (train, test))
            guesses = (m.fit(X[a], y[a], weights[a]).predict(X[b]) for m in MODELS.values())
            mean, ridge = (
                reference.root_mean_squared_error(y[b], guess, sample_weight=weights[b])
                for guess in guesses
            )
            ratios.append(ridge / mean)
        expected.append(-np.mean(ratios))
    result = compare(MODELS, X, pd.DataFrame(GAPS), cv=CV, sample_weight=weights, verbose=0)
    np.testing.assert_allclose(result.scores.neg_arrmse, [-1, -1, -1, *expected])
    assert result.summary().index.tolist() == ["Ridge", "Mean"]
    text = " ".join(repr(result).split())
    assert f"2 targets, {np.isnan(GAPS).mean():.0%} unknown; 3 folds." in text
    assert "Significantly behind: Mean" in text and "One model per target" in text


def test_small_units_stay_readable_and_rank():
    sets = {str(i): Bunch(data=X, target=Y[:, i] * 1e-12) for i in range(2)}
    result = compare_datasets(MODELS, sets, cv=2, scoring="neg_mean_squared_error", verbose=0)
    assert result.summary().mean_rank.to_dict() == {"Ridge": 1, "Mean": 2}
    assert "e-2" in repr(result) and "0.000" not in repr(result)


def test_intervals_are_scored_for_the_models_that_have_them():
    scoring = ["r2", "interval_coverage"]
    result = compare([BayesianRidge(), Ridge()], X, GAPS, cv=2, scoring=scoring, verbose=0)
    assert 0.8 < result.summary().interval_coverage["BayesianRidge"] <= 1
    assert "Ridge gives no standard deviations" in result.notes["Ridge"][-1]


def test_hiding_numbers():
    sweep = sweep_hidden_labels(Ridge(), X, Y, fractions=[0, 0.8], cv=2, scoring="r2", verbose=0)
    assert sweep.summary().loc["Ridge"].is_monotonic_decreasing


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: compare(["br"], X, Y), "BinaryRelevance is no regressor"),
        (lambda: compare(None, X, Y.round()), "target_type='continuous'"),
        (lambda: compare(Ridge(), X, Y, scoring="f1_micro"), "does not score numbers"),
        (lambda: compare(Ridge(), X, Y, scoring="interval_coverage"), "widest"),
        (lambda: compare(Ridge(), X, Y, threshold="f1_micro"), "label matrices"),
        (lambda: compare(Ridge(), X, Y * np.inf), "infinity"),
        (lambda: compare_datasets(None, {"a": (X, Y), "b": (X, Y > 5)}), "Compare them apart"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.filterwarnings("ignore:On held-out rows")
@pytest.mark.parametrize("bags", [False, True])
def test_the_default_regressors_take_gaps_on_both_sides(bags):
    features = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)
    features = [np.tile(row, (2, 1)) for row in features] if bags else features
    models = default_estimators(features, GAPS)
    network, _, trees = map(final_estimator, models.values())
    assert type(network).__name__ == ("MultiInstanceRegressor" if bags else "ColumnBundleRegressor")
    network.set_params(max_epochs=1, n_members=1)
    trees.set_params(regressor__n_estimators=5)
    result = compare(models, features, GAPS, cv=0.3, verbose=0)
    assert not result.failures and result.summary().r2["Ridge"] > 0.5


def test_short_names_mean_regressors_for_numbers():
    kind, _ = read_target(Y.round(), "auto", ["clb", Ridge()])
    assert type(name_estimators("clb", 0, kind)["clb"]).__name__ == "ColumnBundleRegressor"
