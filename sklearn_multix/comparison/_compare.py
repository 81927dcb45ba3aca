"""The three ways to compare: on one data set, on several, and as labels are hidden."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import read_label_subset
from .._data.targets import MULTICLASS
from ..datasets import hide_labels
from ..metrics._kinds import CONTINUOUS, SOFT
from ..model_selection._split import make_folds
from ._cache import digest
from ._collections import DatasetComparison, HiddenLabelSweep
from ._estimators import default_estimators, name_estimators
from ._result import Comparison
from ._running import Study, check_data, check_protocol, run_studies
from ._trial import Data


def compare(
    estimators: Any,
    X: Any,
    Y: Any,
    *,
    cv: Any = 5,
    scoring: Any = None,
    threshold: float | str | None = "auto",
    target_type: str = "auto",
    groups: Any = None,
    sample_weight: Any = None,
    n_resamples: int = 0,
    n_jobs: int | None = None,
    cache: Any = None,
    random_state: Any = 0,
    verbose: int = 1,
) -> Comparison:
    """Cross-validate several models on the same folds, scoring the known cells only.

    A model that fails is reported with a warning and in the result, and the others are kept.

    Parameters
    ----------
    estimators : dict, list or None
        Estimators, Pipelines, searches, or names for :func:`make_estimator`. None means
        :func:`default_estimators`. Another library's regressor that cannot take ``Y`` whole is
        fitted once per target, on the rows where that is known.
    X : array-like of length n_samples
        Whatever the estimators take: features, texts or bags.
    Y : array-like or sparse matrix of shape (n_samples, n_labels) or (n_samples,)
        A label matrix of 1, 0 and unknown; classes; or numbers or soft labels, with NaN for
        unknown.
    cv : int, float, splitter or list of (train, test), default=5
        A number of stratified folds, or the share of rows to hold out once. Identical rows stay on
        one side, unless this is a list.
    scoring : str, scorer, list or dict, default=None
        Names go to :func:`~sklearn_multix.metrics.get_scorer`. The first is the one that is
        ranked and tested. By default micro and macro F1, Hamming loss and ROC AUC; for
        classes, accuracy and macro F1; for numbers, aRRMSE, R² and RMSE. Errors are negated.
        Labels too many for a dense matrix get F1, precision at 1 and 5, and nDCG at 5.
        One that gives a value per label, as with ``average=None``, counts as their mean; the
        values are in :meth:`Comparison.per_label`.
    threshold : "auto", float, {"f1_micro", "f1_macro", "f1_samples"} or None, default="auto"
        How scores become labels. "auto" tunes every model's threshold for micro F1, except that a
        model which was given a rule of its own keeps it. A name tunes every model for that score,
        on a fifth of each training fold, before a refit on all of it. A number cuts every model's
        probabilities there. None scores each model's own ``predict``, as does 0.5 for one without
        probabilities.
    target_type : {"auto", "continuous", "soft"}, default="auto"
        "continuous" reads ``Y`` as numbers, and "soft" as probabilities of labels. "auto" means
        soft labels if an estimator is set to take them; otherwise numbers if ``Y`` holds
        fractions, or if the estimators are regressors.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group stay in one fold. Searches and this package's estimators get each
        training fold's groups, for the rows that they hold out themselves.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights the rows in every fit and score.
    n_resamples : int, default=0
        With 0, :meth:`Comparison.intervals` come from the spread of the folds. Otherwise they
        come from this many resamples of the test rows, or of their groups; 200 is enough. Each
        repeats the scoring, but no fit, and no prediction unless the scorer is your own function.
    n_jobs : int, default=None
        Fits run in parallel, on joblib's current backend.
    cache : path, default=None
        A folder that keeps each finished fit's scores, so that a rerun does only what is
        missing or changed. Only their owner can read the files.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds, the resamples, and the estimators that are given by name or by default.
    verbose : int, default=1
        0 hides the progress bar.

    Returns
    -------
    Comparison

    Notes
    -----
    A model has a decision rule of its own if it has a ``threshold``, ``min_labels``, ``max_labels``
    or ``label_recall`` that is set or searched, a chain's ``loss`` other than Hamming's, or a
    wrapper that sets thresholds. A frozen model keeps its rule too.

    Regression is scored against each training fold's means, so predicting the mean gives a
    ``neg_arrmse`` of -1. Soft labels are learned as fractions by the estimators that are set to
    take them, and by networks given by name or by default; the others learn a cell above 0.5 as
    yes. Log loss then joins the default scorers, and "auto" cuts at 0.5. Times are wall-clock
    seconds, and ``fit_time`` covers both fits of a tuned threshold.

    A cached result is reused only if these are unchanged: the data, weights, groups and fold; the
    estimator's parameters; the scorers, threshold, resamples and seed; and the versions of this
    package, of scikit-learn and of each package whose code those hold. Failures are tried again,
    and fitted models are not kept. Fits that cannot be pickled, or that hold a lambda, a script's
    class or other code from no module with a ``__version__``, run uncached with a warning. The
    cache cannot see a file that a model reads, and ``setup`` lists the versions of the calling
    process, not those behind a cached fit.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(n_classes=3, random_state=0)
    >>> result = compare(["br", "pcc"], X, Y, cv=3, scoring="f1_micro", verbose=0)
    >>> result.scores.columns.tolist()
    ['model', 'fold', 'f1_micro', 'fit_time', 'predict_time', 'error']
    """
    data = check_data(X, Y, groups, sample_weight, target_type=target_type, estimators=estimators)
    protocol = check_protocol([data], scoring, threshold, random_state, n_resamples)
    study = _study(estimators, data, cv, protocol.seed)
    return Comparison(*run_studies([study], protocol, n_jobs, cache, verbose))


def compare_datasets(
    estimators: Any,
    datasets: Mapping[str, Any],
    *,
    cv: Any = 5,
    scoring: Any = None,
    threshold: float | str | None = "auto",
    target_type: str = "auto",
    n_resamples: int = 0,
    n_jobs: int | None = None,
    cache: Any = None,
    random_state: Any = 0,
    verbose: int = 1,
) -> DatasetComparison:
    """Run :func:`compare` on several data sets, and rank the models across them.

    Parameters
    ----------
    estimators : dict, list or None
        As in :func:`compare`. None means the default estimators that all the sets share.
    datasets : dict of str to (X, Y), (X, Y, groups) or Bunch
        Independent data sets. A Bunch has ``data`` and ``target``, and may give ``target_type``.
    cv, scoring, threshold, target_type, n_resamples, n_jobs, cache, random_state, verbose
        As in :func:`compare`.

    Returns
    -------
    DatasetComparison

    Notes
    -----
    Folds never count as data sets, and the same data under two names raises. Wilcoxon's test
    leaves out sets on which the two models score alike. It is exact, except with tied gaps on more
    than 14 sets, where it tries 16,384 seeded choices of their signs.
    """
    if not isinstance(datasets, Mapping) or not datasets:
        raise ValueError("datasets must be a dict of name to (X, Y), with at least one entry.")
    checked = {
        str(name): _check_dataset(name, parts, target_type, estimators)
        for name, parts in datasets.items()
    }
    first_seen: dict[str, str] = {}
    for name, data in checked.items():
        if (twin := first_seen.setdefault(digest((data.X, data.y)), name)) != name:
            raise ValueError(
                f"{twin!r} and {name!r} are the same data, and counting it twice would overstate "
                "the evidence. Drop one; to repeat folds, pass a repeated cv."
            )
    protocol = check_protocol(list(checked.values()), scoring, threshold, random_state, n_resamples)
    studies = [_study(estimators, data, cv, protocol.seed) for data in checked.values()]
    shared = [name for name in studies[0].estimators if all(name in s.estimators for s in studies)]
    if not shared:
        raise ValueError("No default estimator suits all these data sets. Pass estimators.")
    studies = [
        s._replace(estimators={name: s.estimators[name] for name in shared}) for s in studies
    ]
    outcomes = run_studies(studies, protocol, n_jobs, cache, verbose)
    return DatasetComparison(dict(zip(checked, outcomes, strict=True)))


def sweep_hidden_labels(
    estimators: Any,
    X: Any,
    Y: Any,
    *,
    fractions: Sequence[float] = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5),
    keep_positive: bool = False,
    cv: Any = 5,
    scoring: Any = None,
    threshold: float | str | None = "auto",
    target_type: str = "auto",
    groups: Any = None,
    sample_weight: Any = None,
    n_resamples: int = 0,
    n_jobs: int | None = None,
    cache: Any = None,
    random_state: Any = 0,
    verbose: int = 1,
) -> HiddenLabelSweep:
    """Run :func:`compare` with a growing share of the training labels hidden.

    The folds and the test labels stay the same throughout, and a larger share hides the same
    cells and more.

    Parameters
    ----------
    estimators, X, Y
        As in :func:`compare`; ``Y`` is a label matrix, or numbers.
    fractions : sequence of float, default=(0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
        The shares of the observed cells to hide.
    keep_positive : bool, default=False
        Spare one positive in each row, as the C2AE paper does.
    cv, scoring, threshold, target_type, groups, sample_weight
        As in :func:`compare`.
    n_resamples, n_jobs, cache, random_state, verbose
        As in :func:`compare`.

    Returns
    -------
    HiddenLabelSweep
    """
    data = check_data(X, Y, groups, sample_weight, target_type=target_type, estimators=estimators)
    if data.kind == MULTICLASS:
        raise ValueError(
            "Only labels or regression targets have cells to hide, but Y is a 1-d "
            "target of classes."
        )
    if sparse.issparse(data.y):
        # A share of all the cells becomes unknown, and sparse labels would have to store each.
        data = replace(data, y=read_label_subset(data.y))
    shares = sorted(set(map(float, fractions)))
    if not shares or not all(0 <= share < 1 for share in shares):
        raise ValueError(f"fractions must be shares from 0 to below 1; got {fractions!r}.")
    protocol = check_protocol([data], scoring, threshold, random_state, n_resamples)
    study = _study(estimators, data, cv, protocol.seed)
    read_as = CONTINUOUS if data.kind == CONTINUOUS else "auto"
    options: dict[str, Any] = {"keep_positive": keep_positive, "target_type": read_as}
    hidden = (hide_labels(data.y, share, protocol.seed, **options) for share in shares)
    studies = [study._replace(data=replace(data, y_fit=y_fit)) for y_fit in hidden]
    outcomes = run_studies(studies, protocol, n_jobs, cache, verbose)
    return HiddenLabelSweep(dict(zip(shares, outcomes, strict=True)))


def _study(estimators: Any, data: Data, cv: Any, seed: int) -> Study:
    kind, y = (data.kind, data.y) if data.shares is None else (SOFT, data.shares)
    if estimators is None:
        read_as = kind if kind in (CONTINUOUS, SOFT) else "auto"
        estimators = default_estimators(data.X, y, target_type=read_as, random_state=seed)
    named = name_estimators(estimators, seed, kind)
    folds = make_folds(cv, data.X, data.y, data.groups, seed)
    if any(np.isin(test, train).any() for train, test in folds):
        raise ValueError("cv tests rows that it also trains on, which would inflate the scores.")
    return Study(named, data, folds, cv)


def _check_dataset(name: str, parts: Any, target_type: str, estimators: Any) -> Data:
    if isinstance(parts, Mapping):
        if parts.get("target_type") in (CONTINUOUS, SOFT):
            target_type = parts["target_type"]
        parts = parts["data"], parts["target"]
    try:
        if not isinstance(parts, tuple | list) or len(parts) not in (2, 3):
            raise ValueError("Pass (X, Y), (X, Y, groups) or a Bunch.")
        return check_data(*parts, target_type=target_type, estimators=estimators)
    except ValueError as error:
        raise ValueError(f"Data set {name!r}: {error}") from error
