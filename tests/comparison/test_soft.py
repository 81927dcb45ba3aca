import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from sklearn_multix import compare
from sklearn_multix._unwrap import final_estimator
from sklearn_multix.comparison import default_estimators, sweep_hidden_labels

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
SHARES = np.where(rng.random((60, 2)) < 0.2, np.nan, expit(X[:, :2] + 1))


class Mean(BaseEstimator):
    accepts_unknown_labels = True

    def __init__(self, target_type="auto"):
        self.target_type = target_type

    def fit(self, X, y):
        self.means_ = np.nanmean(np.where(y == -1, np.nan, y), axis=0)
        return self

    def predict_proba(self, X):
        return np.tile(self.means_, (len(X), 1))

    def predict(self, X):
        return self.predict_proba(X) > 0.5


def test_each_model_learns_what_it_takes_and_all_are_scored_on_the_fractions():
    models = {"soft": make_pipeline(Mean("soft")), "hard": Mean()}
    result = compare(models, X, SHARES, cv=KFold(2), scoring=["neg_brier_score", "f1_macro"])
    expected = [
        -np.nanmean((SHARES[test] - np.nanmean(y[train], axis=0)) ** 2)
        for y in (SHARES, SHARES.round())
        for train, test in KFold(2).split(X)
    ]
    assert result.scores.neg_brier_score.tolist() == pytest.approx(expected)
    assert list(result.notes) == ["hard"] and "2 soft labels" in str(result)


def test_the_default_models_take_soft_labels_and_gaps_in_the_features():
    gaps = np.where(X > 1.2, np.nan, X)
    models = default_estimators(gaps, SHARES, target_type="soft")
    for name in ("Column bundle", "C2AE"):
        final_estimator(models[name]).set_params(max_epochs=1, n_members=1)
    result = compare(models, gaps, SHARES, cv=0.3)
    assert result.scores[["roc_auc", "neg_log_loss"]].notna().all(axis=None)
    as_votes = [name for name, notes in result.notes.items() if "above 0.5" in notes[0]]
    assert as_votes == ["PCC", "BR"]


def test_soft_labels_can_be_hidden():
    sweep = sweep_hidden_labels(Mean("soft"), X, SHARES, fractions=[0, 0.7], cv=2)
    assert sweep.summary("neg_log_loss").loc["Mean"].nunique() == 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: compare("br", X, SHARES), "target_type='soft'"),
        (lambda: compare(Ridge(), X, SHARES, target_type="soft"), "is a regressor"),
        (lambda: compare("br", X, 3 * SHARES, target_type="soft"), "Divide votes"),
        (lambda: compare(Mean("soft"), X, SHARES, threshold="f1_micro"), "not tuned on soft"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
