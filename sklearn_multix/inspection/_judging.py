"""A classifier's scores and decisions for labelled rows, from models that did not learn them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._data.labels import label_names, read_label_subset
from .._data.lists import read_lists
from .._data.seen import share_seen
from .._data.targets import MULTICLASS, MULTILABEL
from .._heads import read_targets
from .._heads.soft import as_soft_labels, majority_vote
from .._model.estimator import Estimator, fitted_model
from .._model.routing import group_params, weight_params
from .._sklearn import num_samples, safe_indexing
from .._unwrap import final_estimator, fitted_value, preprocessing, transformed
from ..metrics._kinds import SOFT, declared_kind
from ..metrics._responses import SCORE_METHODS, first_method, fitted_label_names, label_response
from ..model_selection._fitting import check_takes_unknown, fit_on_rows, is_frozen
from ..model_selection._predict import partition
from ..model_selection._split import Fold, with_grouped_searches
from ._stacking import as_logits

# A few rows of any new file repeat training rows by chance.
MOST_SEEN = 0.2


class Judged(NamedTuple):
    """The scores and decisions that a review is based on.

    ``truth`` and ``predicted`` are label matrices, in which classes are one-hot.

    ``names`` are their columns. A row was scored by one of the ``models``.
    """

    truth: np.ndarray
    predicted: np.ndarray
    logits: np.ndarray
    names: np.ndarray
    are_classes: bool
    models: list[Any]
    model_of_row: np.ndarray
    folds: list[Fold]


def judge(estimator: Any, X: Any, y: Any, cv: Any, groups: Any, sample_weight: Any) -> Judged:
    """Score each row with a model that did not learn it. The arguments are those of ``review``."""
    if (kind := declared_kind(estimator)) not in ("auto", MULTILABEL, MULTICLASS, SOFT):
        raise ValueError(f"A review is for labels or one column of classes, not {kind} targets.")
    if isinstance(cv, str) and cv != "auto":
        raise ValueError(f"cv= must be 'auto', None, a number of folds or a splitter; got {cv!r}.")
    if isinstance(cv, str):
        cv = None if is_frozen(estimator) or _are_new(estimator, X) else 5
    y, names = read_lists(y, fitted_label_names(estimator)) or (y, label_names(y))
    classes = None
    if kind == SOFT:
        y = as_soft_labels(y)
        truth = majority_vote(y)
    elif np.ndim(y) == 2:
        y = truth = read_label_subset(y)
    else:
        head, codes = read_targets(y, MULTICLASS)
        own = fitted_value(estimator, "classes_")
        classes = head.classes if own is None else np.union1d(head.classes, own)
        y = head.classes[codes[:, 0]]
        truth = (y[:, None] == classes).astype(np.int8)

    folds, models, model_of_row = [], [estimator], np.zeros(len(truth), dtype=int)
    if cv is not None:
        check_takes_unknown(estimator, truth)
        estimator = with_grouped_searches(estimator, X, groups)
        params = group_params(estimator, groups) | weight_params(estimator, sample_weight)
        folds = partition(cv, X, truth, groups)[0]
        models = [fit_on_rows(estimator, X, y, train, params, names) for train, _ in folds]
        for at, (_, test) in enumerate(folds):
            model_of_row[test] = at
    predicted, logits = np.empty(truth.shape, dtype=np.int8), np.empty(truth.shape)
    for at, model in enumerate(models):
        rows = np.flatnonzero(model_of_row == at)
        some = safe_indexing(X, rows)
        predicted[rows], logits[rows] = (
            _label_answers(model, some, truth.shape[1], names)
            if classes is None
            else _class_answers(model, some, classes)
        )
    known = classes, names, fitted_label_names(models[0]), range(truth.shape[1])
    names = np.array(np.asarray(next(n for n in known if n is not None)).tolist(), dtype=object)
    return Judged(truth, predicted, logits, names, classes is not None, models, model_of_row, folds)


def _are_new(estimator: Any, X: Any) -> bool:
    """Return whether the model is fitted, and can tell that it did not learn from these rows."""
    own = final_estimator(estimator)
    if not isinstance(own, Estimator):
        return False
    try:
        check_is_fitted(own)
    except NotFittedError:
        return False
    model = fitted_model(own)
    # A step such as TargetEncoder gives training rows other values in the fit than afterwards.
    if model.seen is None or (preprocessing(estimator) and num_samples(X) == model.seen["n_rows"]):
        return False
    return share_seen(model.encoder.transform(transformed(estimator, X)), model.seen) <= MOST_SEEN


def _label_answers(model: Any, X: Any, n_labels: int, names: Any) -> tuple[Any, Any]:
    method = first_method(model, SCORE_METHODS)
    predicted, scores = (label_response(model, m, X, n_labels, names) for m in ("predict", method))
    return predicted, as_logits(scores) if method == "predict_proba" else scores


def _class_answers(model: Any, X: Any, classes: np.ndarray) -> tuple[Any, Any]:
    if first_method(model, SCORE_METHODS) == "predict_proba":
        own = model.predict_proba(X)
    else:
        margins = model.decision_function(X)
        own = softmax(margins if margins.ndim == 2 else np.outer(margins, [-0.5, 0.5]), axis=1)
    chances = np.zeros((len(own), len(classes)))
    chances[:, np.searchsorted(classes, model.classes_)] = own
    return np.asarray(model.predict(X))[:, None] == classes, as_logits(chances)
