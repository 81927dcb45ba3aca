"""The Column Bundle against the paper's equations, one sample and one column at a time."""

import itertools

import pytest
import torch
from scipy import sparse

from sklearn_multix.nn import BagBatch, ColumnBundle, RandomSource, SparseRows, ViewBatch, _kernel

H, MEMBERS, ROWS = 7, 2, 3


def network(widths, n_outputs, **options):
    defaults = {"hidden_size": H, "column_size": 3, "n_layers": 3, "embedding_size": 4}
    net = ColumnBundle(widths, n_outputs, n_members=MEMBERS, **{**defaults, **options})
    net = net.double().eval()
    # Zero biases and paths would hide a misplaced term.
    generator = torch.Generator().manual_seed(1)
    for weight in net.parameters():
        weight.data += 0.1 * torch.randn(weight.shape, generator=generator)
    return net


def features(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def affine(layer, m, x):
    return x @ layer.weight[m] + (0 if layer.bias is None else layer.bias[m, 0])


def gated(state, both):
    candidate, gate = both[: len(state)].relu(), both[len(state) :].sigmoid()
    return gate * candidate + (1 - gate) * state


def pooling_weights(layer, m, columns):
    stacked = torch.stack(list(columns.values()))
    if layer.pooling == "mean":
        weights = torch.ones(len(columns), dtype=stacked.dtype) / len(columns)
    elif layer.pooling == "max":
        winners = (stacked == stacked.max(0).values).double()
        weights = winners / winners.sum(0)
    else:
        hidden = [affine(layer.attention_hidden, m, h).tanh() for h in columns.values()]
        weights = torch.stack([affine(layer.attention_score, m, h) for h in hidden]).softmax(0)
    return dict(zip(columns, weights, strict=True))


def equations_1_to_4(bundle, m, central, columns):
    """``columns`` maps the index of each present column to its state."""
    for step in range(bundle.n_steps):
        layer = bundle.layers[step if len(bundle.layers) > 1 else 0]
        d = layer.column_weight.shape[-2]
        weights = pooling_weights(layer, m, columns) if columns else {}
        to_central = central @ layer.central.weight[m, :H] + layer.central.bias[m, 0]
        updated = {}
        for i, h in columns.items():
            own = 0 if layer.shared else i
            U = layer.central.weight[m, H + own * d : H + (own + 1) * d]
            W = layer.column_weight[m] if layer.shared else layer.column_weight[m, i]
            from_central = affine(layer.broadcast, m, central)[2 * own * d : 2 * (own + 1) * d]
            to_central = to_central + (weights[i] * h) @ U
            updated[i] = gated(h, h @ W + from_central)
        central, columns = gated(central, to_central), updated
    return central, columns


def output_equations(net, m, x, n_outputs, class_counts=()):
    out = net.output_bundle
    if out is None:
        return affine(net.readout, m, x)
    read, d = affine(out.read, m, x), out.shape.column_size
    if out.shared:  # eqs. 10-11
        E = out.embeddings[m]
        central = (
            read[:H] + sum(affine(out.embedding_to_central, m, e) for e in E) / len(E)
        ).relu()
        columns = [(affine(out.embedding_to_column, m, e) + read[H:]).relu() for e in E]
    else:  # eqs. 5-6
        central = read[:H].relu()
        columns = [read[H + i * d : H + (i + 1) * d].relu() for i in range(out.n_columns)]
    central, columns = equations_1_to_4(out.bundle, m, central, dict(enumerate(columns)))
    owners = [i for i, n in enumerate(class_counts) for _ in range(n)] or range(n_outputs)
    heads = itertools.cycle(out.head[m])
    logits = torch.stack([next(heads) @ columns[owner] for owner in owners])
    return logits + (
        out.head_bias[m, 0] if net.readout is None else affine(net.readout, m, central)
    )


def assert_same_value_and_gradient(net, batch, literal):
    def gradients(logits):
        loss = (logits * features(*logits.shape, seed=5)).sin().sum()
        return torch.autograd.grad(loss, list(net.parameters()), materialize_grads=True)

    actual = net(batch)
    expected = torch.stack(
        [torch.stack([literal(m, row) for row in range(actual.shape[1])]) for m in range(MEMBERS)]
    )
    torch.testing.assert_close(actual, expected, rtol=1e-9, atol=1e-10)
    torch.testing.assert_close(gradients(actual), gradients(expected), rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("pooling", ["mean", "max", "attention"])
@pytest.mark.parametrize("share_columns", [True, False])
@pytest.mark.parametrize("share_layers", [True, False])
@pytest.mark.parametrize("class_counts", [(), (2, 3)])
def test_output_bundle(pooling, share_columns, share_layers, class_counts):
    options = {"pooling": pooling, "share_columns": share_columns, "share_layers": share_layers}
    net, x = network([4], 5, class_counts=class_counts, **options), features(ROWS, 4)
    assert_same_value_and_gradient(
        net, x, lambda m, row: output_equations(net, m, x[row], 5, class_counts)
    )


@pytest.mark.parametrize(
    ("n_labels", "column_size", "n_layers"),
    [(1, 1, 2), (3, 5, 1), (37, 16, 2), (9, 21, 4), (5, 48, 3)],
)
def test_kernels_with_sizes_that_do_not_fill_a_vector(kernel, n_labels, column_size, n_layers):
    options = {"central_readout": True, "linear_path": True, "share_layers": False}
    net = network([4], n_labels, column_size=column_size, n_layers=n_layers, **options)
    x = features(ROWS, 4)
    assert_same_value_and_gradient(
        net,
        x,
        lambda m, row: (
            output_equations(net, m, x[row], n_labels) + x[row] @ net.linear_paths[0].weight[m]
        ),
    )


# Inputs that saturate the gates also magnify rounding, so they are compared in double precision.
@pytest.mark.parametrize(
    ("scale", "dtype"), [(1, torch.float32), (10, torch.float32), (300, torch.float64)]
)
def test_kernels_agree_with_torch_under_dropout(kernel, scale, dtype, monkeypatch):
    def value_and_gradient():
        net = ColumnBundle([4], 70, n_members=2, hidden_size=H, n_layers=4, random=RandomSource(3))
        logits = net(scale * features(19, 4).to(dtype))
        logits.square().sum().backward()
        gradients = [weight.grad.flatten() for weight in net.parameters()]
        return logits.detach(), torch.cat(gradients)

    actual = value_and_gradient()
    monkeypatch.setattr(_kernel, "instruction_sets", tuple)
    for got, expected in zip(actual, value_and_gradient(), strict=True):
        torch.testing.assert_close(got, expected, rtol=0, atol=1e-4 * expected.abs().max())


@pytest.mark.parametrize("pooling", ["mean", "max", "attention"])
@pytest.mark.parametrize("share_columns", [True, False])
@pytest.mark.parametrize("class_counts", [(), (4,)])
def test_views_with_absent_ones(pooling, share_columns, class_counts):
    widths = [2, 5, 3]
    options = {"pooling": pooling, "share_columns": share_columns, "class_counts": class_counts}
    net = network(widths, 4, inputs="views", **options)
    views = [features(ROWS, width, seed=width) for width in widths]
    present = torch.tensor([[True, True, True], [False, True, True], [False, False, False]])

    def literal(m, row):  # eqs. 8-9
        reads = {
            i: affine(read, m, views[i][row])
            for i, read in enumerate(net.input_bundle.reads)
            if present[row, i]
        }
        central = sum((read[:H] / len(reads) for read in reads.values()), torch.zeros(H).double())
        columns = {i: read[H:].relu() for i, read in reads.items()}
        central, _ = equations_1_to_4(net.input_bundle.bundle, m, central.relu(), columns)
        return output_equations(net, m, central, 4, class_counts)

    assert_same_value_and_gradient(net, ViewBatch(views, present), literal)


@pytest.mark.parametrize("pooling", ["mean", "max", "attention"])
@pytest.mark.parametrize("class_counts", [(), (3,)])
@pytest.mark.parametrize("form", ["dense", "sparse", "extremes"])
def test_bags(pooling, class_counts, form):
    options = {"pooling": pooling, "class_counts": class_counts, "bag_extremes": form == "extremes"}
    net = network([4], 3, inputs="bags", **options)
    sizes = [1, 5, 2]
    instances = features(sum(sizes), 4).relu()

    def literal(m, row):
        bag, bundle = instances.split(sizes)[row], net.input_bundle
        if form == "extremes":
            summary = 0.15 * torch.cat([bag.mean(0), bag.min(0).values, bag.max(0).values])
            central = affine(bundle.read_bag, m, summary).relu()
        else:
            central = (sum(affine(bundle.read_bag, m, x) for x in bag) / len(bag)).relu()
        columns = {i: affine(bundle.read_instance, m, x).relu() for i, x in enumerate(bag)}
        central, _ = equations_1_to_4(bundle.bundle, m, central, columns)
        return output_equations(net, m, central, 3, class_counts)

    given = SparseRows.from_scipy(sparse.csr_array(instances)) if form == "sparse" else instances
    assert_same_value_and_gradient(net, BagBatch(given, torch.tensor(sizes)), literal)


def test_tied_layers_make_the_size_independent_of_depth():
    def size(**options):
        return sum(weight.numel() for weight in network([4], 5, **options).parameters())

    assert size(n_layers=2) == size(n_layers=10) < size(n_layers=10, share_layers=False)


def test_hidden_states_end_in_the_state_that_is_read_out():
    net, x = network([4], 5), features(ROWS, 4)
    states = net.hidden_states(x)
    assert len(states["output_central"]) == 3
    head = net.output_bundle
    logits = (states["output_columns"][-1] * head.head[:, None]).sum(-1) + head.head_bias
    torch.testing.assert_close(net(x), logits)
