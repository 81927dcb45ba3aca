"""Splitters that give every fold its share of each label."""

import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, ShuffleSplit, check_cv
from sklearn.utils import check_random_state, check_scalar, indexable
from sklearn.utils.validation import check_consistent_length

from .._data.folds import check_groups
from .._sklearn import num_samples, safe_indexing
from ._strata import strata_of
from ._stratification import stratify_groups, stratify_rows

Fold = tuple[np.ndarray, np.ndarray]


class _StratifiedSplitter(BaseCrossValidator):
    def __init__(self, n_splits: int, shuffle: bool, random_state: Any) -> None:
        check_scalar(n_splits, "n_splits", Integral, min_val=2)
        if not shuffle and random_state is not None:
            raise ValueError("random_state has no effect without shuffling. Set shuffle=True.")
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of (train, test) pairs that ``split`` yields."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        """Yield the positions of each fold's training and test rows.

        Parameters
        ----------
        X : array-like of length n_samples
            Only its length is read, so it may hold texts or bags.
        y : array-like or sparse matrix of shape (n_samples, n_labels) or (n_samples,)
            A label matrix, with unknown cells in any spelling; classes; numbers or probabilities,
            with NaN for unknown; or a DataFrame that mixes these.
        groups : array-like of shape (n_samples,), default=None
            Read by :class:`MultilabelStratifiedGroupKFold` alone.

        Yields
        ------
        train, test : ndarray
        """
        check_consistent_length(X, y, groups)
        rng = check_random_state(self.random_state if self.shuffle else 0)
        for folds in self._assignments(strata_of(y), groups, rng):
            for fold in range(self.n_splits):
                yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def _assignments(
        self, codes: Any, groups: Any, rng: np.random.RandomState
    ) -> Iterator[np.ndarray]:
        """The fold of each row, once a repeat."""
        if groups is not None:
            warnings.warn(
                f"{type(self).__name__} ignores groups. Use MultilabelStratifiedGroupKFold.",
                stacklevel=3,
            )
        n = codes.shape[0]
        if n < self.n_splits:
            raise ValueError(f"{n} rows cannot fill n_splits={self.n_splits} folds.")
        sizes = np.bincount(np.arange(n) % self.n_splits)
        for _ in range(self.get_n_splits() // self.n_splits):
            yield stratify_rows(codes, sizes, rng)


class MultilabelStratifiedKFold(_StratifiedSplitter):
    """K folds that each get their share of every label's observed positives and negatives.

    Of a numeric target, each gets its share of low, high and unknown values. The folds have
    exactly the sizes of scikit-learn's ``KFold``.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds.
    shuffle : bool, default=False
        Draw the folds from ``random_state``. Without it, every call gives the same folds.
    random_state : int, RandomState instance or None, default=None
        Seed, with ``shuffle=True``.

    Notes
    -----
    Rows are dealt rarest label first (Sechidis, Tsoumakas and Vlahavas, 2011), and then swapped
    between folds while that improves the balance. A column of over 20 different numbers is balanced
    above each of seven quantiles. Only the length of ``X`` is read, so it may hold texts or bags.

    Examples
    --------
    >>> Y = np.array([[1, 0], [1, 0], [0, 1], [0, 1], [0, -1], [0, -1]])
    >>> folds = MultilabelStratifiedKFold(2).split(Y, Y)
    >>> [(Y[test] == 1).sum(axis=0).tolist() for _, test in folds]
    [[1, 1], [1, 1]]
    """

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Any = None
    ) -> None:
        super().__init__(n_splits, shuffle, random_state)


class RepeatedMultilabelStratifiedKFold(_StratifiedSplitter):
    """:class:`MultilabelStratifiedKFold` several times, with new folds each time.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds in a repeat.
    n_repeats : int, default=10
        Number of repeats.
    random_state : int, RandomState instance or None, default=None
        Seed.
    """

    def __init__(self, *, n_splits: int = 5, n_repeats: int = 10, random_state: Any = None) -> None:
        super().__init__(n_splits, True, random_state)
        self.n_repeats = check_scalar(n_repeats, "n_repeats", Integral, min_val=1)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of (train, test) pairs that ``split`` yields."""
        return self.n_splits * self.n_repeats


class MultilabelStratifiedGroupKFold(_StratifiedSplitter):
    """K folds that keep each group whole, as even in size and labels as the groups allow.

    The parameters are those of :class:`MultilabelStratifiedKFold`.
    """

    __metadata_request__split = {"groups": True}

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Any = None
    ) -> None:
        super().__init__(n_splits, shuffle, random_state)

    def _assignments(
        self, codes: Any, groups: Any, rng: np.random.RandomState
    ) -> Iterator[np.ndarray]:
        if groups is None:
            raise ValueError("MultilabelStratifiedGroupKFold needs groups: pass one id a row.")
        ids: Any = check_groups(groups, codes.shape[0])
        if ids.max() + 1 < self.n_splits:
            raise ValueError(f"{ids.max() + 1} groups cannot fill n_splits={self.n_splits} folds.")
        yield stratify_groups(codes, ids, np.full(self.n_splits, 1 / self.n_splits), rng)


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = None,
    stratify: Any = None,
    groups: Any = None,
) -> list[Any]:
    """Split arrays in two, giving each side its share of every label.

    Parameters
    ----------
    *arrays : sequences of one length
        Arrays, sparse matrices, DataFrames, or lists of texts or bags.
    test_size, train_size : float or int, default=None
        A share or a number of rows, as in scikit-learn; by default a quarter is the test.
    random_state : int, RandomState instance or None, default=None
        Seed.
    stratify : array-like, default=None
        The labels or numbers to balance; by default the last of ``arrays``.
    groups : array-like, default=None
        Rows of one group stay on one side, and the sizes are as near as that allows.

    Returns
    -------
    list
        The training and the test rows of each array in turn, shuffled.

    Examples
    --------
    >>> texts, Y = list("abcdefgh"), np.array([[1, 0], [0, -1]] * 4)
    >>> _, _, Y_train, Y_test = train_test_split(texts, Y, random_state=0)
    >>> sorted(Y_test.tolist())
    [[0, -1], [1, 0]]
    """
    if not arrays:
        raise ValueError("Pass at least one array: train_test_split(X, Y).")
    y = arrays[-1] if stratify is None else stratify
    *indexed, y = indexable(*arrays, y)
    if test_size is None and train_size is None:
        test_size = 0.25
    n = num_samples(y)
    sizing = ShuffleSplit(1, test_size=test_size, train_size=train_size, random_state=0)
    sizes = np.array([len(rows) for rows in next(sizing.split(np.empty(n)))])
    rng = check_random_state(random_state)
    sizes, ids = np.trim_zeros(np.append(sizes, n - sizes.sum())), check_groups(groups, n)
    if ids is None:
        parts = stratify_rows(strata_of(y), sizes, rng)
    else:
        parts = stratify_groups(strata_of(y), ids, sizes / n, rng)
    sides = [rng.permutation(np.flatnonzero(parts == side)) for side in (0, 1)]
    return [safe_indexing(array, rows) for array in indexed for rows in sides]


def make_folds(cv: Any, X: Any, y: Any, groups: Any, random_state: Any) -> list[Fold]:
    """The folds that a ``cv`` parameter means: a count, a held-out share, a splitter or a list."""
    rows = np.arange(num_samples(y))
    if isinstance(cv, float):
        train, test = train_test_split(
            rows, test_size=cv, stratify=y, groups=groups, random_state=random_state
        )
        return [(np.sort(train), np.sort(test))]
    if isinstance(cv, Integral):
        splitter = MultilabelStratifiedKFold if groups is None else MultilabelStratifiedGroupKFold
        cv = splitter(int(cv), shuffle=True, random_state=random_state)
    folds = [(rows[train], rows[test]) for train, test in check_cv(cv).split(X, y, groups)]
    if not folds:
        raise ValueError("cv yields no folds. A generator is spent after one use: pass a list.")
    if groups is not None:
        ids = np.unique(np.asarray(groups), return_inverse=True)[1]
        if any(np.isin(ids[test], ids[train]).any() for train, test in folds):
            raise ValueError(
                "cv puts rows of one group into both training and test. Pass a number of folds "
                "or a group splitter, or leave groups out."
            )
    return folds
