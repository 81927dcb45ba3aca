"""Which estimators a comparison runs."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from .._data.targets import MULTILABEL
from ..bags import BagSummary
from ..datasets._preprocessing import count_blanks, holds_bags, matrices, preprocessing_steps
from ..metrics._kinds import CONTINUOUS, SOFT
from ._names import REGRESSOR_ALIASES, make_estimator, titled
from ._targets import read_target

# Beyond this a chain's inference would take most of the comparison's time.
_MOST_LABELS_IN_A_CHAIN = 50


def default_estimators(
    X: Any, Y: Any, *, target_type: str = "auto", random_state: Any = 0
) -> dict[str, Any]:
    """Return the estimators that :func:`compare` runs when it is given none.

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
        multi-instance bundle. Labels too many to hold as a dense matrix get the bundle alone.
    target_type : {"auto", "continuous", "soft"}, default="auto"
        As in :func:`compare`.
    random_state : int, RandomState instance or None, default=0
        Seeds each estimator.

    Returns
    -------
    dict of str to estimator
    """
    kind, y = read_target(Y, target_type)
    models = name_estimators(_default_names(kind, y, holds_bags(X)), random_state, kind)
    if kind == CONTINUOUS:
        models["Ridge"] = RidgeCV(alphas=np.logspace(-3, 5, 17), alpha_per_target=True)
        # Shared trees would otherwise split for the target with the largest unit.
        trees = ExtraTreesRegressor(max_features=1 / 3, random_state=random_state)
        models["Extra trees"] = TransformedTargetRegressor(
            trees, transformer=StandardScaler(), check_inverse=False
        )
    blanks = any(map(count_blanks, matrices(X)))
    for name, model in models.items():
        impute = blanks and not get_tags(model).input_tags.allow_nan
        if steps := preprocessing_steps(model, X, impute=impute):
            models[name] = make_pipeline(*steps.values(), model)
    return models


def _default_names(kind: str, y: Any, bags: bool) -> dict[str, str]:
    for_bags = "MultiInstanceRegressor" if kind == CONTINUOUS else "MultiInstanceCLB"
    names = {for_bags: "miclb"} if bags else {"Column bundle": "clb"}
    if kind == CONTINUOUS or sparse.issparse(y):
        return names
    if kind not in (MULTILABEL, SOFT):
        return names | {"Logistic": "br", "Extra trees": "SketchedForest"}
    if not bags:
        names["C2AE"] = "c2ae"
    if y.shape[1] <= _MOST_LABELS_IN_A_CHAIN:
        names["PCC"] = "pcc"
    return names | {"BR": "br"}


def name_estimators(estimators: Any, random_state: Any, kind: str = "auto") -> dict[str, Any]:
    """Return the estimators by title, with each name replaced by a model for this target."""
    models = titled(estimators)
    for title, name in models.items():
        if isinstance(name, str):
            name = REGRESSOR_ALIASES.get(name.lower(), name) if kind == CONTINUOUS else name
            models[title] = make_seeded(name, random_state)
            if kind == SOFT:
                set_known(models[title], target_type=SOFT)
    return models


def make_seeded(name: str, random_state: Any) -> Any:
    model = make_estimator(name)
    set_known(model, random_state=random_state)
    return model


def set_known(estimator: Any, **params: Any) -> set[str]:
    """Set those parameters that the estimator has, and return their names."""
    known = params.keys() & estimator.get_params().keys()
    estimator.set_params(**{name: params[name] for name in known})
    return known


def _summarise_bags(bags: Any) -> Any:
    """Summarise each bag. Pipelines pickled by release 0.1.0 call this by name."""
    return BagSummary().fit_transform(bags)
