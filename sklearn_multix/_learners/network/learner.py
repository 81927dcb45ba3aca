"""The learner that trains every network."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_random_state
from torch import nn

from ..._data.ramps import auto_bins
from ..._data.scaling import Scaling, fit_scaling, scaled_width
from ..._data.targets import TargetTable
from ...nn import RandomSource
from ...nn._output_bundle import OutputBundle
from ..base import Examples, Learned, Task, check_none_changed
from .batches import FeatureSource
from .defaults import Problem, Settings, resolve
from .design import Design
from .devices import choose_device, standard_modes
from .encoders import ENCODER_RULES, LiveFeatures, batch_size
from .huge_bags import HUGE_BAG_RULES, SOFT_LIMIT, are_huge, in_pieces
from .outputs import Outputs
from .predictor import Network, Training, activations
from .room import check_room
from .trainer import Data, Trainer, load_weights
from .widening import widened


@dataclass(frozen=True)
class NetworkLearner:
    """Trains a network of this ``design`` with the ``params`` of the estimator called ``name``."""

    design: Design
    params: Settings
    name: str
    trains_encoders: bool = True

    def __call__(self, task: Task) -> Learned:
        if not (trainable := task.training.inputs.trainable):
            return self._train(task)
        # The encoders' output keeps changing, so no scaling of it could be measured.
        params = self.params | {"scaling": None}
        is_pretrained = any(part.encoder.schedule(1) for part in trainable)
        if is_pretrained and self.trains_encoders and task.start is None and not task.streams:
            # Gradients from an untrained network would undo what the encoder knows.
            quiet = params | {"callbacks": None}
            probe = replace(self, params=quiet, trains_encoders=False)(task)
            task = replace(task, start=probe.predictor)
        return replace(self, params=params)._train(task)  # noqa: SLF001

    @standard_modes()
    def _train(self, task: Task) -> Learned:
        design, params, inputs = self.design, self.params, task.training.inputs
        is_live = bool(inputs.trainable) and self.trains_encoders
        if task.start is not None and not isinstance(task.start, Network):
            raise ValueError(
                "This model has labels that update added, so only update can train it further."
            )
        earlier: Any = task.start and widened(task.start, [part.width for part in inputs.parts])
        before = earlier and earlier.training
        stream = earlier.training if earlier and task.streams else None
        targets, n_rows, mean_weight = _weigh(task.training.targets, stream)
        prepared = design.prepare(Examples(inputs, targets), params, before and before["prepared"])
        huge_bags = before["huge_bags"] if before else are_huge(inputs, targets.rows)
        scalings = self._scalings(Examples(inputs, targets), earlier, huge_bags)
        counts = targets.counts
        if earlier:
            counts += earlier.counts * (stream["mean_weight"] / mean_weight if stream else 1)
        outputs = Outputs(counts, task.head)
        problem = Problem(**before["problem"]) if before else _describe(task, scalings)
        rules = {**design.rules, **HUGE_BAG_RULES} if huge_bags else design.rules
        if inputs.trainable:
            rules = {**rules, **ENCODER_RULES}
        if is_live:
            rules = {**rules, "batch_size": lambda *_: batch_size(inputs)}
        settings = resolve(params, rules, problem) | prepared
        widths = list(map(scaled_width, scalings))
        architecture = design.architecture(replace(problem, widths=widths), settings)
        seeds = check_random_state(task.random_state).randint(2**31, size=3)
        if earlier:
            _check_unchanged(earlier, params | architecture)
            seeds = np.random.default_rng([*seeds, len(earlier.history)]).integers(2**31, size=3)
        device = choose_device(params["device"], required=True)
        if not stream:
            check_room(self.name, design.module, architecture, settings, problem, task, device)

        def on_device(examples: Examples) -> Data:
            features = FeatureSource(examples.inputs, scalings, device, reuse=True)
            if is_live:
                live = LiveFeatures(examples.inputs, device, int(seeds[0]))
                return Data(features, examples.targets, live)
            return Data(in_pieces(features, architecture), examples.targets)

        fold_seed = before["fold_seed"] if before else int(seeds[2])
        result = Trainer(
            task=task,
            network=self._first_module(architecture, outputs, int(seeds[0]), earlier, task),
            objective=partial(design.loss, problem=problem, settings=settings),
            outputs=outputs,
            settings=settings,
            cells=activations(architecture, problem),
            first_n_rows=problem.n_samples,
            n_rows=n_rows,
            fold_seed=fold_seed,
            shuffle_seed=int(seeds[1]),
            must_calibrate=not design.gives_logits(params),
        ).run(
            on_device(Examples(inputs, targets)),
            task.validation and on_device(task.validation),
            *((stream["n_averaged"], stream["momentum"]) if stream else (0, None)),
        )
        training = Training(
            n_rows=n_rows,
            mean_weight=mean_weight,
            problem=vars(problem),
            settled={name: params[name] for name in design.settled},
            prepared=prepared,
            fold_seed=fold_seed,
            n_averaged=result.n_averaged,
            momentum=result.momentum,
            huge_bags=huge_bags,
        )
        # A chunk without validation rows is no reason to give up a calibration.
        keeps_link = stream and result.held_out is None and np.any(earlier.link["slope"] != 1)
        epochs = enumerate([*(earlier.history if earlier else []), *result.history], start=1)
        network = Network(
            design.module.__name__,
            architecture,
            result.weights,
            scalings,
            task.head,
            counts,
            earlier.link if keeps_link else result.link,
            params["device"],
            training,
            history=[{**epoch, "epoch": number} for number, epoch in epochs],
            auto_params={n: settings[n] for n in params if settings[n] is not params[n]},
        )
        return Learned(network, result.held_out)

    def _scalings(self, examples: Examples, earlier: Network | None, huge: bool) -> list[Scaling]:
        inputs, rows, scalings = examples.inputs, examples.targets.rows, []
        for view, part in enumerate(inputs.parts):
            n_bins, method = self.params.get("n_bins", 0), self.params["scaling"]
            if n_bins == "auto" and huge:
                # Ramps multiply the cost of each instance, and are flat where the rare ones lie.
                n_bins = 0
            elif n_bins == "auto":
                # Views share the ramps equally, so that a narrow one can stand alone.
                n_bins = auto_bins(inputs.sizes(rows).sum(), len(inputs.parts) * part.width)
            samples = rows if inputs.present is None else rows[inputs.present[rows, view]]
            before = None if earlier is None else earlier.scalings[view]
            scalings.append(fit_scaling(part, inputs.matrix_rows(samples), method, before, n_bins))
            scalings[-1]["sparse"] &= not inputs.trainable
            if huge and scalings[-1]["limit"]:
                scalings[-1]["limit"] = SOFT_LIMIT
        return scalings

    def _first_module(
        self,
        architecture: dict[str, Any],
        outputs: Outputs,
        seed: int,
        earlier: Network | None,
        task: Task,
    ) -> nn.Module:
        module = self.design.module(**architecture, random=RandomSource(seed)).float()
        bias = getattr(module, "output_bias", None)
        if earlier is not None:
            load_weights(module, earlier.weights)
        elif self.design.gives_logits(self.params) and bias is not None:
            weighted = outputs.frequencies * outputs.class_weights(self.params.get("class_weight"))
            bias.data[:] = torch.tensor(outputs.head.link(weighted))
        if earlier is None and task.label_features and not task.head.class_counts:
            for part in module.modules():
                if isinstance(part, OutputBundle):
                    part.start_from(torch.tensor(task.label_features.embeddings))
        return module


@dataclass(frozen=True)
class NetworkUpdate:
    """Goes on from ``task.start`` without its rows: ``inner`` trains on, and the weights then move
    back towards the old ones by their share of all the rows."""

    inner: NetworkLearner

    def __call__(self, task: Task) -> Learned:
        inputs, targets = task.training
        before = widened(task.earlier(Network), [part.width for part in inputs.parts])
        if (silent := ~targets.observed.any(axis=0)).any():
            # Unless held to its own answers, the network forgets the columns that these rows lack.
            values = np.where(silent, before.scores(inputs), targets.values)
            observed = targets.observed | (silent & targets.observed.any(axis=1, keepdims=True))
            targets = targets._replace(values=values * observed, observed=observed)
        inner = replace(self.inner, trains_encoders=False)
        after: Any = inner(replace(task, training=Examples(inputs, targets), start=before))[0]
        n_rows = before.training["n_rows"] + after.training["n_rows"]

        def mixed(old: Any, new: Any) -> Any:
            return {k: old[k] + after.training["n_rows"] / n_rows * (new[k] - old[k]) for k in new}

        network = replace(
            after,
            weights=mixed(before.weights, after.weights),
            link=mixed(before.link, after.link),
            counts=np.where(silent, before.counts, after.counts),
            training=after.training | {"n_rows": n_rows},
        )
        return Learned(network)


def _check_unchanged(earlier: Network, now: Settings) -> None:
    """Raise rather than ignore a parameter that the trained weights depend on."""
    before = {**earlier.training["settled"], **earlier.architecture}
    before["scaling"] = "auto" if earlier.scalings[0]["limit"] else None
    check_none_changed([n for n in before if now[n] != before[n] and "dropout" not in n])


def _weigh(targets: TargetTable, stream: Training | None) -> tuple[TargetTable, float, float]:
    """Return weights that average one over all the rows so far, their number, and their mean."""
    n_rows, total = (
        (stream["n_rows"], stream["n_rows"] * stream["mean_weight"]) if stream else (0, 0)
    )
    rows = targets.rows
    n_rows += len(rows)
    mean = float(total + targets.weights[rows].sum()) / n_rows
    return targets._replace(weights=targets.weights / mean), n_rows, mean


def _describe(task: Task, scalings: list[Scaling]) -> Problem:
    (inputs, targets), rows = task.training, task.training.targets.rows
    has_words = inputs.kind != "bags" and any(s["row_gain"] is not None for s in scalings)
    return Problem(
        kind=inputs.kind,
        n_samples=len(rows),
        widths=list(map(scaled_width, scalings)),
        is_sparse=has_words or any(scaling["sparse"] for scaling in scalings),
        n_outputs=targets.values.shape[1],
        class_counts=task.head.class_counts,
        has_unknown=task.streams or not np.take(targets.observed.all(axis=1), rows).all(),
        n_labels=inputs.candidates.n_labels if inputs.candidates else 0,
        n_evidence=inputs.candidates.evidence.shape[-1] if inputs.candidates else 0,
    )
