import tracemalloc
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics as reference

from sklearn_multix import metrics
from sklearn_multix.metrics import _cells

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")

AVERAGES = ("micro", "macro", "weighted", "samples", None)
OF_DECISIONS = [
    metrics.accuracy_score,
    metrics.hamming_loss,
    metrics.precision_score,
    metrics.recall_score,
    metrics.jaccard_score,
    *(partial(metrics.f1_score, average=average) for average in AVERAGES),
]
OF_PROBABILITIES = [metrics.log_loss, metrics.brier_score_loss]
OF_SCORES = [
    metrics.label_ranking_loss,
    metrics.label_ranking_average_precision_score,
    metrics.coverage_error,
    metrics.one_error,
    metrics.precision_at_k,
    metrics.recall_at_k,
    partial(metrics.ndcg_at_k, k=20),
    partial(metrics.f1_score, top_k=4, average=None),
    *(partial(metrics.roc_auc_score, average=average) for average in AVERAGES),
    *(partial(metrics.average_precision_score, average=average) for average in AVERAGES),
]


def problem(seed):
    """With unknown cells and rows, ties, scores on both sides of 0, and rows of no weight."""
    rng = np.random.default_rng(seed)
    Y = rng.choice([-1, 0, 1], size=(30, 9), p=[0.2, 0.55, 0.25])
    Y[3], Y[4] = -1, 0
    scores = np.round(rng.normal(size=Y.shape) + (Y == 1)) * (rng.random(Y.shape) < 0.5) / 5
    return Y, scores, rng.random(len(Y)) * (rng.random(len(Y)) < 0.8)


def stored_in_full(matrix):
    rows, columns = np.indices(matrix.shape).reshape(2, -1)[:, ::-1]
    return sparse.coo_matrix((matrix[rows, columns], (rows, columns)))


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("seed", range(2))
def test_every_container_gives_one_value(seed, monkeypatch):
    Y, scores, weights = problem(seed)
    monkeypatch.setattr(_cells, "_CELLS_A_BLOCK", 100)
    kinds = (OF_DECISIONS, scores > 0), (OF_PROBABILITIES, abs(scores)), (OF_SCORES, scores)
    for functions, given in kinds:
        for metric in functions:
            expected = metric(Y, given, sample_weight=weights)
            for spell in (sparse.csr_array, stored_in_full):
                found = metric(spell(Y), spell(given), sample_weight=weights)
                assert found == pytest.approx(expected, nan_ok=True)
    report = metrics.classification_report
    assert report(sparse.csc_array(Y), sparse.csr_matrix(scores > 0)) == report(Y, scores > 0)


@pytest.mark.parametrize("name", ["roc_auc_score", "average_precision_score"])
def test_areas_of_sparse_scores_equal_scikit_learns(name):
    Y, scores, weights = problem(0)
    ours = partial(getattr(metrics, name), sparse.csr_array(Y), sparse.csr_array(scores))
    theirs, seen = getattr(reference, name), Y >= 0
    each = [
        theirs(Y[rows, j], scores[rows, j], sample_weight=weights[rows])
        for j, rows in enumerate(seen.T)
    ]
    assert ours(average=None, sample_weight=weights) == pytest.approx(each)
    assert ours(average="micro") == pytest.approx(theirs(Y[seen], scores[seen]))


def by_loop(Y, scores, k, weights, propensities):
    rows, sums = [], np.zeros(2)
    for truth, score, weight in zip(Y, scores, weights, strict=True):
        best = sorted(np.flatnonzero(truth >= 0), key=lambda label: -score[label])[:k]
        if not best:
            continue
        hits, n = truth[best], truth[truth == 1].sum()
        discounts = 1 / np.log2(np.arange(2, 2 + len(best)))
        ndcg = hits @ discounts / discounts[:n].sum() if n else 0
        rows.append((hits.mean(), hits.sum() / max(n, 1), ndcg, weight))
        most = sum(sorted(1 / propensities[truth == 1], reverse=True)[:k])
        sums += weight * np.array([(hits / propensities[best]).sum(), most])
    *values, kept = np.transpose(rows)
    return [*np.average(values, axis=1, weights=kept), sums[0] / sums[1]]


def at_k(Y, scores, propensities, **options):
    scored = partial(metrics.propensity_scored_precision_at_k, propensities=propensities)
    functions = metrics.precision_at_k, metrics.recall_at_k, metrics.ndcg_at_k, scored
    return [function(Y, scores, **options) for function in functions]


def as_ranking(scores, width):
    indices = np.argsort(-scores, axis=1, kind="stable")[:, :width]
    return indices, np.take_along_axis(scores, indices, axis=1)


@pytest.mark.parametrize("k", [1, 3, 8, 12])
def test_metrics_at_k_equal_a_loop(k):
    Y, scores, weights = problem(k)
    propensities = np.linspace(0.1, 1, 9)
    expected = by_loop(Y, scores, k, weights, propensities)
    for given in (scores, sparse.csr_array(scores), as_ranking(scores, 9)):
        assert at_k(Y, given, propensities, k=k, sample_weight=weights) == pytest.approx(expected)


def test_a_ranking_is_judged_on_its_observed_labels_in_its_own_order():
    Y = [[1, 0, -1, 1], [0, 1, -1, -1]]
    ranking = [[2, 3], [3, 2]], [[0.9, 0.8], [0.9, 0.8]]
    assert at_k(Y, ranking, np.ones(4), k=2) == [1, 0.5, 1, 1]
    assert metrics.precision_at_k([[0, 1]], ([[1, 0]], [[0.5, 0.5]]), k=1) == 1


def test_rows_without_a_positive_can_be_left_out():
    for metric in (metrics.recall_at_k, metrics.ndcg_at_k):
        assert metric([[1, 0], [0, 0]], [[1, 0], [1, 0]]) == 0.5
        assert metric([[1, 0], [0, 0]], [[1, 0], [1, 0]], zero_division=np.nan) == 1


def test_propensities_follow_the_paper_and_ignore_unknown_cells():
    Y = np.zeros((100, 4), dtype=int)
    Y[:10, 0], Y[:5, 1], Y[50:, 1], Y[0, 2] = 1, 1, -1, 1
    C = (np.log(100) - 1) * 2.5**0.55
    expected = 1 / (1 + C * np.exp(-0.55 * np.log(np.array([10, 10, 1, 0]) + 1.5)))
    assert metrics.label_propensities(sparse.csr_array(Y)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scores", "propensities", "message"),
    [
        (([[0]], [[0.5]]), [1, 1, 1], "at least k=2"),
        (([[0.5, 0.4]], [[0, 1]]), [1, 1, 1], "in that order"),
        (([[0, 3]], [[0.5, 0.4]]), [1, 1, 1], "from 0 to 2"),
        (([[1, 1]], [[0.5, 0.4]]), [1, 1, 1], "twice"),
        (sparse.csr_array([[0, np.nan, 0]]), [1, 1, 1], "NaN"),
        ([[3, -np.inf, 2]], [1, 1, 1], "NaN"),
        ([[3, 2, 1]], [2, 3, 4], "not its inverse"),
    ],
)
def test_bad_input_is_named(scores, propensities, message):
    with pytest.raises(ValueError, match=message):
        at_k([[1, 0, 0]], scores, propensities, k=2)


def test_scorers_take_any_k():
    Y, scores, _ = problem(0)

    class Model:
        def predict_proba(self, X):
            return X

    propensities = metrics.label_propensities(Y)
    name = "propensity_scored_precision_at_7"
    scorers = [metrics.get_scorer(f"{each}_at_7") for each in ("precision", "recall", "ndcg")]
    scorers.append(metrics.get_scorer(name, propensities=propensities))
    found = [scorer(Model(), scores, sparse.csr_array(Y)) for scorer in scorers]
    assert found == at_k(Y, scores, propensities, k=7)
    with pytest.raises(ValueError, match="label_propensities"):
        metrics.get_scorer(name)
    with pytest.raises(ValueError, match="no scorer"):
        metrics.get_scorer("ndcg_at_0")


def test_no_metric_allocates_rows_times_labels():
    n, rng = 10_000, np.random.default_rng(0)
    cells = np.arange(n), rng.integers(1, n, n)
    Y = sparse.csr_array((rng.choice([-1, 1, 1], n), cells), shape=(n, n))
    scores = sparse.csr_array((rng.random(n), cells), shape=(n, n)) / 2 + sparse.eye_array(n) / 2

    def run():
        for metric in OF_PROBABILITIES + OF_SCORES:
            metric(Y, scores)
        for metric in OF_DECISIONS:
            metric(Y, scores > 0.3)
        metrics.hierarchical_f1_score(Y, scores > 0.3, hierarchy={0: 1})
        metrics.label_propensities(Y)

    assert peak_bytes(run) < n * n / 3


def test_dense_scores_are_read_in_blocks(monkeypatch):
    monkeypatch.setattr(_cells, "_CELLS_A_BLOCK", 2**13)
    scores = np.random.default_rng(0).random((500, 4000), dtype=np.float32)
    Y = sparse.csr_array(scores > 0.9999)
    for metric in (metrics.precision_at_k, metrics.roc_auc_score, metrics.log_loss):
        assert peak_bytes(partial(metric, Y, scores)) < scores.size / 2
