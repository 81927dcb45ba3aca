import numpy as np
import pytest

from sklearn_multix import ColumnBundleClassifier, MultiInstanceCLB

X = np.random.default_rng(0).normal(size=(80, 6))
Y = X[:, :3] > 0
OPTIONS = {"adaptive_depth": True, "ponder_cost": 0.02, "learning_rate": 0.1}
QUICK = {"max_epochs": 3, "hidden_size": 8, "column_size": 4, "n_members": 2, "random_state": 0}


@pytest.mark.parametrize(
    ("model", "samples"),
    [
        (ColumnBundleClassifier(views=[2, 4], share_columns=False, n_layers=3), X),
        (MultiInstanceCLB(n_layers=4), [X[row : row + 1 + row % 3] for row in range(80)]),
    ],
)
def test_halting_is_exported(agrees, model, samples):
    model.set_params(**OPTIONS, **QUICK).fit(samples, Y)
    assert all(np.ptp(np.hstack(used)) > 0 for used in model.layers_used(samples).values())
    agrees(model, samples)
