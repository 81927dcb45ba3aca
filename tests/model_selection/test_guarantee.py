import pickle
import re

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse, stats
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_multilabel_classification
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import sklearn_multix
from sklearn_multix import ColumnBundleClassifier, MultiInstanceCLB
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.datasets import hide_labels
from sklearn_multix.metrics import get_scorer
from sklearn_multix.model_selection import GuaranteedLabels

X, Y = make_multilabel_classification(600, 12, n_classes=3, random_state=0)
PARTIAL = hide_labels(Y, 0.2, 0)


class Echo(BaseEstimator):
    """Its scores are its features, and it remembers what it was fitted on."""

    accepts_unknown_labels = True

    def fit(self, X, y, sample_weight=None, note=None):
        self.X_, self.sample_weight_, self.note_ = X, sample_weight, note
        return self

    def decision_function(self, X):
        return X


ECHO = FrozenEstimator(Echo().fit(None, None))


def honest(n_rows, n_labels=3, seed=0):
    """Scores, and labels that are exactly as likely."""
    rng = np.random.default_rng(seed)
    scores = rng.random((n_rows, n_labels))
    return scores, (rng.random(scores.shape) < scores).astype(int)


def thresholds(model):
    return model.lower_threshold_, model.upper_threshold_


def test_both_goals_leave_the_cells_between_two_thresholds_for_review():
    scores, truth = honest(3000)
    model = GuaranteedLabels(ECHO, 0.85, 0.91).fit(scores, truth)
    lower, upper = thresholds(model)
    assert 0.27 < lower < 0.3 and 0.7 < upper < 0.75
    expected = np.where(scores > upper, 1, np.where(scores > lower, -1, 0))
    np.testing.assert_array_equal(model.predict(scores), expected)
    assert model.predict(np.array([[lower, upper, 1]])).tolist() == [[0, -1, 1]]
    assert model.review_share_ == np.mean(expected == -1) and model.n_held_out_ == 3000


def test_one_goal_decides_every_cell_and_two_share_the_risk():
    data = honest(1000)
    precise = GuaranteedLabels(ECHO, precision=0.85, confidence=0.925).fit(*data)
    thorough = GuaranteedLabels(ECHO, recall=0.9, confidence=0.975).fit(*data)
    assert precise.review_share_ == thorough.review_share_ == 0
    both = GuaranteedLabels(ECHO, 0.85, 0.9, 0.9).fit(*data)
    assert thresholds(both) == (thorough.upper_threshold_, precise.lower_threshold_)


def test_the_recall_of_one_label_is_nearly_as_sharp_as_the_binomial_test():
    scores, truth = honest(2000, 1)
    n = truth.sum()
    may_miss = np.flatnonzero(stats.binom.cdf(np.arange(n), n, 0.1) <= 0.1).max()
    predicted = GuaranteedLabels(ECHO, recall=0.9).fit(scores, truth).predict(scores)
    assert (truth > predicted).sum() == pytest.approx(may_miss, rel=0.15)


def test_thresholds_that_cross_become_the_one_with_fewest_errors():
    model = GuaranteedLabels(ECHO, 0.55, 0.3).fit(*honest(3000))
    assert model.lower_threshold_ == model.upper_threshold_ == pytest.approx(0.5, abs=0.04)


def test_copies_of_a_row_and_members_of_a_group_count_as_one_draw():
    scores, truth = (part.repeat(20, 0) for part in honest(15))
    model = GuaranteedLabels(ECHO, recall=0.9, average="samples")
    alike = truth + scores / 10 + 1e-9 * np.arange(300)[:, None]
    assert model.fit(alike, truth).n_held_out_ == 300
    with pytest.raises(ValueError, match="held-out groups with a positive label cannot"):
        model.fit(alike, truth, groups=np.arange(300) // 20)
    scores, truth = honest(500, 1)
    once = thresholds(model.fit(scores, truth))
    assert model.fit(scores.repeat(4, 0), truth.repeat(4, 0)).n_held_out_ == 500
    assert thresholds(model) == pytest.approx(once, abs=0.05)


def one_label_a_row(n_rows):
    truth = np.eye(50, dtype=int)[np.arange(n_rows) % 50]
    return truth + np.random.default_rng(0).random(truth.shape) / 10, truth


def test_a_pooled_recall_allows_for_a_full_row_that_was_not_held_out():
    # One row in a hundred with 50 missed labels would bring the recall to two thirds.
    with pytest.raises(ValueError, match='With average="samples"'):
        GuaranteedLabels(ECHO, recall=0.8).fit(*one_label_a_row(100))
    GuaranteedLabels(ECHO, recall=0.8, average="samples").fit(*one_label_a_row(100))


@pytest.mark.parametrize(("recall", "beyond"), [(None, 0), (0.5, -1)])
def test_a_row_gets_no_more_labels_than_its_precision_was_proven_for(recall, beyond):
    model = GuaranteedLabels(ECHO, 0.8, recall).fit(*one_label_a_row(500))
    cap = model.max_labels_
    assert 1 <= cap < 5
    full = np.linspace(2, 1, 50)[None]
    assert model.predict(full).tolist() == [[1] * cap + [beyond] * (50 - cap)]


def test_copies_of_training_rows_are_not_held_out():
    scores, truth = honest(1500)
    model, training = GuaranteedLabels(Echo(), 0.8), (scores[:500], truth[:500])
    expected = thresholds(model.fit(*training, X_val=scores[500:], y_val=truth[500:]))
    model.fit(*training, X_val=scores[200:].copy(), y_val=truth[200:])
    assert model.n_held_out_ == 1000 and thresholds(model) == expected


def test_refitting_a_frozen_model_does_not_change_the_proven_one():
    inner = BinaryRelevance().fit(X[:200], Y[:200])
    model = GuaranteedLabels(FrozenEstimator(inner), 0.7).fit(X[200:], Y[200:])
    expected = model.predict(X)
    inner.fit(X[:200], 1 - Y[:200])
    np.testing.assert_array_equal(model.predict(X), expected)


def test_held_out_labels_are_matched_by_name():
    named, model = pd.DataFrame(Y, columns=list("abc")), GuaranteedLabels(BinaryRelevance(), 0.7)
    found = [
        thresholds(model.fit(X[:200], named[:200], X_val=X[200:], y_val=y_val[200:]))
        for y_val in (named, named[list("cab")])
    ]
    assert found[0] == found[1]


def test_a_frozen_model_takes_tags_among_which_one_never_occurs():
    tags = pd.Series([[tag for tag, has in zip("bc", row[1:], strict=True) if has] for row in Y])
    model = GuaranteedLabels(NAMED, recall=0.8)
    expected = thresholds(model.fit(X, Y * [0, 1, 1]))
    assert thresholds(model.fit(X, tags)) == expected and model.label_names_.tolist() == [*"abc"]


def test_unknown_cells_and_rows_of_no_weight_are_ignored():
    scores, truth = honest(1000)
    partial = hide_labels(truth, 0.3, 0)
    model = GuaranteedLabels(ECHO, 0.8, 0.9)
    expected = thresholds(model.fit(scores, partial))
    unknown = partial == -1
    changed = np.where(unknown, 1 + scores, scores), np.where(unknown, np.nan, partial)
    assert thresholds(model.fit(*changed)) == expected
    padded = np.vstack([scores, scores + 1]), np.vstack([partial, 0 * truth])
    assert thresholds(model.fit(*padded, np.arange(2000) < 1000)) == expected


def test_the_model_that_predicts_never_saw_the_held_out_groups():
    scores, truth = honest(1200)
    groups, weights = np.arange(1200) // 3, 1.0 + np.arange(1200)
    model = GuaranteedLabels(Echo(), 0.7, 0.8, average="samples", random_state=0)
    model.fit(scores, truth, weights, groups=groups, note="passed on")
    trained = np.isin(scores[:, 0], model.estimator_.X_[:, 0])
    assert trained.sum() == 900 and not set(groups[trained]) & set(groups[~trained])
    np.testing.assert_array_equal(model.estimator_.sample_weight_, weights[trained])
    assert model.estimator_.note_ == "passed on"

    rest = scores[~trained], truth[~trained]
    frozen = clone(model).set_params(estimator=ECHO).fit(*rest, groups=groups[~trained])
    given = clone(model).fit(
        scores[trained],
        truth[trained],
        groups=groups[trained],
        X_val=rest[0],
        y_val=rest[1],
        groups_val=groups[~trained],
    )
    assert thresholds(model) == thresholds(frozen) == thresholds(given)
    np.testing.assert_array_equal(given.estimator_.X_, scores[trained])


def test_metadata_is_routed():
    with sklearn.config_context(enable_metadata_routing=True):
        model = GuaranteedLabels(Echo().set_fit_request(note=True), 0.6, average="samples")
        model.set_params(random_state=0)
        pipeline = make_pipeline(model).fit(*honest(800), note="routed", groups=np.arange(800) // 2)
    assert pipeline[-1].estimator_.note_ == "routed" and pipeline[-1].n_held_out_ == 100


@pytest.mark.parametrize(("name", "goal"), [("precision", 0.93), ("recall", 0.8)])
def test_a_refusal_names_a_goal_that_works(name, goal):
    scores, truth = honest(150)
    if name == "recall":
        scores[scores < 0.42] = 0
    with pytest.raises(ValueError, match=f"held-out rows cannot guarantee {name}={goal}") as error:
        GuaranteedLabels(ECHO, **{name: goal}, confidence=0.99).fit(scores, truth)
    reachable = float(re.search(r"support \w+=(0\.\d+)", str(error.value))[1])
    assert 0.6 < reachable < goal
    GuaranteedLabels(ECHO, **{name: reachable}, confidence=0.99).fit(scores, truth)


@pytest.mark.parametrize("goal", [{"precision": 0.8}, {"recall": 0.8}])
def test_a_model_that_cannot_reach_a_goal_is_told_so(goal):
    model = GuaranteedLabels(ECHO, **goal)
    with pytest.raises(ValueError, match="takes a better model"):
        model.fit(np.zeros(Y.shape), Y)
    with pytest.raises(NotFittedError):
        model.predict(np.zeros(Y.shape))


def test_too_few_rows_are_refused_before_training():
    untrainable = BinaryRelevance(LogisticRegression(C=-1))
    with pytest.raises(ValueError, match="even a flawless model needs over 230"):
        GuaranteedLabels(untrainable, recall=0.99).fit(X, Y)


TEXTS = [" ".join(f"w{word} " * int(count) for word, count in enumerate(row)) for row in X]
QUICK = {"max_epochs": 2, "n_members": 1, "random_state": 0}
SEARCH = GridSearchCV(BinaryRelevance(), {"threshold": [0.5]}, scoring=get_scorer("roc_auc"), cv=2)


@pytest.mark.filterwarnings("ignore:On held-out rows", "ignore:The groups parameter")
@pytest.mark.parametrize(
    ("estimator", "inputs"),
    [
        (BinaryRelevance(), sparse.csr_array(X)),
        (make_pipeline(TfidfVectorizer(), BinaryRelevance()), TEXTS),
        (SEARCH, pd.DataFrame(X).add_prefix("x")),
        (ColumnBundleClassifier(views=[4, 8], **QUICK), X),
        (MultiInstanceCLB(**QUICK), [np.tile(row, (1 + i % 2, 1)) for i, row in enumerate(X)]),
    ],
    ids=["sparse", "text", "search", "views", "bags"],
)
def test_any_model_is_wrapped(estimator, inputs):
    model = GuaranteedLabels(estimator, recall=0.8, average="samples", random_state=0)
    model.fit(inputs, pd.DataFrame(PARTIAL, columns=list("abc")), groups=np.arange(600) // 2)
    probabilities = model.estimator_.predict_proba(inputs)
    np.testing.assert_array_equal(model.predict_proba(inputs), probabilities)
    np.testing.assert_array_equal(model.predict(inputs), probabilities > model.thresholds_)
    assert model.predict(inputs[:1]).shape == (1, 3) and model.label_names_.tolist() == list("abc")


@pytest.mark.parametrize("frozen", [False, True])
def test_a_saved_model_decides_the_same(frozen, tmp_path):
    estimator = FrozenEstimator(BinaryRelevance().fit(X[:99], Y[:99])) if frozen else SEARCH
    model = GuaranteedLabels(estimator, 0.85, 0.9, random_state=0).fit(X, PARTIAL)
    sklearn_multix.save(model, tmp_path / "model")
    for again in (sklearn_multix.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert thresholds(again) == thresholds(model)
        np.testing.assert_array_equal(again.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="void the guarantee"):
        model.thresholds_ = 0.5


@pytest.mark.parametrize("estimator", [RidgeClassifier(), KNeighborsClassifier(25)])
@pytest.mark.parametrize("classes", [["ham", "spam"], [-1, 1], [False, True]])
def test_two_classes_are_decided_as_one_label(estimator, classes):
    model, classes = GuaranteedLabels(estimator, recall=0.9), np.array(classes)
    fits = [
        clone(model).fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])
        for y in (classes[Y[:, 0]], Y[:, 0])
    ]
    np.testing.assert_array_equal(fits[0].predict(X), classes[fits[1].predict(X)])
    assert fits[1].predict(X)[Y[:, 0] == 1].mean() > 0.9
    assert hasattr(fits[0], "predict_proba") != hasattr(fits[0], "decision_function")


def test_the_classes_0_and_1_can_be_left_for_review():
    scores, truth = honest(1000, 1)
    model = GuaranteedLabels(ECHO, 0.8, 0.9)
    expected = model.fit(scores, truth).predict(scores)[:, 0]
    assert -1 in expected
    np.testing.assert_array_equal(model.fit(scores, truth[:, 0]).predict(scores), expected)


VAL = {"X_val": X[:300], "y_val": Y[:300]}
BINARY = FrozenEstimator(RidgeClassifier().fit(X, Y[:, 0]))
NAMED = FrozenEstimator(BinaryRelevance().fit(X, pd.DataFrame(Y, columns=list("abc"))))


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"precision": None}, {}, "needs a goal"),
        ({"precision": 90}, {}, "'precision' parameter"),
        ({}, {"y": Y.sum(axis=1)}, "LabelBinarizer"),
        ({"recall": 0.5}, {"y": 2 * Y[:, 0] - 1}, r"\(y == 1\).astype"),
        ({}, {"y": PARTIAL}, "cannot take unknown labels"),
        ({}, {"groups": np.arange(600) // 2}, 'Pass average="samples"'),
        ({"average": "samples"}, {"groups": np.zeros(600)}, "different groups"),
        ({}, {"X_val": X[:300].astype("float32"), "y_val": Y[:300]}, "training rows prove nothing"),
        ({}, {"X_val": X + 1, "y_val": 2 * Y - 1}, "-1"),
        ({"estimator": GridSearchCV(BinaryRelevance(), {"max_labels": [1]})}, {}, "max_labels"),
        ({"estimator": GridSearchCV(BinaryRelevance(), {"hierarchy": [{1: 0}]})}, {}, "the grid"),
        ({}, {"groups_val": np.arange(600)}, "X_val, which is missing"),
        ({}, {**VAL, "groups": np.arange(600)}, "needs groups_val"),
        ({}, {**VAL, "groups": np.arange(600), "groups_val": np.arange(300)}, "in both"),
        ({"estimator": BINARY}, {"y": Y[:, 0] + 1}, "but the estimator has"),
        ({"estimator": NAMED}, {"y": pd.DataFrame(Y, columns=list("abd"))}, "lacks"),
        ({"estimator": NAMED}, {"y": Y[:, 0]}, "y is 1-d"),
        ({"estimator": NAMED}, {"sample_weight": X[:, 0]}, "would do nothing"),
        ({"estimator": ECHO}, {"X": np.where(Y, np.nan, 0)}, "NaN"),
    ],
)
def test_misuse_is_refused(options, arguments, message):
    model = GuaranteedLabels(**{"estimator": RidgeClassifier(), "precision": 0.7, **options})
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": Y, **arguments})
