"""Joining attention results that were computed over disjoint keys."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir
from attn_mlir._ops.backward import Differentiable
from attn_mlir._ops.call import Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.shortcuts import with_shortcut
from attn_mlir._ops.tensors import autocast, widened
from attn_mlir._target import scope


@with_shortcut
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
class _Merge(Differentiable):
    NAME = "merge"

    outs: Sequence[Tensor]
    lses: Sequence[Tensor]

    def allocate(self) -> list[Tensor]:
        first = self.outs[0]
        shape, device = first.shape, first.device
        checks.check_tensor("outs[0]", first, checks.MAIN_TYPES, device)
        if not 1 <= len(shape) <= checks.MAX_RANK or shape[-1] == 0:
            raise ValueError(
                f"outs[0] must have 1 to {checks.MAX_RANK} dimensions, the last not empty, "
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
        dtype, (*sizes, value_size) = self.outs[0].dtype, self.outs[0].shape
        function, first = self._function()
        rows = [function.size(first, axis) for axis in range(len(sizes))]
        results = [function.empty(dtype, rows, value_size), function.empty(torch.float32, rows)]
        return function.finish(self.NAME, results)

    def inputs(self) -> Inputs:
        return (*self.outs, *self.lses)

    def autocast(self, dtype: torch.dtype) -> None:
        self.outs = [autocast(out, dtype) for out in self.outs]
        self.lses = [widened(lse) for lse in self.lses]

    def variables(self) -> dict[str, Tensor]:
        return _numbered("out", self.outs) | _numbered("lse", self.lses)

    def backward_function(self, deterministic: bool) -> ir.Function:
        return self._function()[0]

    def _function(self) -> tuple[ir.Function, ir.Value]:
        """An entry that takes the parts, and the first of them."""
        first = self.outs[0]
        out_type = ir.tensor_type(first.dtype, first.ndim - 1, first.shape[-1])
        lse_type = ir.tensor_type(torch.float32, first.ndim - 1)
        function = ir.Function()
        outs = function.operands("parts", dict.fromkeys(_numbered("out", self.outs), out_type))
        function.operands("lses", dict.fromkeys(_numbered("lse", self.lses), lse_type))
        return function, outs[0]


def _numbered(name: str, tensors: Sequence[Tensor]) -> dict[str, Tensor]:
    return {f"{name}{index}": tensor for index, tensor in enumerate(tensors)}


_op = register(_Merge)
