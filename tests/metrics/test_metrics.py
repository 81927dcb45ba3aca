from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics as reference
from sklearn.exceptions import UndefinedMetricWarning

from sklearn_multix import metrics

AVERAGES = ["micro", "macro", "weighted", "samples", None]
RATIOS = ["precision_score", "recall_score", "f1_score", "jaccard_score"]
AREAS = ["roc_auc_score", "average_precision_score"]
RANKINGS = ["label_ranking_loss", "coverage_error", "label_ranking_average_precision_score"]
OF_DECISIONS = [*RATIOS, "hamming_loss", "accuracy_score"]
OF_SCORES = [*AREAS, *RANKINGS, "log_loss", "brier_score_loss", "one_error", "precision_at_k"]


def problem(seed=0, hidden=0.0):
    """Labels, scores with ties, and weights."""
    rng = np.random.default_rng(seed)
    Y = (rng.random((30, 5)) < 0.35).astype(int)
    scores = np.round(0.05 + 0.3 * Y + 0.6 * rng.random(Y.shape), 1)
    return np.where(rng.random(Y.shape) < hidden, -1, Y), scores, rng.random(30) + 0.1


@pytest.mark.parametrize("name", RATIOS)
@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("zero_division", [0, 1])
def test_ratios_equal_scikit_learns(name, average, zero_division):
    Y, scores, weights = problem()
    Y[:, 0] = scores[:, 0] = 0
    options = {"average": average, "sample_weight": weights, "zero_division": zero_division}
    expected = getattr(reference, name)(Y, scores > 0.5, **options)
    assert getattr(metrics, name)(Y, scores > 0.5, **options) == pytest.approx(expected)


@pytest.mark.parametrize("name", AREAS)
@pytest.mark.parametrize("average", AVERAGES)
def test_areas_equal_scikit_learns(name, average):
    Y, scores, weights = problem()
    Y[:, 0] = 1 - Y[:, 1]
    options = {"average": average, "sample_weight": weights}
    expected = getattr(reference, name)(Y, scores, **options)
    assert getattr(metrics, name)(Y, scores, **options) == pytest.approx(expected)


@pytest.mark.parametrize("name", [*RANKINGS, "hamming_loss", "accuracy_score"])
def test_other_metrics_equal_scikit_learns(name):
    Y, scores, weights = problem()
    Y[0], Y[1] = 0, 1
    values = scores if name in RANKINGS else scores > 0.5
    expected = getattr(reference, name)(Y, values, sample_weight=weights)
    assert getattr(metrics, name)(Y, values, sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    "name", [*RATIOS, "roc_auc_score", "hamming_loss", "log_loss", "brier_score_loss"]
)
def test_pooled_metrics_are_binary_metrics_of_the_observed_cells(name):
    Y, scores, weights = problem(hidden=0.4)
    values = scores > 0.5 if name in OF_DECISIONS else scores
    rows, columns = np.nonzero(Y >= 0)
    expected = getattr(reference, name)(
        Y[rows, columns], values[rows, columns], sample_weight=weights[rows]
    )
    options = {"average": "micro"} if name.endswith("_score") else {}
    found = getattr(metrics, name)(Y, values, sample_weight=weights, **options)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("name", ["f1_score", *AREAS])
def test_each_label_is_scored_on_its_observed_rows(name):
    Y, scores, _ = problem(hidden=0.4)
    values = scores > 0.5 if name in RATIOS else scores
    expected = [
        getattr(reference, name)(y[y >= 0], v[y >= 0]) for y, v in zip(Y.T, values.T, strict=True)
    ]
    assert getattr(metrics, name)(Y, values, average=None) == pytest.approx(expected)


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_row_metrics_match_literal_loops(seed):
    Y, scores, _ = problem(seed, hidden=0.5)
    losses, depths, misses, precisions, exact = [], [], [], [], []
    for y, s in zip(Y, scores, strict=True):
        y, s = y[y >= 0], s[y >= 0]
        if not len(y):
            continue
        pairs = [p <= n for p in s[y == 1] for n in s[y == 0]]
        best = sorted(range(len(y)), key=(-s).__getitem__)
        losses.append(np.mean(pairs) if pairs else 0)
        depths.append(max((np.sum(s >= p) for p in s[y == 1]), default=0))
        misses += [1 - y[best[0]]] if y.any() else []
        precisions.append(y[best[:2]].mean())
        exact.append(np.array_equal(y, s > 0.5))
    assert metrics.label_ranking_loss(Y, scores) == pytest.approx(np.mean(losses))
    assert metrics.coverage_error(Y, scores) == pytest.approx(np.mean(depths))
    assert metrics.one_error(Y, scores) == pytest.approx(np.mean(misses))
    assert metrics.precision_at_k(Y, scores, k=2) == pytest.approx(np.mean(precisions))
    assert metrics.accuracy_score(Y, scores > 0.5) == pytest.approx(np.mean(exact))


@pytest.mark.parametrize("name", OF_DECISIONS + OF_SCORES)
def test_spelling_of_unknown_and_predictions_there_change_nothing(name):
    Y, scores, _ = problem(hidden=0.3)
    values = scores > 0.5 if name in OF_DECISIONS else scores
    metric, unknown = getattr(metrics, name), Y == -1
    with_nan = np.where(unknown, np.nan, Y)
    for spelled in (
        with_nan,
        np.ma.array(np.where(unknown, 1, Y), mask=unknown),
        pd.DataFrame(with_nan).astype("Int8"),
        sparse.csr_array(Y),
    ):
        assert metric(spelled, np.where(unknown, np.nan, values)) == metric(Y, values)


def test_top_k_predicts_the_best_observed_labels():
    Y, scores = [[1, -1, 0, 1]], [[0.5, 0.9, 0.7, 0.1]]
    for metric in (metrics.precision_score, metrics.recall_score, metrics.f1_score):
        assert metric(Y, scores, top_k=2) == metric(Y, [[1, 0, 1, 0]]) == 0.5


def test_labels_that_cannot_be_scored_are_left_out():
    Y, scores, _ = problem()
    Y[:, 0], Y[:, 1] = -Y[:, 0], -1
    with pytest.warns(UndefinedMetricWarning, match="2 of 5 labels"):
        area = metrics.roc_auc_score(Y, scores)
    assert area == pytest.approx(reference.roc_auc_score(Y[:, 2:], scores[:, 2:]))
    macro = partial(metrics.f1_score, average="macro")
    assert macro(Y[:, 1:], scores[:, 1:] > 0.5) == macro(Y[:, 2:], scores[:, 2:] > 0.5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: metrics.f1_score([[1, -1]], [[1, 0]]), "ambiguous"),
        (lambda: metrics.f1_score([[1, 0]], [[0.7, 0]]), "Threshold"),
        (lambda: metrics.f1_score([[1, 0]], [[1, -1]]), "BinaryRelevance"),
        (lambda: metrics.f1_score([[1, 0]], [[1, 0, 0]]), "shape"),
        (lambda: metrics.f1_score([[-1, -1]], [[1, 0]]), "nothing to score"),
        (lambda: metrics.f1_score([[1, 0]], [[1, 0]], average="binary"), "average"),
        (lambda: metrics.f1_score([[1, 0]], [[1, 0]], zero_division="warn"), "zero_division"),
        (lambda: metrics.precision_at_k([[1, 0]], [[1, 0]], k=0), "at least 1"),
        (lambda: metrics.log_loss([[1, 0]], [[2.5, 0]]), "CalibratedLabels"),
        (lambda: metrics.coverage_error([[1, 0]], [[np.nan, 0]]), "NaN"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_report_names_labels_and_counts_cells():
    Y, scores, _ = problem(hidden=0.3)
    Y[:, 4] = -1
    frame = pd.DataFrame(Y, columns=list("abcde"))
    report = metrics.classification_report(frame, scores > 0.5, output_dict=True)
    seen = Y[:, 1] >= 0
    assert report["b"]["observed"] == seen.sum()
    assert report["b"]["positive"] == (Y[:, 1] == 1).sum()
    assert report["b"]["f1-score"] == reference.f1_score(Y[seen, 1], scores[seen, 1] > 0.5)
    line = metrics.classification_report(frame, scores > 0.5).splitlines()[5]
    assert line.split() == ["e", "-", "-", "-", "0", "0"]
