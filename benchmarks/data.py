"""The benchmark sets, and the rows and cells that the protocol holds back."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

DATA = Path(os.environ.get("MULTIX_DATA", Path(__file__).parents[2] / "shared" / "data"))

HALF_HIDDEN_SETS = ("scene", "yeast", "enron", "tmc2007_500")
SMALL_LABEL_SETS = (
    *("flags", "foodtruck", "emotions", "genbase", "medical", "scene", "yeast", "enron"),
    *("langlog", "mediamill_2k", "stackex_chess", "thyroid"),
)
BAG_SETS = (
    *("musk1", "musk2", "fox", "elephant", "tiger", "mutagenesis1", "newsgroups1"),
    *("miml_birds", "miml_image"),
)


@dataclass(frozen=True)
class Split:
    X_train: Any
    Y_train: np.ndarray
    X_test: Any
    Y_test: np.ndarray

    def hiding(self, fraction: float, seed: int) -> "Split":
        """The same split with a random share of the training cells unknown."""
        hidden = np.random.default_rng(seed).random(self.Y_train.shape) < fraction
        return replace(self, Y_train=np.where(hidden, -1, self.Y_train).astype(np.int8))


def read(name: str, folder: str = "multilabel") -> dict[str, Any]:
    """The arrays of one set, with ``X`` as a matrix or a list of bags, and ``Y``."""
    with np.load(DATA / folder / f"{name}.npz") as file:
        arrays = dict(file)
    if "X" not in arrays:
        parts = tuple(arrays[f"X_{part}"] for part in ("data", "indices", "indptr"))
        arrays["X"] = sparse.csr_matrix(parts, shape=tuple(arrays["X_shape"]))
    arrays["X"] = X = arrays["X"].astype(np.float32)
    if "bag_sizes" in arrays:
        ends = np.cumsum(arrays["bag_sizes"])
        arrays["X"] = [X[end - n : end] for end, n in zip(ends, arrays["bag_sizes"], strict=True)]
    arrays.setdefault("Y", arrays.get("y"))
    return arrays


def split_by(X: Any, Y: np.ndarray, is_test: np.ndarray | None = None) -> Split:
    """At the given test rows, or else at a fixed random quarter."""
    if is_test is None:
        is_test = np.random.default_rng(0).permutation(len(Y)) < len(Y) // 4
    is_test = is_test.astype(bool)
    return Split(X[~is_test], Y[~is_test], X[is_test], Y[is_test])


def standard_split(name: str, folder: str = "multilabel") -> Split:
    arrays = read(name, folder)
    return split_by(arrays["X"], arrays["Y"], arrays.get("is_test"))


def text_split(name: str) -> Split:
    table = pd.read_csv(DATA / "text" / f"{name}.csv.gz", keep_default_na=False)
    X, Y = table.text.to_numpy(object), table.tags.str.get_dummies("|").to_numpy(np.int8)
    train, test = (table.split == part for part in ("train", "test"))
    return Split(X[train], Y[train], X[test], Y[test])


def without_nan(X: Any, X_new: Any) -> tuple[Any, Any]:
    """Both matrices, with the training means for their missing values."""
    if sparse.issparse(X):
        return X, X_new
    means = np.nanmean(X, axis=0)
    return np.where(np.isnan(X), means, X), np.where(np.isnan(X_new), means, X_new)
