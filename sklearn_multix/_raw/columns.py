"""A raw ``X`` as blocks of numbers, side by side."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._data.bag_files import BagFile
from .._data.bags import offsets_of
from .._data.categories import as_codes
from .._data.containers import check_not_one_text
from .._data.inputs import Trainable
from .._data.mapped import in_file
from .._data.matrices import as_dense
from .._data.samples import renumbered
from .._data.used import Positions
from .._duck import has_shape, is_estimator, is_frame, shape_of
from .._optional import require
from .._sklearn import num_samples, safe_indexing
from .._stored import stored
from ..bags._stacking import split_instances, stack_instances
from ..datasets._steps import NumberPreprocessor

# As in ColumnTransformer, the features are sparse if less than this share of them is filled.
_MOST_DENSITY = 0.3


@stored("raw_block")
class Block:
    """A fitted ``step``, which turns some of ``X`` into ``width`` features of a ``view``.

    It reads one column by position, a list of them, or all of ``X`` if ``columns`` is None. The
    ``kind`` says what those hold, such as "text" or "numbers".
    """

    step: Any
    columns: int | list[int] | None
    view: Any
    kind: str | None
    is_trained: bool = False
    width: int = 0

    def select(self, X: Any) -> Any:
        if self.columns is None:
            return X
        found = safe_indexing(X, self.columns, axis=1)
        return as_codes(found, [], found) if self.kind == "numbers" else found


@stored("raw_columns")
class RawColumns:
    """Reads ``X`` as a Pipeline's first step would.

    Attributes
    ----------
    n_features, feature_names
        The columns of ``X``, if it is a table.
    bags : bool
        Whether each sample is a bag, whose instances the blocks read.
    views : dict or None
        The columns of ``X`` in each view.
    n_tuned : int
        How many of the last features are the trained twins of earlier ones, as in a blend.
    """

    blocks: list[Block]
    n_features: int | None
    feature_names: np.ndarray | None
    bags: bool
    views: dict[Any, Positions] | None
    is_sparse: bool = False
    n_tuned: int = 0

    def transform(self, X: Any) -> Any:
        """Return a matrix, or a list with a matrix for each bag."""
        if self.takes_strings(X):
            return self.joined([block.step.transform(X) for block in self.blocks], None)
        table, offsets = self._table(X)
        with naming_bags(offsets):
            return self.joined([b.step.transform(b.select(table)) for b in self.blocks], offsets)

    def takes_strings(self, X: Any) -> bool:
        """Return whether ``X`` is a list of strings, which can go to each step without a table."""
        is_one_text = self.n_features == 1 and not self.bags and self.blocks[0].kind == "text"
        return is_one_text and type(X) is list and set(map(type, X)) == {str}

    def joined(self, parts: list[Any], offsets: np.ndarray | None) -> Any:
        """Return the blocks' features as :meth:`transform` does."""
        if len(parts) == 1 and sparse.issparse(parts[0]) == self.is_sparse:
            matrix = parts[0]
        elif self.is_sparse:
            matrix = sparse.hstack([sparse.csr_matrix(part) for part in parts], format="csr")
        else:
            matrix = np.hstack([as_dense(part) for part in parts])
        return matrix if offsets is None else split_instances(matrix, offsets)

    def measured(self, parts: list[Any]) -> "RawColumns":
        """Return it with the widths and the density of these features."""
        blocks = [replace(b, width=p.shape[1]) for b, p in zip(self.blocks, parts, strict=True)]
        # The size of a sparse matrix is the number of values that it stores.
        density = sum(map(np.size, parts)) / sum(np.prod(part.shape) for part in parts)
        return replace(self, blocks=blocks, is_sparse=bool(density < _MOST_DENSITY))

    def spans(self) -> Iterator[tuple[Block, np.ndarray]]:
        """Yield each block beside its columns among the features."""
        ends = pairwise(offsets_of([block.width for block in self.blocks]))
        return zip(self.blocks, (np.arange(*pair) for pair in ends), strict=True)

    def untuned_spans(self) -> Iterator[tuple[Block, np.ndarray]]:
        return ((b, span) for b, span in self.spans() if not (self.n_tuned and b.is_trained))

    def feature_views(self) -> dict[Any, np.ndarray] | None:
        """Return the features in each view."""
        if not self.views:
            return None
        return {
            view: np.concatenate([span for block, span in self.spans() if block.view == view])
            for view in self.views
        }

    def trainable(self, X: Any) -> list[Trainable]:
        """Return the encoders that a network trains, each with the samples that it reads."""
        trained = [(block, span) for block, span in self.spans() if block.is_trained]
        table = self._table(X)[0] if trained else None
        return [
            Trainable(block.step, block.select(table), span, np.arange(num_samples(table)))
            for block, span in trained
        ]

    def to_train_further(self) -> "RawColumns":
        """Return a copy whose encoders can be trained without changing this one's."""
        blocks = [copy.deepcopy(block) if block.is_trained else block for block in self.blocks]
        return replace(self, blocks=blocks)

    @property
    def text_columns(self) -> dict[int, int | None]:
        """For each block that reads text, by its position, the column of ``X`` that it reads."""
        found: Any = {at: b.columns for at, b in enumerate(self.blocks) if b.kind == "text"}
        return found

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names, found = self.feature_names, []
        for block in self.blocks:
            own = [f"embedding:{i}" for i in range(block.width)]
            if isinstance(block.step, NumberPreprocessor) and block.columns is not None:
                own = [f"x{at}" if names is None else names[at] for at in np.ravel(block.columns)]
            elif is_estimator(block.step):
                own = block.step.get_feature_names_out()
            if isinstance(block.columns, int) and names is not None and len(names) > 1:
                own = [f"{names[block.columns]}: {name}" for name in own]
            found += list(own)
        return np.array(found, dtype=object)

    def _table(self, X: Any) -> tuple[Any, np.ndarray | None]:
        check_not_one_text(X)
        X, offsets = instances_of(X) if self.bags else (X, None)
        if self.n_features is None:
            return X, offsets
        if self.n_features == 1 and len(shape_of(X)) < 2 and np.ndim(next(iter(X), 0)) == 0:
            return as_table(np.fromiter(X, object)[:, None], self.feature_names), offsets
        checker = BaseEstimator()
        checker.n_features_in_ = self.n_features
        if self.feature_names is not None:
            checker.feature_names_in_ = self.feature_names
        X = X if has_shape(X) else np.array(X, dtype=object)
        validate_data(checker, X, reset=False, skip_check_array=True)
        return as_table(X, self.feature_names), offsets


def naming_bags(offsets: np.ndarray | None) -> AbstractContextManager[None]:
    """Make an error about an instance name its bag."""
    if offsets is None:
        return renumbered(None)
    return renumbered(lambda at: int(offsets.searchsorted(at, "right")) - 1)


def as_table(X: Any, names: np.ndarray | None = None) -> Any:
    """Return an array of objects as a data frame, in which each column has its own type."""
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "OU":
        return X
    columns = [f"x{at}" for at in range(X.shape[1])] if names is None else names
    return require("pandas", "pandas").DataFrame(X, columns=columns).infer_objects()


def instances_of(X: Any) -> tuple[Any, np.ndarray]:
    """Return the instances of all the bags as one sequence or table, and the bags' offsets."""
    bags = [] if is_frame(X) or sparse.issparse(X) else list(X)
    if not bags or is_frame(bags[0]) or isinstance(bags[0], str) or 0 in map(num_samples, bags):
        return stack_instances(X)
    offsets = offsets_of([len(bag) for bag in bags])
    if isinstance(bags[0], BagFile):
        return in_file(map(np.asarray, bags)), offsets
    return list(chain.from_iterable(bags)), offsets
