"""Softmax attention over every visible key."""

import dataclasses
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir, seeds
from attn_mlir._ops.attention import Attention, AttentionFunction
from attn_mlir._ops.call import Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.shortcuts import with_shortcut
from attn_mlir._ops.tensors import widened
from attn_mlir._target import scope


@with_shortcut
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
    deterministic: bool = False,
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
        dropout: the probability that a normalised weight is set to 0; the others are divided by
            `1 - dropout`.
        seed: for dropout. An int, or a 0-d int64 tensor that is read on the device. None draws one
            from PyTorch's generator.
        return_lse: also returns the log of the denominator, float32 `[B,H,Lq]`.
        deterministic: backward repeats its bits, even without `torch.use_deterministic_algorithms`.

    Returns:
        `out` `[B,H,Lq,Dv]`, in q's order of dimensions, or `(out, lse)`.
    """
    checks.require_attention(q, k, v, scale, causal, return_lse)
    options = dense_options(q, window, align, softcap, bias, mask, slopes, sink, dropout, seed)
    if deterministic is not False:
        checks.require_bool("deterministic", deterministic)
        options = (*options, deterministic)
    results = _op(scope.target, q, k, v, scale, causal, return_lse, *options)
    return tuple(results) if return_lse else results[0]


def dense_options(
    q: Tensor,
    window: tuple[int | None, int | None] | None,
    align: str | None,
    softcap: float | None,
    bias: Tensor | None,
    mask: Tensor | None,
    slopes: Tensor | None,
    sink: Tensor | None,
    dropout: float,
    seed: int | Tensor | None,
) -> tuple[Any, ...]:
    """The fields that `Dense` adds, but for the last."""
    left, right = (None, None) if window is None else _window_bounds(window)
    checks.require_align(align)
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
    if not isinstance(dropout, float):
        checks.require_real("dropout", dropout)
    if seed is not None:
        seeds.require_seed(seed)

    random = (None,) * 3 if dropout == 0 else (dropout, *seeds.seed_arguments(seed, q.device))
    return align, left, right, softcap, bias, mask, slopes, sink, *random


def _window_bounds(window: tuple[int | None, int | None]) -> tuple[int | None, int | None]:
    checks.require_pair("window", "(left, right)", window)
    for bound in window:
        if bound is not None:
            checks.require_integer("each bound of window", bound)
    return window


@dataclasses.dataclass(slots=True)
class Dense(Attention):
    NAME = "dense"
    ON_REQUEST: ClassVar[tuple[str, ...]] = ("bias", "slopes", "sink")

    align: str | None = None
    left: int | None = None
    right: int | None = None
    softcap: float | None = None
    bias: Tensor | None = None
    mask: Tensor | None = None
    slopes: Tensor | None = None
    sink: Tensor | None = None
    dropout: float | None = None
    seed: int | None = None
    seed_tensor: Tensor | None = None
    deterministic: bool | None = None

    def allocate(self) -> list[Tensor]:
        scores = checks.check_attention(self.q, self.k, self.v, self.scale)
        self.check_options(scores, batch=scores[0])
        return self.results()

    def check_options(self, scores: tuple[int, ...], batch: int) -> None:
        checks.check_align(self.align, self.uses_positions(), "causal, window or slopes", scores)
        if (self.left is not None and self.left < 0) or (self.right is not None and self.right < 0):
            raise ValueError(
                "each bound of window must be at least 0, or None for no bound, "
                f"got {(self.left, self.right)}"
            )
        checks.check_positive("softcap", self.softcap)
        if self.bias is not None:
            self._check_per_score("bias", self.bias, (torch.float32, self.q.dtype), scores)
        if self.mask is not None:
            self._check_per_score("mask", self.mask, (torch.bool,), scores)
        checks.check_per_head("slopes", self.slopes, self.q, batch)
        checks.check_per_head("sink", self.sink, self.q, batch)
        if self.dropout is not None and not 0 <= self.dropout <= 1:
            raise ValueError(f"dropout must be from 0 to 1, got {self.dropout}")
        seeds.check_seed(self.seed_tensor, self.q.device)

    def source(self) -> bytes:
        function = self.with_options(AttentionFunction(self), self._types())
        return function.finish(self.NAME, function.results(function.rows()))

    def inputs(self) -> Inputs:
        inputs = (*self.leading_inputs(), self.left, self.right, self.softcap, *self._tensors())
        if self.dropout is None:
            return inputs
        return (*inputs, self.dropout, seeds.seed_input(self.seed, self.seed_tensor, self.q))

    def autocast(self, dtype: torch.dtype) -> None:
        Attention.autocast(self, dtype)
        if self.bias is not None:
            self.bias = widened(self.bias, unless=dtype)
        if self.slopes is not None:
            self.slopes = widened(self.slopes)
        if self.sink is not None:
            self.sink = widened(self.sink)

    def prepare(self) -> int:
        # Autograd sees this view, and so gives the gradient the shape of the caller's bias.
        self.bias = _with_four_axes(self.bias)
        return Attention.prepare(self)

    def backward_function(self, deterministic: bool) -> ir.Function:
        types = self._types()
        # Known to be the same for all queries, its gradient is summed in registers.
        if self.bias is not None and self.bias.shape[2] == 1:
            types["bias"] = ir.tensor_type(self.bias.dtype, 2, 1, "?")
        function = AttentionFunction(self, deterministic or bool(self.deterministic))
        return self.with_options(function, types)

    def with_options(self, function: AttentionFunction, types: dict[str, str]) -> AttentionFunction:
        if self.uses_positions():
            function.clause(f"align({self.align or 'top_left'})")
        if self.left is not None:
            function.number("left", "index")
        if self.right is not None:
            function.number("right", "index")
        if self.softcap is not None:
            function.number("softcap", "f32")
        for name, type in types.items():
            function.operand(name, type)
        if self.dropout is not None:
            function.number("dropout", "f32")
            function.operand("seed", seeds.IR_TYPE)
        return function

    def _types(self) -> dict[str, str]:
        tensors = zip(("bias", "mask", "slopes", "sink"), self._tensors(), strict=True)
        return {name: ir.tensor_type(x.dtype, x.ndim) for name, x in tensors if x is not None}

    def _tensors(self) -> tuple[Tensor | None, ...]:
        return _with_four_axes(self.bias), _with_four_axes(self.mask), self.slopes, self.sink

    def uses_positions(self) -> bool:
        has_window = self.left is not None or self.right is not None
        return self.causal or has_window or self.slopes is not None

    def _check_per_score(
        self, name: str, tensor: Tensor, dtypes: tuple[torch.dtype, ...], scores: tuple[int, ...]
    ) -> None:
        checks.check_tensor(name, tensor, dtypes, self.q.device)
        if not checks.broadcasts_to(tensor, scores):
            raise ValueError(
                f"{name} must broadcast to [B, H, Lq, Lk] = {list(scores)}, "
                f"got shape {list(tensor.shape)}"
            )


def _with_four_axes(tensor: Tensor | None) -> Tensor | None:
    if tensor is None or tensor.ndim == 4:
        return tensor
    return tensor[(None,) * (4 - tensor.ndim)]


_op = register(Dense)
