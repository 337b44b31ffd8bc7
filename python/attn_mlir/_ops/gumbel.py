"""Hard attention, in which each query draws one key, and the noise that it draws with."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir, seeds
from attn_mlir._ops.attention import Attention, AttentionFunction
from attn_mlir._ops.call import Call, Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.shortcuts import with_shortcut
from attn_mlir._ops.tensors import widened
from attn_mlir._target import scope


@with_shortcut
def gumbel(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    tau: float = 1.0,
    slopes: Tensor | None = None,
    causal: bool = False,
    align: Literal["top_left", "bottom_right"] | None = None,
    noise: float = 1.0,
    seed: int | Tensor | None = None,
    scale: float | None = None,
    return_index: bool = False,
) -> Any:
    """Gives each query of q `[B,H,Lq,D]` the row of v `[B,Hkv,Lk,Dv]` whose key scores highest.

    Query i stands at position p among the keys. Its score for key j is
    `z = scale * q_i . k_j - slopes[h] * |p - j| + noise * g_ij`, with g from `gumbel_noise`. The
    lowest j wins a tie, and a query that sees no key gives zeros. Gradients are straight-through:
    q, k and slopes get those of `softmax(z / tau) @ v`, and v those of the choice.

    Args:
        tau: the temperature, which acts on the gradients alone.
        slopes: float32 `[H]` or `[B,H]`.
        causal: hides the keys after p.
        align: `"top_left"` is p = i, and `"bottom_right"` is p = i + Lk - Lq. Where Lq and Lk
            differ, `causal` and `slopes` need it.
        noise: 1 draws a key from the softmax of the scores; 0 takes the best, for evaluation.
        seed: an int, or a 0-d int64 tensor that is read on the device. None draws one from
            PyTorch's generator.
        scale: `D ** -0.5` by default.
        return_index: also returns each query's key, int32 `[B,H,Lq]`, or -1 if it has none.

    Returns:
        `out` `[B,H,Lq,Dv]`, in q's order of dimensions, or `(out, index)`.
    """
    checks.require_attention(q, k, v, scale, causal, return_index, "return_index")
    checks.require_real("tau", tau)
    checks.require_real("noise", noise)
    checks.require_align(align)
    if slopes is not None:
        checks.require_tensor("slopes", slopes)
    seeds.require_seed(seed)

    random = () if noise == 0 else (noise, *seeds.seed_arguments(seed, q.device))
    results = _gumbel(
        scope.target, q, k, v, scale, causal, return_index, tau, align, slopes, *random
    )
    return tuple(results) if return_index else results[0]


def gumbel_noise(
    seed: int | Tensor, shape: Sequence[int], *, device: torch.device | str | None = None
) -> Tensor:
    """The standard Gumbel noise that `gumbel` adds with this seed, float32 `[B,H,Lq,Lk]`.

    An element depends on the seed and its four indices alone.

    Args:
        seed: an int, or a 0-d int64 tensor.
        shape: `(B, H, Lq, Lk)`.
        device: by default that of a tensor `seed`, or else PyTorch's default device.
    """
    if not isinstance(shape, (tuple, list)) or len(shape) != 4:
        raise checks.wrong_type("shape", "the four sizes (B, H, Lq, Lk)", shape)
    for size in shape:
        checks.require_integer("each size of shape", size)
    if isinstance(seed, Tensor):
        return _noise(scope.target, shape, seed if device is None else seed.to(device))[0]
    checks.require_integer("seed", seed)
    return _noise(scope.target, shape, torch.empty((), dtype=torch.int64, device=device), seed)[0]


@dataclasses.dataclass(slots=True)
class _Gumbel(Attention):
    NAME = "gumbel"
    ROWS_TYPE = torch.int32
    ON_REQUEST = ("slopes",)

    tau: float
    align: str | None = None
    slopes: Tensor | None = None
    noise: float | None = None
    seed: int | None = None
    seed_tensor: Tensor | None = None

    def allocate(self) -> list[Tensor]:
        scores = checks.check_attention(self.q, self.k, self.v, self.scale)
        checks.check_align(self.align, self._uses_positions(), "causal or slopes", scores)
        checks.check_per_head("slopes", self.slopes, self.q, scores[0])
        checks.check_positive("tau", self.tau)
        checks.check_finite("noise", self.noise)
        seeds.check_seed(self.seed_tensor, self.q.device)
        return self.results()

    def source(self) -> bytes:
        function = self._with_options(AttentionFunction(self))
        return function.finish(self.NAME, function.results(function.rows()))

    def inputs(self) -> Inputs:
        seed = seeds.seed_input(self.seed, self.seed_tensor, self.q)
        return (*self.leading_inputs(), self.slopes, self.noise, seed)

    def autocast(self, dtype: torch.dtype) -> None:
        Attention.autocast(self, dtype)
        if self.slopes is not None:
            self.slopes = widened(self.slopes)

    def save(self, results: list[Tensor]) -> list[Tensor]:
        return [results[-1]]

    def backward_function(self, deterministic: bool) -> ir.Function:
        function = self._with_options(AttentionFunction(self, deterministic))
        function.number("tau", "f32")
        return function

    def backward_inputs(self) -> Inputs:
        return (*self.inputs(), self.tau)

    def _with_options(self, function: AttentionFunction) -> AttentionFunction:
        if self._uses_positions():
            function.clause(f"align({self.align or 'top_left'})")
        if self.slopes is not None:
            function.operand("slopes", ir.tensor_type(torch.float32, self.slopes.ndim))
        if self.noise is not None:
            function.number("noise", "f32")
            function.operand("seed", seeds.IR_TYPE)
        return function

    def _uses_positions(self) -> bool:
        return self.causal or self.slopes is not None


@dataclasses.dataclass(slots=True)
class _GumbelNoise(Call):
    NAME = "gumbel_noise"

    shape: Sequence[int]
    seed_tensor: Tensor
    """Beside a `seed` it only names the device, which the dispatcher takes from a tensor."""
    seed: int | None = None

    def allocate(self) -> list[Tensor]:
        seeds.check_seed(self.seed_tensor, self.seed_tensor.device)
        if not all(0 <= size <= checks.MAX_LENGTH for size in self.shape):
            raise ValueError(
                f"each size of shape must be from 0 to {checks.MAX_LENGTH}, got {tuple(self.shape)}"
            )
        return [self.seed_tensor.new_empty(self.shape, dtype=torch.float32)]

    def source(self) -> bytes:
        function = ir.Function()
        function.operand("seed", seeds.IR_TYPE)
        sizes = [function.argument(f"size{axis}", "index") for axis in range(4)]
        return function.finish(self.NAME, [function.empty(torch.float32, sizes)])

    def inputs(self) -> Inputs:
        return (seeds.seed_input(self.seed, self.seed_tensor, self.seed_tensor), *self.shape)


_gumbel = register(_Gumbel)
_noise = register(_GumbelNoise)
