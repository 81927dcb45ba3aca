import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.datasets import make_multilabel_classification
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.datasets import hide_labels
from sklearn_multix.metrics import f1_score, get_scorer
from sklearn_multix.model_selection import CalibratedLabels, TunedLabelThresholds, cross_val_predict

X, Y = make_multilabel_classification(90, 8, n_classes=3, random_state=0)
PARTIAL = hide_labels(Y, 0.3, 0)
both_wrappers = pytest.mark.parametrize("wrap", [TunedLabelThresholds, CalibratedLabels])


class Echo(BaseEstimator):
    """Its scores are its features."""

    accepts_unknown_labels = True

    def fit(self, X, y, sample_weight=None):
        self.fitted_ = True
        return self

    def decision_function(self, X):
        return X


@pytest.mark.parametrize("average", ["micro", "macro", "samples"])
def test_thresholds_beat_every_shared_cut_out_of_fold(average):
    model = TunedLabelThresholds(
        BinaryRelevance(), scoring=get_scorer(f"f1_{average}"), cv=KFold(3)
    )
    model.fit(X, PARTIAL)
    scores = cross_val_predict(BinaryRelevance(), X, PARTIAL, cv=KFold(3), method="predict_proba")
    best = max(f1_score(PARTIAL, scores > cut, average=average) for cut in scores.ravel())
    assert f1_score(PARTIAL, scores > model.thresholds_, average=average) >= best - 1e-12
    refitted = BinaryRelevance().fit(X, PARTIAL).predict_proba(X)
    np.testing.assert_array_equal(model.predict(X), refitted > model.thresholds_)


def test_thresholds_offer_only_the_estimators_methods():
    ridge = TunedLabelThresholds(RidgeClassifier(), cv=0.3).fit(X, Y)
    assert not hasattr(ridge, "predict_proba") and ridge.decision_function(X).shape == Y.shape
    neighbours = TunedLabelThresholds(KNeighborsClassifier()).fit(X, Y)
    assert not hasattr(neighbours, "decision_function")
    assert neighbours.predict_proba(X).shape == Y.shape


@pytest.mark.parametrize(("method", "tolerance"), [("sigmoid", 0.015), ("isotonic", 0.03)])
def test_calibration_recovers_the_true_probabilities(method, tolerance):
    rng = np.random.default_rng(0)
    scores = rng.normal(50, 10, (6000, 3))
    truth = expit((scores - 50) * [0.05, 0.2, 0.4] + [1, -2, 0])
    labels = hide_labels(rng.random(truth.shape) < truth, 0.3, 0)
    model = CalibratedLabels(Echo(), method=method, cv=KFold(2)).fit(scores, labels)
    assert np.abs(model.predict_proba(scores) - truth).mean(axis=0).max() < tolerance
    np.testing.assert_array_equal(model.predict(scores), model.predict_proba(scores) > 0.5)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.filterwarnings("ignore:.*never observed")
def test_calibration_of_constant_and_unobserved_labels(method):
    labels = np.column_stack([PARTIAL, np.tile([0, 1, -1], (90, 1))])
    probabilities = (
        CalibratedLabels(BinaryRelevance(), method=method, cv=2).fit(X, labels).predict_proba(X)
    )
    assert ((probabilities > 0) & (probabilities < 1)).all()
    assert probabilities[:, 3].max() < 0.1 and probabilities[:, 4].min() > 0.9
    assert np.ptp(probabilities[:, 3:], axis=0).max() == 0


@both_wrappers
def test_weights_act_as_repeats_and_masked_values_as_nothing(wrap):
    scores, repeats = X[:, :3] + 3 * Y, np.arange(90) % 3
    masked = np.ma.array(np.where(PARTIAL < 0, 1, Y), mask=PARTIAL < 0)
    weighted = wrap(make_pipeline(Echo()), cv=2).fit(scores, masked, sample_weight=repeats)
    repeated = wrap(Echo(), cv=2).fit(scores.repeat(repeats, 0), PARTIAL.repeat(repeats, 0))
    fitted = "slopes_" if wrap is CalibratedLabels else "thresholds_"
    assert getattr(weighted, fitted) == pytest.approx(getattr(repeated, fitted), rel=1e-4)


@both_wrappers
def test_a_frozen_foreign_model_takes_partly_labelled_validation_rows(wrap):
    ridge = RidgeClassifier().fit(X[:45], Y[:45])
    model = wrap(FrozenEstimator(ridge)).fit(X[45:], PARTIAL[45:])
    twin = wrap(Echo()).fit(ridge.decision_function(X[45:]), PARTIAL[45:])
    np.testing.assert_array_equal(model.predict(X), twin.predict(ridge.decision_function(X)))


@both_wrappers
def test_a_frozen_model_matches_label_columns_by_name(wrap):
    frame = pd.DataFrame(PARTIAL, columns=list("abc"))
    frozen = FrozenEstimator(make_pipeline(BinaryRelevance()).fit(X, frame))
    model, expected = wrap(frozen).fit(X, frame.iloc[:, ::-1]), wrap(frozen).fit(X, frame)
    assert model.label_names_.tolist() == list("abc")
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))


@both_wrappers
@pytest.mark.parametrize("n_labels", [1, 3])
def test_is_searchable_and_survives_saving(wrap, n_labels):
    frame = pd.DataFrame(PARTIAL, columns=list("abc")).iloc[:, :n_labels]
    inner = make_pipeline(StandardScaler(), BinaryRelevance())
    grid = GridSearchCV(wrap(inner), {"cv": [2]}, scoring=get_scorer("roc_auc"), cv=2)
    model = grid.fit(X, frame).best_estimator_
    assert grid.best_score_ > 0.6 and list(model.label_names_) == list(frame)
    assert model.n_features_in_ == 8
    saved = skops.io.dumps(model)
    trusted = skops.io.get_untrusted_types(data=saved)
    for loaded in (pickle.loads(pickle.dumps(model)), skops.io.loads(saved, trusted=trusted)):
        np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@both_wrappers
def test_follows_the_constructor_conventions(wrap):
    for check in ("no_attributes_set_in_init", "get_params_invariance", "set_params"):
        getattr(estimator_checks, f"check_{check}")(wrap.__name__, wrap(BinaryRelevance()))
    with pytest.raises(NotFittedError):
        wrap(BinaryRelevance()).predict(X)


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (TunedLabelThresholds(RidgeClassifier()), PARTIAL, "BinaryRelevance"),
        (TunedLabelThresholds(RidgeClassifier()), Y[:, 0], "TunedThresholdClassifierCV"),
        (TunedLabelThresholds(RidgeClassifier(), scoring="accuracy"), Y, "f1_samples"),
        (CalibratedLabels(RidgeClassifier(), threshold=[0.1, 0.2]), Y, "3 labels"),
        (CalibratedLabels(RidgeClassifier(), method="beta"), Y, "method"),
        (CalibratedLabels(StandardScaler()), Y, "decision_function"),
    ],
)
def test_bad_input_is_named(model, y, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y)
