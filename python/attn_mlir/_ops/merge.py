"""Joining attention results that were computed over disjoint keys."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir
from attn_mlir._ops.call import Call, Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.tensors import autocast
from attn_mlir._target import scope

_MAX_RANK = 8


def merge(outs: Sequence[Tensor], lses: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The `(out, lse)` of attention over all the keys, from those over disjoint parts of them.

    `outs` share one dtype and one shape `[..., Dv]`. `lses` are float32, shaped like them without
    the last axis. A sink belongs in one of the parts, not in each.
    """
    for name, parts in ("outs", outs), ("lses", lses):
        if not isinstance(parts, (list, tuple)):
            raise checks.wrong_type(name, "a list of tensors", parts)
        for part in parts:
            checks.require_tensor(f"each of {name}", part)
    if len(outs) == 0 or len(outs) != len(lses):
        raise ValueError(
            "outs and lses must hold the same number of parts, at least 1, "
            f"got {len(outs)} and {len(lses)}"
        )
    out, lse = _op(scope.target, outs, lses)
    return out, lse


@dataclasses.dataclass(slots=True)
class _Merge(Call):
    outs: Sequence[Tensor]
    lses: Sequence[Tensor]

    def allocate(self) -> list[Tensor]:
        first = self.outs[0]
        shape, device = first.shape, first.device
        checks.check_tensor("outs[0]", first, checks.MAIN_TYPES, device)
        if not 1 <= len(shape) <= _MAX_RANK or shape[-1] == 0:
            raise ValueError(
                f"outs[0] must have 1 to {_MAX_RANK} dimensions, the last not empty, "
                f"got shape {list(shape)}"
            )
        rows = shape[:-1]
        for index, (out, lse) in enumerate(zip(self.outs, self.lses, strict=True)):
            checks.check_tensor(f"outs[{index}]", out, (first.dtype,), device)
            checks.check_shape(f"outs[{index}]", out, "outs[0].shape", shape)
            checks.check_tensor(f"lses[{index}]", lse, (torch.float32,), device)
            checks.check_shape(f"lses[{index}]", lse, "outs[0].shape[:-1]", rows)
        return [torch.empty_like(first), first.new_empty(rows, dtype=torch.float32)]

    def source(self) -> bytes:
        first = self.outs[0]
        dtype, axes, value_size = first.dtype, first.ndim - 1, first.shape[-1]
        out_type = ir.tensor_type(dtype, axes, value_size)
        lse_type = ir.tensor_type(torch.float32, axes)

        function = ir.Function()
        outs = [function.argument(f"out{index}", out_type) for index in range(len(self.outs))]
        lses = [function.argument(f"lse{index}", lse_type) for index in range(len(self.lses))]
        function.clause(f"parts({ir.typed(*outs)})")
        function.clause(f"lses({ir.typed(*lses)})")
        rows = [function.size(outs[0], axis) for axis in range(axes)]
        results = [function.empty(dtype, rows, value_size), function.empty(torch.float32, rows)]
        return function.finish("merge", results)

    def inputs(self) -> Inputs:
        return (*self.outs, *self.lses)

    def autocast(self, dtype: torch.dtype) -> None:
        self.outs = [autocast(out, dtype) for out in self.outs]
        self.lses = [autocast(lse, torch.float32) for lse in self.lses]


_op = register("merge", _Merge)
