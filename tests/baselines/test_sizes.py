"""A baseline that would not fit in memory says so before it starts."""

import numpy as np
import pytest
from scipy import sparse

from sklearn_multix import _memory, baselines

TALL = np.random.default_rng(0).normal(size=(30_000, 1))
# Every column is in use.
WIDE = sparse.csr_array((np.ones(10**6), np.arange(10**6), np.arange(201) * 5000))
EYE = np.eye(200, dtype=bool)
BAGS = [WIDE[[row]] for row in range(200)]


@pytest.mark.parametrize(
    ("model", "X", "y", "way_out"),
    [
        (baselines.TunedKernelRidge(n_landmarks=30_000), TALL, TALL > 0, "Lower n_landmarks"),
        (baselines.SketchedForest(n_estimators=10_000), TALL, TALL > 0, "Lower n_estimators"),
        (baselines.SetKernelRidge(), [TALL, TALL[:5]], [0, 1], "Sample the instances"),
        (baselines.LEML(), WIDE, EYE, "fewer labels or features"),
        (baselines.CPLST(), WIDE, EYE, "fewer labels or features"),
        (baselines.BinaryRelevance(), WIDE, EYE, "fewer labels or features"),
        (baselines.TunedLinearSVM(), WIDE, EYE, "fewer labels or features"),
        (baselines.SLEEC(cluster_size=20), WIDE, EYE, "Lower latent_size"),
        (baselines.MLML(), TALL[:200], np.tile(EYE, 50), "fewer labels"),
        (baselines.MiVLAD(), BAGS, EYE[:, :2], "lower n_components"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_size_and_the_way_out_are_named(monkeypatch, model, X, y, way_out):
    monkeypatch.setattr(_memory, "memory_left", lambda: 1e9)
    with pytest.raises(
        MemoryError, match=rf"({type(model).__name__}|regression) on .* GB.*{way_out}"
    ):
        model.fit(X, y)
    assert not hasattr(model, "used_features_")
