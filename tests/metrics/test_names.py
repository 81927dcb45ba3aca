import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_multilabel_classification
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_multix import MultixClassifier, compare, metrics
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.inspection import complete_labels, suspect_labels
from sklearn_multix.model_selection import cross_val_predict

X, Y = make_multilabel_classification(80, 8, n_classes=3, random_state=0)
FRAME = pd.DataFrame(Y, columns=list("abc"))
ORDER = [2, 0, 1]
TURNED = FRAME.iloc[:, ORDER]
SCORES = pd.DataFrame(np.random.default_rng(0).random(Y.shape), columns=list("abc"))
MODEL = GridSearchCV(make_pipeline(BinaryRelevance()), {}, cv=2).fit(X, FRAME)


@pytest.mark.parametrize(
    ("metric", "truth", "predicted"),
    [
        (metrics.f1_score, FRAME, SCORES > 0.5),
        (metrics.roc_auc_score, FRAME, SCORES),
        (metrics.precision_at_k, FRAME, SCORES),
        (metrics.log_loss, FRAME / 2, SCORES),
        (metrics.mean_squared_error, FRAME, SCORES),
        (metrics.classification_report, FRAME, SCORES > 0.5),
    ],
)
def test_two_frames_are_matched_by_name(metric, truth, predicted):
    expected, values = metric(truth, predicted.to_numpy()), predicted.to_numpy()
    assert metric(truth, predicted.iloc[:, ORDER]) == expected
    assert metric(truth, pl.DataFrame(values[:, ORDER], schema=list("cab"))) == expected
    assert metric(truth, pd.DataFrame(values)) == expected
    with pytest.raises(ValueError, match=r"\['a', 'z'\] are on one side only"):
        metric(truth, predicted.rename(columns={"a": "z"}))


def test_lists_of_tags_follow_the_columns_of_the_predictions():
    predicted = pd.DataFrame([[1, 0, 0], [0, 0, 1]], columns=list("cab"))
    report = metrics.classification_report(pd.Series([["c"], ["b"]]), predicted, output_dict=True)
    assert [report[name]["recall"] for name in "abc"] == [0, 1, 1]


def test_a_series_of_propensities_is_matched_by_name():
    chances, metric = (
        pd.Series([0.2, 0.5, 1], list("abc")),
        metrics.propensity_scored_precision_at_k,
    )
    expected = metric(Y, SCORES, propensities=chances.to_numpy(), k=1)
    assert metric(FRAME, SCORES, propensities=chances.iloc[ORDER], k=1) == expected


def test_a_scorer_matches_the_models_labels():
    scorer = metrics.get_scorer("roc_auc")
    assert scorer(MODEL, X, TURNED) == scorer(MODEL, X, Y)
    for other in (FRAME.rename(columns={"a": "z"}), FRAME[["a", "b"]], FRAME.assign(z=0)):
        with pytest.raises(ValueError, match="one side only"):
            scorer(MODEL, X, other)


def test_a_frozen_models_labels_follow_the_columns_of_y():
    frozen = FrozenEstimator(MODEL)
    assert_array_equal(cross_val_predict(frozen, X, TURNED, cv=2), MODEL.predict(X)[:, ORDER])
    result = compare(frozen, X, TURNED, cv=[(np.arange(40), np.arange(40, 80))], verbose=0)
    assert result.scores.f1_micro[0] == metrics.f1_score(Y[40:], MODEL.predict(X[40:]))
    wrong = TURNED.copy()
    row = int(MODEL.predict_proba(X)[:, 0].argmax())
    wrong.loc[row, "a"] = 0
    found = suspect_labels(frozen, X, wrong, top_k=1, cv=2)
    assert (found.row[0], found.label[0], found.column[0]) == (row, "a", 1)
    with pytest.raises(ValueError, match="one side only"):
        suspect_labels(frozen, X, FRAME.rename(columns={"a": "z"}))


@pytest.mark.parametrize("model", [BinaryRelevance(), MultixClassifier(["kernel"], random_state=0)])
def test_completed_labels_follow_the_columns_of_y(model):
    frozen, partial = FrozenEstimator(model.fit(X, FRAME)), FRAME.mask(SCORES < 0.3)
    expected = complete_labels(frozen, X, partial)[:, ORDER]
    assert_allclose(complete_labels(frozen, X, partial.iloc[:, ORDER]), expected, atol=1e-4)
