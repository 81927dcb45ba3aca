"""What fit keeps for explain and novelty."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    MultiInstanceCLB,
    MultixClassifier,
    MultixRegressor,
    load,
    save,
    update,
)
from sklearn_multix._data.typical import find_typical, typical_values
from sklearn_multix._model.estimator import fitted_model, with_model
from sklearn_multix.inspection import explain, novelty

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows")
SMALL = {"hidden_size": 8, "n_members": 1, "max_epochs": 1, "random_state": 0}
X = np.random.default_rng(0).normal(size=(100, 3))
Y = X > 0


@pytest.mark.parametrize(
    "model",
    [
        *(
            network(**SMALL)
            for network in (ColumnBundleClassifier, MultiInstanceCLB, C2AEClassifier)
        ),
        MultixRegressor(["kernel"]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_loaded_model_needs_no_training_data(model, tmp_path):
    save(model.fit(X, Y), tmp_path / "model.multix")
    loaded, new = load(tmp_path / "model.multix"), np.array([[0.1, 0.2, 0.3], [0, 50, 0]])
    assert novelty(loaded, new).is_novel.tolist() == [False, True]
    np.testing.assert_allclose(novelty(loaded, X).score, novelty(model, X, background=X).score)
    kept, given = explain(loaded, new)[1], explain(model, new, background=X)[1]
    np.testing.assert_allclose(kept.contributions, given.contributions)


def test_a_model_without_a_summary_says_what_to_do():
    model = MultixClassifier(["kernel"]).fit(X, Y)
    model = with_model(model, replace(fitted_model(model), summaries=[]))
    for function in (explain, novelty):
        with pytest.raises(ValueError, match=r"no summary.*background="):
            function(model, X[:1])


def test_further_training_makes_its_rows_ordinary_too():
    model = ColumnBundleClassifier(warm_start=True, **SMALL).fit(X, Y)
    assert novelty(model, X + 20).is_novel.all()
    model.fit(X + 20, Y)
    assert novelty(model, np.vstack([X, X + 20])).is_novel.mean() < 0.1
    assert novelty(model, X + 10).is_novel.all()


def test_an_update_adds_a_summary_only_of_rows_of_another_kind():
    model = MultixClassifier(["kernel"]).fit(X, Y)
    assert len(fitted_model(update(model, X[:50], Y[:50])).summaries) == 1
    assert novelty(update(model, X + 20, Y), X + 20).is_novel.mean() < 0.1


def test_a_stream_outgrows_a_small_first_chunk():
    model = ColumnBundleClassifier(**SMALL).partial_fit(X[:5], Y[:5]).partial_fit(X, Y)
    assert novelty(model.partial_fit(X[:9], Y[:9]), X).is_novel.mean() < 0.1


@pytest.mark.parametrize("groups", [np.arange(100) // 4, np.arange(100) > 97])
def test_groups_of_any_size_leave_ordinary_rows_unflagged(groups):
    model = MultixClassifier(["kernel"]).fit(X, Y, groups=groups)
    assert novelty(model, np.random.default_rng(1).normal(size=(400, 3))).is_novel.mean() < 0.12


def test_a_million_columns_leave_a_small_summary():
    rng = np.random.default_rng(0)
    cells = np.ones(3000), (np.arange(3000) // 30, rng.integers(10**6, size=3000))
    model = MultixClassifier(["kernel"]).fit(sparse.csr_array(cells, shape=(100, 10**6)), Y)
    assert len(pickle.dumps(fitted_model(model).summaries)) < 200_000


def test_no_rows_own_string_is_kept():
    table = pd.DataFrame(
        {"name": ["Ada", "Bo", "Cy"], "plan": ["a", "b", "b"], "age": [None, 40, 31]}
    )
    assert typical_values(find_typical(table, np.arange(3)), 3).tolist() == [None, "b", 31]
