from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    MultiInstanceCLB,
    MultixClassifier,
)

MINI_BATCHES = "a repeated row and a weighted one fall into different mini-batches"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": MINI_BATCHES,
    "check_sample_weight_equivalence_on_sparse_data": MINI_BATCHES,
}
SMALL = {"hidden_size": 32, "n_members": 2, "max_epochs": 15, "learning_rate": 0.02}
PLAIN = SMALL | {"n_bins": 0, "max_epochs": 8}


@parametrize_with_checks(
    [
        ColumnBundleClassifier(**SMALL),
        MultiInstanceCLB(**PLAIN),
        C2AEClassifier(**PLAIN),
        MultixClassifier(["kernel"]),
    ],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_estimator_checks(estimator, check):
    check(estimator)
