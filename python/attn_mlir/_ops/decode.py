"""Softmax attention of a few new tokens to a cache."""

import dataclasses
from typing import Any

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir
from attn_mlir._ops.call import Casting, Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.shortcuts import with_shortcut
from attn_mlir._ops.tensors import autocast, empty_in_order_of, widened
from attn_mlir._target import scope

MAX_NEW_TOKENS = 16
_MAX_HEAD_SIZE = 576
_MAX_SPLITS = 4096
PAGE_UNIT = 16

_CHANNELS_PER_BYTE = (2, 16)
"""Of NVFP4's codes, and of its scales."""


@with_shortcut
def decode(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    lengths: Tensor | None = None,
    page_table: Tensor | None = None,
    scale: float | None = None,
    sink: Tensor | None = None,
    splits: int | None = None,
    nvfp4_scale: float | Tensor | None = None,
    return_lse: bool = False,
) -> Any:
    """Attention of 1 to 16 new tokens, q `[B,H,Lq,D]`, to k `[B,Hkv,N,D]` and v `[B,Hkv,N,Dv]`.

    The new tokens are the last of the cache, and causal among themselves. Head sizes go up to 576.
    A v that is stored transposed is read in place, and one that is k or its leading columns is
    read once. There are no gradients.

    Args:
        lengths: int32 `[B]`; the keys in each cache, the new ones included. They are clamped to the
            capacity, and what lies past them has no effect.
        page_table: int32 `[B,n]`, each cache's pages in order. k and v are then
            `[pages,Hkv,page,D]`, with `page` a multiple of 16. A page out of range is masked.
        scale: `D ** -0.5` by default.
        sink: float32 `[H]` or `[B,H]`; a score that counts in the denominator alone.
        splits: into how many parts the keys are cut, from 1 to 4096. Fixing it makes each row
            independent of the rest of the batch; by default there are enough to fill the GPU.
        nvfp4_scale: a positive number, or a 0-d float32 tensor; the global scale with which the
            output is quantised to NVFP4.
        return_lse: also returns the log of the denominator, float32 `[B,H,Lq]`.

    Returns:
        `out` `[B,H,Lq,Dv]`, in q's order of dimensions, or `(out, lse)`. With `nvfp4_scale`, `out`
        is `(codes, scales)`: uint8 `[B,H,Lq,Dv/2]` and float8_e4m3fn `[B,H,Lq,Dv/16]`.
    """
    checks.require_attention(q, k, v, scale, False, return_lse)
    if lengths is not None:
        checks.require_tensor("lengths", lengths)
    if page_table is not None:
        checks.require_tensor("page_table", page_table)
    if sink is not None:
        checks.require_tensor("sink", sink)
    if splits is not None:
        checks.require_integer("splits", splits)

    arguments = (scope.target, q, k, v, scale, return_lse, lengths, page_table, sink, splits)
    if nvfp4_scale is None:
        results = _op(*arguments)
        return tuple(results) if return_lse else results[0]

    if isinstance(nvfp4_scale, Tensor):
        results = _op(*arguments, None, nvfp4_scale)
    else:
        checks.require_real("nvfp4_scale", nvfp4_scale)
        results = _op(*arguments, nvfp4_scale)
    out = results[0].view(torch.uint8), results[1].view(torch.float8_e4m3fn)
    return (out, results[2]) if return_lse else out


@dataclasses.dataclass(slots=True)
class _Decode(Casting):
    NAME = "decode"

    q: Tensor
    k: Tensor
    v: Tensor
    scale: float | None
    return_lse: bool
    lengths: Tensor | None = None
    page_table: Tensor | None = None
    sink: Tensor | None = None
    splits: int | None = None
    nvfp4_number: float | None = None
    nvfp4_tensor: Tensor | None = None

    def form(self) -> bool:
        """Whether v is k, or its leading columns."""
        k, v = self.k, self.v
        is_there = 0 != k.data_ptr() == v.data_ptr() and k.stride() == v.stride()
        return is_there and v.shape[3:] <= k.shape[3:]

    def allocate(self) -> list[Tensor]:
        q, is_paged = self.q, self.page_table is not None
        batch, heads, tokens, _ = checks.check_attention(
            q, self.k, self.v, self.scale, _MAX_HEAD_SIZE, is_paged
        )
        if not 1 <= tokens <= MAX_NEW_TOKENS:
            raise ValueError(f"q must have 1 to {MAX_NEW_TOKENS} new tokens, got {tokens}")
        if self.lengths is not None:
            checks.check_tensor("lengths", self.lengths, (torch.int32,), q.device)
            checks.check_shape("lengths", self.lengths, "[B]", (batch,))
        if self.page_table is not None:
            self._check_pages(self.page_table)
        checks.check_per_head("sink", self.sink, q, batch)
        if self.splits is not None and not 1 <= self.splits <= _MAX_SPLITS:
            raise ValueError(f"splits must be from 1 to {_MAX_SPLITS}, got {self.splits}")
        checks.check_positive("nvfp4_scale", self.nvfp4_number)
        checks.check_scalar("nvfp4_scale", self.nvfp4_tensor, torch.float32, q.device)

        results = [empty_in_order_of(q, size, dtype) for dtype, size in self._outs()]
        if self.return_lse:
            results.append(q.new_empty((batch, heads, tokens), dtype=torch.float32))
        return results

    def source(self) -> bytes:
        function = ir.Function()
        q, k, v = (
            function.argument(name, ir.tensor_type(x.dtype, 3, x.shape[3]))
            for name, x in {"q": self.q, "k": self.k, "v": self.v}.items()
        )
        if self.form():
            v = function.leading_columns(k, self.v.shape[3])
        elif self.v.stride(2) == 1 and self.v.stride(3) != 1:
            function.clause("transposed_v")
        function.leading_clause(f"ins({ir.typed(q, k, v)})")
        function.number("scale", "f32")
        tensors = {"lengths": self.lengths, "pages": self.page_table, "sink": self.sink}
        for name, tensor in tensors.items():
            if tensor is not None:
                function.operand(name, ir.tensor_type(tensor.dtype, tensor.ndim))
        if self.splits is not None:
            function.number("splits", "index")
        if self._is_quantised():
            function.operand("nvfp4", "f32" if self.nvfp4_tensor is None else "tensor<f32>")

        rows = [function.size(q, axis) for axis in range(3)]
        outs = [function.empty(dtype, rows, size) for dtype, size in self._outs()]
        if self.return_lse:
            outs.append(function.empty(torch.float32, rows))
        return function.finish(self.NAME, outs)

    def inputs(self) -> Inputs:
        scale = self.q.shape[3] ** -0.5 if self.scale is None else self.scale
        k, v, table = self.k, self.v, self.page_table
        if table is not None and table.shape[1] == 0:
            # The op needs a column. With no pages, whatever that holds is out of range.
            k, v, table = k[:0], v[:0], table.new_zeros(table.shape[0], 1)
        options = self.lengths, table, self.sink, self.splits, self.nvfp4_number, self.nvfp4_tensor
        return self.q, k, v, scale, *options

    def autocast(self, dtype: torch.dtype) -> None:
        self.q, self.k, self.v = (autocast(tensor, dtype) for tensor in (self.q, self.k, self.v))
        if self.sink is not None:
            self.sink = widened(self.sink)
        if self.nvfp4_tensor is not None:
            self.nvfp4_tensor = widened(self.nvfp4_tensor)

    def _is_quantised(self) -> bool:
        return self.nvfp4_number is not None or self.nvfp4_tensor is not None

    def _outs(self) -> list[tuple[torch.dtype, int]]:
        """The type and the last size of out, or of the two arrays that take its place."""
        size = self.v.shape[3]
        if not self._is_quantised():
            return [(self.q.dtype, size)]
        if size % max(_CHANNELS_PER_BYTE) != 0:
            raise ValueError(f"nvfp4_scale needs v's head size to be a multiple of 16, got {size}")
        return [(torch.int8, size // channels) for channels in _CHANNELS_PER_BYTE]

    def _check_pages(self, table: Tensor) -> None:
        checks.check_tensor("page_table", table, (torch.int32,), self.q.device)
        batch, page = self.q.shape[0], self.k.shape[2]
        if table.ndim != 2 or table.shape[0] != batch:
            raise ValueError(
                f"page_table must have shape [B, n] with q's batch size {batch}, "
                f"got {list(table.shape)}"
            )
        if page == 0 or page % PAGE_UNIT != 0:
            raise ValueError(
                f"k must have a page size that is a positive multiple of {PAGE_UNIT}, got {page}"
            )
        checks.check_length("each cache of page_table", table.shape[1] * page)


_op = register(_Decode)
