"""Shapes beside those of the dense cases, where a kernel that is tuned for those could fall off."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

import attn_mlir

from . import accuracy
from .dense import teraflops, variant_and_share
from .gradients import WORK, backward_of, with_gradients
from .peers import PEERS, Call
from .timing import device_times
from .workloads import normal


class Shape(NamedTuple):
    batch: int = 4
    heads: int = 16
    key_heads: int = 16
    length: int = 4096
    dim: int = 128
    dtype: torch.dtype = torch.bfloat16
    heads_last: bool = False
    causal: bool = False


SHAPES = {
    "l4097": Shape(length=4097),
    "l75600": Shape(batch=1, heads=2, key_heads=2, length=75600),
    "d72": Shape(dim=72),
    "d80": Shape(dim=80),
    "d96": Shape(dim=96),
    "fp16": Shape(dtype=torch.float16),
    "heads-last": Shape(heads_last=True),
    "batch1": Shape(batch=1, causal=True),
    "grouped": Shape(heads=32, key_heads=8, causal=True),
    "grouped-batch1": Shape(batch=1, heads=32, key_heads=2, causal=True),
}


def _tokens(shape: Shape, heads: int) -> Tensor:
    x = normal(shape.batch, shape.length, heads, shape.dim, dtype=shape.dtype)
    return x.transpose(1, 2) if shape.heads_last else x.transpose(1, 2).contiguous()


def against_cudnn(shape: Shape) -> dict[str, float]:
    counts = shape.heads, shape.key_heads, shape.key_heads
    q, k, v, _ = tensors = with_gradients([_tokens(shape, heads) for heads in counts])
    calls: dict[str, Call] = {
        "ours": partial(attn_mlir.dense, q, k, v, causal=shape.causal),
        "cudnn": PEERS["cudnn"](q, k, v, shape.causal),
    }
    forward, their_forward = device_times(calls, rounds=5).values()
    passes = {name: backward_of(call, *tensors) for name, call in calls.items()}
    backward, their_backward = device_times(passes, rounds=5).values()

    variant, share = variant_and_share(shape.causal)
    k, v = (x.repeat_interleave(shape.heads // shape.key_heads, 1) for x in (k, v))
    error = accuracy.check(forward.result, q, k, v, variant)
    for name, ours, theirs in zip("qkv", backward.result, their_backward.result, strict=True):
        accuracy.error(ours.float(), theirs.float(), accuracy.BF16_GRADIENT_BOUND, f"d{name}")
    return {
        "tflops": teraflops(q, forward.seconds, share),
        "vs_cudnn": their_forward.seconds / forward.seconds,
        "back_tflops": teraflops(q, backward.seconds, WORK * share),
        "back_vs_cudnn": their_backward.seconds / backward.seconds,
        "error": error,
    }
