"""Dense attention against the peers, and the cost of its options and of a hand-written variant."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import attn_mlir

from . import accuracy
from .accuracy import TILE, Strip, Variant
from .peers import PEERS
from .timing import Timing, device_times
from .workloads import alibi_slopes, normal_qkv

BAND = Path(__file__).parents[1] / "examples" / "band.mlir"


def teraflops(q: Tensor, seconds: float, share: float = 1.0) -> float:
    """The rate of self-attention in which `share` of all pairs count."""
    return 4 * q.numel() * q.shape[2] * share / seconds / 1e12


def variant_and_share(causal: bool) -> tuple[Variant, float]:
    """The scores that a result is checked by, and the share of all pairs that count."""
    return (accuracy.causal, 0.5) if causal else (accuracy.plain, 1.0)


def row_with_peers(
    q: Tensor, times: dict[str, Timing], peers: Sequence[str], share: float
) -> dict[str, float]:
    ours = times["ours"].seconds
    row = {"ms": 1e3 * ours, "tflops": teraflops(q, ours, share)}
    for name in peers:
        row[f"{name}_tflops"] = teraflops(q, times[name].seconds, share)
        row[f"vs_{name}"] = times[name].seconds / ours
    return row


def against_peers(dim: int, length: int, causal: bool, peers: Sequence[str]) -> dict[str, float]:
    q, k, v = normal_qkv(dim, length)
    calls = {name: PEERS[name](q, k, v, causal) for name in peers}
    times = device_times({"ours": partial(attn_mlir.dense, q, k, v, causal=causal), **calls})

    variant, share = variant_and_share(causal)
    errors = {name: accuracy.check(t.result, q, k, v, variant) for name, t in times.items()}
    return row_with_peers(q, times, peers, share) | {"error": errors["ours"]}


def against_plain(
    op: Callable[..., Any], tensors: tuple[Tensor, Tensor, Tensor], variant: Variant, share: float
) -> dict[str, float]:
    """`op` visits `share` of the tiles, so its speed is compared with `dense` for each tile."""
    calls = {"ours": partial(op, *tensors), "plain": partial(attn_mlir.dense, *tensors)}
    ours, plain = device_times(calls).values()
    accuracy.check(plain.result, *tensors)
    return {
        "ms": 1e3 * ours.seconds,
        "tflops": teraflops(tensors[0], ours.seconds, share),
        "visited": share,
        "tile_vs_dense": share * plain.seconds / ours.seconds,
        "error": accuracy.check(ours.result, *tensors, variant),
    }


def band_share(length: int, width: int) -> float:
    """The share of tiles that hold a pair with i - width <= j <= i."""
    tiles = length // TILE
    return sum(t + 1 - max(t * TILE - width, 0) // TILE for t in range(tiles)) / tiles**2


def in_band(strip: Strip, width: int) -> Tensor:
    return strip.only((strip.j <= strip.i) & (strip.j >= strip.i - width))


def band(width: int) -> dict[str, float]:
    module = attn_mlir.compile(BAND.read_text())
    length, penalty = 8192, 2 / width**2
    return against_plain(
        lambda q, k, v: module(q, k, v, width, penalty),
        normal_qkv(128, length),
        lambda s: in_band(s, width) - penalty * (s.i - s.j) ** 2,
        band_share(length, width),
    )


OPTIONS = ("window", "bias", "mask", "slopes", "softcap", "sink")


def option(name: str) -> dict[str, float]:
    length = 4096
    q, k, v = normal_qkv(128, length)
    batch, heads = q.shape[:2]
    width, cap = length // 4, 50.0
    bias = q.new_empty(heads, length, length).normal_()
    mask = torch.rand(batch, 1, length, length, device=q.device) < 0.9
    slopes = alibi_slopes(q)
    sink = torch.full((heads,), 8.0, device=q.device)

    settings: dict[str, tuple[Any, Variant]] = {
        "window": ((width, 0), partial(in_band, width=width)),
        "bias": (bias, lambda s: s.scores + bias[s.h, s.i, s.j]),
        "mask": (mask, lambda s: s.only(mask[s.b, 0, s.i, s.j])),
        "slopes": (slopes, lambda s: s.scores - slopes[s.h] * (s.i - s.j).abs()),
        "softcap": (cap, lambda s: cap * (s.scores / cap).tanh()),
        "sink": (sink, lambda s: torch.cat([s.scores, sink[s.h].expand_as(s.i)], -1)),
    }
    value, variant = settings[name]
    share = band_share(length, width) if name == "window" else 1.0
    return against_plain(partial(attn_mlir.dense, **{name: value}), (q, k, v), variant, share)
