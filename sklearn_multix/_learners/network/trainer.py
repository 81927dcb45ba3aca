"""One run of training: rows into batches, callbacks round the net, and the weights that it left."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

import numpy as np
import torch
from skorch.callbacks import EarlyStopping, PrintLog
from torch import Tensor, nn

from ..._data.mapped import rowwise
from ..._data.targets import TargetTable
from ...nn._candidate_bundle import LabelTable
from ...nn._layers import FeatureLayer
from ..base import HeldOut, Task
from .batches import FeatureSource, Samples
from .callbacks import (
    Epochs,
    FlushTinyValues,
    KeepBest,
    Plateau,
    WeightAverage,
    learned_tensors,
)
from .devices import send
from .encoders import EncoderTraining, LiveFeatures
from .lasso import Lasso
from .net import Interrupted, Net, Objective, diverged
from .optimizers import make_optimizer
from .outputs import Calibrator, Link, Outputs
from .stock_callbacks import ResumeSchedules, monitors_validation, private_copies, watch_validation

Arrays = dict[str, np.ndarray]

# With fewer rows, a validation loss says less than the rows would teach.
MIN_ROWS_TO_HOLD_OUT = 10


class Data(NamedTuple):
    features: FeatureSource
    targets: TargetTable
    live: LiveFeatures | None = None


class Momentum(TypedDict):
    """What a stream of ``partial_fit`` calls carries from one to the next."""

    weights: Arrays
    optimizer: list[Arrays]
    optimizer_name: str
    schedulers: dict[str, Any]


class Result(NamedTuple):
    weights: Arrays
    history: list[dict[str, Any]]
    link: Link
    held_out: HeldOut | None
    n_averaged: float
    momentum: Momentum | None


@dataclass
class Trainer:
    """Trains a network with skorch.

    ``settings`` are the estimator's parameters, with every "auto" resolved.

    ``cells`` is the room that one member needs for a sample and for a matrix row. The same
    ``fold_seed`` gives the same validation rows. ``must_calibrate`` is for scores that are no
    logits. A streaming task is one epoch on all rows, which make ``n_rows`` so far.
    """

    task: Task
    network: nn.Module
    objective: Objective
    outputs: Outputs
    settings: Mapping[str, Any]
    cells: tuple[int, int]
    first_n_rows: int
    n_rows: float
    fold_seed: int
    shuffle_seed: int
    must_calibrate: bool

    def run(self, data: Data, given: Data | None, n_averaged: float, momentum: Any) -> Result:
        settings, streams = self.settings, self.task.streams
        self.network.to(data.features.device)
        theirs = private_copies(settings["callbacks"])
        training, validation = self._split(data, given, watch_validation(theirs))
        if validation is None and any(map(monitors_validation, theirs)):
            raise ValueError("A callback monitors validation rows, but there are none. Pass X_val.")
        judged = validation
        if validation is None and (
            self.must_calibrate or (self.task.needs_held_out and not streams)
        ):
            judged = self._for_scoring(data, [(data.targets.rows, None)])
        rows = np.arange(0) if judged is None else judged.rows
        calibrator = Calibrator(
            self.outputs,
            settings.get("class_weight"),
            rows,
            (given or data).targets.take(rows),
            enabled=self.must_calibrate or (settings["calibrate"] and validation is not None),
        )
        optimizer, max_epochs = self._optimizer(data, momentum), settings["max_epochs"]
        own = dict(self.network.named_parameters())
        if encoders := data.live and EncoderTraining(data.live, len(training.plan), settings):
            encoders.attach(self.network, optimizer)
            max_epochs = encoders.n_epochs or max_epochs
        # A rate that falls to zero smooths the weights by itself.
        is_averaged = settings["weight_averaging"] and not (encoders and encoders.n_epochs)
        average = self._weight_average(training, n_averaged, momentum) if is_averaged else None
        schedules = ResumeSchedules(momentum["schedulers"] if momentum else {})
        epochs = Epochs(self.task.progress)
        best, plateau = self._stopping(theirs, validation is not None and not streams)
        ours = [self._lasso(data), encoders, average, best, FlushTinyValues()]
        net = Net(
            self.network,
            objective=self.objective,
            outputs=self.outputs,
            cell_weights=self.outputs.class_weights(settings.get("class_weight")),
            validation=validation,
            calibrator=calibrator,
            average=average,
            choose_thresholds=self.task.thresholds_for,
            deadline=self.task.deadline,
            optimizer=optimizer,
            lr=settings["learning_rate"],
            batch_size=settings["batch_size"],
            max_epochs=1 if streams else max_epochs,
            device=data.features.device,
            callbacks=[c for c in (*ours, *theirs, schedules, plateau, epochs) if c is not None],
            verbose=any(isinstance(callback, PrintLog) for callback in theirs),
        )
        try:
            net.fit(training)
        except Interrupted:
            raise KeyboardInterrupt from None
        finally:
            epochs.stage.close()
        weights = _arrays(own)
        if not all(np.isfinite(weight.sum()) for weight in weights.values()):
            raise diverged(len(net.history))
        held_out = None
        if judged is not None:
            scores = torch.cat(list(net.forward_iter(judged)))
            calibrator.fit(scores)
            held_out = calibrator.held_out(scores, calibrator.link())
        if encoders:
            encoders.detach(self.network)
        momentum = Momentum(
            weights=weights if average is None else _arrays({n: average.weights[n] for n in own}),
            optimizer=[_arrays(net.optimizer_.state[w]) for w in self.network.parameters()],
            optimizer_name=self._optimizer_name,
            schedulers=schedules.states,
        )
        history = [_epoch_summary(epoch) for epoch in net.history]
        n_averaged = 0 if average is None else average.n_updates
        return Result(
            weights, history, calibrator.link(), held_out, n_averaged, momentum if streams else None
        )

    def _split(
        self, data: Data, given: Data | None, watched: bool
    ) -> tuple[Samples, Samples | None]:
        settings, task, rows = self.settings, self.task, data.targets.rows
        weights = np.tile(data.targets.weights.astype(np.float32), (settings["n_members"], 1))
        validation = (
            None if given is None else self._for_scoring(given, [(given.targets.rows, None)])
        )
        wanted = (settings["early_stopping"] or task.needs_held_out or watched) and not task.streams
        if given is None and wanted and len(rows) >= MIN_ROWS_TO_HOLD_OUT:
            # A shared encoder would learn each member's held-out rows through the others.
            members = [None] if data.features.inputs.trainable else range(len(weights))
            folds = task.folds.held_out(
                settings["validation_fraction"], len(members), self.fold_seed
            )
            for member, fold in zip(members, folds, strict=True):
                weights[slice(None) if member is None else member, fold] = 0
            validation = self._for_scoring(data, list(zip(folds, members, strict=True)))
        rows = rows[weights[:, rows].any(axis=0)]
        # Batches of equal size, so that no step rests on a few leftover rows.
        batches = np.array_split(rows, math.ceil(len(rows) / settings["batch_size"]))
        shuffler = np.random.default_rng(self.shuffle_seed)
        return _samples(data, weights, [(batch, None) for batch in batches], shuffler), validation

    def _for_scoring(self, data: Data, folds: list[tuple[np.ndarray, int | None]]) -> Samples:
        plan = []
        for rows, member in folds:
            n_members = self.settings["n_members"] if member is None else 1
            chunks = data.features.chunks(rows, *(n_members * cells for cells in self.cells))
            plan += [
                (chunk, member) for chunk in (data.live.batches(rows) if data.live else chunks)
            ]
        return _samples(data, data.targets.weights[None].astype(np.float32), plan)

    def _stopping(self, theirs: list[Any], has_validation: bool) -> tuple[KeepBest | None, Plateau]:
        """Set up early stopping, unless the user's callbacks decide that themselves."""
        settings = self.settings
        stops_early = settings["early_stopping"] and has_validation
        restores = any(getattr(callback, "load_best", False) for callback in theirs)
        stops = any(isinstance(callback, EarlyStopping) for callback in theirs)
        plateau = Plateau(
            settings["patience"], settings["schedule"] == "halving", stops_early and not stops
        )
        return KeepBest() if stops_early and not restores else None, plateau

    def _weight_average(self, training: Samples, n_updates: float, momentum: Any) -> WeightAverage:
        weights = {name: w.detach().clone() for name, w in learned_tensors(self.network).items()}
        if momentum is not None:
            load_weights(self.network, momentum["weights"])
        whole = min(self.first_n_rows, 4 * self.settings["batch_size"])
        step = min(1, len(self.task.training.targets.rows) / whole)
        return WeightAverage(weights, n_updates, max(4, len(training.plan) // 8), step)

    @property
    def _optimizer_name(self) -> str:
        optimizer = self.settings["optimizer"]
        return str(getattr(getattr(optimizer, "func", optimizer), "__name__", optimizer))

    def _optimizer(self, data: Data, momentum: Any) -> torch.optim.Optimizer:
        settings = self.settings
        if settings["optimizer"] == "adamw" and data.features.device.type == "cpu":
            self._use_sparse_gradients(data)
        optimizer = make_optimizer(
            settings["optimizer"],
            self.network,
            settings["learning_rate"],
            settings["weight_decay"],
            settings["optimizer_params"] or {},
        )
        if momentum is not None and momentum["optimizer_name"] == self._optimizer_name:
            for weight, state in zip(self.network.parameters(), momentum["optimizer"], strict=True):
                for key, array in state.items():
                    optimizer.state[weight][key] = torch.tensor(array, device=weight.device)
        return optimizer

    def _use_sparse_gradients(self, data: Data) -> None:
        """Update only the weights of a batch's own features, if it holds few of many."""
        for layer in self._feature_layers():
            chances = self._chances_in_a_batch(data, layer.view)
            if data.features.parts[layer.view].is_sparse:
                layer.sparse_gradient = len(chances) > 4096 and bool(chances.mean() < 0.25)
        for table in self.network.modules():
            if isinstance(table, LabelTable):
                table.sparse_gradient = True

    def _lasso(self, data: Data) -> Lasso | None:
        if not self.settings.get("lasso"):
            return None
        views = range(len(data.features.parts))
        gaps = [1 / self._chances_in_a_batch(data, view).clip(min=1e-4) for view in views]
        return Lasso(
            self._feature_layers(),
            # The loss is a mean, and a prior weighs against all the rows seen so far.
            self.settings["lasso"] / self.n_rows,
            [torch.tensor(gap, dtype=torch.float32) for gap in gaps],
        )

    def _feature_layers(self) -> list[FeatureLayer]:
        return [layer for layer in self.network.modules() if isinstance(layer, FeatureLayer)]

    def _chances_in_a_batch(self, data: Data, view: int) -> np.ndarray:
        n_rows = self.settings["batch_size"] * data.features.inputs.sizes(data.targets.rows).mean()
        return -np.expm1(-n_rows * data.features.parts[view].scaling["frequency"])


def load_weights(network: nn.Module, weights: Arrays) -> None:
    tensors = {name: send(w, torch.device("cpu")) for name, w in weights.items()}
    network.load_state_dict(tensors, strict=False)


def _samples(
    data: Data,
    weights: np.ndarray,
    plan: list[tuple[np.ndarray, int | None]],
    shuffler: np.random.Generator | None = None,
) -> Samples:
    targets, device = data.targets, data.features.device
    labels = targets.matrix if targets.is_boolean else rowwise(np.float32, targets.cells)
    emphasis = None if targets.emphasis is None else send(targets.emphasis, device)
    cells = send(labels, device), send(weights, device)
    return Samples(data.features, *cells, plan, shuffler, emphasis, data.live)


def _arrays(tensors: Mapping[str, Any]) -> Arrays:
    return {name: t.detach().cpu().numpy() for name, t in tensors.items() if isinstance(t, Tensor)}


def _epoch_summary(epoch: dict[str, Any]) -> dict[str, Any]:
    """Return an epoch's record without its batches or duration, so that equal fits agree."""
    return {key: value for key, value in epoch.items() if key not in ("batches", "dur")}
