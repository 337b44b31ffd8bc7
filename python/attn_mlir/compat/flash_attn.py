"""FlashAttention 2's functions. Tensors are `[B,L,H,D]`, and queries are the last of the keys."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._ops.varlen import varlen
from attn_mlir.compat._kv_cache import Cache, check_indices, rotate
from attn_mlir.compat._routes import attend

__all__ = ["flash_attn_func", "flash_attn_varlen_func", "flash_attn_with_kvcache"]


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """`attn_mlir.dense` of q `[B,Lq,H,D]` to k and v `[B,Lk,Hkv,D]`.

    Args:
        window_size: `(left, right)`; a negative side has no bound.
        softcap: 0 is none.
        return_attn_probs: returns `(out, lse [B,H,Lq], an empty tensor)`. With dropout the original
            puts every probability in that tensor, which is refused here.
    """
    _require_axes(4, q=q, k=k, v=v)
    options = _options(softmax_scale, causal, window_size, softcap, alibi_slopes)
    options |= _training_options(dropout_p, deterministic, return_attn_probs)
    results = attend(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), **options)
    if not return_attn_probs:
        return results.transpose(1, 2).contiguous()
    return results[0].transpose(1, 2).contiguous(), results[1], results[0].new_empty(0)


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
) -> Any:
    """`attn_mlir.varlen` of q `[tokens,H,D]`, with the options of `flash_attn_func`.

    lse is `[H,tokens]`. With `block_table`, int32 `[B,n]`, k and v are `[pages,page,Hkv,D]`, and
    `cu_seqlens_k` gives only the lengths.
    """
    options = _options(softmax_scale, causal, window_size, softcap, alibi_slopes)
    options |= _training_options(dropout_p, deterministic, return_attn_probs)
    if block_table is not None:
        _require_axes(4, k=k, v=v)
        _require_axes(1, cu_seqlens_k=cu_seqlens_k)
        cache = Cache.of(k, v, cu_seqlens_k.shape[0] - 1, block_table, None)
        k, v = cache.packed(cu_seqlens_k, _number(max_seqlen_k))
    lengths = _number(max_seqlen_q), _number(max_seqlen_k)
    results = varlen(q, k, v, cu_seqlens_q, cu_seqlens_k, *lengths, **options)
    if not return_attn_probs:
        return results.contiguous()
    return results[0].contiguous(), results[1].T, results[0].new_empty(0)


@torch.no_grad()
def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: int | Tensor | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
) -> Any:
    """Writes k and v `[B,new,Hkv,D]` into the caches, then attends to those; for inference.

    Args:
        k_cache: `[B,N,Hkv,D]`, or with `block_table` `[pages,page,Hkv,D]`. `v_cache` likewise.
        rotary_cos: `[positions,R/2]`. With `rotary_sin`, it turns the first R channels of q and k.
        cache_seqlens: a number or int32 `[B]`; where each cache ends before the new tokens.
        cache_batch_idx: int32 `[B]`; each sequence's cache.
        cache_leftpad: int32 `[B]`; where each cache starts.
        block_table: int32 `[B,n]`; each cache's pages.
        rotary_interleaved: a channel turns with its neighbour, and not with the one R/2 away.
        num_splits: the `splits` of `attn_mlir.decode`; 0 chooses them.
        return_softmax_lse: returns `(out, lse [B,H,Lq])`.
    """
    _require_axes(4, q=q, k_cache=k_cache, v_cache=v_cache)
    checks.require_together("k", k, "v", v)
    checks.require_together("rotary_cos", rotary_cos, "rotary_sin", rotary_sin)
    checks.require_integer("num_splits", num_splits)
    options = _options(softmax_scale, causal, window_size, softcap, alibi_slopes)
    options["return_lse"] = return_softmax_lse
    cache = Cache.of(k_cache, v_cache, q.shape[0], block_table, cache_batch_idx)
    if cache_leftpad is not None:
        check_indices("cache_leftpad", cache_leftpad, "[B]", q.shape[:1], q.device)

    if k is None or v is None:
        if rotary_cos is not None:
            raise ValueError("rotary_cos and rotary_sin need k and v, got None")
        ends = cache.lengths(cache_seqlens, 0)
    else:
        if cache_seqlens is None:
            raise ValueError("cache_seqlens must say where to write k and v, got None")
        _require_axes(4, k=k, v=v)
        lengths = cache.lengths(cache_seqlens, k.shape[1])
        if rotary_cos is not None and rotary_sin is not None:
            angles = rotary_cos, rotary_sin, rotary_interleaved
            # The original gives all the queries one position, unless theirs decide what they see.
            are_in_order = options["causal"] or options["window"] is not None
            q = rotate(q, _positions(lengths, q.shape[1] if are_in_order else 1), *angles)
            k = rotate(k, _positions(lengths, k.shape[1]), *angles)
        cache.write(k, v, _positions(lengths, k.shape[1]))
        ends = lengths + k.shape[1]

    out, lse = cache.attend(q, cache_leftpad, ends, num_splits if num_splits > 0 else None, options)
    return out.contiguous() if lse is None else (out.contiguous(), lse.contiguous())


def _positions(first: Tensor, count: int) -> Tensor:
    """`[B,count]`, counting up from `first` `[B]`."""
    if count == 1:
        return first[:, None]
    return first[:, None] + torch.arange(count, device=first.device)


def _options(
    scale: float | None, causal: bool, sides: Sequence[int], softcap: float, slopes: Tensor | None
) -> dict[str, Any]:
    checks.require_bool("causal", causal)
    checks.require_pair("window_size", "(left, right)", sides)
    checks.require_integers("window_size", sides)
    checks.require_real("softcap", softcap)
    causal = causal or sides[1] == 0
    left = sides[0] if sides[0] >= 0 else None
    right = sides[1] if sides[1] >= 0 and not causal else None
    return {
        "scale": scale,
        "causal": causal,
        "window": None if left is None and right is None else (left, right),
        "align": "bottom_right",
        "softcap": None if softcap <= 0 else softcap,
        "slopes": slopes,
    }


def _training_options(dropout: float, deterministic: bool, probs: bool) -> dict[str, Any]:
    if probs and dropout:
        raise ValueError(
            "return_attn_probs needs a dropout_p of 0, since the probabilities are never stored, "
            f"got {dropout}"
        )
    return {"dropout": dropout, "deterministic": deterministic, "return_lse": probs}


def _number(longest: int | Tensor) -> int:
    """Callers often pass `lengths.max()`, which the original reads on the host."""
    return int(longest) if isinstance(longest, Tensor) else longest


def _require_axes(count: int, **tensors: Tensor) -> None:
    for name, tensor in tensors.items():
        checks.require_tensor(name, tensor)
        if tensor.ndim != count:
            raise ValueError(f"{name} must have {count} dimensions, got shape {list(tensor.shape)}")
