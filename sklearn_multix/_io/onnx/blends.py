"""The blends of learners, for labels and for numbers."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from ..._learners.blend import Blend, _combine, _log_odds
from ..._learners.classical import Baseline
from ..._learners.foreign import reads_tables
from ..._learners.label_ensemble import LabelEnsemble, _as_shares
from ..._learners.number_ensemble import NumberEnsemble, State
from ..._learners.stand_in import StandIn
from ..._unwrap import final_estimator
from .features import Batch, flattened
from .foreign import converted_score
from .geometry import leaves, placed, squared_distances
from .heads import joined
from .learners import answer, respond
from .matrices import Rows, with_columns
from .steps import take_apart, takes_bags, transformed
from .values import tile_rows


@respond.register
def _labels(model: LabelEnsemble, batch: Batch) -> Any:
    batch = batch.first(model._flattening.get("width"))
    flat, columns, priors = flattened(batch, model._flattening), model._varying, model._priors
    scores = []
    for learner, is_foreign in model._fitted:
        if is_foreign:
            found = _users_own(learner, batch, flat)
            found = found if hasattr(learner, "predict_proba") else (1 + found) / 2
        else:
            found = _as_shares(learner, respond(learner, _suited(learner, batch, flat)))
        scores.append(found[:, columns])
    if scores:
        blended = _blended(model._blend, scores, priors[columns])
        found = with_columns(priors, columns, blended, len(priors))
    else:
        found = tile_rows(priors, batch.n_samples)
    if model._n_implied:
        found = np.hstack([1 - found[:, 1:], found[:, 1:]])
    return _with_stand_in(joined(model._head, found).clip(1e-12, 1 - 1e-12), batch, model._stand_in)


def _blended(blend: Blend, scores: list[Any], priors: np.ndarray) -> Any:
    logits = _combine(_log_odds(scores, blend["curves"], priors), blend["weights"])
    terms = [logits, 1.0]
    if len(priors) > 1:
        top = logits.max(1, keepdims=True)
        total = top + np.log(np.exp(logits - top).sum(1, keepdims=True))
        terms = [logits, top, total, np.exp(logits - total), logit(priors), 1.0]
    return expit(_combine(terms, blend["context"]))


@respond.register
def _numbers(model: NumberEnsemble, batch: Batch) -> Any:
    head: Any = model._head
    batch = batch.first(model._flattening.get("width"))
    flat, zeros = flattened(batch, model._flattening), np.zeros(len(head.scale))
    total = tile_rows(zeros, batch.n_samples)
    for at, (learner, is_foreign) in enumerate(model._fitted):
        if isinstance(learner, dict):
            learned = FORMS[learner["form"]](learner, flat)
            found = with_columns(zeros, model._varying, learned, len(zeros))
        elif not is_foreign:
            found = respond(learner, _suited(learner, batch, flat))
        elif isinstance(learner, list):
            known = np.flatnonzero([member is not None for member in learner])
            numbers = np.hstack([converted_score(learner[target], flat.rows) for target in known])
            found = _standardised(head, with_columns(head.centre, known, numbers, len(zeros)))
        else:
            own = final_estimator(learner)._head
            found = _users_own(learner, batch, flat)
            found = _standardised(head, own.centre + own.scale * found)
        total += model._blend[at] * found
    return _with_stand_in(total, batch, model._stand_in)


def _with_stand_in(response: Any, batch: Batch, stand_in: StandIn | None) -> Any:
    if stand_in is None or batch.views is None:
        return response
    n_lacking = (~batch.present & stand_in["usual"]).sum(1, keepdims=True)
    share = (n_lacking / (len(batch.views) - 1)).clip(None, 1)
    return (1 - share) * response + share * respond(stand_in["model"], batch)


def _standardised(head: Any, numbers: Any) -> Any:
    return (numbers - head.centre) / np.where(head.scale, head.scale, 1)


def _linear(state: State, batch: Batch) -> Any:
    return placed(batch, state["space"]).times(state["coef"]) + state["intercept"]


def _kernel(state: State, batch: Batch) -> Any:
    Z, found = placed(batch, state["space"]), []
    for kernel in state["kernels"]:
        r = np.sqrt(squared_distances(Z, state["landmarks"], kernel["gains"] ** 2))
        found.append(((1 + r + r * r / 3) * np.exp(-r)) @ kernel["dual_coef"])
    order = np.argsort(np.concatenate([kernel["columns"] for kernel in state["kernels"]]))
    return np.hstack(found)[:, order]


def _forest(state: State, batch: Batch) -> Any:
    neighbours = _leaves(state, batch).times(state["members"])
    return neighbours @ state["sums"] / (neighbours @ state["weights"] + 1e-3)


def _boosting(state: State, batch: Batch) -> Any:
    return _leaves(state, batch).times(state["values"])


def _leaves(state: State, batch: Batch) -> Rows:
    return leaves(batch.rows, *(state[key] for key in ("roots", "features", "cuts", "children")))


FORMS = {"linear": _linear, "kernel": _kernel, "forest": _forest, "boosting": _boosting}


def _suited(learner: Any, batch: Batch, flat: Batch) -> Batch:
    """As ``_for``."""
    reads_parts = (
        takes_bags(learner) if batch.bags is not None else not isinstance(learner, Baseline)
    )
    return batch if reads_parts and (batch.bags or batch.views) else flat


def _users_own(learner: Any, batch: Batch, flat: Batch) -> Any:
    """The answer of an estimator of this package, which reads its inputs for itself."""
    parts, given = take_apart(learner), flat
    if batch.bags is not None and takes_bags(parts.learner):
        given = batch.original
    elif batch.bags is None and batch.views is None:
        given = batch.original if reads_tables(learner) else batch
    if parts.outside or parts.categories:
        raise ValueError(
            f"The learner {type(parts.learner).__name__} has steps or categories of its own, which "
            "cannot be exported from inside a blend. Put them in front of the blend, or serve it "
            "with sklearn_multix.save and load."
        )
    return answer(parts.core, given._replace(rows=transformed(parts.inside, given.rows)))
