"""Which tokens each process holds."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._ops.tensors import autocast

Group = dist.ProcessGroup | None
Lengths = Sequence[int] | None


class Shards(NamedTuple):
    group: Group
    rank: int
    queries: list[range]
    """The positions that each rank holds."""
    keys: list[range]


def runs_of(sizes: Sequence[int]) -> list[range]:
    ends = itertools.accumulate(sizes)
    return [range(end - size, end) for size, end in zip(sizes, ends, strict=True)]


def rank_and_size(group: Group) -> tuple[int, int]:
    if not (dist.is_available() and dist.is_initialized()):
        raise RuntimeError(
            "attn_mlir.distributed needs torch.distributed.init_process_group to have been called"
        )
    rank = dist.get_rank(group)
    if rank < 0:
        raise ValueError(f"group must hold this process, got one without rank {dist.get_rank()}")
    return rank, dist.get_world_size(group)


def checked_inputs(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Under autocast they are cast here, so that they travel in the narrower type."""
    checks.require_attention(q, k, v, None, False, False)
    if torch.is_autocast_enabled(q.device.type):
        dtype = torch.get_autocast_dtype(q.device.type)
        q, k, v = autocast(q, dtype), autocast(k, dtype), autocast(v, dtype)
    checks.check_attention(q, k, v, None)
    return q, k, v


def find_shards(q: Tensor, v: Tensor, group: Group, lengths: Lengths) -> Shards:
    """Without `lengths` the processes tell each other theirs, which waits for the device."""
    rank, size = rank_and_size(group)
    if lengths is None:
        queries, keys = _gather_lengths(q, v, group, size)
        return Shards(group, rank, runs_of(queries), runs_of(keys))

    checks.require_integers("lengths", lengths)
    if len(lengths) != size or min(lengths) < 0:
        raise ValueError(f"lengths must hold a length for each of {size} processes, got {lengths}")
    if not lengths[rank] == q.shape[2] == v.shape[2]:
        raise ValueError(
            f"lengths[{rank}] must be the number of this process's queries, {q.shape[2]}, and of "
            f"its keys, {v.shape[2]}, got {lengths[rank]}"
        )
    return Shards(group, rank, runs_of(lengths), runs_of(lengths))


def _gather_lengths(q: Tensor, v: Tensor, group: Group, size: int) -> tuple[list[int], list[int]]:
    """The other sizes come along, since a collective would hang or misread if they differed."""
    (batch, heads, queries, head_size), (_, key_heads, keys, value_size) = q.shape, v.shape
    dtype = checks.MAIN_TYPES.index(q.dtype)
    own = [queries, keys, batch, heads, key_heads, head_size, value_size, dtype]
    table = q.new_empty(size * len(own), dtype=torch.int64)
    dist.all_gather_into_tensor(table, table.new_tensor(own), group)

    rows = table.view(size, -1).tolist()
    for rank, row in enumerate(rows):
        if row[2:] != rows[0][2:]:
            first, other = ([*x[2:-1], checks.MAIN_TYPES[x[-1]]] for x in (rows[0], row))
            raise ValueError(
                "q, k and v must have the same [B, H, Hkv, D, Dv, dtype] in every process, "
                f"got {first} in rank 0 and {other} in rank {rank}"
            )
    return [row[0] for row in rows], [row[1] for row in rows]
