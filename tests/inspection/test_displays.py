from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_multix import C2AEClassifier, ColumnBundleClassifier, MultiInstanceCLB
from sklearn_multix.bags import InstanceTransformer
from sklearn_multix.baselines import CPLST, BinaryRelevance
from sklearn_multix.datasets import hide_labels
from sklearn_multix.inspection import (
    HiddenStatesDisplay,
    InstanceScoresDisplay,
    LabelSimilarityDisplay,
    ThresholdCurveDisplay,
    TrainingCurveDisplay,
    ViewContributionDisplay,
    nearest_labels,
)
from sklearn_multix.model_selection import TunedLabelThresholds
from tests.internals import inputs_of, predictor_of

SMALL = dict(hidden_size=16, n_members=2, max_epochs=15, learning_rate=0.02, random_state=0)
NAMES = ["sea", "car", "dog", "beach", r"$\bad{$"]
X = np.random.default_rng(0).normal(size=(300, 4))
Y = hide_labels(pd.DataFrame(X[:, [0, 1, 2, 0, 3]] > 0.3, columns=NAMES), 0.2, random_state=0)


@pytest.fixture(scope="module")
def bundle():
    views = {"left": [0, 1], "right": [2, 3]}
    # So narrow a network would drop the weaker labels if it were regularised.
    free = {"dropout": 0.0, "lasso": 0.0, "weight_decay": 0.0}
    return ColumnBundleClassifier(views=views, n_layers=3, column_size=8, **free, **SMALL).fit(X, Y)


@pytest.fixture(scope="module")
def c2ae():
    return C2AEClassifier(**SMALL).fit(X, Y)


def texts(axis):
    return [tick.get_text() for tick in axis.get_ticklabels()]


@pytest.mark.parametrize("name", ["bundle", "c2ae"])
def test_twin_labels_are_nearest(name, request):
    model = request.getfixturevalue(name)
    neighbours = nearest_labels(model, "sea", top_k=9)
    assert neighbours[0][0] == "beach" and len(neighbours) == 4
    assert neighbours == nearest_labels(model, 0, top_k=4)


def test_similarity_is_that_of_the_embeddings_in_the_papers_network():
    model = ColumnBundleClassifier.from_paper(max_epochs=1, n_layers=2, share_columns=True)
    display = LabelSimilarityDisplay.from_estimator(model.fit(X, Y), Y)
    expected = cosine_similarity(model.label_embeddings_)
    np.testing.assert_allclose(display.similarity, expected, atol=1e-6)
    np.testing.assert_allclose(display.correlation, Y.where(Y >= 0).corr(), atol=1e-12)
    assert texts(display.ax_[1].yaxis)[:4] == NAMES[:4]
    # A name that matplotlib read as a formula would raise here.
    display.figure_.canvas.draw()


def test_given_axes_and_labels_are_used(c2ae):
    figure, axes = pyplot.subplots(1, 2)
    display = LabelSimilarityDisplay.from_estimator(c2ae, Y, labels=["beach", 0], ax=axes)
    assert display.figure_ is figure and display.label_names == ["beach", "sea"]
    assert display.correlation[0, 1] == pytest.approx(1)
    assert pyplot.get_fignums() == [figure.number]


def test_hidden_states_are_the_networks(bundle):
    views = HiddenStatesDisplay.from_estimator(bundle, X, sample=3)
    assert views.columns.shape == (3, 2, 8) and views.central.shape == (3, 16)
    assert texts(views.ax_.yaxis) == ["left", "right"]
    absent = HiddenStatesDisplay.from_estimator(bundle, [[np.nan, np.nan, 1, 2]])
    assert absent.column_names == ["right"]
    labels = HiddenStatesDisplay.from_estimator(bundle, X, sample=3, bundle="output", labels=[2, 0])
    (top,) = predictor_of(bundle).evaluate(
        inputs_of(bundle, X), lambda net, batch: net.hidden_states(batch)["output_columns"][-1]
    )
    np.testing.assert_allclose(labels.columns[-1], top[0, 3, [2, 0]], atol=1e-9)
    assert labels.column_names == ["dog", "sea"]


def test_view_contributions_point_at_the_view_behind_each_label(bundle):
    display = ViewContributionDisplay.from_estimator(bundle, X)
    assert display.contributions.argmax(axis=0).tolist() == [0, 0, 1, 0, 1]
    assert texts(display.ax_.yaxis) == ["left", "right"]


def test_bags_of_text_in_a_pipeline():
    bags = [["dull cast", "great plot", "long"], ["dull cast", "long plot"]] * 30
    model = make_pipeline(InstanceTransformer(CountVectorizer()), MultiInstanceCLB(**SMALL))
    model.fit(bags, ["liked", "disliked"] * 30)
    display = InstanceScoresDisplay.from_estimator(model, bags)
    assert texts(display.ax_.yaxis) == bags[0] and display.label_names == ["disliked", "liked"]
    assert display.scores[:, 1].argmax() == 1
    assert HiddenStatesDisplay.from_estimator(model, bags, sample=1).columns.shape[1] == 2


def test_training_curves(bundle, c2ae):
    for model in (bundle, c2ae):
        train, valid = TrainingCurveDisplay.from_estimator(model).lines_
        assert train.get_ydata().tolist() == [epoch["train_loss"] for epoch in model.history_]
        assert valid.get_ydata().tolist() == [epoch["valid_loss"] for epoch in model.history_]
    unvalidated = clone(bundle).set_params(early_stopping=False, max_epochs=1).fit(X, Y)
    assert len(TrainingCurveDisplay.from_estimator(unvalidated).lines_) == 1


@pytest.mark.parametrize("label", [None, "car"])
def test_threshold_curves_match_the_metrics(bundle, label):
    display = ThresholdCurveDisplay.from_estimator(bundle, X, Y, label=label)
    columns = slice(None) if label is None else [1]
    truth, scores = Y.to_numpy()[:, columns], bundle.predict_proba(X)[:, columns]
    for index in (10, 100, -1):
        pair = truth[truth >= 0], scores[truth >= 0] >= display.thresholds[index]
        assert display.precision[index] == pytest.approx(precision_score(*pair))
        assert display.recall[index] == pytest.approx(recall_score(*pair))
    assert display.chosen == bundle.thresholds_[1]
    same = ThresholdCurveDisplay.from_predictions(Y, bundle.predict_proba(X), label=label)
    np.testing.assert_array_equal(same.precision, display.precision)


def test_threshold_curves_of_other_models():
    tuned = TunedLabelThresholds(BinaryRelevance()).fit(X, Y)
    assert ThresholdCurveDisplay.from_estimator(tuned, X, Y, label=2).chosen == tuned.thresholds_[2]
    assert ThresholdCurveDisplay.from_estimator(CPLST().fit(X, Y), X, Y).thresholds[0] < 0
    y = np.where(X[:, 0] > 0, "yes", "no")
    binary = ThresholdCurveDisplay.from_estimator(LogisticRegression().fit(X, y), X, y)
    assert binary.name == "Label yes" and binary.precision[-1] == 1


def test_a_search_over_a_pipeline_is_looked_into(bundle):
    pipeline = make_pipeline(StandardScaler(), clone(bundle).set_params(max_epochs=1))
    search = GridSearchCV(pipeline, {}, cv=KFold(2)).fit(10 * X, Y)
    scaler, model = search.best_estimator_
    display = ViewContributionDisplay.from_estimator(search, 10 * X)
    expected = np.abs(model.view_contributions(scaler.transform(10 * X))).mean(axis=0)
    np.testing.assert_allclose(display.contributions, expected)
    assert display.label_names == NAMES


def test_names_do_not_overlap_at_a_thousand_labels():
    many = np.random.default_rng(0).random((40, 1000)) < 0.2
    tiny = {**SMALL, "n_members": 1, "max_epochs": 1}
    model = ColumnBundleClassifier(**tiny).fit(X[:40], many)
    for ax in (
        LabelSimilarityDisplay.from_estimator(model, many).ax_[0],
        HiddenStatesDisplay.from_estimator(model, X).ax_,
    ):
        ax.figure.draw_without_rendering()
        boxes = [tick.get_window_extent() for tick in ax.get_yticklabels()]
        assert len(boxes) == 30
        assert not any(above.overlaps(below) for above, below in pairwise(boxes))


def test_label_columns_go_by_name(c2ae):
    tables = Y, Y[NAMES[::-1]]
    own, turned = (LabelSimilarityDisplay.from_estimator(c2ae, y).correlation for y in tables)
    np.testing.assert_array_equal(own, turned)
    own, turned = (ThresholdCurveDisplay.from_estimator(c2ae, X, y, label="sea") for y in tables)
    np.testing.assert_array_equal(own.precision, turned.precision)


def test_misuse_names_the_cause(bundle, c2ae):
    linear = BinaryRelevance().fit(X, Y)
    for message, call in {
        "no label vectors": lambda: nearest_labels(linear, 0),
        "no label 'fish'": lambda: nearest_labels(c2ae, "fish"),
        "has 1 names": lambda: nearest_labels(c2ae, 0, label_names=["sea"]),
        "it lacks": lambda: LabelSimilarityDisplay.from_estimator(c2ae, Y[NAMES[:2]]),
        r"\(300, 2\)": lambda: LabelSimilarityDisplay.from_estimator(c2ae, Y.to_numpy()[:, :2]),
        "pair of Axes": lambda: LabelSimilarityDisplay.from_estimator(c2ae, Y, ax=pyplot.gca()),
        "list of names": lambda: ViewContributionDisplay.from_estimator(bundle, X, labels="sea"),
        "needs a network": lambda: TrainingCurveDisplay.from_estimator(linear),
        "needs a ColumnBundle": lambda: HiddenStatesDisplay.from_estimator(c2ae, X),
        "bundle is one of": lambda: HiddenStatesDisplay.from_estimator(bundle, X, bundle="top"),
        "sample == 300": lambda: HiddenStatesDisplay.from_estimator(bundle, X, sample=300),
        "needs a MultiInstanceCLB": lambda: InstanceScoresDisplay.from_estimator(bundle, X),
        "no known positive": lambda: ThresholdCurveDisplay.from_predictions([[0]], [[0.5]]),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotFittedError):
        TrainingCurveDisplay.from_estimator(C2AEClassifier())
