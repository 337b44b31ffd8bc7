"""Dense attention while the keys go round a ring of processes, so that none holds them all."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._ops.dense import Dense, dense_options
from attn_mlir._ops.merge import merge
from attn_mlir._target import scope
from attn_mlir.distributed._shards import Group, Lengths, Shards, checked_inputs, find_shards


def ring(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    group: Group = None,
    lengths: Lengths = None,
    scale: float | None = None,
    causal: bool = False,
    window: tuple[int | None, int | None] | None = None,
    align: Literal["top_left", "bottom_right"] | None = None,
    softcap: float | None = None,
    sink: Tensor | None = None,
    return_lse: bool = False,
) -> Any:
    """`attn_mlir.dense` for this process's queries `[B,H,Lq,D]`, and the keys of all processes.

    `group` and `lengths` are as for `exchange`. Positions count over the whole sequence.
    """
    q, k, v = checked_inputs(q, k, v)
    checks.require_attention(q, k, v, scale, causal, return_lse)
    options = dense_options(q, window, align, softcap, None, None, None, sink, 0.0, None)
    whole = Dense(scope.target, q, k, v, scale, causal, True, *options)
    shards = find_shards(q, v, group, lengths)
    whole.check_options((*q.shape[:2], shards.queries[-1].stop, shards.keys[-1].stop), q.shape[0])

    shift = shards.keys[-1].stop - shards.queries[-1].stop if align == "bottom_right" else 0
    right = 0 if causal else whole.right
    plan = _Plan(shards, scope.target, scale, softcap, whole.left, right, shift)
    node: Any = _Ring
    with torch.autocast(q.device.type, enabled=False):
        out, lse = node.apply(plan, q, k, v, sink)
    return (out, lse) if return_lse else out


class _Block(NamedTuple):
    """The part of two shards' scores that is computed. Its window counts from the top left."""

    rows: slice
    columns: slice
    left: int | None = None
    right: int | None = None


_NO_KEYS = _Block(slice(None), slice(0))
"""Its result is where the sum over blocks starts: zeros, and the sink."""


@dataclasses.dataclass
class _Plan:
    shards: Shards
    target: str | None
    scale: float | None
    softcap: float | None
    left: int | None
    right: int | None
    shift: int
    """The position of the first query of all."""

    def block(self, owner: int) -> _Block | None:
        """Of this rank's queries and the keys of `owner`, or None if all of those are hidden."""
        queries, keys = self.shards.queries[self.shards.rank], self.shards.keys[owner]
        # Row i sees the columns from i + low to i + high.
        diagonal = queries.start + self.shift - keys.start
        low = -len(queries) if self.left is None else diagonal - self.left
        high = len(keys) if self.right is None else diagonal + self.right
        # A window must hold its diagonal, so the rows and columns before that are cut off.
        row, column = max(-high, 0), max(low, 0)
        rows, columns = len(queries) - row, len(keys) - column
        if rows <= 0 or columns <= 0:
            return None
        left, right = column - row - low, high + row - column
        bounds = left if left < rows - 1 else None, right if right < columns - 1 else None
        return _Block(slice(row, None), slice(column, None), *bounds)

    def arguments(
        self, block: _Block, q: Tensor, k: Tensor, v: Tensor, sink: Tensor | None = None
    ) -> tuple[Any, ...]:
        """Those of the op `dense` and of its backward op."""
        tensors = q[:, :, block.rows], k[:, :, block.columns], v[:, :, block.columns]
        causal = block.right == 0
        call = Dense(self.target, *tensors, self.scale, causal, True, "top_left", block.left)
        call.right, call.softcap, call.sink = None if causal else block.right, self.softcap, sink
        return call.arguments()

    def visits(self, k: Tensor, v: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Each rank with its keys and values. The next are on their way while these are used."""
        size = len(self.shards.keys)
        k, v = k.contiguous(), v.contiguous()
        for step in range(size):
            owner = (self.shards.rank - step) % size
            arrival = self.pass_on(owner, k, v) if step < size - 1 else None
            yield owner, k, v
            if arrival is not None:
                k, v = arrival()

    def pass_on(self, owner: int, *tensors: Tensor) -> Callable[[], list[Tensor]]:
        """Sends the tensors of `owner`'s keys on. The result waits for those of the rank before."""
        group, rank, _, keys = self.shards
        if len(keys) == 1:
            return lambda: list(tensors)
        received = [x.new_empty(*x.shape[:2], len(keys[owner - 1]), x.shape[3]) for x in tensors]
        transfers = [
            dist.P2POp(op, x, group=group, group_peer=peer % len(keys))
            for op, xs, peer in ((dist.isend, tensors, rank + 1), (dist.irecv, received, rank - 1))
            for x in xs
            if x.numel() > 0
        ]
        requests = dist.batch_isend_irecv(transfers) if transfers else []

        def arrival() -> list[Tensor]:
            for request in requests:
                request.wait()
            transfers.clear()  # until now, they have kept what was sent alive
            return received

        return arrival


class _Ring(torch.autograd.Function):
    """Sums are float32, so that the error does not grow with the number of processes."""

    @staticmethod
    def forward(
        ctx: Any, plan: _Plan, q: Tensor, k: Tensor, v: Tensor, sink: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        out, lse = torch.ops.attn_mlir.dense(*plan.arguments(_NO_KEYS, q, k, v, sink))
        out = out.float()
        for owner, keys, values in plan.visits(k, v):
            if block := plan.block(owner):
                part, part_lse = torch.ops.attn_mlir.dense(*plan.arguments(block, q, keys, values))
                rows = (slice(None), slice(None), block.rows)
                out[rows], lse[rows] = merge([out[rows], part.float()], [lse[rows], part_lse])
        out = out.to(q.dtype)
        ctx.plan = plan
        ctx.save_for_backward(q, k, v, sink, out, lse)
        return out, lse

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        """The keys go round again, and their gradients follow them home."""
        plan: _Plan = ctx.plan
        q, k, v, sink, *results = ctx.saved_tensors

        def gradients(block: _Block, k: Tensor, v: Tensor, sink: Tensor | None = None) -> Any:
            # Given out and lse over all keys, the backward op yields one block's share.
            saved, seeds = ([x[:, :, block.rows] for x in xs] for xs in (results, grads))
            wanted = [name == "sink" and sink is not None for name in Dense.ON_REQUEST]
            arguments = plan.arguments(block, q, k, v, sink)
            return torch.ops.attn_mlir.dense_backward(saved, seeds, wanted, *arguments)

        dq, dk, dv = (x.new_zeros(x.shape, dtype=torch.float32) for x in (q, k, v))
        arrival = None
        for owner, keys, values in plan.visits(k, v):
            block = plan.block(owner)
            shares = gradients(block, keys, values) if block else []
            if arrival is not None:
                dk, dv = arrival()
            if block:
                dq[:, :, block.rows] += shares[0]
                dk[:, :, block.columns] += shares[1]
                dv[:, :, block.columns] += shares[2]
            arrival = plan.pass_on(owner, dk, dv)
        assert arrival is not None
        dk, dv = arrival()
        dsink = gradients(_NO_KEYS, k, v, sink)[3] if ctx.needs_input_grad[4] else None
        return None, dq.to(q.dtype), dk.to(k.dtype), dv.to(v.dtype), dsink
