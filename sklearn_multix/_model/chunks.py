"""What ``fit`` does, for rows that come a chunk at a time: epochs of ``partial_fit``."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from tqdm.auto import tqdm

from .._learners.base import innermost, with_fields
from .._learners.network.defaults import Problem, resolve
from .._learners.network.predictor import Network
from .estimator import fitted_model
from .network import NetworkEstimator

# As in ``fit``, slighter gains in the loss are not worth more epochs.
_SMALLEST_GAIN = 1e-3


def fit_in_chunks(
    network: NetworkEstimator,
    chunk: Callable[[int], tuple[Any, Any]],
    n_chunks: int,
    n_rows: int,
    held_out: tuple[Any, Any] | None,
) -> None:
    """Train a new network on ``n_rows`` rows. Each ``chunk(i)`` is a fair sample of them.

    The first must hold every class. The ``held_out`` rows decide when to stop, and tune the
    calibration and the thresholds.
    """
    chosen, verbose = _autos(network, chunk(0), n_rows), network.verbose
    network.set_params(**chosen, verbose=0)
    given = dict(zip(("X_val", "y_val"), held_out or (), strict=False))
    rng, history = np.random.default_rng(network.random_state), list[dict[str, Any]]()
    order, best, kept = np.arange(n_chunks), math.inf, None
    with tqdm(total=n_chunks, unit="chunk", disable=not verbose) as bar:
        while len(history) < network.max_epochs and not _has_stalled(network, history):
            bar.reset()
            bar.set_description(f"{type(network).__name__}, epoch {len(history) + 1}")
            for step, index in enumerate(order.tolist()):
                # A tuned threshold needs held-out rows from the first call on.
                validates = step == n_chunks - 1 or not (step or history)
                network.partial_fit(*chunk(index), **given if validates else {})
                bar.update()
            losses = [each["train_loss"] for each in network.history_[-n_chunks:]]
            epoch = {"epoch": len(history) + 1, "train_loss": float(np.mean(losses))}
            history.append(network.history_[-1] | epoch)
            bar.set_postfix(
                {key: value for key, value in history[-1].items() if key[-4:] == "loss"}
            )
            if not (given and network.early_stopping) or history[-1]["valid_loss"] < best:
                best = history[-1].get("valid_loss", best)
                kept = fitted_model(network), len(history)
            order = rng.permutation(n_chunks)
    assert kept is not None
    whole = _as_if_fitted(innermost(kept[0].predictor), n_rows, kept[1])
    predictor = with_fields(
        kept[0].predictor, Network, history=history, auto_params=chosen, **whole
    )
    network._model = replace(kept[0], predictor=predictor)  # noqa: SLF001
    network.set_params(**dict.fromkeys(chosen, "auto"), verbose=verbose)


def _autos(network: NetworkEstimator, first: tuple[Any, Any], n_rows: int) -> dict[str, Any]:
    """Resolve each "auto" for all the rows, which a first chunk would resolve for its own size."""
    quiet = {"verbose": 0, "threshold": 0.5}
    params = network.get_params(deep=False)
    trial = clone(network).set_params(**{name: quiet[name] for name in quiet if name in params})
    problem = innermost(fitted_model(trial.partial_fit(*first)).predictor).training["problem"]
    problem = Problem(**problem | {"n_samples": n_rows})
    settings = resolve(params, network._design.rules, problem)  # noqa: SLF001
    return {name: settings[name] for name in trial.auto_params_}


def _has_stalled(network: NetworkEstimator, history: list[dict[str, Any]]) -> bool:
    best, waited = math.inf, 0
    for loss in (epoch["valid_loss"] for epoch in history if "valid_loss" in epoch):
        best, waited = (loss, 0) if loss < best * (1 - _SMALLEST_GAIN) else (best, waited + 1)
    return network.early_stopping and waited >= int(network.patience)


def _as_if_fitted(network: Network, n_rows: int, n_epochs: int) -> dict[str, Any]:
    """Return the state that ``fit`` would leave.

    Each row counts once, for ``update``, and the optimiser's state is dropped, since it would
    quadruple a model file.
    """
    training = network.training | {
        "n_rows": network.training["n_rows"] / n_epochs,
        "problem": network.training["problem"] | {"n_samples": n_rows},
        "momentum": None,
    }
    return {"training": training, "counts": network.counts / n_epochs}
