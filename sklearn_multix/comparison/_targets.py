"""What a comparison is about: classes, a label matrix, soft labels, or numbers."""

import math
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._data.labels import UNKNOWN, NotALabelError
from .._data.sparse_labels import as_sparse_labels, is_extreme
from .._data.targets import MULTILABEL
from .._heads import read_targets
from .._heads.soft import as_soft_labels
from ..metrics._kinds import (
    CONTINUOUS,
    MIXED,
    SOFT,
    as_measurements,
    declared_kind,
    holds_fractions,
)
from ._names import REGRESSOR_ALIASES, make_estimator, titled


def read_target(Y: Any, target_type: str, estimators: Any = None) -> tuple[str, Any]:
    """Return the kind of target, and ``Y`` as the models get it: CSR for very many labels."""
    if target_type not in ("auto", CONTINUOUS, SOFT):
        raise ValueError(
            f"target_type must be 'auto', {CONTINUOUS!r} or {SOFT!r}; got {target_type!r}. Mixed "
            "targets have no common score: use sklearn.model_selection.cross_validate."
        )
    takers = _declared_kinds(estimators)
    if MIXED in takers:
        raise ValueError(
            f"{takers[MIXED]} takes mixed targets, but a comparison is on classes, labels or "
            "numbers. Use sklearn.model_selection.cross_validate."
        )
    if target_type == SOFT or (target_type == "auto" and SOFT in takers):
        if CONTINUOUS in takers:
            raise ValueError(
                f"Y holds soft labels, but {takers[CONTINUOUS]} is a regressor. Use classifiers."
            )
        y = as_soft_labels(Y)
        _check_some_known(np.isnan(y))
        return SOFT, y
    classifiers = [name for kind, name in takers.items() if kind != CONTINUOUS]
    are_numbers = target_type == CONTINUOUS or (takers and not classifiers)
    if not are_numbers and is_extreme(Y):
        return MULTILABEL, as_sparse_labels(Y)
    if are_numbers or holds_fractions(Y):
        if classifiers:
            raise ValueError(
                f"Y holds numbers, but {classifiers[0]} is no regressor. Compare regressors, "
                f"turn Y into classes or a label matrix, or pass target_type={SOFT!r} if it holds "
                "probabilities."
            )
        y = as_measurements(Y)[0]
        _check_some_known(np.isnan(y))
        return CONTINUOUS, y
    try:
        head, codes = read_targets(Y)
    except NotALabelError as error:
        raise NotALabelError(f"{error} For numbers, pass target_type={CONTINUOUS!r}.") from None
    _check_some_known(codes == UNKNOWN)
    return head.kind, codes if head.kind == MULTILABEL else head.classes[codes[:, 0]]


def describe_target(kind: str, y: Any, *, soft: bool) -> str:
    if kind not in (MULTILABEL, CONTINUOUS):
        return f"{len(y):,} rows, {len(np.unique(y))} classes"
    noun, unknown = ("label", y == UNKNOWN) if kind == MULTILABEL else ("target", np.isnan(y))
    count, noun = math.prod(y.shape[1:]), "soft " * soft + noun
    share = unknown.sum() / (y.shape[0] * count)
    return f"{y.shape[0]:,} rows, {count:,} {noun}{'s' * (count > 1)}, {share:.0%} unknown"


def _check_some_known(unknown: np.ndarray) -> None:
    if unknown.all():
        raise ValueError("Every cell of Y is unknown, so there is nothing to compare on.")


def _declared_kinds(estimators: Any) -> dict[str, str]:
    """Return the first model that declares each kind of target. A name such as "clb" suits any."""
    takers: dict[str, str] = {}
    for model in () if estimators is None else titled(estimators).values():
        if isinstance(model, str) and model.lower() not in REGRESSOR_ALIASES:
            model = make_estimator(model)
        if (kind := declared_kind(model)) != "auto" or isinstance(model, BaseEstimator):
            takers.setdefault(kind, type(model).__name__)
    return takers
