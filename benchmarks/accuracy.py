"""Checks what was timed against float64, on a few tiles of queries."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

TILE = 128
BF16_BOUND = 4e-3
SAMPLES = 4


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

    def only(self, visible: Tensor) -> Tensor:
        return self.scores.masked_fill(~visible, -math.inf)


Variant = Callable[[Strip], Tensor]
"""Gives a strip's final scores. Columns past the keys count only in the softmax's sum."""


def plain(strip: Strip) -> Tensor:
    return strip.scores


def causal(strip: Strip) -> Tensor:
    return strip.only(strip.j <= strip.i)


def sample_strips(q: Tensor, k: Tensor) -> Iterator[Strip]:
    """Evenly spread from the first tile of the first head to the last tile of the last."""
    batch, heads, length, dim = q.shape
    j = torch.arange(k.shape[2], device=q.device)
    for n in range(SAMPLES):
        b, h, tile = (
            n * (s - 1) // (SAMPLES - 1) for s in (batch, heads, math.ceil(length / TILE))
        )
        i = torch.arange(tile * TILE, min((tile + 1) * TILE, length), device=q.device)
        scores = q[b, h, i].double() @ k[b, h].double().T / math.sqrt(dim)
        yield Strip(scores, b, h, tile, i[:, None], j)


def check(out: Tensor, q: Tensor, k: Tensor, v: Tensor, variant: Variant = plain) -> float:
    """The largest relative error of a sampled tile. It raises where that is past the bound."""
    errors = []
    for strip in sample_strips(q, k):
        weights = variant(strip).softmax(-1)[:, : k.shape[2]]
        expected = weights @ v[strip.b, strip.h].double()
        found = out[strip.b, strip.h, strip.i[:, 0]]
        error = float((found - expected).norm() / expected.norm())
        if not error <= BF16_BOUND:
            place = f"batch {strip.b}, head {strip.h}, query tile {strip.tile}"
            raise WrongResultError(f"error {error:.1e} is past {BF16_BOUND} in {place}")
        errors.append(error)
    return max(errors)
