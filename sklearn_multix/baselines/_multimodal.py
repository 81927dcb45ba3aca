"""A highway network on the joint layer of a deep Boltzmann machine."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np

from .._data.inputs import Inputs, Matrix
from .._data.mapped import in_file
from .._data.matrices import as_dense
from .._data.scaling import mean_and_deviation
from .._heads import Head
from .._learners.base import Examples, Learned, Learner, Task
from .._memory import check_fits
from .._model.estimator import fitted_attribute
from .._model.parameters import AUTO, COUNT, POSITIVE, estimator_class
from .._stored import stored
from ._boltzmann import BINARY, COUNTS, GAUSSIAN, Batch, fit_machine, mean_field
from ._highway import HighwayDesign, HighwayNetwork

_BATCH_SIZE = 100
_CHUNK_SIZE = 500
_MOST_ROWS_A_STAGE = 50_000
# Denser whole numbers are more often measurements, such as pixels, than counts of words.
_DENSEST_COUNTS = 0.3
# In deviations. One wild value would otherwise swamp a step of the machine.
_FARTHEST = 30


class Coding(TypedDict):
    """A view's visible units, which hold ``(x - centre) / spread``, and their mean."""

    units: str
    centre: np.ndarray
    spread: np.ndarray
    mean: np.ndarray


@stored("boltzmann_machine")
class OnJointLayer:
    """A predictor on top of a Boltzmann machine.

    ``inner`` reads only the probabilities of the ``machine``'s joint layer.
    """

    inner: Any
    machine: Any
    codings: list[Coding]
    n_sweeps: int

    def scores(self, inputs: Inputs) -> np.ndarray:
        return self.inner.scores(self.joint(inputs))

    def joint(self, inputs: Inputs) -> Inputs:
        # In double precision a result does not depend on the rows that share its chunk.
        batches = (self.batch(inputs, r, np.float64) for r in _chunks(np.arange(len(inputs))))
        joints = (mean_field(self.machine, batch, self.n_sweeps).joint for batch in batches)
        blocks = (joint.astype(np.float32) for joint in joints)
        joint = in_file(blocks) if inputs.parts[0].is_mapped else np.vstack([*blocks])
        return Inputs([Matrix(joint)])

    def batch(self, inputs: Inputs, rows: np.ndarray, dtype: type) -> Batch:
        present = _presence(inputs, rows).T[:, :, None]
        views: list[np.ndarray] = []
        for part, coding, here in zip(inputs.parts, self.codings, present, strict=True):
            # The machine has no units for features that joined in further training.
            block = as_dense(part.truncated(len(coding["centre"])).take(rows))
            view = np.where(here, (block - coding["centre"]) / coding["spread"], 0)
            limit = _FARTHEST if coding["units"] == GAUSSIAN else np.inf
            views.append(view.clip(-limit, limit).astype(dtype))
        return Batch(views, list(present))


@dataclass(frozen=True)
class MachineLearner:
    """Trains a machine in a first fit, and hands its joint layer to ``inner``."""

    inner: Learner
    params: dict[str, Any]

    def __call__(self, task: Task) -> Learned:
        model = task.start or self._machine(task)
        if not isinstance(model, OnJointLayer):
            return self.inner(task)

        def encoded(examples: Examples) -> Examples:
            return examples._replace(inputs=model.joint(examples.inputs))

        given = task.validation and encoded(task.validation)
        task = replace(task, training=encoded(task.training), validation=given, start=model.inner)
        inner, held_out = self.inner(task)
        return Learned(replace(model, inner=inner), held_out)

    def _machine(self, task: Task) -> OnJointLayer:
        inputs, weights, params = task.training.inputs, task.training.targets.weights, self.params
        rows, width = np.flatnonzero(weights), sum(part.width for part in inputs.parts)
        check_fits(
            width * (16 * params["pathway_size"] + 24 * min(len(inputs), _CHUNK_SIZE)),
            f"A Boltzmann machine on {width:,} features",
            "Lower pathway_size, or use fewer features.",
        )
        codings = [
            _choose_coding(part, rows[_presence(inputs, rows)[:, view]])
            for view, part in enumerate(inputs.parts)
        ]
        model = OnJointLayer(None, None, codings, params["n_sweeps"])
        n_shown = min(20 * len(rows), _MOST_ROWS_A_STAGE)
        if not isinstance(params["machine_epochs"], str):
            n_shown = params["machine_epochs"] * len(rows)
        rng, shares = np.random.default_rng(task.seed), weights[rows] / weights[rows].sum()

        def stage() -> Iterator[Batch]:
            for drawn in rng.choice(
                rows, (math.ceil(n_shown / _BATCH_SIZE), _BATCH_SIZE), p=shares
            ):
                yield model.batch(inputs, drawn, np.float32)

        units, means = [c["units"] for c in codings], [c["mean"] for c in codings]
        sizes, rate = (params["pathway_size"], params["joint_size"]), params["machine_rate"]
        with np.errstate(over="raise", invalid="raise"):
            try:
                machine = fit_machine(units, means, sizes, stage, rate, model.n_sweeps, rng)
            except FloatingPointError as error:
                raise ValueError("The Boltzmann machine diverged. Lower machine_rate.") from error
        return replace(model, machine=machine)


class JointLayerDesign(HighwayDesign):
    settled = ("pathway_size", "joint_size", "machine_epochs", "machine_rate", "n_sweeps")


@estimator_class
class MultimodalDBM(HighwayNetwork):
    """Srivastava and Salakhutdinov's (2014) Boltzmann machine, read by a :class:`HighwayNetwork`.

    The machine learns without labels, so from unlabelled rows too, on the CPU. Each view has two
    hidden layers, which meet in a joint one. A view of 0 and 1 has binary units, one of mostly
    zero counts a replicated softmax, and any other is standardised for Gaussian units.
    ``partial_fit`` and ``warm_start`` keep the machine of the first call.

    Parameters
    ----------
    views : list of int, dict, ColumnTransformer or None
        As in :class:`~sklearn_multix.ColumnBundleClassifier`. None is one view.
    pathway_size : int
        The width of a view's hidden layers.
    joint_size : int
        The width of the joint layer.
    machine_epochs : int or "auto"
        The passes over the data in each stage of the machine's training. "auto" is 20, or as
        many as show it 50,000 rows if that is fewer.
    machine_rate : float
        The machine's learning rate. The first layer takes a tenth of it for Gaussian units, and
        divides it by the mean length for counts.
    n_sweeps : int
        The sweeps of mean-field inference.
    per_label, hidden_size, n_layers
        As in :class:`HighwayNetwork`, to which all further parameters belong too.
    {shared_parameters}

    Attributes
    ----------
    views_ : dict or None
        The column positions of each view, by name.
    view_transformer_ : ColumnTransformer or None
        The fitted clone of ``views``.
    visible_units_ : list of {"binary", "counts", "gaussian"}
        How each view was read.
    {shared_attributes}

    Notes
    -----
    The Column Bundle paper has a joint layer of 1,024 that feeds a highway network; the machine and
    its training are unconfirmed. This one has layers of 256, centred gradients and short training,
    and leaves absent views out rather than sampling them.
    """

    views: Any = None
    pathway_size: int = 256
    joint_size: int = 1024
    machine_epochs: int | str = "auto"
    machine_rate: float = 0.01
    n_sweeps: int = 10

    _parameter_constraints = {
        "pathway_size": [COUNT],
        "joint_size": [COUNT],
        "machine_epochs": [COUNT, AUTO],
        "machine_rate": [POSITIVE],
        "n_sweeps": [COUNT],
    }
    _reads_all_rows = True
    _design = JointLayerDesign()

    visible_units_ = fitted_attribute(
        lambda model: [c["units"] for c in model.part(OnJointLayer).codings]
    )

    def _learner(self, head: Head) -> Learner:
        return MachineLearner(super()._learner(head), self.get_params())

    def _updater(self) -> Learner:
        return MachineLearner(super()._updater(), self.get_params())


def _presence(inputs: Inputs, rows: np.ndarray) -> np.ndarray:
    return np.ones((len(rows), 1), dtype=bool) if inputs.present is None else inputs.present[rows]


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _CHUNK_SIZE] for start in range(0, len(rows), _CHUNK_SIZE)]


def _choose_coding(part: Matrix, rows: np.ndarray) -> Coding:
    if len(rows) == 0:
        raise ValueError("A view is absent from every training row. Remove it from X and views.")
    total, whole, largest, n_nonzero = np.zeros(part.width), True, 0.0, 0
    for block in (as_dense(part.take(chunk)) for chunk in _chunks(rows)):
        total += block.sum(axis=0)
        whole = whole and np.array_equal(block, np.abs(np.rint(block)))
        largest, n_nonzero = max(largest, block.max()), n_nonzero + int(np.count_nonzero(block))
    zeros, ones = np.zeros(part.width), np.ones(part.width)
    if whole and (largest <= 1 or n_nonzero < _DENSEST_COUNTS * len(rows) * part.width):
        units = BINARY if largest <= 1 else COUNTS
        return Coding(units=units, centre=zeros, spread=ones, mean=total / len(rows))
    centre, spread = mean_and_deviation(part, rows)
    return Coding(units=GAUSSIAN, centre=centre, spread=np.where(spread > 0, spread, 1), mean=zeros)
