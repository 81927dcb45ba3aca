"""A small fitted model of every estimator, and the data to predict with it."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import get_tags
from torch.nn import Linear

from sklearn_multix import (
    ColumnBundleRegressor,
    MixedColumnBundle,
    MultiInstanceRegressor,
    MultixClassifier,
    MultixRegressor,
    update,
)
from sklearn_multix.bags import InstanceTransformer
from sklearn_multix.cli import main
from sklearn_multix.comparison import estimator_names, make_estimator
from sklearn_multix.metrics import get_scorer
from sklearn_multix.model_selection import (
    CalibratedLabels,
    GuaranteedLabels,
    MultilabelStratifiedKFold,
    TunedLabelThresholds,
)

# Set wherever an estimator has them.
SMALL = {
    "attention_size": 4,
    "column_size": 4,
    "embedding_size": 4,
    "hidden_size": 8,
    "joint_size": 6,
    "machine_epochs": 4,
    "max_epochs": 2,
    "n_bins": 0,
    "n_estimators": 4,
    "n_layers": 2,
    "n_members": 1,
    "pathway_size": 4,
    "random_state": 0,
}
METHODS = ("predict", "predict_proba", "decision_function")

# RandomState's stream is frozen, so the saved predictions stay those of this data.
_rng = np.random.RandomState(0)
X = _rng.normal(size=(24, 4))
Y = np.where(_rng.rand(24, 3) < 0.15, -1, X[:, :3] + 0.3 * _rng.normal(size=(24, 3)) > 0)
BAGS = [row + _rng.normal(size=(1 + i % 3, 4)) for i, row in enumerate(X)]
TEXTS = [" ".join(np.array(["red", "big", "old", "wet"])[row > 0]) + " box" for row in X]
SENTENCES = [text.split() for text in TEXTS]
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": list("xyz") * 8, "note": TEXTS})
WORDS = sparse.csr_matrix(_rng.poisson(0.08, size=(24, 40)).astype(float))
HASHED = sparse.csr_matrix((WORDS.data, 100 * WORDS.indices, WORDS.indptr), shape=(24, 4000))
CLASSES = np.array(list("abc"))[X[:, :3].argmax(axis=1)]
OUTPUTS = np.where(Y[:, :2] < 0, np.nan, np.column_stack([X[:, :3].argmax(axis=1), X[:, 3] > 0]))
NUMBERS = np.where(Y[:, :2] < 0, np.nan, X[:, :2] * [1, 3])
GAPPY = TABLE[["a", "kind"]].mask(Y[:, :2] < 0).astype({"kind": "category"})


class Case(NamedTuple):
    model: Any
    data: Any
    y: Any = Y
    train: Any = lambda model, X, y: model.fit(X, y)


def small(name, **params):
    model = make_estimator(name)
    known = model.get_params()
    model.set_params(**{key: value for key, value in SMALL.items() if key in known})
    return model.set_params(**params)


def tiny(network, **params):
    return network(**{key: SMALL[key] for key in SMALL.keys() & network().get_params()} | params)


def updated(model):
    """Has the model fitted to two labels, and then given those rows again with a third."""
    y = pd.DataFrame(TAGS)
    return Case(model, X, y, lambda m, X, y: update(m.fit(X, y[["red", "big"]]), X, y))


def columns():
    return ColumnTransformer(
        [
            ("numbers", StandardScaler(), TABLE.columns[:2]),
            ("kind", OneHotEncoder(), ["kind"]),
            ("note", TfidfVectorizer(max_features=3), "note"),
        ]
    )


def search(model, grid):
    scoring = {"f1": get_scorer("f1_micro"), "loss": get_scorer("neg_log_loss")}
    cv = MultilabelStratifiedKFold(2, shuffle=True, random_state=0)
    return GridSearchCV(model, grid, scoring=scoring, refit="f1", cv=cv)


def streamed(model):
    """Has the model trained by two calls of ``partial_fit``, so that it holds momentum."""
    return Case(model, X, train=lambda m, X, y: m.partial_fit(X[:12], y[:12]).partial_fit(X, y))


def from_the_command_line(labels, *flags):
    """``sklearn-multix fit`` on a table with numbers, a category and text."""

    def train(_, data, y):
        with TemporaryDirectory() as folder:
            table, path = f"{folder}/table.csv", f"{folder}/model.multix"
            data.assign(**labels).to_csv(table, index=False)
            options = ["--labels", ",".join(labels), "--text", "note", "--categories", "kind"]
            assert main(["fit", table, "-o", path, "-q", *options, *flags]) == 0
            return Path(path).read_bytes()

    return Case(None, TABLE, train=train)


TAGS = dict(zip(["red", "big", "old"], Y.T, strict=True))
TINY = [f"--set={name}={SMALL[name]}" for name in ("hidden_size", "max_epochs", "n_members")]

# The last label is known in four rows.
SCARCE = np.column_stack([X[:, :2] > 0, np.pad([1, 0, 1, 0], (0, len(X) - 4), constant_values=-1)])
# The third label is the first again, and the last is never known.
COPIED = np.column_stack([X[:, :2] > 0, X[:, 0] > 0, np.full(len(X), -1)])
COMPOSED = {
    "views_of_slices": lambda: (small("clb", views={"u": slice(np.int64(1)), "v": range(1, 4)}), X),
    "views_of_columns": lambda: (small("clb", views=columns(), threshold="f1_micro"), TABLE),
    "table_pipeline": lambda: (make_pipeline(columns(), small("c2ae")), TABLE),
    "sentence_pipeline": lambda: (
        make_pipeline(InstanceTransformer(TfidfVectorizer()), small("miclb")),
        SENTENCES,
    ),
    "text_search": lambda: (
        search(make_pipeline(TfidfVectorizer(), small("br")), {"tfidfvectorizer__min_df": [1, 2]}),
        TEXTS,
    ),
    "tuned_thresholds": lambda: (TunedLabelThresholds(small("br"), cv=2), X),
    "calibrated": lambda: (CalibratedLabels(small("br"), cv=2), X),
    "guaranteed": lambda: (
        GuaranteedLabels(small("br"), None, 0.3, 0.5, average="samples", random_state=0),
        X,
    ),
    "sparse_bundle": lambda: (small("clb", threshold="f1_macro"), WORDS),
    "sparse_c2ae": lambda: (small("c2ae"), WORDS),
    "sparse_bags": lambda: (small("miclb"), [WORDS[i : i + 1 + i % 3] for i in range(24)]),
    "sparse_sleec": lambda: (small("SLEEC"), WORDS),
    "ramps": lambda: (small("clb", n_bins=3), X),
    "blend_of_bags": lambda: (
        small("multix", learners=["set_kernel", ("mine", small("miclb"))]),
        BAGS,
    ),
    "members": lambda: (small("clb", n_members=3, class_weight={0: 1, 1: 2}), X),
    "members_of_c2ae": lambda: (small("c2ae", n_members=2, feature_loss=0.0), X),
    "members_of_views": lambda: (small("clb", n_members=2, views=columns()), TABLE),
    "binary": lambda: (small("clb", threshold=0.4), X, CLASSES == "b"),
    "binary_baseline": lambda: (small("br", threshold="f1_micro"), X, CLASSES == "b"),
    "classes": lambda: (small("clb", class_weight="balanced"), X, CLASSES),
    "classes_of_bags": lambda: (small("miclb", n_members=2), BAGS, CLASSES),
    "classes_baseline": lambda: (small("pcc"), X, CLASSES),
    "outputs": lambda: (small("clb", target_type="multiclass-multioutput"), X, OUTPUTS),
    "numbers": lambda: (tiny(ColumnBundleRegressor, validation_fraction=0.4), X, NUMBERS),
    "numbers_of_bags": lambda: (tiny(MultiInstanceRegressor), BAGS, X[:, 0]),
    "blend_of_numbers": lambda: (MultixRegressor(["kernel", "linear"], random_state=0), X, NUMBERS),
    "mixed": lambda: (tiny(MixedColumnBundle), X, TABLE[["a", "kind"]]),
    "soft": lambda: (small("clb", target_type="soft"), X, 1 / (1 + np.exp(-NUMBERS))),
    "hierarchy": lambda: (small("clb", hierarchy={1: 0}, min_labels=1), X, X[:, :1] > [0, 0.5]),
    "scarce_label": lambda: (small("clb"), X, SCARCE),
    "scarce_label_of_bags": lambda: (small("miclb"), BAGS, SCARCE),
    "unrecorded": lambda: (small("c2ae", label_recall=0.7), X),
    "gaps_and_categories": lambda: (small("clb"), GAPPY),
    "shortlist": lambda: (small("clb", shortlist=2, threshold="f1_macro"), WORDS),
    "shortlist_of_bags": lambda: (small("miclb", shortlist=2), BAGS),
    "updated_shortlist": lambda: updated(small("clb", shortlist=2)),
    "adaptive_depth": lambda: (small("clb", adaptive_depth=True, n_layers=3), X),
    "unused_columns": lambda: (small("clb"), HASHED),
    "unused_columns_baseline": lambda: (small("br"), HASHED),
    "updated_network": lambda: updated(small("clb")),
    "updated_blend": lambda: updated(small("multix", learners=["kernel"])),
    "momentum": lambda: streamed(small("clb")),
    "momentum_of_rmsprop": lambda: streamed(small("c2ae", optimizer="rmsprop")),
    "raw_table": lambda: (small("clb"), TABLE, pd.DataFrame(TAGS)),
    "torch_module": lambda: (small("clb", encoder=Linear(4, 3)), X),
    "label_features": lambda: (
        MultixClassifier(["kernel"], label_features=np.eye(2)[[0, 1, 0, 0]]),
        X,
        COPIED,
    ),
    "command_line": lambda: from_the_command_line(TAGS, *TINY),
    "command_line_classes": lambda: from_the_command_line({"team": CLASSES}, *TINY),
    "command_line_baseline": lambda: from_the_command_line(TAGS, "--model", "br"),
}
NAMES = [*estimator_names(), *COMPOSED]


def unfitted(name):
    if name in COMPOSED:
        return Case(*COMPOSED[name]())
    model = small(name)
    if name == "MultixClassifier":
        return Case(model.set_params(learners=["kernel", "linear"], views=[1, 3]), X)
    if "views" in model.get_params() and name != "ColumnBundleClassifier":
        model.set_params(views=[1, 3])
    return Case(model, BAGS if get_tags(model).input_tags.three_d_array else X)


def fitted(name):
    """The model, or the bytes of its file if the command line fits it; and its input."""
    model, data, y, train = unfitted(name)
    with warnings.catch_warnings():
        # So little data and training draw warnings, which are beside the point here.
        warnings.simplefilter("ignore")
        return train(model, data, y), data


def responses(model, data):
    found = {method: getattr(model, method)(data) for method in METHODS if hasattr(model, method)}
    if isinstance(table := found["predict"], pd.DataFrame):
        found = {
            "predict": table.kind.to_numpy(),
            "numbers": table.a.to_numpy(),
            **found["predict_proba"],
        }
    elif is_regressor(model):
        found = {"predict": found["predict"].round(1), "numbers": found["predict"]}
    # Through a list, an array of string objects becomes one that .npz holds without pickle.
    found["predict"] = np.array(found["predict"].tolist())
    return {key: np.hstack(v) if isinstance(v, list) else v for key, v in found.items()}
