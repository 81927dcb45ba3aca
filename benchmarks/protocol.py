"""Scores on a label matrix, with thresholds tuned on held-out training rows for every model."""

import time
import warnings
from typing import Any

import numpy as np

from benchmarks.cache import cached
from benchmarks.data import Split, without_nan
from benchmarks.peers import run_peer
from sklearn_multix import C2AEClassifier, ColumnBundleClassifier, MultixClassifier, metrics
from sklearn_multix._data.labels import Labels
from sklearn_multix.metrics._thresholds import best_thresholds

OURS: dict[str, Any] = {
    "Column Bundle": ColumnBundleClassifier,
    "C2AE": C2AEClassifier,
    "Blend": MultixClassifier,
}

Scores = dict[str, float]


def score_model(model: str, task: str, split: Split, seed: int) -> Scores:
    """Of a model by name, or none if it is left out. ``task`` names the split in the cache."""

    def compute() -> Scores:
        if model in OURS:
            return score_network(OURS[model](random_state=seed), split)
        run = run_peer(model, task, split, seed)
        if run is None:
            return {}
        labels = Labels.from_matrix(run["Y_validation"])
        micro, macro = (
            best_thresholds(run["validation"].astype(float), labels, objective)
            for objective in ("f1_micro", "f1_macro")
        )
        return _scores(split.Y_test, run["test"], micro, macro, run["seconds"])

    return cached(f"scores/{model}/{task}-{seed}", compute)


def score_network(network: Any, split: Split) -> Scores:
    start = time.process_time()
    X_train, X_test = without_nan(split.X_train, split.X_test)
    network.set_params(threshold="f1_micro").fit(X_train, split.Y_train)
    probabilities = network.predict_proba(X_test)
    seconds = time.process_time() - start
    micro, macro = network.thresholds_, network.set_params(threshold="f1_macro").thresholds_
    return _scores(split.Y_test, probabilities, micro, macro, seconds)


def _scores(
    Y: np.ndarray, probabilities: np.ndarray, micro: np.ndarray, macro: np.ndarray, seconds: float
) -> Scores:
    probabilities = probabilities.astype(float)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about labels that the test rows lack
        shares = {
            "micro-F1": metrics.f1_score(Y, probabilities > micro, average="micro"),
            "macro-F1": metrics.f1_score(Y, probabilities > macro, average="macro"),
            "Hamming loss": metrics.hamming_loss(Y, probabilities > 0.5),
            "log loss": metrics.log_loss(Y, probabilities),
            "ROC AUC": metrics.roc_auc_score(Y, probabilities),
        }
    return {name: 100 * float(share) for name, share in shares.items()} | {"CPU s": seconds}
