"""Decisions that reach a stated precision or recall, with stated confidence."""

from dataclasses import field, replace
from math import ceil, log
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if

from .._data.folds import FoldPlan, check_groups
from .._data.inputs import Inputs
from .._data.labels import UNKNOWN
from .._data.matrices import Array, as_dense, look_up
from .._data.sparse_labels import SparseTargets
from .._data.targets import MULTILABEL
from .._heads import Head
from .._learners.base import Examples, Learned, Task
from .._model.decision import Rule
from .._model.estimator import fitted_attribute
from .._model.parameters import FRACTION, estimator_class
from .._sklearn import Interval, StrOptions, fit_context
from .._stored import stored
from .._unwrap import final_estimator
from ..metrics._cells import cells_at
from ._cuts import HeldOutScores, choose_cuts, share_risk, within_cap
from ._fitting import check_takes_unknown, fit_on_rows, private_clone
from ._seen import row_hashes, unseen_rows
from ._wrapper import Wrapped, Wrapper, estimator_has


@stored("guaranteed")
class Guaranteed:
    """Scores as ``inner`` does, and is also the rule that was proven for those scores.

    The fields are the attributes of :class:`GuaranteedLabels`.
    """

    inner: Wrapped
    lower: float
    upper: float
    max_labels: int | None
    undecided: int
    review_share: float
    n_held_out: int

    relating, fewest = None, 0

    @property
    def size(self) -> int | None:
        return self.inner.size

    def scores(self, inputs: Inputs) -> Array:
        return self.inner.scores(inputs)

    def candidates(self, inputs: Inputs, at_least: int = 0) -> tuple[Array, Array]:
        return self.inner.candidates(inputs, at_least)

    def among(self, labels: Array, scores: Array) -> Array:
        given = (scores > self.upper) & within_cap(scores, self.max_labels)
        return np.where(given, 1, np.where(scores <= self.lower, 0, self.undecided))

    def decide(self, head: Head, scores: Array, known: Array | None) -> Array:
        cells = self.among(None, scores)
        if head.kind == MULTILABEL:
            return cells
        # Only the classes 0 and 1 are allowed a third answer.
        return cells[:, 1] if self.lower < self.upper else look_up(cells[:, 1], head.classes)


@estimator_class
class GuaranteedLabels(Wrapper):
    """Any classifier, with thresholds proven on held-out rows to reach a precision or a recall.

    The goals hold for new rows that are drawn like the held-out ones, whatever their distribution.
    With both goals, ``predict`` gives -1 for the cells that a person should review. ``fit``
    raises ``ValueError`` for a goal that the rows cannot support, and says what they can.

    Parameters
    ----------
    estimator : estimator
        Has ``predict_proba`` or ``decision_function``. One that is wrapped in a
        ``FrozenEstimator`` is copied, not refitted, and all the rows given to ``fit`` are held out.
    precision : float, default=None
        The least share of the predicted 1s that are right.
    recall : float, default=None
        The least share of the true labels that are not predicted 0.
    confidence : float, default=0.9
        The least chance, over the draw of held-out rows, that no goal is missed.
    validation_fraction : float, default=0.25
        The share of rows, or of groups, to hold out. The estimator never trains on them.
    average : {"micro", "samples"}, default="micro"
        "micro" pools the cells of all rows. "samples" is the mean of each row's own share, or with
        ``groups`` of each group's, over those that have a predicted (for recall, a true) label.
        Only "samples" can be proven for groups, and with many labels it takes far fewer rows.
    random_state : int, RandomState instance or None, default=None
        Seeds the choice of held-out rows.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on the rows that were not held out.
    lower_threshold_, upper_threshold_ : float
        A score strictly above the upper gives 1, one at or below the lower gives 0, and any other
        gives -1. They are equal with one goal, and where one threshold meets both.
    max_labels_ : int or None
        A pooled precision is proven for each row's best ``max_labels_`` labels, so no others are
        predicted 1.
    undecided_ : int
        What ``predict`` gives for a cell that is neither predicted 1 nor at or below the lower
        threshold: -1, or 0 if there is no goal for recall.
    review_share_ : float
        The share of the known held-out cells that get -1.
    n_held_out_ : int
        The independent rows, or groups, that the guarantee rests on.
    response_method_ : str
        The method whose scores are thresholded: ``predict_proba`` if there is one.
    classes_, label_names_ : ndarray
        The labels' positions, or the two classes; the columns of a DataFrame ``y`` (or None).

    Notes
    -----
    Each threshold is a hypothesis to test (learn then test). A tenth of the held-out rows choose
    the thresholds to try, their order and ``max_labels_``. The others test them in that order until
    one fails, by a betting test that needs only a bound on one row's errors. That bound is enforced
    and not estimated, so the promise assumes only that rows, or groups, are independent draws.

    ``score`` counts a -1 as wrong. A 1-d ``y`` of two classes is one label, the second class; with
    both goals they must be 0 and 1, so that -1 is free to mean review.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> from sklearn.linear_model import RidgeClassifier
    >>> X, Y = make_multilabel_classification(4000, random_state=0)
    >>> model = GuaranteedLabels(RidgeClassifier(), precision=0.85, recall=0.9, random_state=0)
    >>> np.unique(model.fit(X, Y).predict(X)).tolist()
    [-1, 0, 1]
    """

    precision: float | None = field(default=None, kw_only=False)
    recall: float | None = field(default=None, kw_only=False)
    confidence: float = field(default=0.9, kw_only=False)
    validation_fraction: float = 0.25
    average: str = "micro"
    random_state: Any = None

    lower_threshold_ = fitted_attribute(lambda model: model.part(Guaranteed).lower)
    upper_threshold_ = fitted_attribute(lambda model: model.part(Guaranteed).upper)
    max_labels_ = fitted_attribute(lambda model: model.part(Guaranteed).max_labels)
    undecided_ = fitted_attribute(lambda model: model.part(Guaranteed).undecided)
    review_share_ = fitted_attribute(lambda model: model.part(Guaranteed).review_share)
    n_held_out_ = fitted_attribute(lambda model: model.part(Guaranteed).n_held_out)

    _parameter_constraints = {
        "precision": [FRACTION, None],
        "recall": [FRACTION, None],
        "confidence": [Interval(Real, 0.5, 1, closed="left")],
        "validation_fraction": [FRACTION],
        "average": [StrOptions({"micro", "samples"})],
        "random_state": ["random_state"],
    }

    @fit_context(prefer_skip_nested_validation=False)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        groups_val: Any = None,
        **params: Any,
    ) -> Self:
        """Fit the estimator on some rows, and prove thresholds on the known cells of the others.

        Parameters
        ----------
        X : array-like of length n_samples
            Whatever the estimator takes.
        y : array-like or sparse matrix of shape (n_samples, n_labels) or (n_samples,)
            1, 0 and unknown; or two classes, of which the goals are about the second.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the estimator's ``fit``. The goals count every cell once, but a row of
            weight zero is left out altogether.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group are held out together, and count as one draw. So do identical rows.
            Groups need ``average="samples"``.
        X_val, y_val, groups_val : array-like, default=None
            The rows to hold out, in place of a share of ``X``. The estimator does not see them,
            and those that are copies of a row of ``X`` are left out.
        **params
            Passed or routed to the estimator's ``fit``.

        Returns
        -------
        self
        """
        _check_kept_apart(groups, X_val, groups_val)
        if self.average == "micro" and not (groups is None and groups_val is None):
            raise ValueError(
                "A goal that pools all rows cannot be proven for groups, because one large group "
                'that was not held out could outweigh the rest. Pass average="samples", which '
                "promises the mean over groups."
            )
        params = {**params, "groups_val": groups_val}
        return self._fit(X, y, sample_weight, groups, X_val, y_val, params=params)

    def predict(self, X: Any) -> Any:  # type: ignore[override]
        """Return 1 above the upper threshold, 0 at or below the lower, and -1 between them.

        Parameters
        ----------
        X : array-like of length n_samples
            Whatever the estimator takes.

        Returns
        -------
        ndarray of shape (n_samples, n_labels) or (n_samples,)
            After a 1-d ``y``, its classes stand for 0 and 1. A ``csr_array`` if the estimator has
            ``sparse_output=True``.
        """
        return super().predict(X)

    def _rule(self) -> Rule:
        return self._current.part(Guaranteed)

    def _score(self, predicted: Any, y: Any, sample_weight: Any) -> float:
        if sparse.issparse(predicted):
            # A cell left for review must equal no true label, not even an unknown one.
            predicted.data[predicted.data == UNKNOWN] = 2
        return super()._score(predicted, y, sample_weight)

    @available_if(estimator_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the estimator's scores."""
        return self._decision_values(X)

    @property
    def thresholds_(self) -> np.ndarray:
        """``upper_threshold_``, one per label."""
        return np.full(len(self._current.head.cut_columns), self.upper_threshold_)

    @thresholds_.setter
    def thresholds_(self, thresholds: Any) -> None:
        raise ValueError("Another threshold would void the guarantee. Fit with another goal.")

    @property
    def _goals(self) -> dict[str, float]:
        goals = {"precision": self.precision, "recall": self.recall}
        return {name: float(goal) for name, goal in goals.items() if goal is not None}

    def _check_goals(self, head: Head) -> None:
        if not self._goals:
            raise ValueError("GuaranteedLabels needs a goal: set precision, recall or both.")
        if head.kind == MULTILABEL:
            return
        classes = head.classes.tolist()
        if len(classes) != 2:
            raise ValueError(
                f"Only binary classification is supported. For a 1-d y of {len(classes)} classes, "
                "pass a label matrix with a column for each, as LabelBinarizer makes."
            )
        if len(self._goals) == 2 and (classes != [0, 1] or head.classes.dtype == bool):
            raise ValueError(
                "With both goals, predict gives 1, 0 and -1 (to review), so a 1-d y must hold the "
                f"numbers 0 and 1, not {classes}. Pass (y == {classes[1]!r}).astype(int)."
            )

    def _learn(self, task: Task) -> Learned:
        self._check_goals(head := task.head)
        params = dict(task.params)
        plan, held_out = self._hold_out(task, params.pop("groups_val"))
        inputs, targets = Examples(plan.inputs, plan.targets).take(held_out)
        codes = (
            targets.codes
            if isinstance(targets, SparseTargets)
            else targets.matrix[:, head.cut_columns]
        )
        originals, groups = plan.groups[held_out], plan.given_groups
        units = np.unique(held_out if groups is None else groups[held_out], return_inverse=True)[1]
        unit = "rows" if groups is None else "groups"
        risk = 1 - self.confidence
        n_positives = (codes == 1).sum(axis=1)
        _check_enough(originals[n_positives > 0], self._goals, risk, unit)

        rows = np.arange(len(task.training.inputs))
        if task.validation is None:
            rows = rows[~np.isin(plan.groups, originals)]
        inner = Wrapped.of(self._fitted(replace(task, params=params), rows), head)

        scores, cells = _scored(inner, head, inputs, codes)
        about = n_positives, codes.shape[1], units, originals, self.average
        cuts = choose_cuts(HeldOutScores(scores, cells, *about), self._goals, risk, unit)
        undecided = 0 if self.recall is None else UNKNOWN
        model = Guaranteed(inner, *cuts, undecided, 0.0, len(np.unique(originals)))
        reviewed = (model.among(None, scores) == UNKNOWN) & (cells != UNKNOWN)
        n_known = codes.shape[0] * codes.shape[1] - (codes == UNKNOWN).sum()
        return Learned(replace(model, review_share=float(reviewed.sum() / n_known)))

    def _hold_out(self, task: Task, groups_val: Any) -> tuple[FoldPlan, np.ndarray]:
        """Return the plan of the examples that hold the held-out rows, and those rows."""
        if task.validation is not None:
            inputs, targets = task.validation
            plan = FoldPlan(inputs, targets, check_groups(groups_val, len(inputs)))
            is_unseen = unseen_rows(inputs.data, row_hashes(task.training.inputs.data))
            return plan, targets.rows[is_unseen[targets.rows]]
        plan, rows = task.folds, task.training.targets.rows
        if isinstance(self.estimator, FrozenEstimator):
            return plan, rows
        plan.check_can_hold_out()
        # Stratified rows would not be independent draws.
        units = check_random_state(self.random_state).permutation(np.unique(plan.groups[rows]))
        size = min(ceil(self.validation_fraction * len(units)), len(units) - 1)
        return plan, rows[np.isin(plan.groups[rows], units[:size])]

    def _fitted(self, task: Task, rows: np.ndarray) -> Any:
        (inputs, targets), head = task.training, task.head
        if isinstance(self.estimator, FrozenEstimator):
            self._check_frozen(head, targets.weights)
            return private_clone(self.estimator)
        y, params = self._fit_arguments(task)
        if head.kind == MULTILABEL:
            check_takes_unknown(self.estimator, y)
        else:
            y = head.inverse_transform(targets)
        return fit_on_rows(private_clone(self.estimator), inputs.data, y, rows, params, head.names)

    def _check_frozen(self, head: Head, weights: np.ndarray) -> None:
        if np.ptp(weights[weights > 0]):
            raise ValueError(
                "sample_weight would do nothing: the estimator is frozen, and the goals count "
                "every cell once. Leave it out."
            )
        if head.kind == MULTILABEL:
            return
        if getattr(final_estimator(self.estimator), "target_type_", None) == MULTILABEL:
            raise ValueError("y is 1-d, but the estimator has a column for each label. Pass those.")
        classes = getattr(self.estimator, "classes_", head.classes)
        if not np.array_equal(classes, head.classes):
            raise ValueError(f"y has the classes {head.classes}, but the estimator has {classes}.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _scored(model: Wrapped, head: Head, inputs: Inputs, codes: Array) -> tuple[np.ndarray, ...]:
    """Return the scores that ``predict`` would cut, and the codes of the same cells."""
    if head.is_sparse:
        labels, scores = model.candidates(inputs)
        rows = np.indices(labels.shape)[0]
        codes = cells_at(codes, rows.ravel(), labels.ravel()).reshape(labels.shape)
    else:
        scores = head.adjust(model.scores(inputs))[:, head.cut_columns]
    if not np.isfinite(scores).all():
        raise ValueError(f"The estimator's {model.method} gave NaN or infinity.")
    return scores, as_dense(codes)


def _check_kept_apart(groups: Any, X_val: Any, groups_val: Any) -> None:
    if X_val is None:
        if groups_val is not None:
            raise ValueError("groups_val describes X_val, which is missing.")
        return
    if groups is None:
        return
    if groups_val is None:
        raise ValueError("With groups, X_val needs groups_val: a group counts as one draw.")
    if shared := set(np.ravel(groups).tolist()) & set(np.ravel(groups_val).tolist()):
        raise ValueError(
            f"{len(shared)} group(s) are in both groups and groups_val. Put each on one side."
        )


def _check_enough(
    with_positives: np.ndarray, goals: dict[str, float], risk: float, unit: str
) -> None:
    """Refuse a goal that even a flawless model could not prove, before any training."""
    count = len(np.unique(with_positives))
    risks = share_risk(goals, risk)
    needed, name = max((ceil(log(risks[name], goal)), name) for name, goal in goals.items())
    if count < needed:
        raise ValueError(
            f"{count} held-out {unit} with a positive label cannot guarantee {name}={goals[name]}: "
            f"even a flawless model needs over {needed}. Hold out more {unit}, or lower the goal "
            "or the confidence."
        )
