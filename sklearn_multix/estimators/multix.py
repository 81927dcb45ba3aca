"""The blend of learners from different families."""

from collections.abc import Mapping
from dataclasses import field, replace
from numbers import Integral, Real
from typing import Any

from .._data.inputs import Inputs
from .._heads import TARGET_TYPES
from .._learners.ensemble import Candidate
from .._learners.label_ensemble import LabelEnsemble
from .._model.any_input import TakesAnyInput
from .._model.inputs import VIEWS
from .._model.parameters import AUTO, POSITIVE, estimator_class
from .._model.shortlisting import Shortlisting
from .._model.task import Task
from .._sklearn import Interval, StrOptions
from ..metrics._thresholds import OBJECTIVES
from ._roster import Shape, chosen_learners


@estimator_class
class MultixClassifier(TakesAnyInput, LabelEnsemble, Shortlisting):
    """The most accurate model here: a blend of networks, kernels, trees and linear models.

    Each learner scores rows that it did not train on, and those scores decide how much it counts.
    ``X`` is a matrix, views or bags, as the networks take them. A learner that fails is named in
    a warning and left out. If none is left, ``fit`` raises.

    Parameters
    ----------
    learners : "auto" or list
        Names among "kernel", "prototypes", "set_kernel", "linear", "extra_trees", "forest",
        "relevance" and "network", or ``(name, estimator)`` pairs of your own. "auto" takes those
        that suit the data's shape.
    time_budget : float or None
        Seconds for the fit. Cheap learners go first, and each is cut short or skipped to end in
        time. The result then depends on the machine; without a budget, a seed fixes it.
    views : list of int, dict, ColumnTransformer or None
        As in :class:`ColumnBundleClassifier`.
    threshold : float, array-like, dict or {"auto", "f1_micro", "f1_macro", "f1_samples"}
        A label is predicted above this probability. A name tunes it on the held-out scores, and a
        dict or Series goes by label. "auto" is "f1_micro" on a label matrix, and picks the
        likeliest of classes.
    target_type : {"auto", "multiclass", "multilabel", "multiclass-multioutput", "soft"}
        As in :class:`ColumnBundleClassifier`.
    {label_parameters}
    {shortlist_parameter}
    n_jobs : int or None
        Learners fitted at once: in threads, or on the backend of ``joblib.parallel_config``.
    random_state : int, RandomState or None
        Seeds the folds and every learner.
    verbose : int
        1 shows a progress bar over the learners.

    Attributes
    ----------
    leaderboard_ : list of dict
        For each learner, best first: "learner", its "weight" in the blend, its held-out
        "log_loss" for a cell, its "seconds", and its "status".
    classes_, label_names_, target_type_, thresholds_, views_, n_features_in_, feature_names_in_
        As in :class:`ColumnBundleClassifier`.

    Notes
    -----
    "auto" leaves out these learners, where a vocabulary is over 20,000 features:

    - "kernel" on a vocabulary of over 5,000 rows.
    - "prototypes" and "set_kernel" without bags, or beyond 50,000 instances.
    - "linear" for dense, tall data; and, except on a vocabulary, where labels times stored values
      pass about 100 million.
    - "relevance" where it leaves out "linear", on a vocabulary, and for bags.
    - "extra_trees" on a vocabulary, or beyond 30,000 rows.
    - "forest" on a vocabulary, or beyond 10 million cells of ``X``.
    - "network" under 30 rows, or where bags times labels or classes are under 1,000; but never
      where the bags average 10 instances or more.

    The learners run in the order of their names under ``learners``, but "linear" first on a
    vocabulary. There the network has 64 hidden units and at most 12 epochs; on other data of over
    5,000 rows, at most 40. The linear learners hold out five folds, or one on large data. Another
    library's classifier is wrapped in :class:`~sklearn_multix.baselines.BinaryRelevance`.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(random_state=0)
    >>> model = MultixClassifier(learners=["kernel", "linear"], random_state=0).fit(X, Y)
    >>> sorted(entry["learner"] for entry in model.leaderboard_), model.predict(X).shape
    (['kernel', 'linear'], (100, 5))
    """

    learners: Any = field(default="auto", kw_only=False)
    time_budget: float | None = None
    views: Any = None
    threshold: Any = "auto"
    target_type: str = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    _parameter_constraints = {
        "learners": [AUTO, list, tuple],
        "time_budget": [POSITIVE, None],
        "views": VIEWS,
        "threshold": [
            Interval(Real, 0, 1, closed="both"),
            StrOptions({"auto", *OBJECTIVES}),
            Mapping,
            "array-like",
        ],
        "target_type": [StrOptions(TARGET_TYPES)],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    _scales_features = _tunes_auto = True

    def _obstacles(self) -> list[str]:
        """Only the network reads a shortlist."""
        is_able = isinstance(self.learners, str) or list(self.learners) == ["network"]
        return super()._obstacles() + ([] if is_able else ["learners"])

    def _fit_task(self, task: Task) -> None:
        """Making the shortlists counts against the budget."""
        super()._fit_task(replace(task, deadline=self._deadline()) if self.shortlist_ else task)

    def _candidates(self, inputs: Inputs, flat: Inputs, n_columns: int) -> dict[str, Candidate]:
        return chosen_learners(self.learners, Shape.of(inputs, flat, n_columns))
