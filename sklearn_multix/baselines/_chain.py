"""The probabilistic classifier chain."""

from dataclasses import field, replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import Tags, get_tags
from sklearn.utils.parallel import Parallel, delayed

from .._data.encoder import InputOptions
from .._data.labels import Labels
from .._data.matrices import Array
from .._learners.base import Learned, Task, find
from .._learners.constants import WithConstants
from .._learners.sizes import FEWER_LABELS, Size
from .._model.estimator import fitted_attribute
from .._model.fitted import FittedModel
from .._model.parameters import COUNT, estimator_class
from .._sklearn import HasMethods, Interval, StrOptions
from ._base import MetaBaseline
from ._chain_inference import Chain, with_labels
from ._members import fit_label, fitted_members, logistic_unless, positive_score


def _order(model: FittedModel) -> np.ndarray:
    columns, chain = model.part(WithConstants).columns, find(model.predictor, Chain)
    return columns if chain is None else columns[chain.order]


@estimator_class
class ProbabilisticClassifierChain(MetaBaseline):
    """A chain of classifiers that models the labels' joint probability.

    ``p(y | x)`` is the product over the links of ``p(y_j | x, y_1, ..., y_{j-1})``. A link is
    fitted to the rows where its label is known; an unknown earlier label is replaced by the
    probability that its own link gives it. ``predict_proba`` returns the marginals of the joint
    distribution. A row's result never depends on the other rows in the call.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, default=None
        Cloned for each link. None is ``LogisticRegression(max_iter=1000)``.
    order : array-like of int or "random", default=None
        The label columns from the first link to the last. None is left to right.
    inference : {"auto", "exact", "beam", "epsilon", "monte_carlo"}, default="auto"
        "exact" enumerates every label vector, up to 20 labels. "monte_carlo" samples them.
        "beam" and "epsilon" search for the likeliest vector, and leave marginals and F1 decisions
        to "auto": exact up to 10 labels, and beyond that sampling, or a beam for the likeliest.
    loss : {"auto", "hamming", "subset", "f1"}, default="auto"
        What ``predict`` aims at. "hamming" cuts the marginals at ``threshold``, "subset" returns
        the likeliest vector, and "f1" the set with the highest expected F1 for the row. "auto" is
        "subset" under "beam" or "epsilon" inference, and otherwise "hamming".
    beam_width : int, default=10
        Prefixes that the beam keeps. 1 is the greedy chain.
    epsilon : float, default=0.01
        Epsilon search sets less likely prefixes aside. It is exact whenever the likeliest vector
        has at least this probability.
    n_draws : int, default=1000
        Vectors sampled for each row.
    n_jobs : int, default=None
        Links fitted at once, and threads that predict. A link waits for the earlier links whose
        labels have unknown cells.
    {shared_parameters}

    Attributes
    ----------
    order_ : ndarray of shape (n_links,)
        The label of each link. A label that lacks a positive or a negative has no link.
    estimators_ : list of length n_links
        The links, in that order.
    thresholds_ : ndarray of shape (n_labels,)
        The thresholds in use.

    Notes
    -----
    A row costs at most 2^L link evaluations under "exact", ``n_draws`` * L under "monte_carlo",
    ``beam_width`` * L under "beam", and about L / ``epsilon`` under "epsilon". Draws are
    stratified, and marginals average the links' probabilities over them.

    Checked against Dembczyński's Java code (epsilon search) and scikit-multilearn-ng (exact). Beam
    search, sampling and the F1 rule are checked only by brute force.

    Examples
    --------
    >>> X = [[-2.0], [-1.0], [1.0], [2.0]]
    >>> Y = [[1, 0], [1, -1], [-1, 1], [0, 1]]
    >>> chain = ProbabilisticClassifierChain(loss="subset").fit(X, Y)
    >>> chain.predict([[-3.0], [3.0]]).tolist()
    [[1, 0], [0, 1]]
    """

    estimator: Any = field(default=None, kw_only=False)
    order: Any = None
    inference: str = "auto"
    loss: str = "auto"
    beam_width: int = 10
    epsilon: float = 0.01
    n_draws: int = 1000
    threshold: Any = 0.5
    n_jobs: int | None = None

    _parameter_constraints = {
        "estimator": [HasMethods(["fit", "predict_proba"]), None],
        "order": ["array-like", StrOptions({"random"}), None],
        "inference": [StrOptions({"auto", "exact", "beam", "epsilon", "monte_carlo"})],
        "loss": [StrOptions({"auto", "hamming", "subset", "f1"})],
        "epsilon": [Interval(Real, 0, 0.5, closed="both")],
        "n_draws": [COUNT],
    }
    _follows = ("inference", "beam_width", "epsilon", "n_draws", "n_jobs")

    order_ = fitted_attribute(_order)
    estimators_ = fitted_attribute(fitted_members)

    def _input_options(self) -> InputOptions:
        nan = "pass" if get_tags(self).input_tags.allow_nan else "refuse"
        return replace(self._reads, nan=nan, skips_unused=self.estimator is None)

    def _large_arrays(self, size: Size) -> dict[str, float]:
        n_weights = (size.n_features + size.n_labels / 2) * size.n_labels
        return {**super()._large_arrays(size), FEWER_LABELS: n_weights * (self.estimator is None)}

    def _gives_probabilities(self) -> bool:
        return True

    def _member(self) -> Any:
        return logistic_unless(self.estimator)

    def _learn(self, task: Task) -> Learned:
        (X, labels, weights), links = task.arrays, list[Any]()
        order, options = self._label_order(task), [vars(self)[name] for name in self._follows]
        chain = Chain(links, order, task.seed, *options)
        chain.pruning(for_mode=True)  # Refuses a search that is too large, before the training.
        labels = labels.take(np.s_[:, order])
        given, filled = (labels, weights, task.seed, task.params), labels.positive.astype(float)
        incomplete = np.flatnonzero(~labels.observed[:, :-1].all(axis=0))
        with Parallel(self.n_jobs) as parallel:
            for last in [*incomplete, len(order) - 1]:
                links += parallel(
                    delayed(_fit_link)(self._member(), X, filled[:, :link], *given)
                    for link in range(len(links), last + 1)
                )
                if last in incomplete:
                    unknown = np.flatnonzero(~labels.observed[:, last])
                    earlier = with_labels(X[unknown], filled[unknown, :last])
                    filled[unknown, last] = positive_score(earlier, links[last])
        return Learned(chain)

    def _label_order(self, task: Task) -> np.ndarray:
        """Return the order of the task's columns, which are those of the labels that vary."""
        order = labels = np.arange(task.head.n_columns - task.head.n_implied)
        if isinstance(self.order, str):
            order = np.random.default_rng(task.seed).permutation(labels)
        elif self.order is not None:
            order = np.asarray(self.order)
        if order.dtype.kind not in "iu" or not np.array_equal(np.sort(order), labels):
            raise ValueError(
                f"order must list each label column, 0 to {labels[-1]}, once; got {self.order!r}."
            )
        columns = labels if task.columns is None else task.columns
        return np.searchsorted(columns, order[np.isin(order, columns)])

    def _decide(self, X: Any, known: Any = None) -> Array:
        model, loss = self._current, self.loss
        if loss == "auto":
            loss = "subset" if self.inference in {"beam", "epsilon"} else "hamming"
        predictor, chain = model.part(WithConstants), find(model.predictor, Chain)
        is_cut = len(model.head.cut_columns) > 0
        if loss == "hamming" or known is not None or not (chain and is_cut):
            return super()._decide(X, known)
        n_certain = np.delete(predictor.constants > 0.5, predictor.columns).sum()
        chosen = chain.best_sets(model.encoder.transform(X).data, loss, n_certain)
        return model.head.decide(predictor.completed(chosen), np.array(0.5))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        accepted = get_tags(self._member()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = accepted.sparse, accepted.allow_nan
        return tags


def _fit_link(estimator: Any, X: Any, earlier: np.ndarray, labels: Labels, *rest: Any) -> Any:
    inputs = with_labels(X, earlier)
    return fit_label(estimator, inputs, labels, earlier.shape[1], *rest)
