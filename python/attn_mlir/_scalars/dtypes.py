"""The types of scalars, and PyTorch's rules for mixing them."""

import enum
import functools
import numbers
from collections.abc import Iterable
from typing import Any

import torch

Number = bool | int | float

FLOATS = (torch.float16, torch.bfloat16, torch.float32)
INTEGERS = (torch.uint8, torch.int32, torch.int64)
NUMBERS = FLOATS + INTEGERS
ALL = (*NUMBERS, torch.bool)

UNSIGNED = (torch.bool, torch.uint8)

MLIR_TYPES = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.uint8: "i8",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.bool: "i1",
}


class Say(enum.IntEnum):
    """How much say an operand has in the type of a result."""

    NUMBER = 0
    ZERO_DIM = 1
    TENSOR = 2


def plain_number(value: Any) -> Any:
    """A Python number in place of NumPy's or a symbolic one. Anything else stays as it is."""
    if isinstance(value, (bool, torch.SymBool)):
        return bool(value)
    if isinstance(value, (numbers.Integral, torch.SymInt)):
        return int(value)
    return float(value) if isinstance(value, (numbers.Real, torch.SymFloat)) else value


def dtype_of(number: Number) -> torch.dtype:
    if isinstance(number, (bool, torch.SymBool)):
        return torch.bool
    return torch.int64 if isinstance(number, (int, torch.SymInt)) else torch.float32


def _category(dtype: torch.dtype) -> int:
    return 2 if dtype.is_floating_point else int(dtype != torch.bool)


def promote(operands: Iterable[tuple[torch.dtype, Say]], default: torch.dtype) -> torch.dtype:
    """Floats beat integers and those beat bool. Among the winners, those with most say decide."""
    ranked = [((_category(dtype), say), dtype) for dtype, say in operands]
    best = max(rank for rank, _ in ranked)
    if best == (_category(default), Say.NUMBER):
        return default
    return functools.reduce(torch.promote_types, [dtype for rank, dtype in ranked if rank == best])


def computed_in(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype.is_floating_point else dtype
