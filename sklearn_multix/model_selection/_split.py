"""Splitters that give every fold its share of each label."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import BaseCrossValidator, ShuffleSplit, check_cv
from sklearn.utils import check_random_state, check_scalar, indexable
from sklearn.utils.validation import check_consistent_length

from .._sklearn import BaseSearchCV, num_samples, safe_indexing
from ._copies import unit_ids
from ._strata import strata_of
from ._stratification import stratified_parts

Fold = tuple[np.ndarray, np.ndarray]


class _StratifiedSplitter(BaseCrossValidator):
    __metadata_request__split = {"groups": True}

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Any = None
    ) -> None:
        check_scalar(n_splits, "n_splits", Integral, min_val=2)
        if not shuffle and random_state is not None:
            raise ValueError("random_state has no effect without shuffling. Set shuffle=True.")
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of (train, test) pairs that ``split`` yields."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        """Yield the positions of each fold's training and test rows.

        Parameters
        ----------
        X : array-like of length n_samples
            Features, texts or bags. Identical rows stay in one fold.
        y : array-like or sparse matrix of shape (n_samples, n_labels) or (n_samples,)
            A label matrix, with unknown cells in any spelling; classes; numbers or probabilities,
            with NaN for unknown; or a DataFrame that mixes these.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group stay in one fold.

        Yields
        ------
        train, test : ndarray
        """
        check_consistent_length(X, y, groups)
        rng = check_random_state(self.random_state if self.shuffle else 0)
        strata = strata_of(y)
        n = strata.shape[0]
        units = unit_ids(None if X is y else X, groups, n, self.n_splits)
        if (count := len(np.unique(units))) < self.n_splits:
            noun = "rows" if groups is None else "groups"
            raise ValueError(f"{count} {noun} cannot fill n_splits={self.n_splits} folds.")
        sizes = np.bincount(np.arange(n) % self.n_splits)
        for _ in range(self.get_n_splits() // self.n_splits):
            folds = stratified_parts(strata, units, sizes, rng)
            for fold in range(self.n_splits):
                yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


class MultilabelStratifiedKFold(_StratifiedSplitter):
    """K folds that each get their share of every label's observed positives and negatives.

    Of a numeric target, each gets its share of low, high and unknown values. Identical rows,
    and rows of one of the ``groups``, stay in one fold. Where there are none, the folds have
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
    above each of seven quantiles.

    A row that recurs very often is a common case, which new data holds too, and is spread over the
    folds. That is one that makes up over 5% of the rows and has over five copies; or, in a table of
    few different values, one with over 25 copies. So ``X`` may be a placeholder such as zeros,
    or ``y`` itself.

    Examples
    --------
    >>> Y = np.array([[1, 0], [1, 0], [0, 1], [0, 1], [0, -1], [0, -1]])
    >>> folds = MultilabelStratifiedKFold(2).split(Y, Y)
    >>> [(Y[test] == 1).sum(axis=0).tolist() for _, test in folds]
    [[1, 1], [1, 1]]
    """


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
        super().__init__(n_splits, shuffle=True, random_state=random_state)
        self.n_repeats = check_scalar(n_repeats, "n_repeats", Integral, min_val=1)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of (train, test) pairs that ``split`` yields."""
        return self.n_splits * self.n_repeats


class MultilabelStratifiedGroupKFold(_StratifiedSplitter):
    """K folds that keep each group whole, as even in size and labels as the groups allow.

    It is :class:`MultilabelStratifiedKFold`, with the same parameters, but insists on ``groups``.
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        """Split as :meth:`MultilabelStratifiedKFold.split` does, but require ``groups``."""
        if groups is None:
            raise ValueError("MultilabelStratifiedGroupKFold needs groups: pass one id per row.")
        return super().split(X, y, groups)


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
        Arrays, sparse matrices, DataFrames, or lists of texts or bags. Identical rows of the first
        stay on one side, as in :class:`MultilabelStratifiedKFold`, unless it is the labels.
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
    has_features = arrays[0] is not y
    *indexed, y = indexable(*arrays, y)
    sides = _hold_out(
        indexed[0] if has_features else None, y, groups, test_size, train_size, random_state
    )
    return [safe_indexing(array, rows) for array in indexed for rows in sides]


def _hold_out(
    X: Any, y: Any, groups: Any, test_size: Any, train_size: Any, random_state: Any
) -> list[np.ndarray]:
    """Return the positions of the training rows and of the test rows, shuffled."""
    if test_size is None and train_size is None:
        test_size = 0.25
    n = num_samples(y)
    sizing = ShuffleSplit(1, test_size=test_size, train_size=train_size, random_state=0)
    sizes = np.array([len(rows) for rows in next(sizing.split(np.empty(n)))])
    rng = check_random_state(random_state)
    sizes = np.trim_zeros(np.append(sizes, n - sizes.sum()))
    parts = stratified_parts(strata_of(y), unit_ids(X, groups, n, len(sizes)), sizes, rng)
    return [rng.permutation(np.flatnonzero(parts == side)) for side in (0, 1)]


def make_folds(cv: Any, X: Any, y: Any, groups: Any, random_state: Any) -> list[Fold]:
    """Return the folds that a ``cv`` parameter means: a count, a held-out share, a splitter or a
    list.

    Identical rows stay on one side, unless ``cv`` lists the rows of each side itself.
    """
    if isinstance(cv, float):
        train, test = _hold_out(X, y, groups, cv, None, random_state)
        return [(np.sort(train), np.sort(test))]
    if isinstance(cv, Integral | None):
        n_splits = 5 if cv is None else int(cv)
        cv = MultilabelStratifiedKFold(n_splits, shuffle=True, random_state=random_state)
    if isinstance(cv, _StratifiedSplitter):
        return list(cv.split(X, y, groups))
    rows = np.arange(num_samples(y))
    folds = [(rows[train], rows[test]) for train, test in check_cv(cv).split(X, y, groups)]
    if not folds:
        raise ValueError("cv yields no folds. A generator is spent after one use: pass a list.")
    ids = unit_ids(None, groups, len(rows))
    if groups is not None and any(np.isin(ids[test], ids[train]).any() for train, test in folds):
        raise ValueError(
            "cv puts rows of one group into both training and test. Pass a number of folds "
            "or a group splitter, or leave groups out."
        )
    if isinstance(cv, Iterable):
        return folds
    return _with_whole_units(folds, unit_ids(X, groups, len(rows), min(len(folds), 10)))


def _with_whole_units(folds: list[Fold], units: np.ndarray) -> list[Fold]:
    """Mend the folds of another library's splitter, which may have parted identical rows."""
    if not any(np.isin(units[test], units[train]).any() for train, test in folds):
        return folds
    if all(len(train) + len(test) == len(units) for train, test in folds):
        # Each unit follows one of its rows, chosen at random, so the folds keep about their sizes.
        shuffled = np.random.default_rng(0).permutation(len(units))
        leaders = shuffled[np.unique(units[shuffled], return_index=True)[1]][units]
        tested = (np.isin(leaders, test) for _, test in folds)
        folds = [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in tested]
    else:
        # Moving a row could undo the order of a time series, so its copies only leave training.
        folds = [(train[~np.isin(units[train], units[test])], test) for train, test in folds]
    if not (folds := [(train, test) for train, test in folds if len(train) and len(test)]):
        raise ValueError(
            "cv tests copies of all its training rows. Pass a number of folds, which keeps "
            "identical rows together, or list(cv.split(X, y)) to use these folds as they are."
        )
    return folds


def with_grouped_searches(estimator: Any, X: Any, groups: Any) -> Any:
    """Return the estimator, with any search in it set to keep groups and identical rows together.

    scikit-learn turns a search's number of folds into a splitter that ignores both.
    """
    if not isinstance(estimator, BaseEstimator) or not _searches(estimator):
        return estimator
    n = num_samples(X)
    if groups is None and unit_ids(X, None, n).max() + 1 == n:
        return estimator
    estimator = clone(estimator)
    for search in _searches(estimator):
        search.set_params(cv=MultilabelStratifiedKFold(search.cv or 5))
    return estimator


def _searches(estimator: BaseEstimator) -> list[BaseSearchCV]:
    """Return the searches with a number of folds that fitting ``estimator`` would run."""
    parts = [estimator, *estimator.get_params().values()]
    frozen = [id(part.estimator) for part in parts if isinstance(part, FrozenEstimator)]
    searches = (part for part in parts if isinstance(part, BaseSearchCV) and id(part) not in frozen)
    return [search for search in searches if isinstance(search.cv, Integral | None)]
