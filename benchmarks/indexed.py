"""Attention over listed members, at the sizes of two stages of AFFMAE."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import attn_mlir

from . import accuracy, workloads
from .accuracy import Piece, WrongResultError
from .gradients import gradients_of
from .timing import device_times

BATCH = 24
SIDE = 64
MEMBERS = 64
DIM = 32


def _exact(
    members: Tensor,
    mask: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor,
    blank_k: Tensor,
    blank_v: Tensor,
) -> Iterator[Piece]:
    for b, listed in enumerate(members.long()):
        rows = q[b] / math.sqrt(DIM)
        scores = (rows @ k[b].mT).gather(2, listed.expand_as(bias[b])) + bias[b]
        scores = torch.cat([scores.masked_fill(~mask[b], -math.inf), rows @ blank_k[..., None]], 2)
        weights, blank = scores.softmax(2).split(MEMBERS, 2)
        by_key = rows.new_zeros(*rows.shape[:2], k.shape[2])
        by_key = by_key.scatter_add(2, listed.expand_as(weights), weights)
        yield b, by_key @ v[b] + blank * blank_v[:, None]


def stage(tokens: int, heads: int, is_clustered: bool) -> dict[str, float]:
    """There is a mask if the last run of tokens is not full."""
    positions = workloads.token_positions(BATCH, SIDE, tokens)
    members, mask = workloads.cluster_members(positions, MEMBERS)
    if not is_clustered:
        members = torch.randint_like(members, tokens)
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys("qkv", (BATCH, heads, tokens, DIM))
    shapes["bias"] = (BATCH, heads, tokens, MEMBERS)
    shapes["blank_k"] = shapes["blank_v"] = (heads, DIM)
    variables = {
        name: torch.randn(shape, dtype=torch.float16, device="cuda", requires_grad=True)
        for name, shape in shapes.items()
    }
    dout = torch.randn_like(variables["q"])

    attend = partial(attn_mlir.indexed_neighborhood, mask=None if mask.all() else mask)
    planned = partial(attend, members=attn_mlir.plan_members(members, tokens))
    calls: dict[str, Callable[[], Any]] = {
        "forward": partial(torch.no_grad()(planned), **variables),
        "both": partial(gradients_of, planned, variables, dout),
        "unplanned": partial(gradients_of, partial(attend, members=members), variables, dout),
    }
    forward, both, unplanned = device_times(calls).values()

    if not all(map(torch.equal, both.result, unplanned.result)):
        raise WrongResultError("the gradients with a plan are not those without")
    exact = partial(_exact, members, mask)
    return {
        "forward_ms": 1e3 * forward.seconds,
        "both_ms": 1e3 * both.seconds,
        "plan_ms": 1e3 * (unplanned.seconds - both.seconds),
        "error": accuracy.check_in_pieces(exact, variables, dout, forward.result, both.result),
    }
