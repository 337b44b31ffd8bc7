"""`dense` on each of several sequences that are packed along one axis."""

import dataclasses
from typing import Any, Literal

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir
from attn_mlir._ops.attention import AttentionFunction
from attn_mlir._ops.call import Inputs
from attn_mlir._ops.dense import Dense, dense_options
from attn_mlir._ops.registry import register
from attn_mlir._ops.shortcuts import with_shortcut
from attn_mlir._target import scope
from attn_mlir._tensors import check_strided

_MAX_SEQUENCES = 2**29 - 1


@with_shortcut
def varlen(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    q_offsets: Tensor,
    k_offsets: Tensor,
    max_q: int,
    max_k: int,
    *,
    scale: float | None = None,
    causal: bool = False,
    window: tuple[int | None, int | None] | None = None,
    align: Literal["top_left", "bottom_right"] | None = None,
    slopes: Tensor | None = None,
    softcap: float | None = None,
    sink: Tensor | None = None,
    dropout: float = 0.0,
    seed: int | Tensor | None = None,
    return_lse: bool = False,
    deterministic: bool = False,
) -> Any:
    """Attention within each sequence of q `[tokens,H,D]`, k `[tokens,Hkv,D]` and v likewise.

    The options are those of `dense`, and apply to each sequence as to one of a batch.

    Args:
        q_offsets: int32 `[B+1]`, never falling; sequence b has the queries from `q_offsets[b]` up
            to `q_offsets[b+1]`. They are read on the device, and clamped to the tokens.
        k_offsets: likewise for the keys.
        max_q: the most queries in a sequence. No result depends on it.
        max_k: likewise for the keys.
        align: `causal`, `window` and `slopes` need it unless the queries and the keys have the same
            total and the same maximum. It is then `"top_left"`.

    Returns:
        `out` `[tokens,H,Dv]`, in q's order of dimensions, or `(out, lse)` with lse `[tokens,H]`.
    """
    checks.require_attention(q, k, v, scale, causal, return_lse)
    checks.require_tensor("q_offsets", q_offsets)
    checks.require_tensor("k_offsets", k_offsets)
    checks.require_integer("max_q", max_q)
    checks.require_integer("max_k", max_k)
    checks.require_bool("deterministic", deterministic)
    tokens = _as_batch("q", "H, D", q), _as_batch("k", "Hkv, D", k), _as_batch("v", "Hkv, Dv", v)
    if v.shape[:2] != k.shape[:2]:
        raise ValueError(
            f"v must have k's tokens and heads {list(k.shape[:2])}, got {list(v.shape[:2])}"
        )
    options = dense_options(q, window, align, softcap, None, None, slopes, sink, dropout, seed)
    options = (*options, deterministic, q_offsets, k_offsets, max_q, max_k)
    results = _op(scope.target, *tokens, scale, causal, return_lse, *options)
    # The gradient of squeeze is a view, while that of indexing is a copy.
    packed = [result.squeeze(0).transpose(0, 1) for result in results]
    return tuple(packed) if return_lse else packed[0]


def _as_batch(name: str, axes: str, tensor: Tensor) -> Tensor:
    """A view, `[1,H,tokens,D]`."""
    if tensor.ndim != 3:
        raise ValueError(
            f"{name} must have the 3 dimensions [tokens, {axes}], got shape {list(tensor.shape)}"
        )
    check_strided(name, tensor)
    return tensor.transpose(0, 1).unsqueeze(0)


@dataclasses.dataclass(slots=True)
class _Varlen(Dense):
    NAME = "varlen"
    ON_REQUEST = ("slopes", "sink")

    # These are always given, and have defaults only because they follow fields that do.
    q_offsets: Tensor | None = None
    k_offsets: Tensor | None = None
    max_q: int | None = None
    max_k: int | None = None

    def allocate(self) -> list[Tensor]:
        scores = checks.check_attention(self.q, self.k, self.v, self.scale)
        sequences = self._check_offsets()
        for name, longest in ("max_q", self.max_q), ("max_k", self.max_k):
            if longest is None or longest < 0:
                raise ValueError(f"{name} must be at least 0, got {longest}")
        self.check_options(scores, sequences)
        if self.align is None and self.uses_positions() and self.max_q != self.max_k:
            raise ValueError(
                "align must be 'top_left' or 'bottom_right' to use causal, window or slopes "
                f"with max_q {self.max_q} and max_k {self.max_k}, got None"
            )
        return self.results()

    def inputs(self) -> Inputs:
        return (*Dense.inputs(self), self.q_offsets, self.k_offsets)

    def with_options(self, function: AttentionFunction, types: dict[str, str]) -> AttentionFunction:
        Dense.with_options(self, function, types)
        type = ir.tensor_type(torch.int32, 1)
        offsets = [function.argument(name, type) for name in ("q_offsets", "k_offsets")]
        function.first_clause(f"offsets({ir.typed(*offsets)})")
        return function

    def _check_offsets(self) -> int:
        """Returns B."""
        assert self.q_offsets is not None
        assert self.k_offsets is not None
        checks.check_tensor("q_offsets", self.q_offsets, (torch.int32,), self.q.device)
        checks.check_tensor("k_offsets", self.k_offsets, (torch.int32,), self.q.device)
        shape = self.q_offsets.shape
        if len(shape) != 1 or shape[0] == 0:
            raise ValueError(f"q_offsets must have shape [B + 1], got {list(shape)}")
        checks.check_shape("k_offsets", self.k_offsets, "q_offsets.shape", shape)
        sequences = shape[0] - 1
        if sequences > _MAX_SEQUENCES:
            raise ValueError(
                f"q_offsets must name at most {_MAX_SEQUENCES} sequences, got {sequences}"
            )
        return sequences


_op = register(_Varlen)
