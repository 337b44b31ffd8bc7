"""Windows on a grid: large ones against dense attention, and the small one of image models."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

import attn_mlir

from . import accuracy
from .accuracy import Index, Piece, Variables
from .gradients import backward_of, gradients_of, with_gradients
from .peers import PEERS
from .timing import device_times
from .workloads import three_normal

HEADS = 24
PEER_HEADS = 4
"""Dense attention on all the heads would take up to a second a call, so its time is scaled."""

ROUNDS = 5
BOX_TOKENS = 1024

LARGE = {
    "image": ((256, 256), (80, 80), (1, 1)),
    "image-strided": ((256, 256), (80, 80), (16, 16)),
    "video": ((30, 48, 80), (18, 24, 24), (1, 1, 1)),
    "video-strided": ((30, 48, 80), (18, 24, 24), (16, 8, 8)),
}
"""The grid, the window and the stride."""


class Axis(NamedTuple):
    length: int
    kernel: int
    stride: int = 1
    dilation: int = 1

    def pairs(self, queries: slice, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        """The keys that any of `queries` sees, which of them each sees, and their bias indices."""
        length, kernel, stride, dilation = self
        j = torch.arange(length)
        i = j[queries, None]
        group, place = i % dilation, i // dilation
        count = (length - group + dilation - 1) // dilation
        lead = torch.minimum(place // stride * stride + stride // 2, count - 1)
        ahead = j // dilation - torch.minimum((lead - kernel // 2).clamp_min(0), count - kernel)
        visible = (j % dilation == group) & (ahead >= 0) & (ahead < kernel)
        offsets = (j // dilation - place + kernel - 1) * visible
        keys = j[visible.any(0)]
        return keys.to(device), visible[:, keys].to(device), offsets[:, keys].to(device)


def _exact(
    axes: Sequence[Axis], q: Tensor, k: Tensor, v: Tensor, position_bias: Tensor | None = None
) -> Iterator[Piece]:
    """A box of queries at a time, against the box of the keys that they see."""
    side = round(BOX_TOKENS ** (1 / len(axes)))

    def cuts(axis: Axis) -> list[tuple[Any, ...]]:
        spans = [slice(first, first + side) for first in range(0, axis.length, side)]
        return [(span, *axis.pairs(span, q.device)) for span in spans]

    def join(parts: Sequence[Tensor]) -> list[Tensor]:
        """Each axis's [queries, keys], on axes of its own among the box's queries and keys."""
        ones = [1] * (len(parts) - 1)
        return [
            x.view(*ones[:n], len(x), *ones[n:], *ones[:n], -1, *ones[n:])
            for n, x in enumerate(parts)
        ]

    for box in itertools.product(*map(cuts, axes)):
        spans, keys, visible, offsets = zip(*box, strict=True)
        place: Index = (slice(None), *spans)
        seen: Index = (slice(None), *torch.meshgrid(*keys, indexing="ij"))
        rows, box_k, box_v = (
            x.flatten(1, -3).transpose(1, 2) for x in (q[place], k[seen], v[seen])
        )
        scores = rows / math.sqrt(q.shape[-1]) @ box_k.mT
        if position_bias is not None:
            entries: Index = (slice(None), *join(offsets))
            scores = scores + position_bias[entries].view(scores.shape[1:])
        hidden = ~torch.stack(torch.broadcast_tensors(*join(visible))).all(0)
        out = scores.masked_fill(hidden.view(scores.shape[2:]), -math.inf).softmax(3) @ box_v
        yield place, out.transpose(1, 2).reshape(q[place].shape)


def large(grid: Sequence[int], kernel: Sequence[int], stride: Sequence[int]) -> dict[str, float]:
    q, k, v, dout = tensors = with_gradients(three_normal(1, *grid, HEADS, 128))
    attend = partial(attn_mlir.neighborhood, q, k, v, kernel, stride=stride)
    few = with_gradients(three_normal(1, PEER_HEADS, math.prod(grid), 128))
    dense = PEERS["cudnn"](*few[:3], False)
    calls: dict[str, Callable[[], Any]] = {
        "forward": torch.no_grad()(attend),
        "backward": backward_of(attend, *tensors),
        "cudnn forward": torch.no_grad()(dense),
        "cudnn backward": backward_of(dense, *few),
    }
    times = device_times(calls, ROUNDS)

    def ends(x: Tensor) -> Tensor:
        return x[..., :: HEADS - 1, :]

    accuracy.check(times["cudnn forward"].result, *few[:3])
    error = accuracy.check_in_pieces(
        partial(_exact, [Axis(*axis) for axis in zip(grid, kernel, stride, strict=True)]),
        {"q": ends(q), "k": ends(k), "v": ends(v)},
        ends(dout),
        ends(times["forward"].result),
        [ends(gradient) for gradient in times["backward"].result],
    )
    row = {}
    for name in "forward", "backward":
        ours, theirs = times[name].seconds, times[f"cudnn {name}"].seconds * HEADS / PEER_HEADS
        row[f"{name}_ms"], row[f"{name}_vs_cudnn"] = 1e3 * ours, theirs / ours
    return row | {"pairs_ratio": math.prod(grid) / math.prod(kernel), "error": error}


def small() -> dict[str, float]:
    """A 7x7 window, plain, and dilated as far as it fits with a position bias that learns."""
    batch, side = 64, 56
    q, k, v, dout = with_gradients(three_normal(batch, side, side, 2, 32))
    plain = {"q": q, "k": k, "v": v}
    biased = plain | {"position_bias": torch.randn(2, 13, 13, device="cuda", requires_grad=True)}
    forms: dict[str, tuple[Variables, int]] = {"": (plain, 1), "dilated_": (biased, side // 7)}

    calls: dict[str, Callable[[], Any]] = {}
    for form, (variables, dilation) in forms.items():
        attend = partial(attn_mlir.neighborhood, kernel_size=7, dilation=dilation)
        calls[f"{form}forward"] = partial(torch.no_grad()(attend), **variables)
        calls[f"{form}both"] = partial(gradients_of, attend, variables, dout)
    times = device_times(calls)

    errors = []
    for form, (variables, dilation) in forms.items():
        exact = partial(_exact, [Axis(side, 7, 1, dilation)] * 2)
        results = times[f"{form}forward"].result, times[f"{form}both"].result
        errors.append(accuracy.check_in_pieces(exact, variables, dout, *results))
    row = {f"{name}_ms": 1e3 * timing.seconds for name, timing in times.items()}
    for name in "forward", "both":
        row[f"{name}_cost"] = times[f"dilated_{name}"].seconds / times[name].seconds
    return row | {"error": max(errors)}
