import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.inspection import next_to_label
from sklearn_multix.metrics import average_precision_score

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1500, 12))
TRUTH = (X @ RNG.normal(size=(12, 3)) > [2, 3, 4]).astype(int)
Y = pd.DataFrame(np.where(RNG.random(TRUTH.shape) < 0.04, TRUTH, -1), columns=["a", "b", "c"])


@pytest.fixture(scope="module")
def model():
    return make_pipeline(StandardScaler(), BinaryRelevance()).fit(X, Y)


def test_the_ranking_is_the_documented_one(model):
    p, expected = model.predict_proba(X), []
    for column, name in enumerate(Y):
        variance = p[:, column] * (1 - p[:, column])
        known = Y[name][Y[name] != -1]
        evidence = 1 + len(known) * known.var(ddof=0)
        for row in sorted(np.flatnonzero(Y[name] == -1), key=lambda row: -variance[row]):
            evidence += variance[row]
            expected.append((variance[row] / evidence**0.5, row, name, p[row, column]))
    found = pd.DataFrame(next_to_label(model, X, Y.mask(Y == -1), top_k=None))
    columns = ["priority", "row", "label", "probability"]
    expected = pd.DataFrame(sorted(expected, reverse=True), columns=columns)
    pd.testing.assert_frame_equal(found[columns], expected, check_dtype=False)


def test_the_chosen_cells_teach_more_than_random_ones(model):
    chosen = next_to_label(model, X, Y, top_k=150)
    drawn = np.random.default_rng(1).permutation(np.argwhere(Y == -1))[:150]
    scores = []
    for rows, columns in ((chosen.row, chosen.column), drawn.T):
        known = Y.to_numpy().copy()
        known[rows, columns] = TRUTH[rows, columns]
        probabilities = BinaryRelevance().fit(X, known).predict_proba(X)
        scores.append(average_precision_score(TRUTH, probabilities))
    assert scores[0] > scores[1] + 0.02


def test_new_rows_need_no_labels_and_known_rows_give_nothing(model):
    assert sorted(next_to_label(model, X[:1]).label) == ["a", "b", "c"]
    assert len(next_to_label(model, X, TRUTH).row) == 0
    assert next_to_label(model, X[:1], [[1, -1, 1]]).label.tolist() == ["b"]


def test_label_columns_go_by_name(model):
    own, turned = (next_to_label(model, X, y) for y in (Y, Y[["b", "a", "c"]]))
    assert own.row.tolist() == turned.row.tolist() and own.label.tolist() == turned.label.tolist()


def test_mistakes_are_named(model):
    with pytest.raises(ValueError, match="1500 rows, but Y has 9"):
        next_to_label(model, X, Y[:9])
    with pytest.raises(ValueError, match=r"lacks \['c'\]"):
        next_to_label(model, X, Y[["b", "a"]])
    with pytest.raises(ValueError, match="label matrix"):
        next_to_label(BinaryRelevance().fit(X, TRUTH[:, 0]), X)
