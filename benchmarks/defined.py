"""A variant from `define` against FlexAttention: causal, soft cap and a learned relative bias."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import attn_mlir

from . import accuracy
from .accuracy import Strip
from .dense import teraflops
from .gradients import WORK, with_gradients
from .timing import device_times
from .workloads import normal_qkv

LENGTH, CAP = 8192, 30.0


def _score(s: Any, b: Any, h: Any, i: Any, j: Any, table: Any) -> Any:
    return CAP * torch.tanh(s / CAP) + table[h, i - j + (LENGTH - 1)]


def _flex(q: Tensor, k: Tensor, v: Tensor, table: Tensor) -> Callable[[], Any]:
    # Importing this takes seconds, which only the runs that ask for it should pay.
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    mask = create_block_mask(lambda b, h, i, j: j <= i, None, None, LENGTH, LENGTH, q.device)
    compiled: Any = torch.compile(flex_attention, dynamic=False)

    def score(s: Tensor, b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Any:
        return _score(s, b, h, i, j, table)

    # With its usual three stages, backward needs more shared memory than there is.
    return partial(compiled, q, k, v, score, mask, kernel_options={"bwd_num_stages": 2})


def _exact_scores(table: Tensor, strip: Strip) -> Tensor:
    scores = _score(strip.scores, strip.b, strip.h, strip.i, strip.j, table)
    return strip._replace(scores=scores).only(strip.j <= strip.i)


def _exact_table_gradient(q: Tensor, k: Tensor, v: Tensor, dout: Tensor, table: Tensor) -> Tensor:
    """Of the first head, to which every batch adds."""
    wide = table[:1].detach().double().requires_grad_()
    for b in range(len(q)):
        head_q, head_k, head_v = (x[b, 0].detach().double() for x in (q, k, v))
        for tile, rows in enumerate(dout[b, 0].double().split(accuracy.TILE)):
            scores = _exact_scores(wide, accuracy.strip_of(head_q, head_k, b, 0, tile))
            (scores.softmax(-1) @ head_v).backward(rows)
    assert wide.grad is not None
    return wide.grad[0]


def capped_with_bias() -> dict[str, float]:
    q, k, v, dout = with_gradients(normal_qkv(128, LENGTH))
    table = torch.randn(q.shape[1], 2 * LENGTH - 1, device=q.device, requires_grad=True)
    variant = attn_mlir.define(score=_score, mask=lambda b, h, i, j, table: j <= i)
    calls: dict[str, Callable[[], Any]] = {
        "ours": partial(variant, q, k, v, table, plan=variant.plan(q, k, table)),
        "flex": _flex(q, k, v, table),
        "dense": partial(attn_mlir.dense, q, k, v, causal=True),
    }
    forward = device_times(calls)
    gradients = partial(torch.autograd.grad, retain_graph=True, allow_unused=True)
    backward = device_times(
        {name: partial(gradients, call(), (q, k, v, table), dout) for name, call in calls.items()}
    )

    scores = partial(_exact_scores, table.detach().double())
    *found, table_gradient = backward["ours"].result
    error = max(
        accuracy.check(forward["ours"].result, q, k, v, scores),
        accuracy.check_gradients("ours", found, accuracy.exact_gradients(q, k, v, dout, scores)),
        accuracy.error(
            table_gradient[0],
            _exact_table_gradient(q, k, v, dout, table),
            accuracy.BF16_GRADIENT_BOUND,
            "the table's gradient",
        ),
    )
    accuracy.check(forward["flex"].result, q, k, v, scores)
    row = {}
    for prefix, times, work in ("", forward, 1.0), ("back_", backward, WORK):
        ours = times["ours"].seconds
        row[f"{prefix}tflops"] = teraflops(q, ours, work / 2)
        row |= {f"{prefix}vs_{name}": times[name].seconds / ours for name in ("flex", "dense")}
    return row | {"error": error}
