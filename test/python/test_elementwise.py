"""The elementwise ops against PyTorch's."""

import inspect

import numpy as np
import pytest
import torch

import attn_mlir
from attn_mlir import _loader, elementwise
from calls import each_device, forget_modules
from checks import assert_close
from elementwise_cases import (
    CASES,
    SMOOTH,
    TYPES,
    Case,
    assert_matches,
    pytorch_takes,
    special_values,
)
from gradients import GRADIENT_BOUND
from inputs import BF16, FP16, FP32, LAYOUTS, far_apart, normal
from places import each_place, on_every_target

EMULATED = ("sm_89_emulated", "sm_90a_emulated")

# Every GPU target has the same code for these ops.
each_kind_of_place = each_place(wide=EMULATED, without=["sm_89_cuda"])

# PyTorch gives either zero for these, by its device and the length of the tensor.
ANY_ZERO = ("maximum", "minimum", "clamp", "clamp_min", "clamp_max", "relu", "lerp")

EVERY_FLOAT16 = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(FP16)


def without_integer_faults(case, operands):
    """PyTorch raises for an integer over zero on the CPU, and defines nothing on a GPU."""
    divides = case.name in ("floor_divide", "remainder") or "rounding_mode" in case.options
    if divides and not operands[1].is_floating_point():
        return [x[operands[1] != 0] for x in operands]
    return operands


@pytest.mark.parametrize("case", CASES, ids=str)
@each_kind_of_place
def test_special_values_in_every_type(device, case):
    types = [dtype for dtype in TYPES if pytorch_takes(case, dtype)]
    assert types
    for dtype in types:
        operands = without_integer_faults(case, case.operands(special_values(dtype)))
        found, expected = case.ours(*(x.to(device) for x in operands)), case.expected(*operands)
        assert_matches(found, expected, exactly=case.name not in SMOOTH)
        if found.is_floating_point() and case.name not in ANY_ZERO:
            zeros = (found.cpu() == 0) & (expected == 0)
            assert torch.equal(found.cpu()[zeros].signbit(), expected[zeros].signbit()), dtype


@pytest.mark.parametrize("name", ["sin", "cos", "erf", "gelu"])
@each_place(wide=["sm_89_emulated"], without=["sm_89_cuda"])
def test_every_float16(device, name):
    x = EVERY_FLOAT16
    exact = getattr(torch.nn.functional if name == "gelu" else torch, name)(x.double())
    assert_matches(getattr(elementwise, name)(x.to(device)), exact.half(), exactly=False)


@each_place(wide=["sm_89_emulated"], without=["sm_89_cuda"])
def test_the_remainder_of_float16s_is_exact(device):
    """Each value is divided by eight others, with quotients up to 2^40."""
    x = EVERY_FLOAT16.repeat(8)
    y = x[torch.randperm(len(x), generator=torch.Generator().manual_seed(0))]
    rest = torch.fmod(x.double(), y.double())
    exact = rest.where((rest == 0) | ((rest < 0) == (y < 0)), rest + y)
    assert_matches(elementwise.remainder(x.to(device), y.to(device)), exact.half(), exactly=True)


def assert_within_three_ulps(found, exact):
    unit = 2.0 ** (torch.frexp(exact).exponent.double() - 24).clamp(min=-149)
    assert ((found.cpu().double() - exact).abs() / unit).max() <= 3


@each_place(wide=["sm_89_emulated"], without=["cpu", "sm_89_cuda"])
def test_the_gpus_erf_in_float32(device):
    x = torch.cat([torch.linspace(-6, 6, 100_001), torch.logspace(-38, 38, 10_000)])
    assert_within_three_ulps(elementwise.erf(x.to(device)), x.double().erf())


@pytest.mark.parametrize("name", ["sin", "cos"])
@each_place(wide=["sm_89_emulated"], without=["sm_89_cuda"])
def test_a_widened_float16_keeps_the_digits_of_float32(device, name):
    module = attn_mlir.compile(f"""
    func.func @f(%x: tensor<63488xf16>) -> tensor<63488xf32> {{
      %empty = tensor.empty() : tensor<63488xf32>
      %y = linalg.map ins(%x : tensor<63488xf16>) outs(%empty : tensor<63488xf32>)
        (%half: f16, %unused: f32) {{
          %wide = arith.extf %half : f16 to f32
          %result = math.{name} %wide : f32
          linalg.yield %result : f32
        }}
      return %y : tensor<63488xf32>
    }}""")
    x = EVERY_FLOAT16[EVERY_FLOAT16.isfinite()]
    assert_within_three_ulps(module(x.to(device)), getattr(torch, name)(x.double()))


def has_gradient(case):
    operands = case.operands(torch.ones(2))
    return (
        case.name != "floor_divide"
        and pytorch_takes(case, FP32)
        and (case.theirs(*operands).is_floating_point())
    )


def gradients_of(function, operands, grad):
    leaves = [x.detach().requires_grad_(x.is_floating_point()) for x in operands]
    floats = [x for x in leaves if x.requires_grad]
    return torch.autograd.grad(function(*leaves), floats, grad)


def check_product(a, b, device):
    case = Case("mul")
    assert_matches(case.ours(a.to(device), b.to(device)), case.expected(a, b))
    grad = torch.randn(torch.broadcast_shapes(a.shape, b.shape)).half()
    found = gradients_of(case.ours, [a.to(device), b.to(device)], grad.to(device))
    expected = gradients_of(torch.mul, [a.double(), b.double()], grad.double())
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape
        assert_close(ours.flatten(), theirs.flatten(), GRADIENT_BOUND[FP16])


def check_gradients(case, operands, device):
    out = case.theirs(*operands)
    grad = torch.randn(out.shape).to(out.dtype)
    found = gradients_of(case.ours, [x.to(device) for x in operands], grad.to(device))
    wide = [x.double() if x.is_floating_point() else x for x in operands]
    for ours, theirs in zip(found, gradients_of(case.theirs, wide, grad.double()), strict=True):
        defined = theirs.isfinite()
        assert defined.any()
        assert_close(ours.cpu()[defined], theirs[defined], GRADIENT_BOUND[ours.dtype])


@pytest.mark.parametrize("case", list(filter(has_gradient, CASES)), ids=str)
@each_kind_of_place
def test_gradients_at_kinks_and_between(device, case):
    values = torch.tensor([0, 0.375, 1, 1.75, 3, 4.25, -0.625, -1, -3, -5.5])
    if case.name == "clamp":  # PyTorch gives the bounds no gradient where they are equal.
        operands = [values, torch.full_like(values, -1), torch.full_like(values, 3)]
    elif case.name in ("log", "log1p", "log2", "sqrt", "rsqrt"):
        operands = [values.abs()]
    else:
        operands = case.operands(values)
    check_gradients(case, operands, device)


@pytest.mark.parametrize(
    "shapes",
    [
        [(1024, 1024), (1, 1024)],
        [(4, 8), (1, 8)],
        [(5, 1, 7), (3, 1)],
        [(300, 37), ()],
        [(), ()],
        [(0, 3), (1, 3)],
        [(2, 1, 3, 1, 2, 1, 2, 2, 2, 2), (2, 2, 2, 2)],
    ],
    ids=str,
)
@each_place(wide=["sm_89_emulated"], without=["sm_89_cuda"])
def test_broadcasts_and_their_sums(device, shapes):
    check_product(*(normal("cpu", FP16, *shape) for shape in shapes), device)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@on_every_target
def test_strides_change_no_bit(device, layout):
    a, b = normal(device, BF16, 2, 3, 5, 46), normal(device, BF16, 2, 3, 5, 46)
    expected = (a.float() + b.float()).bfloat16().cpu()
    assert_matches(elementwise.add(layout(a), b), expected)
    out = elementwise.add(layout(a), layout(b))
    assert_matches(out, expected)
    assert out.stride() == (layout(a) + layout(b)).stride()


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@each_kind_of_place
def test_a_gated_op_takes_any_strides(device, layout):
    x = normal(device, BF16, 2, 3, 5, 46)
    results = []
    for leaf in x.clone().requires_grad_(), layout(x).requires_grad_():
        out = elementwise.silu_and_mul(leaf)
        results.append((out, *torch.autograd.grad(out.sum(), leaf)))
    torch.testing.assert_close(*results, atol=0, rtol=0)
    check_gradients(Case("silu_and_mul"), [x.cpu()], device)


@pytest.mark.wide
@pytest.mark.parametrize(("batch", "heads"), [(65_536, 2), (2, 65_536)])
@each_kind_of_place
def test_more_heads_than_a_grid_axis_holds(device, batch, heads):
    """The broadcasts keep the axes from being joined."""
    a = normal("cpu", FP16, batch, heads, 1, 2)
    for shape in (batch, 1, 1, 2), (1, heads, 1, 2):
        check_product(a, normal("cpu", FP16, *shape), device)


@pytest.mark.usefixtures("takes_gigabytes")
@each_kind_of_place
def test_batch_stride_of_2_to_the_30(device):
    a, b = normal(device, BF16, 3, 3, 5, 46), normal(device, BF16, 3, 3, 5, 46)
    assert_matches(elementwise.add(*far_apart(a, b)), (a.float() + b.float()).bfloat16().cpu())


@pytest.mark.gpu
@pytest.mark.usefixtures("takes_gigabytes")
def test_tensors_past_2_to_the_31_elements():
    x = torch.randn(2**21 + 1, 1024, dtype=BF16, device="cuda")
    for other in x, x[:1]:
        assert torch.equal(elementwise.add(x, other)[-9:], x[-9:] + other[-9:])


def operands_of_every_say(dtype):
    values = torch.tensor([3, 1, 2]).to(dtype)
    return [values, values[0]]


@pytest.mark.parametrize("name", ["add", "div", "lt"])
def test_types_are_promoted_as_in_pytorch(name):
    case = Case(name)
    firsts = [x for dtype in (FP16, torch.uint8, torch.bool) for x in operands_of_every_say(dtype)]
    others = [x for dtype in (BF16, FP32, torch.int32) for x in operands_of_every_say(dtype)]
    for a in firsts:
        for b in [*others, 2, 0.5, True]:
            assert_matches(case.ours(a, b), case.theirs(a, b), exactly=False)


@each_kind_of_place
def test_numbers_stand_for_tensors(device):
    x, mask = torch.tensor([-2.5, 0.25, 3, 70]).half(), torch.tensor([True, False, True, False])
    for name, arguments, options in [
        ("where", (mask, 1.5, x), {}),
        ("where", (mask, 1, 0), {}),
        ("masked_fill", (x, mask, -torch.inf), {}),
        ("clamp", (x,), {"max": 2}),
        ("clamp", (x, -1, None), {}),
        ("lerp", (x, -x, 0.25), {}),
        ("pow", (2, x), {}),
        *(("pow", (x, exponent), {}) for exponent in (2, 3, 0.5, -0.5, -1, -2, 1.7, 4)),
        ("remainder", (x, -2), {}),
        ("sub", (x, 1), {"alpha": 0.5}),
    ]:
        moved = [each.to(device) if torch.is_tensor(each) else each for each in arguments]
        found = getattr(elementwise, name)(*moved, **options)
        assert_matches(found, getattr(torch, name)(*arguments, **options), exactly=False)


@each_device
def test_a_cpu_scalar_goes_with_any_device(device):
    x, factor = normal(device, FP16, 5), torch.tensor(3.0, requires_grad=True)
    out = elementwise.mul(factor, x)
    assert_matches(out.detach(), 3 * x.cpu())
    [grad] = torch.autograd.grad(out.sum(), factor)
    torch.testing.assert_close(grad, x.float().sum().cpu())


@each_device
def test_autocast_gives_the_types_of_pytorch(device):
    x = normal(device, BF16, 5).abs()
    with torch.autocast(device, BF16):
        for case in CASES:
            operands = [each.to(device) for each in case.operands(x.cpu())]
            if pytorch_takes(case, BF16):
                assert case.ours(*operands).dtype == case.theirs(*operands).dtype, case


def test_other_sizes_and_numbers_compile_nothing(monkeypatch):
    forget_modules(monkeypatch)
    for shape, alpha in ((2, 5), 0.5), ((3, 4, 9), -2.0), ((7, 2), 1.0):
        x = torch.randn(shape)
        row = x.flatten(0, -2)[0]
        assert_matches(elementwise.add(x, row, alpha=alpha), x + alpha * row)
    assert len(_loader._modules) == 1


def test_numbers_that_shape_the_code_may_change_under_compile():
    compiled, x = torch.compile(elementwise.pow, fullgraph=True, backend="aot_eager"), X * 1.5
    for exponent in 4, 2, 0.7, 0.5:
        assert_matches(compiled(x, exponent), x**exponent, exactly=False)


def test_numpy_scalars_are_numbers():
    assert_matches(elementwise.add(X.half(), np.float32(2), alpha=np.int64(3)), 7 * X.half())


def test_an_integer_over_zero_does_not_trap():
    x = torch.tensor([5, -(2**31)], dtype=torch.int32)
    assert elementwise.floor_divide(x, 0).tolist() == [0, 0]
    assert elementwise.floor_divide(x, -1).tolist() == [-5, -(2**31)]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64], ids=str)
@each_kind_of_place
def test_the_remainder_of_an_integer_over_zero_is_zero(device: str, dtype: torch.dtype) -> None:
    ends = torch.iinfo(dtype)
    x = torch.tensor([ends.min, ends.min + 1, 0, 5, ends.max, 7], dtype=dtype, device=device)
    divisors = torch.tensor([0, 0, 0, 0, 0, 4], dtype=dtype, device=device)
    assert elementwise.remainder(x, divisors).tolist() == [0, 0, 0, 0, 0, 3]
    assert elementwise.remainder(x, 0).tolist() == [0] * 6


X = torch.ones(4, 6)


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda: elementwise.add(X, X.T), ValueError, r"broadcast, got shapes \[4, 6\] and \[6, 4"),
        (lambda: elementwise.exp(X.double()), TypeError, "input must have dtype .* torch.float64"),
        (lambda: elementwise.bitwise_not(X), TypeError, "bitwise_not must have dtype .*float32"),
        (lambda: elementwise.where(X, X, X), TypeError, "condition of where must .* torch.bool"),
        (lambda: elementwise.add(X), TypeError, "missing a required argument: 'other'"),
        (lambda: elementwise.add(X, X, X), TypeError, "got 3 positional arguments"),
        (lambda: elementwise.add(X, [1]), TypeError, "other of add must be a tensor or a number"),
        (lambda: elementwise.add(X, "1"), TypeError, "other of add must be a tensor or a number"),
        (lambda: elementwise.add(X, 2**63), ValueError, "other must fit in 64 bits"),
        (lambda: elementwise.add(1, 2), TypeError, "some operand of add must be a tensor"),
        (lambda: elementwise.exp(X, base=2), TypeError, "unexpected keyword argument 'base'"),
        (lambda: elementwise.exp(X, out=X), ValueError, "takes neither out nor inplace"),
        (lambda: elementwise.relu(X, inplace=True), ValueError, "takes neither out nor inplace"),
        (lambda: elementwise.div(X, X, rounding_mode="up"), ValueError, "rounding_mode .* 'up'"),
        (
            lambda: elementwise.clamp(X.byte(), max=256),
            ValueError,
            "max of clamp must fit in torch",
        ),
        (
            lambda: elementwise.masked_fill(X.half(), X > 0, -1e9),
            ValueError,
            "fit in torch.float16",
        ),
        (lambda: elementwise.clamp(X), ValueError, "clamp needs min or max"),
        (lambda: elementwise.pow(X.int(), -3), ValueError, "exponent must not be negative"),
        (lambda: elementwise.silu_and_mul(X[:, :5]), ValueError, r"even, got shape \[4, 5\]"),
        (
            lambda: elementwise.add(torch.ones([2] * 9), torch.ones([2, 1] * 4 + [2])),
            ValueError,
            "at most 8 dimensions .* got 9",
        ),
    ],
)
def test_errors(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse()


def test_the_functions_describe_themselves():
    assert str(inspect.signature(elementwise.div)) == "(input, other, *, rounding_mode=None)"
    assert str(inspect.signature(elementwise.silu_and_mul)) == "(input)"
    assert elementwise.add(other=X, input=X, alpha=2).unique().tolist() == [3]
