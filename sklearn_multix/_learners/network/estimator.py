"""The learner that every network shares."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NotRequired, TypedDict

import numpy as np
import torch
from sklearn.utils import check_random_state
from torch import Tensor, nn

from ..._data.inputs import Inputs
from ..._data.ramps import auto_bins
from ..._data.scaling import Scaling, fit_scaling, scaled_width
from ..._data.targets import TargetTable
from ..._data.views import views_changed
from ..._model.growing import Growing
from ..._model.parameters import estimator_class
from ..._model.task import Examples, HeldOut, Task
from ...nn import RandomSource
from .batches import FeatureSource
from .defaults import NETWORK_RULES, Problem, Rule, Settings, resolve
from .devices import choose_device, standard_modes
from .huge_bags import HUGE_BAG_RULES, SOFT_LIMIT, are_huge, in_pieces
from .modules import fitted_module, shared_module
from .outputs import Link, Outputs, Target
from .parameters import NetworkParameters
from .room import check_room
from .scarce import ScarceLabels, fit_scarce, scarce_columns, scarce_probabilities, with_later_cells
from .trainer import Arrays, Data, Momentum, Trainer, load_weights
from .widening import widened_state


class State(TypedDict):
    """All that a fitted network is, in plain values. A change here needs a migration.

    ``counts`` are in units of ``mean_weight``, which is that of the ``n_rows`` seen so far.
    """

    architecture: dict[str, Any]
    weights: Arrays
    scalings: list[Scaling]
    counts: np.ndarray
    n_rows: float
    mean_weight: float
    link: Link
    problem: dict[str, Any]
    settled: dict[str, Any]
    fold_seed: int
    n_averaged: float
    momentum: Momentum | None
    scarce: ScarceLabels | None
    huge_bags: NotRequired[bool]


@estimator_class
class Network(NetworkParameters, Growing):
    """Base of the estimators that train a torch network.

    A subclass names its ``_network`` class and says in ``_architecture`` how to build it; it may
    also replace ``_objective`` and ``_rules``. The network maps a batch to scores (members, B,
    outputs), has the members first in every parameter, takes a ``random`` source, and may offer
    an ``output_bias`` to start at the priors.
    """

    _network: ClassVar[Callable[..., nn.Module]]
    _rules: ClassVar[Mapping[str, Rule]] = NETWORK_RULES
    # The parameters that ``_prepare`` reads, which further training cannot change.
    _prepared_from: ClassVar[tuple[str, ...]] = ()
    _keeps_summaries = True

    def _architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        """The network's keyword arguments, as plain values."""
        raise NotImplementedError

    def _prepare(self, inputs: Inputs, targets: TargetTable) -> None:
        """Learn what the network is built on, in a first fit."""

    def _encode(self, inputs: Inputs) -> Inputs:
        """What the network reads."""
        return inputs

    def _objective(
        self, network: Any, batch: Any, target: Target, problem: Problem, settings: Settings
    ) -> tuple[Tensor, Tensor]:
        """The loss of each member, and the scores."""
        logits = network(batch)
        return target.mean(target.cross_entropy(logits)), logits

    def _scores_are_logits(self) -> bool:
        """If not, they are calibrated whatever ``calibrate`` says."""
        return True

    def _thresholds_in_training(self, held_out: HeldOut | None) -> Any:
        """Those with which a scoring callback predicts."""

    @property
    def _outputs(self) -> Outputs:
        counts = self._state["counts"]
        return Outputs(counts, self._head.first(counts.shape[1]))

    @property
    def _learner_counts(self) -> np.ndarray:
        return self._state["counts"]

    def _respond(self, inputs: Inputs) -> np.ndarray:
        state = self._state
        probabilities = self._outputs.probabilities(self._scores(inputs), state["link"])
        if (model := state["scarce"]) is not None:
            still = scarce_columns(state["counts"])[model["columns"]]
            answers = scarce_probabilities(model, self._encode(inputs), state["scalings"])
            probabilities[:, model["columns"][still]] = answers[:, still]
        return probabilities

    def _scores(self, inputs: Inputs) -> np.ndarray:
        return np.concatenate(self._evaluate(inputs, lambda network, x: network(x).mean(0)))

    @standard_modes()
    def _evaluate(self, inputs: Inputs, function: Callable[[Any, Any], Tensor]) -> list[np.ndarray]:
        """``function(network, batch)`` for each chunk of the samples."""
        state, device = self._state, choose_device(self.device, required=False)
        # In double precision a result does not depend on the rows that share its chunk.
        dtype = np.float64 if device.type == "cpu" else np.float32
        features = FeatureSource(
            self._encode(inputs), state["scalings"], device, reuse=False, dtype=dtype
        )
        features = in_pieces(features, state["architecture"])
        network = shared_module(self, type(self)._network, state, device)
        n_members = state["architecture"]["n_members"]
        cells = _cells(state["architecture"], Problem(**state["problem"]))
        chunks = features.chunks(np.arange(len(inputs)), *(n_members * n for n in cells))
        with torch.inference_mode():
            return [function(network, features.take(c)).cpu().double().numpy() for c in chunks]

    def _fitted_network(self, device: torch.device) -> nn.Module:
        return fitted_module(type(self)._network, self._state, device)

    @standard_modes()
    def _learn(self, task: Task) -> HeldOut | None:
        earlier: Any = self._state if task.resumes else None
        if earlier and earlier["counts"].shape[1] != task.training.targets.values.shape[1]:
            raise ValueError(
                "This model has labels that update added, so only update can train it further."
            )
        stream = earlier if task.streams else None
        targets, n_rows, mean_weight = _weigh(task.training.targets, stream)
        if not task.resumes:
            self._prepare(task.training.inputs, targets)
        huge_bags = (
            earlier.get("huge_bags", False)
            if earlier
            else are_huge(task.training.inputs, targets.rows)
        )
        data, validation, scalings = self._on_device(task, targets, earlier, huge_bags)
        counts = targets.counts
        if earlier:
            counts += earlier["counts"] * (stream["mean_weight"] / mean_weight if stream else 1)
        outputs = Outputs(counts, self._head.first(counts.shape[1]))
        problem = (
            Problem(**earlier["problem"]) if earlier else _describe(data, outputs, task.streams)
        )
        params = self.get_params(deep=False)
        rules = {**self._rules, **HUGE_BAG_RULES} if huge_bags else self._rules
        settings = resolve(params, rules, problem)
        widths = list(map(scaled_width, scalings))
        architecture = self._architecture(replace(problem, widths=widths), settings)
        seeds = check_random_state(self.random_state).randint(2**31, size=3)
        if earlier:
            self._check_unchanged(architecture)
            seeds = np.random.default_rng([*seeds, self.n_iter_]).integers(2**31, size=3)
        if not stream:
            check_room(type(self), architecture, settings, problem, task, data.features.device)
        fold_seed = earlier["fold_seed"] if earlier else int(seeds[2])
        data = data._replace(features=in_pieces(data.features, architecture))
        if validation is not None:
            validation = validation._replace(features=in_pieces(validation.features, architecture))

        result = Trainer(
            task=task,
            network=self._starting_network(architecture, outputs, int(seeds[0]), earlier),
            objective=partial(self._objective, problem=problem, settings=settings),
            choose_thresholds=self._thresholds_in_training,
            outputs=outputs,
            settings=settings,
            cells=_cells(architecture, problem),
            first_n_rows=problem.n_samples,
            n_rows=n_rows,
            fold_seed=fold_seed,
            shuffle_seed=int(seeds[1]),
            must_calibrate=not self._scores_are_logits(),
            title=type(self).__name__,
        ).run(
            data, validation, *((stream["n_averaged"], stream["momentum"]) if stream else (0, None))
        )
        # A chunk without validation rows is no reason to give up a calibration.
        keeps_link = stream and result.held_out is None and np.any(stream["link"]["slope"] != 1)
        self._state: State = State(
            architecture=architecture,
            weights=result.weights,
            scalings=scalings,
            counts=counts,
            n_rows=n_rows,
            mean_weight=mean_weight,
            link=earlier["link"] if keeps_link else result.link,
            problem=vars(problem),
            settled={name: params[name] for name in self._prepared_from},
            fold_seed=fold_seed,
            n_averaged=result.n_averaged,
            momentum=result.momentum,
            scarce=stream["scarce"] if stream else None,
            huge_bags=huge_bags,
        )
        self.auto_params_ = {n: settings[n] for n in params if settings[n] is not params[n]}
        history = [*(self.history_ if earlier else []), *result.history]
        self.history_: list[dict[str, Any]] = [
            {**epoch, "epoch": number} for number, epoch in enumerate(history, start=1)
        ]
        self.n_iter_: int = len(history)
        return (
            result.held_out if task.streams else self._learn_scarce(task, targets, result.held_out)
        )

    def _widen(self, inputs: Inputs) -> None:
        widths = [part.width for part in inputs.parts]
        self._state = widened_state(type(self)._network, self._state, widths)

    def _absorb(self, task: Task) -> None:
        """Train on, then move back towards the old weights by their share of the rows."""
        before, (inputs, targets) = self._state, task.training
        if (silent := ~targets.observed.any(axis=0)).any():
            # Unless held to its own answers, the network forgets the columns that these rows lack.
            values = np.where(silent, self._respond(inputs), targets.values)
            observed = targets.observed | (silent & targets.observed.any(axis=1, keepdims=True))
            targets = targets._replace(values=values * observed, observed=observed)
        self._learn(replace(task, training=Examples(inputs, targets)))
        after: Any = self._state
        n_rows = before["n_rows"] + after["n_rows"]
        for part in ("weights", "link"):
            pairs = zip(after[part].items(), map(before[part].get, after[part]), strict=True)
            after[part] = {
                k: old + after["n_rows"] / n_rows * (new - old) for (k, new), old in pairs
            }
        if (scarce := before["scarce"]) is not None:
            # So small a step teaches the network too little to take a scarce label over.
            silent[scarce["columns"]] = True
            examples = Examples(self._encode(inputs), task.training.targets)
            n_known = before["counts"].sum(axis=0)
            scarce = with_later_cells(scarce, examples, before["scalings"], n_known)
        after["counts"] = np.where(silent, before["counts"], after["counts"])
        after.update(n_rows=n_rows, scarce=scarce)

    def _learn_scarce(self, task: Task, targets: TargetTable, held_out: Any) -> HeldOut | None:
        scarce = scarce_columns(targets.counts) & scarce_columns(self._state["counts"])
        are_labels = not (self._head.class_counts or task.training.inputs.shortlist)
        if not (are_labels and targets.is_boolean and scarce.any()):
            return held_out
        examples = Examples(self._encode(task.training.inputs), targets)
        model = fit_scarce(examples, self._state["scalings"], scarce, held_out)
        self._state["scarce"] = model
        scarce = np.isin(np.arange(len(scarce)), model["columns"] if model else [])
        # The network's scores for these labels say nothing about their thresholds.
        return held_out and held_out._replace(targets=held_out.targets.without(scarce))

    def _on_device(
        self, task: Task, targets: TargetTable, earlier: State | None, huge_bags: bool
    ) -> tuple[Data, Data | None, list[Scaling]]:
        device = choose_device(self.device, required=True)
        inputs, rows, scalings = self._encode(task.training.inputs), targets.rows, []
        for view, part in enumerate(inputs.parts):
            n_bins = getattr(self, "n_bins", 0)
            if n_bins == "auto" and huge_bags:
                # Ramps multiply the cost of each instance, and are flat where the rare ones lie.
                n_bins = 0
            elif n_bins == "auto":
                # Views share the ramps equally, so that a narrow one can stand alone.
                n_bins = auto_bins(inputs.sizes(rows).sum(), len(inputs.parts) * part.width)
            samples = rows if inputs.present is None else rows[inputs.present[rows, view]]
            before = None if earlier is None else earlier["scalings"][view]
            scalings.append(
                fit_scaling(part, inputs.matrix_rows(samples), self.scaling, before, n_bins)
            )
            if huge_bags and scalings[-1]["limit"]:
                scalings[-1]["limit"] = SOFT_LIMIT
        source = partial(FeatureSource, scalings=scalings, device=device, reuse=True)
        given = task.validation
        validation = (
            None if given is None else Data(source(self._encode(given.inputs)), given.targets)
        )
        return Data(source(inputs), targets), validation, scalings

    def _starting_network(
        self, architecture: dict[str, Any], outputs: Outputs, seed: int, earlier: State | None
    ) -> nn.Module:
        network: Any = type(self)._network(**architecture, random=RandomSource(seed)).float()
        if earlier is not None:
            load_weights(network, earlier["weights"])
        elif self._scores_are_logits() and getattr(network, "output_bias", None) is not None:
            scheme = getattr(self, "class_weight", None)
            weighted = outputs.frequencies * outputs.class_weights(scheme)
            network.output_bias.data[:] = torch.tensor(outputs.head.link(weighted))
        return network

    def _check_unchanged(self, architecture: dict[str, Any]) -> None:
        """Raise rather than ignore a parameter that the trained weights depend on."""
        state, now = self._state, self.get_params(deep=False) | architecture
        before = {**state["settled"], **state["architecture"]}
        before["scaling"] = "auto" if state["scalings"][0]["limit"] else None
        if now.get("target_type", "auto") != "auto":
            before["target_type"] = self.target_type_
        changed = [name for name in before if now[name] != before[name] and "dropout" not in name]
        if changed := changed + ["views"] * views_changed(self):
            raise ValueError(
                f"{changed} changed since the last fit, so its weights cannot be trained further. "
                "Restore them, or call fit with warm_start=False."
            )


def _weigh(targets: TargetTable, stream: State | None) -> tuple[TargetTable, float, float]:
    """Weights that average one over all the rows so far; the number of those, and their mean."""
    n_rows, total = (
        (stream["n_rows"], stream["n_rows"] * stream["mean_weight"]) if stream else (0, 0)
    )
    rows = targets.rows
    n_rows += len(rows)
    mean = float(total + targets.weights[rows].sum()) / n_rows
    return targets._replace(weights=targets.weights / mean), n_rows, mean


def _describe(data: Data, outputs: Outputs, streams: bool) -> Problem:
    parts, rows, kind = data.features.parts, data.targets.rows, data.features.inputs.kind
    shortlist = data.features.inputs.shortlist
    return Problem(
        kind=kind,
        n_samples=len(rows),
        widths=[scaled_width(part.scaling) for part in parts],
        is_sparse=any(
            part.scaling["sparse"] or (part.scaling["row_gain"] is not None and kind != "bags")
            for part in parts
        ),
        n_outputs=outputs.counts.shape[1],
        class_counts=outputs.head.class_counts,
        has_unknown=streams or not np.take(data.targets.observed.all(axis=1), rows).all(),
        n_labels=shortlist.n_labels if shortlist else 0,
        n_evidence=shortlist.evidence.shape[-1] if shortlist else 0,
    )


def _cells(architecture: Mapping[str, Any], problem: Problem) -> tuple[int, int]:
    """Roughly one member's widest activations, for a sample and for a row of its matrices."""
    hidden, column = architecture.get("hidden_size", 1), architecture.get("column_size", 1)
    # Each candidate brings its own row of readout weights.
    column += hidden if problem.n_labels else 0
    return hidden + problem.n_outputs * column, len(problem.widths) * hidden
