"""What every classifier gets from the one fit, whatever its learner."""

from functools import partial

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from sklearn_multix import ColumnBundleClassifier
from sklearn_multix.baselines import CPLST, BinaryRelevance, MLkNN, ProbabilisticClassifierChain
from sklearn_multix.model_selection import CalibratedLabels, TunedLabelThresholds
from tests.internals import predictor_of

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 6))
Y = (X[:, :3] + 0.5 * rng.normal(size=(120, 3)) > 0.4).astype(int)

bundle = partial(ColumnBundleClassifier, hidden_size=16, n_members=2, max_epochs=8, random_state=0)
PROBABILISTIC = [bundle, BinaryRelevance, MLkNN, partial(CalibratedLabels, BinaryRelevance())]


@pytest.mark.parametrize("make", PROBABILISTIC)
def test_a_new_threshold_applies_at_once_and_is_a_probability(make):
    model = make().fit(X, Y)
    for threshold in (0.2, [0.1, 0.5, 0.9]):
        predicted = model.set_params(threshold=threshold).predict(X)
        assert_array_equal(predicted, model.predict_proba(X) > threshold)
    model.thresholds_ = np.zeros(3)
    assert model.predict(X).all()
    with pytest.raises(ValueError, match="from 0 to 1"):
        model.set_params(threshold=5).predict(X)
    with pytest.raises(ValueError, match="threshold"):
        make(threshold=5).fit(X, Y)


def test_a_new_objective_uses_the_held_out_scores_or_asks_for_a_fit():
    changed = bundle().fit(X, Y).set_params(threshold="f1_macro")
    assert_array_equal(changed.thresholds_, bundle(threshold="f1_macro").fit(X, Y).thresholds_)
    tuned = partial(TunedLabelThresholds, BinaryRelevance(), random_state=0)
    changed = tuned().fit(X, Y).set_params(scoring="f1_macro")
    assert_array_equal(changed.thresholds_, tuned(scoring="f1_macro").fit(X, Y).thresholds_)
    with pytest.raises(NotFittedError, match="Fit again"):
        BinaryRelevance().fit(X, Y).set_params(threshold="f1_micro").predict(X)


def test_a_threshold_that_cannot_apply_is_not_ignored_silently():
    with pytest.raises(ValueError, match="likeliest is predicted"):
        BinaryRelevance(threshold=0.2).fit(X, X[:, :3].argmax(axis=1))


@pytest.mark.parametrize("make", PROBABILISTIC)
def test_rows_of_ones_and_unknowns_are_not_ambiguous_to_a_fitted_model(make):
    model, few = make().fit(X, Y), np.array([[1, -1, -1], [-1, 1, -1]])
    assert model.score(X[:2], few) == model.predict(X[:2])[few == 1].mean()
    if hasattr(model, "partial_fit"):
        assert model.partial_fit(X[:2], few, X_val=X[:2], y_val=few).n_iter_ == 9


@pytest.mark.parametrize("make", PROBABILISTIC)
def test_a_failed_fit_leaves_the_model_as_it_was(make):
    model = make().fit(X, Y)
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(X[:, :2], Y[1:, :2])
    assert_array_equal(model.predict_proba(X), expected)


def test_supervised_views_get_a_y_despite_unknown_cells():
    counts = np.hstack([rng.poisson(1, (120, 5)), 5 * Y])
    views = ColumnTransformer([("best", SelectKBest(chi2, k=3), slice(0, 8))])
    model = bundle(views=views).fit(counts, np.where(rng.random(Y.shape) < 0.4, -1, Y))
    assert model.view_transformer_["best"].get_support(indices=True).tolist() == [5, 6, 7]


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_stack_sees_both_of_two_labels(n_jobs):
    members = [("bare", BinaryRelevance()), ("piped", make_pipeline("passthrough", MLkNN()))]
    stack = StackingClassifier(members, DecisionTreeClassifier(), cv=2, n_jobs=n_jobs)
    expected = np.hstack([member.fit(X, Y[:, :2]).predict_proba(X) for _, member in members])
    assert_allclose(stack.fit(X, Y[:, :2]).transform(X), expected)
    assert stack.fit(X, Y).transform(X).shape == (120, 6)


def with_a_tag(base):
    class Tagged(base):
        def fit(self, X, y, sample_weight=None, tag=None):
            assert_array_equal(tag, X[:, 0])
            self.total_weight_ = sample_weight.sum()
            return super().fit(X, y, sample_weight)

    return Tagged().set_fit_request(tag="first", sample_weight=True)


@pytest.mark.parametrize(
    ("make", "inner"),
    [
        (BinaryRelevance, lambda model: model.estimators_[1]),
        (ProbabilisticClassifierChain, lambda model: model.estimators_[1]),
        (lambda _: CPLST(with_a_tag(Ridge)), lambda model: predictor_of(model).regressor),
        (lambda e: TunedLabelThresholds(BinaryRelevance(e)), lambda m: m.estimator_.estimators_[1]),
        (lambda e: CalibratedLabels(BinaryRelevance(e)), lambda m: m.estimator_.estimators_[1]),
    ],
)
def test_metadata_is_routed_and_follows_the_rows(make, inner):
    gappy, weights = Y.copy(), np.linspace(1, 2, 120)
    gappy[::3, 0] = -1
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(make(with_a_tag(LogisticRegression)))
        pipeline.fit(X, gappy, first=X[:, 0], sample_weight=weights)
    assert inner(pipeline[0]).total_weight_ == pytest.approx(weights.sum())
