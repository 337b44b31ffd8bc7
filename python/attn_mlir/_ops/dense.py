"""Softmax attention over every visible key."""

import dataclasses
from typing import Any, Literal

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir
from attn_mlir._ops.attention import Attention, AttentionFunction
from attn_mlir._ops.call import Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.tensors import autocast
from attn_mlir._target import scope

_ALIGNMENTS = ("top_left", "bottom_right")
_MIN_SOFTCAP = torch.finfo(torch.float32).tiny


def dense(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    window: tuple[int | None, int | None] | None = None,
    align: Literal["top_left", "bottom_right"] | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    slopes: Tensor | None = None,
    softcap: float | None = None,
    sink: Tensor | None = None,
    dropout: float = 0.0,
    seed: int | Tensor | None = None,
    return_lse: bool = False,
) -> Any:
    """Attention of q `[B,H,Lq,D]` to k `[B,Hkv,Lk,D]` and v `[B,Hkv,Lk,Dv]`.

    Query i stands at position p among the keys. Its score for key j is `scale * q_i . k_j`, then
    capped, plus `bias[i, j] - slopes[h] * |p - j|`. A query that sees no key gives zeros.

    Args:
        scale: `D ** -0.5` by default.
        causal: hides the keys after p.
        window: `(left, right)` hides the keys outside `p - left ... p + right`; None is no bound.
        align: `"top_left"` is p = i, and `"bottom_right"` is p = i + Lk - Lq. Where Lq and Lk
            differ, `causal`, `window` and `slopes` need it.
        bias: float32 or q's dtype; broadcasts to `[B,H,Lq,Lk]`.
        mask: bool, true where a key is visible; broadcasts to `[B,H,Lq,Lk]`.
        slopes: float32 `[H]` or `[B,H]`.
        softcap: c caps a score s to `c * tanh(s / c)`.
        sink: float32 `[H]` or `[B,H]`; a score that counts in the denominator alone.
        dropout: must be 0, so `seed` has no effect.
        return_lse: also returns the log of the denominator, float32 `[B,H,Lq]`.

    Returns:
        `out` `[B,H,Lq,Dv]`, in q's order of dimensions, or `(out, lse)`.
    """
    checks.require_attention(q, k, v, scale, causal, return_lse)
    left, right = (None, None) if window is None else _window_bounds(window)
    if align is not None and not isinstance(align, str):
        raise checks.wrong_type("align", "a string", align)
    if softcap is not None:
        checks.require_real("softcap", softcap)
    if bias is not None:
        checks.require_tensor("bias", bias)
    if mask is not None:
        checks.require_tensor("mask", mask)
    if slopes is not None:
        checks.require_tensor("slopes", slopes)
    if sink is not None:
        checks.require_tensor("sink", sink)
    if dropout != 0:
        raise ValueError(f"dropout is not supported, so it must be 0, got {dropout!r}")
    if seed is not None and not isinstance(seed, Tensor):
        checks.require_integer("seed", seed)

    options = (align, left, right, softcap, bias, mask, slopes, sink)
    results = _op(scope.target, q, k, v, scale, causal, return_lse, *options)
    return tuple(results) if return_lse else results[0]


def _window_bounds(window: tuple[int | None, int | None]) -> tuple[int | None, int | None]:
    checks.require_pair("window", "(left, right)", window)
    for bound in window:
        if bound is not None:
            checks.require_integer("each bound of window", bound)
    return window


@dataclasses.dataclass(slots=True)
class _Dense(Attention):
    align: str | None = None
    left: int | None = None
    right: int | None = None
    softcap: float | None = None
    bias: Tensor | None = None
    mask: Tensor | None = None
    slopes: Tensor | None = None
    sink: Tensor | None = None

    def allocate(self) -> list[Tensor]:
        scores = checks.check_attention(self.q, self.k, self.v, self.scale)
        self._check_positions(queries=scores[2], keys=scores[3])
        if self.softcap is not None and not _MIN_SOFTCAP <= self.softcap <= checks.MAX_FLOAT:
            raise ValueError(f"softcap must be positive and finite in float32, got {self.softcap}")
        if self.bias is not None:
            self._check_per_score("bias", self.bias, (torch.float32, self.q.dtype), scores)
        if self.mask is not None:
            self._check_per_score("mask", self.mask, (torch.bool,), scores)
        if self.slopes is not None:
            self._check_per_head("slopes", self.slopes)
        if self.sink is not None:
            self._check_per_head("sink", self.sink)
        return self.results()

    def source(self) -> bytes:
        function = AttentionFunction(self)
        if self._uses_positions():
            function.clause(f"align({self.align or 'top_left'})")
        if self.left is not None:
            function.number("left", "index")
        if self.right is not None:
            function.number("right", "index")
        if self.softcap is not None:
            function.number("softcap", "f32")
        for name, tensor in zip(("bias", "mask", "slopes", "sink"), self._tensors(), strict=True):
            if tensor is not None:
                function.operand(name, ir.tensor_type(tensor.dtype, tensor.ndim))
        return function.finish_attention("dense")

    def inputs(self) -> Inputs:
        return (*self.leading_inputs(), self.left, self.right, self.softcap, *self._tensors())

    def autocast(self, dtype: torch.dtype) -> None:
        Attention.autocast(self, dtype)
        # A float32 bias stays so: its most negative value, which padding uses, fits no other type.
        if self.bias is not None and self.bias.dtype != dtype:
            self.bias = autocast(self.bias, torch.float32)
        if self.slopes is not None:
            self.slopes = autocast(self.slopes, torch.float32)
        if self.sink is not None:
            self.sink = autocast(self.sink, torch.float32)

    def _tensors(self) -> tuple[Tensor | None, ...]:
        return _with_four_axes(self.bias), _with_four_axes(self.mask), self.slopes, self.sink

    def _uses_positions(self) -> bool:
        has_window = self.left is not None or self.right is not None
        return self.causal or has_window or self.slopes is not None

    def _check_positions(self, queries: int, keys: int) -> None:
        if self.align is not None and self.align not in _ALIGNMENTS:
            raise ValueError(f"align must be 'top_left' or 'bottom_right', got {self.align!r}")
        if self.align is None and self._uses_positions() and queries != keys:
            raise ValueError(
                "align must be 'top_left' or 'bottom_right' to use causal, window or slopes with "
                f"{queries} queries and {keys} keys, got None"
            )
        if (self.left is not None and self.left < 0) or (self.right is not None and self.right < 0):
            raise ValueError(
                "each bound of window must be at least 0, or None for no bound, "
                f"got {(self.left, self.right)}"
            )

    def _check_per_score(
        self, name: str, tensor: Tensor, dtypes: tuple[torch.dtype, ...], scores: tuple[int, ...]
    ) -> None:
        checks.check_tensor(name, tensor, dtypes, self.q.device)
        pairs = zip(reversed(tensor.shape), reversed(scores), strict=False)
        if tensor.ndim > 4 or any(size != full and size != 1 for size, full in pairs):
            raise ValueError(
                f"{name} must broadcast to [B, H, Lq, Lk] = {list(scores)}, "
                f"got shape {list(tensor.shape)}"
            )

    def _check_per_head(self, name: str, tensor: Tensor) -> None:
        checks.check_tensor(name, tensor, (torch.float32,), self.q.device)
        batch, heads = self.q.shape[:2]
        if tensor.ndim not in (1, 2) or tensor.shape != (batch, heads)[-tensor.ndim :]:
            raise ValueError(
                f"{name} must have shape [H] = {[heads]} or [B, H] = {[batch, heads]}, "
                f"got {list(tensor.shape)}"
            )


def _with_four_axes(tensor: Tensor | None) -> Tensor | None:
    if tensor is None or tensor.ndim == 4:
        return tensor
    return tensor[(None,) * (4 - tensor.ndim)]


_op = register("dense", _Dense)
