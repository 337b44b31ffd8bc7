"""Softmax attention over a window that slides on a grid."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir
from attn_mlir._ops.attention import Attention, AttentionFunction
from attn_mlir._ops.call import Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.shortcuts import with_shortcut
from attn_mlir._ops.tensors import autocast, widened
from attn_mlir._target import scope
from attn_mlir._tensors import check_strided

_MAX_DILATION = 2**20

_T = TypeVar("_T", int, bool)


@with_shortcut
def neighborhood(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    kernel_size: int | Sequence[int],
    *,
    stride: int | Sequence[int] = 1,
    dilation: int | Sequence[int] = 1,
    causal: bool | Sequence[bool] = False,
    position_bias: Tensor | None = None,
    extra_k: Tensor | None = None,
    extra_v: Tensor | None = None,
    scale: float | None = None,
    return_lse: bool = False,
) -> Any:
    """Attention of q `[B,*grid,H,D]` to the nearby k `[B,*grid,Hkv,D]` and v `[B,*grid,Hkv,Dv]`.

    The grid has 1 to 3 axes. The first four options are one value, or one for each axis, and a key
    is visible if it is on every axis.

    Args:
        kernel_size: the keys in a window. It is centred on its query, and slides inward at a
            border. An even one has one more key before the query than after it.
        stride: this many queries in a row share a window; at most `kernel_size`.
        dilation: the step between a window's keys. `kernel_size * dilation` must fit in the axis.
        causal: the window ends at its query instead, and is cut off at the border.
        position_bias: `[H, 2 * kernel_size - 1, ...]`, float32 or of q's dtype. It is added to the
            score, at the key's offset from the query, in steps, plus `kernel_size - 1`. It needs
            a stride of 1.
        extra_k: `[B,n,Hkv,D]`, keys that every query sees.
        extra_v: `[B,n,Hkv,Dv]`, their values.
        scale: `D ** -0.5` by default.
        return_lse: also returns the log of the denominator, float32 `[B,*grid,H]`.

    Returns:
        `out` `[B,*grid,H,Dv]`, in q's order of dimensions, or `(out, lse)`.
    """
    checks.require_attention(q, k, v, scale, False, return_lse)
    shape = q.shape
    if not 4 <= len(shape) <= 6:
        raise ValueError(
            f"q must have shape [B, *grid, H, D] with 1 to 3 grid axes, got {list(shape)}"
        )
    grid = shape[1:-2]
    window = window_arguments(len(grid), kernel_size, stride, dilation, causal)
    if position_bias is not None:
        checks.require_tensor("position_bias", position_bias)
    checks.require_together("extra_k", extra_k, "extra_v", extra_v)
    extras = () if extra_k is None or extra_v is None else _extras(extra_k, extra_v)

    tokens = _tokens("q", q, grid), _tokens("k", k, grid), _tokens("v", v, grid)
    results = _op(
        scope.target, *tokens, scale, False, return_lse, grid, *window, position_bias, *extras
    )
    on_grid = [torch.unflatten(result.transpose(1, 2), 1, grid) for result in results]
    return tuple(on_grid) if return_lse else on_grid[0]


def window_arguments(
    axes: int,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int],
    dilation: int | Sequence[int],
    causal: bool | Sequence[bool],
) -> tuple[Sequence[int], Sequence[int], Sequence[int], Sequence[bool]]:
    """Each option with a value for every axis."""
    return (
        _per_axis("kernel_size", kernel_size, axes, checks.require_integer),
        _per_axis("stride", stride, axes, checks.require_integer),
        _per_axis("dilation", dilation, axes, checks.require_integer),
        _per_axis("causal", causal, axes, checks.require_bool),
    )


def _per_axis(
    name: str, value: _T | Sequence[_T], axes: int, require: Callable[[str, Any], None]
) -> tuple[_T, ...]:
    if not isinstance(value, (tuple, list)):
        require(name, value)
        return (value,) * axes  # type: ignore[return-value]
    if len(value) != axes:
        raise ValueError(
            f"{name} must be one value, or one for each of the {axes} grid axes, got {value}"
        )
    for item in value:
        require(f"each of {name}", item)
    return tuple(value)


def _tokens(name: str, tensor: Tensor, grid: torch.Size) -> Tensor:
    """`[B,H,L,D]`. It is a view, unless the grid's axes cannot be walked with one stride."""
    if tensor.shape[1:-2] != grid:
        raise ValueError(
            f"{name} must have shape [B, *grid, Hkv, D] with q's grid {list(grid)}, "
            f"got {list(tensor.shape)}"
        )
    check_strided(name, tensor)
    return tensor.flatten(1, -3).transpose(1, 2)


def _extras(extra_k: Tensor, extra_v: Tensor) -> list[Tensor]:
    views = []
    for name, tensor in ("extra_k", extra_k), ("extra_v", extra_v):
        checks.require_tensor(name, tensor)
        checks.check_tokens(name, "[B, n, Hkv, D]", tensor, length_axis=1)
        views.append(tensor.transpose(1, 2))
    return views


@dataclasses.dataclass(slots=True)
class _Neighborhood(Attention):
    NAME = "neighborhood"
    ON_REQUEST = ("position_bias",)

    grid: Sequence[int]
    kernel: Sequence[int]
    stride: Sequence[int]
    dilation: Sequence[int]
    causal_axes: Sequence[bool]
    position_bias: Tensor | None = None
    extra_k: Tensor | None = None
    extra_v: Tensor | None = None

    def allocate(self) -> list[Tensor]:
        checks.check_attention(self.q, self.k, self.v, self.scale)
        self._check_window()
        if self.position_bias is not None:
            self._check_bias(self.position_bias)
        if self.extra_k is not None and self.extra_v is not None:
            count = self.extra_k.shape[2]
            _check_extra("extra_k", self.extra_k, "[B, n, Hkv, D]", count, self.k)
            _check_extra("extra_v", self.extra_v, "[B, n, Hkv, Dv]", count, self.v)
        return self.results()

    def source(self) -> bytes:
        function = self._with_options(AttentionFunction(self))
        return function.finish(self.NAME, function.results(function.rows()))

    def inputs(self) -> Inputs:
        return (*self.leading_inputs(), *self.grid, self.position_bias, self.extra_k, self.extra_v)

    def autocast(self, dtype: torch.dtype) -> None:
        Attention.autocast(self, dtype)
        if self.position_bias is not None:
            self.position_bias = widened(self.position_bias, unless=dtype)
        for name, tensor in self._extras().items():
            setattr(self, name, autocast(tensor, dtype))

    def variables(self) -> dict[str, Tensor]:
        return Attention.variables(self) | self._extras()

    def backward_function(self, deterministic: bool) -> ir.Function:
        return self._with_options(AttentionFunction(self, deterministic))

    def _with_options(self, function: AttentionFunction) -> AttentionFunction:
        sides = [function.argument(f"side{axis}", "index") for axis in range(len(self.grid))]
        function.first_clause(f"grid({ir.names(*sides)}) kernel {list(self.kernel)}")
        function.clause(f"stride {list(self.stride)} dilation {list(self.dilation)}")
        function.clause(f"causal {list(self.causal_axes)}".lower())
        if (bias := self.position_bias) is not None:
            function.operand("position_bias", ir.tensor_type(bias.dtype, 1, *bias.shape[1:]))
        for name, tensor in self._extras().items():
            function.operand(name, ir.tensor_type(tensor.dtype, 3, tensor.shape[3]))
        return function

    def _extras(self) -> dict[str, Tensor]:
        if self.extra_k is None or self.extra_v is None:
            return {}
        return {"extra_k": self.extra_k, "extra_v": self.extra_v}

    def _check_window(self) -> None:
        axes = zip(self.grid, self.kernel, self.stride, self.dilation, strict=True)
        for axis, (length, kernel, stride, dilation) in enumerate(axes):
            if kernel < 1:
                raise ValueError(f"kernel_size must be at least 1, got {kernel} on axis {axis}")
            if not 1 <= dilation <= _MAX_DILATION:
                raise ValueError(
                    f"dilation must be from 1 to {_MAX_DILATION}, got {dilation} on axis {axis}"
                )
            if not 1 <= stride <= kernel:
                raise ValueError(
                    f"stride must be from 1 to the kernel_size {kernel}, "
                    f"got {stride} on axis {axis}"
                )
            if kernel * dilation > length:
                raise ValueError(
                    f"kernel_size {kernel} with dilation {dilation} needs {kernel * dilation} "
                    f"tokens on axis {axis}, which has {length}"
                )

    def _check_bias(self, bias: Tensor) -> None:
        if any(stride != 1 for stride in self.stride):
            raise ValueError(f"position_bias needs a stride of 1, got {list(self.stride)}")
        checks.check_tensor("position_bias", bias, (torch.float32, self.q.dtype), self.q.device)
        shape = (self.q.shape[1], *(2 * kernel - 1 for kernel in self.kernel))
        checks.check_shape("position_bias", bias, "[H, 2 * kernel_size - 1, ...]", shape)


def _check_extra(name: str, extra: Tensor, axes: str, count: int, like: Tensor) -> None:
    checks.check_tensor(name, extra, (like.dtype,), like.device)
    batch, heads, _, size = like.shape
    checks.check_shape(name, extra.transpose(1, 2), axes, (batch, count, heads, size))


_op = register(_Neighborhood)
