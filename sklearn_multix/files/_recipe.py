"""The estimator and the preprocessing that suit a file."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from narwhals.dependencies import is_into_dataframe
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import Bunch, get_tags
from sklearn.utils.validation import has_fit_parameter

from ..comparison._estimators import make_seeded, set_known
from ..comparison._names import REGRESSOR_ALIASES
from ..datasets import TextEncoder
from ..datasets._columns import find_columns
from ..datasets._encoder import ImageEncoder
from ..datasets._molecules import MoleculeEncoder
from ..datasets._preprocessing import (
    holds_bags,
    matrices,
    preprocessing_steps,
    string_columns,
    takes_raw,
    text_views,
)
from ..datasets._selector import with_selector
from ..datasets._steps import NumberPreprocessor
from ..metrics._kinds import declared_kind
from ._hierarchy import by_position
from ._raw import images_and_molecules, read_descriptions
from ._targets import LABELS, NUMBERS
from ._training import TrainingFile, log

_ALIASES: dict[str | None, Mapping[str, str]] = {
    "continuous": REGRESSOR_ALIASES,
    "mixed": dict.fromkeys(("clb", "miclb"), "MixedColumnBundle"),
}


@dataclass(frozen=True)
class Recipe:
    """The arguments of :func:`fit_file` that say what to build."""

    params: Mapping[str, Any]
    text_options: Mapping[str, Any]
    random_state: int
    verbose: int
    image_encoder: str | None = None
    label_descriptions: str | Path | None = None

    def estimator(self, model: Any, kind: str | None) -> Any:
        """Build an estimator. A short name means the one of its family that takes this target."""
        if not isinstance(model, str):
            return clone(model)
        return make_seeded(_ALIASES.get(kind, {}).get(model.lower(), model), self.random_state)

    def declared_target(self, models: Iterable[Any]) -> dict[str, str]:
        """Return the ``target_type`` that a regressor among the models implies."""
        kinds = {declared_kind(self.estimator(model, None)) for model in models} & {*NUMBERS}
        return {"target_type": min(kinds)} if kinds else {}

    def default_model(self, dataset: Bunch) -> str:
        """Return the blend's name, or a network's if the target or a parameter needs one."""
        known = self.estimator("multix", dataset.target_type).get_params()
        if dataset.target_type != "mixed" and self.params.keys() <= known.keys():
            return "multix"
        return "miclb" if holds_bags(dataset.data) else "clb"

    def read(self, file: TrainingFile, *, keep_test: bool = False) -> Bunch:
        """Read a first training file, and embed its texts if there is an encoder."""
        if name := self.text_options.get("text_encoder"):
            # A wrong name fails before the file is read.
            log.info(f"Loading {name}")
            encoder = TextEncoder(name, verbose=self.verbose).fit([])
        if bool(file.images) != bool(self.image_encoder):
            raise ValueError(
                "images= and image_encoder= go together. Name the column of paths, and a model "
                "such as image_encoder='facebook/dinov2-small'."
            )
        dataset = file.read(keep_test=keep_test)
        tables = matrices(dataset.data)
        columns = string_columns(tables[0])[0]
        images, molecules = images_and_molecules(tables, columns, file)
        dataset.encoders = dict.fromkeys(molecules, MoleculeEncoder()) | {
            column: ImageEncoder(str(self.image_encoder)) for column in images
        }
        # This fills the cache with a progress bar and every core, which folds would not have.
        for column in columns:
            cells = [cell for table in tables for cell in table[column]]
            if column in images:
                ImageEncoder(str(self.image_encoder), verbose=self.verbose).fit_transform(cells)
            elif name and column not in molecules:
                encoder.transform(cells)
        if self.label_descriptions:
            dataset.descriptions = read_descriptions(self.label_descriptions, dataset)
        return dataset

    def set_params(self, estimator: Any) -> Any:
        if unknown := self.params.keys() - set_known(estimator, **self.params):
            raise ValueError(
                f"{type(estimator).__name__} has no parameter {min(unknown)!r}. It has "
                f"{', '.join(estimator.get_params())}."
            )
        return estimator

    def configure(self, estimator: Any, dataset: Bunch) -> None:
        """Set the parameters. Those that name labels get their positions."""
        name, kind = type(estimator).__name__, dataset.target_type
        if dataset.sample_weight is not None and not has_fit_parameter(estimator, "sample_weight"):
            raise ValueError(f"The file weights its rows, which {name} cannot. Use model='clb'.")
        for key in self.params.keys() & {
            "label_weight",
            "label_recall",
            "min_labels",
            "max_labels",
        }:
            if key != "label_weight" and kind not in LABELS:
                raise ValueError(f"{key}= is for labels, but the target is {kind}.")
            if key not in estimator.get_params():
                raise ValueError(f"{name} does not take {key}=. Use model='multix' or model='clb'.")
        set_known(estimator, verbose=self.verbose)
        self.set_params(estimator)
        for key in ("label_weight", "label_recall"):
            if isinstance(value := self.params.get(key), Mapping):
                at = find_columns([*map(str, dataset.label_names)], value, f"{key}=")
                estimator.set_params(**{key: dict(zip(at, value.values(), strict=True))})

    def pipeline(self, estimator: Any, dataset: Bunch) -> Pipeline:
        """Return a Pipeline that ends in ``estimator``, which is told of the views and target."""
        # A file that streams has not been through ``read``, and keeps its steps in the Pipeline.
        encoders, columns = dataset.get("encoders"), string_columns(matrices(dataset.data)[0])[0]
        texts = [column for column in columns if column not in (encoders or ())]
        if self.text_options and not texts:
            given = min(self.text_options)
            raise ValueError(f"{given}= is for text, and the file has none. Name it with text=.")
        _declare_target(estimator, dataset)
        if dataset.views and estimator.get_params().get("views", False) is None:
            estimator.set_params(views=dataset.views)
        if "descriptions" in dataset:
            set_known(estimator, label_features=dataset.descriptions)
        if encoders is not None and columns and takes_raw(estimator):
            if estimator.encoder is None:
                estimator.set_params(encoder=encoders | dict.fromkeys(texts, self._text_encoder()))
            return Pipeline([("model", estimator)])
        scaled = {
            column: make_pipeline(encoder, NumberPreprocessor(scale=True))
            for column, encoder in (encoders or {}).items()
        }
        # A file to predict may have blanks even if this one has none.
        options = {**self.text_options, "by_column": scaled}
        steps = preprocessing_steps(estimator, dataset.data, impute=True, text_options=options)
        return Pipeline([*steps.items(), ("model", estimator)])

    def _text_encoder(self) -> Any:
        if self.text_options.keys() == {"text_encoder"}:
            return TextEncoder(self.text_options["text_encoder"])
        return [step for _, step in text_views(**{"text_encoder": None, **self.text_options})]

    def build(self, model: Any, dataset: Bunch, file: TrainingFile) -> Pipeline:
        """Return the whole model, not yet fitted. For a table it picks its columns by name."""
        estimator = self.estimator(model, dataset.target_type)
        name = type(estimator).__name__
        bags = holds_bags(dataset.data)
        X = matrices(dataset.data)[0]
        if bags and not get_tags(estimator).input_tags.three_d_array:
            raise ValueError(f"{file.path} holds bags, but {name} takes none. Use model='miclb'.")
        if dataset.hierarchy and not set_known(estimator, hierarchy=by_position(dataset)):
            if file.hierarchy:
                raise ValueError(f"{name} takes no hierarchy. Use model='multix' or model='clb'.")
            effect = "so it may predict a label without its parent"
            warnings.warn(f"{name} takes no hierarchy, {effect}.", stacklevel=2)
        if self.label_descriptions and "label_features" not in estimator.get_params():
            raise ValueError(f"{name} takes no label_descriptions=. Use model='multix'.")
        self.configure(estimator, dataset)
        pipeline = self.pipeline(estimator, dataset)
        if is_into_dataframe(X):
            return with_selector(pipeline, list(X.columns), *string_columns(X), bags=bags)
        return pipeline


def _declare_target(estimator: Any, dataset: Bunch) -> None:
    kind, name, taken = dataset.target_type, type(estimator).__name__, declared_kind(estimator)
    if kind != taken and {kind, taken} & {*NUMBERS}:
        raise ValueError(
            f"{name} cannot learn a {kind} target. Name another model, such as clb, or change "
            "target_type=."
        )
    if kind == "mixed" and estimator.target_types == "auto":
        kinds = dataset.options["target_types"].values()
        estimator.set_params(target_types=dict(zip(dataset.target.columns, kinds, strict=True)))
    if kind == "soft" and not set_known(estimator, target_type=kind):
        raise ValueError(f"{name} cannot learn soft labels. Use model='multix' or model='clb'.")
    if kind == "multiclass-multioutput" and not set_known(estimator, target_type=kind):
        raise ValueError(
            f"The label columns hold classes, which {name} cannot learn together. Use "
            "model='clb', or choose one column with labels=."
        )
