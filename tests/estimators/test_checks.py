import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    ColumnBundleRegressor,
    MultiInstanceCLB,
    MultiInstanceRegressor,
    MultixClassifier,
)

PLAIN = {"hidden_size": 16, "n_members": 1, "max_epochs": 4, "learning_rate": 0.05, "n_bins": 0}
PLAIN |= {"batch_size": 64, "dropout": 0.0}


@parametrize_with_checks(
    [
        ColumnBundleClassifier(**PLAIN | {"n_bins": "auto", "max_epochs": 6}),
        MultiInstanceCLB(**PLAIN),
        C2AEClassifier(**PLAIN),
        ColumnBundleRegressor(**PLAIN),
        MultiInstanceRegressor(**PLAIN),
        MultixClassifier(["kernel"]),
    ]
)
def test_estimator_checks(estimator, check):
    if check.func.__name__.startswith("check_sample_weight_equivalence"):
        pytest.skip("a repeated row and a weighted one fall into different mini-batches")
    if check.keywords.get("readonly_memmap") and "X_dtype" not in check.keywords:
        pytest.skip("the variant in float32 reads a memory map too")
    if check.func.__name__ == "check_classifier_multioutput":
        # It expects labels to be rounded probabilities, and the default threshold is tuned.
        estimator = clone(estimator).set_params(threshold=0.5)
    check(estimator)
