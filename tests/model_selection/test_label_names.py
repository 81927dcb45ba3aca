"""A model that is fitted inside something else still learns the names of its labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from sklearn_multix import ColumnBundleClassifier, compare
from sklearn_multix.metrics import get_scorer
from sklearn_multix.model_selection import (
    CalibratedLabels,
    GuaranteedLabels,
    MultilabelStratifiedKFold,
    TunedLabelThresholds,
    cross_val_predict,
)

X = np.random.default_rng(0).normal(size=(240, 4))
NAMES = ["a", "b", "c", "d"]
DENSE = pd.DataFrame((X > 0.3).astype(np.int8), columns=NAMES)
SPARSE = pd.DataFrame.sparse.from_spmatrix(sparse.csr_array(DENSE.to_numpy()), columns=NAMES)


def by_name(shortlist):
    """Its fit fails unless y has a label called "b"."""
    small = {"n_members": 1, "hidden_size": 8, "max_epochs": 1, "random_state": 0}
    return ColumnBundleClassifier(shortlist=shortlist, label_features={"b": "a bee"}, **small)


@pytest.mark.parametrize(("Y", "shortlist"), [(DENSE, None), (SPARSE, 3)], ids=["dense", "sparse"])
class TestNamesReachTheModel:
    def test_in_a_wrapper(self, Y, shortlist):
        model, folds = by_name(shortlist), MultilabelStratifiedKFold(2)
        search = GridSearchCV(model, {"n_layers": [1]}, scoring=get_scorer("f1_micro"), cv=folds)
        for wrapper in (
            TunedLabelThresholds(model, cv=2),
            CalibratedLabels(model, cv=2),
            GuaranteedLabels(model, recall=0.2),
        ):
            assert wrapper.fit(X, Y).estimator_.label_names_.tolist() == NAMES
        tuned = TunedLabelThresholds(search, cv=2).fit(X, Y)
        assert tuned.estimator_.best_estimator_.label_names_.tolist() == NAMES

    def test_out_of_fold(self, Y, shortlist):
        assert cross_val_predict(by_name(shortlist), X, Y, cv=2).shape == Y.shape

    def test_in_a_comparison(self, Y, shortlist, monkeypatch):
        monkeypatch.setattr("sklearn_multix.comparison._targets.is_extreme", lambda _: shortlist)
        result = compare(by_name(shortlist), X, Y, cv=2, scoring="f1_macro", verbose=0)
        assert result.per_label().label.tolist() == NAMES
