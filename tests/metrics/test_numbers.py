import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as reference
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_multix import metrics
from sklearn_multix.metrics import get_scorer, get_scorer_names

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 3))
Y = (X + rng.normal(size=X.shape)) * [1, 10, 100]
Y[:4] = -1
GUESS = X * [1, 10, 100]
HIDDEN = rng.random(Y.shape) < 0.3
GAPS = np.where(HIDDEN, np.nan, Y)
WEIGHTS = rng.random(40)
NAMES = ["r2_score", "mean_squared_error", "root_mean_squared_error", "mean_absolute_error"]


def by_target(metric, predicted=GUESS):
    return [
        metric(Y[known, j], predicted[known, j], sample_weight=WEIGHTS[known])
        for j, known in enumerate(~HIDDEN.T)
    ]


@pytest.mark.parametrize("name", NAMES)
def test_complete_targets_score_as_in_scikit_learn(name):
    ours, theirs = getattr(metrics, name), getattr(reference, name)
    ways = ["uniform_average", "raw_values", [1, 0, 3], *["variance_weighted"] * (name == NAMES[0])]
    for multioutput in ways:
        options = {"sample_weight": WEIGHTS, "multioutput": multioutput}
        assert ours(Y, GUESS, **options) == pytest.approx(theirs(Y, GUESS, **options))
    assert ours(Y[:, 0], GUESS[:, :1]) == pytest.approx(theirs(Y[:, 0], GUESS[:, 0]))


@pytest.mark.parametrize("name", NAMES)
def test_unknown_cells_are_left_out_in_every_spelling(name):
    expected = np.mean(by_target(getattr(reference, name)))
    spellings = [GAPS, np.ma.array(Y, mask=HIDDEN), np.where(HIDDEN, None, Y).tolist()]
    for truth in [*spellings, pd.DataFrame(GAPS, dtype="Float64")]:
        found = getattr(metrics, name)(
            truth, np.where(HIDDEN, np.inf, GUESS), sample_weight=WEIGHTS
        )
        assert found == pytest.approx(expected)


def test_arrmse_is_relative_to_the_given_means_or_else_to_its_own():
    arrmse, rmse = metrics.relative_root_mean_squared_error, reference.root_mean_squared_error
    for baseline in (np.array([0.5, -3, 20]), rng.normal(size=Y.shape)):
        ratios = np.divide(by_target(rmse), by_target(rmse, np.broadcast_to(baseline, Y.shape)))
        found = arrmse(GAPS, GUESS, baseline=baseline, sample_weight=WEIGHTS)
        assert found == pytest.approx(ratios.mean())
    own = np.sqrt(1 - np.array(by_target(reference.r2_score))).mean()
    assert arrmse(GAPS * 1e-9, GUESS * 1e-9, sample_weight=WEIGHTS) == pytest.approx(own)


def test_targets_that_cannot_be_scored_are_left_out():
    truth = pd.DataFrame({"flat": [0.1] * 3, "never": np.nan, "fine": [0, 2, np.nan]})
    with pytest.warns(UndefinedMetricWarning, match=r"1 of 3 .*\['flat'\]"):
        assert metrics.relative_root_mean_squared_error(truth, np.ones((3, 3))) == 1
    each = metrics.mean_absolute_error(truth, np.ones((3, 3)), multioutput="raw_values")
    np.testing.assert_allclose(each, [0.9, np.nan, 1])


def test_intervals_against_normal_quantiles_and_the_pinball_loss():
    std = np.full(Y.shape, [1, 5, 200])
    low, high = stats.norm.interval(0.8, GUESS, std)
    inside = np.ma.array((low <= Y) & (high >= Y), mask=HIDDEN)
    options = {"confidence": 0.8, "sample_weight": WEIGHTS, "multioutput": "raw_values"}
    expected = np.ma.average(inside, axis=0, weights=WEIGHTS)
    np.testing.assert_allclose(metrics.interval_coverage(GAPS, GUESS, std, **options), expected)
    pinball = [
        by_target(lambda *pair, q=q, **kw: reference.mean_pinball_loss(*pair, alpha=q, **kw), end)
        for q, end in ((0.1, low), (0.9, high))
    ]
    found = metrics.interval_score(GAPS, GUESS, std, **options)
    np.testing.assert_allclose(found, np.sum(pinball, axis=0) / 0.1)


@pytest.mark.parametrize(
    "name", ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_error", "explained_variance"]
)
def test_scorers_equal_scikit_learns_on_each_targets_known_rows(name):
    expected = [
        reference.get_scorer(name)(
            Ridge().fit(X, Y[:, j]), X[known], Y[known, j], sample_weight=WEIGHTS[known]
        )
        for j, known in enumerate(~HIDDEN.T)
    ]
    scorer = pickle.loads(pickle.dumps(get_scorer(name)))
    assert scorer(Ridge().fit(X, Y), X, GAPS, WEIGHTS) == pytest.approx(np.mean(expected))
    assert scorer(Ridge().fit(X, Y[:, 0]), X, GAPS[:, 0], WEIGHTS) == pytest.approx(expected[0])


def test_a_regressors_minus_one_is_a_number_even_among_zeros_and_ones():
    signs = np.sign(Y.round())
    model = Ridge().fit(X, signs)
    assert get_scorer("r2")(model, X, signs) == pytest.approx(model.score(X, signs))


def test_every_scorer_reaches_through_a_search_and_a_pipeline():
    y, pipeline = Y[:, 0], make_pipeline(StandardScaler(), BayesianRidge())
    search = GridSearchCV(pipeline, {}, scoring=get_scorer("neg_interval_score"), cv=2).fit(X, y)
    for name in get_scorer_names("continuous"):
        assert np.signbit(get_scorer(name)(search, X, y)) == name.startswith("neg_")
    expected = metrics.interval_coverage(y, *pipeline.fit(X, y).predict(X, return_std=True))
    assert get_scorer("interval_coverage")(search, X, y) == expected


def test_soft_labels_are_scored_as_weighted_pairs_of_hard_ones():
    shares, guess = rng.random((2, *Y.shape))
    known, weights = ~HIDDEN, np.broadcast_to(WEIGHTS[:, None], Y.shape)[~HIDDEN]
    truth = np.where(HIDDEN, np.nan, shares)
    expected = reference.log_loss(
        np.repeat([1, 0], known.sum()),
        np.tile(guess[known], 2),
        sample_weight=np.concatenate([weights * shares[known], weights * (1 - shares[known])]),
    )
    assert metrics.log_loss(truth, guess, sample_weight=WEIGHTS) == pytest.approx(expected)
    assert metrics.brier_score_loss(truth, guess) == pytest.approx(np.nanmean((truth - guess) ** 2))

    class Soft:
        target_type = "soft"
        predict_proba = staticmethod(lambda X: guess)

    assert get_scorer("neg_log_loss")(Soft(), X, truth, WEIGHTS) == pytest.approx(-expected)
    auc = reference.roc_auc_score(shares[known] > 0.5, guess[known])
    assert get_scorer("roc_auc_micro")(Soft(), X, truth) == pytest.approx(auc)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: metrics.r2_score(Y, GUESS[:, :2]), "one column per target"),
        (lambda: metrics.r2_score(Y * np.nan, GUESS), "nothing to score"),
        (lambda: metrics.r2_score(Y, GAPS), "predictions hold NaN"),
        (lambda: metrics.r2_score([1, np.inf], [1, 2]), "infinity"),
        (lambda: metrics.r2_score(pd.DataFrame({"hue": ["red"]}), [1]), "'hue' of y"),
        (lambda: metrics.r2_score(*(pd.DataFrame(Y).add_prefix(p) for p in "ab")), "by name"),
        (lambda: metrics.r2_score(Y, GUESS, multioutput="macro"), "multioutput"),
        (lambda: metrics.relative_root_mean_squared_error(Y, GUESS, baseline=[1, 2]), "baseline"),
        (lambda: metrics.interval_coverage(Y, GUESS, GUESS), "negative"),
        (lambda: metrics.interval_coverage(Y, Y, Y**2, confidence=90), "such as 0.9"),
        (lambda: metrics.log_loss([[0.5, -1]], [[0.5, 0.5]]), "Column 1 of y is -1"),
        (lambda: get_scorer("interval_coverage")(Ridge().fit(X, Y), X, Y), "Ridge gives no"),
        (lambda: get_scorer("f1_micro")(Ridge().fit(X, Y), X, Y), "is a regressor"),
        (lambda: get_scorer("r2")(DummyClassifier().fit(X, Y > 0), X, Y > 0), "label matrix"),
        (lambda: get_scorer_names("numbers"), "'continuous'"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
