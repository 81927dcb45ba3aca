"""Comparing models on a file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._data.labels import with_names
from .._unwrap import final_estimator
from ..comparison import Comparison, compare, default_estimators
from ..comparison._estimators import set_known
from ..datasets._columns import as_list
from ._hierarchy import by_position, scorer
from ._recipe import Recipe
from ._schema import PathLike
from ._training import TrainingFile

_OF_COMPARE = ("threshold", "n_resamples", "n_jobs", "cache")


def compare_on_file(
    path: PathLike,
    models: Sequence[str] = (),
    *,
    params: Mapping[str, Any] = {},
    text_options: Mapping[str, Any] = {},
    images: str | Sequence[str] = (),
    image_encoder: str | None = None,
    bag_files: str | None = None,
    label_descriptions: str | Path | None = None,
    groups: str | None = None,
    hierarchy: str | Path | None = None,
    cv: Any = 5,
    scoring: Sequence[str] = (),
    random_state: int = 0,
    verbose: int = 0,
    **options: Any,
) -> Comparison:
    """Cross-validate models on a data file, each with the preprocessing of :func:`fit_file`.

    Parameters
    ----------
    path : str or path
        Any file that :func:`~sklearn_multix.datasets.load` reads.
    models : list of str, default=()
        Names of estimators. By default they are chosen by the data.
    params : dict, default={}
        Parameters, which are set on every model that has them.
    text_options, images, image_encoder, bag_files, label_descriptions
        As in :func:`fit_file`.
    groups, hierarchy, random_state, verbose
        As in :func:`fit_file`.
    cv : int, float, splitter or "file", default=5
        As in :func:`~sklearn_multix.compare`, without the file's marked test rows. "file" tests
        on those instead.
    scoring : list of str, default=()
        Names of scorers.
    **options
        ``threshold``, ``n_resamples``, ``n_jobs`` and ``cache`` go to
        :func:`~sklearn_multix.compare`, and the rest to :func:`~sklearn_multix.datasets.load`.

    Returns
    -------
    Comparison
    """
    if params.get("warm_start"):
        raise ValueError("compare trains new models in every fold, so warm_start is only for fit.")
    if isinstance(cv, str) and cv != "file":
        raise ValueError(f"cv= must be a number of folds, a share or 'file'; got {cv!r}.")
    protocol = {key: options.pop(key) for key in _OF_COMPARE if key in options}
    recipe = Recipe(params, text_options, random_state, verbose, image_encoder, label_descriptions)
    options, paths = recipe.declared_target(models) | options, (as_list(images), bag_files)
    file = TrainingFile(Path(path), options, groups, hierarchy, None, *paths)
    dataset = recipe.read(file, keep_test=cv == "file")
    if dataset.target_type in ("multiclass-multioutput", "mixed"):
        held = "mixed targets" if dataset.target_type == "mixed" else "classes"
        raise ValueError(
            f"The label columns of {path} hold {held}, which have no common score. Compare on one "
            f"of them, such as labels={dataset.label_names[0]!r}, and drop the others."
        )
    if cv == "file":
        if dataset.is_test is None:
            raise ValueError(f"{path} marks no test rows. Give cv= a number of folds.")
        cv = [(np.flatnonzero(~dataset.is_test), np.flatnonzero(dataset.is_test))]
    kind = dataset.target_type if dataset.target_type in ("continuous", "soft") else "auto"
    return compare(
        _pipelines(models, dataset, kind, recipe),
        dataset.data,
        with_names(dataset.target, dataset.label_names),
        cv=cv,
        scoring=[scorer(name, by_position(dataset)) for name in scoring] or None,
        target_type=kind,
        groups=dataset.groups,
        sample_weight=dataset.sample_weight,
        random_state=random_state,
        verbose=verbose,
        **protocol,
    )


def _pipelines(names: Sequence[str], dataset: Bunch, kind: str, recipe: Recipe) -> dict[str, Any]:
    models = {name: recipe.estimator(name, kind) for name in names}
    X, y, seed = dataset.data, dataset.target, recipe.random_state
    models = models or default_estimators(X, y, target_type=kind, random_state=seed)
    chosen = {"random_state": seed, "hierarchy": by_position(dataset)}
    pipelines, unused = {}, set(recipe.params)
    for name, model in models.items():
        estimator = final_estimator(model)
        unused -= set_known(estimator, **chosen | dict(recipe.params))
        # compare gives a model that takes no soft labels their majority vote.
        votes = kind == "soft" and "target_type" not in estimator.get_params()
        taken = Bunch(**dataset | {"target_type": "multilabel"}) if votes else dataset
        pipelines[name] = recipe.pipeline(estimator, taken)
    if unused:
        raise ValueError(f"None of the models has the parameter {min(unused)!r}.")
    return pipelines
