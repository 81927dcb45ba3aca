"""A predictor for very many labels, which scores only each row's shortlist of candidates."""

from dataclasses import replace
from functools import singledispatch

import numpy as np
from sklearn.utils import gen_batches

from .._data.inputs import Inputs
from .._data.label_features import Match
from .._data.matrices import Array, put_columns
from .._learners.base import Predictor
from .._memory import check_fits
from .._stored import stored
from .related import related
from .searcher import Searcher, find_candidates

_ROWS_AT_ONCE = 4096


@stored("shortlisted")
class Shortlisted:
    """A predictor that scores only some labels for each row.

    ``inner`` scores the ``size`` candidates that the ``searcher`` finds for each row.

    ``unlisted`` is each label's probability in a row where it is no candidate. ``relating`` are the
    coefficients by which known labels move the others. The ``matches`` of the labels' names propose
    candidates too.
    """

    inner: Predictor
    searcher: Searcher
    size: int
    unlisted: np.ndarray
    relating: np.ndarray | None
    matches: list[Match]

    holds_rows = True

    def scores(self, inputs: Inputs) -> Array:
        labels, probabilities = scored_candidates(inputs.source, self, inputs, is_dense=True)
        return put_columns(probabilities, labels, self.unlisted)

    def candidates(self, inputs: Inputs, at_least: int = 0) -> tuple[Array, Array]:
        """Return each row's labels and their probabilities: the candidates, and more if needed."""
        labels, probabilities = scored_candidates(inputs.source, self, inputs)
        if (n_more := at_least - self.size) <= 0:
            return labels, probabilities
        spare = np.argsort(-self.unlisted, kind="stable")[:at_least].astype(labels.dtype)
        more = np.array([spare[~np.isin(spare, row)][:n_more] for row in labels])
        return np.hstack([labels, more]), np.hstack([probabilities, self.unlisted[more]])

    def floored(self, probabilities: Array) -> Array:
        """Rescale candidates' probabilities in order, to exceed those of all the other labels."""
        least = 1.001 * self.unlisted.max()
        return np.sqrt(np.square(probabilities) + least**2) / np.hypot(1, least)

    def conditioned(self, probabilities: Array, known: Array) -> Array:
        assert self.relating is not None
        return related(self.relating, self.searcher["index"]["votes"] > 0, probabilities, known)


@singledispatch
def scored_candidates(
    source: Array, model: Shortlisted, inputs: Inputs, is_dense: bool = False
) -> tuple[Array, Array]:
    """Search and score, in the order of the labels. The ``source`` picks the version."""
    shape = len(inputs), len(model.unlisted)
    check_fits(
        8 * shape[0] * shape[1] * is_dense,
        f"A probability for each of {shape[0]:,} rows and {shape[1]:,} labels",
        "Use predict_scores or predict_top_k, or pass fewer rows at a time.",
    )
    labels = np.empty((len(inputs), model.size), np.int32)
    probabilities = np.empty(labels.shape)
    for block in gen_batches(len(inputs), _ROWS_AT_ONCE):
        some = inputs.take(np.arange(block.start, block.stop))
        found = find_candidates(model.searcher, some, model.size, model.matches)
        scores = model.floored(model.inner.scores(replace(some, candidates=found)))
        order = np.argsort(found.labels, axis=1)
        labels[block] = np.take_along_axis(found.labels, order, axis=1)
        probabilities[block] = np.take_along_axis(scores, order, axis=1)
    return labels, probabilities
