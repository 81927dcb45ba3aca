"""Numbers that are known only as a bound."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, truncnorm
from sklearn.linear_model import LinearRegression

from sklearn_multix import (
    ColumnBundleRegressor,
    MixedColumnBundle,
    MultiInstanceRegressor,
    MultixRegressor,
    compare,
    metrics,
    update,
)
from sklearn_multix._data.targets import TargetTable
from sklearn_multix._learners.censoring import _completed, fit_tobit
from sklearn_multix.datasets import hide_labels
from sklearn_multix.model_selection import cross_val_predict

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 3))
MEAN = X @ [1.0, -0.5, 0]
TRUTH = MEAN + rng.normal(size=600) * 0.7
BELOW = np.where(TRUTH < -0.2, "ND<-0.2", TRUTH.astype(object))
ABOVE = np.where(TRUTH > 0.4, ">0.4", TRUTH.astype(object))
NETWORK = {"n_members": 1, "hidden_size": 16, "max_epochs": 15, "learning_rate": 0.02}


def linear():
    return MultixRegressor(["linear"], random_state=0)


def error(predicted):
    return np.sqrt(np.mean(np.square(predicted - MEAN)))


def test_the_tobit_fit_maximises_the_literal_likelihood():
    y, sides = TRUTH.clip(-0.2, 1), (TRUTH > 1) * 1 - (TRUTH < -0.2)

    def likelihood(a, b, s):
        cells = norm(a + b * MEAN, s)
        return np.select(
            [sides > 0, sides < 0], [cells.logsf(y), cells.logcdf(y)], cells.logpdf(y)
        ).sum()

    found = np.array(fit_tobit(MEAN, y, sides, np.full(600, 100.0)))
    assert np.allclose(found, [0, 1, 0.7], atol=0.08)
    steps = 0.01 * np.vstack([np.eye(3), -np.eye(3)])
    assert all(likelihood(*found) > likelihood(*found + step) for step in steps)


def test_a_bound_becomes_the_mean_of_the_truncated_normal():
    sides = np.array([[1], [-1], [0], [1]])
    table = TargetTable(
        np.array([[2.0], [2], [2], [90]]), np.ones((4, 1), bool), np.ones(4), sides=sides
    )
    found = _completed(table, np.ones((4, 1)), np.array([[0.5], [1], [2]])).values.ravel()
    ends = [(0.25, np.inf), (-np.inf, 0.25), (44.25, np.inf)]
    above, below, far = (truncnorm.mean(*pair, 1.5, 2) for pair in ends)
    assert np.allclose(found, [above, below, 2, far])


@pytest.mark.parametrize(("y", "bound"), [(BELOW, -0.2), (ABOVE, 0.4)])
@pytest.mark.parametrize("model", [linear(), ColumnBundleRegressor(**NETWORK, random_state=0)])
def test_bounds_teach_more_than_dropping_or_substituting_them(model, y, bound):
    is_bound = y != TRUTH
    rivals = [error(model.fit(X, np.where(is_bound, v, TRUTH)).predict(X)) for v in (np.nan, bound)]
    assert error(model.fit(X, y).predict(X)) < 0.7 * min(rivals)


def test_intervals_cover_the_true_values():
    covered = metrics.interval_coverage(TRUTH, *linear().fit(X, ABOVE).predict(X, return_std=True))
    assert covered == pytest.approx(0.9, abs=0.04)


def test_every_way_of_training_takes_bounds():
    Y = pd.DataFrame({"low": BELOW, "high": ABOVE, "exact": TRUTH})
    Y = hide_labels(Y, 0.1, 0, target_type="continuous")
    first, later = (X[:300], Y[:300]), (X[300:], Y[300:])
    streamed = ColumnBundleRegressor(**NETWORK, random_state=0)
    for _ in range(15):
        streamed.partial_fit(X, Y)
    models = [
        linear().fit(*first, X_val=later[0], y_val=later[1]),
        update(linear().fit(*first), *later),
        linear().fit(X, Y, sample_weight=np.linspace(1, 2, 1800).reshape(600, 3)),
        streamed,
    ]
    assert max(error(column) for model in models for column in model.predict(X).T) < 0.33
    bags = MultiInstanceRegressor(**NETWORK, random_state=0).fit(X[:, None], ABOVE)
    assert error(bags.predict(X[:, None])) < 0.4


def test_a_target_that_has_only_bounds_is_predicted_beyond_them():
    Y = np.column_stack([ABOVE, np.where(X[:, 0] > 0, "<1", "<2")])
    assert (linear().fit(X, Y).predict(X)[:, 1] < 2).all()
    with pytest.raises(ValueError, match="exact values"):
        linear().fit(X, Y[:, 1])


def test_a_prediction_on_the_right_side_of_a_bound_has_no_error():
    y, predicted = ["<1", "<1", ">3", ">3", 2, None], [-50, 1.5, 50, 1, 7, 9]
    assert metrics.mean_absolute_error(y, predicted) == pytest.approx((0.5 + 2 + 1) / 5)
    assert metrics.r2_score(y, predicted) == pytest.approx(1 - (0.25 + 4 + 1) / 4)
    model = linear().fit(X, ABOVE)
    assert model.score(X, ABOVE) == pytest.approx(metrics.r2_score(ABOVE, model.predict(X)))


def test_cross_validation_keeps_the_bounds_for_our_models_alone():
    ours, other = (cross_val_predict(m, X, ABOVE, cv=3) for m in (linear(), LinearRegression()))
    dropped = cross_val_predict(
        LinearRegression(), X, np.where(ABOVE != TRUTH, np.nan, TRUTH), cv=3
    )
    assert error(ours) < 0.15 and error(other) == pytest.approx(error(dropped), abs=0.02)
    result = compare({"ours": linear(), "other": LinearRegression()}, X, ABOVE, cv=3, verbose=0)
    assert list(result.summary().index) == ["ours", "other"]


def test_mixed_targets_refuse_bounds():
    with pytest.raises(ValueError, match="only the regressors"):
        MixedColumnBundle(target_types={"y": "continuous"}).fit(X, pd.DataFrame({"y": ABOVE}))
