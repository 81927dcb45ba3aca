import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_multix import ColumnBundleClassifier, MultiInstanceCLB, complete_labels, suspect_labels
from sklearn_multix.baselines import CPLST
from sklearn_multix.datasets import hide_labels
from sklearn_multix.inspection import _stacking

SMALL = {"hidden_size": 16, "n_members": 1, "max_epochs": 15, "random_state": 0}


@pytest.fixture
def data():
    """Label 0 follows from the features; 1 and 2 are equal, and owe them nothing."""
    rng = np.random.default_rng(0)
    X, secret = rng.normal(size=(300, 3)), rng.random(300) < 0.4
    Y = np.column_stack([X[:, 0] > 0, secret, secret]).astype(int)
    return X, Y, hide_labels(Y, 0.3, random_state=0)


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        LinearSVC(),
        DecisionTreeClassifier(),
        RandomForestClassifier(5),
        make_pipeline(StandardScaler(), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [1.0]}, cv=2, scoring="roc_auc"),
        CPLST(latent_size=3),
        ColumnBundleClassifier(**SMALL),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_completion_uses_features_and_known_labels(estimator, data):
    X, Y, partial = data
    completed = complete_labels(estimator, X, partial, cv=3)
    unknown = partial == -1
    np.testing.assert_array_equal(completed[~unknown], Y[~unknown])
    assert ((completed[unknown] > 0) & (completed[unknown] < 1)).all()
    assert roc_auc_score(Y[unknown[:, 0], 0], completed[unknown[:, 0], 0]) > 0.9
    twin_known = unknown[:, 1] & ~unknown[:, 2]
    assert np.abs(completed - Y)[twin_known, 1].mean() < 0.15
    assert 0.3 < completed[unknown[:, 1] & unknown[:, 2], 1].mean() < 0.5


def test_texts_and_bags(data):
    X, Y, partial = data
    texts = ["high tide" if value > 0 else "low tide" for value in X[:, 0]]
    bags = [np.tile(row, (1 + i % 3, 1)) for i, row in enumerate(X)]
    rows = partial[:, 0] == -1
    for estimator, inputs in [
        (make_pipeline(CountVectorizer(), LogisticRegression()), texts),
        (MultiInstanceCLB(**SMALL), bags),
    ]:
        completed = complete_labels(estimator, inputs, partial, cv=2)
        assert roc_auc_score(Y[rows, 0], completed[rows, 0]) > 0.9


def test_containers_and_spellings_change_nothing(data):
    X, _, partial = data
    frame = pd.DataFrame(np.where(partial == -1, np.nan, partial))
    before = frame.copy()
    np.testing.assert_allclose(
        complete_labels(LogisticRegression(), sparse.coo_array(X), frame),
        complete_labels(LogisticRegression(), X, partial),
        atol=1e-4,
    )
    pd.testing.assert_frame_equal(frame, before)


def test_constant_labels_and_empty_rows(data):
    X, _, partial = data
    never = np.where(partial[:, :1] == -1, -1, 0)
    Y = np.hstack([partial, never, np.full_like(never, -1)])
    Y[0] = -1
    with pytest.warns(UserWarning, match="never observed"):
        completed = complete_labels(LogisticRegression(), X, Y)
    assert np.isfinite(completed).all()
    assert completed[:, 3].max() < 0.1


@pytest.mark.parametrize("estimator", [LogisticRegression(), RandomForestClassifier(20)])
def test_suspects_are_the_flipped_cells(estimator, data):
    X, Y, _ = data
    clear = np.argsort(X[:, 0])[[0, -1]]
    Y[clear, 0] ^= 1
    Y[5, 2] ^= 1
    found = suspect_labels(estimator, X, pd.DataFrame(Y, columns=list("abc")), top_k=12, cv=3)
    table = pd.DataFrame(found)
    assert {(clear[0], "a"), (clear[1], "a"), (5, "c")} <= set(
        zip(table.row, table.label, strict=True)
    )
    assert table.doubt.is_monotonic_decreasing and len(table) == 12
    np.testing.assert_array_equal(found.value, Y[found.row, found.column])


def test_only_known_cells_are_suspected(data):
    X, _, partial = data
    found = suspect_labels(LogisticRegression(), X, partial, top_k=None, groups=np.arange(300) // 3)
    assert sorted(zip(found.row, found.column, strict=True)) == list(
        map(tuple, np.argwhere(partial != -1))
    )


def test_a_model_that_memorises_cannot_vouch_for_a_cell():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(200, 4)), rng.integers(2, size=(200, 20))
    found = suspect_labels(DecisionTreeClassifier(), X, Y, top_k=None, cv=KFold(3))
    assert found.doubt.mean() == pytest.approx(0.5, abs=0.015)


def test_a_cell_never_reads_its_own_value(data):
    X, Y, _ = data
    frozen, changed = FrozenEstimator(CPLST(latent_size=3).fit(X, Y)), Y.copy()
    changed[0, 1] ^= 1
    doubts = np.zeros((2, *Y.shape))
    for table, labels in zip(doubts, (Y, changed), strict=True):
        found = suspect_labels(frozen, X, labels, top_k=None, cv=KFold(3))
        table[found.row, found.column] = found.doubt
    assert doubts[:, 0, 1].sum() == pytest.approx(1)
    assert doubts[1, 0, 2] - doubts[0, 0, 2] > 0.5


@pytest.mark.parametrize("n_informants", [3, 2])
def test_stacking_is_a_newton_step_of_a_penalised_regression(data, monkeypatch, n_informants):
    monkeypatch.setattr(_stacking, "_MOST_INFORMANTS", n_informants)
    X, _, Y = data
    z, offsets = X, X[::-1] / 2
    found, p, q = _stacking.stacked_probabilities(offsets, z, Y), expit(z), expit(offsets)
    informants = np.argsort(-(Y == 1).sum(axis=0), kind="stable")[:n_informants]
    precisions = np.diag([0.6**-2, 0.3**-2] + [1] * n_informants)
    for j, y in enumerate(Y.T):
        columns = [np.ones(len(Y)), z[:, j] - z[:, j].mean()]
        design = np.column_stack(columns + [p[:, k] - p[:, k].mean() for k in informants])
        gradient = design.T @ ((y >= 0) * (y - q[:, j]))
        hessian = design.T * ((y >= 0) * q[:, j] * (1 - q[:, j])) @ design + precisions
        expected = expit(offsets[:, j] + design @ np.linalg.solve(hessian, gradient))
        np.testing.assert_allclose(found[:, j], expected)


def test_a_frozen_model_that_held_no_rows_out_still_completes(data):
    X, Y, partial = data
    model = ColumnBundleClassifier(early_stopping=False, **SMALL).fit(X, Y)
    completed = complete_labels(FrozenEstimator(model), X, partial)
    assert np.abs(completed - Y)[(partial[:, 1] == -1) & (partial[:, 2] != -1), 1].mean() < 0.15


def test_bad_input_names_the_cause(data):
    X, Y, partial = data
    model = LogisticRegression()
    with pytest.raises(ValueError, match="no unknown cell"):
        complete_labels(model, X, Y)
    with pytest.raises(ValueError, match="known 1 and a known 0"):
        complete_labels(model, X, np.minimum(partial, 0))
    with pytest.raises(ValueError, match="inconsistent numbers"):
        complete_labels(model, X[1:], partial)
    with pytest.raises(ValueError, match="BinaryRelevance"):
        complete_labels(MultiOutputClassifier(model), X, partial)
    with pytest.raises(ValueError, match="get_scorer"):
        complete_labels(GridSearchCV(CPLST(), {}, scoring="f1_micro"), X, partial)
    with pytest.raises(ValueError, match="every row exactly once"):
        suspect_labels(model, X, Y, cv=0.2)
    with pytest.raises(ValueError, match="top_k"):
        suspect_labels(model, X, Y, top_k=0)
