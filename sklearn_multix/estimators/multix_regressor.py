"""The blend of learners from different families, for numbers."""

from .._model.parameters import estimator_class
from .._model.regressor import Regressor
from ._blend_base import BlendEstimator


@estimator_class
class MultixRegressor(BlendEstimator, Regressor):
    """The most accurate regressor here: a blend of kernels, trees, networks and linear models.

    Each learner predicts rows that it did not train on, and those predictions decide how much it
    counts for each target. ``X`` is a matrix, views or bags. ``y`` is one or many numbers a row,
    of which NaN is unknown. A learner that fails is named in a warning and left out. If none is
    left, ``fit`` raises.

    Parameters
    ----------
    learners : "auto" or list
        Names among "linear", "extra_trees", "kernel", "boosting" and "network", or
        ``(name, regressor)`` pairs of your own, which learn each target from its known rows.
        "auto" takes those that suit the data's shape, and drops any that do not repay their size.
    time_budget : float or None
        Seconds for the fit. Cheap learners go first, and each is cut short or skipped to end in
        time. The result then depends on the machine; without a budget, a seed fixes it.
    {encoder_parameters}
    views : list of int, dict, ColumnTransformer or None
        As in :class:`ColumnBundleClassifier`.
    {label_weight}
    n_jobs : int or None
        Learners fitted at once: in threads, or on the backend of ``joblib.parallel_config``.
    random_state : int, RandomState or None
        Seeds the folds and every learner.
    verbose : int
        1 shows each stage as it runs, and then the leaderboard and the held-out score.

    Attributes
    ----------
    leaderboard_ : list of dict
        For each learner, best first: "learner", its mean "weight" in the blend, its "rrmse" (the
        held-out RMSE over the target's standard deviation, averaged over the targets), its
        "seconds", and its "status".
    label_names_, views_, n_features_in_, feature_names_in_
        As in :class:`ColumnBundleRegressor`.

    Notes
    -----
    The learners, their held-out rows, and where "auto" leaves them out. A vocabulary is over 20,000
    features.

    - "linear" is ridge with a penalty for each target. It leaves out each group, or one fold on
      large data, and always runs.
    - "extra_trees" fits all targets, and scores out of bag. Not on a vocabulary, or beyond 100,000
      rows.
    - "kernel" is Matérn 5/2 kernel ridge with a relevance for each feature, by marginal likelihood,
      and a kernel for each of up to 16 targets. It leaves out each group. Not on a vocabulary of
      over 5,000 rows.
    - "boosting" fits all targets, and each stops on its own. It holds out five folds, or one beyond
      10,000 rows. Not on a vocabulary, under 30 rows, or beyond 200 targets.
    - "network" is a Column Bundle, scored on its members' validation rows. Not under 30 rows,
      unless they are bags that average 10 instances or more.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> Y = np.column_stack([np.sin(X[:, 0]), 10 * X[:, 1]])
    >>> Y[::3, 1] = np.nan
    >>> model = MultixRegressor(learners=["kernel", "linear"], random_state=0).fit(X, Y)
    >>> mean, std = model.predict([[1, 0.5]], return_std=True)
    >>> mean.round(1).tolist(), std.shape
    ([[0.8, 5.0]], (1, 2))
    """
