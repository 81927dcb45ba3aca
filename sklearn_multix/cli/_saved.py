"""A saved model: how to read another file as its training file was read, and how it decides."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from inspect import signature
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from .._data.targets import MULTILABEL
from .._io.saving import read_model
from .._model.classifier import Classifier
from .._model.label_options import LabelOptions
from .._model.regressor import PredictsNumbers
from .._optional import require
from .._unwrap import final_estimator, layers, preprocessing, shortlisted
from ..datasets._columns import listed
from ..datasets._like import as_like
from ..datasets._load import load_chunks, load_for_models
from ..datasets._preprocessing import matrices, string_columns
from ..datasets._selector import with_selector
from ..datasets._source import DECLARED, without_compression
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT
from ..metrics._responses import label_response
from ..metrics._thresholds import OBJECTIVES, check_thresholds
from ..model_selection import GuaranteedLabels
from ._files import TABLES, check_no_training_file, file_format, known_rows, view_widths
from ._hierarchy import add_implied_labels
from ._keywords import BOUNDS, flag, given
from ._notes import complete_notes, first_step, fitted, is_vectoriser

# A chunk's rows, at most; and its cells, counting features or labels.
_CHUNK_ROWS, _CHUNK_CELLS = 5000, 2**22
_KINDS = ("text", "categories", "smiles")
_NO_THRESHOLD = "--threshold is for labels, or two classes, and the model has more. Leave it out."


@dataclass
class SavedModel:
    """``cut`` is a threshold for a model of another library, which has no parameter for it."""

    model: Any
    notes: dict[str, Any]
    cut: float | None = None

    @classmethod
    def open(
        cls, path: Path, trusted: Sequence[str] = (), output: Path | None = None
    ) -> "SavedModel":
        model, notes = read_model(path, trusted)
        check_no_training_file(output, notes)
        if "like" not in notes and notes.get("container") == "frame":
            # A table's model in format 1 takes only the very DataFrame that it was fitted on.
            columns = notes["feature_names"], notes["text"], notes["categories"]
            model = with_selector(model, *columns, bags=notes["bags"])
        return cls(model, complete_notes(model, notes))

    @property
    def name(self) -> str:
        return type(final_estimator(self.model)).__name__

    @property
    def like(self) -> dict[str, Any]:
        return self.notes["like"]

    @property
    def kind(self) -> str | None:
        """The type of target; None for a classifier of another library."""
        return self.like["target_type"]

    @property
    def guarantee(self) -> GuaranteedLabels | None:
        return next((m for m in layers(self.model) if isinstance(m, GuaranteedLabels)), None)

    @property
    def decider(self) -> Any:
        """The outermost classifier of this package, if there is one."""
        return next((m for m in layers(self.model) if isinstance(m, Classifier)), None)

    @property
    def reviews(self) -> bool:
        """Whether a decision may be -1, for a person to settle."""
        return self.guarantee is not None and len(self.guarantee._goals) == 2

    def without_guarantee(self) -> Any:
        return _unguaranteed(self.model)

    def label_names(self, count: int) -> list[str]:
        names = as_like(self.like).label_names
        if not self.notes.get("unnamed_labels"):
            return [str(name) for name in names]
        return ["label"] if count == 1 else [f"label_{index}" for index in range(count)]

    def read(self, file: Path, options: dict[str, Any]) -> Bunch:
        """The file with the labels of training, and its ``data`` as the model takes it."""
        dataset = self.read_any(file, options)
        if dataset.target is None or not known_rows(dataset.target).any():
            raise ValueError(
                f"{file} holds none of the model's labels. Say where they are with labels=."
            )
        return dataset

    def read_any(self, file: Path, options: dict[str, Any]) -> Bunch:
        """As ``read``, but the file need not have a known label."""
        return self._as_in_training(file, load_for_models(file, **self._options(file, options)))

    def read_features(self, file: Path, options: dict[str, Any]) -> Bunch:
        return self.read_any(file, options | {"labels": []})

    def read_chunks(self, file: Path, options: dict[str, Any], lean: bool) -> Iterator[Bunch]:
        """As ``read_any``, a part at a time. ``lean`` results have no column for each label."""
        options = self._options(file, options)
        if options["like"]["feature_names"] is None and options.get("labels") == []:
            # With nothing to follow, the first chunk settles the kinds of column.
            del options["like"]
        for chunk in load_chunks(file, rows=self._chunk_rows(lean), **options):
            yield self._as_in_training(file, chunk)

    def _chunk_rows(self, lean: bool) -> int:
        classes = None if lean and shortlisted(self.model) else fitted(self.model, "classes_")
        width = 0 if self.notes["container"] == "csr" else getattr(self.model, "n_features_in_", 0)
        cells = width + (1 if classes is None else len(classes))
        return int(np.clip(_CHUNK_CELLS // cells, 100, _CHUNK_ROWS))

    def predict(self, X: Any) -> np.ndarray:
        predicted = self.model.predict(X)
        if self.cut is None:
            return predicted.toarray() if sparse.issparse(predicted) else np.asarray(predicted)
        if np.ndim(predicted) == 2:
            scores = label_response(self.model, "predict_proba", X, predicted.shape[1])
            return (scores > self.cut).astype(int)
        if len(self.model.classes_) != 2:
            raise ValueError(_NO_THRESHOLD)
        return self.model.classes_[(self.model.predict_proba(X)[:, 1] > self.cut).astype(int)]

    def predict_lean(self, X: Any) -> Any:
        """As ``predict``, but CSR from a model with a shortlist."""
        if (model := shortlisted(self.model)) is None:
            return self.predict(X)
        return label_response(self.model, "predict", X, len(model.classes_), dense=False)

    def ask(self, method: str, X: Any, **keywords: Any) -> Any:
        """Call a method with keywords that a Pipeline or a search would not pass on."""
        if not keywords:
            return getattr(self.model, method)(X)
        for step in preprocessing(self.model):
            X = step.transform(X)
        return getattr(final_estimator(self.model), method)(X, **keywords)

    @property
    def has_std(self) -> bool:
        estimator = final_estimator(self.model)
        if isinstance(estimator, PredictsNumbers):
            return estimator._spread is not None
        return "return_std" in signature(estimator.predict).parameters

    def set_decisions(self, args: Namespace) -> None:
        """Apply ``--threshold`` and the bounds on a row's labels."""
        if bounds := given(args, BOUNDS):
            self.label_options(flag(min(bounds))).set_params(**bounds)._bounds()
        if args.threshold is not None:
            self._set_threshold(args.threshold)

    def label_options(self, need: str) -> LabelOptions:
        """The classifier that takes bounds and known labels, if its decisions are the model's."""
        self._check_no_guarantee(need)
        if self.kind not in (MULTILABEL, SOFT, None):
            raise ValueError(f"{need} is for labels, but the model's target is {self.kind}.")
        if not isinstance(decider := self.decider, LabelOptions):
            name = self.name if decider is None else type(decider).__name__
            raise ValueError(f"{name} does not take {need}. Fit with --model multix or clb.")
        return decider

    def _check_no_guarantee(self, need: str) -> None:
        if self.guarantee is not None:
            raise ValueError(
                f"{need} would void the model's guarantee. Leave it out; or set other goals with "
                "the guarantee command."
            )

    def _set_threshold(self, threshold: Any) -> None:
        self._check_no_guarantee("--threshold")
        if self.kind in (CONTINUOUS, MIXED):
            raise ValueError(f"--threshold is for labels, but the model's target is {self.kind}.")
        is_name = isinstance(threshold, str)
        if is_name and threshold not in ("auto", *OBJECTIVES):
            raise ValueError(f"--threshold is a number, 'auto' or one of {listed(OBJECTIVES)}.")
        if (decider := self.decider) is None:
            if not hasattr(self.model, "predict_proba"):
                raise ValueError(f"{self.name} gives no probabilities. Leave out --threshold.")
            if not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
                raise ValueError(f"For {self.name}, --threshold is a probability, from 0 to 1.")
            self.cut = threshold
            return
        if "threshold" in decider.get_params(deep=False):
            decider.set_params(threshold=threshold)
        elif is_name:
            decider.set_params(scoring="f1_micro" if threshold == "auto" else threshold)
        else:
            decider.thresholds_ = check_thresholds(threshold, len(decider.thresholds_))
        try:
            thresholds = decider.thresholds_
        except NotFittedError:
            raise ValueError(
                f"{threshold} is tuned on held-out rows, and this model's fit held none out. Fit "
                f"it again with --threshold {threshold}, or give a number."
            ) from None
        if thresholds is None:
            raise ValueError(_NO_THRESHOLD)

    def layout(self, file: Path, flags: dict[str, Any]) -> dict[str, Any]:
        """The options that find the file's rows and bags, for reading other columns of it."""
        earlier = self.like["options"]
        kept = {key: earlier[key] for key in ("header", "bag_id") if key in earlier}
        return kept | self._options(file, flags)

    def _options(self, file: Path, flags: dict[str, Any]) -> dict[str, Any]:
        """The keywords of ``datasets.load``."""
        notes, like, options = self.notes, dict(self.like), dict(flags)
        names, earlier = like["feature_names"], notes["options"]
        named = isinstance(names, list)
        format = options["format"] = file_format(file, {"features": names} | flags)
        if named and format != "matlab":
            if options.pop("features", None) not in (None, earlier.get("features")):
                raise ValueError(
                    f"The model finds its columns by name: {listed(names)}. Leave out --features."
                )
            if not notes.get("kinds_unknown"):
                # A column is of the kind that it was in training.
                options |= dict.fromkeys(_KINDS)
            elif format in (*TABLES, "arff"):
                like["feature_names"], options["features"] = None, names
                options |= {kind: known for kind in _KINDS if (known := like["options"].get(kind))}
        if format == "libsvm" and notes["format"] != format:
            # Only another LIBSVM file says whether the indices start at 0 or at 1.
            like["feature_names"] = None
        if format in TABLES and "features" in options and is_vectoriser(first_step(self.model)):
            options["text"] = options["features"]
        if "quoting" in earlier and without_compression(file).suffix == notes.get("suffix"):
            options.setdefault("quoting", earlier["quoting"])
        if format in (*TABLES, "fasttext") and notes.get("unnamed_labels"):
            like["hierarchy"] = None
            like["label_names"] = like["target_type"] = None
        if self.kind in DECLARED and options.get("labels") != []:
            options.setdefault("target_type", self.kind)
        if self._is_one_label(options.get("labels")):
            # Its cells say yes or no, even if the training file listed tags.
            options["labels"] = [options["labels"]]
        return options | {"like": like}

    def _is_one_label(self, labels: Any) -> bool:
        names = self.like["label_names"]
        is_label = self.kind == MULTILABEL and isinstance(names, list) and labels in names
        return is_label and labels != self.like["options"].get("labels")

    def _as_in_training(self, file: Path, dataset: Bunch) -> Bunch:
        parts, bags = matrices(dataset.data), isinstance(dataset.data, list)
        X, width = parts[0], getattr(self.model, "n_features_in_", None)
        if width is None and X.shape[1] == 1 and any(string_columns(X)):
            # A vectoriser takes a plain sequence of texts.
            parts = [part.iloc[:, 0].tolist() for part in parts]
        else:
            self._check(file, dataset, width)
            parts = [self._convert(part) for part in parts]
        dataset.data = parts if bags else parts[0]
        add_implied_labels(dataset)
        return dataset

    def _check(self, file: Path, dataset: Bunch, width: int | None) -> None:
        notes, X = self.notes, matrices(dataset.data)[0]
        if notes["bags"] not in (None, isinstance(dataset.data, list)):
            trained, found = ("bags", "rows") if notes["bags"] else ("rows", "bags")
            raise ValueError(f"The model was fitted on {trained}, but {file} holds {found}.")
        if width is not None and X.shape[1] != width:
            raise ValueError(f"The model takes {width} features, but {file} has {X.shape[1]}.")
        widths = view_widths(dataset)
        if widths and notes["view_widths"] and widths != notes["view_widths"]:
            raise ValueError(
                f"The model's views have {notes['view_widths']} features, but those of {file} have "
                f"{widths}. Save them in the order of training."
            )
        if notes["container"] in ("array", "csr") and (words := [*chain(*string_columns(X))]):
            raise ValueError(
                f"{file}: the column {words[0]!r} holds words, but held numbers in training."
            )

    def _convert(self, X: Any) -> Any:
        """The features in the kind of container that the model was fitted on."""
        container, names = self.notes["container"], self.like["feature_names"]
        if hasattr(X, "columns"):
            if container == "frame":
                return X.set_axis(names, axis=1)
            X = X.to_numpy()
        if container == "csr":
            return sparse.csr_matrix(X)
        if container is not None and sparse.issparse(X):
            X = X.toarray()
        if container != "frame":
            return X
        return require("pandas", "pandas").DataFrame(X, columns=names)


def _unguaranteed(model: Any) -> Any:
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return Pipeline([*model.steps[:-1], (name, _unguaranteed(last))])
    if not any(isinstance(layer, GuaranteedLabels) for layer in layers(model)):
        return model.estimator if isinstance(model, FrozenEstimator) else model
    _, inner, *_ = layers(model)
    return _unguaranteed(inner)
