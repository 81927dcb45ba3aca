"""The blend of learners from different families."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._model.classifier import Classifier
from .._model.decision import DecisionOptions
from .._model.parameters import estimator_class
from .._model.targets import TargetOptions
from ._blend_base import BlendEstimator


@estimator_class
class MultixClassifier(BlendEstimator, Classifier):
    """The most accurate model here: a blend of networks, kernels, trees and linear models.

    Each learner scores rows that it did not train on, and those scores decide how much it counts.
    ``X`` is a matrix, views or bags, as the networks take them. A learner that fails is named in
    a warning and left out. If none is left, ``fit`` raises.

    Parameters
    ----------
    learners : "auto" or list
        Names among "kernel", "prototypes", "set_kernel", "linear", "extra_trees", "forest",
        "relevance" and "network", or ``(name, estimator)`` pairs of your own. "auto" tries all that
        can read the data, and keeps those whose gain justifies their time and size.
    time_budget : float or None
        Seconds for the fit. Cheap learners go first, and each is cut short or skipped to end in
        time. The result then depends on the machine; without a budget, a seed fixes it.
    {encoder_parameters}
    {label_features}
    views : list of int, dict, ColumnTransformer or None
        As in :class:`ColumnBundleClassifier`.
    threshold : float, array-like, dict or {"auto", "f1_micro", "f1_macro", "f1_samples"}
        A label is predicted above this probability. The name of a metric tunes the threshold for
        it on held-out rows, and a dict or Series gives each label its own. For a label matrix,
        "auto" means "f1_micro". For classes, it predicts the likeliest one.
    target_type : {"auto", "multiclass", "multilabel", "multiclass-multioutput", "soft"}
        As in :class:`ColumnBundleClassifier`.
    {label_parameters}
    {shortlist_parameter}
    n_jobs : int or None
        Learners fitted at once: in threads, or on the backend of ``joblib.parallel_config``.
    random_state : int, RandomState or None
        Seeds the folds and every learner.
    verbose : int
        1 shows each stage as it runs, and then the leaderboard and the held-out score.

    Attributes
    ----------
    leaderboard_ : list of dict
        For each learner, best first: "learner", its "weight" in the blend, its held-out
        "log_loss" for a cell, its "seconds", and its "status".
    classes_, label_names_, target_type_, thresholds_, views_, n_features_in_, feature_names_in_
        As in :class:`ColumnBundleClassifier`.

    Notes
    -----
    Under "auto", a learner that would be slow on data of this size first gets a trial: one fold,
    one member, eight trees or 300 landmarks. It is finished only if the trial lowers the blend's
    held-out loss by enough. The expected times follow from the data's shape, so the choice is the
    same on every machine. Learners that you name are always finished.

    "prototypes" and "set_kernel" need bags, of up to 50,000 instances in all. "relevance" is for a
    matrix that is mostly zeros or wider than tall. "network" needs 30 rows; it always runs on views
    and on bags that average 10 instances or more. An ``encoder`` that trains adds a network of its
    own, called "encoder". Another library's classifier is wrapped in
    :class:`~sklearn_multix.baselines.BinaryRelevance`.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(random_state=0)
    >>> model = MultixClassifier(learners=["kernel", "linear"], random_state=0).fit(X, Y)
    >>> sorted(entry["learner"] for entry in model.leaderboard_), model.predict(X).shape
    (['kernel', 'linear'], (100, 5))
    """

    label_features: Any = "auto"
    target_type: str = "auto"
    hierarchy: Mapping[Any, Any] | None = None
    label_recall: Any = None
    shortlist: int | str | None = "auto"
    threshold: Any = "auto"
    min_labels: int | None = None
    max_labels: int | None = None
    sparse_output: bool = False

    def instance_scores(self, X: Any) -> list[np.ndarray]:
        """Return which instances carry which label: the probabilities of each, alone in a bag.

        Parameters
        ----------
        X : sequence of bags
            As in :meth:`fit`.

        Returns
        -------
        list of ndarray of shape (n_instances, n_outputs)
            As in :meth:`MultiInstanceCLB.instance_scores`. They rank a bag's instances, but are
            not calibrated.
        """
        model = self._current
        if (bags := model.encoder.transform(X)).offsets is None:
            raise ValueError("instance_scores needs a model that was fitted on bags.")
        return np.split(model.scores(bags.one_instance_a_bag()), bags.offsets[1:-1])

    def _target_options(self) -> TargetOptions:
        # Only the network scores a row's candidates.
        is_able = isinstance(self.learners, str) or list(self.learners) == ["network"]
        also_dense = () if is_able else ("learners",)
        return replace(super()._target_options(), weighs_cells=True, also_dense=also_dense)

    def _decision_options(self) -> DecisionOptions:
        return replace(super()._decision_options(), tunes_auto=True, is_calibrated=True)
