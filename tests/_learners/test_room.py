import numpy as np
import pytest

from sklearn_multix import C2AEClassifier, ColumnBundleClassifier, ColumnBundleRegressor, _memory
from sklearn_multix.nn import RandomSource
from tests.internals import predictor_of

X = np.random.default_rng(0).normal(size=(40, 4))
Y = np.random.default_rng(0).random((40, 2000)) < 0.5


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (C2AEClassifier(hidden_size=10**6), "weights and their optimiser.*hidden_size.*shortlist"),
        (ColumnBundleClassifier(share_columns=False, column_size=512), "share_columns=True"),
        (ColumnBundleRegressor(pooling="max", n_layers=50), "a batch. Lower batch_size"),
    ],
)
def test_a_network_too_large_is_refused_before_it_has_weights(model, message, monkeypatch):
    monkeypatch.setattr(_memory, "memory_left", lambda: 4e9)
    monkeypatch.setattr(RandomSource, "weights", None)
    with pytest.raises(MemoryError, match=f"2,000 outputs needs about .* GB.*{message}"):
        model.fit(X, Y)


def test_the_weights_are_counted_exactly_and_held_out_scores_too(monkeypatch):
    model = C2AEClassifier(max_epochs=1, n_members=2).fit(X, Y[:, :3])
    n_weights = sum(weight.size for weight in predictor_of(model).weights.values())
    monkeypatch.setattr(_memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(_memory, "memory_left", lambda: 20 * n_weights)
    with pytest.raises(MemoryError, match=f"its {n_weights:,} weights"):
        model.fit(X, Y[:, :3])
    given = {"X_val": X.repeat(2000, axis=0), "y_val": Y[:, :3].repeat(2000, axis=0)}
    with pytest.raises(MemoryError, match=r"80,000 held-out rows.*smaller X_val"):
        model.fit(X, Y[:, :3], **given)
