"""Trees that split on a sketch of the labels, and answer with the labels of their leaves."""

import time
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from .._data.folds import FoldPlan
from .._data.inputs import as_dense
from .._data.labels import Labels
from .._learners.classical import FEWER_ROWS, SelfValidating, Size
from .._model.parameters import AUTO, COUNT, MAX_SEED, SHARE, estimator_class
from .._sklearn import StrOptions
from ._label_space import centred, positive_rates, sketch
from ._spaces import n_values
from ._trees import CELLS_A_BLOCK, by_leaf, descend

_IN_BAG, _SKETCH_SIZE = 0.7, 12
_FEWEST_TREES, _MOST_TREES = 24, 200


@estimator_class
class SketchedForest(SelfValidating):
    """Extra trees or a random forest for any number of labels (after Joly et al., 2014).

    Each tree grows on 70% of the groups, and on its own random projection of the labels. A row's
    probability is the mean of the known cells in its leaves. The trees that did not see a row
    give its held-out score. They are kept as plain arrays, so the model can be saved.

    Parameters
    ----------
    n_estimators : int or "auto", default="auto"
        The trees. "auto" is 200, or as few as 24 on large data.
    splitter : {"random", "best"}, default="random"
        Whether a feature's cut is drawn, as in extra trees, or searched.
    max_features : int, float or "sqrt", default="sqrt"
        The features tried at a split: a count or a share.
    {shared_parameters}

    Attributes
    ----------
    n_estimators_ : int
        The trees grown.

    Examples
    --------
    >>> X = np.linspace(-3, 3, 40).reshape(-1, 1)
    >>> SketchedForest(n_estimators=30).fit(X, np.hstack([X > 0, X > 2])).predict([[1]]).tolist()
    [[1, 0]]
    """

    n_estimators: int | str = "auto"
    splitter: str = "random"
    max_features: float | str = "sqrt"
    threshold: Any = 0.5

    _parameter_constraints = {
        "n_estimators": [COUNT, AUTO],
        "splitter": [StrOptions({"random", "best"})],
        "max_features": [COUNT, SHARE, StrOptions({"sqrt"})],
    }

    def _gives_probabilities(self) -> bool:
        return True

    def _large_arrays(self, size: Size) -> dict[str, float]:
        n_trees = _FEWEST_TREES if isinstance(self.n_estimators, str) else self.n_estimators
        return {
            FEWER_ROWS: size.n_cells + 3 * size.n_rows * size.n_labels,
            "Lower n_estimators, or fit it on a sample of the rows.": 5 * size.n_rows * n_trees,
        }

    def _fit_and_validate(
        self,
        X: Any,
        labels: Labels,
        weights: np.ndarray,
        seed: int,
        folds: FoldPlan,
        deadline: float,
    ) -> np.ndarray:
        rng, groups, n = np.random.default_rng(seed), folds.groups, len(weights)
        targets, taught = centred(labels, weights), weights * labels.observed.any(axis=1)
        if n_values(X) < 0.02 * n * X.shape[1] or n * X.shape[1] > 2**26:
            by_row = sparse.csr_matrix(X, dtype=np.float32)
            by_row = sparse.csr_matrix((by_row.data, by_row.indices, by_row.indptr), by_row.shape)
            by_column = by_row.tocsc()
        else:
            by_row = as_dense(X).astype(np.float32)
            by_column = np.asfortranarray(by_row)
        nodes: list[np.ndarray] = []
        leaves, shares = [], []
        for _ in range(self._n_trees(X)):
            in_bag = (rng.random(groups.max() + 1) < _IN_BAG)[groups] * taught
            in_bag = in_bag if in_bag.any() else taught
            tree = (
                DecisionTreeRegressor(
                    splitter=self.splitter,
                    max_features=self.max_features,
                    min_samples_leaf=1 + n // 4000,
                    random_state=rng.integers(MAX_SEED),
                )
                .fit(by_column, sketch(targets, _SKETCH_SIZE, rng), in_bag)
                .tree_
            )
            leaf, root = tree.apply(by_row), sum(len(part) for part in nodes)
            children = np.column_stack([tree.children_left, tree.children_right]) + root
            nodes.append(np.column_stack([tree.feature, tree.threshold, children]))
            leaves.append(leaf + root)
            shares.append(in_bag / np.bincount(leaf, in_bag)[leaf])
            if time.monotonic() > deadline:
                break
        table, leaf, share = np.vstack(nodes), np.column_stack(leaves), np.column_stack(shares)
        self.n_estimators_, self.rates_ = len(nodes), positive_rates(labels, weights)
        self._roots = np.cumsum([0, *map(len, nodes[:-1])])
        self._features, self._cuts = table[:, 0].astype(np.int32), table[:, 1].copy()
        self._children = table[:, 2:].astype(np.int32)
        self._members = by_leaf(leaf, share.astype(np.float32), len(table)).T.tocsr()
        unknown = ~labels.observed if labels.observed.dtype == bool else 1 - labels.observed
        self._positive, self._unknown = map(sparse.csr_array, (labels.positive, unknown))
        blocks = np.array_split(np.arange(n), 1 + leaf.size // CELLS_A_BLOCK)
        return np.vstack([self._votes(leaf[rows], share[rows] == 0) for rows in blocks])

    def _n_trees(self, X: Any) -> int:
        if not isinstance(self.n_estimators, str):
            return self.n_estimators
        n, width = X.shape
        tried = width**0.5 if self.max_features == "sqrt" else self.max_features
        tried *= width if isinstance(self.max_features, float) else 1
        steps = n * tried * (5 if self.splitter == "best" else 1)
        return int(np.clip(1.5e7 * max(1, n / 2000) / steps, _FEWEST_TREES, _MOST_TREES))

    def _scores(self, X: Any) -> np.ndarray:
        leaves = descend(X, self._roots, self._features, self._cuts, self._children)
        return np.vstack([self._votes(leaf, np.ones(leaf.shape)) for leaf in leaves])

    def _votes(self, leaves: np.ndarray, voting: np.ndarray) -> np.ndarray:
        neighbours = by_leaf(leaves, voting.astype(float), len(self._features)) @ self._members
        known = neighbours.sum(axis=1)[:, None] - (neighbours @ self._unknown).toarray()
        # Half a tree votes for the prior, so that no answer is certain or undefined.
        return ((neighbours @ self._positive).toarray() + self.rates_ / 2) / (known + 0.5)
