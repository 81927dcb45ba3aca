"""The modules of ``nn``, as they are outside training. Activations are (members, B, ...)."""

from typing import Any

import numpy as np
import torch
from torch import nn

from ...nn import C2AE, ColumnBundle
from ...nn._bundle import Bundle, BundleLayer
from ...nn._input_bundles import _SUMMARY_GAIN, BagBundle, ViewBundle
from ...nn._layers import Dense
from ...nn._output_bundle import OutputBundle
from .features import Batch
from .matrices import Rows
from .values import Value, relu


def network_scores(model: Any, parts: list[Rows], batch: Batch) -> Any:
    """As ``Network._scores``, from the scaled ``parts``."""
    network = model._fitted_network(torch.device("cpu"))
    parts = [part.holding(part.values.astype(batch.precision)) for part in parts]
    return NETWORKS[type(network)](network, parts, batch).mean(0).astype(np.float64)


def _column_bundle(network: ColumnBundle, parts: list[Rows], batch: Batch) -> Any:
    hidden, terms = parts[0], []
    if isinstance(network.input_bundle, ViewBundle):
        hidden = _view_bundle(network.input_bundle, parts, batch.present)
    elif isinstance(network.input_bundle, BagBundle):
        hidden = _bag_bundle(network.input_bundle, parts[0], batch.bags)
    if network.output_bundle is not None:
        hidden, logits = _output_bundle(network.output_bundle, hidden)
        terms.append(logits)
    if network.readout is not None:
        terms.append(_dense(network.readout, hidden))
    for view, path in enumerate(network.linear_paths):
        term = _dense(path, parts[view])
        terms.append(term if batch.present is None else term * batch.present[:, view : view + 1])
    return sum(terms[1:], terms[0])


def _c2ae(network: C2AE, parts: list[Rows], batch: Batch) -> Any:
    x: Any = parts[0]
    for layer in (*network.feature_encoder, *network.decoder):
        if isinstance(layer, Dense):
            x = _dense(layer, x)
        elif isinstance(layer, nn.LeakyReLU):
            x = np.maximum(x, layer.negative_slope * x)
    return x if network.linear_path is None else x + _dense(network.linear_path, parts[0])


NETWORKS: dict[Any, Any] = {ColumnBundle: _column_bundle, C2AE: _c2ae}


def _view_bundle(module: ViewBundle, views: list[Rows], present: Any) -> Any:
    reads = np.stack([_dense(*pair) for pair in zip(module.reads, views, strict=True)], 2)
    H, grid = module.sizes[0], _Grid(len(views), present[..., None])
    return _bundle(module.bundle, relu(grid.mean(reads[..., :H])), relu(reads[..., H:]), grid)[0]


def _bag_bundle(module: BagBundle, x: Rows, bags: Any) -> Any:
    grid = _Grid(None, bags.present[..., None])
    if module.extremes:
        summary = Rows(_SUMMARY_GAIN * bags.summarise(x.values), 3 * x.width)
        central = _dense(module.read_bag, summary)
    elif x.columns is None:
        central = _dense(module.read_bag, x.holding(bags.mean(x.values)))
    else:
        central = grid.mean(_dense(module.read_bag, x)[:, bags.positions])
    columns = relu(_dense(module.read_instance, x))[:, bags.positions]
    return _bundle(module.bundle, relu(central), columns, grid)[0]


def _output_bundle(module: OutputBundle, x: Any) -> tuple[Any, Any]:
    read, H = _dense(module.read, x), module.shape.hidden_size
    central, shift = read[..., :H], read[..., H:]
    if module.shared:
        embeddings = _array(module.embeddings)
        central += _dense(module.embedding_to_central, embeddings.mean(1, keepdims=True))
        columns = _dense(module.embedding_to_column, embeddings)[:, None] + shift[:, :, None]
    else:
        columns = shift.reshape(0, 0, module.n_columns, -1)
    central, columns = _bundle(module.bundle, relu(central), relu(columns), _Grid(module.n_columns))
    if not module._is_sigmoid:
        columns = columns[:, :, _array(module.column_of_class)]
    logits = (columns * _array(module.head)[:, None]).sum(-1)
    return central, logits if module.head_bias is None else logits + _array(module.head_bias)


class _Grid:
    """As ``nn``'s ``Grid``, which padded bags fit too. ``present`` is (B, C, 1)."""

    def __init__(self, n_columns: int | None, present: Any = None) -> None:
        self.n_columns, self.present = n_columns, present

    def maximum(self, states: Any) -> Any:
        if self.present is None:
            return states.max(2)
        return np.where(self.present.any(1), np.where(self.present, states, -np.inf).max(2), 0)

    def shares(self, weights: Any) -> Any:
        weights = weights if self.present is None else weights * self.present
        total = weights.sum(-2, keepdims=True)
        return weights / np.where(total == 0, 1, total)

    def equal_shares(self, dtype: Any) -> Any:
        if self.present is None:
            return 1 / (self.n_columns or 1)
        return self.shares(self.present.astype(dtype))

    def mean(self, states: Any) -> Any:
        if self.present is None:
            return states.mean(2)
        return (states * self.equal_shares(states.dtype)).sum(2)


def _bundle(module: Bundle, central: Any, columns: Any, grid: _Grid) -> tuple[Any, Any]:
    budget: Any = 1.0
    for layer in module.steps():
        drive = _dense(layer.central, np.hstack([central, _pool(layer, columns, grid)]))
        to_central, to_columns = (
            _highway(central, drive, layer.central.weight.shape[-1] // 2),
            _next_columns(layer, central, columns, grid),
        )
        if module.halting is not None:
            weight, bias = (_array(part)[:, None] for part in module.halting.parameters())
            spent = 2 * Value("Sigmoid", (columns * weight).sum(-1, keepdims=True) + bias)
            budget = relu(budget - spent)
            to_central = central + grid.mean(budget) * (to_central - central)
            to_columns = columns + budget * (to_columns - columns)
        central, columns = to_central, to_columns
    return central, columns


def _pool(layer: BundleLayer, columns: Any, grid: _Grid) -> Any:
    if layer.shared and layer.pooling != "attention":
        return grid.mean(columns) if layer.pooling == "mean" else grid.maximum(columns)
    if layer.pooling == "attention":
        hidden = np.tanh(_each_column(layer.attention_hidden, columns))
        scores = _each_column(layer.attention_score, hidden)
        shares = grid.shares(np.exp((scores - grid.maximum(scores)[:, :, None]).clip(None, 0)))
    elif layer.pooling == "max":
        shares = grid.shares((columns == grid.maximum(columns)[:, :, None]).astype(columns.dtype))
    else:
        shares = grid.equal_shares(columns.dtype)
    return (shares * columns).sum(2) if layer.shared else (shares * columns).reshape(0, 0, -1)


def _next_columns(layer: BundleLayer, central: Any, columns: Any, grid: _Grid) -> Any:
    weight, drive = _array(layer.column_weight), _dense(layer.broadcast, central)
    if layer.shared:
        total = columns @ weight[:, None] + drive[:, :, None]
    else:
        own = (columns.transpose(0, 2, 1, 3) @ weight).transpose(0, 2, 1, 3)
        total = own + drive.reshape(0, 0, grid.n_columns, -1)
    return _highway(columns, total, weight.shape[-2])


def _highway(state: Any, candidate_and_gate: Any, width: int) -> Any:
    candidate, gate = candidate_and_gate[..., :width], candidate_and_gate[..., width:]
    return state + Value("Sigmoid", gate) * (relu(candidate) - state)


def _dense(layer: Any, x: Any) -> Any:
    weight = _array(layer.weight)
    if isinstance(x, Rows):
        # One product serves all the members.
        side_by_side = x.times(np.hstack([*weight]), x.values.dtype)
        product = side_by_side.reshape(0, len(weight), -1).transpose(1, 0, 2)
    else:
        product = x @ weight
    return product if layer.bias is None else product + _array(layer.bias)


def _each_column(layer: Dense, columns: Any) -> Any:
    product = columns @ _array(layer.weight)[:, None]
    return product if layer.bias is None else product + _array(layer.bias)[:, None]


def _array(parameter: torch.Tensor) -> np.ndarray:
    return parameter.detach().numpy()
