"""Rows of one group, and identical rows, never straddle a split that an estimator makes."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_multix import ColumnBundleClassifier
from sklearn_multix._data.copies import copy_ids
from sklearn_multix._data.folds import FoldPlan
from sklearn_multix._data.inputs import Inputs, Matrix, unchecked_inputs
from sklearn_multix._data.targets import TargetTable
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.metrics import log_loss
from sklearn_multix.model_selection import CalibratedLabels, cross_val_predict, train_test_split
from sklearn_multix.model_selection._copies import unit_ids

rng = np.random.default_rng(0)
CENTRES = rng.normal(size=(400, 30))
LABELS = (CENTRES[:, :3] + 1.5 * rng.normal(size=(400, 3)) > 0).astype(int)
GROUPS = np.repeat(np.arange(100), 10)
X, Y = CENTRES[GROUPS] + 0.05 * rng.normal(size=(1000, 30)), LABELS[GROUPS]


def loss_on_new_groups(model):
    return log_loss(LABELS[100:], model.predict_proba(CENTRES[100:]))


def bundle():
    return ColumnBundleClassifier(
        hidden_size=32,
        n_members=3,
        max_epochs=15,
        batch_size=128,
        learning_rate=0.01,
        random_state=0,
    )


def calibrated_memory():
    return CalibratedLabels(BinaryRelevance(KNeighborsClassifier(3)), random_state=0)


@pytest.mark.parametrize("make", [bundle, calibrated_memory])
def test_near_copies_and_copies_do_not_leak(make):
    assert loss_on_new_groups(make().fit(X, Y)) > 1
    assert loss_on_new_groups(make().fit(X, Y, groups=GROUPS)) < 0.72
    assert loss_on_new_groups(make().fit(CENTRES[GROUPS], Y)) < 0.72


class Spy(LogisticRegression):
    """Records the groups that it is fitted on, which are the first feature."""

    seen = []

    def fit(self, X, y):
        self.seen.append(np.bincount(X[:, 0].astype(int)))
        return super().fit(X[:, 1:], y)

    def predict_proba(self, X):
        return super().predict_proba(X[:, 1:])


def test_a_baseline_holds_out_whole_groups():
    BinaryRelevance(Spy(), threshold="f1_micro").fit(np.c_[GROUPS, X], Y[:, :1], groups=GROUPS)
    assert [(set(seen), seen.sum()) for seen in Spy.seen] == [({10}, 1000), ({0, 10}, 800)]


def test_groups_reach_the_estimator_inside(monkeypatch):
    seen, held_out = [], FoldPlan.held_out
    monkeypatch.setattr(
        FoldPlan, "held_out", lambda plan, *a: seen.append(plan.given_groups) or held_out(plan, *a)
    )
    pipeline = make_pipeline(StandardScaler(), BinaryRelevance(threshold="f1_micro"))
    cross_val_predict(pipeline, X, Y, groups=GROUPS, cv=2)
    CalibratedLabels(pipeline, cv=2).fit(X, Y, groups=GROUPS)
    with sklearn.config_context(enable_metadata_routing=True):
        grid = {"binaryrelevance__n_jobs": [1]}
        GridSearchCV(pipeline, grid, cv=GroupKFold(2)).fit(X, Y, groups=GROUPS)
    assert len(seen) == 8 and all(set(np.bincount(groups)) == {10} for groups in seen)


@pytest.mark.parametrize(("fraction", "count"), [(0.2, 5), (0.1, 1), (0.3, 3)])
@pytest.mark.parametrize("size", [1, 4])
def test_folds_are_disjoint_sized_and_stratified(fraction, count, size):
    positive, groups = (np.arange(200) < 40)[:, None], np.arange(200) // size
    targets = TargetTable(positive, np.ones_like(positive), np.ones(200))
    folds = FoldPlan(unchecked_inputs(X[:200]), targets, groups).held_out(fraction, count, seed=0)
    assert len(set(np.concatenate(folds))) == count * round(200 * fraction)
    assert [positive[fold].sum() for fold in folds] == [round(40 * fraction)] * count
    assert all(set(np.bincount(groups[fold])) <= {0, size} for fold in folds)


def test_copies_are_found_in_every_container():
    ids = np.r_[np.arange(60), 3, 7, 3]
    rows = np.where(CENTRES > 1, 1.0, 0)[ids]
    containers = rows, sparse.csr_matrix(rows), pd.DataFrame(rows), [str(row) for row in rows]
    for container in containers:
        assert_array_equal(copy_ids(unchecked_inputs(container)), ids)
    bags = np.stack([rows, CENTRES[ids]], axis=1)
    bags[-1] = bags[-1, ::-1].copy()
    assert_array_equal(copy_ids(Inputs([Matrix(np.vstack(bags))], None, np.arange(64) * 2)), ids)
    common = np.vstack([CENTRES[:50], np.zeros((10, 30))])
    assert_array_equal(copy_ids(unchecked_inputs(common)), np.arange(60))


@pytest.mark.parametrize(
    ("n_rows", "n_copies", "are_categories", "are_joined"),
    [(30, 3, False, True), (900, 40, False, True), (900, 40, True, False), (300, 40, False, False)],
)
def test_a_fit_and_a_splitter_agree_on_what_is_a_copy(n_rows, n_copies, are_categories, are_joined):
    rows = np.random.default_rng(0).normal(size=(n_rows, 40))
    rows[:n_copies] = 0 if are_categories else rows[0]
    known = np.ones((n_rows, 1), bool)
    plan = FoldPlan(unchecked_inputs(rows), TargetTable(known, known, np.ones(n_rows)), None)
    assert len(set(plan.groups[:n_copies])) == (1 if are_joined else n_copies)
    assert_array_equal(plan.groups, unit_ids(rows, None, n_rows))


def test_a_few_identical_labelled_rows_can_still_be_held_out():
    known = (np.arange(60) < 4)[:, None]
    rows = np.where(known, CENTRES[0], CENTRES[:60])
    assert FoldPlan(
        unchecked_inputs(rows), TargetTable(known, known, np.ones(60)), None
    ).can_hold_out


def test_rows_without_any_label_are_each_a_group():
    known = np.zeros((60, 1), bool)
    plan = FoldPlan(unchecked_inputs(CENTRES[:60]), TargetTable(known, known, np.ones(60)), None)
    assert_array_equal(plan.groups, np.arange(60))


def test_train_test_split_keeps_groups_whole():
    names = np.array([f"patient {group}" for group in GROUPS])
    train, test, _, Y_test = train_test_split(names, Y, groups=names, test_size=0.2, random_state=0)
    assert not set(train) & set(test) and len(test) == 200
    assert np.abs(Y_test.mean(axis=0) - Y.mean(axis=0)).max() < 0.05


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (GROUPS[1:], "one id for each"),
        ([None, *GROUPS[1:]], "row 0"),
        (GROUPS * 0, "different groups"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=message):
        bundle().fit(X, Y, groups=groups)
