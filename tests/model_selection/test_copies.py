import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from sklearn_multix import compare
from sklearn_multix.metrics import get_scorer
from sklearn_multix.model_selection import (
    MultilabelStratifiedGroupKFold,
    MultilabelStratifiedKFold,
    RepeatedMultilabelStratifiedKFold,
    cross_val_predict,
    train_test_split,
)

RNG = np.random.default_rng(0)
ITEMS = RNG.permutation(np.arange(160) // 4)
POINTS, NOISE = RNG.normal(size=(40, 3)), RNG.integers(0, 2, (40, 3))
X, Y = POINTS[ITEMS], NOISE[ITEMS]
TEXTS = [f"about {item} and w{item}" for item in ITEMS]
CONTAINERS = {
    "dense": X,
    "lists": X.tolist(),
    "sparse": sparse.coo_array(X),
    "gaps": np.column_stack([X, np.full(160, np.nan)]),
    "texts": TEXTS,
    "series": pd.Series(TEXTS),
    "frame": pd.DataFrame(X),
    "mixed frame": pd.DataFrame({"text": TEXTS, "size": X[:, 0]}),
    "polars": pl.DataFrame({"text": TEXTS, "size": X[:, 0]}),
    "shuffled bags": [RNG.permutation([row, -row, 2 * row]) for row in X],
    "frame bags": [pd.DataFrame([row], index=[at]) for at, row in enumerate(X)],
    "sparse bags": [sparse.csr_array([row, -row]) for row in X],
    "text bags": [text.split() for text in TEXTS],
}


def leaks(folds, ids=ITEMS):
    return any(np.isin(ids[test], ids[train]).any() for train, test in folds)


@pytest.mark.parametrize("features", CONTAINERS.values(), ids=CONTAINERS)
def test_identical_rows_stay_on_one_side(features):
    assert not leaks(MultilabelStratifiedKFold(4).split(features, Y))
    _, _, train, test = train_test_split(features, np.arange(160), stratify=Y, random_state=0)
    assert len(test) == 40 and not leaks([(train, test)])


@pytest.mark.parametrize(
    "splitter",
    [
        MultilabelStratifiedKFold(3),
        MultilabelStratifiedGroupKFold(3),
        RepeatedMultilabelStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
    ],
)
def test_every_splitter_keeps_both_groups_and_copies(splitter):
    # Each group is half the copies of two items.
    groups = ITEMS // 2 * 2 + np.arange(160) % 2
    folds = list(splitter.split(X, Y, groups))
    assert not leaks(folds) and not leaks(folds, groups)


def test_groups_are_routed_to_the_plain_splitter():
    options = {"cv": MultilabelStratifiedKFold(2), "params": {"groups": ITEMS // 5}}
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(DecisionTreeClassifier(), X, Y, return_indices=True, **options)
    assert not leaks(zip(*found["indices"].values(), strict=True), ITEMS // 5)


@pytest.mark.parametrize(("n_items", "n_copies"), [(8, 3), (40, 30)])
def test_few_rows_and_many_copies(n_items, n_copies):
    ids = np.arange(n_items * n_copies) % n_items
    for features in (POINTS[ids], [f"about {item} and w{item}" for item in ids]):
        assert not leaks(MultilabelStratifiedKFold(3).split(features, NOISE[ids]), ids)


@pytest.mark.parametrize(("n_rows", "n_kinds"), [(4, 1), (200, 1), (200, 4), (1200, 40)])
def test_common_cases_are_spread_over_the_folds(n_rows, n_kinds):
    kinds = np.arange(n_rows) % n_kinds
    for features in (kinds[:, None], sparse.eye_array(n_kinds).tocsr()[kinds]):
        for train, test in MultilabelStratifiedKFold(2).split(features, NOISE[kinds]):
            assert len(test) == n_rows / 2 and set(kinds[test]) == set(kinds[train])


def test_a_small_side_is_never_empty():
    _, test = train_test_split(Y, test_size=0.02, groups=ITEMS % 3, random_state=0)
    assert len(test) == 52


@pytest.fixture
def spy():
    class Spy(BaseEstimator):
        """Logs, for each prediction, whether it has seen any of the rows."""

        seen = []

        def fit(self, X, y):
            self.rows_, self.classes_ = X[:, 0], np.arange(3)
            return self

        def predict_proba(self, X):
            self.seen.append(np.isin(X[:, 0], self.rows_).any())
            return np.full((len(X), 3), 0.4)

        def predict(self, X):
            return (self.predict_proba(X) > 0.5).astype(int)

    return Spy


@pytest.mark.parametrize("cv", [3, 0.3, KFold(3), ShuffleSplit(2, train_size=0.6, random_state=0)])
def test_no_fit_in_a_comparison_has_seen_the_rows_it_scores(spy, cv):
    search = GridSearchCV(spy(), {}, scoring=get_scorer("f1_micro"), cv=2)
    assert not compare([spy(), make_pipeline(search)], X, Y, cv=cv, verbose=0).failures
    assert spy.seen and not any(spy.seen) and search.cv == 2


def test_a_search_with_a_number_of_folds_keeps_groups(spy):
    search = GridSearchCV(spy(), {}, scoring=get_scorer("f1_micro"), cv=2)
    features = np.column_stack([ITEMS, np.arange(160)])
    cross_val_predict(search, features, Y, groups=ITEMS, cv=2)
    assert spy.seen and not any(spy.seen)


@pytest.mark.parametrize("cv", [4, KFold(4, shuffle=True, random_state=0)])
@pytest.mark.parametrize("y", [Y, Y[:, 0]], ids=["labels", "classes"])
def test_noise_cannot_be_predicted_out_of_fold(y, cv):
    assert np.mean(cross_val_predict(KNeighborsClassifier(1), X, y, cv=cv) == y) < 0.7


def test_a_list_of_folds_is_used_as_given():
    folds = list(KFold(4).split(X))
    assert np.mean(cross_val_predict(KNeighborsClassifier(1), X, Y, cv=folds) == Y) > 0.9
