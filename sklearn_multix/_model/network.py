"""The base of every estimator that trains a network, with the parameters that they share."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import torch

from .._data.inputs import Inputs
from .._heads import Head
from .._learners.base import Learner, innermost
from .._learners.network.design import Design
from .._learners.network.learner import NetworkLearner, NetworkUpdate
from .._learners.network.optimizers import OPTIMIZERS
from .._learners.network.predictor import Network
from .._learners.network.stock_callbacks import callback_params, with_params
from .._learners.scarce import ScarceLabels
from .._sklearn import StrOptions, fit_context
from ..metrics._thresholds import OBJECTIVES
from .decision import DecisionOptions
from .estimator import Estimator, fitted_attribute, fitted_model, learned_attribute
from .nested_params import dict_params, pop_nested
from .parameters import AUTO, COUNT, FRACTION, NON_NEGATIVE, POSITIVE, RATE, estimator_class

_PARAMETERS = """dropout : float or "auto"
        The share of hidden units dropped in training.
    input_dropout : float or "auto"
        The share of features dropped in training.
    scaling : {"auto", None}
        "auto" standardises dense features, rescales mostly-zero ones without centring them, and
        softly limits outliers. None leaves the features as they are.
    optimizer : {"adamw", "adam", "rmsprop", "sgd"} or callable
        A callable, such as a torch optimizer class, is given parameter groups and ``lr``.
    optimizer_params : dict or None
        Further keywords of the optimiser. ``set_params`` and searches also take each one by
        itself, as in ``optimizer__betas``.
    learning_rate : float or "auto"
        The step size.
    weight_decay : float or "auto"
        Decay of the weights, but not of the biases. Decoupled for "adamw".
    schedule : {"constant", "halving"}
        "constant" stops at the first plateau of the validation loss. "halving" halves the
        learning rate at each plateau and stops at the fourth.
    patience : int or "auto"
        The epochs without improvement that make a plateau.
    weight_averaging : bool
        Whether to validate and keep a running mean of the weights.
    batch_size : int or "auto"
        The most samples in a step.
    max_epochs : int
        The most passes over the data.
    early_stopping : bool
        Whether to stop on the validation loss and restore the best weights. If False, and no
        threshold is tuned, all rows train for ``max_epochs``.
    validation_fraction : float or "auto"
        The share of rows that each member holds out, unless ``fit`` is given ``X_val``. Members
        hold out different rows. With fewer than 10 rows nothing is held out.
    calibrate : bool
        Whether to calibrate the outputs on the validation rows.
    n_members : int or "auto"
        The number of networks, trained together, whose outputs are averaged.
    callbacks : list of skorch callbacks or None
        Copies of these run during training. If you name one with a pair, as in
        ``("stop", EarlyStopping())``, a search can set ``callbacks__stop__patience``.
    device : str or torch.device
        "cpu", "cuda", or "auto" for a GPU if there is one.
    warm_start : bool
        Whether ``fit`` goes on from the weights of the last fit.
    random_state : int, RandomState or None
        Seeds the weights, dropout, shuffling and validation rows.
    verbose : int
        1 shows each stage and epoch as it runs, and then the held-out score."""

_CLASSIFIER_PARAMETERS = """
    class_weight : {"log", "balanced"}, dict or None
        "log" weighs each class, or each label's 0 and 1, by the logarithm of its inverse
        frequency, and "balanced" by the inverse itself; ``predict_proba`` undoes both. A dict of
        class to weight states costs, and tilts the predictions as it does in scikit-learn.
    threshold : float, array-like, dict or {"auto", "f1_micro", "f1_macro", "f1_samples"}
        A label is predicted above this probability. The name of a metric tunes the threshold for
        it on validation rows, and a dict or Series gives each label its own. For a label matrix,
        "auto" means "f1_micro", or 0.5 if there are no validation rows or ``class_weight`` is a
        dict. For classes, it predicts the likeliest one. With two classes, a number is the
        threshold of the second; with more, ``threshold`` must be left as it is."""

_CLASSIFIER_ATTRIBUTES = """classes_ : ndarray or list of ndarray
        The classes, the positions of the labels, or the classes of each output.
    target_type_ : {"multiclass", "multilabel", "multiclass-multioutput", "soft"}
        How ``y`` was read.
    thresholds_ : ndarray of shape (n_labels,) or None
        The thresholds that ``predict`` applies; None for more than two classes.
    """

_ATTRIBUTES = """label_names_ : ndarray or None
        The column names of a DataFrame ``y``.
    auto_params_ : dict
        The value chosen for each parameter left at "auto".
    history_ : list of dict
        For each epoch: "epoch", "train_loss", "valid_loss" and "learning_rate".
    n_iter_ : int
        The epochs trained.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray
        Their names, if ``X`` had them."""


@estimator_class
class NetworkEstimator(Estimator):
    """The base of the estimators that train a network.

    A subclass names its ``_design``, and is also a ``Classifier`` or a ``Regressor``.
    """

    hidden_size: int | str = "auto"
    dropout: float | str = "auto"
    input_dropout: float | str = "auto"
    scaling: str | None = "auto"
    optimizer: str | Callable[..., torch.optim.Optimizer] = "adamw"
    optimizer_params: Mapping[str, Any] | None = None
    learning_rate: float | str = "auto"
    weight_decay: float | str = "auto"
    schedule: str = "constant"
    patience: int | str = "auto"
    weight_averaging: bool = True
    batch_size: int | str = "auto"
    max_epochs: int = 200
    early_stopping: bool = True
    validation_fraction: float | str = "auto"
    calibrate: bool = True
    n_members: int | str = "auto"
    callbacks: list[Any] | None = None
    device: str | torch.device = "auto"
    warm_start: bool = False
    random_state: Any = None
    verbose: int = 0

    _parameter_constraints = {
        "hidden_size": [COUNT, AUTO],
        "dropout": [RATE, AUTO],
        "input_dropout": [RATE, AUTO],
        "scaling": [AUTO, None],
        "optimizer": [StrOptions(set(OPTIMIZERS)), callable],
        "optimizer_params": [Mapping, None],
        "learning_rate": [POSITIVE, AUTO],
        "weight_decay": [NON_NEGATIVE, AUTO],
        "schedule": [StrOptions({"constant", "halving"})],
        "patience": [COUNT, AUTO],
        "weight_averaging": ["boolean"],
        "batch_size": [COUNT, AUTO],
        "max_epochs": [COUNT],
        "early_stopping": ["boolean"],
        "validation_fraction": [FRACTION, AUTO],
        "calibrate": ["boolean"],
        "n_members": [COUNT, AUTO],
        "callbacks": [list, tuple, None],
        "device": [str, torch.device],
        "warm_start": ["boolean"],
    }
    _shared_docs = {
        "network_parameters": _PARAMETERS,
        "network_attributes": _ATTRIBUTES,
        "shared_parameters": _PARAMETERS + _CLASSIFIER_PARAMETERS,
        "shared_attributes": _CLASSIFIER_ATTRIBUTES + _ATTRIBUTES,
    }
    _design: ClassVar[Design]
    _follows = ("device",)
    _scales_features = _describes_data = True

    auto_params_ = learned_attribute("auto_params")
    history_ = learned_attribute("history")
    n_iter_ = fitted_attribute(lambda model: len(innermost(model.predictor).history))

    def _network_learner(self) -> NetworkLearner:
        return NetworkLearner(self._design, self.get_params(deep=False), type(self).__name__)

    def _learner(self, head: Head) -> Learner:
        return ScarceLabels(self._network_learner())

    def _updater(self) -> Learner:
        return ScarceLabels(NetworkUpdate(self._network_learner()), keeps=True)

    def _decision_options(self) -> DecisionOptions:
        # Tuning would undo the tilt that the user's costs ask for.
        has_costs = isinstance(vars(self).get("class_weight"), Mapping)
        return replace(super()._decision_options(), tunes_auto=not has_costs)

    @fit_context(prefer_skip_nested_validation=False)
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train for one epoch on a chunk of the data, keeping the optimiser's state.

        The first chunk settles the scaling and every "auto", so it should be a fair sample.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`fit`.
        classes : array-like, default=None
            All classes of a 1-d ``y``, or of each output, if the first chunk lacks some.
        X_val, y_val : array-like, default=None
            Rows for calibration and thresholds; required by an F1 as ``threshold``, unless an
            earlier call tuned it.

        Returns
        -------
        self
        """
        tuned = self._model.decision.thresholds if self.__sklearn_is_fitted__() else {}
        threshold = self._decision_options().threshold
        is_objective = isinstance(threshold, str) and threshold in OBJECTIVES
        if is_objective and X_val is None and threshold not in tuned:
            raise ValueError(
                f"threshold={threshold!r} is tuned on validation rows, and partial_fit holds none "
                "out. Pass X_val and y_val, or set a number."
            )
        data = X, y, sample_weight, None, X_val, y_val
        return self._fit(*data, classes=classes, resumes=True, streams=True)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; if ``deep``, also the callbacks' and the optimiser's."""
        nested = callback_params(self.callbacks) | dict_params("optimizer", self.optimizer_params)
        return super().get_params(deep) | (nested if deep else {})

    def set_params(self, **params: Any) -> Self:
        """Set any parameter that :meth:`get_params` lists."""
        if changes := pop_nested(params, "optimizer"):
            earlier = params.get("optimizer_params", self.optimizer_params)
            params["optimizer_params"] = {**(earlier or {}), **changes}
        if changes := pop_nested(params, "callbacks"):
            params["callbacks"] = with_params(params.get("callbacks", self.callbacks), changes)
        return super().set_params(**params)


def network_and_inputs(estimator: NetworkEstimator, X: Any) -> tuple[Network, Inputs]:
    """Return an estimator's fitted network, and ``X`` as that network reads it."""
    model = fitted_model(estimator)
    return innermost(model.predictor), model.encoder.transform(X)
