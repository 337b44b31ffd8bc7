"""Deformable attention over keys that lie on no grid."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor

from attn_mlir._ops import checks, gather, ir
from attn_mlir._ops.backward import Differentiable
from attn_mlir._ops.call import Inputs
from attn_mlir._ops.nearest4 import INTEGER_TYPES, add_grid, check_grid, table_of_keys
from attn_mlir._ops.registry import register
from attn_mlir._ops.shortcuts import with_shortcut
from attn_mlir._ops.tensors import autocast, widened
from attn_mlir._target import scope

_TENSORS = ("query_pos", "key_pos", "offsets", "logits", "values")
_TABLE_TYPES = (torch.int32, torch.int64, torch.uint16)


@with_shortcut
def deformable_points(
    query_pos: Tensor,
    key_pos: Tensor,
    offsets: Tensor,
    logits: Tensor,
    values: Tensor,
    tau: float | Tensor,
    grid: Sequence[int],
    nearest: Tensor | None = None,
) -> Tensor:
    """Samples `values` at `query_pos + offsets`, and sums the samples with `softmax(logits)`.

    A sample mixes the four keys that `nearest` names for its cell, with the softmax of
    `-(max(tau, 0) + 1e-6) * distance`. One whose distance is not finite adds nothing. The choice of
    cell and `key_pos` are constants to the gradients.

    Args:
        query_pos: `[B,Nq,2]`, as (x, y) in cells: integers, float32 or of the values' type.
        key_pos: `[B,Nk,2]`, likewise.
        offsets: `[B,Nq,H,P,2]`, in cells; float32 or of the values' type.
        logits: `[B,Nq,H,P]`, likewise.
        values: `[B,Nk,H,C]`.
        tau: a number, or a tensor of one element that is read on the device.
        grid: `(h, w)`.
        nearest: the table of `nearest4`, `[B,h*w,4]`. None builds it from `key_pos`, rounded half
            to even and clamped to the grid.

    Returns:
        `[B,Nq,H,C]`, row-major.
    """
    return sample_points(query_pos, key_pos, offsets, logits, values, tau, grid, nearest, False)


def sample_points(
    query_pos: Tensor,
    key_pos: Tensor,
    offsets: Tensor,
    logits: Tensor,
    values: Tensor,
    tau: float | Tensor,
    grid: Sequence[int],
    nearest: Tensor | None,
    repeatable: bool,
) -> Tensor:
    """`deformable_points`. If `repeatable`, backward is deterministic without PyTorch's flag."""
    tensors = (query_pos, key_pos, offsets, logits, values)
    for name, tensor in zip(_TENSORS, tensors, strict=True):
        checks.require_tensor(name, tensor)
    checks.require_size("grid", grid)

    # A schema has no union of a number and a tensor, so tau takes two arguments.
    tau_tensor = None
    if isinstance(tau, Tensor):
        tau_tensor = widened(tau.squeeze(0) if tau.shape == (1,) else tau)
        tau = 0.0
    checks.require_real("tau", tau)

    if nearest is None:
        checks.check_tokens("values", "[B, N, H, C]", values, length_axis=1)
        _check_offsets_size(offsets)
        table = table_of_keys(key_pos, grid)
    else:
        table = _as_int32(nearest)
    return _op(scope.target, *tensors, table, grid, repeatable, tau, tau_tensor)[0]


def _check_offsets_size(offsets: Tensor) -> None:
    if offsets.ndim != 5 or offsets.shape[4] != 2:
        raise ValueError(f"offsets must have shape [B, Nq, H, P, 2], got {list(offsets.shape)}")
    gather.check_sample_count("offsets", offsets)


def _as_int32(nearest: Tensor) -> Tensor:
    checks.require_tensor("nearest", nearest)
    if nearest.dtype == torch.int32:
        return nearest
    checks.check_tensor("nearest", nearest, _TABLE_TYPES, nearest.device)
    return (nearest.clamp(0, checks.MAX_LENGTH) if nearest.dtype == torch.int64 else nearest).int()


@dataclasses.dataclass(slots=True)
class _DeformablePoints(Differentiable):
    NAME = "deformable_points"

    query_pos: Tensor
    key_pos: Tensor
    offsets: Tensor
    logits: Tensor
    values: Tensor
    nearest: Tensor
    grid: Sequence[int]
    repeatable: bool
    tau: float
    tau_tensor: Tensor | None = None

    def allocate(self) -> list[Tensor]:
        values, device, shape = self.values, self.values.device, self.offsets.shape
        gather.check_values("values", values)
        if values.shape[1] == 0:
            raise ValueError(f"values must have at least one key, got shape {list(values.shape)}")
        _check_offsets_size(self.offsets)
        gather.check_samples("offsets", self.offsets, values)
        checks.check_shape("logits", self.logits, "[B, Nq, H, P]", shape[:4])
        gather.check_samples("logits", self.logits, values)

        dtypes = (torch.float32, values.dtype, *INTEGER_TYPES)
        checks.check_tensor("query_pos", self.query_pos, dtypes, device)
        checks.check_shape("query_pos", self.query_pos, "[B, Nq, 2]", (*shape[:2], 2))
        checks.check_tensor("key_pos", self.key_pos, dtypes, device)
        checks.check_shape("key_pos", self.key_pos, "[B, Nk, 2]", (*values.shape[:2], 2))
        table = (shape[0], check_grid(self.grid), 4)
        checks.check_tensor("nearest", self.nearest, (torch.int32,), device)
        checks.check_shape("nearest", self.nearest, "[B, h * w, 4]", table)
        checks.check_finite("tau", self.tau)
        checks.check_scalar("tau", self.tau_tensor, torch.float32, device)
        return [gather.empty_out(values, self.logits)]

    def source(self) -> bytes:
        function = self._function()
        return function.finish(self.NAME, [gather.out_in(function, self.values, "logits")])

    def inputs(self) -> Inputs:
        tau = self.tau if self.tau_tensor is None else self.tau_tensor
        tensors = (self.query_pos, self.key_pos, self.offsets, self.logits, self.values)
        return (*tensors, tau, self.nearest, *self.grid)

    def autocast(self, dtype: torch.dtype) -> None:
        self.values = autocast(self.values, dtype)
        self.query_pos, self.key_pos, self.offsets, self.logits = (
            widened(tensor, unless=dtype)
            for tensor in (self.query_pos, self.key_pos, self.offsets, self.logits)
        )

    def variables(self) -> dict[str, Tensor]:
        tau = {} if self.tau_tensor is None else {"tau": self.tau_tensor}
        return {"query_pos": self.query_pos, **self._shaped_like_their_gradients(), **tau}

    def backward_function(self, deterministic: bool) -> ir.Function:
        function = self._function()
        if deterministic or self.repeatable:
            function.clause("deterministic")
        return function

    # The backward op has a gradient for integer positions too, and for a tau that is a number.
    def allocate_gradients(self, variables: dict[str, Tensor]) -> list[Tensor]:
        return [
            torch.empty_like(self.query_pos, dtype=self._position_gradient_type()),
            *Differentiable.allocate_gradients(self, self._shaped_like_their_gradients()),
            self.values.new_empty((), dtype=torch.float32),
        ]

    def gradient_outs(self, function: ir.Function, variables: dict[str, Tensor]) -> list[ir.Value]:
        rows = [function.size(function["query_pos"], axis) for axis in range(2)]
        return [
            function.empty(self._position_gradient_type(), rows, 2),
            *Differentiable.gradient_outs(self, function, self._shaped_like_their_gradients()),
            function.empty(torch.float32, []),
        ]

    def _shaped_like_their_gradients(self) -> dict[str, Tensor]:
        return {"offsets": self.offsets, "logits": self.logits, "values": self.values}

    def _position_gradient_type(self) -> torch.dtype:
        return self.query_pos.dtype if self.query_pos.is_floating_point() else torch.float32

    def _function(self) -> ir.Function:
        function = ir.Function()
        types = {
            "query_pos": ir.tensor_type(self.query_pos.dtype, 2, 2),
            "key_pos": ir.tensor_type(self.key_pos.dtype, 2, 2),
            "offsets": ir.tensor_type(self.offsets.dtype, 4, 2),
            "logits": ir.tensor_type(self.logits.dtype, 4),
            "values": ir.tensor_type(self.values.dtype, 3, self.values.shape[3]),
        }
        function.operands("ins", types)
        function.operands("tau", {"tau": "f32" if self.tau_tensor is None else "tensor<f32>"})
        function.operands("nearest", {"nearest": ir.tensor_type(torch.int32, 2, 4)})
        add_grid(function)
        return function


_op = register(_DeformablePoints)
