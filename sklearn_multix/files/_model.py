"""A fitted model, together with the schema of its training file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._duck import gives_probabilities
from .._io.archive import is_model_file
from .._io.saving import read_model, write_model
from .._unwrap import final_estimator, fitted_value, layers, n_candidates
from ..datasets._label_matrix import dense
from ..metrics._responses import label_response
from ..model_selection import GuaranteedLabels
from ._core import outermost_own
from ._inferred import infer_schema
from ._schema import PathLike, Schema
from ._targets import LABELS, NUMBERS

_NO_THRESHOLD = "threshold= is for labels, or two classes, and the model has more. Leave it out."


class FileModel:
    """A fitted model that reads its next file as its training file was read.

    :func:`fit_file` returns one, and :meth:`load` opens any saved model as one.

    Parameters
    ----------
    model : estimator
        A fitted estimator, Pipeline or search, of this package or of another library.
    schema : Schema, default=None
        By default it is inferred from the model's names of features and labels.
    """

    def __init__(self, model: Any, schema: Schema | None = None) -> None:
        self.model = model
        self.schema = schema or infer_schema(model)
        # A threshold for a model that has no parameter for it.
        self._cut: float | None = None

    @classmethod
    def load(cls, path: PathLike, *, trusted: Iterable[Any] = ()) -> Self:
        """Open a model file, as :func:`sklearn_multix.load` does, with any schema in it."""
        model, notes = read_model(path, trusted)
        return cls(model, Schema(**notes) if notes else None)

    @staticmethod
    def is_saved_at(path: PathLike) -> bool:
        """Return whether a file holds a saved model, rather than data."""
        return is_model_file(Path(path).expanduser())

    def save(self, path: PathLike, *, trusted: Iterable[Any] = ()) -> None:
        """Save the model with its schema. :func:`sklearn_multix.load` opens the file too."""
        write_model(self.model, path, trusted, vars(self.schema))

    @property
    def estimator(self) -> Any:
        """The innermost estimator, behind any preprocessing, search or wrapper."""
        return final_estimator(self.model)

    @property
    def name(self) -> str:
        """The name of that estimator's class."""
        return type(self.estimator).__name__

    @property
    def guarantee(self) -> Any:
        """The model's :class:`~sklearn_multix.model_selection.GuaranteedLabels`, or None."""
        return next((m for m in layers(self.model) if isinstance(m, GuaranteedLabels)), None)

    @property
    def reviews(self) -> bool:
        """Whether a guarantee may predict -1, for a person to settle."""
        return bool(self.guarantee and self.guarantee.precision and self.guarantee.recall)

    @property
    def classes(self) -> list[Any]:
        """The classes of each output of classes or mixed targets, with None for a number."""
        classes = fitted_value(self.model, "classes_")
        return classes if isinstance(classes, list) else [classes]

    def predict(self, X: Any) -> Any:
        """Predict for the ``data`` that the schema read. Very many labels come as a CSR matrix."""
        if self.schema.target_type == "mixed":
            return self.model.predict(X)
        if n_candidates(self.model):
            predicted = label_response(self.model, "predict", X, len(self.classes[0]), dense=False)
        else:
            predicted = np.asarray(dense(self.model.predict(X)))
        if self._cut is None:
            return predicted
        if predicted.ndim == 2:
            scores = label_response(self.model, "predict_proba", X, predicted.shape[1], dense=False)
            return (scores > self._cut).astype(int)
        if len(self.classes[0]) != 2:
            raise ValueError(_NO_THRESHOLD)
        return self.classes[0][(self.model.predict_proba(X)[:, 1] > self._cut).astype(int)]

    def set_decisions(self, threshold: float | str | None = None, **bounds: int) -> Self:
        """Change how probabilities become predictions, without another fit.

        Parameters
        ----------
        threshold : float or str, default=None
            A probability, or an objective such as "f1_macro" if the fit held rows out. A number
            also works for a model of another library, but is then not saved with it.
        **bounds
            ``min_labels`` and ``max_labels``.

        Returns
        -------
        self
        """
        if bounds:
            label_classifier(self, f"{min(bounds)}=").set_params(**bounds)
        if threshold is None:
            return self
        _check_no_guarantee(self, "threshold=")
        if (kind := self.schema.target_type) in NUMBERS:
            raise ValueError(f"threshold= is for labels, but the model's target is {kind}.")
        own = outermost_own(self.model)
        params = {} if own is None else own.get_params(deep=False)
        # TunedLabelThresholds calls its objective "scoring".
        key = "scoring" if "scoring" in params and isinstance(threshold, str) else "threshold"
        if key in params:
            threshold = "f1_micro" if (key, threshold) == ("scoring", "auto") else threshold
            _check_thresholds(own.set_params(**{key: threshold}), threshold)
        elif not gives_probabilities(self.model):
            raise ValueError(f"{self.name} gives no probabilities. Leave out threshold=.")
        elif isinstance(threshold, int | float) and 0 <= threshold <= 1:
            self._cut = threshold
        else:
            raise ValueError(f"For {self.name}, threshold= is a probability, from 0 to 1.")
        return self


def class_scores(model: FileModel, X: Any, method: str = "predict_proba") -> list[np.ndarray]:
    """Return the probabilities or scores of each output that has classes."""
    found = getattr(model.model, method)(X)
    return (
        [*found.values()]
        if isinstance(found, dict)
        else found
        if isinstance(found, list)
        else [found]
    )


def label_classifier(model: FileModel, need: str) -> Any:
    """Return the classifier that takes bounds and known labels, if it makes the decisions."""
    _check_no_guarantee(model, need)
    if (kind := model.schema.target_type) not in (*LABELS, None):
        raise ValueError(f"{need} is for labels, but the model's target is {kind}.")
    own = outermost_own(model.model)
    if own is None or "max_labels" not in own.get_params(deep=False):
        name = model.name if own is None else type(own).__name__
        raise ValueError(f"{name} does not take {need}. Fit with model='multix' or model='clb'.")
    return own


def without_guarantee(model: Any) -> Any:
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return Pipeline([*model.steps[:-1], (name, without_guarantee(last))])
    if not any(isinstance(layer, GuaranteedLabels) for layer in layers(model)):
        return model.estimator if isinstance(model, FrozenEstimator) else model
    _, inner, *_ = layers(model)
    return without_guarantee(inner)


def _check_no_guarantee(model: FileModel, need: str) -> None:
    if model.guarantee is not None:
        raise ValueError(
            f"{need} would void the model's guarantee. Leave it out, or prove other goals."
        )


def _check_thresholds(classifier: Any, threshold: float | str) -> None:
    try:
        if classifier.thresholds_ is None:
            raise ValueError(_NO_THRESHOLD)
    except NotFittedError:
        raise ValueError(
            f"{threshold} is tuned on held-out rows, and this model's fit held none out. Fit it "
            f"again with threshold={threshold!r}, or give a number."
        ) from None
