"""Packed sequences against `dense`, forward and backward."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise

import torch
from torch import Tensor

import attn_mlir

from . import accuracy
from .gradients import backward_of, with_gradients
from .timing import device_times
from .workloads import CHANNELS, three_normal

UNEQUAL = (*[64] * 32, 8192, *[300, 17, 0, 195] * 4, 3000, 1096)
"""As many tokens as the other cases, of which one sequence has half."""


def _heads_first(x: Tensor, batch: int = 1) -> Tensor:
    """A view of [tokens, H, D] as `dense` takes it."""
    return torch.unflatten(x, 0, (batch, -1)).transpose(1, 2)


def _check(
    whose: str,
    results: Sequence[Tensor],
    tensors: Sequence[Tensor],
    offsets: Sequence[int],
    causal: bool,
) -> float:
    """Of out, dq, dk and dv, in the first sequence, the longest and the last."""
    spans = [slice(start, end) for start, end in pairwise(offsets) if start < end]
    variant = accuracy.causal if causal else accuracy.plain
    errors = []
    for span in spans[0], max(spans, key=lambda s: s.stop - s.start), spans[-1]:
        out, *gradients = (_heads_first(x[span]) for x in results)
        q, k, v, dout = (_heads_first(x[span]) for x in tensors)
        errors.append(accuracy.check(out, q, k, v, variant))
        exact = accuracy.exact_gradients(q, k, v, dout, variant)
        errors.append(accuracy.check_gradients(whose, gradients, exact))
    return max(errors)


def against_dense(dim: int, lengths: Sequence[int], causal: bool) -> dict[str, float]:
    """`dense` takes the same memory, as a batch of equal lengths or one call for each sequence."""
    offsets = [0, *accumulate(lengths)]
    q, k, v, dout = tensors = with_gradients(three_normal(offsets[-1], CHANNELS // dim, dim))
    starts, longest = torch.tensor(offsets, dtype=torch.int32, device="cuda"), max(lengths)
    ours = partial(attn_mlir.varlen, q, k, v, starts, starts, longest, longest, causal=causal)

    # Each part is a leaf of its own, so that no copy of a gradient is timed.
    sizes, batch = [length for length in lengths if length], 1
    if len(set(sizes)) == 1:
        sizes, batch = [offsets[-1]], len(sizes)
    qs, ks, vs, douts = (
        [_heads_first(part, batch).requires_grad_() for part in x.detach().split(sizes)]
        for x in tensors
    )

    def dense() -> list[Tensor]:
        return [attn_mlir.dense(*part, causal=causal) for part in zip(qs, ks, vs, strict=True)]

    dense_backward = partial(torch.autograd.grad, dense(), qs + ks + vs, douts, retain_graph=True)
    with torch.no_grad():
        forward = device_times({"ours": ours, "dense": dense})
    backward = device_times({"ours": backward_of(ours, q, k, v, dout), "dense": dense_backward})

    parts = [*forward["dense"].result, *backward["dense"].result]
    packed = torch.cat([part.transpose(1, 2).flatten(0, 1) for part in parts]).chunk(4)
    _check("dense", packed, tensors, offsets, causal)
    results = [forward["ours"].result, *backward["ours"].result]
    pairs = sum(length**2 for length in lengths) * (0.5 if causal else 1.0)
    return {
        "ms": 1e3 * forward["ours"].seconds,
        "tflops": 4 * CHANNELS * pairs / forward["ours"].seconds / 1e12,
        "vs_dense": forward["dense"].seconds / forward["ours"].seconds,
        "backward_ms": 1e3 * backward["ours"].seconds,
        "vs_dense_backward": backward["dense"].seconds / backward["ours"].seconds,
        "error": _check("ours", results, tensors, offsets, causal),
    }
