"""Which estimators a comparison runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from .._data.targets import MULTILABEL
from .._unwrap import layers
from ..bags import BagSummary
from ..datasets._preprocessing import count_blanks, holds_bags, matrices, preprocessing_steps
from ..metrics._kinds import CONTINUOUS, SOFT
from ._names import REGRESSOR_ALIASES, make_estimator
from ._targets import read_target

# Beyond this a chain's inference would take most of the comparison's time.
_MOST_LABELS_IN_A_CHAIN = 50


def default_estimators(
    X: Any, Y: Any, *, target_type: str = "auto", random_state: Any = 0
) -> dict[str, Any]:
    """The estimators that :func:`compare` runs when it is given none.

    Parameters
    ----------
    X : array-like of length n_samples
        Features, raw texts, or bags of either. Texts, and a table with text, get
        :func:`~sklearn_multix.datasets.make_preprocessor`; so do categories and NaN, for a model
        that needs it.
        For the classical models, dense features are standardised, and bags go through
        :class:`~sklearn_multix.bags.BagSummary`.
    Y : array-like of shape (n_samples, n_labels) or (n_samples,)
        A label matrix gets the column bundle, C2AE, a classifier chain (up to 50 labels) and
        binary relevance; classes get the column bundle, logistic regression and extra trees.
        Numbers get the column bundle, ridge and extra trees. On bags the only network is the
        multi-instance bundle. Labels so many that they need a shortlist get the bundle alone.
    target_type : {"auto", "continuous", "soft"}, default="auto"
        As in :func:`compare`.
    random_state : int, RandomState instance or None, default=0
        Seeds each estimator.

    Returns
    -------
    dict of str to estimator
    """
    kind, y = read_target(Y, target_type)
    if kind == CONTINUOUS:
        models = _regressors(holds_bags(X), random_state)
    elif sparse.issparse(y):
        models = name_estimators(_bundle(holds_bags(X)), random_state)
    else:
        labels = y.shape[1] if kind in (MULTILABEL, SOFT) else 0
        models = _classifiers(labels, holds_bags(X), random_state, kind)
    blanks = any(map(count_blanks, matrices(X)))
    for name, model in models.items():
        impute = blanks and not get_tags(model).input_tags.allow_nan
        if steps := preprocessing_steps(model, X, impute=impute):
            models[name] = make_pipeline(*steps.values(), model)
    return models


def _regressors(bags: bool, random_state: Any) -> dict[str, Any]:
    names = {"MultiInstanceRegressor": "miclb"} if bags else {"Column bundle": "clb"}
    # Shared trees would otherwise split for the target with the largest unit.
    trees = TransformedTargetRegressor(
        ExtraTreesRegressor(max_features=1 / 3, random_state=random_state),
        transformer=StandardScaler(),
        check_inverse=False,
    )
    return name_estimators(names, random_state, CONTINUOUS) | {
        "Ridge": RidgeCV(alphas=np.logspace(-3, 5, 17), alpha_per_target=True),
        "Extra trees": trees,
    }


def _bundle(bags: bool) -> dict[str, str]:
    return {"MultiInstanceCLB": "miclb"} if bags else {"Column bundle": "clb"}


def _classifiers(labels: int, bags: bool, random_state: Any, kind: str) -> dict[str, Any]:
    names = _bundle(bags)
    if labels and not bags:
        names["C2AE"] = "c2ae"
    if labels and labels <= _MOST_LABELS_IN_A_CHAIN:
        names["PCC"] = "pcc"
    models = name_estimators(names | {"BR" if labels else "Logistic": "br"}, random_state, kind)
    if not labels:
        models["Extra trees"] = make_estimator("SketchedForest", random_state=random_state)
    return models


def name_estimators(estimators: Any, random_state: Any, kind: str = "auto") -> dict[str, Any]:
    """A dict, a list or a single one of estimators and names, as a dict of estimators."""
    if isinstance(estimators, Mapping):
        pairs = [(str(name), model) for name, model in estimators.items()]
    else:
        listed = estimators if isinstance(estimators, list | tuple) else [estimators]
        pairs = [(_title(model), model) for model in listed]
    if not pairs:
        raise ValueError("There are no estimators to compare. Pass None for the default ones.")
    named = {}
    for name, model in pairs:
        if name in named:
            raise ValueError(f"Two estimators are called {name!r}. Name them in a dict.")
        if not isinstance(model, str) and (isinstance(model, type) or not hasattr(model, "fit")):
            raise TypeError(
                f"{name!r} is not an estimator instance or a name. The arguments are "
                "(estimators, X, Y), with None for the default estimators."
            )
        if kind == CONTINUOUS and isinstance(model, str):
            model = REGRESSOR_ALIASES.get(model.lower(), model)
        named[name] = make_seeded(model, random_state) if isinstance(model, str) else model
        if kind == SOFT and isinstance(model, str):
            set_known(named[name], target_type=SOFT)
    return named


def make_seeded(name: str, random_state: Any) -> Any:
    model = make_estimator(name)
    set_known(model, random_state=random_state)
    return model


def set_known(estimator: Any, **params: Any) -> set[str]:
    """Set those parameters that the estimator has, and return their names."""
    known = params.keys() & estimator.get_params().keys()
    estimator.set_params(**{name: params[name] for name in known})
    return known


def _title(model: Any) -> str:
    inner = next(layer for layer in layers(model) if not isinstance(layer, Pipeline))
    return model if isinstance(model, str) else type(inner).__name__


def _summarise_bags(bags: Any) -> Any:
    """Pipelines pickled by release 0.1.0 call this by name."""
    return BagSummary().fit_transform(bags)
