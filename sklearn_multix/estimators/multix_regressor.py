"""The blend of learners from different families, for regression."""

from .._model.parameters import estimator_class
from .._model.regressor import Regressor
from ._blend_base import BlendEstimator


@estimator_class
class MultixRegressor(BlendEstimator, Regressor):
    """The most accurate regressor here: a blend of kernels, trees, networks and linear models.

    Each learner predicts rows that it did not train on, and those predictions decide how much it
    counts for each target. ``X`` is a matrix, views or bags. ``y`` has one or many continuous
    targets, in which NaN is unknown and a string such as "<0.1" is a censored value. A learner that
    fails is named in a warning and left out. If none is left, ``fit`` raises.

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
    "auto" chooses among these learners by the shape of the data. Wide data has over 20,000
    features, as the n-grams of text do.

    - "linear" is ridge regression with a penalty for each target. It always runs.
    - "extra_trees" is one forest for all targets. It is skipped on wide data, and beyond 100,000
      rows.
    - "kernel" is kernel ridge regression with a Matérn 5/2 kernel, whose scale for each feature
      maximises the marginal likelihood. It is skipped on wide data of over 5,000 rows.
    - "boosting" is gradient boosting, which stops early for each target. It is skipped on wide
      data, below 30 rows, and beyond 200 targets.
    - "network" is a Column Bundle. It is skipped below 30 rows, unless they are bags that average
      10 instances or more.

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
