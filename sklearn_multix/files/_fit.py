"""Training a model on a file."""

import copy
import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.utils import Bunch

from .._data.labels import with_names
from .._model.routing import group_params, weight_params
from .._unwrap import final_estimator, fitted_value, transformed
from ..comparison._estimators import set_known
from ..datasets._columns import as_list
from ..datasets._source import rereadable
from ._core import outermost_own
from ._guarantee import check_goals, guaranteed, report
from ._model import FileModel
from ._recipe import Recipe
from ._schema import PathLike, schema_of
from ._streaming.fitting import draw_sample, fit_streaming, sample_if_too_large
from ._training import TrainingFile, log


def fit_file(
    path: PathLike,
    model: Any = None,
    *,
    params: Mapping[str, Any] = {},
    text_options: Mapping[str, Any] = {},
    images: str | Sequence[str] = (),
    image_encoder: str | None = None,
    bag_files: str | None = None,
    label_descriptions: str | Path | None = None,
    groups: str | None = None,
    hierarchy: str | Path | None = None,
    corrections: str | Path | Sequence[str | Path] = (),
    guarantee: Mapping[str, Any] = {},
    warm_start: FileModel | None = None,
    stream: bool | None = None,
    temp_folder: PathLike = ".",
    random_state: int = 0,
    verbose: int = 0,
    **options: Any,
) -> FileModel:
    """Train a model on a data file, with the preprocessing that its columns need.

    The file's views and weights are used. Its marked test rows, and rows without a class, are
    left out.

    Parameters
    ----------
    path : str or path
        Any file that :func:`~sklearn_multix.datasets.load` reads.
    model : str or estimator, default=None
        A name that :func:`~sklearn_multix.comparison.make_estimator` knows, or an estimator to
        clone. The default is the blend; but it is the column bundle to stream, for mixed targets,
        or if ``params`` are a network's.
    params : dict, default={}
        Parameters of the estimator.
    text_options : dict, default={}
        Keywords of :func:`~sklearn_multix.datasets.make_preprocessor`. ``text_encoder`` is a
        name or a folder.
    images : str or list of str, default=()
        Columns that hold paths to images. Relative paths start at the table's folder.
    image_encoder : str, default=None
        The name or folder of the model that reads them; see
        :class:`~sklearn_multix.datasets.ImageEncoder`. ``params={"fine_tune": True}`` trains it,
        or a text encoder.
    bag_files : str, default=None
        A column that holds the path of each bag's file, as :func:`~sklearn_multix.bags.from_files`
        reads them. No other column is then a feature.
    label_descriptions : str or path, default=None
        A CSV file with a ``label,description`` line for some labels. It may add tags that no row
        has.
    groups : str, default=None
        A column of a table or an ARFF file. Rows with one value are held out together, and the
        column is no feature.
    hierarchy : str or path, default=None
        A CSV file with a ``child,parent`` line for each link. By default the data file's own
        hierarchy applies, which "none" prevents.
    corrections : path or list of paths, default=()
        Sheets of suspect labels from :func:`review_file`, whose decisions change the labels that
        are learned. Later sheets prevail, and the data file stays as it is.
    guarantee : dict, default={}
        Keywords of :class:`~sklearn_multix.model_selection.GuaranteedLabels`, such as
        ``{"recall": 0.9}``, to prove on held-out rows.
    warm_start : FileModel, default=None
        A network to train further, with its preprocessing fixed. It is copied, not changed.
    stream : bool, default=None
        Whether to train a network a chunk at a time, in memory that does not grow with the rows.
        By default it does if the file would not fit.
    temp_folder : str or path, default="."
        Where streaming keeps the shuffled rows, which take about the unpacked file's size.
    random_state : int, default=0
        Seeds a model that is given by name, the shuffle, and a guarantee's held-out rows.
    verbose : int, default=0
        Shows the estimator's progress. The other steps go to the logger ``sklearn_multix.files``.
    **options
        Keywords of :func:`~sklearn_multix.datasets.load`, such as ``labels``.

    Returns
    -------
    FileModel
    """
    # The schema holds these as JSON, which gives back a tuple as a list and a path as a string.
    text_options = json.loads(json.dumps(dict(text_options), default=os.fspath))
    recipe = Recipe(params, text_options, random_state, verbose, image_encoder, label_descriptions)
    _check_combination(params, guarantee, warm_start, stream)
    with rereadable(Path(path).expanduser()) as readable:
        training_file = partial(TrainingFile, readable, corrections=corrections)
        if warm_start:
            file = training_file(options, groups, hierarchy, warm_start.schema)
            result = _train_further(copy.deepcopy(warm_start), model, file, recipe)
        else:
            options = recipe.declared_target([] if model is None else [model]) | options
            paths = as_list(images), bag_files
            file, sample = training_file(options, groups, hierarchy, None, *paths), None
            if stream or (stream is None and not guarantee):
                sample = (draw_sample if stream else sample_if_too_large)(model, file, recipe)
            if sample:
                pipeline, dataset = fit_streaming(model, sample, recipe, Path(temp_folder))
            else:
                pipeline, dataset = _train(model, file, recipe, guarantee)
            schema = schema_of(dataset, file.path, options, text_options)
            result = FileModel(pipeline, file.recorded_in(schema, dataset))
    set_known(result.estimator, verbose=params.get("verbose", 0))
    return result


def _check_combination(
    params: Mapping[str, Any], goals: Mapping[str, Any], warm_start: Any, stream: bool | None
) -> None:
    if stream and warm_start:
        raise ValueError("Streaming trains a new model. Leave out warm_start, or update the model.")
    if not goals:
        return
    check_goals(goals)
    if deciding := params.keys() & {"threshold", "min_labels", "max_labels"}:
        raise ValueError(f"A guarantee makes its own decisions. Leave out {min(deciding)}=.")
    if stream or warm_start:
        raise ValueError(
            "A guarantee needs a new model that is fitted in memory. Fit without it, and then use "
            "the guarantee command, or guarantee_on_file, on a file of other rows."
        )


def _train(
    model: Any, file: TrainingFile, recipe: Recipe, goals: Mapping[str, Any]
) -> tuple[Any, Bunch]:
    dataset = recipe.read(file)
    model = recipe.build(recipe.default_model(dataset) if model is None else model, dataset, file)
    if goals:
        model = guaranteed(model, dataset, {"random_state": recipe.random_state, **goals})
    _fit(model, dataset.data, dataset, dataset.label_names, "Fitting")
    if goals:
        report(model)
    return model, dataset


def _train_further(model: FileModel, wanted: Any, file: TrainingFile, recipe: Recipe) -> FileModel:
    network, kind = outermost_own(model.model), model.schema.target_type
    if network is not model.estimator or "warm_start" not in network.get_params():
        raise ValueError(
            f"A {type(network or model.estimator).__name__} cannot be trained further; only the "
            "networks, such as model='clb', can. Leave out warm_start, or update the model."
        )
    if wanted is not None and type(recipe.estimator(wanted, kind)) is not type(network):
        raise ValueError(f"The model is a {model.name}, not {wanted}. Leave out model=.")
    earlier = model.schema.text_options
    fixed = [key for key, value in recipe.text_options.items() if earlier.get(key, ()) != value]
    fixed += ["hierarchy"] * bool(file.hierarchy) + [*recipe.params.keys() & {"label_recall"}]
    if fixed:
        raise ValueError(
            f"A model keeps its vocabulary, hierarchy and label recall, so {fixed[0]}= is fixed. "
            "Leave out warm_start to train a new model."
        )
    dataset = file.read()
    recipe.configure(network.set_params(random_state=recipe.random_state), dataset)
    X, names = transformed(model.model, dataset.data), fitted_value(network, "label_names_")
    _fit(network.set_params(warm_start=True), X, dataset, names, "Going on with")
    # Else a later fit would keep the weights, while the preprocessing changed under them.
    network.set_params(warm_start=False)
    return FileModel(model.model, file.recorded_in(model.schema, dataset))


def _fit(model: Any, X: Any, dataset: Bunch, names: Any, verb: str) -> None:
    size = f"{dataset.target.shape[0]:,} {'bags' if isinstance(dataset.data, list) else 'rows'}"
    log.info(f"{verb} {type(final_estimator(model)).__name__} on {size}")
    params = weight_params(model, dataset.sample_weight) | group_params(model, dataset.groups)
    model.fit(X, with_names(dataset.target, names), **params)
