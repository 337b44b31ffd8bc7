"""Symbolic scalars, and the lines of arith and math ops that compute them."""

from __future__ import annotations

import ctypes
import dataclasses
import math
import struct
from collections.abc import Callable
from typing import NoReturn

import torch

from attn_mlir._scalars.dtypes import MLIR_TYPES, UNSIGNED, Number, Say

OPERATORS: dict[str, Callable[..., Scalar]] = {}
"""The table's rows by name, for the operators below. The table is written with those."""


class Body:
    """A block in the making. Its values are named `%v<number>`."""

    def __init__(self, default: torch.dtype = torch.float32) -> None:
        self.lines: list[str] = []
        self.default = default
        """The type that a Python float stands for, and in which integers are divided."""
        self._defined: dict[str, str] = {}

    def define(self, op: str, dtype: torch.dtype) -> Scalar:
        """The result of `op`, the text of a pure op. One that is there already is not repeated."""
        if op not in self._defined:
            self._defined[op] = f"%v{len(self._defined)}"
            self.lines.append(f"{self._defined[op]} = {op}")
        return Scalar(self, self._defined[op], dtype)

    def convert(self, value: Scalar | Number, dtype: torch.dtype) -> Scalar:
        if isinstance(value, Scalar):
            return value.to(dtype)
        if dtype.is_floating_point:
            single = self.define(f"arith.constant {_float_text(value)} : f32", torch.float32)
            return single.to(dtype)
        if dtype == torch.bool:
            return self.define(f"arith.constant {'true' if value else 'false'}", dtype)
        half = 2 ** (8 * dtype.itemsize - 1)
        wrapped = (int(value) + half) % (2 * half) - half
        return self.define(f"arith.constant {wrapped} : {MLIR_TYPES[dtype]}", dtype)


def _float_text(number: Number) -> str:
    single = ctypes.c_float(number).value
    return f"{single:.8e}" if math.isfinite(single) else f"0x{struct.pack('>f', single).hex()}"


def _unary(name: str) -> Callable[[Scalar], Scalar]:
    return lambda a: OPERATORS[name](a)


def _binary(name: str) -> Callable[[Scalar, Scalar | Number], Scalar]:
    return lambda a, b: OPERATORS[name](a, b)


def _reflected(name: str) -> Callable[[Scalar, Scalar | Number], Scalar]:
    return lambda a, b: OPERATORS[name](b, a)


@dataclasses.dataclass(frozen=True, eq=False)
class Scalar:
    """A value of a body. Its operators are those of a PyTorch tensor."""

    body: Body
    name: str
    dtype: torch.dtype
    say: Say = Say.TENSOR

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("div"), _reflected("div")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __and__, __rand__ = _binary("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor"), _reflected("bitwise_xor")
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")
    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("bitwise_not")

    __array_ufunc__ = None  # NumPy's scalars then leave an operator to this class.

    def __pos__(self) -> Scalar:
        return self

    def __eq__(self, other: object) -> Scalar:  # type: ignore[override]
        return OPERATORS["eq"](self, other)

    def __ne__(self, other: object) -> Scalar:  # type: ignore[override]
        return OPERATORS["ne"](self, other)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a traced value is not known to be true or false: "
            "use torch.where, &, | and ~ in place of if, and, or and not"
        )

    def __str__(self) -> str:
        return self.name

    @property
    def type(self) -> str:
        return MLIR_TYPES[self.dtype]

    def to(self, dtype: torch.dtype) -> Scalar:
        """As Tensor.to. A float past the range of int32 or int64 saturates, and NaN gives 0."""
        if dtype not in MLIR_TYPES:
            raise TypeError(f"dtype must be one of {', '.join(map(str, MLIR_TYPES))}, got {dtype}")
        if dtype == self.dtype:
            return dataclasses.replace(self, say=Say.TENSOR)
        if dtype == torch.bool:
            return self != 0
        floats = [each for each in (self.dtype, dtype) if each.is_floating_point]
        if floats and torch.float32 not in floats:
            return self.to(torch.float32).to(dtype)
        unsigned = self.dtype in UNSIGNED
        if len(floats) == 2:
            return self._cast("extf" if dtype == torch.float32 else "truncf", dtype)
        if dtype.is_floating_point:
            return self._cast("uitofp" if unsigned else "sitofp", dtype)
        if floats:
            return self._saturated(torch.int32 if dtype == torch.uint8 else dtype).to(dtype)
        if dtype.itemsize < self.dtype.itemsize:
            return self._cast("trunci", dtype)
        return self._cast("extui" if unsigned else "extsi", dtype)

    def _cast(self, op: str, dtype: torch.dtype) -> Scalar:
        return self.body.define(f"arith.{op} {self} : {self.type} to {MLIR_TYPES[dtype]}", dtype)

    def _saturated(self, dtype: torch.dtype) -> Scalar:
        # Out of range, fptosi is poison, and no later clamp would make that a safe index.
        where, limits = OPERATORS["where"], torch.iinfo(dtype)
        inside = where(abs(self) < -limits.min, self, 0)._cast("fptosi", dtype)
        return where(self >= -limits.min, limits.max, where(self <= limits.min, limits.min, inside))
