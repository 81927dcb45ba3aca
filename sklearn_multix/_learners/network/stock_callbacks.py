"""The ``callbacks`` parameter: skorch's own callbacks, fitted to this package's training."""

import copy
from collections.abc import Iterable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from skorch import callbacks as stock
from skorch.callbacks.scoring import ScoringBase

from ..._data.targets import TargetTable
from ...metrics import get_scorer

Named = list[tuple[str, Any]]


def named(callbacks: Any) -> Named:
    """Pair each callback with its name, which by default is that of its class, as in skorch."""
    return [
        (item[0], item[1]) if isinstance(item, tuple | list) else (_class_name(item), item)
        for item in callbacks or []
    ]


def callback_params(callbacks: Any) -> dict[str, Any]:
    """Return each callback and its parameters, under the names that ``set_params`` takes."""
    params = {}
    for name, callback in named(callbacks) if isinstance(callbacks, list | tuple) else ():
        params[f"callbacks__{name}"] = callback
        if isinstance(callback, stock.Callback):
            params |= {f"callbacks__{name}__{k}": v for k, v in callback.get_params().items()}
    return params


def with_params(callbacks: Any, params: dict[str, Any]) -> list[Any]:
    """Return a new list, in which ``name`` is replaced and ``name__parameter`` is set."""
    changed, names = list(callbacks or []), [name for name, _ in named(callbacks)]
    for key, value in sorted(params.items()):
        name, _, parameter = key.partition("__")
        if names.count(name) != 1:
            raise ValueError(
                f"callbacks__{key} needs one callback called {name!r}, but the names are {names}. "
                "Name a callback with a pair, such as ('stop', EarlyStopping())."
            )
        position = names.index(name)
        if parameter:
            callback = _instance(named(changed)[position][1])
            callback.set_params(**{parameter: value})
            value = callback
        changed[position] = (name, value)
    return changed


def private_copies(callbacks: Any) -> list[Any]:
    """Return copies to train with, so that the caller's callbacks stay as they were."""
    copies = [_instance(callback) for _, callback in named(callbacks) if callback is not None]
    for callback in copies:
        if isinstance(callback, ScoringBase):
            callback._scoring = partial(_score, callback.scoring)  # noqa: SLF001
        elif isinstance(callback, stock.GradientNormClipping):
            callback.on_grad_computed = partial(_clip, copy.copy(callback))
        elif isinstance(callback, stock.LoadInitState):
            callback.checkpoint = copy.copy(callback.checkpoint).initialize()
    # A network is always built to the width of its input.
    return [callback for callback in copies if not isinstance(callback, stock.InputShapeSetter)]


def watch_validation(callbacks: Iterable[Any]) -> bool:
    return any(
        not callback.on_train
        if isinstance(callback, ScoringBase)
        else monitors_validation(callback)
        for callback in callbacks
    )


def monitors_validation(callback: Any) -> bool:
    return str(getattr(callback, "monitor", "")).startswith("valid_")


class ResumeSchedules(stock.Callback):
    """Carries each ``LRScheduler`` from one call of ``partial_fit`` to the next."""

    def __init__(self, states: dict[str, Any]) -> None:
        self.states = states

    def on_train_begin(self, net: Any, *_: Any, **__: Any) -> None:
        for key, scheduler in self._schedulers(net):
            if key in self.states:
                vars(scheduler).update(copy.deepcopy(self.states[key]["scheduler"]))
                rates = self.states[key]["rates"]
                for group, rate in zip(net.optimizer_.param_groups, rates, strict=True):
                    group["lr"] = rate

    def on_train_end(self, net: Any, *_: Any, **__: Any) -> None:
        rates = [float(group["lr"]) for group in net.optimizer_.param_groups]
        self.states = {
            key: {"rates": rates, "scheduler": _plain(vars(scheduler))}
            for key, scheduler in self._schedulers(net)
        }

    def _schedulers(self, net: Any) -> Iterator[tuple[str, Any]]:
        """Return the schedulers under keys that hold their settings, so that a changed one
        restarts.
        """
        for _, callback in net.callbacks_:
            if isinstance(callback, stock.LRScheduler):
                key = repr([callback.policy_.__name__, net.lr, _plain(callback.kwargs)])
                yield key, callback.lr_scheduler_


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    def is_plain(value: Any) -> bool:
        return all(map(is_plain, value)) if type(value) is list else isinstance(value, int | float)

    return {name: value for name, value in values.items() if is_plain(value)}


def _class_name(callback: Any) -> str:
    return (callback if isinstance(callback, type) else type(callback)).__name__


def _instance(callback: Any) -> Any:
    return callback() if isinstance(callback, type) else copy.copy(callback)


def _score(scoring: Any, net: Any, X: Any, y: Any) -> float:
    """Score as skorch does, but on ``y`` in the user's form, and over the known cells only."""
    cells = X.labels[X.rows].cpu().numpy() if y is None else y
    y = net.outputs.head.inverse_transform(TargetTable.from_cells(cells))
    if scoring in ("f1", "precision", "recall") and y.ndim == 2:
        scoring += "_micro"
    if scoring is None:
        return net.outputs.head.score(y, net.predict(X), torch.ones(len(y)).numpy())
    if isinstance(scoring, str):
        return get_scorer(scoring)(net, X, y)
    # A metric of scikit-learn's, such as accuracy_score, takes (y_true, y_pred).
    is_metric = scoring.__module__.startswith("sklearn.metrics.") and hasattr(scoring, "__name__")
    return scoring(y, net.predict(X)) if is_metric else scoring(net, X, y)


def _clip(clipping: Any, net: Any, named_parameters: Any, **_: Any) -> None:
    """Clip the stored values of sparse gradients too, since torch takes no norm of those."""
    gradients = ((name, w.grad) for name, w in named_parameters if w.grad is not None)
    stored = [(n, SimpleNamespace(grad=g._values() if g.is_sparse else g)) for n, g in gradients]
    clipping.on_grad_computed(net, stored)
