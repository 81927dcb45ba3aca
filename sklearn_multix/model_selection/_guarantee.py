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
from sklearn.utils.validation import check_is_fitted

from .._data.folds import FoldPlan, check_groups
from .._data.inputs import Inputs
from .._data.labels import UNKNOWN
from .._data.sparse_labels import SparseTargets
from .._data.targets import MULTILABEL
from .._model.parameters import FRACTION, estimator_class
from .._model.task import Examples, HeldOut, Task
from .._sklearn import Interval, StrOptions, fit_context
from .._unwrap import final_estimator
from ..metrics._inputs import CheckedLabels, check_cells, check_same_names
from ..metrics._responses import first_method, fitted_label_names
from ._cuts import RankedCells, choose_thresholds
from ._fitting import check_takes_unknown, fit_on_rows, with_names
from ._thresholds import _estimator_has
from ._wrapper import SCORE_METHODS, Wrapper


@estimator_class
class GuaranteedLabels(Wrapper):
    """Any classifier, with thresholds proven on held-out rows to reach a precision or a recall.

    The goals hold for new rows that are drawn like the held-out ones, over all labels together.
    With both goals, ``predict`` gives -1 for the cells that a person should review. ``fit``
    raises ``ValueError`` for a goal that the rows cannot support, and says what they can.

    Parameters
    ----------
    estimator : estimator
        Has ``predict_proba`` or ``decision_function``. One that is wrapped in a
        ``FrozenEstimator`` is not refitted, and all the rows given to ``fit`` are held out.
    precision : float, default=None
        The least share of the predicted 1s that are right.
    recall : float, default=None
        The least share of the true labels that are not predicted 0.
    confidence : float, default=0.9
        The least chance, over the draw of held-out rows, that no goal is missed.
    validation_fraction : float, default=0.25
        The share of rows, or of groups, to hold out. The estimator never trains on them.
    worst_case : {"seen", "possible"}, default="seen"
        "seen" assumes that no row or group has more true labels, or more predicted ones, than
        the fullest held-out one. "possible" also allows for rows, too rare to have been held
        out, in which every label is wrong; with many labels that takes far more rows.
    random_state : int, RandomState instance or None, default=None
        Seeds the choice of held-out rows.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on the rows that were not held out.
    lower_threshold_, upper_threshold_ : float
        A score strictly above the upper gives 1, one at or below the lower gives 0, and any other
        gives -1. They are equal with one goal, and where one threshold meets both.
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
    Each threshold is a hypothesis to test on the held-out rows (learn then test). A share of right
    cells reaches a goal g exactly when a row's mean of ``(1 - g) * right - g * wrong`` is not
    negative. That mean gets Gaffke's test (Learned-Miller and Thomas, 2019, arXiv:1905.06208),
    which assumes no distribution, only a worst row. For one label it is the exact binomial test, so
    a flawless model needs ``log(1 - confidence) / log(g)`` rows with a positive. Of n held-out
    rows, ``worst_case="seen"`` leaves out about one new row in n + 1.

    Recall falls as the threshold rises, so all its thresholds share one test's risk. Precision can
    rise and fall, so thresholds are tested from the top down until one fails. A few top cells prove
    nothing, so such walks start at several depths, each with a share of the risk, which it hands on
    if it reaches the next. The depths follow the ranks of the scores and the number of positives,
    and not which cells are right. Two goals get half the risk each. If single thresholds meet both,
    the one with the fewest held-out errors is taken.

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
    worst_case: str = "seen"
    random_state: Any = None

    _parameter_constraints = {
        "precision": [FRACTION, None],
        "recall": [FRACTION, None],
        "confidence": [Interval(Real, 0.5, 1, closed="left")],
        "validation_fraction": [FRACTION],
        "worst_case": [StrOptions({"possible", "seen"})],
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
        X_val, y_val, groups_val : array-like, default=None
            The rows to hold out, in place of a share of ``X``. The estimator does not see them.
        **params
            Passed or routed to the estimator's ``fit``.

        Returns
        -------
        self
        """
        _check_kept_apart(X, groups, X_val, groups_val)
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
        return self._cells(scores.data)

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
        units = np.unique(plan.groups[held_out], return_inverse=True)[1]
        unit = "rows" if plan.given_groups is None else "groups"
        risk = (1 - self.confidence) / len(self._goals)
        _check_enough(units[(codes == 1).sum(axis=1) > 0], self._goals, risk, unit)

        rows = np.arange(len(task.training.inputs))
        if task.validation is None:
            rows = rows[~np.isin(plan.groups, plan.groups[held_out])]
        self.estimator_ = self._fitted(replace(task, params=params), rows)
        self.response_method_ = first_method(self.estimator_, SCORE_METHODS)

        cells = self._ranked(examples.inputs, codes, units)
        thresholds = choose_thresholds(cells, self._goals, risk, unit)
        self.lower_threshold_, self.upper_threshold_ = thresholds
        n_known = codes.shape[0] * codes.shape[1] - (codes == UNKNOWN).sum()
        self.review_share_ = float(np.sum(self._cells(cells.scores) == UNKNOWN) / n_known)
        self.n_held_out_ = cells.n_units

    def _codes_of(self, targets: Any) -> Any:
        """The labels that the goals are about, dense or CSR."""
        if isinstance(targets, SparseTargets):
            return targets.codes
        return targets.matrix[:, self._head.cut_columns]

    def _ranked(self, inputs: Inputs, codes: Any, units: np.ndarray) -> RankedCells:
        worst = codes.shape[1] if self.worst_case == "possible" else 1
        if not sparse.issparse(codes):
            known = codes != UNKNOWN
            cell_units = np.repeat(units, known.sum(axis=1))
            return RankedCells(self._scores(inputs)[known], codes[known] == 1, cell_units, worst)
        cells = check_cells(CheckedLabels(codes), self._shortlist_scores(inputs.data), None)
        listed, missed = cells.stored(), cells.positives.rows[cells.positives.scores == 0]
        truth = cells.codes_of(listed) == 1
        return RankedCells(listed.scores, truth, units[listed.rows], worst, units[missed])

    def _tune_decisions(self, held_out: HeldOut | None, task: Task) -> None:
        """``_learn`` has set the thresholds."""

    def _hold_out(self, task: Task, groups_val: Any) -> tuple[FoldPlan, np.ndarray]:
        """The examples that the held-out rows are among, and which they are."""
        if task.validation is not None:
            inputs, targets = task.validation
            return FoldPlan(inputs, targets, check_groups(groups_val, len(inputs))), targets.rows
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
            return self.estimator
        y, params = self._fit_arguments(task)
        if self.target_type_ == MULTILABEL:
            check_takes_unknown(self.estimator, y)
            y = with_names(self.estimator, y, self.label_names_)
        else:
            y = self.classes_[targets.values.argmax(axis=1)]
        return fit_on_rows(self.estimator, inputs.data, y, rows, params)

    def _check_frozen(self, weights: np.ndarray) -> None:
        check_same_names(fitted_label_names(self.estimator), self.label_names_)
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
        decided = [scores > self.upper_threshold_, scores <= self.lower_threshold_]
        return np.select(decided, [1, 0], UNKNOWN)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _check_kept_apart(X: Any, groups: Any, X_val: Any, groups_val: Any) -> None:
    if X_val is None:
        if groups_val is not None:
            raise ValueError("groups_val describes X_val, which is missing.")
        return
    if X_val is X:
        raise ValueError("X_val is X, and training rows prove nothing. Leave out X_val and y_val.")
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
    name = max(goals, key=goals.__getitem__)
    if count < (needed := ceil(log(risk, goals[name]))):
        raise ValueError(
            f"{count} held-out {unit} with a positive label cannot guarantee {name}={goals[name]}: "
            f"even a flawless model needs {needed}. Hold out more {unit}, or lower the goal or "
            "the confidence."
        )
