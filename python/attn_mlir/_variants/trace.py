"""A user's functions as the regions of `attn.online`."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch

from attn_mlir._ops import online
from attn_mlir._scalars import Scalar
from attn_mlir._scalars.dtypes import Number
from attn_mlir._scalars.rows import describe
from attn_mlir._variants.values import Indexed, Region, Traced

Kind = tuple[torch.dtype, int]
"""All that tracing knows of an extra tensor: its type and its number of dimensions."""


def trace(name: str, function: Callable[..., Any], kinds: Sequence[Kind]) -> str:
    """The text that `online.ARGUMENTS` describes, for the region `name`."""
    region = Region()
    # A letter for each argument. The user's `output` takes o first, while the region takes it last.
    names = "obhid" if name == "output" else online.ARGUMENTS[name]
    arguments: list[Scalar | Indexed] = [
        Traced(region, f"%{each}", torch.float32) if each in "so" else region.position(f"%{each}")
        for each in names
    ]
    for number, (dtype, rank) in enumerate(kinds):
        arguments.append(Indexed(region, online.extra(number, dtype, rank), dtype, rank)[()])

    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        own = ", ".join(names)
        raise TypeError(f"{name} must take {own} and all {len(kinds)} extra tensors") from None
    result = function(*arguments)
    if not isinstance(result, Scalar | Number):
        kind = "tensor that is not fully indexed" if isinstance(result, Indexed) else type(result)
        raise TypeError(f"{name} must return a value computed from its arguments, got a {kind}")
    if (describe(result)[0] == torch.bool) != (name == "mask"):
        rule = "a bool" if name == "mask" else "a number"
        raise TypeError(f"{name} must return {rule}, got a value of dtype {describe(result)[0]}")
    value = region.convert(result, torch.bool if name == "mask" else torch.float32)
    return "\n".join([*region.lines, value.name])
