"""The base of every estimator: parameters that make a plan, and the model that it fitted."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length

from .._data.encoder import InputOptions
from .._data.used import as_array
from .._data.weights import by_row
from .._duck import as_numpy
from .._heads import Head
from .._learners.base import Learner, innermost, with_fields
from .._learners.progress import Progress
from .._memory import TooLargeError
from .._migrations import FORMAT, migrate
from .._sklearn import CallbackSupport, check_sample_weight, fit_context, num_samples
from .._stored import from_plain, to_plain
from .decision import DecisionOptions
from .fitted import FittedModel
from .fitting import Plan
from .nested_params import dict_params, pop_nested, with_entries
from .parameters import CONSTRAINTS, DOCS
from .targets import TargetOptions


def fitted_attribute(read: Callable[[FittedModel], Any], *, optional: bool = False) -> Any:
    """Return a property that reads the fitted model. An ``optional`` one is absent if None."""

    def get(estimator: "Estimator") -> Any:
        if (value := read(fitted_model(estimator))) is None and optional:
            raise AttributeError(f"This {type(estimator).__name__} has no such attribute.")
        return value

    return property(get)


def learned_attribute(name: str, *, by_feature: bool = False) -> Any:
    """Return a property that reads a field of the innermost predictor.

    One that is ``by_feature`` gets a column for each of the user's features, even unused ones.
    """

    def read(model: FittedModel) -> Any:
        value = vars(innermost(model.predictor)).get(name)
        return model.encoder.in_users_columns(value) if by_feature and value is not None else value

    return fitted_attribute(read, optional=True)


class Estimator(CallbackSupport, BaseEstimator):
    """The base of every estimator.

    A subclass declares its parameters as fields, and chooses a ``_learner``.

    The lower-case attributes below are the values of parameters that a subclass may not have.
    """

    __metadata_request__fit = {"groups": True}
    _parameter_constraints, _shared_docs = CONSTRAINTS, DOCS

    views: Any = None
    encoder: Any = None
    fine_tune: bool = False
    label_features: Any = None
    label_weight: Any = None
    time_budget: float | None = None
    verbose: int = 0
    warm_start: bool = False
    random_state: Any = None

    _reads: ClassVar[InputOptions] = InputOptions()
    # As in ``Plan``.
    _describes_data: ClassVar[bool] = False
    _reads_all_rows: ClassVar[bool] = False
    # Fields of the innermost predictor that follow the parameter of that name without a new fit.
    _follows: ClassVar[tuple[str, ...]] = ()

    _model: FittedModel

    def _learner(self, head: Head) -> Learner:
        raise NotImplementedError

    def _updater(self) -> Learner | None:
        """Return the learner that absorbs further rows without the earlier ones, if any does."""
        return None

    def _input_options(self) -> InputOptions:
        raw = self._reads.raw
        raw = raw and replace(raw, encoder=self.encoder, fine_tune=self.fine_tune)
        return replace(self._reads, views=self.views, raw=raw)

    def _target_options(self) -> TargetOptions:
        return TargetOptions(label_weight=self.label_weight)

    def _all_target_options(self) -> TargetOptions:
        options, raw = self._target_options(), self._input_options().raw
        # Candidate labels are found by features that stay as they are.
        trains = ("an encoder that trains",) if raw and raw.trains else ()
        return replace(options, also_dense=(*options.also_dense, *trains))

    def _decision_options(self) -> DecisionOptions:
        return DecisionOptions()

    def _plan(self) -> Plan:
        return Plan(
            type(self).__name__,
            self._input_options(),
            self._all_target_options(),
            self._decision_options(),
            self._learner,
            self.random_state,
            self.time_budget,
            self._describes_data,
            self._reads_all_rows,
            self.label_features,
        )

    @fit_context(prefer_skip_nested_validation=False)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Learn from the observed cells of ``y``. A fit that fails leaves the model as it was.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            One entry per sample.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Classes, or a label matrix of 1, 0 and unknown (-1, NaN, None or masked). For a
            regressor, numbers, of which NaN is unknown and a string such as "<0.1" is a bound.
        sample_weight : array-like of shape (n_samples,) or (n_samples, n_labels), default=None
            Non-negative weights of rows, or of cells. Whatever weighs zero is left out altogether.
        groups : array-like of shape (n_samples,), default=None
            Rows with one id, such as a patient's, are held out together. So are identical rows.
        X_val, y_val : array-like, default=None
            Rows for early stopping, calibration and thresholds, in place of held-out ones.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups, X_val, y_val, resumes=self.warm_start)

    def _fit(self, *data: Any, resumes: bool = False, **options: Any) -> Self:
        earlier = self._model if resumes and self.__sklearn_is_fitted__() else None
        context, given = None, dict(zip("Xy", data, strict=False))
        if "_skl_callbacks" in vars(self):
            context = self._init_callback_context(max_subtasks=None, sequential_subtasks=False)
            context.call_on_fit_task_begin(estimator=self, **given)
        progress = Progress(type(self).__name__ if self.verbose else None, self, context)
        try:
            with progress.shown():
                options |= {"earlier": earlier, "progress": progress}
                self._model = self._plan().fit(*map(as_numpy, data), **options)
        except TooLargeError:
            raise
        except MemoryError as error:
            raise TooLargeError(
                f"{type(self).__name__} ran out of memory. Fit it on fewer rows, features or "
                f"labels, or pass X and y as sparse or memory-mapped arrays. {error}"
            ) from error
        if context is not None:
            context.call_on_fit_task_end(estimator=self, reconstruction_attributes={}, **given)
        return self

    def _update(self, *data: Any) -> Self:
        if (learner := self._updater()) is None:
            raise cannot_update(self)
        self._validate_params()
        self._model = self._plan().update(self._model, learner, *data)
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; if ``deep``, also those of each encoder in a dict."""
        return super().get_params(deep) | (dict_params("encoder", self.encoder) if deep else {})

    def set_params(self, **params: Any) -> Self:
        """Set any parameter that :meth:`get_params` lists."""
        encoders = params.get("encoder", self.encoder)
        if isinstance(encoders, Mapping) and (changes := pop_nested(params, "encoder")):
            params["encoder"] = with_entries("encoder", encoders, changes)
        return super().set_params(**params)

    @property
    def _current(self) -> FittedModel:
        """The fitted model, under the parameters that need no new fit."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with "
                "appropriate arguments before using this estimator."
            )
        model, own = self._model, vars(self)
        fitted = vars(core := innermost(model.predictor))
        if changed := {n: own[n] for n in self._follows if fitted.get(n, own[n]) != own[n]}:
            return replace(model, predictor=with_fields(model.predictor, type(core), **changed))
        return model

    def _score(self, predicted: Any, y: Any, sample_weight: Any) -> float:
        y, sample_weight = as_numpy(y), as_numpy(sample_weight)
        check_consistent_length(predicted, y)
        y, sample_weight = by_row(y, sample_weight)
        weights = check_sample_weight(sample_weight, np.empty(num_samples(predicted)))
        return self._model.head.score(y, predicted, weights)

    n_features_in_ = fitted_attribute(lambda model: model.encoder.given.n_features, optional=True)
    feature_names_in_ = fitted_attribute(lambda m: m.encoder.given.feature_names, optional=True)
    classes_ = fitted_attribute(lambda model: model.head.classes, optional=True)
    label_names_ = fitted_attribute(lambda model: model.head.names)
    target_type_ = fitted_attribute(lambda model: model.head.kind)
    view_transformer_ = fitted_attribute(lambda model: model.encoder.view_transformer)
    views_ = fitted_attribute(
        lambda m: (views := m.encoder.given.views) and {n: as_array(v) for n, v in views.items()}
    )

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags, reads = super().__sklearn_tags__(), self._reads
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = reads.nan == "encode"
        tags.input_tags.three_d_array = "bags" in reads.form and self.views is None
        tags.input_tags.string = isinstance(self.views, ColumnTransformer)
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_model" in state:
            state["_model"] = to_plain(state["_model"])
        return {**state, "_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrate(state, [cls.__name__ for cls in type(self).__mro__])
        state |= {key: from_plain(state[key]) for key in state.keys() & {"_model", "encoder"}}
        super().__setstate__(state)


def fitted_model(estimator: Estimator) -> FittedModel:
    """Return what the estimator has learned. This is the one way in for the rest of the package."""
    return estimator._current  # noqa: SLF001


def with_model(estimator: Estimator, model: FittedModel) -> Estimator:
    """Return a copy of the estimator that predicts with this model."""
    copied = object.__new__(type(estimator))
    copied.__dict__.update(vars(estimator), _model=model)
    return copied


def without_raw(estimator: Estimator) -> tuple[list[Any], Any]:
    """Return the step that reads a raw ``X``, if there is one, and the estimator behind it."""
    model = fitted_model(estimator)
    if model.encoder.raw is None:
        return [], estimator
    behind = replace(model, encoder=replace(model.encoder, raw=None))
    return [model.encoder.raw], with_model(estimator, behind)


def target_options(estimator: Estimator) -> TargetOptions:
    """Return how the estimator will read its ``y``."""
    return estimator._all_target_options()  # noqa: SLF001


def cannot_update(model: Any) -> ValueError:
    advice = (
        "What it learned from held-out rows would no longer hold. Update its estimator_, and wrap "
        "the result again as a FrozenEstimator"
        if hasattr(model, "estimator_")
        else "Fit it again on all the rows, or use MultixClassifier or a network"
    )
    return ValueError(f"A {type(model).__name__} cannot be updated. {advice}.")
