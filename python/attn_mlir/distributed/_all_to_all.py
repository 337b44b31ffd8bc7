"""Moving a tensor between its two shardings: by tokens, and by heads.

Pieces travel as `[L,B,H,D]`. Those from successive ranks then form the whole sequence just as they
arrive, which the ops read in place, so each direction takes one copy.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from attn_mlir.distributed._shards import Group


@dataclasses.dataclass
class Route:
    """The tokens and the heads of each rank. Several ranks may have the same head."""

    group: Group
    rank: int
    tokens: list[range]
    heads: list[range]

    def to_heads(self, x: Tensor) -> Tensor:
        """From all heads of this rank's tokens, to all tokens of its heads."""
        return _move(x, self, True)

    def to_tokens(self, x: Tensor) -> Tensor:
        """The adjoint of `to_heads`, which sums a head that several ranks have."""
        return _move(x, self, False)

    def scatter(self, x: Tensor) -> Tensor:
        """`to_heads`, unseen by autograd."""
        batch, _, length, width = x.shape
        sent_sizes, received_sizes = self._sizes(batch * width)
        sent, received = x.new_empty(sum(sent_sizes)), x.new_empty(sum(received_sizes))
        for heads, piece in zip(self.heads, sent.split(sent_sizes), strict=True):
            _as_heads(piece, batch, len(heads), length, width).copy_(x[:, heads.start : heads.stop])
        dist.all_to_all_single(received, sent, received_sizes, sent_sizes, self.group)
        return _as_heads(received, batch, len(self.heads[self.rank]), self.tokens[-1].stop, width)

    def gather(self, x: Tensor) -> Tensor:
        """`to_tokens`, unseen by autograd."""
        batch, length, width = x.shape[0], len(self.tokens[self.rank]), x.shape[3]
        received_sizes, sent_sizes = self._sizes(batch * width)
        sent, received = x.permute(2, 0, 1, 3).contiguous(), x.new_empty(sum(received_sizes))
        dist.all_to_all_single(received, sent.view(-1), received_sizes, sent_sizes, self.group)

        pieces = [
            _as_heads(piece, batch, len(heads), length, width).transpose(1, 2)
            for heads, piece in zip(self.heads, received.split(received_sizes), strict=True)
        ]
        count = max(heads.stop for heads in self.heads)
        if sum(len(heads) for heads in self.heads) == count:
            return torch.cat(pieces, 2).transpose(1, 2)
        total = x.new_zeros(batch, length, count, width, dtype=torch.float32)
        for heads, piece in zip(self.heads, pieces, strict=True):
            total[:, :, heads.start : heads.stop] += piece
        return total.to(x.dtype).transpose(1, 2)

    def _sizes(self, unit: int) -> tuple[list[int], list[int]]:
        """The elements of this rank's tokens by the heads of each, and the other way round."""
        own_tokens, own_heads = len(self.tokens[self.rank]), len(self.heads[self.rank])
        return (
            [unit * own_tokens * len(heads) for heads in self.heads],
            [unit * len(tokens) * own_heads for tokens in self.tokens],
        )


def _as_heads(flat: Tensor, batch: int, heads: int, length: int, width: int) -> Tensor:
    return flat.view(length, batch, heads, width).permute(1, 2, 0, 3)


class _Move(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, route: Route, to_heads: bool) -> Tensor:
        ctx.route, ctx.to_heads = route, to_heads
        return route.scatter(x) if to_heads else route.gather(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return ctx.route.gather(grad) if ctx.to_heads else ctx.route.scatter(grad), None, None


_move: Callable[[Tensor, Route, bool], Tensor] = _Move.apply
