import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_multix import baselines

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WEIGHTS_ARE_NOT_COPIES = {
    "MLkNN": "a copy of a row would be its neighbour",
    "MLML": "a copy of a row would be its neighbour",
    "MLMG": "a copy of a row would be its neighbour",
    "SLEEC": "a copy of a row would be its neighbour",
    "MiVLAD": "the centres are fitted without weights",
    "MiFV": "the mixture is fitted without weights",
    **dict.fromkeys(
        [
            "PrototypeKernelRidge",
            "SetKernelRidge",
            "SketchedForest",
            "TunedKernelRidge",
            "TunedLinearSVM",
        ],
        "the features are scaled, and the rows drawn, without weights",
    ),
    **dict.fromkeys(baselines._NETWORKS, "a copy of a row would fall into another mini-batch"),
}
NEED_A_GOOD_FIT = {
    "check_class_weight_classifiers",
    "check_classifiers_classes",
    "check_classifiers_one_label",
    "check_classifiers_one_label_sample_weights",
    "check_classifiers_train",
}
# Set wherever a network has them.
SMALL = {
    "hidden_size": 16,
    "n_layers": 1,
    "dropout": 0.0,
    "max_epochs": 6,
    "batch_size": 64,
    "learning_rate": 0.05,
    "embedding_size": 16,
    "pathway_size": 8,
    "joint_size": 16,
    "machine_epochs": 1,
    "n_sweeps": 1,
    "n_estimators": 8,
    "C": 1.0,
}


def small(name):
    model = getattr(baselines, name)()
    known = (
        model.get_params()
        if name in baselines._NETWORKS
        else {"n_estimators", "C"} & {*vars(model)}
    )
    return model.set_params(**{key: value for key, value in SMALL.items() if key in known})


@parametrize_with_checks([small(name) for name in baselines.__all__])
def test_scikit_learn_accepts(estimator, check):
    reason = WEIGHTS_ARE_NOT_COPIES.get(type(estimator).__name__)
    if reason and check.func.__name__.startswith("check_sample_weight_equivalence"):
        pytest.skip(reason)
    if type(estimator).__name__ in baselines._NETWORKS and _repeats_another(check):
        pytest.skip("the main networks run this variant, on the code that all networks share")
    if check.keywords.get("readonly_memmap") and "X_dtype" not in check.keywords:
        pytest.skip("the variant in float32 reads a memory map too")
    is_network = type(estimator).__name__ in baselines._NETWORKS
    if is_network and check.func.__name__ == "check_classifier_multioutput":
        # It expects labels to be rounded probabilities, and a network's default threshold is tuned.
        estimator = clone(estimator).set_params(threshold=0.5)
    if is_network and check.func.__name__ not in NEED_A_GOOD_FIT:
        estimator = clone(estimator).set_params(max_epochs=1)
    check(estimator)


def _repeats_another(check):
    return check.func.__name__ == "check_estimator_sparse_matrix" or (
        check.func.__name__ == "check_classifiers_train" and check.keywords.get("readonly_memmap")
    )
