"""Checks what was timed against float64: outputs on a few tiles, gradients on a few heads."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

TILE = 128
SAMPLES = 4

BOUNDS = {torch.bfloat16: (4e-3, 1e-2), torch.float16: (6e-4, 2e-3), torch.float32: (1e-5, 5e-5)}
"""On the error of the output, and of a gradient."""
BF16_BOUND, BF16_GRADIENT_BOUND = BOUNDS[torch.bfloat16]


class WrongResultError(Exception):
    pass


class Strip(NamedTuple):
    """The scaled scores of one tile of queries against all keys, and where they stand."""

    scores: Tensor
    b: int
    h: int
    tile: int
    i: Tensor
    j: Tensor

    @property
    def place(self) -> str:
        return f"batch {self.b}, head {self.h}, query tile {self.tile}"

    def only(self, visible: Tensor) -> Tensor:
        return self.scores.masked_fill(~visible, -math.inf)


Variant = Callable[[Strip], Tensor]
"""Gives a strip's final scores. Columns past the keys count only in the softmax's sum."""

Weigh = Callable[[Strip, Tensor], Tensor]
"""Gives the weights of v's rows from those scores."""

HeadGradients = dict[tuple[int, int], list[Tensor]]
"""dq, dk and dv for some (batch, head)."""

Variables = dict[str, Tensor]

Index = int | tuple[slice | Tensor, ...]
Piece = tuple[Index, Tensor]
"""An index into the output, and what belongs there."""


def plain(strip: Strip) -> Tensor:
    return strip.scores


def causal(strip: Strip) -> Tensor:
    return strip.only(strip.j <= strip.i)


def softmax(strip: Strip, scores: Tensor) -> Tensor:
    return scores.softmax(-1)[:, : len(strip.j)]


def strip_of(q: Tensor, k: Tensor, b: int, h: int, tile: int) -> Strip:
    """From one head's q and k, in float64."""
    i = torch.arange(tile * TILE, min((tile + 1) * TILE, len(q)), device=q.device)
    scores = q[tile * TILE : (tile + 1) * TILE] @ k.T / math.sqrt(q.shape[1])
    return Strip(scores, b, h, tile, i[:, None], torch.arange(len(k), device=q.device))


def sample_strips(q: Tensor, k: Tensor) -> Iterator[Strip]:
    """Evenly spread from the first tile of the first head to the last tile of the last."""
    batch, heads, length, _ = q.shape
    for n in range(SAMPLES):
        b, h, tile = (
            n * (s - 1) // (SAMPLES - 1) for s in (batch, heads, math.ceil(length / TILE))
        )
        yield strip_of(q[b, h].double(), k[b, h].double(), b, h, tile)


def error(found: Tensor, expected: Tensor, bound: float, place: str) -> float:
    relative = float((found - expected).norm() / expected.norm())
    if not relative <= bound:
        raise WrongResultError(f"error {relative:.1e} is past {bound} in {place}")
    return relative


@torch.no_grad()
def check(
    out: Tensor, q: Tensor, k: Tensor, v: Tensor, variant: Variant = plain, weigh: Weigh = softmax
) -> float:
    """The largest relative error of a sampled tile. It raises where that is past the bound."""
    errors = []
    for strip in sample_strips(q, k):
        expected = weigh(strip, variant(strip)) @ v[strip.b, strip.h].double()
        found = out[strip.b, strip.h, strip.i[:, 0]]
        errors.append(error(found, expected, BF16_BOUND, strip.place))
    return max(errors)


def exact_gradients(
    q: Tensor, k: Tensor, v: Tensor, dout: Tensor, variant: Variant = plain, weigh: Weigh = softmax
) -> HeadGradients:
    """Of the first head and the last. dk and dv need every query, so a head is taken whole."""
    gradients = {}
    for b, h in (0, 0), (q.shape[0] - 1, q.shape[1] - 1):
        head_q, head_k, head_v = head = [
            x[b, h].detach().double().requires_grad_() for x in (q, k, v)
        ]
        sums = gradients[b, h] = [torch.zeros_like(x) for x in head]
        for tile, rows in enumerate(dout[b, h].double().split(TILE)):
            strip = strip_of(head_q, head_k, b, h, tile)
            out = weigh(strip, variant(strip)) @ head_v
            for total, part in zip(sums, torch.autograd.grad(out, head, rows), strict=True):
                total += part
    return gradients


def check_gradients(whose: str, found: Sequence[Tensor], exact: HeadGradients) -> float:
    """The largest relative error of dq, dk or dv. It raises where that is past the bound."""
    return max(
        error(all_heads[b, h], one, BF16_GRADIENT_BOUND, f"d{name} of {whose}, batch {b}, head {h}")
        for (b, h), expected in exact.items()
        for name, all_heads, one in zip("qkv", found, expected, strict=True)
    )


def check_in_pieces(
    exact: Callable[..., Iterator[Piece]],
    variables: Variables,
    dout: Tensor,
    out: Tensor,
    *runs: Sequence[Tensor],
) -> float:
    """Checks every element of `out`, and of the gradients of `variables` that each run found.

    `exact` takes `variables` in float64, and its pieces cover `out`.
    """
    bound, gradient_bound = BOUNDS[dout.dtype]
    wide = {name: x.detach().double().requires_grad_() for name, x in variables.items()}
    errors = []
    for place, expected in exact(**wide):
        errors.append(error(out[place], expected.detach(), bound, f"out[{place}]"))
        expected.backward(dout[place].double())
    for run, gradients in enumerate(runs):
        for (name, x), found in zip(wide.items(), gradients, strict=True):
            assert x.grad is not None
            errors.append(error(found, x.grad, gradient_bound, f"d{name} of run {run}"))
    return max(errors)
