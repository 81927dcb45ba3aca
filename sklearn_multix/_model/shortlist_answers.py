"""Predictions of a model that has a shortlist: from the places on it back to the labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from .._data.inputs import Inputs
from .._data.sparse_labels import scattered
from .._memory import check_fits
from .._shortlist.related import related
from .._shortlist.shortlister import shortlist_for
from .label_options import LabelOptions

_ROWS_AT_ONCE = 4096


class ShortlistAnswers(LabelOptions):
    """``_unlisted`` is each label's probability in a row whose shortlist lacks it."""

    _shortlister: Any = None
    _relating: np.ndarray | None = None
    _unlisted: np.ndarray

    @property
    def shortlist_(self) -> int | None:
        """The number of candidates for each row, or None if every label is scored."""
        check_is_fitted(self)
        return self._head_state.get("size")

    def _conditioned(self, probabilities: np.ndarray, known: np.ndarray) -> np.ndarray | None:
        if self._shortlister is None or self._relating is None:
            return super()._conditioned(probabilities, known)
        return related(
            self._relating, self._shortlister["index"]["votes"] > 0, probabilities, known
        )

    def _lifted(self, response: np.ndarray) -> np.ndarray:
        """In the same order, but above every label that is off the list."""
        least = 1.001 * self._unlisted.max()
        return np.hypot(response, least) / np.hypot(1, least)

    def _listed(self, inputs: Inputs, at_least: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Each row's candidates and their probabilities, best first, and others to make up."""
        size = self._head_state["size"]
        width = max(size, at_least)
        labels, chances = np.empty((len(inputs), width), np.int32), np.empty((len(inputs), width))
        spare = np.argsort(-self._unlisted, kind="stable")[:width] if width > size else None
        for block in gen_batches(len(inputs), _ROWS_AT_ONCE):
            some = inputs.take(np.arange(block.start, block.stop))
            shortlist = shortlist_for(self._shortlister, some, size)
            found = self._lifted(self._respond(replace(some, shortlist=shortlist)))
            order = np.lexsort([shortlist.labels, -found])
            labels[block, :size] = np.take_along_axis(shortlist.labels, order, axis=1)
            chances[block, :size] = np.take_along_axis(found, order, axis=1)
        if spare is not None:
            for row in labels:
                row[size:] = spare[~np.isin(spare, row[:size])][: width - size]
            chances[:, size:] = self._unlisted[labels[:, size:]]
        return labels, chances

    def _top(self, inputs: Inputs, k: int) -> tuple[np.ndarray, np.ndarray]:
        if self._shortlister is None:
            return super()._top(inputs, k)
        labels, chances = self._listed(inputs, k)
        return labels[:, :k].astype(np.int64), chances[:, :k].copy()

    def _answer(self, inputs: Inputs) -> np.ndarray:
        if self._shortlister is None:
            return super()._answer(inputs)
        shape = len(inputs), len(self.classes_)
        check_fits(
            8 * shape[0] * shape[1],
            f"A probability for each of {shape[0]:,} rows and {shape[1]:,} labels",
            "Use predict_top_k, or pass fewer rows at a time.",
        )
        probabilities = np.tile(self._unlisted, (len(inputs), 1))
        np.put_along_axis(probabilities, *self._listed(inputs), axis=1)
        return probabilities

    def _chosen(self, inputs: Inputs, known: Any = None) -> Any:
        if self._shortlister is None or known is not None:
            return super()._chosen(inputs, known)
        bounds = self._bounds()
        labels, chances = self._listed(inputs, bounds[0] if bounds else 0)
        chosen = chances > np.asarray(self.thresholds_)[labels]
        if bounds is not None:
            labels = np.take_along_axis(labels, np.argsort(~chosen, kind="stable"), axis=1)
            chosen = np.arange(labels.shape[1]) < chosen.sum(axis=1, keepdims=True).clip(*bounds)
        return scattered(chosen.astype(np.int64), labels, len(self.classes_))

    def _sparse_predict(self, X: Any) -> sparse.csr_array:
        return sparse.csr_array(self._chosen(self._inputs_of(X)))

    def _sparse_proba(self, X: Any) -> sparse.csr_array:
        labels, chances = self._listed(self._inputs_of(X))
        return scattered(chances, labels, len(self.classes_))
