"""Decisions that reach a stated precision or recall, with stated confidence."""

from dataclasses import field, replace
from math import ceil, log
from numbers import Real
from typing import Any, Self, cast

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._data.folds import FoldPlan, check_groups
from .._data.inputs import Inputs, as_dense
from .._data.labels import UNKNOWN
from .._data.sparse_labels import SparseTargets, stored_rows
from .._data.targets import MULTILABEL
from .._model.parameters import FRACTION, estimator_class
from .._model.task import Examples, HeldOut, Task
from .._sklearn import Interval, StrOptions, fit_context
from .._unwrap import final_estimator
from ..metrics._cells import cells_at
from ..metrics._responses import first_method
from ._cuts import HeldOutScores, choose_cuts, share_risk, within_cap
from ._fitting import check_takes_unknown, fit_on_rows, private_clone, with_names
from ._seen import row_hashes, unseen_rows
from ._thresholds import _estimator_has
from ._wrapper import SCORE_METHODS, Wrapper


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
    >>> X, Y = make_multilabel_classification(2000, random_state=0)
    >>> model = GuaranteedLabels(RidgeClassifier(), precision=0.9, recall=0.9, random_state=0)
    >>> np.unique(model.fit(X, Y).predict(X)).tolist()
    [-1, 0, 1]
    """

    precision: float | None = field(default=None, kw_only=False)
    recall: float | None = field(default=None, kw_only=False)
    confidence: float = field(default=0.9, kw_only=False)
    validation_fraction: float = 0.25
    average: str = "micro"
    random_state: Any = None

    # Models that were saved before there was a cap have none.
    max_labels_, undecided_ = cast(int | None, None), UNKNOWN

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
        return self._run(X, y, sample_weight, groups, X_val, y_val, params=params)

    def predict(self, X: Any) -> Any:
        """1 above the upper threshold, 0 at or below the lower, and -1 between them.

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

    def _decide_stored(self, scores: Any) -> np.ndarray:
        return self._cells(scores.data.reshape(-1, self.shortlist_)).ravel()

    def _decide(self, inputs: Inputs) -> np.ndarray:
        cells = self._cells(self._scores(inputs))
        if self.target_type_ == MULTILABEL:
            return cells
        # Only the classes 0 and 1 are allowed a third answer.
        reviews = self.lower_threshold_ < self.upper_threshold_
        return cells[:, 0] if reviews else self.classes_[cells[:, 0]]

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's scores."""
        return self._respond(self._inputs_of(X), "decision_function")

    @property
    def thresholds_(self) -> np.ndarray:
        """``upper_threshold_``, one a label."""
        check_is_fitted(self)
        return np.full(len(self._head.cut_columns), self.upper_threshold_)

    @thresholds_.setter
    def thresholds_(self, thresholds: Any) -> None:
        raise ValueError("Another threshold would void the guarantee. Fit with another goal.")

    @property
    def _goals(self) -> dict[str, float]:
        goals = {"precision": self.precision, "recall": self.recall}
        return {name: float(goal) for name, goal in goals.items() if goal is not None}

    def _plan_decisions(self) -> bool:
        if not self._goals:
            raise ValueError("GuaranteedLabels needs a goal: set precision, recall or both.")
        if self.target_type_ == MULTILABEL:
            return True
        classes = self.classes_.tolist()
        if len(classes) != 2:
            raise ValueError(
                f"Only binary classification is supported. For a 1-d y of {len(classes)} classes, "
                "pass a label matrix with a column for each, as LabelBinarizer makes."
            )
        if len(self._goals) == 2 and (classes != [0, 1] or self.classes_.dtype == bool):
            raise ValueError(
                "With both goals, predict gives 1, 0 and -1 (to review), so a 1-d y must hold the "
                f"numbers 0 and 1, not {classes}. Pass (y == {classes[1]!r}).astype(int)."
            )
        return True

    def _learn(self, task: Task) -> None:
        params = dict(task.params)
        plan, held_out = self._hold_out(task, params.pop("groups_val"))
        examples = Examples(plan.inputs, plan.targets).take(held_out)
        codes = self._codes_of(examples.targets)
        originals, groups = plan.groups[held_out], plan.given_groups
        units = np.unique(held_out if groups is None else groups[held_out], return_inverse=True)[1]
        unit = "rows" if groups is None else "groups"
        risk = 1 - self.confidence
        _check_enough(originals[(codes == 1).sum(axis=1) > 0], self._goals, risk, unit)

        rows = np.arange(len(task.training.inputs))
        if task.validation is None:
            rows = rows[~np.isin(plan.groups, originals)]
        self.estimator_ = self._fitted(replace(task, params=params), rows)
        self.response_method_ = first_method(self.estimator_, SCORE_METHODS)

        scored = self._scored(examples.inputs, codes, units, originals)
        cuts = choose_cuts(scored, self._goals, risk, unit)
        self.lower_threshold_, self.upper_threshold_, self.max_labels_ = cuts
        self.undecided_ = 0 if self.recall is None else UNKNOWN
        reviewed = (self._cells(scored.scores) == UNKNOWN) & (scored.codes != UNKNOWN)
        n_known = codes.shape[0] * codes.shape[1] - (codes == UNKNOWN).sum()
        self.review_share_ = float(reviewed.sum() / n_known)
        self.n_held_out_ = len(np.unique(originals))

    def _codes_of(self, targets: Any) -> Any:
        """The labels that the goals are about, dense or CSR."""
        if isinstance(targets, SparseTargets):
            return targets.codes
        return targets.matrix[:, self._head.cut_columns]

    def _scored(
        self, inputs: Inputs, codes: Any, units: np.ndarray, originals: np.ndarray
    ) -> HeldOutScores:
        n_positives, n_labels = (codes == 1).sum(axis=1), codes.shape[1]
        if size := self.shortlist_:
            stored = self._shortlist_scores(inputs.data)
            scores = stored.data.reshape(-1, size).astype(np.float64)
            codes = cells_at(codes, stored_rows(stored), stored.indices).reshape(-1, size)
        else:
            scores, codes = self._scores(inputs), as_dense(codes)
        return HeldOutScores(scores, codes, n_positives, n_labels, units, originals, self.average)

    def _tune_decisions(self, held_out: HeldOut | None, task: Task) -> None:
        """``_learn`` has set the thresholds."""

    def _hold_out(self, task: Task, groups_val: Any) -> tuple[FoldPlan, np.ndarray]:
        """The examples that the held-out rows are among, and which they are."""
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
        inputs, targets = task.training
        if isinstance(self.estimator, FrozenEstimator):
            self._check_frozen(targets.weights)
            return private_clone(self.estimator)
        y, params = self._fit_arguments(task)
        if self.target_type_ == MULTILABEL:
            check_takes_unknown(self.estimator, y)
            y = with_names(self.estimator, y, self.label_names_)
        else:
            y = self.classes_[targets.values.argmax(axis=1)]
        return fit_on_rows(private_clone(self.estimator), inputs.data, y, rows, params)

    def _check_frozen(self, weights: np.ndarray) -> None:
        if np.ptp(weights[weights > 0]):
            raise ValueError(
                "sample_weight would do nothing: the estimator is frozen, and the goals count "
                "every cell once. Leave it out."
            )
        if self.target_type_ == MULTILABEL:
            return
        if getattr(final_estimator(self.estimator), "target_type_", None) == MULTILABEL:
            raise ValueError("y is 1-d, but the estimator has a column for each label. Pass those.")
        classes = getattr(self.estimator, "classes_", self.classes_)
        if not np.array_equal(classes, self.classes_):
            raise ValueError(f"y has the classes {self.classes_}, but the estimator has {classes}.")

    def _gives_probabilities(self) -> bool:
        return _estimator_has("predict_proba")(self)

    def _respond(self, inputs: Inputs, method: str | None = None) -> np.ndarray:
        if self.target_type_ == MULTILABEL:
            return super()._respond(inputs, method)
        return getattr(self.estimator_, method or self.response_method_)(inputs.data)

    def _scores(self, inputs: Inputs) -> np.ndarray:
        """A column for each label, or one for the second class."""
        response = np.asarray(self._respond(inputs), dtype=np.float64)
        if not np.isfinite(response).all():
            raise ValueError(f"The estimator's {self.response_method_} gave NaN or infinity.")
        return response.reshape(len(inputs), -1)[:, -len(self._head.cut_columns) :]

    def _cells(self, scores: np.ndarray) -> np.ndarray:
        scores = scores.astype(np.float64, copy=False)
        given = (scores > self.upper_threshold_) & within_cap(scores, self.max_labels_)
        return np.select([given, scores <= self.lower_threshold_], [1, 0], self.undecided_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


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
    """Before any training, refuse a goal that even a flawless model could not prove."""
    count = len(np.unique(with_positives))
    risks = share_risk(goals, risk)
    needed, name = max((ceil(log(risks[name], goal)), name) for name, goal in goals.items())
    if count < needed:
        raise ValueError(
            f"{count} held-out {unit} with a positive label cannot guarantee {name}={goals[name]}: "
            f"even a flawless model needs over {needed}. Hold out more {unit}, or lower the goal "
            "or the confidence."
        )
