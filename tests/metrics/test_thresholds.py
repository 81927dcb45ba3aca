import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from sklearn_multix._data.labels import Labels
from sklearn_multix._data.sparse_labels import as_sparse_labels
from sklearn_multix.metrics import _thresholds
from sklearn_multix.metrics._thresholds import (
    OBJECTIVES,
    best_sparse_thresholds,
    best_thresholds,
    check_thresholds,
)


def problem(seed, dtype=np.float64):
    rng = np.random.default_rng(seed)
    Y = rng.choice([-1, 0, 0, 1], size=(rng.integers(3, 25), rng.integers(1, 6)))
    Y[0, 0] = 1
    scores = np.round(rng.normal(size=Y.shape) + (Y == 1), 1).astype(dtype)
    return scores, Y, np.append(1, rng.integers(0, 4, len(Y) - 1))


def f1(Y, predicted, weights, axis):
    hits = ((Y == 1) & predicted) * 1
    sizes = (Y == 1) * 1 + ((Y >= 0) & predicted)
    if axis == 1:
        return weights @ (2 * hits.sum(1) / np.maximum(sizes.sum(1), 1))
    hits, sizes = (np.sum(part * weights[:, None], axis=axis) for part in (hits, sizes))
    return 2 * hits / np.maximum(sizes, 1)


@pytest.mark.parametrize(
    ("objective", "axis"), [("f1_micro", None), ("f1_macro", 0), ("f1_samples", 1)]
)
@given(seed=st.integers(0, 10**6), dtype=st.sampled_from([np.float32, np.float64]))
def test_no_cut_beats_the_one_found(objective, axis, seed, dtype):
    scores, Y, weights = problem(seed, dtype)
    found = best_thresholds(scores, Labels.from_matrix(Y), objective, weights)
    best = np.max([f1(Y, scores > cut, weights, axis) for cut in [-99, *scores.ravel()]], axis=0)
    assert found.dtype == np.float64
    assert f1(Y, scores > found, weights, axis) == pytest.approx(best)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_unknown_cells_weightless_rows_and_chunking_change_nothing(objective, monkeypatch):
    scores, Y, weights = problem(4)
    kept = weights > 0
    expected = best_thresholds(scores[kept], Labels.from_matrix(Y[kept]), objective, weights[kept])
    monkeypatch.setattr(_thresholds, "_CELLS_A_CHUNK", 7)
    spoiled = np.where(Y == -1, np.nan, scores)
    found = best_thresholds(spoiled, Labels.from_matrix(Y), objective, weights)
    np.testing.assert_array_equal(found, expected)


def test_cuts_halfway_and_between_float32_neighbours():
    labels = Labels.from_matrix(np.array([[0], [1]]))
    assert best_thresholds([[0.25], [0.75]], labels, "f1_micro") == [0.5]
    scores = np.array([[np.nextafter(np.float32(1), 0)], [1]], dtype=np.float32)
    cut = best_thresholds(scores, labels, "f1_micro")[0]
    assert (scores > float(cut)).ravel().tolist() == [False, True]


def test_labels_without_a_positive_fall_back():
    scores = np.array([[0.4, 0.1], [0.2, 0.1]])
    labels = Labels.from_matrix(np.array([[1, 0], [0, -1]]))
    assert best_thresholds(scores, labels, "f1_macro") == pytest.approx([0.3, 0.3])
    nothing = Labels.from_matrix(np.zeros((2, 2)))
    assert best_thresholds(scores, nothing, "f1_macro", fallback=0).tolist() == [0, 0]


def test_bad_input_is_named():
    labels = Labels.from_matrix(np.array([[0], [1]]))
    with pytest.raises(ValueError, match="NaN"):
        best_thresholds([[np.nan], [1]], labels, "f1_micro")
    with pytest.raises(ValueError, match="f1_samples"):
        best_thresholds([[0], [1]], labels, "accuracy")
    assert check_thresholds(0.3, 2).tolist() == [0.3, 0.3]
    for bad, cause in [([0.1, 0.2], "3 labels"), (np.nan, "NaN"), ("high", "a number")]:
        with pytest.raises(ValueError, match=cause):
            check_thresholds(bad, 3)


@pytest.mark.parametrize(
    ("objective", "axis"), [("f1_micro", None), ("f1_macro", 0), ("f1_samples", 1)]
)
def test_no_cut_of_the_stored_scores_beats_the_one_found(objective, axis):
    for seed in range(40):
        scores, Y, weights = problem(seed, [np.float32, np.float64][seed % 2])
        stored = (np.random.default_rng(seed).random(Y.shape) < 0.6) & (scores != 0)
        codes = as_sparse_labels(Y, may_lack_zeros=True)
        found = best_sparse_thresholds(sparse.csr_array(scores * stored), codes, objective, weights)
        cuts = [-99, *scores.ravel()]
        best = np.max([f1(Y, stored & (scores > cut), weights, axis) for cut in cuts], axis=0)
        assert f1(Y, stored & (scores > found), weights, axis) == pytest.approx(best)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_sparse_search_finds_the_thresholds_of_the_dense_one(objective):
    rng = np.random.default_rng(0)
    Y = rng.choice([-1, 0, 1], size=(40, 60), p=[0.05, 0.92, 0.03])
    scores = (rng.random(Y.shape) + (Y == 1) / 2) * ((Y == 1) | (rng.random(Y.shape) < 0.1))
    weights = rng.integers(0, 3, len(Y))
    found = best_sparse_thresholds(
        sparse.csr_array(scores), as_sparse_labels(Y), objective, weights
    )
    assert found == pytest.approx(
        best_thresholds(scores, Labels.from_matrix(Y), objective, weights)
    )


def test_without_a_scored_positive_the_sparse_search_falls_back():
    codes = as_sparse_labels([[1, 0], [0, -1]])
    for scores in ([[0.0, 0.0], [0.0, 0.0]], [[0, 0.4], [0.2, 0.9]]):
        found = best_sparse_thresholds(sparse.csr_array(scores), codes, "f1_macro", fallback=0.3)
        assert found.tolist() == [0.3, 0.3]
