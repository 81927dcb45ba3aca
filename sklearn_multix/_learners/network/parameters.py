"""The parameters that all networks share: defaults, constraints and documentation."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import torch
from skorch.callbacks import Callback

from ..._model.inputs import TakesTables
from ..._model.parameters import (
    AUTO,
    COUNT,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    RATE,
    estimator_class,
)
from ..._sklearn import Interval, StrOptions
from .optimizers import OPTIMIZERS
from .stock_callbacks import named, with_params

BINS = [Interval(Integral, 0, None, closed="left"), AUTO]

SHARED_PARAMETERS = """dropout : float or "auto"
        The share of hidden units dropped in training.
    input_dropout : float or "auto"
        The share of features dropped in training.
    scaling : {"auto", None}
        "auto" standardises dense features, rescales mostly-zero ones without centring them, and
        softly limits outliers. None leaves the features as they are.
    optimizer : {"adamw", "adam", "rmsprop", "sgd"} or callable
        A callable, such as a torch optimizer class, is given parameter groups and ``lr``.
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
        Whether to rescale the outputs on validation rows.
    n_members : int or "auto"
        The number of networks, trained together, whose outputs are averaged.
    n_jobs : int or None
        The joblib workers among which the members are divided in ``fit``; -1 is all, and None is
        one unless ``joblib.parallel_config`` says otherwise. It is meant for epochs of a second or
        more. Only the rounding depends on it, but training can magnify that.
    callbacks : list of skorch callbacks or None
        Copies of them run in training. Name one with a pair, ``("stop", EarlyStopping())``, to set
        ``callbacks__stop__patience``.
    device : str or torch.device
        "cpu", "cuda", or "auto" for a GPU if there is one.
    warm_start : bool
        Whether ``fit`` goes on from the weights of the last fit.
    random_state : int, RandomState or None
        Seeds the weights, dropout, shuffling and validation rows.
    verbose : int
        1 shows a progress bar."""

SHARED_ATTRIBUTES = """label_names_ : ndarray or None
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
class NetworkParameters(TakesTables):
    """The fields of every network estimator."""

    hidden_size: int | str = "auto"
    dropout: float | str = "auto"
    input_dropout: float | str = "auto"
    scaling: str | None = "auto"
    optimizer: str | Callable[..., torch.optim.Optimizer] = "adamw"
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
    n_jobs: int | None = None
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
        "n_jobs": [Integral, None],
        "callbacks": [list, tuple, None],
        "device": [str, torch.device],
        "warm_start": ["boolean"],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }
    _scales_features = True

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; if ``deep``, also those of the callbacks, as ``callbacks__name__*``."""
        params = super().get_params(deep)
        listed = deep and isinstance(self.callbacks, list | tuple)
        for name, callback in named(self.callbacks) if listed else ():
            params[f"callbacks__{name}"] = callback
            if isinstance(callback, Callback):
                params |= {f"callbacks__{name}__{k}": v for k, v in callback.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set any parameter that :meth:`get_params` lists."""
        nested = [key for key in params if key.startswith("callbacks__")]
        if changes := {key.partition("__")[2]: params.pop(key) for key in nested}:
            params["callbacks"] = with_params(params.get("callbacks", self.callbacks), changes)
        return super().set_params(**params)
