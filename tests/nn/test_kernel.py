"""The compiled kernel against plain torch, on every build that this processor runs."""

from types import SimpleNamespace

import pytest
import torch

from sklearn_multix.nn import RandomSource, _kernel, _product, _stack
from sklearn_multix.nn._bundle import Bundle, BundleShape
from sklearn_multix.nn._groups import Grid

needs_kernel = pytest.mark.skipif(not _kernel.instruction_sets(), reason="the kernel is not built")
needs_bfloat16 = pytest.mark.skipif(not _kernel.uses_bfloat16(), reason="there is no bfloat16")
M, B, L = 2, 19, 53


def draw(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def plain(bundle, central, start, shift, head):
    start, head = (part if part.ndim == 4 else part[:, None] for part in (start, head))
    central, columns = bundle(central, (start + shift[:, :, None]).relu(), Grid())
    return central, (columns * head).sum(-1)


def problem(H=32, D=16, n_layers=4, tied=True, own_columns=False, dtype=torch.float32):
    shape = BundleShape(M, H, D, n_layers, tied, "mean", 0.3)
    column = (M, B, L, D) if own_columns else (M, L, D)
    shapes = [(M, B, H), column, (M, B, D), column]
    inputs = [draw(*shape, seed=i).to(dtype).requires_grad_() for i, shape in enumerate(shapes)]
    return Bundle(shape, None, RandomSource()).to(dtype), inputs


def results(function, **options):
    bundle, inputs = problem(**options)
    top, logits = function(bundle, *inputs)
    loss = top.square().sum() + logits.square().sum()
    return [top, logits, *torch.autograd.grad(loss, [*inputs, *bundle.parameters()])]


@pytest.mark.parametrize("keeps_gates", [True, False])
@pytest.mark.parametrize(
    "options",
    [{}, {"n_layers": 2}, {"H": 21, "D": 5, "tied": False}, {"D": 24, "own_columns": True}],
)
def test_stack_has_the_values_and_gradients_of_torch(kernel, options, keeps_gates, monkeypatch):
    if kernel == "torch":
        pytest.skip("torch is the oracle")
    monkeypatch.setattr(_stack, "_MOST_GATE_BYTES", 2**28 * keeps_gates)
    actual = results(_stack.fused_bundle, dtype=torch.float64, **options)
    with torch.no_grad():
        bundle, inputs = problem(dtype=torch.float64, **options)
        in_place = _stack.fused_bundle(bundle, *inputs)
    monkeypatch.setattr(_kernel, "instruction_sets", tuple)
    expected = results(plain, dtype=torch.float64, **options)
    torch.testing.assert_close(actual, expected, rtol=1e-9, atol=1e-9)
    torch.testing.assert_close(in_place, expected[:2], rtol=1e-9, atol=1e-9)


@needs_bfloat16
@pytest.mark.parametrize("options", [{}, {"H": 50, "D": 48, "tied": False}, {"n_layers": 2}])
def test_stack_in_bfloat16_is_near_torch(options, monkeypatch):
    monkeypatch.setattr(_kernel, "_SMALLEST_ROUNDED", 0)
    with _kernel.mixed_precision():
        actual = results(_stack.fused_bundle, **options)
    for got, expected in zip(actual, results(plain, **options), strict=True):
        assert 1e-5 < (got - expected).norm() / expected.norm() < 0.04


@needs_bfloat16
@pytest.mark.parametrize("sizes", [(1, 1, 1), (5, 33, 31), (19, 6, 64), (270, 301, 340)])
@pytest.mark.parametrize("flip_a", [False, True])
@pytest.mark.parametrize("flip_b", [False, True])
def test_bfloat16_rounds_the_factors_and_nothing_else(sizes, flip_a, flip_b):
    rows, depth, width = sizes
    a = draw(2, depth, rows).mT if flip_a else draw(2, rows, depth)
    b = draw(2, width, depth, seed=1).mT if flip_b else draw(2, depth, width, seed=1)
    bias = draw(2, 1, width)
    expected = a.bfloat16().float() @ b.bfloat16().float() + bias
    actual = _product.multiply("bfloat16", a, b, bias)
    torch.testing.assert_close(actual, expected, rtol=0, atol=2e-4)


@needs_bfloat16
def test_bfloat16_is_only_used_on_request_and_can_be_turned_off(monkeypatch):
    def build(dtype=torch.float32):
        return _kernel.in_precision("avx512", torch.ones(1, dtype=dtype), 10**9)

    with _kernel.mixed_precision():
        assert (build(), build(torch.float64)) == ("bfloat16", "avx512")
    assert build() == "avx512"
    monkeypatch.setenv("SKLEARN_MULTIX_BFLOAT16", "0")
    with _kernel.mixed_precision():
        assert build() == "avx512"


@needs_kernel
def test_the_thread_count_changes_nothing(monkeypatch):
    def on(n_threads):
        monkeypatch.setattr(torch, "get_num_threads", lambda: n_threads)
        product = _product.multiply(
            _kernel.instruction_sets()[0], draw(1, 40, 300), draw(1, 300, 70)
        )
        return [product, *results(_stack.fused_bundle)]

    torch.testing.assert_close(on(1), on(3), rtol=0, atol=0)


@needs_kernel
def test_memory_is_reused_but_never_while_a_graph_needs_it():
    bundle, inputs = problem()
    loss = _stack.fused_bundle(bundle, *inputs)[1].square().sum()
    first = torch.autograd.grad(loss, inputs, retain_graph=True)
    for _ in range(3):
        _stack.fused_bundle(bundle, *inputs)[1].sum().backward()
    torch.testing.assert_close(torch.autograd.grad(loss, inputs), first, rtol=0, atol=0)
    assert len(_stack._SPARE[bundle]) == 1


@needs_kernel
def test_a_wrong_shape_is_refused():
    bundle, (central, start, shift, head) = problem()
    with pytest.raises(ValueError, match="Expected"):
        _stack.fused_bundle(bundle, central, start, shift, head[:, 1:])


@pytest.mark.parametrize("stale", [SimpleNamespace(), SimpleNamespace(interface=lambda: -1)])
def test_a_build_of_other_sources_is_left_unused(stale, monkeypatch):
    monkeypatch.setattr(_kernel, "build", lambda _: stale)
    assert _kernel.instruction_sets.__wrapped__() == ()


@pytest.mark.parametrize("n_rows", [1, 3, 40])
@pytest.mark.parametrize(("depth", "has_bias"), [(1, True), (37, False), (256, True), (600, True)])
def test_rows_in_double_precision_lose_nothing_to_weights_in_single(
    kernel, n_rows, depth, has_bias
):
    # Half of the factors are zero, and the members share one batch.
    x = draw(n_rows, 2 * depth).double().relu()[:, ::2].expand(M, -1, -1) / 3
    weight, bias = draw(M, depth, 21, seed=1), draw(M, 1, 21, seed=2)
    with torch.no_grad():
        found = _product.affine(x, weight, bias if has_bias else None)
    expected = (x[..., None] * weight[:, None].double()).sum(2) + has_bias * bias.double()
    torch.testing.assert_close(found, expected, rtol=1e-13, atol=1e-13)
