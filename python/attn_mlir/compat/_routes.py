"""Picks the op that serves a call of another library's softmax attention."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from attn_mlir._ops.decode import MAX_NEW_TOKENS, decode
from attn_mlir._ops.dense import dense
from attn_mlir._ops.varlen import varlen

Offsets = tuple[Tensor, Tensor]
"""Those of `varlen`: for the queries, and for the keys."""

_BEYOND_DECODE = ("window", "bias", "mask", "slopes", "softcap")
"""The options of `dense` that `decode` lacks, besides dropout."""


def decodes(q: Tensor, k: Tensor, v: Tensor, options: dict[str, Any]) -> bool:
    """Whether `decode` computes what `dense` does with these options."""
    if options.get("dropout") or any(options.get(name) is not None for name in _BEYOND_DECODE):
        return False
    tensors = (q, k, v, options.get("sink"))
    if torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors):
        return False
    if options.get("causal"):
        return options["align"] == "bottom_right" and 1 <= q.shape[2] <= MAX_NEW_TOKENS
    return q.shape[2] == 1


def attend(q: Tensor, k: Tensor, v: Tensor, **options: Any) -> Any:
    """`dense`, or `decode` for the last few tokens of a longer sequence."""
    if q.shape[2] < k.shape[2] and decodes(q, k, v, options):
        shared = {name: options[name] for name in ("sink", "return_lse") if name in options}
        return decode(q, k, v, scale=options.get("scale"), **shared)
    if _heads_can_be_rows(q, k, options):
        rows = q.squeeze(2).unflatten(1, (k.shape[1], q.shape[1] // k.shape[1]))
        return dense(rows, k, v, **options).flatten(1, 2).unsqueeze(2)
    return dense(q, k, v, **options)


def _heads_can_be_rows(q: Tensor, k: Tensor, options: dict[str, Any]) -> bool:
    """Whether the heads that share a key head can stand as its queries, for a single token.

    `dense` then reads each key once for the group, as `decode` would if it took these options.
    """
    if q.shape[2] != 1 or not 0 < k.shape[1] < q.shape[1] or q.shape[1] % k.shape[1] != 0:
        return False
    if options.get("causal") or options.get("return_lse"):
        return False
    if any(options.get(name) is not None for name in ("window", "slopes", "sink")):
        return False
    per_score = (options.get("mask"), options.get("bias"))
    return all(x is None or (x.ndim == 4 and x.shape[1] == x.shape[2] == 1) for x in per_score)


def span_offsets(starts: Tensor, ends: Tensor, queries: int, keys: int) -> Offsets:
    """Shows all the queries of batch b its keys from `starts[b]` up to `ends[b]`.

    The keys before each span are a sequence without queries, so that no token has to move.
    """
    batch = torch.arange(starts.shape[0], device=starts.device)[:, None]
    q_offsets = (batch + torch.arange(2, device=starts.device)) * queries
    k_offsets = batch * keys + torch.stack([starts, ends], 1)
    return pad(q_offsets.flatten().int(), (1, 0)), pad(k_offsets.flatten().int(), (1, 0))


def attend_packed(q: Tensor, k: Tensor, v: Tensor, offsets: Offsets, **options: Any) -> Any:
    """`varlen` on `[B,L,H,D]`, whose tokens `offsets` count across the batch."""
    tokens = [x.flatten(0, 1) for x in (q, k, v)]
    results = varlen(tokens[0], tokens[1], tokens[2], *offsets, q.shape[1], k.shape[1], **options)
    if options.get("return_lse"):
        return tuple([x.unflatten(0, q.shape[:2]) for x in results])
    return results.unflatten(0, q.shape[:2])
