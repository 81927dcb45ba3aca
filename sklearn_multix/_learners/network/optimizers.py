"""The ``optimizer`` parameter, and an AdamW whose step does not grow with the vocabulary."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.optim.adamw import adamw

_DECAY_INTERVAL = 32


class LazyAdamW(torch.optim.AdamW):
    """AdamW that, given a sparse gradient, updates only the rows of weights that it holds."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        with torch.no_grad():
            for group in self.param_groups:
                for table in group["params"]:
                    if table.grad is not None and table.grad.is_sparse:
                        self._step_rows(table, group)
                        table.grad = None
        super().step()
        return loss

    def _step_rows(self, table: Any, group: dict[str, Any]) -> None:
        state = self.state[table]
        if not state:
            state.update(
                step=torch.zeros((), dtype=torch.float32),
                exp_avg=torch.zeros_like(table),
                exp_avg_sq=torch.zeros_like(table),
            )
        member, feature = table.grad._indices()
        rows = member * table.shape[1] + feature
        wholes = [part.flatten(0, 1) for part in (table, state["exp_avg"], state["exp_avg_sq"])]
        weights, first, second = parts = [whole.index_select(0, rows) for whole in wholes]
        adamw(
            [weights],
            [table.grad._values()],
            [first],
            [second],
            [],
            [state["step"]],
            fused=True,
            amsgrad=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            weight_decay=0.0,
            eps=group["eps"],
            maximize=False,
        )
        for whole, part in zip(wholes, parts, strict=True):
            whole.index_copy_(0, rows, part)
        # Absent features decay too, but a pass over the table is only worth making now and then.
        if group["weight_decay"] and state["step"] % _DECAY_INTERVAL == 0:
            table.mul_((1 - group["lr"] * group["weight_decay"]) ** _DECAY_INTERVAL)


OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": partial(LazyAdamW, betas=(0.9, 0.99), fused=True),
    "adam": partial(torch.optim.Adam, fused=True),
    "rmsprop": partial(torch.optim.RMSprop, alpha=0.9),
    "sgd": torch.optim.SGD,
}


def make_optimizer(
    optimizer: str | Callable[..., torch.optim.Optimizer],
    network: nn.Module,
    learning_rate: float,
    weight_decay: float,
    options: Mapping[str, Any],
) -> torch.optim.Optimizer:
    """Build the optimiser. Weight decay spares the biases, which carry the priors and the gates."""
    named = list(network.named_parameters())
    weights = [weight for name, weight in named if not name.endswith("bias")]
    biases = [weight for name, weight in named if name.endswith("bias")]
    groups: list[dict[str, Any]] = [
        {"params": weights, "weight_decay": weight_decay},
        {"params": biases, "weight_decay": 0},
    ]
    factory = OPTIMIZERS[optimizer] if isinstance(optimizer, str) else optimizer
    return factory([group for group in groups if group["params"]], lr=learning_rate, **options)
