"""A multimodal deep Boltzmann machine (Srivastava and Salakhutdinov, 2014).

Each view has a pathway of visible units x and binary layers a and b, and every b meets one
binary layer z. Without biases, the energy is ``-sum_views (x W1 a + a W2 b + b W3 z)``, plus
``|x|^2 / 2`` for Gaussian units. A row's absent view takes its whole pathway out of the machine.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.special import softmax

BINARY, COUNTS, GAUSSIAN = "binary", "counts", "gaussian"


class Pathway(TypedDict):
    """The layers of one view. ``weights`` are W1, W2 and W3, and ``biases`` those of x, a and b."""

    units: str
    weights: list[np.ndarray]
    biases: list[np.ndarray]


class Machine(TypedDict):
    pathways: list[Pathway]
    joint_bias: np.ndarray


class Batch(NamedTuple):
    """Each view's dense rows, zero where it is absent, and a column that says where it is not."""

    views: list[np.ndarray]
    present: list[np.ndarray]


class State(NamedTuple):
    """The state of every unit. ``[x, a, b]`` for each view, and z."""

    layers: list[list[np.ndarray]]
    joint: np.ndarray

    def stack(self, view: int) -> list[np.ndarray]:
        return [*self.layers[view], self.joint]


def sigmoid(drive: np.ndarray) -> np.ndarray:
    # NumPy's tanh is vectorised, and several times faster than SciPy's expit.
    return 0.5 + 0.5 * np.tanh(0.5 * drive)


def visible_mean(units: str, drive: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Return the visible units' means. A document of counts keeps its length in ``data``."""
    if units == COUNTS:
        return data.sum(axis=1, keepdims=True) * softmax(drive, axis=1)
    return drive if units == GAUSSIAN else sigmoid(drive)


def draw(units: str, mean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if units == BINARY:
        return (rng.random(mean.shape, dtype=np.float32) < mean).astype(mean.dtype)
    if units == GAUSSIAN:
        return mean + rng.standard_normal(mean.shape, dtype=np.float32)
    lengths = mean.sum(axis=1, dtype=np.float64)
    shares = mean / np.maximum(lengths, 1)[:, None]
    return rng.multinomial(np.rint(lengths).astype(np.int64), shares).astype(mean.dtype)


def sweep(
    machine: Machine,
    state: State,
    inputs: list[np.ndarray],
    present: list[np.ndarray],
    settle: Callable[[np.ndarray], np.ndarray],
) -> State:
    """Set a, b and z in turn to ``settle(sigmoid(from below + from above + bias))``.

    ``inputs`` are ``x W1``, which mean field need not compute again.
    """
    layers, joint = [], machine["joint_bias"]
    for path, (x, _, b), from_x, here in zip(
        machine["pathways"], state.layers, inputs, present, strict=True
    ):
        (_, W2, W3), (_, a_bias, b_bias) = path["weights"], path["biases"]
        a = settle(sigmoid(from_x + b @ W2.T + a_bias)) * here
        b = settle(sigmoid(a @ W2 + state.joint @ W3.T + b_bias)) * here
        layers.append([x, a, b])
        joint = joint + b @ W3
    return State(layers, settle(sigmoid(joint)))


def mean_field(machine: Machine, batch: Batch, n_sweeps: int) -> State:
    """Return the hidden units' probabilities given the views, from a start that doubles upward
    input.
    """
    layers, inputs, joint = [], [], machine["joint_bias"]
    for path, x, here in zip(machine["pathways"], *batch, strict=True):
        (W1, W2, W3), (_, a_bias, b_bias) = path["weights"], path["biases"]
        inputs.append(x @ W1)
        a = sigmoid(2 * inputs[-1] + a_bias) * here
        b = sigmoid(2 * (a @ W2) + b_bias) * here
        layers.append([x, a, b])
        joint = joint + b @ W3
    state = State(layers, sigmoid(joint))
    for _ in range(n_sweeps):
        state = sweep(machine, state, inputs, batch.present, lambda probability: probability)
    return state


def gibbs_step(machine: Machine, state: State, batch: Batch, rng: np.random.Generator) -> State:
    """Draw every layer again. The chains take their lengths and absent views from ``batch``."""
    layers, inputs = [], []
    for path, (_, a, b), data, here in zip(machine["pathways"], state.layers, *batch, strict=True):
        units, W1 = path["units"], path["weights"][0]
        x = draw(units, visible_mean(units, a @ W1.T + path["biases"][0], data), rng) * here
        layers.append([x, a, b])
        inputs.append(x @ W1)
    state = State(layers, state.joint)
    return sweep(machine, state, inputs, batch.present, lambda mean: draw(BINARY, mean, rng))


def contrast(
    units: str, data: list[np.ndarray], model: list[np.ndarray], rate: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the step of the weights between two layers, and what it adds to each one's mean input.

    It is the data's mean product of two units less the model's, with the units centred on the
    data (Montavon and Müller, 2012). The biases take back the added input. Without this, short
    training leaves the upper layers nearly constant.
    """
    below, above = data[0].mean(axis=0), data[1].mean(axis=0)
    lower = np.vstack([data[0] - below, below - model[0]])
    weights = lower.T @ (rate / len(data[0]) * (np.vstack([data[1], model[1]]) - above))
    if units == COUNTS:
        # A hidden bias times the document's length is a constant added to every word's weight.
        weights += weights.sum(axis=0)
    return weights, weights @ above, below @ weights


def _gap(data: np.ndarray, model: np.ndarray) -> np.ndarray:
    return (data - model).mean(axis=0)


def pretrain(
    paths: list[Pathway],
    level: int,
    batches: Iterable[Batch],
    rates: list[float],
    rng: np.random.Generator,
) -> tuple[list[np.ndarray], np.ndarray]:
    """Train the weights of one level as an RBM, by one-step contrastive divergence.

    Input to a layer that will have two neighbours is doubled, to stand in for the missing one.
    Returns the RBM's biases: of each pathway's lower layer, and of the upper one.
    """
    up, down = (1 if level == 2 else 2), (1 if level == 0 else 2)
    weights = [path["weights"][level] for path in paths]
    units = [path["units"] if level == 0 else BINARY for path in paths]
    lower_biases = [path["biases"][level].copy() for path in paths]
    upper_bias = np.zeros(weights[0].shape[1], dtype=np.float32)

    def infer(lowers: list[np.ndarray]) -> np.ndarray:
        return sigmoid(up * sum(x @ W for x, W in zip(lowers, weights, strict=True)) + upper_bias)

    for batch in batches:
        lowers = [_lift(*parts, level) for parts in zip(paths, *batch, strict=True)]
        upper = infer(lowers)
        drawn = draw(BINARY, upper, rng)
        echoes = [
            visible_mean(kind, down * (drawn @ W.T) + bias, x) * here
            for kind, W, bias, x, here in zip(
                units, weights, lower_biases, lowers, batch.present, strict=True
            )
        ]
        echo = infer(echoes)
        for view, rate in enumerate(rates):
            steps = contrast(units[view], [lowers[view], upper], [echoes[view], echo], rate)
            weights[view] += steps[0]
            lower_biases[view] += rate * _gap(lowers[view], echoes[view]) - down * steps[1]
            upper_bias -= up * steps[2]
        upper_bias += rates[0] * _gap(upper, echo)
    return lower_biases, upper_bias


def _lift(path: Pathway, x: np.ndarray, here: np.ndarray, level: int) -> np.ndarray:
    for below in range(level):
        x = sigmoid(2 * (x @ path["weights"][below]) + path["biases"][below + 1]) * here
    return x


def train_jointly(
    machine: Machine,
    batches: Iterable[Batch],
    rates: list[list[float]],
    n_sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Move every weight by its units' mean product under mean field less that of Gibbs chains."""
    chains = None
    for batch in batches:
        data = mean_field(machine, batch, n_sweeps)
        chains = gibbs_step(machine, chains or data, batch, rng)
        for view, path in enumerate(machine["pathways"]):
            seen, dreamt = data.stack(view), chains.stack(view)
            biases = [*path["biases"], machine["joint_bias"]]
            for level, rate in enumerate(rates[view]):
                pair, units = slice(level, level + 2), BINARY if level else path["units"]
                steps = contrast(units, seen[pair], dreamt[pair], rate)
                path["weights"][level] += steps[0]
                biases[level] += rate * _gap(seen[level], dreamt[level]) - steps[1]
                biases[level + 1] -= steps[2]
        machine["joint_bias"] += rates[0][-1] * _gap(data.joint, chains.joint)


def fit_machine(
    units: list[str],
    means: list[np.ndarray],
    sizes: tuple[int, int],
    stage: Callable[[], Iterator[Batch]],
    rate: float,
    n_sweeps: int,
    rng: np.random.Generator,
) -> Machine:
    """Pretrain level by level, then train all together. ``stage()`` yields one stage's batches.

    ``means`` are the views' mean rows, and ``sizes`` the widths of a and b, and of z.
    """
    paths = [_untrained(kind, mean, sizes, rng) for kind, mean in zip(units, means, strict=True)]
    first_rates = {BINARY: rate, GAUSSIAN: rate / 10}
    rates = [
        [first_rates.get(kind, rate / max(1.0, float(mean.sum()))), rate, rate]
        for kind, mean in zip(units, means, strict=True)
    ]
    from_above = []
    for view, path in enumerate(paths):
        for level in (0, 1):
            own = (Batch([batch.views[view]], [batch.present[view]]) for batch in stage())
            (lower,), path["biases"][level + 1] = pretrain(
                [path], level, own, [rates[view][level]], rng
            )
            from_above.append(lower)
    tops, joint_bias = pretrain(paths, 2, stage(), [rate] * len(paths), rng)
    for view, path in enumerate(paths):
        # A middle layer was in two RBMs, and takes half of its input and bias from each.
        (x_bias, a_bias), biases = from_above[2 * view : 2 * view + 2], path["biases"]
        path["biases"] = [x_bias, (biases[1] + a_bias) / 2, (biases[2] + tops[view]) / 2]
    machine = Machine(pathways=paths, joint_bias=joint_bias)
    train_jointly(machine, stage(), rates, n_sweeps, rng)
    return machine


def _untrained(
    units: str, mean: np.ndarray, sizes: tuple[int, int], rng: np.random.Generator
) -> Pathway:
    width, joint = sizes
    shapes = [(len(mean), width), (width, width), (width, joint)]
    visible_bias = np.zeros(len(mean))
    if units != GAUSSIAN:
        visible_bias = np.log(mean + 1e-3) - (np.log(1 - mean + 1e-3) if units == BINARY else 0)
    return Pathway(
        units=units,
        weights=[rng.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes],
        biases=[visible_bias.astype(np.float32), *np.zeros((2, width), dtype=np.float32)],
    )
