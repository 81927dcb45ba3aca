"""The ``n_jobs`` parameter: each epoch, workers train groups of the members.

Within an epoch, members share only the batches and a stream of random numbers, which each worker
repeats. All that they decide together happens between epochs, in the caller's process. So the
model is the one that a single process trains, but for rounding.
"""

import copy
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback, EpochScoring, LRScheduler
from torch import Tensor, nn

from ...nn import RandomSource
from ..workers import Crew, count_workers, workers_for
from .batches import Samples
from .callbacks import WeightAverage
from .devices import standard_modes
from .net import Net

_BATCH_HOOKS = ("on_batch_begin", "on_grad_computed", "on_batch_end")


def count_groups(
    settings: Mapping[str, Any], theirs: list[Any], device: torch.device, deadline: float
) -> int:
    """A GPU trains all members at once, and a deadline may fall in the middle of an epoch."""
    if settings["n_members"] == 1 or device.type != "cpu" or math.isfinite(deadline):
        return 1
    count = min(settings["n_members"], count_workers(settings["n_jobs"]))
    obstacles = [type(callback).__name__ for callback in theirs if _acts_on_batches(callback)]
    obstacles += ["a callable optimizer"] * callable(settings["optimizer"])
    if count > 1 and obstacles and settings["n_jobs"] is not None:
        warnings.warn(
            f"n_jobs has no effect, since {obstacles[0]} needs all the members in every batch. "
            "Remove one of the two.",
            stacklevel=2,
        )
    return 1 if obstacles else count


def _acts_on_batches(callback: Any) -> bool:
    if type(callback) is EpochScoring:
        return bool(callback.on_train and callback.use_caching)
    if type(callback) is LRScheduler:
        return callback.step_every == "batch"
    return any(
        getattr(type(callback), hook) is not getattr(Callback, hook) for hook in _BATCH_HOOKS
    )


class ParallelNet(Net):
    """Its ``n_groups`` groups of members each train as a :class:`Net` of their own."""

    def __init__(self, module: nn.Module, *, n_groups: int, **options: Any) -> None:
        super().__init__(module, **options)
        self.n_groups = n_groups

    def fit_loop(self, X: Samples, *_: Any, **__: Any) -> Net:
        if self.n_groups == 1:
            return super().fit_loop(X)
        features = copy.copy(X.features)
        features.inputs = replace(features.inputs, original=None)
        options = {name: getattr(self, name) for name in ("objective", "outputs", "cell_weights")}
        options |= dict.fromkeys(("validation", "calibrator", "choose_thresholds"))
        workers = workers_for(features.inputs, self.n_groups)
        with Crew(workers, (replace(X, features=features), options)) as self.crew_:
            return super().fit_loop(X)

    def _run_batches(self, samples: Samples, prefix: str, step_fn: Any) -> list[Tensor]:
        if self.n_groups == 1 or prefix != "train":
            return super()._run_batches(samples, prefix, step_fn)
        n_members = len(samples.weights)
        ends = np.arange(self.n_groups + 1) * n_members // self.n_groups
        whole = self._as_group(samples)
        groups, losses, batches = zip(
            *self.crew_.map(_train, [whole.part(slice(*pair)) for pair in pairwise(ends.tolist())]),
            strict=True,
        )
        whole.join(groups)
        samples.shuffler = groups[0].shuffler
        # Or a scheduler would warn that it steps before the optimiser has.
        self.optimizer_._opt_called = True
        means = torch.stack(losses, dim=1) @ torch.tensor(np.diff(ends) / n_members).float()
        for batch, loss in zip(batches[0], means.tolist(), strict=True):
            self.history[-1]["batches"].append({**batch, "train_loss": loss})
        self.history.record("train_batch_count", len(means))
        return list(means)

    def _as_group(self, samples: Samples) -> "Group":
        values = (value for layer in self.module_.modules() for value in vars(layer).values())
        sources = list(dict.fromkeys(v for v in values if isinstance(v, RandomSource)))
        callbacks = [callback for _, callback in self.callbacks_ if _acts_on_batches(callback)]
        members = slice(0, len(samples.weights))
        return Group(
            self.module_,
            self.optimizer_,
            self.average,
            callbacks,
            sources,
            samples.shuffler,
            members,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "crew_"}


@dataclass
class Group:
    """All that an epoch changes, for some ``members``."""

    module: nn.Module
    optimizer: torch.optim.Optimizer
    average: WeightAverage | None
    callbacks: list[Any]
    sources: list[RandomSource]
    shuffler: np.random.Generator | None
    members: slice

    def part(self, members: slice) -> "Group":
        """A copy with only these members."""
        copies: dict[int, Any] = {
            id(tensor): tensor[members].clone()
            for table in self._tables()
            for tensor in table.values()
            if _has_members(tensor)
        }
        for weight in self.module.parameters():
            copies[id(weight)] = nn.Parameter(weight.data[members].clone(), weight.requires_grad)
        for source in self.sources:
            copies[id(source)] = SharedDraws(source, members, self.members.stop)
        return replace(copy.deepcopy(self, copies), members=members)

    def join(self, parts: Sequence["Group"]) -> None:
        """Take on what the parts have learned."""
        for whole, *own in zip(*(g.module.parameters() for g in (self, *parts)), strict=True):
            whole.data.copy_(torch.cat([weight.data for weight in own]))
        for table, *tables in zip(*(group._tables() for group in (self, *parts)), strict=True):
            for key, value in tables[0].items():
                table[key] = torch.cat([t[key] for t in tables]) if _has_members(value) else value
        for callback, own in zip(self.callbacks, parts[0].callbacks, strict=True):
            vars(callback).update(
                (k, v) for k, v in vars(own).items() if isinstance(v, int | float)
            )
        for source, used in zip(self.sources, parts[0].sources, strict=True):
            vars(source).update((name, vars(used)[name]) for name in list(vars(source)))

    def _tables(self) -> list[dict[str, Any]]:
        states = [self.optimizer.state[weight] for weight in self.module.parameters()]
        return states if self.average is None else [*states, self.average.weights]


def _has_members(value: Any) -> bool:
    return isinstance(value, Tensor) and value.ndim > 0


class SharedDraws(RandomSource):
    """Some members' share of what a ``source`` would draw for all."""

    def __init__(self, source: RandomSource, members: slice, n_members: int) -> None:
        vars(self).update(copy.deepcopy(vars(source)))
        self.members, self.n_members = members, n_members

    def keep_mask(self, like: Tensor, rate: float) -> Tensor:
        # Features have two axes at most, and are the same for all members.
        if like.ndim < 3:
            return super().keep_mask(like, rate)
        everyone = like[:1].expand(self.n_members, *like.shape[1:])
        return super().keep_mask(everyone, rate)[self.members]


@standard_modes()
def _train(shared: tuple[Samples, dict[str, Any]], group: Group) -> tuple[Group, Tensor, Any]:
    """The group after an epoch, its mean loss in each batch, and skorch's record of the batches."""
    samples, options = shared
    net = Net(
        group.module,
        optimizer=group.optimizer,
        average=group.average,
        callbacks=group.callbacks,
        deadline=math.inf,
        **options,
    ).initialize()
    net.history.new_epoch()
    samples = replace(samples, weights=samples.weights[group.members], shuffler=group.shuffler)
    losses = net._run_batches(samples, "train", net.train_step)
    return group, torch.stack(losses), net.history[-1]["batches"]
