"""The table. A row is PyTorch's name, the types that it takes, its result's type and its body.

Gradients come from differentiating the bodies, so they are written with that in mind: a tie goes
to the side whose slope PyTorch takes, and a side that is not chosen stays finite, since zero
times its slope is still added.
"""

import functools
import math

import torch

from attn_mlir._scalars.body import Scalar
from attn_mlir._scalars.dtypes import ALL, FLOATS, INTEGERS, NUMBERS, UNSIGNED, Number, computed_in
from attn_mlir._scalars.primitives import arith, compare, op, quick_divide
from attn_mlir._scalars.rows import Row, Typing, common_type, describe, row

COMMON, FLOAT, FIRST, TEST, OWN = Typing
BITS = (*INTEGERS, torch.bool)

QUICK_EXPONENTS = (2, 3, 0.5, -0.5, -1, -2)
"""Python numbers for which `pow` is a product or a root, as it is in PyTorch."""


def _is_float(x: Scalar) -> bool:
    return x.dtype.is_floating_point


def _like(x: Scalar, number: Scalar | Number) -> Scalar:
    return x.body.convert(number, x.dtype)


def _abs(input: Scalar) -> Scalar:
    if input.dtype in UNSIGNED:
        return input
    return op("math.absf" if _is_float(input) else "math.absi", input)


def _neg(input: Scalar) -> Scalar:
    return op("arith.negf", input) if _is_float(input) else 0 - input


def _sign(input: Scalar) -> Scalar:
    return where(input < 0, _like(input, -1), _like(input, input > 0))


def _whole(name: str, x: Scalar) -> Scalar:
    return op(name, x) if _is_float(x) else x


def _round(input: Scalar, *, decimals: int = 0) -> Scalar:
    if type(decimals) is not int:
        raise TypeError(f"decimals must be an integer, got {decimals!r}")
    if decimals == 0:
        return _whole("math.roundeven", input)
    if not _is_float(input):
        raise TypeError(f"round with decimals needs a floating-point input, got {input.dtype}")
    unit = 10.0 ** min(abs(decimals), 300)
    return _round(input * unit) / unit if decimals > 0 else _round(input / unit) * unit


def _sigmoid(input: Scalar) -> Scalar:
    small = exp(where(input < 0, input, -input))
    return quick_divide(where(input < 0, small, 1), 1 + small)


def _gelu(input: Scalar, *, approximate: str = "none") -> Scalar:
    if approximate == "none":
        return 0.5 * input * (1 + erf(input * math.sqrt(0.5)))
    if approximate == "tanh":  # (1 + tanh(u)) / 2 is sigmoid(2u).
        slope = math.sqrt(8 / math.pi)
        return input * sigmoid(input * (slope + slope * 0.044715 * input * input))
    raise ValueError(f"approximate must be 'none' or 'tanh', got {approximate!r}")


def _hardsigmoid(input: Scalar) -> Scalar:
    return where(input <= -3, 0, where(input >= 3, 1, (input + 3) * (1 / 6)))


def _mish(input: Scalar) -> Scalar:
    # tanh(log(1 + e)) is n / (n + 2), which is 1 in float32 well before 20.
    e = exp(clamp_max(input, 20))
    n = e * (e + 2)
    return input * where(input > 20, 1, quick_divide(n, n + 2))


def _selu(input: Scalar) -> Scalar:
    # Not clamped at 0: in float16, LLVM then loses the sign of a zero.
    below = 1.6732632423543772 * expm1(clamp_max(input, 1))
    return 1.0507009873554805 * where(input > 0, input, below)


def _scaled(x: Scalar, alpha: Scalar | Number) -> Scalar:
    if not _is_float(x) and describe(alpha)[0].is_floating_point:
        raise TypeError(f"alpha must be an integer for operands of {x.dtype}, got a float")
    return x if not isinstance(alpha, Scalar) and alpha == 1 else x * _like(x, alpha)


def _add(input: Scalar, other: Scalar, *, alpha: Scalar | Number = 1) -> Scalar:
    addend = _scaled(other, alpha)
    return input | addend if input.dtype == torch.bool else arith("addf addi addi", input, addend)


def _sub(input: Scalar, other: Scalar, *, alpha: Scalar | Number = 1) -> Scalar:
    return arith("subf subi subi", input, _scaled(other, alpha))


def _promoted(
    a: Scalar | Number, b: Scalar | Number, is_real: bool = False
) -> tuple[Scalar, Scalar, torch.dtype]:
    """The operands of a row that picks its own types, and the type of its result."""
    body = next(x.body for x in (a, b) if isinstance(x, Scalar))
    dtype = common_type(body, a, b)
    if is_real and not dtype.is_floating_point:
        dtype = body.default
    if dtype not in NUMBERS:
        raise TypeError(f"the result must have dtype {' or '.join(map(str, NUMBERS))}, got {dtype}")
    return body.convert(a, computed_in(dtype)), body.convert(b, computed_in(dtype)), dtype


def _div(
    input: Scalar | Number, other: Scalar | Number, *, rounding_mode: str | None = None
) -> Scalar:
    if rounding_mode == "floor":
        return floor_divide(input, other)
    if rounding_mode not in (None, "trunc"):
        raise ValueError(f"rounding_mode must be None, 'trunc' or 'floor', got {rounding_mode!r}")
    a, b, dtype = _promoted(input, other, is_real=rounding_mode is None)
    if not _is_float(a):
        return _divide_integers(a, b)[0]
    quotient = op("arith.divf", a, b)
    return (trunc(quotient) if rounding_mode else quotient).to(dtype)


def _divide_integers(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    """Toward zero, with the remainder. A CPU traps on 0, and on the least integer over -1."""
    is_special = b == 0 if b.dtype in UNSIGNED else (b == 0) | (b == -1)
    safe = where(is_special, 1, b)
    quotient = arith("- divsi divui", a, safe)
    return where(is_special, a * b, quotient), a - quotient * safe


def _truncated_remainder(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    """And whether it has the wrong sign for a division that rounds down."""
    rest = op("arith.remf", a, b) if _is_float(a) else _divide_integers(a, b)[1]
    return rest, (rest != 0) & ((rest < 0) != (b < 0))


def _remainder(input: Scalar, other: Scalar) -> Scalar:
    rest, is_over = _truncated_remainder(input, other)
    return where(is_over, rest + other, rest)


def _floor_divide(input: Scalar, other: Scalar) -> Scalar:
    rest, is_over = _truncated_remainder(input, other)
    if not _is_float(input):
        return _divide_integers(input, other)[0] - _like(input, is_over)
    # input / other may round up to a whole number. This is within rounding of the right one.
    near = (input - rest) / other - _like(input, is_over)
    whole = floor(near) + (near - floor(near) > 0.5)
    quotient = input / other
    # The last floor changes no value, and stops the gradient.
    return floor(where(other == 0, quotient, where(near == 0, quotient * 0, whole)))


def _pow(input: Scalar | Number, exponent: Scalar | Number) -> Scalar:
    x, y, dtype = _promoted(input, exponent)
    if not _is_float(x):
        if not isinstance(exponent, Scalar) and exponent < 0:
            raise ValueError(f"exponent must not be negative for an integer input, got {exponent}")
        return _integer_power(x, y)
    if isinstance(exponent, Scalar) or exponent not in QUICK_EXPONENTS:
        return op("math.powf", x, y).to(dtype)
    if abs(exponent) == 0.5:
        return (sqrt(x) if exponent > 0 else rsqrt(x)).to(dtype)
    product = functools.reduce(mul, [x] * abs(int(exponent)))
    return (product if exponent > 0 else reciprocal(product)).to(dtype)


def _integer_power(base: Scalar, exponent: Scalar) -> Scalar:
    power, square = _like(base, 1), base
    for bit in range(8 * base.dtype.itemsize):
        power = where(exponent & _like(base, 1 << bit) != 0, power * square, power)
        square = square * square
    return where((exponent < 0) & (abs(base) != 1), 0, power)


def _clamp(input: Scalar, min: Scalar | None = None, max: Scalar | None = None) -> Scalar:
    if min is None and max is None:
        raise ValueError("clamp needs min or max, got None for both")
    above = input if min is None else clamp_min(input, min)
    return above if max is None else clamp_max(above, max)


def _clamp_min(input: Scalar, min: Scalar) -> Scalar:
    return where((input < min) | isnan(min), min, input)


def _clamp_max(input: Scalar, max: Scalar) -> Scalar:
    return where((input > max) | isnan(max), max, input)


def _where(condition: Scalar, input: Scalar, other: Scalar) -> Scalar:
    return op("arith.select", condition, input, other)


def _lerp(input: Scalar, end: Scalar, weight: Scalar) -> Scalar:
    # From the nearer end, so that both are exact.
    is_near = abs(weight) < 0.5
    return where(is_near, input, end) + where(is_near, weight, weight - 1) * (end - input)


# Unary
row("abs", ALL, COMMON, _abs)
row("neg", NUMBERS, COMMON, _neg)
row("sign", ALL, COMMON, _sign)
row("round", NUMBERS, COMMON, _round)
row("ceil", NUMBERS, COMMON, lambda input: _whole("math.ceil", input))
floor = row("floor", NUMBERS, COMMON, lambda input: _whole("math.floor", input))
trunc = row("trunc", NUMBERS, COMMON, lambda input: _whole("math.trunc", input))
row("cos", FLOATS, FLOAT, lambda input: op("math.cos", input))
row("sin", FLOATS, FLOAT, lambda input: op("math.sin", input))
row("log", FLOATS, FLOAT, lambda input: op("math.log", input))
row("log2", FLOATS, FLOAT, lambda input: op("math.log2", input))
row("exp2", FLOATS, FLOAT, lambda input: op("math.exp2", input))
row("square", ALL, OWN, lambda input: _pow(input, 2))
row("log1p", FLOATS, FLOAT, lambda input: op("math.log1p", input))
erf = row("erf", FLOATS, FLOAT, lambda input: op("math.erf", input))
exp = row("exp", FLOATS, FLOAT, lambda input: op("math.exp", input))
expm1 = row("expm1", FLOATS, FLOAT, lambda input: op("math.expm1", input))
sqrt = row("sqrt", FLOATS, FLOAT, lambda input: op("math.sqrt", input))
rsqrt = row("rsqrt", FLOATS, FLOAT, lambda input: op("math.rsqrt", input))
reciprocal = row("reciprocal", FLOATS, FLOAT, lambda input: 1 / input)

# Activations
row("relu", NUMBERS, COMMON, lambda input: where(input <= 0, 0, input))
row("tanh", FLOATS, FLOAT, lambda input: op("math.tanh", input))
sigmoid = row("sigmoid", FLOATS, FLOAT, _sigmoid)
silu = row("silu", FLOATS, COMMON, lambda input: input * sigmoid(input))
gelu = row("gelu", FLOATS, COMMON, _gelu)
row("hardsigmoid", FLOATS, COMMON, _hardsigmoid)
row("hardswish", FLOATS, COMMON, lambda input: input * _hardsigmoid(input))
row("mish", FLOATS, COMMON, _mish)
row("selu", FLOATS, COMMON, _selu)

# Binary
row("add", ALL, COMMON, _add)
row("sub", NUMBERS, COMMON, _sub)
mul = row("mul", ALL, COMMON, lambda input, other: arith("mulf muli muli", input, other))
row("div", ALL, OWN, _div)
floor_divide = row("floor_divide", NUMBERS, COMMON, _floor_divide)
row("remainder", NUMBERS, COMMON, _remainder)
row("pow", NUMBERS, OWN, _pow)
row("maximum", ALL, COMMON, lambda input, other: arith("maximumf maxsi maxui", input, other))
row("minimum", ALL, COMMON, lambda input, other: arith("minimumf minsi minui", input, other))

# To bool
row("eq", ALL, TEST, lambda input, other: compare("oeq eq eq", input, other))
row("ne", ALL, TEST, lambda input, other: compare("une ne ne", input, other))
row("lt", ALL, TEST, lambda input, other: compare("olt slt ult", input, other))
row("le", ALL, TEST, lambda input, other: compare("ole sle ule", input, other))
row("gt", ALL, TEST, lambda input, other: compare("ogt sgt ugt", input, other))
row("ge", ALL, TEST, lambda input, other: compare("oge sge uge", input, other))
isnan = row("isnan", ALL, TEST, lambda input: input != input)
row("isinf", ALL, TEST, lambda input: abs(input.to(torch.float32)) == math.inf)
row("isfinite", ALL, TEST, lambda input: abs(input.to(torch.float32)) < math.inf)
row("logical_and", ALL, TEST, lambda input, other: (input != 0) & (other != 0))
row("logical_or", ALL, TEST, lambda input, other: (input != 0) | (other != 0))
row("logical_not", ALL, TEST, lambda input: input == 0)

# Bitwise
row("bitwise_and", BITS, COMMON, lambda input, other: op("arith.andi", input, other))
row("bitwise_or", BITS, COMMON, lambda input, other: op("arith.ori", input, other))
row("bitwise_xor", BITS, COMMON, lambda input, other: op("arith.xori", input, other))
row("bitwise_not", BITS, COMMON, lambda input: input ^ _like(input, -1))

# Several inputs
where: Row = row("where", ALL, COMMON, _where)
row("clamp", ALL, COMMON, _clamp)
clamp_min = row("clamp_min", ALL, COMMON, _clamp_min)
clamp_max = row("clamp_max", ALL, COMMON, _clamp_max)
row("masked_fill", ALL, FIRST, lambda input, mask, value: where(mask, value, input))
row("lerp", FLOATS, COMMON, _lerp)

# Gated
row("silu_and_mul", FLOATS, COMMON, lambda gate, up: silu(gate) * up)
row("gelu_and_mul", FLOATS, COMMON, lambda gate, up: gelu(gate) * up)
row("gelu_tanh_and_mul", FLOATS, COMMON, lambda gate, up: gelu(gate, approximate="tanh") * up)
