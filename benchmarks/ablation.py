"""What each departure from the papers is worth, on a quarter of the training rows.

python -m benchmarks.ablation [bundle c2ae bags] [--sets NAME ...]

Each row changes one thing in the default estimator. All but the rows on members have three of
them, to keep the run short. A killed run resumes.
"""

import argparse
import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from benchmarks.cache import cached
from benchmarks.data import LABEL_SETS, Split, read, standard_split
from benchmarks.protocol import Scores, score_network
from benchmarks.record import as_typed, record
from sklearn_multix import C2AEClassifier, ColumnBundleClassifier, MultiInstanceCLB
from sklearn_multix._learners.network.design import Design
from sklearn_multix.estimators._bundle_designs import BundleDesign
from sklearn_multix.estimators.c2ae import C2AEDesign
from sklearn_multix.nn._layers import Dense, Dropout, FeatureLayer, LinearPath

SETS = LABEL_SETS[:7]
BAG_SETS = ("musk1", "fox", "elephant", "miml_birds")


class PlainLayers(nn.Module):
    """A bundle's first central layer, readout and linear path, with ReLU layers between."""

    def __init__(self, widths: list[int], n_outputs: int, random: Any, **shape: Any) -> None:
        super().__init__()
        M, H, d = shape["n_members"], shape["hidden_size"], widths[0]
        self.input_dropout = Dropout(shape["input_dropout"], random)
        dense = [Dense(M, H, H, random) for _ in range(shape["n_layers"] - 1)]
        self.hidden = nn.Sequential()
        for layer in (FeatureLayer(M, d, H, random), *dense):
            self.hidden.extend([layer, nn.ReLU(), Dropout(shape["dropout"], random)])
        self.readout = Dense(M, H, n_outputs, random, deviation=0.1 / H**0.5)
        self.linear = LinearPath(M, d, n_outputs, random) if shape["linear_path"] else None

    @property
    def output_bias(self) -> Tensor | None:
        return self.readout.bias

    def forward(self, x: Any) -> Tensor:
        x = self.input_dropout(x)
        logits = self.readout(self.hidden(x))
        return logits if self.linear is None else logits + self.linear(x)


class PlainDesign(BundleDesign):
    module = PlainLayers


class PlainMLP(ColumnBundleClassifier):
    _design = PlainDesign({})


class CrossEntropyDesign(C2AEDesign):
    loss = Design.loss


class C2AEWithoutAutoencoder(C2AEClassifier):
    """The same feature encoder and decoder, trained on cross-entropy alone."""

    _design = CrossEntropyDesign()


def _variants(estimator: Any, *changes: dict[str, Any]) -> dict[str, Any]:
    named = {"`" + ", ".join(f"{k}={v!r}" for k, v in c.items()) + "`": c for c in changes}
    return {
        name: estimator(**{"n_members": 3, "n_bins": 0} | change)
        for name, change in ({"three members": {}} | named).items()
    }


STUDIES = {
    "bundle": _variants(
        ColumnBundleClassifier,
        {"n_members": "auto"},
        {"n_members": 1},
        {"central_readout": False},
        {"linear_path": False},
        {"lasso": 0},
        {"scaling": None},
        {"input_dropout": 0},
        {"dropout": 0.5},
        {"optimizer": "adam"},
        {"weight_averaging": False},
        {"calibrate": False},
        {"class_weight": "log"},
        {"schedule": "halving"},
        {"learning_rate": 0.001, "batch_size": 100},
        {"hidden_size": 50, "column_size": 50},
        {"n_layers": 10},
    )
    | {
        "plain MLP, one hidden layer": PlainMLP(n_members=3, n_bins=0, n_layers=1),
        "plain MLP, two hidden layers": PlainMLP(n_members=3, n_bins=0, n_layers=2),
        "`from_paper(scaling=None)`": ColumnBundleClassifier.from_paper(scaling=None),
    },
    "c2ae": _variants(
        C2AEClassifier,
        {"feature_loss": 0, "linear_path": False},
        {"linear_path": False},
        {"lasso": 0},
        {"alpha": 50},
        {"latent_size": 0.8},
        {"hidden_size": 512, "n_layers": 2},
    )
    | {
        "plain MLP: no label autoencoder": C2AEWithoutAutoencoder(n_members=3, n_bins=0, lasso=1),
        "`from_paper(scaling=None)`": C2AEClassifier.from_paper(scaling=None),
    },
    "bags": _variants(
        MultiInstanceCLB,
        {"pooling": "mean"},
        {"pooling": "attention"},
        {"bag_extremes": False},
        {"column_size": 16},
    )
    | {"`from_paper(scaling=None)`": MultiInstanceCLB.from_paper(scaling=None)},
}


def _on_labels(model: Any, name: str) -> Scores:
    split = standard_split(name)
    X, Y = split.X_train, split.Y_train
    held = np.random.default_rng(1).permutation(len(Y)) < len(Y) // 4
    scores = score_network(model, Split(X[~held], Y[~held], X[held], Y[held]))
    return {measure: scores[measure] for measure in ("micro-F1", "macro-F1", "log loss", "CPU s")}


def _on_bags(model: Any, name: str) -> Scores:
    """The sets are small and have no test rows, so every bag is held out once in three folds."""
    arrays, start = read(name, "bags"), time.process_time()
    bags, Y = arrays["X"], arrays["Y"].reshape(len(arrays["Y"]), -1).clip(0)
    probabilities = np.zeros(Y.shape)
    for train, held in KFold(3, shuffle=True, random_state=1).split(Y):
        model.fit([bags[i] for i in train], Y[train])
        probabilities[held] = model.predict_proba([bags[i] for i in held])
    return {
        "micro-F1": 100 * f1_score(Y.ravel(), probabilities.ravel() > 0.5),
        "log loss": 100 * log_loss(Y.ravel(), probabilities.ravel()),
        "CPU s": time.process_time() - start,
    }


def run(study: str, sets: list[str] | None) -> None:
    score, names = (_on_bags, BAG_SETS) if study == "bags" else (_on_labels, SETS)
    rows = {}
    for variant, model in STUDIES[study].items():
        key = f"scores/ablation/{study}-{''.join(filter(str.isalnum, variant))}"
        job = partial(score, model.set_params(random_state=0))
        by_set = pd.DataFrame(
            [cached(f"{key}-{name}", partial(job, name)) for name in sets or names]
        )
        rows[variant] = by_set.mean().map("{:.1f}".format)
        rows[variant]["log loss"] = f"{by_set['log loss'].mean() / 100:.4f}"
        rows[variant]["CPU s"] = f"{by_set['CPU s'].sum():.0f}"
    title = f"`{type(STUDIES[study]['three members']).__name__}`"
    record(f"ablation_{study}", pd.DataFrame(rows).T.rename_axis(title), as_typed())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--sets", nargs="+", help="label sets, or bag sets for that study")
    options = parser.parse_args()
    with threadpool_limits(1):
        for study in options.studies:
            run(study, options.sets)
