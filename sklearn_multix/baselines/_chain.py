"""The probabilistic classifier chain."""

from collections import deque
from collections.abc import Callable
from dataclasses import field
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import Tags, gen_batches, get_tags
from sklearn.utils.parallel import Parallel, delayed

from .._data.inputs import Inputs
from .._data.labels import Labels
from .._data.used import Public, kept
from .._learners.classical import FEWER_LABELS, MetaBaseline, Size
from .._model.parameters import (
    COUNT,
    estimator_class,
)
from .._sklearn import HasMethods, Interval, StrOptions
from . import _chain_inference as search
from ._members import N_JOBS, fit_label, in_users_features, logistic_unless, positive_score

_AUTO_EXACT_LABELS = 10
_MAX_EXACT_LABELS = 20
_PATHS_A_CHUNK = 2**16
_F1_CELLS_A_CHUNK = 2**22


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
        "beam_width": [COUNT],
        "epsilon": [Interval(Real, 0, 0.5, closed="both")],
        "n_draws": [COUNT],
        "n_jobs": N_JOBS,
    }

    estimators_ = Public(in_users_features)

    @property
    def _skips_unused(self) -> bool:  # type: ignore[override]
        return self.estimator is None

    def _large_arrays(self, size: Size) -> dict[str, float]:
        n_weights = (size.n_features + size.n_labels / 2) * size.n_labels
        return {**super()._large_arrays(size), FEWER_LABELS: n_weights * (self.estimator is None)}

    def _gives_probabilities(self) -> bool:
        return True

    def _member(self) -> Any:
        return logistic_unless(self.estimator)

    def _forget(self, seed: int) -> None:
        self.order_, self.draw_seed_ = np.arange(0), seed
        self.estimators_ = []

    def _fit(self, X: Any, labels: Labels, weights: np.ndarray, seed: int, **params: Any) -> None:
        order = self._label_order(seed)
        self.order_ = order[np.isin(order, self.learned_labels_)]
        self._pruning(for_mode=True)  # Refuses a search that is too large, before the training.
        labels = labels.take(np.s_[:, np.searchsorted(self.learned_labels_, self.order_)])
        estimator, links = self._member(), kept(self, "estimators_")
        filled = labels.positive.astype(np.float64)
        incomplete = np.flatnonzero(~labels.observed[:, :-1].all(axis=0))
        with Parallel(self.n_jobs) as parallel:
            for last in [*incomplete, len(self.order_) - 1]:
                links += parallel(
                    delayed(_fit_link)(
                        estimator, X, filled[:, :link], labels, weights, seed, params
                    )
                    for link in range(len(links), last + 1)
                )
                if last in incomplete:
                    unknown = np.flatnonzero(~labels.observed[:, last])
                    inputs = search.with_labels(X[unknown], filled[unknown, :last])
                    filled[unknown, last] = positive_score(links[last], inputs)

    def _label_order(self, seed: int) -> np.ndarray:
        columns = np.arange(len(self.label_priors_))
        if self.order is None:
            return columns
        if isinstance(self.order, str):
            return np.random.default_rng(seed).permutation(columns)
        order = np.asarray(self.order)
        if order.dtype.kind not in "iu" or not np.array_equal(np.sort(order), columns):
            raise ValueError(
                f"order must list each label column, 0 to {columns[-1]}, once; got {self.order!r}."
            )
        return order

    def _pruning(self, *, for_mode: bool) -> tuple[search.Pruning, int]:
        """The rule that stands for the inference method, and the most paths it keeps a row."""
        method, n_links = self.inference, len(self.order_)
        if method == "auto" or (method in {"beam", "epsilon"} and not for_mode):
            approximate = "beam" if for_mode else "monte_carlo"
            method = "exact" if n_links <= _AUTO_EXACT_LABELS else approximate
        if method == "beam":
            return search.keep_best(self.beam_width), min(self.beam_width, 2**n_links)
        if method == "monte_carlo":
            pruning = search.keep_sampled(self.n_draws, self.draw_seed_)
            return pruning, min(self.n_draws, 2**n_links)
        epsilon = self.epsilon if method == "epsilon" else 0
        n_paths = min(1 / epsilon, 2**n_links) if epsilon else 2**n_links
        if n_paths > 2**_MAX_EXACT_LABELS:
            raise ValueError(
                f"{n_links} labels have too many combinations to enumerate; the limit is "
                f"{_MAX_EXACT_LABELS} labels. Set inference to 'auto', 'beam' or 'monte_carlo', "
                "or to 'epsilon' with an epsilon of 1e-6 or more."
            )
        return search.keep_likely(epsilon), int(n_paths)

    def _in_chunks(self, infer: Callable[[Any], np.ndarray], X: Any, n_rows: int) -> np.ndarray:
        """Run ``infer`` on ``n_rows`` at a time, and put its columns back in label order."""
        chunks = Parallel(self.n_jobs, prefer="threads")(
            delayed(infer)(X[rows]) for rows in gen_batches(X.shape[0], max(n_rows, 1))
        )
        return np.vstack(chunks)[:, np.argsort(self.order_)]

    def _scores(self, X: Any) -> np.ndarray:
        pruning, n_paths = self._pruning(for_mode=False)

        def marginals(chunk: Any) -> np.ndarray:
            steps = search.walk(kept(self, "estimators_"), chunk, pruning)
            return np.column_stack([marginal for _, marginal in steps])

        return self._in_chunks(marginals, X, _PATHS_A_CHUNK // n_paths)

    def _decide(self, inputs: Inputs) -> np.ndarray:
        loss = self.loss
        if loss == "auto":
            loss = "subset" if self.inference in {"beam", "epsilon"} else "hamming"
        if loss == "hamming" or not len(self.order_) or len(self._head.cut_columns) == 0:
            return super()._decide(inputs)
        n_certain = np.delete(self.label_priors_ > 0.5, self.learned_labels_).sum()
        pruning, n_paths = self._pruning(for_mode=loss == "subset")
        n_rows = _PATHS_A_CHUNK // n_paths
        if loss == "f1":
            n_rows = min(n_rows, _F1_CELLS_A_CHUNK // len(self.order_) ** 2)

        def decide(chunk: Any) -> np.ndarray:
            steps = search.walk(kept(self, "estimators_"), chunk, pruning)
            paths, _ = deque(steps, maxlen=1).pop()
            if loss == "subset":
                return search.likeliest(paths)
            return search.best_for_f1(paths, n_certain)

        decisions = self._all_columns(self._in_chunks(decide, inputs.data, n_rows), len(inputs))
        return self._head.decide(decisions, np.array(0.5))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        accepted = get_tags(self._member()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = accepted.sparse, accepted.allow_nan
        return tags


def _fit_link(estimator: Any, X: Any, earlier: np.ndarray, labels: Labels, *rest: Any) -> Any:
    inputs = search.with_labels(X, earlier)
    return fit_label(estimator, inputs, labels, earlier.shape[1], *rest)
