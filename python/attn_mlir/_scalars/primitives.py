"""Single ops of the arith and math dialects, on scalars of one type."""

import torch

from attn_mlir._scalars.body import Scalar
from attn_mlir._scalars.dtypes import UNSIGNED


def op(name: str, *operands: Scalar, flags: str = "") -> Scalar:
    last = operands[-1]
    names = ", ".join(map(str, operands))
    return last.body.define(f"{name} {names}{flags} : {last.type}", last.dtype)


def arith(choices: str, a: Scalar, b: Scalar) -> Scalar:
    """`choices` names the op for floats, for signed integers, and for uint8 and bool."""
    return op(f"arith.{_choose(choices, a)}", a, b)


def compare(choices: str, a: Scalar, b: Scalar) -> Scalar:
    """Likewise, with predicates."""
    kind = "cmpf" if a.dtype.is_floating_point else "cmpi"
    return a.body.define(f"arith.{kind} {_choose(choices, a)}, {a}, {b} : {a.type}", torch.bool)


def quick_divide(a: Scalar, b: Scalar) -> Scalar:
    """Good to two units in the last place, for a divisor from 2^-126 to 2^126."""
    return op("arith.divf", a, b, flags=" fastmath<afn>")


def _choose(choices: str, operand: Scalar) -> str:
    floats, signed, unsigned = choices.split()
    if operand.dtype.is_floating_point:
        return floats
    return unsigned if operand.dtype in UNSIGNED else signed
