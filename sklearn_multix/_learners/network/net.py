"""The skorch net that trains every network in the package."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sklearn.dummy import DummyClassifier, DummyRegressor
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, EpochTimer
from torch import Tensor, nn
from torch.func import functional_call

from ...nn._kernel import mixed_precision
from ..base import HeldOut
from .batches import Rows, Samples
from .callbacks import WeightAverage
from .outputs import Calibrator, Link, Outputs, Target

Objective = Callable[[Any, Any, Target], tuple[Tensor, Tensor]]


class Interrupted(Exception):
    """Carries a KeyboardInterrupt past skorch, which would swallow it."""


def diverged(epoch: int) -> ValueError:
    return ValueError(
        f"Training diverged in epoch {epoch}: the loss or the weights are no longer finite. "
        "Lower learning_rate, or let scaling='auto' rescale the features."
    )


class Net(NeuralNet):
    """Trains on :class:`Samples`. Callbacks see logits (B, O), and labels as 1, 0 and -1.

    From the end of an epoch's training to the start of the next, ``module_`` holds the averaged
    weights. So whatever a callback scores, saves or restores is what the fitted model would be.
    """

    def __init__(
        self,
        module: nn.Module,
        *,
        objective: Objective,
        outputs: Outputs,
        cell_weights: np.ndarray,
        validation: Samples | None,
        calibrator: Calibrator,
        average: WeightAverage | None,
        choose_thresholds: Callable[[HeldOut | None], np.ndarray | None],
        deadline: float,
        **options: Any,
    ) -> None:
        super().__init__(module, criterion=nn.Identity, train_split=None, **options)
        self.objective, self.outputs, self.cell_weights = objective, outputs, cell_weights
        self.validation, self.calibrator, self.average = validation, calibrator, average
        self.choose_thresholds, self.deadline = choose_thresholds, deadline
        self.cell_weights_ = torch.tensor(cell_weights, dtype=torch.float32, device=self.device)
        self.classes_ = outputs.head.classes
        self.best_losses_: dict[str, float] = {}
        self.validation_scores_: Tensor | None = None
        self.finished_ = False

    def get_default_callbacks(self) -> list[Any]:
        return [("epoch_timer", EpochTimer())]

    def initialize_optimizer(self, *_: Any) -> "Net":
        self.optimizer_ = self.optimizer
        return self

    def get_dataset(self, X: Samples, *_: Any) -> Samples:
        return X

    def get_iterator(self, dataset: Samples, training: bool = False) -> Any:
        return dataset

    def fit_loop(self, X: Samples, *_: Any, **__: Any) -> "Net":
        datasets = {"dataset_train": X, "dataset_valid": self.validation}
        try:
            for epoch in range(self.max_epochs):
                if epoch:
                    self._exchange_weights()
                self.notify("on_epoch_begin", **datasets)
                losses = self._run_batches(X, "train", self.train_step)
                self.history.record("learning_rate", float(self.optimizer_.param_groups[0]["lr"]))
                self._record_loss("train_loss", torch.stack(losses).mean().item())
                self._exchange_weights()
                if self.validation is not None:
                    scores = self._run_batches(self.validation, "valid", self.validation_step)
                    self.validation_scores_ = torch.cat(scores).cpu()
                    self._record_loss(
                        "valid_loss", self.calibrator.log_loss(self.validation_scores_)
                    )
                self.notify("on_epoch_end", **datasets)
                if X.features.inputs.parts[0].is_mapped:
                    self.history[-1]["batches"].clear()  # They would grow with the rows.
                if self.finished_ or time.monotonic() > self.deadline:
                    break
        except KeyboardInterrupt as interrupt:
            # skorch's EarlyStopping ends training with the same exception as Ctrl-C.
            stoppers = (c for _, c in self.callbacks_ if isinstance(c, EarlyStopping))
            if not any(stopper.misses_ >= stopper.patience for stopper in stoppers):
                raise Interrupted from interrupt
        return self

    def _exchange_weights(self) -> None:
        if self.average is not None:
            self.average.exchange(self.module_)

    def _set_training(self, training: bool = True) -> None:
        if self.module_.training != training:
            self.module_.train(training)

    def train_step_single(self, batch: tuple[Rows, Tensor], **_: Any) -> dict[str, Tensor]:
        self._set_training(True)
        rows, labels = batch
        if labels.is_floating_point():
            positive, observed = labels.nan_to_num(), labels.isfinite().float()
        else:
            positive, observed = (labels == 1).float(), (labels >= 0).float()
        cell_weights = observed * self.cell_weights_[0].lerp(self.cell_weights_[1], positive)
        if rows.emphasis is not None:
            cell_weights = cell_weights * rows.emphasis
        # Dividing by the batch's own weight would cancel a weight that all its rows share.
        shares = rows.weights / rows.weights.count_nonzero(-1).clamp(min=1)[:, None]
        target = Target(positive, observed, cell_weights, shares, self.outputs.head)
        # Three digits are plenty for the odds of a class, but could blur a number.
        with mixed_precision(not self.outputs.head.is_number.any()):
            losses, scores = self.objective(self.module_, rows.encoded(), target)
        # A sum gives each member the gradient that it would have alone.
        losses.sum().backward()
        return {"loss": losses.detach().mean(), "y_pred": scores.detach()[0]}

    def validation_step(self, batch: tuple[Rows, Tensor], **_: Any) -> dict[str, Tensor]:
        return {"y_pred": self.evaluation_step(batch)}

    def evaluation_step(self, batch: tuple[Rows, Tensor], training: bool = False) -> Tensor:
        self._set_training(False)
        rows = batch[0]
        with torch.no_grad():
            if (at := rows.member) is None:
                return self.module_(rows.encoded()).mean(0)
            weights = {name: w[at : at + 1] for name, w in self.module_.named_parameters()}
            return functional_call(self.module_, weights, (rows.features,), tie_weights=False)[0]

    def _run_batches(self, samples: Samples, prefix: str, step_fn: Any) -> list[Tensor]:
        """Run an epoch as skorch does, but fetch a GPU's losses once rather than for each batch."""
        results, training = [], prefix == "train"
        self.batches_left_ = len(samples.plan)
        for batch in samples:
            self.notify("on_batch_begin", batch=batch, training=training)
            step = step_fn(batch)
            self.batches_left_ -= 1
            results.append(step["loss" if training else "y_pred"])
            self.history.record_batch(f"{prefix}_batch_size", len(batch[1]))
            if training and step["loss"].is_cpu:
                self.history.record_batch("train_loss", step["loss"].item())
            self.notify("on_batch_end", batch=batch, training=training, **step)
            if training and time.monotonic() > self.deadline:
                break
        self.history.record(f"{prefix}_batch_count", len(results))
        return results

    def _record_loss(self, name: str, loss: float) -> None:
        if not math.isfinite(loss):
            raise diverged(len(self.history))
        best = self.best_losses_.get(name, math.inf)
        self.history.record(name, loss)
        self.history.record(f"{name}_best", loss < best)
        self.best_losses_[name] = min(loss, best)

    # Scoring callbacks call these, and get what the estimator would give after this epoch.

    def predict_proba(self, X: Any) -> Any:
        return self.outputs.head.format_proba(self._probabilities(X, self.calibrator.link()))

    def predict(self, X: Any) -> np.ndarray:
        link, scores = self.calibrator.link(), self.validation_scores_
        held_out = None if scores is None else self.calibrator.held_out(scores, link)
        return self.outputs.head.decide(
            self._probabilities(X, link), self.choose_thresholds(held_out)
        )

    def _probabilities(self, X: Any, link: Link) -> np.ndarray:
        batches = [(X, None)] if isinstance(X, Rows) else X.in_order()
        # A scoring callback's cache of the scores leaves them on the device.
        scores = torch.cat(list(self.forward_iter(batches))).cpu()
        return self.outputs.head.adjust(self.outputs.probabilities(scores.double().numpy(), link))

    def __sklearn_tags__(self) -> Any:
        kind = DummyRegressor if self.outputs.head.is_number.all() else DummyClassifier
        return kind().__sklearn_tags__()
